"""Our trees as members of an ensemble."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bagwise.ensemble.members import Audience, Swaps
from bagwise.trees.nodes import NODE, Cells, Forest
from bagwise.trees.prune import node_sums
from bagwise.trees.tally import Answers
from bagwise.trees.walk import BLOCK, FEW_COLUMNS, find_leaves, find_swapped_leaves

_DETOURS = 16_384  # per call: their state stays in the processor's cache


@dataclass(frozen=True)
class Trees:
    forest: Forest
    decrease: np.ndarray  # (trees, columns)
    holds_gil: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.decrease)

    def __getitem__(self, members: slice) -> Self:
        start, stop, _ = members.indices(len(self))
        if stop - start == len(self):
            return self
        forest = self.forest
        nodes, shares = forest.node_starts[start : stop + 1], forest.share_starts[start : stop + 1]
        part = Forest(
            forest.nodes[nodes[0] : nodes[-1]],
            nodes - nodes[0],
            forest.shares[shares[0] : shares[-1]],
            shares - shares[0],
            forest.level_starts,
            forest.places[members],
        )
        return type(self)(part, self.decrease[members])

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """Parts are appended as they come, so that no second copy of the trees is ever held."""
        nodes, shares = bytearray(), bytearray()
        n_nodes, n_shares, places, decrease = [np.zeros(1, np.intp)], [np.zeros(1, np.intp)], [], []
        for part in parts:
            forest = part.forest
            nodes += forest.nodes.view(np.uint8).data
            shares += forest.shares.tobytes()
            n_nodes.append(np.diff(forest.node_starts))
            n_shares.append(np.diff(forest.share_starts))
            places.append(forest.places)
            decrease.append(part.decrease)
        share_starts = np.concatenate(n_shares).cumsum()
        whole = Forest(
            np.frombuffer(nodes, NODE),
            np.concatenate(n_nodes).cumsum(),
            np.frombuffer(shares).reshape(share_starts[-1], forest.shares.shape[1]),
            share_starts,
            forest.level_starts,
            np.concatenate(places),
        )
        return cls(whole, np.concatenate(decrease))

    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.forest) + self.decrease.nbytes

    def impurity_decrease(self) -> np.ndarray:
        return self.decrease

    def answer(self, X: np.ndarray, audience: Audience) -> Answers:
        return Answers(*audience, self.walk(X, audience)[1], self.forest.shares)

    def walk(self, X: np.ndarray, audience: Audience) -> tuple[np.ndarray, np.ndarray]:
        """The leaf that each asked row reaches, and its answer."""
        size = len(audience.rows)
        leaves, values = np.empty(size + 7, np.uint32), np.empty(size)
        # Walks without gaps are faster, which is worth a look at the cells if they are few.
        gaps = X.size > 8 * size or bool(np.isnan(X.min()))
        scratch = np.empty((FEW_COLUMNS + 1, BLOCK))
        find_leaves(self.forest, Cells.of(X), gaps, *audience, scratch, leaves, values)
        return leaves[:size], values

    def node_sums(self, X: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight and target sums of the rows that pass each node of the only tree."""
        audience = Audience.of_mask(weights[None] > 0)
        leaves, rows = self.walk(X, audience)[0], audience.rows
        n_classes = self.forest.shares.shape[1]
        return node_sums(self.forest.nodes, leaves, weights[rows], target[rows], n_classes)

    def answer_swapped(
        self, X: np.ndarray, rows: np.ndarray, donors: np.ndarray, group_of: np.ndarray
    ) -> Iterator[Swaps]:
        forest, cells, done = self.forest, Cells.of(X), 0
        met_by = np.full(group_of.max() + 1, -1)
        while done < len(rows):
            detours = np.empty((4, _DETOURS + len(met_by)), np.uint32)
            done, n = find_swapped_leaves(
                forest, cells, rows, donors, group_of, done, met_by, detours
            )
            positions, groups, leaves, _ = detours[:, :n]
            yield Swaps(groups, positions, forest.nodes["value"].take(leaves), forest.shares)
