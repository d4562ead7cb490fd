"""Our trees as members of an ensemble."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from bagwise.ensemble.bags import Drawn
from bagwise.ensemble.members import Audience, Swaps
from bagwise.ensemble.parallel import Work
from bagwise.trees.impurity import add_confirmed_decrease
from bagwise.trees.lanes import WIDTH
from bagwise.trees.nodes import NODE, Cells, Forest
from bagwise.trees.sift import Sieve, by_column, sift
from bagwise.trees.swaps import BLOCK, Exchange, Walks, find_swaps
from bagwise.trees.tally import Answers
from bagwise.trees.tiles import TILE, Tiling
from bagwise.trees.walk import find_leaves

_WALKS = 2**15  # per call
_UNTILED = Tiling.of(0, False), Tiling.of(0, False).blank(1)  # its tile is never written


class _Pile:
    """Arrays laid end to end as 8-byte words, in room reserved for all that should follow."""

    def __init__(self) -> None:
        self._room, self._size = np.empty(0), 0

    def append(self, array: np.ndarray, share_done: float) -> None:
        words = array.reshape(-1).view(np.float64)
        size = self._size + len(words)
        if size > len(self._room):
            held, self._room = self.held(), np.empty(int(size * (1.25 / share_done - 0.25)) + 1)
            self._room[: self._size] = held
        self._room[self._size : size], self._size = words, size

    def held(self) -> np.ndarray:
        return self._room[: self._size]


@dataclass(frozen=True)
class Trees:
    forest: Forest
    decrease: np.ndarray  # (trees, columns)
    work: ClassVar[Work] = Work.KERNELS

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
    def join(cls, parts: Iterable[Self], size: int) -> Self:
        """Parts are appended as they come, so that no second copy of the trees is ever held."""
        nodes, shares, n_trees = _Pile(), _Pile(), 0
        node_starts, share_starts = [np.zeros(1, np.intp)], [np.zeros(1, np.intp)]
        places, decrease = [], []
        for part in parts:
            forest, n_trees = part.forest, n_trees + len(part)
            nodes.append(forest.nodes, n_trees / size)
            shares.append(forest.shares, n_trees / size)
            node_starts.append(forest.node_starts[1:] + node_starts[-1][-1])
            share_starts.append(forest.share_starts[1:] + share_starts[-1][-1])
            places.append(forest.places)
            decrease.append(part.decrease)
        whole = Forest(
            nodes.held().view(NODE),
            np.concatenate(node_starts),
            shares.held().reshape(share_starts[-1][-1], forest.shares.shape[1]),
            np.concatenate(share_starts),
            forest.level_starts,
            np.concatenate(places),
        )
        return cls(whole, np.concatenate(decrease))

    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.forest) + self.decrease.nbytes

    def impurity_decrease(self) -> np.ndarray:
        return self.decrease

    def voting_work(self) -> Work:
        return Work.KERNELS

    def rows_worth_sharing(self, X: np.ndarray) -> int:
        """About half a millisecond of work, which is twice the cost of waking a thread."""
        depth, far_apart = self._mean_nodes().bit_length(), X.shape[1] > 256
        return 2_500_000 // (len(self) * max(depth, 4) ** 2 * (4 if far_apart else 1))

    def quickest_order(self, X: np.ndarray) -> np.ndarray | None:
        """Rows that are close in the first tree take like paths in the others, and end together."""
        deep = self._mean_nodes() > 1000
        if not deep or len(X) < 1000 or len(self) < max(X.shape[1] // 2, 40):
            return None
        leaves = self[:1].walk(X, Audience.of_all(len(X), 1))[0]
        # A stable argsort, so the same on every processor, but several times as fast.
        return np.sort(leaves.astype(np.intp) << 32 | np.arange(len(X))) & (2**32 - 1)

    def quickest_layout(self, X: np.ndarray) -> np.ndarray:
        if self._can_sift(X) and X.shape[1] <= 2 * len(self):
            return by_column(X)
        return X if X.flags.forc else X.copy(order="K")

    def seen_gapless(self, X: np.ndarray) -> bool:
        worth_a_look = len(X) > 1 and X.shape[1] <= 8 * len(self) and not self.forest.places.size
        return worth_a_look and not np.isnan(X.min())

    def answer(self, X: np.ndarray, audience: Audience) -> Answers:
        starts, rows, shares = audience.starts, audience.rows, self.forest.shares
        if not (audience.everyone and X.flags.f_contiguous and self._can_sift(X)):
            return Answers(starts, rows, self.walk(X, audience)[1], shares)
        rows, values = np.empty(len(rows) + WIDTH, np.uint32), np.empty(len(rows) + WIDTH)
        sift(self.forest, Cells.of(X), Sieve.blank(len(X)), rows, values)
        return Answers(starts, rows[:-WIDTH], values[:-WIDTH], shares)

    def walk(self, X: np.ndarray, audience: Audience) -> tuple[np.ndarray, np.ndarray]:
        """The leaf that each asked row reaches, and its answer."""
        starts, rows = audience.starts, audience.rows
        tiling, tiles = self._tiles(X, audience)
        leaves, values = np.empty(len(rows), np.uint32), np.empty(len(rows))
        scratch = np.empty((3, TILE), np.intp)
        find_leaves(self.forest, Cells.of(X), starts, rows, tiling, tiles, scratch, leaves, values)
        return leaves, values

    def confirmed_decrease(
        self, X: np.ndarray, gapless: bool, target: np.ndarray, drawn: Drawn
    ) -> np.ndarray:
        """(trees, columns): the impurity decrease on which in-bag and scoring rows agree."""
        forest, decrease = self.forest, np.zeros(self.decrease.shape)
        leaves = self.walk(X, Audience.of_all(len(X), len(self), gapless))[0].reshape(len(self), -1)
        sums = np.empty((np.diff(forest.node_starts).max(), 2, 1 + max(forest.shares.shape[1], 1)))
        add_confirmed_decrease(forest, leaves, drawn.counts, drawn.scoring, target, sums, decrease)
        return decrease

    def answer_swapped(
        self, X: np.ndarray, audience: Audience, donors: np.ndarray, group_of: np.ndarray
    ) -> Iterator[Swaps]:
        forest, rows, tiled = self.forest, audience.rows, X.shape[1] <= 64
        padded = np.zeros((2, len(rows) + TILE), np.uint32)
        padded[:, : len(rows)] = rows, donors
        exchange = Exchange(audience.starts, padded[0], padded[1], group_of)
        tiling = Tiling.of(X.shape[1] * tiled, self._is_plain(audience))
        tiles, out, done = tiling.blank(2 * BLOCK), Walks.blank(_WALKS, group_of.max() + 1), 0
        while done < len(rows):
            done, n = find_swaps(forest, Cells.of(X), exchange, tiling, tiles, done, out)
            yield Swaps(out.groups[:n], out.positions[:n], out.answers[:n], forest.shares)

    def _tiles(self, X: np.ndarray, audience: Audience) -> tuple[Tiling, np.ndarray]:
        """Copying a row to a tile costs about a step per column, and saves on each of its steps."""
        if len(X) < TILE // 2:
            return _UNTILED
        (n_rows, n_columns), plain = X.shape, self._is_plain(audience)
        shared = audience.everyone and len(self) > 1
        n_uses = min(len(self), 16) if shared and not self.forest.places.size else 1
        n_nodes = self._mean_nodes()
        # A deep walk reads most of a row anyway, and slowly where the table lies column by column.
        read_anyway = n_nodes.bit_length() * (4 if X.flags.f_contiguous else 2)
        widest = max((12 if plain else 40) * n_uses, read_anyway)
        tiled = audience.starts[1] >= TILE // 2 and n_columns <= widest
        # The rows of a turn stay in cache if they are few, but each turn fetches the trees again.
        if tiled:
            turn = min(n_nodes + 8 * TILE, 2**19 // n_columns)
        else:
            turn = max(2**15 // n_columns, 2 * TILE)
        tiling = Tiling.of(n_columns * tiled, plain)
        return tiling, tiling.blank(min(turn, n_rows) if shared else 1)

    def _can_sift(self, X: np.ndarray) -> bool:
        return len(X) > TILE and len(X) > 4 * self._mean_nodes()

    def _mean_nodes(self) -> int:
        return len(self.forest.nodes) // len(self)

    def _is_plain(self, audience: Audience) -> bool:
        return audience.gapless and not self.forest.places.size
