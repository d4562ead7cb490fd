"""Numbers as people write them: either decimal mark, thousands, signs, currencies and units."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bagwise.tables.cells import Ambiguous, among, flags, floats, matches, no_value, trim
from bagwise.tables.options import Mark


def _pattern(mark: str, group: str) -> str:
    plain = rf"(?:\d+{mark}?\d*|{mark}\d+)(?:[eE][-+]?\d+)?"
    whole = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"{plain}|(?:{whole})(?:{mark}\d*)?|(?i:inf|infinity)"


WITH_POINT, WITH_COMMA = _pattern("[.]", ","), _pattern(",", r"\.")
BYTE = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
OTHER = {".": ",", ",": "."}
CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR"
UNIT = r"[\pL%°\p{Sc}][\pL/^°.]{0,7}"
PARTS = (
    rf"^(?P<sign>[-+]?)(?P<before>{CURRENCY})? ?"
    rf"(?P<digits>{WITH_POINT}|{WITH_COMMA}) ?(?P<after>{UNIT})?$"
)
RESPELLINGS = (
    ("[−–]", "-"),
    ("’", "'"),
    (rf"^({CURRENCY}) ?(\(.*\)|-.*)$", r"\2\1"),
    (r"^\((.*)\)(\D*)$", r"-\1\2"),  # negative, as accountants write it
    (r"^(.*\d)-$", r"-\1"),
)


@dataclass(frozen=True)
class Style:
    """What a whole table says about its decimal mark, for columns that say nothing themselves."""

    mark: Mark | None = None
    plain: bool = True  # 1.234 can be taken at face value

    @classmethod
    def of(cls, sample: pa.Array, separator: str | None, declared: Mark | None) -> "Style":
        if declared:
            return cls(declared, declared == ".")
        point, comma = (
            matches(sample, f"-?(?:{WITH_POINT})"),
            matches(sample, f"-?(?:{WITH_COMMA})") & ~dotted_codes(sample),
        )
        points, commas = (point & ~comma).any(), (comma & ~point).any()
        if points != commas:
            return cls("." if points else ",", bool(points))
        return cls(None, separator == "," or (not commas and separator != ";"))


def dotted_codes(text: pa.Array) -> np.ndarray:
    """Which cells are like 192.168.100.200 or 10.11.200. Round billions, ending in 000, are not."""
    address = matches(text, rf"(?:{BYTE}\.){{3}}{BYTE}") & ~flags(pc.ends_with(text, ".000"))
    return address | matches(text, r"\d\d?(?:\.\d\d)+\.\d{3}")


def is_currency(unit: str) -> bool:
    return bool(matches(pa.array([unit]), CURRENCY)[0])


def rounding(stored: pa.DataType, unit: str) -> float:
    """How far a column's values can lie from the numbers as written, relative to their size."""
    if pa.types.is_floating(stored) and stored != pa.float64():
        return float(np.finfo(stored.to_pandas_dtype()).eps) / 2
    divided = unit == "%" or (pa.types.is_decimal(stored) and stored.scale > 0)
    return 2 * float(np.finfo(float).eps) * divided


def equal_any(values: np.ndarray, wanted: np.ndarray, rounding: float) -> np.ndarray:
    """Which values are among the wanted numbers, but for that relative `rounding`."""
    found = np.isin(values, wanted)
    if rounding:
        for number in wanted[np.isfinite(wanted)]:
            found |= np.abs(values - number) <= rounding * abs(number)
    return found


def parse_plain(text: pa.Array, style: Style, gaps: list[str]) -> np.ndarray | None:
    """A column of bare numbers at Arrow's speed, or None if it needs a closer look."""
    if not style.plain and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    try:
        pc.cast(text[:100], pa.float64())  # a cast that fails is slow, so fail early
        return floats(text)
    except pa.ArrowInvalid:
        pass
    try:
        _bare(text[:100], style, gaps)
        return _bare(text, style, gaps)
    except pa.ArrowInvalid:
        return None


def _bare(text: pa.Array, style: Style, gaps: list[str]) -> np.ndarray:
    text = trim(text)
    text = pc.if_else(no_value(text, gaps), None, text)
    return floats(pc.replace_substring(text, ",", ".") if style.mark == "," else text)


class Numbers:
    """Trimmed cells taken apart into sign, digits and unit."""

    def __init__(self, text: pa.Array) -> None:
        text = pc.replace_substring_regex(text, "[²³¹⁰-⁹]", "^")  # or 10² would become 102
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, replacement in RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
        parts = pc.extract_regex(text, PARTS)
        sign, before, self.digits, after = parts.flatten()
        self.negative = among(sign, ["-"])
        self.units = pc.binary_join_element_wise(before, after, "")
        self.point, self.comma = matches(self.digits, WITH_POINT), matches(self.digits, WITH_COMMA)

    def usual_unit(self) -> str:
        counts = self.units.drop_null().value_counts()
        return counts[np.argmax(counts.field("counts"))]["values"].as_py() if len(counts) else ""

    def fit(self, unit: str) -> np.ndarray:
        """Which cells are numbers in this unit, or bare."""
        return among(self.units, ["", unit])

    def has(self, sign: str) -> bool:
        return bool(flags(pc.match_substring(self.digits, sign)).any())

    def mark(self, style: Style, known: Mark | None, known_grouped: bool) -> Mark | None:
        """The decimal mark: by these cells, else by the table, else as `known` from training."""
        points, commas = (self.point & ~self.comma).sum(), (self.comma & ~self.point).sum()
        if points or commas:
            return "." if points >= commas else ","
        doubtful = matches(self.digits, r"\d+[.,]\d+")
        if not doubtful.any():
            return None
        if style.mark or (known and (known_grouped or not self.has(OTHER[known]))):
            return style.mark or known
        if style.plain and not self.has(","):
            return "."
        raise Ambiguous(
            int(doubtful.argmax()),
            'may have decimals or thousands. Set data.decimal to the decimal mark, "." or ",".',
        )

    def values(self, mark: Mark | None, unit: str) -> np.ndarray:
        """The numbers, with NaN for a cell that is none. 15% is 0.15, as in a spreadsheet."""
        valid = (self.comma if mark == "," else self.point) & self.fit(unit)
        digits = pc.if_else(valid, self.digits, None)
        digits = pc.replace_substring_regex(digits, "[. ']" if mark == "," else "[, ']", "")
        values = floats(pc.replace_substring(digits, ",", "."))
        if unit == "%":
            signed = among(self.units, ["%"])
            values[~signed & (values > 1)] = np.nan  # a bare 15 could be 15% or 1500%
            values[signed] /= 100
        return np.where(self.negative, -values, values)
