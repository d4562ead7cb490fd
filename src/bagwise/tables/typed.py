"""Parquet files and DataFrames, whose columns come with names and types."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.tables import layout, limits
from bagwise.tables.cells import Cells


def read_parquet(path: Path) -> Cells:
    import pyarrow.parquet

    try:
        with path.open("rb") as source:
            file = pyarrow.parquet.ParquetFile(source)
            limits.check_shape(path.name, file.metadata.num_rows, len(file.schema_arrow))
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise BagwiseError(f"{path.name} is damaged ({error}). Export it again.") from None
    if not len(table):
        raise BagwiseError(f"{path.name} has no rows. Export it again.")
    index = [name for name in table.column_names if name.startswith("__index_level_")]
    kept = table.drop_columns(index)
    cells = _typed_cells(path.name, kept.columns, kept.column_names, len(table))
    if not all(pa.types.is_integer(table[name].type) for name in index):
        cells.notes.append("Skipped the nameless pandas index; save it with a name to read it.")
    return cells


def frame_cells(frame: pd.DataFrame) -> Cells:
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.chunked_array(pa.array(series)))
        except (pa.ArrowException, OverflowError):  # cells of several types
            columns.append(pa.chunked_array(pa.array(series.astype("str"))))
    return _typed_cells("the table", columns, list(frame.columns), len(frame))


def _typed_cells(source: str, columns: list[pa.ChunkedArray], header: list, rows: int) -> Cells:
    cells = Cells(source, [_simple(column) for column in columns], np.arange(1, rows + 1))
    layout.name_columns(cells, header)
    return cells


def _simple(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as numbers, times or plain text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal
    if any(is_kind(column.type) for is_kind in kinds):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, records and raw bytes
        text = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([text], pa.string())
