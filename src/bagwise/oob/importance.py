"""Which inputs matter."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bagwise.ensemble.bags import SHUFFLE, Bags
from bagwise.ensemble.core import Ensemble, mean_shares
from bagwise.ensemble.members import Audience, Members, losses
from bagwise.ensemble.tree_members import Trees
from bagwise.errors import BagwiseError
from bagwise.trees.nodes import RULE_BITS
from bagwise.trees.prune import add_shared_decrease


class _Question(NamedTuple):
    X: np.ndarray
    target: np.ndarray
    bags: Bags
    groupings: list[np.ndarray]  # each numbers some columns' groups, from 1
    zero_one: bool
    max_rows: int


def oob_importance(
    model: Ensemble,
    X: Any,
    y: Any,
    column_groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
    loss: Literal["squared", "zero_one"] = "squared",
    max_rows: int = 20_000,
) -> pd.DataFrame:
    """Each column's importance, then each named group's.

    Parameters
    ----------
    column_groups : {name: columns}, optional
        Columns to shuffle together, so that correlated ones cannot stand in for each other.
    loss : "squared" (squared error, or Brier loss for classes) or "zero_one"
    max_rows : int
        The most OOB rows that one member is scored on.

    Returns
    -------
    DataFrame indexed by column
        permutation: the rise in a member's OOB loss when the column is shuffled, averaged over
        members (Breiman 2001). permutation_se: its standard error over members.
        impurity: the column's share of the impurity decrease. impurity_oob: the decrease that OOB
        rows confirm, on the same scale; zero on average for noise. The last two need trees.
    """
    matrix, target = model.encode_training(X, y)
    committee, labels, column_groups = model.committee_, model.schema_.labels, column_groups or {}
    if loss not in ("squared", "zero_one") or (loss == "zero_one" and not committee.n_classes):
        raise BagwiseError('loss must be "squared" or, for a classifier, "zero_one".')
    if max_rows < 2:
        raise BagwiseError("max_rows must be at least 2.")
    groupings = _groupings(labels, column_groups)
    question = _Question(matrix, target, committee.bags, groupings, loss == "zero_one", max_rows)
    batches = committee.map(_ask_members, question, matrix, model.effort, "importance")
    rises, confirmed = map(np.vstack, zip(*(result for _, result in batches), strict=True))
    rises = pd.DataFrame(rises)  # skips the NaN of members that had no OOB rows
    table = pd.DataFrame(
        {
            "permutation": rises.mean(),
            "permutation_se": rises.sem(),
            "impurity": np.nan,
            "impurity_oob": np.nan,
        }
    )
    if (decrease := committee.members.impurity_decrease()) is not None:
        table.loc[: len(labels) - 1, "impurity"] = mean_shares(decrease)
        table.loc[: len(labels) - 1, "impurity_oob"] = confirmed.sum(axis=0) / (decrease.sum() or 1)
    return table.set_axis(pd.Index([*labels, *column_groups], name="column", tupleize_cols=False))


def _groupings(labels: list[Hashable], groups: Mapping[Hashable, Sequence[Hashable]]) -> list:
    """Every column alone; then each named group in a pass of its own, since groups may overlap."""
    groupings = [np.arange(1, len(labels) + 1)]
    for name, columns in groups.items():
        if name in labels:
            raise BagwiseError(f"Group {name!r} has a column's name. Give it another.")
        if isinstance(columns, str) or not len(columns) or not set(columns) <= set(labels):
            raise BagwiseError(
                f"Group {name!r} must be a list of the model's columns, not {columns}."
            )
        groupings.append(np.array([label in set(columns) for label in labels], np.intp))
    return groupings


def _ask_members(question: _Question, job: tuple[Members, np.ndarray]) -> tuple[np.ndarray, ...]:
    (members, seeds), rises, confirmed = job, [], []
    drawn = question.bags.draw(seeds)
    for m, seed in enumerate(seeds[:, SHUFFLE]):
        member, generator = members[m : m + 1], np.random.default_rng(seed)
        rows = np.flatnonzero(drawn.scoring[m]).astype(np.uint32)
        if len(rows) > question.max_rows:
            rows = np.sort(generator.choice(rows, question.max_rows, replace=False))
        rises.append(_rise_when_shuffled(question, member, rows, generator.permutation(rows)))
        confirmed.append(_confirmed_decrease(question, member, drawn.counts[m], drawn.scoring[m]))
    return np.array(rises), np.array(confirmed)


def _rise_when_shuffled(
    question: _Question, member: Members, rows: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    truth, rises = question.target[rows], []
    _, _, values, shares = member.answer(question.X, Audience.of_all(rows))
    before = losses(values, shares, truth, question.zero_one)
    for group_of in question.groupings:
        rise = np.zeros(group_of.max() + 1)
        for groups, which, values, shares in member.answer_swapped(
            question.X, rows, donors, group_of
        ):
            after = losses(values, shares, truth.take(which), question.zero_one)
            rise += np.bincount(groups, after - before.take(which), minlength=len(rise))
        rises.append(rise[1:])
    return np.concatenate(rises) / (len(rows) if len(rows) > 1 else np.nan)


def _confirmed_decrease(
    question: _Question, member: Members, counts: np.ndarray, scoring: np.ndarray
) -> np.ndarray:
    X, target = question.X, question.target
    if not isinstance(member, Trees):
        return np.full(X.shape[1], np.nan)
    nodes = member.forest.nodes
    decrease = np.zeros(len(nodes))
    in_bag, unseen = (
        member.node_sums(X, target, counts * 1.0),
        member.node_sums(X, target, scoring * 1.0),
    )
    add_shared_decrease(nodes, in_bag, unseen, decrease)
    return np.bincount(nodes["rule"] >> RULE_BITS, decrease, X.shape[1]) / max(unseen[0, 0], 1)
