"""Run one stage: validate all of params.yaml, then import and call only that stage's module.

A stage is a module with `run(params: Params) -> None` that works in the current folder.
"""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from bagwise.errors import BagwiseError
from bagwise.pipeline import closing
from bagwise.pipeline.params import ComputeParams, load

STAGES = {
    "prepare": "prepare",
    "bootstrap-train": "train",
    "oob-evaluate": "evaluate",
    "importance": "importance",
    "plot": "plot",
    "track": "track",
}
PARALLEL = {"bootstrap-train", "oob-evaluate", "importance"}


def run(name: str) -> None:
    if name not in STAGES:
        raise BagwiseError(f"There is no stage {name!r}. The stages are {', '.join(STAGES)}.")
    params = load()
    with importing():
        stage = import_module(f"bagwise.pipeline.{STAGES[name]}")
    if name in PARALLEL:
        with _computing(params.compute):
            stage.run(params)
    elif name == "track":
        evaluation = closing.current_evaluation(params)
        try:
            stage.run(params)
        finally:  # the results stand even when the tracking server is down
            print(closing.summary(evaluation), flush=True)
    else:
        stage.run(params)


@contextmanager
def importing() -> Iterator[None]:
    """Imports make lasting objects; scanning them for garbage is a fifth of a small stage."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _computing(compute: ComputeParams) -> Iterator[None]:
    """Members run in parallel, while BLAS stays serial: its sums depend on its thread count."""
    from joblib import parallel_config
    from threadpoolctl import threadpool_limits

    from bagwise.pipeline import cluster

    address = os.environ.get("BAGWISE_SCHEDULER", compute.scheduler)
    workers = cluster.connected(address) if address else parallel_config(n_jobs=compute.threads)
    with threadpool_limits(1), workers:
        yield
