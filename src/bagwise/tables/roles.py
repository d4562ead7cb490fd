"""Which columns are inputs, and why the others are left out."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bagwise.tables import levels, names
from bagwise.tables.cells import has_fractions
from bagwise.tables.columns import Column

ROW_NUMBER_NAME = re.compile(r"unnamed: \d+|row[ _]?(id|no|num|number|names?)|序号|行号")
ID_NAME = re.compile(r"(^|[\W_])(id|uuid|guid)$|^id[\W_]|编号$")
WEAK_ID_NAME = re.compile(r"(^|[\W_])(no|nr|num|number|key|index|idx|row)\.?$|^#$|^column_1$")


def left_out(
    columns: Mapping[str, Column],
    rows: np.ndarray,
    chosen: Sequence[str] | None,
    exclude: Sequence[str],
    keep: Sequence[str],
    group: str | None,
) -> dict[str, str]:
    """The reason for each column that is not an input. What params name is never overruled."""
    present = list(columns)
    wanted = set(names.find(chosen or [], present, "data.columns"))
    wanted |= set(names.find(keep, present, "data.keep"))
    unwanted = set(names.find(exclude, present, "data.exclude"))
    reasons = {}
    for name, column in columns.items():
        if name in unwanted:
            reasons[name] = "in data.exclude"
        elif name == group and name not in wanted:
            reasons[name] = "in data.groups"
        elif name not in wanted:
            reasons[name] = _useless(column, rows) if chosen is None else "not in data.columns"
    return {name: reason for name, reason in reasons.items() if reason}


def varies(values: np.ndarray) -> bool:
    """Whether two rows differ; a gap differs from a value."""
    gaps = np.isnan(values)
    return bool(not gaps.all() and (gaps.any() or values.min() < values.max()))


def _useless(column: Column, rows: np.ndarray) -> str:
    kept = column.numbers()[rows]
    if not column.problem and not varies(kept):
        return "empty" if np.isnan(kept).all() else "constant"
    name = names.words(column.name)
    if ROW_NUMBER_NAME.fullmatch(name):
        return "row number"
    if isinstance(column.values, pd.Categorical):
        return _useless_text(column.values)
    if column.kind == "number" and not has_fractions(column.values):
        return _useless_integers(column.values[~np.isnan(column.values)], name)
    return ""


def _useless_text(values: pd.Categorical) -> str:
    words = np.mean(values.categories[:1000].str.count(" ") + 1)
    if levels.mostly_distinct(values):
        return "free text" if words >= 2 else "identifier"
    return "free text" if words >= 8 and len(values.categories) > 50 else ""


def _useless_integers(values: np.ndarray, name: str) -> str:
    """Numbers that count or name the rows. Judged on all rows, since filters break a count."""
    if len(values) < 10 or re.search("year|年", name):
        return ""
    fills_range = np.ptp(values) < len(values) <= 1.1 * (np.ptp(values) + 1)
    counts = fills_range and (values.min() in (0, 1) or len(values) >= 100)
    if not (counts or ID_NAME.search(name) or WEAK_ID_NAME.search(name)):
        return ""
    distinct = len(pd.unique(values)) / len(values)
    if counts and distinct > 0.9:
        return "row number"
    if ID_NAME.search(name):
        return "identifier" if distinct > 0.5 else ""
    rising = (np.diff(values) > 0).all()
    is_unique = distinct == 1 and (rising or (len(values) >= 100 and name != "column_1"))
    return "identifier" if is_unique else ""
