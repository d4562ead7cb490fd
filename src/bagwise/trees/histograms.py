"""Sum rows into histograms of four columns side by side: (channels, bins, 4).

Regression fills its two channels at once, so they are interleaved as (bins, 4 pairs). When leaves
have a minimum size, one more channel counts the rows.
"""

from typing import Any, NamedTuple

from bagwise.trees.bins import AT_ONCE
from bagwise.trees.columns import Columns, Group, is_category
from bagwise.trees.jit import apart, inlined
from bagwise.trees.lanes import (
    PAIR_STARTS,
    WIDTH,
    Pointer,
    Vector,
    add_pair,
    as_int,
    at,
    eight,
    firsts,
    floats,
    load,
    load_four,
    seconds,
    store,
)
from bagwise.trees.rows import Node, Rows, channel_rows


class Histogram(NamedTuple):
    sums: Pointer
    n_bins: int


class Source(NamedTuple):
    """Row i of a node is in bin bins[slot][members[i] * step]."""

    bins: tuple
    n_columns: int
    step: int
    members: Pointer  # None stands for 0, 1, 2, ...


@inlined
def row_by_row(bins: Pointer, n_columns: int) -> Source:
    """A node's own bins, laid out as (rows, AT_ONCE)."""
    return Source((bins, at(bins, 1), at(bins, 2), at(bins, 3)), n_columns, AT_ONCE, None)


@inlined
def _count_channels(node: Node) -> int:
    return node.n_channels + (node.min_rows > 0)


@inlined
def _channel(histogram: Histogram, channel: int) -> Pointer:
    return at(histogram.sums, channel * histogram.n_bins * AT_ONCE)


@inlined
def sums_in(histogram: Histogram, node: Node, channel: int, index: int) -> Vector:
    """One bin of one channel, in all four columns."""
    if node.classify or channel > 1:
        return floats(load_four(_channel(histogram, channel), index * AT_ONCE))
    pairs = load(histogram.sums, index * WIDTH)
    return floats(seconds(pairs) if channel else firsts(pairs))


@inlined
def column_of(histogram: Histogram, node: Node, channel: int, slot: int) -> tuple[Pointer, int]:
    """One column's sums in one channel, and the step from bin to bin."""
    if node.classify or channel > 1:
        return at(_channel(histogram, channel), slot), AT_ONCE
    return at(histogram.sums, (slot & 1) << 2 | slot & 2 | channel), WIDTH  # as in PAIR_STARTS


@inlined
def _item(array: Pointer, i: int, default: Any) -> Any:
    """None for an array is known when compiling, and costs nothing."""
    return default if array is None else array[i]


@inlined
def _add(sums: Pointer, index: int, slot: int, weight: float, centred: float | None) -> None:
    if centred is None:
        sums[index * AT_ONCE + slot] += weight
    else:
        add_pair(at(sums, index * WIDTH + PAIR_STARTS[slot]), weight, centred)


@inlined
def _add_columns(
    sums: Pointer, source: Source, n: int, span: tuple, weights: Pointer, centred: Pointer
) -> None:
    """Without `weights`, rows are counted."""
    bins = source.bins
    for i in range(span[0], span[1]):
        row = _item(source.members, i, i) * source.step
        weight, second = _item(weights, i, 1), _item(centred, i, None)
        a, b, c, d = bins[0][row], bins[1][row], bins[2][row], bins[3][row]
        _add(sums, as_int(a), 0, weight, second)
        if n > 1:
            _add(sums, as_int(b), 1, weight, second)
        if n > 2:
            _add(sums, as_int(c), 2, weight, second)
        if n > 3:
            _add(sums, as_int(d), 3, weight, second)


@apart
def _add_rows(
    sums: Pointer, source: Source, span: tuple, weights: Pointer, centred: Pointer
) -> None:
    """Each branch gets its own copy of the loop, with the number of columns known."""
    if source.n_columns == 4:
        _add_columns(sums, source, as_int(4), span, weights, centred)
    elif source.n_columns == 3:
        _add_columns(sums, source, as_int(3), span, weights, centred)
    elif source.n_columns == 2:
        _add_columns(sums, source, as_int(2), span, weights, centred)
    else:
        _add_columns(sums, source, as_int(1), span, weights, centred)


@inlined
def fill(histogram: Histogram, source: Source, rows: Rows, node: Node) -> None:
    zeros = eight(rows.weights[0]) * (rows.size < 0)  # a constant would make LLVM call memset
    for i in range(0, _count_channels(node) * histogram.n_bins * AT_ONCE, WIDTH):
        store(histogram.sums, i, zeros)
    everyone = as_int(0), rows.size
    if node.classify:
        for channel in range(node.n_channels):
            span = channel_rows(rows, node, channel)[1:]
            _add_rows(_channel(histogram, channel), source, span, rows.weights, None)
    else:
        _add_rows(histogram.sums, source, everyone, rows.weights, rows.centred)
    if node.min_rows > 0:
        counts = _channel(histogram, node.n_channels)
        _add_columns(counts, source, source.n_columns, everyone, None, None)


@inlined
def order_by_place(
    histogram: Histogram, columns: Columns, group: Group, node: Node, spare: Pointer
) -> None:
    """Move each category's sums from its codes to their places."""
    for slot in range(group.size):
        column = group.columns[slot]
        places = at(columns.places, columns.level_starts[column])
        for channel in range(_count_channels(node) if is_category(columns, column) else 0):
            sums, step = column_of(histogram, node, channel, slot)
            for code in range(columns.n_ranks[column]):
                spare[code], sums[code * step] = sums[code * step], 0
            for code in range(columns.n_ranks[column]):
                sums[places[code] * step] += spare[code]
