"""Checks on the table: what in its rows and columns could mislead."""

from typing import Any

from bagwise.report import words
from bagwise.report.finding import Finding, Outcome
from bagwise.report.study import Study
from bagwise.report.words import quoted

LEAK = 0.05  # one column leaves at most this share of the baseline's error
RARE = 1 / 5  # a rare class has under this share of the largest class's rows
MOSTLY_FOUND = 2 / 3  # a rare class found this often needs no help
FEW_ROWS = 10  # under this, a class can be neither learned nor scored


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


def wild_rows(study: Study) -> Outcome:
    if not (wild := study.evaluation.wild):
        return None
    if not wild.rows:
        return "No few rows stand far apart in their target or their error."
    one, target = len(wild.rows) == 1, study.data.target
    holds = "One row holds" if one else f"{len(wild.rows)} rows hold"
    these = "this row" if one else "these rows"
    share = words.percent(min(wild.share, 0.999))
    share = f"{'over ' * (wild.share > 0.999)}{share}"
    if wild.of == "error":
        misses = (
            f"{words.number(row.predicted)} for {_exact(row.actual)} ({row.place})"
            for row in wild.rows
        )
        return Finding(
            f"{holds} nearly all of the error",
            f"The best model predicts {words.listing(misses, len(wild.rows))}. That is {share} of "
            "its squared error, so the scores say little about the other rows.",
            f"Check the inputs and the target of {these} for a typing slip, other units or a code "
            "for no value. Correct the file, or name such a code in data.missing. If all is "
            "right, judge the models by MAE, which a few rows sway less.",
            serious=True,
        )
    values = (f"{_exact(row.actual)} ({row.place})" for row in wild.rows)
    dropped = {"column": target, "none_of": sorted({row.actual for row in wild.rows})}
    return Finding(
        f"{holds} nearly all of the target's spread",
        f"{quoted(target)} is {words.listing(values, len(wild.rows))}, while all other rows lie "
        f"between {words.number(wild.low)} and {words.number(wild.high)}. That is {share} of its "
        "variation, so the scores and the other findings say little about the other rows.",
        f"Check {these} for a typing slip, other units or a code for no value. Correct the file, "
        f"or leave {these} out as below. If such values are real and matter, predict the "
        "target's logarithm or collect more rows like them.",
        {"data": {"filters": [*study.params["data"].get("filters", []), dropped]}},
        serious=True,
    )


def _exact(value: float) -> str:
    """Unrounded, so that a search of the file finds it."""
    return f"{value:.15g}"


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
    evidence, advice = [], []
    change: dict[str, Any] = {}
    if missed:
        found = (f"{results[c].found:,} of {results[c].rows:,} rows of {quoted(c)}" for c in missed)
        evidence.append(
            f"The best model finds {words.listing(found)}. The overall score hides this."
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


def correlated(study: Study) -> Outcome:
    pairs = [
        pair
        for pair in study.explanation.correlated
        if not pair.grouped and study.column_of(pair.first) != study.column_of(pair.second)
    ]
    if not pairs:
        return "No two numeric columns were found to hide each other's importance."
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
