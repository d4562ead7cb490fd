"""The one reader: a file in, columns with a kind out."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from bagwise.errors import BagwiseError
from bagwise.tables import dates, layout, limits, names, typed
from bagwise.tables.cells import Cells
from bagwise.tables.columns import Column, ColumnReader, Format
from bagwise.tables.numbers import Style
from bagwise.tables.options import ReadOptions

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as the prepare stage does.

    Numbers become float64, text a category, dates datetime64 and times of day hours.
    `options` are the `data` params on reading: sheet, header, names, encoding, separator,
    pad_short_rows, decimal, date_order, missing, types and letter_case. What was skipped or
    assumed is listed in the result's `attrs["notes"]`.
    """
    settings = checked_options(options)
    cells = read_cells(Path(path), settings)
    frame = pd.DataFrame(
        {
            name: dates.stamps(column.values) if column.checked().kind == "date" else column.values
            for name, column in read_columns(cells, settings).items()
        },
        copy=False,
    )
    frame.attrs["notes"] = cells.notes
    return frame


def checked_options(options: dict[str, Any]) -> ReadOptions:
    try:
        return ReadOptions(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise BagwiseError(f"The option {first['loc'][0]} is wrong: {first['msg']}.") from None


def read_cells(
    path: Path,
    options: ReadOptions,
    expected: Sequence[str] = (),
    optional: str | None = None,
    legacy_encoding: str | None = None,
) -> Cells:
    """A file's table as named cells. Names `expected` in it help to find its sheet and header.

    A file that follows a training file may lack its target, `optional`, and shares its
    `legacy_encoding` unless it is Unicode: a few rows are too few to tell code pages apart.
    """
    if not path.is_file():
        raise BagwiseError(f"There is no file {path}. Check its name and folder.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1" and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return typed.read_parquet(path)
    if start in WORKBOOK_STARTS:
        from bagwise.tables.workbook import read_workbook

        cells = read_workbook(path, options.sheet, expected)
    else:
        from bagwise.tables.delimited import read_delimited

        cells = read_delimited(path, options, legacy_encoding)
    limits.check_shape(cells.source, len(cells), len(cells.columns))
    layout.cut_table(cells, options, expected, optional)
    return cells


def read_columns(cells: Cells, options: ReadOptions) -> dict[str, Column]:
    """Every column in its likeliest format. Uses up the cells, to free their memory."""
    by_name: dict[str, Any] = {"types": options.types, "missing": options.missing}
    for param, values in by_name.items():
        if isinstance(values, dict):
            found = names.find(list(values), cells.names, f"data.{param}")
            by_name[param] = dict(zip(found, values.values(), strict=True))
    formats = dict.fromkeys(cells.names)
    columns = parse(cells, options.model_copy(update=by_name), formats, release=True)
    _drop_sums(cells, list(columns.values()))
    return columns


def parse(
    cells: Cells, options: ReadOptions, formats: Mapping[str, Format | None], release: bool = False
) -> dict[str, Column]:
    """The named columns, each in its format if it has one."""
    style = style_of(cells, options)
    position = {name: j for j, name in enumerate(cells.names)}

    def read(name: str) -> Column:
        column = ColumnReader(cells, position[name], options, style, formats[name]).read()
        if release:
            cells.columns[position[name]] = None
        return column

    with ThreadPoolExecutor(pa.cpu_count() if len(cells) > 20_000 else 1) as pool:
        columns = dict(zip(formats, pool.map(read, formats), strict=True))
    if infinite := [name for name, column in columns.items() if column.infinite]:
        count = names.counted(sum(columns[name].infinite for name in infinite), "infinite value")
        cells.notes.append(f"Read {count} as missing, in {names.listing(infinite)}.")
    if dated := [name for name, column in columns.items() if column.dated_by_name]:
        cells.notes.append(
            f"Read the numbers in {names.listing(dated)} as dates; set data.types to number if "
            "they are amounts."
        )
    return columns


def style_of(cells: Cells, options: ReadOptions) -> Style:
    sample = cells.text(0, max(20, 20_000 // max(len(cells.columns), 1)))
    return Style.of(sample, cells.separator, options.decimal)


@np.errstate(all="ignore")
def _drop_sums(cells: Cells, columns: list[Column]) -> None:
    """Drop a last row that has no label but holds the sums of the rows above."""
    amounts = [c.values for c in columns if c.kind == "number" and not np.isnan(c.values[-1])]
    if len(cells) < limits.MIN_ROWS or not amounts:
        return
    if all(np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-4, atol=0) for v in amounts) and any(
        abs(v[-1]) > 2 * np.nanmax(np.abs(v[:-1]), initial=0) for v in amounts
    ):
        cells.notes.append(f"Skipped the sums in the last {cells.line_word} ({cells.lines[-1]}).")
        cells.lines = cells.lines[:-1]
        for column in columns:
            column.values = column.values[:-1]
