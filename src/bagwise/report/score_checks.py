"""Checks on the scores: whether they are good, and whether they will hold."""

import math

from bagwise.report import words
from bagwise.report.answer import LEARNERS, guess, likely
from bagwise.report.finding import Finding, Outcome
from bagwise.report.results import SOURCE_NAMES
from bagwise.report.study import Study
from bagwise.report.words import quoted

SHORTFALL = 0.03  # of coverage, below which a gap is not worth acting on


def baseline(study: Study) -> Outcome:
    if study.beats_guessing:
        return f"The best model clearly beats {guess(study)}."
    if math.isnan(study.best.gain.lower):
        return Finding(
            "The models could not be compared with a guess",
            "The held-out rows are too few, or nearly all have the same target.",
            "Collect more rows. For a table in time order, check that its latest rows hold real "
            "values of the target.",
            serious=True,
        )
    scores = study.best.headline
    miss, guessed = study.miss(scores.metrics), study.miss(scores.baseline)
    evidence = (
        f"The best model's {study.miss_name} is {study.show(miss.value)} "
        f"(95% interval {likely(study, miss)}), and {guess(study)} gives "
        f"{study.show(guessed.value)}. "
        + ("The gap could be chance." if miss.value < guessed.value else "The model gains nothing.")
    )
    advice = (
        "Do not rely on these predictions. Check that the target is the column you meant, then "
        "look for more telling inputs or more rows."
    )
    if (auc := scores.metrics.get("auc")) and auc.lower > 0.5:
        advice = (
            f"It does tell likelier rows from less likely ones (AUC {auc.value:.2f}, where 0.5 is "
            "chance). Use its stated chances to rank rows, not its predicted class."
        )
    return Finding("Not clearly better than guessing", evidence, advice, serious=True)


def time_order(study: Study) -> Outcome:
    if "last_fifth" not in study.best.scores:
        return None
    for name in study.ranking:
        past, future = study.past_and_future(name)
        if past:
            break
    else:
        return None
    if not study.is_worse(future, past):
        return "The latest rows are not clearly harder to predict than earlier ones."
    title = "Predicting later rows is harder than filling in the past"
    evidence = (
        f"The rows are in time order. For {quoted(name)}, the {study.miss_name} is "
        f"{study.show(past.value)} on held-out rows from its training period, but "
        f"{study.show(future.value)} (95% interval {likely(study, future)}) on the last fifth, "
        "after training on the rest."
    )
    if study.data.forecast:
        advice = (
            "Plan on the figure at the top of this page, which comes from the last fifth. "
            "Retrain as new rows arrive."
        )
        return Finding(title, evidence, advice)
    advice = (
        "The answer above holds only within the period of the file. If you will predict later "
        "rows, let the last fifth pick the model and size its intervals."
    )
    return Finding(title, evidence, advice, {"data": {"forecast": True}}, serious=True)


def test_set(study: Study) -> Outcome:
    if not (test := study.best.scores.get("test")) or math.isnan(study.miss(test.metrics).lower):
        return None
    tested, expected = study.miss(test.metrics), study.miss(study.best.headline.metrics)
    if not (study.differs_on_test and tested.value > expected.value):
        return "The test set is not clearly harder than the training rows."
    return Finding(
        "The test set is harder than the training rows suggest",
        f"The {study.miss_name} is {study.show(tested.value)} on the test set (95% interval "
        f"{likely(study, tested)}), against {study.show(expected.value)} on held-out "
        "training rows.",
        "Expect the test figure on rows like these. Check whether the two sets differ in source, "
        "period or units. If several training rows come from one customer, patient or site, name "
        "that column in data.groups.",
        serious=True,
    )


def coverage(study: Study) -> Outcome:
    level, kind = study.evaluation.level, "intervals" if study.is_regression else "sets"
    # A random half of the training rows can fall short only by chance, so it is no test.
    sources = {"test", "last_fifth"} if study.data.forecast else {"test"}
    saved = [c for c in study.best.coverage if c.calibrated_on == study.best.decided_by]
    if not (checks := [check for check in saved if check.source in sources]):
        return None
    for check in checks:
        if level - check.covered > max(SHORTFALL, 3 * study.coverage_error(check)):
            return Finding(
                f"The prediction {kind} are too narrow",
                f"They should hold the true value for {100 * level:g}% of rows, but did for "
                f"{words.percent(check.covered)} of {words.count(check.rows, 'row')} "
                f"({SOURCE_NAMES[check.source]}).",
                "Those rows differ from the ones that sized them. Train on rows more like those "
                "you will predict, or raise evaluate.level for a margin.",
            )
    return f"Prediction {kind} do not fall clearly short of their {100 * level:g}% promise."


def members(study: Study) -> Outcome:
    models = study.evaluation.models
    short = {name: gap for name, model in models.items() if (gap := model.too_few_members)}
    if not short:
        return "More members would gain next to nothing." if study.ensembles else None
    evidence, change = [], {}
    for name, sufficiency in short.items():
        model = models[name]
        gain = "too few to tell what more would gain"
        if math.isfinite(sufficiency.excess):
            share = sufficiency.excess / (1 + sufficiency.excess)
            loss = "its squared error" if study.is_regression else "the error in its stated chances"
            gain = f"and more could lower {loss} by up to {words.percent(share)}"
        size = words.count(model.members, LEARNERS[model.learner])
        evidence.append(f"{quoted(name)} combines {size}, {gain}.")
        change[name] = {model.size_param: sufficiency.advised}
    return Finding(
        "The error curve is not yet flat",
        " ".join(evidence),
        "Use more of them. That costs time, but does not make a model overfit.",
        {"models": change},
    )
