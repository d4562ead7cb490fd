"""Checks on a study. Each gives a finding that says what to do, a line of all-clear, or nothing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bagwise.report import words
from bagwise.report.answer import guess, likely
from bagwise.report.results import SOURCE_NAMES
from bagwise.report.study import Study, own_source
from bagwise.report.words import quoted

LEAK = 0.05  # one column leaves at most this share of the baseline's error
RARE = 1 / 5  # a rare class has under this share of the largest class's rows
MOSTLY_FOUND = 2 / 3  # a rare class found this often needs no help
FEW_ROWS = 10  # under this, a class can be neither learned nor scored
SHORTFALL = 0.03  # of coverage, below which a gap is not worth acting on


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str
    change: dict[str, Any] = field(default_factory=dict)  # the keys to set in params.yaml
    serious: bool = False  # the answer cannot be taken at face value


Outcome = Finding | str | None  # a finding, an all-clear, or a check that does not apply


def leak(study: Study) -> Outcome:
    singles = study.explanation.single_columns
    if not (found := [s for s in singles if s.baseline > 0 and s.error <= LEAK * s.baseline]):
        return "None of the top inputs gives the target away by itself." if singles else None
    columns = list(dict.fromkeys(study.column_of(single.column) for single in found))
    first, names = found[0], words.listing(map(quoted, columns))
    skill = f"is right for {words.percent(1 - first.error)} of unseen rows"
    if study.is_regression:
        skill = f"explains {words.percent(1 - first.error)} of the variation in unseen rows"
    excluded = study.params["data"].get("exclude", [])
    return Finding(
        f"{names} {'each predict' if columns[1:] else 'predicts'} the target suspiciously well",
        f"A small tree that sees only {quoted(first.column)} {skill}. Such a column is often "
        "worked out from the target, or recorded after it.",
        "If you will not know it at the time you predict, the scores here are too good to be "
        "true: leave it out. If you will, a simple rule may be all you need.",
        {"data": {"exclude": [*excluded, *columns]}},
        serious=True,
    )


def baseline(study: Study) -> Outcome:
    if study.beats_guessing:
        return f"The best model clearly beats {guess(study)}."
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
        "look for more telling inputs or more rows. More members will not help."
    )
    if (auc := scores.metrics.get("auc")) and auc.lower > 0.5:
        advice = (
            f"It does tell likelier rows from less likely ones (AUC {auc.value:.2f}, where 0.5 is "
            "chance). Use its stated chances to rank rows, not its predicted class."
        )
    return Finding("No better than guessing", evidence, advice, serious=True)


def repeats(study: Study) -> Outcome:
    data = study.data
    if not data.repeated_rows:
        return "No row repeats another."
    repeated = (
        f"{words.count(data.repeated_rows, 'row repeats', 'rows repeat')} an earlier one in every "
        "input and the target"
    )
    if data.grouping == "repeats":
        return Finding(
            "Repeated rows were kept together",
            f"{repeated}, more than chance explains. Copies stayed on the same side of every "
            "split, so that no row is predicted from its own copy.",
            "The scores allow for this, and may look worse than other tools report. If the copies "
            "are an accident, remove them from the file.",
        )
    if study.params["data"].get("repeats") == "separate":
        return Finding(
            "Repeated rows may flatter the scores",
            f"{repeated}, and they were treated as separate. A model can look up a held-out row's "
            "answer from its copy.",
            "Unless each copy is a separate observation, keep the copies together.",
            {"data": {"repeats": "together"}},
            serious=True,
        )
    return None if data.grouping == "column" else f"{repeated}, which chance can explain."


def time_order(study: Study) -> Outcome:
    if not (later := study.best.scores.get("last_fifth")):
        return None
    source = own_source(study.best)
    past, future = study.miss(study.best.scores[source].metrics), study.miss(later.metrics)
    if not study.is_worse(future, past):
        return "The latest rows are not clearly harder to predict than earlier ones."
    title = "Predicting later rows is harder than filling in the past"
    evidence = (
        f"The rows are in time order. The {SOURCE_NAMES[source]} {study.miss_name} is "
        f"{study.show(past.value)}, but on the last fifth, after training on the rest, it is "
        f"{study.show(future.value)} (95% interval {likely(study, future)})."
    )
    if study.data.forecast:
        advice = (
            f"Expect {study.show(future.value)} on new rows; the answer above already uses it. "
            "Retrain as new rows arrive."
        )
        return Finding(title, evidence, advice)
    advice = (
        "The answer above holds only within the period of the file. If you will predict later "
        "rows, let the last fifth pick the model and size its intervals."
    )
    return Finding(title, evidence, advice, {"data": {"forecast": True}}, serious=True)


def test_set(study: Study) -> Outcome:
    if not (test := study.best.scores.get("test")):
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


def rare_classes(study: Study) -> Outcome:
    if not (counts := study.data.class_counts):
        return None
    largest, results = max(counts.values()), {each.label: each for each in study.class_results()}
    rare = [
        label for label in sorted(counts, key=counts.__getitem__) if counts[label] < RARE * largest
    ]
    tiny = [label for label in rare if counts[label] < FEW_ROWS]
    missed = [
        c for c in rare if c not in tiny and results[c].found < MOSTLY_FOUND * results[c].rows
    ]
    if not (tiny or missed):
        return "No rare class is mostly overlooked." if rare else "No class is rare."
    evidence, advice, change = [], [], {}
    if missed:
        found = (f"{results[c].found:,} of {results[c].rows:,} rows of {quoted(c)}" for c in missed)
        evidence.append(
            f"The best model finds only {words.listing(found)}. The overall score hides this."
        )
    if tiny:
        sizes = (f"{quoted(label)} has {words.count(counts[label], 'row')}" for label in tiny)
        evidence.append(f"{words.listing(sizes)}: too few to learn from or to score.")
        advice.append("Collect more rows of the smallest classes, merge them, or filter them out.")
    else:  # balanced bags draw every class down to the smallest, so they need one of some size
        sentence, change = _balancing(study)
        advice.append(sentence)
    title = "Rare classes are often missed" if missed else "Some classes have very few rows"
    return Finding(title, " ".join(evidence), " ".join(advice), change)


def _balancing(study: Study) -> tuple[str, dict[str, Any]]:
    models = study.evaluation.models
    if balanced := [name for name in study.ranking if models[name].params.get("class_weight")]:
        if balanced[0] == study.evaluation.best:
            return "The classes are already balanced. Collect more rows of the rare ones.", {}
        return (
            f"{quoted(balanced[0])} gives every class the same say. If a missed rare row costs "
            "more than a false alarm, predict with that model.",
            {},
        )
    name = "balanced"
    while name in map(str.casefold, models):
        name += "_forest"
    return (
        "If a missed rare row costs more than a false alarm, add a model that gives every class "
        f"the same say, and predict with --model {name}. Its overall error will be higher.",
        {"models": {name: {"method": "forest", "class_weight": "balanced"}}},
    )


def members(study: Study) -> Outcome:
    short = {n: e.sufficiency for n, e in study.ensembles.items() if not e.sufficiency.enough}
    if not short:
        return "Every ensemble has enough members." if study.ensembles else None
    evidence, change = [], {}
    for name, sufficiency in short.items():
        model = study.evaluation.models[name]
        gain = "too few to tell what more would gain"
        if math.isfinite(sufficiency.excess):
            gain = f"and more could lower its loss by about {words.percent(sufficiency.excess)}"
        evidence.append(f"{quoted(name)} has {words.count(model.members, 'member')}, {gain}.")
        key = "max_estimators" if model.params["n_estimators"] == "auto" else "n_estimators"
        change[name] = {key: _rounded_up(1.1 * sufficiency.needed)}  # `needed` is an estimate
    return Finding(
        "The error curve is not yet flat",
        " ".join(evidence),
        "Add members. They cost time and cannot make a model overfit.",
        {"models": change},
    )


def _rounded_up(size: float) -> int:
    step = 10 ** max(1, int(math.log10(size)) - 1)
    return math.ceil(size / step) * step


def coverage(study: Study) -> Outcome:
    level, kind = study.evaluation.level, "intervals" if study.is_regression else "sets"
    if not (checks := [c for c in study.best.coverage if c.calibrated_on == study.best.decided_by]):
        return None
    if not study.data.forecast:
        checks = [check for check in checks if check.source != "last_fifth"]
    for check in checks:
        chance = 3 * math.sqrt(2 * level * (1 - level) / check.rows)  # in sizing and in counting
        if level - check.covered > max(SHORTFALL, chance):
            return Finding(
                f"The prediction {kind} are too narrow",
                f"They should hold the true value for {100 * level:g}% of rows, but did for "
                f"{words.percent(check.covered)} of {words.count(check.rows, 'row')} "
                f"({SOURCE_NAMES[check.source]}).",
                "Those rows differ from the ones that sized them. Train on rows more like those "
                "you will predict, or raise evaluate.level for a margin.",
            )
    return f"Prediction {kind} do not fall clearly short of their {100 * level:g}% promise."


def correlated(study: Study) -> Outcome:
    if not (pairs := [pair for pair in study.explanation.correlated if not pair.grouped]):
        return "No pair of numeric inputs was found to hide each other's importance."
    clusters: list[list[str]] = []
    for pair in study.explanation.correlated:
        touching = [c for c in clusters if pair.first in c or pair.second in c]
        joined = [name for cluster in touching for name in cluster] + [pair.first, pair.second]
        clusters = [c for c in clusters if c not in touching] + [list(dict.fromkeys(joined))]
    taken = {*study.params["importance"].get("groups", {})}
    taken |= {name for column in study.data.columns for name in column.inputs}
    groups = {}
    for cluster in clusters:
        if any(pair.first in cluster for pair in pairs):
            name = f"{cluster[0]} and similar"
            while name in taken:
                name += "+"
            groups[name] = cluster
    examples = (f"{quoted(p.first)} with {quoted(p.second)} ({p.correlation:.2f})" for p in pairs)
    return Finding(
        "Some inputs carry the same information",
        f"These move almost in step (rank correlation): {words.listing(examples, 4)}. Each can "
        "stand in for the other, so its own importance is hard to read.",
        "This does not harm the predictions. To see what they are worth together, group them.",
        {"importance": {"groups": groups}},
    )


CHECKS: tuple[Callable[[Study], Outcome], ...] = (
    *(leak, baseline, repeats, time_order, test_set),
    *(rare_classes, coverage, members, correlated),
)


def review(study: Study) -> tuple[list[Finding], list[str]]:
    """The findings, serious ones first, and what was checked and found in order."""
    outcomes = [check(study) for check in CHECKS]
    findings = [outcome for outcome in outcomes if isinstance(outcome, Finding)]
    clear = [outcome for outcome in outcomes if isinstance(outcome, str)]
    return sorted(findings, key=lambda finding: not finding.serious), clear
