"""Which inputs matter."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bagwise.ensemble.bags import SHUFFLE, Bags
from bagwise.ensemble.core import Ensemble, mean_shares
from bagwise.ensemble.members import Audience, Members
from bagwise.ensemble.tree_members import Trees
from bagwise.errors import BagwiseError
from bagwise.trees.chance import shuffle_each
from bagwise.trees.losses import add_rises


class _Question(NamedTuple):
    X: np.ndarray
    gapless: bool
    target: np.ndarray
    bags: Bags
    groupings: list[np.ndarray]  # each numbers some columns' groups, from 1
    zero_one: bool
    max_rows: int
    confirm: bool  # the impurity decrease


def oob_importance(
    model: Ensemble,
    X: Any,
    y: Any,
    column_groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
    loss: Literal["squared", "zero_one"] = "squared",
    max_rows: int = 20_000,
    impurity_oob: bool = True,
) -> pd.DataFrame:
    """Each column's importance, then each named group's.

    Parameters
    ----------
    column_groups : {name: columns}, optional
        Columns to shuffle together, so that correlated ones cannot stand in for each other.
    loss : "squared" (squared error, or Brier loss for classes) or "zero_one"
    max_rows : int
        The most OOB rows that one member is scored on.
    impurity_oob : bool
        False leaves that column NaN, which saves walking every row down every tree.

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
    committee, matrix, target = committee.in_quickest_order(matrix, target)
    gapless, zero_one = committee.members.seen_gapless(matrix), loss == "zero_one"
    question = _Question(
        matrix, gapless, target, committee.bags, groupings, zero_one, max_rows, impurity_oob
    )
    work = committee.members.work
    batches = committee.map(_ask_members, question, matrix, model.effort, "importance", work)
    rises, confirmed = map(np.vstack, zip(*(result for _, result in batches), strict=True))
    by_member = pd.DataFrame(rises)  # skips the NaN of members that had no OOB rows
    impurity = np.full((2, rises.shape[1]), np.nan)
    if (decrease := committee.members.impurity_decrease()) is not None:
        impurity[:, : len(labels)] = mean_shares(decrease), confirmed.sum(0) / (decrease.sum() or 1)
    return pd.DataFrame(
        {
            "permutation": by_member.mean().to_numpy(),
            "permutation_se": by_member.sem().to_numpy(),
            "impurity": impurity[0],
            "impurity_oob": impurity[1],
        },
        pd.Index([*labels, *column_groups], name="column", tupleize_cols=False),
    )


def _groupings(labels: list[Hashable], groups: Mapping[Hashable, Sequence[Hashable]]) -> list:
    """Every column alone; then each named group in a pass of its own, since groups may overlap."""
    if not isinstance(groups, Mapping):
        raise BagwiseError("column_groups must map each group's name to its columns.")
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
    """(members, groups) rises in loss, and (members, columns) confirmed impurity decrease."""
    (members, seeds), X = job, question.X
    drawn = question.bags.draw(seeds)
    confirmed = np.full((len(seeds), X.shape[1]), np.nan)
    if question.confirm and isinstance(members, Trees):
        confirmed = members.confirmed_decrease(X, question.gapless, question.target, drawn)
    for scoring, seed in zip(drawn.scoring, seeds[:, SHUFFLE], strict=True):
        if len(X) > question.max_rows and len(rows := np.flatnonzero(scoring)) > question.max_rows:
            scoring[:] = False
            scoring[np.random.default_rng(seed).choice(rows, question.max_rows, False)] = True
    audience = Audience.of_mask(drawn.scoring, question.gapless)
    donors, sizes = audience.rows.copy(), np.diff(audience.starts)
    shuffle_each(seeds[:, SHUFFLE].copy(), audience.starts, donors)
    rises = [_rises(question, members, audience, donors, groups) for groups in question.groupings]
    return np.hstack(rises) / np.where(sizes > 1, sizes, np.nan)[:, None], confirmed


def _rises(
    question: _Question,
    members: Members,
    audience: Audience,
    donors: np.ndarray,
    group_of: np.ndarray,
) -> np.ndarray:
    truth, rises = question.target.take(audience.rows), np.zeros((len(members), group_of.max() + 1))
    before = np.full(len(truth), -np.inf)
    for swaps in members.answer_swapped(question.X, audience, donors, group_of):
        add_rises(tuple(swaps), truth, before, question.zero_one, rises.reshape(-1))
    return rises[:, 1:]
