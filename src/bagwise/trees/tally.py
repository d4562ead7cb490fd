"""Add members' answers to running totals, in member order.

An answer is a value (regression), a class's index, or -1 minus a row of class shares.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at, either

# A row's totals are these slots, then its mean or a sum per class.
COUNT, WEIGHT, SQUARES, NORM, WINNER, ERROR, LOSS, VARIANCE, SUMS = range(9)
N_CHANGES = 7


class Answers(NamedTuple):
    """Member m answers values[i] for rows[i], for i in starts[m]:starts[m + 1]."""

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    shares: np.ndarray  # (any, classes); no columns for regression


@kernel
def list_rows(chosen: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    """From a (members, rows) mask to `starts` and `rows`, which needs one slot to spare."""
    n_members, n_rows = chosen.shape
    listed, size = at(rows, 0), 0
    for member in range(n_members):
        mask = at(chosen, member * n_rows)
        for row in range(n_rows):
            listed[size] = row
            size += mask[row]
        starts[member + 1] = size


@inlined
def _top_class(shares: Pointer, n_classes: int) -> int:
    top = 0
    for k in range(1, n_classes):
        top = either(shares[k] > shares[top], k, top)
    return top


@inlined
def _add_to_class(row: Pointer, k: int, amount: float, order: Pointer, hard: bool) -> None:
    """Keep the squared norm of the sums, and the winner, up to date in constant time.

    A tie goes to the class with the earliest hard vote or, for soft votes, the lowest index.
    """
    winner, before = int(row[WINNER]), row[SUMS + k]
    row[SUMS + k] = after = before + amount
    row[NORM] += amount * (before + after)
    earlier = order[k] < order[winner] if hard else k < winner
    leads = (after > row[SUMS + winner]) | ((after == row[SUMS + winner]) & earlier)
    row[WINNER] = either(leads, k, winner)


@inlined
def _add_class_vote(
    row: Pointer, answer: float, weight: float, shares: np.ndarray, order: Pointer, hard: bool
) -> None:
    n_classes, k = shares.shape[1], int(answer)
    if k < 0:
        mixed = at(shares, (-1 - k) * n_classes)
        if not hard:
            for k in range(n_classes):
                row[SUMS + k] += weight * mixed[k]
                row[SQUARES] += weight * mixed[k] * mixed[k]
            norm = 0.0
            for k in range(n_classes):
                norm += row[SUMS + k] * row[SUMS + k]
            row[NORM], row[WINNER] = norm, _top_class(at(row, SUMS), n_classes)
            return
        k = _top_class(mixed, n_classes)
    if hard and order[k] == 0:
        order[k] = row[COUNT]
    row[SQUARES] += weight
    _add_to_class(row, k, weight, order, hard)


@inlined
def _add_value(row: Pointer, answer: float, weight: float) -> None:
    """Welford's update: no offset of the target costs precision."""
    step = answer - row[SUMS]
    row[SUMS] += step * (weight / row[WEIGHT])
    row[SQUARES] += weight * step * (answer - row[SUMS])


@inlined
def _variance(row: Pointer, n_classes: int) -> float:
    """The unbiased variance between the members heard, summed over classes; 0 for one member."""
    squares = row[SQUARES] - row[NORM] / row[WEIGHT] if n_classes else row[SQUARES]
    variance = squares * row[COUNT] / (row[WEIGHT] * (row[COUNT] - 1))
    return variance if (row[COUNT] > 1) & (variance > 0) else 0.0


@kernel
def add_answers(
    answers: Answers,
    weights: np.ndarray,
    totals: np.ndarray,
    vote_order: np.ndarray,
    truth: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Add to totals[row]. `vote_order` is (rows, classes) for hard votes, else empty.

    Given the truth, changes[m] gets what member m did to N_CHANGES sums over the rows heard: the
    error, the squared loss, the variance between members, the rows, the rows heard twice, and
    the truth's distance from its first value, plain and squared.
    """
    n_classes, width = answers.shares.shape[1], totals.shape[1]
    hard, scored = len(vote_order) > 0, len(truth) > 0
    rows, values, target = at(answers.rows, 0), at(answers.values, 0), at(truth, 0)
    for member in range(len(weights)):
        weight = weights[member]
        errors, losses, variances, steps, squares, n_new, n_second = 0.0, 0.0, 0.0, 0.0, 0.0, 0, 0
        for i in range(answers.starts[member], answers.starts[member + 1]):
            row = at(totals, rows[i] * width)
            row[COUNT] += 1
            row[WEIGHT] += weight
            if n_classes:
                order = at(vote_order, rows[i] * n_classes)
                _add_class_vote(row, values[i], weight, answers.shares, order, hard)
            else:
                _add_value(row, values[i], weight)
            if not scored:
                continue
            y = target[rows[i]]
            if n_classes:
                error, share = 1.0 * (row[WINNER] != y), 1 / row[WEIGHT]
                loss = (row[NORM] * share - 2 * row[SUMS + int(y)]) * share + 1
            else:
                error = loss = (row[SUMS] - y) * (row[SUMS] - y)
            variance = _variance(row, n_classes)
            errors, losses = errors + (error - row[ERROR]), losses + (loss - row[LOSS])
            variances += variance - row[VARIANCE]
            row[ERROR], row[LOSS], row[VARIANCE] = error, loss, variance
            n_new, n_second = n_new + (row[COUNT] == 1), n_second + (row[COUNT] == 2)
            step = either(row[COUNT] == 1, y - target[0], 0.0)
            steps, squares = steps + step, squares + step * step
        if scored:
            change = at(changes, member * N_CHANGES)
            change[0], change[1], change[2] = errors, losses, variances
            change[3], change[4], change[5], change[6] = n_new, n_second, steps, squares


@kernel
def read_variances(totals: np.ndarray, n_classes: int, variances: np.ndarray) -> None:
    for row in range(len(totals)):
        variances[row] = _variance(at(totals, row * totals.shape[1]), n_classes)
