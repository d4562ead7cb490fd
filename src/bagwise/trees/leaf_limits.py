"""Coarse bins can hide every cut that leaves both sides their minimum size or weight."""

from bagwise.trees.bins import AT_ONCE
from bagwise.trees.jit import apart, inlined
from bagwise.trees.lanes import Pointer, as_int, at
from bagwise.trees.rows import Node, Rows

ADDED_BINS = 2


@inlined
def _first_full_key(keys: Pointer, lowest: int, rows: Rows, node: Node) -> int:
    """The least k such that the keys from `lowest` to k fill a leaf, by bisection."""
    low, high = as_int(0), as_int(0)
    for i in range(rows.size):
        high = as_int(keys[AT_ONCE * i]) if keys[AT_ONCE * i] > high else high
    while low < high:
        middle, n_rows, weight = (low + high) >> 1, 0, 0.0
        for i in range(rows.size):
            left = (keys[AT_ONCE * i] >= lowest) & (keys[AT_ONCE * i] <= middle)
            n_rows, weight = n_rows + left, weight + left * rows.weights[i]
        if n_rows >= node.min_rows and weight >= node.min_weight:
            high = middle
        else:
            low = middle + 1
    return low


@apart
def uncover_cuts(keys: Pointer, bins: Pointer, slot: int, rows: Rows, node: Node) -> None:
    """Divide a column's bins where the left side first fills a leaf, with the gaps and without.

    If the limits allow any cut, they allow one of these.
    """
    keys, bins = at(keys, slot), at(bins, slot)
    for lowest in range(ADDED_BINS):
        last_left = _first_full_key(keys, lowest, rows, node)
        for i in range(0, AT_ONCE * rows.size, AT_ONCE):
            bins[i] += keys[i] > last_left
