import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification

import bagwise
from bagwise import BaggingRegressor, BagwiseError, RandomForestClassifier
from bagwise.ensemble.bags import member_seeds


def roles(n_rows=200, groups=None, **params):
    model = BaggingRegressor(n_estimators=1, random_state=0, **params)
    model.fit(np.zeros((n_rows, 1)), np.zeros(n_rows), groups=groups)
    return model.committee_.bags.draw(member_seeds(0, 500))


def test_bootstrap_counts_are_binomial():
    counts = roles().counts
    assert (counts.sum(axis=1) == 200).all()
    observed = np.bincount(np.minimum(counts.ravel(), 5))
    expected = np.diff([0, *stats.binom.cdf(range(5), 200, 1 / 200), 1]) * counts.size
    assert stats.chisquare(observed, expected).pvalue > 0.01
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.01


@pytest.mark.parametrize("max_samples", [0.29, 58])
def test_subsamples_are_uniform_and_have_no_repeats(max_samples):
    counts = roles(bootstrap=False, max_samples=max_samples).counts
    assert counts.max() == 1
    assert (counts.sum(axis=1) == 58).all()
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.01


def test_stratified_bags_keep_the_class_counts():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [90, 9, 1]))
    model = RandomForestClassifier(20, stratify=True).fit(np.zeros((100, 1)), y)
    assert all(np.bincount(y[bag]).tolist() == [90, 9, 1] for bag in model.estimators_samples_)


def test_blocks_stay_whole_and_scoring_rows_keep_the_gap():
    drawn = roles(block_size=10, block_gap=3, oob_weighting=True)
    assert (np.ptp(drawn.counts.reshape(-1, 10), axis=1) == 0).all()
    for counts, steering, scoring in list(
        zip(drawn.counts, drawn.steering, drawn.scoring, strict=True)
    )[:50]:
        seen = np.flatnonzero((counts > 0) | steering)
        assert (np.abs(np.flatnonzero(scoring)[:, None] - seen) > 3).all()
    assert 0.05 < drawn.scoring.mean() < 0.18


def test_steering_and_scoring_never_share_a_group():
    drawn = roles(groups=np.arange(200) % 40, oob_prune=True)
    role = (drawn.counts > 0) + 2 * drawn.steering + 4 * drawn.scoring
    assert set(role.ravel()) == {1, 2, 4}
    assert (np.ptp(role.reshape(-1, 5, 40), axis=1) == 0).all()


def test_groups_stop_copies_from_vouching_for_each_other():
    rng, groups, scores = np.random.default_rng(0), np.repeat(np.arange(100), 10), []
    model = RandomForestClassifier(100, oob_score=True, random_state=0)
    for _ in range(30):
        X, y = rng.normal(size=(100, 5))[groups], rng.integers(2, size=100)[groups]
        scores.append(model.fit(X, y, groups=groups).oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)
    assert model.fit(X, y).oob_score_ == 1


def test_balanced_bags_raise_minority_recall_and_leave_it_out_of_bag():
    X, y = make_classification(3000, n_informative=8, weights=[0.94], flip_y=0, random_state=0)
    plain, balanced = (
        RandomForestClassifier(class_weight=weight, oob_score=True, random_state=0).fit(X, y)
        for weight in (None, "balanced")
    )
    assert (balanced.oob_votes_.count > 0).all()
    assert balanced.oob_votes_.winner[y == 1].mean() > plain.oob_votes_.winner[y == 1].mean() + 0.2
    assert np.bincount(y[balanced.estimators_samples_[0]]).tolist() == [y.sum(), y.sum()]
    observed, expected = bagwise.oob_share(balanced)
    assert observed == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("params", "groups", "message"),
    [
        ({}, [1, 2], "one label for each"),
        ({}, [1, None, 2, 2], "Row 1 has no group"),
        ({"block_size": 2}, [1, 1, 2, 2], "groups or whole blocks"),
        ({"bootstrap": False, "max_samples": 5}, None, "4 rows at most"),
        ({"class_weight": {"c": 2}}, None, "labels among"),
    ],
)
def test_impossible_bags_are_refused(params, groups, message):
    with pytest.raises(BagwiseError, match=message):
        RandomForestClassifier(2, **params).fit(np.eye(4), list("abab"), groups=groups)
