"""Send a stage's members to a Dask cluster. The work is the thread pool's; only joblib's backend
differs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib

from bagwise.errors import BagwiseError
from bagwise.pipeline import version

PATIENCE = 5  # seconds for the scheduler to answer
STARTUP = 60  # seconds for a first worker to join


@contextmanager
def connected(address: str) -> Iterator[None]:
    with _client(address) as client:
        _wait_for_workers(client, address)
        _check_code(client)
        with joblib.parallel_config(backend="dask", client=client):
            yield
        _check_code(client)  # workers may have joined since


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BagwiseError(
            f"Using the Dask scheduler {address} needs `pip install 'bagwise[cluster]'`."
        ) from None
    try:
        return Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise BagwiseError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "or clear `compute.scheduler` and BAGWISE_SCHEDULER to work on this machine."
        ) from None


def _wait_for_workers(client: Any, address: str) -> None:
    if not client.nthreads():
        print(f"Waiting up to {STARTUP} s for a worker to join {address} ...", flush=True)
        try:
            client.wait_for_workers(1, timeout=STARTUP)
        except TimeoutError:
            raise BagwiseError(
                f"The Dask scheduler {address} has no workers. Start one with "
                f"`dask worker {address}`."
            ) from None
    threads = client.nthreads()
    print(f"Dask: {len(threads)} workers, {sum(threads.values())} threads", flush=True)


def _check_code(client: Any) -> None:
    """Other code on a worker would have its results cached under this code's name."""
    for worker, theirs in client.run(_loaded_code, on_error="return").items():
        if theirs != _loaded_code() and not isinstance(theirs, OSError):  # OSError: it just left
            raise BagwiseError(
                f"The Dask worker {worker} has other code than this project.\n"
                f"  there: {theirs}\n  here:  {_loaded_code()}\n"
                "Install the same versions there, and restart the workers."
            )


@cache  # a worker keeps running what it first imported, even if the files change
def _loaded_code() -> str:
    return version.describe().replace("\n", ", ")
