"""Numbers and lists as they are written in a sentence, a table or along an axis."""

import math
from collections.abc import Iterable, Sequence

UNKNOWN = "n/a"
SCALES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, in whatever units the value has."""
    if not math.isfinite(value):
        return UNKNOWN if math.isnan(value) else "unbounded"
    if not 1e-4 <= abs(value) < 1e10:
        return f"{value + 0:.{digits}g}"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:,.{max(0, digits - 1 - exponent)}f}"


def percent(share: float, decimals: int = 1) -> str:
    """A share that is not exactly none or all never rounds to 0% or 100%."""
    if not math.isfinite(share):
        return UNKNOWN
    if share in (0, 1):
        return f"{share:.0%}"
    while round(100 * share, decimals) in (0, 100) and decimals < 6:
        decimals += 1
    return f"{share:,.{decimals}%}"


def ticks(values: Sequence[float], as_percent: bool = False) -> list[str]:
    """Short labels for evenly spaced values, with the digits it takes to tell them apart."""
    step = abs(values[1] - values[0]) if len(values) > 1 else 1
    largest = max(map(abs, values), default=0)
    if as_percent:
        scale, suffix = 0.01, "%"
    elif largest >= 1e15 or 0 < largest < 1e-3:
        exponent = math.floor(math.log10(largest))
        scale, suffix = 10.0**exponent, f"e{exponent}"
    else:
        fitting = (each for each in SCALES if largest >= max(1e4, each[0]) and step >= each[0] / 10)
        scale, suffix = next(fitting, (1, ""))
    decimals = len(f"{step / scale:.12f}".rstrip("0").partition(".")[2])
    decimals = min(decimals, max(0, 1 - math.floor(math.log10(step / scale))))
    labels = [f"{value / scale:.{decimals}f}" for value in values]
    return [label + suffix if float(label) else "0" + "%" * as_percent for label in labels]


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = list(items)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(name: str) -> str:
    """A user's name for a column, class or model, set apart from the sentence around it."""
    return f"“{name}”"
