"""Read params.yaml as DVC reads it and refuse bad keys by name. Imports nothing heavy."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, SerializeAsAny, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths
from bagwise.pipeline.data_params import DataParams
from bagwise.pipeline.model_params import LEARNERS, METHODS, Count, Model, Section, schema_of

Size = Annotated[int, Field(ge=0)]


class TrainParams(Section):
    """Shared by all models, so that their held-out errors are comparable."""

    folds: Annotated[int, Field(ge=2)] = Field(
        10, description="Cross-validation folds of a single learner, at least 2."
    )
    block_size: Count | None = Field(
        None, description="For a table in time order: bags and folds take blocks of this many rows."
    )
    block_gap: Size = Field(
        0, description="Rows this near a training block are not scored as held out, 0 or more."
    )

    @model_validator(mode="after")
    def _gap_has_blocks(self) -> Self:
        if self.block_gap and not self.block_size:
            raise ValueError("`block_gap` needs a `block_size`")
        return self


class EvaluateParams(Section):
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        0.9, description="Share of rows that prediction intervals and sets cover, between 0 and 1."
    )
    variance_repeats: Size | None = Field(
        None,
        description="Pairs of small ensembles fitted to estimate the variance law; 0 skips it, "
        "and null means 10 for trees and 4 for other learners.",
    )
    jackknife_rows: Size = Field(
        100, description="Rows whose predictions get a jackknife standard error; 0 skips it."
    )


class ImportanceParams(Section):
    loss: Literal["squared", "zero_one"] = Field(
        "squared", description="`squared` (the Brier loss for classes), or `zero_one` for classes."
    )
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(
        {}, description="Named lists of columns to shuffle together, such as `{gases: [CO, NO2]}`."
    )
    max_rows: Annotated[int, Field(ge=2)] = Field(
        20_000, description="The most out-of-bag rows shuffled per member, at least 2."
    )
    dependence: Size = Field(
        6, description="How many of the top inputs get a partial dependence curve, 0 or more."
    )


class PlotParams(Section):
    top: Count = Field(20, description="The most inputs shown in an importance figure, at least 1.")


class TrackParams(Section):
    experiment: Annotated[str, Field(min_length=1)] = Field(
        "bagwise", description="The name of the MLflow experiment."
    )


class ComputeParams(Section):
    """Where the work runs. No stage depends on it, since it changes no result."""

    threads: Count | None = Field(None, description="Threads, at least 1; null for all cores.")
    scheduler: str | None = Field(
        None, description="The address of a Dask scheduler, such as `tcp://10.0.0.5:8786`."
    )


class Params(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = Field(
        description="Seeds every random draw: a whole number from 0 to 2³² - 1."
    )
    data: DataParams
    models: dict[str, SerializeAsAny[Model]]
    train: TrainParams
    evaluate: EvaluateParams
    importance: ImportanceParams
    plot: PlotParams
    track: TrackParams
    compute: ComputeParams


SECTIONS: dict[str, type[BaseModel]] = {
    "data": DataParams,
    "train": TrainParams,
    "evaluate": EvaluateParams,
    "importance": ImportanceParams,
    "plot": PlotParams,
    "track": TrackParams,
    "compute": ComputeParams,
}
WATCHED = ("train", "evaluate", "importance", "plot")  # named in dvc.yaml, all keys optional
MODEL_NAME = re.compile(r"\w[\w-]{0,49}")  # it names files and MLflow runs


def load(path: Path = paths.PARAMS) -> Params:
    try:
        raw = YAML(typ="safe").load(path)
    except FileNotFoundError:
        raise BagwiseError(
            f"There is no {path} here. Change to the project's folder, or make one with "
            "`bagwise init FILE --target COLUMN`."
        ) from None
    except (YAMLError, ValueError) as error:  # ValueError: a date such as 2024-02-30
        raise BagwiseError(f"{path} is not valid YAML: {error}") from None
    params = parse(raw)
    if missing := [f"`{name}:`" for name in WATCHED if name not in raw]:
        raise BagwiseError(
            f"{path} lacks {', '.join(missing)}. DVC needs these sections even when they are "
            "empty: add each on a line of its own."
        )
    return params


def parse(raw: Any, source: Path | str = paths.PARAMS) -> Params:
    """Validate the whole file, reporting every problem at once."""
    if not isinstance(raw, dict):
        raise BagwiseError(f"{source} must be a mapping with `seed`, `data` and `models`.")
    problems: list[str] = []
    parts = {
        name: _validate(schema, _or_empty(raw.get(name)), name, problems)
        for name, schema in SECTIONS.items()
    }
    parts["models"] = _models(raw.get("models"), problems)
    checked = {name: part for name, part in parts.items() if part}
    params = _validate(Params, raw | checked, "", problems, skip=parts.keys() - checked.keys())
    if problems:
        raise BagwiseError("\n  ".join([f"{source} needs fixing:", *problems]))
    return params


def _or_empty(section: Any) -> Any:
    """A section that holds only comments reads as null."""
    return {} if section is None else section


def _models(raw: Any, problems: list[str]) -> dict[str, Model]:
    if not raw or not isinstance(raw, dict):
        problems.append("models: name at least one model, such as `forest: {method: forest}`")
        return {}
    models: dict[str, Model] = {}
    seen: set[str] = set()
    for name, keys in raw.items():
        where = f"models.{name}"
        method = keys.get("method") if isinstance(keys, dict) else None
        if not isinstance(name, str) or not MODEL_NAME.fullmatch(name):
            problems.append(f"{where}: a name is text of up to 50 letters, digits, `_` and `-`")
        elif name.casefold() in seen:
            problems.append(f"{where}: another model's name differs from it only in letter case")
        elif method not in list(METHODS):
            problems.append(f"{where}.method: must be one of {', '.join(METHODS)}")
        elif (learner := keys.get("learner", "tree")) not in list(LEARNERS):
            problems.append(f"{where}.learner: {learner!r} is not one of {', '.join(LEARNERS)}")
        elif method == "forest" and learner != "tree":
            problems.append(f"{where}.learner: a forest grows trees; use `method: bagging`")
        elif model := _validate(schema_of(method, learner), keys, where, problems):
            models[name] = model
        seen.add(str(name).casefold())
    return models


def _validate(
    schema: type[BaseModel], raw: Any, where: str, problems: list[str], skip: Any = ()
) -> Any:
    """The validated section, or None after adding one line per bad key to `problems`."""
    try:
        return schema.model_validate(raw)
    except ValidationError as error:
        lines = (
            _explain(schema, raw, where, fault)
            for fault in error.errors()
            if not (fault["loc"] and fault["loc"][0] in skip)
        )
        problems.extend(dict.fromkeys(lines))
        return None


def _explain(schema: type[BaseModel], raw: Any, where: str, fault: Any) -> str:
    message = fault["msg"].removeprefix("Value error, ")
    if not isinstance(raw, dict):
        return f"{where}: must be a mapping of keys to values, not {raw!r}"
    if not fault["loc"]:
        return f"{where}: {message}"
    key, *inner = fault["loc"]
    name = f"{where}.{key}".lstrip(".")
    if key not in schema.model_fields:
        known = list(schema.model_fields)
        near = get_close_matches(str(key), known, n=1)
        hint = f"did you mean `{near[0]}`?" if near else f"the keys here are {', '.join(known)}"
        return f"{name}: unknown key; {hint}"
    description = schema.model_fields[key].description
    if key not in raw:
        return f"{name}: missing. {description}"
    if fault["type"] == "value_error":
        return f"{name}: {message}"
    if fault["type"] == "extra_forbidden":
        return f"{name}: unknown key `{inner[-1]}`. {description}"
    return f"{name}: {raw[key]!r} is not allowed. {description}"
