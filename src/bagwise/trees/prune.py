"""Cut branches back."""

import heapq

import numpy as np

from bagwise.trees.jit import kernel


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
