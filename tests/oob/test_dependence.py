import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import partial_dependence as reference

from bagwise import BagwiseError, RandomForestClassifier, RandomForestRegressor, partial_dependence


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=600), "kind": rng.choice(list("aaabbc"), 600)})
    X.loc[:20, "x"] = np.nan
    X["kind"] = X["kind"].astype("category")
    return X, 2 * X["x"].fillna(0.5) + X["kind"].map({"a": 0, "b": 5, "c": -3}).astype(float)


def test_it_recovers_each_term_of_an_additive_target(table):
    X, y = table
    model = RandomForestRegressor(20, max_features=1.0, random_state=0).fit(X, y)
    slope = partial_dependence(model, X, "x")["prediction"]
    assert len(slope) == 20
    assert np.polyfit(slope.index, slope, 1)[0] == pytest.approx(2, abs=0.1)
    levels = partial_dependence(model, X, "kind")["prediction"]
    assert list(levels.index) == ["a", "b", "c"]
    assert list(levels - levels["a"]) == pytest.approx([0, 5, -3], abs=0.1)
    with pytest.raises(BagwiseError, match="no column 'z'"):
        partial_dependence(model, X, "z")


def test_class_shares_equal_scikit_learn_on_an_array():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = np.digitize(X.sum(axis=1), [-0.5, 0.5])
    model = RandomForestClassifier(10, random_state=0).fit(X, y)
    ours = partial_dependence(model, X, 1, points=5)
    theirs = reference(model, X, [1], custom_values={1: ours.index.to_numpy()}, method="brute")
    assert list(ours.columns) == [0, 1, 2]
    assert pytest.approx(theirs["average"]) == ours.to_numpy().T


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020-01-01", periods=201),
        pd.date_range("2020-01-01", periods=201, tz="Europe/Paris"),
        pd.to_timedelta(np.arange(201), "D"),
        pd.Index(np.arange(201.0), dtype=object),
        pd.Index(pd.date_range("2020-01-01", periods=201).date),
        pd.date_range("2020-01-01", periods=201).astype("timestamp[s][pyarrow]"),
        pd.period_range("2020-01", periods=201, freq="M"),
    ],
)
def test_whatever_the_model_reads_as_a_number_gets_quantiles(column):
    X, y = pd.DataFrame({"x": column}), np.arange(201.0)
    curve = partial_dependence(RandomForestRegressor(10, random_state=0).fit(X, y), X, "x", 3)
    assert list(curve.index) == list(column[[5, 100, 195]])
    assert list(curve["prediction"]) == pytest.approx([5, 100, 195], abs=2)


def test_a_sparse_matrix_gives_the_dense_result():
    X = np.random.default_rng(0).random((50, 2))
    model = RandomForestRegressor(5, random_state=0).fit(X, X[:, 0])
    assert partial_dependence(model, sparse.coo_matrix(X), 0).equals(
        partial_dependence(model, X, 0)
    )
    with pytest.raises(BagwiseError, match="max_rows must be"):
        partial_dependence(model, X, 0, max_rows=0)
