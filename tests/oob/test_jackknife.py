import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes

from bagwise import RandomForestClassifier, RandomForestRegressor, prediction_se
from bagwise.ensemble.bags import member_seeds
from bagwise.oob.jackknife import _gram_of_counts


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(min_samples_leaf=5),
        RandomForestRegressor(min_samples_leaf=5, bootstrap=False, max_samples=0.2),
        RandomForestClassifier(min_samples_leaf=5),
    ],
    ids=repr,
)
def test_the_error_matches_the_spread_over_training_sets(model):
    rng = np.random.default_rng(0)
    X_new, predictions, variances = rng.random((40, 3)), [], []
    for seed in range(40):
        X = rng.random((150, 3))
        y = 3 * X[:, 0] + rng.normal(size=150)
        fit = clone(model).set_params(n_estimators=600, random_state=seed)
        fit.fit(X, y > 1.5 if "Classifier" in repr(model) else y)
        predictions.append(fit.votes(X_new).mean[:, 0])
        variances.append(prediction_se(fit, X_new)["se"] ** 2)
    ratio = np.sqrt(np.nanmean(variances) / np.var(predictions, axis=0, ddof=1).mean())
    assert 0.8 < ratio < 1.25


def test_it_equals_the_formula_in_any_batch_and_is_never_clipped(monkeypatch):
    X, y = load_diabetes(return_X_y=True)
    model = RandomForestRegressor(60, random_state=0).fit(X, y)
    counts = np.array([np.bincount(bag, minlength=len(y)) for bag in model.estimators_samples_])
    answers = np.array([tree.predict(X) for tree in model.estimators_])
    covariances = (counts - counts.mean(axis=0)).T @ (answers - answers.mean(axis=0)) / 60
    variance = (covariances**2).sum(axis=0) - counts.var(axis=0).sum() * answers.var(axis=0) / 60
    table = prediction_se(model, X)
    np.testing.assert_allclose(table["se"] ** 2, np.where(variance > 0, variance, np.nan))
    assert (variance < 0).sum() > 50
    assert (table["members_needed"][variance < 0] >= len(y)).all()
    monkeypatch.setattr("bagwise.oob.jackknife._CELLS", 3000)
    np.testing.assert_allclose(prediction_se(model, X[100:190]), table[100:190])
    np.testing.assert_allclose(prediction_se(model, X[7:8]), table[7:8])


def test_a_row_may_be_drawn_more_often_than_a_byte_counts():
    X = np.arange(8.0)[:, None]
    model = RandomForestRegressor(30, max_samples=2048, max_depth=1, random_state=0).fit(X, X[:, 0])
    counts = np.array([np.bincount(bag) for bag in model.estimators_samples_])
    centred, committee = counts - counts.mean(axis=0), model.committee_
    gram = _gram_of_counts(committee.bags, member_seeds(committee.entropy, 30))
    assert counts.max() > 255
    np.testing.assert_allclose(gram, centred @ centred.T, atol=1e-6)
