"""Send a stage's members to a Dask cluster. The work is the thread pool's; only joblib's backend
differs."""

import asyncio
import logging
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
    with _client(address) as client, _explaining_losses(client, address):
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
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a loss is reported once
    try:
        asyncio.run(_greet(address))
        return Client(address, timeout=PATIENCE)
    except ValueError:
        raise BagwiseError(
            f"{address!r} is not a scheduler's address: write tcp://HOST:PORT."
        ) from None
    except OSError:
        raise BagwiseError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "or clear `compute.scheduler` and BAGWISE_SCHEDULER to work on this machine."
        ) from None


async def _greet(address: str) -> None:
    """Dask's own timeout does not cover a port that accepts and then says nothing."""
    from distributed import Security
    from distributed.comm import connect

    greeting = connect(address, timeout=PATIENCE / 2, **Security().get_connection_args("client"))
    await (await asyncio.wait_for(greeting, PATIENCE)).close()


@contextmanager
def _explaining_losses(client: Any, address: str) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise BagwiseError(
            f"Workers of {address} kept dying on the same job, most likely for lack of memory: "
            "each must hold the whole table. Raise their --memory-limit."
        ) from None
    except Exception as error:  # without a scheduler, each of Dask's calls fails in its own way
        is_loss = isinstance(error, FutureCancelledError | CommClosedError)
        if client.status == "running" and not is_loss:
            raise
        raise BagwiseError(
            f"The Dask scheduler {address} was lost. Start it again and rerun `dvc repro`."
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
