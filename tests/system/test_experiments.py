"""DVC's experiments: their own code, the main MLflow store, and no work done twice."""

import re
from pathlib import Path

from mlflow import MlflowClient

PROBE = """
import bagwise.pipeline.prepare
rows = bagwise.pipeline.prepare.load().X_test
print("the code of {}", bagwise.load("models/forest.bagwise").votes(rows).count.sum())
"""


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
    """Each has a track stage of its own, which also runs a kernel."""
    source, names = project.path / "src/bagwise/pipeline/track.py", ["one", "two"]
    original = source.read_text(encoding="utf-8")
    for name in names:
        source.write_text(original + PROBE.format(name), encoding="utf-8")
        project.run(
            "dvc", "exp", "run", "--queue", "--name", name, "-S", f"track.experiment={name}"
        )
    source.write_text(f"{original}raise SystemExit('the main code')\n", encoding="utf-8")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", 2)
    logs = "".join(p.read_text() for p in Path(project.path, ".dvc/tmp/exps/run").rglob("*.out"))
    assert sorted(re.findall(r"the code of (\w+)", logs)) == names
    assert "compiling" not in logs
    named = [(f"{run} ({name})", status) for run, status in finished.runs() for name in names]
    assert project.runs() == sorted(finished.runs() + named)
    client = MlflowClient(project.uri)
    runs = client.search_runs(["2", "3"], "tags.`dvc.experiments` LIKE '%one%'")
    assert len(runs) == 3
    assert all(run.info.artifact_uri.startswith(f"{project.path.as_uri()}/mlruns") for run in runs)
