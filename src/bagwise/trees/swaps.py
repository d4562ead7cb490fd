"""Where rows end up when a group of columns comes from a donor row instead.

Only a row whose path tests the group can move, and only from the first split that sends the donor
the other way. Each such *detour* is walked from there.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import apart, inlined, kernel
from bagwise.trees.lanes import Pointer, as_int, at, either
from bagwise.trees.nodes import IS_SPLIT, RULE_BITS, Cells, Forest
from bagwise.trees.tiles import TILE, Tiling, copy_cells, copy_places
from bagwise.trees.walk import Route, answer_of, fixed, route_of, rule_of, step

BLOCK = 8 * TILE  # rows


class Exchange(NamedTuple):
    """Tree t is asked about rows[starts[t]:starts[t + 1]]. Rows and donors have a tile to spare."""

    starts: np.ndarray
    rows: np.ndarray
    donors: np.ndarray
    leaves: np.ndarray  # that the rows reach unchanged
    parents: np.ndarray  # by node
    group_of: np.ndarray  # by column, from 1; group 0 is never swapped


class Detours(NamedTuple):
    positions: np.ndarray  # in the exchange's rows
    groups: np.ndarray
    answers: np.ndarray
    nodes: np.ndarray  # the rest is scratch
    active: np.ndarray
    offsets: np.ndarray  # (BLOCK, 2): where a row's cells and its donor's start
    last_met: np.ndarray  # by group: a position
    turns: np.ndarray  # the splits on one path that send the donor the other way

    @classmethod
    def blank(cls, size: int, n_groups: int, n_nodes: int) -> "Detours":
        positions, groups, nodes, active = np.empty((4, size + n_groups), np.uint32)
        offsets, last_met = np.empty((BLOCK, 2), np.intp), np.full(n_groups, -1)
        answers, turns = np.empty(len(nodes)), np.empty(n_nodes, np.uint32)
        return cls(positions, groups, answers, nodes, active, offsets, last_met, turns)


@kernel
def find_parents(forest: Forest, parents: np.ndarray) -> None:
    for tree in range(len(forest.node_starts) - 1):
        nodes, own = forest.nodes[forest.node_starts[tree] :], at(parents, forest.node_starts[tree])
        for node in range(forest.node_starts[tree + 1] - forest.node_starts[tree]):
            child = either(nodes[node].rule != 0, as_int(nodes[node].child), 0)
            own[child] = own[child + (child > 0)] = node  # leaves write to the root's unused entry


@inlined
def _list_detours(
    route: Route,
    donor: Pointer,
    position: int,
    parents: Pointer,
    exchange: Exchange,
    out: Detours,
    size: int,
) -> int:
    group_of, turns, last_met = at(exchange.group_of, 0), at(out.turns, 0), at(out.last_met, 0)
    node, n_turns = as_int(at(exchange.leaves, 0)[position]), 0
    while node:
        parent = as_int(parents[node])
        turns[n_turns] = other = step(route, parent, donor)
        node, n_turns = parent, n_turns + (other != node)
    for turn in range(n_turns - 1, -1, -1):
        group = group_of[rule_of(route, parents[turns[turn]]) >> RULE_BITS]
        at(out.positions, size)[0], at(out.groups, size)[0] = position, group
        at(out.nodes, size)[0], at(out.active, size)[0] = turns[turn], size
        size += (last_met[group] != position) & (group > 0)
        last_met[group] = position
    return size


@inlined
def _step_swapped(
    route: Route, node: int, group_of: Pointer, group: int, own: Pointer, donor: Pointer
) -> int:
    swapped = group_of[rule_of(route, node) >> RULE_BITS] == group
    return step(route, node, either(swapped, donor, own))


@inlined
def _walk_detours(
    route: Route, cells: Pointer, first: int, group_of: Pointer, out: Detours, start: int, stop: int
) -> None:
    """By turns, so that the processor overlaps their memory reads."""
    positions, groups, nodes = at(out.positions, 0), at(out.groups, 0), at(out.nodes, 0)
    active, n_active = at(out.active, start), stop - start
    while n_active:
        n_left = 0
        for k in range(n_active):
            detour = active[k]
            node, group = as_int(nodes[detour]), groups[detour]
            offsets = at(out.offsets, 2 * (positions[detour] - first))
            own, donor = at(cells, offsets[0]), at(cells, offsets[1])
            node = _step_swapped(route, node, group_of, group, own, donor)
            node = _step_swapped(route, node, group_of, group, own, donor)
            nodes[detour], active[n_left] = node, detour
            n_left += rule_of(route, node) & IS_SPLIT
        n_active = n_left


@apart
def _swap_block(
    tree: Route,
    plain: bool,
    shift: int,
    cells: Pointer,
    span: tuple,
    parents: Pointer,
    exchange: Exchange,
    out: Detours,
    size: int,
) -> tuple[int, int]:
    route, (first, stop), start = fixed(tree, plain, shift), span, size
    position = first
    while position < stop and size + len(out.last_met) < len(out.nodes):
        donor = at(cells, out.offsets[position - first, 1])
        size = _list_detours(route, donor, position, parents, exchange, out, size)
        position += 1
    _walk_detours(route, cells, first, at(exchange.group_of, 0), out, start, size)
    return position, size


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
def find_detours(
    forest: Forest,
    cells: Cells,
    exchange: Exchange,
    tiling: Tiling,
    tiles: np.ndarray,
    first: int,
    out: Detours,
) -> tuple[int, int]:
    """Fill `out` from position `first` on. Returns where to resume, and the number of detours.

    Groups are numbered on from tree to tree. `tiles` has room for two blocks.
    """
    tree, size, n_groups, plain = 0, 0, len(out.last_met), tiling.shift == RULE_BITS
    while first < exchange.starts[-1] and size + n_groups < len(out.nodes):
        while first >= exchange.starts[tree + 1]:
            tree += 1
        route, stop = route_of(forest, tree, cells), exchange.starts[tree + 1]
        span = first, first + BLOCK if first + BLOCK < stop else stop
        for side, rows in enumerate((exchange.rows, exchange.donors)):
            _lay_out(route, cells, rows[span[0] : span[1]], side, tiling, tiles, out.offsets)
        parents, start = at(exchange.parents, forest.node_starts[tree]), size
        table = at(tiles, 0) if tiling.n_columns else at(cells.flat, 0)
        if not tiling.n_columns:
            first, size = _swap_block(route, False, 0, table, span, parents, exchange, out, size)
        elif plain:
            first, size = _swap_block(
                route, True, RULE_BITS, table, span, parents, exchange, out, size
            )
        else:
            first, size = _swap_block(route, False, 1, table, span, parents, exchange, out, size)
        for k in range(np.uintp(start), np.uintp(size)):
            out.answers[k] = answer_of(route, out.nodes[k])
            out.groups[k] += tree * n_groups
    return first, size
