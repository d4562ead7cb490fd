"""Each tree puts the levels of a category column in an order, from its in-bag rows alone.

The column then splits like a number. Ordering by the mean target finds the best subset for
regression and two classes (Fisher 1958; Breiman et al. 1984); more classes are ordered along the
first principal component of the levels' class shares (Coppersmith, Hong and Hosking 1999).
"""

import numpy as np

from bagwise.trees.chance import below
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, add_pair, at

# Sorted by mean, many levels of pure noise would look like the best column in the table. Past this
# many levels, a column whose means differ no more than chance explains gets a random order.
_FEW_LEVELS = 16
_POWER_STEPS = 8


def place_levels(
    codes: np.ndarray,
    level_starts: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    counts: np.ndarray,
    weights: np.ndarray,
    seeds: np.ndarray,
) -> np.ndarray:
    """(trees, levels) places from 1. `codes` is (rows, category columns), numbered through."""
    scores = np.empty((len(seeds), level_starts[-1]))
    if not scores.size:
        return scores.astype(np.int32)
    starts = np.unique(level_starts)
    rows = np.empty(len(codes) + 1, np.uint32)
    scratch = np.empty((starts[-1] + 2, max(n_classes, 1) + 2))
    _score_levels(codes, starts, target, n_classes, counts, weights, seeds, rows, scratch, scores)
    order = np.argsort(scores)
    ordered = np.take_along_axis(scores, order, axis=1)
    # Levels outside the bag share the gap level's score, and so its place.
    steps = np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, axis=1)
    places = np.empty(scores.shape, np.int32)
    first_steps = np.repeat(steps[:, starts[:-1]], np.diff(starts), axis=1)
    np.put_along_axis(places, order, steps - first_steps + 1, axis=1)
    return places


@kernel
def _score_levels(
    codes: np.ndarray,
    starts: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    counts: np.ndarray,
    weights: np.ndarray,
    seeds: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """A score is the column's number, plus or minus under a half, so that one sort orders all."""
    width = scratch.shape[1]
    n_sums = width - 2  # a level's row: its target sums, its weight, and a slot to work in
    axis, mean, table = at(scratch, 0), at(scratch, width), at(scratch, 2 * width)
    for tree in range(len(seeds)):
        for i in range(scratch.size):
            axis[i] = 0.0
        noise = _sum_by_level(codes, target, n_classes, counts[tree], weights, rows, table, mean)
        for column in range(len(starts) - 1):
            first, n_levels = starts[column], starts[column + 1] - starts[column]
            levels, score = at(table, first * width), at(scores, tree * scores.shape[1] + first)
            informative = _centre_levels(levels, n_levels, n_sums, mean, noise)
            _find_axis(levels, n_levels, n_sums, axis)
            reach = 1e-300
            for index in range(n_levels):
                level = at(levels, index * width)
                seen = informative and level[n_sums] > 0
                score[index] = _dot(level, axis, n_sums) / level[n_sums] if seen else 0.0
                reach = abs(score[index]) if abs(score[index]) > reach else reach
            for index in range(n_levels):
                if index and levels[index * width + n_sums] == 0:
                    score[index] = score[0]  # not in the bag: it goes where gaps go
                else:  # luck breaks ties
                    luck = below(~seeds[tree], first + index, 2**25) / 2**25
                    score[index] = column + score[index] / reach / 3 + luck / 1e8


@inlined
def _sum_by_level(
    codes: np.ndarray,
    target: np.ndarray,
    n_classes: int,
    counts: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    table: Pointer,
    mean: Pointer,
) -> float:
    """Fill in each level's sums and the bag's mean; return a sum's variance per unit of weight."""
    n_columns = codes.shape[1]
    n_sums = n_classes if n_classes else 1
    total, total_squared, squares = 0.0, 0.0, 0.0
    in_bag, size = at(rows, 0), 0
    for row in range(len(codes)):
        in_bag[size] = row
        size += counts[row] * weights[row] > 0
    origin = 0.0 if n_classes else target[in_bag[0]]
    for i in range(size):
        row = in_bag[i]
        weight, code = counts[row] * weights[row], at(codes, row * n_columns)
        total, total_squared = total + weight, total_squared + weight * weight
        if n_classes:
            sums = at(table, int(target[row]))
            mean[int(target[row])] += weight
            for j in range(n_columns):
                sums[code[j] * (n_sums + 2)] += weight
        else:
            step = target[row] - origin
            mean[0], squares = mean[0] + weight * step, squares + weight * step * step
            for j in range(n_columns):
                add_pair(at(table, code[j] * 3), weight * step, weight)
    for k in range(n_sums):
        mean[k] /= total
    variance = (1.0 if n_classes else squares / total) - _dot(mean, mean, n_sums)
    return variance * total_squared / total


@inlined
def _centre_levels(table: Pointer, n_levels: int, n_sums: int, mean: Pointer, noise: float) -> bool:
    """Centre each level's sums, and say whether their order is worth following."""
    chi_squared, n_seen = 0.0, 0
    for index in range(n_levels):
        level = at(table, index * (n_sums + 2))
        for k in range(n_sums if n_sums > 1 else 0):  # class sums add up to the weight
            level[n_sums] += level[k]
        for k in range(n_sums):
            level[k] -= level[n_sums] * mean[k]
        if level[n_sums] > 0:
            chi_squared += _dot(level, level, n_sums) / level[n_sums] / noise
            n_seen += 1
    return n_seen <= _FEW_LEVELS or chi_squared > n_seen + 3 * np.sqrt(2.0 * n_seen)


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
