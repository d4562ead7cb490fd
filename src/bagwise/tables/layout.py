"""Cut the table out of a grid: name its columns, and drop the rows that are not data."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.tables import names
from bagwise.tables.cells import Cells, among, matches, trim
from bagwise.tables.footer import AVERAGE, EXTREME, PHRASE, TOTAL, holds_statistics
from bagwise.tables.header import VALUE, Head
from bagwise.tables.options import ReadOptions

FOOTER_ROWS = 10


def cut_table(
    cells: Cells, options: ReadOptions, expected: Sequence[str], optional: str | None
) -> None:
    """Turn the grid into a table in place. A file without a header may lack `optional`."""
    grid_lines, filled = cells.lines, ~_blank_rows(cells, range(len(cells.columns)))
    cells.keep(filled)
    if not len(cells):
        raise BagwiseError(f"{cells.source} is empty. Export or save it again.")
    head = Head(cells, options.markers())
    named_row = head.row_naming(options.names or [])
    if named_row is None and (optional or (not options.names and options.header is not False)):
        named_row = head.row_naming(expected)
    row = _header_row(cells, head, options, named_row)
    start = head.first_data_row() if row is None else row + 1 + head.is_units(row + 1)
    header = [""] * len(cells.columns) if row is None else list(head.text[row])
    length = 0 if cells.lengths is None or row is None else cells.lengths[row]

    above = np.arange(len(cells)) < (start if row is None else row)
    _note(cells, above, "above the table")
    if row is not None:
        _note(cells, np.arange(len(cells)) == (row + 1 if start > row + 1 else -1), "of units")
    cells.keep(np.arange(len(cells)) >= start)
    _drop_asides(cells, header, head)
    _drop_footer(cells, head, grid_lines, filled)
    if not len(cells):
        raise BagwiseError(f"{cells.source} has column names but no rows. Export or save it again.")
    if cells.lengths is not None:
        header = _check_lengths(cells, cells.lengths, header, length, options.pad_short_rows)

    cells.has_header = row is not None
    if options.names and (row is None or row != named_row):
        header = _given_names(cells, options.names, optional)
    elif row is None:
        cells.notes.append("Found no row of column names; data.names gives the columns names.")
    name_columns(cells, header)


def name_columns(cells: Cells, header: Sequence[object]) -> None:
    """Tidy the names, number the nameless columns, and drop those that are empty as well."""
    given = [names.tidy(name) for name in header]
    kept = [j for j, name in enumerate(given) if name or not _is_empty(cells.columns[j])]
    if kept and not cells.has_header:
        kept = list(range(kept[0], kept[-1] + 1))  # position is all that tells them apart
    given = [given[j] or f"column_{position}" for position, j in enumerate(kept, 1)]
    cells.columns = [cells.columns[j] for j in kept]
    cells.names = names.distinct(given)
    repeated = [name for name, count in Counter(given).items() if count > 1]
    cells.repeated_names = set(repeated)
    if repeated:
        cells.notes.append(f"Added _2, _3, ... to repeated names: {names.listing(repeated)}.")


def _header_row(cells: Cells, head: Head, options: ReadOptions, named: int | None) -> int | None:
    if type(options.header) is int:
        (rows,) = np.nonzero(cells.lines[: len(head.text)] == options.header)
        if not len(rows):
            raise BagwiseError(
                f"data.header is {options.header}, but that {cells.line_word} of {cells.source} "
                "is empty or far from the top. Give the line that holds the column names."
            )
        return int(rows[0])
    if named is not None or options.header is False:
        return named
    row = head.header_row()
    return head.first_data_row() if row is None and options.header else row


def _is_empty(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string() and all(among(trim(c), [""]).all() for c in column.chunks)


def _narrow(
    rows: np.ndarray, column: pa.ChunkedArray, test: Callable[[pa.Array], np.ndarray]
) -> None:
    """Keep in the mask `rows` those whose trimmed cell passes the test."""
    if rows.all():
        rows[:] = test(trim(column))
    elif rows.any():
        rows[rows] = test(trim(column.filter(rows)))


def _blank_rows(cells: Cells, columns: range) -> np.ndarray:
    """The rows with nothing in these columns. One full column ends the search."""
    blank = np.ones(len(cells), bool)
    for j in columns:
        _narrow(blank, cells.columns[j], partial(among, words=[""]))
    return blank


def _note(cells: Cells, rows: np.ndarray, what: str) -> None:
    if rows.any():
        lines = cells.lines[rows].tolist()
        cells.notes.append(
            f"Skipped {names.counted(len(lines), cells.line_word)} {what} "
            f"({names.listing(lines, 5)})."
        )


def _drop_asides(cells: Cells, header: list[str], head: Head) -> None:
    """Drop the header where it comes again, and remarks that stand alone on a line."""
    first = int(np.argmax(head.filled.any(axis=0)))
    again = np.full(len(cells), any(header))
    for column, name in zip(cells.columns, header, strict=True):
        if name:
            _narrow(again, column, partial(among, words=[name]))
    lone = np.zeros(len(cells), bool)
    if head.usual_count > 1:
        lone = _blank_rows(cells, range(first + 1, len(header)))
        _narrow(lone, cells.columns[first], lambda text: ~matches(text, VALUE))
        if not head.value_columns[first]:  # then it may be a row with gaps: ask for more
            lone &= np.roll(again, -1) | (cells.lengths is not None and cells.lengths == 1)
    _note(cells, again, "repeating the header")
    _note(cells, lone, "with only a remark")
    cells.keep(~again & ~lone)


def _drop_footer(cells: Cells, head: Head, grid_lines: np.ndarray, grid_filled: np.ndarray) -> None:
    """Drop labelled totals with their like, and sparse rows that a blank one parts from the table.

    The grid's rows, blank ones included, start on `grid_lines`; a row can span several lines.
    """
    start = max(len(cells) - FOOTER_ROWS, 2)
    if start >= len(cells):
        return
    text = cells.text(start, len(cells))
    filled = ~among(text, [""]).reshape(len(cells.columns), -1)
    totals, averages, phrases, extremes = (
        matches(text, label).reshape(filled.shape) for label in (TOTAL, AVERAGE, PHRASE, EXTREME)
    )
    labelled = (phrases | extremes).any(axis=0)
    data_end = start + len(np.trim_zeros(~labelled, "b"))  # at the earliest
    sparse = filled.sum(axis=0) <= head.usual_count / 2
    spacing = np.diff(np.flatnonzero(grid_filled)).min()  # 2 in a double-spaced file
    after_blank = np.diff(np.searchsorted(grid_lines, cells.lines[start - 1 :])) > spacing
    footer = np.zeros(len(cells), bool)
    for row in reversed(range(len(sparse))):
        j = int(filled[:, row].argmax())
        sums_up = totals[j, row] or (averages[j, row] and (footer.any() or head.value_columns[j]))
        if sums_up and not head.value_columns[j]:  # a label that comes twice is a level
            labels = trim(cells.columns[j])
            sums_up = among(labels, [labels[start + row].as_py()]).sum() == 1
        if not (sums_up or totals[j, row]) and (
            phrases[j, row] or (extremes[j, row] and footer.any())
        ):
            ends = range(min(data_end, start + row), start + row + 1)
            sums_up = holds_statistics(cells, start + row, j, ends)
        if sums_up or (sparse[row] and after_blank[row]):
            footer[start + row :] = True
        elif not (sparse[row] or averages[j, row] or extremes[j, row]):
            break
    _note(cells, footer, "of totals or notes below the table")
    cells.keep(~footer)


def _check_lengths(
    cells: Cells, lengths: np.ndarray, header: list[str], length: int, pad: bool
) -> list[str]:
    """Refuse a line whose cells may have slid into other columns."""
    spills = ~_blank_rows(cells, range(length, len(header)))
    if length and spills.any() and (lengths == length + 1).all():
        return ["", *header[:-1]]  # R writes no name above its row names
    if length:
        needed = max(j for j, name in enumerate(header, 1) if name)
        expected, wrong = length, spills
    else:
        needed = expected = int(np.bincount(lengths).argmax())
        wrong = ~_blank_rows(cells, range(expected, len(header))) & (not pad)
    wrong = wrong | ((lengths < needed) & (not pad))
    if wrong.any():
        row = int(wrong.argmax())
        fix = (
            f"Put a cell that holds {cells.separator!r} in quotes, or set data.separator."
            if lengths[row] > expected
            else "Complete the line, or set data.pad_short_rows if its last cells are just empty."
        )
        raise BagwiseError(
            f"{cells.place(row)} has {names.counted(lengths[row], 'cell')} where {expected} are "
            f"expected. {fix}"
        )
    return header


def _given_names(cells: Cells, given: list[str], optional: str | None) -> list[str]:
    for edge in -1, 0:
        while len(cells.columns) > len(given) and _is_empty(cells.columns[edge]):
            del cells.columns[edge]
    for choice in given, [name for name in given if name != optional]:
        if len(choice) == len(cells.columns):
            return choice
    raise BagwiseError(
        f"{cells.source} has {names.counted(len(cells.columns), 'column')}, but there are "
        f"{len(given)} names for them: {names.listing(given)}. Correct the file or data.names."
    )
