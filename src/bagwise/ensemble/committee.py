"""A fitted ensemble's members with their bags and weights: fitting more, and hearing them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from bagwise.ensemble.bags import COLUMNS, Bags, member_seeds
from bagwise.ensemble.batches import even_stretches, learner_batches, stretches, tree_batches
from bagwise.ensemble.limits import check_members_fit
from bagwise.ensemble.members import (
    Audience,
    Maker,
    Members,
    as_vectors,
    baseline_loss,
)
from bagwise.ensemble.parallel import Work, n_threads, on_threads, spread, with_progress
from bagwise.ensemble.voting import IN_ORDER, Tally, Votes
from bagwise.trees.losses import losses
from bagwise.trees.tally import Answers

Result = TypeVar("Result")

_ANSWERS_AT_ONCE = 2**18  # members x rows held by one thread
_LONGEST_BLOCK = 2**14  # rows
_CELLS_CAST_AT_ONCE = 2**18
_BYTES_ALWAYS_SPARE = 2**28


class Effort(NamedTuple):
    """How work is run. No result depends on it."""

    n_jobs: int | None
    verbose: int


class Blueprint(NamedTuple):
    """Everything but its seeds that a member is made from."""

    maker: Maker
    bags: Bags
    n_columns: int  # per member
    columns_repeat: bool
    weighted: bool


@dataclass(frozen=True)
class Committee:
    members: Members
    weights: np.ndarray
    bags: Bags
    entropy: int
    n_classes: int

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def fit(
        cls,
        blueprint: Blueprint,
        entropy: int,
        size: int,
        effort: Effort,
        earlier: Self | None = None,
    ) -> Self:
        """A committee of `size` that starts with the earlier one's members."""
        kind, seeds = blueprint.maker.kind, member_seeds(entropy, size)
        parts, weights = ([earlier.members], [earlier.weights]) if earlier else ([], [])
        start = len(earlier) if earlier else 0
        batches = _batches(kind.work, start, size, blueprint.maker.data.X, effort)

        def fitted() -> Iterator[Members]:
            jobs = [seeds[batch] for batch in batches]
            results = _run(kind.work, _fit_batch, blueprint, jobs, effort, "fitting members")
            for job, (members, own_weights) in enumerate(results):
                if job == 0:
                    check_members_fit(members.nbytes() / len(members), size)
                weights.append(own_weights)
                yield members

        members = kind.join(chain(parts, fitted()), size)
        return cls(
            members,
            np.concatenate(weights),
            blueprint.bags,
            entropy,
            blueprint.maker.data.n_classes,
        )

    def only(self, members: slice) -> Self:
        return replace(self, members=self.members[members], weights=self.weights[members])

    def map(
        self,
        task: Callable[[Any, tuple[Members, np.ndarray]], Result],
        shared: Any,
        X: np.ndarray,
        effort: Effort,
        label: str,
        work: Work,
        start: int = 0,
    ) -> Iterator[tuple[slice, Result]]:
        """task(shared, (members, their seeds)) for each batch of members from `start`, in order."""
        seeds = member_seeds(self.entropy, len(self))
        batches = _batches(work, start, len(self), X, effort)
        jobs = [(self.members[batch], seeds[batch]) for batch in batches]
        return zip(batches, _run(work, task, shared, jobs, effort, label), strict=True)

    def in_quickest_order(
        self, X: np.ndarray, target: np.ndarray
    ) -> tuple[Self, np.ndarray, np.ndarray]:
        """The training rows in the order in which they are answered fastest, and bags to match."""
        may_copy = X.nbytes <= max(self.members.nbytes(), _BYTES_ALWAYS_SPARE)
        if self.bags.gap or not may_copy or (order := self.members.quickest_order(X)) is None:
            return self, X, target
        return replace(self, bags=self.bags.of_rows(order)), X[order], target[order]

    def hear_out_of_bag(self, tally: Tally, X: np.ndarray, effort: Effort, start: int = 0) -> Tally:
        shared, work = (X, self.members.seen_gapless(X), self.bags), self.members.voting_work()
        if len(X) <= self.members.rows_worth_sharing(X):
            effort = effort._replace(n_jobs=1)
        batches = self.map(_answer_out_of_bag, shared, X, effort, "scoring", work, start)
        for batch, answers in batches:
            tally.add(answers, self.weights[batch])
        return tally

    def vectors(self, X: np.ndarray, hard: bool, effort: Effort) -> np.ndarray:
        """(members, rows, outputs): every member's answer written out, for a few rows."""
        vectors = np.empty((len(self), len(X), max(self.n_classes, 1)))
        for batch, (_, rows, values, shares) in self._ask_all(X, effort):
            members = np.arange(batch.start, batch.stop).repeat(len(X))
            vectors[members, rows] = as_vectors(values, shares, hard)
        return vectors

    def vote(self, X: np.ndarray, hard: bool, effort: Effort, variance: bool = True) -> Votes:
        """X holds numbers of any type. Trees cast them block by block, on their threads."""
        few = min(self.members.rows_worth_sharing(X), _LONGEST_BLOCK)
        if len(X) > few and self.members.work is not Work.KERNELS:
            tally = Tally(len(X), self.n_classes, hard)
            for batch, answers in self._ask_all(np.asarray(X, np.float64), effort):
                tally.add(answers, self.weights[batch])
            return tally.votes()
        votes = Votes.blank(len(X), self.n_classes)
        if len(X) <= few:
            self._vote_on((hard, variance), (X, votes))
            return votes

        # Trees are so quick that each thread keeps its own tally, of its own rows. Small blocks
        # stay in cache, but each costs Python's overhead, and fetches the members again.
        worth_a_fetch = self.members.nbytes() // len(self) // 8
        longest = min(max(worth_a_fetch, _ANSWERS_AT_ONCE // len(self), 2**11), _LONGEST_BLOCK)
        if X.dtype != np.float64:
            longest = min(longest, max(worth_a_fetch // 8, _CELLS_CAST_AT_ONCE // X.shape[1], 16))
        parts = even_stretches(len(X), few // 2, longest, effort.n_jobs)
        blocks = [(X[rows], votes.of_rows(rows)) for rows in parts]
        list(on_threads(self._vote_on, (hard, variance), blocks, effort.n_jobs))
        return votes

    def _ask_all(self, X: np.ndarray, effort: Effort) -> Iterator[tuple[slice, Answers]]:
        return self.map(_answer_all, X, X, effort, "predicting", self.members.voting_work())

    def _vote_on(self, manner: tuple[bool, bool], block: tuple[np.ndarray, Votes]) -> None:
        (hard, variance), (numbers, votes) = manner, block
        X = self.members.quickest_layout(np.asarray(numbers, np.float64))
        if (order := self.members.quickest_order(X)) is not None:
            X = X[order]
        tally = Tally(len(X), self.n_classes, hard, variance=variance)
        gapless = self.members.seen_gapless(X)
        for batch in stretches(len(self), max(_ANSWERS_AT_ONCE // len(X), 1)):
            members = self.members[batch]
            audience = Audience.of_all(len(X), len(members), gapless)
            tally.add(members.answer(X, audience), self.weights[batch])
        tally.write(votes, IN_ORDER if order is None else order)


def column_pools(seeds: np.ndarray, n_columns: int, size: int, repeat: bool) -> np.ndarray:
    """The columns that each member may use."""
    pools = np.empty((len(seeds), size), np.int32)
    if size == n_columns and not repeat:
        pools[:] = np.arange(n_columns)
    else:
        for pool, seed in zip(pools, seeds[:, COLUMNS], strict=True):
            pool[:] = np.sort(np.random.default_rng(seed).choice(n_columns, size, replace=repeat))
    return pools


def _batches(work: Work, start: int, stop: int, X: np.ndarray, effort: Effort) -> list[slice]:
    if work is Work.PYTHON:
        return learner_batches(start, stop, len(X), effort.n_jobs)
    if work is Work.LIBRARIES:
        return learner_batches(start, stop, len(X), n_threads(effort.n_jobs))
    return tree_batches(start, stop, len(X) * max(X.shape[1] // 16, 1), effort.n_jobs)


def _run(
    work: Work, task: Any, shared: Any, jobs: list[Any], effort: Effort, label: str
) -> Iterator[Any]:
    results = spread(task, shared, jobs, effort.n_jobs, work)
    return with_progress(results, len(jobs), label, effort.verbose)


def _fit_batch(blueprint: Blueprint, seeds: np.ndarray) -> tuple[Members, np.ndarray]:
    X, target, _, n_classes, _ = blueprint.maker.data
    drawn = blueprint.bags.draw(seeds)
    pools = column_pools(seeds, X.shape[1], blueprint.n_columns, blueprint.columns_repeat)
    members, weights = blueprint.maker.make(seeds, drawn, pools), np.ones(len(seeds))
    if blueprint.weighted and drawn.steering is not None:
        starts, rows, values, shares = members.answer(X, Audience.of_mask(drawn.steering))
        own_losses = np.split(losses(values, shares, target[rows], zero_one=False), starts[1:-1])
        for member, own_rows in enumerate(np.split(rows, starts[1:-1])):
            if len(own_rows) and (baseline := baseline_loss(target[own_rows], n_classes)) > 0:
                weights[member] = 1 / (own_losses[member].mean() / baseline + 0.01)
    return members, weights


def _answer_out_of_bag(
    shared: tuple[np.ndarray, bool, Bags], job: tuple[Members, np.ndarray]
) -> Answers:
    (X, gapless, bags), (members, seeds) = shared, job
    return members.answer(X, Audience.of_mask(bags.draw(seeds).scoring, gapless))


def _answer_all(X: np.ndarray, job: tuple[Members, np.ndarray]) -> Answers:
    return job[0].answer(X, Audience.of_all(len(X), len(job[0])))
