"""The examples against reference figures from scikit-learn 1.9.1; see docs/studies.md."""

import shutil

import numpy as np
import pytest
from ruamel.yaml import YAML

from bagwise.pipeline import paths, prepare

QUICK = {"variance_repeats": 0, "jackknife_rows": 0}


@pytest.fixture
def example(study, shared_data, repository):
    """Copies the files in, and returns an example's params without the slower diagnostics."""
    shutil.copytree(shared_data / "studies", paths.RAW)
    return lambda name: YAML().load(repository / "examples" / f"{name}.yaml") | {"evaluate": QUICK}


def test_horse_colic_mean_test_errors(study, example):
    params = example("horse-colic") | {"train": {"folds": 2}}
    study.set_params(params).run("prepare")
    errors = {name: [] for name in params["models"]}
    for seed in range(30):
        if seed == 8:
            del params["models"]["forest"]  # it varies least
        study.set_params(params | {"seed": seed}).run("bootstrap-train", "oob-evaluate")
        for name, metrics in study.metrics().items():
            errors[name].append(metrics["test_error"])
    means = {name: np.mean(values) for name, values in errors.items()}
    assert means == pytest.approx({"tree": 0.360, "bagging": 0.309, "forest": 0.264}, abs=0.02)


@pytest.mark.parametrize(
    ("n_inputs", "expected", "best"),
    [(4, [0.323, 0.266, 0.249], "forest"), (2, [0.382, 0.367, 0.424], "bagging")],
)
def test_beijing_errors(study, example, n_inputs, expected, best):
    params = example("beijing-pm25")
    del params["data"]["columns"][n_inputs:]
    evaluation = study.set_params(params).evaluate()
    assert prepare.load().summary.n_train == 1797
    errors = [model.headline.error.value for model in evaluation.models.values()]
    assert errors == pytest.approx(expected, abs=0.015)
    assert evaluation.best == best


def test_tuning_brings_the_two_input_forest_level_with_bagging(study, example):
    params = example("beijing-pm25")
    params["data"]["columns"] = ["SO2", "CO"]
    params["models"]["forest"]["min_samples_leaf"] = [1, 5, 10, 20]
    study.set_params(params).evaluate()
    metrics = study.metrics()
    assert metrics["forest"]["oob_error"] < metrics["bagging"]["oob_error"] + 0.01


def test_dongsi_forecast_is_worse_than_out_of_bag_rows_suggest(study, example):
    params = example("beijing-pm25")
    params["data"] = {
        "file": "data/raw/PRSA_Data_Dongsi_20130301-20170228.csv",
        "target": "PM2.5",
        "columns": "year month day hour SO2 NO2 CO O3 TEMP PRES DEWP WSPM".split(),  # noqa: SIM905
        "drop_incomplete": True,
    }
    params["models"] = {"forest": {"method": "forest"}}
    study.set_params(params).evaluate()
    forest = study.metrics()["forest"]
    assert forest["oob_rmse"] == pytest.approx(24, abs=2)
    assert forest["last_fifth_rmse"] == pytest.approx(40, abs=2)
    assert forest["last_fifth_interval_from_oob_coverage"] < 0.85


@pytest.mark.parametrize(("repeats", "expected"), [("auto", 0.40), ("separate", 0.28)])
def test_repeated_wines_stay_together_by_default(study, example, shared_data, repeats, expected):
    wines = shutil.copy(shared_data / "messy" / "winequality-red.csv", paths.RAW)
    params = example("horse-colic")
    params["data"] = {"file": wines, "target": "quality", "task": "classification"}
    params["data"]["repeats"] = repeats
    params["models"] = {"forest": params["models"]["forest"]}
    error = study.set_params(params).evaluate().models["forest"].headline.error.value
    assert error == pytest.approx(expected, abs=0.02)
