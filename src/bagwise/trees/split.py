"""The best split of one node: draw columns, find each one's best cut, refine the winner."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.chance import below
from bagwise.trees.cuts import (
    MAX_BINS,
    MAX_CUTS,
    Board,
    Node,
    Rows,
    channel_rows,
    find_gain,
    list_cuts,
    score_cuts,
    sum_up_to,
)
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    at,
    copies,
    larger,
    least,
    load,
    most,
    smaller,
    store,
    where,
)

HIGHEST_KEY = 2**31 - 1
_ROUNDING = 1e-9  # gains this close, relatively, are equal


class Columns(NamedTuple):
    """The table as one tree sees it. A cell's *key* is its rank, or its level's place."""

    ranks: Pointer  # (columns, n_rows)
    n_rows: int
    n_ranks: Pointer
    level_starts: Pointer
    places: Pointer
    pool: Pointer  # the columns this tree may use, shuffled as they are drawn
    n_pool: int
    n_tries: int
    constant_until: Pointer  # a column is constant in every node that ends by this position
    seed: np.uint64


class Spare(NamedTuple):
    """Scratch for one node's search."""

    keys: Pointer
    other_keys: Pointer
    base: Pointer  # by channel: sums left of the winning cut's neighbouring bins
    near_keys: Pointer  # the rest describe the rows inside those bins
    near_weights: Pointer
    near_centred: Pointer
    near_stops: Pointer


class Split(NamedTuple):
    gain: float  # -1 if the node has no split
    column: int
    cut: int
    width: int  # ranks between the cuts tried
    gaps: bool  # does the node have any in this column?
    gaps_right: bool
    low: int  # the range of the node's keys, gaps aside
    high: int


@inlined
def _key_range(keys: Pointer, size: int) -> tuple[int, int, bool]:
    """The lowest and highest key other than a gap, and whether there are gaps."""
    store(keys, size, copies(keys[0]))
    lowest, lowest_present, highest = (
        copies(keys[0]),
        copies(np.int32(HIGHEST_KEY)),
        copies(keys[0]),
    )
    for i in range(0, size, WIDTH):
        eight = load(keys, i)
        lowest, highest = smaller(lowest, eight), larger(highest, eight)
        lowest_present = smaller(lowest_present, where(eight > 0, eight, HIGHEST_KEY))
    return np.intp(least(lowest_present)), np.intp(most(highest)), least(lowest) == 0


@inlined
def _gather_keys(columns: Columns, column: int, members: Pointer, size: int, keys: Pointer) -> None:
    ranks, first_level = at(columns.ranks, column * columns.n_rows), columns.level_starts[column]
    if columns.level_starts[column + 1] > first_level:
        places = at(columns.places, first_level)
        for i in range(size):
            keys[i] = places[ranks[members[i]]]
    else:
        for i in range(size):
            keys[i] = ranks[members[i]]


@inlined
def _bins_for(size: int) -> int:
    """Small nodes get few bins; refining the winner restores the resolution."""
    return MAX_BINS if size > 2 * MAX_BINS else size // 2 + 8


@inlined
def _take_cut(node: Node, board: Board, spare: Spare, n_cuts: int, gain: float, width: int) -> int:
    index = find_gain(board, n_cuts, gain)
    if width > 1:
        for channel in range(node.n_channels):
            before = board.left[channel * MAX_CUTS + (index - 1 if index else 0)]
            spare.base[channel] = before + board.offsets[channel]
    return int(board.cuts[index])


@inlined
def _keep_near(
    keys: Pointer, rows: Rows, node: Node, board: Board, spare: Spare, low: int, high: int
) -> Rows:
    """Copy out the rows with keys in [low, high]. The source may be the last copy."""
    picked, size = board.bins, 0
    for i in range(rows.size):
        picked[size] = i
        size += (keys[i] >= low) & (keys[i] <= high)
    passed = 0
    for channel in range(node.n_weights):
        while passed < size and picked[passed] < rows.stops[channel]:
            passed += 1
        spare.near_stops[channel] = passed
    for i in range(size):
        spare.near_keys[i] = keys[picked[i]]
        spare.near_weights[i] = rows.weights[picked[i]]
        spare.near_centred[i] = rows.centred[picked[i]]
    return Rows(size, spare.near_weights, spare.near_centred, spare.near_stops)


@inlined
def find_split(
    columns: Columns,
    members: Pointer,
    stop: int,
    turn: int,
    rows: Rows,
    node: Node,
    board: Board,
    spare: Spare,
) -> tuple[Split, Pointer]:
    """The best split among the drawn columns, and the node's keys in its column.

    As in scikit-learn, a constant column counts as a try, but drawing goes on until one splits.
    """
    best = Split(-1.0, 0, 0, 1, False, False, 0, 0)
    keys, best_keys = spare.keys, spare.other_keys
    n_tries = columns.n_tries if rows.size > 2 else 1  # any split of two rows is the best
    for tried in range(columns.n_pool):
        if tried >= n_tries and best.gain >= 0:
            break
        drawn = tried + below(columns.seed, turn + tried, columns.n_pool - tried)
        column = np.intp(columns.pool[drawn])
        columns.pool[drawn], columns.pool[tried] = columns.pool[tried], column
        if stop <= columns.constant_until[column]:
            continue
        _gather_keys(columns, column, members, rows.size, keys)
        low, high, gaps = _key_range(keys, rows.size)
        if high == 0 or (low == high and not gaps):
            columns.constant_until[column] = stop
            continue
        bins = MAX_BINS if columns.n_ranks[column] <= MAX_BINS else _bins_for(rows.size)
        n_cuts, width = list_cuts(keys, rows, node, board, low, high, gaps, bins)
        to_beat = best.gain
        for gaps_right in range(1 + gaps):
            for channel in range(node.n_channels):
                board.offsets[channel] = 0.0
                if gaps_right:
                    amounts, start, end = channel_rows(rows, node, board, channel)
                    board.offsets[channel] = -sum_up_to(keys, amounts, start, end, 0)
            gain = score_cuts(node, board, n_cuts, low if gaps_right or not gaps else 0, high)
            if gain > best.gain + _ROUNDING * abs(
                best.gain
            ):  # so that chance settles ties, and not units
                cut = _take_cut(node, board, spare, n_cuts, gain, width)
                best = Split(gain, column, cut, width, gaps, gaps_right == 1, low, high)
        if best.gain > to_beat:
            keys, best_keys = best_keys, keys
    return _refine(best, best_keys, rows, node, board, spare), best_keys


@inlined
def _refine(
    best: Split, keys: Pointer, rows: Rows, node: Node, board: Board, spare: Spare
) -> Split:
    """Search again inside the two bins beside the cut, until no rank was skipped."""
    gain, cut, width = best.gain, best.cut, best.width
    while width > 1:
        low = cut - width + 1 if cut >= best.low else best.low
        rows = _keep_near(keys, rows, node, board, spare, low, cut + width)
        if rows.size == 0:
            break
        keys = spare.near_keys
        low, high, _ = _key_range(keys, rows.size)
        for channel in range(node.n_channels):
            board.offsets[channel] = spare.base[channel]
        # Unlike in a whole node, the cut after the last of these rows is a candidate too.
        n_cuts, width = list_cuts(
            keys, rows, node, board, low, high + 1, False, _bins_for(rows.size)
        )
        finer = score_cuts(node, board, n_cuts, low, best.high)
        if finer < gain * (1 - _ROUNDING):
            break
        gain, cut = finer, _take_cut(node, board, spare, n_cuts, finer, width)
    return Split(gain, best.column, cut, 1, best.gaps, best.gaps_right, best.low, best.high)
