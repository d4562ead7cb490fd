"""The standard error of a prediction: the infinitesimal jackknife (Wager, Hastie, Efron 2014)."""

from typing import Any

import numpy as np
import pandas as pd

from bagwise.ensemble.bags import Bags, member_seeds
from bagwise.ensemble.batches import stretches
from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.limits import check_memory
from bagwise.ensemble.parallel import single_threaded
from bagwise.errors import BagwiseError

_CELLS = 2**24  # members x rows held at once


def prediction_se(model: Ensemble, X: Any) -> pd.DataFrame:
    """How much each prediction (for classes, the top class's share) varies over training sets.

    Returns
    -------
    DataFrame with a row per row of X
        se: NaN where the bias-corrected variance is not positive. members_needed: about how many
        members bring its Monte Carlo noise under half its size.
    """
    matrix, committee = model.encode(X), model.committee_
    bags, size = committee.bags, len(committee)
    if model.fingerprint_ is None or size < 2 or not bags.leaves_rows_out:
        raise BagwiseError("prediction_se needs two or more members, fitted to bags of one table.")
    check_memory(8.0 * size**2, "prediction_se", "Use fewer members.")
    gram = _gram_of_counts(bags, member_seeds(committee.entropy, size))
    n_units, drawn = int(bags.sizes[bags.draws > 0].sum()), int(bags.draws.sum())
    # Without replacement, a unit's pull on the prediction is damped by the share left out.
    correction = 1.0 if bags.replace else (n_units - 1) * n_units / max(n_units - drawn, 1) ** 2
    variance, noise = np.empty((2, len(matrix)))
    for rows in stretches(len(matrix), max(_CELLS // size // max(committee.n_classes, 1), 1)):
        deviations = _deviations(model, matrix[rows])
        bias = np.trace(gram) * np.mean(deviations**2, axis=0) / size**2
        with single_threaded():
            raw = np.sum(deviations * (gram @ deviations), axis=0) / size**2
        variance[rows], noise[rows] = raw - bias, bias * np.sqrt(2 / min(n_units, size))
    usable = (variance > 0) | (noise == 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        needed = np.where(variance > noise, 2 * size * noise / variance, max(2 * size, n_units))
    return pd.DataFrame(
        {
            "se": np.sqrt(np.where(usable, variance * correction, np.nan)),
            "members_needed": np.ceil(np.where(noise == 0, size, needed)).astype(int),
        },
        index=X.index if isinstance(X, pd.DataFrame) else None,
    )


def _gram_of_counts(bags: Bags, seeds: np.ndarray) -> np.ndarray:
    """(members, members) products of the bags' counts, centred over members."""
    gram = np.empty((len(seeds), len(seeds)))
    batches = stretches(len(seeds), max(8 * _CELLS // bags.sizes.sum(), 1))  # a count is a byte
    for index, first in enumerate(batches):
        counts = _narrow_counts(bags, seeds[first])
        gram[first, first] = _products(counts, counts)
        for second in batches[index + 1 :]:
            gram[first, second] = _products(counts, _narrow_counts(bags, seeds[second]))
            gram[second, first] = gram[first, second].T
    return gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()


def _narrow_counts(bags: Bags, seeds: np.ndarray) -> np.ndarray:
    """(members, units) in the smallest type that holds them, so that few bags are drawn twice."""
    batches = stretches(len(seeds), max(_CELLS // 8 // bags.sizes.sum(), 1))
    drawn = (bags.unit_counts(seeds[batch]) for batch in batches)
    return np.concatenate([counts.astype(np.min_scalar_type(counts.max())) for counts in drawn])


def _products(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """counts @ others.T, a block of units at a time. Whole numbers sum exactly in any order."""
    total = np.zeros((len(counts), len(others)))
    for units in stretches(counts.shape[1], max(_CELLS // 8 // len(counts), 1)):
        block = counts[:, units].astype(float)
        total += block @ (block if others is counts else others[:, units].astype(float)).T
    return total


def _deviations(model: Ensemble, matrix: np.ndarray) -> np.ndarray:
    """(members, rows): each member's weighted distance from the ensemble's prediction."""
    committee = model.committee_
    vectors = committee.vectors(matrix, model.hard, model.effort)
    weights = committee.weights[:, None, None] / committee.weights.mean()
    vectors = vectors - vectors[0] if not committee.n_classes else vectors
    mean = np.mean(weights * vectors, axis=0)
    return (weights * (vectors - mean))[:, np.arange(len(matrix)), mean.argmax(axis=1)]
