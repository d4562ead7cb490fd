"""Bootstrap standard errors of a bagged linear or logistic model's coefficients."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.design import MAX_LEVELS
from bagwise.ensemble.learner_members import Learner, Learners
from bagwise.ensemble.parallel import single_threaded
from bagwise.errors import BagwiseError
from bagwise.oob.curve import typical_row


def is_linear(model: Ensemble) -> bool:
    members = model.require_fitted().members
    return isinstance(members, Learners) and any(map(_is_linear, members.learners))


def coefficients(model: Ensemble, X: Any, level: float = 0.95) -> pd.DataFrame:
    """Each term's mean over the members, their standard deviation, and a percentile interval.

    A number's coefficient is per unit of its column, whatever scaling the members use. A level's
    is its contrast with the column's commonest level. For classes they are log-odds: of the second
    class against the first, or of each class against the mean of all.
    """
    matrix, members = model.encode(X), model.committee_.members
    if not isinstance(members, Learners) or not is_linear(model):
        raise BagwiseError("coefficients needs linear or logistic members.")
    if not 0 < level < 1:
        raise BagwiseError(f"level must lie between 0 and 1, such as 0.95; got {level}.")
    origin = np.nan_to_num(typical_row(model, matrix))
    names, columns, probes, steps = _probes(model, matrix, origin)
    numeric = np.array([j not in model.schema_.levels for j in columns], bool)
    samples = []
    for learner in members.learners:
        if _is_linear(learner) and (scores := _scores(learner, members, probes)) is not None:
            slopes = (scores[1:] - scores[0]) / steps[:, None]
            intercept = scores[0] - origin[columns[numeric]] @ slopes[numeric]
            if learner.design:  # a level that the bag lacked has no estimate
                seen = set(zip(learner.design.source, learner.design.level, strict=True))
                for term in np.flatnonzero(~numeric):
                    if (columns[term], probes[term + 1, columns[term]]) not in seen:
                        slopes[term] = np.nan
            samples.append(np.vstack([intercept, slopes]).T.ravel())
    names = ["(intercept)", *names]
    if members.n_classes > 2:
        names = [f"{label}: {name}" for label in vars(model)["classes_"] for name in names]
    table = pd.DataFrame(samples, columns=pd.Index(names, name="term"), dtype=float)
    lower, upper = table.quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy()
    return pd.DataFrame(
        {"coefficient": table.mean(), "se": table.std(), "lower": lower, "upper": upper}
    )


def _is_linear(learner: Learner) -> bool:
    """A linear model, after nothing but scaling and imputing."""
    estimator = learner.estimator
    *earlier, final = (
        [s for _, s in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    affine = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "SimpleImputer")
    return (
        all(type(step).__name__ in affine for step in earlier)
        and type(final).__module__.startswith("sklearn.linear_model")
        and not hasattr(final, "_base_loss")  # Poisson and its kin predict through a link
        and hasattr(final, "coef_")
    )


def _probes(
    model: Ensemble, matrix: np.ndarray, origin: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Terms' names, their columns, the origin and a row per term that moves it, and the steps."""
    schema, terms = model.schema_, []
    deviations = pd.DataFrame(matrix, copy=False).std().fillna(0).to_numpy()
    for j, label in enumerate(schema.labels):
        if j in schema.levels:
            counts = np.bincount(matrix[:, j].astype(np.intp))
            common = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
            terms += [
                (f"{label} = {schema.levels[j][code - 1]}", j, code, 1.0)
                for code in common
                if counts[code] and code not in (0, origin[j])
            ]
        else:
            moved = origin[j] + (deviations[j] or max(abs(origin[j]), 1.0))
            terms.append((str(label), j, moved, moved - origin[j]))
    probes = np.tile(origin, (len(terms) + 1, 1))
    for probe, (_, j, value, _) in zip(probes[1:], terms, strict=True):
        probe[j] = value
    columns, steps = np.array([t[1] for t in terms], np.intp), np.array([t[3] for t in terms])
    return [term[0] for term in terms], columns, probes, steps


def _scores(learner: Learner, members: Learners, probes: np.ndarray) -> np.ndarray | None:
    """(probes, outputs) linear scores; None if the member's bag lacked a class."""
    inputs = learner.inputs(probes, members.schema)
    with single_threaded():
        if not members.n_classes:
            return learner.ask(inputs, 0)[0][:, None]
        if len(learner.estimator.classes_) < members.n_classes:
            return None
        scores = learner.estimator.decision_function(inputs)
    return scores[:, None] if scores.ndim == 1 else scores - scores.mean(axis=1, keepdims=True)
