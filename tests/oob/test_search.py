import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from bagwise import BaggingRegressor, BagwiseError, RandomForestRegressor, oob_search


def test_the_search_picks_what_held_out_rows_would():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 2))
    y = np.sin(6 * X[:, 0]) + rng.normal(size=6000)
    grid = {"estimator__max_depth": [1, 4, None], "max_samples": [0.5, 1.0]}
    model = BaggingRegressor(DecisionTreeRegressor(), 60, random_state=0)
    search = oob_search(model, grid, X[:1000], y[:1000])
    held_out = [
        1 - model.set_params(**params).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for params in search.candidates[list(grid)].to_dict("records")
    ]
    np.testing.assert_allclose(search.candidates["error"], held_out, atol=0.05)
    assert search.best_params["estimator__max_depth"] == 4
    assert 1 - search.best_model.score(X[1000:], y[1000:]) < min(held_out) + 0.01


def test_an_unseeded_search_follows_numpys_seed():
    X, y = np.random.default_rng(0).random((50, 2)), np.arange(50.0)
    losses = []
    for seed in (1, 1, 2):
        np.random.seed(seed)  # noqa: NPY002
        search = oob_search(RandomForestRegressor(10), {"max_depth": [2]}, X, y)
        losses.append(search.candidates["loss"][0])
    assert losses[0] == losses[1] != losses[2]


def test_a_value_that_is_not_a_list_is_refused():
    with pytest.raises(BagwiseError, match="max_features a list"):
        oob_search(RandomForestRegressor(), {"max_features": "sqrt"}, np.eye(3), [1, 2, 3])


def test_a_list_of_grids_is_refused():
    with pytest.raises(BagwiseError, match="one mapping"):
        oob_search(RandomForestRegressor(), [{"max_depth": [2]}], np.eye(3), [1, 2, 3])


def test_a_candidate_with_no_vote_cannot_win():
    X, y = np.random.default_rng(0).random((50, 2)), np.arange(50.0)
    model = RandomForestRegressor(10, block_size=5, random_state=0)
    for gaps in ([50, 0], [0, 50]):
        assert oob_search(model, {"block_gap": gaps}, X, y).best_params == {"block_gap": 0}
    with pytest.raises(BagwiseError, match="No candidate has"):
        oob_search(model, {"block_gap": [50]}, X, y)
