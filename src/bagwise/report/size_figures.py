"""Figures of what the number of members does to error and variance."""

import math
from collections.abc import Iterator

import numpy as np

from bagwise.report import words
from bagwise.report.panel import Panel, look
from bagwise.report.study import Study

SETTLED = 30  # the first 1/30 of a curve may run off the top, so that the rest has room


def error_curve(study: Study) -> Iterator[Panel]:
    if not study.ensembles:
        return
    measure = "Unexplained variation (1 − R²)" if study.is_regression else "Wrong answers"
    note = f"{measure} on out-of-bag rows."
    panel = Panel("error-curve", "Error as members are added", note, "Members")
    panel.percent, panel.whole, panel.height = "" if study.is_regression else "y", "x", 2.4
    framed: list[float] = []
    for shade, (name, model) in enumerate(study.evaluation.models.items()):
        colour = look(shade)["color"]
        if ensemble := model.ensemble:
            variance, errors = ensemble.textbook_variance, ensemble.curve["error"]
            if math.isfinite(variance):
                name += f": textbook variance {words.number(variance)} (depends on the seed)"
            panel.line(ensemble.curve["size"], errors, name, color=colour)
            panel.line(
                model.members,
                errors[-1],
                zorder=3,
                markeredgecolor="white",
                markersize=7,
                **look(shade),
            )
            framed += errors[len(errors) // SETTLED :]
        else:
            framed.append(error := model.scores["cv"].error.value)
            panel.level(error, f"{name}: one learner, cross-validated", color=colour, linewidth=1.5)
    _frame(panel, framed)
    panel.caption = (
        "Lower is better. Each row is predicted only by the members that never saw it. Once a "
        "curve is flat, more members cost time and gain nothing."
    )
    yield panel


def prediction_variance(study: Study) -> Iterator[Panel]:
    note = "Variance between members, divided by their number."
    panel = Panel("prediction-variance", "How much luck is left in a prediction", note, "Members")
    panel.whole, framed = "x", [0.0]
    for shade, (name, model) in enumerate(study.evaluation.models.items()):
        if model.ensemble and model.members > 1:
            sizes, variances = (
                model.ensemble.curve[key] for key in ("size", "prediction_variance")
            )
            panel.line(sizes[1:], variances[1:], name, color=look(shade)["color"])
            framed += variances[max(1, len(sizes) // SETTLED) :]
    if panel.keys:
        _frame(panel, framed)
        panel.axes.set_ylim(bottom=0)
        panel.caption = (
            "How much a prediction would move if you trained again on the same rows with another "
            "seed. Averaging more members brings it towards zero."
        )
        yield panel


def variance_law(study: Study) -> Iterator[Panel]:
    names = list(study.evaluation.models)
    laws = {name: e.variance_law for name, e in study.ensembles.items() if e.variance_law}
    if not laws:
        return
    rows = words.listing(dict.fromkeys(f"{law.n_train:,}" for law in laws.values()))
    note = (
        f"Variance of a prediction across training sets of {rows} rows. "
        "Lines: ρσ² + (1 − ρ)σ²/B. Dots: measured on separate fits. Dotted: the floor, ρσ²."
    )
    panel = Panel("variance-law", "The variance that averaging removes", note, "Members (B)")
    panel.whole = "x"
    for name, law in laws.items():
        style, sizes = look(names.index(name)), law.curve["size"]
        label = f"{name}: ρ = {words.number(law.rho, 2)}, σ² = {words.number(law.sigma2)}"
        every = np.arange(min(sizes), max(sizes) + 1)
        panel.line(every, law.sigma2 * (law.rho + (1 - law.rho) / every), color=style["color"])
        panel.line(sizes, law.curve["measured"], label, linestyle="none", markersize=3.5, **style)
        panel.level(law.rho * law.sigma2, color=style["color"], linestyle=":")
    panel.axes.set_ylim(bottom=0)
    panel.caption = (
        "How much a prediction would move if you had collected other rows. Members err alike to "
        "the degree ρ, so averaging stops at a floor. "
        "The dots come from a few fits, so they scatter; evaluate.variance_repeats adds more."
    )
    yield panel


def _frame(panel: Panel, values: list[float]) -> None:
    """Fit the upright axis to `values`, and start the other at no members."""
    known = [value for value in values if math.isfinite(value)]
    if known and (spread := max(known) - min(known)):
        panel.axes.set_ylim(min(known) - 0.1 * spread, max(known) + 0.25 * spread)
    panel.axes.set_xlim(left=0)
