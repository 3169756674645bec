"""Each expert's judgements, on the distribution function that was fitted to them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.analysis.elicited import fitted_cdf, fitted_quantiles
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import IDENTITY
from borrowspec.presentation.report.figures.canvas import INK, STYLES, Canvas, Style, columns_for, log_ticks
from borrowspec.presentation.tables.elicited import ShownFit
from borrowspec.presentation.words import capital

_STATED: Style = {"linestyle": "", "marker": "o", "markersize": 4, "color": INK, "clip_on": False, "zorder": 3}
_LEFT_OUT: Style = _STATED | {"markerfacecolor": "white"}
_LONG_NAME = 20
_WIDE_RATIO = 200
"""Positive values that span more than this factor are drawn on a log axis."""


def _draw(axes: Axes, fit: ShownFit) -> None:
    body, judgements = fit.elicited.body, fit.result.judgements
    values, shares = np.array([(each.value, each.probability) for each in judgements]).T
    is_used = np.array([each.used for each in judgements])
    tails = fitted_quantiles(body, fit.trial, np.array([0.01, 0.99]))
    is_log = body.family.support != IDENTITY and values[-1] > _WIDE_RATIO * values[values > 0][0]
    places = np.log(values) if is_log else values
    first, last = places[np.isfinite(places)][[0, -1]]
    # A heavy tail must not squeeze the judgements into a corner.
    low, high = np.clip(np.log(tails) if is_log else tails, 2 * first - last, 2 * last - first)
    grid = np.linspace(np.fmin(low, first), np.fmax(high, last), 300)
    axes.plot(grid, fitted_cdf(body, fit.trial)(np.exp(grid) if is_log else grid), **STYLES[0])
    axes.plot(places[is_used], shares[is_used], **_STATED)
    axes.plot(places[~is_used], shares[~is_used], **_LEFT_OUT)
    axes.set(xlim=(grid[0], grid[-1]), ylim=(0, 1))
    if is_log or fit.told.ratio:
        log_ticks(axes, grid[0], grid[-1])


@quiet
def elicited_figure(fits: Sequence[ShownFit]) -> Figure:
    """A panel for each fit."""
    marks = {"Fitted": STYLES[0], "Stated": _STATED}
    if not all(each.used for fit in fits for each in fit.result.judgements):
        marks["Stated, and left out of the fit"] = _LEFT_OUT
    has_long_names = any(len(fit.short_name) > _LONG_NAME for fit in fits)
    canvas = Canvas(len(fits), 2 if has_long_names else columns_for(len(fits)), 1.4, list(marks))
    for index, fit in enumerate(fits):
        _draw(canvas.panels[index], fit)
        canvas.label(
            index,
            capital(fit.told.ratio or "value"),
            "Probability below" if canvas.starts_row(index) else "",
            fit.short_name,
        )
    return canvas.finish([Line2D([], [], **style) for style in marks.values()])
