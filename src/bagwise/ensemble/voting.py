"""The one accumulator behind predictions, OOB scores and curves."""

from typing import NamedTuple

import numpy as np

from bagwise.trees.tally import (
    N_CHANGES,
    N_SCORES,
    SUMS,
    Answers,
    Totals,
    add_answers,
    read_totals,
)

_NO_TRUTH, IN_ORDER = np.empty(0), np.empty(0, np.intp)


class Votes(NamedTuple):
    """What the members said of each row. A row that none was asked about is NaN."""

    mean: np.ndarray  # (rows, 1) values, or (rows, classes) shares
    variance: np.ndarray  # between members, summed over classes; 0 if only one was heard
    count: np.ndarray  # type: ignore[assignment]  # members heard
    winner: np.ndarray  # a class's index, ties settled; -1 if none was heard; 0 in regression

    @classmethod
    def blank(cls, n_rows: int, n_classes: int) -> "Votes":
        count, winner = np.empty(n_rows, np.intp), np.empty(n_rows, np.intp)
        return cls(np.empty((n_rows, max(n_classes, 1))), np.empty(n_rows), count, winner)

    def of_rows(self, rows: slice | np.ndarray) -> "Votes":
        return Votes(*(field[rows] for field in self))


class Tally:
    """Given the truth, it also keeps a history. Votes have a variance only if asked to."""

    def __init__(
        self,
        n_rows: int,
        n_classes: int,
        hard: bool,
        truth: np.ndarray = _NO_TRUTH,
        variance: bool = True,
    ) -> None:
        self._n_classes, self._truth, self._with_variance = n_classes, truth, variance
        self._totals = Totals(
            sums=np.zeros((n_rows + 2, SUMS + max(n_classes, 1)))[:n_rows],
            vote_order=np.zeros((n_rows if hard else 0, n_classes)),
            scores=np.zeros((len(truth), N_SCORES)),
        )
        self._changes: list[np.ndarray] = []

    def add(self, answers: Answers, weights: np.ndarray) -> None:
        changes = np.zeros((len(weights), N_CHANGES))
        add_answers(answers, weights, self._totals, self._with_variance, self._truth, changes)
        self._changes.append(changes)

    def votes(self) -> Votes:
        votes = Votes.blank(len(self._totals.sums), self._n_classes)
        self.write(votes, IN_ORDER)
        return votes

    def write(self, votes: Votes, places: np.ndarray) -> None:
        """Row i goes to places[i], or to i if there are no places."""
        read_totals(self._totals, self._n_classes, self._with_variance, places, *votes)

    def history(self) -> dict[str, np.ndarray]:
        """After each member: means over the rows heard so far, and their share of all rows."""
        sums = np.cumsum(np.vstack(self._changes), axis=0)
        errors, losses, variances, heard, twice, steps, squares = sums.T
        with np.errstate(invalid="ignore"):
            return {
                "error": np.maximum(errors, 0) / heard,
                "loss": np.maximum(losses, 0) / heard,
                "variance": np.maximum(variances, 0) / twice,
                "target_variance": squares / heard - (steps / heard) ** 2,
                "coverage": heard / len(self._truth),
            }


def row_losses(votes: Votes, target: np.ndarray, n_classes: int) -> np.ndarray:
    """Each row's squared error, or Brier loss summed over classes."""
    if not n_classes:
        return (votes.mean[:, 0] - target) ** 2
    own = votes.mean[np.arange(len(target)), target.astype(np.intp)]
    return np.square(votes.mean).sum(axis=1) - 2 * own + 1


def removable_loss(votes: Votes, target: np.ndarray, n_classes: int) -> float:
    """c such that B members' loss exceeds that of endlessly many by the share c / B.

    The excess is mean(v) / B for v the variance between members. The limit is the OOB loss less
    the same excess at the number of members that each row heard.
    """
    heard = votes.count > 1
    if not heard.any():
        return np.inf
    variance = votes.variance[heard]
    limit = np.mean(row_losses(votes, target, n_classes)[heard] - variance / votes.count[heard])
    return float(variance.mean() / limit) if limit > 0 else np.inf if variance.any() else 0.0
