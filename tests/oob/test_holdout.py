import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from bagwise import (
    BaggingClassifier,
    BaggingRegressor,
    BagwiseError,
    forward_folds,
    held_out_votes,
    last_fifth,
    shuffled_folds,
)

SINGLE = {"n_estimators": 1, "bootstrap": False, "random_state": 0}


def test_shuffled_folds_are_scikit_learns_for_the_same_seed():
    theirs = KFold(10, shuffle=True, random_state=3).split(np.arange(103))
    for ours, expected in zip(shuffled_folds(103, random_state=3), theirs, strict=True):
        assert all(map(np.array_equal, ours, expected))


def test_groups_stay_whole_even_when_fewer_than_the_folds():
    groups = np.random.default_rng(0).choice(list("abcd"), 50)
    folds = list(shuffled_folds(50, groups=groups, random_state=0))
    assert len(folds) == 4
    assert all(not set(groups[train]) & set(groups[held]) for train, held in folds)


def test_a_gap_keeps_exactly_the_neighbours_of_a_fold_out_of_training():
    for train, held in shuffled_folds(200, 5, np.arange(200) // 10, gap=3, random_state=0):
        distance = np.abs(np.arange(200)[:, None] - held).min(axis=1)
        assert train.tolist() == np.flatnonzero(distance > 3).tolist()


def test_forward_folds_train_only_on_the_past():
    folds = list(forward_folds(100, 5, gap=2))
    assert np.concatenate([held for _, held in folds]).tolist() == list(range(50, 100))
    assert all(train.tolist() == list(range(held[0] - 2)) for train, held in folds)


def test_the_last_fifth_does_not_score_a_group_that_it_trained_on():
    train, held = last_fifth(100, groups=np.arange(100) // 7)
    assert (train.tolist(), held.tolist()) == (list(range(80)), list(range(84, 100)))


def test_groups_that_run_through_time_are_split_by_time_alone():
    train, held = last_fifth(100, groups=np.arange(100) % 4)
    assert (train.tolist(), held.tolist()) == (list(range(80)), list(range(80, 100)))


def test_held_out_votes_equal_cross_val_predict():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y = X[:, 0] + rng.normal(size=80)
    folds = list(shuffled_folds(80, random_state=0))
    votes = held_out_votes(BaggingRegressor(LinearRegression(), **SINGLE), X, y, folds)
    assert votes.mean[:, 0] == pytest.approx(cross_val_predict(LinearRegression(), X, y, cv=folds))


def test_a_rows_own_label_does_not_reach_its_vote():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    changed = np.where(np.arange(60) == 7, 1000, y)
    first, second = (
        held_out_votes(BaggingRegressor(**SINGLE), X, target, shuffled_folds(60, random_state=0))
        for target in (y, changed)
    )
    assert first.mean[7] == second.mean[7]
    assert (first.mean != second.mean).any()


def test_classes_missing_from_a_fold_keep_their_place():
    y = np.array(["c"] * 10 + ["b"] * 10 + ["a"] * 10)
    X, rows = np.arange(30.0)[:, None], np.arange(30)
    splits = [(rows[:10], rows[10:15]), (rows[:20], rows[20:])]
    votes = held_out_votes(BaggingClassifier(**SINGLE), X, y, splits)
    assert votes.mean[[12, 25]].tolist() == [[0, 0, 1], [0, 1, 0]]
    assert votes.winner[[0, 12, 25]].tolist() == [-1, 2, 1]
    assert votes.count.sum() == 15


def test_one_group_cannot_be_cross_validated():
    with pytest.raises(BagwiseError, match="at least two"):
        next(shuffled_folds(5, groups=[1] * 5))


@pytest.mark.parametrize("splits", [shuffled_folds, forward_folds, last_fifth])
def test_every_row_needs_a_group(splits):
    with pytest.raises(BagwiseError, match="Row 2 has no group"):
        list(splits(6, groups=["a", "a", None, "b", "c", "c"]))
    with pytest.raises(BagwiseError, match="each of the 6 rows"):
        list(splits(6, groups=["a", "a", "b"]))


def test_one_fold_is_refused():
    with pytest.raises(BagwiseError, match="n_folds must be"):
        list(shuffled_folds(6, 1))


def test_held_out_votes_takes_the_data_that_fit_takes():
    X, y = np.random.default_rng(0).random((30, 2)), np.arange(30) % 2
    model, folds = BaggingClassifier(**SINGLE), list(shuffled_folds(30, 3, random_state=0))
    votes = held_out_votes(model, sparse.coo_matrix(X), y[:, None], folds)
    np.testing.assert_array_equal(votes.mean, held_out_votes(model, X, y, folds).mean)
    with pytest.raises(BagwiseError, match="30 rows and y has 20"):
        held_out_votes(model, X, y[:20], shuffled_folds(20))
