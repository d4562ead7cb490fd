"""Where rows end up when a group of columns comes from a donor row instead.

Only a row whose path tests the group can move, and only from the first split that sends the donor
the other way. So each row is walked once unchanged, as group 0, and each such *detour* from there.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import apart, inlined, kernel
from bagwise.trees.lanes import Pointer, as_int, at, either
from bagwise.trees.nodes import IS_SPLIT, RULE_BITS, Cells, Forest
from bagwise.trees.tiles import TILE, Tiling, copy_cells, copy_places
from bagwise.trees.walk import Route, answer_of, fixed, route_of, rule_of, step

BLOCK = 4 * TILE  # rows
_ABREAST, _BURST = 4, 3  # walks side by side, and their steps before the ended ones are dropped


class Exchange(NamedTuple):
    """Tree t is asked about rows[starts[t]:starts[t + 1]]. Rows and donors have a tile to spare."""

    starts: np.ndarray
    rows: np.ndarray
    donors: np.ndarray
    group_of: np.ndarray  # by column, from 1; group 0 is never swapped


class Walks(NamedTuple):
    positions: np.ndarray  # in the exchange's rows
    groups: np.ndarray
    answers: np.ndarray
    nodes: np.ndarray  # the rest is scratch
    active: np.ndarray
    offsets: np.ndarray  # (BLOCK, 2): where a row's cells and its donor's start
    started: np.ndarray  # (BLOCK, groups): has this walk been listed?
    turns: np.ndarray  # (any, 3): a row, a split, and the child that only its donor takes

    @classmethod
    def blank(cls, size: int, n_groups: int) -> "Walks":
        """Room for `size` walks, and then for one more block's."""
        room = size + BLOCK * n_groups + _ABREAST
        positions, groups, nodes, active = np.empty((4, room), np.uint32)
        offsets, started = np.empty((BLOCK, 2), np.intp), np.zeros((BLOCK, n_groups), np.uint8)
        turns = np.empty((BLOCK * _BURST + 1, 3), np.uint32)
        return cls(positions, groups, np.empty(room), nodes, active, offsets, started, turns)


class _Block(NamedTuple):
    """Up to BLOCK rows of one tree. While they are walked, positions count from the first."""

    cells: Pointer
    group_of: Pointer
    n_groups: int
    positions: Pointer
    groups: Pointer
    nodes: Pointer
    active: Pointer
    offsets: Pointer
    started: Pointer
    turns: Pointer


@inlined
def _list_walk(block: _Block, size: int, position: int, group: int, node: int) -> int:
    """Unless it is listed already. Returns the new size."""
    block.positions[size], block.groups[size], block.nodes[size] = position, group, node
    started = at(block.started, position * block.n_groups + group)
    is_new, started[0] = 1 - started[0], 1
    return size + is_new


@inlined
def _lane(block: _Block, walk: int) -> tuple[int, int, Pointer, Pointer]:
    position = as_int(block.positions[walk])
    own, donor = block.offsets[2 * position], block.offsets[2 * position + 1]
    return position, as_int(block.groups[walk]), at(block.cells, own), at(block.cells, donor)


@inlined
def _advance(
    route: Route, block: _Block, unchanged: bool, lane: tuple, node: int, n_turns: int
) -> tuple[int, int]:
    position, group, own, donor = lane
    if not unchanged:
        swapped = block.group_of[rule_of(route, node) >> RULE_BITS] == group
        return step(route, node, either(swapped, donor, own)), n_turns
    ahead, aside = step(route, node, own), step(route, node, donor)
    turn = at(block.turns, 3 * n_turns)
    turn[0], turn[1], turn[2] = position, node, aside
    return ahead, n_turns + (aside != ahead)


@inlined
def _advance_four(route: Route, block: _Block, unchanged: bool, walks: Pointer, n: int) -> int:
    """Side by side, so that the processor overlaps their memory reads. `n` counts the turns."""
    nodes, (p, q, r, s) = block.nodes, (walks[0], walks[1], walks[2], walks[3])
    lanes = _lane(block, p), _lane(block, q), _lane(block, r), _lane(block, s)
    a, b, c, d = as_int(nodes[p]), as_int(nodes[q]), as_int(nodes[r]), as_int(nodes[s])
    for _ in range(_BURST):
        a, n = _advance(route, block, unchanged, lanes[0], a, n)
        b, n = _advance(route, block, unchanged, lanes[1], b, n)
        c, n = _advance(route, block, unchanged, lanes[2], c, n)
        d, n = _advance(route, block, unchanged, lanes[3], d, n)
    nodes[p], nodes[q], nodes[r], nodes[s] = a, b, c, d
    return n


@inlined
def _finish(route: Route, block: _Block, unchanged: bool, start: int, size: int) -> int:
    """Take walks start:size to their leaves. Unchanged ones add their detours to the size."""
    active, n_active = block.active, size - start
    for k in range(n_active):
        active[k] = start + k
    while n_active:
        active[n_active] = active[n_active + 1] = active[n_active + 2] = active[n_active - 1]
        n_turns = n_left = 0
        for k in range(0, n_active, _ABREAST):
            n_turns = _advance_four(route, block, unchanged, at(active, k), n_turns)
        for k in range(n_turns):
            turn = at(block.turns, 3 * k)
            group = block.group_of[rule_of(route, turn[1]) >> RULE_BITS]
            size = _list_walk(block, size, as_int(turn[0]), group, as_int(turn[2]))
        for k in range(n_active):
            active[n_left] = walk = active[k]
            n_left += rule_of(route, block.nodes[walk]) & IS_SPLIT
        n_active = n_left
    return size


@apart
def _walk_block(tree: Route, plain: bool, shift: int, block: _Block, n_rows: int) -> int:
    """Returns the number of walks."""
    route = fixed(tree, plain, shift)
    for position in range(n_rows):
        _list_walk(block, position, position, as_int(0), as_int(0))
    size = _finish(route, block, True, as_int(0), n_rows)
    return _finish(route, block, False, n_rows, size)


@inlined
def _lay_out(
    route: Route,
    cells: Cells,
    rows: np.ndarray,
    side: int,
    tiling: Tiling,
    tiles: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Note where a block's rows (side 0) or donors (side 1) start, in the table or in tiles."""
    for i in range(len(rows)):
        lane, tile_start = i & (TILE - 1), (side * BLOCK + (i & -TILE)) * tiles.shape[1]
        offsets[i, side] = tile_start + lane if tiling.n_columns else rows[i] * cells.row_step
        if tiling.n_columns and lane == 0:
            copy_cells(cells, at(rows, i), route.level_starts, tiling, at(tiles, tile_start))
            copy_places(route.level_starts, route.places, tiling, at(tiles, tile_start))


@kernel
def find_swaps(
    forest: Forest,
    cells: Cells,
    exchange: Exchange,
    tiling: Tiling,
    tiles: np.ndarray,
    first: int,
    out: Walks,
) -> tuple[int, int]:
    """Fill `out` from position `first` on. Returns where to resume, and the number of walks.

    Groups are numbered on from tree to tree. `tiles` has room for two blocks.
    """
    tree, size, n_groups = 0, 0, out.started.shape[1]
    while first < exchange.starts[-1] and size + out.started.size + _ABREAST <= len(out.nodes):
        while first >= exchange.starts[tree + 1]:
            tree += 1
        route, stop = route_of(forest, tree, cells), exchange.starts[tree + 1]
        n_rows = BLOCK if first + BLOCK < stop else stop - first
        for side, rows in enumerate((exchange.rows, exchange.donors)):
            _lay_out(route, cells, rows[first : first + n_rows], side, tiling, tiles, out.offsets)
        block = _Block(
            at(tiles, 0) if tiling.n_columns else at(cells.flat, 0),
            at(exchange.group_of, 0),
            n_groups,
            at(out.positions, size),
            at(out.groups, size),
            at(out.nodes, size),
            at(out.active, 0),
            at(out.offsets, 0),
            at(out.started, 0),
            at(out.turns, 0),
        )
        if not tiling.n_columns:
            n_walks = _walk_block(route, False, 0, block, n_rows)
        elif tiling.shift == RULE_BITS:
            n_walks = _walk_block(route, True, RULE_BITS, block, n_rows)
        else:
            n_walks = _walk_block(route, False, 1, block, n_rows)
        answers = at(out.answers, size)
        for k in range(n_walks):
            block.started[block.positions[k] * n_groups + block.groups[k]] = 0
            answers[k] = answer_of(route, block.nodes[k])
            block.positions[k] += first
            block.groups[k] += tree * n_groups
        first, size = first + n_rows, size + n_walks
    return first, size
