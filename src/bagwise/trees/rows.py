"""The rows of one node: summing them, and parting them between its children."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.columns import HIGHEST_KEY
from bagwise.trees.cuts import Node, Rows
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    append,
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
    total,
    where,
)
from bagwise.trees.nodes import RULE_BITS, Cells
from bagwise.trees.split import Split


class Bag(NamedTuple):
    """In-bag rows from some position on, sorted by class."""

    members: Pointer
    weights: Pointer
    targets: Pointer


@inlined
def sum_of(amounts: Pointer, start: int, stop: int) -> float:
    sums = copies(0.0)
    for i in range(start, stop, WIDTH):
        sums += where(lane_numbers() < stop - i, load(amounts, i), 0.0)
    return total(sums)


@inlined
def sum_classes(bag: Bag, rows: Rows, totals: Pointer) -> tuple[int, float]:
    """Find and weigh each class's run of rows. Returns the number of runs and their weight."""
    n_runs = 0
    for i in range(1, rows.size, WIDTH):
        rises = load(bag.targets, i) > load(bag.targets, i - 1)
        positions = lane_numbers() + i
        n_runs = append(rows.stops, n_runs, positions, rises & (positions < rows.size))
    rows.stops[n_runs] = rows.size
    start, weight = 0, 0.0
    for run in range(n_runs + 1):
        totals[run] = sum_of(bag.weights, start, rows.stops[run])
        start, weight = rows.stops[run], weight + totals[run]
    return n_runs + 1, weight


@inlined
def centre_targets(bag: Bag, rows: Rows, totals: Pointer) -> tuple[float, bool]:
    """Fill rows.centred. Returns the mean, exact if all targets agree, and whether they do."""
    first = bag.targets[0]
    weight, moment, spread = copies(0.0), copies(0.0), copies(0.0)
    for i in range(0, rows.size, WIDTH):
        inside = lane_numbers() < rows.size - i
        weights = where(inside, load(bag.weights, i), 0.0)
        steps = where(inside, load(bag.targets, i) - first, 0.0)
        weight, moment = weight + weights, moment + weights * steps
        spread = larger(spread, steps * steps)
    rows.stops[0], totals[0], totals[1] = rows.size, total(weight), 0.0
    step = total(moment) / totals[0]
    for i in range(0, rows.size, WIDTH):
        store(rows.centred, i, (load(bag.targets, i) - first - step) * load(bag.weights, i))
    return first + step, most(spread) == 0


@inlined
def find_neighbours(keys: Pointer, size: int, split: Split) -> tuple[int, int]:
    """The keys just below and just above the cut.

    The padding, and gaps that go right, get the highest key.
    """
    below, above = copies(np.int32(0)), copies(np.int32(HIGHEST_KEY))
    for i in range(0, size, WIDTH):
        eight = load(keys, i)
        if split.gaps_right or size - i < WIDTH:
            stays = (eight >= as_int(split.gaps_right)) & (lane_numbers() < size - i)
            eight = where(stays, eight, HIGHEST_KEY)
            store(keys, i, eight)
        below = larger(below, where(eight <= split.cut, eight, 0))
        above = smaller(above, where(eight > split.cut, eight, HIGHEST_KEY))
    return as_int(most(below)), as_int(least(above))


@inlined
def partition(keys: Pointer, size: int, cut: int, bag: Bag, children: Bag) -> int:
    """Copy the rows that go left, then the others, in their order. Returns how many went left."""
    members, weights, targets = children
    next_node = load(members, size), load(weights, size), load(targets, size)
    n_copied = n_left = 0
    for side in range(2):
        n_left = n_copied
        for i in range(0, size, WIDTH):
            chosen = load(keys, i) > cut if side else load(keys, i) <= cut
            append(weights, n_copied, load(bag.weights, i), chosen)
            append(targets, n_copied, load(bag.targets, i), chosen)
            n_copied = append(members, n_copied, load(bag.members, i), chosen)
    store(members, size, next_node[0])
    store(weights, size, next_node[1])
    store(targets, size, next_node[2])
    return n_left


@inlined
def rows_with_keys(bag: Bag, keys: Pointer, size: int, below: int, above: int) -> tuple[int, int]:
    """A row with each key; -1 for the key of gaps."""
    low = high = copies(np.int32(-1))
    for i in range(0, size, WIDTH):
        low = larger(low, where(load(keys, i) == below, load(bag.members, i), -1))
        high = larger(high, where(load(keys, i) == above, load(bag.members, i), -1))
    return as_int(most(low)) if below else -1, as_int(most(high))


@inlined
def set_thresholds(cells: Cells, nodes: np.ndarray, straddles: Pointer, n_straddles: int) -> None:
    """Midway between the two rows beside each cut. Done last, so that the reads overlap."""
    for i in range(0, 3 * n_straddles, 3):
        record = nodes[np.uintp(straddles[i])]
        column = at(cells.flat, (record.rule >> RULE_BITS) * cells.column_step)
        low = column[straddles[i + 1] * cells.row_step] if straddles[i + 1] >= 0 else -np.inf
        high = column[straddles[i + 2] * cells.row_step]
        midway = low / 2 + high / 2
        record.value = midway if low <= midway < high else low


@inlined
def write_shares(bag: Bag, rows: Rows, node: Node, shares: Pointer, n_classes: int) -> None:
    for k in range(n_classes):
        shares[k] = 0.0
    for run in range(node.n_weights):
        shares[int(bag.targets[rows.stops[run] - 1])] = node.totals[run] / node.weight
