import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split

from bagwise import BagwiseError, RandomForestClassifier, RandomForestRegressor


def intervals(X, y, level=0.9):
    """Held-out coverage, the widths, the constant width that OOB residuals give, and the rows."""
    X, X_test, y, y_test = train_test_split(X, np.asarray(y), test_size=0.4, random_state=0)
    model = RandomForestRegressor(150, oob_score=True, random_state=0).fit(X, y)
    lower, upper = model.predict_interval(X_test, level).T
    constant = 2 * np.quantile(np.abs(y - model.oob_prediction_), level)
    return np.mean((lower <= y_test) & (y_test <= upper)), upper - lower, constant, X_test


def sets(X, y):
    X, X_test, y, y_test = train_test_split(X, np.asarray(y), test_size=0.25, random_state=0)
    model = RandomForestClassifier(100, oob_score=True, random_state=0).fit(X, y)
    chosen, rows = model.predict_set(X_test), np.arange(len(y_test))
    assert chosen[rows, np.searchsorted(model.classes_, model.predict(X_test))].all()
    return chosen[rows, np.searchsorted(model.classes_, y_test)].mean(), chosen.sum(axis=1).mean()


def test_constant_noise_costs_little_width():
    coverage, widths, constant, _ = intervals(*make_friedman1(5000, noise=3, random_state=0))
    assert 0.88 <= coverage <= 0.93
    assert widths.mean() <= 1.1 * constant


def test_widths_follow_the_local_noise():
    rng = np.random.default_rng(0)
    X = rng.random((5000, 3))
    y = 5 * X[:, 1] + rng.normal(size=5000) * np.where(X[:, 0] > 0.5, 2, 0.3)
    coverage, widths, _, X_test = intervals(X, y)
    assert 0.88 <= coverage <= 0.93
    assert widths[X_test[:, 0] > 0.5].mean() > 2 * widths[X_test[:, 0] < 0.5].mean()
    assert intervals(X, y, level=0.5)[0] == pytest.approx(0.5, abs=0.04)


def test_california_intervals_are_narrower_than_constant_ones(shared_data):
    X = pd.read_csv(shared_data / "tables/california_housing.csv")
    coverage, widths, constant, _ = intervals(X, X.pop("median_house_value"))
    assert 0.88 <= coverage <= 0.93
    assert widths.mean() <= 0.92 * constant


def test_sets_grow_when_the_top_class_is_not_enough():
    X, y = load_digits(return_X_y=True)
    coverage, size = sets(X[:, 18:24], y)
    assert 0.87 <= coverage <= 0.94
    assert size > 2


@pytest.mark.parametrize(
    ("name", "target", "most"), [("letter", "lettr", 1.2), ("adult", "income", 1.3)]
)
def test_sets_on_real_tables(name, target, most, shared_data):
    X = pd.read_csv(shared_data / f"tables/{name}.csv")
    coverage, size = sets(X, X.pop(target))
    assert coverage >= 0.88
    assert size < most


def test_too_few_rows_for_the_level_promise_nothing():
    X, y = make_friedman1(8, random_state=0)
    model = RandomForestRegressor(50, oob_score=True, random_state=0).fit(X, y)
    assert np.isinf(model.predict_interval(X, 0.9)).all()
    assert np.isfinite(model.predict_interval(X, 0.8)).all()
    with pytest.raises(BagwiseError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(BagwiseError, match="oob_score=True"):
        model.set_params(oob_score=False).fit(X, y).predict_interval(X)
