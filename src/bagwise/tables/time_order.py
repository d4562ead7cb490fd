"""Notice rows that are in time order, and put them oldest first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.tables import dates, names
from bagwise.tables.columns import Column

CALENDAR = (
    ("year", "yr", "yyyy", "年", "年份"),
    ("month", "mnth", "mo", "mm", "月", "月份"),
    ("day", "dd", "日"),
    ("hour", "hr", "hh", "时", "小时"),
    ("minute",),
)
FORWARD_SHARE = 0.9  # allows late entries, and one series stacked below another


class TimeOrder(NamedTuple):
    columns: list[str]
    rows: np.ndarray  # oldest first
    times: np.ndarray  # the rank in time of each of those rows


def find_time_order(
    columns: Mapping[str, Column],
    rows: np.ndarray,
    named: Sequence[str] | None,
    exclude: Sequence[str],
) -> TimeOrder | None:
    """The order by the `named` columns, or by any that the rows already follow."""
    if named is not None:
        candidates = [names.find(named, list(columns), "data.time")] if named else []
    else:
        unwanted = names.find(exclude, list(columns), "data.exclude")
        readable = {n: c for n, c in columns.items() if not (c.problem and n in unwanted)}
        candidates = list(_candidates(readable))
    for candidate in candidates:
        times = _ranks([_times(columns[name])[rows] for name in candidate])
        steps = np.diff(times[times >= 0])
        forward, back = (steps > 0).sum(), (steps < 0).sum()
        if named or _in_order(max(forward, back), min(forward, back), len(steps)):
            if back > forward:  # newest first, and so also among rows of the same day
                rows, times = rows[::-1], times[::-1]
            order = np.argsort(times, kind="stable")
            return TimeOrder(candidate, rows[order], times[order])
    return None


def _in_order(forward: int, back: int, steps: int) -> bool:
    if not back:
        return forward >= 2 and steps >= 9
    return forward >= 20 and forward >= FORWARD_SHARE * (forward + back)


def _candidates(columns: Mapping[str, Column]) -> Iterator[list[str]]:
    clocks = [name for name, column in columns.items() if column.kind == "clock"]
    for name, column in columns.items():
        if column.kind == "date":
            if clocks and not (column.values % dates.DAY > 0).any():
                yield [name, clocks[0]]
            yield [name]
    by_key = {names.key(name): name for name, column in columns.items() if _is_ordered(column)}
    parts = []
    for spellings in CALENDAR:
        found = [by_key[key] for key in spellings if key in by_key]
        if not found:
            break
        parts.append(found[0])
    for length in range(len(parts), 1, -1):
        yield parts[:length]


def _months(values: pd.Categorical) -> np.ndarray:
    return dates.month_numbers(pa.array(values.categories))


def _is_ordered(column: Column) -> bool:
    return column.kind != "category" or not np.isnan(_months(column.values)).any()


def _times(column: Column) -> np.ndarray:
    if not _is_ordered(column.checked()):
        raise BagwiseError(
            f"data.time names {column.name!r}, which holds text. Name columns of dates or numbers."
        )
    if isinstance(column.values, pd.Categorical):
        return np.append(_months(column.values), np.nan)[column.values.codes]
    return column.values


def _ranks(keys: list[np.ndarray]) -> np.ndarray:
    """Each row's rank by the keys in turn; -1, the oldest, where the first is missing."""
    ranks = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        part = np.unique(np.nan_to_num(key, nan=-np.inf), return_inverse=True)[1]
        ranks = np.unique(ranks * len(part) + part, return_inverse=True)[1]
    return np.where(np.isnan(keys[0]), -1, ranks)
