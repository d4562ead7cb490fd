"""The one ensemble, as a scikit-learn estimator."""

import copy
import math
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import _check_sample_weight

from bagwise.ensemble import inputs
from bagwise.ensemble.bags import Bags, member_seeds, plan_bags, row_units
from bagwise.ensemble.committee import Blueprint, Committee, Effort
from bagwise.ensemble.intervals import Calibration
from bagwise.ensemble.limits import check_memory, check_size
from bagwise.ensemble.members import Audience, Maker, Training
from bagwise.ensemble.tree_members import Trees
from bagwise.ensemble.voting import Tally, Votes, removable_loss
from bagwise.errors import BagwiseError
from bagwise.tables.schema import Schema

COUNT = Interval(Integral, 1, None, closed="left")
SHARE = Interval(RealNotInt, 0, 1, closed="right")
_FIRST_ROUND = 32  # members before n_estimators="auto" first looks


class Ensemble(BaseEstimator, ABC):
    """Bags, members and votes. A task (classes or values) and a kind of member complete it."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_estimators": [COUNT, StrOptions({"auto"})],
        "max_estimators": [COUNT],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "max_samples": [None, COUNT, Interval(RealNotInt, 0, None, closed="neither")],
        "block_size": [None, COUNT],
        "block_gap": [Interval(Integral, 0, None, closed="left")],
        "oob_score": ["boolean", callable],
        "n_jobs": [None, Integral],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "voting": [StrOptions({"soft", "hard"})],
        "class_weight": [None, dict, StrOptions({"balanced", "balanced_subsample"})],
    } | {
        name: ["boolean"]
        for name in ("bootstrap", "stratify", "oob_prune", "oob_weighting", "warm_start")
    }
    n_estimators: Any
    max_estimators: int
    tol: float
    bootstrap: bool
    max_samples: float | None
    block_size: int | None
    block_gap: int
    oob_score: Any
    oob_prune: bool
    oob_weighting: bool
    n_jobs: int | None
    random_state: Any
    verbose: int
    warm_start: bool

    schema_: Schema
    committee_: Committee
    fingerprint_: str | None  # None once members were fitted to different rows or bags
    oob_votes_: Votes
    removable_loss_: float
    calibration_: Calibration

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            NaN is a gap. Text and category columns of a DataFrame are categories.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Multiplies each row's count in a bag.
        groups : array of shape (rows,), optional
            Rows with one label enter and leave a bag together.
        """
        self._validate_params()
        fitted = copy.copy(self)  # a failed or interrupted fit leaves this estimator as it was
        fitted._fit(X, y, sample_weight, groups)
        self.__dict__ = fitted.__dict__
        return self

    def votes(self, X: Any) -> Votes:
        """The members' mean answer for each row, and the variance between them."""
        return self._vote(X, variance=True)

    def calibrate(self, votes: Votes, y: Any) -> Self:
        """Calibrate intervals or sets on votes from members that never saw these rows."""
        self.calibration_ = self._calibration(votes, self.encode_target(y))
        return self

    def apply(self, X: Any) -> np.ndarray:
        """(rows, trees): the leaf that each row reaches."""
        matrix, trees = self.encode(X), self.committee_.members
        if not isinstance(trees, Trees):
            raise BagwiseError("apply needs members grown by bagwise's tree engine.")
        audience = Audience.of_all(len(matrix), len(trees), trees.seen_gapless(matrix))
        leaves = trees.walk(matrix, audience)[0]
        return leaves.reshape(len(trees), -1).T.astype(np.intp)

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as an ensemble of one, or each fitted scikit-learn estimator."""
        members: Any = self.committee_.members
        if not isinstance(members, Trees):
            return [learner.estimator for learner in members.learners]
        alone = [copy.copy(self) for _ in range(len(members))]
        for m, model in enumerate(alone):
            model._forget_oob()
            model.committee_, model.fingerprint_ = self.committee_.only(slice(m, m + 1)), None
        return alone

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows in each member's bag, repeats included."""
        committee = self.committee_
        seeds = member_seeds(committee.entropy, len(committee))
        counts = (committee.bags.draw(row[None]).counts[0] for row in seeds)
        return [np.repeat(np.arange(len(count)), count) for count in counts]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of a tree's impurity decrease, averaged over trees."""
        decrease = self.require_fitted().members.impurity_decrease()
        if decrease is None:
            raise AttributeError("Only trees have feature_importances_. Use oob_importance.")
        return mean_shares(decrease)

    @property
    def n_features_in_(self) -> int:
        return self.schema_.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self.schema_.names
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError("X had no column names.")
        return np.array(names, object)

    @property
    def effort(self) -> Effort:
        return Effort(self.n_jobs, self.verbose)

    @property
    def hard(self) -> bool:
        return False

    def require_fitted(self) -> Committee:
        if "committee_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.committee_

    def encode(self, X: Any) -> np.ndarray:
        """X as the members read it."""
        self.require_fitted()
        return inputs.encode(X, self.schema_, type(self).__name__)

    def encode_training(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """X and y as the members read them; refused unless they are the training rows."""
        matrix, target = self.encode(X), self.encode_target(y)
        if self.fingerprint_ is None:
            raise BagwiseError(_MIXED)
        digest = inputs.fingerprint(matrix, target, self.schema_, self.n_jobs)
        if (
            digest != self.fingerprint_
            or not len(matrix) == len(target) == self.committee_.bags.n_rows
        ):
            raise BagwiseError(
                "Out-of-bag results exist only for the training rows. "
                "Pass the X and y given to fit, in the same order."
            )
        _require_rows_left_out(self.committee_.bags)
        return matrix, target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _vote(self, X: Any, variance: bool = False) -> Votes:
        committee = self.require_fitted()
        numbers = X if inputs.needs_only_a_cast(X, self.schema_) else self.encode(X)
        return committee.vote(numbers, self.hard, self.effort, variance)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        earlier = self.__dict__.get("committee_") if self.warm_start else None
        auto = self.n_estimators == "auto"
        check_size(members=self.max_estimators if auto else self.n_estimators)
        data = self._read(X, y, sample_weight, keep_schema=earlier is not None)
        fingerprint = inputs.fingerprint(data.X, data.target, data.schema, self.n_jobs)
        bags = self._plan_bags(data, groups)
        unchanged = not earlier or (fingerprint == self.fingerprint_ and bags.same_as(earlier.bags))
        self.fingerprint_ = fingerprint if unchanged else None
        self._forget_oob()
        if scored := self.oob_score or auto:
            if not unchanged:
                raise BagwiseError(_MIXED)
            needed = 16.0 * len(data.X) * (data.n_classes + 8)
            check_memory(needed, "Out-of-bag votes", "Use fewer rows or classes.")
        if scored or bags.steered:
            _require_rows_left_out(bags)

        columns = self._columns_per_member(data)
        blueprint = Blueprint(self._maker(data), bags, *columns, self.oob_weighting)
        size = min(_FIRST_ROUND, self.max_estimators) if auto else self.n_estimators
        if earlier and not isinstance(earlier.members, blueprint.maker.kind):
            raise BagwiseError("warm_start cannot add another kind of member. Turn it off.")
        if earlier and size < len(earlier) and not auto:
            raise BagwiseError(f"With warm_start, n_estimators must be at least {len(earlier)}.")
        if not earlier or size > len(earlier):
            entropy = earlier.entropy if earlier else entropy_of(self.random_state)
            self.committee_ = Committee.fit(blueprint, entropy, size, self.effort, earlier)
        if scored:
            self._score_out_of_bag(blueprint, keep_growing=auto)

    def _score_out_of_bag(self, blueprint: Blueprint, keep_growing: bool) -> None:
        X, target, _, n_classes, _ = blueprint.maker.data
        tally, n_heard = Tally(len(X), n_classes, self.hard), 0
        while True:
            committee = self.committee_
            votes = committee.hear_out_of_bag(tally, X, self.effort, n_heard).votes()
            self.removable_loss_ = removable_loss(votes, target, n_classes)
            n_heard, needed = len(committee), self.removable_loss_ / self.tol
            if not keep_growing or n_heard >= min(needed, self.max_estimators):
                break
            size = math.ceil(min(1.05 * needed, 4 * n_heard, self.max_estimators))
            self.committee_ = Committee.fit(
                blueprint, committee.entropy, size, self.effort, committee
            )
        self.oob_votes_, self.calibration_ = votes, self._calibration(votes, target)
        self.oob_score_ = self._score_votes(votes, target)

    def _read(self, X: Any, y: Any, sample_weight: Any, keep_schema: bool) -> Training:
        name = type(self).__name__
        if y is None:
            raise BagwiseError(f"{name} requires y to be passed, but the target y is None.")
        if not keep_schema:
            X = inputs.as_table(X)
            self.schema_ = inputs.learn_schema(X)
        matrix, y = inputs.encode(X, self.schema_, name), inputs.as_column(y, warn=True)
        if len(y) != len(matrix):
            raise BagwiseError(f"X has {len(matrix)} rows and y has {len(y)}. They must match.")
        target, n_classes = self._learn_target(y, keep_schema)
        weights = np.broadcast_to(1.0, len(y))
        if sample_weight is not None:
            checks = {"dtype": np.float64, "copy": True, "ensure_non_negative": True}
            weights = _check_sample_weight(sample_weight, y, **checks)
        return Training(matrix, target, weights, n_classes, self.schema_)

    def _plan_bags(self, data: Training, groups: Any) -> Bags:
        return plan_bags(
            data.weights,
            row_units(len(data.X), groups, self.block_size),
            *self._strata(data),
            max_samples=self.max_samples,
            replace=bool(self.bootstrap),
            gap=int(self.block_gap),
            steered=bool(self.oob_prune or self.oob_weighting or self._stops_early()),
        )

    def _forget_oob(self) -> None:
        for name in ("oob_votes_", "oob_score_", "calibration_", "removable_loss_"):
            self.__dict__.pop(name, None)

    def _calibrated(self) -> Calibration:
        self.require_fitted()
        if "calibration_" not in self.__dict__:
            raise BagwiseError("The model is not calibrated. Fit it with oob_score=True.")
        return self.calibration_

    def _strata(self, data: Training) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Each row's stratum and each stratum's weight."""
        return None, None

    def _columns_per_member(self, data: Training) -> tuple[int, bool]:
        """How many, and whether they are drawn with replacement."""
        return data.schema.n_columns, False

    def _stops_early(self) -> bool:
        return False

    @abstractmethod
    def encode_target(self, y: Any) -> np.ndarray:
        """y as the members read it."""

    @abstractmethod
    def _learn_target(self, y: np.ndarray, keep_classes: bool) -> tuple[np.ndarray, int]: ...

    @abstractmethod
    def _calibration(self, votes: Votes, target: np.ndarray) -> Calibration: ...

    @abstractmethod
    def _score_votes(self, votes: Votes, target: np.ndarray) -> float: ...

    @abstractmethod
    def _maker(self, data: Training) -> Maker: ...


def mean_shares(decrease: np.ndarray) -> np.ndarray:
    """(trees, columns) amounts as shares that sum to 1, each tree that splits counting equally."""
    totals = decrease.sum(axis=1, keepdims=True)
    shares = (decrease / np.where(totals > 0, totals, 1)).sum(axis=0)
    return shares / (shares.sum() or 1)


def entropy_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _require_rows_left_out(bags: Bags) -> None:
    if not bags.leaves_rows_out:
        raise BagwiseError(
            "Every bag holds every row, so none is out of bag. "
            "Use bootstrap=True, or max_samples below 1.0."
        )


_MIXED = (
    "These members were not all fitted to the same rows and bags, so no row is known to be out of "
    "bag. Fit again without warm_start."
)
