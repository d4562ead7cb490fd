"""The best split of one node, among columns drawn four at a time.

Large nodes are *swept* in the table's fixed bins, which takes one pass. Others get their own bins.
"""

from typing import NamedTuple

from bagwise.trees.bins import AT_ONCE, bin_by_order, bin_by_span
from bagwise.trees.columns import (
    Columns,
    Group,
    draw_column,
    gather_fixed_bins,
    gather_keys,
    is_category,
    key_of,
    side_by_side,
)
from bagwise.trees.cuts import GAPS_LEFT, NO_GAPS, ROUNDING, Board, find_cuts
from bagwise.trees.histograms import Histogram, Source, fill, order_by_place, row_by_row
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import Pointer, as_int, at, either
from bagwise.trees.leaf_limits import ADDED_BINS, uncover_cuts
from bagwise.trees.ranks import TOP_BIN
from bagwise.trees.rows import Node, Rows

EXACT_VALUES = 256  # a column with no more distinct values is searched exhaustively
FEW_ROWS = 24  # up to here, every row gets a bin
_LARGE = 400  # rows
_NARROW = 16  # a node in fewer of a column's fixed bins gets finer ones of its own


class Spare(NamedTuple):
    """Scratch for one node's search."""

    swept: Pointer  # the columns of a group
    unswept: Pointer
    coarse: Pointer  # by slot in the group: can its bins hide a cut?
    keys: Pointer
    bins: Pointer
    sums: Pointer
    moved: Pointer  # by bin
    codes: Pointer  # by row: its bin in the best column


class Split(NamedTuple):
    gain: float  # negative if the node has no split
    column: int
    above: int  # the first code that goes right
    gaps: int
    coarse: bool


@inlined
def _worth_sweeping(columns: Columns, column: int, size: int) -> bool:
    """Fixed bins pay once a node has about a row per bin."""
    n_ranks = columns.n_ranks[column]
    many_valued = (n_ranks > EXACT_VALUES) & (not is_category(columns, column))
    return either(n_ranks <= TOP_BIN, n_ranks < 2 * size, many_valued & (size > _LARGE))


@inlined
def _sweep(columns: Columns, group: Group, rows: Rows, node: Node, spare: Spare) -> Histogram:
    top_bin = 0
    for slot in range(group.size):
        n_ranks = columns.n_ranks[group.columns[slot]]
        spare.coarse[slot] = n_ranks > TOP_BIN
        top_bin = n_ranks if n_ranks > top_bin else top_bin
    histogram = Histogram(spare.sums, 1 + (top_bin if top_bin < TOP_BIN else TOP_BIN))
    source = Source(side_by_side(columns.bins, columns.n_rows, group), group.size, 1, rows.members)
    fill(histogram, source, rows, node)
    order_by_place(histogram, columns, group, node, spare.moved)
    return histogram


@inlined
def bin_keys(columns: Columns, group: Group, size: int, spare: Spare) -> int:
    """Returns the number of bins. Small nodes get few; refining restores the resolution."""
    n_bins = EXACT_VALUES if size > 3 * EXACT_VALUES else size // 4 + 12
    for slot in range(AT_ONCE):
        n_ranks = columns.n_ranks[group.columns[slot]]
        n_bins = n_ranks if n_bins < n_ranks <= EXACT_VALUES else n_bins
    if size <= FEW_ROWS or size * size < 16 * n_bins:
        return bin_by_order(spare.keys, size, spare.bins, spare.coarse)
    return bin_by_span(spare.keys, size, n_bins, spare.bins, spare.coarse)


@inlined
def sum_own_bins(n_bins: int, group: Group, rows: Rows, node: Node, spare: Spare) -> Histogram:
    histogram = Histogram(spare.sums, n_bins)
    fill(histogram, row_by_row(spare.bins, group.size), rows, node)
    return histogram


@inlined
def _draw_group(
    columns: Columns, tried: int, goal: int, turn: int, stop: int, size: int, spare: Spare
) -> tuple[int, int, int]:
    """Returns the tries so far, and how many of the new columns are to be swept and not."""
    n_drawn = n_swept = n_unswept = 0
    while tried < goal and n_drawn < AT_ONCE:
        spare.unswept[n_drawn] = column = draw_column(columns, tried, turn)
        tried, n_drawn = tried + 1, n_drawn + (stop > columns.barren_until[column])
    for slot in range(n_drawn):
        spare.swept[n_swept] = spare.unswept[slot]
        n_swept += _worth_sweeping(columns, spare.unswept[slot], size)
    if n_swept < n_drawn and size <= _LARGE:  # one search beats two
        return tried, 0, n_drawn
    for slot in range(n_drawn if n_swept < n_drawn else 0):
        spare.unswept[n_unswept] = spare.unswept[slot]
        n_unswept += not _worth_sweeping(columns, spare.unswept[slot], size)
    return tried, n_swept, n_unswept


@inlined
def _hides_cuts(slot: int, board: Board, spare: Spare) -> bool:
    """Coarse bins with no cut: only a leaf's minimum causes that."""
    return (spare.coarse[slot] > 0) & (board.gains[slot] < 0)


@inlined
def _any_hides_cuts(group: Group, board: Board, spare: Spare) -> bool:
    found = False
    for slot in range(group.size):
        found |= _hides_cuts(slot, board, spare)
    return found


@inlined
def _withdraw_narrow(group: Group, board: Board, spare: Spare, n_unswept: int) -> int:
    """Queue again the swept columns whose bins were too coarse. Returns the queue's length."""
    for slot in range(group.size):
        narrow = (spare.coarse[slot] > 0) & (board.n_filled[slot] < _NARROW)
        if narrow | _hides_cuts(slot, board, spare):
            board.gains[slot], spare.unswept[n_unswept] = -1.0, group.columns[slot]
            n_unswept += 1
    return n_unswept


@inlined
def _mark_barren(columns: Columns, group: Group, stop: int, board: Board, spare: Spare) -> None:
    for slot in range(group.size):
        until = at(columns.barren_until, group.columns[slot])
        until[0] = either((board.gains[slot] < 0) & (spare.coarse[slot] == 0), stop, until[0])


@inlined
def _winning_slot(group: Group, board: Board, to_beat: float, any_will_do: bool) -> int:
    winner = as_int(-1)
    for slot in range(group.size):
        gain = board.gains[slot]
        better = (gain >= 0) & (gain > to_beat * (1 + ROUNDING))
        better &= (to_beat < 0) | (not any_will_do)
        winner, to_beat = either(better, slot, winner), either(better, gain, to_beat)
    return winner


@inlined
def _split_two_rows(columns: Columns, turn: int, rows: Rows, node: Node, codes: Pointer) -> Split:
    """Every column that parts two rows does so alike: take the first."""
    for tried in range(columns.n_pool):
        column = draw_column(columns, tried, turn)
        a, b = key_of(columns, column, rows.members[0]), key_of(columns, column, rows.members[1])
        if a != b:
            codes[0], codes[1] = a, b
            balance = rows.weights[0] / node.weight * rows.weights[1]
            gain = 2 * balance if node.classify else rows.centred[0] / balance * rows.centred[0]
            gaps = either(a * b == 0, GAPS_LEFT, NO_GAPS)
            return Split(gain, column, either(a > b, a, b), gaps, False)
    return Split(-1.0, 0, 0, NO_GAPS, False)


@inlined
def find_split(
    columns: Columns, stop: int, turn: int, rows: Rows, node: Node, board: Board, spare: Spare
) -> Split:
    """The best split among the drawn columns; spare.codes gets the rows' bins in its column.

    As in scikit-learn, a constant column counts as a try, but drawing goes on until one splits.
    """
    if rows.size == 2 and node.min_rows == 0:
        return _split_two_rows(columns, turn, rows, node, spare.codes)
    best, best_was_swept, tried = Split(-1.0, 0, 0, NO_GAPS, False), False, 0
    while tried < columns.n_tries or (best.gain < 0 and tried < columns.n_pool):
        extra = tried >= columns.n_tries
        goal = columns.n_pool if extra else columns.n_tries
        tried, n_swept, n_unswept = _draw_group(columns, tried, goal, turn, stop, rows.size, spare)
        retry = False
        while n_swept + n_unswept:
            swept = n_swept > 0
            if swept:
                group, n_swept = Group(n_swept, spare.swept), 0
                histogram = _sweep(columns, group, rows, node, spare)
            else:
                group, n_unswept = Group(n_unswept, spare.unswept), 0
                gather_keys(columns, group, rows, spare.keys)
                n_bins = bin_keys(columns, group, rows.size, spare)
                for slot in range(group.size if retry else 0):
                    if _hides_cuts(slot, board, spare):
                        uncover_cuts(spare.keys, spare.bins, slot, rows, node)
                histogram = sum_own_bins(n_bins + ADDED_BINS * retry, group, rows, node, spare)
            find_cuts(histogram, node, board, True)
            if swept:
                n_unswept = _withdraw_narrow(group, board, spare, n_unswept)
            elif node.min_rows > 0 and not retry and _any_hides_cuts(group, board, spare):
                retry, n_unswept = True, group.size
                continue
            _mark_barren(columns, group, stop, board, spare)
            slot = _winning_slot(group, board, best.gain, extra)
            if slot >= 0:
                above, gaps = int(board.aboves[slot]), int(board.gaps[slot])
                coarse, best_was_swept = spare.coarse[slot] > 0, swept
                best = Split(board.gains[slot], group.columns[slot], above, gaps, coarse)
                for i in range(0 if swept else rows.size):
                    spare.codes[i] = spare.bins[AT_ONCE * i + slot]
    if best_was_swept:
        gather_fixed_bins(columns, best.column, rows, spare.codes)
    return best
