"""The memory that growing works in, allocated once per thread."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.columns import AT_ONCE
from bagwise.trees.cuts import MAX_CUTS, Board
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    at,
)
from bagwise.trees.nodes import NODE
from bagwise.trees.rows import Bag
from bagwise.trees.split import Spare


class Workspace(NamedTuple):
    """Scratch that one thread reuses for every tree. Rows are padded for whole lanes."""

    members: np.ndarray  # (2, rows): a node lives in one half and its children in the other
    numbers: np.ndarray  # (8, rows): two halves of weights, two of targets, then see `lay_out`
    keys: np.ndarray  # (4, rows)
    sums: np.ndarray  # (channels + 2, MAX_CUTS)
    swept: np.ndarray  # (channels, AT_ONCE, MAX_CUTS)
    drawn: np.ndarray
    by_channel: np.ndarray  # (3, channels)
    stops: np.ndarray  # (2, channels)
    constant_until: np.ndarray
    pending: np.ndarray  # (rows, 4): node, start, stop and depth of the nodes yet to grow
    straddles: np.ndarray  # (rows, 3): a split on a number, and the rows beside its cut
    nodes: np.ndarray
    shares: np.ndarray

    @classmethod
    def sized_for(cls, n_rows: int, n_columns: int, n_classes: int, n_trees: int) -> "Workspace":
        padded, n_channels = n_rows + 2 * WIDTH, n_classes + WIDTH + 1
        numbers = np.zeros((8, padded))
        numbers[7] = 1.0
        return cls(
            members=np.zeros((2, padded), np.int32),
            numbers=numbers,
            keys=np.zeros((4, padded), np.int32),
            sums=np.zeros((n_channels + 2, MAX_CUTS)),
            swept=np.empty((n_channels, AT_ONCE, MAX_CUTS)),
            drawn=np.zeros(2 * AT_ONCE, np.intp),
            by_channel=np.zeros((3, n_channels)),
            stops=np.zeros((2, n_channels), np.int32),
            constant_until=np.empty(n_columns, np.intp),
            pending=np.empty((padded, 4), np.intp),
            straddles=np.empty((padded, 3), np.int32),
            nodes=np.empty(n_trees * 2 * n_rows, NODE),
            shares=np.empty((n_trees * (n_rows // 2 + 1), n_classes)),
        )

    def holds(self, n_trees: int) -> bool:
        return len(self.nodes) >= n_trees * 2 * (self.members.shape[1] - 2 * WIDTH)


@inlined
def bag_at(work: Workspace, depth: int, start: int) -> Bag:
    padded = work.members.shape[1]
    offset = (depth & 1) * padded + start
    numbers = at(work.numbers, offset)
    return Bag(at(work.members, offset), numbers, at(numbers, 2 * padded))


@inlined
def lay_out(work: Workspace) -> tuple[Board, Spare, Pointer, Pointer, Pointer]:
    """Name the parts of the scratch. The last three are a node's totals, stops and targets."""
    padded = work.members.shape[1]
    numbers, keys, n_slots = at(work.numbers, 0), at(work.keys, 0), work.stops.shape[1]
    totals, stops, centred = at(work.by_channel, 0), at(work.stops, 0), at(numbers, 4 * padded)
    board = Board(
        cuts=at(work.sums, 0),
        gains=at(work.sums, MAX_CUTS),
        left=at(work.sums, 2 * MAX_CUTS),
        offsets=at(totals, n_slots),
        swept=at(work.swept, 0),
        bins=at(keys, 3 * padded),
        ones=at(numbers, 7 * padded),
    )
    spare = Spare(
        keys=keys,
        other_keys=at(keys, padded),
        drawn=at(work.drawn, 0),
        base=at(totals, 2 * n_slots),
        near_keys=at(keys, 2 * padded),
        near_weights=at(numbers, 5 * padded),
        near_centred=at(numbers, 6 * padded),
        near_stops=at(stops, n_slots),
    )
    return board, spare, totals, stops, centred
