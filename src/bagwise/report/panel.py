"""One small Matplotlib figure, narrow enough to read on a phone.

The layout is worked out from the widths of the text, so a figure is drawn once. Users' names
reach a figure only through `Panel.text`, which never reads them as mathematics.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from bagwise.report import fonts, words

WIDTH, MARGIN, LINE = 4.4, 0.1, 0.175  # inches
INNER = WIDTH - 2 * MARGIN
DPI = 200
TITLE, TEXT = 10.5, 9  # points
BOLD = 1.16  # how much wider bold letters are
INK, GREY, PALE = "#1c2430", "#596273", "#e3e7ed"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vP"
STYLE: dict[Any, Any] = {
    "font.size": TEXT,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "lines.markersize": 5,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


class Series(NamedTuple):
    """One value per row of a figure, with optional whiskers."""

    label: str
    shade: int  # which colour and marker
    values: Sequence[float] | np.ndarray
    lower: Sequence[float] | None = None
    upper: Sequence[float] | None = None


@contextmanager
def styled() -> Iterator[None]:
    """Our style on Matplotlib's defaults, whatever a matplotlibrc says."""
    defaults: dict[Any, Any] = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    with matplotlib.rc_context(defaults | STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # a box stands in
        yield


def look(shade: int) -> dict[str, Any]:
    return {"color": COLOURS[shade % len(COLOURS)], "marker": MARKERS[shade % len(MARKERS)]}


class Panel:
    """A title, a note on what is measured, a legend and axes, from the top down."""

    def __init__(self, name: str, title: str, note: str, x_label: str = "") -> None:
        self.name, self.title, self.note, self.x_label = name, title, note, x_label
        self.caption = ""  # how to read it, for the page
        self.height = 2.1  # of the axes
        self.percent = ""  # the axes, of "x" and "y", that show shares
        self.whole = ""  # those that show counts
        self.dates = False  # whether x is in days since 1970
        self.keys: list[tuple[str, dict[str, Any]]] = []
        self.row_labels: list[str] = []
        self.figure = Figure(dpi=DPI)
        self.axes = self.figure.add_axes((0, 0, 1, 1))

    def line(self, x: Any, y: Any, label: str = "", **style: Any) -> None:
        self.axes.plot(x, y, label=label, **style)
        self.key(label, **style)

    def level(self, value: float, label: str = "", upright: bool = False, **style: Any) -> None:
        style = {"color": GREY, "linestyle": "--", "linewidth": 1.2, **style}
        (self.axes.axvline if upright else self.axes.axhline)(value, label=label, **style)
        self.key(label, **style)

    def key(self, label: str, **style: Any) -> None:
        if label:
            self.keys.append((label, style))

    def rows(self, labels: Sequence[str], series: Sequence[Series], bars: bool = False) -> None:
        """A row per label, holding a dot or a bar for each series."""
        widest = max(fonts.width(label, TEXT) for label in labels)
        self.row_labels = ["\n".join(fonts.wrap(label, 0.42 * WIDTH, TEXT)) for label in labels]
        pitch = max(0.36 if widest > 0.42 * WIDTH else 0.23, min(0.08 * len(series) + 0.07, 0.6))
        self.height, slot = max(pitch * len(labels), 1.2), 0.72 / len(series)
        for index, each in enumerate(series):
            at = np.arange(len(labels)) + (index - (len(series) - 1) / 2) * slot
            style = look(each.shade) | {"linestyle": "none"}
            if bars:
                thickness = 72 * slot * min(self.height / len(labels), 0.45)
                style |= {"marker": "s"}
                self.axes.hlines(
                    at, 0, each.values, style["color"], linewidth=thickness, label=each.label
                )
                self.key(each.label, **style)
            else:
                self.line(each.values, at, each.label, **style)
            if each.lower is not None and each.upper is not None:
                colour = INK if bars else style["color"]
                self.axes.hlines(at, each.lower, each.upper, colour, linewidth=0.9)
        self.axes.set_ylim(len(labels) - 0.5, -0.5)
        if bars:
            self.level(0, upright=True, linestyle="-", linewidth=0.8)
        elif len(series) > 1:
            for row in range(1, len(labels)):
                self.level(row - 0.5, color=PALE, linestyle="-", linewidth=0.8)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Write at (x, y): inches from the top left corner, unless a `transform` is given."""
        if "transform" not in style:
            style["transform"], y = self.figure.dpi_scale_trans, self.figure.get_figheight() - y
        style.setdefault("va", "center")
        self.figure.text(x, y, text, family=fonts.families(text), **style)

    def png(self) -> bytes:
        self._lay_out()
        canvas, file = FigureCanvasAgg(self.figure), io.BytesIO()
        canvas.draw()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        pixels.convert("RGB").save(file, "png", compress_level=4)
        return file.getvalue()

    def _lay_out(self) -> None:
        title = fonts.wrap(self.title, INNER / BOLD, TITLE)
        note = fonts.wrap(self.note, INNER, TEXT, lines=4)
        legend, legend_lines = self._legend()
        top = MARGIN + LINE * (len(title) + len(note) + legend_lines) + 0.2
        bottom = 0.33 + LINE * bool(self.x_label)
        total = top + self.height + bottom
        self.figure.set_size_inches(WIDTH, round(total * DPI) / DPI)

        for index, line in enumerate(title):
            self.text(MARGIN, MARGIN + LINE * (index + 0.4), line, size=TITLE, weight="bold")
        for index, line in enumerate(note, len(title)):
            self.text(MARGIN, MARGIN + LINE * (index + 0.6), line, color=GREY)
        for x, row, lines, style in legend:
            y = MARGIN + LINE * (len(title) + len(note) + row + 0.9)
            sample = Line2D([x, x + 0.11, x + 0.22], [total - y] * 3, markevery=[1], **style)
            sample.set_transform(self.figure.dpi_scale_trans)
            self.figure.add_artist(sample)
            for index, line in enumerate(lines):
                self.text(x + 0.28, y + LINE * index, line)

        left = MARGIN + 0.1 + self._label_rows()
        right = WIDTH - 0.25
        self._tick(self.axes.xaxis, "x", right - left)
        self.axes.set_position(
            (left / WIDTH, bottom / total, (right - left) / WIDTH, self.height / total)
        )
        x_label = fonts.wrap(self.x_label, right - left, TEXT, lines=1)[0]
        self.text((left + right) / 2, total - 0.15, x_label, ha="center", color=GREY)

    def _legend(self) -> tuple[list[tuple[float, int, list[str], dict[str, Any]]], int]:
        """Each key's place, flowing like words, and the number of lines they take."""
        placed, x, row, next_row = [], MARGIN, 0, 0
        for label, style in self.keys:
            lines = fonts.wrap(label, INNER - 0.28, TEXT, lines=3)
            needed = INNER if lines[1:] else 0.28 + fonts.width(lines[0], TEXT)
            if x + needed > WIDTH - MARGIN:
                x, row = MARGIN, next_row
            placed.append((x, row, lines, style))
            x, next_row = x + needed + 0.15, row + len(lines)
        return placed, next_row

    def _label_rows(self) -> float:
        """Label the upright axis, and return the inches that takes."""
        if not self.row_labels:
            return max(fonts.width(label, TEXT) for label in self._tick(self.axes.yaxis, "y", 4))
        self.axes.set_yticks([])
        self.axes.spines.left.set_visible(False)
        self.axes.grid(axis="x", visible=not self.axes.images)
        size = min(TEXT, 72 * self.height / len(self.row_labels))
        beside = self.axes.get_yaxis_transform()
        for row, label in enumerate(self.row_labels):
            self.text(-0.02, row, label, ha="right", size=size, transform=beside)
        lines = "\n".join(self.row_labels).splitlines()
        return max((fonts.width(line, size) for line in lines), default=0)

    def _tick(self, axis: Axis, which: str, inches: float) -> list[str]:
        """As many round ticks as have room for their labels."""
        if self.axes.images:
            return []
        limits = self.axes.get_xlim() if which == "x" else self.axes.get_ylim()
        for bins in (6, 4, 3, 2):
            locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=which in self.whole)
            slack = 1e-9 * (limits[1] - limits[0])
            at = [
                v
                for v in locator.tick_values(*limits)
                if limits[0] - slack <= v <= limits[1] + slack
            ]
            labels = words.ticks(at, which in self.percent)
            if self.dates and which == "x":
                labels = [str(np.datetime64(round(day), "D")) for day in at]
            if sum(fonts.width(label, TEXT) + 0.15 for label in labels) < inches:
                break
        axis.set_ticks(at, labels)
        if which == "y":
            axis.grid()
        return labels
