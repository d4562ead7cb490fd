"""Prediction intervals and sets, calibrated on rows that the voting members never saw."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bagwise.ensemble.voting import Votes
from bagwise.errors import BagwiseError

# How far widths follow the members' spread; the one with the narrowest 90% intervals is kept.
_SPREAD_SHARES = (0.0, 0.25, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Calibration:
    scores: np.ndarray  # sorted: how badly each held-out row was missed
    slope: float = 0.0  # an interval's width is proportional to slope * spread + floor
    floor: float = 1.0

    @classmethod
    def of_classes(cls, votes: Votes, classes: np.ndarray) -> Self:
        """`classes` are indices; -1 is a class that the model does not know."""
        heard = np.flatnonzero(votes.count > 0)
        classes = classes[heard].astype(np.intp)
        scores = np.where(classes < 0, np.inf, 1 - votes.mean[heard, classes])
        return cls(np.sort(np.where(classes == votes.winner[heard], 0.0, scores)))

    @classmethod
    def of_values(cls, votes: Votes, values: np.ndarray) -> Self:
        heard = votes.count > (1 if np.mean(votes.count > 1) > 0.5 else 0)
        misses, spread = (
            np.abs(votes.mean[heard, 0] - values[heard]),
            np.sqrt(votes.variance[heard]),
        )
        if not spread.any():
            return cls(np.sort(misses))
        typical = float(spread.mean())
        share = min(
            _SPREAD_SHARES,
            key=lambda share: np.quantile(misses / (share * spread + (1 - share) * typical), 0.9),
        )
        floor = (1 - share) * typical
        return cls(np.sort(misses / (share * spread + floor)), share, floor)

    def interval(self, votes: Votes, level: float) -> np.ndarray:
        reach = self._quantile(level) * (self.slope * np.sqrt(votes.variance) + self.floor)
        return votes.mean + np.column_stack([-reach, reach])

    def classes(self, votes: Votes, level: float) -> np.ndarray:
        chosen = 1 - votes.mean <= self._quantile(level)
        heard = np.flatnonzero(votes.count > 0)
        chosen[heard, votes.winner[heard]] = True
        return chosen

    def _quantile(self, level: float) -> float:
        """The finite-sample quantile; infinite when there are too few rows to promise the level."""
        if not 0 < level < 1:
            raise BagwiseError(f"level must lie between 0 and 1, such as 0.9; got {level}.")
        rank = math.ceil(level * (len(self.scores) + 1) - 1e-9)
        return float(self.scores[max(rank, 1) - 1]) if rank <= len(self.scores) else np.inf
