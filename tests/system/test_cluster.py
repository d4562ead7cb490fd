"""A real Dask scheduler and one-thread workers on loopback give the bytes of a local run."""

import os
import sys
from contextlib import ExitStack

import cloudpickle
import joblib
import numpy as np
import pytest

import bagwise
from bagwise import BagwiseError
from bagwise.pipeline import cluster as connection

distributed = pytest.importorskip("distributed")
COMPUTING = ["bootstrap-train", "oob-evaluate", "importance"]


class Cluster:
    def __init__(self, folder, loopback, stack):
        self.folder, self.stack, port = folder, stack, loopback.free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self.start("scheduler", "--port", port)
        loopback.wait_for(port, self.scheduler)
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))
        self.workers = {}

    def start(self, *arguments):
        quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = self.folder.start(
            "dask", *arguments, *quiet, DASK_LOGGING__DISTRIBUTED="critical"
        )
        return self.stack.enter_context(process)

    def staffed(self, size=2):
        while sum(worker.poll() is None for worker in self.workers.values()) < size:
            process = self.start("worker", self.address, "--nthreads", 1, "--no-nanny")
            self.workers[process.pid] = process
        self.client.wait_for_workers(size, timeout=60)
        return self

    def ask(self, question):
        return self.client.run(lambda dask_worker: question(dask_worker))

    def jobs_done(self):
        return sum(self.ask(lambda worker: worker.state.executed_count).values())


@pytest.fixture(scope="module")
def cluster(finished, loopback, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(type(finished)(tmp_path_factory.mktemp("cluster")), loopback, stack)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 8))
    return X, X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0


def forest(rows, path):
    model = bagwise.RandomForestClassifier(300, max_depth=6, oob_score=True, random_state=0)
    bagwise.save(model.fit(*rows), path)
    return model, path.read_bytes()


@pytest.fixture(scope="module")
def local(rows, tmp_path_factory):
    return forest(rows, tmp_path_factory.mktemp("local") / "model")


def test_a_scheduler_without_workers_is_named(cluster, project, monkeypatch):
    """First, before the shared cluster has any."""
    monkeypatch.setattr(connection, "STARTUP", 0.2)
    with pytest.raises(BagwiseError, match="has no workers"):
        project.set("compute.scheduler", cluster.address).stages("bootstrap-train")


def test_each_stage_uses_the_cluster_and_gives_the_local_bytes(finished, project, cluster):
    project.set("compute.scheduler", cluster.staffed().address)
    for stage in COMPUTING:
        before = cluster.jobs_done()
        project.stages(stage)
        assert cluster.jobs_done() > before, stage
    assert project.hashes() == finished.hashes()


def test_the_library_sends_the_data_to_each_worker_once(
    cluster, rows, local, tmp_path, monkeypatch
):
    sent, submit = [], cluster.staffed().client.submit

    def weighed(*arguments, **options):
        sent.append(len(cloudpickle.dumps([a for a in arguments if not hasattr(a, "key")])))
        return submit(*arguments, **options)

    monkeypatch.setattr(cluster.client, "submit", weighed)
    cluster.ask(lambda worker: worker.transfer_incoming_log.clear())
    with joblib.parallel_config(backend="dask", client=cluster.client):
        _, saved = forest(rows, tmp_path / "model")
    assert saved == local[1]
    large = [size for size in sent if size > rows[0].nbytes / 8]  # as much as one column
    assert len(large) == 2, sent  # to fit, and to vote out of bag
    assert len(sent) > 10
    for fetched in cluster.ask(lambda worker: list(worker.transfer_incoming_log)).values():
        keys = [key for transfer in fetched for key in transfer["keys"]]
        assert len(keys) == len(set(keys)) <= len(large)


def test_the_librarys_diagnostics_are_the_same_on_a_cluster(cluster, rows, local):
    def diagnostics():
        return bagwise.oob_curve(local[0], *rows), bagwise.oob_importance(
            local[0], *rows, max_rows=500
        )

    with joblib.parallel_config(backend="dask", client=cluster.staffed().client):
        spread = diagnostics()
    assert all(there.equals(here) for there, here in zip(spread, diagnostics(), strict=True))


def test_a_worker_killed_midway_changes_nothing(cluster, rows, local, tmp_path, monkeypatch):
    """The victim holds the data, and results that have not been collected yet."""
    futures, submit = [], cluster.staffed().client.submit

    def submit_then_kill(*arguments, **options):
        futures.append(submit(*arguments, **options))
        if len(futures) == 4:
            futures[1].result()
            (victim,) = cluster.client.who_has(futures[1:2])[futures[1].key]
            cluster.workers[cluster.client.run(os.getpid)[victim]].kill()
        return futures[-1]

    monkeypatch.setattr(cluster.client, "submit", submit_then_kill)
    with joblib.parallel_config(backend="dask", client=cluster.client):
        _, saved = forest(rows, tmp_path / "model")
    assert len(cluster.client.nthreads()) == 1
    assert saved == local[1]


def test_workers_with_other_code_are_refused(project, cluster):
    with (project.path / "src/bagwise/ensemble/bags.py").open("a") as source:
        source.write("# edited\n")
    command = "python", "src/stage.py", "bootstrap-train"
    output = project.run(*command, fails=True, BAGWISE_SCHEDULER=cluster.staffed(1).address)
    assert "has other code than this project" in output
    assert "Traceback" not in output


def test_an_unreachable_scheduler_is_named(project, dead_port, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.5)
    monkeypatch.setenv("BAGWISE_SCHEDULER", f"tcp://127.0.0.1:{dead_port}")
    before = project.hashes()
    with pytest.raises(BagwiseError, match=f"No Dask scheduler answers at .*:{dead_port}"):
        project.stages("bootstrap-train")
    assert project.hashes() == before


def test_without_the_extra_the_message_names_it(project, loopback, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BagwiseError, match=r"bagwise\[cluster\]"):
        project.set("compute.scheduler", f"127.0.0.1:{loopback.free_port()}").stages("importance")


def test_a_scheduler_lost_midway_is_named(cluster, rows, tmp_path, monkeypatch):
    """Last, since it ends the shared cluster."""
    monkeypatch.setattr(connection, "PATIENCE", 2)
    cluster.staffed(1).client.close()
    lost = pytest.raises(BagwiseError, match=r"scheduler .* was lost")
    with lost, connection.connected(cluster.address):
        cluster.scheduler.kill()
        forest(rows, tmp_path / "model")
