import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_friedman1
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagwise
from bagwise import (
    BaggingClassifier,
    BaggingRegressor,
    BagwiseError,
    RandomForestClassifier,
    RandomForestRegressor,
)

KINDS = [RandomForestClassifier, RandomForestRegressor, BaggingClassifier, BaggingRegressor]
REPEATS_DIFFER = "a weight multiplies a row's count in a bag, while repeated rows are drawn apart"


@parametrize_with_checks(
    [kind(n_estimators=10) for kind in KINDS],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATS_DIFFER,
        "check_sample_weight_equivalence_on_sparse_data": REPEATS_DIFFER,
    },
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_every_scikit_learn_parameter_is_accepted(kind):
    theirs = getattr(sklearn.ensemble, kind.__name__)().get_params()
    X, y = load_wine(return_X_y=True)
    assert kind(**theirs).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_held_out_error_matches_scikit_learn(kind):
    data = load_digits if "Classifier" in kind.__name__ else load_diabetes
    X, X_test, y, y_test = train_test_split(*data(return_X_y=True), test_size=0.5, random_state=0)
    params = {"n_estimators": 30} | ({"max_features": 0.2} if "Forest" in kind.__name__ else {})
    ours, theirs = (
        [k(**params, random_state=seed).fit(X, y).score(X_test, y_test) for seed in range(6)]
        for k in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert np.mean(ours) > np.mean(theirs) - 3 * np.sqrt((np.var(ours) + np.var(theirs)) / 5)


def test_pipeline_grid_search_clone_and_pickle():
    X, y = make_friedman1(200, random_state=0)
    pipeline = make_pipeline(
        StandardScaler(), BaggingRegressor(DecisionTreeRegressor(), random_state=0)
    )
    name = "baggingregressor__estimator__max_depth"
    search = GridSearchCV(pipeline, {name: [1, 8]}, cv=3).fit(X, y)
    assert search.best_params_ == {name: 8}
    for twin in (pickle.loads(pickle.dumps(search)), clone(search).fit(X, y)):
        np.testing.assert_array_equal(twin.predict(X), search.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_threads_diagnostics_layout_and_later_members_change_nothing(kind, mixed_table):
    X, y = mixed_table(kind)
    reference = kind(n_estimators=7, random_state=3, n_jobs=1).fit(X, y).votes(X)
    larger = kind(n_estimators=40, random_state=3, n_jobs=2, oob_score=True).fit(X, y)
    larger.committee_ = larger.committee_.only(slice(0, 7))
    grown = kind(n_estimators=3, random_state=3, warm_start=True).fit(X, y)
    grown.set_params(n_estimators=7).fit(X, y)
    for votes in (larger.votes(X), grown.votes(X), grown.votes(X.iloc[:, ::-1].assign(extra=1))):
        for ours, expected in zip(votes, reference, strict=True):
            np.testing.assert_array_equal(ours, expected)
    np.testing.assert_array_equal(grown.votes(X.iloc[5:6]).mean, reference.mean[5:6])


def test_arrays_of_any_layout_and_frames_agree():
    X, y = make_friedman1(300, random_state=0)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    forms = [X, np.asfortranarray(X), strided, X.tolist(), pd.DataFrame(X), sparse.csr_array(X)]
    models = [RandomForestRegressor(5, random_state=0).fit(form, y) for form in forms]
    for model, form in zip(models, forms, strict=True):
        np.testing.assert_array_equal(model.predict(form), models[0].predict(X))
        assert model.fingerprint_ == models[0].fingerprint_


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(scale, offset):
    X, y = make_friedman1(600, noise=1, random_state=0)
    plain = RandomForestRegressor(60, oob_score=True, random_state=0).fit(X, y)
    moved = clone(plain).fit(X * scale + offset, y * scale + offset)
    assert moved.oob_score_ == pytest.approx(plain.oob_score_, abs=0.005)
    assert np.nanmean(moved.oob_votes_.variance) / scale**2 == pytest.approx(
        np.nanmean(plain.oob_votes_.variance), rel=0.02
    )


def test_the_spelling_of_levels_does_not_matter(mixed_table):
    X, y = mixed_table(RandomForestRegressor)
    renamed = X.assign(kind=X["kind"].map({"a": "z", "b": "y", "c": "x", "d": "w"}))
    first, second = (
        RandomForestRegressor(9, random_state=0).fit(t, y).predict(t) for t in (X, renamed)
    )
    np.testing.assert_array_equal(first, second)


def test_a_zero_weight_is_a_missing_row():
    X, y = make_friedman1(200, random_state=0)
    keep = np.arange(200) % 3 > 0
    weighted = RandomForestRegressor(9, random_state=0).fit(X, y, sample_weight=keep)
    np.testing.assert_array_equal(
        weighted.predict(X), clone(weighted).fit(X[keep], y[keep]).predict(X)
    )


def test_weights_multiply_bag_counts():
    y, weights = np.arange(30.0), np.linspace(1, 9, 30)
    model = BaggingRegressor(n_estimators=4, random_state=0).fit(np.zeros((30, 1)), y, weights)
    means = [np.average(y[bag], weights=weights[bag]) for bag in model.estimators_samples_]
    assert model.predict([[0.0]])[0] == pytest.approx(np.mean(means))


def test_warm_start_on_other_rows_predicts_but_has_no_oob():
    X, y = make_friedman1(200, random_state=0)
    model = RandomForestRegressor(5, warm_start=True).fit(X[:100], y[:100])
    model.set_params(n_estimators=10).fit(X[100:], y[100:])
    assert len(model.estimators_) == 10
    with pytest.raises(BagwiseError, match="same rows"):
        bagwise.oob_curve(model, X[100:], y[100:])


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = make_friedman1(50, random_state=0)
    model = RandomForestRegressor(5).fit(X, y)
    before = model.predict(X)
    with pytest.raises(BagwiseError, match="infinity in row 0 of column 'x0'"):
        model.fit(np.full((50, 2), np.inf), y)
    np.testing.assert_array_equal(model.predict(X), before)


def test_other_criteria_use_scikit_learns_trees():
    X, y = load_wine(return_X_y=True)
    model = RandomForestClassifier(20, criterion="entropy", oob_score=True, random_state=0).fit(
        X, y
    )
    assert {tree.criterion for tree in model.estimators_} == {"entropy"}
    assert model.oob_score_ > 0.9
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="x"), r"columns \['x'\]"),
        (lambda X: X.assign(x="text"), "'x' must hold numbers"),
        (lambda X: X.to_numpy()[:, :2], "has 2 features"),
    ],
)
def test_a_table_unlike_the_training_one_is_refused_by_name(change, message, mixed_table):
    X, y = mixed_table(RandomForestRegressor)
    with pytest.raises(BagwiseError, match=message):
        RandomForestRegressor(2).fit(X, y).predict(change(X))


def test_dates_nullable_types_and_categoricals_are_inputs():
    days = pd.date_range("2020-01-01", periods=40)
    y = np.arange(40.0) // 10
    for column in (
        days,
        days.tz_localize("Asia/Tokyo"),
        days - days[0],
        pd.array(range(40), "Int64"),
        pd.Categorical(y),
        pd.Series(y, dtype=object),
    ):
        X = pd.DataFrame({"only": column})
        X.iloc[0, 0] = None
        model = RandomForestRegressor(1, bootstrap=False).fit(X, y)
        np.testing.assert_array_equal(model.predict(X), y)
