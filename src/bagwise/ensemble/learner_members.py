"""scikit-learn estimators as members of an ensemble."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.pipeline import Pipeline

from bagwise.ensemble.design import Design
from bagwise.ensemble.members import Audience, Swaps
from bagwise.ensemble.parallel import Work, single_threaded
from bagwise.tables.schema import Schema
from bagwise.trees.tally import Answers


@dataclass(frozen=True)
class Learner:
    estimator: Any
    columns: np.ndarray
    design: Design | None  # None for a Pipeline over a DataFrame, which reads the table itself
    centre: float = 0.0  # of the target, where it was standardized
    scale: float = 1.0

    def inputs(self, X: np.ndarray, schema: Schema) -> Any:
        return self.design.apply(X) if self.design else schema.decode(X, self.columns)

    def ask(self, inputs: Any, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Values and shares, as in `Answers`. Classes that the bag lacked get no share."""
        if len(inputs) == 0:
            return np.empty(0), np.empty((0, n_classes))
        if n_classes and hasattr(self.estimator, "predict_proba"):
            shares = np.zeros((len(inputs), n_classes))
            shares[:, self.estimator.classes_] = self.estimator.predict_proba(inputs)
            return -1.0 - np.arange(len(inputs)), shares
        values = np.asarray(self.estimator.predict(inputs), float).reshape(len(inputs))
        return values * self.scale + self.centre, np.empty((0, n_classes))


@dataclass(frozen=True)
class Learners:
    learners: list[Learner]
    schema: Schema
    n_classes: int
    work: ClassVar[Work] = Work.PYTHON

    def __len__(self) -> int:
        return len(self.learners)

    def __getitem__(self, members: slice) -> Self:
        return type(self)(self.learners[members], self.schema, self.n_classes)

    @classmethod
    def join(cls, parts: Iterable[Self], size: int) -> Self:
        parts = list(parts)
        learners = [learner for part in parts for learner in part.learners]
        return cls(learners, parts[0].schema, parts[0].n_classes)

    def nbytes(self) -> int:
        try:
            return len(pickle.dumps(self.learners))
        except (pickle.PicklingError, AttributeError, TypeError):  # say, a lambda in a Pipeline
            return 0

    def impurity_decrease(self) -> np.ndarray | None:
        decrease = np.zeros((len(self), self.schema.n_columns))
        for row, learner in zip(decrease, self.learners, strict=True):
            if hasattr(learner.estimator, "tree_") and learner.design:
                by_input = learner.estimator.tree_.compute_feature_importances(normalize=False)
                np.add.at(row, learner.design.source, by_input)
            elif not hasattr(learner.estimator, "strategy"):  # a one-class bag has a dummy
                return None
        return decrease

    def voting_work(self) -> Work:
        piped = any(isinstance(learner.estimator, Pipeline) for learner in self.learners)
        return Work.PYTHON if piped else Work.LIBRARIES

    def rows_worth_sharing(self, X: np.ndarray) -> int:
        return 32  # with fewer, asking a learner is nearly all Python

    def quickest_order(self, X: np.ndarray) -> None:
        return None

    def quickest_layout(self, X: np.ndarray) -> np.ndarray:
        return X

    def seen_gapless(self, X: np.ndarray) -> bool:
        return False

    def answer(self, X: np.ndarray, audience: Audience) -> Answers:
        values, shares, n_shares = [], [], 0
        for learner, rows in zip(
            self.learners, np.split(audience.rows, audience.starts[1:-1]), strict=True
        ):
            own_values, own_shares = self._ask(
                learner, X if audience.everyone else X.take(rows, axis=0)
            )
            values.append(own_values - n_shares if len(own_shares) else own_values)
            shares.append(own_shares)
            n_shares += len(own_shares)
        return Answers(
            audience.starts, audience.rows, np.concatenate(values), np.concatenate(shares)
        )

    def answer_swapped(
        self, X: np.ndarray, audience: Audience, donors: np.ndarray, group_of: np.ndarray
    ) -> Iterator[Swaps]:
        for member, learner in enumerate(self.learners):
            positions = np.arange(*audience.starts[member : member + 2], dtype=np.uint32)
            table, first_group = X[audience.rows[positions]], member * (group_of.max() + 1)
            for group in np.union1d(group_of[learner.columns], 0):
                columns = np.flatnonzero((group_of == group) & (group > 0))
                own = table[:, columns]
                table[:, columns] = X[np.ix_(donors[positions], columns)]
                groups = np.full(len(table), first_group + group, np.uint32)
                yield Swaps(groups, positions, *self._ask(learner, table))
                table[:, columns] = own

    def _ask(self, learner: Learner, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with single_threaded():
            return learner.ask(learner.inputs(X, self.schema), self.n_classes)
