import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from bagwise import BaggingClassifier, BaggingRegressor, BagwiseError, coefficients

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(2000, 3)) * [1, 1e3, 1e-3] + [0, 5e3, 0], columns=list("abc"))
X["kind"] = rng.choice(["usual", "odd"], 2000, p=[0.7, 0.3])
DESIGN = np.column_stack([np.ones(2000), X[list("abc")], X["kind"] == "odd"])
TRUTH = np.array([-2, 1, 4e-4, -500, 0.7])


def test_linear_errors_match_the_textbook_formula_in_the_columns_own_units():
    y = DESIGN @ TRUTH + np.random.default_rng(1).normal(size=2000)
    model = BaggingRegressor(LinearRegression(), 1000, standardize=True, random_state=0, n_jobs=1)
    table = coefficients(model.fit(X, y), X)
    exact, (squares,), *_ = np.linalg.lstsq(DESIGN, y)
    textbook = np.sqrt(np.diag(np.linalg.inv(DESIGN.T @ DESIGN)) * squares / (2000 - 5))
    assert table.index.tolist() == ["(intercept)", "a", "b", "c", "kind = odd"]
    assert (np.abs(table["coefficient"] - exact) < 0.15 * textbook).all()
    assert np.mean(table["se"] / textbook) == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(table["upper"] - table["lower"], 2 * 1.96 * textbook, rtol=0.12)


def test_logistic_errors_match_the_fisher_information():
    chance = 1 / (1 + np.exp(-DESIGN @ TRUTH))
    y = np.random.default_rng(1).random(2000) < chance
    model = BaggingClassifier(
        LogisticRegression(C=np.inf), 200, standardize=True, random_state=0, n_jobs=1
    )
    table = coefficients(model.fit(X, y), X)
    fisher = np.sqrt(np.diag(np.linalg.inv(DESIGN.T * chance * (1 - chance) @ DESIGN)))
    assert (np.abs(table["coefficient"] - TRUTH) < 3 * fisher).all()
    assert np.mean(table["se"] / fisher) == pytest.approx(1, abs=0.1)


def test_more_classes_get_a_coefficient_each():
    y = np.array(["low", "mid", "high"])[np.digitize(X["a"], [-0.5, 0.5])]
    model = BaggingClassifier(LogisticRegression(), 5, standardize=True, random_state=0).fit(X, y)
    slope = coefficients(model, X)["coefficient"]
    assert slope["low: a"] < -5 < slope["mid: a"] < 5 < slope["high: a"]


@pytest.mark.parametrize("learner", [None, make_pipeline(PolynomialFeatures(), LinearRegression())])
def test_members_that_are_not_linear_are_refused(learner):
    model = BaggingRegressor(learner, 2).fit(X[["a"]], X["b"])
    with pytest.raises(BagwiseError, match="linear or logistic"):
        coefficients(model, X)
