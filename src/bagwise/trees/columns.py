"""A node's view of the columns: their keys one by one, or a sweep over several at once.

A cell's *key* is its rank or, for a category, its level's place in this tree's order.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.cuts import MAX_CUTS, Board, Node, Rows, channel_rows, clear_bins
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    add_pair,
    as_int,
    at,
    copies,
    lane_numbers,
    larger,
    least,
    load,
    most,
    smaller,
    store,
    unzip,
    where,
)
from bagwise.trees.ranks import TOP_BIN

HIGHEST_KEY = 2**31 - 1
AT_ONCE = 4  # columns per sweep: enough to hide the wait when rows fall in one bin
CHANNEL = AT_ONCE * MAX_CUTS  # the distance between channels in board.swept


class Columns(NamedTuple):
    """The table as one tree sees it."""

    ranks: Pointer  # (columns, n_rows)
    bins: Pointer  # (columns, n_rows)
    n_rows: int
    n_ranks: Pointer
    bin_widths: Pointer
    level_starts: Pointer
    places: Pointer
    pool: Pointer  # the columns this tree may use, shuffled as they are drawn
    n_pool: int
    n_tries: int
    constant_until: Pointer  # a column is constant in every node that ends by this position
    seed: np.uint64


class Span(NamedTuple):
    """Rows to add to histograms."""

    members: Pointer
    amounts: Pointer
    seconds: Pointer  # a second amount, where two channels are filled at once
    start: int
    stop: int


@inlined
def is_category(columns: Columns, column: int) -> bool:
    return columns.level_starts[column + 1] > columns.level_starts[column]


@inlined
def _look_up(table: Pointer, indices: Pointer, size: int, out: Pointer) -> None:
    """Works in fours: past the end, `indices` holds other valid ones."""
    for i in range(0, size, 4):
        a, b, c, d = indices[i], indices[i + 1], indices[i + 2], indices[i + 3]
        out[i], out[i + 1], out[i + 2], out[i + 3] = table[a], table[b], table[c], table[d]


@inlined
def gather_keys(columns: Columns, column: int, members: Pointer, size: int, keys: Pointer) -> None:
    if columns.bin_widths[column] == 1:  # the same numbers in a quarter of the memory
        _look_up(at(columns.bins, column * columns.n_rows), members, size, keys)
    else:
        _look_up(at(columns.ranks, column * columns.n_rows), members, size, keys)
    if is_category(columns, column):
        _look_up(at(columns.places, columns.level_starts[column]), keys, size, keys)


@inlined
def key_range(keys: Pointer, size: int) -> tuple[int, int, bool]:
    """The lowest and highest key other than a gap, and whether there are gaps."""
    lowest = present = copies(np.int32(HIGHEST_KEY))
    highest = copies(np.int32(0))
    for i in range(0, size, WIDTH):
        eight = load(keys, i)
        if size - i < WIDTH:
            eight = where(lane_numbers() < size - i, eight, keys[0])
        lowest, highest = smaller(lowest, eight), larger(highest, eight)
        present = smaller(present, (eight - 1) & HIGHEST_KEY)  # a gap wraps to the top
    return least(present) + 1, as_int(most(highest)), least(lowest) == 0


@inlined
def worth_sweeping(columns: Columns, column: int, size: int) -> bool:
    """Sweeps use the table's fixed bins, which pays once a node has about a row per bin."""
    n_ranks = columns.n_ranks[column]
    if n_ranks <= TOP_BIN:
        return n_ranks < 2 * size
    return (
        size > 2 * TOP_BIN and n_ranks > TOP_BIN + 1 and not is_category(columns, column)
    )  # 256 stay exact


@inlined
def _add_to_bin(sums: Pointer, index: int, amount: float, second: float, paired: bool) -> None:
    if paired:
        add_pair(at(sums, 2 * index), amount, second)
    else:
        sums[index] += amount


@inlined
def _add_rows(bins: tuple, n: int, span: Span, sums: Pointer, paired: bool) -> None:
    for i in range(span.start, span.stop):
        row, amount, second = span.members[i], span.amounts[i], span.seconds[i]
        _add_to_bin(sums, as_int(bins[0][row]), amount, second, paired)
        if n > 1:
            _add_to_bin(sums, MAX_CUTS + bins[1][row], amount, second, paired)
        if n > 2:
            _add_to_bin(sums, 2 * MAX_CUTS + bins[2][row], amount, second, paired)
        if n > 3:
            _add_to_bin(sums, 3 * MAX_CUTS + bins[3][row], amount, second, paired)


@inlined
def _add_span(bins: tuple, n: int, span: Span, sums: Pointer, paired: bool) -> None:
    """Each branch gets its own copy of the loop, with `n` known and its tests gone."""
    if n == 4:
        _add_rows(bins, as_int(4), span, sums, paired)
    elif n == 3:
        _add_rows(bins, as_int(3), span, sums, paired)
    elif n == 2:
        _add_rows(bins, as_int(2), span, sums, paired)
    else:
        _add_rows(bins, as_int(1), span, sums, paired)


@inlined
def sweep(
    columns: Columns,
    chosen: Pointer,
    n: int,
    members: Pointer,
    rows: Rows,
    node: Node,
    board: Board,
) -> None:
    """Histogram n columns into board.swept, which is (channels, AT_ONCE, MAX_CUTS)."""
    table, length = columns.bins, columns.n_rows
    bins = (
        at(table, chosen[0] * length),
        at(table, chosen[1] * length),
        at(table, chosen[2] * length),
        at(table, chosen[3] * length),
    )
    if node.first_target:  # regression's two channels cover the same rows: one pass fills both
        pairs = at(board.swept, 2 * CHANNEL)
        for slot in range(n):
            clear_bins(
                at(pairs, 2 * slot * MAX_CUTS), 2 * count_bins(columns, chosen[slot]) + WIDTH
            )
        _add_span(bins, n, Span(members, rows.weights, rows.centred, 0, rows.size), pairs, True)
        for slot in range(n):
            first = slot * MAX_CUTS
            for i in range(first, first + count_bins(columns, chosen[slot]), WIDTH):
                weights, targets = unzip(load(pairs, 2 * i), load(pairs, 2 * i + WIDTH))
                store(board.swept, i, weights)
                store(board.swept, CHANNEL + i, targets)
    for channel in range(2 * node.first_target, node.n_channels):
        amounts, start, stop = channel_rows(rows, node, board, channel)
        sums = at(board.swept, channel * CHANNEL)
        for slot in range(n):
            clear_bins(at(sums, slot * MAX_CUTS), count_bins(columns, chosen[slot]))
        _add_span(bins, n, Span(members, amounts, amounts, start, stop), sums, False)


@inlined
def count_bins(columns: Columns, column: int) -> int:
    return columns.n_ranks[column] + 1 if columns.n_ranks[column] <= TOP_BIN else TOP_BIN + 1


@inlined
def read_sweep(
    columns: Columns, column: int, slot: int, node: Node, board: Board
) -> tuple[Pointer, int, int, bool]:
    """One swept column's histograms by key; its first and last bins in use; and any gaps?"""
    swept, n_bins = at(board.swept, slot * MAX_CUTS), count_bins(columns, column)
    if is_category(columns, column):
        places = at(columns.places, columns.level_starts[column])
        for channel in range(node.n_channels):
            sums = at(swept, channel * CHANNEL)
            for code in range(0, n_bins, WIDTH):
                store(board.gains, code, load(sums, code))
            clear_bins(sums, n_bins)
            for code in range(n_bins - 1):
                sums[places[code]] += board.gains[code]
    first, last, gaps = copies(np.int32(HIGHEST_KEY)), copies(np.int32(0)), False
    for i in range(0, n_bins, WIDTH):
        weight, index = copies(0.0), lane_numbers() + i
        for channel in range(node.n_weights):
            weight += load(swept, channel * CHANNEL + i)
        used = where(weight > 0, index, 0)
        first, last = smaller(first, (used - 1) & HIGHEST_KEY), larger(last, used)
    for channel in range(node.n_weights):
        gaps |= swept[channel * CHANNEL] > 0
    return swept, least(first) + 1, as_int(most(last)), gaps
