"""The posterior at an interim look, with borrowing and without."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from borrowspec.expressions.environment import quiet
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import DASHED, GREY, RUST, Canvas, Style
from borrowspec.presentation.report.figures.curves import POSTERIOR, contrast_ruler, curve_of, hull, part_spans
from borrowspec.presentation.report.figures.densities import draw, legend_line

_WITHOUT: Style = {"color": RUST, "linestyle": DASHED, "linewidth": 1.3}
_BOUND: Style = {"color": GREY, "linestyle": "-", "linewidth": 0.8}
_HEIGHT = 1.5
_POINTS = 121


@quiet
def posterior_figure(trial: Trial, posterior: Density, without: Density | None, bounds: Sequence[float]) -> Figure:
    """`without` is the posterior without borrowing. A line marks each of the `bounds`, on the working scale."""
    ruler = contrast_ruler(trial)
    legend = {"Posterior": POSTERIOR}
    curves = [curve_of(posterior, POSTERIOR, shaded=True)]
    spans = part_spans(posterior)
    if without is not None:
        legend["Without borrowing"] = _WITHOUT
        curves.append(curve_of(without, _WITHOUT))
        spans += part_spans(without)
    marks = [z for z in bounds if np.isfinite(z)]
    if marks:
        legend["Bound in a criterion"] = _BOUND
    canvas = Canvas(1, 1, _HEIGHT, list(legend))
    y_label = draw(canvas, 0, curves, ruler, hull([*spans, *((z, z) for z in marks)]), _POINTS)
    for z in marks:
        canvas.panels[0].axvline(ruler.place(z), **_BOUND)
    canvas.label(0, words.told_label(trial.analysis), y_label)
    return canvas.finish([legend_line(style) for style in legend.values()])
