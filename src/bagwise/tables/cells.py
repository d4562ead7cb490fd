"""A file's cells before they have a meaning, each row with its place in the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwise.tables import limits

# No value, in any column.
GAPS = (
    *("", "?", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# No value among numbers or dates, in any letter case. In a text column these are levels.
GAP_WORDS = (
    *("na", "n/a", "n.a.", "nan", "nat", "none", "null", "nil", "missing"),
    *("-", "--", "---", "–", "—", "."),
)
SPACES = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"


@dataclass
class Cells:
    source: str  # the file, as messages name it
    columns: list[pa.ChunkedArray]  # text, unless the source has types of its own
    lines: np.ndarray  # each row's number in the source
    line_word: str = "row"
    names: list[str] = field(default_factory=list)
    repeated_names: set[str] = field(default_factory=set)
    has_header: bool = True
    separator: str | None = None
    legacy_encoding: str | None = None  # as detected, unless it is Unicode
    lengths: np.ndarray | None = None  # cells per line, where they differ
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}"

    def keep(self, rows: np.ndarray) -> None:
        """Keep the rows of a mask; one unbroken run of them costs no copy."""
        kept = np.flatnonzero(rows)
        unbroken = len(kept) and kept[-1] - kept[0] < len(kept)
        mask = pa.array(rows)
        for j, column in enumerate(self.columns):
            self.columns[j] = column.slice(kept[0], len(kept)) if unbroken else column.filter(mask)
        self.lines = self.lines[rows]
        if self.lengths is not None:
            self.lengths = self.lengths[rows]

    def text(self, start: int, stop: int) -> pa.Array:
        """The trimmed text of some rows, one column after another."""
        parts = [part for column in self.columns for part in column[start:stop].chunks]
        text = pa.chunked_array([p for p in parts if p.type == pa.string()], pa.string())
        return trim(text.combine_chunks())


def text_columns(source: str, rows: Iterable[Sequence[str]]) -> list[pa.ChunkedArray]:
    """Rows of any lengths as columns, a batch at a time to bound the memory."""
    chunks: list[list[pa.Array]] = []
    rows, done = iter(rows), 0
    while batch := list(islice(rows, 2_000)):
        width = max(map(len, batch))
        limits.check_shape(source, done, width)
        chunks += [[pa.nulls(done, pa.string())] for _ in range(width - len(chunks))]
        for chunk, cells in zip_longest(chunks, zip_longest(*batch)):
            text = pa.array(cells or [None] * len(batch), pa.string())
            chunk.append(pc.if_else(pc.equal(text, ""), None, text))
        done += len(batch)
    return [pa.chunked_array(chunk) for chunk in chunks]


def trim(text: pa.Array) -> pa.Array:
    return pc.utf8_trim(text, SPACES).fill_null("")


def flags(mask: pa.Array) -> np.ndarray:
    return np.array(mask.fill_null(False), dtype=bool)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells are wholly of the pattern."""
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: pa.Array, words: Iterable[str]) -> np.ndarray:
    return flags(pc.is_in(text, pa.array(list(words), pa.string())))


def no_value(text: pa.Array, declared: Iterable[str] = ()) -> np.ndarray:
    """Which trimmed cells stand for a gap, in a column that is not text."""
    return among(text, [*GAPS, *declared]) | among(pc.ascii_lower(text), GAP_WORDS)


def floats(numbers: pa.Array) -> np.ndarray:
    """Numbers, or plain text of numbers, as a new array with NaN for null."""
    return np.require(pc.cast(numbers, pa.float64(), safe=False), requirements="W")


def has_fractions(values: np.ndarray) -> bool:
    return bool((values > np.floor(values)).any())


class Ambiguous(Exception):
    """The cell at `index` can be read in two ways; `why` ends a sentence about it."""

    def __init__(self, index: int, why: str) -> None:
        self.index, self.why = index, why
