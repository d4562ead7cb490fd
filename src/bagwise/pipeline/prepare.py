"""The prepare stage: from the user's file to the rows and inputs that every model sees."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths, stored
from bagwise.pipeline.data_params import DataParams
from bagwise.pipeline.dataset import Places, Prepared, Rows, build
from bagwise.tables import account
from bagwise.tables.recipe import Recipe
from bagwise.tables.summary import DataSummary

if TYPE_CHECKING:
    from bagwise.pipeline.params import Params

RECIPE = paths.PREPARED / "recipe.json"
TRAIN = paths.PREPARED / "train.arrow"
TEST = paths.PREPARED / "test.arrow"
PLACES = paths.PREPARED / "places.npz"
GROUPS = ""  # the stored column of group labels; no column of a table has this name


def run(params: "Params") -> None:
    for file in filter(None, (params.data.file, params.data.test_file)):
        if not Path(os.path.abspath(file)).is_relative_to(paths.RAW.absolute()):  # noqa: PTH100
            raise BagwiseError(
                f"{file} is outside {paths.RAW.as_posix()}, where DVC would not notice a change "
                "to it. Copy it there and name the copy in params.yaml."
            )
    data = build(params.data, params.seed)
    stored.empty_folder(paths.PREPARED)
    _write_rows(TRAIN, data.X, data.y, data.groups)
    if data.X_test is not None:
        _write_rows(TEST, data.X_test, data.y_test, data.groups_test)
    prefixes, lines = zip(*data.places, strict=True)
    np.savez(PLACES, prefixes=prefixes, train=lines[0], test=lines[1])
    stored.write(RECIPE, data.recipe)
    stored.write(paths.SUMMARY, data.summary)  # last, so that its presence vouches for the rest
    print(account.account(data.summary))


def describe(params: DataParams) -> tuple[DataSummary, Recipe]:
    """Print how the file would be read, and write nothing."""
    data = build(params, seed=0)
    print(account.column_table(data.summary), account.account(data.summary), sep="\n\n")
    return data.summary, data.recipe


def load() -> Prepared:
    summary = load_summary()
    X, y, groups = _read_rows(TRAIN, summary.target)
    test = _read_rows(TEST, summary.target) if summary.n_test else None
    X_test, y_test, groups_test = test or (None, None, None)
    return Prepared(
        X,
        y,
        X_test,
        y_test,
        groups,
        summary.task,
        summary,
        load_recipe(),
        groups_test,
        _read_places(),
    )


def load_summary() -> DataSummary:
    return stored.read(DataSummary, paths.SUMMARY)


def load_recipe() -> Recipe:
    return stored.read(Recipe, RECIPE)


def recipe_digest() -> str:
    return hashlib.sha256(RECIPE.read_bytes()).hexdigest()


def _write_rows(path: Path, X: pd.DataFrame, y: pd.Series, groups: np.ndarray | None) -> None:
    columns = {**X, y.name: y} | ({} if groups is None else {GROUPS: groups})
    table = pa.table({name: pa.array(values) for name, values in columns.items()})
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def _read_rows(path: Path, target: str) -> Rows:
    try:
        with pa.OSFile(str(path)) as file:
            X = pa.ipc.open_file(file).read_all().to_pandas()
    except (OSError, pa.ArrowInvalid):
        raise BagwiseError(f"{path} is missing or incomplete. Run `dvc repro`.") from None
    return Rows(X, X.pop(target), X.pop(GROUPS).to_numpy() if GROUPS in X else None)


def _read_places() -> list[Places]:
    if not PLACES.exists():  # prepared by an older version
        return []
    try:
        with np.load(PLACES) as saved:
            return list(map(Places, saved["prefixes"].tolist(), (saved["train"], saved["test"])))
    except (BadZipFile, EOFError, ValueError):
        raise BagwiseError(f"{PLACES} is incomplete. Run `dvc repro`.") from None
