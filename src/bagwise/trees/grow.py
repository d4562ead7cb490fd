"""Grow trees depth first, from ranks and a count per row."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.budget import N_GRADES, open_budget, path_grade, spend
from bagwise.trees.columns import Columns, is_category, key_of
from bagwise.trees.cuts import GAPS_RIGHT, NO_GAPS, ROUNDING
from bagwise.trees.jit import compact_kernel, inlined
from bagwise.trees.lanes import Pointer, at, eight, store
from bagwise.trees.levels import place_levels
from bagwise.trees.nodes import (
    GAP_GOES_RIGHT,
    IS_CATEGORY,
    IS_SPLIT,
    NODE,
    RULE_BITS,
    Cells,
    Forest,
)
from bagwise.trees.ranks import Ranked
from bagwise.trees.refine import refine
from bagwise.trees.rows import Labels, Node, centre_values, fill_bag, partition, weigh_classes
from bagwise.trees.split import find_split
from bagwise.trees.workspace import Workspace, lay_out, members_at, rows_of


class Table(NamedTuple):
    """The training data, shared by all trees."""

    cells: Cells
    labels: Labels
    ranked: Ranked  # in the labels' order
    level_starts: np.ndarray
    weights: np.ndarray  # empty if all are 1


class Limits(NamedTuple):
    n_tries: int
    max_depth: int
    max_splits: int  # 0 for any number
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the tree's weight
    min_decrease: float  # per unit of the tree's weight


class Batch(NamedTuple):
    """What makes each tree of a batch its own. All have a row per tree."""

    counts: np.ndarray
    seeds: np.ndarray
    pools: np.ndarray  # the columns it may use


@inlined
def _set_thresholds(table: Table, nodes: np.ndarray, straddles: Pointer, n_straddles: int) -> None:
    """Midway between the two rows beside each cut. Done last, so that the reads overlap."""
    cells, by_class = table.cells, at(table.labels.by_class, 0)
    for i in range(0, 3 * n_straddles, 3):
        record, below, above = nodes[np.uintp(straddles[i])], straddles[i + 1], straddles[i + 2]
        column = at(cells.flat, (record.rule >> RULE_BITS) * cells.column_step)
        low = column[by_class[below] * cells.row_step] if below >= 0 else -np.inf
        high = column[by_class[above] * cells.row_step]
        midway = low / 2 + high / 2
        record.value = midway if low <= midway < high else low


@inlined
def _write_shares(node: Node, present: Pointer, shares: np.ndarray, row: int) -> None:
    own = at(shares, row * shares.shape[1])
    for k in range(shares.shape[1]):
        own[k] = 0.0
    for channel in range(node.n_channels):
        own[present[channel]] = node.totals[channel] / node.weight


@inlined
def _grow_tree(
    table: Table,
    limits: Limits,
    columns: Columns,
    size: int,
    work: Workspace,
    out: Forest,
    tree: int,
    decrease: Pointer,
    values: np.ndarray | None,
) -> None:
    """`values` are the labels'; as an argument, None removes regression from the compiled code."""
    labels, weight_of = table.labels, at(work.weight_of, 0)
    (board, spare, near), classify = lay_out(work), values is None
    totals, present = at(work.by_channel, 0), at(work.stops, 2 * work.stops.shape[1])
    root, first_share = out.node_starts[tree], out.share_starts[tree]
    counted = limits.min_leaf_rows > 1 or limits.min_leaf_share > 0
    min_rows, tree_weight = 1.0 * limits.min_leaf_rows * counted, 0.0
    pending, n_pending, n_nodes, n_mixed, n_straddles = at(work.pending, 0), 1, 1, 0, 0
    pending[0], pending[1], pending[2], pending[3], pending[4] = 0, 0, size, 0, N_GRADES - 1
    budget = open_budget(at(work.grades, 0), limits.max_splits)
    while n_pending:
        n_pending -= 1
        entry = at(pending, 5 * n_pending)
        index, start, stop, depth, grade = entry[0], entry[1], entry[2], entry[3], entry[4]
        rows, record = rows_of(work, depth, start, stop), out.nodes[np.uintp(root + index)]
        record.child, record.rule = index, 0
        if values is None:
            record.value = label = at(labels.classes, 0)[rows.members[0]]
            if rows.members[rows.size - 1] < at(labels.class_stops, 0)[label]:
                continue
            n_channels, weight = weigh_classes(labels, weight_of, rows, totals, present)
        else:
            record.value = at(values, 0)[rows.members[0]]
            if rows.size == 1:
                continue
            record.value, pure = centre_values(at(values, 0), weight_of, rows, totals)
            if pure:
                continue
            n_channels, weight = 2, totals[0]
        tree_weight = tree_weight if index else weight
        min_weight = limits.min_leaf_share * (1 - ROUNDING) * tree_weight
        node = Node(n_channels, classify, totals, weight, 1.0 * rows.size, min_rows, min_weight)
        if index == 0 and out.places.size:
            place_levels(columns, rows, node, values, work)

        gain, low, high = -1.0, 0, 0
        may_split = depth < limits.max_depth and rows.size >= limits.min_split_rows
        if may_split and grade >= budget.floor:
            split = find_split(columns, stop, index * columns.n_pool, rows, node, board, spare)
            if split.gain >= 0:
                gain, low, high = refine(split, columns, rows, node, board, spare, near)
        grade = path_grade(grade, gain)
        if gain < limits.min_decrease * tree_weight or grade < budget.floor:
            if classify:
                _write_shares(node, present, out.shares, first_share + n_mixed)
                n_mixed += 1
                record.value = -n_mixed
            continue

        column = split.column
        n_left = partition(rows, spare.codes, split.above, members_at(work, depth + 1, start))
        # Gaps that this node never saw will follow the majority.
        gaps_right = 2 * n_left < rows.size if split.gaps == NO_GAPS else split.gaps == GAPS_RIGHT
        record.child = n_nodes
        record.rule = column << RULE_BITS | IS_SPLIT | GAP_GOES_RIGHT * gaps_right
        if is_category(columns, column):
            record.rule |= IS_CATEGORY
            record.value = (key_of(columns, column, low) + key_of(columns, column, high)) / 2
        else:
            straddle = at(work.straddles, 3 * n_straddles)
            straddle[0], straddle[1], straddle[2], n_straddles = index, low, high, n_straddles + 1
        decrease[column] += gain / tree_weight
        if limits.max_splits:
            budget = spend(budget, grade)
        entry[0], entry[1], entry[2], entry[3] = n_nodes + 1, start + n_left, stop, depth + 1
        entry[5], entry[6], entry[7], entry[8] = n_nodes, start, start + n_left, depth + 1
        entry[4] = entry[9] = grade
        n_pending, n_nodes = n_pending + 2, n_nodes + 2
    _set_thresholds(table, out.nodes[root:], at(work.straddles, 0), n_straddles)
    out.node_starts[tree + 1], out.share_starts[tree + 1] = root + n_nodes, first_share + n_mixed


@compact_kernel
def _grow_batch(
    table: Table, limits: Limits, batch: Batch, work: Workspace, out: Forest, decrease: np.ndarray
) -> None:
    n_columns, n_rows = table.ranked.bins.shape
    n_pool, weight_of = batch.pools.shape[1], at(work.weight_of, 0)
    for tree in range(len(batch.seeds)):
        for column in range(n_columns):
            work.barren_until[column] = 0
        columns = Columns(
            ranks=at(table.ranked.ranks, 0),
            rank_bytes=table.ranked.ranks.shape[2],
            bins=at(table.ranked.bins, 0),
            n_rows=n_rows,
            n_columns=n_columns,
            n_ranks=at(table.ranked.n_ranks, 0),
            level_starts=at(table.level_starts, 0),
            places=at(out.places, tree * out.places.shape[1]),
            pool=at(batch.pools, tree * n_pool),
            n_pool=n_pool,
            n_tries=limits.n_tries,
            barren_until=at(work.barren_until, 0),
            seed=batch.seeds[tree],
        )
        counts = at(batch.counts, tree * n_rows)
        size = fill_bag(table.labels, counts, table.weights, weight_of, members_at(work, 0, 0))
        for half in range(2):  # reads that pass the last node's end must find valid rows
            store(members_at(work, half, size), 0, eight(np.int32(0)))
        own_decrease = at(decrease, tree * n_columns)
        _grow_tree(table, limits, columns, size, work, out, tree, own_decrease, table.labels.values)


def grow(table: Table, limits: Limits, batch: Batch, work: Workspace) -> tuple[Forest, np.ndarray]:
    """Grow a tree per row of the batch. Every bag must hold a row of positive weight.

    Also returns (trees, columns): the impurity removed, per unit of the tree's weight.
    """
    n_trees = len(batch.seeds)
    node_starts, share_starts = np.zeros((2, n_trees + 1), np.intp)
    places = np.ones((n_trees, table.level_starts[-1]), np.int32)
    decrease = np.zeros((n_trees, len(table.ranked.bins)))
    out = Forest(work.nodes, node_starts, work.shares, share_starts, table.level_starts, places)
    _grow_batch(table, limits, batch, work, out, decrease)
    nodes = work.nodes[: node_starts[-1]].view(np.uint8).copy().view(NODE)
    return out._replace(nodes=nodes, shares=work.shares[: share_starts[-1]].copy()), decrease
