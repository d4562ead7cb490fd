"""Apply the `data` params to a table: choose its rows and inputs, group, order and split them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bagwise.ensemble.limits import check_memory
from bagwise.errors import BagwiseError
from bagwise.pipeline.data_params import DataParams
from bagwise.tables import account, names, read, roles, split, target
from bagwise.tables.cells import Cells
from bagwise.tables.columns import Column
from bagwise.tables.recipe import Recipe
from bagwise.tables.repeats import find_repeats, group_labels
from bagwise.tables.rows import Selection
from bagwise.tables.summary import ColumnSummary, DataSummary, Grouping, Task
from bagwise.tables.time_order import find_time_order

BYTES_PER_BYTE = 2  # the least memory that reading takes, for each byte of a file


class Places(NamedTuple):
    """Where rows are in the user's file."""

    prefix: str  # such as "sales.csv, line"
    lines: np.ndarray

    @classmethod
    def of(cls, cells: Cells, rows: np.ndarray) -> "Places":
        return cls(f"{cells.source}, {cells.line_word}", cells.lines[rows])


@dataclass
class Prepared:
    X: pd.DataFrame
    y: pd.Series  # float64 amounts; int64 or str classes
    X_test: pd.DataFrame | None
    y_test: pd.Series | None
    groups: np.ndarray | None
    task: Task
    summary: DataSummary
    recipe: Recipe
    groups_test: np.ndarray | None = None
    places: list[Places] = field(default_factory=list)  # of the training rows, then the test rows


class Rows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        return Rows(self.X.iloc[rows], self.y.iloc[rows], groups)


def build(params: DataParams, seed: int) -> Prepared:
    table = _Table(params)
    selection = table.select(table.cells.source, table.columns)
    selection.require()
    order = find_time_order(table.columns, selection.rows, params.time, params.exclude)
    rows = order.rows if order else selection.rows
    forecast = bool(order) and params.forecast

    goal = table.columns[table.target]
    task = target.infer_task(goal, rows) if params.task == "auto" else params.task
    y = target.target_values(goal, rows, task)
    target.check_learnable(y, task, numeric=goal.kind != "category")
    groups, grouping, repeated = table.grouped(table.columns, rows)

    train, test = np.arange(len(rows)), np.arange(0)
    if params.test_fraction:
        if order and forecast:
            train, test = split.last_rows(len(rows), params.test_fraction, groups, order.times)
        else:
            classes = y if task == "classification" else None
            train, test = split.random_rows(len(rows), params.test_fraction, groups, classes, seed)
        _record_split(selection, len(train), len(test), params.test_fraction)
        target.check_learnable(y.iloc[train], task, numeric=goal.kind != "category")

    inputs = [table.columns[name] for name in table.inputs]
    recipe = Recipe.learn(table.cells, params, table.target, inputs, rows[train])

    def part(at: np.ndarray) -> Rows:
        X = recipe.inputs(table.columns, rows[at]).X
        return Rows(X, y.iloc[at].reset_index(drop=True), None if groups is None else groups[at])

    fit, held = part(train), part(test) if len(test) else None
    n_groups = None if fit.groups is None else len(pd.unique(fit.groups))
    if n_groups == 1:
        raise BagwiseError("All training rows form one group. Change data.groups.")
    places = [Places.of(table.cells, rows[at]) for at in (train, test)]
    if params.test_file:
        held, places[1] = table.test_rows(Path(params.test_file), recipe, task, fit.y)
    counts = fit.y.value_counts().sort_index() if task == "classification" else {}
    summary = DataSummary(
        file=Path(params.file).name,
        target=table.target,
        task=task,
        task_inferred=params.task == "auto",
        steps=selection.steps,
        columns=table.summaries(recipe, rows[train]),
        n_train=len(train),
        n_test=len(held.y) if held else 0,
        class_counts={str(label): count for label, count in counts.items()},
        repeated_rows=repeated,
        grouping=grouping,
        group_column=table.group,
        n_groups=n_groups,
        time_columns=order.columns if order else [],
        forecast=forecast,
        notes=table.cells.notes,
    )
    X_test, y_test, groups_test = held or (None, None, None)
    return Prepared(
        fit.X, fit.y, X_test, y_test, fit.groups, task, summary, recipe, groups_test, places
    )


def _record_split(selection: Selection, train: int, test: int, fraction: float) -> None:
    rows = selection.steps[-1].rows
    if test < fraction * rows / 4:
        raise BagwiseError(
            f"data.test_fraction leaves {names.counted(test, 'test row')} of {rows:,}. Raise it; "
            "or, if the same groups run through all times, drop data.groups or set data.forecast "
            "to false."
        )
    if train + test < rows:
        selection.record("late rows of training groups", train + test)
    selection.record("set aside for testing", train)
    selection.require()


class _Table:
    """The file's columns, and the role of each."""

    def __init__(self, params: DataParams) -> None:
        self.params = params
        path = Path(params.file)
        needed = BYTES_PER_BYTE * path.stat().st_size if path.is_file() else 0
        check_memory(needed, f"Reading {path.name}", "Save a copy with fewer rows or columns.")
        named = not str(params.target).removeprefix("-").isdecimal()
        self.cells = read.read_cells(path, params, [str(params.target)] * named)
        self.target = target.find_target(self.cells, params.target)
        self.columns = read.read_columns(self.cells, params)
        self.group = (
            params.groups and names.find([params.groups], self.cells.names, "data.groups")[0]
        )
        if self.group == self.target:
            raise BagwiseError("data.groups names the target. Name another column, or none.")

        selection = Selection(self.cells.source, self.columns, self.target, params.filters)
        selection.require()
        self.left_out = roles.left_out(
            self.columns, selection.rows, params.columns, params.exclude, params.keep, self.group
        )
        self.inputs = [n for n in self.columns if n != self.target and n not in self.left_out]
        if not self.inputs:
            reasons = [
                f"{name}: {why}" for name, why in self.left_out.items() if name != self.target
            ]
            raise BagwiseError(
                f"{self.cells.source} has no column to predict {self.target!r} from. "
                + (f"Left out: {names.listing(reasons)}. See data.keep." if reasons else "")
                + ("" if reasons else "If it has more columns, set data.separator.")
            )
        for name in self.inputs:
            self.columns[name].checked()

    def select(self, source: str, columns: Mapping[str, Column]) -> Selection:
        selection = Selection(source, columns, self.target, self.params.filters)
        if self.params.drop_incomplete:
            selection.drop_incomplete(
                columns if self.params.drop_incomplete == "all" else self.inputs
            )
        return selection

    def grouped(
        self, columns: Mapping[str, Column], rows: np.ndarray
    ) -> tuple[np.ndarray | None, Grouping, int]:
        """Each row's group, what the groups stand for, and how many rows are repeats."""
        repeats = find_repeats([columns[n].numbers()[rows] for n in [*self.inputs, self.target]])
        choice = self.params.repeats
        together = repeats.beyond_chance if choice == "auto" else choice == "together"
        copies = repeats.groups if together and repeats.rows else None
        if self.group and self.group in columns:
            return group_labels(columns[self.group], rows, copies), "column", repeats.rows
        return copies, "rows" if copies is None else "repeats", repeats.rows

    def test_rows(
        self, path: Path, recipe: Recipe, task: Task, known: pd.Series
    ) -> tuple[Rows, Places]:
        """The test file's rows, read and chosen as the training rows were."""
        cells = recipe.with_options({"sheet": self.params.test_sheet}).read(path)
        needed = names.find(
            [f.column for f in self.params.filters], self.cells.names, "data.filters"
        )
        optional = self.cells.names if self.params.drop_incomplete == "all" else [self.group or ""]
        needed += [self.target, *names.match(filter(None, optional), cells.names)]
        columns = recipe.parse(cells, {name: self.columns[name].format for name in needed})
        for name, column in columns.items():
            column.adopt_levels(self.columns[name], self.params.letter_case == "keep")
        selection = self.select(cells.source, columns)
        selection.require(1)
        X, notes = recipe.inputs(columns, selection.rows)
        y = target.target_values(columns[self.target], selection.rows, task).rename(self.target)
        if task == "classification":
            y = target.known_classes(y, known, cells.source, notes)
        notes += [f"Dropped {s.dropped:,} ({s.name})." for s in selection.steps if s.dropped]
        self.cells.notes += [f"Test file: {note}" for note in cells.notes + notes]
        return Rows(X, y, self.grouped(columns, selection.rows)[0]), Places.of(
            cells, selection.rows
        )

    def summaries(self, recipe: Recipe, rows: np.ndarray) -> list[ColumnSummary]:
        def role(name: str) -> dict[str, object]:
            if name in recipe.sources:
                return {"role": "input", "inputs": list(recipe.sources[name].inputs)}
            if name in (self.target, self.group):
                return {"role": "target" if name == self.target else "groups"}
            return {"role": "left out", "reason": self.left_out[name]}

        return [account.summarize(c, rows, **role(name)) for name, c in self.columns.items()]
