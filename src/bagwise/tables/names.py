"""Column names: tidying them, keeping them distinct and finding the one a user means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from bagwise.errors import BagwiseError


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).lstrip("\ufeff").split())


def key(name: str) -> str:
    """What spellings of one name share: all but letter case, spaces and underscores."""
    return re.sub("[ _]", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def words(name: str) -> str:
    """The name in lower case, with camelCase taken apart."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()


def distinct(names: Sequence[str]) -> list[str]:
    """The names with _2, _3, ... after any that repeats an earlier one."""
    taken, counts, result = set(names), dict.fromkeys(names, 0), []
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name}_{counts[name]}" in taken:
            counts[name] += 1
        result.append(name if counts[name] == 1 else f"{name}_{counts[name]}")
        taken.add(result[-1])
    return result


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name's column: the exact one, else the only other with the same `key`."""
    present = set(names)
    found = {name: tidy(name) if tidy(name) in present else "" for name in wanted}
    unclaimed: dict[str, list[str]] = {}
    for name in present - set(found.values()):
        unclaimed.setdefault(key(name), []).append(name)
    for name in found:
        if not found[name] and len(unclaimed.get(key(name), [])) == 1:
            found[name] = unclaimed.pop(key(name))[0]
    return {name: column for name, column in found.items() if column}


def find(wanted: Sequence[str], names: Sequence[str], param: str) -> list[str]:
    """The columns that `param` names, or an error with the nearest names."""
    found = match(wanted, names)
    for name in wanted:
        if name not in found:
            raise BagwiseError(f"{param} names {name!r}, which is no column. {hint(name, names)}")
    return [found[name] for name in wanted]


def hint(name: str, names: Sequence[str]) -> str:
    near = difflib.get_close_matches(key(name), {key(other) for other in names})
    if near:
        meant = [other for close in near for other in names if key(other) == close]
        return f"Did you mean {' or '.join(map(repr, meant))}?"
    return f"The columns are {listing(names)}."


def listing(items: Sequence[object], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
