"""Add members' answers to running totals, in member order.

An answer is a value (regression), a class's index, or -1 minus a row of class shares.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import apart, compact_kernel, inlined, kernel
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    add_pair,
    as_int,
    at,
    before,
    eight,
    either,
    lane_numbers,
    larger,
    load,
    load_four,
    most,
    store,
    total,
    where,
)
from bagwise.trees.losses import brier, squared_norm, top_class

# A row's totals are these slots, then its mean or a sum per class.
COUNT, WEIGHT, SQUARES, SUMS = range(4)
# Its latest scores, and the two results of `_compare` that a single vote can update.
ERROR, LOSS, VARIANCE, NORM, RIVAL, N_SCORES = range(6)
N_CHANGES = 7
_BLOCK = 128  # rows: their totals are still in the nearest cache when they are scored


class Answers(NamedTuple):
    """Member m answers values[i] for rows[i], for i in starts[m]:starts[m + 1]."""

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    shares: np.ndarray  # (any, classes); no columns for regression


class Totals(NamedTuple):
    sums: np.ndarray  # (rows, SUMS + outputs), in a buffer with eight numbers to spare
    vote_order: np.ndarray  # (rows, classes): when each got its first hard vote; or no rows
    scores: np.ndarray  # (rows, N_SCORES); or no rows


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
def _heard(sums: Pointer, offset: int, weight: float) -> Pointer:
    row = at(sums, offset)
    add_pair(at(row, COUNT), 1.0, weight)
    return row


@inlined
def _add_soft_votes(
    sums: Pointer,
    rows: Pointer,
    values: Pointer,
    size: int,
    weight: float,
    shares: Pointer,
    n_classes: int,
    spread: bool,
) -> None:
    for i in range(size):
        row, answer = _heard(sums, rows[i] * (SUMS + n_classes), weight), int(values[i])
        if answer >= 0:
            row[SUMS + answer] += weight
            row[SQUARES] += weight
            continue
        mixed, own = at(shares, (-1 - answer) * n_classes), at(row, SUMS)
        k = 0
        while k + 4 <= n_classes:
            store(own, k, load_four(own, k) + load_four(mixed, k) * weight)
            k += 4
        if n_classes & 2:
            add_pair(at(own, k), weight * mixed[k], weight * mixed[k + 1])
        if n_classes & 1:
            own[n_classes - 1] += weight * mixed[n_classes - 1]
        if spread:
            row[SQUARES] += weight * squared_norm(mixed, n_classes)


@inlined
def _add_hard_vote(
    row: Pointer, answer: int, weight: float, shares: Pointer, n_classes: int, order: Pointer
) -> None:
    k = answer if answer >= 0 else top_class(at(shares, (-1 - answer) * n_classes), n_classes)
    if order[k] == 0:
        order[k] = row[COUNT]
    row[SUMS + k] += weight
    row[SQUARES] += weight


@inlined
def _add_value(row: Pointer, answer: float, weight: float, spread: bool) -> None:
    """Welford's update: no offset of the target costs precision."""
    step = answer - row[SUMS]
    row[SUMS] += step * (weight / row[WEIGHT])
    if spread:
        row[SQUARES] += weight * step * (answer - row[SUMS])


@inlined
def _winner(totals: Totals, index: int, n_classes: int) -> int:
    """A tie goes to the class with the earliest hard vote or, for soft votes, the lowest index."""
    sums = at(totals.sums, index * totals.sums.shape[1] + SUMS)
    winner = top_class(sums, n_classes)
    if len(totals.vote_order):
        order = at(totals.vote_order, index * n_classes)
        for k in range(winner + 1, n_classes):
            if sums[k] == sums[winner] and order[k] < order[winner]:
                winner = k
    return winner


@inlined
def _variance(row: Pointer, norm: float) -> float:
    """The unbiased variance between the members heard, summed over classes; 0 for one member."""
    variance = (row[SQUARES] * row[WEIGHT] - norm) * row[COUNT]
    variance /= row[WEIGHT] * row[WEIGHT] * (row[COUNT] - 1)
    return either((row[COUNT] > 1) & (variance > 0), variance, 0.0)


@inlined
def _compare(sums: Pointer, n_classes: int, true_class: int) -> tuple[float, float]:
    """The sums' squared norm, and the highest sum for a wrong class."""
    squares = rivals = eight(0.0)
    for k in range(0, n_classes, WIDTH):
        some = where(before(n_classes, k), load(sums, k), 0.0)
        squares += some * some
        rivals = larger(rivals, where(lane_numbers() == true_class - k, eight(0.0), some))
    return total(squares), most(rivals)


@apart
def _rescore(
    totals: Totals,
    rows: Pointer,
    values: Pointer,
    size: int,
    weight: float,
    truth: Pointer,
    n_classes: int,
    change: Pointer,
) -> None:
    errors, losses, variances = 0.0, 0.0, 0.0
    for i in range(size):
        row, y = at(totals.sums, rows[i] * totals.sums.shape[1]), truth[rows[i]]
        norm, score = 0.0, at(totals.scores, rows[i] * N_SCORES)
        if n_classes:
            sums, k = at(row, SUMS), int(values[i])
            if k >= 0:  # only class k has gained
                norm = score[NORM] + weight * (2 * sums[k] - weight)
                gained = sums[k] * (k != int(y))
                rival = gained if gained > score[RIVAL] else score[RIVAL]
            else:
                norm, rival = _compare(sums, n_classes, int(y))
            own, share = sums[int(y)], 1 / row[WEIGHT]
            score[NORM], score[RIVAL], error = norm, rival, 1.0 * (rival > own)
            if rival == own:
                error = 1.0 * (_winner(totals, rows[i], n_classes) != y)
            loss = brier(norm * share * share, own * share)
        else:
            error = loss = (row[SUMS] - y) * (row[SUMS] - y)
        variance = _variance(row, norm)
        errors, losses = errors + (error - score[ERROR]), losses + (loss - score[LOSS])
        variances += variance - score[VARIANCE]
        score[ERROR], score[LOSS], score[VARIANCE] = error, loss, variance
        if row[COUNT] <= 2:
            is_new = 2 - row[COUNT]
            step = (y - truth[0]) * is_new
            add_pair(at(change, 3), is_new, 1 - is_new)
            add_pair(at(change, 5), step, step * step)
    add_pair(change, errors, losses)
    change[2] += variances


@compact_kernel
def add_answers(
    answers: Answers,
    weights: np.ndarray,
    totals: Totals,
    spread: bool,
    truth: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Add to the totals; without `spread`, what only the variance needs may be skipped.

    Given the truth, changes[m] gets what member m did to N_CHANGES sums over the rows heard: the
    error, the squared loss, the variance between members, the rows, the rows heard twice, and
    the truth's distance from its first value, plain and squared.
    """
    n_classes, width, hard = (
        answers.shares.shape[1],
        totals.sums.shape[1],
        len(totals.vote_order) > 0,
    )
    shares, sums = at(answers.shares, 0), at(totals.sums, 0)
    for member in range(len(weights)):
        weight, stop = weights[member], answers.starts[member + 1]
        for start in range(answers.starts[member], stop, _BLOCK):
            rows, values = at(answers.rows, start), at(answers.values, start)
            size = _BLOCK if start + _BLOCK < stop else stop - start
            if not n_classes:
                for i in range(size):
                    _add_value(_heard(sums, rows[i] * width, weight), values[i], weight, spread)
            elif hard:
                for i in range(size):
                    row, order = (
                        _heard(sums, rows[i] * width, weight),
                        at(totals.vote_order, rows[i] * n_classes),
                    )
                    _add_hard_vote(row, int(values[i]), weight, shares, n_classes, order)
            elif n_classes == 2:  # gets its own copy of the loop
                _add_soft_votes(sums, rows, values, size, weight, shares, as_int(2), spread)
            else:
                _add_soft_votes(sums, rows, values, size, weight, shares, n_classes, spread)
            if len(truth):
                change = at(changes, member * N_CHANGES)
                _rescore(totals, rows, values, size, weight, at(truth, 0), n_classes, change)


@kernel
def read_totals(
    totals: Totals,
    n_classes: int,
    spread: bool,
    places: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    count: np.ndarray,
    winner: np.ndarray,
) -> None:
    """Rows that heard no member get NaN, and no winner. Without `spread`, variances are NaN."""
    for index in range(len(mean)):
        place = places[index] if len(places) else index
        row, out = at(totals.sums, index * totals.sums.shape[1]), at(mean, place * mean.shape[1])
        divisor = np.nan if row[COUNT] == 0 else row[WEIGHT] if n_classes else 1.0
        for k in range(mean.shape[1]):
            out[k] = row[SUMS + k] / divisor
        variance[place], count[place], winner[place] = np.nan, row[COUNT], -1
        if row[COUNT]:
            winner[place] = _winner(totals, index, n_classes)
            if spread:
                variance[place] = _variance(row, squared_norm(at(row, SUMS), n_classes))
