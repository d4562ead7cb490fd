"""Rows copied into a layout where one step down a tree is one comparison.

A tile is (slots, TILE rows), and a node's rule alone names its slot. Leaves name slot 0, which
sends every row left. In a *plain* table a column has one slot. With gaps or categories it has
four, one for each pair of flags: the number with gaps as -inf or as +inf, or the level's place.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import apart, inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    aligned,
    as_words,
    at,
    eight,
    fetch,
    floats,
    store,
    where,
    whole,
)
from bagwise.trees.nodes import IS_SPLIT, RULE_BITS, Cells

TILE = 2 * WIDTH


class Tiling(NamedTuple):
    n_columns: int  # 0 if the table is read where it lies
    shift: int  # the low bits of a rule that do not choose among slots

    @classmethod
    def of(cls, n_columns: int, plain: bool) -> "Tiling":
        return cls(n_columns, RULE_BITS if plain else 1)

    def blank(self, n_rows: int) -> np.ndarray:
        n_slots = 1 + (self.n_columns << RULE_BITS >> self.shift)
        return aligned((-(-n_rows // TILE), n_slots, TILE), float)


@inlined
def slot_start(shift: int, rule: int) -> int:
    return ((rule + (1 << shift) - 1) >> shift) * TILE


@apart
def copy_cells(
    cells: Cells, rows: Pointer, level_starts: Pointer, tiling: Tiling, tile: Pointer
) -> None:
    """Fill one tile. A category's codes wait in its first slot, as integers."""
    for i in range(0, TILE, WIDTH):
        store(tile, i, eight(-np.inf))
        for column in range(tiling.n_columns):
            values = fetch(at(cells.flat, column * cells.column_step), at(rows, i), cells.row_step)
            slot = at(tile, slot_start(tiling.shift, column << RULE_BITS | IS_SPLIT))
            if tiling.shift == RULE_BITS:
                store(slot, i, values)
            elif level_starts[column + 1] > level_starts[column]:
                store(as_words(slot), i, whole(values))
            else:
                store(slot, i, where(values == values, values, -np.inf))
                store(slot, TILE + i, where(values == values, values, np.inf))


@apart
def copy_places(level_starts: Pointer, places: Pointer, tiling: Tiling, tile: Pointer) -> None:
    """Fill in where one tree ranks the levels in one tile."""
    for column in range(tiling.n_columns if level_starts[tiling.n_columns] else 0):
        if level_starts[column + 1] > level_starts[column]:
            slot = at(tile, slot_start(1, column << RULE_BITS | IS_SPLIT))
            for i in range(0, TILE, WIDTH):
                keys = floats(fetch(at(places, level_starts[column]), at(as_words(slot), i), 1))
                store(slot, 2 * TILE + i, keys)
                store(slot, 3 * TILE + i, keys)
