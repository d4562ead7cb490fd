"""The usual metrics of held-out votes, each with a 95% confidence interval.

Every metric is a function of sums over rows. Leaving out one independent unit at a time (a row, a
group or a block of time) gives its jackknife standard error without touching the rows again.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.utils.validation import column_or_1d

from bagwise.ensemble.voting import Votes, row_losses
from bagwise.errors import BagwiseError

CONFIDENCE = 0.95
MAX_UNITS = 1000  # more are merged at random, which keeps them independent and bounds the cost


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


def score_votes(
    votes: Votes, y: ArrayLike, classes: ArrayLike | None = None, units: ArrayLike | None = None
) -> dict[str, Estimate]:
    """The task's metrics over the rows that have a vote.

    `classes` is the model's `classes_`, or None for regression. Rows that share a label in `units`
    are resampled together: pass the groups, or `time_blocks`, where rows are not independent.
    `error` is the misclassification rate, or 1 - R².
    """
    _check_classes(votes, classes)
    found = [_metrics(_Rows(y, classes, each, votes.count > 0), votes) for each in _ways(units)]
    return {name: _widest([metrics[name] for metrics in found]) for name in found[0]}


def _metrics(rows: "_Rows", votes: Votes) -> dict[str, Estimate]:
    error = rows.error(votes)
    if rows.is_regression:
        return {
            "error": (unexplained := _positive(error)),
            "rmse": _positive(np.sqrt(rows.mean(rows.losses(votes)))),
            "mae": _positive(rows.mean(np.abs(rows.y - votes.mean[rows.heard, 0]))),
            "r2": _complement(unexplained),
        }
    labels, counts = np.unique(rows.y, return_counts=True)
    recall, f1, auc = np.mean([rows.one_against_rest(votes, k) for k in labels], axis=0)
    # A perfect score has no spread to learn the rows' dependence from, so the labels' stands in.
    effective = _effective_rows(rows.mean(rows.y == labels[counts.argmax()]), rows.n_independent)
    effective = float(np.clip(effective, rows.n_independent, len(rows.y)))
    rarest = effective * counts.min() / len(rows.y)
    return {
        "error": (wrong := _share(error, effective)),
        "accuracy": _complement(wrong),
        "brier": _positive(rows.mean(rows.losses(votes))),
        "balanced_accuracy": _share(recall, rarest),
        "f1": _share(f1, rarest),
        "auc": _share(auc, rarest),
    }


def compare_votes(
    first: Votes,
    second: Votes,
    y: ArrayLike,
    classes: ArrayLike | None = None,
    units: ArrayLike | None = None,
) -> Estimate:
    """The error of `first` minus that of `second`, paired on the rows where both have a vote."""
    _check_classes(first, classes)
    _check_classes(second, classes)
    if len(first.count) != len(second.count):
        raise BagwiseError("Only votes on the same rows can be compared.")
    heard = (first.count > 0) & (second.count > 0)
    ways = (_Rows(y, classes, each, heard) for each in _ways(units))
    return _widest([_symmetric(rows.error(first) - rows.error(second)) for rows in ways])


def error_and_loss(votes: Votes, y: ArrayLike, classes: ArrayLike | None) -> tuple[float, float]:
    """The error, and the mean squared error or Brier loss: all that ranking models takes."""
    rows = _Rows(y, classes, None, votes.count > 0)
    return float(rows.error(votes)[0]), float(rows.losses(votes).mean())


def baseline_votes(y_train: ArrayLike, n_rows: int, classes: ArrayLike | None = None) -> Votes:
    """Votes that ignore the inputs: the training mean, or the training classes' shares."""
    if classes is None:
        constant = np.array([np.mean(np.asarray(y_train, dtype=float))])
    else:
        index = class_index(flat_target(y_train), classes)
        if (index < 0).any():
            raise BagwiseError("y_train has labels that are not in classes. List them all.")
        constant = np.bincount(index, minlength=np.size(classes)) / len(index)
    return Votes(
        mean=np.broadcast_to(constant, (n_rows, len(constant))),
        variance=np.zeros(n_rows),
        count=np.ones(n_rows, dtype=int),
        winner=np.full(n_rows, constant.argmax()),
    )


def time_blocks(n_rows: int) -> np.ndarray:
    """Units for rows in time order: a few long blocks, so that neighbours stay together."""
    n_blocks = int(np.clip(n_rows ** (1 / 3), 5, 20))
    return np.arange(n_rows) * n_blocks // n_rows


def class_index(y: ArrayLike, classes: ArrayLike) -> np.ndarray:
    """Each label's position in `classes`; -1 for a class that the model never saw."""
    codes, labels = pd.factorize(np.asarray(y), use_na_sentinel=False)  # an Index of text is slow
    index = pd.Index(classes).get_indexer(pd.Index(labels))
    if (index < 0).any():
        _check_unseen(labels[index < 0].tolist(), np.asarray(classes).tolist())
    return index[codes]


def flat_target(y: ArrayLike) -> np.ndarray:
    """y as a vector. Like `fit`, this takes a table of one column."""
    return column_or_1d(np.asarray(y))


def _check_classes(votes: Votes, classes: ArrayLike | None) -> None:
    if votes.mean.shape[1] != (1 if classes is None else np.size(classes)):
        raise BagwiseError(
            "classes does not match the votes. Pass the classifier's classes_, "
            "or None for regression."
        )


def _check_unseen(labels: list[Any], classes: list[Any]) -> None:
    """A label may be new, but one of another type could never match a class."""
    kinds = set(map(_kind, classes))
    for label in labels:
        if pd.isna(label):
            raise BagwiseError("y has missing labels. Drop those rows from y and the votes.")
        if _kind(label) not in kinds:
            raise BagwiseError(
                f"y has {_kind(label)} labels such as {label!r}, but classes has "
                f"{_kind(classes[0])} labels such as {classes[0]!r}. Convert y to the type that "
                "the model was fitted on."
            )


def _kind(label: Any) -> str:
    kind = pd.api.types.infer_dtype([label])
    return "numeric" if kind in ("integer", "floating", "decimal") else kind


class _Rows:
    """The scored rows. A statistic is an array: on all of them, then without each unit in turn."""

    def __init__(
        self, y: ArrayLike, classes: ArrayLike | None, units: ArrayLike | None, heard: np.ndarray
    ) -> None:
        y = flat_target(y)
        if len(y) != len(heard):
            raise BagwiseError(f"There are {len(y)} targets for {len(heard)} rows of votes.")
        if units is not None and np.shape(units) != y.shape:
            raise BagwiseError(f"units needs one label for each of the {len(y)} rows.")
        if not heard.any():
            raise BagwiseError(
                "No row has a held-out vote, so there is nothing to score. "
                "Use more members, or smaller bags, blocks or gaps."
            )
        self.heard = heard
        self.is_regression = classes is None
        self.y = (y.astype(float) if classes is None else class_index(y, classes))[heard]
        unit = (
            np.arange(len(self.y)) if units is None else pd.factorize(np.asarray(units)[heard])[0]
        )
        self.n_independent = unit.max() + 1
        self.unit = np.random.default_rng(0).permutation(self.n_independent)[unit] % MAX_UNITS
        self.count = self.total(np.ones(len(self.y)))

    def total(self, values: np.ndarray) -> np.ndarray:
        by_unit = np.bincount(self.unit, weights=values)
        # Subtracting an extreme unit from the whole sum would lose the others to rounding.
        before, after = np.cumsum(by_unit)[:-1], np.cumsum(by_unit[::-1])[-2::-1]
        return np.append(by_unit.sum(), np.append(0, before) + np.append(after, 0))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.total(values), self.count)

    def losses(self, votes: Votes) -> np.ndarray:
        votes = votes.of_rows(self.heard)
        if self.is_regression:
            return row_losses(votes, self.y, 0)
        shares = np.pad(votes.mean, ((0, 0), (0, 1)))  # an unseen class, -1, had a share of zero
        return row_losses(votes._replace(mean=shares), self.y, shares.shape[1])

    def error(self, votes: Votes) -> np.ndarray:
        if not self.is_regression:
            return self.mean(votes.winner[self.heard] != self.y)
        centred = self.y - np.median(self.y)
        variance = self.mean(centred**2) - self.mean(centred) ** 2
        return _ratio(self.mean(self.losses(votes)), variance)

    def one_against_rest(self, votes: Votes, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Recall, F1 and the area under the ROC curve of class k."""
        actual, chosen = self.y == k, votes.winner[self.heard] == k
        hits, n_actual = self.total(actual & chosen), self.total(actual)
        share = votes.mean[self.heard, k] if k >= 0 else np.zeros(len(actual))
        # The area is the mean share of the other side that a row outranks, from either side.
        levels, level = np.unique(share, return_inverse=True)
        counts = np.bincount(2 * level + actual, minlength=2 * len(levels)).reshape(-1, 2)
        below = (counts.cumsum(axis=0) - counts / 2)[level, 1 - actual]  # a tie counts half
        n_others = self.count - n_actual
        from_class = _ratio(self.total(below * actual), n_actual * n_others[0])
        from_others = 1 - _ratio(self.total(below * ~actual), n_others * n_actual[0])
        statistics = (
            _ratio(hits, n_actual),
            _ratio(2 * hits, n_actual + self.total(chosen)),
            from_class + from_others - from_class[0],
        )
        # Leaving out the only unit that holds the class tells nothing about it.
        recall, f1, auc = (np.where(n_actual > 0, s, s[0]) for s in statistics)
        return recall, f1, np.where(n_others > 0, auc, auc[0])


def _ways(units: ArrayLike | None) -> list[ArrayLike | None]:
    """A few units can agree by luck, so an interval is never narrower than single rows give."""
    return [None] if units is None else [units, None]


def _widest(estimates: list[Estimate]) -> Estimate:
    values, lowers, uppers = np.transpose(estimates)
    return Estimate(float(values[-1]), float(lowers.min()), float(uppers.max()))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


def _jackknife(statistic: np.ndarray) -> tuple[float, float, float]:
    """The value, its standard error, and the t quantile for that many units."""
    freedom = len(statistic) - 2
    error = np.sqrt(freedom * statistic[1:].var())
    return float(statistic[0]), float(error), float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def _symmetric(statistic: np.ndarray) -> Estimate:
    value, error, t = _jackknife(statistic)
    return Estimate(value, value - t * error, value + t * error)


def _positive(statistic: np.ndarray) -> Estimate:
    """An interval on the log scale, since a mean of losses is skewed upward."""
    value, error, t = _jackknife(statistic)
    with np.errstate(over="ignore"):  # one extreme row can leave it unbounded
        factor = float(np.exp(t * error / value)) if value > 0 else 1.0
    return Estimate(value, value / factor, value * factor)


def _effective_rows(share: np.ndarray, otherwise: float) -> float:
    """How many independent rows would give this share its standard error."""
    value, error, _ = _jackknife(share)
    return value * (1 - value) / error**2 if 0 < value < 1 and error > 0 else otherwise


def _share(statistic: np.ndarray, n_if_constant: float) -> Estimate:
    """Wilson's interval, for the effective number of rows."""
    value, _, t = _jackknife(statistic)
    spread, pull = max(value * (1 - value), 0), t**2 / _effective_rows(statistic, n_if_constant)
    centre = (value + pull / 2) / (1 + pull)
    half = float(np.sqrt(pull * spread + pull**2 / 4)) / (1 + pull)
    return Estimate(value, max(centre - half, 0.0), min(centre + half, 1.0))


def _complement(estimate: Estimate) -> Estimate:
    return Estimate(1 - estimate.value, 1 - estimate.upper, 1 - estimate.lower)
