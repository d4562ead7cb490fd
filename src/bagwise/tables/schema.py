"""A model's columns: their names, which are categories, and the levels seen in training."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bagwise.errors import BagwiseError

Column: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

_NUMBERS = {"empty", "integer", "floating", "mixed-integer-float", "decimal", "boolean"}
_TIMES = {"date", "datetime", "datetime64", "timedelta", "timedelta64", "period"}


@dataclass(frozen=True)
class Schema:
    """Turns tables into float64 matrices. A level's code counts from 1; 0 is a gap or unseen."""

    n_columns: int
    names: list[Hashable] | None  # None for an array
    levels: dict[int, list[Any]]  # of each category column, in the order met

    @classmethod
    def learn(cls, table: pd.DataFrame | np.ndarray) -> Self:
        if not isinstance(table, pd.DataFrame):
            return cls(table.shape[1], None, {})
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()].unique().tolist()
            raise BagwiseError(f"Column names {repeated} are used twice. Give each its own name.")
        levels = {
            j: _levels_met(column)
            for j, column in enumerate(() if _only_numbers(table) else _columns(table))
            if not is_quantity(column)
        }
        return cls(table.shape[1], [_plain(name) for name in table.columns], levels)

    @property
    def labels(self) -> list[Hashable]:
        return self.names or [f"x{j}" for j in range(self.n_columns)]

    @cached_property
    def level_starts(self) -> np.ndarray:
        """Column j's codes, gap included, are level_starts[j]:level_starts[j + 1] of all codes."""
        sizes = np.zeros(self.n_columns + 1, np.intp)
        for j, levels in self.levels.items():
            sizes[j + 1] = len(levels) + 1
        return np.cumsum(sizes)

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """Columns are matched by name, if the model knows names; extra ones are ignored."""
        table = self._select(table)
        if not self.levels and _only_numbers(table):
            matrix = table.to_numpy(np.float64)
            return matrix if matrix.flags.forc else np.asfortranarray(matrix)
        matrix = np.empty(table.shape, order="F")
        for j, (name, column) in enumerate(
            zip(table.columns.tolist(), _columns(table), strict=True)
        ):
            matrix[:, j] = self._codes(j, column) if j in self.levels else _numbers(name, column)
        return matrix

    def decode(self, matrix: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
        """The given columns of an encoded matrix, with their names and levels."""
        frame = pd.DataFrame(matrix[:, columns], columns=[self.labels[j] for j in columns])
        for place, j in enumerate(columns):
            if j in self.levels:
                frame.isetitem(place, pd.Series([np.nan, *self.levels[j]]).array[_whole(matrix, j)])
        return frame

    def _select(self, table: pd.DataFrame) -> pd.DataFrame:
        given = table.columns.tolist()
        if self.names is None or given == self.names:
            return table
        table = table.set_axis([_plain(name) for name in given], axis=1)
        if absent := [name for name in self.names if name not in table.columns]:
            raise BagwiseError(f"The model was fitted with columns {absent}. Add them to X.")
        table = table[self.names]
        if table.shape[1] != self.n_columns:
            raise BagwiseError("X uses one of the model's column names twice. Keep only one.")
        return table

    def _codes(self, j: int, column: Column) -> np.ndarray:
        local_codes, levels = _factorize(column)
        last_levels, codes = self._last_matched.get(j, (None, np.empty(0)))
        if levels is not last_levels:
            found = map(self._code_tables[j].get, _plain_levels(levels), repeat(0))
            codes = np.fromiter(chain(found, [0]), np.float64)
            if isinstance(levels, pd.Index):
                self._last_matched[j] = levels, codes
        return codes.take(local_codes)

    @cached_property
    def _last_matched(self) -> dict[int, tuple[pd.Index, np.ndarray]]:
        """Parts of one table share their categories, which cannot change."""
        return {}

    @cached_property
    def _code_tables(self) -> dict[int, dict[Any, int]]:
        return {
            j: {level: code for code, level in enumerate(levels, 1)}
            for j, levels in self.levels.items()
        }


def _columns(table: pd.DataFrame) -> Iterator[Column]:
    """For reading only. The public ways build a Series each, which triples the cost of encoding."""
    return table._iter_column_arrays()


def _factorize(column: Column) -> tuple[np.ndarray, Column | pd.Index]:
    """Each cell's index among some levels, or -1 for a gap."""
    if isinstance(column, pd.Categorical):
        return column.codes, column.categories
    return pd.factorize(column)


def _plain_levels(levels: Column | pd.Index) -> list[Any]:
    return levels.tolist() if levels.dtype == "str" else [*map(_plain, levels.tolist())]


def _levels_met(column: Column) -> list[Any]:
    codes, levels = _factorize(column)
    plain = _plain_levels(levels)
    return list(dict.fromkeys(plain[code] for code in pd.unique(codes).tolist() if code >= 0))


def _whole(matrix: np.ndarray, j: int) -> np.ndarray:
    return matrix[:, j].astype(np.intp)


def _plain(value: Any) -> Any:
    """A name or level as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | int | float) else str(value)


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _only_numbers(table: pd.DataFrame) -> bool:
    return all(_is_plain_number(dtype) for dtype in set(table.dtypes))


def is_quantity(column: Column | pd.Series) -> bool:
    return column.dtype.kind in "biufmM" or infer_dtype(column) in _NUMBERS | _TIMES


def _numbers(name: Hashable, column: Column) -> np.ndarray:
    if _is_plain_number(column.dtype):
        return column
    try:
        if column.dtype.kind in "mM" or infer_dtype(column) in _TIMES:
            return _seconds(column)
        return pd.Series(column, dtype=column.dtype).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise BagwiseError(
            f"Column {name!r} must hold numbers, as it did in training ({error})."
        ) from None


def _seconds(column: Column) -> np.ndarray:
    """Durations, or dates since 1970 in UTC. A period is its start."""
    import pyarrow as pa

    if infer_dtype(column) == "period":
        column = pd.PeriodIndex(column).start_time
    times = pa.array(column, from_pandas=True).to_numpy(zero_copy_only=False)
    spans = times if times.dtype.kind == "m" else times - np.datetime64(0, "s")
    return pd.TimedeltaIndex(spans).total_seconds().to_numpy()
