"""Every split of a grown tree is checked against a brute-force search of the rows that reach it."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.datasets import make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bagwise import RandomForestClassifier, RandomForestRegressor
from bagwise.ensemble.tree_pruning import Pruning
from bagwise.trees.nodes import GAP_GOES_RIGHT, RULE_BITS


def one_tree(classify, **params):
    kind = RandomForestClassifier if classify else RandomForestRegressor
    return kind(1, **{"bootstrap": False, "max_features": None, "random_state": 0} | params)


def squared_error(targets, weights):
    mean = np.average(targets, axis=0, weights=weights)
    return (weights[:, None] * (targets - mean) ** 2).sum()


def gain(targets, weights, left):
    parts = squared_error(targets[left], weights[left]) + squared_error(
        targets[~left], weights[~left]
    )
    return squared_error(targets, weights) - parts


def best_gain(X, targets, weights, min_rows):
    gains = [-1.0]
    for column in X.T:
        gaps = np.isnan(column)
        for cut in np.unique(column[~gaps]):
            for left in {(column <= cut).tobytes(), ((column <= cut) | gaps).tobytes()}:
                left = np.frombuffer(left, bool)
                if min_rows <= left.sum() <= len(left) - min_rows:
                    gains.append(gain(targets, weights, left))
    return max(gains)


def visit(model, X):
    """Each node with its depth, the rows that reach it and, for a split, which go left."""
    nodes = model.committee_.members.forest.nodes
    pending = [(0, 0, np.arange(len(X)))]
    while pending:
        index, depth, rows = pending.pop()
        value, child, rule = nodes[index].tolist()
        column = X[rows, rule >> RULE_BITS]
        left = np.where(np.isnan(column), not rule & GAP_GOES_RIGHT, column <= value)
        yield nodes[index], depth, rows, left if rule else None
        if rule:
            pending += [(child, depth + 1, rows[left]), (child + 1, depth + 1, rows[~left])]


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**31),
    n_rows=st.integers(2, 130),
    n_columns=st.integers(1, 5),
    n_values=st.sampled_from([2, 3, 4, 5, 9, 40, 256]),
    n_classes=st.sampled_from([0, 0, 2, 3, 11]),
    gap_share=st.sampled_from([0, 0, 0.1, 0.7]),
    min_rows=st.sampled_from([1, 1, 2, 7]),
    max_depth=st.sampled_from([None, 1, 3]),
    weighted=st.booleans(),
)
def test_every_node_equals_brute_force(
    seed, n_rows, n_columns, n_values, n_classes, gap_share, min_rows, max_depth, weighted
):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(n_rows, n_columns)) * rng.choice([1, -0.37], n_columns)
    X[rng.random(X.shape) < gap_share] = np.nan
    y = rng.integers(n_classes, size=n_rows) if n_classes else rng.normal(size=n_rows)
    weights = rng.uniform(0.1, 3, n_rows) if weighted else np.ones(n_rows)
    targets = np.eye(n_classes)[y][:, np.unique(y)] if n_classes else y[:, None]
    model = one_tree(n_classes, min_samples_leaf=min_rows, max_depth=max_depth).fit(X, y, weights)
    predictions = model.votes(X).mean
    for _, depth, rows, left in visit(model, X):
        best = best_gain(X[rows], targets[rows], weights[rows], min_rows)
        if left is None:
            assert best == -1 or depth == max_depth or len(set(y[rows])) == 1
            mean = np.average(targets[rows], axis=0, weights=weights[rows])
            np.testing.assert_allclose(predictions[rows], np.tile(mean, (len(rows), 1)))
        else:
            assert min(left.sum(), (~left).sum()) >= min_rows
            assert gain(targets[rows], weights[rows], left) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize("gaps", [None, "low", "high"])
@pytest.mark.parametrize("n_rows", [300, 5_000, 150_000])
def test_a_stump_finds_a_clean_step_at_any_size(n_rows, gaps, classify):
    rng = np.random.default_rng(n_rows)
    for share in (0.003, 0.41, 0.77, 0.996):
        X = rng.lognormal(size=(n_rows, 2))
        y = (X[:, 1] > np.quantile(X[:, 1], share)).astype(int)
        if gaps:
            side = np.flatnonzero(y == (gaps == "high"))
            X[side[: len(side) // 3], 1] = np.nan
        model = one_tree(classify, max_depth=1).fit(X, y)
        assert (model.predict(X) == y).all()
        midway = (np.nanmax(X[y == 0, 1]) + np.nanmin(X[y == 1, 1])) / 2
        assert model.committee_.members.forest.nodes["value"][0] == pytest.approx(midway, rel=1e-15)


@pytest.mark.parametrize("n_values", [254, 255, 256])
@pytest.mark.parametrize("gaps", [False, True])
def test_large_nodes_are_exact_up_to_256_values(n_values, gaps):
    rng = np.random.default_rng(n_values)
    X = rng.normal(size=n_values)[rng.permutation(1500) % n_values, None]
    X[: 50 * gaps] = np.nan
    y, ones = rng.normal(size=(1500, 1)), np.ones(1500)
    for _, _, rows, left in visit(one_tree(False, max_depth=2).fit(X, y[:, 0]), X):
        if left is not None:
            best = best_gain(X[rows], y[rows], ones[rows], 1)
            assert gain(y[rows], ones[rows], left) == pytest.approx(best)


@pytest.mark.parametrize("n_columns", [3, 60])
def test_narrow_and_wide_tables_of_levels_fit_their_rows(n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(300, size=(700, n_columns)) % np.resize([3, 255, 300], n_columns))
    X = X.astype(str).assign(number=rng.normal(size=700))
    y = rng.normal(size=700)
    np.testing.assert_array_equal(one_tree(False).fit(X, y).predict(X), y)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_splits_of_many_valued_columns_are_near_the_best_and_keep_their_limits(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 2))
    signal = X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(size=700) / 2
    X[rng.random(X.shape) < 0.1] = np.nan
    y = pd.qcut(signal, n_classes, labels=False) if n_classes else signal
    targets, ones = np.eye(n_classes)[y] if n_classes else y[:, None], np.ones(700)
    model = one_tree(n_classes, min_samples_leaf=9, max_depth=4).fit(X, y)
    found = possible = 0
    for _, _, rows, left in visit(model, X):
        if left is not None:
            assert min(left.sum(), (~left).sum()) >= 9
            found += gain(targets[rows], ones[rows], left)
            possible += best_gain(X[rows], targets[rows], ones[rows], 9)
    assert found > 0.99 * possible
    assert model.committee_.members.decrease.sum() == pytest.approx(found / 700)


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_category_split_is_the_best_subset(seed, classify):
    rng = np.random.default_rng(seed)
    codes = rng.integers(7, size=150)
    y = (rng.random(150) < rng.random(7)[codes]) + (0 if classify else rng.normal(size=150))
    X = pd.DataFrame({"kind": np.array([None, *"abcdef"], object)[codes]})
    left = one_tree(classify, max_depth=1).fit(X, y).apply(X)[:, 0] == 1
    subsets = (subset for size in range(1, 4) for subset in combinations(range(7), size))
    best = max(gain(y[:, None], np.ones(150), np.isin(codes, subset)) for subset in subsets)
    assert gain(y[:, None], np.ones(150), left) == pytest.approx(best)


def test_thousands_of_levels_are_learned_and_noise_levels_do_no_harm():
    rng = np.random.default_rng(0)
    codes, noise, x = (
        rng.integers(2000, size=(2, 30_000))[0],
        rng.integers(2000, size=30_000),
        rng.normal(size=30_000),
    )
    X = pd.DataFrame({"real": codes.astype(str), "noise": noise.astype(str), "x": x})
    y = rng.normal(size=2000)[codes] + x + rng.normal(size=30_000) / 3
    errors = [
        1
        - RandomForestRegressor(30, max_features=None, oob_score=True, random_state=0)
        .fit(X[c], y)
        .oob_score_
        for c in (["real", "x"], ["real", "x", "noise"])
    ]
    assert errors[0] < 0.1  # the noise alone is 0.053
    assert errors[1] < errors[0] + 0.005


def order_against(model, column, means):
    """By tree: the rank correlation between its order of a column's levels and their means."""
    forest = model.committee_.members.forest
    places = forest.places[:, forest.level_starts[column] + 1 : forest.level_starts[column + 1]]
    means = means.reindex(model.schema_.levels[column])
    return np.array([abs(spearmanr(own, means, nan_policy="omit").statistic) for own in places])


@pytest.mark.parametrize("n_levels", [12, 100])
@pytest.mark.parametrize("outlier", [-9999, 1e11])
def test_a_wild_target_leaves_the_other_levels_in_order(n_levels, outlier):
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(n_levels, size=4000), np.linspace(-1, 1, n_levels)
    y = effects[codes] + rng.normal(size=4000) / 10
    y[0] = outlier
    X = pd.DataFrame({"kind": pd.Categorical(codes)})
    model = RandomForestRegressor(10, max_depth=1, random_state=0).fit(X, y)
    assert order_against(model, 0, pd.Series(effects).drop(codes[0])).min() > 0.99


def test_levels_of_noise_get_no_order_under_heavy_tails():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({j: pd.Categorical(rng.integers(200, size=4000)) for j in range(6)})
    y = pd.Series(rng.standard_t(2, 4000))
    model = RandomForestRegressor(20, max_depth=1, random_state=0).fit(X, y)
    followed = [order_against(model, j, y.groupby(X[j]).mean()) > 0.3 for j in X]
    assert np.mean(followed) < 0.05


@pytest.mark.parametrize(("row", "value"), [(0, 0.0), (5, 1e7), (9, -3.0)])
def test_the_test_of_signs_never_sees_an_out_of_bag_target(row, value):
    rng = np.random.default_rng(0)
    codes = rng.integers(60, size=3000)
    X = pd.DataFrame({"kind": codes.astype(str), "x": rng.normal(size=3000)})
    y = rng.normal(size=60)[codes] + rng.normal(size=3000)
    y[0] = 1e4
    model = RandomForestRegressor(50, oob_score=True, random_state=0)
    before = model.fit(X, y).oob_prediction_
    y[row] = value
    assert np.flatnonzero(model.fit(X, y).oob_prediction_ != before).size
    assert model.oob_prediction_[row] == before[row]


def test_category_order_never_sees_out_of_bag_labels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"c{j}": rng.integers(15, size=200).astype(str) for j in range(30)})
    model = RandomForestClassifier(100, oob_score=True, random_state=0)
    assert np.mean([model.fit(X, rng.integers(2, size=200)).oob_score_ for _ in range(5)]) < 0.54


def test_levels_with_equal_means_can_still_be_told_apart():
    X = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv")})
    assert one_tree(True).fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_unseen_levels_go_where_gaps_go():
    X = pd.DataFrame({"kind": ["a", "b", None] * 10})
    model = one_tree(False).fit(X, [1.0, 2.0, 7.0] * 10)
    assert model.predict(pd.DataFrame({"kind": ["new", None, "b"]})).tolist() == [7, 7, 2]


def test_gaps_met_only_at_prediction_follow_the_majority():
    X = np.arange(10.0)[:, None]
    for y in (X[:, 0] > 2, X[:, 0] < 7):
        assert one_tree(True).fit(X, y).predict([[np.nan]])[0]


@pytest.mark.parametrize("classify", [True, False])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 7},
        {"min_samples_split": 60},
        {"min_samples_leaf": 0.1},
        {"min_weight_fraction_leaf": 0.08},
        {"min_impurity_decrease": 0.02},
        {"ccp_alpha": 0.02},
    ],
)
def test_limits_give_scikit_learns_tree(limit, classify):
    X, y = make_friedman1(250, noise=1, random_state=0)
    y = y > np.median(y) if classify else y / y.std()
    # These weights add up exactly. With others, rounding makes scikit-learn split pure nodes.
    weights = np.random.default_rng(0).integers(2**15, 2**17, 250) / 2**16
    theirs = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(**limit)
    ours = one_tree(classify, **limit).fit(X, y, weights)
    theirs.fit(X, y, weights)
    expected = theirs.predict_proba(X) if classify else theirs.predict(X)[:, None]
    np.testing.assert_allclose(ours.votes(X).mean, expected, atol=1e-12)
    # Two columns can part a small node alike, so which of them gets the credit is a toss-up.
    decrease = theirs.tree_.compute_feature_importances(normalize=False)
    assert ours.committee_.members.decrease.sum() == pytest.approx(decrease.sum())
    if "min_samples_leaf" in limit:
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("scale", [1e-50, 1, 1e50])
@pytest.mark.parametrize("max_leaves", [2, 3, 10, 57, 300, 5000])
def test_every_tree_with_a_leaf_budget_is_scikit_learns_best_first_tree(max_leaves, scale):
    rng = np.random.default_rng(max_leaves)
    X = rng.integers(-16, 16, (1500, 3)) / 8  # few values, so that every search is exhaustive
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + rng.normal(size=1500) / 3  # gains rise and fall
    params = {"max_features": None, "random_state": 0}
    model = RandomForestRegressor(6, max_leaf_nodes=max_leaves, **params).fit(X, y * scale)
    for tree, bag in zip(model.estimators_, model.estimators_samples_, strict=True):
        theirs = DecisionTreeRegressor(max_leaf_nodes=max_leaves).fit(X[bag], y[bag])
        np.testing.assert_allclose(tree.predict(X[bag]) / scale, theirs.predict(X[bag]), atol=1e-9)


def test_a_leaf_budget_spares_most_of_the_growing(monkeypatch):
    grown = []
    monkeypatch.setattr(Pruning, "of", lambda _, trees, *rest: grown.append(trees) or trees)
    X, y = make_friedman1(5000, noise=1, random_state=0)
    one_tree(False, max_leaf_nodes=50).fit(X, y)
    assert 99 <= len(grown[0].forest.nodes) < 1000  # of 9,999


@pytest.mark.parametrize(
    "values",
    [
        1 + np.arange(50) * np.finfo(float).eps,
        np.linspace(-1, 1, 50) * 1.7e308,
        np.arange(50) * 5e-324,
        2.0**53 + 2 * np.arange(50),
    ],
)
def test_neighbouring_floats_are_kept_apart(values):
    y = np.arange(50) % 2
    assert (one_tree(True).fit(values[:, None], y).predict(values[:, None]) == y).all()


def test_a_tree_as_deep_as_its_rows_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    assert (one_tree(True).fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("min_rows", [1, 5])
def test_large_trees_hold_what_their_rows_imply(n_classes, min_rows):
    """Tight clusters, far apart in rank, in every kind of column: cuts need rounds of refining."""
    rng = np.random.default_rng(n_classes)
    side = rng.integers(3, size=6000)
    X = rng.normal(size=(6000, 5)) + 50 * side[:, None] * [1, 1, 0, 0, 0]
    X[:, 2], X[:, 3] = side == 1, np.where(rng.random(6000) < 0.8, 0, X[:, 3])
    signal = 9 * (side == 1) + 3 * (side == 2) + X[:, 3] + rng.normal(size=6000)
    X[rng.random(X.shape) < [0, 0.1, 0, 0, 0.5]] = np.nan
    y = pd.qcut(signal, n_classes, labels=False) if n_classes else signal
    targets, ones = np.eye(n_classes)[y] if n_classes else y[:, None], np.ones(6000)
    model = one_tree(n_classes, max_features=2, min_samples_leaf=min_rows).fit(X, y)
    found, predictions = np.zeros(5), model.votes(X).mean
    for node, _, rows, left in visit(model, X):
        if left is None:
            assert len(rows) >= min_rows
            np.testing.assert_allclose(predictions[rows[0]], targets[rows].mean(axis=0))
            continue
        column = node["rule"] >> RULE_BITS
        found[column] += gain(targets[rows], ones[rows], left)
        below, above = np.fmax.reduce(X[rows[left], column]), np.nanmin(X[rows[~left], column])
        assert node["value"] == (-np.inf if np.isnan(below) else below / 2 + above / 2)
    np.testing.assert_allclose(model.committee_.members.decrease[0], found / 6000)


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 500}, {"min_weight_fraction_leaf": 0.5}])
@pytest.mark.parametrize("classify", [True, False])
def test_the_only_cut_that_a_leafs_minimum_allows_is_found(classify, limit):
    x = np.arange(1000.0)[:, None]
    model = one_tree(classify, **limit).fit(x, x[:, 0] // 100)
    assert (model.apply(x)[:, 0] == 1 + (x[:, 0] >= 500)).all()


def test_a_step_is_found_among_rows_that_share_a_coarse_bin():
    x = np.arange(20_000.0)
    marked = ((x >= 10_000) & (x < 10_100)) | (x == 0) | (x == x[-1])
    X, y = np.c_[x, marked], marked * (100.0 + (x >= 10_050))
    assert (one_tree(False, min_samples_leaf=2).fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize("gap_share", [0, 0.3])
@pytest.mark.parametrize("min_rows", [3, 20, 290])
@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_no_leaf_could_still_be_split(n_columns, min_rows, gap_share):
    rng = np.random.default_rng(min_rows)
    X, y = rng.normal(size=(4_700, n_columns)), rng.normal(size=4_700)
    X[rng.random(X.shape) < gap_share] = np.nan
    for _, _, rows, left in visit(one_tree(False, min_samples_leaf=min_rows).fit(X, y), X):
        assert len(rows) >= min_rows
        if left is None and len(rows) >= 2 * min_rows:
            assert best_gain(X[rows], y[rows, None], np.ones(len(rows)), min_rows) == -1


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-300, 2.0**300, 2.0**1020])
@pytest.mark.parametrize("classify", [True, False])
def test_the_scale_of_the_weights_changes_nothing(classify, scale):
    X, y = make_friedman1(200, random_state=0)
    weights, model = np.linspace(1, 3, 200), one_tree(classify, bootstrap=True, ccp_alpha=0.01)
    expected = model.fit(X, y // 8, weights).votes(X).mean
    assert len(np.unique(expected, axis=0)) > 3
    np.testing.assert_array_equal(model.fit(X, y // 8, weights * scale).votes(X).mean, expected)


@pytest.mark.parametrize("classify", [True, False])
def test_weights_may_span_every_magnitude(classify):
    X, y = make_friedman1(200, random_state=0)
    model = one_tree(classify).fit(X, y // 8, np.logspace(-320, 308, 200))
    assert (model.predict(X) == y // 8).all()


def test_whole_and_fractional_weights_grow_the_same_trees():
    X, y = make_friedman1(3000, random_state=0)
    model = RandomForestClassifier(3, min_samples_leaf=2, random_state=0)
    whole = model.fit(X, y // 5).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, y // 5, np.full(3000, 0.25)).predict_proba(X), whole)


def test_a_warm_start_on_fewer_rows_than_levels_keeps_the_levels_apart():
    X = pd.DataFrame({"kind": [f"level{k}" for k in range(300)]})
    y, few = np.arange(300.0), [1, 257, 2, 258]  # codes that share their lowest byte
    model = RandomForestRegressor(1, bootstrap=False, warm_start=True).fit(X, y)
    model.set_params(n_estimators=2).fit(X.iloc[few], y[few])
    np.testing.assert_array_equal(model.estimators_[1].predict(X.iloc[few]), y[few])
