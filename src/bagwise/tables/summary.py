"""What was read, kept and left out, for the console and the report. Imports nothing heavy."""

from typing import Literal

from pydantic import BaseModel

from bagwise.tables.options import Kind

Task = Literal["classification", "regression"]
Grouping = Literal["rows", "repeats", "column"]


class Step(BaseModel):
    """One step that can drop rows. The first step is the reading itself."""

    name: str
    dropped: int
    rows: int  # left after the step


class ColumnSummary(BaseModel):
    """A column of the file. Counts and ranges describe the training rows."""

    name: str
    kind: Kind
    role: Literal["target", "input", "groups", "left out"]
    reason: str = ""  # why it is left out
    inputs: list[str] = []  # the model inputs made from it; a date gives several
    missing: int
    n_levels: int | None = None
    levels: list[str] = []  # the most common few
    low: str | None = None
    high: str | None = None

    @property
    def values(self) -> str:
        """The levels or the range, in a few words."""
        if self.n_levels is None:
            return "" if self.low is None else f"{self.low} to {self.high}"
        more = ", ..." if self.n_levels > len(self.levels) else ""
        return (
            f"{self.n_levels:,} level{'s' * (self.n_levels != 1)}: {', '.join(self.levels)}{more}"
        )


class DataSummary(BaseModel):
    file: str
    target: str
    task: Task
    task_inferred: bool
    steps: list[Step]
    columns: list[ColumnSummary]
    n_train: int
    n_test: int = 0
    class_counts: dict[str, int] = {}  # of the training rows, in class order
    repeated_rows: int = 0  # rows equal to an earlier one in every input and the target
    grouping: Grouping = "rows"  # what is kept together
    group_column: str | None = None
    n_groups: int | None = None  # among the training rows
    time_columns: list[str] = []  # if any, rows are stored oldest first
    forecast: bool = False  # in time order, and the last fifth decides
    notes: list[str] = []  # whole sentences on anything else that was skipped or assumed
