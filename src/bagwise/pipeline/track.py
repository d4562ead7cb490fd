"""The track stage: bring MLflow up to date. It runs every time, so with no change it is quick."""

import hashlib
import os

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths
from bagwise.pipeline.params import Params
from bagwise.pipeline.runner import importing
from bagwise.pipeline.tracking import local
from bagwise.pipeline.tracking.store import Store


def run(params: Params) -> None:
    store = Store.current()
    seen = store.beside("seen")
    if store.file and seen.exists() and seen.read_bytes() == _state(store, params):
        print("MLflow is up to date.")
        return
    try:
        with importing(), store.connect() as client:
            from bagwise.pipeline.tracking import runs

            runs.update(client, store, params)
            if store.file:
                seen.write_bytes(_state(store, params))
    except BagwiseError as error:
        raise BagwiseError(
            f"{error}\nThe models and reports are kept. The next `dvc repro` logs what is missing."
        ) from None


def _state(store: Store, params: Params) -> bytes:
    """Changes whenever the results or the SQLite store may have. It reads no file's content."""
    assert store.file
    results = [p for top in (paths.PREPARED, paths.MODELS, paths.REPORTS) for p in top.rglob("*")]
    stats = [
        (str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns)
        for path in [store.file, local.artifacts_of(store.file), *sorted(results)]
        if path.exists() and (stat := path.stat())
    ]
    state = stats, params.track.experiment, os.environ.get("DVC_EXP_NAME")
    return hashlib.sha256(repr(state).encode()).hexdigest().encode()
