"""Tell a row of statistics below a table from a row of data, by its label and its numbers."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from bagwise.tables import levels
from bagwise.tables.cells import Cells, matches
from bagwise.tables.numbers import Numbers
from bagwise.tables.options import Mark

TOTAL = r"(?i:(?:grand |sub)?totals?|sum|summe|gesamt|totale?|合计|总计|合計|итого):?"
AVERAGE = r"(?i:averages?|avg\.?|mean|median|mittelwert|durchschnitt|moyenne|promedio|平均值?):?"
PHRASE = rf"(?:.* )?(?:{AVERAGE}|{TOTAL})(?: .*)?"  # Class average, Total sales
EXTREME = r"(?i:min|max|minimum|maximum|count|std\.? ?(?:dev\.?)?|sd):?"  # Max is also a name
GRADE = r"(?i:(?:very )?(?:good|poor|bad|high|low)|excellent|fair|(?:above|below) average)"
STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    r"(?i:.*median.*)": np.median,
    rf"(?:.* )?{AVERAGE}(?: .*)?": np.mean,
    PHRASE: np.sum,
    r"(?i:min.*)": np.min,
    r"(?i:max.*)": np.max,
    r"(?i:count:?)": len,
    EXTREME: lambda values: np.std(values, ddof=1),
}


def holds_statistics(cells: Cells, row: int, j: int, ends: range) -> bool:
    """Whether most numbers of a row are what its label in column `j` says of the data.

    The data stops before one of the rows `ends`.
    """
    labels, index = levels.encode(cells.columns[j])
    if matches(labels, GRADE).sum() > 1 or (index[: ends[0]] == index[row]).sum() > 1:
        return False  # Average is one of the column's levels
    label = labels.take([index[row]])
    statistic = next(f for pattern, f in STATISTICS.items() if matches(label, pattern)[0])
    agree = [_agrees(column, row, ends, statistic) for column in cells.columns[j + 1 :]]
    tested = [found for found in agree if found is not None]
    return bool(tested) and bool(np.mean(tested, axis=0).max() > 0.5)


def _agrees(
    column: pa.ChunkedArray, row: int, ends: range, statistic: Callable[[np.ndarray], float]
) -> np.ndarray | None:
    """For each end, whether the cell is the statistic as rounded; None if it is no number."""
    text, index = levels.encode(column)
    parts = Numbers(text)
    digits = parts.digits.take([index[row]])
    if digits.null_count:
        return None
    unit, found = parts.usual_unit(), np.zeros(len(ends), bool)
    marks: tuple[Mark, ...] = (".", ",")
    for mark in marks:
        values = parts.values(mark, unit)[index]
        decimals = len(digits[0].as_py().partition(mark)[2]) + 2 * (unit == "%")
        for k, end in enumerate(ends):
            if len(data := values[:end][np.isfinite(values[:end])]) > 1:
                found[k] |= np.isclose(statistic(data), values[row], 1e-9, 0.5 * 0.1**decimals)
    return found
