"""A meta-analysis: its studies, and their heterogeneity."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from borrowspec.expressions.arrays import quiet
from borrowspec.inference.arms import with_definitions
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.priors import meta_analyses_of
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    PALE,
    Canvas,
    arm_label,
    fitted,
    parameter_label,
)
from borrowspec.presentation.report.figures.curves import POSTERIOR, PRIOR, draw, key
from borrowspec.presentation.report.figures.updates import overlay
from borrowspec.results.serialise import Json

_ENDS = ("estimate", "lower", "upper")
_MAX_HEIGHT, _MAX_NAMED = 7.0, 60


def _pooled(trial: Trial, arm: int, index: int) -> MetaAnalyticDensity:
    derived = trial.derived[arm]
    return meta_analyses_of(derived.components, with_definitions(derived, trial.constants, 1))[index][1]


def _intervals(studies: list[Json], which: str) -> np.ndarray:
    """Rows of estimate, lower and upper, with NaN for what is not given."""
    return np.array([[(study[which] or {}).get(end) for end in _ENDS] for study in studies], float)


@quiet
def forest_figure(trial: Trial, arm: int, index: int, meta: Json) -> Figure:
    studies, level, parameter = meta["studies"], trial.level, trial.analysis.parameter
    predictive = Distribution(_pooled(trial, arm, index)).ppf([0.5, (1 - level) / 2, (1 + level) / 2])
    names = [fitted(str(study["study"]), 24) + " (excluded)" * bool(study["excluded"]) for study in studies]
    named = len(studies) <= _MAX_NAMED
    left = 0.25 + 0.064 * max(len(name) for name in ["New study", *(names if named else [])])
    height = min(0.24 * (len(studies) + 2), _MAX_HEIGHT)
    canvas = Canvas(1, 1, height, ["Study alone", "Shrinkage estimate", "Prediction for a new study"], left)
    axes, rows, size = canvas.panels[0], np.arange(len(studies)), min(16 * height / (len(studies) + 2), 4)
    observed, shrunken = _intervals(studies, "observed"), _intervals(studies, "shrunken")
    marks = [
        Line2D([], [], color=INK, marker="s", markerfacecolor="white", markersize=size, linewidth=0.8),
        Line2D([], [], color=BLUE, marker="o", markersize=size, linewidth=1.5 if named else 0.8),
        Line2D([], [], color=BLUE, marker="D", markersize=6, linewidth=2.5),
    ]
    last = np.array([len(studies) + 0.3 + len(studies) / 100])
    series = (observed, rows - 0.17), (shrunken, rows + 0.17), (predictive[None], last)
    seen = np.concatenate([observed.ravel(), shrunken.ravel()])
    low, high = np.nanmin(seen), np.nanmax(seen)
    # A predictive with very heavy tails runs off the axis, so that the studies stay legible.
    low, high = np.clip(predictive[1], 2 * low - high, low), np.clip(predictive[2], high, 2 * high - low)
    low, high = low - 0.04 * (high - low), high + 0.04 * (high - low)
    for mark, (values, y) in zip(marks, series, strict=True):
        starts, ends = np.clip(values[:, 1:], low, high).T
        axes.hlines(y, starts, ends, colors=mark.get_color(), linewidths=mark.get_linewidth())
        (points,) = axes.plot(values[:, 0], y)
        points.update_from(mark)
        points.set(linestyle="", transform=axes.transData)
    axes.axvspan(*np.clip(predictive[1:], low, high), color=PALE, alpha=0.6, linewidth=0, zorder=0)
    axes.axvline(predictive[0], color=GREY, linewidth=0.6, zorder=1)
    where: dict[str, Any] = {
        "transform": axes.get_yaxis_transform(),
        "ha": "right",
        "va": "center",
        "parse_math": False,
    }
    for row, name in [*zip(rows, names if named else [], strict=False), (last[0], "New study")]:
        axes.text(-0.015, float(row), name, fontsize=min(8.5, 60 * height / len(studies)) if named else 8.5, **where)
    axes.set(xlim=(low, high), ylim=(last[0] + 0.8 + len(studies) / 100, -0.8), yticks=[])
    own = trial.arms[arm].sampling.key
    canvas.label(0, arm_label(own, parameter) if len(trial.arms) == 2 else parameter_label(trial.analysis))
    return canvas.finish(marks)


@quiet
def heterogeneity_figure(trial: Trial, arm: int, index: int) -> Figure | None:
    """None if the heterogeneity is fixed."""
    pooled = _pooled(trial, arm, index)
    if pooled.prior_heterogeneity.atoms[1].max(initial=0) == 1:
        return None
    curves, ruler, span = overlay(pooled.prior_heterogeneity, [pooled.heterogeneity])
    curves[0].shaded = True
    canvas = Canvas(1, 1, 1.3, ["Prior", "Given the studies"])
    y = draw(canvas.panels[0], curves, ruler, span)
    unit = trial.analysis.parameter.unit
    scale = {"identity": f" ({unit})" if unit else "", "log": " of the log rate", "logit": " of the log odds"}
    canvas.label(0, f"Between-study standard deviation{scale[pooled.scale.name]}", y)
    return canvas.finish([key(PRIOR), key(POSTERIOR)])
