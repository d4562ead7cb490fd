"""Grow trees depth first, from ranks and a count per row."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.columns import Columns, is_category
from bagwise.trees.cuts import Node, Rows
from bagwise.trees.jit import compact_kernel, inlined
from bagwise.trees.lanes import (
    Pointer,
    at,
)
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, IS_SPLIT, NODE, RULE_BITS, Cells
from bagwise.trees.ranks import Ranked
from bagwise.trees.rows import (
    Bag,
    centre_targets,
    find_neighbours,
    partition,
    rows_with_keys,
    set_thresholds,
    sum_classes,
    sum_of,
    write_shares,
)
from bagwise.trees.split import Split, find_split
from bagwise.trees.workspace import Workspace, bag_at, lay_out


class Table(NamedTuple):
    """The training data, shared by all trees."""

    cells: Cells
    ranked: Ranked
    level_starts: np.ndarray
    target: np.ndarray  # float64: a value, or a class's index
    n_classes: int  # 0 for regression
    weights: np.ndarray
    by_class: np.ndarray  # the rows, sorted by class


class Limits(NamedTuple):
    n_tries: int
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the tree's weight
    min_decrease: float  # per unit of the tree's weight


class Batch(NamedTuple):
    """What makes each tree of a batch its own. All have a row per tree."""

    counts: np.ndarray
    seeds: np.ndarray
    pools: np.ndarray  # the columns it may use
    places: np.ndarray


class Grown(NamedTuple):
    nodes: np.ndarray
    node_starts: np.ndarray
    shares: np.ndarray
    share_starts: np.ndarray
    decrease: np.ndarray  # (trees, columns): impurity removed, per unit of the tree's weight


@inlined
def _fill_bag(table: Table, counts: Pointer, bag: Bag) -> int:
    by_class, weights, target = at(table.by_class, 0), at(table.weights, 0), at(table.target, 0)
    size = 0
    for i in range(len(table.by_class)):
        row = by_class[i]
        bag.members[size], bag.targets[size] = row, target[row]
        bag.weights[size] = counts[row] * weights[row]
        size += bag.weights[size] > 0
    return size


@inlined
def _grow_tree(
    table: Table,
    limits: Limits,
    columns: Columns,
    size: int,
    work: Workspace,
    out: Grown,
    tree: int,
) -> None:
    n_classes = table.n_classes
    board, spare, totals, stops, centred = lay_out(work)
    root, first_share = out.node_starts[tree], out.share_starts[tree]
    tree_weight = sum_of(bag_at(work, 0, 0).weights, 0, size)
    min_rows, min_weight = float(limits.min_leaf_rows), limits.min_leaf_share * tree_weight
    counted = min_rows > 1 or min_weight > 0
    pending, n_pending, n_nodes, n_mixed = at(work.pending, 0), 1, 1, 0
    n_straddles = 0
    pending[0], pending[1], pending[2], pending[3] = 0, 0, size, 0
    while n_pending:
        n_pending -= 1
        entry = at(pending, 4 * n_pending)
        index, start, stop, depth = entry[0], entry[1], entry[2], entry[3]
        bag, size, record = bag_at(work, depth, start), stop - start, out.nodes[root + index]
        record.value, record.child, record.rule = bag.targets[0], index, 0
        if size == 1 or (n_classes and bag.targets[0] == bag.targets[size - 1]):
            continue
        rows = Rows(size, bag.weights, centred, stops)
        if n_classes:
            n_runs, weight = sum_classes(bag, rows, totals)
            node = Node(n_runs, 0, n_runs, n_runs + counted, totals, weight, min_rows, min_weight)
        else:
            record.value, pure = centre_targets(bag, rows, totals)
            if pure:
                continue
            node = Node(1, 1, 2, 2 + counted, totals, totals[0], min_rows, min_weight)
        totals[node.n_sums] = size

        split, keys = Split(-1.0, 0, 0, 1, False, False), spare.keys
        if depth < limits.max_depth and size >= limits.min_split_rows:
            turn = index * columns.n_pool
            split, keys = find_split(columns, bag.members, stop, turn, rows, node, board, spare)
        if split.gain < 0 or split.gain < limits.min_decrease * tree_weight:
            if n_classes:
                shares = at(out.shares, (first_share + n_mixed) * n_classes)
                write_shares(bag, rows, node, shares, n_classes)
                n_mixed += 1
                record.value = -n_mixed
            continue

        column = split.column
        below, above = find_neighbours(keys, size, split)
        n_left = partition(keys, size, split.cut, bag, bag_at(work, depth + 1, start))
        # Gaps that this node never saw will follow the majority.
        gaps_right = split.gaps_right if split.gaps else 2 * n_left < size
        record.child = n_nodes
        record.rule = column << RULE_BITS | IS_SPLIT | GAP_GOES_RIGHT * gaps_right
        if is_category(columns, column):
            record.rule |= IS_CATEGORY
            record.value = (below + above) / 2
        else:
            straddle = at(work.straddles, 3 * n_straddles)
            straddle[0], n_straddles = index, n_straddles + 1
            straddle[1], straddle[2] = rows_with_keys(bag, keys, size, below, above)
        out.decrease[tree, column] += split.gain / tree_weight
        entry[0], entry[1], entry[2], entry[3] = n_nodes + 1, start + n_left, stop, depth + 1
        entry[4], entry[5], entry[6], entry[7] = n_nodes, start, start + n_left, depth + 1
        n_pending, n_nodes = n_pending + 2, n_nodes + 2
    set_thresholds(table.cells, out.nodes[root:], at(work.straddles, 0), n_straddles)
    out.node_starts[tree + 1], out.share_starts[tree + 1] = root + n_nodes, first_share + n_mixed


@compact_kernel
def _grow_batch(table: Table, limits: Limits, batch: Batch, work: Workspace, out: Grown) -> None:
    n_columns, n_rows = table.ranked.ranks.shape
    n_pool = batch.pools.shape[1]
    for tree in range(len(batch.seeds)):
        for column in range(n_columns):
            work.constant_until[column] = 0
        columns = Columns(
            ranks=at(table.ranked.ranks, 0),
            bins=at(table.ranked.bins, 0),
            bin_widths=at(table.ranked.bin_widths, 0),
            n_rows=n_rows,
            n_ranks=at(table.ranked.n_ranks, 0),
            level_starts=at(table.level_starts, 0),
            places=at(batch.places, tree * batch.places.shape[1]),
            pool=at(batch.pools, tree * n_pool),
            n_pool=n_pool,
            n_tries=limits.n_tries,
            constant_until=at(work.constant_until, 0),
            seed=batch.seeds[tree],
        )
        size = _fill_bag(table, at(batch.counts, tree * n_rows), bag_at(work, 0, 0))
        _grow_tree(table, limits, columns, size, work, out, tree)


def grow(table: Table, limits: Limits, batch: Batch, work: Workspace) -> Grown:
    """Grow a tree per row of the batch. Every bag must hold a row of positive weight."""
    n_trees = len(batch.seeds)
    node_starts, share_starts = np.zeros((2, n_trees + 1), np.intp)
    decrease = np.zeros((n_trees, len(table.ranked.ranks)))
    out = Grown(work.nodes, node_starts, work.shares, share_starts, decrease)
    _grow_batch(table, limits, batch, work, out)
    return out._replace(
        nodes=work.nodes[: node_starts[-1]].view(np.uint8).copy().view(NODE),
        shares=work.shares[: share_starts[-1]].copy(),
    )
