"""The four estimators. Their parameters are described in docs/library.md."""

from typing import Any

from bagwise.ensemble.kinds import Bagging, RandomForest
from bagwise.ensemble.tasks import Classifier, Regressor


class RandomForestClassifier(RandomForest, Classifier):
    """Bagged classification trees that try the square root of the columns at each node."""

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "gini",
        max_features: str | float | None = "sqrt",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        voting: str = "soft",
        stratify: bool = False,
        class_weight: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        block_size: int | None = None,
        block_gap: int = 0,
        oob_score: Any = False,
        oob_prune: bool = False,
        oob_weighting: bool = False,
        tol: float = 0.01,
        max_estimators: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class RandomForestRegressor(RandomForest, Regressor):
    """Bagged regression trees that try a third of the columns at each node."""

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "squared_error",
        max_features: str | float | None = 1 / 3,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        block_size: int | None = None,
        block_gap: int = 0,
        oob_score: Any = False,
        oob_prune: bool = False,
        oob_weighting: bool = False,
        tol: float = 0.01,
        max_estimators: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class BaggingClassifier(Bagging, Classifier):
    """Any scikit-learn classifier, by default a tree, fitted to many bags."""

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str = 10,
        *,
        max_features: float = 1.0,
        bootstrap_features: bool = False,
        standardize: bool = False,
        oob_early_stopping: bool = False,
        voting: str = "soft",
        stratify: bool = False,
        class_weight: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        block_size: int | None = None,
        block_gap: int = 0,
        oob_score: Any = False,
        oob_prune: bool = False,
        oob_weighting: bool = False,
        tol: float = 0.01,
        max_estimators: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


class BaggingRegressor(Bagging, Regressor):
    """Any scikit-learn regressor, by default a tree, fitted to many bags."""

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str = 10,
        *,
        max_features: float = 1.0,
        bootstrap_features: bool = False,
        standardize: bool = False,
        oob_early_stopping: bool = False,
        bootstrap: bool = True,
        max_samples: float | None = None,
        block_size: int | None = None,
        block_gap: int = 0,
        oob_score: Any = False,
        oob_prune: bool = False,
        oob_weighting: bool = False,
        tol: float = 0.01,
        max_estimators: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
