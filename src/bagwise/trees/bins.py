"""Put keys in bins: by their order, or by dividing their span. Gaps have key 0 and bin 0."""

import numpy as np

from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    Vector,
    eight,
    halves_swapped,
    larger,
    load,
    load_four,
    most,
    singles,
    smaller,
    store,
    twice,
    where,
    whole,
)

AT_ONCE = 4  # columns; a node's keys and bins are laid out as (rows, AT_ONCE)
HIGHEST_KEY = 2**31 - 1


@inlined
def divide_span(keys: Vector, low: Vector, span: Vector, n_bins: int) -> Vector:
    """Bins from 1 to n_bins; each key has its own if the span allows.

    Otherwise the bins near both ends are about seven times as fine as the rest: the gain changes
    fastest there, and even bins miss cuts that set a few extreme rows apart.
    """
    top, width, steps = eight(np.float32(n_bins)), singles(span), singles(keys - low)
    steep, flat = smaller(top * 4.0 / width, 1.0), top * 0.6 / width
    ends = smaller(steps * steep, steps * flat + top * 0.2)
    place = smaller(larger(ends, steps * steep + (top - steep * width)), top - 1.0)
    return where(keys > 0, where(span > n_bins, whole(place), keys - low) + 1, 0)


@inlined
def bin_by_span(keys: Pointer, size: int, n_bins: int, bins: Pointer, coarse: Pointer) -> int:
    """Returns the bins used, with the gaps'. `coarse` says if a column's bins can hide a cut."""
    store(keys, AT_ONCE * size, load_four(keys, 0))
    under, high = eight(np.int32(HIGHEST_KEY)), eight(np.int32(0))
    for i in range(0, AT_ONCE * size, WIDTH):
        under = smaller(under, (load(keys, i) - 1) & HIGHEST_KEY)  # a gap wraps to the top
        high = larger(high, load(keys, i))
    low, high = smaller(under, halves_swapped(under)) + 1, larger(high, halves_swapped(high))
    span = where(high > 0, high - low + 1, 1)
    for i in range(0, AT_ONCE * size, WIDTH):
        store(bins, i, divide_span(load(keys, i), low, span, n_bins))
    store(coarse, 0, larger(span - n_bins, 0))
    return most(smaller(span, n_bins)) + 1


@inlined
def bin_by_order(keys: Pointer, size: int, bins: Pointer, coarse: Pointer) -> int:
    """Like `bin_by_span`, but a row's bin counts the smaller keys, so no cut is hidden."""
    for i in range(0, AT_ONCE * size, 2 * WIDTH):
        two_rows, next_two = load(keys, i), load(keys, i + WIDTH)
        order = next_order = eight(np.int32(1))
        for j in range(0, AT_ONCE * size, AT_ONCE):
            other = twice(load_four(keys, j))
            order = where(other < two_rows, order + 1, order)
            next_order = where(other < next_two, next_order + 1, next_order)
        store(bins, i, where(two_rows > 0, order, 0))
        store(bins, i + WIDTH, where(next_two > 0, next_order, 0))
    store(coarse, 0, eight(np.int32(0)))
    return size + 1
