"""Held-out votes for models that have no out-of-bag rows, or whose rows are in time order."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, check_random_state, indexable
from sklearn.utils.validation import _num_samples

from bagwise.ensemble.bags import row_units
from bagwise.ensemble.voting import Votes
from bagwise.errors import BagwiseError
from bagwise.oob.scores import baseline_votes, class_index, flat_target
from bagwise.tables.split import last_rows

Split = tuple[np.ndarray, np.ndarray]  # positions of the training rows and of the held-out rows


def shuffled_folds(
    n_rows: int,
    n_folds: int = 10,
    groups: ArrayLike | None = None,
    gap: int = 0,
    random_state: int | None = None,
) -> Iterator[Split]:
    """Hold out every row once, and each group whole. Rows within `gap` of a fold do not train."""
    if n_folds < 2:
        raise BagwiseError("n_folds must be at least 2.")
    unit = row_units(n_rows, groups, None)
    unit = np.arange(n_rows) if unit is None else unit
    n_units = unit.max() + 1
    if n_units < 2:
        raise BagwiseError("Cross-validation needs at least two rows, groups or blocks.")
    order = check_random_state(random_state).permutation(n_units)  # as KFold(shuffle=True) does
    for units in np.array_split(order, min(n_folds, n_units)):
        held_out = np.isin(unit, units)
        yield np.flatnonzero(~maximum_filter1d(held_out, 2 * gap + 1)), np.flatnonzero(held_out)


def forward_folds(
    n_rows: int, n_folds: int = 10, groups: ArrayLike | None = None, gap: int = 0
) -> Iterator[Split]:
    """Cut the later half of time-ordered rows into folds; each trains on all that came before."""
    edges = np.unique(np.linspace(n_rows // 2, n_rows, n_folds + 1).astype(int))
    units = row_units(n_rows, groups, None)
    for start, stop in pairwise(edges):
        yield _forward(start, stop, units, gap)


def last_fifth(n_rows: int, groups: ArrayLike | None = None, gap: int = 0) -> Split:
    """Train on the first four fifths of time-ordered rows and hold out the rest."""
    return _forward(n_rows - round(n_rows / 5), n_rows, row_units(n_rows, groups, None), gap)


def _forward(start: int, stop: int, units: np.ndarray | None, gap: int) -> Split:
    """A later row is not scored if its group also has earlier rows.

    Where most groups run through time, such as shops observed every day, that would leave little
    to score: the task is then to forecast known groups, and time alone divides the rows.
    """
    train, held_out = last_rows(stop, (stop - start) / stop, units)
    if 2 * len(held_out) < stop - start:
        held_out = np.arange(start, stop)
    return train[train < start - gap], held_out


def held_out_votes(
    model: Any, X: Any, y: ArrayLike, splits: Iterable[Split], groups: ArrayLike | None = None
) -> Votes:
    """Fit a copy of `model` on each split's training rows and gather its votes on the others.

    Class shares are in the sorted order of all of `y`'s labels. A row never held out has no vote.
    """
    X, y = indexable_rows(X, y)
    units = row_units(len(y), groups, None)
    classes = classes_of(y, is_classifier(model))
    gathered = no_votes(len(y), classes)
    for train, held_out in splits:
        if not len(train):
            raise BagwiseError("The gap leaves a fold no rows to train on. Lower `block_gap`.")
        if classes is not None and len(pd.unique(y[train])) == 1:  # nothing to tell apart
            place(gathered, held_out, baseline_votes(y[train], len(held_out), classes))
            continue
        member_groups = None if units is None else units[train]
        fitted = clone(model).fit(_safe_indexing(X, train), y[train], groups=member_groups)
        votes = fitted.votes(_safe_indexing(X, held_out))
        place(gathered, held_out, align_classes(votes, fitted, classes))
    return gathered


def indexable_rows(X: Any, y: ArrayLike) -> tuple[Any, np.ndarray]:
    """X and y in forms from which the same rows can be taken."""
    y = flat_target(y)
    if (n_rows := _num_samples(X)) != len(y):
        raise BagwiseError(f"X has {n_rows} rows and y has {len(y)}. They must match.")
    return indexable(X)[0], y


def classes_of(y: np.ndarray, classify: bool) -> np.ndarray | None:
    """The labels as a classifier orders them, or None for regression."""
    return np.sort(pd.unique(y)) if classify else None


def no_votes(n_rows: int, classes: np.ndarray | None) -> Votes:
    return Votes(
        mean=np.full((n_rows, 1 if classes is None else len(classes)), np.nan),
        variance=np.full(n_rows, np.nan),
        count=np.zeros(n_rows, dtype=int),
        winner=np.full(n_rows, 0 if classes is None else -1),
    )


def place(into: Votes, rows: np.ndarray, votes: Votes) -> Votes:
    for whole, part in zip(into, votes, strict=True):
        whole[rows] = part
    return into


def only_rows(votes: Votes, keep: np.ndarray) -> Votes:
    """The same votes, with the rows outside the mask `keep` unheard."""
    return votes._replace(count=votes.count * keep)


def align_classes(votes: Votes, model: Any, classes: np.ndarray | None) -> Votes:
    """Restate the votes of a model that saw only some of `classes`; the others get no share."""
    if classes is None:
        return votes
    position, heard = class_index(model.classes_, classes), votes.count > 0
    mean = np.zeros((len(heard), len(classes)))
    mean[:, position] = votes.mean
    mean[~heard] = np.nan
    return votes._replace(mean=mean, winner=np.where(heard, position[votes.winner], -1))


def sample_rows(n_rows: int, at_most: int, random_state: int | None) -> np.ndarray:
    """The positions of a random sample, in the rows' own order."""
    rng = np.random.default_rng(random_state)
    return np.sort(rng.choice(n_rows, min(n_rows, at_most), replace=False))
