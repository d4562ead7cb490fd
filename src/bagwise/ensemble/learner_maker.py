"""Fit scikit-learn estimators to bags."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from bagwise.ensemble.bags import LEARNER, Drawn
from bagwise.ensemble.design import Design, weighted_moments
from bagwise.ensemble.learner_members import Learner, Learners
from bagwise.ensemble.members import Members, Training
from bagwise.ensemble.parallel import single_threaded
from bagwise.errors import BagwiseError
from bagwise.trees.losses import losses


class LearnerMaker:
    kind: type[Members] = Learners

    def __init__(self, data: Training, template: Any, standardize: bool, stop_early: bool) -> None:
        self.data, self._template = data, template
        self._standardize, self._stop_early = standardize, stop_early
        name, method = type(template).__name__, "partial_fit" if stop_early else "fit"
        if not hasattr(template, method):
            raise BagwiseError(f"{name} has no {method}, so oob_early_stopping must be off.")
        self._takes_weights = has_fit_parameter(template, "sample_weight")
        if not self._takes_weights and len(np.unique(data.weights[data.weights > 0])) > 1:
            raise BagwiseError(f"{name} doesn't support sample weights. Fit without them.")
        self._reads_table = isinstance(template, Pipeline) and data.schema.names is not None
        self._impute = not get_tags(template).input_tags.allow_nan
        self._seed_names = [k for k in template.get_params() if k.split("__")[-1] == "random_state"]

    def make(self, seeds: np.ndarray, drawn: Drawn, pools: np.ndarray) -> Learners:
        with single_threaded():
            learners = [self._fit(seeds[m, LEARNER], drawn, m, pools[m]) for m in range(len(seeds))]
        return Learners(learners, self.data.schema, self.data.n_classes)

    def _fit(self, seed: int, drawn: Drawn, member: int, columns: np.ndarray) -> Learner:
        X, target, weights, n_classes, schema = self.data
        counts = drawn.counts[member]
        rows = np.flatnonzero(counts * weights)
        if self._takes_weights:
            weights = (counts * weights)[rows]
        else:
            rows = np.repeat(rows, counts[rows])
            weights = np.ones(len(rows))
        X, y = np.ascontiguousarray(X[rows]), target[rows].astype(int if n_classes else float)
        design = None
        if not self._reads_table:
            design = Design.learn(X, weights, columns, schema, self._impute, self._standardize)
        estimator = clone(self._template)
        estimator.set_params(**dict.fromkeys(self._seed_names, int(seed) % 2**31))
        learner = Learner(estimator, columns, design)
        if n_classes and y.min() == y.max():  # most classifiers refuse a single class
            return replace(learner, estimator=DummyClassifier().fit(X, y))
        if self._standardize and not n_classes:
            (centre,), (scale,) = weighted_moments(y[:, None], weights)
            learner = replace(learner, centre=float(centre), scale=float(scale))
            y = (y - centre) / (scale or 1.0)
        inputs = learner.inputs(X, schema)
        options = {"sample_weight": weights} if self._takes_weights and (weights != 1).any() else {}
        if self._stop_early and drawn.steering is not None and drawn.steering[member].any():
            return self._fit_until_worse(learner, inputs, y, options, drawn.steering[member])
        estimator.fit(inputs, y, **options)
        return learner

    def _fit_until_worse(
        self, learner: Learner, inputs: Any, y: np.ndarray, options: dict, steering: np.ndarray
    ) -> Learner:
        """One pass at a time, keeping the pass with the least loss on the steering rows."""
        X, target, _, n_classes, schema = self.data
        estimator, unseen = learner.estimator, learner.inputs(X[steering], schema)
        if n_classes:
            options = {**options, "classes": np.unique(y)}
        best, best_loss, best_pass = learner, np.inf, 0
        for this_pass in range(getattr(estimator, "max_iter", 1)):
            estimator.partial_fit(inputs, y, **options)
            loss = losses(*learner.ask(unseen, n_classes), target[steering], zero_one=False).mean()
            if loss < best_loss:
                best = replace(learner, estimator=copy.deepcopy(estimator))
                best_loss, best_pass = loss, this_pass
            elif this_pass - best_pass >= getattr(estimator, "n_iter_no_change", 10):
                break
        return best
