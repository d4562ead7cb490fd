"""Check what users pass to an estimator, once, at the edge."""

import hashlib
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from bagwise.ensemble.batches import even_stretches
from bagwise.ensemble.limits import check_memory, check_size
from bagwise.ensemble.parallel import on_threads
from bagwise.errors import BagwiseError
from bagwise.tables.schema import Schema
from bagwise.trees.nodes import Cells
from bagwise.trees.ranks import survey

_CELLS_WORTH_A_THREAD = 2**17


def as_table(X: Any, schema: Schema | None = None) -> pd.DataFrame | np.ndarray:
    """A DataFrame, or else a contiguous float64 matrix, with at least one row and column."""
    is_matrix = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.flags.forc
    if is_matrix and X.size and not (schema and schema.levels):
        return X
    if sparse.issparse(X):
        check_memory(8.0 * math.prod(X.shape), "X as a dense table", "Use fewer rows or columns.")
        X = X.toarray()
    if schema and schema.levels and not isinstance(X, pd.DataFrame):
        X = check_array(X, dtype=object, ensure_all_finite=False)
        return pd.DataFrame(X, columns=schema.names) if X.shape[1] == schema.n_columns else X
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise BagwiseError(f"X has shape {X.shape}. It needs at least one row and one column.")
        return X
    X = check_array(X, dtype=np.float64, ensure_all_finite=False)
    return X if X.flags.forc else np.ascontiguousarray(X)


def as_column(y: Any, warn: bool = False) -> np.ndarray:
    return y if _is_numeric_array(y) and y.ndim == 1 else column_or_1d(y, warn=warn)


def _is_numeric_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biuf"


def encode(X: Any, schema: Schema, owner: str) -> np.ndarray:
    table = as_table(X, schema)
    is_frame = isinstance(table, pd.DataFrame)
    if table.shape[1] != schema.n_columns and not (is_frame and schema.names):
        raise BagwiseError(
            f"X has {table.shape[1]} features, but {owner} is expecting "
            f"{schema.n_columns} features as input."
        )
    return schema.encode(table) if is_frame else table


def needs_only_a_cast(X: Any, schema: Schema) -> bool:
    """Whether `encode` would return the same numbers, as float64."""
    if schema.levels or not _is_numeric_array(X):
        return False
    return X.shape[1:] == (schema.n_columns,) and len(X) > 0


def learn_schema(table: pd.DataFrame | np.ndarray) -> Schema:
    check_size(rows=table.shape[0], columns=table.shape[1])
    return Schema.learn(table)


def fingerprint(X: np.ndarray, target: np.ndarray, schema: Schema, n_jobs: int | None) -> str:
    """A digest of the training data, which must be free of infinities."""

    def survey_rows(cells: Cells, rows: slice) -> tuple[Any, bool]:
        return survey(cells, cells.flat.view(np.uint64), X.shape[1], rows.start, rows.stop)

    jobs = even_stretches(len(X), max(_CELLS_WORTH_A_THREAD // X.shape[1], 64), len(X), n_jobs)
    checksums, infinite = zip(*on_threads(survey_rows, Cells.of(X), jobs, n_jobs), strict=True)
    if any(infinite):
        row, column = np.argwhere(np.isinf(X))[0]
        raise BagwiseError(
            f"X holds infinity in row {row} of column {schema.labels[column]!r}. "
            "Replace it with a number, or with NaN for a gap."
        )
    digest = hashlib.sha256(target.data)
    digest.update(str(sum(map(int, checksums)) % 2**64).encode())
    return digest.hexdigest()[:32]
