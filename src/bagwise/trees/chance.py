"""Random draws inside kernels, from SplitMix64 (Steele, Lea and Flood 2014)."""

import numpy as np

from bagwise.trees.jit import inlined, kernel
from bagwise.trees.lanes import as_int, at

STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(seed: np.uint64, turn: int, bound: int) -> int:
    """Draw number `turn` of a seed's stream, uniform on range(bound). Bounds stay under 2**26."""
    bits = scramble(seed + np.uint64(turn) * STRIDE) >> np.uint64(26)
    return as_int((bits * np.uint64(bound)) >> np.uint64(38))


@kernel
def draw_counts(
    seeds: np.ndarray,
    sizes: np.ndarray,
    draws: np.ndarray,
    replace: bool,
    counts: np.ndarray,
) -> None:
    """Add to counts[bag, unit] by drawing draws[s] times from each run of sizes[s] units."""
    for bag in range(len(seeds)):
        seed, first, turn = seeds[bag], 0, 0
        for stratum in range(len(sizes)):
            units, size = at(counts, bag * counts.shape[1] + first), sizes[stratum]
            if replace:
                for draw in range(draws[stratum]):
                    units[below(seed, turn + draw, size)] += 1
            else:  # Floyd's sampling
                for draw in range(draws[stratum]):
                    unit = size - draws[stratum] + draw
                    drawn = below(seed, turn + draw, unit + 1)
                    units[unit if units[drawn] else drawn] = 1
            first += size
            turn += draws[stratum]


@kernel
def shuffle_each(seeds: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    """Shuffle rows[starts[m]:starts[m + 1]] by seeds[m] (Fisher and Yates)."""
    for member in range(len(seeds)):
        own = at(rows, starts[member])
        for i in range(1, starts[member + 1] - starts[member]):
            other = below(seeds[member], i, i + 1)
            own[i], own[other] = own[other], own[i]
