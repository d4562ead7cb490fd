"""What differs between predicting classes and predicting values."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from bagwise.ensemble.core import Ensemble
from bagwise.ensemble.inputs import as_column
from bagwise.ensemble.intervals import Calibration
from bagwise.ensemble.limits import check_size, check_target_scale
from bagwise.ensemble.members import Training
from bagwise.ensemble.voting import Votes
from bagwise.errors import BagwiseError


class Classifier(ClassifierMixin, Ensemble):
    voting: str
    stratify: bool
    class_weight: Any
    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        winner = self._vote(X).winner
        return self.classes_[winner]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The members' mean class shares or, with hard voting, each class's share of the votes."""
        return self._vote(X).mean

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_set(self, X: Any, level: float = 0.9) -> np.ndarray:
        """(rows, classes) booleans: sets that hold the true class for `level` of new rows."""
        return self._calibrated().classes(self._vote(X), level)

    def set_of(self, votes: Votes, level: float = 0.9) -> np.ndarray:
        return self._calibrated().classes(votes, level)

    @property
    def oob_decision_function_(self) -> np.ndarray:
        return self.oob_votes_.mean

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def hard(self) -> bool:
        return self.voting == "hard"

    def encode_target(self, y: Any) -> np.ndarray:
        """Each label's index in `classes_`, or -1."""
        codes, labels = pd.factorize(as_column(y), use_na_sentinel=False)
        return pd.Index(self.classes_).get_indexer(labels).astype(np.float64)[codes]

    def _learn_target(self, y: np.ndarray, keep_classes: bool) -> tuple[np.ndarray, int]:
        codes, labels = pd.factorize(y)
        if (codes < 0).any() or (y.dtype.kind == "f" and np.isinf(labels).any()):
            raise BagwiseError("Input y contains NaN or infinity. Drop those rows.")
        kind = pd.api.types.infer_dtype(labels)
        if y.dtype == object and kind != "string":
            if kind not in ("integer", "floating", "boolean"):
                raise BagwiseError(
                    "Unknown label type: y mixes types. Use all text or all integers."
                )
            labels = np.array(labels.tolist())
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise BagwiseError("Unknown label type: continuous. Use a regressor for a quantity.")
        check_size(classes=len(labels))
        if not keep_classes:
            self.classes_ = np.sort(labels)
        indices = pd.Index(self.classes_).get_indexer(labels)
        if (indices < 0).any():
            raise BagwiseError(f"warm_start cannot add the classes {labels[indices < 0].tolist()}.")
        return indices.astype(np.float64)[codes], len(self.classes_)

    def _strata(self, data: Training) -> tuple[np.ndarray | None, np.ndarray | None]:
        if self.class_weight is None:
            return data.target.astype(np.intp) if self.stratify else None, None
        classes = data.target.astype(np.intp)
        if isinstance(self.class_weight, str):
            return classes, 1 / np.maximum(np.bincount(classes, data.weights > 0), 1)
        labels = self.classes_.tolist()
        unknown = [label for label in self.class_weight if label not in labels]
        weights = np.array([self.class_weight.get(label, 1.0) for label in labels], float)
        # A fold may lack a class, so unknown labels are a slip only if some class has no weight.
        slip = unknown and not set(labels) <= set(self.class_weight)
        if slip or not (np.isfinite(weights) & (weights >= 0)).all():
            raise BagwiseError(
                f"class_weight must give labels among {labels} a finite weight of 0 or more."
            )
        return classes, weights

    def _calibration(self, votes: Votes, target: np.ndarray) -> Calibration:
        return Calibration.of_classes(votes, target)

    def _score_votes(self, votes: Votes, target: np.ndarray) -> float:
        heard = votes.count > 0
        truth, guess = target[heard].astype(np.intp), votes.winner[heard]
        if callable(self.oob_score):
            return self.oob_score(self.classes_[truth], self.classes_[guess])
        return float(np.mean(truth == guess)) if heard.any() else np.nan


class Regressor(RegressorMixin, Ensemble):
    def predict(self, X: Any) -> np.ndarray:
        return self._vote(X).mean[:, 0]

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """(rows, 2) bounds that hold the true value for `level` of new rows."""
        return self._calibrated().interval(self.votes(X), level)

    def interval_of(self, votes: Votes, level: float = 0.9) -> np.ndarray:
        return self._calibrated().interval(votes, level)

    @property
    def oob_prediction_(self) -> np.ndarray:
        return self.oob_votes_.mean[:, 0]

    def encode_target(self, y: Any) -> np.ndarray:
        return np.array(as_column(y), np.float64)

    def _learn_target(self, y: np.ndarray, keep_classes: bool) -> tuple[np.ndarray, int]:
        target = np.array(y, np.float64)
        if not np.isfinite(target).all():
            raise BagwiseError("Input y contains NaN or infinity. Drop those rows.")
        check_target_scale(target)
        return target, 0

    def _calibration(self, votes: Votes, target: np.ndarray) -> Calibration:
        return Calibration.of_values(votes, target)

    def _score_votes(self, votes: Votes, target: np.ndarray) -> float:
        heard = votes.count > 0
        truth, guess = target[heard], votes.mean[heard, 0]
        if callable(self.oob_score):
            return self.oob_score(truth, guess)
        if not heard.any() or truth.min() == truth.max():
            return np.nan
        return float(1 - np.mean((truth - guess) ** 2) / truth.var())
