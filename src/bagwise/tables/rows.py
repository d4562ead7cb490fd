"""Choose rows: those with a target, that pass the filters and, if asked, have no gaps."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.tables import dates, levels, limits, names
from bagwise.tables.columns import Column
from bagwise.tables.numbers import equal_any
from bagwise.tables.options import Filter
from bagwise.tables.summary import Step

BOUNDS = {
    "min": (">=", np.greater_equal),
    "max": ("<=", np.less_equal),
    "above": (">", np.greater),
    "below": ("<", np.less),
}


class Selection:
    """The rows kept so far, and how many each step dropped."""

    def __init__(
        self, source: str, columns: Mapping[str, Column], target: str, filters: Sequence[Filter]
    ) -> None:
        self.source, self.columns = source, columns
        self.kept = np.ones(len(columns[target].values), bool)
        self.steps = [Step(name="read", dropped=0, rows=len(self.kept))]
        self.keep("no target", ~pd.isna(columns[target].checked().values))
        for rule in filters:
            (name,) = names.find([rule.column], list(columns), "data.filters")
            self.keep(*_passing(columns[name].checked(), rule))

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.kept)

    def keep(self, name: str, passing: np.ndarray) -> None:
        self.kept &= passing
        self.record(name, int(self.kept.sum()))

    def record(self, name: str, rows: int) -> None:
        self.steps.append(Step(name=name, dropped=self.steps[-1].rows - rows, rows=rows))

    def drop_incomplete(self, among: Iterable[str]) -> None:
        complete = np.ones_like(self.kept)
        for name in among:
            gaps = pd.isna(self.columns[name].checked().values)
            complete &= ~gaps | gaps.all()  # an empty column would take every row with it
        self.keep("incomplete", complete)

    def require(self, rows: int = limits.MIN_ROWS) -> None:
        if self.steps[-1].rows < rows:
            drops = [f"{step.name}: {step.dropped:,}" for step in self.steps if step.dropped]
            cause = f" once rows are dropped ({'; '.join(drops)})" if drops else ""
            raise BagwiseError(
                f"{self.source} has {names.counted(self.steps[-1].rows, 'row')}{cause}, and needs "
                f"at least {rows}. Add rows{', or drop fewer' if drops else ''}."
            )


def _passing(column: Column, rule: Filter) -> tuple[str, np.ndarray]:
    """The rule in words, and the rows that meet it. A gap meets nothing but none_of."""
    values, passing, words = column.numbers(), np.ones(len(column.values), bool), []
    for key, (sign, compare) in BOUNDS.items():
        if (bound := getattr(rule, key)) is not None:
            if column.kind == "category":
                raise BagwiseError(
                    f"data.filters sets {key} for {column.name!r}, which holds text. Use one_of "
                    "or none_of."
                )
            limit = _as_values(column, [bound])
            on_limit = equal_any(values, limit, column.rounding)
            passing &= compare(np.where(on_limit, limit, values), limit)
            words.append(f"{sign} {str(bound).removesuffix('.0')}")
    for cells, word, invert in (rule.one_of, "in", False), (rule.none_of, "not in", True):
        if cells is not None:
            passing &= equal_any(values, _as_values(column, cells), column.rounding) != invert
            words.append(f"{word} {names.listing(cells, 5)}")
    return f"filter {column.name} {' and '.join(words)}", passing


def _as_values(column: Column, cells: Sequence[object]) -> np.ndarray:
    """Values from params, in the terms of `column.numbers()`."""
    text = pa.array([str(cell) for cell in cells], pa.string())
    if isinstance(column.values, pd.Categorical):
        known = column.values.categories
        given = levels.categorize(text, np.arange(len(text)), [])
        codes = levels.onto(given, known, keep_case=False).codes
        values, wanted = np.where(codes < 0, np.nan, codes), f"one of {names.listing(list(known))}"
    elif column.kind == "date":
        values, wanted = dates.from_params(text), "a date such as '2024-01-31'"
    else:
        values = np.fmax(pd.to_numeric(text.to_pylist(), errors="coerce"), dates.hours(text))
        wanted = "a number"
    if wrong := [cell for cell, value in zip(cells, values, strict=True) if np.isnan(value)]:
        raise BagwiseError(
            f"data.filters compares {column.name!r} with {wrong[0]!r}. Give {wanted}."
        )
    return values
