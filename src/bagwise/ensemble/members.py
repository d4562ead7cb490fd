"""What the ensemble needs of its members, whether they are our trees or scikit-learn's learners."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bagwise.ensemble.bags import Drawn
from bagwise.ensemble.parallel import Work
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
    everyone: bool = False  # is every member asked about every row?
    gapless: bool = False  # is the table known to have no gaps? Trees are then quicker.

    @classmethod
    def of_all(cls, n_rows: int, n_members: int, gapless: bool = False) -> "Audience":
        listed = np.empty((n_members, n_rows), np.uint32)
        listed[:] = np.arange(n_rows, dtype=np.uint32)
        return cls(np.arange(n_members + 1) * n_rows, listed.ravel(), True, gapless)

    @classmethod
    def of_mask(cls, chosen: np.ndarray, gapless: bool = False) -> "Audience":
        starts, rows = np.zeros(len(chosen) + 1, np.intp), np.empty(chosen.size + 1, np.uint32)
        list_rows(np.ascontiguousarray(chosen).view(np.uint8), starts, rows)
        return cls(starts, rows[: starts[-1]], False, gapless)


class Swaps(NamedTuple):
    """Answers with a group of columns taken from another row. Unchanged ones may be left out."""

    groups: np.ndarray  # numbered on from member to member
    positions: np.ndarray  # in the audience's rows
    values: np.ndarray
    shares: np.ndarray


class Members(Protocol):
    work: ClassVar[Work]

    def __len__(self) -> int: ...

    def __getitem__(self, members: slice) -> Self: ...

    @classmethod
    def join(cls, parts: Iterable[Self], size: int) -> Self:
        """`size` is the number of members in all the parts."""

    def nbytes(self) -> int: ...

    def impurity_decrease(self) -> np.ndarray | None:
        """(members, columns), for trees."""

    def voting_work(self) -> Work:
        """Like `work`, but for asking each member just once."""

    def rows_worth_sharing(self, X: np.ndarray) -> int:
        """With no more rows like these, one worker answers soonest."""

    def quickest_order(self, X: np.ndarray) -> np.ndarray | None:
        """An order of the rows in which they are answered faster, if finding one pays."""

    def quickest_layout(self, X: np.ndarray) -> np.ndarray:
        """X in one piece, laid out for asking about every row."""

    def seen_gapless(self, X: np.ndarray) -> bool:
        """False also where looking would cost more than these members would gain."""

    def answer(self, X: np.ndarray, audience: Audience) -> Answers:
        """If everyone is asked, a member's rows may come back in another order."""

    def answer_swapped(
        self, X: np.ndarray, audience: Audience, donors: np.ndarray, group_of: np.ndarray
    ) -> Iterator[Swaps]:
        """The answers with each group of columns taken from a row's donor.

        `group_of` numbers the columns' groups. Group 0 is never swapped, and gives each row's plain
        answer before its others. A `Swaps` lasts only until the next is asked for.
        """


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


def baseline_loss(target: np.ndarray, n_classes: int) -> float:
    """The squared loss of always answering the mean, or the class shares."""
    if n_classes:
        return float(1 - np.square(np.bincount(target.astype(np.intp)) / len(target)).sum())
    return float(target.var())
