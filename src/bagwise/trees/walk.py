"""Send rows down trees.

Rows walk in blocks, a few steps each in turn, so that the processor overlaps their memory reads.
Leaves point at themselves, so a step needs no test for having arrived.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import Pointer, at, either
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, IS_SPLIT, RULE_BITS, Cells, Forest

BLOCK = 256
_STEPS = 3  # between checks for having arrived


class Route(NamedTuple):
    """One tree over one table."""

    nodes: np.ndarray
    root: int
    level_starts: Pointer
    places: Pointer
    has_levels: bool
    cells: Pointer
    row_step: int
    column_step: int


@inlined
def _route(forest: Forest, tree: int, cells: Cells) -> Route:
    n_levels = forest.places.shape[1]
    return Route(
        forest.nodes,
        forest.node_starts[tree],
        at(forest.level_starts, 0),
        at(forest.places, tree * n_levels),
        n_levels > 0,
        at(cells.flat, 0),
        cells.row_step,
        cells.column_step,
    )


@inlined
def _rule(route: Route, node: int) -> int:
    return route.nodes[np.uintp(route.root + node)].rule


@inlined
def _step(route: Route, node: int, row: int) -> int:
    record = route.nodes[np.uintp(route.root + node)]
    rule = np.intp(record.rule)
    column = rule >> RULE_BITS
    value = route.cells[row * route.row_step + column * route.column_step]
    if route.has_levels:
        is_level = rule & IS_CATEGORY != 0
        level = either(is_level, route.level_starts[column] + int(either(is_level, value, 0.0)), 0)
        value = either(is_level, float(route.places[level]), value)
    reasons = IS_SPLIT * (value > record.value) | GAP_GOES_RIGHT * (value != value)
    return np.intp(record.child) + (reasons & rule != 0)


@kernel
def find_leaves(
    forest: Forest,
    cells: Cells,
    starts: np.ndarray,
    rows: np.ndarray,
    walking: np.ndarray,
    leaves: np.ndarray,
    answers: np.ndarray,
) -> None:
    """For tree t and i in starts[t]:starts[t + 1], the leaf that rows[i] reaches and its answer.

    Mixed leaves are renumbered to their rows in the whole forest's shares.
    """
    for tree in range(len(starts) - 1):
        route = _route(forest, tree, cells)
        shift = float(forest.share_starts[tree])
        for first in range(starts[tree], starts[tree + 1], BLOCK):
            size = BLOCK if first + BLOCK < starts[tree + 1] else starts[tree + 1] - first
            row, node, active = at(rows, first), at(leaves, first), at(walking, 0)
            for i in range(size):
                node[i], active[i] = 0, i
            n_active = size
            while n_active:
                n_left = 0
                for k in range(n_active):
                    i = active[k]
                    here, its_row = np.intp(node[i]), np.intp(row[i])
                    for _ in range(_STEPS):
                        here = _step(route, here, its_row)
                    node[i], active[n_left] = here, i
                    n_left += _rule(route, here) & IS_SPLIT
                n_active = n_left
            answer = at(answers, first)
            for i in range(size):
                value = route.nodes[np.uintp(route.root + node[i])].value
                answer[i] = value - shift if shift and value < 0 else value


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
    route, capacity = _route(forest, 0, cells), detours.shape[1]
    position, group, node = at(detours, 0), at(detours, capacity), at(detours, 2 * capacity)
    active, group_at, met = at(detours, 3 * capacity), at(group_of, 0), at(met_by, 0)
    n_detours, i = 0, first
    while i < len(rows) and n_detours + len(met_by) < capacity:
        here, row, donor = 0, np.intp(rows[i]), np.intp(donors[i])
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
                np.intp(node[detour]),
                rows[position[detour]],
                donors[position[detour]],
            )
            for _ in range(2):
                swapped = group_at[_rule(route, here) >> RULE_BITS] == group[detour]
                here = _step(route, here, np.intp(either(swapped, donor, row)))
            node[detour], active[n_left] = here, detour
            n_left += _rule(route, here) & IS_SPLIT
        n_active = n_left
    return i, n_detours
