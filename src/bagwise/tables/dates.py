"""Dates, as seconds since 1970 in UTC, and times of day, as hours."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwise.tables.cells import Ambiguous, among, floats, matches
from bagwise.tables.options import DateOrder

DAY = 86_400
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {name[:n]: m for m, name in enumerate(MONTHS, 1) for n in (3, 4, None)}
MONTH = "|".join(MONTH_NUMBERS)
CLOCK = (
    r"(?P<hour>\d{1,3})[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)?"
)
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{MONTH})[-/., ]+(?P<b>\d\d?|{MONTH})[-/., ]+(?P<c>\d{{4}}|\d\d?)"
    rf"(?:(?:t|,? +){CLOCK} ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
DAY_FIRST = rf"(?:[a-z]+,? )?(?:\d|\d\d?(?:st|nd|rd|th))[-/., ]+(?:{MONTH}).*"  # 5 May, 21st May
RESPELLINGS = (
    (r" ?[年月년월] ?", "-"),
    (r"[日일]|-$", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (rf"^((?:19|20)\d\d)[-/](0[1-9]|1[0-2]|{MONTH})$", r"\1-\2-01"),  # a month is its first day
    (r"^(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)$", r"\2-\1-01"),
    (rf"^({MONTH})[-/., ]+(\d{{4}})$", r"\2-\1-01"),
    (r"^(?:\d\.\d+|\d+\.\d)\.\d\d?$|^\d+ \d+ \d+$", ""),  # a version or a code
)


def parse_iso(text: pa.Array) -> np.ndarray | None:
    """A column of ISO dates at Arrow's speed, or None if it needs a closer look."""
    try:
        pc.cast(text[:100], pa.timestamp("us"))
        return seconds(pc.cast(text, pa.timestamp("us")))
    except pa.ArrowInvalid:
        return None


def seconds(stamps: pa.Array) -> np.ndarray:
    return floats(pc.cast(stamps, pa.timestamp("us"), safe=False).cast(pa.int64())) / 1e6


def stamps(values: np.ndarray) -> np.ndarray:
    return np.round(values * 1e3).astype("datetime64[ms]")


def month_numbers(text: pa.Array) -> np.ndarray:
    found = pc.index_in(pc.ascii_lower(text), pa.array(list(MONTH_NUMBERS)))
    return floats(pa.array(list(MONTH_NUMBERS.values())).take(found))


def from_numbers(values: np.ndarray) -> np.ndarray:
    """Dates stored as a spreadsheet's day count, as 20240131, or as Unix time; else NaN."""
    values = np.clip(values, 0, 1e13)
    compact = _midnight(values // 10_000, values // 100 % 100, values % 100)
    return np.select(
        [
            (values >= 10_000) & (values < 80_000),
            (values >= 18e6) & (values < 22e6),
            (values >= 1e8) & (values < 5e9),
            (values >= 1e11) & (values < 5e12),
        ],
        [np.round((values - 25_569) * DAY), compact, values, values / 1e3],
        np.nan,
    )


def from_params(text: pa.Array) -> np.ndarray:
    """Dates that need no date order, such as 2024-01-31; else NaN."""
    written = Dates(text)
    return np.where(written.open, np.nan, written.readings["ymd"])


def hours(text: pa.Array) -> np.ndarray:
    """Times such as 18:30, 6:30 pm and 18.30.00, with NaN for a cell that is none."""
    text = pc.if_else(matches(text, r".*:.*|\d\d\.\d\d\.\d\d"), pc.ascii_lower(text), None)
    return _clock(pc.extract_regex(text, f"^{CLOCK}$")) / 3600


class Dates:
    """Trimmed cells read as dates in each order of day, month and year.

    24-Jan-31 starts with its day unless `year_first`.
    """

    def __init__(self, text: pa.Array, year_first: bool = False) -> None:
        text = pc.ascii_lower(pc.utf8_normalize(text, "NFKC"))
        day_first = matches(text, DAY_FIRST).any()
        for pattern, replacement in RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
        parts = pc.extract_regex(text, f"^{DATE}$")
        first, second, third = (pc.struct_field(parts, name) for name in "abc")
        named_first, named_second = month_numbers(first), month_numbers(second)
        a, b = np.fmax(_digits(first), named_first), np.fmax(_digits(second), named_second)
        c = _digits(third)

        zone = _digits(pc.struct_field(parts, "zone"))
        minutes = np.nan_to_num(_digits(pc.struct_field(parts, "zone_minute")))
        offset = np.nan_to_num(zone * 3600 + np.copysign(minutes * 60, zone))
        clock = np.nan_to_num(_clock(parts))
        time = np.where(clock <= DAY, clock - offset, np.nan)

        year = _year(third)
        dmy, mdy, ymd = _midnight(year, b, a), _midnight(year, a, b), _midnight(_year(first), b, c)
        short = (named_second > 0) & matches(first, r"\d\d") & matches(third, r"\d\d?")
        short &= not day_first
        self._leading, self._reversed = np.where(short, a, np.nan), np.where(short, ymd, np.nan)
        # A year in front, or a month's name, settles a cell's order by itself.
        settled = [
            matches(first, r"\d{4}") | (short & year_first),
            named_first > 0,
            named_second > 0,
        ]
        self.open = ~np.any(settled, axis=0) & ~np.isnan(a)
        self.readings: dict[DateOrder, np.ndarray] = {
            "dmy": np.select(settled, [ymd, mdy, dmy], dmy) + time,
            "mdy": np.select(settled, [ymd, mdy, dmy], mdy) + time,
            "ymd": np.select(settled, [ymd, mdy, dmy], ymd) + time,
        }

    def fit(self) -> np.ndarray:
        """Which cells are dates in some order."""
        return np.logical_or.reduce(~np.isnan([*self.readings.values(), self._reversed]))

    def check_day_first(self) -> None:
        """Ask about cells such as 24-Jan-31 where they look more like a year, month and day."""
        either = ~np.isnan(self._reversed)
        if either.sum() <= 0.9 * np.isfinite(self._leading).sum():
            return
        leading = self._leading[either]
        monthly = ((leading == 1) | (leading >= 28)).all()  # the first or last of each month
        if leading.max() > 31 or (
            not monthly and _span(self._reversed) < _span(self.readings["dmy"][either]) / 3
        ):
            raise Ambiguous(
                int(either.argmax()), "may start with its year. Set data.date_order to dmy or ymd."
            )

    def order(self) -> DateOrder | None:
        """The order in which most cells are dates; None if no cell depends on it."""
        if not self.open.any():
            return None
        valid = {order: np.isfinite(values).sum() for order, values in self.readings.items()}
        best = [order for order in valid if valid[order] == max(valid.values())]
        spans = {order: _span(self.readings[order]) for order in best}
        if len(best) > 1 and "ymd" in best and not spans["ymd"] < spans[best[0]] / 3:
            best.remove("ymd")  # days taken for two-digit years would spread over decades
        differ = np.abs(self.readings[best[0]] - self.readings[best[-1]]) > 0
        if differ.any():
            raise Ambiguous(
                int(differ.argmax()),
                f"can be read as several dates. Set data.date_order to {' or '.join(best)}.",
            )
        return best[0] if len(best) == 1 else None


def _span(values: np.ndarray) -> float:
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _digits(text: pa.Array) -> np.ndarray:
    return floats(pc.if_else(matches(text, r"[-+]?[\d.]+"), text, None))


def _year(text: pa.Array) -> np.ndarray:
    year = _digits(text)
    return np.where(matches(text, r"\d{4}"), year, year + np.where(year < 40, 2000, 1900))


def _clock(parts: pa.StructArray) -> np.ndarray:
    hour, minute, second = (
        _digits(pc.struct_field(parts, n)) for n in ("hour", "minute", "second")
    )
    am, pm = (among(pc.struct_field(parts, "half"), [half]) for half in ("am", "pm"))
    hour = np.where(am, hour % 12, np.where(pm, hour % 12 + 12, hour))
    return hour * 3600 + minute * 60 + np.nan_to_num(second)


def _midnight(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The start of each day, or NaN where the calendar has no such day."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(int).astype("datetime64[M]")
    start, end = (m.astype("datetime64[D]").astype(int) for m in (months, months + 1))
    return np.where(valid & (day <= end - start), (start + day - 1) * DAY, np.nan)
