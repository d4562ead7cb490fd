"""The study's result in plain words."""

import math

from bagwise.report import words
from bagwise.report.results import Estimate, ModelEvaluation, Scores
from bagwise.report.study import Study
from bagwise.report.words import quoted

LEARNERS = {
    "tree": "decision tree",
    "linear": "linear model",
    "logistic": "logistic model",
    "naive_bayes": "naive Bayes model",
    "svm": "support vector machine",
    "knn": "nearest-neighbour model",
    "neural_network": "neural network",
}
TOP_INPUTS = 3
SMALL = 0.03  # a lead of under this share of the error


def describe(model: ModelEvaluation) -> str:
    learner = LEARNERS[model.learner]
    if model.method == "forest":
        return f"a random forest of {words.count(model.members, 'tree')}"
    if model.method == "bagging":
        return f"a bag of {words.count(model.members, learner)}"
    return f"a single {learner}"


def headline(study: Study) -> str:
    name, target = describe(study.best), quoted(study.data.target)
    name = name[0].upper() + name[1:]
    miss = study.show(study.miss(study.best.headline.metrics).value)
    if math.isnan(study.best.gain.lower):
        return f"The held-out rows cannot tell how well {target} is predicted"
    if not study.beats_guessing:
        return f"No model predicts {target} clearly better than a guess"
    if study.is_regression:
        return f"{name} predicts {target} with a typical miss of {miss}"
    right = words.percent(study.best.headline.metrics["accuracy"].value)
    return f"{name} gets {target} right {right} of the time"


def points(study: Study) -> dict[str, str]:
    """Questions a reader has, with their answers."""
    answers = {
        "How good is it?": _quality(study),
        "Is its lead real?": _lead(study),
        "Does the test set agree?": _test(study),
        "What does it rely on?": _reliance(study),
    }
    return {question: answer for question, answer in answers.items() if answer}


def guess(study: Study) -> str:
    return f"always guessing the {'average' if study.is_regression else 'commonest class'}"


def likely(study: Study, miss: Estimate) -> str:
    return f"{study.show(miss.lower)} to {study.show(miss.upper)}"


def _quality(study: Study) -> str:
    best, scores = study.best, study.best.headline
    rank = "The best model" if study.evaluation.differences else "The only model"
    rows = f"{words.count(scores.rows, 'row')} it had not seen"
    if best.decided_by == "last_fifth":
        rows = f"the latest {words.count(scores.rows, 'row')}, after training on earlier ones"
    text = f"{rank} is {quoted(study.evaluation.best)}. On {rows}, {_against_guess(study, scores)}."
    if study.is_regression and study.beats_guessing and (r2 := scores.metrics["r2"].value) > 0:
        text += f" It explains {words.percent(r2, 0)} of the variation between those rows."
    if best.tuning and best.tuning.source == best.decided_by:
        text += " Its settings were picked on the same rows, so that is a little optimistic."
    return text


def _against_guess(study: Study, scores: Scores) -> str:
    miss, baseline = study.miss(scores.metrics), study.miss(scores.baseline)
    verb = "typically misses by" if study.is_regression else "is wrong for"
    return (
        f"it {verb} {study.show(miss.value)} (95% interval {likely(study, miss)}), "
        f"against {study.show(baseline.value)} for {guess(study)}"
    )


def _lead(study: Study) -> str:
    if not (others := study.evaluation.differences):
        return ""
    if close := [quoted(other.model) for other in others if not other.is_clear]:
        ahead = [quoted(other.model) for other in others if other.is_clear]
        lead = f"Its lead over {words.listing(close)} could be chance"
        if not any(other.error.value for other in others if not other.is_clear):
            lead = f"It ties with {words.listing(close)}"
        rest = f" It is clearly ahead of {words.listing(ahead)}." if ahead else ""
        return f"{lead}, so you may as well pick the simpler or faster model.{rest}"
    return (
        f"Yes. Compared row by row, it beats the runner-up, {quoted(others[0].model)}, "
        "by more than chance explains."
    ) + " The gap is small, though." * (
        others[0].error.value < SMALL * study.best.headline.error.value
    )


def _test(study: Study) -> str:
    if not (scores := study.best.scores.get("test")):
        return ""
    verdict = "No." if study.differs_on_test else "Yes, within chance."
    if math.isnan(study.miss(scores.metrics).lower):
        verdict = "It is too small to tell."
    rows = words.count(scores.rows, "test row")
    return (
        f"{verdict} On {rows}, which played no part in the choice, {_against_guess(study, scores)}."
    )


def _reliance(study: Study) -> str:
    table = study.explanation.models[study.evaluation.best].importance
    rows = list(zip(table["column"], table["permutation"], table["permutation_se"], strict=True))
    # An input with under a tenth of the first one's importance is not among the main ones.
    main = [quoted(name) for name, rise, se in rows if rise > max(2 * se, rows[0][1] / 10)]
    if not (main and study.beats_guessing):
        return ""
    rest = f", then {words.listing(main[1:TOP_INPUTS])}" * (len(main) > 1)
    return f"Most on {main[0]}{rest}. That shows what predicts the target, not what causes it."
