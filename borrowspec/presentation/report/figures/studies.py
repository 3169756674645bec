"""A meta-analysis: its studies, and their heterogeneity."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    NAME_WIDTH,
    PALE,
    Canvas,
    columns_for,
    tell_axis,
)
from borrowspec.presentation.report.figures.curves import POSTERIOR, PRIOR
from borrowspec.presentation.report.figures.densities import draw, legend_line
from borrowspec.presentation.report.figures.lettering import SIZE, height_of, wrapped
from borrowspec.presentation.report.figures.updates import overlay
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.results.priors import MetaAnalysisResult, StudyEstimate, StudyResult
from borrowspec.spec.tree import MetaAnalysis, row_names

_MAX_HEIGHT = 7.0
_SIZES = (SIZE, 7.5, 6.5, 5.5)
"""Of the type in which the studies are named."""
_NEW_STUDY = "New study"


def intervals_of(estimates: Iterable[StudyEstimate | None]) -> Array:
    """Rows of estimate, lower and upper, with NaN for what is not given."""
    rows = [(found.estimate, found.lower, found.upper) if found else (None, None, None) for found in estimates]
    return np.array(rows, float)


def prediction_of(result: MetaAnalysisResult) -> Array:
    """Its estimate, lower and upper. An end that is too far out for a float runs off the axis like any other."""
    (predictive,) = intervals_of([result.prediction])
    if result.prediction:
        predictive[1:] = np.where(np.isnan(predictive[1:]), [-np.inf, np.inf], predictive[1:])
    return np.asarray(predictive)


def _lines(result: MetaAnalysisResult) -> list[tuple[str, StudyResult | None]]:
    """The name and the row on each line of a forest plot. A stratum's heading has no row."""
    names = row_names(study.study for study in result.studies)
    rows: list[tuple[str, StudyResult]] = []
    for name, study in zip(names, result.studies, strict=True):
        rows.append((f"{name} (excluded)" if study.excluded else name, study))
    lines: list[tuple[str, StudyResult | None]] = [row for row in rows if row[1].stratum is None]
    for stratum in result.strata:
        if members := [row for row in rows if row[1].stratum == stratum]:
            lines += [(stratum, None), *members]
    return lines


def _names(names: list[str]) -> tuple[list[str], float]:
    """With their line breaks, in the largest size at which they fit a page. None are left if they fit in no size."""
    for size in _SIZES:
        broken = [wrapped(name, NAME_WIDTH, size) for name in names]
        if (len(names) + 2) * max(height_of(name, size) for name in broken) <= _MAX_HEIGHT:
            return broken, size
    return [], SIZE


def axis_limits(studies: Array, predictive: Array) -> tuple[float, float]:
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


def parameter_label(trial: Trial, arm: int) -> str:
    analysis = trial.analysis
    if analysis.parameter.contrast:
        return words.arm_label(analysis.arms[arm].sampling.likelihood, analysis.parameter)
    return words.told_label(analysis)


@quiet
def forest_figure(
    trial: Trial, arm: int, result: MetaAnalysisResult, quantity: str = "", told: Telling = AS_IT_IS
) -> Figure:
    """Each study alone and after shrinkage, then a new one. `quantity` labels the axis, if it is not the arm's."""
    lines = _lines(result)
    count = len(lines)
    predictive = prediction_of(result)
    observed = intervals_of(study.observed if study else None for _, study in lines)
    shrunken = intervals_of(study.shrunken if study else None for _, study in lines)
    limits = axis_limits(np.concatenate([observed, shrunken]), predictive)
    names, size = _names([name for name, _ in lines])
    headings = {row: wrapped(name, NAME_WIDTH) for row, (name, study) in enumerate(lines) if study is None}
    row_height = max([0.24, *(height_of(name, size) + 0.09 for name in names)])
    height = min(row_height * count + 0.48, _MAX_HEIGHT)
    legend = ["Study alone", "Shrinkage estimate", "Prediction for a new study"]
    canvas = Canvas(1, 1, height, legend)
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
    for row, name in [*(enumerate(names) if names else headings.items()), (last_row, _NEW_STUDY)]:
        canvas.name_row(axes, row, name, fontsize=size, **({"fontweight": "bold"} if row in headings else {}))
    axes.set(xlim=limits, ylim=(last_row + 0.8 + count / 100, -0.8), yticks=[])
    tell_axis(axes.xaxis, told)
    if told.ratio and limits[0] < 0 < limits[1]:
        canvas.mark(axes, 0, "no effect")
    canvas.label(0, quantity or parameter_label(trial, arm))
    return canvas.finish(marks)


def _heterogeneity_label(trial: Trial, analysis: MetaAnalysis) -> str:
    likelihood = analysis.likelihood
    if ratio := words.prior_telling(analysis, trial.analysis).ratio:
        return f"Between-study standard deviation of the log {ratio}"
    if likelihood.scale == IDENTITY:
        return words.with_unit("Between-study standard deviation", trial.analysis.parameter.unit)
    return f"Between-study standard deviation of the {words.working_name(likelihood)}"


@quiet
def heterogeneity_figure(trial: Trial, arm: ArmModel, node: MetaAnalytic) -> Figure | None:
    """The prior and the posterior of the between-study sd, in a panel for each stratum. None if all are fixed."""
    predictive = arm.evaluator.meta_analysis(node, arm.defined_constants)
    sds = {"": (predictive.prior_heterogeneity, predictive.heterogeneity)}
    if isinstance(predictive, MetaRegressionDensity) and node.strata:
        sds = {name: (predictive.prior_strata[name], predictive.strata[name]) for name in node.analysis.strata}
    uncertain = {name: pair for name, pair in sds.items() if pair[0].atoms[1].max(initial=0) != 1}
    if not uncertain:
        return None
    canvas = Canvas(len(uncertain), columns_for(len(uncertain)), 1.3, ["Prior", "Given the studies"])
    for index, (stratum, (prior, posterior)) in enumerate(uncertain.items()):
        curves, ruler, span = overlay(prior, [posterior])
        curves[0].shaded = True
        y_label = draw(canvas, index, curves, ruler, span)
        x_label = f"Between-study sd in {stratum}" if stratum else _heterogeneity_label(trial, node.analysis)
        canvas.label(index, x_label, y_label)
    return canvas.finish([legend_line(PRIOR), legend_line(POSTERIOR)])
