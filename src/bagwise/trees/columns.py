"""The table as one tree sees it: drawing its columns, and reading a node's keys in them.

A cell's *key* is its rank or, for a category, its level's place in this tree's order.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.bins import AT_ONCE
from bagwise.trees.chance import below
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import WIDTH, Pointer, as_int, at, load, store, word_at
from bagwise.trees.rows import Rows


class Columns(NamedTuple):
    ranks: Pointer  # (n_rows, n_columns, rank_bytes)
    rank_bytes: int
    bins: Pointer  # (n_columns, n_rows)
    n_rows: int
    n_columns: int
    n_ranks: Pointer
    level_starts: Pointer
    places: Pointer
    pool: Pointer  # the columns this tree may use, shuffled as they are drawn
    n_pool: int
    n_tries: int
    barren_until: Pointer  # a column has no cut in any node that ends by this position
    seed: np.uint64


class Group(NamedTuple):
    """Up to four columns, searched side by side. Spare slots hold other valid columns."""

    size: int
    columns: Pointer


@inlined
def is_category(columns: Columns, column: int) -> bool:
    return columns.level_starts[column + 1] > columns.level_starts[column]


@inlined
def _rank_mask(columns: Columns) -> int:
    return (1 << 8 * columns.rank_bytes) - 1


@inlined
def key_of(columns: Columns, column: int, row: int) -> int:
    cell = row * columns.n_columns + column
    rank = word_at(columns.ranks, cell * columns.rank_bytes) & _rank_mask(columns)
    if is_category(columns, column):
        return as_int(columns.places[columns.level_starts[column] + rank])
    return as_int(rank)


@inlined
def draw_column(columns: Columns, tried: int, turn: int) -> int:
    """One of those not yet tried in this node."""
    place = tried + below(columns.seed, turn + tried, columns.n_pool - tried)
    column = columns.pool[place]
    columns.pool[place], columns.pool[tried] = columns.pool[tried], column
    return as_int(column)


@inlined
def side_by_side(table: Pointer, step: int, group: Group) -> tuple:
    """Where the group's columns start, in a table whose columns are `step` apart."""
    a, b, c, d = group.columns[0], group.columns[1], group.columns[2], group.columns[3]
    return at(table, a * step), at(table, b * step), at(table, c * step), at(table, d * step)


@inlined
def _to_places(columns: Columns, column: int, keys: Pointer, size: int, step: int) -> None:
    if is_category(columns, column):
        places = at(columns.places, columns.level_starts[column])
        for i in range(0, size * step, step):
            keys[i] = places[keys[i]]


@inlined
def gather_ranks(columns: Columns, group: Group, rows: Rows, ranks: Pointer) -> None:
    for slot in range(group.size, AT_ONCE):  # so that spare slots widen no histogram
        group.columns[slot] = group.columns[0]
    a, b, c, d = side_by_side(columns.ranks, columns.rank_bytes, group)
    members, step = rows.members, columns.n_columns * columns.rank_bytes
    for i in range(rows.size):
        row, out = members[i] * step, at(ranks, AT_ONCE * i)
        words = word_at(a, row), word_at(b, row), word_at(c, row), word_at(d, row)
        out[0], out[1], out[2], out[3] = words
    for i in range(0, AT_ONCE * rows.size, WIDTH):  # apart, so that more of the reads overlap
        store(ranks, i, load(ranks, i) & _rank_mask(columns))


@inlined
def gather_keys(columns: Columns, group: Group, rows: Rows, keys: Pointer) -> None:
    gather_ranks(columns, group, rows, keys)
    for slot in range(group.size):
        _to_places(columns, group.columns[slot], at(keys, slot), rows.size, AT_ONCE)


@inlined
def gather_fixed_bins(columns: Columns, column: int, rows: Rows, out: Pointer) -> None:
    bins, members = at(columns.bins, column * columns.n_rows), rows.members
    for i in range(0, rows.size, 4):
        a, b, c, d = members[i], members[i + 1], members[i + 2], members[i + 3]
        out[i], out[i + 1], out[i + 2], out[i + 3] = bins[a], bins[b], bins[c], bins[d]
    _to_places(columns, column, out, rows.size, 1)
