"""Bagging and random forests with trustworthy out-of-bag diagnostics."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so a command pays only for the libraries it needs.
_HOMES = {
    "BaggingClassifier": "ensemble.estimators",
    "BaggingRegressor": "ensemble.estimators",
    "RandomForestClassifier": "ensemble.estimators",
    "RandomForestRegressor": "ensemble.estimators",
    "BagwiseError": "errors",
    "save": "ensemble.storage",
    "load": "ensemble.storage",
    "oob_curve": "oob.curve",
    "oob_share": "oob.curve",
    "enough_members": "oob.curve",
    "textbook_variance": "oob.curve",
    "oob_importance": "oob.importance",
    "variance_law": "oob.variance",
    "prediction_se": "oob.jackknife",
    "coefficients": "oob.coefficients",
    "oob_search": "oob.search",
    "score_votes": "oob.scores",
    "compare_votes": "oob.scores",
    "baseline_votes": "oob.scores",
    "time_blocks": "oob.scores",
    "held_out_votes": "oob.holdout",
    "shuffled_folds": "oob.holdout",
    "forward_folds": "oob.holdout",
    "last_fifth": "oob.holdout",
    "partial_dependence": "oob.dependence",
    "read_table": "tables.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bagwise' has no attribute {name!r}")
    return getattr(import_module(f"bagwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
