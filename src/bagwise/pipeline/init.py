"""`bagwise init`: make a git and DVC project around a user's file, overwriting nothing."""

import contextlib
import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from string import Template
from typing import Any

from bagwise.errors import BagwiseError
from bagwise.pipeline import destination, params, paths, prepare, settings
from bagwise.tables.summary import DataSummary

TEMPLATE = Path(__file__).with_name("template")
LAUNCHER = ".bagwise/run"
VERSION = ".bagwise/version.txt"
IGNORED = (
    "# The local MLflow store, and DVC's plots\n/mlflow.db*\n/mlruns/\n/mlartifacts/\n/dvc_plots/\n"
)
# What init writes, and what DVC would later replace with stage outputs.
CLAIMED: list[Path | str] = [
    *(paths.PARAMS, "dvc.yaml", "dvc.lock", ".dvc", ".bagwise", f"{paths.RAW}.dvc"),
    *(paths.RAW, paths.PREPARED, paths.MODELS, paths.REPORTS),
]
LARGE = 100_000  # rows from which the suggested ensembles are smaller


def run(file: Path, target: str, folder: Path, options: list[str]) -> None:
    """Everything that can be refused is checked before the first write."""
    if not shutil.which("git"):
        raise BagwiseError("DVC needs git, which was not found. Install git and try again.")
    if taken := _taken(destination.checked(folder, "--dir", is_folder=True)):
        raise BagwiseError(
            f"{folder.resolve()} already holds {', '.join(taken)}. Nothing was changed. "
            "Name a new folder with --dir."
        )
    destination.checked(folder / paths.RAW, "--dir", is_folder=True)
    data: dict[str, Any] = {"file": str(file), "target": target}
    data |= {key: settings.value(key, text) for key, text in map(settings.split, options)}
    draft = {"seed": 0, "data": data, "models": {"tree": {"method": "single"}}}
    checked = params.parse(draft, "--set")
    try:
        summary, recipe = prepare.describe(checked.data)
    except BagwiseError as error:
        raise BagwiseError(
            f"{error}\nNothing was written. To set a `data` param here, add --set KEY=VALUE."
        ) from error
    if summary.target not in recipe.repeated_names:  # else only its position identifies it
        data["target"] = summary.target
    sources = {key: Path(data[key]) for key in ("file", "test_file") if data.get(key)}
    if len({source.name.casefold() for source in sources.values()}) < len(sources):
        raise BagwiseError("The table and the test file have the same name. Rename one.")
    (folder / paths.RAW).mkdir(parents=True)
    for key, source in sources.items():
        shutil.copyfile(source, folder / paths.RAW / source.name)
        data[key] = (paths.RAW / source.name).as_posix()
    _write_project(folder, data, summary)
    _put_under_version_control(folder)
    print(f"\nThe project is ready. Check {folder / paths.PARAMS}, then run:\n")
    if folder != Path():
        print(f"  cd {shlex.quote(str(folder))}")
    print(f"  {_dvc_command()} repro")


def _taken(folder: Path) -> list[str]:
    names = [*CLAIMED, *["data"] * (folder / "data").is_file()]
    names += [name for name in (".gitignore", ".dvcignore") if (folder / name).is_dir()]
    return [str(name) for name in names if os.path.lexists(folder / name)]


def project_stages() -> str:
    """The repository's dvc.yaml, with the launcher and the installed version for its code."""
    packaged = TEMPLATE / "dvc.yaml"  # a wheel carries a copy; a checkout has the original
    source = packaged if packaged.exists() else Path(__file__).parents[3] / "dvc.yaml"
    text = source.read_text(encoding="utf-8")
    text = text.replace("python src/stage.py", f"sh {LAUNCHER} stage")
    return re.sub(r"(?:( +- )(?:src/.*|requirements.txt)\n)+", rf"\1{VERSION}\n", text)


def _write_project(folder: Path, data: dict[str, Any], summary: DataSummary) -> None:
    inputs = [column.name for column in summary.columns if column.role == "input"]
    data = data | {"task": summary.task}
    suggestions = {
        "exclude": f"[{_scalar(inputs[0])}]  # columns that will not be known when you predict",
        "missing": "[-999]  # cells that stand for no value",
        "test_fraction": "0.2  # rows set aside for a final check",
    }
    if summary.forecast:
        suggestions["forecast"] = "false  # if the aim is not to predict later rows"
    lines = [f"{key}: {_scalar(value)}" for key, value in data.items()]
    lines += [f"# {key}: {text}" for key, text in suggestions.items() if key not in data]
    classify = summary.task == "classification"
    linear = "logistic, naive_bayes" if classify else "linear"
    fields = {
        "data": "\n  ".join(lines),
        "learners": f"{linear}, svm, knn, neural_network",
        "members": 100 if summary.n_train >= LARGE else 200,
        "intervals": "sets" if classify else "intervals",
        "experiment": _scalar(folder.resolve().name or "bagwise"),
        "python": shlex.quote(sys.executable),
    }
    (folder / LAUNCHER).parent.mkdir()
    files = {"params.template": str(paths.PARAMS), "run.template": LAUNCHER}
    files["version.template"] = ".bagwise/dvc.yaml"
    texts = {
        name: Template((TEMPLATE / template).read_text(encoding="utf-8")).safe_substitute(fields)
        for template, name in files.items()
    }
    for name, text in (texts | {"dvc.yaml": project_stages()}).items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def _put_under_version_control(folder: Path) -> None:
    """A new repository gets the first commit that DVC's experiments need; an old one gets none."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)

    is_new = not (folder / ".git").exists()
    if is_new and (started := git("init")).returncode:
        raise BagwiseError(f"`git init` failed in {folder}: {started.stderr.strip()}")
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + IGNORED)
    logging.getLogger("dvc").setLevel(logging.WARNING)
    try:
        with contextlib.chdir(folder), Repo.init(".") as repo:
            with repo.config.edit() as config:
                config["core"] |= {"analytics": False, "check_update": False}
            repo.add(str(paths.RAW))
    except DvcException as error:  # such as a .gitignore that hides data/
        raise BagwiseError(
            f"The project's files are written, but DVC could not take the data: {error}\n"
            f"Fix that and run `dvc add {paths.RAW}` in {folder.resolve()}, or start again in a "
            "new folder with --dir."
        ) from error
    if not is_new:
        return
    written = [".bagwise", ".dvc", ".dvcignore", ".gitignore", "dvc.yaml", str(paths.PARAMS)]
    git("add", "--", *written, f"{paths.RAW}.dvc", str(paths.RAW.with_name(".gitignore")))
    known = git("var", "GIT_COMMITTER_IDENT").returncode == 0
    author = [] if known else ["-c", "user.name=bagwise", "-c", "user.email=bagwise@localhost"]
    if (committed := git(*author, "commit", "-m", "Start a bagwise study")).returncode:
        print(f"The files are staged but not committed: {committed.stderr.strip()}")


def _scalar(value: Any) -> str:
    """JSON is YAML, and its quoting keeps names such as `no`, `1e3` and `a: b` as text."""
    return json.dumps(value, ensure_ascii=False, default=str)


def _dvc_command() -> str:
    """The path of this environment's DVC, unless plain `dvc` finds one."""
    beside = shutil.which("dvc", path=sysconfig.get_path("scripts"))
    return "dvc" if shutil.which("dvc") or not beside else shlex.quote(beside)
