"""Decide which splits of grown trees stay."""

from typing import NamedTuple

import numpy as np

from bagwise.ensemble.bags import Drawn
from bagwise.ensemble.batches import stretches
from bagwise.ensemble.members import Audience, Training
from bagwise.ensemble.tree_members import Trees
from bagwise.trees.impurity import find_decrease, node_sums
from bagwise.trees.nodes import RULE_BITS
from bagwise.trees.prune import cut_back, keep_best_first, keep_paying_splits, linked_throughout

_SUMS_AT_ONCE = 2**17  # nodes x outputs


class Pruning(NamedTuple):
    max_leaves: int | None
    alpha: float
    out_of_bag: bool

    def of(self, trees: Trees, data: Training, drawn: Drawn) -> Trees:
        """Small trees are pruned together, since each step costs Python's overhead."""
        n_sums = len(trees.forest.nodes) * max(data.n_classes, 1)
        steering = drawn.steering if self.out_of_bag else None
        parts = (
            self._prune(
                trees[part], data, drawn.counts[part], None if steering is None else steering[part]
            )
            for part in stretches(len(trees), max(len(trees) * _SUMS_AT_ONCE // n_sums, 1))
        )
        return Trees.join(parts, len(trees))

    def _prune(
        self, trees: Trees, data: Training, counts: np.ndarray, steering: np.ndarray | None
    ) -> Trees:
        starts, nodes = trees.forest.node_starts, linked_throughout(trees.forest)
        tree_of = np.arange(len(trees)).repeat(np.diff(starts))
        in_bag = _sums(trees, nodes, data, counts)
        means, gains = in_bag[:, 1:] / in_bag[:, :1], np.zeros(len(nodes))
        find_decrease(nodes, in_bag, gains)
        gains /= in_bag[starts[:-1], 0][tree_of]
        kept = nodes["rule"] != 0
        if self.max_leaves:
            kept = keep_best_first(nodes, starts[:-1], gains, self.max_leaves)
        if self.alpha:
            keep_paying_splits(nodes, gains - self.alpha, kept)
        if steering is not None:
            unseen = _sums(trees, nodes, data, steering)
            profit = _held_out_profit(nodes, means, unseen)
            profit[unseen[starts[:-1], 0][tree_of] == 0] = 1  # no row can speak against these
            keep_paying_splits(nodes, profit, kept)
        decrease = np.zeros(trees.decrease.shape)
        np.add.at(decrease, (tree_of[kept], nodes["rule"][kept] >> RULE_BITS), gains[kept])
        return Trees(cut_back(trees.forest, nodes, kept, means), decrease)


def _sums(trees: Trees, nodes: np.ndarray, data: Training, counts: np.ndarray) -> np.ndarray:
    """The weight and target sums of the counted rows that pass each node."""
    weights = counts * data.weights
    audience = Audience.of_mask(chosen := weights > 0)
    roots = trees.forest.node_starts[:-1].astype(np.uint32)
    leaves = trees.walk(data.X, audience)[0] + roots.repeat(np.diff(audience.starts))
    weights = weights.ravel().compress(chosen.ravel())
    return node_sums(nodes, leaves, weights, data.target.take(audience.rows), data.n_classes)


def _held_out_profit(nodes: np.ndarray, means: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The squared loss that each split saves on unseen rows (reduced-error pruning)."""
    profit, splits = np.zeros(len(nodes)), np.flatnonzero(nodes["rule"])
    for child in (nodes["child"][splits], nodes["child"][splits] + 1):
        weight, step = unseen[child, :1], means[child] - means[splits]
        residual = unseen[child, 1:] - weight * means[splits]
        profit[splits] += (step * (2 * residual - weight * step)).sum(axis=1)
    return profit
