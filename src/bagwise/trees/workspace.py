"""The memory that growing works in, allocated once per thread."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.bins import AT_ONCE
from bagwise.trees.budget import N_GRADES
from bagwise.trees.cuts import Board
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import WIDTH, Pointer, aligned, at
from bagwise.trees.leaf_limits import ADDED_BINS
from bagwise.trees.nodes import NODE
from bagwise.trees.refine import Near
from bagwise.trees.rows import Rows
from bagwise.trees.split import EXACT_VALUES, Spare

_PADDING = 2 * WIDTH
_MAX_BINS = EXACT_VALUES + 1 + ADDED_BINS  # with the gaps' bin; refining adds only one


class Workspace(NamedTuple):
    """Scratch that one thread reuses for every tree.

    What it never touches costs nothing, but a touch deep inside an array may cost a huge page.
    """

    members: np.ndarray  # (2, rows): a node lives in one half and its children in the other
    weight_of: np.ndarray
    amounts: np.ndarray  # (2, rows): a node's weights and centred targets
    codes: np.ndarray
    near_amounts: np.ndarray  # the same for the rows beside a cut
    near_members: np.ndarray
    near_codes: np.ndarray
    near_positions: np.ndarray
    keys: np.ndarray  # (rows, 4), like the next
    bins: np.ndarray
    sums: np.ndarray  # a histogram
    by_channel: np.ndarray  # (6, channels): totals, settled sums, and four rows of running sums
    stops: np.ndarray  # (3, channels): a node's, those beside a cut, and the classes present
    groups: np.ndarray  # (2, 4) columns
    coarse: np.ndarray
    results: np.ndarray  # (4, 4), then a number per bin
    barren_until: np.ndarray
    pending: np.ndarray  # (rows, 5): node, start, stop, depth and grade of the nodes yet to grow
    grades: np.ndarray
    straddles: np.ndarray  # (rows, 3): a split on a number, and the rows beside its cut
    level_sums: np.ndarray  # (levels + 1, channels + 2)
    level_order: np.ndarray
    nodes: np.ndarray
    shares: np.ndarray

    @classmethod
    def sized_for(
        cls, n_rows: int, n_columns: int, n_levels: int, n_classes: int, n_trees: int, dtype: type
    ) -> "Workspace":
        """`n_levels` is the most codes in one column."""
        padded, n_channels = n_rows + _PADDING, n_classes + 4
        return cls(
            members=aligned((2, padded), np.int32),
            weight_of=aligned((padded,), dtype),
            amounts=aligned((2, padded), dtype),
            codes=aligned((padded,), np.int32),
            near_amounts=aligned((2, padded), dtype),
            near_members=aligned((padded,), np.int32),
            near_codes=aligned((padded,), np.int32),
            near_positions=aligned((padded,), np.int32),
            keys=aligned((padded, AT_ONCE), np.int32),
            bins=aligned((padded, AT_ONCE), np.int32),
            sums=aligned((n_channels, max(_MAX_BINS, n_levels), AT_ONCE), dtype),
            by_channel=_zeros((6, n_channels), float),
            stops=_zeros((3, n_channels), np.int32),
            groups=_zeros((2, AT_ONCE), np.intp),
            coarse=_zeros((WIDTH,), np.int32),
            results=_zeros((4 * AT_ONCE + _MAX_BINS,), float),
            barren_until=_zeros((n_columns,), np.intp),
            pending=np.empty((padded, 5), np.intp),
            grades=np.empty(N_GRADES, np.int32),
            straddles=np.empty((padded, 3), np.int32),
            level_sums=np.empty((n_levels + 1, max(n_classes, 1) + 2)),
            level_order=np.empty((2, n_levels + 1), np.int64),
            nodes=np.empty(n_trees * 2 * n_rows, NODE),
            shares=np.empty((n_trees * (n_rows // 2 + 1), n_classes)),
        )

    def holds(self, n_trees: int, dtype: type) -> bool:
        n_rows = len(self.weight_of) - _PADDING
        return len(self.nodes) >= n_trees * 2 * n_rows and self.weight_of.dtype == dtype


def _zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    array = aligned(shape, dtype)
    array.fill(0)
    return array


@inlined
def members_at(work: Workspace, depth: int, start: int) -> Pointer:
    return at(work.members, (depth & 1) * len(work.weight_of) + start)


@inlined
def rows_of(work: Workspace, depth: int, start: int, stop: int) -> Rows:
    amounts, members = at(work.amounts, 0), members_at(work, depth, start)
    return Rows(stop - start, members, amounts, at(amounts, len(work.weight_of)), at(work.stops, 1))


@inlined
def lay_out(work: Workspace) -> tuple[Board, Spare, Near]:
    """Name the parts of the scratch."""
    padded, n_channels, results = len(work.weight_of), work.stops.shape[1], at(work.results, 0)
    board = Board(
        settled=at(work.by_channel, n_channels),
        running=at(work.by_channel, 2 * n_channels),
        gains=results,
        aboves=at(results, AT_ONCE),
        gaps=at(results, 2 * AT_ONCE),
        n_filled=at(results, 3 * AT_ONCE),
    )
    spare = Spare(
        swept=at(work.groups, 0),
        unswept=at(work.groups, AT_ONCE),
        coarse=at(work.coarse, 0),
        keys=at(work.keys, 0),
        bins=at(work.bins, 0),
        sums=at(work.sums, 0),
        moved=at(results, 4 * AT_ONCE),
        codes=at(work.codes, 0),
    )
    weights, members = at(work.near_amounts, 0), at(work.near_members, 0)
    rows = Rows(0, members, weights, at(weights, padded), at(work.stops, n_channels + 1))
    return board, spare, Near(rows, at(work.near_codes, 0), at(work.near_positions, 0))
