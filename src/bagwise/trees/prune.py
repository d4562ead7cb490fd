"""Sum rows into every node of a tree, and cut branches back."""

import heapq

import numpy as np

from bagwise.trees.jit import kernel
from bagwise.trees.lanes import at


def node_sums(
    nodes: np.ndarray, leaves: np.ndarray, weights: np.ndarray, target: np.ndarray, n_classes: int
) -> np.ndarray:
    """(nodes, 1 + outputs): the weight of the rows that pass each node, then their target sums."""
    sums = np.zeros((len(nodes), 1 + max(n_classes, 1)))
    _sum_upward(nodes, leaves, weights, target, n_classes, sums)
    return sums


@kernel
def _sum_upward(
    nodes: np.ndarray,
    leaves: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    sums: np.ndarray,
) -> None:
    width = sums.shape[1]
    for i in range(len(leaves)):
        leaf = at(sums, leaves[i] * width)
        leaf[0] += weights[i]
        if n_classes:
            leaf[1 + int(target[i])] += weights[i]
        else:
            leaf[1] += weights[i] * target[i]
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].rule:
            parent, children = at(sums, node * width), at(sums, nodes[node].child * width)
            for k in range(width):
                parent[k] = children[k] + children[width + k]


@kernel
def add_shared_decrease(
    nodes: np.ndarray, first: np.ndarray, second: np.ndarray, decrease: np.ndarray
) -> None:
    """Each split's impurity decrease as two samples' `node_sums` agree on it.

    It is W_left W_right / W in the second sample, times the product of the two samples' gaps
    between the children's means. One sample twice gives the usual decrease; with two independent
    samples a split on noise scores zero on average.
    """
    width = first.shape[1]
    for node in range(len(nodes)):
        a, b = at(first, nodes[node].child * width), at(second, nodes[node].child * width)
        if nodes[node].rule and a[0] * a[width] * b[0] * b[width] > 0:
            agreement = 0.0
            for k in range(1, width):
                gap = a[k] / a[0] - a[width + k] / a[width]
                agreement += gap * (b[k] / b[0] - b[width + k] / b[width])
            decrease[node] += agreement * b[0] * b[width] / (b[0] + b[width])


@kernel
def keep_paying_splits(nodes: np.ndarray, profit: np.ndarray, kept: np.ndarray) -> None:
    """Keep the subtree with the most profit: a split stays if it and its best branches pay."""
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node].child
        branch = profit[node] + profit[child] + profit[child + 1] if nodes[node].rule else 0.0
        kept[node] = kept[node] and branch > 0
        profit[node] = branch if kept[node] else 0.0
    for node in range(len(nodes)):
        if nodes[node].rule and not kept[node]:
            kept[nodes[node].child] = kept[nodes[node].child + 1] = False


def keep_best_first(nodes: np.ndarray, gains: np.ndarray, max_leaves: int) -> np.ndarray:
    """The splits of a tree that always splits its most rewarding leaf next."""
    kept = np.zeros(len(nodes), bool)
    frontier = [(-gains[0], 0)] if nodes["rule"][0] else []
    for _ in range(max_leaves - 1):
        if not frontier:
            break
        node = heapq.heappop(frontier)[1]
        kept[node] = True
        for child in (int(nodes["child"][node]), int(nodes["child"][node]) + 1):
            if nodes["rule"][child]:
                heapq.heappush(frontier, (-gains[child], child))
    return kept


def cut_back(
    nodes: np.ndarray, kept: np.ndarray, means: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and shares of the tree with only the kept splits. `means` is (nodes, outputs)."""
    children = nodes["child"][kept]
    stays = np.zeros(len(nodes), bool)
    stays[0] = stays[children] = stays[children + 1] = True
    new_index = np.cumsum(stays) - 1
    pruned, is_leaf = nodes[stays], ~kept[stays]
    pruned["child"] = np.where(is_leaf, np.arange(len(pruned)), new_index[pruned["child"]])
    pruned["rule"][is_leaf] = 0
    leaf_means = means[stays & ~kept]
    if not n_classes:
        pruned["value"][is_leaf] = leaf_means[:, 0]
        return pruned, np.empty((0, 0))
    mixed = np.count_nonzero(leaf_means, axis=1) > 1
    pruned["value"][is_leaf] = np.where(mixed, -np.cumsum(mixed), leaf_means.argmax(axis=1))
    return pruned, leaf_means[mixed]
