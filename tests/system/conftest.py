"""Real projects and real processes. One small study is run once; each test gets a copy of it."""

import hashlib
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from ruamel.yaml import YAML

from bagwise.pipeline import runner
from bagwise.pipeline.tracking.store import QUIET

REPOSITORY = Path(__file__).parents[2]
CLONED = [
    "dvc.yaml",
    "requirements.txt",
    "Makefile",
    "requirements.txt",
    ".dvcignore",
    ".gitignore",
    ".gitattributes",
]
CLONED += [".dvc/config", ".dvc/.gitignore"]
PARAMS = {
    "seed": 0,
    "data": {"file": "data/raw/table.csv", "target": "y", "test_fraction": 0.2},
    "models": {
        "tree": {"method": "single", "max_depth": 3},
        "line": {"method": "bagging", "learner": "linear", "n_estimators": 4},
        "forest": {"method": "forest", "n_estimators": 20, "min_samples_leaf": [1, 3]},
    },
    "train": {"folds": 2},
    "evaluate": {"level": 0.9, "variance_repeats": 1, "jackknife_rows": 5},
    "importance": {"dependence": 1, "groups": {"both": ["size (m²)", "噪声"]}},
    "plot": {"top": 5},
    "track": {"experiment": "study"},
}


def table(n_rows=200, seed=0):
    """Names that MLflow refuses in a key, gaps, and levels that pandas would misread."""
    rng = np.random.default_rng(seed)
    size, noise, error = rng.normal(size=(3, n_rows)).round(3)
    region, code = rng.choice(["EU", "NA", "AS"], n_rows), rng.choice(["007", "01", "B2"], n_rows)
    y = 2 * size + 2 * (region == "NA") + 2 * (code == "007") + error / 2
    rows = pd.DataFrame({"size (m²)": size, "噪声": noise, "region": region, "code": code, "y": y})
    rows.loc[3::20, "噪声"] = None
    return rows


class Project:
    """A folder laid out as a clone of the repository, with its own copy of the code."""

    table = staticmethod(table)

    def __init__(self, path):
        self.path = path

    @classmethod
    def clone(cls, path, code=REPOSITORY):
        shutil.copytree(code / "src", path / "src", ignore=shutil.ignore_patterns("__pycache__"))
        for name in [*CLONED, "data/raw/table.csv"]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in CLONED:
            shutil.copy(code / name, path / name)
        table().to_csv(path / "data/raw/table.csv", index=False)
        YAML().dump(PARAMS, path / "params.yaml")
        project = cls(path)
        project.run("git", "init")
        return project.commit()

    def copy(self, path):
        return Project(shutil.copytree(self.path, path, symlinks=True))

    def commit(self):
        self.run("git", "add", ".")
        self.run("git", "commit", "--allow-empty", "-m", "Save")
        return self

    def set(self, key, value):
        """Set a dotted key of params.yaml; None removes it."""
        params = section = YAML().load(self.path / "params.yaml")
        *parents, last = key.split(".")
        for parent in parents:
            section = section.setdefault(parent, {})
        section.pop(last) if value is None else section.update({last: value})
        YAML().dump(params, self.path / "params.yaml")
        return self

    def run(self, *command, fails=False, **variables):
        """A command's output, after checking how it ended."""
        with self.start(*command, **variables) as process:
            output = process.communicate(timeout=300)[0]
        assert bool(process.returncode) == fails, output
        return output

    @contextmanager
    def start(self, *command, **variables):
        """A process in a group of its own, all of which is killed after the block."""
        environment = {k: str(v) for k, v in (os.environ | variables).items() if v is not None}
        with subprocess.Popen(
            list(map(str, command)),
            cwd=self.path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def stages(self, *names):
        """Run stages in this process, which saves their start-up."""
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path)
            for name in names:
                runner.run(name)

    def hashes(self):
        files = [p for top in ("data/prepared", "models", "reports") for p in self.files(top)]
        return {
            path.relative_to(self.path).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in files
            if path.name != ".gitignore"
        }

    def files(self, folder):
        return [path for path in (self.path / folder).rglob("*") if path.is_file()]

    def runs(self):
        """(name, status) of each run that is not deleted, read from the database itself."""
        with closing(sqlite3.connect(self.path / "mlflow.db")) as store:
            query = "SELECT name, status FROM runs WHERE lifecycle_stage = 'active' ORDER BY name"
            return store.execute(query).fetchall()

    @property
    def uri(self):
        from urllib.parse import quote

        return f"sqlite:///{quote(str(self.path))}/mlflow.db"


@pytest.fixture(scope="package", autouse=True)
def environment():
    """This Python's commands, a git identity, and none of the developer's own servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MLFLOW_", "DVC_", "DASK_", "GIT_", "BAGWISE_SCHEDULER")):
                patch.delenv(name)
        for name, value in QUIET.items():
            patch.setenv(name, value)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@localhost")
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("PYTHONUNBUFFERED", "1")
        yield


@pytest.fixture(scope="package")
def finished(environment, tmp_path_factory):
    """The study after one `dvc repro` on two threads. Shared, also between xdist workers."""
    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "finished"
    with FileLock(path.with_suffix(".lock")):
        if not path.with_suffix(".done").exists():
            shutil.rmtree(path, ignore_errors=True)
            project = Project.clone(path).set("compute.threads", 2)
            project.run("dvc", "repro")
            project.commit()
            path.with_suffix(".done").touch()
    return Project(path)


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished study, free to be changed."""
    return finished.copy(tmp_path / "project")


@pytest.fixture
def fresh(finished, tmp_path):
    """The same study before its first run."""
    return Project.clone(tmp_path / "fresh", finished.path)


class Loopback:
    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    @staticmethod
    def wait_for(port, process):
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05)


@pytest.fixture(scope="package")
def loopback():
    return Loopback


@pytest.fixture(params=["closed", "silent"])
def dead_port(request):
    """A port of ours that refuses connections, or accepts them and never answers."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if request.param == "silent":
            server.listen()
        yield server.getsockname()[1]


@pytest.fixture(scope="package")
def unshare():
    """The command prefix for mount and network namespaces of one's own."""
    prefix = ["unshare", "--map-root-user", "--mount", "--net"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("needs Linux user namespaces")
    return prefix
