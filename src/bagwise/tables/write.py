"""Write a table as CSV, TSV, Excel or Parquet, so that a spreadsheet runs none of its text."""

import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from bagwise.errors import BagwiseError
from bagwise.tables.cells import matches

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384
# Starts as a formula does, and is neither a lone sign nor a number.
FORMULA = r"\s*(?:[=@]|[-+]\s*\S)[\s\S]*"
NUMBER = r"\s*[-+]\s*[$€£¥]?[\d.,' ]+(?:[eE][-+]?\d+)?%?\s*"
PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"


def as_text(cell: str) -> str:
    """The cell with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if re.fullmatch(FORMULA, cell) and not re.fullmatch(NUMBER, cell) else cell


def check_destination(path: Path, rows: int, columns: int) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BagwiseError(f"Cannot write {path.name}. End its name in {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise BagwiseError(f"The table does not fit in a sheet. Write {path.stem}.csv instead.")


def write_table(table: pa.Table, path: Path, separator: str = ",", decimal: str = ".") -> None:
    """Write beside the path and then rename, so that a failure leaves an older file whole."""
    check_destination(path, *table.shape)
    writers: dict[str, Callable[[Path], None]] = {
        ".csv": lambda to: _write_text(table, to, separator, decimal),
        ".tsv": lambda to: _write_text(table, to, "\t", decimal),
        ".xlsx": lambda to: _write_sheet(table, to, decimal),
        ".parquet": lambda to: _write_parquet(table, to),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        writers[path.suffix.lower()](partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_text(table: pa.Table, path: Path, separator: str, decimal: str) -> None:
    def field(cells: pa.Array) -> pa.Array:
        text = cells.cast(pa.string()).fill_null("")
        if pa.types.is_floating(cells.type):
            text = pc.replace_substring(text, ".", decimal)
        if matches(text, r"-?[\d.]*|\w[\w .-]*").all():
            return text  # the usual case, found in one pass
        runs = matches(text, FORMULA) & ~matches(text, NUMBER)
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        # A spreadsheet may split on another separator than ours, and so uncover a formula.
        splits = pc.match_substring_regex(text, rf'["\r\n{separator}]|[,;\t]\s*[-+=@]')
        return pc.if_else(splits, quoted, text)

    with path.open("wb") as file:
        header = separator.join(field(pa.array(table.column_names)).to_pylist())
        file.write(f"\ufeff{header}\n".encode())  # the mark tells Excel that this is UTF-8
        for batch in table.to_batches(50_000):
            lines = pc.binary_join_element_wise(*map(field, batch.columns), separator)
            file.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())


def _write_sheet(table: pa.Table, path: Path, decimal: str) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        if decimal == "." and re.fullmatch(PLAIN_NUMBER, str(value), re.ASCII):
            return float(str(value))
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", str(value)))
        text.data_type = "s"  # never a formula
        return text

    sheet.append([cell(name) for name in table.column_names])
    for batch in table.to_batches(10_000):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(path)


def _write_parquet(table: pa.Table, path: Path) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, path)
