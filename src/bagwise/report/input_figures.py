"""Figures of which inputs matter, and how."""

from collections.abc import Iterator

import numpy as np

from bagwise.report import words
from bagwise.report.panel import Panel, Series, look
from bagwise.report.results import Table
from bagwise.report.study import Study

CLASSES_DRAWN = 5  # per dependence figure


def importance(study: Study) -> Iterator[Panel]:
    """Every model's importances, for the inputs that matter most to the best one."""
    models = study.explanation.models
    of_inputs = {name: models[name].importance for name in study.ranking}
    of_groups = {name: groups for name in study.ranking if (groups := models[name].groups)}
    loss = "squared error" if study.is_regression else "Brier loss"
    if study.explanation.loss == "zero_one":
        loss = "the share of wrong answers"
    whiskers = "Whiskers: 2 standard errors."

    panel = Panel(
        "importance-permutation",
        "How much each input is relied on",
        f"Rise in {loss} when the input is shuffled. {whiskers}",
    )
    panel.caption = (
        "The one to trust. An input is scrambled and the damage is measured on unseen rows. "
        "A bar near zero, or below it, means the model does as well without that input's values."
    )
    yield from _bars(panel, study, of_inputs, "permutation")

    panel = Panel(
        "importance-groups",
        "How much each group is relied on",
        f"Rise in {loss} when a group's inputs are shuffled together. {whiskers}",
    )
    panel.caption = (
        "Inputs that stand in for each other cannot hide when all are scrambled at once."
    )
    yield from _bars(panel, study, of_groups, "permutation")

    panel = Panel(
        "importance-impurity",
        "What the trees split on",
        "Each input's share of the decrease in impurity, on training rows.",
    )
    panel.caption = (
        "The usual measure, shown for comparison. It flatters inputs with many distinct values, "
        "even pure noise."
    )
    yield from _bars(panel, study, of_inputs, "impurity")

    panel = Panel(
        "importance-impurity-oob",
        "Which splits hold on unseen rows",
        "The same decrease, checked on out-of-bag rows.",
    )
    panel.caption = "Splits that only fitted noise score about zero here, or below."
    yield from _bars(panel, study, of_inputs, "impurity_oob")


def _bars(panel: Panel, study: Study, tables: dict[str, Table], measure: str) -> Iterator[Panel]:
    """The first of `tables` orders the rows. Those without the measure are left out."""
    tables = {name: table for name, table in tables.items() if np.isfinite(table[measure]).any()}
    if not tables:
        return
    leader = next(iter(tables.values()))
    by_name = [
        dict(zip(t["column"], np.nan_to_num(t[measure]), strict=True)) for t in tables.values()
    ]
    columns = sorted(leader["column"], key=lambda c: [-each[c] for each in by_name])[: study.top]
    series = []
    for shade, name in enumerate(study.evaluation.models):
        if table := tables.get(name):
            rows = [table["column"].index(column) for column in columns]
            values, se = (np.array(table[key])[rows] for key in (measure, "permutation_se"))
            whiskers = (values - 2 * se, values + 2 * se) if measure == "permutation" else ()
            series.append(Series(name, shade, values, *whiskers))
    panel.rows(columns, series, bars=True)
    panel.percent = "" if measure == "permutation" else "x"
    panel.note += _top_of(len(columns), len(leader["column"]))
    yield panel


def dependence(study: Study) -> Iterator[Panel]:
    """The best model's partial dependence, on one scale so that the effects can be compared."""
    curves = study.explanation.models[study.evaluation.best].dependence
    curves = [curve for curve in curves if any(mean != curve.mean[0] for mean in curve.mean)]
    classes, drawn = study.evaluation.classes, []
    dates = {column.name for column in study.data.columns if column.kind == "date"}
    for rank, curve in enumerate(curves, 1):
        means = np.array(curve.mean)
        outputs = _outputs(means)
        note = f"Average prediction of {study.data.target}."
        if classes:
            note = (
                f"Average chance of {words.quoted(classes[1]) if len(classes) == 2 else 'a class'}."
            )
        if len(classes) > CLASSES_DRAWN:
            note += f" The {CLASSES_DRAWN} that move most."
        panel = Panel(f"dependence-{rank}", curve.column, note)
        series = [
            Series(classes[k] if len(outputs) > 1 else "", shade, means[:, k])
            for shade, k in enumerate(outputs)
        ]
        scale = "x" if curve.kind == "category" else "y"
        if curve.kind == "category":
            panel.rows([str(value) for value in curve.values], series)
        else:
            panel.height, panel.x_label = 1.5, curve.column
            panel.dates = curve.column in dates
            panel.whole = "x" * (panel.dates or all(float(v).is_integer() for v in curve.values))
            for each in series:
                panel.line(curve.values, each.values, each.label, markersize=3, **look(each.shade))
        panel.percent = scale * bool(classes)
        drawn.append((panel, scale, means[:, outputs]))
    for panel, scale, _ in drawn:
        low, high = min(m.min() for *_, m in drawn), max(m.max() for *_, m in drawn)
        if margin := 0.07 * (high - low):
            panel.axes.set(**{f"{scale}lim": (low - margin, high + margin)})
        yield panel


def _outputs(means: np.ndarray) -> list[int]:
    """The prediction, the second of two classes, or the classes whose chance moves most."""
    if means.shape[1] <= 2:
        return [means.shape[1] - 1]
    return sorted(np.argsort(-np.ptp(means, axis=0), kind="stable")[:CLASSES_DRAWN])


def coefficients(study: Study) -> Iterator[Panel]:
    """Each term has its own units, so the figure measures all of them in standard errors."""
    classes, raised = study.evaluation.classes, "the prediction"
    if classes:
        raised = f"the chance of {words.quoted(classes[1]) if len(classes) == 2 else 'its class'}"
    for shade, (name, model) in enumerate(study.evaluation.models.items()):
        if not (model.ensemble and (table := model.ensemble.coefficients)):
            continue
        rows = _clearest_terms(table)
        if not (shown := rows[: study.top]):
            continue
        se = np.array(table["se"])[shown]
        scaled = (np.array(table[key])[shown] / se for key in ("coefficient", "lower", "upper"))
        note = "Coefficient ÷ standard error, with its 95% interval."
        panel = Panel(f"coefficients-{name}", f"The clearest effects in {name}", note)
        panel.note += _top_of(len(shown), len(rows))
        panel.rows([table["term"][row] for row in shown], [Series("", shade, *scaled)])
        panel.level(0, upright=True)
        panel.caption = (
            f"Right of the dashed line an input raises {raised}, and left of it lowers it. "
            "Where the interval crosses the line, the direction is not established."
        )
        yield panel


def _clearest_terms(table: Table) -> list[int]:
    """The rows of slopes that have a standard error, furthest from zero first."""
    rows = [row for row, se in enumerate(table["se"]) if se > 0]
    rows = [row for row in rows if not table["term"][row].endswith("(intercept)")]
    return sorted(rows, key=lambda row: -abs(table["coefficient"][row]) / table["se"][row])


def _top_of(shown: int, total: int) -> str:
    return f" Top {shown} of {total:,}." * (shown < total)
