"""The rows of one node, and what each adds to a histogram.

Gini and squared error are one criterion. A row adds its weight to its class's *channel* or, in
regression, its weight to channel 0 and its weighted, centred target to channel 1. Weights are
int32 where that is exact, since whole numbers add faster, and float64 otherwise.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    append,
    as_int,
    at,
    before,
    bits,
    count,
    eight,
    fetch,
    lane_numbers,
    larger,
    load,
    most,
    store,
    total,
    where,
)


class Labels(NamedTuple):
    """The engine numbers the rows class by class, and keeps every node's rows in that order."""

    by_class: np.ndarray  # each row's number in the user's table
    classes: np.ndarray  # by row; empty for regression, like the next
    class_stops: np.ndarray
    values: np.ndarray | None  # by row, for regression

    @classmethod
    def of(cls, target: np.ndarray, n_classes: int) -> "Labels":
        if not n_classes:
            by_class = np.arange(len(target), dtype=np.int32)
            return cls(by_class, np.empty(0, np.uint16), np.empty(0, np.intp), target)
        classes = target.astype(np.uint16)
        by_class = np.argsort(classes, kind="stable").astype(np.int32)
        classes = classes[by_class]
        return cls(
            by_class,
            classes,
            classes.searchsorted(np.arange(n_classes, dtype=np.uint16), "right"),
            None,
        )


class Rows(NamedTuple):
    """Some rows of a node. Past their end, `members` holds other valid rows."""

    size: int
    members: Pointer
    weights: Pointer
    centred: Pointer  # regression: weight * (target - the node's mean)
    stops: Pointer  # where each class's rows end; a zero precedes them


class Node(NamedTuple):
    """What a cut is scored against."""

    n_channels: int
    classify: bool
    totals: Pointer  # by channel
    weight: float
    n_rows: float
    min_rows: float  # of a leaf; 0 if leaves have no minimum size or weight
    min_weight: float


@inlined
def channel_rows(rows: Rows, node: Node, channel: int) -> tuple[Pointer, int, int]:
    """A channel's amounts, and the start and stop of the rows that add to it."""
    if not node.classify:
        return rows.centred if channel else rows.weights, 0, rows.size
    return rows.weights, as_int(rows.stops[channel - 1]), as_int(rows.stops[channel])


@inlined
def fill_bag(
    labels: Labels, counts: Pointer, weights: np.ndarray, weight_of: Pointer, members: Pointer
) -> int:
    """Weigh every row, and list those of positive weight. Empty `weights` stand for ones."""
    by_class, n_rows, size = at(labels.by_class, 0), len(labels.by_class), 0
    for row in range(n_rows):
        weight_of[row] = counts[by_class[row]]
    for row in range(len(weights)):
        weight_of[row] *= at(weights, 0)[by_class[row]]
    for row in range(0, n_rows, WIDTH):
        in_bag = (load(weight_of, row) > 0) & before(n_rows, row)
        size = append(members, size, lane_numbers() + row, bits(in_bag))
    return size


@inlined
def weigh_classes(
    labels: Labels, weight_of: Pointer, rows: Rows, totals: Pointer, present: Pointer
) -> tuple[int, float]:
    """List and weigh the classes present. Returns their number, and the node's weight."""
    start, n_present, weight = 0, 0, 0.0
    while start < rows.size:
        label = at(labels.classes, 0)[rows.members[start]]
        class_stop = at(labels.class_stops, 0)[label]
        sums = eight(weight_of[0]) * 0
        while True:
            inside = (load(rows.members, start) < class_stop) & before(rows.size, start)
            weights = fetch(weight_of, at(rows.members, start), 1)
            store(rows.weights, start, weights)
            if count(inside) < WIDTH:
                break
            start, sums = start + WIDTH, sums + weights
        start, sums = start + count(inside), sums + where(inside, weights, 0)
        present[n_present], rows.stops[n_present], totals[n_present] = label, start, total(sums)
        n_present, weight = n_present + 1, weight + total(sums)
    return n_present, weight


@inlined
def centre_values(
    values: Pointer, weight_of: Pointer, rows: Rows, totals: Pointer
) -> tuple[float, bool]:
    """Returns the mean, exact if all targets agree, and whether they do."""
    origin = values[rows.members[0]]
    weight, moment, spread = eight(0.0), eight(0.0), eight(0.0)
    for i in range(0, rows.size, WIDTH):
        weights = where(before(rows.size, i), fetch(weight_of, at(rows.members, i), 1), 0.0)
        steps = where(before(rows.size, i), fetch(values, at(rows.members, i), 1) - origin, 0.0)
        store(rows.weights, i, weights)
        store(rows.centred, i, steps)
        weight, moment = weight + weights, moment + weights * steps
        spread = larger(spread, steps * steps)
    totals[0], totals[1] = total(weight), 0.0
    step = total(moment) / totals[0]
    for i in range(0, rows.size, WIDTH):
        store(rows.centred, i, (load(rows.centred, i) - step) * load(rows.weights, i))
    return origin + step, most(spread) == 0


@inlined
def partition(rows: Rows, codes: Pointer, above: int, children: Pointer) -> int:
    """Copy the rows with codes under `above`, then the others. Returns how many came first."""
    next_node, n_left = load(children, rows.size), 0
    for i in range(0, rows.size, WIDTH):
        n_left = append(children, n_left, load(rows.members, i), bits(load(codes, i) < above))
    n_copied = n_left
    for i in range(0, rows.size, WIDTH):
        n_copied = append(children, n_copied, load(rows.members, i), bits(load(codes, i) >= above))
    store(children, rows.size, next_node)
    return n_left
