"""What the runs hold, and when a model gets a new one."""

import json
import shutil

import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.utils.validation import _validate_metric_name

from bagwise import BagwiseError
from bagwise.pipeline.tracking.content import as_key

ALL = [("forest", "FINISHED"), ("line", "FINISHED"), ("tree", "FINISHED")]


def logged(project):
    """A client, and the newest run of each name."""
    client = MlflowClient(project.uri)
    experiment = client.get_experiment_by_name("study").experiment_id
    return client, {run.info.run_name: run for run in reversed(client.search_runs([experiment]))}


def artifact(client, run, path, folder):
    folder.mkdir(exist_ok=True)
    return folder / client.download_artifacts(run.info.run_id, path, str(folder))


def test_each_model_has_a_run_with_the_numbers_of_metrics_json(finished):
    assert finished.runs() == ALL
    _, runs = logged(finished)
    for name, numbers in json.loads((finished.path / "reports/metrics.json").read_text()).items():
        metrics = runs[name].data.metrics
        assert {key: metrics[key] for key in numbers} == pytest.approx(numbers, rel=1e-9)
        assert metrics["error"] == numbers["cv_error" if name == "tree" else "oob_error"]
        assert metrics["error_lower"] < metrics["error"] < metrics["error_upper"]


def test_curves_are_stepped_by_size_and_a_single_learner_has_none(finished):
    client, runs = logged(finished)
    for name in ("line", "forest"):
        curve = pd.read_csv(finished.path / f"reports/curves/{name}.csv", index_col="size")
        for key, column in [("oob_error", "error"), ("prediction_variance",) * 2]:
            history = client.get_metric_history(runs[name].info.run_id, key)
            expected = curve[column].dropna()
            assert sorted(point.step for point in history) == list(expected.index)
            assert {p.step: p.value for p in history} == pytest.approx(expected.to_dict())
    assert not [key for key in runs["tree"].data.metrics if key.startswith("oob_")]


def test_a_run_holds_the_diagnostics_params_and_versions(finished):
    client, runs = logged(finished)
    forest, line = runs["forest"].data, runs["line"].data
    importance = pd.read_csv(finished.path / "reports/importance/forest.csv", index_col="column")
    for column, row in importance.iterrows():
        for kind in ("permutation", "permutation_se", "impurity", "impurity_oob"):
            assert forest.metrics[f"importance/{kind}/{as_key(column)}"] == pytest.approx(row[kind])
    assert {"rho", "variance_law", "variance_measured", "members_needed"} < forest.metrics.keys()
    assert {"group_importance/permutation/both", "oob_interval_coverage"} < forest.metrics.keys()
    assert len(client.get_metric_history(runs["forest"].info.run_id, "candidate_loss")) == 2
    slope = line.metrics[f"coefficients/coefficient/{as_key('size (m²)')}"]
    assert slope == pytest.approx(2, abs=0.2)  # as the table was made
    assert line.metrics["error_above_best"] == 0 < forest.metrics["error_above_best"]
    assert forest.params["min_samples_leaf"] == "[1, 3]"
    assert forest.params["chosen.min_samples_leaf"] in ("1", "3")
    assert forest.params["data.version"] == runs["tree"].inputs.dataset_inputs[0].dataset.digest
    assert forest.params["code.digest"] in finished.run("python", "-c", SHOW_VERSION)
    assert forest.tags["mlflow.source.git.commit"] in finished.run("git", "rev-parse", "HEAD~")


SHOW_VERSION = "import sys; sys.path[0] = 'src'; from bagwise.cli import main; main(['--version'])"


def test_a_run_holds_the_report_the_figures_and_its_tables(finished, tmp_path):
    client, runs = logged(finished)
    figures = [f"figures/{path.name}" for path in finished.files("reports/figures")]
    assert figures
    for path in ["report.html", *figures]:
        copy = artifact(client, runs["tree"], path, tmp_path)
        assert copy.read_bytes() == (finished.path / "reports" / path).read_bytes()
    terms = pd.read_csv(artifact(client, runs["line"], "tables/coefficients.csv", tmp_path))
    assert "size (m²)" in list(terms["term"])


def test_any_column_name_gives_a_distinct_key_that_mlflow_accepts():
    names = ["a(b)", "a[b]", "a_b_", "..", ".", "", "a/../b", "x" * 300, "x" * 301, "50%", "a\n"]
    for name in names:
        _validate_metric_name(f"importance/permutation/{as_key(name)}")
    assert len(set(map(as_key, names))) == len(names)
    assert [as_key("PM2.5"), as_key("质量 等级")] == ["PM2.5", "质量 等级"]


def test_with_nothing_changed_neither_mlflow_nor_pandas_is_imported(project):
    project.stages("track")
    output = project.run("python", "-X", "importtime", "src/stage.py", "track")
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"mlflow", "pandas", "numpy"}
    assert project.runs() == ALL


@pytest.mark.parametrize("deleted", ["database", "artifacts", "experiment", "run"])
def test_what_was_deleted_is_logged_again(project, deleted, tmp_path):
    project.stages("track")
    client, before = logged(project)
    if deleted == "database":
        client._tracking_client.store.engine.dispose()  # as when its process ends
        (project.path / "mlflow.db").unlink()
    elif deleted == "artifacts":
        shutil.rmtree(project.path / "mlruns")
    elif deleted == "experiment":
        client.delete_experiment(before["tree"].info.experiment_id)
    else:
        client.delete_run(before["tree"].info.run_id)
    project.stages("track")
    client, after = logged(project)
    renewed = {name for name in before if after[name].info.run_id != before[name].info.run_id}
    assert renewed == ({"tree"} if deleted == "run" else set(before))
    assert artifact(client, after["tree"], "report.html", tmp_path).exists()


def test_a_moved_project_keeps_its_artifacts_and_leaves_the_old_place_alone(project, tmp_path):
    project.stages("track")
    old = project.path
    project.path = old.rename(tmp_path / "50% done #2 数据?")
    project.set("track.experiment", "other").stages("track")
    assert project.runs() == sorted(ALL * 2)
    assert not old.exists()
    client, runs = logged(project)
    assert artifact(client, runs["tree"], "report.html", tmp_path).exists()
    model = client.get_logged_model(runs["tree"].outputs.model_outputs[0].model_id)
    assert model.artifact_location.startswith(project.path.as_uri())
    assert client.list_logged_model_artifacts(model.model_id)
    assert sorted(path.name for path in tmp_path.iterdir()) == [project.path.name, "report.html"]


def test_a_damaged_database_is_named_and_left_as_it_is(project):
    (project.path / "mlflow.db").write_bytes(b"notes" * 1000)
    with pytest.raises(BagwiseError, match=r"mlflow\.db failed: file is not a database"):
        project.stages("track")
    assert (project.path / "mlflow.db").read_bytes() == b"notes" * 1000
