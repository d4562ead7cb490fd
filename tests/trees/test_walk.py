"""Every way of walking rows is checked against following the nodes one row at a time."""

import numpy as np
import pandas as pd
import pytest

from bagwise import RandomForestRegressor
from bagwise.ensemble.members import Audience
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, RULE_BITS
from bagwise.trees.sift import by_column


def leaf_of(forest, tree, row):
    nodes, node = forest.nodes[forest.node_starts[tree] :], 0
    while True:
        value, child, rule = nodes[node].tolist()
        if not rule:
            return node, value
        cell = row[rule >> RULE_BITS]
        if rule & IS_CATEGORY:
            cell = forest.places[tree, forest.level_starts[rule >> RULE_BITS] + int(cell)]
        node = child + bool(rule & GAP_GOES_RIGHT if np.isnan(cell) else cell > value)


@pytest.fixture(params=[3, 30, 70], ids="{} columns".format)
def n_columns(request):
    return request.param


@pytest.fixture(params=["plain", "gaps", "levels"])
def trees_and_table(request, n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, n_columns)))
    y = X.sum(axis=1)
    if request.param != "plain":
        X = X.mask(rng.random(X.shape) < 0.2)
    if request.param == "levels":
        X[1] = (X[1] * 3).round().map(str, na_action="ignore")
    model = RandomForestRegressor(5, random_state=0).fit(X[:60], y[:60])
    matrix = model.encode(X).copy()
    matrix[5, 0], matrix[6, 0] = np.inf, -np.inf
    return model.committee_.members, matrix


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize("n_rows", [1, 9, 16, 17, 900])
def test_rows_reach_their_leaves(trees_and_table, n_rows, layout):
    trees, X = trees_and_table
    X = np.array(X[:n_rows], order=layout)
    expected = np.array([[leaf_of(trees.forest, t, row) for row in X] for t in range(5)])
    chosen = np.random.default_rng(0).random((5, n_rows)) < [[0.9], [0], [0.4], [1], [0.1]]
    gapless = not np.isnan(X).any()
    everyone, some = Audience.of_all(n_rows, 5, gapless), Audience.of_mask(chosen, gapless)
    for audience, asked in ((everyone, ...), (some, chosen)):
        found = np.column_stack(trees.walk(X, audience))
        np.testing.assert_array_equal(found, expected[asked].reshape(-1, 2))


@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize("n_rows", [400, 401, 407, 900])
def test_sifting_answers_every_row_once(trees_and_table, n_rows, layout):
    trees, X = trees_and_table
    table = by_column(np.array(X[:n_rows], order=layout))
    np.testing.assert_array_equal(table, X[:n_rows])
    _, rows, values, _ = trees.answer(table, Audience.of_all(n_rows, 5))
    for tree, (own, found) in enumerate(zip(np.split(rows, 5), np.split(values, 5), strict=True)):
        assert sorted(own) == list(range(n_rows)) != own.tolist()
        np.testing.assert_array_equal(found, [leaf_of(trees.forest, tree, X[i])[1] for i in own])


@pytest.mark.parametrize("n_groups", [4, 100])
def test_swaps_list_every_changed_answer_once(trees_and_table, n_columns, n_groups, monkeypatch):
    monkeypatch.setattr("bagwise.ensemble.tree_members._WALKS", 50)  # so that calls resume
    trees, X = trees_and_table
    rng = np.random.default_rng(0)
    chosen = rng.random((5, len(X))) < [[0.2], [0], [0.01], [0.02], [0]]
    audience = Audience.of_mask(chosen, not np.isnan(X).any())
    donors = rng.integers(len(X), size=len(audience.rows), dtype=np.uint32)
    group_of = (np.arange(n_columns) + 1) % n_groups
    n_groups, tree_of = group_of.max() + 1, np.repeat(range(5), np.diff(audience.starts))
    found = np.full((n_groups, len(donors)), np.nan)
    for groups, positions, values, _ in trees.answer_swapped(X, audience, donors, group_of):
        assert (groups // n_groups == tree_of[positions]).all()
        for group, position, value in zip(groups % n_groups, positions, values, strict=True):
            assert np.isnan(found[group, position])
            assert group == 0 or not np.isnan(found[0, position])
            found[group, position] = value
    found = np.where(np.isnan(found), found[0], found)
    for group in range(n_groups):
        table = np.where((group_of == group) & (group > 0), X[donors], X[audience.rows])
        expected = [leaf_of(trees.forest, *pair)[1] for pair in zip(tree_of, table, strict=True)]
        np.testing.assert_array_equal(found[group], expected)
