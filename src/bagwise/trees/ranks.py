"""Encode a table once per fit: each cell as its dense rank in its column, 0 for a gap."""

import numpy as np

from bagwise.trees.chance import STRIDE, scramble
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at, either
from bagwise.trees.nodes import Cells

_TABLE_SIZE = 4096  # whole numbers within this span are ranked by look-up, not by sorting


def blank_ranks(n_rows: int, n_columns: int) -> np.ndarray:
    return np.empty((n_columns, n_rows), np.uint16 if n_rows < 2**16 else np.uint32)


def rank_columns(X: np.ndarray, first: int, ranks: np.ndarray, n_ranks: np.ndarray) -> None:
    """Fill ranks[j] and n_ranks[j], the highest rank, from column first + j of X."""
    values = np.empty(ranks.shape)
    _copy_columns(Cells.of(X), first, values)
    _rank_whole_numbers(values, ranks, n_ranks, np.empty(_TABLE_SIZE, np.int32))
    rest = np.flatnonzero(n_ranks < 0)
    if len(rest):
        order = np.argsort(values if len(rest) == len(values) else values[rest])
        _rank_in_order(values, rest, order, ranks, n_ranks)


@kernel
def _copy_columns(cells: Cells, first: int, values: np.ndarray) -> None:
    """Gaps become infinite: they sort last, and NaN would make NumPy's sort fall back."""
    n_columns, n_rows = values.shape
    for block in range(0, n_rows, 256):
        for j in range(n_columns):
            source, copy = at(cells.flat, (first + j) * cells.column_step), at(values, j * n_rows)
            for row in range(block, block + 256 if block + 256 < n_rows else n_rows):
                value = source[row * cells.row_step]
                copy[row] = value if value == value else np.inf


@inlined
def _whole_span(column: Pointer, n_rows: int) -> tuple[float, float]:
    """The lowest value and the span of a column of whole numbers; an infinite span otherwise."""
    low, high = np.inf, -np.inf
    for row in range(n_rows):
        value = column[row]
        if value != np.floor(value):
            return 0.0, np.inf
        low = value if value < low else low
        high = value if high < value < np.inf else high
    return low, high - low if low <= high else 0.0


@kernel
def _rank_whole_numbers(
    values: np.ndarray, ranks: np.ndarray, n_ranks: np.ndarray, table: np.ndarray
) -> None:
    """Rank the columns that need no sort; mark the others with -1."""
    n_columns, n_rows = values.shape
    rank_of = at(table, 0)
    for j in range(n_columns):
        column, out = at(values, j * n_rows), at(ranks, j * n_rows)
        low, span = _whole_span(column, n_rows)
        n_ranks[j] = -1
        if span + 2 > _TABLE_SIZE:
            continue
        for slot in range(int(span) + 2):
            rank_of[slot] = 0
        for row in range(n_rows):
            out[row] = int(either(column[row] < np.inf, column[row] - low + 1, 0.0))
            rank_of[out[row]] = 1
        rank_of[0] = 0
        for slot in range(1, int(span) + 2):
            rank_of[slot] += rank_of[slot - 1]
        for row in range(n_rows):
            out[row] = rank_of[out[row]]
        n_ranks[j] = rank_of[int(span) + 1]


@kernel
def _rank_in_order(
    values: np.ndarray, which: np.ndarray, order: np.ndarray, ranks: np.ndarray, n_ranks: np.ndarray
) -> None:
    n_rows = values.shape[1]
    for k in range(len(which)):
        column, out = at(values, which[k] * n_rows), at(ranks, which[k] * n_rows)
        rows = at(order, k * n_rows)
        rank, previous = 0, -np.inf
        for i in range(n_rows):
            value = column[rows[i]]
            rank += (value > previous) & (value < np.inf)
            out[rows[i]] = rank if value < np.inf else 0
            previous = value
        n_ranks[which[k]] = rank


@kernel
def survey(
    cells: Cells, bits: np.ndarray, n_columns: int, start: int, stop: int
) -> tuple[np.uint64, bool]:
    """A checksum of some rows that adds up over rows and ignores layout; and any infinity?"""
    checksum, infinite = np.uint64(0), False
    by_column = cells.row_step == 1
    n_lines, length = (n_columns, stop - start) if by_column else (stop - start, n_columns)
    for line in range(n_lines):
        row, column = (start, line) if by_column else (start + line, 0)
        offset = row * cells.row_step + column * cells.column_step
        values, raw = at(cells.flat, offset), at(bits, offset)
        place, step = row * n_columns + column, n_columns if by_column else 1
        for i in range(length):
            value = values[i]
            infinite |= (value == np.inf) | (value == -np.inf)
            # NaN and zero each have several spellings.
            cell = raw[i] if (value < 0) | (value > 0) else np.uint64(value != 0)
            checksum += scramble(cell + np.uint64(place + i * step) * STRIDE)
    return checksum, infinite
