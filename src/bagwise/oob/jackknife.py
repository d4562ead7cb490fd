"""The standard error of a prediction: the infinitesimal jackknife (Wager, Hastie, Efron 2014)."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from bagwise.ensemble.bags import Bags, member_seeds
from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.learner_members import single_threaded
from bagwise.ensemble.limits import check_memory
from bagwise.ensemble.parallel import stretches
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
    batches = stretches(len(seeds), max(_CELLS // bags.sizes.sum(), 1))
    for first, second in combinations_with_replacement(batches, 2):
        counts, others = (bags.unit_counts(seeds[batch]).astype(float) for batch in (first, second))
        gram[first, second] = counts @ others.T  # whole numbers, so exact in any order
        gram[second, first] = gram[first, second].T
    return gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()


def _deviations(model: Ensemble, matrix: np.ndarray) -> np.ndarray:
    """(members, rows): each member's weighted distance from the ensemble's prediction."""
    committee = model.committee_
    vectors = committee.vectors(matrix, model.hard, model.effort)
    weights = committee.weights[:, None, None] / committee.weights.mean()
    vectors = vectors - vectors[0] if not committee.n_classes else vectors
    mean = np.mean(weights * vectors, axis=0)
    return (weights * (vectors - mean))[:, np.arange(len(matrix)), mean.argmax(axis=1)]
