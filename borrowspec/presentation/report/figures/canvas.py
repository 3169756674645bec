"""Panels, labels and legends, with fixed margins: a layout engine would draw every figure twice."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from borrowspec.spec.plan import Analysis, Parameter

WIDTH = 6.3
"""In inches, as are all lengths here: the text width of an A4 page."""
TEXT: dict[str, Any] = {"fontsize": 8.5, "parse_math": False}
INK, BLUE, GREY, PALE = "#111111", "#1f4e8c", "#707070", "#dbe4f0"
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.4)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_COLOURS = (BLUE, INK, "#b5541c", "#2e7d5b", GREY, "#7b4f9d")
STYLES: list[dict[str, Any]] = [
    {"linestyle": dashes, "color": colour, "linewidth": 1.3} for dashes, colour in zip(_DASHES, _COLOURS, strict=True)
]
"""Each has its own dashes, so that none needs its colour."""
_KINDS = {"binomial": "probability", "poisson": "rate", "logistic": "log odds ratio"}
_LEFT, _RIGHT, _GAP, _BELOW, _TITLE, _LEGEND_ROW = 0.68, 0.14, 0.55, 0.48, 0.26, 0.19


def fitted(text: str, width: int, lines: int = 1) -> str:
    return "\n".join(textwrap.wrap(text, width, max_lines=lines, placeholder="…")).removeprefix("…") or text[:width]


def glyph(name: str) -> str:
    """A name such as `theta` or `a0`, as the text prints it: a Greek letter, a subscript."""
    if numbered := re.fullmatch(r"([^\W\d_]+)_?([0-9]+)", name):
        return glyph(numbered[1]) + numbered[2].translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
    try:
        return unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}") if name.islower() else name
    except KeyError:
        return name


def with_unit(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def parameter_label(analysis: Analysis, brief: bool = False) -> str:
    parameter, key = analysis.parameter, analysis.arms[0].sampling.key
    kind = parameter.contrast or _KINDS.get(key, "log ratio" if parameter.is_log else "")
    words = kind.replace("_", " ").capitalize()
    words = words if brief or len(parameter.description or "") > 72 else parameter.description or words
    # Beside a unit, a short label has no room for the noun.
    words = "" if brief and parameter.unit else words
    return with_unit(f"{words}, {glyph(parameter.name)}" if words else glyph(parameter.name), parameter.unit)


def arm_label(key: str, parameter: Parameter) -> str:
    """Of one arm's own parameter, under the likelihood `key`."""
    noun = _KINDS.get(key, "mean").capitalize()
    return with_unit(noun, parameter.unit if key != "binomial" and parameter.contrast == "difference" else None)


def tick(value: float, _: int) -> str:
    return f"{value:.7g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def _legend_columns(labels: Sequence[str]) -> int:
    if sum(len(label) + 9 for label in labels) < 92:
        return max(len(labels), 1)
    rows = -(-len(labels) // max(1, 92 // (9 + max(map(len, labels)))))
    return -(-len(labels) // rows)


class Canvas:
    """`count` panels, row by row, under a legend with these labels."""

    def __init__(
        self,
        count: int,
        columns: int,
        height: float,
        legend: Sequence[str] = (),
        left: float = _LEFT,
        gap: float = _GAP,
        right: float = _RIGHT,
        titled: bool = True,
    ) -> None:
        self.labels = [fitted(label, 70) for label in legend]
        columns, rows = min(columns, count), -(-count // columns)
        top = _LEGEND_ROW * -(-len(self.labels) // _legend_columns(self.labels)) + 0.06
        title = _TITLE if count > 1 and titled else 0.08
        self.gap = gap
        self.columns, self.width = columns, (WIDTH - left - right - gap * (columns - 1)) / columns
        total = top + rows * (title + height + _BELOW)
        self.figure = Figure(figsize=(WIDTH, total))
        self.panels: list[Axes] = []
        for i in range(count):
            x = left + i % columns * (self.width + gap)
            y = total - top - (i // columns + 1) * (title + height + _BELOW) + _BELOW
            self.panels.append(self._panel((x / WIDTH, y / total, self.width / WIDTH, height / total)))

    def _panel(self, box: tuple[float, float, float, float]) -> Axes:
        axes = self.figure.add_axes(box)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=7.5, length=2.5, pad=2)
        for axis, bins in ((axes.xaxis, min(int(2.2 * self.width) + 1, 8)), (axes.yaxis, 5)):
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(tick))
        return axes

    def label(self, index: int, x: str, y: str = "", title: str = "") -> None:
        """The positions are fixed too, since matplotlib would measure every tick label to find them."""
        axes, room = self.panels[index], int(15.5 * (self.width + 0.4))
        height = axes.get_position().height * self.figure.get_figheight()
        axes.set_xlabel(fitted(x, room), **TEXT)
        axes.xaxis.set_label_coords(0.5, -0.22 / height)
        axes.set_ylabel(fitted(y, int(15.5 * (height + 0.5))), **TEXT)
        low, high = sorted(axes.get_ylim())
        longest = max(
            (len(tick(value, 0)) for value in axes.yaxis.get_majorticklocs() if low <= value <= high), default=1
        )
        offset = min(0.13 + 0.06 * longest, 0.5 if index % self.columns == 0 else self.gap - 0.2, 0.5)
        axes.yaxis.set_label_coords(-offset / self.width, 0.5)
        axes.set_title(fitted(title, room - 3) if len(self.panels) > 1 else "", y=1, pad=4, fontweight="bold", **TEXT)

    def finish(self, handles: Sequence[Artist] = ()) -> Figure:
        if self.labels:
            # The labels are set afterwards, since matplotlib drops one that starts with an underscore.
            legend = self.figure.legend(
                handles,
                ["-"] * len(handles),
                loc="upper center",
                ncols=_legend_columns(self.labels),
                frameon=False,
                fontsize=8.5,
                handlelength=2.8,
                columnspacing=1.4,
                borderaxespad=0,
                labelspacing=0.45,
            )
            for text, label in zip(legend.get_texts(), self.labels, strict=True):
                text.set(text=label, parse_math=False)
        return self.figure


def log_ticks(axes: Axes, low: float, high: float) -> None:
    """For an axis that is drawn in natural logarithms and read in the values themselves."""
    first, last = int(np.floor(low / np.log(10))), int(np.ceil(high / np.log(10)))
    most = int(1.2 * axes.get_position().width * WIDTH) + 3
    powers = np.arange(first, last + 1)
    options = [np.outer(10.0**powers, steps).ravel() for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3])]
    options += [10.0 ** powers[powers % stride == 0] for stride in (1, 2, 3, 5, 10, 20, 50, 100, 200)]
    inside = [values[(np.log(values) >= low) & (np.log(values) <= high)] for values in options]
    ticks = next((values for values in inside if len(values) <= most), inside[-1])
    if high - low < 1.2:
        ticks = np.asarray(MaxNLocator(most - 2, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high)))
    ticks = ticks[ticks > 0]
    axes.set_xticks(np.log(ticks), [tick(value, 0) for value in ticks])
    axes.set_xlim(low, high)
