"""Predictions for raw rows: one route for `bagwise predict` and for the MLflow model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bagwise.errors import BagwiseError
from bagwise.tables import names, read, write
from bagwise.tables.cells import Cells
from bagwise.tables.options import ReadOptions
from bagwise.tables.recipe import Inputs, Recipe

SET_SEPARATOR = " | "


class Predictor:
    """A fitted model with the recipe that turns raw rows into its inputs."""

    def __init__(self, model: Any, recipe: Recipe, level: float) -> None:
        self.model, self.recipe, self.level = model, recipe, level

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The prediction columns for raw rows; `attrs["notes"]` counts unseen categories."""
        X, notes = self.recipe.transform(rows)
        answers = self.answers(X).set_axis(rows.index)
        answers.attrs["notes"] = notes
        return answers

    def answers(self, X: pd.DataFrame) -> pd.DataFrame:
        """An amount with its interval, or a class with the class shares and the set."""
        votes = self.model.votes(X)
        if not hasattr(self.model, "classes_"):
            lower, upper = self.model.interval_of(votes, self.level).T
            return pd.DataFrame(
                {
                    "prediction": votes.mean[:, 0],
                    "prediction_lower": lower,
                    "prediction_upper": upper,
                }
            )
        classes = self.model.classes_
        shares = {f"share_{label}": votes.mean[:, k] for k, label in enumerate(classes)}
        sets = _spelled(self.model.set_of(votes, self.level), classes)
        return pd.DataFrame({"prediction": classes[votes.winner], **shares, "prediction_set": sets})


def run(
    file: Path, model: str | None = None, out: Path | None = None, settings: Sequence[str] = ()
) -> None:
    """Write the rows of `file` with the predictions of a model of the current project."""
    from bagwise.pipeline import paths, prepare, stored

    evaluation, recipe = stored.load_evaluation(), prepare.load_recipe()
    name = model or evaluation.best
    if name not in evaluation.models:
        known = names.listing(list(evaluation.models))
        raise BagwiseError(f"There is no model {name!r}. The models are {known}.")
    out = out or Path(f"{file.stem}-predictions.csv")
    _check_out(out, file)
    recipe = recipe.with_options(_options(settings))
    cells, (X, notes) = _read(file, recipe)
    write.check_destination(out, len(cells), len(cells.columns))

    from bagwise.ensemble.storage import load  # slow to import, so only once the file is good
    from bagwise.pipeline import training

    same_recipe = training.load_record().recipe in (None, prepare.recipe_digest())
    fitted = load(paths.model_file(name))
    if not same_recipe or list(fitted.feature_names_in_) != list(X.columns):
        raise BagwiseError(f"The model {name!r} is older than the prepared data. Run `dvc repro`.")
    answers = Predictor(fitted, recipe, evaluation.level).answers(X)
    header = names.distinct([*answers.columns, *cells.names])  # ours keep their names
    table = pa.table(
        [*cells.columns, *(pa.array(values) for _, values in answers.items())],
        names=header[answers.shape[1] :] + list(answers.columns),
    )
    separator = cells.separator if cells.separator == ";" else ","
    mark = read.style_of(cells, recipe.options).mark
    write.write_table(table, out, separator, mark or ".")
    kind = "sets" if "prediction_set" in answers else "intervals"
    print(
        *cells.notes,
        *notes,
        f"Wrote {names.counted(len(table), 'prediction')} of {recipe.target!r} by {name!r}, with "
        f"{evaluation.level * 100:g}% {kind}, to {out}.",
        sep="\n",
    )


def _check_out(out: Path, file: Path) -> None:
    from bagwise.pipeline import destination, paths

    real = destination.checked(out, "--out", is_folder=False)
    write.check_destination(out, rows=0, columns=0)
    is_input = real.exists() and file.exists() and real.samefile(file)
    if is_input or (real.exists() and real.is_relative_to(paths.RAW.resolve())):
        raise BagwiseError(f"Writing {out} would replace your data. Choose another --out.")
    for folder in paths.REBUILT:
        if real.is_relative_to(folder.resolve()):
            raise BagwiseError(
                f"`dvc repro` rebuilds {folder} and would delete {out.name}. Choose another --out."
            )


def _options(given: Sequence[str]) -> dict[str, Any]:
    """Lists and mappings are YAML. Any other value stays text, as `missing=#N/A` must."""
    from bagwise.pipeline import settings  # a served model has no YAML reader

    return {
        key: settings.value(key, text) if text.startswith(("[", "{")) else text
        for key, text in map(settings.split, given)
    }


def _read(file: Path, recipe: Recipe) -> tuple[Cells, Inputs]:
    try:
        cells = recipe.read(file)
        return cells, recipe.transform(cells)
    except BagwiseError as error:
        if param := re.search(rf"\bdata\.({'|'.join(ReadOptions.model_fields)})\b", str(error)):
            raise BagwiseError(f"{error} For this file alone: --set {param[1]}=VALUE") from None
        raise


def _spelled(sets: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's classes as text, joining each distinct set once."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    _, first, index = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    texts = [SET_SEPARATOR.join(map(str, classes[sets[row]])) for row in first]
    return np.array(texts, object)[index]
