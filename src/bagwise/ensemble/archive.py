"""The container of a saved model: a zip file whose bytes depend only on its content."""

import hashlib
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from bagwise.ensemble.parallel import on_threads
from bagwise.errors import BagwiseError

FORMAT = 1
_MANIFEST, _DIGEST = "manifest.json", "sha256"
_CHUNK = 2**24  # bytes: large arrays are never copied whole
_WORTH_DEFLATING = 2**18  # bytes: past this it would take longer than the rest of saving


def write_archive(path: Path, manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Each array is an entry of raw little-endian bytes. The file appears whole or not at all."""
    layout = {
        name: [array.dtype.newbyteorder("<").str, array.shape] for name, array in arrays.items()
    }
    text = json.dumps({"format": FORMAT, **manifest, "arrays": layout}).encode()
    digest = hashlib.sha256(text)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
            for name, array in arrays.items():
                info = zipfile.ZipInfo(name)
                info.compress_type = zipfile.ZIP_DEFLATED * (array.nbytes < _WORTH_DEFLATING)
                with archive.open(info, "w", force_zip64=True) as entry:
                    for part in np.array_split(array, 1 + array.nbytes // _CHUNK):
                        data = part.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
                        _side_by_side(partial(entry.write, data), partial(digest.update, data))
            archive.writestr(zipfile.ZipInfo(_DIGEST), digest.hexdigest())
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        text = archive.read(_MANIFEST)
        manifest, digest, arrays = json.loads(text), hashlib.sha256(text), {}
        if manifest["format"] > FORMAT:
            raise BagwiseError(
                f"{path} has format {manifest['format']} and this bagwise reads up to format "
                f"{FORMAT}. Upgrade bagwise."
            )
        for name, (dtype, shape) in manifest["arrays"].items():
            data = np.empty(archive.getinfo(name).file_size, np.uint8)
            with archive.open(name) as entry:
                _read_hashed(entry, data, digest.update)
            arrays[name] = data.view(np.dtype(dtype)).reshape(shape)  # a view cannot hold objects
        require(archive.read(_DIGEST).decode() == digest.hexdigest(), "its checksum does not match")
    return manifest, arrays


def _read_hashed(entry: IO[bytes], data: np.ndarray, add_to_hash: Callable[[Any], None]) -> None:
    """Each chunk is hashed while the next is read."""

    def read(start: int) -> None:
        data[start : start + _CHUNK] = np.frombuffer(entry.read(_CHUNK), np.uint8)

    read(0)
    for start in range(0, len(data), _CHUNK):
        chunk = data[start : start + _CHUNK]
        _side_by_side(partial(read, start + _CHUNK), partial(add_to_hash, chunk))


def _side_by_side(*works: Callable[[], Any]) -> None:
    list(on_threads(lambda _, work: work(), None, works, n_jobs=None))


def require(condition: Any, failure: str) -> None:
    if not condition:
        raise ValueError(failure)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise BagwiseError(f"There is no model file at {path}.")
    try:
        yield
    except (BagwiseError, MemoryError, PermissionError):
        raise
    except Exception as error:  # damaged bytes can trip any parser in any way
        raise BagwiseError(
            f"{path} is damaged or is not a bagwise model ({error}). Restore it or fit again."
        ) from None
