"""The same data, params and code give the same bytes, with no network, and can be restored."""

import os
import re
import shutil

import pytest

from bagwise.pipeline.tracking.store import QUIET

# A new network namespace has no route, not even to loopback, and counts each attempt to use one.
# The last connection is ours: it shows that the count would notice.
SEALED = """
set -e
mount --bind src src && mount -o remount,ro,bind src
dvc repro
cat /proc/net/snmp* > ../before
python -c "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"
cat /proc/net/snmp* > ../after
"""


def attempts(path):
    text = path.read_text()
    names, counts = (line.split() for line in text.splitlines()[:2])
    ipv6 = re.findall(r"Ip6OutNoRoutes\s+(\d+)", text)
    return int(counts[names.index("OutNoRoutes")]) + sum(map(int, ipv6))


@pytest.fixture(scope="module")
def second(finished, unshare, tmp_path_factory):
    """Another clone, run on one thread, from read-only code, with the default settings."""
    clone = type(finished).clone(tmp_path_factory.mktemp("second") / "a clone", finished.path)
    # MLflow and DVC fall silent by themselves when they see one of these.
    hints = [name for name in os.environ if re.match("CI$|GITHUB_|PYTEST_|DO_NOT_TRACK", name)]
    unset = dict.fromkeys([*QUIET, *hints])
    clone.set("compute.threads", 1).run(*unshare, "sh", "-c", SEALED, **unset)
    return clone


def test_two_clones_on_one_and_two_threads_give_the_same_bytes(finished, second):
    assert {"models/forest.bagwise", "reports/report.html"} < finished.hashes().keys()
    assert second.hashes() == finished.hashes()
    assert (second.path / "dvc.lock").read_text() == (finished.path / "dvc.lock").read_text()


def test_a_read_only_install_works(finished, second):
    assert not list((second.path / "src").rglob("__pycache__"))
    assert second.runs() == finished.runs()


def test_nothing_tries_to_connect(second):
    assert attempts(second.path.parent / "before") == 0
    assert attempts(second.path.parent / "after") > 0


def test_push_and_pull_restore_a_study_without_retraining(finished, project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    project.commit().run("dvc", "push")
    project.run("git", "clone", ".", tmp_path / "restored")
    shutil.rmtree(project.path)
    restored = type(project)(tmp_path / "restored")
    restored.run("dvc", "pull")
    assert restored.hashes() == finished.hashes()
    assert re.findall("Running stage '(.+)'", restored.run("dvc", "repro")) == ["track"]
    assert restored.runs() == finished.runs()


def test_editing_the_engine_invalidates_training_but_not_the_data(project):
    with (project.path / "src/bagwise/trees/split.py").open("a") as source:
        source.write("# edited\n")
    stale = re.findall(r'"([\w-]+)": \[', project.run("dvc", "status", "--json"))
    assert "bootstrap-train" in stale
    assert "prepare" not in stale
