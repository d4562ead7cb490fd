"""The report as one HTML file that needs no network and runs no script."""

import io
import math
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

import bagwise
from bagwise.report import answer, findings, fonts, score_figures, words
from bagwise.report.figures import Picture
from bagwise.report.results import SOURCE_NAMES
from bagwise.report.study import Study

TEMPLATES = Path(__file__).with_name("templates")
FONT_SLOT = "<!-- font -->"  # users' text is escaped, so it cannot hold this
MOST_ROWS = 2000  # in a table
PLAIN = re.compile(r"[\w ./+-]*")  # in YAML
METRICS = {
    "error": "Error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "brier": "Brier loss",
}


def render(study: Study, pictures: Sequence[Picture]) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": words.number,
        "percent": words.percent,
        "count": words.count,
        "quoted": words.quoted,
        "whole": "{:,}".format,
        "base64": _base64,
        "yaml": as_yaml,
        "records": _records,
    }
    found, clear = findings.review(study)
    misses = [study.miss(study.best.headline.baseline).value]
    misses += [study.miss(m.headline.metrics).upper for m in study.evaluation.models.values()]
    page = environment.get_template("report.html").render(
        study=study,
        answer=answer,
        findings=found,
        clear=clear,
        pictures=pictures,
        longest_bar=max(filter(math.isfinite, misses), default=0) or 1,
        check_name=score_figures.check_name,
        version=bagwise.__version__,
        SOURCE_NAMES=SOURCE_NAMES,
        METRICS={key: name for key, name in METRICS.items() if key in study.best.headline.metrics},
        MOST_ROWS=MOST_ROWS,
    )
    face = ""
    if font := fonts.web_font(page):
        source = f"url(data:font/otf;base64,{_base64(font)})"
        face = f"<style>@font-face {{ font-family: bundled; src: {source} }}</style>"
    return page.replace(FONT_SLOT, face)


class _Compact(RoundTripRepresenter):
    """Lists on one line, and quotes round any name that could be misread there."""

    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> Any:
        return super().represent_scalar(tag, value, style if PLAIN.fullmatch(value) else '"')

    def represent_sequence(self, tag: Any, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)


def as_yaml(params: dict[str, Any]) -> str:
    """Text to paste into params.yaml, where any name reads back as itself."""
    yaml, text = YAML(), io.StringIO()
    yaml.Representer, yaml.width = _Compact, 10**9
    yaml.dump(params, text)
    return text.getvalue().rstrip()


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _records(table: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
