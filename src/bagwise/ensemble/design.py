"""What a scikit-learn member makes of a table: gaps filled, levels one-hot, units removed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bagwise.tables.schema import Schema

MAX_LEVELS = 64  # per column; rarer levels are all zeros, like unseen ones


@dataclass(frozen=True)
class Design:
    """Learned from one member's bag. All fields have an entry per input of the learner."""

    source: np.ndarray  # the column it comes from
    level: np.ndarray  # the code that makes it 1, or -1 for a number
    fill: np.ndarray
    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        weights: np.ndarray,
        columns: np.ndarray,
        schema: Schema,
        impute: bool,
        standardize: bool,
    ) -> Self:
        codes = [_common_codes(X[:, j], weights) if j in schema.levels else [-1] for j in columns]
        source, level = np.repeat(columns, [len(c) for c in codes]), np.concatenate(codes)
        fill, centre, factor = (np.full(len(source), value) for value in (np.nan, 0.0, 1.0))
        numbers = np.flatnonzero(level < 0)
        if standardize:
            mean, deviation = weighted_moments(_columns(X, source[numbers]), weights)
            fill[numbers] = centre[numbers] = mean
            factor[numbers] = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0)
        elif impute:
            fill[numbers] = (weights @ X)[source[numbers]] / weights.sum()
            gappy = numbers[np.isnan(fill[numbers])]
            fill[gappy] = weighted_moments(X[:, source[gappy]], weights)[0]
        return cls(source, level, fill, centre, factor)

    def apply(self, X: np.ndarray) -> np.ndarray:
        inputs = _columns(X, self.source)
        if (one_hot := self.level >= 0).any():
            inputs[:, one_hot] = inputs[:, one_hot] == self.level[one_hot]
        if (gaps := np.isnan(inputs)).any():
            np.copyto(inputs, self.fill, where=gaps)
        if self.centre.any() or (self.factor != 1).any():
            inputs -= self.centre
            inputs *= self.factor
        return inputs


def _columns(X: np.ndarray, which: np.ndarray) -> np.ndarray:
    return X.copy() if np.array_equal(which, np.arange(X.shape[1])) else X.take(which, axis=1)


def weighted_moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, gaps aside. A constant's is exactly zero."""
    present = ~np.isnan(values)
    origin = np.nan_to_num(np.fmin.reduce(values, axis=0, initial=np.nan))
    steps = np.where(present, values - origin, 0.0)
    total = np.maximum(np.einsum("i,ij->j", weights, present), np.finfo(float).tiny)
    mean = np.einsum("i,ij->j", weights, steps) / total
    squares = np.einsum("i,ij->j", weights, np.where(present, steps - mean, 0.0) ** 2)
    return origin + mean, np.sqrt(squares / total)


def _common_codes(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.bincount(codes.astype(np.intp), weights)
    return np.sort(np.argsort(-totals, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(totals))])
