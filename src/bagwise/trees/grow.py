"""Grow trees depth first, from ranks and a count per row."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.cuts import MAX_CUTS, Board, Node, Rows
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    at,
    copies,
    either,
    lane_numbers,
    larger,
    least,
    load,
    most,
    smaller,
    store,
    total,
    where,
)
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, IS_SPLIT, NODE, RULE_BITS, Cells
from bagwise.trees.split import HIGHEST_KEY, Columns, Spare, Split, find_split


class Table(NamedTuple):
    """The training data, shared by all trees."""

    cells: Cells
    ranks: np.ndarray  # (columns, rows); category columns hold their codes
    n_ranks: np.ndarray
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


class Workspace(NamedTuple):
    """Scratch that one thread reuses for every tree. Rows are padded for whole lanes."""

    members: np.ndarray  # (2, rows): a node lives in one half and its children in the other
    numbers: np.ndarray  # (8, rows)
    keys: np.ndarray  # (4, rows)
    sums: np.ndarray  # (channels + 2, MAX_CUTS)
    by_channel: np.ndarray  # (3, channels)
    stops: np.ndarray  # (2, channels)
    constant_until: np.ndarray
    pending: np.ndarray  # (rows, 4): node, start, stop and depth of the nodes yet to grow
    nodes: np.ndarray
    shares: np.ndarray

    @classmethod
    def sized_for(cls, table: Table, n_trees: int) -> "Workspace":
        n_columns, n_rows = table.ranks.shape
        padded, n_channels = n_rows + WIDTH, table.n_classes + 3
        numbers = np.zeros((8, padded))
        numbers[7] = 1.0
        return cls(
            members=np.empty((2, padded), np.uint32),
            numbers=numbers,
            keys=np.zeros((4, padded), np.int32),
            sums=np.zeros((n_channels + 2, MAX_CUTS)),
            by_channel=np.zeros((3, n_channels)),
            stops=np.zeros((2, n_channels), np.intp),
            constant_until=np.empty(n_columns, np.intp),
            pending=np.empty((padded, 4), np.intp),
            nodes=np.empty(n_trees * 2 * n_rows, NODE),
            shares=np.empty((n_trees * (n_rows // 2 + 1), table.n_classes)),
        )

    def holds(self, n_trees: int) -> bool:
        return len(self.nodes) >= n_trees * 2 * (self.members.shape[1] - WIDTH)


class Bag(NamedTuple):
    """In-bag rows from some position on, sorted by class."""

    members: Pointer
    weights: Pointer
    targets: Pointer


@inlined
def _bag_at(work: Workspace, depth: int, start: int) -> Bag:
    padded = work.members.shape[1]
    offset = (depth & 1) * padded + start
    numbers = at(work.numbers, offset)
    return Bag(at(work.members, offset), numbers, at(numbers, 2 * padded))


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
def _sum(amounts: Pointer, start: int, stop: int) -> float:
    sums = copies(0.0)
    for i in range(start, stop, WIDTH):
        sums += where(lane_numbers() < stop - i, load(amounts, i), 0.0)
    return total(sums)


@inlined
def _sum_classes(bag: Bag, rows: Rows, totals: Pointer) -> tuple[int, float]:
    """Find and weigh each class's run of rows. Returns the number of runs and their weight."""
    n_runs = 0
    for i in range(1, rows.size):
        rows.stops[n_runs] = i
        n_runs += bag.targets[i] != bag.targets[i - 1]
    rows.stops[n_runs] = rows.size
    start, weight = 0, 0.0
    for run in range(n_runs + 1):
        totals[run] = _sum(bag.weights, start, rows.stops[run])
        start, weight = rows.stops[run], weight + totals[run]
    return n_runs + 1, weight


@inlined
def _centre_targets(bag: Bag, rows: Rows, totals: Pointer) -> tuple[float, bool]:
    """Fill rows.centred. Returns the mean, exact if all targets agree, and whether they do."""
    first = bag.targets[0]
    weight, moment, spread = copies(0.0), copies(0.0), copies(0.0)
    for i in range(0, rows.size, WIDTH):
        inside = lane_numbers() < rows.size - i
        weights = where(inside, load(bag.weights, i), 0.0)
        steps = where(inside, load(bag.targets, i) - first, 0.0)
        weight, moment = weight + weights, moment + weights * steps
        spread = larger(spread, steps * steps)
    rows.stops[0], totals[0], totals[1] = rows.size, total(weight), 0.0
    step = total(moment) / totals[0]
    for i in range(0, rows.size, WIDTH):
        store(rows.centred, i, (load(bag.targets, i) - first - step) * load(bag.weights, i))
    return first + step, most(spread) == 0


@inlined
def _find_neighbours(keys: Pointer, size: int, split: Split) -> tuple[int, int, int]:
    """How many rows go left, and the keys just below and just above the cut."""
    n_left, below = copies(np.int32(0)), copies(np.int32(0))
    above = copies(np.int32(HIGHEST_KEY))
    for i in range(0, size, WIDTH):
        eight, inside = load(keys, i), lane_numbers() < size - i
        if split.gaps_right:
            eight = where(eight > 0, eight, HIGHEST_KEY)
            store(keys, i, eight)
        goes_left = (eight <= split.cut) & inside
        n_left += where(goes_left, copies(np.int32(1)), 0)
        below = larger(below, where(goes_left, eight, 0))
        above = smaller(above, where((eight > split.cut) & inside, eight, HIGHEST_KEY))
    return np.intp(total(n_left)), np.intp(most(below)), np.intp(least(above))


@inlined
def _partition(keys: Pointer, size: int, cut: int, n_left: int, bag: Bag, children: Bag) -> None:
    """Stable, so that rows stay sorted by class."""
    left, right = 0, n_left
    for i in range(size):
        goes_right = keys[i] > cut
        place = either(goes_right, right, left)
        children.members[place] = bag.members[i]
        children.weights[place], children.targets[place] = bag.weights[i], bag.targets[i]
        left, right = left + 1 - goes_right, right + goes_right


@inlined
def _cell_with_key(
    cells: Cells, column: int, bag: Bag, keys: Pointer, size: int, key: int
) -> float:
    position = copies(np.int32(0))
    for i in range(0, size, WIDTH):
        eight = load(keys, i)
        match = (eight <= key) & (eight >= key) & (lane_numbers() < size - i)
        position = where(match, lane_numbers() + i, position)
    row = bag.members[most(position)]
    return at(cells.flat, column * cells.column_step)[row * cells.row_step]


@inlined
def _threshold(
    table: Table, column: int, bag: Bag, keys: Pointer, size: int, below: int, above: int
) -> float:
    if below == 0:
        return -np.inf  # only gaps go left
    low = _cell_with_key(table.cells, column, bag, keys, size, below)
    high = _cell_with_key(table.cells, column, bag, keys, size, above)
    midway = low / 2 + high / 2
    return midway if low <= midway < high else low


@inlined
def _write_shares(bag: Bag, rows: Rows, node: Node, shares: Pointer, n_classes: int) -> None:
    for k in range(n_classes):
        shares[k] = 0.0
    for run in range(node.n_weights):
        shares[int(bag.targets[rows.stops[run] - 1])] = node.totals[run] / node.weight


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
    padded, n_classes = work.members.shape[1], table.n_classes
    numbers, keys, n_slots = at(work.numbers, 0), at(work.keys, 0), work.stops.shape[1]
    totals, stops, centred = at(work.by_channel, 0), at(work.stops, 0), at(numbers, 4 * padded)
    board = Board(
        cuts=at(work.sums, 0),
        gains=at(work.sums, MAX_CUTS),
        left=at(work.sums, 2 * MAX_CUTS),
        offsets=at(totals, n_slots),
        bins=at(keys, 3 * padded),
        ones=at(numbers, 7 * padded),
    )
    spare = Spare(
        keys=keys,
        other_keys=at(keys, padded),
        base=at(totals, 2 * n_slots),
        near_keys=at(keys, 2 * padded),
        near_weights=at(numbers, 5 * padded),
        near_centred=at(numbers, 6 * padded),
        near_stops=at(stops, n_slots),
    )
    root, first_share = out.node_starts[tree], out.share_starts[tree]
    tree_weight = _sum(numbers, 0, size)
    min_rows, min_weight = float(limits.min_leaf_rows), limits.min_leaf_share * tree_weight
    counted = min_rows > 1 or min_weight > 0
    pending, n_pending, n_nodes, n_mixed = at(work.pending, 0), 1, 1, 0
    pending[0], pending[1], pending[2], pending[3] = 0, 0, size, 0
    while n_pending:
        n_pending -= 1
        entry = at(pending, 4 * n_pending)
        index, start, stop, depth = entry[0], entry[1], entry[2], entry[3]
        bag, size, record = _bag_at(work, depth, start), stop - start, out.nodes[root + index]
        record.value, record.child, record.rule = bag.targets[0], index, 0
        if size == 1 or (n_classes and bag.targets[0] == bag.targets[size - 1]):
            continue
        rows = Rows(size, bag.weights, centred, stops)
        if n_classes:
            n_runs, weight = _sum_classes(bag, rows, totals)
            node = Node(n_runs, 0, n_runs, n_runs + counted, totals, weight, min_rows, min_weight)
        else:
            record.value, pure = _centre_targets(bag, rows, totals)
            if pure:
                continue
            node = Node(1, 1, 2, 2 + counted, totals, totals[0], min_rows, min_weight)
        totals[node.n_sums] = size

        split, keys = Split(-1.0, 0, 0, 1, False, False, 0, 0), spare.keys
        if depth < limits.max_depth and size >= limits.min_split_rows:
            turn = index * columns.n_pool
            split, keys = find_split(columns, bag.members, stop, turn, rows, node, board, spare)
        if split.gain < 0 or split.gain < limits.min_decrease * tree_weight:
            if n_classes:
                shares = at(out.shares, (first_share + n_mixed) * n_classes)
                _write_shares(bag, rows, node, shares, n_classes)
                n_mixed += 1
                record.value = -n_mixed
            continue

        column = split.column
        n_left, below, above = _find_neighbours(keys, size, split)
        _partition(keys, size, split.cut, n_left, bag, _bag_at(work, depth + 1, start))
        # Gaps that this node never saw will follow the majority.
        gaps_right = split.gaps_right if split.gaps else 2 * n_left < size
        record.child = n_nodes
        record.rule = column << RULE_BITS | IS_SPLIT | GAP_GOES_RIGHT * gaps_right
        if table.level_starts[column + 1] > table.level_starts[column]:
            record.rule |= IS_CATEGORY
            record.value = (below + above) / 2
        else:
            record.value = _threshold(table, column, bag, keys, size, below, above)
        out.decrease[tree, column] += split.gain / tree_weight
        entry[0], entry[1], entry[2], entry[3] = n_nodes + 1, start + n_left, stop, depth + 1
        entry[4], entry[5], entry[6], entry[7] = n_nodes, start, start + n_left, depth + 1
        n_pending, n_nodes = n_pending + 2, n_nodes + 2
    out.node_starts[tree + 1], out.share_starts[tree + 1] = root + n_nodes, first_share + n_mixed


@kernel
def _grow_batch(table: Table, limits: Limits, batch: Batch, work: Workspace, out: Grown) -> None:
    n_columns, n_rows = table.ranks.shape
    n_pool = batch.pools.shape[1]
    for tree in range(len(batch.seeds)):
        for column in range(n_columns):
            work.constant_until[column] = 0
        columns = Columns(
            ranks=at(table.ranks, 0),
            n_rows=n_rows,
            n_ranks=at(table.n_ranks, 0),
            level_starts=at(table.level_starts, 0),
            places=at(batch.places, tree * batch.places.shape[1]),
            pool=at(batch.pools, tree * n_pool),
            n_pool=n_pool,
            n_tries=limits.n_tries,
            constant_until=at(work.constant_until, 0),
            seed=batch.seeds[tree],
        )
        size = _fill_bag(table, at(batch.counts, tree * n_rows), _bag_at(work, 0, 0))
        _grow_tree(table, limits, columns, size, work, out, tree)


def grow(table: Table, limits: Limits, batch: Batch, work: Workspace) -> Grown:
    """Grow a tree per row of the batch. Every bag must hold a row of positive weight."""
    n_trees = len(batch.seeds)
    node_starts, share_starts = np.zeros((2, n_trees + 1), np.intp)
    decrease = np.zeros((n_trees, len(table.ranks)))
    out = Grown(work.nodes, node_starts, work.shares, share_starts, decrease)
    _grow_batch(table, limits, batch, work, out)
    return out._replace(
        nodes=work.nodes[: node_starts[-1]].view(np.uint8).copy().view(NODE),
        shares=work.shares[: share_starts[-1]].copy(),
    )
