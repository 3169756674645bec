"""A meta-regression: the studies against each covariate, with the fitted mean and the new study."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.analysis.summaries import summary_probabilities
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.figures.canvas import BLUE, GREY, INK, PALE, RUST, Canvas, tell_axis
from borrowspec.presentation.report.figures.studies import axis_limits, intervals_of, prediction_of
from borrowspec.presentation.words import label, prior_telling
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.priors import MetaAnalysisResult
from borrowspec.spec.covariates import by_column, setting_at
from borrowspec.spec.tree import Setting

_POINTS = 17
_BEYOND = 0.25
"""A panel grows by up to this share to hold the band of the mean."""
_SPREAD = 0.3
"""The rows of one level stand side by side, within so much of the distance between levels."""
_STUDY = Line2D([], [], color=INK, marker="s", markerfacecolor="white", markersize=3.5, linewidth=0.6)
_MEAN = Line2D([], [], color=BLUE, linewidth=1.5)
_NEW = Line2D([], [], color=RUST, marker="D", markersize=5, linewidth=2)


def _fitted(predictive: MetaRegressionDensity, settings: Sequence[Setting], trial: Trial) -> Array:
    """Rows of the mean's median and interval on the parameter's scale, with NaN for what cannot be computed."""
    numbers = [{name: trial.value(value) for name, value in setting.covariates.items()} for setting in settings]
    return np.asarray(to_natural(predictive.scale, predictive.line(numbers, summary_probabilities(trial.level))))


def _upright(axes: Axes, x: Array, intervals: Array, mark: Line2D) -> None:
    """Estimates with their intervals, which stop at the edge of the panel."""
    starts, ends = np.clip(intervals[:, 1:], *axes.get_ylim()).T
    color = GREY if mark is _STUDY else mark.get_color()
    axes.vlines(x, starts, ends, colors=color, linewidths=mark.get_linewidth(), zorder=2)
    (points,) = axes.plot(x, intervals[:, 0])
    points.update_from(mark)
    points.set(linestyle="", transform=axes.transData, zorder=3)


def _side_by_side(places: Array) -> Array:
    """Each row a little to the left of its level's place, and apart from the others there."""
    spread = places.astype(float)
    for place in np.unique(places):
        here = places == place
        spread[here] -= np.linspace(_SPREAD, 0, here.sum(), endpoint=False) + 0.05
    return spread


def _draw_factor(axes: Axes, means: Array) -> None:
    for place, (median, lower, upper) in enumerate(means):
        ends = [place - _SPREAD - 0.1, place + 0.2]
        axes.fill_between(ends, lower, upper, color=PALE, linewidth=0, zorder=0)
        axes.plot(ends, [median, median], color=BLUE, linewidth=_MEAN.get_linewidth(), zorder=1)


@quiet
def regression_figure(
    arm: ArmModel, node: MetaAnalytic, result: MetaAnalysisResult, trial: Trial, quantity: str
) -> Figure | None:
    """A panel for each covariate, with the others at the new study's values. None without covariates."""
    analysis = node.analysis
    if not analysis.levels:
        return None
    predictive = arm.evaluator.meta_analysis(node, arm.defined_constants)
    assert isinstance(predictive, MetaRegressionDensity)
    observed = intervals_of(study.observed for study in result.studies if study.excluded is None)
    prediction = prediction_of(result)
    current = by_column(analysis, analysis.current)
    rows = [*(by_column(analysis, row.setting) for row in analysis.included), current]
    legend = ["Study alone", "Fitted mean", "Prediction for a new study"]
    canvas = Canvas(len(analysis.levels), 2, 2.0, legend)
    for index, (name, levels) in enumerate(analysis.levels.items()):
        axes = canvas.panels[index]
        x = np.array([levels.index(row[name]) if levels else trial.value(row[name]) for row in rows])
        grid = np.linspace(x.min(), x.max(), _POINTS)
        values = levels or [sp.Float(value) for value in grid]
        settings = [setting_at(analysis.levels, current | {name: value}) for value in values]
        means = _fitted(predictive, settings, trial)
        low, high = axis_limits(observed, prediction)
        # A level without a study may have a band of any width.
        room = _BEYOND * (high - low)
        axes.set_ylim(
            np.nanmin([low, *means[:, 1].clip(low - room)]), np.nanmax([high, *means[:, 2].clip(max=high + room)])
        )
        if levels:
            x = np.append(_side_by_side(x[:-1]), x[-1] + 0.1)
            _draw_factor(axes, means)
            canvas.name_levels(axes, [(place - 0.1, level) for place, level in enumerate(levels)])
        else:
            axes.fill_between(grid, means[:, 1], means[:, 2], color=PALE, linewidth=0, zorder=0)
            axes.plot(grid, means[:, 0], color=BLUE, linewidth=_MEAN.get_linewidth(), zorder=1)
        _upright(axes, x[-1:], prediction[None], _NEW)
        _upright(axes, x[:-1], observed, _STUDY)
        tell_axis(axes.yaxis, prior_telling(analysis, trial.analysis))
        canvas.label(index, label(name), quantity if canvas.starts_row(index) else "")
    return canvas.finish([_STUDY, _MEAN, _NEW])
