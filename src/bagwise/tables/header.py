"""Find the row of column names among titles, export details and units."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwise.tables import names
from bagwise.tables.cells import Cells, floats, matches, no_value
from bagwise.tables.dates import DATE
from bagwise.tables.numbers import CURRENCY, UNIT

HEAD_ROWS = 120
VALUE = rf"(?:{CURRENCY})?\PL*\pN\PL*(?:[eE][-+]?\d+|{UNIT})?|(?i:{DATE}|-?inf)"

# Words that people type for a value they lack, and signs of a row of units or types.
EXCUSE = (
    r"(?i:unk(?:nown)?|absent|pending|refused|declined|withheld|skipped|undefined|unavailable"
    r"|blank|empty|error|invalid|failed|tb[acd]|dn[fsq]|bdl|<.+|n[./]?[dkr]\.?|k\. ?a\.|\?+"
    r"|(?:not|no|did not)[ _]\pL.*|unbekannt|inconnu|desconocido|未知|缺失|缺考)"
)
UNIT_SIGN = (
    rf"[(\[].*|.*[%‰°℃/^²³µμ\p{{Sc}}].*|{CURRENCY}|[kMGm][WVAJNB]|[kMG]?(?:Wh|Hz|Pa)"
    r"|(?i:[kmcdnu][gmls][23]?|m[23]|hrs?|min|sec|yrs?|in|ft|lbs?|oz|mph|kph|[rbp]pm|ppb|psi|m?bar"
    r"|hpa|mmhg|k?cal|db|pcs|pct|percent|count|deg.*|(?:kilo|centi|milli)?(?:met(?:er|re)|gram)s?"
    r"|(?:year|month|week|day|hour|minute|second|dollar|euro|pound|mile|point)s?|inches"
    r"|(?:int|float)\d*|integer|double|numeric|number|continuous)"
)
UNIT_LABEL = r"(?i:units?|einheit(?:en)?|unités?|unidad(?:es)?|单位|text|string):?"


class Head:
    """The first rows of a grid, each cell classed as a value (a number or a date) or a word."""

    def __init__(self, cells: Cells, gaps: Sequence[str]) -> None:
        text = cells.text(0, HEAD_ROWS)

        def grid(flat: np.ndarray) -> np.ndarray:
            return flat.reshape(len(cells.columns), -1).T

        self.text = grid(np.array(text))
        self.filled = self.text != ""
        self.value = grid(matches(text, VALUE))
        self.word = ~self.value & ~grid(no_value(text, gaps))
        self.whole = grid(floats(pc.if_else(matches(text, r"\d+"), text, None)))
        self.counts = self.filled.sum(axis=1)
        body = slice(len(self.text) // 2, None)  # the lower half is surely data
        self.usual_count = np.median(self.counts[body])
        self.value_columns = self.value[body].sum(axis=0) > self.word[body].sum(axis=0)
        # Enough cells for a header, which often has no name above a first column of row numbers.
        self.full = self.counts + ~self.filled[:, 0] * self.filled[-1, 0] > self.usual_count / 2
        self.words = self.word[:, self.value_columns].sum(axis=1)  # where values belong
        self.values = self.value[:, self.value_columns].sum(axis=1)

    def row_naming(self, expected: Sequence[str]) -> int | None:
        """The row that holds most of the expected names, if any does."""
        wanted = {names.key(name) for name in expected}
        if not wanted:
            return None
        best, best_merit = None, (len(wanted) / 2, 0)
        for row in np.flatnonzero(self.full):
            found = {names.key(cell) for cell in self.text[row, self.filled[row]]}
            if (merit := (len(wanted & found), len(found))) > best_merit:
                best, best_merit = int(row), merit
            if best is not None and self.values[row] > self.words[row]:
                break  # the data has begun
        return best

    def header_row(self) -> int | None:
        """The row that reads as names, or None for a table without."""
        if not self.value_columns.any():
            row = int(np.argmax(self.counts >= self.usual_count))
            recurs = (self.text[row + 1 :] == self.text[row]).any(axis=0)[self.filled[row]]
            return None if recurs.mean() > 0.5 else row
        worded = np.flatnonzero(self.full & (self.words > 0) & (self.words >= self.values))
        if len(worded):
            row = int(max(worded, key=lambda r: len(set(self.text[r]) - {""})))
            if row - 1 in worded and not self.filled[row - 1, 0] and self._has_excuses(row):
                row -= 1  # a header with a nameless first column has fewer words than this row
            if not ((self.counts >= self.counts[row]) & (self.values > self.words))[:row].any():
                return row
        row = int(np.argmax(self.counts >= 0.75 * self.usual_count))
        return row if self._numbers_are_names(row) else None

    def first_data_row(self) -> int:
        return int(np.argmax(self.full | (self.values > 0)))

    def is_units(self, row: int) -> bool:
        """Whether a row has words above the values and nothing that could be data."""
        if row >= len(self.text) - 1 or self.values[row]:
            return False
        if not self.words[row]:
            return bool(self.value_columns.any()) and set(self.text[row]) <= {"", "-"}
        others = self.text[row, self.word[row] & ~self.value_columns]
        worded = self.word[row] & self.value_columns
        recurs = (self.text[row + 1 :, worded] == self.text[row, worded]).any()
        above = zip(self.text[row, worded], self.text[row - 1, worded], strict=True)
        if any(len(cell) > 1 and names.key(cell) == names.key(name) for cell, name in above):
            return self.words[row] > 1 or not len(others)  # the names again, or their long forms
        if self._has_excuses(row) or (recurs and not self._has_unit(row)):
            return False
        if all(cell[0] in "([" for cell in others):
            return True
        return self.words[row] > 1 and self._has_unit(row)

    def _has_excuses(self, row: int) -> bool:
        excuses = self._matching(row, EXCUSE)[self.word[row] & self.value_columns]
        return bool(excuses.all() or (excuses.any() and not self._has_unit(row)))

    def _has_unit(self, row: int) -> bool:
        """Whether a word where a value belongs is a unit, or the row is labelled as units."""
        units = self._matching(row, UNIT_SIGN) & ~self._matching(row, EXCUSE) & self.value_columns
        return bool((self.word[row] & (units | self._matching(row, UNIT_LABEL))).any())

    def _matching(self, row: int, pattern: str) -> np.ndarray:
        return matches(pa.array(self.text[row], pa.string()), pattern)

    def _numbers_are_names(self, row: int) -> bool:
        """Years, wavelengths beside a named column, or pandas' 0, 1, 2."""
        numbers = self.whole[row, self.value[row]]
        if len(numbers) < 2 or not (np.diff(numbers) > 0).all():
            return False
        counting = len(numbers) > 2 and numbers[-1] == len(numbers) - 1
        return bool(self.words[row] or counting or 1900 <= numbers[0] <= numbers[-1] <= 2100)
