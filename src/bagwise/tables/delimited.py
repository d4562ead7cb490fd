"""CSV, TSV and their relatives as a grid of text."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from bagwise.errors import BagwiseError
from bagwise.tables import limits
from bagwise.tables.cells import Cells, text_columns
from bagwise.tables.options import ReadOptions

SEPARATORS = "\t;|, "  # on a tie the earlier wins, since cells often hold the later ones
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16")
ARROW_NATIVE = ("ascii", "utf-8-sig")  # Arrow reads these as UTF-8, with no transcoding
MAIL_ONLY = ("utf-7", "hz")  # plain ASCII, such as a column of Base64 keys, can pass for these
ONE_NUMBER = re.compile(r"-?[\d.]*(,\d+)?\s*")
HEAD_LINES = 200
LEAST_CONFIDENCE = 0.038  # below it, chardet's guesses are mostly wrong, except Windows-1252


def read_delimited(path: Path, options: ReadOptions, legacy: str | None) -> Cells:
    """The file's lines as rows. If it is not Unicode, it is in the `legacy` encoding, if given."""
    limits.check_bytes(path.name, path.stat().st_size, limits.MAX_TEXT_BYTES)
    encoding = options.encoding or _encoding(path, legacy)
    csv.field_size_limit(2**31 - 1)
    try:
        with path.open(encoding=encoding, newline="") as file:
            head = list(islice(file, HEAD_LINES))
        separator = options.separator or max(SEPARATORS, key=lambda s: _evenness(head, s))
        if not options.separator and not _evenness(head, separator):
            separator = "\t"  # a single column
        width = max(map(len, _split(head, separator)), default=0)
        limits.check_shape(path.name, 0, width)
        spaced = separator == " " or any(f'{separator} "' in line for line in head)
        cells = None if spaced or not width else _read_regular(path, encoding, separator, width)
        cells = cells or _read_any(path, encoding, separator)
    except UnicodeError:
        raise BagwiseError(
            f"{path.name} is not {encoding} text throughout. Save it as UTF-8, or set "
            "data.encoding."
        ) from None
    cells.separator = separator
    if not options.encoding and not encoding.lower().startswith(("utf", "ascii")):
        cells.legacy_encoding = encoding
        cells.notes.append(f"Read the text as {encoding}; set data.encoding if it looks garbled.")
    return cells


def _encoding(path: Path, legacy: str | None) -> str:
    data = path.read_bytes()
    among = [legacy, *UNICODE] if legacy else None
    guess = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=among,
        exclude_encodings=None if legacy else MAIL_ONLY,
        no_match_encoding=legacy or "cp1252",
    )
    if (encoding := guess["encoding"]) is None:
        raise BagwiseError(
            f"{path.name} is not a CSV, TSV, Excel or Parquet file. Unpack it if it is "
            "compressed; if it is text after all, set data.encoding."
        )
    if guess["confidence"] < LEAST_CONFIDENCE and not legacy and encoding != "Windows-1252":
        raise BagwiseError(
            f"{path.name} is not UTF-8, and has too little text to tell its encoding. Save it as "
            "UTF-8 (in Excel, CSV UTF-8), or set data.encoding: on Windows it is cp1252 for "
            "Western languages, cp1251 for Cyrillic and gbk for Chinese."
        )
    return encoding


def _split(lines: list[str], separator: str) -> list[list[str]]:
    trimmed = (line.strip("\r\n ") for line in lines)
    return [row for row in csv.reader(trimmed, delimiter=separator, skipinitialspace=True) if row]


def _evenness(head: list[str], separator: str) -> float:
    """The share of lines that the separator cuts into the usual number of cells."""
    rows = _split(head, separator)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if 2 * widths.total() <= len(rows):
        return 0.0
    if len(rows[0]) == 1 and (separator == " " or all(map(ONE_NUMBER.fullmatch, head[1:]))):
        return 0.0  # one named column, of phrases or with decimal commas
    share = max(widths.values()) / len(rows)
    return share if separator != " " else 0.01 * (share > 0.9)  # spaces are a last resort


def _read_regular(path: Path, encoding: str, separator: str, width: int) -> Cells | None:
    """Arrow's parallel reader, for a file whose every line is one row of the same width."""
    names = [str(j) for j in range(width)]
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    encoding="utf8" if encoding.lower() in ARROW_NATIVE else encoding,
                    block_size=2**22 + 2**12 * width,
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid:
        return None
    texts = (bytes(chunk.buffers()[2] or b"") for column in table for chunk in column.chunks)
    if any(b"\n" in text or b"\r" in text for text in texts):
        return None
    return Cells(path.name, table.columns, np.arange(1, len(table) + 1), "line")


def _read_any(path: Path, encoding: str, separator: str) -> Cells:
    """Python's reader, which takes titles, short lines and line breaks in quotes."""
    lines, lengths = [1], []

    def rows() -> Iterator[list[str]]:
        with path.open(encoding=encoding, newline="") as file:
            text = (line.strip() + "\n" for line in file) if separator == " " else file
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
            for row in reader:
                lengths.append(len(row))
                lines.append(reader.line_num + 1)
                yield row

    try:
        columns = text_columns(path.name, rows())
    except csv.Error:
        raise BagwiseError(
            f'{path.name}, line {lines[-1]}: a cell opens a quote (") that does not close at '
            'its end. Close it, and write a quote inside a quoted cell twice ("").'
        ) from None
    return Cells(path.name, columns, np.array(lines[:-1], int), "line", lengths=np.array(lengths))
