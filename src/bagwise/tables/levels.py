"""Text as categories: one spelling per level, and matching new cells to known levels."""

import string
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bagwise.tables.cells import GAPS, among, matches, trim

HALF_WIDTH = {ord(letter) + 0xFEE0: letter for letter in string.ascii_letters + string.digits}


def encode(text: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct cells, trimmed and in order of appearance, and each row's index."""
    encoded = pc.dictionary_encode(text.fill_null(""))
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32())
    cells = encoded.chunks[-1].dictionary if len(text) else pa.array([], pa.string())
    return trim(cells), indices.to_numpy()


def spell(text: pa.Array) -> pa.Array:
    """One spelling for what differs only by how it was saved: accents, spaces, TRUE and 1.0."""
    accented = ~np.array(pc.string_is_ascii(text), bool)
    if accented.any():
        composed = [
            unicodedata.normalize("NFC", cell).translate(HALF_WIDTH)
            for cell in text.filter(accented).to_pylist()
        ]
        text = pc.replace_with_mask(text, accented, pa.array(composed, pa.string()))
    text = pc.replace_substring_regex(text, r"[\s\p{Zs}]+", " ")
    text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return pc.if_else(matches(text, "(?i:true|false)"), pc.ascii_lower(text), text)


def categorize(text: pa.Array, index: np.ndarray, gaps: Sequence[str]) -> pd.Categorical:
    """The rows as a category with sorted levels."""
    text = spell(text)
    text = pc.if_else(
        among(text, [*GAPS, *spell(pa.array(gaps, pa.string())).to_pylist()]), None, text
    )
    levels = text.drop_null().unique().sort()
    codes = pc.index_in(text, levels).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes[index], pd.Index(levels, dtype="str"), validate=False)


def counts(values: pd.Categorical) -> np.ndarray:
    return np.bincount(values.codes[values.codes >= 0], minlength=len(values.categories))


def mostly_distinct(values: pd.Categorical) -> bool:
    """Whether there are too many levels, for these rows, to learn anything about each."""
    seen = counts(values)
    levels, rows = np.count_nonzero(seen), seen.sum()
    return bool((levels > 20 and levels > rows / 2) or 10 <= levels == rows)


def usual_case(values: pd.Categorical) -> np.ndarray:
    """For each level, the most common level that differs from it only in case or a last point."""
    keys = pd.factorize(_caseless(values.categories))[0]
    by_count = np.argsort(-counts(values), kind="stable")
    return by_count[np.unique(keys[by_count], return_index=True)[1]][keys]


def recode(values: pd.Categorical, codes: np.ndarray, levels: pd.Index) -> pd.Categorical:
    return pd.Categorical.from_codes(np.append(codes, -1)[values.codes], levels, validate=False)


def onto(values: pd.Categorical, levels: Sequence[str], keep_case: bool) -> pd.Categorical:
    """The values among known levels: the same text, else the only level that is nearly so."""

    def loose(text: pd.Index) -> pd.Index:
        text = text.str.replace(r"^0+(\d+)$", r"\1", regex=True)  # spreadsheets drop the zeros
        text = text.str.replace(r"^(-?\d+\.\d*[1-9])0+$", r"\1", regex=True)
        return text if keep_case else _caseless(text)

    known = pd.Index(levels, dtype="str")
    codes = known.get_indexer(values.categories)
    if (codes < 0).any():
        keys = loose(known)
        single = np.flatnonzero(~keys.duplicated(keep=False))
        near = np.append(single, -1)[keys[single].get_indexer(loose(values.categories))]
        codes = np.where(codes < 0, near, codes)
    return recode(values, codes, known)


def _caseless(text: pd.Index) -> pd.Index:
    return text.str.lower().str.replace(r"([^.])\.$", r"\1", regex=True)
