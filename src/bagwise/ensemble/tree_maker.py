"""Fit our trees, from the parameters of scikit-learn's decision trees."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from bagwise.ensemble.bags import LEARNER, Drawn
from bagwise.ensemble.batches import even_stretches
from bagwise.ensemble.limits import check_memory
from bagwise.ensemble.members import Members, Training
from bagwise.ensemble.parallel import n_threads, on_threads
from bagwise.ensemble.tree_members import Trees
from bagwise.ensemble.tree_pruning import Pruning
from bagwise.trees.grow import Batch, Limits, Table, grow
from bagwise.trees.nodes import Cells
from bagwise.trees.ranks import Ranked, rank_bytes, rank_columns
from bagwise.trees.rows import Labels
from bagwise.trees.workspace import Workspace

_CELLS_PER_JOB = 2**17
_LEAST_WEIGHT = 1e-100  # relative to the largest
_WORKSPACE_BYTES = 130  # per row and thread


def engine_can_grow(params: Mapping[str, Any], n_classes: int) -> bool:
    return (
        params["criterion"] == ("gini" if n_classes else "squared_error")
        and params.get("splitter", "best") == "best"
        and params.get("class_weight") is None
        and params["monotonic_cst"] is None
    )


def count_columns(wanted: str | float | None, n_columns: int) -> int:
    """scikit-learn's reading of `max_features`."""
    if isinstance(wanted, str):
        return max(int({"sqrt": math.sqrt, "log2": math.log2}[wanted](n_columns)), 1)
    if isinstance(wanted, Integral):
        return min(int(wanted), n_columns)
    return max(int((wanted or 1.0) * n_columns * (1 + 1e-12)), 1)


class TreeMaker:
    kind: type[Members] = Trees

    def __init__(
        self, data: Training, params: Mapping[str, Any], oob_prune: bool, n_jobs: int | None
    ) -> None:
        weighted = (data.weights != 1).any()
        self.data = data._replace(weights=_near_one(data.weights)) if weighted else data
        self._params = params
        self._pruning = Pruning(params["max_leaf_nodes"], params["ccp_alpha"], oob_prune)
        self._labels = Labels.of(data.target, data.n_classes)
        self._ranked = _rank_table(data, self._labels.by_class, n_jobs)
        self._weights = self.data.weights if weighted else np.empty(0)
        self._idle: list[Workspace] = []

    def make(self, seeds: np.ndarray, drawn: Drawn, pools: np.ndarray) -> Trees:
        starts, work = self.data.schema.level_starts, self._workspace(drawn.counts)
        table = Table(Cells.of(self.data.X), self._labels, self._ranked, starts, self._weights)
        batch = Batch(drawn.counts, seeds[:, LEARNER].copy(), pools)
        trees = Trees(*grow(table, self._limits(pools.shape[1]), batch, work))
        self._idle.append(work)
        return self._pruning.of(trees, self.data, drawn) if any(self._pruning) else trees

    def _workspace(self, counts: np.ndarray) -> Workspace:
        n_trees, (n_rows, n_columns) = len(counts), self.data.X.shape
        whole = self.data.n_classes and not len(self._weights) and counts.max() < 2**31 // n_rows
        dtype = np.int32 if whole else np.float64
        with suppress(IndexError):  # none is idle
            if (work := self._idle.pop()).holds(n_trees, dtype):
                return work
        n_levels = np.diff(self.data.schema.level_starts).max()
        return Workspace.sized_for(n_rows, n_columns, n_levels, self.data.n_classes, n_trees, dtype)

    def _limits(self, n_columns: int) -> Limits:
        params = self._params

        def rows(limit: float) -> int:
            return (
                int(limit) if isinstance(limit, Integral) else math.ceil(limit * len(self.data.X))
            )

        min_leaf_rows = rows(params["min_samples_leaf"])
        return Limits(
            n_tries=count_columns(params["max_features"], n_columns),
            max_depth=int(min(params["max_depth"] or 2**31, params["max_leaf_nodes"] or 2**31)),
            max_splits=int(min(params["max_leaf_nodes"] or 1, 2**31)) - 1,
            min_split_rows=max(rows(params["min_samples_split"]), 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_leaf_share=float(params["min_weight_fraction_leaf"]),
            min_decrease=float(params["min_impurity_decrease"]),
        )


def _near_one(weights: np.ndarray) -> np.ndarray:
    """Scaled by a power of two, which is exact, so that their squares stay in range."""
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return np.maximum(scaled, _LEAST_WEIGHT * (weights > 0))


def _rank_table(data: Training, rows: np.ndarray, n_jobs: int | None) -> Ranked:
    n_rows, n_columns = data.X.shape
    check_memory(
        n_rows * ((1 + rank_bytes(n_rows)) * n_columns + _WORKSPACE_BYTES * n_threads(n_jobs)),
        f"Growing trees on {n_rows:,} rows x {n_columns:,} columns",
        "Use fewer rows or columns, or fewer threads (n_jobs).",
    )
    n_codes = np.diff(data.schema.level_starts)
    ranked = Ranked.blank(n_rows, n_codes)
    jobs = even_stretches(
        n_columns, _CELLS_PER_JOB // 8 // n_rows, _CELLS_PER_JOB // n_rows, n_jobs
    )
    list(
        on_threads(
            lambda X, part: rank_columns(X, rows, n_codes, part, ranked), data.X, jobs, n_jobs
        )
    )
    return ranked
