"""The best split of one node: draw columns, find each one's best cut, refine the winner."""

from typing import NamedTuple

from bagwise.trees.chance import below
from bagwise.trees.columns import (
    AT_ONCE,
    CHANNEL,
    Columns,
    gather_keys,
    key_range,
    read_sweep,
    sweep,
    worth_sweeping,
)
from bagwise.trees.cuts import (
    MAX_BINS,
    MAX_CUTS,
    Board,
    Node,
    Rows,
    cuts_from_bins,
    find_gain,
    list_cuts,
    score_cuts,
)
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import WIDTH, Pointer, append, at, lane_numbers, load

_ROUNDING = 1e-9  # gains this close, relatively, are equal
_NARROW = 16  # a node within this many of a column's fixed bins gets finer ones of its own


class Spare(NamedTuple):
    """Scratch for one node's search."""

    keys: Pointer
    other_keys: Pointer
    drawn: Pointer  # (2, AT_ONCE): the columns to try next, and those of them to sweep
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


@inlined
def _bins_for(size: int) -> int:
    """Small nodes get few bins; refining the winner restores the resolution."""
    return MAX_BINS if size > 3 * MAX_BINS else size // 4 + 12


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
    for i in range(0, rows.size, WIDTH):
        eight, positions = load(keys, i), lane_numbers() + i
        size = append(
            picked, size, positions, (eight >= low) & (eight <= high) & (positions < rows.size)
        )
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
def _try_cuts(
    best: Split,
    trial: Split,
    n_cuts: int,
    low: int,
    high: int,
    node: Node,
    board: Board,
    spare: Spare,
) -> Split:
    """The better of `best` and the board's cuts, with any gaps sent left and then right."""
    for gaps_right in range(1 + trial.gaps):
        gaps_only = 0
        while gaps_right and board.cuts[gaps_only] >= low:
            gaps_only += 1
        for channel in range(node.n_channels):
            board.offsets[channel] = (
                -board.left[channel * MAX_CUTS + gaps_only] if gaps_right else 0.0
            )
        gain = score_cuts(node, board, n_cuts, 0 if trial.gaps and not gaps_right else low, high)
        if gain > best.gain + _ROUNDING * abs(best.gain):  # so chance settles ties, and not units
            cut = _take_cut(node, board, spare, n_cuts, gain, trial.width)
            best = Split(gain, trial.column, cut, trial.width, trial.gaps, gaps_right == 1)
    return best


@inlined
def _draw_columns(
    columns: Columns, tried: int, n_tries: int, turn: int, stop: int, size: int, drawn: Pointer
) -> tuple[int, int, int]:
    """Draw up to AT_ONCE columns. Returns the tries so far, the number drawn, and to sweep."""
    n_drawn = n_swept = 0
    while tried < n_tries and n_drawn < AT_ONCE:
        place = tried + below(columns.seed, turn + tried, columns.n_pool - tried)
        column = columns.pool[place]
        columns.pool[place], columns.pool[tried] = columns.pool[tried], column
        tried += 1
        if stop > columns.constant_until[column]:
            drawn[n_drawn] = drawn[AT_ONCE + n_swept] = column
            n_drawn += 1
            n_swept += worth_sweeping(columns, column, size)
    return tried, n_drawn, n_swept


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
    best, swept = Split(-1.0, 0, 0, 1, False, False), at(spare.drawn, AT_ONCE)
    keys, best_keys, keys_of = spare.keys, spare.other_keys, -1
    tried, n_tries = 0, columns.n_tries if rows.size > 2 else 1  # two rows split only one way
    while tried < n_tries or (best.gain < 0 and tried < columns.n_pool):
        goal = n_tries if tried < n_tries else tried + 1
        tried, n_drawn, n_swept = _draw_columns(
            columns, tried, goal, turn, stop, rows.size, spare.drawn
        )
        if n_swept:
            sweep(columns, swept, n_swept, members, rows, node, board)
        slot = 0
        for k in range(n_drawn):
            column, gather = spare.drawn[k], True
            low, high, gaps, n_cuts, width = 0, 0, False, 0, columns.bin_widths[column]
            if slot < n_swept and swept[slot] == column:
                bins, first, last, gaps = read_sweep(columns, column, slot, node, board)
                slot, n_cuts = slot + 1, last + 1
                low, high = (first - 1) * width + 1, (last - 1) * width + 1
                gather = width > 1 and last - first < _NARROW
                if not gather and first < last + gaps:
                    cuts_from_bins(bins, CHANNEL, node, board, 1, width, n_cuts)
            if gather:
                gather_keys(columns, column, members, rows.size, keys)
                low, high, gaps = key_range(keys, rows.size)
            if low >= high + gaps:
                columns.constant_until[column] = stop
                continue
            if gather:
                max_bins = MAX_BINS if columns.n_ranks[column] <= MAX_BINS else _bins_for(rows.size)
                n_cuts, width = list_cuts(keys, rows, node, board, low, high, max_bins)
            to_beat, trial = best.gain, Split(0.0, column, 0, width, gaps, False)
            best = _try_cuts(best, trial, n_cuts, low, high, node, board, spare)
            if best.gain > to_beat:
                keys, best_keys, keys_of = best_keys, keys, column if gather else -1
    if best.gain >= 0 and keys_of != best.column:
        gather_keys(columns, best.column, members, rows.size, best_keys)
    if best.width > 1:
        best = _refine(best, best_keys, rows, node, board, spare)
    return best, best_keys


@inlined
def _refine(
    best: Split, keys: Pointer, rows: Rows, node: Node, board: Board, spare: Spare
) -> Split:
    """Search again inside the two bins beside the cut, until no rank was skipped."""
    gain, cut, width = best.gain, best.cut, best.width
    node_high = key_range(keys, rows.size)[1]
    while width > 1:
        low = cut - width + 1 if cut >= width else 1
        rows = _keep_near(keys, rows, node, board, spare, low, cut + width)
        if rows.size == 0:
            break
        keys = spare.near_keys
        low, high, _ = key_range(keys, rows.size)
        for channel in range(node.n_channels):
            board.offsets[channel] = spare.base[channel]
        n_cuts, width = list_cuts(keys, rows, node, board, low, high, _bins_for(rows.size))
        finer = score_cuts(node, board, n_cuts, low, node_high)
        if finer < gain * (1 - _ROUNDING):
            break
        gain, cut = finer, _take_cut(node, board, spare, n_cuts, finer, width)
    return Split(gain, best.column, cut, 1, best.gaps, best.gaps_right)
