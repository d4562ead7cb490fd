"""How results change with the number of members."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bagwise.ensemble.bags import member_seeds
from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.voting import Tally
from bagwise.errors import BagwiseError

_CURVES = pd.Index(["error", "loss", "coverage", "prediction_variance"])
_FIRST_TEXTBOOK_SIZE = 10


class Sufficiency(NamedTuple):
    enough: bool
    excess: float  # the share by which the loss exceeds that of endlessly many members
    needed: int  # members that bring the excess under the model's `tol`


def oob_curve(model: Ensemble, X: Any, y: Any) -> pd.DataFrame:
    """The OOB result of the first 1, 2, ..., B members: what a refit at each size would give.

    Returns
    -------
    DataFrame indexed by size
        error: the misclassification rate, or 1 - R². loss: Brier loss summed over classes, or mean
        squared error. coverage: the share of rows with an OOB vote, the only ones scored.
        prediction_variance: the variance between members, divided by the size.
    """
    matrix, target = model.encode_training(X, y)
    committee = model.committee_
    tally = Tally(len(matrix), committee.n_classes, model.hard, truth=target)
    history = committee.hear_out_of_bag(tally, matrix, model.effort).history()
    sizes = pd.RangeIndex(1, len(committee) + 1, name="size")
    error, variance = history["error"], history["variance"]
    if not committee.n_classes:
        with np.errstate(divide="ignore", invalid="ignore"):
            error = error / history["target_variance"]
    # Until some row has heard two members, the first variance that can be measured stands in.
    measured = np.flatnonzero(~np.isnan(variance))
    if len(measured):
        variance[: measured[0]] = variance[measured[0]]
    curves = np.array([error, history["loss"], history["coverage"], variance / sizes.to_numpy()])
    return pd.DataFrame(curves.T, sizes, _CURVES.copy(), copy=False)


def oob_share(model: Ensemble) -> tuple[float, float]:
    """The share of rows left out of a bag: observed, and expected ((1 - 1/n)^n by default)."""
    committee = model.require_fitted()
    seeds = member_seeds(committee.entropy, len(committee))
    observed = np.mean([np.mean(committee.bags.draw(row[None]).counts == 0) for row in seeds])
    return float(observed), committee.bags.expected_share()


def enough_members(model: Ensemble) -> Sufficiency:
    """Whether more members could still lower the loss by the model's `tol`."""
    size = len(model.require_fitted())
    if not hasattr(model, "removable_loss_"):
        raise BagwiseError("enough_members needs OOB votes. Fit the model with oob_score=True.")
    needed = model.removable_loss_ / model.tol
    # Too few members cannot tell how many are needed, only that there should be more.
    needed = max(math.ceil(needed), 1) if math.isfinite(needed) else max(4 * size, 100)
    return Sufficiency(size >= needed, model.removable_loss_ / size, needed)


def textbook_variance(model: Ensemble, X: Any) -> float:
    """The variance, over sizes 10..B, of the prediction at the mean row (modes for categories).

    It follows one running mean, so it depends on the seed; `prediction_variance` does not.
    For classes it is summed over their shares.
    """
    matrix, committee = model.encode(X), model.committee_
    if len(committee) <= _FIRST_TEXTBOOK_SIZE:
        return np.nan
    vectors = committee.vectors(typical_row(model, matrix)[None], model.hard, model.effort)[:, 0]
    weights = committee.weights[:, None]
    running = np.cumsum(weights * (vectors - vectors[0]), axis=0) / np.cumsum(weights, axis=0)
    return float(running[_FIRST_TEXTBOOK_SIZE - 1 :].var(axis=0).sum())


def typical_row(model: Ensemble, matrix: np.ndarray) -> np.ndarray:
    """Each column's mean, or its commonest level."""
    row = pd.DataFrame(matrix, copy=False).mean().to_numpy(copy=True)
    for j in model.schema_.levels:
        counts = np.bincount(matrix[:, j].astype(np.intp))
        row[j] = 1 + counts[1:].argmax() if len(counts) > 1 else 0
    return row
