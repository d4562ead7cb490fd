"""Divide members, rows or columns into jobs. No result depends on how."""

from bagwise.ensemble.parallel import cluster, n_threads, n_workers

_ROWS_PER_JOB = 200_000  # members x rows: enough to hide Python's overhead, a few milliseconds


def stretches(stop: int, length: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]


def tree_batches(start: int, stop: int, n_rows: int, n_jobs: int | None) -> list[slice]:
    """Trees start:stop, each as costly as one on n_rows.

    The last batches shrink, so that the workers finish together.
    """
    workers, batches = n_workers(n_jobs), []
    most = _ROWS_PER_JOB * (10 if cluster() else 1) // n_rows
    fewest = min(most // 4, -(-(stop - start) // workers))
    while start < stop:
        size = max(min((stop - start) // (2 * workers - 1), most), fewest, 1)
        batches.append(slice(start, min(start + size, stop)))
        start += size
    return batches


def learner_batches(start: int, stop: int, n_rows: int, n_jobs: int | None) -> list[slice]:
    """Few batches, since each costs a trip to another process or thread."""
    if n_jobs is None and not cluster():  # `spread` will time the first member alone
        return stretches(stop, 1, start)
    workers, most = n_workers(n_jobs), min(max(10 * _ROWS_PER_JOB // n_rows, 1), 10)
    return stretches(stop, _even_length(stop - start, most, workers), start)


def even_stretches(stop: int, shortest: int, longest: int, n_jobs: int | None) -> list[slice]:
    """Stretches that share out evenly among the threads."""
    if stop <= shortest:
        return [slice(0, stop)]
    return stretches(stop, max(_even_length(stop, longest, n_threads(n_jobs)), shortest))


def _even_length(total: int, longest: int, workers: int) -> int:
    n_rounds = max(-(-total // (workers * max(longest, 1))), 1)
    return max(-(-total // (workers * n_rounds)), 1)
