"""Members pruned, stopped or weighted on some of their OOB rows are scored on the others."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor

from bagwise import BaggingClassifier, BaggingRegressor, RandomForestClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NET = {"hidden_layer_sizes": 24, "learning_rate_init": 0.05, "max_iter": 12, "n_iter_no_change": 3}
COMMON = {"oob_score": True, "random_state": 0, "n_jobs": 1}
STEERED = {
    "pruned": RandomForestClassifier(100, oob_prune=True, **COMMON),
    "weighted": RandomForestClassifier(100, oob_weighting=True, max_depth=3, **COMMON),
    "stopped": BaggingClassifier(
        MLPClassifier(**NET), 25, oob_early_stopping=True, standardize=True, **COMMON
    ),
}


@pytest.mark.parametrize("name", STEERED)
def test_a_rows_label_never_reaches_its_own_oob_vote(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)), rng.integers(2, size=60)
    before = clone(STEERED[name]).fit(X, y).oob_decision_function_
    y[7] = 1 - y[7]
    after = clone(STEERED[name]).fit(X, y).oob_decision_function_
    assert not np.isnan(before[7]).any()
    np.testing.assert_array_equal(after[7], before[7])
    assert not np.allclose(after, before, equal_nan=True)


@pytest.mark.parametrize("name", STEERED)
def test_oob_error_tracks_held_out_error_and_is_chance_on_random_labels(name):
    X, y = make_friedman1(6000, noise=3, random_state=0)
    y = y > np.median(y)
    model = clone(STEERED[name]).fit(X[:1000], y[:1000])
    assert model.oob_score_ == pytest.approx(model.score(X[1000:], y[1000:]), abs=0.035)
    assert model.fit(X[:1000], np.random.default_rng(0).permutation(y[:1000])).oob_score_ < 0.535


def test_pruned_trees_are_smaller_and_better_on_noisy_data():
    X, y = make_friedman1(3000, noise=5, random_state=0)
    sizes, scores = [], []
    for prune in (False, True):
        model = BaggingRegressor(oob_prune=prune, random_state=0).fit(X[:1000], y[:1000])
        sizes.append(len(model.committee_.members.forest.nodes))
        scores.append(np.mean([tree.score(X[1000:], y[1000:]) for tree in model.estimators_]))
    assert sizes[1] < sizes[0] / 5
    assert scores[1] > scores[0] + 0.3


def test_a_tree_stays_whole_if_its_pruning_rows_all_weigh_nothing():
    X, y = make_friedman1(200, random_state=0)
    model = BaggingRegressor(n_estimators=3, oob_prune=True, max_samples=20.0, random_state=0)
    model.fit(X, y, sample_weight=np.arange(200) < 30)  # these thirty are in every bag
    np.testing.assert_allclose(model.predict(X[:30]), y[:30])


def test_weights_favour_the_members_that_know_something():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 5))
    y = X[:, 0] + rng.normal(size=800) / 3
    model = BaggingRegressor(LinearRegression(), 30, max_features=1, **COMMON)
    plain, weighted = (
        model.set_params(oob_weighting=on).fit(X[:400], y[:400]).score(X[400:], y[400:])
        for on in (False, True)
    )
    assert weighted > plain + 0.3


def test_stopping_early_saves_a_network_from_noise():
    X, y = make_friedman1(1200, noise=6, random_state=0)
    net = MLPRegressor(hidden_layer_sizes=64, learning_rate_init=0.02, max_iter=200)
    model = BaggingRegressor(net, 4, standardize=True, random_state=0, n_jobs=1)
    plain, stopped = (
        model.set_params(oob_early_stopping=on).fit(X[:200], y[:200]).score(X[200:], y[200:])
        for on in (False, True)
    )
    assert stopped > plain + 0.1
