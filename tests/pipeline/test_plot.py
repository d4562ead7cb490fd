"""The plot stage on real studies: its files, and findings whose advice is then followed."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from bagwise.errors import BagwiseError
from bagwise.pipeline import closing, diagnostics, params, paths, plot, prepare, stored
from bagwise.report import findings, page
from bagwise.report.finding import Finding

FOREST = {"forest": {"method": "forest", "n_estimators": 100}}
NO_CURVES = {"dependence": 0}


def results(study):
    study.run("prepare", "bootstrap-train", "oob-evaluate", "importance")
    return plot.load_study(params.load())


def fired(study):
    found = results(study)
    outcomes = {check.__name__: check(found) for check in findings.CHECKS}
    return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Finding)}


def follow(study, finding):
    """Edit params.yaml as the report says to."""

    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    yaml = YAML(typ="safe")
    return study.set_params(
        merged(yaml.load(paths.PARAMS), yaml.load(page.as_yaml(finding.change)))
    )


def written():
    return {path.name: path.read_bytes() for path in [paths.REPORT, *paths.FIGURES.iterdir()]}


def test_the_stage_is_light_reproducible_and_leaves_nothing_stale(study, tmp_path_factory):
    linear = {"method": "bagging", "learner": "linear", "n_estimators": 12}
    tuned = {"method": "forest", "n_estimators": 20, "max_depth": [2, None]}
    table = study.table().rename(columns={"signal": "信号"})
    study.write(
        table.assign(day=pd.date_range("2024-01-01", periods=len(table))),
        models={"tree": {"method": "single"}, "doomed": linear, "forest": tuned},
        evaluate={"variance_repeats": 1},
        importance={"groups": {"both": ["noise", "kind"]}, "dependence": 1},
        track={"experiment": "no-part-of-the-report"},
    )
    results(study)
    study.run("plot")
    first = written()
    assert {name.partition(".")[0] for name in first} == {
        *("report", "error-curve", "prediction-variance", "variance-law", "time-order"),
        *("importance-permutation", "importance-impurity", "importance-impurity-oob"),
        *("importance-groups", "coefficients-doomed", "tuning-forest", "dependence-1"),
        *("predictions", "residuals", "coverage"),
    }
    assert b"no-part-of-the-report" not in first["report.html"]

    elsewhere = shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "study")
    shutil.rmtree(elsewhere / paths.FIGURES)
    (elsewhere / paths.REPORT).unlink()
    script = "import sys, bagwise.pipeline.runner as r; r.run('plot'); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=elsewhere,
        env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Shanghai"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    heavy = {"matplotlib.pyplot", "sklearn", "numba", "mlflow", "pandas", "scipy"}
    assert not heavy & set(done.stdout.split())
    os.chdir(elsewhere)
    assert written() == first

    study.set_params(YAML().load(paths.PARAMS) | {"models": {"tree": {"method": "single"}}})
    with pytest.raises(BagwiseError, match="other models"):
        study.run("plot")
    results(study)
    study.run("plot")
    assert not {"coefficients-doomed.png", "error-curve.png"} & set(written())
    assert b"doomed" not in written()["report.html"]


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_a_sound_table_has_no_findings(study, classes):
    models = {"forest": {"method": "forest", "n_estimators": "auto", "min_samples_leaf": 3}}
    study.write(study.table(400, classes), models=models, importance=NO_CURVES)
    assert fired(study) == {}


@pytest.mark.parametrize("classes", [0, 2])
def test_a_shuffled_target_is_no_better_than_guessing(study, classes):
    table = study.table(300, classes)
    table["y"] = np.random.default_rng(1).permutation(table["y"])
    assert "baseline" in fired(study.write(table, models=FOREST, importance=NO_CURVES))


def leaking(table):
    return table.assign(**{"y, in $": 3 * table["y"]}), {}


def twins(table):
    return table.assign(twin=np.exp(table["signal"])), {}


def copies(table):
    return pd.concat([table, table[::2]]), {"data": {"repeats": "separate"}}


def drifting(table):
    days = pd.date_range("2020-01-01", periods=len(table))
    drift = table["y"] + np.linspace(0, 5, len(table)) ** 2
    return table.assign(day=days, y=drift), {"data": {"forecast": False}}


def wild(table):
    table.loc[[7, 41], "y"] = [-99999.5, 1e20]
    return table, {"data": {"filters": [{"column": "signal", "min": -9}]}}


def few_members(table):
    return table, {"models": {"forest": {"method": "forest", "n_estimators": 15}}}


@pytest.mark.parametrize(
    ("check", "spoil", "note_remains"),
    [
        ("leak", leaking, False),
        ("wild_rows", wild, False),
        ("correlated", twins, False),
        ("members", few_members, False),
        ("repeats", copies, True),
        ("time_order", drifting, True),
    ],
)
def test_following_the_advice_settles_the_finding(study, check, spoil, note_remains):
    table, sections = spoil(study.table(300))
    study.write(table, **{"models": FOREST, "importance": NO_CURVES} | sections)
    after = fired(follow(study, fired(study)[check])).get(check)
    assert (after is not None) == note_remains
    assert not (after and (after.change or after.serious))


@pytest.mark.parametrize("row", [41, 290])  # a test row, a training row
def test_a_wild_target_is_named_by_its_line_in_the_file(study, row):
    table = study.table(300).assign(day=pd.date_range("2020-01-01", periods=300)[::-1])
    table.loc[[2, row], "y"] = [np.nan, 1e9]
    data = {"target": "<b>y", "test_fraction": 0.2, "filters": [{"column": "signal", "min": -9}]}
    study.write(table.rename(columns={"y": "<b>y"}), data=data, importance=NO_CURVES)
    first = findings.review(results(study))[0][0]
    assert first.title == "One row holds nearly all of the target's spread"
    assert f"is 1000000000 (table.csv, line {row + 2})" in first.evidence
    assert first.change["data"]["filters"] == [
        *data["filters"],
        {"column": "<b>y", "none_of": [1e9]},
    ]
    assert "spread comes from one row" in closing.summary(stored.load_evaluation())
    study.run("plot")
    assert "<b>y" not in paths.REPORT.read_text(encoding="utf-8")


def test_a_wild_input_in_the_test_file_is_named_by_its_error(study):
    models = {"line": {"method": "single", "learner": "linear"}}
    data = {"test_file": "data/raw/test.xlsx"}
    study.write(study.table(), models=models, data=data, importance=NO_CURVES)
    test = study.table(50, seed=1)
    test.loc[9, "signal"] = 1e6
    test.to_excel(data["test_file"], index=False)
    finding = fired(study)["wild_rows"]
    assert finding.title == "One row holds nearly all of the error"
    assert re.search(r"\(test.xlsx.*, row 11\)", finding.evidence)


@pytest.mark.parametrize("n_rows", [50, 300, 3000])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.lognormal(0, 1, n),
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: rng.pareto(1.5, n),
        lambda rng, n: rng.lognormal(8, 1.7, n) * (rng.random(n) < 0.07),  # insurance claims
    ],
)
def test_the_top_of_a_skewed_target_does_not_stand_apart(draw, n_rows):
    rng = np.random.default_rng(0)
    samples = (draw(rng, n_rows) for _ in range(1000))
    alarms = [len(diagnostics.standing_apart(abs(y - np.median(y)))[0]) > 0 for y in samples]
    assert np.mean(alarms) <= 0.01


def test_results_stored_without_the_rows_places_still_plot_and_rerun(study):
    results(study.write(study.table(), importance=NO_CURVES))
    prepare.PLACES.unlink()
    stored.write(paths.EVALUATION, stored.load_evaluation().model_dump_json(exclude={"wild"}))
    study.run("plot", "oob-evaluate")
    assert findings.wild_rows(plot.load_study(params.load())) is None


def test_the_model_advised_for_a_rare_class_finds_more_of_it(study):
    table = study.table(800)
    risk = table["y"] + np.random.default_rng(1).normal(0, 2, len(table))
    table["y"] = np.where(risk > risk.quantile(0.93), "rare", "common")
    study.write(table, models=FOREST, importance=NO_CURVES)
    models = results(follow(study, fired(study)["rare_classes"])).evaluation.models
    found = {name: model.diagnostics.confusion[1][1] for name, model in models.items()}
    assert found["balanced"] > 1.5 * found["forest"]


@pytest.mark.parametrize(("shift", "expected"), [(0, set()), (3, {"test_set", "coverage"})])
def test_a_test_set_from_another_source_is_noticed(study, shift, expected):
    data = {"test_file": "data/raw/test.csv"}
    study.write(study.table(300), models=FOREST, data=data, importance=NO_CURVES)
    test = study.table(200, seed=1)
    test.assign(y=test["y"] + shift).to_csv(data["test_file"], index=False)
    assert fired(study).keys() & {"test_set", "coverage"} == expected


def test_aqi_gives_the_beijing_grade_away_and_no_other_column_does(study, shared_data):
    data = {"file": "data/raw/beijing.xlsx", "target": "质量等级", "forecast": False}
    study.write(study.table(), data=data, importance=NO_CURVES)
    shutil.copyfile(shared_data / "studies/北京市空气质量数据.xlsx", data["file"])
    leak = fired(study)["leak"]
    assert leak.change == {"data": {"exclude": ["AQI"]}}
    assert "leak" not in fired(follow(study, leak))
