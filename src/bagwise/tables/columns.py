"""Give a column of cells its kind and its values, or say which cell stands in the way."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from bagwise.errors import BagwiseError
from bagwise.tables import dates, levels, names, numbers
from bagwise.tables.cells import Ambiguous, Cells, floats, has_fractions, no_value, trim
from bagwise.tables.options import DateOrder, Kind, Mark, ReadOptions

DATE_NAME = re.compile(r"(^|[^a-z])(date|datetime|(time)?stamp|datum|fecha)($|[^a-z])|日期")
DAY_NAME = re.compile(r"(^|[^a-z])day([^a-z]+(id|key))?[^a-z]*$")  # but not day_total
DAILY_NAME = re.compile(r"((^|[^a-z])per|/)[^a-z]*day")
# Revenue to date, balance at due date, stamp duty; but valid to date and created at timestamp.
AMOUNT_NAME = re.compile(
    r"\w (to|by|per|since|until|before|after|at|on) (\w+ )*(date|day)\b|^to date \w"
    r"|\w (a|each|previous|prior|same) day$"
    r"|\b(date|stamp) (duty|tax|total|sum|count|amount|price|cost|revenue|sales|diff|delta)\b"
)
LIMIT_NAME = re.compile(
    r"\b(valid|effective|use|sell|ship|due) (to|by|until|on) |ed (at|on) (?=date)"
)
NOUNS = {"number": "a number", "date": "a date", "clock": "a time of day"}


class Format(BaseModel):
    """How a column was written, so that later files are read the same way."""

    kind: Kind
    gaps: list[str] = []  # the markers declared for it
    decimal: Mark | None = None
    grouped: bool = False  # the other mark separated thousands
    unit: str = ""
    date_order: DateOrder | None = None
    year_first: bool = False  # a declared ymd covers 24-Jan-31; older recipes read it day first


@dataclass
class Column:
    name: str
    format: Format
    values: np.ndarray | pd.Categorical  # float64 unless a category; see `dates` for the units
    problem: str = ""  # raised only if the column is needed
    infinite: int = 0  # cells that became gaps
    rounding: float = 0.0  # see `numbers.rounding`
    dated_by_name: bool = False  # numbers that only the column's name made dates

    @property
    def kind(self) -> Kind:
        return self.format.kind

    def numbers(self) -> np.ndarray:
        """The values, or a category's codes, as float64 with NaN for gaps."""
        if isinstance(self.values, pd.Categorical):
            return np.where(self.values.codes < 0, np.nan, self.values.codes.astype(float))
        return self.values

    def adopt_levels(self, training: "Column", keep_case: bool) -> None:
        """Spell the levels as training did, keeping any that it never saw."""
        if isinstance(self.values, pd.Categorical) and isinstance(training.values, pd.Categorical):
            known, own = training.values.categories, self.values.categories
            new = own[levels.onto(pd.Categorical(own), known, keep_case).isna()]
            self.values = levels.onto(self.values, known.append(new), keep_case)

    def checked(self) -> "Column":
        if self.problem:
            raise BagwiseError(self.problem)
        return self


class ColumnReader:
    """Reads column `j` of a table, in the format `known` from training or else the likeliest."""

    def __init__(
        self, cells: Cells, j: int, options: ReadOptions, style: numbers.Style, known: Format | None
    ) -> None:
        self.cells, self.options, self.style, self.known = cells, options, style, known
        self.name, self.raw = cells.names[j], cells.columns[j]
        self.kind = known.kind if known else options.types.get(self.name)
        self.gaps = list(dict.fromkeys((known.gaps if known else []) + options.markers(self.name)))
        self.format = Format(kind=self.kind or "number", gaps=self.gaps)
        self.problem = ""
        self.stored_type, self.dated_by_name = self.raw.type, False
        if known and known.decimal == "," and known.grouped and not style.mark:
            self.style = numbers.Style(plain=False)  # 1.234 was a thousand in training

    def read(self) -> Column:
        values = self._stored()
        if values is None:
            self.raw = self.raw.cast(pa.string())
            values = self._plain()
        if values is None:
            values = self._written()
        if isinstance(values, pd.Categorical):
            return Column(self.name, self.format, values, self.problem)
        infinite = np.isinf(values)
        values[infinite] = np.nan
        column = Column(self.name, self.format, values, self.problem, int(infinite.sum()))
        if column.kind == "date":
            column.dated_by_name = self.dated_by_name
            if self.gaps:
                values[np.isin(values, dates.from_params(pa.array(self.gaps)))] = np.nan
        else:
            column.rounding = self._rounding()
        return column

    def _rounding(self) -> float:
        return numbers.rounding(self.stored_type, self.format.unit)

    def _stored(self) -> np.ndarray | None:
        """The values of a column that Parquet or pandas already holds as numbers or dates."""
        stored = self.raw.type
        if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
            if self.kind in (None, "date"):
                self.format.kind = "date"
                return dates.seconds(self.raw)
        elif pa.types.is_duration(stored):
            self.format.kind = "clock"
            return floats(self.raw.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 3.6e9
        elif stored != pa.string() and not pa.types.is_time(stored):
            self.style = numbers.Style(".")
            if self._may_be_plain():
                return self._from_numbers(floats(self.raw))
        return None

    def _may_be_plain(self) -> bool:
        return self.kind != "category" and not (self.known and self.known.unit == "%")

    def _plain(self) -> np.ndarray | None:
        if not self._may_be_plain():
            return None
        values = numbers.parse_plain(self.raw, self.style, self.gaps)
        if values is not None and (self.kind or not np.isnan(values).all()):
            if has_fractions(values[:1000]):
                self.format.decimal = "." if self.style.plain else ","
            return self._from_numbers(values)
        if self.kind in (None, "date") and not self.gaps and self.raw.null_count < len(self.raw):
            values = dates.parse_iso(self.raw)
            self.format.kind = self.format.kind if values is None else "date"
            return values
        return None

    def _from_numbers(self, values: np.ndarray) -> np.ndarray:
        """Apply the markers that are numbers, and read numbers that stand for dates."""
        if self.gaps:
            markers = numbers.Numbers(pa.array(self.gaps))
            written = markers.values(self.format.decimal, "")
            declared = np.where(markers.point, markers.values(".", ""), written)
            values[numbers.equal_any(values, declared, self._rounding())] = np.nan
        if self.kind == "date" or (self.kind is None and _is_date_name(self.name)):
            seconds = dates.from_numbers(values)
            wrong = np.isnan(seconds) & ~np.isnan(values)
            if self.kind or not wrong.any():
                self.format.kind, self.dated_by_name = "date", not self.kind
                self._refuse(wrong)
                return seconds
        return values

    def _written(self) -> np.ndarray | pd.Categorical:
        """The general route, which looks at each distinct cell once."""
        text, index = levels.encode(self.raw)
        gap = no_value(text, self.gaps)
        kind = self.format.kind = self.kind or _likeliest_kind(text, index[~gap[index]])
        if kind == "category":
            return self._categories(text, index)
        try:
            values = self._parse(pc.if_else(gap, None, text), kind)
        except Ambiguous as doubt:
            self._complain(int(np.argmax(index == doubt.index)), doubt.why)
            return np.where(gap, np.nan, 0.0)[index]
        self._refuse((np.isnan(values) & ~gap)[index])
        return self._from_numbers(values[index]) if kind == "number" else values[index]

    def _parse(self, text: pa.Array, kind: Kind) -> np.ndarray:
        known, format = self.known or self.format, self.format
        if kind == "clock":
            return dates.hours(text)
        if kind == "date":
            declared = self.options.date_order
            is_older = known.date_order == "ymd" and not known.year_first
            written = dates.Dates(text, year_first=declared == "ymd" and not is_older)
            if not (declared or self.known):
                written.check_day_first()
            format.date_order = declared or known.date_order or written.order()
            format.year_first = format.date_order == "ymd" and not is_older
            return written.readings[format.date_order or "dmy"]
        parts = numbers.Numbers(text)
        format.decimal = parts.mark(self.style, known.decimal, known.grouped)
        format.grouped = bool(format.decimal and parts.has(numbers.OTHER[format.decimal]))
        unit = parts.usual_unit()  # a spreadsheet's currency shows only once it is saved as text
        is_new = not self.known or (not known.unit and numbers.is_currency(unit))
        format.unit = unit if is_new else known.unit
        return parts.values(format.decimal, format.unit)

    def _categories(self, text: pa.Array, index: np.ndarray) -> pd.Categorical:
        values = levels.categorize(text, index, self.gaps)
        choice = self.options.letter_case
        if self.known or choice == "keep" or (not choice and levels.mostly_distinct(values)):
            return values
        usual = levels.usual_case(values)
        odd = np.append(usual != np.arange(len(usual)), False)[values.codes]
        if choice == "merge":
            return levels.recode(values, usual, values.categories).remove_unused_categories()
        if odd.any():
            row = int(odd.argmax())
            self._complain(
                row,
                f"differs from {values.categories[usual[values.codes[row]]]!r} only in letter "
                "case or a last point. Set data.letter_case to merge if they mean the same, or "
                "to keep if not.",
            )
        return values

    def _refuse(self, wrong: np.ndarray) -> None:
        if not wrong.any():
            return
        noun = NOUNS[self.format.kind] + (f" in {self.format.unit}" if self.format.unit else "")
        if self.format.date_order:
            noun += f" in the order {self.format.date_order}"
        count = int(wrong.sum())
        more = f" That goes for {count:,} cells of it." if count > 1 else ""
        if self.known:
            why = f"which the column held in training.{more} Correct or empty the cell."
        else:
            why = (
                f"unlike the rest of the column.{more} Correct the cell, list it in data.missing, "
                f"or set data.types to {{{self.name!r}: category}}."
            )
        self._complain(int(wrong.argmax()), f"is not {noun}, {why}")

    def _complain(self, row: int, why: str) -> None:
        cell = trim(self.raw[row : row + 1].cast(pa.string()))[0].as_py()
        self.problem = f"{self.cells.place(row)}, column {self.name!r}: {cell[:60]!r} {why}"


def _is_date_name(name: str) -> bool:
    words = names.words(name)
    if AMOUNT_NAME.search(LIMIT_NAME.sub(" ", " ".join(re.findall(r"[^\W_]+", words)))):
        return False
    return bool(
        DATE_NAME.search(words) or (DAY_NAME.search(words) and not DAILY_NAME.search(words))
    )


def _likeliest_kind(text: pa.Array, filled: np.ndarray) -> Kind:
    """The kind of nearly all of a sample, so that a few bad cells cannot change it."""
    if not len(filled):
        return "category"
    picks = filled[np.linspace(0, len(filled) - 1, min(len(filled), 1000)).astype(int)]
    sample = text.take(picks)

    def nearly_all(fit: np.ndarray) -> bool:
        good, bad = len(set(picks[fit])), len(set(picks[~fit]))
        few_wrong = (~fit).sum() <= max(2, len(fit) / 5) and fit.mean() > 0.5
        return bool(few_wrong or (good > 20 and bad <= 3))  # or a word that stands for a gap

    if not pc.any(pc.match_substring_regex(sample, r"\pN")).as_py():
        return "category"
    parts = numbers.Numbers(sample)
    unit = parts.usual_unit()
    if nearly_all(fit := parts.fit(unit)):
        if numbers.dotted_codes(sample)[fit].mean() > 0.8:
            return "category"
        return "category" if unit.isalpha() and len(set(picks)) <= 10 else "number"  # 4G, 5G
    date, clock = dates.Dates(sample).fit(), ~np.isnan(dates.hours(sample))
    if date.sum() >= clock.sum():
        return "date" if nearly_all(date) else "category"
    return "clock" if nearly_all(clock) else "category"
