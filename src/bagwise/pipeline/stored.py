"""Write and read the stages' results. Imports nothing heavy."""

import shutil
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths
from bagwise.report.results import Evaluation, Explanation

Stored = TypeVar("Stored", bound=BaseModel)


def load_evaluation() -> Evaluation:
    return read(Evaluation, paths.EVALUATION)


def load_explanation() -> Explanation:
    return read(Explanation, paths.EXPLANATION)


def read(kind: type[Stored], path: Path) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise BagwiseError(
            f"{path} is missing, incomplete or from another version of bagwise. "
            "Run `dvc repro` in the project's folder."
        ) from error


def write(path: Path, content: str | BaseModel) -> None:
    """Write UTF-8 text, or a result as JSON; `read` refuses JSON that was cut short."""
    text = content if isinstance(content, str) else content.model_dump_json() + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")


def empty_folder(path: Path) -> None:
    """Start an output folder afresh, so a removed model leaves nothing behind."""
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
