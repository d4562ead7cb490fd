"""The short table that ends a run. Imports nothing heavy: it runs on every `dvc repro`."""

import json
import math
from unicodedata import east_asian_width

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths, stored
from bagwise.pipeline.params import Params
from bagwise.report.results import SOURCE_NAMES, Estimate, Evaluation


def current_evaluation(params: Params) -> Evaluation:
    """The stored results, refused if their models are not those of params.yaml."""
    evaluation = stored.load_evaluation()
    asked = {name: model.model_dump() for name, model in params.models.items()}
    trained = {name: model.params for name, model in evaluation.models.items()}
    # Compared as text: `max_features` 1 and 1.0 are different models but equal values to DVC.
    if json.dumps(asked, sort_keys=True) != json.dumps(trained, sort_keys=True):
        raise BagwiseError(
            f"The results come from other `models` than {paths.PARAMS} now holds. DVC misses an "
            "edit between 1 and 1.0; to retrain, run `dvc repro --force`."
        )
    return evaluation


def summary(evaluation: Evaluation) -> str:
    unit = "1 - R²" if evaluation.task == "regression" else "the share of rows misclassified"
    return "\n".join(
        [
            f"\nError is {unit}; lower is better.\n",
            *_aligned(_table(evaluation)),
            "",
            *_remarks(evaluation),
            "",
            f"Report:   {paths.REPORT}",
            "Runs:     bagwise ui",
            "Predict:  bagwise predict FILE",
        ]
    )


def _table(evaluation: Evaluation) -> list[list[str]]:
    best = evaluation.models[evaluation.best]
    forecast, tested = "last_fifth" in best.scores, "test" in best.scores
    rows = [["model", "members", "scored by", "error (95% interval)"]]
    rows[0] += ["last fifth"] * forecast + ["test set"] * tested
    for name, model in evaluation.models.items():
        source = SOURCE_NAMES["oob" if model.ensemble else "cv"]
        errors = [_interval(scores.error) for scores in model.scores.values()]
        rows.append([name, str(model.members), source, *errors])
    constant = "the mean" if evaluation.task == "regression" else "the majority"
    baselines = [_number(scores.baseline["error"].value) for scores in best.scores.values()]
    return [*rows, ["(baseline)", "", constant, *baselines]]


def _remarks(evaluation: Evaluation) -> list[str]:
    best = evaluation.models[evaluation.best]
    basis = " on the last fifth" if best.decided_by == "last_fifth" else ""
    verdict = f"Best{basis}: {evaluation.best}."
    if evaluation.differences:
        second = evaluation.differences[0]
        lead = "is clear" if second.is_clear else "could be chance"
        ahead = f" Its lead over {second.model}, {_interval(second.error)}, {lead}."
        verdict += ahead if second.error.value > 0 else f" It ties with {second.model}."
    remarks = [verdict]
    if not best.gain.lower > 0:
        remarks.append("It is not clearly better than the baseline.")
    if (wild := evaluation.wild) and wild.rows:
        some = "one row" if len(wild.rows) == 1 else f"{len(wild.rows)} rows"
        remarks.append(f"Nearly all of the {wild.of} comes from {some}; see the report.")
    for name, model in evaluation.models.items():
        if tuning := model.tuning:
            chosen = ", ".join(f"{key}: {json.dumps(v)}" for key, v in tuning.chosen.items())
            remarks.append(
                f"{name} was tuned ({chosen}); its {SOURCE_NAMES[tuning.source]} error is the best "
                f"of {len(tuning.candidates['loss'])}, so a little optimistic."
            )
        if short := model.too_few_members:
            remarks.append(
                f"{name} would gain from more members: set {model.size_param} to {short.advised}."
            )
    return remarks


def _interval(estimate: Estimate) -> str:
    return f"{_number(estimate.value)} ({_number(estimate.lower)} to {_number(estimate.upper)})"


def _number(value: float) -> str:
    """Three decimals, unless they would hide a small error. 1 - R² of a constant is undefined."""
    if math.isnan(value):
        return "n/a"
    return f"{value:.3f}" if value == 0 or 0.005 <= abs(value) < 1000 else f"{value:.2g}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "   ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    """Terminal cells: a Chinese character takes two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)
