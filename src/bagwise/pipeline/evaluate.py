"""The oob-evaluate stage: score every model on rows it never saw, and pick the best."""

import json
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from bagwise.ensemble import storage
from bagwise.ensemble.voting import Votes
from bagwise.oob import holdout
from bagwise.oob.scores import (
    baseline_votes,
    compare_votes,
    error_and_loss,
    score_votes,
    time_blocks,
)
from bagwise.pipeline import diagnostics, paths, prepare, stored, training
from bagwise.pipeline.params import Params
from bagwise.pipeline.progress import working_on
from bagwise.report import results
from bagwise.report.results import Source


def run(params: Params) -> None:
    record = training.load_record()
    judge = Judge(params, prepare.load(), record)
    models, deciding, tested = {}, {}, {}
    for name, trained in record.models.items():
        with working_on(name, "scoring"):
            models[name], votes = judge.evaluate(name, trained)
        deciding[name], tested[name] = votes[models[name].decided_by], votes.get("test")
    best, differences = judge.rank(deciding)
    evaluation = results.Evaluation(
        task=judge.data.task,
        classes=[] if judge.classes is None else [str(label) for label in judge.classes],
        level=params.evaluate.level,
        resampled=judge.units(judge.ranked_on)[0],
        models=models,
        best=best,
        differences=differences,
        wild=judge.wild_rows(deciding[best], tested[best]),
    )
    stored.empty_folder(paths.CURVES)
    ends = [1, max(model.members for model in models.values())]
    for name, model in models.items():
        if model.ensemble:
            curve = pd.DataFrame(model.ensemble.curve)
        else:  # a level line
            curve = pd.DataFrame({"size": ends, "error": model.scores["cv"].error.value})
        stored.write(paths.CURVES / f"{name}.csv", curve.to_csv(index=False, lineterminator="\n"))
    metrics = json.dumps(evaluation.metrics(), indent=2, ensure_ascii=False)
    stored.write(paths.METRICS, metrics + "\n")
    stored.write(paths.EVALUATION, evaluation)


class Judge:
    def __init__(self, params: Params, data: prepare.Prepared, record: training.Record) -> None:
        self.params, self.data, self.record = params, data, record
        self.y = np.asarray(data.y)
        self.classes = holdout.classes_of(self.y, data.task == "classification")
        self.ranked_on: Source = "last_fifth" if data.summary.forecast else "oob"

    def evaluate(
        self, name: str, trained: training.Trained
    ) -> tuple[results.ModelEvaluation, dict[Source, Votes]]:
        """One model's results, and its held-out votes."""
        spec, seed, level = trained.spec, self.params.seed, self.params.evaluate.level
        model = storage.load(paths.model_file(name))
        own: Source = "cv" if spec.method == "single" else "oob"
        votes = {own: training.load_votes(name, "cv") if own == "cv" else model.oob_votes_}
        if self.data.summary.time_columns:
            votes["last_fifth"] = training.load_votes(name, "last_fifth")
        if self.data.X_test is not None:
            votes["test"] = model.votes(self.data.X_test)
        source: Source = "last_fifth" if self.data.summary.forecast else own
        deciding = votes[source]
        evaluation = results.ModelEvaluation(
            method=spec.method,
            learner=spec.learner,
            params=trained.params,
            members=len(model.committee_),
            scores={each: self.scores(votes[each], each) for each in votes},
            decided_by=source,
            gain=self.difference(self.baseline(source), deciding),
            coverage=self.coverage(name, model, votes, own, source),
            diagnostics=diagnostics.of_votes(model, deciding, self.y, self.classes, level, seed),
            tuning=trained.tuning,
            ensemble=None
            if own == "cv"
            else diagnostics.of_ensemble(model, self.data, self.params),
        )
        return evaluation, votes

    def wild_rows(self, deciding: Votes, tested: Votes | None) -> results.WildRows | None:
        if self.classes is not None or not self.data.places:
            return None
        parts = [np.where(v.count > 0, v.mean[:, 0], np.nan) for v in (deciding, tested) if v]
        return diagnostics.wild_rows(self.data, np.concatenate(parts))

    def rank(self, deciding: dict[str, Votes]) -> tuple[str, list[results.Difference]]:
        """Order the models on the rows for which all of them have a held-out vote."""
        common = reduce(np.logical_and, (votes.count > 0 for votes in deciding.values()))
        votes = {name: holdout.only_rows(votes, common) for name, votes in deciding.items()}

        def merit(name: str) -> tuple[float, float, str]:
            error, loss = error_and_loss(votes[name], self.y, self.classes)
            return np.nan_to_num(error), loss, name

        best, *others = sorted(votes, key=merit)
        return best, [
            results.Difference(
                model=name, rows=int(common.sum()), error=self.difference(votes[name], votes[best])
            )
            for name in others
        ]

    def scores(self, votes: Votes, source: Source) -> results.Scores:
        y, units, heard = self.truth(source), self.units(source)[1], votes.count > 0
        meant = len(self.last_fifth[1]) if source == "last_fifth" else len(y)

        def metrics(votes: Votes) -> dict[str, results.Estimate]:
            scores = score_votes(votes, y, self.classes, units)
            return {name: results.Estimate(**score._asdict()) for name, score in scores.items()}

        return results.Scores(
            rows=int(heard.sum()),
            coverage=heard.sum() / meant,
            metrics=metrics(votes),
            baseline=metrics(holdout.only_rows(self.baseline(source), heard)),
        )

    def difference(self, first: Votes, second: Votes) -> results.Estimate:
        units = self.units(self.ranked_on)[1]
        estimate = compare_votes(first, second, self.y, self.classes, units)
        return results.Estimate(**estimate._asdict())

    def coverage(
        self, name: str, model: Any, votes: dict[Source, Votes], own: Source, deciding: Source
    ) -> list[results.Coverage]:
        """Each check calibrates on some rows and counts on others."""
        level = self.params.evaluate.level

        def check(source: Source, checked: Votes, basis: Source, calibrating: Votes) -> Any:
            calibrated = diagnostics.recalibrated(model, calibrating, self.y)
            counts = diagnostics.covered(calibrated, checked, self.truth(source), level)
            return results.Coverage(source=source, calibrated_on=basis, **counts)

        first = self.first_half(votes[deciding], deciding)
        halves = [holdout.only_rows(votes[deciding], half) for half in (first, ~first)]
        checks = [(deciding, halves[1], deciding, halves[0])]
        if "last_fifth" in votes:
            earlier = training.load_votes(name, "earlier")
            checks.append(("last_fifth", votes["last_fifth"], own, earlier))
        if "test" in votes:
            checks.append(("test", votes["test"], deciding, votes[deciding]))
        return [check(*each) for each in checks if each[1].count.any() and each[3].count.any()]

    def first_half(self, votes: Votes, source: Source) -> np.ndarray:
        """Half of the voted rows: the earlier half of a forecast, else random whole units."""
        rows = np.arange(len(self.y))
        if source == "last_fifth":
            return rows <= np.median(rows[votes.count > 0])
        size = self.record.block_size
        units = rows // size if size else self.data.groups
        _, half = next(holdout.shuffled_folds(len(rows), 2, units, random_state=self.params.seed))
        return np.isin(rows, half)

    def truth(self, source: Source) -> np.ndarray:
        return np.asarray(self.data.y_test) if source == "test" else self.y

    def baseline(self, source: Source) -> Votes:
        known = self.y[self.last_fifth[0]] if source == "last_fifth" else self.y
        return baseline_votes(known, len(self.truth(source)), self.classes)

    @cached_property
    def last_fifth(self) -> holdout.Split:
        return holdout.last_fifth(len(self.y), self.data.groups, self.record.block_gap)

    def units(self, source: Source) -> tuple[Any, np.ndarray | None]:
        """What varies independently among a source's rows: its name, and each row's unit."""
        summary, n_rows = self.data.summary, len(self.truth(source))
        if source == "last_fifth":
            blocks, later = np.zeros(n_rows, dtype=int), self.last_fifth[1]
            blocks[later] = time_blocks(len(later))
            return "blocks of time", blocks
        if summary.time_columns and (source == "test" or summary.grouping != "column"):
            return "blocks of time", time_blocks(n_rows)
        groups = self.data.groups_test if source == "test" else self.data.groups
        return "rows" if groups is None else "groups", groups
