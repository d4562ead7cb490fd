"""The bootstrap-train stage: fit and save each model, holding one in memory at a time."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bagwise.ensemble import storage
from bagwise.ensemble.parallel import with_progress
from bagwise.ensemble.voting import Votes
from bagwise.errors import BagwiseError
from bagwise.oob import holdout
from bagwise.oob.scores import baseline_votes, error_and_loss
from bagwise.oob.search import oob_search
from bagwise.pipeline import learners, paths, prepare, stored, training
from bagwise.pipeline.dataset import Rows
from bagwise.pipeline.model_params import Model
from bagwise.pipeline.params import Params
from bagwise.pipeline.progress import naming, working_on
from bagwise.report.results import Tuning


class Fit(NamedTuple):
    model: Any
    held_out: Votes  # out-of-bag or cross-validated
    tuning: Tuning | None


def run(params: Params) -> None:
    data = prepare.load()
    if params.train.block_size and not data.summary.time_columns:
        raise BagwiseError(
            "train.block_size needs rows in time order. Name the time columns in `data.time`."
        )
    if params.train.block_size and data.groups is not None:
        raise BagwiseError(
            "Bags hold whole blocks of time or whole groups, not both. Remove train.block_size, or "
            "remove `data.groups` and set `data.repeats: separate`."
        )
    trainer = Trainer(params, data)
    for name, spec in params.models.items():  # refuse a bad last model before fitting the first
        with naming(name):
            trainer.build(spec)
    stored.empty_folder(paths.MODELS)
    paths.TRAINING.mkdir()
    record = training.Record(
        models={name: trainer.train(name, spec) for name, spec in params.models.items()},
        block_size=params.train.block_size,
        block_gap=params.train.block_gap,
        recipe=prepare.recipe_digest(),
    )
    stored.write(training.RECORD, record)


class Trainer:
    def __init__(self, params: Params, data: prepare.Prepared) -> None:
        self.seed, self.shared, self.summary = params.seed, params.train, data.summary
        self.rows = Rows(data.X, data.y, data.groups)
        self.classify = data.task == "classification"

    def train(self, name: str, spec: Model) -> training.Trained:
        if self.summary.time_columns:
            with working_on(name, "fitting on the first four fifths, to predict the last"):
                earlier, later = self.forecast(spec)
            training.save_votes(name, "earlier", earlier)
            training.save_votes(name, "last_fifth", later)
        with working_on(name, _describe(spec, len(self.rows.y))):
            model, held_out, tuning = self.fit(spec, self.rows)
            if spec.method == "single":
                training.save_votes(name, "cv", held_out)
            model.calibrate(later if self.summary.forecast else held_out, self.rows.y)
            storage.save(model, paths.model_file(name))
        return training.Trained(params=spec.model_dump(), tuning=tuning)

    def forecast(self, spec: Model) -> tuple[Votes, Votes]:
        """Held-out votes on the earlier rows, and votes on the last fifth.

        Any search is repeated on the earlier rows alone, so no later label picks a param.
        """
        n_rows, classes = len(self.rows.y), self.classes(self.rows)
        before, after = holdout.last_fifth(n_rows, self.rows.groups, self.shared.block_gap)
        earlier, later = holdout.no_votes(n_rows, classes), holdout.no_votes(n_rows, classes)
        past = self.rows.take(before)
        if not len(before):
            raise BagwiseError("The gap leaves no rows to train on. Lower `train.block_gap`.")
        if self.classify and len(pd.unique(past.y)) == 1:  # the other classes come later
            holdout.place(earlier, before, baseline_votes(past.y, len(before), classes))
            return earlier, holdout.place(later, after, baseline_votes(past.y, len(after), classes))
        model, held_out, _ = self.fit(spec, past)
        votes = model.votes(self.rows.X.iloc[after])
        return (
            holdout.place(earlier, before, holdout.align_classes(held_out, model, classes)),
            holdout.place(later, after, holdout.align_classes(votes, model, classes)),
        )

    def fit(self, spec: Model, rows: Rows) -> Fit:
        if spec.method == "single":
            return self.fit_single(spec, rows)
        if not (grid := spec.grid()):
            model = self.build(spec).fit(rows.X, rows.y, groups=rows.groups)
            return Fit(model, model.oob_votes_, None)
        resolved = {
            learners.estimator_key(spec, key): [
                learners.resolve(key, value, self.classify) for value in values
            ]
            for key, values in grid.items()
        }
        search = oob_search(self.build(spec), resolved, rows.X, rows.y, groups=rows.groups)
        scores = search.candidates
        tuning = _tuning("oob", spec, list(scores["loss"]), list(scores["error"]))
        return Fit(search.best_model, search.best_model.oob_votes_, tuning)

    def fit_single(self, spec: Model, rows: Rows) -> Fit:
        """Without out-of-bag rows, cross-validation scores the learner and searches its lists."""
        losses: list[float] = []
        errors: list[float] = []
        for candidate in _candidates(spec):
            model = self.build(spec.model_copy(update=candidate))
            folds = with_progress(self.folds(rows), self.shared.folds, "cross-validating", 1)
            votes = holdout.held_out_votes(model, rows.X, rows.y, folds, rows.groups)
            error, loss = error_and_loss(votes, rows.y, self.classes(rows))
            if not losses or loss < min(losses):
                best, held_out = model, votes
            losses.append(loss)
            errors.append(error)
        tuning = _tuning("cv", spec, losses, errors) if spec.grid() else None
        return Fit(best.fit(rows.X, rows.y, groups=rows.groups), held_out, tuning)

    def folds(self, rows: Rows) -> Iterator[holdout.Split]:
        n_rows, shared = len(rows.y), self.shared
        if self.summary.forecast:
            return holdout.forward_folds(n_rows, shared.folds, rows.groups, shared.block_gap)
        units = np.arange(n_rows) // shared.block_size if shared.block_size else rows.groups
        return holdout.shuffled_folds(n_rows, shared.folds, units, shared.block_gap, self.seed)

    def build(self, spec: Model) -> Any:
        model = learners.build(spec, self.classify, random_state=self.seed, verbose=1)
        if spec.method == "single":
            return model
        return model.set_params(
            oob_score=True, block_size=self.shared.block_size, block_gap=self.shared.block_gap
        )

    def classes(self, rows: Rows) -> np.ndarray | None:
        return holdout.classes_of(np.asarray(rows.y), self.classify)


def _candidates(spec: Model) -> list[dict[str, Any]]:
    """Every combination of the listed values, in the order that `oob_search` tries them."""
    grid = spec.grid()
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _tuning(source: Any, spec: Model, losses: list[float], errors: list[float]) -> Tuning:
    candidates = _candidates(spec)
    table = {key: [candidate[key] for candidate in candidates] for key in spec.grid()}
    return Tuning(
        source=source,
        chosen=candidates[int(np.argmin(losses))],
        candidates=table | {"loss": losses, "error": errors},
    )


def _describe(spec: Model, n_rows: int) -> str:
    size = spec.settings().get("n_estimators")
    what = {None: "and cross-validating one learner", "auto": "members until there are enough"}
    searched = f", for each of {len(_candidates(spec))} candidates" if spec.grid() else ""
    return f"fitting {what.get(size, f'{size} members')} on {n_rows:,} rows{searched}"
