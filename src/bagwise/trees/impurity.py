"""Sum rows into every node of a tree, and measure what its splits gain."""

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at
from bagwise.trees.nodes import RULE_BITS, Forest


def node_sums(
    nodes: np.ndarray, leaves: np.ndarray, weights: np.ndarray, target: np.ndarray, n_classes: int
) -> np.ndarray:
    """(nodes, 1 + outputs): the weight of the rows that pass each node, then their target sums."""
    sums = np.empty((len(nodes), 1 + max(n_classes, 1)))
    _sum_rows(nodes, leaves, weights, target, n_classes, sums)
    return sums


@kernel
def _sum_rows(
    nodes: np.ndarray,
    leaves: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    sums: np.ndarray,
) -> None:
    width, table = sums.shape[1], at(sums, 0)
    for i in range(len(nodes) * width):
        table[i] = 0.0
    for i in range(len(leaves)):
        leaf = at(table, leaves[i] * width)
        leaf[0] += weights[i]
        if n_classes:
            leaf[1 + int(target[i])] += weights[i]
        else:
            leaf[1] += weights[i] * target[i]
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].rule:
            parent, children = at(table, node * width), at(table, nodes[node].child * width)
            for k in range(width):
                parent[k] = children[k] + children[width + k]


@inlined
def _shared_decrease(a: Pointer, b: Pointer, width: int) -> float:
    """A split's impurity decrease as two samples' sums in its children agree on it.

    It is W_left W_right / W in the second sample, times the product of the two samples' gaps
    between the children's means. One sample twice gives the usual decrease; with two independent
    samples a split on noise scores zero on average.
    """
    if not a[0] * a[width] * b[0] * b[width] > 0:
        return 0.0
    agreement = 0.0
    for k in range(1, width):
        gap = a[k] * a[width] - a[width + k] * a[0]
        agreement += gap * (b[k] * b[width] - b[width + k] * b[0])
    return agreement / (a[0] * a[width] * (b[0] + b[width]))


@kernel
def find_decrease(nodes: np.ndarray, sums: np.ndarray, decrease: np.ndarray) -> None:
    """By split, from `node_sums`."""
    for node in range(len(nodes)):
        children = at(sums, nodes[node].child * sums.shape[1])
        decrease[node] = (
            _shared_decrease(children, children, sums.shape[1]) if nodes[node].rule else 0.0
        )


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

    `sums` has room for two `node_sums` of the largest tree.
    """
    n_classes, width = forest.shares.shape[1], sums.shape[2]
    for tree in range(len(leaves)):
        nodes = forest.nodes[forest.node_starts[tree] : forest.node_starts[tree + 1]]
        _sum_rows(nodes, leaves[tree], counts[tree], target, n_classes, sums[0])
        _sum_rows(nodes, leaves[tree], unseen[tree], target, n_classes, sums[1])
        for node in range(len(nodes)):
            if nodes[node].rule and sums[1, node, 0] > 1:
                a, b = (
                    at(sums[0], nodes[node].child * width),
                    at(sums[1], nodes[node].child * width),
                )
                decrease[tree, nodes[node].rule >> RULE_BITS] += (
                    _shared_decrease(a, b, width) / sums[1, 0, 0]
                )
