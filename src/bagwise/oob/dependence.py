"""Partial dependence: how the mean prediction moves as one input is set to each of its values."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bagwise.ensemble.inputs import as_table
from bagwise.errors import BagwiseError
from bagwise.oob.holdout import sample_rows
from bagwise.tables.schema import is_quantity

TAIL = 0.025  # the share of extreme values left off each end of a numeric grid


def partial_dependence(
    model: Any,
    X: Any,
    column: str | int,
    points: int = 20,
    max_rows: int = 200,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """The mean prediction over a sample of `X`, with `column` set to each of up to `points` values.

    Indexed by value: quantiles of a number or date, or the commonest levels of a category. It has
    one column, `prediction`, for regression, and one column of shares per class otherwise.
    """
    table = pd.DataFrame(as_table(X) if sparse.issparse(X) else X)
    if column not in table.columns:
        raise BagwiseError(f"X has no column {column!r}.")
    if points < 1 or max_rows < 1:
        raise BagwiseError("points and max_rows must be at least 1.")
    values = _grid(table[column].dropna().infer_objects(), points)
    sample = sample_rows(len(table), max_rows, random_state)
    outputs = list(getattr(model, "classes_", ["prediction"]))
    means = np.empty((0, len(outputs)))
    if len(values):
        stacked = table.iloc[np.tile(sample, len(values))].reset_index(drop=True)
        stacked[column] = values.repeat(len(sample))
        votes = model.votes(stacked if isinstance(X, pd.DataFrame) else stacked.to_numpy())
        means = votes.mean.reshape(len(values), len(sample), -1).mean(axis=1)
    return pd.DataFrame(means, index=values.rename(column), columns=outputs)


def _grid(values: pd.Series, points: int) -> pd.Index:
    if not is_quantity(values):
        counts = values.value_counts()
        return counts[counts > 0].index[:points]
    if values.nunique() > max(points, 2):
        values = values.quantile(np.linspace(TAIL, 1 - TAIL, points), "nearest")
    return pd.Index(values).unique().sort_values()[:points]
