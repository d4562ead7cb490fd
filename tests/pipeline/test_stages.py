"""dvc.yaml against the code: what reruns, what it depends on, and what it leaves behind."""

import ast
import shutil
import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo
from ruamel.yaml import YAML

from bagwise import BagwiseError
from bagwise.pipeline import paths, runner

COMPUTING = ["prepare", "bootstrap-train", "oob-evaluate", "importance"]


def outputs():
    folders = (paths.PREPARED, paths.MODELS, paths.REPORTS)
    return {str(p): p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}


def imported_by(module, source):
    """The package's files that importing `module` can load, lazily or not."""
    found, waiting = set(), [module]
    while waiting:
        path = source / f"{waiting.pop().replace('.', '/')}.py"
        if path.exists() and path not in found:
            found.add(path)
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom):
                    waiting += [node.module, *(f"{node.module}.{a.name}" for a in node.names)]
    return found


@pytest.mark.parametrize("stage", [stage for stage in runner.STAGES if stage != "track"])
def test_a_stage_depends_on_all_the_code_it_imports(repository, stage):
    listed = YAML().load(repository / "dvc.yaml")["stages"][stage]["deps"]
    used = imported_by(f"bagwise.pipeline.{runner.STAGES[stage]}", repository / "src")
    used = {path.relative_to(repository) for path in used}
    assert len(used) > 3
    assert not {str(p) for p in used if not any(p.is_relative_to(dep) for dep in listed)}


def test_an_edit_reruns_only_the_stages_that_read_it(study, repository):
    study.write(study.table()).run(*COMPUTING)
    for name in ("dvc.yaml", ".dvcignore", "requirements.txt"):
        shutil.copy(repository / name, name)
    shutil.copytree(repository / "src", "src", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "-q"], check=True)
    with Repo.init() as repo:
        for stage in COMPUTING:
            repo.commit(stage, force=True)
    original = YAML().load(paths.PARAMS)

    def changed(**sections):
        study.set_params(original | sections)
        with Repo() as repo:
            return sorted(repo.status(COMPUTING), key=COMPUTING.index)

    assert changed(compute={"threads": 1}, plot={"top": 3}, track={"experiment": "x"}) == []
    assert changed(data=original["data"] | {"test_fraction": 0.1}) == ["prepare"]
    assert changed(models={"m": {"method": "single"}}) == ["bootstrap-train"]
    assert changed(train={"folds": 3}) == ["bootstrap-train"]
    assert changed(evaluate={"level": 0.5}) == ["oob-evaluate"]
    assert changed(importance={"dependence": 1}) == ["importance"]
    assert changed(seed=1) == COMPUTING
    Path("src/bagwise/pipeline/evaluate.py").write_text("")
    assert changed() == ["oob-evaluate"]


@pytest.mark.parametrize("classes", [0, 3])
def test_outputs_are_the_same_bytes_in_another_folder_on_other_threads(
    study, tmp_path, monkeypatch, classes
):
    models = {
        "tree": {"method": "single"},
        "line": {"method": "bagging", "learner": "linear", "n_estimators": 4},
        "forest": {"method": "forest", "n_estimators": 20, "max_depth": [2, 4]},
    }
    found = []
    for threads in (1, 2):
        (folder := tmp_path / str(threads)).mkdir()
        monkeypatch.chdir(folder)
        sections = {"compute": {"threads": threads}, "evaluate": {"variance_repeats": 1}}
        study.write(study.table(classes=classes), models=models, train={"folds": 2}, **sections)
        study.run(*COMPUTING)
        found.append(outputs())
    assert found[0].keys() == found[1].keys() >= {"models/forest.bagwise", "reports/metrics.json"}
    assert [name for name in found[0] if found[0][name] != found[1][name]] == []


def test_a_removed_model_leaves_nothing_behind(study):
    study.write(study.table()).run(*COMPUTING)
    assert any("forest" in name for name in outputs())
    study.write(study.table(), models={"tree": {"method": "single"}}).run(*COMPUTING)
    assert [name for name, data in outputs().items() if b"forest" in name.encode() + data] == []


def test_the_results_are_printed_even_when_tracking_fails(study, monkeypatch, capsys):
    def fail(params):
        raise BagwiseError("the server is down")

    best = study.write(study.table()).evaluate().best
    monkeypatch.setattr("bagwise.pipeline.track.run", fail)
    with pytest.raises(BagwiseError, match="the server is down"):
        study.run("track")
    assert f"Best: {best}" in capsys.readouterr().out
