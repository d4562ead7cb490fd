"""Send rows down trees.

Eight rows walk in lock step, so that the processor overlaps their memory reads. Leaves point at
themselves, so a step needs no test for having arrived.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, as_int, at, either
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, IS_SPLIT, RULE_BITS, Cells, Forest

BLOCK = 64  # rows
FEW_COLUMNS = 48  # up to here, looking up each level once per row beats once per step


class Route(NamedTuple):
    """One tree over one table. Flags that are constant where a walk is inlined cost nothing."""

    nodes: np.ndarray
    level_starts: Pointer
    places: Pointer
    column_step: int
    levels: bool  # must codes be looked up?
    gaps: bool  # may cells be NaN?


@inlined
def _route(forest: Forest, tree: int, cells: Cells, gaps: bool) -> Route:
    n_levels = forest.places.shape[1]
    nodes = forest.nodes[forest.node_starts[tree] :]
    starts, places = at(forest.level_starts, 0), at(forest.places, tree * n_levels)
    return Route(nodes, starts, places, cells.column_step, n_levels > 0, gaps)


@inlined
def _row(cells: Cells, row: int) -> Pointer:
    return at(cells.flat, row * cells.row_step)


@inlined
def _rule(route: Route, node: int) -> int:
    return route.nodes[np.uintp(node)].rule


@inlined
def _step(route: Route, node: int, row: Pointer) -> int:
    record = route.nodes[np.uintp(node)]
    rule = as_int(record.rule)
    column = rule >> RULE_BITS
    value = row[column * route.column_step]
    if route.levels:
        is_level = rule & IS_CATEGORY != 0
        level = either(is_level, route.level_starts[column] + int(value), 0)
        value = either(is_level, float(route.places[level]), value)
    if route.gaps:
        reasons = IS_SPLIT * (value > record.value) | GAP_GOES_RIGHT * (value != value)
        return as_int(record.child) + (reasons & rule != 0)
    return as_int(record.child) + (IS_SPLIT * (value > record.value) & rule)


@inlined
def _walk_block(route: Route, cells: Pointer, offsets: Pointer, size: int, leaves: Pointer) -> None:
    """Both `offsets` and `leaves` run on to a multiple of eight."""
    n_steps = 0
    for i in range(0, size, 8):
        o = at(offsets, i)
        r0, r1, r2, r3 = at(cells, o[0]), at(cells, o[1]), at(cells, o[2]), at(cells, o[3])
        r4, r5, r6, r7 = at(cells, o[4]), at(cells, o[5]), at(cells, o[6]), at(cells, o[7])
        a = b = c = d = e = f = g = h = 0
        n_steps = burst = n_steps >> 1 | 1  # at first, half of what the last eight rows took
        while True:
            for _ in range(burst):
                a, b = _step(route, a, r0), _step(route, b, r1)
                c, d = _step(route, c, r2), _step(route, d, r3)
                e, f = _step(route, e, r4), _step(route, f, r5)
                g, h = _step(route, g, r6), _step(route, h, r7)
            rules = _rule(route, a) | _rule(route, b) | _rule(route, c) | _rule(route, d)
            if not rules | _rule(route, e) | _rule(route, f) | _rule(route, g) | _rule(route, h):
                break
            n_steps, burst = n_steps + 2, 2
        out = at(leaves, i)
        out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, f, g, h


@inlined
def _copy_with_places(
    route: Route, n_columns: int, cells: Pointer, offsets: Pointer, size: int, copy: Pointer
) -> None:
    """Copy a block of rows, column by column, with each level's place for its code."""
    for j in range(n_columns):
        column, out = at(cells, j * route.column_step), at(copy, j * BLOCK)
        if route.level_starts[j + 1] > route.level_starts[j]:
            places = at(route.places, route.level_starts[j])
            for i in range(size):
                out[i] = places[int(column[offsets[i]])]
        else:
            for i in range(size):
                out[i] = column[offsets[i]]
    for i in range(size):
        offsets[i] = i


@kernel
def find_leaves(
    forest: Forest,
    cells: Cells,
    gaps: bool,
    starts: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
    leaves: np.ndarray,
    answers: np.ndarray,
) -> None:
    """For tree t and i in starts[t]:starts[t + 1], the leaf that rows[i] reaches and its answer.

    Mixed leaves are renumbered to their rows in the whole forest's shares. `leaves` has seven
    slots to spare, and `scratch` is (FEW_COLUMNS + 1, BLOCK).
    """
    offsets, n_columns = at(scratch[0].view(np.intp), 0), len(forest.level_starts) - 1
    for tree in range(len(starts) - 1):
        route, shift = _route(forest, tree, cells, gaps), float(forest.share_starts[tree])
        nodes, level_starts, places, step, levels, _ = route
        for first in range(starts[tree], starts[tree + 1], BLOCK):
            size = BLOCK if first + BLOCK < starts[tree + 1] else starts[tree + 1] - first
            row, leaf, table = at(rows, first), at(leaves, first), at(cells.flat, 0)
            for i in range(size):
                offsets[i] = row[i] * cells.row_step
            if levels and n_columns <= FEW_COLUMNS:
                _copy_with_places(route, n_columns, table, offsets, size, at(scratch, BLOCK))
                table, step = at(scratch, BLOCK), BLOCK
            for i in range(size, size + (-size & 7)):
                offsets[i] = offsets[0]
            if levels and n_columns > FEW_COLUMNS:
                way = Route(nodes, level_starts, places, step, True, True)
                _walk_block(way, table, offsets, size, leaf)
            elif gaps:
                way = Route(nodes, level_starts, places, step, False, True)
                _walk_block(way, table, offsets, size, leaf)
            else:
                way = Route(nodes, level_starts, places, step, False, False)
                _walk_block(way, table, offsets, size, leaf)
            answer = at(answers, first)
            for i in range(size):
                answer[i] = nodes[leaf[i]].value
            for i in range(size if shift else 0):
                answer[i] -= shift if answer[i] < 0 else 0.0


@kernel
def find_swapped_leaves(
    forest: Forest,
    cells: Cells,
    rows: np.ndarray,
    donors: np.ndarray,
    group_of: np.ndarray,
    first: int,
    met_by: np.ndarray,
    detours: np.ndarray,
) -> tuple[int, int]:
    """Where rows end up in the first tree when a group of columns comes from a donor row instead.

    Only a row whose path tests the group can move, and only from the first split that sends the
    donor the other way. Each such detour is a column of `detours`: position in `rows`, group, leaf.
    Starts at rows[first]; returns where to resume once `detours` is full, and how many it holds.
    """
    route, capacity = _route(forest, 0, cells, True), detours.shape[1]
    position, group, node = at(detours, 0), at(detours, capacity), at(detours, 2 * capacity)
    active, group_at, met = at(detours, 3 * capacity), at(group_of, 0), at(met_by, 0)
    n_detours, i = 0, first
    while i < len(rows) and n_detours + len(met_by) < capacity:
        here, row, donor = 0, _row(cells, rows[i]), _row(cells, donors[i])
        while _rule(route, here):
            tested = group_at[_rule(route, here) >> RULE_BITS]
            own, other = _step(route, here, row), _step(route, here, donor)
            position[n_detours], group[n_detours], node[n_detours] = i, tested, other
            parts = (own != other) & (tested > 0) & (met[tested] != i)
            met[tested] = either(parts, i, met[tested])
            n_detours += parts
            here = own
        i += 1
    for k in range(n_detours):
        active[k] = k
    n_active = n_detours
    while n_active:
        n_left = 0
        for k in range(n_active):
            detour = active[k]
            here, row, donor = (
                as_int(node[detour]),
                rows[position[detour]],
                donors[position[detour]],
            )
            for _ in range(2):
                swapped = group_at[_rule(route, here) >> RULE_BITS] == group[detour]
                here = _step(route, here, _row(cells, either(swapped, donor, row)))
            node[detour], active[n_left] = here, detour
            n_left += _rule(route, here) & IS_SPLIT
        n_active = n_left
    return i, n_detours
