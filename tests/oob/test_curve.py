import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.naive_bayes import GaussianNB

import bagwise
from bagwise import BaggingClassifier, BagwiseError, RandomForestClassifier, RandomForestRegressor


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(),
        RandomForestRegressor(oob_weighting=True),
        RandomForestClassifier(),
        RandomForestClassifier(oob_weighting=True),
        RandomForestClassifier(min_samples_leaf=4),
        RandomForestClassifier(max_depth=3, voting="hard"),
        BaggingClassifier(GaussianNB()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_parts", [1, 4])
def test_the_curve_equals_refitting_at_every_size(model, n_parts, mixed_table):
    X, y = mixed_table(type(model))
    if is_classifier(model):  # 3 classes, or more than a vector holds
        y = np.char.add(y, (np.arange(len(y)) % n_parts).astype(str))
    model = clone(model).set_params(n_estimators=9, random_state=0)
    curve = bagwise.oob_curve(model.fit(X, y), X, y)
    assert curve.index.tolist() == list(range(1, 10))
    for size, row in curve.iterrows():
        votes = model.set_params(n_estimators=size, oob_score=True).fit(X, y).oob_votes_
        truth = y[:, None] == model.classes_ if hasattr(model, "classes_") else y[:, None]
        assert row["error"] == pytest.approx(1 - model.oob_score_, abs=1e-12)
        assert row["loss"] == pytest.approx(np.nanmean(((votes.mean - truth) ** 2).sum(axis=1)))
        assert row["coverage"] == np.mean(votes.count > 0)
        if size > 1:
            variance = votes.variance[votes.count > 1].mean()
            assert row["prediction_variance"] == pytest.approx(variance / size)


def test_prediction_variance_is_the_variance_over_seeds():
    X, y = make_friedman1(1000, noise=1, random_state=0)
    fits = [
        RandomForestRegressor(20, random_state=seed).fit(X[:500], y[:500]) for seed in range(30)
    ]
    measured = np.var([model.predict(X[500:]) for model in fits], axis=0, ddof=1).mean()
    curve = bagwise.oob_curve(fits[0], X[:500], y[:500])
    assert curve.loc[20, "prediction_variance"] == pytest.approx(measured, rel=0.12)


def test_other_rows_are_refused():
    X, y = make_friedman1(50, random_state=0)
    model = RandomForestRegressor(3).fit(X, y)
    nudged = X.copy()
    nudged[7, 3] = np.nextafter(X[7, 3], 1)
    for other in ((X[::-1], y[::-1]), (nudged, y), (X, y + 1), (X[:40], y[:40]), (X[:, ::-1], y)):
        for question in (bagwise.oob_curve, bagwise.oob_importance):
            with pytest.raises(BagwiseError, match="only for the training rows"):
                question(model, *other)


def test_the_oob_share_is_near_its_formula():
    observed, expected = bagwise.oob_share(
        RandomForestRegressor(400, random_state=0).fit(*make_friedman1(50))
    )
    assert expected == pytest.approx((1 - 1 / 50) ** 50)
    assert observed == pytest.approx(expected, abs=0.006)


def test_the_textbook_variance_equals_the_usual_recipe(mixed_table):
    X, y = mixed_table(RandomForestRegressor, 300)
    row = pd.DataFrame([{**X.mean(numeric_only=True), "kind": X["kind"].value_counts().idxmax()}])
    fits = [RandomForestRegressor(size, random_state=0).fit(X, y) for size in range(10, 21)]
    expected = np.var([model.predict(row)[0] for model in fits])
    assert bagwise.textbook_variance(fits[-1], X) == pytest.approx(expected)


def test_enough_members_states_the_loss_that_more_would_remove():
    X, y = make_friedman1(4000, noise=1, random_state=0)

    def fit(size, seed):
        model = RandomForestRegressor(size, oob_score=True, random_state=seed).fit(
            X[:1000], y[:1000]
        )
        return bagwise.enough_members(model), 1 - model.score(X[1000:], y[1000:])

    (many, limit), few = fit(1000, 99), [fit(20, seed) for seed in range(15)]
    assert many.enough
    assert not any(verdict.enough for verdict, _ in few)
    excess = np.mean([error for _, error in few]) / limit - 1
    assert np.mean([verdict.excess for verdict, _ in few]) == pytest.approx(excess, rel=0.25)
