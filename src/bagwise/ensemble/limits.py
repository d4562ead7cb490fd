"""Limits of size, and whether a job fits in memory."""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from bagwise.errors import BagwiseError
from bagwise.tables.limits import MAX_CLASSES, MAX_ROWS

LIMITS = {"rows": MAX_ROWS, "columns": 100_000, "classes": MAX_CLASSES, "members": 100_000}
_FIXES = {
    "rows": "Fit on a sample of them.",
    "columns": "Leave some out.",
    "classes": "If the target is a quantity, use a regressor (task: regression).",
    "members": "Lower n_estimators.",
}
_TARGET_SCALE = 1e60  # the variance of a squared error takes a fourth power
_ALWAYS_FITS = 64 * 2**20


def check_size(**sizes: int) -> None:
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise BagwiseError(
                f"{size:,} {name} is over the limit of {LIMITS[name]:,}. {_FIXES[name]}"
            )


def check_target_scale(target: np.ndarray) -> None:
    low, high = target.min(), target.max()
    if max(-low, high) > _TARGET_SCALE or 0 < high - low < 1 / _TARGET_SCALE:
        raise BagwiseError(
            f"The target runs from {low:g} to {high:g}, too large or too close together to "
            "square. Use other units, or its logarithm."
        )


def check_memory(needed: float, what: str, fix: str) -> None:
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise BagwiseError(
            f"{what} would need about {needed / 2**30:.1f} GiB of memory and "
            f"{free / 2**30:.1f} GiB is free. {fix}"
        )


def check_members_fit(bytes_each: float, n_members: int) -> None:
    """Judge the whole ensemble by its first members."""
    needed = 1.6 * bytes_each * n_members  # loading it again takes this much
    if needed > _ALWAYS_FITS:
        share = max(free_memory() / needed / 2, 1e-4)
        check_memory(
            needed,
            f"{n_members:,} members",
            f"Use n_estimators={max(int(share * n_members), 1)}, or smaller members: "
            f"max_samples={share:.2g} or min_samples_leaf={int(2 / share) + 1}.",
        )


def free_memory() -> int:
    """Bytes left under the machine's, the container's and the process's limits."""
    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no such file, or "max"
        room.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if sys.platform == "linux":
        cap = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    return max(min(room), 0)
