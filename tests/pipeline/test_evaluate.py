import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import bagwise
from bagwise import BagwiseError
from bagwise.pipeline import closing, params, paths, prepare, stored


def test_metrics_name_their_source_and_match_the_saved_model(study):
    study.write(study.table(400), data={"test_fraction": 0.25}, evaluate={}).evaluate()
    tree, forest = study.metrics().values()
    data, model = prepare.load(), bagwise.load(paths.model_file("forest"))
    assert forest["oob_error"] == pytest.approx(1 - model.oob_score_)
    assert forest["test_r2"] == pytest.approx(r2_score(data.y_test, model.predict(data.X_test)))
    lower, upper = model.predict_interval(data.X_test).T
    inside = (lower <= data.y_test) & (data.y_test <= upper)
    assert forest["test_interval_coverage"] == pytest.approx(inside.mean())
    assert forest["oob_share_expected"] == pytest.approx((1 - 1 / 300) ** 300)
    assert forest["baseline_error"] == pytest.approx(1)
    assert 0 < forest["rho"] < 1
    assert {"textbook_variance", "members_needed", "jackknife_members_needed"} <= forest.keys()
    assert "cv_rmse" in tree
    assert not [key for key in tree if "oob" in key]
    curve = pd.read_csv(paths.CURVES / "forest.csv")
    assert curve["size"].tolist() == list(range(1, 31))
    assert curve["error"].iloc[-1] == pytest.approx(forest["oob_error"])


def test_the_test_set_does_not_pick_the_best_model(study):
    table, test_file = study.table(), "data/raw/test.csv"
    models = {"stump": {"method": "single", "max_depth": 1}, "deep": {"method": "single"}}
    study.write(table, models=models, data={"test_file": test_file})
    study.table(seed=1).assign(y=lambda rows: rows["y"] / 100).to_csv(test_file, index=False)
    evaluation = study.evaluate()
    stump, deep = (model.scores["test"].error.value for model in evaluation.models.values())
    assert stump < deep
    assert evaluation.best == "deep"
    assert [(each.model, each.is_clear) for each in evaluation.differences] == [("stump", True)]


def test_models_are_compared_on_the_rows_that_all_of_them_scored(study):
    models = {"two": {"method": "forest", "n_estimators": 2}, "tree": {"method": "single"}}
    evaluation = study.write(study.table(), models=models).evaluate()
    scored = evaluation.models["two"].headline
    assert evaluation.differences[0].rows == scored.rows < 200
    assert scored.coverage == scored.rows / 200


def test_coverage_is_counted_on_rows_that_did_not_calibrate(study):
    """Counting on the calibrating rows would give the level every time."""
    models = {"forest": {"method": "forest", "n_estimators": 30}}
    covered = [
        study.write(study.table(seed=seed), models=models).evaluate().models["forest"].coverage[0]
        for seed in range(12)
    ]
    assert {check.rows for check in covered} == {100}
    shares = [check.covered for check in covered]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)
    assert np.std(shares) > 0.02


def test_class_diagnostics_agree_with_the_scores(study):
    evaluation = study.write(study.table(300, classes=3)).evaluate()
    assert evaluation.classes == ["a", "b", "c"]
    for model in evaluation.models.values():
        confusion = np.array(model.diagnostics.confusion)
        calibration = pd.DataFrame(model.diagnostics.calibration)
        accuracy = model.headline.metrics["accuracy"].value
        assert confusion.sum(axis=1).tolist() == [100, 100, 100]
        assert confusion.trace() / 300 == pytest.approx(accuracy)
        assert calibration["observed"] @ calibration["rows"] / 300 == pytest.approx(accuracy)
        assert model.headline.baseline["error"].value == pytest.approx(2 / 3)


def test_random_labels_shared_by_a_group_cannot_be_predicted(study):
    rng = np.random.default_rng(0)
    patient = np.arange(100).repeat(10)
    table = pd.DataFrame(rng.normal(size=(100, 3))[patient] + rng.normal(0, 0.01, (1000, 3)))
    table = table.add_prefix("x").assign(patient=patient, y=rng.choice(["a", "b"], 100)[patient])
    evaluation = study.write(table, data={"groups": "patient", "test_fraction": 0.2}).evaluate()
    assert evaluation.resampled == "groups"
    for model in evaluation.models.values():
        assert model.gain.lower < 0
        for scores in model.scores.values():
            assert scores.error.lower < 0.55 and scores.error.upper > 0.45
            assert scores.error.upper - scores.error.lower > 0.13  # twice that of 800 free rows


@pytest.mark.parametrize(("forecast", "best"), [(True, "line"), (False, "forest")])
def test_the_last_fifth_decides_unless_the_aim_is_not_forecasting(study, forecast, best):
    rng = np.random.default_rng(0)
    step = np.arange(500)
    table = pd.DataFrame(
        {"day": pd.date_range("2020", periods=500), "load": step + rng.random(500)}
    )
    table["y"] = step + 20 * np.sin(step / 8) + rng.normal(size=500)  # trees cannot extrapolate
    models = {
        "line": {"method": "single", "learner": "linear"},
        "forest": {"method": "forest", "n_estimators": 30},
    }
    data = {"columns": ["load"], "forecast": forecast}
    evaluation = study.write(table[::-1], models=models, data=data).evaluate()
    assert (evaluation.best, evaluation.resampled) == (best, "blocks of time")
    forest = study.metrics()["forest"]
    assert forest["last_fifth_rmse"] > 10 * forest["oob_rmse"]
    assert forest["last_fifth_interval_from_oob_coverage"] < 0.3
    saved = bagwise.load(paths.model_file("forest"))
    assert (np.median(np.diff(saved.predict_interval(table[["load"]]))) > 50) == forecast
    assert ("Best on the last fifth" in closing.summary(evaluation)) == forecast


def test_linear_members_report_coefficients_in_the_columns_units(study):
    table = study.table(400).assign(signal=lambda rows: rows["signal"] * 1000)
    models = {"line": {"method": "bagging", "learner": "linear", "n_estimators": 40}}
    found = study.write(table, models=models).evaluate().models["line"].ensemble.coefficients
    signal = pd.DataFrame(found).set_index("term").loc["signal"]
    assert signal["coefficient"] == pytest.approx(0.002, abs=3 * signal["se"])
    assert signal["se"] == pytest.approx(0.5 / 1000 / np.sqrt(400), rel=0.4)


def test_the_closing_table_shows_errors_and_flags_a_tuned_score(study):
    models = {"森林": {"method": "forest", "n_estimators": 5, "min_samples_leaf": [1, 5]}}
    text = closing.summary(study.write(study.table(), models=models).evaluate())
    assert f"{study.metrics()['森林']['oob_error']:.3f} (" in text
    assert "is the best of 2" in text
    assert "would gain from more members" in text


def test_the_closing_table_asks_no_more_members_of_a_flawless_model(study):
    table = study.table().assign(y=lambda rows: rows["signal"].round().clip(0, 1))
    table["signal"] += 10 * table["y"]
    evaluation = study.write(table, models={"m": {"method": "forest"}}).evaluate()
    assert not evaluation.models["m"].ensemble.sufficiency.enough
    assert "more members" not in closing.summary(evaluation)


def test_an_edit_that_dvc_cannot_see_is_not_passed_off_as_trained(study):
    forest = {"method": "forest", "n_estimators": 5}
    study.write(study.table(), models={"m": forest | {"max_features": 1}}).evaluate()
    assert closing.current_evaluation(params.load()).best == "m"
    study.write(study.table(), models={"m": forest | {"max_features": 1.0}})
    with pytest.raises(BagwiseError, match="dvc repro --force"):
        closing.current_evaluation(params.load())


def test_a_result_cut_short_is_not_taken_as_whole(study):
    study.write(study.table()).evaluate()
    paths.EVALUATION.write_bytes(paths.EVALUATION.read_bytes()[:-20])
    with pytest.raises(BagwiseError, match="dvc repro"):
        stored.load_evaluation()
