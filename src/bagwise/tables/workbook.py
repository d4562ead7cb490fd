"""A spreadsheet's sheet as a grid of text, so that it is read like any other table."""

import datetime
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bagwise.errors import BagwiseError
from bagwise.tables import limits, names
from bagwise.tables.cells import Cells, text_columns

LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(path: Path, sheet: str | None, expected: Sequence[str]) -> Cells:
    limits.check_bytes(path.name, path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
    try:
        with path.open("rb") as file:  # by content, whatever the extension says
            book = CalamineWorkbook.from_filelike(file)
        several = len(book.sheet_names) > 1
        chosen = _named(book, sheet, path) if sheet else _only_table(book, expected, path)
        source = f"{path.name}, sheet {chosen!r}" if several else path.name
        columns = text_columns(source, _rows(book, chosen))
    except CalamineError as error:
        raise BagwiseError(
            f"{path.name} does not open as a workbook ({error}). Remove its password if it has "
            "one, unpack it if it is an archive, or save it again as .xlsx or CSV."
        ) from None
    cells = Cells(source, columns, np.arange(1, len(columns[0]) + 1 if columns else 1))
    if several and not sheet:
        cells.notes.append(f"Read the sheet {chosen!r}; data.sheet chooses another.")
    return cells


def _rows(book: CalamineWorkbook, sheet: str) -> Iterator[list[str]]:
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    for row in cells.to_python(skip_empty_area=False):
        yield [_text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A stored number is never ambiguous, so its text must not be: 1.234 becomes 1.2340.
        return text + "0" if LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def _named(book: CalamineWorkbook, sheet: str, path: Path) -> str:
    for same in str, names.key:
        for name in book.sheet_names:
            if same(name) == same(sheet):
                return name
    raise BagwiseError(
        f"{path.name} has no sheet {sheet!r}. Its sheets are {names.listing(book.sheet_names)}."
    )


def _only_table(book: CalamineWorkbook, expected: Sequence[str], path: Path) -> str:
    """The one visible sheet that holds a table with the expected names, rather than notes."""
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(visible) < 2:
        return (visible or book.sheet_names)[0]
    wanted = {names.key(name) for name in expected}
    merits = {}
    for sheet in visible:
        head = list(islice(_rows(book, sheet), 100))
        filled = np.array([[cell != "" for cell in row] for row in head], bool, ndmin=2)
        used = filled[filled.any(axis=1)][:, filled.any(axis=0)]
        is_table = min(used.shape) > 1 and bool(used.mean() > 0.5)
        found = wanted & {names.key(cell) for row in head for cell in row}
        merits[sheet] = (is_table, len(found))
    best = [sheet for sheet in visible if merits[sheet] == max(merits.values())]
    if len(best) > 1:
        raise BagwiseError(
            f"Several sheets of {path.name} could be the table: {names.listing(best)}. "
            "Name one with data.sheet."
        )
    return best[0]
