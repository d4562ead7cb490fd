"""DVC's experiments: their own code, the main MLflow store, and no work done twice."""

import re
from pathlib import Path

from mlflow import MlflowClient


def reports_in_mlflow(project):
    runs = MlflowClient(project.uri).search_runs(["1"])
    folders = {run.info.run_name: project.path / "mlruns" / run.info.run_id for run in runs}
    return {name: (path / "artifacts/report.html").read_bytes() for name, path in folders.items()}


def test_a_then_b_then_a_retrains_nothing_and_logs_only_what_changed(finished, project):
    report = project.path / "reports/report.html"
    a = report.read_bytes()
    project.set("models.line", None)
    project.run("dvc", "exp", "run", "--name", "few", "-S", "models.forest.n_estimators=12")
    b, runs = report.read_bytes(), project.runs()
    assert runs == sorted([*finished.runs(), ("forest (few)", "FINISHED")])
    assert reports_in_mlflow(project) == {"tree": b, "forest (few)": b, "forest": a, "line": a}
    assert a != b
    assert not [path for path in project.hashes() if "line" in path]
    assert '"line"' not in (project.path / "reports/evaluation.json").read_text(encoding="utf-8")

    project.run("git", "checkout", "params.yaml")
    rerun = re.findall("Running stage '(.+)'", project.run("dvc", "repro"))
    assert "track" in rerun
    assert "bootstrap-train" not in rerun
    assert project.hashes() == finished.hashes()
    assert project.runs() == runs
    assert reports_in_mlflow(project)["tree"] == a


def test_queued_experiments_use_their_own_code_and_the_main_store(finished, project):
    source = project.path / "src/bagwise/pipeline/track.py"
    original = source.read_text(encoding="utf-8")
    changes = {"low": "evaluate.level=0.5", "apart": "track.experiment=apart"}
    for name, change in changes.items():
        source.write_text(f"{original}print('the code of {name}')\n", encoding="utf-8")
        project.run("dvc", "exp", "run", "--queue", "--name", name, "-S", change)
    source.write_text(f"{original}raise SystemExit('the main code')\n", encoding="utf-8")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", 2)
    logs = "".join(p.read_text() for p in Path(project.path, ".dvc/tmp/exps/run").rglob("*.out"))
    assert sorted(re.findall(r"the code of (\w+)", logs)) == sorted(changes)
    assert "Running stage 'oob-evaluate'" in logs
    assert "compiling" not in logs
    named = [(f"{run} ({name})", status) for run, status in finished.runs() for name in changes]
    assert project.runs() == sorted(finished.runs() + named)
    low = MlflowClient(project.uri).search_runs(["1"], "tags.`dvc.experiments` = 'low'")
    assert [run.data.params["evaluate.level"] for run in low] == ["0.5"] * 3
    reports = reports_in_mlflow(project)
    assert reports["tree (low)"] != reports["tree"]
