"""The best cut of each of four columns, from their histograms."""

from typing import NamedTuple

from bagwise.trees.histograms import Histogram, sums_in
from bagwise.trees.jit import inlined
from bagwise.trees.lanes import Pointer, Vector, count, four, larger, load_four, store, where
from bagwise.trees.rows import Node

ROUNDING = 1e-9  # gains this close, relatively, are equal: so chance settles ties, and not units
NO_GAPS, GAPS_LEFT, GAPS_RIGHT = range(3)


class Board(NamedTuple):
    """Scratch for one search, and its results by column."""

    settled: Pointer  # by channel: sums of rows outside the histogram that go left
    running: Pointer  # (channels, 4)
    gains: Pointer  # negative if there is no cut
    aboves: Pointer  # the first bin right of the cut; it holds rows
    gaps: Pointer
    n_filled: Pointer  # bins that hold rows


@inlined
def _scan(
    histogram: Histogram, first_bin: int, node: Node, board: Board, two: bool, counted: bool
) -> tuple[Vector, Vector, Vector]:
    """Score a cut before every bin that holds rows and has some before it.

    The fall in summed squared error (or weighted Gini) is the sum over targets (or classes) of
    (left - expected left)**2 * W / (W_left * W_right), where nothing large cancels. Of `two`
    channels only the second matters: two classes contribute alike.
    """
    settled, per_weight, second_total = board.settled, 1.0 / node.weight, node.totals[1]
    left_weight, left, n_left = four(settled[0]), four(settled[1]), four(settled[node.n_channels])
    for channel in range(1, (2 if two else node.n_channels) if node.classify else 0):
        left_weight += settled[channel]
    for channel in range(0 if two else node.n_channels):
        store(board.running, 4 * channel, four(settled[channel]))
    best, above, n_filled, place = four(-1.0), four(0.0), four(0.0), four(1.0 * first_bin)
    for index in range(first_bin, histogram.n_bins):
        share = left_weight * per_weight
        if two:
            weight, second = sums_in(histogram, node, 0, index), sums_in(histogram, node, 1, index)
            excess = left - share * second_total if node.classify else left
            weight = weight + second if node.classify else weight
            surprise, left = excess * excess, left + second
        else:
            weight = surprise = four(0.0)
            for channel in range(node.n_channels):
                own, left = (
                    sums_in(histogram, node, channel, index),
                    load_four(board.running, 4 * channel),
                )
                store(board.running, 4 * channel, left + own)
                excess = left - share * node.totals[channel]
                weight, surprise = weight + own, surprise + excess * excess
        right_weight = four(node.weight) - left_weight
        allowed = (weight > 0) & (n_filled > 0)
        if counted:
            allowed = allowed & (n_left >= node.min_rows) & (left_weight >= node.min_weight)
            allowed = allowed & (n_left <= node.n_rows - node.min_rows)
            allowed = allowed & (right_weight >= node.min_weight)
            n_left += sums_in(histogram, node, node.n_channels, index)
        # The floor matters only where weights differ so much that a side's weight rounds away.
        gain = where(allowed, surprise / larger(share * right_weight, node.weight * 1e-15), -1.0)
        above, best = where(gain > best, place, above), larger(gain, best)
        n_filled += where(weight > 0, four(1.0), 0.0)
        left_weight, place = left_weight + weight, place + 1.0
    return best * (1 + (node.classify and two)), above, n_filled


@inlined
def find_cuts(histogram: Histogram, node: Node, board: Board, move_gaps: bool) -> None:
    """Fill in the board's results. Gaps go left or, with `move_gaps`, to the better side."""
    gap_weight = four(0.0)
    for channel in range(node.n_channels if node.classify else 1):
        gap_weight += sums_in(histogram, node, channel, 0)
    best, above, n_filled = four(-1.0), four(0.0), four(0.0)
    gaps = where(gap_weight > 0, four(1.0 * GAPS_LEFT), NO_GAPS)
    has_gaps = count(gap_weight > 0) > 0
    for first_bin in range(0 if has_gaps else 1, 2 if move_gaps or not has_gaps else 1):
        if node.min_rows > 0:  # each branch gets its own copy of the loop
            gain, index, n_filled = _scan(
                histogram, first_bin, node, board, not node.classify, True
            )
        elif node.n_channels == 2:
            gain, index, n_filled = _scan(histogram, first_bin, node, board, True, False)
        else:
            gain, index, n_filled = _scan(histogram, first_bin, node, board, False, False)
        better = (gain > best * (1 + ROUNDING)) & (gain >= 0)
        best, above = where(better, gain, best), where(better, index, above)
        gaps = where(better & (gap_weight > 0), four(1.0 * GAPS_LEFT + first_bin), gaps)
    store(board.gains, 0, best)
    store(board.aboves, 0, above)
    store(board.gaps, 0, gaps)
    store(board.n_filled, 0, n_filled)
