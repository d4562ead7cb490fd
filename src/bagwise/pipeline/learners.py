"""Turn an entry under `models` into an estimator."""

from typing import Any

from bagwise.ensemble.estimators import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwise.errors import BagwiseError
from bagwise.pipeline.model_params import Ensemble, Model

CLASSES_ONLY = ("voting", "stratify", "class_weight")
CRITERIA = {True: {None, "gini", "entropy"}, False: {None, "squared_error"}}  # by `classify`


def build(spec: Model, classify: bool, **shared: Any) -> Any:
    """An unfitted estimator. A key that lists values takes the first of them."""
    _check_task(spec, classify)
    first = {key: values[0] for key, values in spec.grid().items()}
    spec = spec.model_copy(update=first)
    options = {key: resolve(key, value, classify) for key, value in spec.options().items()}
    settings = {
        key: resolve(key, value, classify)
        for key, value in spec.settings().items()
        if classify or key not in CLASSES_ONLY
    }
    if spec.method == "forest":
        forest = RandomForestClassifier if classify else RandomForestRegressor
        return forest(**options, **settings, **shared)
    if spec.method == "single":
        settings = {"n_estimators": 1, "bootstrap": False}
    bagging = BaggingClassifier if classify else BaggingRegressor
    learner = _learner(spec.learner, classify, options)
    return bagging(learner, standardize=spec.learner != "tree", **settings, **shared)


def estimator_key(spec: Model, key: str) -> str:
    """The name that `set_params` knows a key by."""
    return f"estimator__{key}" if spec.method != "forest" and key in spec.options() else key


def resolve(key: str, value: Any, classify: bool) -> Any:
    """Replace a null whose meaning depends on the task."""
    if value is not None:
        return value
    by_task = {
        "criterion": ("squared_error", "gini"),
        "max_features": (RandomForestRegressor().max_features, "sqrt"),
        "alpha": (0.0, 1.0),
    }
    return by_task[key][classify] if key in by_task else None


def _check_task(spec: Model, classify: bool) -> None:
    criteria = spec.grid().get("criterion", [getattr(spec, "criterion", None)])
    if wrong := [criterion for criterion in criteria if criterion not in CRITERIA[classify]]:
        task = "classification" if classify else "regression"
        raise BagwiseError(f"`criterion: {wrong[0]}` does not apply to {task}. Remove it.")
    if classify:
        return
    fix = "but the task is regression. Change it, or set `data.task: classification`."
    if spec.learner in ("logistic", "naive_bayes"):
        raise BagwiseError(f"`learner: {spec.learner}` predicts classes, {fix}")
    for key in CLASSES_ONLY:
        if isinstance(spec, Ensemble) and getattr(spec, key) != Ensemble.model_fields[key].default:
            raise BagwiseError(f"`{key}` applies to classes, {fix}")


def _learner(name: str, classify: bool, options: dict[str, Any]) -> Any:
    """Each branch imports its own module, since most runs need only one of them."""
    match name:
        case "tree":
            from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

            return (DecisionTreeClassifier if classify else DecisionTreeRegressor)(**options)
        case "linear" | "logistic":
            from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

            alpha = options["alpha"]
            if classify:
                return LogisticRegression(C=1 / alpha if alpha else float("inf"), max_iter=1000)
            return Ridge(alpha) if alpha else LinearRegression()
        case "naive_bayes":
            from sklearn.naive_bayes import GaussianNB

            return GaussianNB(**options)
        case "svm":
            from sklearn.svm import SVC, SVR

            return (SVC if classify else SVR)(**options)
        case "knn":
            from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

            return (KNeighborsClassifier if classify else KNeighborsRegressor)(**options)
        case _:
            from sklearn.neural_network import MLPClassifier, MLPRegressor

            return (MLPClassifier if classify else MLPRegressor)(**options)
