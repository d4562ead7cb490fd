"""Rows that belong together: groups named by a column, and more copies than chance explains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bagwise.errors import BagwiseError
from bagwise.tables.cells import has_fractions
from bagwise.tables.columns import Column

FEW_PATTERNS = 50


class Repeats(NamedTuple):
    groups: np.ndarray  # (n,) equal for equal rows
    rows: int  # rows equal to an earlier one
    beyond_chance: bool


def find_repeats(columns: Sequence[np.ndarray]) -> Repeats:
    """Compare whole rows of float64 columns, by a 64-bit sum of their cells' hashes."""
    total = np.zeros(len(columns[0]), np.uint64)
    for j, column in enumerate(columns):
        total += _hashes(column, j)
    groups, patterns = pd.factorize(total)
    count = len(total) - len(patterns)

    beyond = _exceeds(count, 0) and _exceeds(
        int((np.bincount(groups) > 1).sum()), _by_neighbours(columns, total)
    )
    if beyond and not any(map(has_fractions, columns)):
        beyond = len(patterns) >= FEW_PATTERNS and _exceeds(count, _if_independent(columns))
    return Repeats(groups.astype(np.int64), count, beyond)


def group_labels(column: Column, rows: np.ndarray, copies: np.ndarray | None) -> np.ndarray:
    """Groups by a column. A row with a gap stands alone; groups that share a copy become one."""
    values = column.checked().numbers()[rows]
    if (np.abs(values) >= 2**53).any():
        raise BagwiseError(
            f"The numbers in {column.name!r} are too long to tell apart. Set data.types to "
            f"{{{column.name!r}: category}}."
        )
    labels = pd.factorize(values)[0]
    labels = np.where(labels < 0, len(rows) + np.arange(len(rows)), labels)
    if copies is not None:
        from scipy.sparse import coo_array, csgraph

        links = coo_array(
            (np.ones(len(rows)), (labels, 2 * len(rows) + copies)), (3 * len(rows),) * 2
        )
        labels = csgraph.connected_components(links, directed=False)[1][labels]
    return pd.factorize(labels)[0].astype(np.int64)


def _exceeds(count: int, chance: float) -> bool:
    return bool(count > 1.5 * chance + 3 * np.sqrt(chance) + 2)


def _if_independent(columns: Sequence[np.ndarray]) -> int:
    """How many rows still repeat once each column is shuffled on its own."""
    rng = np.random.default_rng(0)
    total = np.zeros(len(columns[0]), np.uint64)
    for j, column in enumerate(columns):
        total += rng.permutation(_hashes(column, j))
    return len(total) - len(pd.unique(total))


def _by_neighbours(columns: Sequence[np.ndarray], total: np.ndarray) -> float:
    """How many distinct rows to expect twice, from their neighbours that differ in one column.

    Rows that meet by chance also miss each other narrowly, while copies do not: for each row
    that differs from this one just in column j, about p / (1 - p) agree there too, p being the
    chance that two of the column's cells are equal. This holds for related columns as well.
    """
    first = np.unique(total, return_index=True)[1]
    twins = np.zeros(len(first))
    for j, column in enumerate(columns):
        hashes = _hashes(column[first], j)
        if (near := _others_equal(total[first] - hashes)).any():
            p = min(_others_equal(hashes).mean() / (len(first) - 1), 0.5)
            twins += near * p / (1 - p)
    return float(-np.expm1(-twins).sum())


def _others_equal(hashes: np.ndarray) -> np.ndarray:
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes] - 1


def _hashes(column: np.ndarray, j: int) -> np.ndarray:
    bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # one NaN, one zero
    return pd.util.hash_array(bits + np.uint64((j + 1) * 0x9E3779B97F4A7C15 % 2**64))
