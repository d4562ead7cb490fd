"""Send rows down trees.

Sixteen rows walk in lock step, so that the processor overlaps their memory reads. Leaves point at
themselves, so a step needs no test for having arrived.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.ahead import (
    nodes_per_tile,
    prefetch_next_tile,
    prefetch_nodes,
    prefetch_rows,
    prefetch_turn,
)
from bagwise.trees.jit import apart, compact_kernel, inlined
from bagwise.trees.lanes import Pointer, as_int, at, either
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, IS_SPLIT, RULE_BITS, Cells, Forest
from bagwise.trees.tiles import TILE, Tiling, copy_cells, copy_places, slot_start

Four = tuple[int, int, int, int]


class Route(NamedTuple):
    """One tree over one table. Flags that are constant where a walk is inlined cost nothing."""

    nodes: np.ndarray
    level_starts: Pointer
    places: Pointer
    has_levels: bool
    first_share: float
    column_step: int
    plain: bool  # no gaps, and no categories
    shift: int  # the tiling's, or 0 if the table is read where it lies


@inlined
def route_of(forest: Forest, tree: int, cells: Cells) -> Route:
    starts, places = at(forest.level_starts, 0), at(forest.places, tree * forest.places.shape[1])
    nodes, first_share = forest.nodes[forest.node_starts[tree] :], 1.0 * forest.share_starts[tree]
    return Route(
        nodes, starts, places, forest.places.size > 0, first_share, cells.column_step, False, 0
    )


@inlined
def fixed(route: Route, plain: bool, shift: int) -> Route:
    """The route with the flags that a walk is compiled for."""
    nodes, level_starts, places, has_levels, first_share, column_step, _, _ = route
    return Route(
        nodes, level_starts, places, has_levels, first_share, column_step, plain, as_int(shift)
    )


@inlined
def answer_of(route: Route, leaf: int) -> float:
    """Mixed leaves are renumbered to their rows in the whole forest's shares."""
    value = route.nodes[np.uintp(leaf)].value
    return value - either(value < 0, route.first_share, 0.0)


@inlined
def rule_of(route: Route, node: int) -> int:
    return route.nodes[np.uintp(node)].rule


@inlined
def step(route: Route, node: int, row: Pointer) -> int:
    record = route.nodes[np.uintp(node)]
    rule, child = as_int(record.rule), as_int(record.child)
    if route.shift:
        return child + (not row[slot_start(route.shift, rule)] <= record.value)
    column = rule >> RULE_BITS
    value = row[column * route.column_step]
    if route.plain:
        return child + (IS_SPLIT * (value > record.value) & rule)
    if route.has_levels:
        is_level = rule & IS_CATEGORY != 0
        level = either(is_level, route.level_starts[column] + int(value), 0)
        value = either(is_level, float(route.places[level]), value)
    reasons = IS_SPLIT * (value > record.value) | GAP_GOES_RIGHT * (value != value)
    return child + (reasons & rule != 0)


@inlined
def _step_four(route: Route, nodes: Four, cells: Pointer, offsets: Pointer, i: int) -> Four:
    a, b, c, d = i, i + 1, i + 2, i + 3
    if not route.shift:
        a, b, c, d = offsets[a], offsets[b], offsets[c], offsets[d]
    return (
        step(route, nodes[0], at(cells, a)),
        step(route, nodes[1], at(cells, b)),
        step(route, nodes[2], at(cells, c)),
        step(route, nodes[3], at(cells, d)),
    )


@inlined
def _rules(route: Route, nodes: Four) -> int:
    a, b, c, d = nodes
    return rule_of(route, a) | rule_of(route, b) | rule_of(route, c) | rule_of(route, d)


@apart
def _walk_sixteen(
    tree: Route,
    plain: bool,
    shift: int,
    cells: Pointer,
    offsets: Pointer,
    n_steps: int,
    leaves: Pointer,
) -> int:
    """Take `n_steps`, then more until all have arrived. Returns the steps that took."""
    route = fixed(tree, plain, shift)
    a = b = c = d = (0, 0, 0, 0)
    burst = n_steps
    while True:
        for _ in range(burst):
            a = _step_four(route, a, cells, offsets, as_int(0))
            b = _step_four(route, b, cells, offsets, as_int(4))
            c = _step_four(route, c, cells, offsets, as_int(8))
            d = _step_four(route, d, cells, offsets, as_int(12))
        if not _rules(route, a) | _rules(route, b) | _rules(route, c) | _rules(route, d):
            break
        n_steps, burst = n_steps + 2, 2
    leaves[0], leaves[1], leaves[2], leaves[3] = a
    leaves[4], leaves[5], leaves[6], leaves[7] = b
    leaves[8], leaves[9], leaves[10], leaves[11] = c
    leaves[12], leaves[13], leaves[14], leaves[15] = d
    return n_steps


@inlined
def _walk_rows(
    route: Route,
    cells: Cells,
    rows: Pointer,
    tiling: Tiling,
    tile: Pointer,
    offsets: Pointer,
    n_steps: int,
    leaves: Pointer,
) -> int:
    """Pick the walk for a tile, or for sixteen rows where they lie if the tiling has no columns."""
    plain = tiling.shift == RULE_BITS
    if tiling.n_columns and plain:
        return _walk_sixteen(route, True, RULE_BITS, tile, offsets, n_steps, leaves)
    if tiling.n_columns:
        copy_places(route.level_starts, route.places, tiling, tile)
        return _walk_sixteen(route, False, 1, tile, offsets, n_steps, leaves)
    for i in range(TILE):
        offsets[i] = rows[i] * cells.row_step
    if plain:
        return _walk_sixteen(route, True, 0, at(cells.flat, 0), offsets, n_steps, leaves)
    return _walk_sixteen(route, False, 0, at(cells.flat, 0), offsets, n_steps, leaves)


@compact_kernel
def find_leaves(
    forest: Forest,
    cells: Cells,
    starts: np.ndarray,
    rows: np.ndarray,
    tiling: Tiling,
    tiles: np.ndarray,
    scratch: np.ndarray,
    leaves: np.ndarray,
    answers: np.ndarray,
) -> None:
    """For tree t and i in starts[t]:starts[t + 1], the leaf that rows[i] reaches and its answer.

    Several `tiles` mean that all trees are asked about the same rows, and take turns on that many.
    """
    shared, offsets = len(tiles) > 1, at(scratch[0], 0)
    last_rows, leaf = at(scratch[1].view(np.uint32), 0), at(scratch[2], 0)
    turn, n_steps = len(tiles) * TILE if shared else len(rows) + 1, 1
    for done in range(0, starts[1] if shared else 1, turn):
        for tree in range(len(starts) - 1):
            route, start = route_of(forest, tree, cells), starts[tree] + done
            stop = start + turn if start + turn < starts[tree + 1] else starts[tree + 1]
            if tree == 0 and nodes_per_tile(forest, tree, stop - start):
                prefetch_nodes(forest, 0, forest.node_starts[1])
            if shared and not tiling.n_columns:
                prefetch_turn(cells, done + turn, turn, tree, len(starts) - 1, n_steps)
            coming = forest.node_starts[tree + 1]
            pace = nodes_per_tile(forest, tree + 1, stop - start)
            for first in range(start, stop, TILE):
                prefetch_nodes(forest, coming, pace)
                coming += pace
                row, size = at(rows, first), TILE if first + TILE < stop else stop - first
                if size < TILE:
                    for i in range(TILE):
                        last_rows[i] = row[i if i < size else 0]
                    row = last_rows
                if not shared and first + 2 * TILE <= stop:
                    prefetch_rows(cells, at(row, TILE))
                tile = at(tiles, (first - start) * tiles.shape[1] * shared)
                if tiling.n_columns and (tree == 0 or not shared):
                    copy_cells(cells, row, route.level_starts, tiling, tile)
                else:
                    prefetch_next_tile(tiles, tile, n_steps)
                n_steps = n_steps - (n_steps >> 2) | 1  # somewhat fewer than the last rows took
                n_steps = _walk_rows(route, cells, row, tiling, tile, offsets, n_steps, leaf)
                reached, answer = at(leaves, first), at(answers, first)
                for i in range(size):
                    reached[i], answer[i] = leaf[i], answer_of(route, leaf[i])
