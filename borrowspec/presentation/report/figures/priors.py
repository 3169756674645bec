"""The prior and its components."""

from dataclasses import dataclass
from itertools import cycle

from matplotlib.figure import Figure

from borrowspec.expressions.arrays import quiet
from borrowspec.expressions.scales import LOG
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import STYLES, Canvas, arm_label, parameter_label
from borrowspec.presentation.report.figures.curves import (
    POSTERIOR,
    Curve,
    Ruler,
    Span,
    curve_of,
    draw,
    hull,
    key,
    part_spans,
)

MAX_COMPONENTS = 5
_ZOOM = 25
"""Components that differ in width by more than this get a second, closer panel."""


@dataclass(frozen=True)
class _Panel:
    title: str
    label: str
    curves: list[Curve]
    ruler: Ruler
    span: Span


def drawn_components(arm: ReducedArm) -> list[str]:
    """The innermost components, or the outermost, whichever are few enough to tell apart."""
    names = list(arm.groups)
    innermost = [name for name in names if not any(other.startswith(f"{name}/") for other in names)]
    outermost = [name for name in names if "/" not in name]
    return next((own for own in (innermost, outermost) if 1 < len(own) <= MAX_COMPONENTS), [])


def _panels(title: str, label: str, curves: list[Curve], ruler: Ruler, spans: list[Span]) -> list[_Panel]:
    whole = hull(spans)
    narrow = [span for span in spans if 0 < ruler.length(span) < ruler.length(whole) / _ZOOM]
    if not narrow:
        return [_Panel(title, label, curves, ruler, whole)]
    detail = hull(narrow) if ruler.length(hull(narrow)) < ruler.length(whole) / 4 else min(narrow, key=ruler.length)
    return [
        _Panel(title or "Whole range", label, curves, ruler, whole),
        _Panel(f"{title}, detail" if title else "Detail", label, curves, ruler, detail),
    ]


def contrast_ruler(trial: Trial) -> Ruler:
    return Ruler(trial.scale, logarithmic=trial.scale == LOG)


@quiet
def prior_figure(trial: Trial) -> Figure | None:
    parameter, styles = trial.analysis.parameter, cycle(STYLES[1:])
    panels, legend = [], {"Prior": POSTERIOR}
    for arm in trial.arms:
        if (prior := arm.prior) is None:
            continue
        name, curves = arm.derived.arm.name, [curve_of(prior.density, POSTERIOR, shaded=True)]
        for component in drawn_components(arm.derived):
            components = arm.derived.groups[component]
            style = legend.setdefault(f"{words.label(component)} × its weight", next(styles) | {"linewidth": 1.1})
            curves.append(curve_of(prior.component(components), style, float(prior.log_weight(components)[0])))
            curves[-1].atoms = curves[0].atoms[0][:0], curves[0].atoms[1][:0]
        label = arm_label(arm.sampling.key, parameter) if name else parameter_label(trial.analysis)
        title = f"{name.capitalize()} arm" if name else ""
        panels += _panels(title, label, curves, Ruler(arm.scale), part_spans(prior.density, 1e-4))
    if len(trial.arms) == 2 and trial.prior is not None:
        curve, label = curve_of(trial.prior, POSTERIOR, shaded=True), parameter_label(trial.analysis, brief=True)
        span = (max(curve.span[0], -1), min(curve.span[1], 1)) if trial.extent == (-1, 1) else curve.span
        panels.append(_Panel("Induced contrast", label, [curve], contrast_ruler(trial), span))
    if not panels:
        return None
    columns = 2 if len(panels) == 4 else 3
    canvas = Canvas(len(panels), columns, 1.5 if len(panels) < 3 else 1.3, list(legend) if len(legend) > 1 else ())
    for i, panel in enumerate(panels):
        y = draw(canvas.panels[i], panel.curves, panel.ruler, panel.span, 201 if len(panels) == 1 else 101)
        canvas.label(i, panel.label, y if i % canvas.columns == 0 or y != "Density" else "", panel.title)
    return canvas.finish([key(style) for style in legend.values()])
