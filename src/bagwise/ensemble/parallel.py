"""Run jobs on threads, processes or a Dask cluster, and yield their results in order."""

import os
import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from enum import Enum, auto
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
Task = Callable[[Any, Any], Result]  # task(shared, job)

_WORTH_PROCESSES = 3.0  # seconds of work; starting them takes about half of that
_PROGRESS_EVERY = 5.0  # seconds

_cores = cache(joblib.cpu_count)
_thread_pools = cache(ThreadpoolController)
_kept = threading.local()


class Work(Enum):
    """What a job spends its time in, which decides where it runs."""

    KERNELS = auto()  # ours: on threads
    LIBRARIES = auto()  # NumPy's and scikit-learn's compiled code: on threads, with care
    PYTHON = auto()  # in processes


def n_threads(n_jobs: int | None) -> int:
    """None means what `joblib.parallel_config` says, or else all cores; -1 also means all."""
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or -1
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


def n_workers(n_jobs: int | None) -> int:
    client = cluster()
    return max(sum(client.nthreads().values()), 1) if client else n_threads(n_jobs)


def single_threaded() -> AbstractContextManager:
    """Members run side by side, and BLAS would round differently for each thread count.

    A pool that already has one thread is left alone, as another thread may be about to restore it.
    """
    wide = [pool.filepath for pool in _thread_pools().lib_controllers if pool.num_threads != 1]
    return _thread_pools().select(filepath=wide).limit(limits=1)


def on_threads(
    task: Task[Result], shared: Any, jobs: Sequence[Any], n_jobs: int | None
) -> Iterator[Result]:
    workers = n_threads(n_jobs) if len(jobs) > 1 else 1
    if workers == 1:
        yield from (task(shared, job) for job in jobs)
        return
    pool = _pool(workers - 1)

    def offer(job: Any) -> _Offer:
        return _Offer(pool, partial(task, shared, job))

    yield from _in_order(offer, jobs, workers, _lend_a_hand)


class _Offer:
    """A job that one of the pool's threads runs, unless the caller takes it first."""

    def __init__(self, pool: ThreadPoolExecutor, work: Callable[[], Any]) -> None:
        self._work = work
        try:
            self.future = pool.submit(work)
        except RuntimeError:  # pools close when the main thread ends, but other threads may go on
            self.future = Future()

    def cancel(self) -> bool:
        return self.future.cancel()

    def take(self) -> None:
        if self.future.cancel():
            self.future = Future()
            self.future.set_result(self._work())


def _lend_a_hand(flying: deque[_Offer]) -> Any:
    """The first result. Meanwhile the caller works too, which saves waking a thread twice."""
    for offer in flying:
        if flying[0].future.done():
            break
        offer.take()
    return flying.popleft().future.result()


def _pool(workers: int) -> ThreadPoolExecutor:
    """Starting threads takes milliseconds, so each calling thread keeps its last pool."""
    key = (os.getpid(), workers)  # a forked process has lost the threads
    if getattr(_kept, "key", None) != key:
        _kept.key, _kept.pool = key, ThreadPoolExecutor(workers, "bagwise")
    return _kept.pool


def spread(
    task: Task[Result], shared: Any, jobs: Sequence[Any], n_jobs: int | None, work: Work
) -> Iterator[Result]:
    """Like `on_threads`, but on the cluster if joblib's backend is Dask."""
    if client := cluster():
        yield from _on_cluster(client, task, shared, jobs)
    elif work is Work.KERNELS or len(jobs) == 1 or n_threads(n_jobs) == 1:
        yield from on_threads(task, shared, jobs, n_jobs)
    elif work is Work.PYTHON:
        yield from _on_processes(task, shared, jobs, n_jobs)
    else:
        # Both belong to the whole process, so the threads would undo each other's changes.
        with single_threaded(), warnings.catch_warnings():
            yield from on_threads(task, shared, jobs, n_jobs)


def with_progress(results: Iterator[Result], n: int, label: str, verbose: int) -> Iterator[Result]:
    reported = time.monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if verbose and done < n and time.monotonic() - reported > _PROGRESS_EVERY:
            print(f"  {label}: {done / n:.0%}", file=sys.stderr)
            reported = time.monotonic()


def _in_order(
    submit: Callable[[Any], Any],
    jobs: Sequence[Any],
    workers: int,
    collect: Callable[[deque[Any]], Any],
) -> Iterator[Any]:
    """Few jobs are in flight, so results do not pile up and Ctrl-C has little to wait for."""
    flying: deque[Any] = deque()
    try:
        for job in jobs:
            flying.append(submit(job))
            if len(flying) > 3 * workers:
                yield collect(flying)
        while flying:
            yield collect(flying)
    finally:
        for future in flying:
            with suppress(RuntimeError):  # after Ctrl-C, Dask's client may have closed already
                future.cancel()


def _on_processes(
    task: Task[Result], shared: Any, jobs: Sequence[Any], n_jobs: int | None
) -> Iterator[Result]:
    """Not threads, which would also share libsvm's and liblinear's one random generator."""
    workers = n_threads(n_jobs)
    if n_jobs is None:  # nobody asked for processes, so see first whether they would pay
        started = time.monotonic()
        first, jobs = task(shared, jobs[0]), jobs[1:]
        if (time.monotonic() - started) * len(jobs) < _WORTH_PROCESSES:
            workers = 1
        yield first
    run = joblib.Parallel(workers, return_as="generator")
    yield from run(joblib.delayed(task)(shared, job) for job in jobs)


def cluster() -> Any:
    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


class _Parcel:
    """Hides a value from Dask, which would take tuples apart and look for keys in them."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def arrive(self) -> "_Parcel":
        return self

    def run(self, task: Task[Any], job: "_Parcel") -> list[np.ndarray]:
        return _packed(task(self.value, job.value))


def _packed(value: Any) -> list[np.ndarray]:
    """Dask sends bare arrays as they are, but copies those in an object several times."""
    from distributed.protocol.pickle import dumps

    buffers: list[pickle.PickleBuffer] = []
    head = pickle.PickleBuffer(dumps(value, buffer_callback=buffers.append))
    return [np.frombuffer(part.raw(), np.uint8) for part in (head, *buffers)]


def _unpacked(parts: list[np.ndarray]) -> Any:
    head, *buffers = (part.copy() for part in parts)  # they arrive unaligned
    return pickle.loads(head.data, buffers=buffers)


def _on_cluster(client: Any, task: Task[Result], shared: Any, jobs: Sequence[Any]) -> Iterator[Any]:
    # As a task's result, unlike scattered data, it can be made again when a worker is lost.
    # Each worker fetches it once.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        data = client.submit(_Parcel.arrive, _Parcel(shared), pure=False)
    yield from _in_order(
        lambda job: client.submit(_Parcel.run, data, task, _Parcel(job), pure=False),
        jobs,
        n_workers(None),
        lambda flying: _unpacked(flying.popleft().result()),
    )
