"""Which rows each member sees. Bags are never stored: they are drawn again from seeds."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bagwise.errors import BagwiseError
from bagwise.trees.chance import draw_counts

# A member's seeds are a row with these uses.
BAG, LEARNER, STEERING, COLUMNS, SHUFFLE = range(5)


def member_seeds(entropy: int, n_members: int) -> np.ndarray:
    """Row b depends only on the entropy and b."""
    return np.random.SeedSequence(entropy).generate_state(5 * n_members, np.uint64).reshape(-1, 5)


class Drawn:
    """Each row's role for some members; all are (members, rows)."""

    def __init__(self, counts: np.ndarray, may_steer: np.ndarray | None, gap: int) -> None:
        self.counts, self._may_steer, self._gap = counts, may_steer, gap

    @cached_property
    def steering(self) -> np.ndarray | None:
        """Out of the bag, but used to prune, stop or weight the member."""
        return None if self._may_steer is None else self._clear_of(self.counts) & self._may_steer

    @cached_property
    def scoring(self) -> np.ndarray:
        """Neither seen nor near a seen row."""
        clear = self._clear_of(self.counts)
        return clear if self.steering is None else clear & self._clear_of(self.steering)

    def _clear_of(self, seen: np.ndarray) -> np.ndarray:
        if self._gap:
            from scipy.ndimage import maximum_filter1d

            seen = maximum_filter1d(seen != 0, 2 * self._gap + 1, axis=1, mode="constant")
        return seen == 0


@dataclass(frozen=True)
class Bags:
    """Bags draw *units* (rows, groups or blocks) from each stratum."""

    sizes: np.ndarray  # units per stratum
    draws: np.ndarray  # per stratum
    replace: bool
    units: np.ndarray | None  # each row's unit, numbered stratum by stratum; None: its own index
    gap: int
    steered: bool

    def unit_counts(self, seeds: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(seeds), self.sizes.sum()), np.int32)
        draw_counts(seeds[:, BAG].copy(), self.sizes, self.draws, self.replace, counts)
        return counts

    def draw(self, seeds: np.ndarray) -> Drawn:
        counts = self._by_row(self.unit_counts(seeds))
        if not self.steered:
            return Drawn(counts, None, self.gap)
        coins = [
            np.random.default_rng(seed).random(self.sizes.sum()) for seed in seeds[:, STEERING]
        ]
        return Drawn(counts, self._by_row(np.array(coins) < 0.5), self.gap)

    def of_rows(self, order: np.ndarray) -> "Bags":
        """The same bags, for the rows in another order. A gap would then part other rows."""
        return replace(self, units=order if self.units is None else self.units[order])

    def same_as(self, other: "Bags") -> bool:
        return all(np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum()) if self.units is None else len(self.units)

    @property
    def leaves_rows_out(self) -> bool:
        return self.replace or bool((self.draws < self.sizes).any())

    def expected_share(self) -> float:
        """The chance that a row is out of a bag: (1 - 1/n)^n for the plain bootstrap."""
        sizes, draws = self.sizes.astype(float), self.draws
        missed = (1 - 1 / sizes) ** draws if self.replace else 1 - draws / sizes
        by_unit = np.repeat(missed, self.sizes)
        return float(self._by_row(by_unit[None]).mean())

    def _by_row(self, by_unit: np.ndarray) -> np.ndarray:
        return by_unit if self.units is None else by_unit.take(self.units, axis=1)


def row_units(n_rows: int, groups: Any, block_size: int | None) -> np.ndarray | None:
    """Number the groups or blocks of time that must stay whole."""
    if groups is None:
        return None if block_size is None else np.arange(n_rows) // block_size
    if block_size is not None:
        raise BagwiseError("Bags hold whole groups or whole blocks. Drop groups or block_size.")
    if np.shape(groups) != (n_rows,):
        raise BagwiseError(f"groups needs one label for each of the {n_rows} rows.")
    units = pd.factorize(pd.Series(groups))[0]
    if (units < 0).any():
        raise BagwiseError(f"Row {np.argmin(units)} has no group. Give every row one.")
    return units


def plan_bags(
    weights: np.ndarray,
    units: np.ndarray | None,
    classes: np.ndarray | None,
    class_weights: np.ndarray | None,
    *,
    max_samples: float | None,
    replace: bool,
    gap: int,
    steered: bool,
) -> Bags:
    """Bags stratified by `classes`, if given. Units of zero weight are never drawn."""
    n_rows, n_usable = len(weights), np.count_nonzero(weights)
    share = max_samples / n_usable if isinstance(max_samples, Integral) else max_samples or 1.0
    if share > 1 and not replace:
        raise BagwiseError(
            f"Without replacement a bag holds {n_usable} rows at most. Lower max_samples."
        )
    if units is None and classes is None and n_usable == n_rows:
        sizes, rates = np.array([n_rows]), np.ones(1)
    else:
        units = np.arange(n_rows) if units is None else units
        strata = _unit_strata(units, classes, weights)
        units = np.argsort(np.argsort(strata, kind="stable")).take(units).astype(np.int32)
        present, sizes = np.unique(strata, return_counts=True)
        rates = np.where(present < 0, 0.0, 1.0 if class_weights is None else class_weights[present])
        if not rates.any():
            raise BagwiseError("class_weight gives every class a weight of zero. Raise one.")
    wanted = rates / rates.max() * share * sizes  # so no class is drawn more often than it occurs
    if wanted.sum() >= 2**31:
        raise BagwiseError(f"A bag would hold {wanted.sum():.3g} rows. Lower max_samples.")
    draws = np.maximum(np.floor(wanted * (1 + 1e-12)), rates > 0).astype(np.intp)
    return Bags(sizes, draws, replace, units, gap, steered)


def _unit_strata(units: np.ndarray, classes: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    """Each unit's commonest class, or 0; -1 if it has no weight."""
    strata = np.zeros(units.max() + 1, np.intp)
    if classes is not None:
        width = classes.max() + 1
        pairs, counts = np.unique(units * width + classes, return_counts=True)
        rising = pairs[np.argsort(counts, kind="stable")]
        strata[rising // width] = rising % width  # the last write wins
    return np.where(np.bincount(units, weights) > 0, strata, -1)
