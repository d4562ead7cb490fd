"""Encode a table once per fit: each cell as its dense rank in its column, 0 for a gap."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.chance import STRIDE, scramble
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at, either
from bagwise.trees.nodes import Cells

TOP_BIN = 255
_TABLE_SIZE = 4096  # whole numbers within this span are ranked by look-up, not by sorting


class Ranked(NamedTuple):
    ranks: np.ndarray  # (columns, rows); category columns hold their codes
    n_ranks: np.ndarray  # the highest rank, or the number of codes
    bins: np.ndarray  # (columns, rows) bytes: each rank over the bin width, rounded up
    bin_widths: np.ndarray

    @classmethod
    def blank(cls, n_rows: int, n_columns: int) -> "Ranked":
        ranks = np.empty((n_columns, n_rows), np.int32)
        n_ranks, bin_widths = np.empty((2, n_columns), np.intp)
        return cls(ranks, n_ranks, np.empty(ranks.shape, np.uint8), bin_widths)


def rank_columns(X: np.ndarray, n_codes: np.ndarray, columns: slice, ranked: Ranked) -> None:
    """Fill in some columns. `n_codes` is 0 for a column of numbers."""
    ranks, n_ranks, bins, bin_widths = (array[columns] for array in ranked)
    values = np.empty(ranks.shape)
    _copy_columns(Cells.of(X), columns.start, values)
    _rank_whole_numbers(values, n_codes[columns], ranks, n_ranks, np.empty(_TABLE_SIZE, np.int32))
    rest = np.flatnonzero(n_ranks < 0)
    if len(rest):
        _rank_in_order(values, rest, _sorting_order(values, rest), ranks, n_ranks)
    bin_widths[:] = np.maximum(-(-n_ranks // TOP_BIN), 1)
    _fill_bins(ranks, bin_widths, bins)


def _sorting_order(values: np.ndarray, which: np.ndarray) -> np.ndarray:
    """np.argsort(values[which]), but faster: sort integers of a value's top bits and its row."""
    order = np.empty((len(which), values.shape[1]), np.int64)
    row_mask = 2 ** values.shape[1].bit_length() - 1
    _pack(values.view(np.int64), which, row_mask, order)
    order.sort()
    return order if _unpack(values, which, row_mask, order) else np.argsort(values[which])


@kernel
def _pack(bits: np.ndarray, which: np.ndarray, row_mask: int, order: np.ndarray) -> None:
    n_rows = bits.shape[1]
    for k in range(len(which)):
        column, out = at(bits, which[k] * n_rows), at(order, k * n_rows)
        for row in range(n_rows):
            rising = column[row] ^ (column[row] >> 63 & (2**63 - 1))  # negatives count backwards
            out[row] = rising & ~row_mask | row


@kernel
def _unpack(values: np.ndarray, which: np.ndarray, row_mask: int, order: np.ndarray) -> bool:
    """Keep the rows, insertion-sorting those whose top bits tie. False if too many are astray."""
    n_rows, n_moves = values.shape[1], 0
    for k in range(len(which)):
        column, rows, last_top = at(values, which[k] * n_rows), at(order, k * n_rows), 0
        for i in range(n_rows):
            row, top, place = rows[i] & row_mask, rows[i] & ~row_mask, i
            while top == last_top and place and column[rows[place - 1]] > column[row]:
                rows[place], place = rows[place - 1], place - 1
            rows[place], last_top, n_moves = row, top, n_moves + i - place
            if n_moves > 4 * order.size:
                return False
    return True


@kernel
def _fill_bins(ranks: np.ndarray, bin_widths: np.ndarray, bins: np.ndarray) -> None:
    n_columns, n_rows = ranks.shape
    for j in range(n_columns):
        column, out, width = at(ranks, j * n_rows), at(bins, j * n_rows), bin_widths[j]
        per_width = 1 / width
        for row in range(n_rows):
            out[row] = np.int32((np.int32(column[row]) + (width - 0.5)) * per_width)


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
    values: np.ndarray,
    n_codes: np.ndarray,
    ranks: np.ndarray,
    n_ranks: np.ndarray,
    table: np.ndarray,
) -> None:
    """Rank the columns that need no sort; mark the others with -1."""
    n_columns, n_rows = values.shape
    rank_of = at(table, 0)
    for j in range(n_columns):
        column, out = at(values, j * n_rows), at(ranks, j * n_rows)
        if n_codes[j]:
            for row in range(n_rows):
                out[row] = np.int32(column[row])
            n_ranks[j] = n_codes[j]
            continue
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
