"""Send all rows of a table down trees that have far fewer nodes, a node at a time.

A node's rows lie together, so eight are compared at once and none takes a step too many. They are
on top of one of two stacks: those that go left stay in place, and the others go on the other stack.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import compact_kernel, inlined, kernel
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    append,
    as_int,
    at,
    before,
    bits,
    eight,
    fetch,
    floats,
    lane_numbers,
    load,
    store,
    where,
    whole,
)
from bagwise.trees.nodes import GAP_GOES_RIGHT, IS_CATEGORY, RULE_BITS, Cells, Forest
from bagwise.trees.walk import Route, answer_of, route_of, rule_of


class Sieve(NamedTuple):
    """Scratch for one table."""

    stacks: np.ndarray  # (2, rows); past their tops they hold other valid rows
    sides: np.ndarray  # a bit per row of a node: does it go right?
    codes: np.ndarray
    pending: np.ndarray  # (any, 4): a node, its rows' start and number, and the other stack's top

    @classmethod
    def blank(cls, n_rows: int) -> "Sieve":
        stacks, sides = np.zeros((2, n_rows + WIDTH), np.int32), np.empty(n_rows, np.uint8)
        return cls(stacks, sides, np.empty(WIDTH, np.int32), np.empty((n_rows + 1, 4), np.intp))


def by_column(X: np.ndarray) -> np.ndarray:
    """np.asfortranarray(X), but faster on all except small tables."""
    if X.flags.f_contiguous or not X.flags.c_contiguous:
        return np.asfortranarray(X)
    columns = np.empty(X.shape[::-1])
    _transpose(Cells.of(X), columns)
    return columns.T


@kernel
def _transpose(cells: Cells, columns: np.ndarray) -> None:
    n_columns, n_rows = columns.shape
    for first in range(0, n_rows, WIDTH):
        for j in range(n_columns):
            source, copy = at(cells.flat, first * n_columns + j), at(columns, j * n_rows + first)
            if first + WIDTH <= n_rows:  # a fixed count, which LLVM unrolls
                for i in range(WIDTH):
                    copy[i] = source[i * n_columns]
            else:
                for i in range(n_rows - first):
                    copy[i] = source[i * n_columns]


@inlined
def _find_sides(
    route: Route, node: int, cells: Cells, rows: Pointer, size: int, sieve: Sieve
) -> None:
    rule, threshold = as_int(rule_of(route, node)), route.nodes[np.uintp(node)].value
    column, sides = at(cells.flat, (rule >> RULE_BITS) * cells.column_step), at(sieve.sides, 0)
    if rule & IS_CATEGORY:
        places, codes = at(route.places, route.level_starts[rule >> RULE_BITS]), at(sieve.codes, 0)
        for i in range(0, size, WIDTH):
            store(codes, 0, whole(fetch(column, at(rows, i), 1)))
            sides[i >> 3] = bits(floats(fetch(places, codes, 1)) > threshold)
    else:
        gap = np.inf if rule & GAP_GOES_RIGHT else -np.inf
        for i in range(0, size, WIDTH):
            values = fetch(column, at(rows, i), 1)
            sides[i >> 3] = bits(where(values == values, values, gap) > threshold)
    sides[(size - 1) >> 3] &= 255 >> (-size & 7)


@inlined
def _move_right(rows: Pointer, size: int, sides: Pointer, others: Pointer) -> int:
    """Returns how many moved. The rest close up."""
    n_left = n_right = as_int(0)
    for i in range(0, size, WIDTH):
        some, side = load(rows, i), as_int(sides[i >> 3])
        n_left, n_right = (
            append(rows, n_left, some, side ^ 255),
            append(others, n_right, some, side),
        )
    return n_right


@compact_kernel
def sift(forest: Forest, cells: Cells, sieve: Sieve, rows: np.ndarray, answers: np.ndarray) -> None:
    """Each tree's rows, leaf by leaf, with their answers. Both arrays have eight to spare.

    The table lies column by column.
    """
    n_rows, stacks, pending = len(sieve.sides), at(sieve.stacks, 0), at(sieve.pending, 0)
    done = 0
    for tree in range(len(forest.node_starts) - 1):
        route, n_pending = route_of(forest, tree, cells), 1
        for i in range(0, n_rows, WIDTH):
            store(stacks, i, where(before(n_rows, i), lane_numbers() + i, 0))
        pending[0], pending[1], pending[2], pending[3] = 0, 0, n_rows, n_rows + WIDTH
        while n_pending:
            n_pending -= 1
            entry = at(pending, 4 * n_pending)
            node, start, size, other = entry[0], entry[1], entry[2], entry[3]
            own = at(stacks, start)
            if not rule_of(route, node):
                answer = eight(answer_of(route, node))
                for i in range(0, size, WIDTH):
                    store(at(rows, done), i, load(own, i))
                    store(at(answers, done), i, answer)
                done += size
                continue
            _find_sides(route, node, cells, own, size, sieve)
            n_right = _move_right(own, size, at(sieve.sides, 0), at(stacks, other))
            child, n_left = as_int(route.nodes[np.uintp(node)].child), size - n_right
            entry[0], entry[2] = child, n_left
            n_pending += n_left > 0
            entry = at(pending, 4 * n_pending)
            entry[0], entry[1], entry[2], entry[3] = child + 1, other, n_right, start + n_left
            n_pending += n_right > 0
