import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from bagwise import (
    BaggingRegressor,
    BagwiseError,
    RandomForestClassifier,
    RandomForestRegressor,
    oob_importance,
)
from bagwise.ensemble.bags import SHUFFLE, member_seeds
from bagwise.ensemble.tree_members import Trees
from bagwise.trees.chance import shuffle_each


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (RandomForestRegressor(4, random_state=0), "squared"),
        (RandomForestClassifier(4, min_samples_leaf=3, random_state=0), "squared"),
        (RandomForestClassifier(4, min_samples_leaf=3, random_state=0), "zero_one"),
    ],
)
@pytest.mark.parametrize("reordered", [False, True])
def test_permutation_equals_shuffling_and_predicting_again(
    model, loss, reordered, mixed_table, monkeypatch
):
    monkeypatch.setattr("bagwise.ensemble.tree_members._WALKS", 50)  # so that walks must resume
    X, y = mixed_table(type(model))
    order = np.random.default_rng(0).permutation(len(X)) if reordered else np.arange(len(X))
    monkeypatch.setattr(
        Trees, "quickest_order", lambda _, X: order if reordered and len(X) == len(order) else None
    )
    groups = {"pair": ["x", "kind"], "overlap": ["x", "big"]}
    table = oob_importance(model.fit(X, y), X, y, groups, loss)

    def mean_loss(tree, inputs, truth):
        if loss == "zero_one":
            return np.mean(tree.predict(inputs) != truth)
        truth = truth[:, None] == model.classes_ if hasattr(model, "classes_") else truth[:, None]
        return np.mean(((tree.votes(inputs).mean - truth) ** 2).sum(axis=1))

    rises = []
    for tree, bag, seeds in zip(
        model.estimators_, model.estimators_samples_, member_seeds(0, 4), strict=True
    ):
        rows = order[~np.isin(order, bag)]
        shuffled = rows.copy()
        shuffle_each(seeds[[SHUFFLE]], np.array([0, len(rows)]), shuffled)
        own, donors = X.iloc[rows], X.iloc[shuffled]
        rises.append(
            [
                mean_loss(tree, own.assign(**{c: donors[c].to_numpy() for c in columns}), y[rows])
                - mean_loss(tree, own, y[rows])
                for columns in [[c] for c in X] + list(groups.values())
            ]
        )
    assert table.index.tolist() == [*X, *groups]
    np.testing.assert_allclose(table["permutation"], np.mean(rises, axis=0), atol=1e-12)
    np.testing.assert_allclose(
        table["permutation_se"], np.std(rises, axis=0, ddof=1) / 2, atol=1e-12
    )
    np.testing.assert_allclose(table["impurity"][:4], model.feature_importances_)


@pytest.mark.parametrize(
    "params", [{}, {"stratify": True}, {"oob_weighting": True}, {"block_size": 7, "block_gap": 2}]
)
def test_the_order_of_the_rows_leaves_the_confirmed_impurity_as_it_is(params, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = (X[:, 0] + 2 * rng.normal(size=4000)).round().clip(-1, 1)
    model = RandomForestClassifier(40, random_state=0, **params).fit(X, y)
    assert model.committee_.members.quickest_order(X) is not None
    reordered = oob_importance(model, X, y)["impurity_oob"]
    monkeypatch.setattr(Trees, "quickest_order", lambda *_: None)
    np.testing.assert_allclose(reordered, oob_importance(model, X, y)["impurity_oob"])


def test_a_linear_members_importance_is_twice_its_terms_variance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    y = X @ [2, 1, 0] + rng.normal(size=5000)
    table = oob_importance(BaggingRegressor(LinearRegression(), random_state=0).fit(X, y), X, y)
    np.testing.assert_allclose(table["permutation"], [8, 2, 0], rtol=0.08, atol=0.01)
    assert table["impurity"].isna().all()


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_corrected_impurity_is_not_fooled_by_many_values(kind):
    rng, tables = np.random.default_rng(0), []
    for _ in range(8):  # noise scores zero on average over tables, not in each
        X = pd.DataFrame(
            {
                "signal": rng.integers(2, size=2000),
                "continuous": rng.normal(size=2000),
                "levels": rng.integers(100, size=2000).astype(str),
                "few": rng.integers(12, size=2000).astype(str),
            }
        )
        y = (rng.random(2000) < 0.4 + 0.2 * X["signal"]).astype(int)
        tables.append(oob_importance(kind(200, random_state=0).fit(X, y), X, y))
        assert tables[-1]["impurity"].idxmin() == "signal"
        assert tables[-1]["impurity_oob"].idxmax() == "signal"
    corrected = sum(table["impurity_oob"] for table in tables)
    assert corrected.drop("signal").abs().max() < corrected["signal"] / 5


def test_corrected_impurity_follows_its_definition():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 1)), rng.normal(size=300)
    y += X[:, 0]
    model = RandomForestRegressor(1, max_depth=1, random_state=0).fit(X, y)
    bag, left = model.estimators_samples_[0], model.apply(X)[:, 0] == 1
    unseen = np.setdiff1d(np.arange(300), bag)
    seen_gap, gap = (y[r][left[r]].mean() - y[r][~left[r]].mean() for r in (bag, unseen))
    expected = left[unseen].var() * gap / (left[bag].var() * seen_gap)
    assert oob_importance(model, X, y)["impurity_oob"].item() == pytest.approx(expected)


def test_a_group_reveals_columns_that_hide_each_other():
    rng = np.random.default_rng(0)
    shared, alone = rng.normal(size=(2, 1500))
    X = pd.DataFrame({f"copy{k}": shared + rng.normal(size=1500) / 20 for k in range(5)})
    X["alone"], y = alone, 1.3 * shared + alone
    model = RandomForestRegressor(50, random_state=0).fit(X, y)
    rise = oob_importance(model, X, y, {"copies": X.columns[:5]})["permutation"]
    assert rise[:5].max() < rise["alone"] < rise["copies"]
    with pytest.raises(BagwiseError, match="'copies' must be a list of the model's columns"):
        oob_importance(model, X, y, {"copies": ["copy0", "copy9"]})


def test_groups_without_names_are_refused():
    X, y = np.eye(4), np.arange(4.0)
    with pytest.raises(BagwiseError, match="must map each group's name"):
        oob_importance(RandomForestRegressor(5).fit(X, y), X, y, [["x0", "x1"]])


def test_leaving_out_the_corrected_impurity_changes_nothing_else(mixed_table):
    X, y = mixed_table(RandomForestRegressor)
    model = RandomForestRegressor(6, random_state=0).fit(X, y)
    whole, quick = oob_importance(model, X, y), oob_importance(model, X, y, impurity_oob=False)
    assert whole["impurity_oob"].notna().all()
    pd.testing.assert_frame_equal(quick, whole.assign(impurity_oob=np.nan), check_exact=True)
