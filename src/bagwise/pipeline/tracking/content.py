"""What one model's run holds, worked out from the stages' results, without MLflow."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import bagwise
from bagwise.pipeline import paths, prepare, stored, version
from bagwise.pipeline.params import Params
from bagwise.report.results import Estimate, Table

RANKED = 30  # the most inputs whose importance is a metric; the table has them all


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


class Study:
    """The current results, and what all of their runs share."""

    def __init__(self, params: Params) -> None:
        self.params = params
        self.evaluation = stored.load_evaluation()
        self.explanation = stored.load_explanation()
        self.summary = prepare.load_summary()
        self.data_version = digest(files_in(paths.PREPARED))
        self.libraries = ", ".join(version.libraries())
        self.figures = files_in(paths.FIGURES)
        self.report_version = digest([paths.REPORT, paths.EVALUATION, *self.figures])

    @cached_property
    def shared_params(self) -> dict[str, Any]:
        shared: dict[str, Any] = {"seed": self.params.seed}
        for name in ("data", "train", "evaluate", "importance"):
            section = getattr(self.params, name).model_dump(mode="json")
            shared |= {f"{name}.{key}": value for key, value in section.items()}
        return shared | {
            "data.target": self.summary.target,
            "data.task": self.summary.task,
            "data.rows": self.summary.n_train,
            "data.version": self.data_version,
            "code.version": bagwise.__version__,
            "code.digest": version.code_digest()[:16],
        }


class Run:
    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name = study, name
        self.evaluation = study.evaluation.models[name]
        self.explanation = study.explanation.models[name]

    @cached_property
    def fingerprint(self) -> str:
        """Of the model, its data and its own results: other models play no part."""
        results = self.evaluation.model_dump_json(), self.explanation.model_dump_json()
        context = self.study.data_version, str(self.study.evaluation.level), bagwise.__version__
        return digest([paths.model_file(self.name), *results, *context])

    def params(self) -> dict[str, str]:
        chosen = self.evaluation.tuning.chosen if self.evaluation.tuning else {}
        params = self.evaluation.params | {f"chosen.{key}": v for key, v in chosen.items()}
        return {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in (params | self.study.shared_params).items()
        }

    def metrics(self) -> list[Point]:
        curves = finite(self._curves())
        stepped = {point.key for point in curves}  # their last step is the flat number
        flat = self.study.evaluation.metrics()[self.name]
        numbers = [Point(key, value) for key, value in flat.items() if key not in stepped]
        return curves + numbers + finite([*self._intervals(), *self._importances()])

    def standing(self) -> list[Point]:
        """How far the model is behind the best of the study, paired by row."""
        behind = {each.model: each.error for each in self.study.evaluation.differences}
        gap = behind.get(self.name, Estimate(value=0, lower=0, upper=0))
        return finite(_with_bounds("error_above_best", gap))

    def tables(self) -> dict[str, Table]:
        model, ensemble = self.evaluation, self.evaluation.ensemble
        tables = {
            "importance": self.explanation.importance,
            "group_importance": self.explanation.groups,
            "candidates": model.tuning and model.tuning.candidates,
            "curve": ensemble and ensemble.curve,
            "variance_law": ensemble and ensemble.variance_law and ensemble.variance_law.curve,
            "coefficients": ensemble and ensemble.coefficients,
        }
        return {name: table for name, table in tables.items() if isinstance(table, dict)}

    def _curves(self) -> Iterator[Point]:
        if tuning := self.evaluation.tuning:
            for column in ("loss", "error"):
                for step, value in enumerate(tuning.candidates[column], 1):
                    yield Point(f"candidate_{column}", value, step)
        if ensemble := self.evaluation.ensemble:
            keys = {column: f"oob_{column}" for column in ("error", "loss", "coverage")}
            yield from _by_size(
                ensemble.curve, keys | {"prediction_variance": "prediction_variance"}
            )
            if law := ensemble.variance_law:
                keys = {"law": "variance_law", "measured": "variance_measured"}
                yield from _by_size(law.curve, keys)

    def _intervals(self) -> Iterator[Point]:
        """The numbers that rank the models, under keys that a single learner shares."""
        yield from _with_bounds("error", self.evaluation.headline.error)
        yield from _with_bounds("gain", self.evaluation.gain)

    def _importances(self) -> Iterator[Point]:
        tables = self.tables()
        for name, label, columns in [
            ("importance", "column", ["permutation", "permutation_se", "impurity", "impurity_oob"]),
            ("group_importance", "column", ["permutation", "permutation_se"]),
            ("coefficients", "term", ["coefficient", "se"]),
        ]:
            for column in columns if name in tables else []:
                for term, value in zip(
                    tables[name][label][:RANKED], tables[name][column], strict=False
                ):
                    yield Point(f"{name}/{column}/{as_key(str(term))}", value)


def as_key(name: str) -> str:
    """A name as MLflow allows it in a key. One that had to change stays distinct by a hash."""
    allowed = re.sub(r"[^\w.\- ]|^\.|[. ]$", "_", name[:100])
    return name if allowed == name and name else f"{allowed}-{digest([name])[:6]}"


def finite(points: Iterable[Point]) -> list[Point]:
    return [point for point in points if math.isfinite(point.value)]


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def digest(parts: Iterable[Path | str]) -> str:
    """Of texts, and of files by name and content."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(str(part).encode()).digest())
        if isinstance(part, Path):
            with part.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:32]


def _by_size(curve: Table, keys: dict[str, str]) -> Iterator[Point]:
    for column, key in keys.items():
        for size, value in zip(curve["size"], curve[column], strict=True):
            yield Point(key, value, size)


def _with_bounds(key: str, estimate: Estimate) -> list[Point]:
    bounds = {"": estimate.value, "_lower": estimate.lower, "_upper": estimate.upper}
    return [Point(key + suffix, value) for suffix, value in bounds.items()]
