"""DVC's experiments: their own code, the main MLflow store, and no work done twice."""

import re
from pathlib import Path

from mlflow import MlflowClient


def test_a_then_b_then_a_retrains_nothing_and_logs_no_duplicate(finished, project):
    project.run("dvc", "exp", "run", "--name", "deep", "-S", "models.tree.max_depth=5")
    runs = project.runs()
    assert runs == [*finished.runs(), ("tree (deep)", "FINISHED")]
    output = project.set("models.tree.max_depth", 3).run("dvc", "repro")
    assert "bootstrap-train" not in re.findall("Running stage '(.+)'", output)
    assert project.hashes() == finished.hashes()
    assert project.runs() == runs


def test_queued_experiments_use_their_own_code_and_the_main_store(finished, project):
    source = project.path / "src/bagwise/pipeline/plot.py"
    original = source.read_text(encoding="utf-8")
    for name, level in [("low", 0.5), ("high", 0.8)]:
        source.write_text(f"{original}print('the code of {name}')\n", encoding="utf-8")
        project.run("dvc", "exp", "run", "--queue", "-n", name, "-S", f"evaluate.level={level}")
    source.write_text(f"{original}raise SystemExit('the main code')\n", encoding="utf-8")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", 2)
    logs = [path.read_text() for path in Path(project.path, ".dvc/tmp/exps/run").rglob("*.out")]
    assert sorted(re.findall(r"the code of (\w+)", "".join(logs))) == ["high", "low"]
    assert "compiling" not in "".join(logs)
    named = [(f"{run} ({name})", s) for run, s in finished.runs() for name in ("low", "high")]
    assert project.runs() == sorted(finished.runs() + named)
    client = MlflowClient(project.uri)
    for run in client.search_runs(["1"], "tags.`dvc.experiments` = 'low'"):
        assert run.data.params["evaluate.level"] == "0.5"
        assert "report.html" in [each.path for each in client.list_artifacts(run.info.run_id)]
