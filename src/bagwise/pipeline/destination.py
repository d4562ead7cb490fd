"""Refuse a place that cannot be written, before the work that would fill it."""

import os
from pathlib import Path

from bagwise.errors import BagwiseError

LONGEST_NAME = 246  # bytes: the usual 255, less what a partial file's name adds


def checked(path: Path, option: str, *, is_folder: bool) -> Path:
    """Where the path leads. Missing folders are fine, as the writer makes them."""
    real = Path(os.path.realpath(path))  # `new/../mine` is `mine` as soon as `new` is made
    problem = _problem(path, is_folder) or _problem(real, is_folder)
    if problem:
        kind = "folder" if is_folder else "file"
        raise BagwiseError(f"{problem} Nothing was changed. Name another {kind} with {option}.")
    return real


def _problem(path: Path, is_folder: bool) -> str | None:
    if not is_folder and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        return f"{path} is a folder, not a file such as {path / 'predictions.csv'}."
    folders = [path, *path.parents] if is_folder else path.parents
    nearest = next(filter(os.path.lexists, folders))
    if not os.path.exists(nearest):  # noqa: PTH110
        return f"{nearest} is a link that leads nowhere."
    if not nearest.is_dir():
        return f"{nearest} is a file, not a folder."
    if not os.access(nearest, os.W_OK | os.X_OK):
        return f"You may not write in {nearest.absolute()}."
    if any(len(os.fsencode(name)) > LONGEST_NAME for name in path.relative_to(nearest).parts):
        return f"A name in {path} is too long."
    return None
