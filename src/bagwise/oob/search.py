"""Tune by OOB loss: one fit per candidate, and no folds."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from bagwise.ensemble.core import Ensemble, entropy_of
from bagwise.ensemble.voting import row_losses
from bagwise.errors import BagwiseError


class Search(NamedTuple):
    best_params: dict[str, Any]
    best_model: Ensemble  # fitted; its OOB score is the best of several, so a little flattering
    candidates: pd.DataFrame  # in the order of itertools.product: the params, loss and error


def oob_search(
    model: Ensemble,
    grid: Mapping[str, Sequence[Any]],
    X: Any,
    y: Any,
    groups: Any = None,
    sample_weight: Any = None,
) -> Search:
    """Fit every combination in the grid to the same bags, and keep the one with the least loss."""
    if not isinstance(grid, Mapping):
        raise BagwiseError("grid must be one mapping of each parameter to its values.")
    for name, values in grid.items():
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise BagwiseError(f"Give {name} a list of values to try, not {values!r}.")
    template = clone(model).set_params(oob_score=True, warm_start=False)
    if template.random_state is None:
        template.set_params(random_state=entropy_of(None))
    rows, best = [], None
    for values in product(*grid.values()):
        params = dict(zip(grid, values, strict=True))
        candidate = clone(template).set_params(**params).fit(X, y, sample_weight, groups)
        votes, n_classes = candidate.oob_votes_, candidate.committee_.n_classes
        losses = row_losses(votes, candidate.encode_target(y), n_classes)
        loss = float(np.nanmean(losses)) if votes.count.any() else np.nan
        rows.append({**params, "loss": loss, "error": 1 - candidate.oob_score_})
        if best is None or loss < best[0] or np.isnan(best[0]):
            best = (loss, params, candidate)
        del candidate  # so that at most two models are in memory
    assert best is not None
    if np.isnan(best[0]):
        raise BagwiseError(
            "No candidate has an out-of-bag vote, so none can be chosen. "
            "Use more members, or smaller bags, blocks or gaps."
        )
    table = pd.DataFrame(rows, dtype=object).astype({"loss": float, "error": float})
    return Search(best[1], best[2], table)
