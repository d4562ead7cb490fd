"""What differs between a random forest and bagging: only how the member is named."""

from numbers import Integral, Real
from typing import Any, ClassVar

from sklearn.base import is_classifier
from sklearn.utils._param_validation import HasMethods, Interval, RealNotInt, StrOptions

from bagwise.ensemble.core import COUNT, SHARE, Ensemble
from bagwise.ensemble.members import Maker, Training
from bagwise.ensemble.tree_maker import TreeMaker, count_columns, engine_can_grow
from bagwise.errors import BagwiseError

_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_TREE_CONSTRAINTS: dict[str, Any] = {
    "criterion": [str],
    "max_features": [None, COUNT, SHARE, StrOptions({"sqrt", "log2"})],
    "max_depth": [None, COUNT],
    "min_samples_split": [Interval(Integral, 2, None, closed="left"), SHARE],
    "min_samples_leaf": [COUNT, Interval(RealNotInt, 0, 1, closed="neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
    "max_leaf_nodes": [None, Interval(Integral, 2, None, closed="left")],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "ccp_alpha": [_NOT_NEGATIVE],
    "monotonic_cst": [None, "array-like"],
}


class RandomForest(Ensemble):
    _parameter_constraints: ClassVar = Ensemble._parameter_constraints | _TREE_CONSTRAINTS

    def _maker(self, data: Training) -> Maker:
        params = {name: getattr(self, name) for name in _TREE_CONSTRAINTS}
        if engine_can_grow(params, data.n_classes):
            return TreeMaker(data, params, self.oob_prune, self.n_jobs)
        return _learner_maker(self, data, _tree_class(data)(**params))


class Bagging(Ensemble):
    _parameter_constraints: ClassVar = Ensemble._parameter_constraints | {
        "estimator": [None, HasMethods(["fit", "predict"])],
        "max_features": [COUNT, SHARE],
        "bootstrap_features": ["boolean"],
        "standardize": ["boolean"],
        "oob_early_stopping": ["boolean"],
    }
    estimator: Any
    max_features: float
    bootstrap_features: bool
    standardize: bool
    oob_early_stopping: bool

    def _maker(self, data: Training) -> Maker:
        template = _tree_class(data)() if self.estimator is None else self.estimator
        if is_classifier(template) and not data.n_classes:
            raise BagwiseError(f"{template} is a classifier. Use BaggingClassifier.")
        is_tree = type(template).__name__.startswith("DecisionTree")  # spares others the import
        if is_tree and type(template) is _tree_class(data) and not self.oob_early_stopping:
            template._validate_params()
            if engine_can_grow(params := template.get_params(), data.n_classes):
                return TreeMaker(data, params, self.oob_prune, self.n_jobs)
        return _learner_maker(self, data, template, self.standardize)

    def _columns_per_member(self, data: Training) -> tuple[int, bool]:
        return count_columns(self.max_features, data.schema.n_columns), self.bootstrap_features

    def _stops_early(self) -> bool:
        return self.oob_early_stopping


def _tree_class(data: Training) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    return DecisionTreeClassifier if data.n_classes else DecisionTreeRegressor


def _learner_maker(
    model: Ensemble, data: Training, template: Any, standardize: bool = False
) -> Maker:
    from bagwise.ensemble.learner_maker import LearnerMaker

    if model.oob_prune:
        raise BagwiseError("oob_prune needs trees with the gini or squared_error criterion.")
    return LearnerMaker(data, template, standardize, model._stops_early())
