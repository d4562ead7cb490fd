"""Sum rows into every node of a tree, and measure what its splits gain."""

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, add_pair, as_int, at, either
from bagwise.trees.nodes import RULE_BITS, Forest


def node_sums(
    nodes: np.ndarray, leaves: np.ndarray, weights: np.ndarray, target: np.ndarray, n_classes: int
) -> np.ndarray:
    """(nodes, 1 + outputs): the weight of the rows that pass each node, then their target sums."""
    sums = np.zeros((len(nodes), 1 + max(n_classes, 1)))
    _sum_rows(nodes, leaves, weights, target, n_classes, sums)
    return sums


@inlined
def _add_row(sums: Pointer, weight: float, target: float, n_classes: int) -> None:
    if n_classes:
        sums[0] += weight
        sums[1 + int(target)] += weight
    else:
        add_pair(sums, weight, weight * target)


@inlined
def _add_children(sums: Pointer, width: int, node: int, child: int) -> None:
    parent, children = at(sums, node * width), at(sums, child * width)
    for k in range(width):
        parent[k] = children[k] + children[width + k]


@kernel
def _sum_rows(
    nodes: np.ndarray,
    leaves: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    sums: np.ndarray,
) -> None:
    for i in range(len(leaves)):
        _add_row(at(sums, leaves[i] * sums.shape[1]), weights[i], target[i], n_classes)
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].rule:
            _add_children(at(sums, 0), sums.shape[1], node, nodes[node].child)


@inlined
def _shared_decrease(a: Pointer, b: Pointer, width: int, right: int) -> float:
    """A split's impurity decrease as two samples' sums in its children agree on it.

    It is W_left W_right / W in the second sample, times the product of the two samples' gaps
    between the children's means. One sample twice gives the usual decrease; with two independent
    samples a split on noise scores zero on average. The right child's sums start at `right`.
    """
    agreement = 0.0
    for k in range(1, width):
        gap = a[k] * a[right] - a[right + k] * a[0]
        agreement += gap * (b[k] * b[right] - b[right + k] * b[0])
    decrease = agreement / (a[0] * a[right] * (b[0] + b[right]))
    return either(a[0] * a[right] * b[0] * b[right] > 0, decrease, 0.0)


@kernel
def find_decrease(nodes: np.ndarray, sums: np.ndarray, decrease: np.ndarray) -> None:
    """By split, from `node_sums`. Leaves are left as they are."""
    width = sums.shape[1]
    for node in range(len(nodes)):
        if nodes[node].rule:
            children = at(sums, nodes[node].child * width)
            decrease[node] = _shared_decrease(children, children, width, width)


@kernel
def add_confirmed_decrease(
    forest: Forest,
    leaves: np.ndarray,
    counts: np.ndarray,
    unseen: np.ndarray,
    target: np.ndarray,
    sums: np.ndarray,
    decrease: np.ndarray,
) -> None:
    """By tree and column, per unseen row. The first three arrays are (trees, rows).

    `sums` is (nodes of the largest tree, 2, 1 + outputs), for the bag and the unseen rows.
    """
    n_classes, width, table = forest.shares.shape[1], sums.shape[2], at(sums, 0)
    for tree in range(len(leaves)):
        nodes = forest.nodes[forest.node_starts[tree] : forest.node_starts[tree + 1]]
        for i in range(len(nodes) * 2 * width):
            table[i] = 0.0
        n_unseen = 0
        for row in range(len(target)):
            side = as_int(unseen[tree, row])
            leaf = at(table, (2 * leaves[tree, row] + side) * width)
            _add_row(leaf, float(counts[tree, row] + side), target[row], n_classes)
            n_unseen += side
        for node in range(len(nodes) - 1, -1, -1):
            if nodes[node].rule and n_unseen:
                _add_children(table, 2 * width, node, nodes[node].child)
                children = at(table, nodes[node].child * 2 * width)
                agreed = _shared_decrease(children, at(children, width), width, 2 * width)
                decrease[tree, nodes[node].rule >> RULE_BITS] += agreed / n_unseen
