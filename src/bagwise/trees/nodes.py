"""Trees and tables as plain arrays: the formats that the kernels share."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import kernel

# A split sends a row to `child`, or to `child + 1` if its cell is above `value`. A leaf is its own
# child, has rule 0, and holds its answer in `value`. Children are numbered as a depth-first,
# left-first walk meets their parents, from the tree's root.
NODE = np.dtype([("value", "f8"), ("child", "u4"), ("rule", "u4")], align=True)

# rule = column << RULE_BITS | flags
IS_SPLIT, GAP_GOES_RIGHT, IS_CATEGORY, RULE_BITS = 1, 2, 4, 3


class Cells(NamedTuple):
    """A float64 matrix of either layout. Category columns hold level codes, 0 for a gap."""

    flat: np.ndarray
    row_step: int
    column_step: int

    @classmethod
    def of(cls, X: np.ndarray) -> "Cells":
        by_column = X.flags.f_contiguous
        flat = X.ravel("F" if by_column else "C").view()
        flat.flags.writeable = False  # one type, so one compilation
        return cls(flat, 1, len(X)) if by_column else cls(flat, X.shape[1], 1)


class Forest(NamedTuple):
    """Trees laid end to end.

    A regression leaf's answer is its mean. A classification leaf's answer is its class or, if it
    is mixed, -1 minus its row among the tree's `shares`.
    """

    nodes: np.ndarray
    node_starts: np.ndarray  # (trees + 1,)
    shares: np.ndarray  # (mixed leaves, classes)
    share_starts: np.ndarray  # (trees + 1,)
    level_starts: np.ndarray  # (columns + 1,): each category column's stretch of `places`
    places: np.ndarray  # (trees, levels): where each tree ranks each level


@kernel
def link_children(nodes: np.ndarray, pending: np.ndarray) -> bool:
    """Fill in one tree's `child` from the rules alone. False if they do not spell a whole tree."""
    pending[0], n_pending, n_linked = 0, 1, 1
    while n_pending:
        n_pending -= 1
        node = pending[n_pending]
        nodes[node].child = node
        if nodes[node].rule:
            if n_linked + 2 > len(nodes):
                return False
            nodes[node].child = n_linked
            pending[n_pending], pending[n_pending + 1] = n_linked + 1, n_linked
            n_pending += 2
            n_linked += 2
    return n_linked == len(nodes)
