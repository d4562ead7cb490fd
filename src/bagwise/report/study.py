"""Everything the report draws on, in one place."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from bagwise.report import words
from bagwise.report.results import (
    ClassDiagnostics,
    Coverage,
    Ensemble,
    Estimate,
    Evaluation,
    Explanation,
    ModelEvaluation,
)
from bagwise.tables.summary import DataSummary

MATTERS = 0.1  # the smallest relative gap between two errors that is worth a remark


class ClassResult(NamedTuple):
    """How the best model did on the held-out rows of one class."""

    label: str
    rows: int
    found: int
    mistaken_for: str | None  # the commonest wrong answer


@dataclass(frozen=True)
class Study:
    data: DataSummary
    evaluation: Evaluation
    explanation: Explanation
    params: dict[str, Any]  # the sections of params.yaml that shape results, as written
    top: int  # the most rows in a figure

    @property
    def best(self) -> ModelEvaluation:
        return self.evaluation.models[self.evaluation.best]

    @property
    def ranking(self) -> list[str]:
        return [self.evaluation.best, *(other.model for other in self.evaluation.differences)]

    @property
    def ensembles(self) -> dict[str, Ensemble]:
        models = self.evaluation.models
        return {name: model.ensemble for name, model in models.items() if model.ensemble}

    @property
    def is_regression(self) -> bool:
        return self.evaluation.task == "regression"

    @property
    def miss_name(self) -> str:
        return "typical miss" if self.is_regression else "share of wrong answers"

    def miss(self, metrics: dict[str, Estimate]) -> Estimate:
        """The error as a reader thinks of it: in the target's units, or as a share of rows."""
        return metrics["rmse" if self.is_regression else "error"]

    def show(self, miss: float) -> str:
        return words.number(miss) if self.is_regression else words.percent(miss)

    @property
    def beats_guessing(self) -> bool:
        return self.best.gain.lower > 0

    @property
    def differs_on_test(self) -> bool:
        tested, expected = (
            self.miss(s.metrics) for s in (self.best.scores["test"], self.best.headline)
        )
        return self.is_worse(tested, expected) or self.is_worse(expected, tested)

    @staticmethod
    def is_worse(first: Estimate, second: Estimate) -> bool:
        """Whether `first` is higher than chance explains, and by enough to matter."""
        chance = math.hypot(first.value - first.lower, second.upper - second.value)
        return first.value - second.value > max(chance, MATTERS * second.value)

    def coverage_error(self, check: Coverage) -> float:
        """The standard error of a coverage, from the luck of both sizing and counting."""
        return math.sqrt(2 * self.evaluation.level * (1 - self.evaluation.level) / check.rows)

    def class_results(self) -> list[ClassResult]:
        if not isinstance(diagnostics := self.best.diagnostics, ClassDiagnostics):
            return []
        labels, results = self.evaluation.classes, []
        for k, row in enumerate(diagnostics.confusion):
            wrong = [*row[:k], 0, *row[k + 1 :]]
            mistaken_for = labels[wrong.index(max(wrong))] if any(wrong) else None
            results.append(ClassResult(labels[k], sum(row), row[k], mistaken_for))
        return results

    def column_of(self, model_input: str) -> str:
        """The file's column behind an input; a date gives several inputs."""
        return next((c.name for c in self.data.columns if model_input in c.inputs), model_input)

    def past_and_future(self, name: str) -> tuple[Estimate | None, Estimate]:
        """A model's miss on rows from its training period, and on the last fifth.

        A forecasting single learner has only the second: its folds lie ahead of its training.
        """
        scores = self.evaluation.models[name].scores
        past = scores.get("oob") or (None if self.data.forecast else scores["cv"])
        return self.miss(past.metrics) if past else None, self.miss(scores["last_fifth"].metrics)
