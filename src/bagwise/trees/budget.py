"""Skip the nodes that a tree with a budget of splits cannot keep.

Best-first growth reaches a split only after all those above it, so it keeps the splits whose paths
have the highest least gain. Growing depth first, we count splits by that gain's *grade*, and stop
below the grade that fills the budget. `prune.py` then picks the exact ones.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined
from bagwise.trees.lanes import Pointer, as_int

N_GRADES = 2**14  # a float's exponent, and three bits more


class Budget(NamedTuple):
    counts: Pointer  # splits by grade
    floor: int  # the lowest grade that can still be kept
    room: int  # the budget, less the splits above the floor


@inlined
def open_budget(counts: Pointer, max_splits: int) -> Budget:
    """No `max_splits` is no budget: the floor stays at 0."""
    for grade in range(N_GRADES if max_splits else 0):
        counts[grade] = 0
    return Budget(counts, as_int(0), max_splits)


@inlined
def path_grade(parents_grade: int, gain: float) -> int:
    grade = as_int(np.float64(abs(gain)).view(np.int64) >> 49)
    return grade if grade < parents_grade else parents_grade


@inlined
def spend(budget: Budget, grade: int) -> Budget:
    """Count a split at or above the floor."""
    counts, floor, room = budget
    counts[grade] += 1
    room -= grade > floor
    while room <= 0:
        floor += 1
        room += counts[floor]
    return Budget(counts, floor, room)
