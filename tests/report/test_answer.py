from bagwise.report import answer
from bagwise.report.results import Estimate, Tuning

AROUND_ZERO = Estimate(value=0.01, lower=-0.01, upper=0.03)


def test_regression_is_told_in_the_targets_units(make_study):
    study = make_study(target="price")
    assert answer.headline(study) == (
        "A random forest of 60 trees predicts “price” with a typical miss of 17.9"
    )
    quality = answer.points(study)["How good is it?"]
    assert (
        "17.9 (95% interval 17.2 to 18.6), against 40.0 for always guessing the average" in quality
    )
    assert "explains 80%" in quality


def test_classes_are_told_as_shares(make_study):
    study = make_study(classes=["no", "yes"])
    assert answer.headline(study).endswith("right 80.0% of the time")
    assert "wrong for 20.0% (95% interval 18.4% to 21.6%), against 50.0%" in str(
        answer.points(study)
    )


def test_a_lead_is_real_only_over_models_that_are_clearly_behind(make_study):
    study = make_study()
    assert answer.points(study)["Is its lead real?"].startswith("Yes.")
    study.evaluation.differences[1].error = AROUND_ZERO
    lead = answer.points(study)["Is its lead real?"]
    assert "over “tree” could be chance" in lead
    assert "clearly ahead of “bagging”" in lead
    study.evaluation.differences[1].error = Estimate(value=0, lower=0, upper=0)
    assert answer.points(study)["Is its lead real?"].startswith("It ties with “tree”")
    assert "Is its lead real?" not in answer.points(make_study(models=["tree"]))


def test_a_lead_can_be_real_and_small(make_study):
    study = make_study()
    assert "small" not in answer.points(study)["Is its lead real?"]
    study.evaluation.differences[0].error = Estimate(value=0.002, lower=0.001, upper=0.003)
    assert answer.points(study)["Is its lead real?"].endswith("The gap is small, though.")


def test_a_model_no_better_than_a_guess_is_not_praised(make_study):
    study = make_study()
    study.best.gain = AROUND_ZERO
    assert answer.headline(study).startswith("No model")
    assert "explains 80%" not in str(answer.points(study))
    assert "What does it rely on?" not in answer.points(study)


def test_inputs_within_noise_or_far_behind_are_not_named(make_study):
    study = make_study(inputs="abcd")
    table = study.explanation.models["forest"].importance
    table |= {"permutation": [10, 5, 4, 0.5], "permutation_se": [1, 3, 1, 0.01]}
    assert answer.points(study)["What does it rely on?"].startswith("Most on “a”, then “c”.")


def test_only_a_score_that_chose_the_settings_is_called_optimistic(make_study):
    for timed in (False, True):
        study = make_study(timed=timed)
        study.best.tuning = Tuning(source="oob", chosen={}, candidates={})
        assert ("optimistic" in answer.points(study)["How good is it?"]) != timed


def test_the_test_set_agrees_unless_it_differs_either_way(make_study, make_scores):
    study = make_study()
    for error, verdict in [(0.21, "Yes"), (0.4, "No"), (0.1, "No")]:
        study.best.scores["test"] = make_scores(error, [])
        assert answer.points(study)["Does the test set agree?"].startswith(verdict)
