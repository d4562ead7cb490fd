import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from ruamel.yaml import YAML

from bagwise import cli
from bagwise.pipeline import init, params, prepare, runner

SCRIPTS = Path(sysconfig.get_path("scripts"))


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """No git identity, no tracking server and no activated environment."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    folders = os.environ["PATH"].split(os.pathsep)
    monkeypatch.setenv("PATH", os.pathsep.join(f for f in folders if Path(f).absolute() != SCRIPTS))


def bagwise(*arguments):
    """The exit status, or the message of a refusal."""
    with pytest.raises(SystemExit) as stop:
        cli.main(list(arguments))
    return stop.value.code


def shell(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_guides_commands_work(study, repository):
    sales = study.table(120).rename(columns={"y": "revenue"})
    sales.to_excel("sales.xlsx", index=False)
    sales.drop(columns="revenue").head(5).to_csv("new.csv", index=False)
    guide = (repository / "docs" / "guide.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", guide))
    identity = {
        f"GIT_{role}_{field}": "test@localhost"
        for role in ("AUTHOR", "COMMITTER")
        for field in ("NAME", "EMAIL")
    }
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    printed = shell("sh", "-ec", script, env=os.environ | identity | {"PATH": path})
    assert printed.count("Running stage 'prepare'") == 1
    assert printed.count("Running stage 'bootstrap-train'") == printed.count("Best:") == 2
    assert re.search(r"reports/metrics.json +forest.oob_error", printed)
    assert "bagging.oob_error" not in printed
    assert "reports/curves/forest.csv" in Path("study/dvc_plots/index.html").read_text()
    assert len(pd.read_csv("predictions.csv")) == 5


def test_a_wheel_runs_unactivated_and_an_upgrade_reruns_stages(study, repository, monkeypatch):
    (wheel,) = WheelBuilder(str(repository)).build(directory="dist", versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    study.table().to_csv("table.csv", index=False)
    shell(sys.executable, "-m", "bagwise", "init", "table.csv", "--target", "y", "--dir", "a b")
    assert Path("a b/dvc.yaml").read_text() == init.project_stages()

    def prepares():
        return "Running stage 'prepare'" in shell(SCRIPTS / "dvc", "repro", "prepare", cwd="a b")

    assert prepares()
    assert not prepares()
    with Path("site/bagwise/errors.py").open("a") as module:
        module.write("# a later build of the same version\n")
    assert prepares()


def test_a_project_has_the_repositorys_stages(repository):
    ours, theirs = YAML().load(repository / "dvc.yaml"), YAML().load(init.project_stages())
    assert list(ours["stages"]) == list(theirs["stages"]) == list(runner.STAGES)
    for name, stage in theirs["stages"].items():
        assert stage["cmd"] == f"sh .bagwise/run stage {name}"
        assert stage["deps"].count(init.VERSION) == (name != "track")
        assert all(dep.startswith(("data/", "models", "reports/", ".")) for dep in stage["deps"])


def test_awkward_names_survive_and_the_data_goes_to_dvc_not_git(study, capsys):
    target, file = "no: ${x} $members #1", "销售 'a'.csv"
    study.table().rename(columns={"y": target}).to_csv(file, index=False, sep=";")
    assert bagwise("init", file, "--target", target, "--set", "separator=;") == 0
    assert "signal" in capsys.readouterr().out
    data = params.load().data
    assert (data.target, data.separator, data.task) == (target, ";", "regression")
    assert Path(data.file).read_bytes() == Path(file).read_bytes()
    tracked = shell("git", "ls-tree", "-r", "--name-only", "HEAD").split()
    assert {"data/raw.dvc", "params.yaml", "dvc.yaml", ".bagwise/run"} <= set(tracked)
    assert not [name for name in tracked if "csv" in name]
    assert "analytics = false" in Path(".dvc/config").read_text().lower()


@pytest.mark.parametrize("taken", ["params.yaml", "models/mine.txt", "reports/2024.pdf", "data"])
def test_nothing_is_overwritten(study, taken):
    study.table().to_csv("table.csv", index=False)
    (mine := Path("study", taken)).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "already holds" in bagwise("init", "table.csv", "--target", "y", "--dir", "study")
    assert [path for path in Path("study").rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_an_existing_repository_keeps_its_ignores_and_gets_no_commit(study):
    shell("git", "init")
    Path(".gitignore").write_text("secret")
    study.table().to_csv("table.csv", index=False)
    assert bagwise("init", "table.csv", "--target", "-1") == 0
    assert Path(".gitignore").read_text().startswith("secret\n")
    assert shell("git", "rev-list", "--all") == ""
    assert params.load().data.target == "y"


def test_a_target_with_a_repeated_name_keeps_its_position(study):
    study.table().to_csv("table.csv", index=False, header=["a", "a", "kind", "y"])
    assert bagwise("init", "table.csv", "--target", "1") == 0
    assert bagwise("stage", "prepare") == 0
    assert prepare.load_summary().target == "a"


def test_a_repository_that_ignores_its_data_folder_is_told_what_to_do(study):
    Path(".gitignore").write_text("data/\n")
    study.table().to_csv("table.csv", index=False)
    assert "git-ignored" in bagwise("init", "table.csv", "--target", "y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table.csv", "--target", "signl"], "signal"),
        (["tabel.csv", "--target", "y"], "tabel.csv"),
        (["table.csv", "--target", "y", "--set", "shet=A"], "did you mean `sheet`"),
        (["table.csv", "--target", "y", "--set", "test_fraction=2"], "--set needs fixing"),
        (["table.csv", "--target", "y", "--set", "sheet"], "KEY=VALUE"),
    ],
)
def test_a_refusal_writes_nothing(study, arguments, message):
    study.table().to_csv("table.csv", index=False)
    assert message in bagwise("init", *arguments, "--dir", "study")
    assert not Path("study").exists()


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("params.yaml", "params.yaml is a file"),
        ("params.yaml/deep/study", "params.yaml is a file"),
        ("linked/data", "leads nowhere"),
        ("linked", "leads nowhere"),
        ("odd", "already holds .gitignore"),
        ("x" * 300, "too long"),
        ("absent/..", "already holds params.yaml"),
    ],
)
def test_a_bad_folder_is_refused_before_the_table_is_read(study, folder, message):
    Path("params.yaml").write_text("mine")
    Path("odd/.gitignore").mkdir(parents=True)
    Path("linked").mkdir()
    Path("linked/data").symlink_to("gone")
    before = sorted(Path().rglob("*"))
    refusal = bagwise("init", "unread.csv", "--target", "y", "--dir", folder)
    assert message in refusal
    assert "--dir" in refusal
    assert sorted(Path().rglob("*")) == before
    assert Path("params.yaml").read_text() == "mine"


def test_missing_folders_are_made(study):
    study.table().to_csv("table.csv", index=False)
    assert bagwise("init", "table.csv", "--target", "y", "--dir", "new/deep/study") == 0
    assert Path("new/deep/study/params.yaml").exists()
