"""The column to predict: which one, which task, and whether it can be learned at all."""

import numpy as np
import pandas as pd

from bagwise.errors import BagwiseError
from bagwise.tables import limits, names
from bagwise.tables.cells import Cells, has_fractions
from bagwise.tables.columns import Column
from bagwise.tables.summary import Task

MOST_NUMBERED_CLASSES = 10


def find_target(cells: Cells, target: int | str) -> str:
    """The column with this name, else the one at this position."""
    text = str(target)
    position = int(text) if text.removeprefix("-").isdecimal() else 0
    if 0 < abs(position) <= len(cells.names) and not names.match([text], cells.names):
        return cells.names[position - (position > 0)]
    (name,) = names.find([text], cells.names, "data.target")
    if name in cells.repeated_names:
        raise BagwiseError(
            f"Several columns of {cells.source} are called {name!r}. Rename or remove the others, "
            "or give data.target as a position."
        )
    return name


def infer_task(target: Column, rows: np.ndarray) -> Task:
    """Text, two values, or a few whole numbers that each recur, are classes."""
    if target.kind == "category":
        return "classification"
    seen = pd.unique(target.values[rows])
    few = len(seen) <= min(MOST_NUMBERED_CLASSES, len(rows) / 3) and not has_fractions(seen)
    return "classification" if few or len(seen) == 2 else "regression"


def target_values(target: Column, rows: np.ndarray, task: Task) -> pd.Series:
    """Amounts as float64; classes as int64 if they are whole numbers, else as text."""
    if target.kind == "date" or (target.kind == "category" and task == "regression"):
        held = "dates" if target.kind == "date" else "text"
        raise BagwiseError(
            f"The target {target.name!r} holds {held}, which {task} cannot predict. Choose "
            "another data.target or data.task, or set its kind in data.types."
        )
    y = pd.Series(target.values[rows], name=target.name)
    if task == "regression":
        return y
    if target.kind == "category":
        return y.astype("str")
    if has_fractions(target.values) or (np.abs(target.values) > 2**53).any():
        return y.astype("str").str.removesuffix(".0")
    return y.astype("int64")


def known_classes(y: pd.Series, known: pd.Series, source: str, notes: list[str]) -> pd.Series:
    """Test labels in the type of the training labels. Most must be classes of training."""
    y = y if known.dtype == "int64" else y.astype("str")
    new = y[~y.isin(known.unique())]
    listed = names.listing(new.unique().tolist(), 5)
    if len(new) > len(y) / 2:
        raise BagwiseError(
            f"{source} has the classes {listed}, but training has "
            f"{names.listing(known.unique().tolist(), 5)}. Spell them alike in both files."
        )
    if len(new):
        notes.append(
            f"Classes that training lacks ({listed}) count as errors in {len(new):,} rows."
        )
    return y


def check_learnable(y: pd.Series, task: Task, numeric: bool) -> None:
    distinct = y.nunique() if task == "classification" else 1 + (y.min() < y.max())
    if distinct < 2:
        raise BagwiseError(
            f"The target {y.name!r} is {y.tolist()[0]!r} in every training row, so there is "
            "nothing to learn. Check data.target, data.missing and data.filters."
        )
    if task == "classification" and distinct > min(limits.MAX_CLASSES, max(20, len(y) / 2)):
        fix = (
            "They are numbers: set data.task to regression."
            if numeric
            else "If they are amounts, set data.types to number for it to find the cells that are "
            "not; otherwise check data.target, or merge rare classes."
        )
        raise BagwiseError(
            f"The target {y.name!r} has {distinct:,} different values in {len(y):,} rows, too "
            f"many to be classes (the limit is {limits.MAX_CLASSES:,}, with two rows each on "
            f"average). {fix}"
        )
