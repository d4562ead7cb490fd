"""Kills, a full disk and Ctrl-C. The next `dvc repro` gives what an undisturbed one gave."""

import random
import shutil
import signal
import time

import pytest

from bagwise import BagwiseError
from bagwise.pipeline.tracking import flavor

# Each stage, and the folder whose first file shows that it is past its imports and at work.
WRITES = {
    "prepare": "data/prepared",
    "bootstrap-train": "models",
    "oob-evaluate": "reports/curves",
    "importance": "reports/importance",
    "plot": "reports/figures",
    "track": "mlruns",
}
# On a small disk, a stage runs again with a little room left; then the space is freed.
FULL_DISK = """
mkdir ../disk && mount -t tmpfs -o size=64m none ../disk && cp -a . ../disk/project || exit
cd ../disk/project
rerun() {
    cat /dev/zero > ../ballast 2> /dev/null
    truncate --size="-$2" ../ballast
    dvc repro --force --single-item "$1" && exit 1
    echo "=== failed"
    rm ../ballast
}
rm -r mlflow.db mlruns
rerun track 3M
rm -r models
rerun bootstrap-train 24K
dvc repro && cp -a . ../../recovered
"""


def test_killing_each_stage_as_it_writes_changes_nothing(finished, project):
    """The last stage goes first, so that each has whole inputs and all leave partial outputs."""
    chance = random.Random(0)
    (project.path / "mlflow.db").unlink()
    for stage, folder in reversed(WRITES.items()):
        shutil.rmtree(project.path / folder)
        with project.start("dvc", "repro", "--force", "--single-item", stage) as process:
            while process.poll() is None and not any(project.path.glob(f"{folder}/*")):
                time.sleep(0.002)
            time.sleep(chance.expovariate(1 / 0.005))
        assert process.returncode == -signal.SIGKILL
    assert "RUNNING" in [status for _, status in project.runs()]
    assert project.hashes() != finished.hashes()
    project.run("dvc", "repro")
    assert project.hashes() == finished.hashes()
    assert project.runs() == finished.runs()


def test_a_full_disk_changes_nothing(finished, project, unshare, tmp_path):
    tracking, training, _ = project.run(*unshare, "sh", "-c", FULL_DISK).split("=== failed")
    assert "tree: fitting" in training
    assert "mlflow.db failed" in tracking
    for attempt in (tracking, training):
        assert "No space left" in attempt or "disk is full" in attempt
        assert "Traceback" not in attempt
    recovered = type(project)(tmp_path / "recovered")
    assert recovered.hashes() == finished.hashes()
    assert recovered.runs() == finished.runs()


def test_a_full_disk_leaves_no_broken_bytecode(fresh, unshare):
    script = """
    cp -a src ../src && mount -t tmpfs -o size=8m none src && cp -a ../src/. src || exit
    cat /dev/zero > src/ballast 2> /dev/null
    truncate --size=-8K src/ballast
    python src/stage.py --help && rm src/ballast && python src/stage.py --help
    """
    output = fresh.run(*unshare, "sh", "-c", script, PYTHONDONTWRITEBYTECODE=None)
    assert output.count("Usage") == 2


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError("No space left on device")])
def test_a_run_that_is_interrupted_is_closed_at_once(finished, project, monkeypatch, fault):
    def fail(*arguments):
        raise fault

    shutil.rmtree(project.path / "mlruns")
    (project.path / "mlflow.db").unlink()
    monkeypatch.setattr(flavor, "_requirements", fail)
    with pytest.raises((KeyboardInterrupt, BagwiseError)):
        project.stages("track")
    assert project.runs() == []


def test_make_run_works_in_a_download_without_git(finished, project):
    if not shutil.which("make"):
        pytest.skip("needs make")
    shutil.rmtree(project.path / ".git")
    output = project.run("make", "--old-file=.venv/home", "run")  # with the tests' environment
    assert "Best: line" in output
    assert project.runs() == finished.runs()


def test_ctrl_c_stops_a_long_fit(project):
    """The fit would outlast the wait by far, so only a stop between members passes."""
    project.table(20_000).to_csv(project.path / "data/raw/table.csv", index=False)
    slow = {"method": "bagging", "learner": "svm", "n_estimators": 5000, "max_samples": 2000}
    project.set("models", {"slow": slow}).stages("prepare")
    with project.start("python", "src/stage.py", "bootstrap-train") as process:
        assert any("slow: fitting" in line for line in process.stdout)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[0]
    assert process.returncode == 130
    assert not (project.path / "models/slow.bagwise").exists()
