"""The prior and its components."""

from dataclasses import dataclass, replace
from itertools import cycle

from matplotlib.figure import Figure

from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import LOG
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import STYLES, Canvas, Style, columns_for
from borrowspec.presentation.report.figures.curves import (
    NO_ATOMS,
    POSTERIOR,
    Curve,
    Ruler,
    Span,
    arm_ruler,
    contrast_ruler,
    curve_of,
    hull,
    part_curves,
    ruler_for,
)
from borrowspec.presentation.report.figures.densities import draw, legend_line
from borrowspec.presentation.report.figures.updates import axis_label

MAX_COMPONENTS = 5
_ZOOM = 10
"""A component whose bulk is so many times shorter than the axis gets a second, closer panel."""


@dataclass(frozen=True)
class _PriorPanel:
    title: str
    label: str
    curves: list[Curve]
    ruler: Ruler
    span: Span
    points: int = 101
    """Of each curve, beside other panels. Each point of a contrast is an integral."""


def drawn_components(arm: ReducedArm) -> list[str]:
    """The innermost components, or the outermost, whichever are few enough to tell apart."""
    names = list(arm.by_name)
    innermost = [name for name in names if not any(other.startswith(f"{name}/") for other in names)]
    outermost = [name for name in names if "/" not in name]
    for level in (innermost, outermost):
        if 1 < len(level) <= MAX_COMPONENTS:
            return level
    return []


def _component_styles(arms: list[ArmModel]) -> dict[str, Style]:
    """By each drawn component's name in words. One that both arms have looks the same in each."""
    styles = {}
    available = cycle(STYLES[1:])
    for arm in arms:
        for name in drawn_components(arm.reduced):
            style = next(available) | {"linewidth": 1.1}
            if words.label(name) not in styles:
                styles[words.label(name)] = style
    return styles


def _narrow(ruler: Ruler, span: Span, parts: list[Curve]) -> list[Span]:
    """The spans of those parts whose shape cannot be seen on this axis."""
    return [part.span for part in parts if 0 < ruler.length(part.core) < ruler.length(span) / _ZOOM]


def _with_detail(panel: _PriorPanel, parts: list[Curve]) -> list[_PriorPanel]:
    """The panel, and a closer one if some of these parts are too narrow to be seen in it."""
    length = panel.ruler.length
    narrow = _narrow(panel.ruler, panel.span, parts)
    if not narrow:
        return [panel]
    detail = hull(narrow)
    if length(detail) >= length(panel.span) / 4:
        detail = min(narrow, key=length)
    if length(detail) >= length(panel.span) / 2:
        return [panel]
    return [
        replace(panel, title=panel.title or "Whole range"),
        replace(panel, title=f"{panel.title}, detail" if panel.title else "Detail", span=detail),
    ]


def _arm_panels(trial: Trial, arm: ArmModel, prior: ArmPrior, styles: dict[str, Style]) -> list[_PriorPanel]:
    curves = [curve_of(prior.density, POSTERIOR, shaded=True)]
    for name in drawn_components(arm.reduced):
        members = arm.reduced.by_name[name]
        curve = curve_of(prior.component(members), styles[words.label(name)], float(prior.log_weight(members)[0]))
        # The whole prior's stems already show a component's point masses.
        curves.append(replace(curve, atoms=NO_ATOMS))
    title = ""
    label = words.told_label(trial.analysis)
    if name := arm.reduced.arm.name:
        title = f"{name.capitalize()} arm"
        label = words.arm_label(arm.sampling.likelihood, trial.analysis.parameter)
    parts = part_curves(prior.density, least=1e-4)
    ruler, span = arm_ruler(trial, arm.scale), hull(part.span for part in parts)
    if arm.scale == LOG:
        # A rate's vague component squeezes its history against the left edge of a plain axis.
        ruler, span = ruler_for(arm.scale, parts, prefers_log=bool(_narrow(ruler, span, parts)))
    return _with_detail(_PriorPanel(title, label, curves, ruler, span), parts)


def _contrast_panel(trial: Trial, prior: Density) -> _PriorPanel:
    curve = curve_of(prior, POSTERIOR, shaded=True)
    low, high = curve.span
    if trial.extent == (-1, 1):
        low, high = max(low, -1), min(high, 1)
    label = words.told_label(trial.analysis, brief=True)
    return _PriorPanel("Induced contrast", label, [curve], contrast_ruler(trial), (low, high), points=61)


@quiet
def prior_figure(trial: Trial) -> Figure | None:
    """Each arm's prior, and the one that they induce. None if no prior is a distribution before the data."""
    priors = {arm: prior for arm, prior in zip(trial.arms, trial.arm_priors, strict=True) if prior}
    if not priors:
        return None
    styles = _component_styles(list(priors))
    panels = []
    for arm, prior in priors.items():
        panels += _arm_panels(trial, arm, prior, styles)
    if trial.analysis.parameter.contrast and trial.prior is not None:
        panels.append(_contrast_panel(trial, trial.prior))
    return _figure(panels, styles)


def one_prior(trial: Trial, position: int | None, name: str) -> Figure:
    """The part of `prior_figure` for one prior, which must exist. For `position` and `name`, see `axis_label`."""
    if position is None and trial.analysis.parameter.contrast:
        assert trial.prior is not None
        styles, panels = {}, [_contrast_panel(trial, trial.prior)]
    else:
        arm, prior = trial.arms[position or 0], trial.arm_priors[position or 0]
        assert prior is not None
        styles = _component_styles([arm])
        panels = _arm_panels(trial, arm, prior, styles)
    titled = zip(panels, ("Whole range", "Detail"), strict=False)
    label = axis_label(trial, position, name)
    return _figure([replace(panel, title=title, label=label) for panel, title in titled], styles)


def _figure(panels: list[_PriorPanel], styles: dict[str, Style]) -> Figure:
    legend = ["Prior", *(f"{name} × its weight" for name in styles)] if styles else []
    canvas = Canvas(len(panels), columns_for(len(panels)), 1.5 if len(panels) < 3 else 1.3, legend)
    for index, panel in enumerate(panels):
        y_label = draw(canvas, index, panel.curves, panel.ruler, panel.span, 201 if len(panels) == 1 else panel.points)
        if y_label == "Density" and not canvas.starts_row(index):
            y_label = ""
        canvas.label(index, panel.label, y_label, panel.title)
    return canvas.finish([legend_line(style) for style in (POSTERIOR, *styles.values())])
