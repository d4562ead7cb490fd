"""Encode a table once per fit: each cell as its dense rank in its column, 0 for a gap."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.bins import divide_span
from bagwise.trees.chance import STRIDE, scramble
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import WIDTH, Pointer, at, eight, either, load, store
from bagwise.trees.nodes import Cells

TOP_BIN = 255
_BLOCK = 256  # rows copied at a time from one layout to the other
_TABLE_SIZE = 4096  # whole numbers within this span are ranked by look-up, not by sorting


class Ranked(NamedTuple):
    """Large nodes stream down columns of `bins`; small ones pick a few rows out of `ranks`."""

    ranks: np.ndarray  # (rows, columns, bytes), lowest first; category columns hold their codes
    n_ranks: np.ndarray  # the highest rank, or the number of codes
    bins: np.ndarray  # (columns, rows) bytes: the ranks, merged if they pass TOP_BIN

    @classmethod
    def blank(cls, n_rows: int, n_codes: np.ndarray) -> "Ranked":
        n_columns, n_bytes = len(n_codes), rank_bytes(max(n_rows, int(n_codes.max())))
        # A rank is read as four bytes. The spare rows are part of the array, so copies keep them.
        ranks = np.empty((n_rows + 3, n_columns, n_bytes), np.uint8)
        return cls(ranks, np.empty(n_columns, np.intp), np.empty((n_columns, n_rows), np.uint8))


def rank_bytes(highest: int) -> int:
    return (highest.bit_length() + 7) // 8


def rank_columns(
    X: np.ndarray, rows: np.ndarray, n_codes: np.ndarray, columns: slice, ranked: Ranked
) -> None:
    """Fill in some columns of X[rows]. `n_codes` is 0 for a column of numbers."""
    n_ranks, bins = ranked.n_ranks[columns], ranked.bins[columns]
    values, spare = np.empty(bins.shape), np.empty(_TABLE_SIZE, np.int32)
    ranks = np.empty(bins.size + WIDTH, np.int32)[: bins.size].reshape(bins.shape)
    _copy_columns(Cells.of(X), rows, columns.start, values)
    _rank_whole_numbers(values, n_codes[columns], ranks, n_ranks, spare)
    rest = np.flatnonzero(n_ranks < 0)
    if len(rest):
        _rank_in_order(values, rest, _sorting_order(values, rest), ranks, n_ranks)
    _store(ranks, columns.start, spare, ranked)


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
def _store(ranks: np.ndarray, first: int, spare: np.ndarray, ranked: Ranked) -> None:
    """Copy ranks to their rows, and bin them. `ranks` is padded."""
    (n_columns, n_rows), n_bytes, wide = ranks.shape, ranked.ranks.shape[2], at(spare, 0)
    row_step = len(ranked.n_ranks) * n_bytes
    for start in range(0, n_rows, _BLOCK):
        size = _BLOCK if start + _BLOCK < n_rows else n_rows - start
        for j in range(first, first + n_columns):
            own, span = at(ranks, (j - first) * n_rows + start), eight(np.int32(ranked.n_ranks[j]))
            for i in range(0, size, WIDTH):
                store(wide, i, divide_span(load(own, i), eight(np.int32(1)), span, TOP_BIN))
            bins = at(ranked.bins, j * n_rows + start)
            for i in range(size):
                bins[i] = wide[i]
            for byte in range(n_bytes):
                out = at(ranked.ranks, start * row_step + j * n_bytes + byte)
                for i in range(size):
                    out[i * row_step] = own[i] >> 8 * byte


@kernel
def _copy_columns(cells: Cells, rows: np.ndarray, first: int, values: np.ndarray) -> None:
    """Gaps become infinite: they sort last, and NaN would make NumPy's sort fall back."""
    (n_columns, n_rows), row_at = values.shape, at(rows, 0)
    for block in range(0, n_rows, _BLOCK):
        for j in range(n_columns):
            source, copy = at(cells.flat, (first + j) * cells.column_step), at(values, j * n_rows)
            for row in range(block, block + _BLOCK if block + _BLOCK < n_rows else n_rows):
                value = source[row_at[row] * cells.row_step]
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
