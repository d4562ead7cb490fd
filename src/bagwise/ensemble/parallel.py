"""Run jobs on threads, processes or a Dask cluster, and yield their results in order."""

import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import joblib

Result = TypeVar("Result")
Task = Callable[[Any, Any], Result]  # task(shared, job)

_ROWS_PER_JOB = 200_000  # members x rows: enough to hide Python's overhead, a few milliseconds
_ROWS_PER_BLOCK = 2**14
_WORTH_PROCESSES = 3.0  # seconds of work; starting them takes about half of that
_PROGRESS_EVERY = 5.0  # seconds

_cores = cache(joblib.cpu_count)


def n_threads(n_jobs: int | None) -> int:
    """None means what `joblib.parallel_config` says, or else all cores; -1 also means all."""
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or -1
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


def stretches(stop: int, length: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]


def member_batches(start: int, stop: int, n_rows: int, n_jobs: int | None) -> list[slice]:
    """Members start:stop, each as costly as a tree on n_rows, in batches that change no result."""
    even_share = -(-(stop - start) // n_threads(n_jobs))
    rows_per_job = _ROWS_PER_JOB * (10 if _cluster() else 1)
    return stretches(stop, max(min(rows_per_job // n_rows, even_share), 1), start)


def row_blocks(n_rows: int, fewest: int, n_jobs: int | None) -> list[slice]:
    """Blocks that share out evenly among the threads, and are small enough to stay in cache."""
    if n_rows <= fewest:
        return [slice(0, n_rows)]
    workers = n_threads(n_jobs)
    n_blocks = workers * -(-n_rows // (workers * _ROWS_PER_BLOCK))
    return stretches(n_rows, max(-(-n_rows // n_blocks), fewest, 1))


def on_threads(
    task: Task[Result], shared: Any, jobs: Sequence[Any], n_jobs: int | None
) -> Iterator[Result]:
    workers = min(n_threads(n_jobs), len(jobs)) if len(jobs) > 1 else 1
    if workers == 1:
        yield from (task(shared, job) for job in jobs)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(lambda job: pool.submit(task, shared, job), jobs, workers)


def spread(
    task: Task[Result], shared: Any, jobs: Sequence[Any], n_jobs: int | None, holds_gil: bool
) -> Iterator[Result]:
    """Like `on_threads`, but on the cluster if joblib's backend is Dask."""
    if client := _cluster():
        yield from _on_cluster(client, task, shared, jobs)
    elif holds_gil and len(jobs) > 1 and n_threads(n_jobs) > 1:
        yield from _on_processes(task, shared, jobs, n_jobs)
    else:
        yield from on_threads(task, shared, jobs, n_jobs)


def with_progress(results: Iterator[Result], n: int, label: str, verbose: int) -> Iterator[Result]:
    reported = time.monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if verbose and done < n and time.monotonic() - reported > _PROGRESS_EVERY:
            print(f"  {label}: {done / n:.0%}", file=sys.stderr)
            reported = time.monotonic()


def _in_order(submit: Callable[[Any], Any], jobs: Sequence[Any], workers: int) -> Iterator[Any]:
    """Few jobs are in flight, so results do not pile up and Ctrl-C has little to wait for."""
    flying: deque[Any] = deque()
    try:
        for job in jobs:
            flying.append(submit(job))
            if len(flying) > 3 * workers:
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()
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


def _cluster() -> Any:
    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


class _Parcel:
    """Hides a value from Dask, which would take tuples apart and look for keys in them."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def arrive(self) -> "_Parcel":
        return self

    def run(self, task: Task[Result], job: "_Parcel") -> Result:
        return task(self.value, job.value)


def _on_cluster(client: Any, task: Task[Result], shared: Any, jobs: Sequence[Any]) -> Iterator[Any]:
    # As a task's result, unlike scattered data, it can be made again when a worker is lost.
    # Each worker fetches it once.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        data = client.submit(_Parcel.arrive, _Parcel(shared), pure=False)
    yield from _in_order(
        lambda job: client.submit(_Parcel.run, data, task, _Parcel(job), pure=False),
        jobs,
        max(sum(client.nthreads().values()), 1),
    )
