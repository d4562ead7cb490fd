"""The best cut of one column in one node.

Gini and squared error are one criterion. Each row adds an amount to a few *channels*: its weight
to its class's channel or, in regression, its weight to channel 0 and its weighted, centred target
to channel 1. A last channel counts rows when leaves have a minimum size. The search lists
candidate cuts, sums every channel left of each, and scores eight cuts at a time.
"""

from typing import NamedTuple

import numpy as np

from bagwise.trees.jit import inlined
from bagwise.trees.lanes import (
    WIDTH,
    Pointer,
    as_int,
    at,
    copies,
    floats,
    lane_numbers,
    larger,
    last,
    load,
    most,
    running_sum,
    store,
    where,
)

MAX_BINS = 256
MAX_CUTS = MAX_BINS + WIDTH  # one more bin for gaps, rounded up to whole lanes
FEW_ROWS = 24  # up to here, trying every row as the cut beats a histogram


class Rows(NamedTuple):
    """Some rows of a node, sorted by class."""

    size: int
    weights: Pointer
    centred: Pointer  # regression: weight * (target - the node's mean)
    stops: Pointer  # where each channel's rows end


class Node(NamedTuple):
    """What a cut is scored against."""

    n_weights: int  # channels [0, n_weights) hold weight
    first_target: int  # channels [first_target, n_sums) hold the target
    n_sums: int
    n_channels: int  # n_sums, plus one if rows are counted
    totals: Pointer  # by channel
    weight: float
    min_rows: float
    min_weight: float


class Board(NamedTuple):
    """Scratch for one search."""

    cuts: Pointer  # (MAX_CUTS,): a cut sends left the keys up to its value
    left: Pointer  # (channels, MAX_CUTS): sums left of each cut
    offsets: Pointer  # by channel: added to `left`, for rows that are placed by other means
    gains: Pointer  # (MAX_CUTS,)
    swept: Pointer  # histograms of several columns
    bins: Pointer  # by row
    ones: Pointer  # by row


@inlined
def channel_rows(rows: Rows, node: Node, board: Board, channel: int) -> tuple[Pointer, int, int]:
    """A channel's amounts, and the start and stop of the rows that add to it."""
    if channel < node.n_weights:
        return (
            rows.weights,
            as_int(rows.stops[channel - 1] if channel else 0),
            as_int(rows.stops[channel]),
        )
    return rows.centred if channel < node.n_sums else board.ones, 0, rows.size


@inlined
def _sum_at_every_row(keys: Pointer, rows: Rows, node: Node, board: Board) -> None:
    for i in range(0, rows.size, WIDTH):
        store(board.cuts, i, floats(load(keys, i)))
    for channel in range(node.n_channels):
        amounts, start, stop = channel_rows(rows, node, board, channel)
        for first in range(0, rows.size, WIDTH):
            cuts, sums = load(board.cuts, first), copies(0.0)
            for i in range(start, stop):
                sums += where(cuts >= board.cuts[i], copies(amounts[i]), 0.0)
            store(board.left, channel * MAX_CUTS + first, sums)


@inlined
def clear_bins(sums: Pointer, n_bins: int) -> None:
    zeros = copies(0.0) * n_bins  # not a constant, or LLVM would call memset for a few bytes
    for i in range(0, n_bins, WIDTH):
        store(sums, i, zeros)


@inlined
def cuts_from_bins(
    bins: Pointer, stride: int, node: Node, board: Board, low: int, width: int, n_bins: int
) -> None:
    """Fill the board from histograms whose bin 0 holds the gaps, and bin 1 starts at key `low`."""
    for i in range(0, n_bins, WIDTH):
        store(board.cuts, i, floats((lane_numbers() + i) * width + (low - 1)))
    for channel in range(node.n_channels):
        before = copies(0.0)
        for i in range(0, n_bins, WIDTH):
            running = running_sum(load(bins, channel * stride + i))
            store(board.left, channel * MAX_CUTS + i, running + before)
            before += last(running)


@inlined
def list_cuts(
    keys: Pointer, rows: Rows, node: Node, board: Board, low: int, high: int, max_bins: int
) -> tuple[int, int]:
    """Fill the board from keys in [low, high], and 0 for gaps.

    Returns the number of cuts, and the ranks between neighbouring cuts: 1 if none was skipped.
    """
    if rows.size <= FEW_ROWS:
        _sum_at_every_row(keys, rows, node, board)
        return rows.size, 1
    shift, bins = 0, board.bins
    while (high - low) >> shift >= max_bins:
        shift += 1
    n_bins = ((high - low) >> shift) + 2
    for i in range(0, rows.size, WIDTH):
        store(bins, i, larger(load(keys, i) - (low - (1 << shift)), 0) >> shift)
    for channel in range(node.n_channels):
        amounts, start, stop = channel_rows(rows, node, board, channel)
        sums = at(board.left, channel * MAX_CUTS)
        clear_bins(sums, n_bins)
        for i in range(start + 1, stop, 2):
            sums[bins[i - 1]] += amounts[i - 1]
            sums[bins[i]] += amounts[i]
        if (stop - start) & 1:
            sums[bins[stop - 1]] += amounts[stop - 1]
    cuts_from_bins(board.left, MAX_CUTS, node, board, low, 1 << shift, n_bins)
    return n_bins, 1 << shift


@inlined
def score_cuts(node: Node, board: Board, n_cuts: int, low: int, high: int) -> float:
    """Score the cuts in [low, high) into board.gains and return the best gain, or -1.

    The fall in summed squared error (or weighted Gini) is the sum over target channels of
    (left - expected left)**2 * W / (W_left * W_right), where nothing large cancels.
    """
    best, per_weight = copies(-1.0), 1.0 / node.weight
    for i in range(0, n_cuts, WIDTH):
        left_weight, surprise = copies(0.0), copies(0.0)
        for channel in range(node.n_weights):
            left_weight += load(board.left, channel * MAX_CUTS + i) + board.offsets[channel]
        share = left_weight * per_weight
        for channel in range(node.first_target, node.n_sums):
            left = load(board.left, channel * MAX_CUTS + i) + board.offsets[channel]
            excess = left - share * node.totals[channel]
            surprise += excess * excess
        right_weight = copies(node.weight) - left_weight
        cuts = load(board.cuts, i)
        allowed = (cuts >= low) & (cuts < high) & (lane_numbers() < n_cuts - i)
        if node.n_channels > node.n_sums:
            n_left = load(board.left, node.n_sums * MAX_CUTS + i) + board.offsets[node.n_sums]
            allowed = allowed & (n_left >= node.min_rows) & (left_weight >= node.min_weight)
            allowed = allowed & (n_left <= node.totals[node.n_sums] - node.min_rows)
            allowed = allowed & (right_weight >= node.min_weight)
        # The floor matters only where weights differ so much that a side's weight rounds away.
        gains = surprise / larger(share * right_weight, node.weight * 1e-15)
        gains = where(allowed, gains, -1.0)
        store(board.gains, i, gains)
        best = larger(gains, best)
    return most(best)


@inlined
def find_gain(board: Board, n_cuts: int, gain: float) -> int:
    """The first cut that scored `gain`."""
    first = copies(np.int32(-MAX_CUTS))
    for i in range(0, n_cuts, WIDTH):
        negated = copies(np.int32(-i)) - lane_numbers()
        first = larger(first, where(load(board.gains, i) >= gain, negated, -MAX_CUTS))
    return -most(first)
