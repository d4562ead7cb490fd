"""Each tree puts the levels of a category column in an order, from its in-bag rows alone.

The column then splits like a number. Ordering by the mean target finds the best subset for
regression and two classes (Fisher 1958; Breiman et al. 1984); more classes are ordered along the
first principal component of the levels' class shares (Coppersmith, Hong and Hosking 1999).
"""

import numpy as np

from bagwise.trees.bins import AT_ONCE
from bagwise.trees.chance import below
from bagwise.trees.columns import Columns, Group, gather_ranks, is_category
from bagwise.trees.histograms import Histogram, column_of, fill, row_by_row
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    as_int,
    at,
    before,
    eight,
    either,
    floats,
    load,
    total,
    where,
)
from bagwise.trees.rows import Node, Rows
from bagwise.trees.workspace import Workspace

# Sorted by mean, many levels of pure noise would look like the best column in the table. Past this
# many levels, a column whose means differ no more than chance explains gets a random order.
_FEW_LEVELS = 16
# A few extreme targets hide every other difference. Past this kurtosis, signs get a say as well.
_HEAVY_TAILS = 10.0
_MEDIAN_OF = 31  # rows
_POWER_STEPS = 8
_SCORE_BITS, _LUCK_BITS = 38, 11  # with a level's index, in one sortable integer


@inlined
def place_levels(
    columns: Columns, rows: Rows, root: Node, values: np.ndarray | None, work: Workspace
) -> None:
    """Fill in columns.places, from 1. `values` are the targets by row, or None for classes."""
    n_sums = root.n_channels if root.classify else 1
    node = Node(root.n_channels, root.classify, root.totals, root.weight, root.n_rows, 0.0, 0.0)
    chosen, (noise, kurtosis), column = at(work.groups, 0), _noise(rows, node, n_sums), 0
    axis, table = at(work.level_sums, 0), at(work.level_sums, n_sums + 2)
    signs = Rows(rows.size, rows.members, rows.weights, at(work.near_amounts, 0), rows.stops)
    while column < columns.n_columns:
        size = n_bins = 0
        while size < AT_ONCE and column < columns.n_columns:
            if is_category(columns, column):
                chosen[size], size = column, size + 1
                n_bins = columns.n_ranks[column] if columns.n_ranks[column] > n_bins else n_bins
            column += 1
        if not size:
            return
        histogram, signs_differ = Histogram(at(work.sums, 0), n_bins), 0  # a bit per slot
        gather_ranks(columns, Group(size, chosen), rows, at(work.keys, 0))
        source = row_by_row(at(work.keys, 0), size)
        if values is not None and kurtosis > _HEAVY_TAILS and n_bins > _FEW_LEVELS + 1:
            _write_signs(at(values, 0), signs, node)
            fill(histogram, source, signs, node)
            chance = _noise(signs, node, n_sums)[0]
            for slot in range(size):
                n_levels = columns.n_ranks[chosen[slot]]
                differ = _centre_levels(histogram, slot, n_levels, node, n_sums, chance, table)
                signs_differ |= differ << slot
        fill(histogram, source, rows, node)
        for slot in range(size):
            first, n_levels = columns.level_starts[chosen[slot]], columns.n_ranks[chosen[slot]]
            differ = _centre_levels(histogram, slot, n_levels, node, n_sums, noise, table)
            _find_axis(table, n_levels, n_sums, axis)
            _score_levels(table, n_levels, n_sums, axis, differ or signs_differ >> slot & 1 == 1)
            _place_by_score(table, n_levels, n_sums, columns, first, work.level_order)


@inlined
def _noise(rows: Rows, node: Node, n_sums: int) -> tuple[float, float]:
    """The variance of a level's sums by chance, per unit of weight; and the target's kurtosis."""
    weight_squares = squares = fourths = eight(0.0)
    for i in range(0, rows.size, WIDTH):
        weights, centred = floats(load(rows.weights, i)), floats(load(rows.centred, i))
        weight_squares += where(before(rows.size, i), weights * weights, 0.0)
        if not node.classify:
            steps = where(before(rows.size, i), centred / weights, 0.0)
            weighted = where(before(rows.size, i), steps * centred, 0.0)
            squares, fourths = squares + weighted, fourths + weighted * steps * steps
    variance = total(squares) / node.weight
    kurtosis = total(fourths) / total(squares) / variance
    if node.classify:
        variance = 1 - _dot(node.totals, node.totals, n_sums) / node.weight / node.weight
    return variance * total(weight_squares) / node.weight, kurtosis


@inlined
def _write_signs(values: Pointer, rows: Rows, node: Node) -> None:
    """Fill in rows.centred as if each target were only under, at or over a rough median."""
    members, step = rows.members, 1 + rows.size // _MEDIAN_OF
    median, least_lean, balance = 0.0, np.inf, 0.0
    for i in range(0, rows.size, step):
        lean = 0.0
        for j in range(0, rows.size, step):
            lean += _sign(values[members[j]], values[members[i]])
        if abs(lean) < least_lean:
            median, least_lean = values[members[i]], abs(lean)
    for i in range(rows.size):
        rows.centred[i] = _sign(values[members[i]], median)
        balance += rows.centred[i] * rows.weights[i]
    for i in range(rows.size):
        rows.centred[i] = (rows.centred[i] - balance / node.weight) * rows.weights[i]


@inlined
def _sign(value: float, pivot: float) -> float:
    return 1.0 * (as_int(value > pivot) - as_int(value < pivot))


@inlined
def _centre_levels(
    histogram: Histogram,
    slot: int,
    n_levels: int,
    node: Node,
    n_sums: int,
    noise: float,
    table: Pointer,
) -> bool:
    """Give each level a row: its centred sums, its weight, and a slot for its score.

    Returns whether the levels' order is worth following.
    """
    chi_squared, n_seen = 0.0, 0
    for index in range(n_levels):
        level, weight = at(table, index * (n_sums + 2)), 0.0
        for channel in range(node.n_channels):
            sums, step = column_of(histogram, node, channel, slot)
            level[channel if node.classify else 0] = sums[index * step]
            weight += sums[index * step] if node.classify or not channel else 0
        for k in range(n_sums if node.classify else 0):
            level[k] -= weight * node.totals[k] / node.weight
        level[n_sums], level[n_sums + 1] = weight, 0.0
        if weight > 0:
            chi_squared += _dot(level, level, n_sums) / weight
            n_seen += 1
    return n_seen <= _FEW_LEVELS or chi_squared > noise * (n_seen + 3 * np.sqrt(2.0 * n_seen))


@inlined
def _score_levels(
    table: Pointer, n_levels: int, n_sums: int, axis: Pointer, informative: bool
) -> None:
    """Scores lie in [-1, 1]."""
    reach = 1e-300
    for index in range(n_levels):
        level = at(table, index * (n_sums + 2))
        seen = informative and level[n_sums] > 0
        level[n_sums + 1] = score = _dot(level, axis, n_sums) / level[n_sums] if seen else 0.0
        reach = abs(score) if abs(score) > reach else reach
    for index in range(n_levels):
        table[index * (n_sums + 2) + n_sums + 1] /= reach


@inlined
def _place_by_score(
    table: Pointer, n_levels: int, n_sums: int, columns: Columns, first: int, order: np.ndarray
) -> None:
    """Luck breaks ties. Levels outside the bag go where gaps (code 0) go."""
    items, spare, size = at(order, 0), at(order, order.shape[1]), 0
    index_bits = 63 - _SCORE_BITS - _LUCK_BITS
    while n_levels >> index_bits:  # at the expense of the score
        index_bits += 1
    half = 1 << (61 - _LUCK_BITS - index_bits)
    for index in range(n_levels):
        level = at(table, index * (n_sums + 2))
        score = int((level[n_sums + 1] + 1) * half) if abs(level[n_sums + 1]) <= 1 else half
        luck = below(~columns.seed, first + index, 2**_LUCK_BITS)
        items[size] = (score << _LUCK_BITS | luck) << index_bits | index
        size += (level[n_sums] > 0) | (index == 0)
    items = _sorted(items, spare, size)
    places = at(columns.places, first)
    for index in range(n_levels):
        places[index] = 0
    for place in range(size):
        places[items[place] & ((1 << index_bits) - 1)] = place + 1
    for index in range(n_levels):
        places[index] = places[index] if places[index] else places[0]


@inlined
def _sorted(items: Pointer, spare: Pointer, size: int) -> Pointer:
    """A merge sort without jumps; the result is in one of the two buffers."""
    run = 1
    while run < size:
        for start in range(0, size, 2 * run):
            middle = start + run if start + run < size else size
            a, b, stop = start, middle, middle + run if middle + run < size else size
            for i in range(start, stop):
                from_first = (b >= stop) | ((a < middle) & (items[a] < items[b]))
                spare[i] = either(from_first, items[a], items[b])
                a, b = a + from_first, b + (not from_first)
        items, spare, run = spare, items, 2 * run
    return items


@inlined
def _find_axis(table: Pointer, n_levels: int, n_sums: int, axis: Pointer) -> None:
    """Power iteration from the most distinctive level."""
    farthest = -1.0
    for index in range(n_levels):
        level = at(table, index * (n_sums + 2))
        if level[n_sums] > 0 and _dot(level, level, n_sums) / level[n_sums] > farthest:
            farthest = _dot(level, level, n_sums) / level[n_sums]
            for k in range(n_sums):
                axis[k] = level[k] / level[n_sums]
    for _ in range(_POWER_STEPS if n_sums > 2 and farthest > 0 else 0):
        norm = np.sqrt(_dot(axis, axis, n_sums))
        for index in range(n_levels):
            level = at(table, index * (n_sums + 2))
            if level[n_sums] > 0:
                level[n_sums + 1] = _dot(level, axis, n_sums) / level[n_sums] / norm / farthest
        for k in range(n_sums):
            axis[k] = 0.0
            for index in range(n_levels):
                level = at(table, index * (n_sums + 2))
                axis[k] += level[n_sums + 1] * level[k]


@inlined
def _dot(a: Pointer, b: Pointer, length: int) -> float:
    product = 0.0
    for k in range(length):
        product += a[k] * b[k]
    return product
