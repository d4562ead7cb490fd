"""Each rule on both sides of its line. tests/pipeline/test_plot.py tries them on real studies."""

import math

import pytest

from bagwise.pipeline import closing
from bagwise.report import answer, figures, findings, page
from bagwise.report.finding import Finding
from bagwise.report.results import CorrelatedPair, Coverage, Estimate, SingleColumn, Sufficiency


@pytest.mark.parametrize(
    "shape", [{}, {"timed": True}, {"models": ["tree"]}, {"classes": "ab"}, {"classes": "abcdefgh"}]
)
def test_a_sound_study_has_no_findings(make_study, shape):
    found, clear = findings.review(make_study(**shape))
    assert found == []
    assert "The best model clearly beats" in clear[1]


@pytest.mark.parametrize(
    ("error", "baseline", "fires"),
    [(0.01, 0.5, True), (0.06, 0.6, False), (0.01, 0.02, False), (0, 0, False)],
)
def test_a_leak_is_judged_against_the_baseline(make_study, error, baseline, fires):
    study = make_study(classes="xy")
    study.explanation.single_columns = [SingleColumn(column="a", error=error, baseline=baseline)]
    assert isinstance(findings.leak(study), Finding) == fires


def test_a_leak_excludes_the_files_column_and_keeps_earlier_exclusions(make_study):
    study = make_study()
    study.data.columns[0].inputs = ["a", "a_month"]
    study.params["data"]["exclude"] = ["id"]
    study.explanation.single_columns = [SingleColumn(column="a_month", error=0, baseline=1)]
    assert findings.leak(study).change == {"data": {"exclude": ["id", "a"]}}


def test_a_model_that_only_ranks_well_is_not_written_off(make_study):
    study = make_study(classes="xy")
    study.best.gain = Estimate(value=0, lower=-0.01, upper=0.01)
    assert findings.baseline(study).advice.startswith("Do not rely")
    study.best.headline.metrics["auc"] = Estimate(value=0.8, lower=0.7, upper=0.9)
    assert "rank rows" in findings.baseline(study).advice


@pytest.mark.parametrize(
    ("grouping", "choice", "serious"),
    [
        ("repeats", "auto", False),
        ("rows", "separate", True),
        ("column", "separate", True),
        ("rows", "auto", None),
    ],
)
def test_repeats_are_serious_only_when_kept_apart_on_request(make_study, grouping, choice, serious):
    study = make_study()
    study.data.repeated_rows, study.data.grouping = 240, grouping
    study.params["data"]["repeats"] = choice
    assert getattr(findings.repeats(study), "serious", None) is serious


def test_time_order_is_serious_only_when_the_answer_ignores_it(make_study, make_scores):
    study = make_study(timed=True)
    study.best.scores["last_fifth"] = make_scores(0.6, [])
    assert not findings.time_order(study).serious
    study.data.forecast = False
    assert findings.time_order(study).change == {"data": {"forecast": True}}
    assert findings.time_order(study).serious


def test_forward_folds_are_not_taken_for_rows_of_the_training_period(make_study, make_scores):
    study = make_study(timed=True, models=["tree"])
    study.best.scores["last_fifth"] = make_scores(0.9, [])
    assert findings.time_order(study) is None
    study.data.forecast = False  # the folds are shuffled
    assert findings.time_order(study).serious


@pytest.mark.parametrize("check", [findings.time_order, findings.test_set])
@pytest.mark.parametrize(
    ("value", "lower", "fires"),
    [(30, 25, True), (30, 15, False), (19, 18.99, False), (9, 8, False)],
)
def test_other_rows_must_be_harder_beyond_chance_and_by_enough_to_matter(
    make_study, make_scores, check, value, lower, fires
):
    study, harder = make_study(), make_scores(0.2, [])
    harder.metrics["rmse"] = Estimate(value=value, lower=lower, upper=2 * value - lower)
    study.best.scores |= {"last_fifth": harder, "test": harder}
    assert isinstance(check(study), Finding) == fires


def with_confusion(study, confusion):
    study.best.diagnostics.confusion = confusion
    study.data.class_counts = dict(zip(study.evaluation.classes, map(sum, confusion), strict=True))
    return findings.rare_classes(study)


def test_a_class_must_be_both_rare_and_missed(make_study):
    study = make_study(classes=["common", "rare"])
    assert "10 of 60 rows of “rare”" in with_confusion(study, [[940, 0], [50, 10]]).evidence
    assert isinstance(with_confusion(study, [[940, 0], [5, 55]]), str)
    assert isinstance(with_confusion(study, [[700, 0], [250, 50]]), str)


def test_balancing_is_not_advised_twice_or_for_a_handful_of_rows(make_study):
    study = make_study(classes=["common", "rare"], models=["Balanced", "bagging", "forest"])
    assert list(with_confusion(study, [[940, 0], [50, 10]]).change["models"]) == ["balanced_forest"]
    handful = with_confusion(study, [[940, 0], [3, 0]])
    assert "“rare” has 3 rows" in handful.evidence
    assert not handful.change
    study.evaluation.models["bagging"].params["class_weight"] = "balanced"
    existing = with_confusion(study, [[940, 0], [50, 10]])
    assert existing.advice.startswith("“bagging”")
    assert not existing.change


def test_too_few_members_raises_the_key_that_limits_them(make_study):
    study = make_study()
    for ensemble in study.ensembles.values():
        ensemble.sufficiency = Sufficiency(enough=False, excess=0.05, needed=301)
    study.best.params["n_estimators"] = "auto"
    assert findings.members(study).change["models"] == {
        "bagging": {"n_estimators": 380},
        "forest": {"max_estimators": 380},
    }
    study.best.scores["oob"].metrics["error"] = Estimate(value=0, lower=0, upper=0.01)
    assert list(findings.members(study).change["models"]) == ["bagging"]


@pytest.mark.parametrize(("size", "key"), [(60, "n_estimators"), ("auto", "max_estimators")])
def test_the_console_and_the_page_advise_the_same_size(make_study, size, key):
    study = make_study()
    study.best.params["n_estimators"] = size
    study.best.ensemble.sufficiency = Sufficiency(enough=False, excess=0.05, needed=283)
    assert f"set {key} to 360." in closing.summary(study.evaluation)
    html = page.render(study, figures.draw(study))
    assert f"{key}: 360" in html
    assert ">360<" in html
    assert ">283<" not in html


@pytest.mark.parametrize(
    ("source", "rows", "covered", "fires"),
    [
        ("test", 2000, 0.8, True),
        ("test", 30, 0.8, False),
        ("oob", 2000, 0.8, False),
        ("test", 10**6, 0.89, False),
        ("last_fifth", 2000, 0.8, False),
    ],
)
def test_coverage_must_fall_short_on_rows_that_matter(make_study, source, rows, covered, fires):
    study = make_study()
    check = Coverage(source=source, calibrated_on="oob", rows=rows, covered=covered, size=1)
    study.best.coverage.append(check)
    assert isinstance(findings.coverage(study), Finding) == fires


def test_correlated_pairs_that_touch_form_one_group(make_study):
    study = make_study(inputs="abcdefgh")
    study.explanation.correlated = [
        CorrelatedPair(first=a, second=b, correlation=0.95, grouped=a == "g")
        for a, b in ["ab", "cd", "ef", "bc", "gh"]
    ]
    groups = findings.correlated(study).change["importance"]["groups"]
    assert sorted(map(sorted, groups.values())) == [list("abcd"), list("ef")]


def test_the_parts_of_one_date_are_not_a_correlated_pair(make_study):
    study = make_study()
    study.data.columns[0].inputs = ["a", "a_month"]
    pair = CorrelatedPair(first="a", second="a_month", correlation=0.99, grouped=False)
    study.explanation.correlated = [pair]
    assert isinstance(findings.correlated(study), str)


def test_scores_without_an_interval_give_no_verdict(make_study, make_scores):
    study, unknown = make_study(), Estimate(value=1, lower=math.nan, upper=math.nan)
    study.best.scores["test"] = make_scores(0.2, [])
    study.best.gain = study.best.scores["test"].metrics["rmse"] = unknown
    assert "could not be compared" in findings.baseline(study).title
    assert findings.test_set(study) is None
    assert "cannot tell" in answer.headline(study)
    assert answer.points(study)["Does the test set agree?"].startswith("It is too small")


def test_serious_findings_come_first(make_study, make_scores):
    study = make_study()
    study.data.repeated_rows, study.data.grouping = 240, "repeats"
    study.best.scores["test"] = make_scores(0.9, [])
    assert [finding.serious for finding in findings.review(study)[0]] == [True, False]
