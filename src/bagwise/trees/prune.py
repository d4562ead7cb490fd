"""Cut branches back, in several trees at once."""

import numpy as np

from bagwise.trees.jit import kernel
from bagwise.trees.nodes import Forest


def linked_throughout(forest: Forest) -> np.ndarray:
    """The nodes, with `child` counted from the forest's start, as the functions here take them."""
    nodes, starts = forest.nodes.copy(), forest.node_starts
    nodes["child"] = nodes["child"] + starts[:-1].repeat(np.diff(starts))
    return nodes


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


def keep_best_first(
    nodes: np.ndarray, roots: np.ndarray, gains: np.ndarray, max_leaves: int
) -> np.ndarray:
    """The splits of trees that always split their most rewarding leaf next."""
    kept, best = np.zeros(len(nodes), bool), np.where(nodes["rule"], gains, -1.0)
    n_splits, path = int(min(max_leaves - 1, len(nodes))), np.empty(len(nodes), np.intp)
    _take_best(nodes, roots, n_splits, best, path, kept)
    return kept


@kernel
def _take_best(
    nodes: np.ndarray,
    roots: np.ndarray,
    n_splits: int,
    best: np.ndarray,
    path: np.ndarray,
    kept: np.ndarray,
) -> None:
    """A tree is its own priority queue: a kept split's `best` is the best gain left below it."""
    for root in roots:
        for _ in range(n_splits):
            if best[root] < 0:
                break
            path[0], depth = root, 0
            while kept[path[depth]]:
                child = nodes[path[depth]].child
                path[depth + 1], depth = child + (best[child + 1] > best[child]), depth + 1
            kept[path[depth]] = True
            for above in range(depth, -1, -1):
                child = nodes[path[above]].child
                best[path[above]] = best[child + (best[child + 1] > best[child])]


def cut_back(forest: Forest, nodes: np.ndarray, kept: np.ndarray, means: np.ndarray) -> Forest:
    """The forest with only the kept splits. `means` is (nodes, outputs)."""
    children, stays = nodes["child"][kept], np.zeros(len(nodes), bool)
    stays[forest.node_starts[:-1]] = stays[children] = stays[children + 1] = True
    new_index = np.append(0, np.cumsum(stays))
    pruned, is_leaf, means = nodes[stays], ~kept[stays], means[stays]
    starts = new_index[forest.node_starts]
    roots = starts[:-1].repeat(np.diff(starts))
    pruned["child"] = np.where(is_leaf, np.arange(len(pruned)), new_index[pruned["child"]]) - roots
    pruned["rule"][is_leaf] = 0
    forest = forest._replace(nodes=pruned, node_starts=starts)
    if not forest.shares.shape[1]:
        pruned["value"][is_leaf] = means[is_leaf, 0]
        return forest
    mixed = is_leaf & (np.count_nonzero(means, axis=1) > 1)
    n_before = np.append(0, np.cumsum(mixed))
    answers = np.where(mixed, n_before[roots] - n_before[1:], means.argmax(axis=1))
    pruned["value"][is_leaf] = answers[is_leaf]
    return forest._replace(shares=means[mixed], share_starts=n_before[starts])
