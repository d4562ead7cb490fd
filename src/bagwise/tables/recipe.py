"""How raw rows become model inputs. Training, testing and predicting all follow one recipe."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bagwise.errors import BagwiseError
from bagwise.tables import dates, levels, names, read, roles, typed
from bagwise.tables.cells import Cells
from bagwise.tables.columns import Column, Format
from bagwise.tables.options import ReadOptions

Part = Literal["value", "month", "day", "weekday", "hour"]
DATE_PARTS: tuple[Part, ...] = ("month", "day", "weekday", "hour")


class Source(BaseModel):
    """A column of the file and the inputs made from it."""

    format: Format
    inputs: dict[str, Part]
    levels: list[str] = []  # those seen in training


class Inputs(NamedTuple):
    X: pd.DataFrame
    notes: list[str]  # on categories that training never saw


class Recipe(BaseModel):
    options: ReadOptions  # for later files
    target: str
    sources: dict[str, Source]
    repeated_names: list[str] = []
    legacy_encoding: str | None = None

    @classmethod
    def learn(
        cls,
        cells: Cells,
        options: ReadOptions,
        target: str,
        inputs: Sequence[Column],
        rows: np.ndarray,
    ) -> "Recipe":
        """The recipe for these columns, from the training rows alone."""
        later = {key: getattr(options, key) for key in ReadOptions.model_fields}
        later |= {"sheet": None, "header": None, "types": {}}
        if not cells.has_header:
            later |= {"header": False, "names": cells.names}
        taken, sources = list(cells.names), {}
        for column in inputs:
            source = sources[column.name] = Source(
                format=column.format, inputs={column.name: "value"}
            )
            if isinstance(column.values, pd.Categorical):
                seen = levels.counts(column.values[rows]) > 0
                source.levels = column.values.categories[seen].tolist()
            elif column.kind == "date":
                seconds = column.values[rows]
                for part in DATE_PARTS:
                    if roles.varies(_date_part(seconds[~np.isnan(seconds)], part)):
                        taken = names.distinct([*taken, f"{column.name}_{part}"])
                        source.inputs[taken[-1]] = part
        repeated = sorted(cells.repeated_names)
        return cls(
            options=ReadOptions(**later),
            target=target,
            sources=sources,
            repeated_names=repeated,
            legacy_encoding=cells.legacy_encoding,
        )

    def with_options(self, changes: Mapping[str, object]) -> "Recipe":
        """The recipe for a file that is saved differently, such as on another sheet."""
        options = read.checked_options({**dict(self.options), **changes})
        return self.model_copy(update={"options": options})

    def read(self, path: Path) -> Cells:
        """A later file's cells."""
        return read.read_cells(
            path, self.options, list(self.sources), self.target, self.legacy_encoding
        )

    def parse(self, cells: Cells, also: Mapping[str, Format] | None = None) -> dict[str, Column]:
        """The source columns and any others, matched by name and read as in training."""
        formats = {name: source.format for name, source in self.sources.items()} | dict(also or {})
        found = names.match(formats, cells.names)
        if absent := [name for name in formats if name not in found]:
            spare = [name for name in cells.names if name not in found.values()]
            raise BagwiseError(
                f"{cells.source} lacks {names.counted(len(absent), 'column')} that training had: "
                f"{names.listing(absent)}. Add or rename {'them' if absent[1:] else 'it'}; cells "
                "may be empty." + (f" Not used: {names.listing(spare)}." if spare else "")
            )
        for name in formats:
            if found[name] in cells.repeated_names and name not in self.repeated_names:
                raise BagwiseError(
                    f"Several columns of {cells.source} are called {name!r}. Keep one of them."
                )
        columns = read.parse(cells, self.options, {found[name]: formats[name] for name in formats})
        return {name: columns[found[name]] for name in formats}

    def inputs(self, columns: Mapping[str, Column], rows: np.ndarray | slice) -> Inputs:
        """The model's inputs for some rows. A category that training never saw is missing."""
        X, notes = {}, []
        for name, source in self.sources.items():
            values = columns[name].checked().values[rows]
            if isinstance(values, pd.Categorical):
                X[name] = levels.onto(values, source.levels, self.options.letter_case == "keep")
                if len(unseen := values[X[name].isna() & ~values.isna()]):
                    examples = names.listing(list(unseen.unique()), 3)
                    notes.append(
                        f"{name!r} has {names.counted(len(unseen), 'cell')} with a category not "
                        f"seen in training, read as missing: {examples}."
                    )
            elif source.format.kind == "date":
                X |= {key: _date_part(values, part) for key, part in source.inputs.items()}
            else:
                X[name] = values
        return Inputs(pd.DataFrame(X, copy=False), notes)

    def transform(self, rows: Cells | pd.DataFrame) -> Inputs:
        cells = typed.frame_cells(rows) if isinstance(rows, pd.DataFrame) else rows
        return self.inputs(self.parse(cells), slice(None))


def _date_part(seconds: np.ndarray, part: Part) -> np.ndarray:
    """The date itself in days since 1970, or its place in the year, month, week or day."""
    if part == "value":
        return seconds / dates.DAY
    if part == "hour":
        return seconds % dates.DAY / 3600
    if part == "weekday":
        return (seconds // dates.DAY + 3) % 7 + 1  # 1 is Monday
    return np.asarray(getattr(pd.DatetimeIndex(dates.stamps(seconds)), part), dtype=float)
