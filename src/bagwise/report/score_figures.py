"""Figures of how the predictions held up, and of the choices made on held-out rows."""

import json
from collections.abc import Iterator

import numpy as np

from bagwise.report import fonts, words
from bagwise.report.panel import COLOURS, GREY, INK, TEXT, WIDTH, Panel, Series, look
from bagwise.report.results import SOURCE_NAMES, ClassDiagnostics, Coverage, RegressionDiagnostics
from bagwise.report.study import Study

SOURCE_SHADES = (6, 4, 3)  # for kinds of held-out rows; the first shades stand for models
CLASSES_DRAWN = 30  # in the confusion figure
CLASSES_COUNTED = 8  # up to this many, its cells have room for their counts


def residuals(study: Study) -> Iterator[Panel]:
    if not isinstance(diagnostics := study.best.diagnostics, RegressionDiagnostics):
        return
    actual, predicted, lower, upper = (
        np.array(diagnostics.sample[key]) for key in ("actual", "predicted", "lower", "upper")
    )
    target, rows = study.data.target, words.count(len(actual), "held-out row")
    dots = {"linestyle": "none", "markersize": 3, "markeredgewidth": 0, "alpha": 0.6}

    note = f"Actual {target}, for {rows}."
    panel = Panel("predictions", "Actual against predicted", note, f"Predicted {target}")
    inside = (lower <= actual) & (actual <= upper)
    panel.line(predicted[inside], actual[inside], "inside its interval", **look(0), **dots)
    panel.line(predicted[~inside], actual[~inside], "outside", **look(1), **dots)
    ends = [predicted.min(), predicted.max()]
    panel.line(ends, ends, "perfect", color=INK, linestyle="--", linewidth=1)
    panel.caption = "Each dot is a row. The closer the dots are to the dashed line, the better."
    yield panel

    note = f"Actual minus predicted, for {rows}."
    panel = Panel("residuals", "Where the misses are", note, f"Predicted {target}")
    panel.line(predicted, actual - predicted, "a row", **look(0), **dots)
    bands = np.array_split(np.argsort(predicted, kind="stable"), np.clip(len(actual) // 40, 1, 10))
    x, y = ([values[band].mean() for band in bands] for values in (predicted, actual - predicted))
    panel.line(x, y, "average", color=INK, marker="o", markersize=3)
    panel.level(0)
    panel.caption = (
        "Dots above zero were predicted too low, and dots below it too high. A funnel shape means "
        "that some predictions are much surer than others."
    )
    yield panel


def confusion(study: Study) -> Iterator[Panel]:
    if not isinstance(diagnostics := study.best.diagnostics, ClassDiagnostics):
        return
    counts, classes = np.array(diagnostics.confusion), study.evaluation.classes
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:CLASSES_DRAWN])
    counts = counts[np.ix_(kept, kept)]
    shares = counts / np.maximum(totals[kept], 1)[:, None]
    note = "Actual class down the side. Darker is a larger share of that class."
    note += f" The {len(kept)} commonest of {len(classes):,}." * (len(kept) < len(classes))
    panel = Panel("confusion", "What is mistaken for what", note, "Predicted class")
    panel.height = float(np.clip(0.45 * len(kept), 1.5, 3.5))

    names = columns = [" ".join(classes[k].split()) for k in kept]
    widest = max(fonts.width(name, TEXT) for name in names)
    cell = (WIDTH - 0.45 - min(widest, 0.4 * WIDTH)) / len(kept)
    size = min(TEXT, 72 * cell * 0.8)
    if widest * size / TEXT > 0.95 * cell:  # the columns go by number
        columns = [str(number) for number in range(1, len(kept) + 1)]
        names = [f"{name} ({number})" for number, name in zip(columns, names, strict=True)]
        size = min(TEXT, 72 * 1.5 / len(kept))
    lines = 2 if len(kept) <= CLASSES_COUNTED else 1
    panel.row_labels = ["\n".join(fonts.wrap(name, 0.4 * WIDTH, TEXT, lines)) for name in names]
    # The square root keeps small shares of mistakes visible.
    panel.axes.imshow(shares**0.5, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    panel.axes.set_axis_off()
    below, cells = panel.axes.get_xaxis_transform(), panel.axes.transData
    for column, label in enumerate(columns):
        panel.text(column, -0.13 / panel.height, label, ha="center", size=size, transform=below)
    if len(kept) <= CLASSES_COUNTED:
        size = min(TEXT, TEXT * 0.85 * cell / fonts.width(f"{counts.max():,}", TEXT))
        for (row, column), n in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.35 else INK if n else GREY
            panel.text(column, row, f"{n:,}", ha="center", size=size, color=colour, transform=cells)
    panel.caption = "Right answers lie on the diagonal; colour anywhere else marks mistakes."
    yield panel


def calibration(study: Study) -> Iterator[Panel]:
    if not isinstance(diagnostics := study.best.diagnostics, ClassDiagnostics):
        return
    classes, table = study.evaluation.classes, diagnostics.calibration
    what = words.quoted(classes[1]) if len(classes) == 2 else "the predicted class"
    note = f"How often a row really was {what}. Larger dots hold more rows."
    panel = Panel("calibration", "Can the stated chances be believed?", note, "Stated chance")
    panel.line([0, 1], [0, 1], "perfect", color=GREY, linestyle="--", linewidth=1)
    panel.line(table["predicted"], table["observed"], study.evaluation.best, color=COLOURS[0])
    areas = 8 + 110 * np.array(table["rows"]) / max(table["rows"])
    panel.axes.scatter(table["predicted"], table["observed"], areas, COLOURS[0])
    panel.percent = "xy"
    panel.caption = (
        "On the dashed line, a stated chance of 70% comes true 70% of the time. Above it the "
        "model understates the chance, and below it overstates."
    )
    yield panel


def coverage(study: Study) -> Iterator[Panel]:
    models = study.evaluation.models
    checks: dict[str, np.ndarray] = {}  # each model's share, between its whiskers' ends
    for row, model in enumerate(models.values()):
        for check in model.coverage:
            shares = checks.setdefault(check_name(check), np.full((3, len(models)), np.nan))
            shares[:, row] = check.covered + study.coverage_error(check) * np.array([0, -2, 2])
    if not checks:
        return
    kind = "intervals" if study.is_regression else "sets"
    note = f"Share of rows whose true value was inside the {kind[:-1]}."
    note += " Whiskers: chance, if rows are independent."
    panel = Panel("coverage", f"Do the {kind} keep their promise?", note)
    series = [
        Series(label, shade, *shares.clip(0, 1))
        for shade, (label, shares) in zip(SOURCE_SHADES, checks.items(), strict=False)
    ]
    panel.rows(list(models), series)
    level = study.evaluation.level
    panel.level(level, f"the promise, {100 * level:g}%", upright=True)
    low, high = panel.axes.get_xlim()
    panel.axes.set_xlim(min(low, level - 0.1), max(high, min(level + 0.1, 1.005)))
    panel.percent = "x"
    panel.caption = (
        f"Checked on rows that played no part in sizing the {kind}. A dot far to the left of the "
        "dashed line means that they are too narrow for those rows."
    )
    yield panel


def check_name(check: Coverage) -> str:
    if check.source == "last_fifth":
        sized_on = "its first half" if check.calibrated_on == "last_fifth" else "earlier rows"
        return f"last fifth, sized on {sized_on}"
    return "test set" if check.source == "test" else "held-out rows"


def time_order(study: Study) -> Iterator[Panel]:
    if "last_fifth" not in study.best.scores:
        return
    models = study.evaluation.models
    note = f"{study.miss_name.capitalize()}, with its 95% interval."
    panel = Panel("time-order", "Filling in the past, or predicting the future", note)
    labels = "held-out rows of the training period", "last fifth, after training on the rest"
    series = []
    for index, misses in enumerate(zip(*map(study.past_and_future, models), strict=True)):
        ranges = [(each.value, each.lower, each.upper) if each else [np.nan] * 3 for each in misses]
        if any(misses):
            series.append(Series(labels[index], SOURCE_SHADES[index], *np.transpose(ranges)))
    panel.rows(list(models), series)
    panel.axes.set_xlim(left=0)
    panel.percent = "" if study.is_regression else "x"
    panel.caption = (
        "A row's neighbours in time often give it away. Only the last fifth shows how a model "
        "does on rows that come after its training."
    )
    yield panel


def tuning(study: Study) -> Iterator[Panel]:
    for shade, (name, model) in enumerate(study.evaluation.models.items()):
        if not (search := model.tuning):
            continue
        table, keys = search.candidates, list(search.chosen)
        losses = np.array(table["loss"])
        order = np.argsort(losses, kind="stable")[: study.top]
        loss = "Squared error" if study.is_regression else "Brier loss"
        note = f"{loss} ({SOURCE_NAMES[search.source]}) for each {', '.join(keys)}."
        note += f" Best {len(order)} of {len(losses):,}." * (len(order) < len(losses))
        panel = Panel(f"tuning-{name}", f"Settings tried for {name}", note)
        labels = [
            ", ".join(json.dumps(table[key][row]).strip('"') for key in keys) for row in order
        ]
        panel.rows(labels, [Series("", shade, losses[order])])
        ring = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": "none"}
        panel.line(losses[order[:1]], [0], "chosen", color=INK, **ring)
        panel.caption = (
            f"The lowest loss was chosen. Being the best of {len(losses):,}, its "
            f"{SOURCE_NAMES[search.source]} score is a little optimistic."
        )
        yield panel
