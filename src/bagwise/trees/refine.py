"""Make a split exact: search again in the two bins beside its cut, until no bin hides a cut."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.bins import AT_ONCE, HIGHEST_KEY
from bagwise.trees.columns import Columns, Group, gather_keys
from bagwise.trees.cuts import GAPS_RIGHT, Board, find_cuts
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    append,
    as_int,
    before,
    bits,
    count,
    eight,
    either,
    lane_numbers,
    larger,
    load,
    most,
    store,
    total,
    where,
)
from bagwise.trees.rows import Node, Rows, channel_rows
from bagwise.trees.split import FEW_ROWS, Spare, Split, bin_keys, sum_own_bins


class Near(NamedTuple):
    """Scratch for the rows beside a cut."""

    rows: Rows
    codes: Pointer
    positions: Pointer  # among the node's rows


@inlined
def _code_below(codes: Pointer, size: int, above: int, gaps_right: bool) -> int:
    """The last code that goes left. The padding, and gaps that go right, get a high code."""
    below = eight(np.int32(0))
    store(codes, size, eight(np.int32(HIGHEST_KEY)))
    for i in range(0, size if gaps_right else 0, WIDTH):
        store(codes, i, ((load(codes, i) - 1) & (HIGHEST_KEY >> 1)) + 1)
    for i in range(0, size, WIDTH):
        below = larger(below, where(load(codes, i) < above, load(codes, i), 0))
    return as_int(most(below))


@inlined
def _settle_left(rows: Rows, codes: Pointer, below: int, node: Node, settled: Pointer) -> None:
    """Add the rows with codes under `below` to the settled sums."""
    for channel in range(node.n_channels):
        amounts, start, stop = channel_rows(rows, node, channel)
        sums, n_rows = eight(amounts[0]) * 0, 0
        for i in range(start, stop, WIDTH):
            left = (load(codes, i) < below) & before(stop, i)
            sums, n_rows = sums + where(left, load(amounts, i), 0), n_rows + count(left)
        settled[channel] += total(sums)
        settled[node.n_channels] += n_rows if node.classify or channel else 0


@inlined
def _keep_near(
    rows: Rows,
    codes: Pointer,
    below: int,
    above: int,
    node: Node,
    picked: Pointer,
    near: Near,
    again: bool,
) -> Rows:
    """Copy out the rows with either code. `again`: the source is the last such copy."""
    size, out = 0, near.rows
    for i in range(0, rows.size, WIDTH):
        beside = (load(codes, i) >= below) & (load(codes, i) <= above)
        size = append(picked, size, lane_numbers() + i, bits(beside))
    passed = 0
    for channel in range(node.n_channels - 1 if node.classify else 0):
        while passed < size and picked[passed] < rows.stops[channel]:
            passed += 1
        out.stops[channel] = passed
    out.stops[node.n_channels - 1] = size
    for i in range(size):
        k = picked[i]
        out.members[i], out.weights[i] = rows.members[k], rows.weights[k]
        near.codes[i], near.positions[i] = codes[k], near.positions[k] if again else k
        if not node.classify:
            out.centred[i] = rows.centred[k]
    return Rows(size, out.members, out.weights, out.centred, out.stops)


@inlined
def _close_up(keys: Pointer, codes: Pointer, size: int, above: int) -> None:
    """Drop the unused keys between the two bins, so that every round narrows the span."""
    left_top, right_bottom = 0, HIGHEST_KEY
    for i in range(size):
        key, right = as_int(keys[AT_ONCE * i]), codes[i] == above
        left_top = either((not right) & (key > left_top), key, left_top)
        right_bottom = either(right & (key < right_bottom), key, right_bottom)
    for i in range(size):
        keys[AT_ONCE * i] -= (right_bottom - left_top - 1) * (codes[i] == above)


@inlined
def _row_with(rows: Rows, codes: Pointer, below: int, above: int) -> tuple[int, int]:
    low = high = eight(np.int32(-1))
    for i in range(0, rows.size, WIDTH):
        low = larger(low, where(load(codes, i) == below, load(rows.members, i), -1))
        high = larger(high, where(load(codes, i) == above, load(rows.members, i), -1))
    return as_int(most(low)) if below else -1, as_int(most(high))


@inlined
def refine(
    split: Split, columns: Columns, rows: Rows, node: Node, board: Board, spare: Spare, near: Near
) -> tuple[float, int, int]:
    """Leave spare.codes under split.above for just the rows that go left.

    Returns the gain, and a row from each side of the cut; -1 if only gaps go left.
    """
    gain, above, coarse, codes, again = split.gain, split.above, split.coarse, spare.codes, False
    below = _code_below(codes, rows.size, above, split.gaps == GAPS_RIGHT)
    group = Group(1, spare.unswept)
    while coarse:
        _settle_left(rows, codes, below, node, board.settled)
        rows = _keep_near(rows, codes, below, above, node, spare.bins, near, again)
        group.columns[0], codes, again = split.column, near.codes, True
        gather_keys(columns, group, rows, spare.keys)
        if rows.size > FEW_ROWS:
            _close_up(spare.keys, codes, rows.size, above)
        n_bins = bin_keys(columns, group, rows.size, spare)
        for i in range(rows.size):  # the cut so far stays a candidate
            codes[i] = spare.bins[AT_ONCE * i] + (codes[i] == above)
            spare.bins[AT_ONCE * i] = codes[i]
        find_cuts(sum_own_bins(n_bins + 1, group, rows, node, spare), node, board, False)
        gain, above, coarse = board.gains[0], int(board.aboves[0]), spare.coarse[0] > 0
        if gain < 0:  # rounding put even that cut past a leaf's minimum weight
            break
        below = _code_below(codes, rows.size, above, False)
        for i in range(rows.size):
            spare.codes[near.positions[i]] = either(codes[i] < above, 0, HIGHEST_KEY)
    for channel in range(node.n_channels + 1 if again else 0):
        board.settled[channel] = 0.0
    low, high = _row_with(rows, codes, below, above)
    return gain, low, high
