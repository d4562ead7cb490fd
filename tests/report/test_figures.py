import io
import math
from dataclasses import replace
from itertools import combinations
from string import ascii_uppercase

import matplotlib
import numpy as np
import pytest
from PIL import Image

from bagwise.report import figures, input_figures, results, score_figures, size_figures
from bagwise.report.panel import Panel, styled

AWKWARD = [
    r"$\frac{ from $5",
    "二氧化硫浓度（微克每立方米）日平均值北京市东城区监测站",
    "_hidden\nline",
    "W" * 200,
    "How likely are you to recommend us to a friend or colleague, from 0 to 10?",
]


@pytest.fixture(autouse=True)
def style():
    with styled():
        yield


def lines(panel):
    return {line.get_label(): line for line in panel.axes.lines}


def bars(panel):
    """Each series' bar lengths, from the top row down."""
    named = [c for c in panel.axes.collections if not c.get_label().startswith("_child")]
    return {c.get_label(): [segment[1, 0] for segment in c.get_segments()] for c in named}


def named(drawing, study):
    return {panel.name: panel for panel in drawing(study)}


def test_the_error_curve_has_a_level_line_and_the_textbook_variance(make_study):
    study = make_study()
    (panel,) = size_figures.error_curve(study)
    tree, bagging, forest = (label for label, _ in panel.keys)
    assert list(lines(panel)[tree].get_ydata()) == [0.3, 0.3]
    assert bagging == "bagging: textbook variance 1.25 (depends on the seed)"
    curve = study.ensembles["forest"].curve
    assert lines(panel)[forest].get_xydata().T.tolist() == [curve["size"], curve["error"]]
    low, high = panel.axes.get_ylim()
    assert low < curve["error"][-1] < 0.3 < high


def test_a_textbook_variance_that_is_unknown_is_not_shown(make_study):
    study = make_study()
    study.ensembles["forest"].textbook_variance = math.nan
    (panel,) = size_figures.error_curve(study)
    assert panel.keys[-1][0] == "forest"


def test_the_variance_law_is_drawn_through_its_measurements(make_study):
    study = make_study(models=["tree", "bagging"])
    law = study.ensembles["bagging"].variance_law
    (panel,) = size_figures.variance_law(study)
    drawn, measured, floor = panel.axes.lines
    assert np.interp(law.curve["size"], *drawn.get_data()) == pytest.approx(law.curve["law"])
    assert list(measured.get_ydata()) == law.curve["measured"]
    assert floor.get_ydata()[0] == pytest.approx(8)


def test_importance_bars_match_by_name_and_each_measure_has_its_own_top(make_study):
    study = replace(make_study(inputs="abcde"), top=2)
    table = study.explanation.models["tree"].importance
    table["column"] = table["column"][::-1]
    panels = named(input_figures.importance, study)
    assert panels["importance-permutation"].row_labels == ["a", "b"]
    assert bars(panels["importance-permutation"])["tree"] == table["permutation"][:2:-1]
    assert panels["importance-impurity"].row_labels == ["e", "d"]
    assert "Top 2 of 5" in panels["importance-impurity"].note


def test_a_model_without_trees_is_left_out_of_the_impurity_figures_only(make_study):
    study = make_study()
    table = study.explanation.models["forest"].importance
    table["impurity"] = table["impurity_oob"] = [math.nan] * 3
    groups = {"column": ["pair"], "permutation": [7.0], "permutation_se": [1.0]}
    study.explanation.models["forest"].groups = groups
    drawn = {name: bars(panel) for name, panel in named(input_figures.importance, study).items()}
    assert list(drawn["importance-permutation"]) == ["tree", "bagging", "forest"]
    assert list(drawn["importance-impurity-oob"]) == ["tree", "bagging"]
    assert drawn["importance-groups"] == {"forest": [7.0]}


def test_coefficients_are_ranked_in_standard_errors(make_study):
    study = make_study()
    study.ensembles["bagging"].coefficients["se"] = [0.1, 0.0, 1.0]
    (panel,) = input_figures.coefficients(study)
    assert panel.row_labels == ["a", "c"]
    assert list(panel.axes.lines[0].get_xdata()) == [-10, 2]


def test_tuning_rings_the_lowest_loss(make_study):
    study = make_study()
    candidates = {"max_depth": [2, None, 8], "loss": [3.0, 1.0, 2.0], "error": [0.1, 0.3, 0.2]}
    study.best.tuning = results.Tuning(
        source="oob", chosen={"max_depth": None}, candidates=candidates
    )
    (panel,) = score_figures.tuning(study)
    assert panel.row_labels == ["null", "8", "2"]
    assert lines(panel)["chosen"].get_xydata().tolist() == [[1, 0]]


def test_time_order_compares_in_the_targets_units(make_study, make_scores):
    study = make_study(timed=True)
    study.best.scores["last_fifth"] = make_scores(0.81, [])
    (panel,) = score_figures.time_order(study)
    past, future = (lines(panel)[label].get_xdata()[-1] for label, _ in panel.keys)
    assert (past, future) == pytest.approx((40 * 0.2**0.5, 36))
    assert not list(score_figures.time_order(make_study()))


def test_an_input_that_the_model_ignores_gets_no_dependence_figure(make_study):
    study = make_study()
    study.explanation.models["forest"].dependence[0].mean = [[7.0]] * 3
    assert [panel.title for panel in input_figures.dependence(study)] == ["b"]


def test_a_date_is_labelled_with_dates(make_study):
    study = make_study()
    study.data.columns[0].kind = "date"
    study.explanation.models["forest"].dependence[0].values = [19_000.0, 19_100.0, 19_400.0]
    panel = next(input_figures.dependence(study))
    panel.png()
    assert panel.axes.get_xticklabels()[0].get_text() == "2022-01-08"


def test_the_confusion_figure_is_bounded_and_has_actual_classes_down_the_side(make_study):
    (panel,) = score_figures.confusion(make_study(classes=[f"k{k}" for k in range(200)]))
    shown = panel.axes.images[0].get_array()
    assert shown.shape == (30, 30)
    assert shown[0, 1] > 0 == shown[1, 0]


@pytest.mark.parametrize(
    "shape",
    [
        {
            "inputs": AWKWARD,
            "target": AWKWARD[3],
            "models": ["_t", "模型", "m" * 50],
            "timed": True,
        },
        {"classes": AWKWARD, "inputs": AWKWARD},
        {"classes": ascii_uppercase, "models": ["tree"]},
    ],
    ids=["long names", "long classes", "26 classes"],
)
def test_text_stays_inside_every_figure_and_clear_of_other_text(make_study, shape):
    study = make_study(**shape)
    for drawing in (drawing for section in figures.SECTIONS.values() for drawing in section):
        for panel in drawing(study):
            panel.png()
            texts = panel.figure.texts
            if panel.axes.axison:
                texts = [*texts, *panel.axes.get_xticklabels(), *panel.axes.get_yticklabels()]
            boxes = {text: text.get_window_extent().padded(-1) for text in texts if text.get_text()}
            for text, box in boxes.items():
                assert panel.figure.bbox.count_contains(box.corners()) == 4, (panel.name, text)
            for first, second in combinations(boxes, 2):
                assert not boxes[first].overlaps(boxes[second]), (panel.name, first, second)


def ink(title):
    return np.asarray(Image.open(io.BytesIO(Panel("p", title, "").png())).convert("L"))[:70] < 128


def test_chinese_is_drawn_as_characters():
    # A missing glyph is the same box for all of these; real ones have 1, 2 and 3 strokes.
    strokes = [np.diff(ink(c).sum(axis=1) > 12, prepend=False).sum() // 2 for c in "一二三"]
    assert strokes == [1, 2, 3]


def test_dollar_signs_are_drawn():
    assert ink("$x$").sum() > ink("x").sum() + 1.5 * ink("$").sum()


def test_a_users_matplotlibrc_changes_nothing(make_study):
    study = make_study(models=["tree"])
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red", "text.usetex": True}):
        restyled = figures.draw(study)
    assert restyled == figures.draw(study)
