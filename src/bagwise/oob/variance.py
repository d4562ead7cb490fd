"""Where the variance goes: Var(mean of B members) = ρσ² + (1 - ρ)σ²/B."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from bagwise.ensemble.bags import row_units
from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.parallel import Work
from bagwise.ensemble.tasks import Classifier
from bagwise.errors import BagwiseError
from bagwise.oob.holdout import indexable_rows

_PROBE_ROWS = 300
_MIN_UNITS = 10


class VarianceLaw(NamedTuple):
    rho: float  # the correlation between two members' predictions at one x, over training sets
    sigma2: float  # one member's variance at one x
    n_train: int  # the size of the training sets that both describe
    curve: pd.DataFrame  # by size: the `law`, and the variance `measured` on separate fits


def variance_law(
    model: Ensemble,
    X: Any,
    y: Any,
    groups: Any = None,
    repeats: int | None = None,
    max_rows: int = 4_000,
) -> VarianceLaw:
    """Estimate ρ and σ² from pairs of small ensembles fitted to disjoint halves of the rows.

    Some rows are set aside to predict at, and at most `max_rows` are fitted to. `repeats` pairs
    give the estimates, and half as many again the measured curve. For classes, variances are
    summed over their shares.
    """
    committee = model.require_fitted()
    size, default_repeats = (20, 10) if committee.members.work is Work.KERNELS else (5, 4)
    repeats = repeats or default_repeats
    if repeats < 1 or max_rows < 4:
        raise BagwiseError("repeats must be at least 1, and max_rows at least 4.")
    X, y = indexable_rows(X, y)
    units = row_units(len(y), groups, model.block_size)
    units = np.arange(len(y)) if units is None else units
    if units.max() + 1 < _MIN_UNITS:
        raise BagwiseError(f"The variance law needs at least {_MIN_UNITS} rows or groups.")
    small = clone(model).set_params(n_estimators=size, oob_score=False, warm_start=False, verbose=0)
    if isinstance(model.max_samples, Integral):
        small.set_params(max_samples=model.max_samples / len(y))
    generator = np.random.default_rng(committee.entropy)

    within, between, n_train = [], [], []
    for _ in range(repeats + max(repeats // 2, 1)):
        probes, *halves = _deal(units, max_rows, generator)
        pair = []
        for rows in halves:
            small.set_params(random_state=int(generator.integers(2**31)))
            own_groups = None if groups is None else units[rows]
            small.fit(_safe_indexing(X, rows), y[rows], groups=own_groups)
            pair.append(_member_predictions(small, model, _safe_indexing(X, probes)))
            n_train.append(len(rows))
        within.append(np.var(pair, axis=1, ddof=1).sum(axis=-1).mean())
        gaps = np.cumsum(pair[0] - pair[1], axis=0) / np.arange(1, size + 1)[:, None, None]
        between.append(np.square(gaps).sum(axis=-1).mean(axis=1) / 2)

    own = float(np.mean(within[:repeats]))
    shared = max(float(np.mean(between[:repeats], axis=0)[-1]) - own / size, 0.0)
    sizes = pd.RangeIndex(1, size + 1, name="size")
    curve = {"law": shared + own / sizes.to_numpy(), "measured": np.mean(between[repeats:], axis=0)}
    rho = shared / (shared + own) if shared + own > 0 else np.nan
    return VarianceLaw(rho, shared + own, round(np.mean(n_train)), pd.DataFrame(curve, sizes))


def _deal(units: np.ndarray, max_rows: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Rows to predict at and two halves to fit to; no unit is in two of the three."""
    n_units = units.max() + 1
    lots = generator.permutation(n_units)[units]
    n_probes = int(np.clip(_PROBE_ROWS * n_units / len(units), 2, n_units // 5))
    n_half = int(np.clip(max_rows / 2 * n_units / len(units), 2, (n_units - n_probes) // 2))
    hand = np.searchsorted(n_probes + n_half * np.arange(3), lots, side="right")
    hands = [np.flatnonzero(hand == k) for k in range(3)]
    caps = (_PROBE_ROWS, max_rows // 2, max_rows // 2)  # large groups can overfill a hand
    return [
        np.sort(generator.permutation(rows)[:cap]) for rows, cap in zip(hands, caps, strict=True)
    ]


def _member_predictions(small: Ensemble, model: Ensemble, X: Any) -> np.ndarray:
    """(members, rows, outputs), with the whole model's classes, since a half may lack some."""
    vectors = small.committee_.vectors(small.encode(X), small.hard, small.effort)
    if not isinstance(small, Classifier):
        return vectors
    widened = np.zeros((*vectors.shape[:2], model.committee_.n_classes))
    widened[..., model.encode_target(small.classes_).astype(np.intp)] = vectors
    return widened
