"""`bagwise ui`: open the project's runs table, served on this machine only."""

import json
import socket
import threading
import time
import webbrowser
from contextlib import suppress

from bagwise.errors import BagwiseError
from bagwise.pipeline import params
from bagwise.pipeline.tracking import local
from bagwise.pipeline.tracking.store import QUIET, Store, settings

HOST = "127.0.0.1"
USUAL_PORT = 5000
SERVER = {"MLFLOW_ENABLE_AI_GATEWAY": "false", "PYTHONWARNINGS": "ignore"}
# An experiment's tag that saves a view of its runs: MLflow's own shows no metric until asked.
COLUMNS = [f"metrics.`{key}`" for key in ("error", "error_lower", "error_upper", "test_error")]
COLUMNS += ["metrics.`members`", "tags.`scored_by`", "params.`learner`"]
VIEW = {"mlflow.sharedViewState.bagwise": json.dumps({"selectedColumns": COLUMNS})}


def run(port: int | None, browser: bool) -> None:
    name, store = params.load().track.experiment, Store.current()
    if store.file and not store.file.exists():
        raise BagwiseError(f"There are no runs yet: {store} does not exist. Run `dvc repro`.")
    with store.connect() as client:
        experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "active":
        page = f"experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        page += "&viewStateShareKey=bagwise" * (VIEW.keys() <= experiment.tags.keys())
    else:
        print(f"There is no experiment {name!r} yet; `dvc repro` logs it.")
        page = "experiments"
    if store.is_server:
        _show(f"{str(store).rstrip('/')}/#/{page}", browser)
    elif store.is_database:
        _serve(store, _free_port(port), page, browser)
    else:
        raise BagwiseError(f"The store {store} has a UI of its own. Open that one.")


def _serve(store: Store, port: int, page: str, browser: bool) -> None:
    from mlflow.cli import cli

    def show_when_ready() -> None:
        while not _listens(port):
            time.sleep(0.1)
        _show(f"http://{HOST}:{port}/#/{page}", browser)
        print("Press Ctrl-C to stop.", flush=True)

    threading.Thread(target=show_when_ready, daemon=True).start()
    artifacts = local.artifacts_of(store.file or store.beside("")).as_uri()
    options = ["--host", HOST, "--port", str(port), "--workers", "1"]
    options += ["--backend-store-uri", store.address(), "--default-artifact-root", artifacts]
    # At any lower level, Ctrl-C prints a traceback.
    options += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level critical"]
    with settings(QUIET | SERVER):  # in this process, so that no command line shows a password
        cli(["server", *options], prog_name="mlflow")


def _show(url: str, browser: bool) -> None:
    print(f"The runs are at {url}", flush=True)
    if browser:
        webbrowser.open(url)


def _free_port(asked: int | None) -> int:
    for port in [asked] if asked else [USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise BagwiseError(f"Port {asked} is in use or not allowed. Choose another --port.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
