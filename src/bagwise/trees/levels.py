"""Each tree puts the levels of a category column in an order, from its in-bag rows alone.

The column then splits like a number. Ordering by the mean target finds the best subset for
regression and two classes (Fisher 1958; Breiman et al. 1984); more classes are ordered along the
first principal component of the levels' class shares (Coppersmith, Hong and Hosking 1999).
"""

import numpy as np

from bagwise.trees.chance import below
from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at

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
    """(trees, levels) places from 1. `codes` has a row per category column; 0 is the gap level."""
    starts = np.unique(level_starts)
    scores = np.empty((len(seeds), starts[-1]))
    if len(codes) == 0:
        return scores.astype(np.int32)
    scratch = np.empty((np.diff(starts).max() + 2, max(n_classes, 1) + 2))
    _score_levels(codes, starts, target, n_classes, counts, weights, seeds, scratch, scores)
    owner = np.repeat(np.arange(len(codes)), np.diff(starts))
    order = np.lexsort((scores, np.broadcast_to(owner, scores.shape)))
    ordered = np.take_along_axis(scores, order, axis=1)
    # Levels outside the bag share the gap level's score, and so its place.
    steps = np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, axis=1)
    places = np.empty(scores.shape, np.int32)
    np.put_along_axis(places, order, steps - steps[:, starts[owner]] + 1, axis=1)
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
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    n_rows, width = len(target), scratch.shape[1]
    n_sums = width - 2  # a level's row: its target sums, its weight, its squared weights
    axis, mean, table = at(scratch, 0), at(scratch, width), at(scratch, 2 * width)
    y, weight = at(target, 0), at(weights, 0)
    for tree in range(len(seeds)):
        count = at(counts, tree * n_rows)
        variance = _describe_bag(y, count, weight, n_rows, n_classes, mean)
        for column in range(len(codes)):
            n_levels, code = starts[column + 1] - starts[column], at(codes, column * n_rows)
            for i in range(n_levels * width):
                table[i] = 0.0
            for row in range(n_rows):
                level, w = at(table, code[row] * width), count[row] * weight[row]
                if n_classes:
                    level[int(y[row])] += w
                else:
                    level[0] += w * y[row]
                level[n_sums] += w
                level[n_sums + 1] += w * w
            informative = _centre_levels(table, n_levels, n_sums, mean, variance)
            _find_axis(table, n_levels, n_sums, axis)
            score = at(scores, tree * scores.shape[1] + starts[column])
            for index in range(n_levels):
                level = at(table, index * width)
                luck = below(~seeds[tree], starts[column] + index, 2**25) / 2**25 - 0.5
                if level[n_sums] == 0:  # not in the bag: goes where gaps go, or with the average
                    score[index] = score[0] if index else 0.0
                elif informative:  # luck only breaks ties
                    score[index] = _dot(level, axis, n_sums) / level[n_sums] + luck * variance / 1e9
                else:
                    score[index] = luck


@inlined
def _describe_bag(
    y: Pointer, count: Pointer, weight: Pointer, n_rows: int, n_classes: int, mean: Pointer
) -> float:
    """Fill in the bag's mean target (or class shares) and return its variance."""
    for k in range(n_classes + 1):
        mean[k] = 0.0
    total = 0.0
    for row in range(n_rows):
        w = count[row] * weight[row]
        total += w
        mean[int(y[row]) if n_classes else 0] += w if n_classes else w * y[row]
    for k in range(n_classes + 1):
        mean[k] /= total
    if n_classes:
        return 1.0 - _dot(mean, mean, n_classes)
    squares = 0.0
    for row in range(n_rows):
        squares += count[row] * weight[row] * (y[row] - mean[0]) * (y[row] - mean[0])
    return squares / total


@inlined
def _centre_levels(
    table: Pointer, n_levels: int, n_sums: int, mean: Pointer, variance: float
) -> bool:
    """Centre each level's sums, and say whether their order is worth following."""
    chi_squared, n_seen = 0.0, 0
    for index in range(n_levels):
        level = at(table, index * (n_sums + 2))
        for k in range(n_sums):
            level[k] -= level[n_sums] * mean[k]
        if level[n_sums] > 0:
            chi_squared += _dot(level, level, n_sums) / level[n_sums + 1] / variance
            n_seen += 1
    return n_seen <= _FEW_LEVELS or chi_squared > n_seen + 3 * np.sqrt(2.0 * n_seen)


@inlined
def _find_axis(table: Pointer, n_levels: int, n_sums: int, axis: Pointer) -> None:
    """Power iteration from the most distinctive level. Overwrites the squared weights."""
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
