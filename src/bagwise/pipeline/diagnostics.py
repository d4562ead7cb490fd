"""The parts of a model's evaluation that go beyond its scores."""

import copy
from typing import Any, Literal

import numpy as np
import pandas as pd

from bagwise.ensemble.voting import Votes
from bagwise.oob.coefficients import coefficients, is_linear
from bagwise.oob.curve import enough_members, oob_curve, oob_share, textbook_variance
from bagwise.oob.holdout import sample_rows
from bagwise.oob.jackknife import prediction_se
from bagwise.oob.scores import class_index
from bagwise.oob.variance import variance_law
from bagwise.pipeline.params import Params
from bagwise.pipeline.prepare import Prepared
from bagwise.report import results
from bagwise.report.results import as_table

SAMPLE_ROWS = 1000
CALIBRATION_BINS = 10
USABLE_ENOUGH = 0.9  # below this share, the rows that have a standard error are not typical
MOST_WILD = 10  # rows, and never over a tenth of all
NEARLY_ALL = 0.9  # of a sum of squares
WILD_GAP = 20  # how many times wider than the tail's own steps the gap to a wild row is
TAIL = 10  # rows that show how heavy the tail is


def of_ensemble(model: Any, data: Prepared, params: Params) -> results.Ensemble:
    observed, expected = oob_share(model)
    return results.Ensemble(
        curve=as_table(oob_curve(model, data.X, data.y), "size"),
        oob_share=observed,
        expected_oob_share=expected,
        textbook_variance=textbook_variance(model, data.X),
        sufficiency=results.Sufficiency(**enough_members(model)._asdict()),
        variance_law=_variance_law(model, data, params.evaluate.variance_repeats),
        jackknife=_jackknife(model, data, params.evaluate.jackknife_rows, params.seed),
        coefficients=as_table(coefficients(model, data.X), "term") if is_linear(model) else None,
    )


def _variance_law(model: Any, data: Prepared, repeats: int | None) -> results.VarianceLaw | None:
    if repeats == 0:
        return None
    try:
        law = variance_law(model, data.X, data.y, groups=data.groups, repeats=repeats)
    except ValueError as error:  # half of a small table can be too little for the learner
        print(f"  no variance law: {error}")
        return None
    return results.VarianceLaw.model_validate(
        law._asdict() | {"curve": as_table(law.curve, "size")}
    )


def _jackknife(model: Any, data: Prepared, n_rows: int, seed: int) -> results.Jackknife | None:
    if not n_rows or len(model.committee_) < 2:
        return None
    X = data.X if data.X_test is None else data.X_test
    errors = prediction_se(model, X.iloc[sample_rows(len(X), n_rows, seed)])
    usable = errors["se"].notna().mean()
    return results.Jackknife(
        rows=len(errors),
        usable=usable,
        median_se=errors["se"].median() if usable >= USABLE_ENOUGH else np.nan,
        members_needed=int(errors["members_needed"].quantile(USABLE_ENOUGH)),
    )


def of_votes(
    model: Any, votes: Votes, y: np.ndarray, classes: np.ndarray | None, level: float, seed: int
) -> results.ClassDiagnostics | results.RegressionDiagnostics:
    heard = np.flatnonzero(votes.count)
    if classes is None:
        heard = heard[sample_rows(len(heard), SAMPLE_ROWS, seed)]
    votes, y = votes.of_rows(heard), y[heard]
    if classes is None:
        lower, upper = model.interval_of(votes, level).T
        sample = {"actual": y, "predicted": votes.mean[:, 0], "lower": lower, "upper": upper}
        return results.RegressionDiagnostics(sample=as_table(pd.DataFrame(sample)))
    actual = class_index(y, classes)
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (actual, votes.winner), 1)
    shown = np.ones_like(actual) if len(classes) == 2 else votes.winner
    share = votes.mean[np.arange(len(actual)), shown]
    bins = np.minimum(share * CALIBRATION_BINS // 1, CALIBRATION_BINS - 1)
    binned = pd.DataFrame({"predicted": share, "observed": actual == shown}).groupby(bins)
    return results.ClassDiagnostics(
        confusion=confusion.tolist(), calibration=as_table(binned.mean().assign(rows=binned.size()))
    )


def wild_rows(data: Prepared, predicted: np.ndarray) -> results.WildRows:
    """`predicted` covers the training rows, then the test rows; NaN where there is no vote."""
    y = np.asarray(pd.concat([data.y, data.y_test]))
    of: Literal["spread", "error"] = "spread"
    rows, share = standing_apart(np.abs(y - np.median(y)))
    if not len(rows):
        misses = np.abs(y - predicted)
        of, (rows, share) = "error", standing_apart(misses)
        if len(rows) and misses[rows[0]] < y.std():  # the slips of a nearly perfect model
            rows, share = rows[:0], 0.0

    lines = np.concatenate([part.lines for part in data.places])

    def named(row: int) -> results.WildRow:
        place = f"{data.places[row >= len(data.y)].prefix} {lines[row]}"
        return results.WildRow(place=place, actual=y[row], predicted=predicted[row])

    others = np.delete(y, rows)
    found = list(map(named, rows.tolist()))
    return results.WildRows(of=of, rows=found, share=share, low=others.min(), high=others.max())


def standing_apart(sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """The few rows that dwarf all others, largest first, and their share of the sum of squares.

    The top of a skewed sample can hold as much, but its tail climbs there by steps. So the gap
    under these rows is measured against the ratio that the next `TAIL` rows span.
    """
    rows = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    top = sizes[rows]
    for k in range(min(MOST_WILD, len(sizes) // 10, len(top) - TAIL), 0, -1):
        if top[k - 1] / top[k] >= WILD_GAP * top[k] / top[k + TAIL - 1]:
            squares = (top / top[0]) ** 2
            if (share := squares[:k].sum() / squares.sum()) >= NEARLY_ALL:
                return rows[:k], float(share)
    return rows[:0], 0.0


def recalibrated(model: Any, votes: Votes, y: np.ndarray) -> Any:
    """A copy that shares the members, so the model keeps its own calibration."""
    twin = copy.copy(model)
    twin.calibrate(votes, y)
    return twin


def covered(model: Any, votes: Votes, y: np.ndarray, level: float) -> dict[str, Any]:
    """How many rows have a vote, the share inside their interval or set, and its mean size."""
    heard = np.flatnonzero(votes.count)
    votes, y = votes.of_rows(heard), y[heard]
    if hasattr(model, "classes_"):
        sets, actual = model.set_of(votes, level), class_index(y, model.classes_)
        inside, size = sets[np.arange(len(y)), actual] & (actual >= 0), sets.sum(axis=1)
    else:
        lower, upper = model.interval_of(votes, level).T
        inside, size = (lower <= y) & (y <= upper), upper - lower
    return {"rows": len(y), "covered": inside.mean(), "size": size.mean()}
