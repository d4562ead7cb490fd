"""Draw every figure that a study has results for."""

from typing import NamedTuple

from bagwise.report import input_figures, score_figures, size_figures
from bagwise.report.panel import styled
from bagwise.report.study import Study

# By the section of the page that shows them.
SECTIONS = {
    "curves": (size_figures.error_curve, score_figures.time_order, score_figures.tuning),
    "variance": (size_figures.prediction_variance, size_figures.variance_law),
    "importance": (input_figures.importance, input_figures.coefficients),
    "dependence": (input_figures.dependence,),
    "mistakes": (
        score_figures.confusion,
        score_figures.calibration,
        score_figures.residuals,
        score_figures.coverage,
    ),
}


class Picture(NamedTuple):
    name: str  # of its file
    section: str
    description: str
    caption: str
    png: bytes


def draw(study: Study) -> list[Picture]:
    with styled():
        return [
            Picture(panel.name, section, f"{panel.title}: {panel.note}", panel.caption, panel.png())
            for section, drawings in SECTIONS.items()
            for drawing in drawings
            for panel in drawing(study)
        ]
