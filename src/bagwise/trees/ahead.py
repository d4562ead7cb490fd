"""What to fetch ahead of a walk. No result depends on it.

A walk reads its tree and its rows at random, and waits for each line that is not in the cache.
Memory arrives several times faster in order, so whatever a walk will read most of is fetched whole.
"""

import numpy as np

from bagwise.trees.jit import apart, inlined
from bagwise.trees.lanes import Pointer, at, prefetch
from bagwise.trees.nodes import NODE, Cells, Forest
from bagwise.trees.tiles import TILE

_NODE_BYTES = NODE.itemsize
_CACHED_CELLS = 2**15  # so few stay in the cache unaided
_LARGEST_TREE = 2**18  # nodes: a larger one would not stay there
_LONGEST_ROW = 128  # cells: one tree reads too few of a longer row's


@inlined
def nodes_per_tile(forest: Forest, tree: int, n_rows: int) -> int:
    """Each tile's share in fetching a tree, or 0 if so few rows will not read most of it."""
    if tree + 1 == len(forest.node_starts):
        return 0
    size = forest.node_starts[tree + 1] - forest.node_starts[tree]
    return size * TILE // n_rows if size <= _LARGEST_TREE and size <= 16 * n_rows else 0


@inlined
def prefetch_nodes(forest: Forest, first: int, n_nodes: int) -> None:
    prefetch(at(forest.nodes, first), _NODE_BYTES * n_nodes)


@apart
def prefetch_rows(cells: Cells, rows: Pointer) -> None:
    """A tile's rows, if each lies in one piece."""
    if cells.column_step == 1 and cells.row_step <= _LONGEST_ROW:
        for i in range(TILE):
            prefetch(at(cells.flat, rows[i] * cells.row_step), 8 * cells.row_step)


@inlined
def prefetch_next_tile(tiles: np.ndarray, tile: Pointer, n_steps: int) -> None:
    if tiles.size > _CACHED_CELLS and tiles.shape[1] < 8 * n_steps:
        prefetch(at(tile, tiles.shape[1] * TILE), 8 * tiles.shape[1] * TILE)


@inlined
def prefetch_turn(
    cells: Cells, first: int, n_rows: int, tree: int, n_trees: int, n_steps: int
) -> None:
    """One tree's share of the rows that all trees take their next turn on."""
    share = n_rows * cells.row_step // n_trees
    if cells.column_step == 1 and share <= 8 * n_rows * n_steps:
        prefetch(at(cells.flat, first * cells.row_step + tree * share), 8 * share)
