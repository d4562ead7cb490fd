import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from bagwise import BaggingClassifier, BagwiseError, RandomForestClassifier, RandomForestRegressor


def member_answers(model, X):
    return np.array([member.votes(X).mean for member in model.estimators_])


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("max_depth", [None, 3])
def test_votes_are_the_members_mean_and_variance(kind, max_depth, mixed_table):
    X, y = mixed_table(kind)
    model = kind(6, max_depth=max_depth, oob_score=True, random_state=0).fit(X, y)
    answers, votes = member_answers(model, X), model.votes(X)
    np.testing.assert_allclose(votes.mean, answers.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(votes.variance, answers.var(axis=0, ddof=1).sum(axis=1), atol=1e-12)

    for answer, bag in zip(answers, model.estimators_samples_, strict=True):
        answer[bag] = np.nan
    expected = np.ma.masked_invalid(answers).mean(axis=0).filled(np.nan)
    assert np.isnan(expected).any()  # six members leave some row with no vote
    np.testing.assert_allclose(model.oob_votes_.mean, expected, atol=1e-12)


def test_a_majority_tie_goes_to_the_earliest_member_that_voted_for_a_tied_class():
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(2, 300, 4))
    model = BaggingClassifier(n_estimators=6, voting="hard", random_state=0)
    model.fit(X, rng.integers(4, size=300))
    n_ties, expected = 0, []
    for ballots in member_answers(model, X_new).argmax(axis=2).T:
        counts = np.bincount(ballots)
        n_ties += np.sum(counts == counts.max()) > 1
        expected.append(next(k for k in ballots if counts[k] == counts.max()))
    assert n_ties > 50
    assert model.predict(X_new).tolist() == expected


def test_hard_votes_count_each_members_top_class(mixed_table):
    X, y = mixed_table(RandomForestClassifier)
    model = RandomForestClassifier(7, max_depth=2, random_state=0).fit(X, y)
    tops = np.eye(3)[member_answers(model, X).argmax(axis=2)]
    np.testing.assert_allclose(model.set_params(voting="hard").predict_proba(X), tops.mean(axis=0))


def test_auto_stops_where_more_members_would_not_help(mixed_table):
    X, y = mixed_table(RandomForestRegressor, 3000)
    (X, X_test), (y, y_test) = (X[:500], X[500:]), (y[:500], y[500:])

    def loss(n_estimators, seed, **params):
        model = RandomForestRegressor(n_estimators, random_state=seed, **params).fit(X, y)
        return np.mean((model.predict(X_test) - y_test) ** 2), len(model.estimators_)

    limit = loss(3000, 99)[0]
    losses, sizes = zip(*(loss("auto", seed, tol=0.03) for seed in range(12)), strict=True)
    assert 0.01 < np.mean(losses) / limit - 1 < 0.04
    assert loss(sizes[0], 0)[0] == losses[0]
    assert loss("auto", 0, tol=0.003)[1] > 5 * sizes[0]
    assert loss("auto", 0, tol=1e-9, max_estimators=70)[1] == 70


def test_oob_needs_rows_left_out(mixed_table):
    with pytest.raises(BagwiseError, match="none is out of bag"):
        RandomForestRegressor(bootstrap=False, oob_score=True).fit(
            *mixed_table(RandomForestRegressor)
        )


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [3, 4, 7, 10])
@pytest.mark.parametrize("max_depth", [None, 4])
def test_a_large_batch_gets_the_votes_of_its_parts(max_depth, n_classes, voting):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 3)), rng.integers(n_classes, size=3000)
    params = {"max_depth": max_depth, "voting": voting, "n_jobs": 2, "random_state": 0}
    model = RandomForestClassifier(40, **params).fit(X, y)
    assert (model.committee_.members.quickest_order(X[:1500]) is None) == bool(max_depth)
    parts = [model.votes(part) for part in np.split(X, 200)]
    for whole, pieces in zip(model.votes(X), zip(*parts, strict=True), strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(pieces))
    np.testing.assert_array_equal(model.predict_proba(X), model.votes(X).mean)
    vectors = model.committee_.vectors(np.asfortranarray(X), model.hard, model.effort)
    np.testing.assert_allclose(vectors.mean(axis=0), model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("constant", [0.1, 1.0])
def test_a_constant_target_has_no_oob_score(constant):
    model = RandomForestRegressor(5, oob_score=True, random_state=0)
    assert np.isnan(model.fit(np.arange(300.0)[:, None], np.full(300, constant)).oob_score_)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64, bool, ">f8"])
@pytest.mark.parametrize("n_rows", [1, 3000])
@pytest.mark.parametrize("learner", [None, GaussianNB()])
def test_numbers_of_any_type_and_layout_get_the_votes_of_float64(dtype, n_rows, learner):
    rng = np.random.default_rng(0)
    X = (rng.integers(3, size=(3000, 600)) * rng.random((3000, 600)) * 9).astype(dtype)
    model = BaggingClassifier(learner, n_estimators=12, n_jobs=2, random_state=0)
    model.fit(X[:200, :300], rng.integers(3, size=200))
    for new in (X[:n_rows, 300:].copy(), X[:n_rows, ::2], np.asfortranarray(X[:n_rows, 300:])):
        expected = model.votes(model.encode(new))
        np.testing.assert_allclose(model.votes(new).mean, expected.mean, atol=1e-12)
        np.testing.assert_allclose(model.votes(new).variance, expected.variance, atol=1e-12)
