"""Say which model is being worked on, and put its name on whatever goes wrong."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from bagwise.errors import BagwiseError


@contextmanager
def working_on(name: str, doing: str) -> Iterator[None]:
    """Members tend to share a warning, such as slow convergence, so each is printed once."""
    print(f"{name}: {doing}", flush=True)
    start = time.monotonic()
    with warnings.catch_warnings(record=True) as caught, _quiet_workers(), naming(name):
        yield
    for message in dict.fromkeys(str(warning.message).partition("\n")[0] for warning in caught):
        print(f"{name}: warning: {message}", flush=True)
    if (seconds := time.monotonic() - start) > 5:
        print(f"{name}: took {seconds:.0f} s", flush=True)


@contextmanager
def _quiet_workers() -> Iterator[None]:
    """Worker processes would repeat the warnings of the first member, which is fitted here."""
    chosen = "PYTHONWARNINGS" in os.environ
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    try:
        yield
    finally:
        if not chosen:
            del os.environ["PYTHONWARNINGS"]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Learners refuse options that do not suit the data with a ValueError."""
    try:
        yield
    except ValueError as error:
        raise BagwiseError(f"models.{name}: {error}") from error
