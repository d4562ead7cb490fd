"""The schema of one entry under `models`: a method's keys and a learner's keys, side by side."""

from functools import cache
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

T = TypeVar("T")
# A list is searched for its best value.
Searchable: TypeAlias = T | Annotated[list[T], Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Plural = Annotated[int, Field(ge=2)]


class Section(BaseModel):
    """Refuses unknown keys and converts nothing: `"5"` and `true` are not numbers."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Tree(Section):
    max_depth: Searchable[Count | None] = Field(
        None, description="Levels of splits, at least 1; null for no limit."
    )
    min_samples_split: Searchable[Plural] = Field(
        2, description="Rows a node needs in order to split, at least 2."
    )
    min_samples_leaf: Searchable[Count] = Field(1, description="Rows a leaf needs, at least 1.")
    max_leaf_nodes: Searchable[Plural | None] = Field(
        None, description="Leaves per tree, at least 2; null for no limit."
    )
    min_impurity_decrease: Searchable[NonNegative] = Field(
        0.0, description="Least gain a split must bring, 0 or more."
    )
    ccp_alpha: Searchable[NonNegative] = Field(
        0.0, description="Strength of cost-complexity pruning, 0 or more."
    )
    criterion: Searchable[Literal["gini", "entropy", "squared_error"] | None] = Field(
        None,
        description="`gini` (or `entropy`, on scikit-learn's slower trees) for classes, "
        "`squared_error` for regression.",
    )


class Linear(Section):
    alpha: NonNegative | None = Field(
        None,
        description="L2 penalty on standardized inputs, 0 or more. "
        "Null means 0 for regression and 1 for classes.",
    )


class NaiveBayes(Section):
    var_smoothing: Positive = Field(
        1e-2, description="Share of the largest variance added to every variance, above 0."
    )


class Svm(Section):
    C: Positive = Field(1.0, description="Inverse strength of the penalty, above 0.")
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = Field(
        "rbf", description="`rbf`, `linear`, `poly` or `sigmoid`."
    )
    gamma: Literal["scale", "auto"] | Positive = Field(
        "scale", description="Kernel coefficient: `scale`, `auto` or a number above 0."
    )


class Knn(Section):
    n_neighbors: Count = Field(5, description="Neighbours that vote, at least 1.")
    weights: Literal["uniform", "distance"] = Field(
        "uniform", description="`uniform`, or `distance` to favour near neighbours."
    )


class NeuralNetwork(Section):
    hidden_layer_sizes: Annotated[list[Count], Field(min_length=1)] = Field(
        [32], description="A list of the units in each hidden layer."
    )
    alpha: NonNegative = Field(0.01, description="L2 penalty, 0 or more.")
    learning_rate_init: Positive = Field(0.003, description="Step size, above 0.")
    max_iter: Count = Field(100, description="Most passes over the rows, at least 1.")


LEARNERS: dict[str, type[Section]] = {
    "tree": Tree,
    "linear": Linear,
    "logistic": Linear,
    "naive_bayes": NaiveBayes,
    "svm": Svm,
    "knn": Knn,
    "neural_network": NeuralNetwork,
}


class Model(Section):
    """The keys of every model. `method: single` has no others besides its learner's."""

    method: Literal["single", "bagging", "forest"] = Field(
        description="`single` (one learner), `bagging` or `forest`."
    )
    learner: str = Field("tree", description=f"One of {', '.join(f'`{n}`' for n in LEARNERS)}.")

    def options(self) -> dict[str, Any]:
        """The learner's own keys."""
        return self.model_dump(include=set(LEARNERS[self.learner].model_fields))

    def settings(self) -> dict[str, Any]:
        """The ensemble's keys."""
        return self.model_dump(exclude={*Model.model_fields, *self.options()})

    def grid(self) -> dict[str, list[Any]]:
        """The keys whose values are to be searched."""
        searchable = self.model_dump(include={*Tree.model_fields, "max_features"})
        return {key: value for key, value in searchable.items() if isinstance(value, list)}


class Ensemble(Model):
    n_estimators: Count | Literal["auto"] = Field(
        100, description="Members, at least 1, or `auto` to grow until more would not help."
    )
    tol: Positive = Field(
        0.01, description="Enough members leave less than this share of the loss to gain."
    )
    max_estimators: Count = Field(1000, description="The most members that `auto` grows.")
    bootstrap: bool = Field(
        True, description="`true` draws rows with replacement, `false` without."
    )
    max_samples: Plural | Share | None = Field(
        None, description="Rows per bag: a count, a share such as 0.5, or null for all."
    )
    oob_prune: bool = Field(False, description="`true` prunes each tree on its out-of-bag rows.")
    oob_weighting: bool = Field(False, description="`true` weights votes by out-of-bag skill.")
    voting: Literal["soft", "hard"] = Field(
        "soft", description="Classes only: `soft` averages shares, `hard` takes the majority."
    )
    stratify: bool = Field(False, description="Classes only: `true` draws within each class.")
    class_weight: Literal["balanced"] | None = Field(
        None, description="Classes only: `balanced` gives each class the same share of a bag."
    )

    @model_validator(mode="after")
    def _leaves_rows_out(self) -> Self:
        if not self.bootstrap and self.max_samples in (None, 1):
            raise ValueError(
                "`bootstrap: false` puts every row in every bag, which leaves none to score on. "
                "Add a share such as `max_samples: 0.5`"
            )
        if self.oob_prune and self.learner != "tree":
            raise ValueError("`oob_prune` needs `learner: tree`")
        return self


class Bagging(Ensemble):
    max_features: Searchable[Count | Share] = Field(
        1.0, description="Columns each member sees: a count, or a share such as 0.5."
    )
    oob_early_stopping: bool = Field(
        False, description="`true` stops each neural network early on its out-of-bag rows."
    )

    @model_validator(mode="after")
    def _learns_in_steps(self) -> Self:
        if self.oob_early_stopping and self.learner != "neural_network":
            raise ValueError("`oob_early_stopping` needs `learner: neural_network`")
        return self


class Forest(Ensemble):
    max_features: Searchable[Count | Share | Literal["sqrt", "log2"] | None] = Field(
        None,
        description="Columns tried at each split: a count, a share (1.0 is all), `sqrt` or `log2`. "
        "Null means `sqrt` for classes and a third for regression.",
    )


METHODS: dict[str, type[Model]] = {"single": Model, "bagging": Bagging, "forest": Forest}


@cache
def schema_of(method: str, learner: str) -> type[Model]:
    bases: Any = METHODS[method], LEARNERS[learner]
    return create_model(f"{method} {learner}", __base__=bases)
