"""A meta-analysis: its studies, and their heterogeneity."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import BLUE, GREY, INK, PALE, Canvas, Style, fitted, margin_for
from borrowspec.presentation.report.figures.curves import POSTERIOR, PRIOR
from borrowspec.presentation.report.figures.densities import draw, legend_line
from borrowspec.presentation.report.figures.updates import overlay
from borrowspec.results.priors import MetaAnalysisResult, StudyEstimate, StudyResult

_MAX_HEIGHT = 7.0
_MAX_NAMED = 60
"""With more studies, there is no room for their names."""
_NEW_STUDY = "New study"


def _predictive(trial: Trial, arm: int, index: int) -> MetaAnalyticDensity:
    """The prediction for a new study, from the meta-analysis at this position in the arm's prior."""
    model = trial.arms[arm]
    return trial.evaluator.meta_analyses(model.reduced.components, model.defined_constants)[index][1]


def intervals_of(estimates: Iterable[StudyEstimate | None]) -> Array:
    """Rows of estimate, lower and upper, with NaN for what is not given."""
    rows = [(found.estimate, found.lower, found.upper) if found else (None, None, None) for found in estimates]
    return np.array(rows, float)


def _study_name(study: StudyResult) -> str:
    name = fitted(study.study, 24)
    return f"{name} (excluded)" if study.excluded else name


def _limits(studies: Array, predictive: Array) -> tuple[float, float]:
    """A prediction with very heavy tails runs off the axis, so that the studies stay legible."""
    first, last = np.nanmin(studies), np.nanmax(studies)
    low = np.fmin(np.maximum(predictive[1], 2 * first - last), first)
    high = np.fmax(np.minimum(predictive[2], 2 * last - first), last)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def draw_intervals(axes: Axes, intervals: Array, y: Array, mark: Line2D, limits: tuple[float, float]) -> None:
    starts, ends = np.clip(intervals[:, 1:], *limits).T
    axes.hlines(y, starts, ends, colors=mark.get_color(), linewidths=mark.get_linewidth())
    (points,) = axes.plot(intervals[:, 0], y)
    points.update_from(mark)
    points.set(linestyle="", transform=axes.transData)


def _forest_label(trial: Trial, arm: int) -> str:
    analysis = trial.analysis
    if analysis.parameter.contrast:
        return words.arm_label(analysis.arms[arm].sampling.likelihood, analysis.parameter)
    return words.parameter_label(analysis)


@quiet
def forest_figure(trial: Trial, arm: int, result: MetaAnalysisResult, quantity: str = "") -> Figure:
    """Each study alone and after shrinkage, then a new one. `quantity` labels the axis, if it is not the arm's."""
    studies = result.studies
    count = len(studies)
    (predictive,) = intervals_of([result.prediction])
    # An end that is too far out for a float runs off the axis like any other.
    if result.prediction:
        predictive[1:] = np.where(np.isnan(predictive[1:]), [-np.inf, np.inf], predictive[1:])
    observed = intervals_of(study.observed for study in studies)
    shrunken = intervals_of(study.shrunken for study in studies)
    limits = _limits(np.concatenate([observed, shrunken]), predictive)
    names = list(map(_study_name, studies)) if count <= _MAX_NAMED else []
    height = min(0.24 * (count + 2), _MAX_HEIGHT)
    legend = ["Study alone", "Shrinkage estimate", "Prediction for a new study"]
    canvas = Canvas(1, 1, height, legend, left=margin_for([_NEW_STUDY, *names]))
    axes = canvas.panels[0]
    marker_size = min(16 * height / (count + 2), 4)
    marks = [
        Line2D([], [], color=INK, marker="s", markerfacecolor="white", markersize=marker_size, linewidth=0.8),
        Line2D([], [], color=BLUE, marker="o", markersize=marker_size, linewidth=1.5 if names else 0.8),
        Line2D([], [], color=BLUE, marker="D", markersize=6, linewidth=2.5),
    ]
    last_row = count + 0.3 + count / 100
    draw_intervals(axes, observed, np.arange(count) - 0.17, marks[0], limits)
    draw_intervals(axes, shrunken, np.arange(count) + 0.17, marks[1], limits)
    draw_intervals(axes, predictive[None], np.array([last_row]), marks[2], limits)
    axes.axvspan(*np.clip(predictive[1:], *limits), color=PALE, alpha=0.6, linewidth=0, zorder=0)
    axes.axvline(predictive[0], color=GREY, linewidth=0.6, zorder=1)
    text: Style = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center", "parse_math": False}
    for row, name in [*enumerate(names), (last_row, _NEW_STUDY)]:
        axes.text(-0.015, row, name, fontsize=min(8.5, 60 * height / count) if names else 8.5, **text)
    axes.set(xlim=limits, ylim=(last_row + 0.8 + count / 100, -0.8), yticks=[])
    canvas.label(0, quantity or _forest_label(trial, arm))
    return canvas.finish(marks)


def _heterogeneity_label(trial: Trial, arm: int) -> str:
    likelihood = trial.analysis.arms[arm].sampling.likelihood
    if likelihood.scale == IDENTITY:
        return words.with_unit("Between-study standard deviation", trial.analysis.parameter.unit)
    return f"Between-study standard deviation of the {words.working_name(likelihood)}"


@quiet
def heterogeneity_figure(trial: Trial, arm: int, index: int) -> Figure | None:
    """The prior and the posterior of the between-study sd. None if that is fixed."""
    predictive = _predictive(trial, arm, index)
    _, masses = predictive.prior_heterogeneity.atoms
    if masses.max(initial=0) == 1:
        return None
    curves, ruler, span = overlay(predictive.prior_heterogeneity, [predictive.heterogeneity])
    curves[0].shaded = True
    canvas = Canvas(1, 1, 1.3, ["Prior", "Given the studies"])
    y_label = draw(canvas.panels[0], curves, ruler, span)
    canvas.label(0, _heterogeneity_label(trial, arm), y_label)
    return canvas.finish([legend_line(PRIOR), legend_line(POSTERIOR)])
