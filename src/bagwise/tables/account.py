"""Describe a prepared table: a summary of each column, and the account that prepare prints."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bagwise.tables import dates, levels, names
from bagwise.tables.columns import Column
from bagwise.tables.summary import ColumnSummary, DataSummary

SHOWN_LEVELS = 5
SHOWN_COLUMNS = 60


def summarize(column: Column, rows: np.ndarray, **role: Any) -> ColumnSummary:
    values = column.values[rows]
    missing = int(pd.isna(values).sum())
    summary = ColumnSummary(name=column.name, kind=column.kind, missing=missing, **role)
    if isinstance(values, pd.Categorical):
        counts = levels.counts(values)
        summary.n_levels = int(np.count_nonzero(counts))
        common = np.argsort(-counts, kind="stable")[: min(SHOWN_LEVELS, summary.n_levels)]
        summary.levels = [_short(level, 40) for level in values.categories[common]]
    elif missing < len(values) and not column.problem:
        ends = np.array([np.nanmin(values), np.nanmax(values)])
        if column.kind == "date":
            summary.low, summary.high = map(str, dates.stamps(ends).astype("datetime64[D]"))
        else:
            summary.low, summary.high = (f"{end:.8g}" for end in ends)
    return summary


def column_table(summary: DataSummary) -> str:
    """How each column was read. A wide table shows its first inputs and every other column."""
    lines = [("column", "kind", "use", "missing", "values")]
    for j, column in enumerate(summary.columns):
        if j < SHOWN_COLUMNS or column.role != "input":
            use = f"left out: {column.reason}" if column.reason else column.role
            name, values = _short(column.name, 32), _short(column.values, 48)
            lines.append((name, column.kind, use, f"{column.missing:,}", values))
    hidden = len(summary.columns) + 1 - len(lines)
    return _aligned(lines) + (f"\n  and {names.counted(hidden, 'more input')}" if hidden else "")


def account(summary: DataSummary) -> str:
    """What was read, what each step dropped, and what follows for the study."""
    read, *steps = summary.steps
    lines = [f"{summary.file}: {read.rows:,} rows, {len(summary.columns):,} columns"]
    steps = [step for step in steps if step.dropped or step.name != "no target"]
    if steps:
        lines.append(_aligned([(s.name, f"{s.dropped:,} out", f"{s.rows:,} left") for s in steps]))
    classes = f", {len(summary.class_counts)} classes" if summary.class_counts else ""
    origin = " (inferred; data.task overrides)" if summary.task_inferred else ""
    lines.append(f"Target {summary.target!r}: {summary.task}{classes}{origin}.")
    inputs = sum(len(column.inputs) for column in summary.columns)
    tested = f", testing on {summary.n_test:,}" if summary.n_test else ""
    lines.append(f"Training on {summary.n_train:,} rows{tested}; {names.counted(inputs, 'input')}.")
    by_default: dict[str, list[str]] = {}
    for column in summary.columns:
        if column.reason and "data." not in column.reason:
            by_default.setdefault(column.reason, []).append(column.name)
    if by_default:
        kinds = "; ".join(f"{names.listing(found)} ({why})" for why, found in by_default.items())
        lines.append(f"Left out {kinds}. data.keep brings a column back.")
    if summary.grouping == "repeats":
        lines.append(
            f"{summary.repeated_rows:,} rows repeat an earlier one, so copies stay together in "
            "every bag and split (data.repeats)."
        )
    elif summary.grouping == "column":
        lines.append(f"{summary.n_groups:,} groups by {summary.group_column!r} stay together.")
    if summary.time_columns:
        aim = "so the last fifth picks" if summary.forecast else "but the last fifth does not pick"
        lines.append(
            f"Rows are in time order by {names.listing(summary.time_columns)}, {aim} the best "
            "model (data.forecast)."
        )
    return "\n".join(lines + summary.notes)


def _short(text: str, most: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."


def _aligned(lines: Sequence[Sequence[str]]) -> str:
    def width(text: str) -> int:
        return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)

    def padded(line: Sequence[str]) -> str:
        return "".join(f"  {c}{' ' * (w - width(c))}" for c, w in zip(line, widths, strict=True))

    widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
    return "\n".join(padded(line).rstrip() for line in lines)
