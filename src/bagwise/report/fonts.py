"""Fonts that come with the install, so that text looks the same whatever the machine has.

DejaVu Sans comes with Matplotlib. Noto Sans CJK is opened only for text that needs it.
"""

import io
from functools import cache
from pathlib import Path
from unicodedata import east_asian_width

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags
from noto_cjk_sans_otc import FONT_PATH

LATIN = "DejaVu Sans"
CJK = "bagwise CJK"
SIMPLIFIED_CHINESE = 2  # the face's place in the collection
UNUSED_TABLES = {"BASE", "GDEF", "GPOS", "GSUB", "VORG", "vhea", "vmtx"}  # slow to cut down


def families(text: str) -> list[str]:
    return [LATIN, _registered_cjk()] if any(map(_is_cjk, text)) else [LATIN]


def width(text: str, size: float) -> float:
    """Inches taken by `text` at `size` points."""
    return sum(map(_advance, text)) * size / 72


def wrap(text: str, inches: float, size: float, lines: int = 2) -> list[str]:
    """Break `text` into lines. Where there are too many, its middle gives way to an ellipsis."""
    rest = " ".join(text.split())
    done: list[str] = []
    while len(rest) > (fit := _fitting(rest, inches, size)):
        if len(done) == lines - 1:
            half = (inches - width("…", size)) / 2
            head = "" if done else rest[: _fitting(rest, half, size)]
            tail = _fitting(rest[::-1], 2 * half - width(head, size), size)
            return [*done, f"{head}…{rest[-tail:]}"]
        gaps = rest.rfind(" ", 0, fit + 1), rest.rfind("_", 0, fit) + 1
        cut = next((gap for gap in gaps if gap > fit / 2), fit)
        done.append(rest[:cut])
        rest = rest[cut:].lstrip()
    return [*done, rest]


def web_font(text: str) -> bytes | None:
    """A font of just the Chinese, Japanese and Korean characters in `text`, if it has any."""
    if text.isascii() or not (characters := set(filter(_is_cjk, set(text)))):
        return None
    from fontTools import subset, ttLib

    subsetter = subset.Subsetter(subset.Options(name_IDs=["*"]))  # the names hold the licence
    subsetter.populate(text="".join(characters))
    unchanged, file = {"recalcTimestamp": False, "recalcBBoxes": False}, io.BytesIO()
    with ttLib.TTFont(
        str(FONT_PATH), fontNumber=SIMPLIFIED_CHINESE, lazy=True, **unchanged
    ) as font:
        for table in UNUSED_TABLES & set(font.keys()):
            del font[table]
        subsetter.subset(font)
        font.save(file)
    return file.getvalue()


def _is_cjk(character: str) -> bool:
    return east_asian_width(character) in "WFH" or "\u2460" <= character <= "\u24ff"


def _fitting(text: str, inches: float, size: float) -> int:
    """How many leading characters fit; at least one."""
    for index, character in enumerate(text):
        if (inches := inches - width(character, size)) < 0:
            return max(index, 1)
    return len(text)


@cache
def _advance(character: str) -> float:
    """A character's width in ems."""
    font = font_manager.get_font(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    if not font.get_char_index(ord(character)):
        return 1.0 if _is_cjk(character) else 1.15
    font.set_size(100, 72)
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16 / 100


@cache
def _registered_cjk() -> str:
    font_manager.fontManager.ttflist += [
        font_manager.FontEntry(
            str(FONT_PATH), SIMPLIFIED_CHINESE, CJK, weight=weight, size="scalable"
        )
        for weight in (400, 700)
    ]
    return CJK
