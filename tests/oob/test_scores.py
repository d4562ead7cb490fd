import re
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest, norm
from sklearn import metrics

from bagwise import BagwiseError, baseline_votes, compare_votes, score_votes, time_blocks
from bagwise.ensemble.voting import Votes


def votes_of(mean):
    mean = np.asarray(mean, dtype=float).reshape(len(mean), -1)
    heard = ~np.isnan(mean[:, 0])
    return Votes(mean, np.zeros(len(mean)), heard.astype(int), mean.argmax(axis=1))


def values(scores):
    return {name: score.value for name, score in scores.items()}


def hit_rate(draw, truth, runs=300):
    """The share of simulated data sets whose interval holds the true value."""
    rng = np.random.default_rng(0)
    return np.mean([(e := draw(rng)).lower <= truth <= e.upper for _ in range(runs)])


def test_regression_metrics_equal_scikit_learn_on_the_rows_with_a_vote():
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    predicted = y + rng.normal(size=3000)
    predicted[:100] = np.nan
    pair = y[100:], predicted[100:]
    assert values(score_votes(votes_of(predicted), y)) == pytest.approx(
        {
            "error": 1 - metrics.r2_score(*pair),
            "r2": metrics.r2_score(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
        }
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_equal_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    classes = np.array(list("abcd")[:n_classes])
    chances = rng.dirichlet(np.arange(1, n_classes + 1), size=500)
    shares = rng.multinomial(10, chances) / 10  # tied shares, as few members give
    y = classes[rng.multinomial(1, chances).argmax(axis=1)]
    predicted = classes[shares.argmax(axis=1)]
    scored = shares[:, 1] if n_classes == 2 else shares
    assert values(score_votes(votes_of(shares), y, classes)) == pytest.approx(
        {
            "error": 1 - metrics.accuracy_score(y, predicted),
            "accuracy": metrics.accuracy_score(y, predicted),
            "brier": metrics.brier_score_loss(y, shares, labels=classes, scale_by_half=False),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "f1": metrics.f1_score(y, predicted, average="macro"),
            "auc": metrics.roc_auc_score(y, scored, multi_class="ovr"),
        }
    )


def test_a_class_the_model_never_saw_counts_as_an_error():
    scores = score_votes(votes_of([[1, 0], [0, 1], [0, 1], [1, 0]]), list("abcc"), ["a", "b"])
    assert scores["error"].value == 0.5
    assert scores["brier"].value == 1.0


@pytest.mark.parametrize(
    ("y", "classes", "cause"),
    [
        (["0", "1"], [0, 1], "string labels such as '0', but classes has numeric labels such as 0"),
        ([0, 1], ["0", "1"], "numeric labels such as 0, but classes has string"),
        ([False, True], [0, 1], "boolean labels"),
        ([0, 1], [False, True], "classes has boolean"),
        ([b"a", b"b"], ["a", "b"], "bytes labels"),
        (np.array([0, "1"], object), [0, 1], "such as '1'"),
        ([0, np.nan], [0, 1], "missing labels"),
        (["a", None], ["a", "b"], "missing labels"),
    ],
)
def test_labels_typed_unlike_the_classes_are_refused(y, classes, cause):
    votes = votes_of([[1, 0], [0, 1]])
    with pytest.raises(BagwiseError, match=cause):
        score_votes(votes, y, classes)
    with pytest.raises(BagwiseError, match=cause):
        compare_votes(votes, votes, y, classes)
    with pytest.raises(BagwiseError, match=cause):
        baseline_votes(y, 2, classes)


@pytest.mark.parametrize(
    ("y", "classes", "error"),
    [
        ([0.0, 1.0, 1.0, 7.0], [0, 1], 0.25),
        ([7, 8, 7, 8], [0, 1], 1),
        (list("cdcd"), ["a", "b"], 1),
    ],
)
def test_new_labels_of_the_right_type_are_misses(y, classes, error):
    votes = votes_of([[1, 0], [0, 1], [0, 1], [1, 0]])
    assert score_votes(votes, y, classes)["error"].value == error


def test_units_and_offset_of_the_target_do_not_change_the_error():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=(2, 200))
    plain = score_votes(votes_of(y + noise), y)["error"]
    for scale, offset in [(1e-12, 0), (1e9, 0), (1, 1e9)]:
        moved = score_votes(votes_of((y + noise) * scale + offset), y * scale + offset)["error"]
        assert moved == pytest.approx(plain, rel=1e-5)


@pytest.mark.parametrize(("copies", "unit_size"), [(1, 1), (10, 10), (1, 10)])
def test_a_perfect_score_is_as_sure_as_its_independent_rows_allow(copies, unit_size):
    y = np.random.default_rng(0).integers(2, size=1000 // copies).repeat(copies)
    units = np.arange(1000) // unit_size
    error = score_votes(votes_of(np.eye(2)[y]), y, [0, 1], units)["error"]
    exact = binomtest(0, 1000 // copies).proportion_ci().high
    assert error == pytest.approx((0, 0, exact), rel=0.3)


@pytest.mark.parametrize(("metric", "truth"), [("error", 0.5), ("rmse", 1), ("mae", 0.79788)])
def test_regression_intervals_hold_the_truth_95_times_in_100(metric, truth):
    def draw(rng):
        signal, noise = rng.normal(size=(2, 100))
        return score_votes(votes_of(signal), signal + noise)[metric]

    assert 0.92 <= hit_rate(draw, truth) <= 0.98


@pytest.mark.parametrize(
    ("metric", "truth"), [("error", norm.cdf(-1)), ("auc", norm.cdf(np.sqrt(2)))]
)
def test_class_intervals_hold_the_truth_95_times_in_100(metric, truth):
    def draw(rng):
        y = rng.integers(2, size=100)
        share = norm.cdf(2 * y - 1 + rng.normal(size=100))
        return score_votes(votes_of(np.c_[1 - share, share]), y, [0, 1])[metric]

    assert 0.92 <= hit_rate(draw, truth) <= 0.98


@pytest.mark.parametrize("dependence", ["groups", "time"])
def test_dependent_rows_need_their_units_for_an_honest_interval(dependence):
    def draw(rng, use_units):
        if dependence == "groups":
            units = np.repeat(np.arange(60), 20)
            noise = rng.normal(size=60)[units]
        else:
            units = time_blocks(3000)
            noise = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=3100))[100:]
        return score_votes(votes_of(0 * noise), noise, units=units if use_units else None)["rmse"]

    assert 0.92 <= hit_rate(lambda rng: draw(rng, True), 1) <= 0.98
    assert hit_rate(lambda rng: draw(rng, False), 1) < 0.6


def test_a_few_groups_that_agree_by_luck_do_not_narrow_the_interval():
    noise = np.tile(np.random.default_rng(0).normal(size=20), 2)
    grouped = score_votes(votes_of(0 * noise), noise, units=np.arange(40) // 20)["rmse"]
    assert grouped == pytest.approx(score_votes(votes_of(0 * noise), noise)["rmse"])


def test_a_paired_difference_is_honest_and_tighter_than_either_error():
    def study(rng):
        signal, noise, jitter = rng.normal(size=(3, 300))
        return votes_of(signal + 0.2 * jitter), votes_of(signal), signal + noise

    assert 0.92 <= hit_rate(lambda rng: compare_votes(*study(rng)), 0.04 / 2) <= 0.98
    worse, better, y = study(np.random.default_rng(1))
    paired, alone = compare_votes(worse, better, y), score_votes(better, y)["error"]
    assert paired.upper - paired.lower < (alone.upper - alone.lower) / 2


def test_the_baseline_predicts_the_training_mean_or_majority():
    assert baseline_votes([1, 2, 6], 2).mean.tolist() == [[3], [3]]
    votes = baseline_votes(list("abbb"), 1, ["a", "b", "c"])
    assert (votes.mean.tolist(), votes.winner.tolist()) == ([[0.25, 0.75, 0]], [1])


def test_the_documented_example_runs():
    page = Path(__file__).parents[2] / "docs" / "scoring.md"
    found = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8"))[1], found)
    assert compare_votes(found["votes"], found["forest"].oob_votes_, found["y"]).lower > 0


def test_votes_that_cannot_be_scored_are_refused():
    with pytest.raises(BagwiseError, match="No row has a held-out vote"):
        score_votes(votes_of([np.nan, np.nan]), [1, 2])
    with pytest.raises(BagwiseError, match="3 targets for 2 rows"):
        score_votes(votes_of([1, 2]), [1, 2, 3])


def test_classes_units_and_rows_must_match_the_votes():
    y = [0, 2, 2]
    shares, numbers = votes_of(np.eye(3)), votes_of([1, 2, 3])
    for votes, classes in [(shares, None), (shares, [0, 2]), (numbers, [0, 1, 2])]:
        with pytest.raises(BagwiseError, match="classes does not match"):
            score_votes(votes, y, classes)
    for pair in [(numbers, shares), (shares, numbers)]:
        with pytest.raises(BagwiseError, match="classes does not match"):
            compare_votes(*pair, y)
    with pytest.raises(BagwiseError, match="same rows"):
        compare_votes(numbers, votes_of([1, 2]), y)
    with pytest.raises(BagwiseError, match="units needs one label"):
        score_votes(numbers, y, units=[0, 1])
    with pytest.raises(BagwiseError, match="not in classes"):
        baseline_votes(y, 3, [0, 1])


def test_a_target_may_be_a_table_of_one_column():
    y, votes = np.array([1.0, 3, 2, 5]), votes_of([1, 2, 3, 4])
    assert score_votes(votes, y[:, None]) == score_votes(votes, y)
    assert baseline_votes([["a"], ["b"]], 1, ["a", "b"]).mean.tolist() == [[0.5, 0.5]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extreme", [1e5, 1e12])
def test_one_extreme_target_widens_intervals_without_losing_them(extreme):
    y = np.append(extreme, np.random.default_rng(0).normal(size=299))
    votes = baseline_votes(y, len(y))
    assert score_votes(votes, y)["error"] == pytest.approx((1, 0, np.inf))
    assert np.isfinite(compare_votes(votes, votes_of(0 * y), y)).all()
