"""What the ensemble needs of its members, whether they are our trees or scikit-learn's learners."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bagwise.ensemble.bags import Drawn
from bagwise.tables.schema import Schema
from bagwise.trees.tally import Answers, list_rows


class Training(NamedTuple):
    X: np.ndarray  # as the schema encodes it
    target: np.ndarray  # float64: a value, or a class's index
    weights: np.ndarray
    n_classes: int  # 0 for regression
    schema: Schema


class Audience(NamedTuple):
    """Member m is asked about rows[starts[m]:starts[m + 1]]."""

    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of_all(cls, rows: np.ndarray, n_members: int = 1) -> "Audience":
        listed = np.empty((n_members, len(rows)), np.uint32)
        listed[:] = rows.astype(np.uint32)
        return cls(np.arange(n_members + 1) * len(rows), listed.ravel())

    @classmethod
    def of_mask(cls, chosen: np.ndarray) -> "Audience":
        starts, rows = np.zeros(len(chosen) + 1, np.intp), np.empty(chosen.size + 1, np.uint32)
        list_rows(np.ascontiguousarray(chosen), starts, rows)
        return cls(starts, rows[: starts[-1]])


class Swaps(NamedTuple):
    """Answers with a group of columns taken from another row. Unchanged ones may be left out."""

    groups: np.ndarray
    positions: np.ndarray  # in the rows that were asked about
    values: np.ndarray
    shares: np.ndarray


class Members(Protocol):
    holds_gil: ClassVar[bool]

    def __len__(self) -> int: ...

    def __getitem__(self, members: slice) -> Self: ...

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self: ...

    def nbytes(self) -> int: ...

    def impurity_decrease(self) -> np.ndarray | None:
        """(members, columns), for trees."""

    def answer(self, X: np.ndarray, audience: Audience) -> Answers: ...

    def answer_swapped(
        self, X: np.ndarray, rows: np.ndarray, donors: np.ndarray, group_of: np.ndarray
    ) -> Iterator[Swaps]:
        """Ask the first member. `group_of` numbers the columns' groups; 0 is never swapped."""


class Maker(Protocol):
    """Fits members to one training set."""

    kind: type[Members]
    data: Training

    def make(self, seeds: np.ndarray, drawn: Drawn, pools: np.ndarray) -> Members:
        """One member per row of seeds, each using only the columns in its pool."""


def as_vectors(values: np.ndarray, shares: np.ndarray, hard: bool = False) -> np.ndarray:
    """Answers written out as (answers, outputs)."""
    n_classes = shares.shape[1]
    if not n_classes:
        return values[:, None]
    codes = values.astype(np.intp)
    vectors = np.vstack([np.eye(n_classes), shares[::-1]])[codes]  # negative codes count back
    return np.eye(n_classes)[vectors.argmax(axis=1)] if hard else vectors


def losses(values: np.ndarray, shares: np.ndarray, truth: np.ndarray, zero_one: bool) -> np.ndarray:
    """Each answer's squared error; for classes, summed over them (Brier) unless `zero_one`."""
    if not shares.shape[1]:
        return (values - truth) ** 2
    loss = (values != truth) * (1.0 if zero_one else 2.0)
    if not len(shares):
        return loss
    mixed = np.flatnonzero(values < 0)
    which, classes = (-1 - values[mixed]).astype(np.intp), truth[mixed].astype(np.intp)
    if zero_one:
        loss[mixed] = shares.argmax(axis=1)[which] != classes
    else:
        loss[mixed] = np.einsum("ij,ij->i", shares, shares)[which] - 2 * shares[which, classes] + 1
    return loss


def baseline_loss(target: np.ndarray, n_classes: int) -> float:
    """The squared loss of always answering the mean, or the class shares."""
    if n_classes:
        return float(1 - np.square(np.bincount(target.astype(np.intp)) / len(target)).sum())
    return float(target.var())
