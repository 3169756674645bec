"""From prior to posterior, for the parameter and for the hyperparameters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import sympy as sp
from matplotlib.figure import Figure

from borrowspec.analysis.hyperpriors import hyperprior, is_top_level
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.environment import quiet
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.nuisance.posteriors import at_medians
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import STYLES, Canvas, columns_for
from borrowspec.presentation.report.figures.curves import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    Curve,
    Ruler,
    Span,
    arm_ruler,
    contrast_ruler,
    curve_of,
    hull,
    likelihood_curve,
    part_curves,
    part_spans,
    ruler_for,
)
from borrowspec.presentation.report.figures.densities import draw, legend_line
from borrowspec.quadrature.transforms import to_working

MAX_PANELS = 12
_HEIGHT_ALONE = 1.5
_LIKELIHOOD_WIDTHS = 3.5
_POSTERIOR_STYLES = [style for style in STYLES if style["linestyle"] != PRIOR["linestyle"]]


def _update_curves(
    prior: Density | None, log_likelihood: LogLikelihood | None, posterior: Density, ruler: Ruler
) -> tuple[list[Curve], Span]:
    """The range holds the posterior and the likelihood, and any part of the prior that is not much wider."""
    curves = [curve_of(posterior, POSTERIOR, shaded=True)]
    spans = part_spans(posterior)
    if log_likelihood is not None and not log_likelihood.is_empty and np.isfinite(log_likelihood.focus.width[0]):
        curve = likelihood_curve(log_likelihood, ruler.scale)
        # With an empty cell a regression's likelihood never falls on one side.
        centre = log_likelihood.focus.centre[0]
        reach = _LIKELIHOOD_WIDTHS * log_likelihood.focus.width[0]
        spans.append((max(curve.span[0], centre - reach), min(curve.span[1], centre + reach)))
        curves.append(curve)
    if prior is not None:
        curves.append(curve_of(prior, PRIOR))
        room = ruler.length(hull(spans))
        spans += [span for span in part_spans(prior, least=0.05) if ruler.length(span) < 1.5 * room or not room]
    return curves, hull(spans)


def axis_label(trial: Trial, position: int | None, name: str) -> str:
    """For a figure of the arm at this position, or for None of the parameter, in the arm or group of this name."""
    if position is None:
        label = words.told_label(trial.analysis)
    else:
        label = words.arm_label(trial.arms[position].sampling.likelihood, trial.analysis.parameter)
    return f"{words.capital(words.label(name))}: {words.lowered(label)}" if name else label


def _arm_update(canvas: Canvas, index: int, trial: Trial, posterior: ArmPosterior, title: str, label: str = "") -> None:
    is_alone = len(canvas.panels) == 1
    arm = posterior.reduced.arm
    ruler = arm_ruler(trial, arm.sampling.scale)
    prior = None if posterior.prior.is_improper else posterior.prior.density
    curves, span = _update_curves(prior, at_medians(posterior).log_likelihood, posterior.density, ruler)
    y_label = draw(canvas, index, curves, ruler, span, 201 if is_alone else 101)
    if arm.name:
        quantity = words.arm_label(arm.sampling.likelihood, trial.analysis.parameter)
        x_label = f"{arm.name.capitalize()} {words.lowered(quantity)}"
    else:
        x_label = words.told_label(trial.analysis, brief=not is_alone)
    canvas.label(index, label or x_label, y_label if canvas.starts_row(index) else "", title)


def _contrast_update(canvas: Canvas, index: int, trial: Trial, posterior: Density, title: str, label: str = "") -> None:
    ruler = contrast_ruler(trial)
    curves, span = _update_curves(trial.prior, None, posterior, ruler)
    # Each point of a contrast is an integral, and a small panel needs few.
    y_label = draw(canvas, index, curves, ruler, span, 201 if len(canvas.panels) == 1 else 45)
    x_label = words.told_label(trial.analysis, brief=True)
    canvas.label(index, label or x_label, y_label if ruler.logarithmic or canvas.starts_row(index) else "", title)


@quiet
def update_figure(trial: Trial, scenarios: Mapping[str, Posteriors]) -> Figure | None:
    """Prior, likelihood and posterior in each of these scenarios that there is room for. None without any."""
    has_contrast = trial.analysis.parameter.contrast is not None
    per_scenario = len(trial.arms) + 1 if has_contrast else 1
    shown = dict(islice(scenarios.items(), MAX_PANELS // per_scenario))
    if not shown:
        return None
    legend = {"Prior": PRIOR, "Likelihood, scaled": LIKELIHOOD, "Posterior": POSTERIOR}
    if all(all(arm.prior.is_improper for arm in posteriors.arms) for posteriors in shown.values()):
        del legend["Prior"]
    count = len(shown) * per_scenario
    canvas = Canvas(count, columns_for(count), 1.5 if count < 3 else 1.2, list(legend))
    panels = iter(range(count))
    for name, posteriors in shown.items():
        title = words.label(name) if len(shown) > 1 else ""
        for posterior in posteriors.arms:
            _arm_update(canvas, next(panels), trial, posterior, title)
        if has_contrast:
            _contrast_update(canvas, next(panels), trial, posteriors.density, title)
    return canvas.finish([legend_line(style) for style in legend.values()])


def one_update(trial: Trial, posteriors: Posteriors, position: int | None, name: str) -> Figure:
    """One panel of `update_figure` by itself. For `position` and `name`, see `axis_label`."""
    label = axis_label(trial, position, name)
    if position is None and trial.analysis.parameter.contrast:
        legend = {"Posterior": POSTERIOR} if trial.prior is None else {"Prior": PRIOR, "Posterior": POSTERIOR}
        canvas = Canvas(1, 1, _HEIGHT_ALONE, list(legend))
        _contrast_update(canvas, 0, trial, posteriors.density, "", label)
    else:
        posterior = posteriors.arms[position or 0]
        legend = {} if posterior.prior.is_improper else {"Prior": PRIOR}
        legend |= {"Likelihood, scaled": LIKELIHOOD, "Posterior": POSTERIOR}
        canvas = Canvas(1, 1, _HEIGHT_ALONE, list(legend))
        _arm_update(canvas, 0, trial, posterior, "", label)
    return canvas.finish([legend_line(style) for style in legend.values()])


def several_posteriors(trial: Trial, posteriors: Mapping[str, Density], position: int | None, name: str) -> Figure:
    """The same quantity after each of a few sets of data, which are given by their words."""
    curves, ruler, span = overlay(None, list(posteriors.values()))
    if position is None and trial.analysis.parameter.contrast:
        ruler = contrast_ruler(trial)
    elif not ruler.logarithmic:
        ruler = arm_ruler(trial, ruler.scale)
    canvas = Canvas(1, 1, _HEIGHT_ALONE, list(posteriors))
    canvas.label(0, axis_label(trial, position, name), draw(canvas, 0, curves, ruler, span, 201))
    return canvas.finish([legend_line(curve.style) for curve in curves])


def overlay(prior: Density | None, posteriors: Sequence[Density]) -> tuple[list[Curve], Ruler, Span]:
    """The curves of some posteriors and then of their prior, with an axis and a range for them all."""
    drawn = [*zip(posteriors, _POSTERIOR_STYLES, strict=False), *([] if prior is None else [(prior, PRIOR)])]
    parts = [part for density, _ in drawn for part in part_curves(density)]
    return [curve_of(density, style) for density, style in drawn], *ruler_for(drawn[0][0].scale, parts)


def _used_hyperparameters(arm: ArmModel) -> list[sp.Symbol]:
    """Those that have a prior, and that some component uses."""
    reduced = arm.reduced
    return [symbol for symbol in reduced.hyperpriors if any(symbol in reduced.uses(c) for c in reduced.components)]


@dataclass(frozen=True)
class _HyperparameterPanel:
    symbol: sp.Symbol
    title: str
    prior: Density | None
    posteriors: list[Density]
    threshold: float | None


def _draw_hyperparameter(canvas: Canvas, index: int, panel: _HyperparameterPanel) -> tuple[str, str]:
    """Returns the labels of the two axes."""
    curves, ruler, span = overlay(panel.prior, panel.posteriors)
    if panel.threshold is not None:
        z = float(to_working(ruler.scale, np.float64(panel.threshold)))
        if np.isfinite(z):
            span = hull([span, (z, z)])
            canvas.mark(canvas.panels[index], float(ruler.place(z)), "threshold")
    x_label = words.glyph(panel.symbol.name)
    if ruler.logarithmic:
        x_label += ", on a log scale"
    return x_label, draw(canvas, index, curves, ruler, span)


def _arm_panels(trial: Trial, position: int, scenarios: Sequence[Posteriors]) -> Iterator[_HyperparameterPanel]:
    """For the hyperparameters of one arm's prior. One whose own prior uses a nuisance parameter has none drawn."""
    arm = trial.arms[position]
    posteriors = [scenario.arms[position] for scenario in scenarios]
    prior = trial.arm_priors[position] or next((posterior.prior for posterior in posteriors), None)
    name = arm.reduced.arm.name
    for symbol in _used_hyperparameters(arm) if prior else ():
        assert prior is not None
        is_drawn = is_top_level(prior, symbol) or not arm.reduced.shared_in_prior
        threshold = arm.reduced.arm.hyperparameters[symbol].threshold
        yield _HyperparameterPanel(
            symbol,
            f"{name.capitalize()} arm" if name else "",
            hyperprior(prior, symbol) if is_drawn else None,
            [posterior.hyperparameter(symbol) for posterior in posteriors],
            None if threshold is None else float(evaluate(threshold, prior.values)),
        )


def _nuisance_panels(trial: Trial, scenarios: Sequence[Posteriors]) -> Iterator[_HyperparameterPanel]:
    for symbol, declared in trial.analysis.nuisance.items():
        posteriors = [scenario.nuisance(symbol) for scenario in scenarios]
        threshold = None if declared.threshold is None else trial.value(declared.threshold)
        yield _HyperparameterPanel(symbol, "", trial.nuisance_priors[symbol], posteriors, threshold)


@quiet
def hyperparameter_figure(trial: Trial, scenarios: Mapping[str, Posteriors]) -> Figure | None:
    """Each hyperparameter's prior, and its posterior in the first few of these scenarios. None without any."""
    shown = dict(islice(scenarios.items(), len(_POSTERIOR_STYLES)))
    drawn = list(shown.values())
    candidates = chain(*(_arm_panels(trial, i, drawn) for i in range(len(trial.arms))), _nuisance_panels(trial, drawn))
    return _hyperparameters(candidates, [f"Posterior, {words.label(name)}" for name in shown])


@quiet
def shared_figure(trial: ProtocolTrial, scenario: str) -> Figure | None:
    """The same for the hyperparameters that groups share, in one scenario."""
    posterior, prior = trial.groups.posterior_of(scenario), trial.first.arms[0].prior
    panels = []
    for symbol in posterior.hyperparameters:
        declared = trial.first.analysis.arms[0].hyperparameters[symbol]
        if declared.prior:
            threshold = None if declared.threshold is None else trial.first.value(declared.threshold)
            before = hyperprior(prior, symbol) if prior else None
            panels.append(_HyperparameterPanel(symbol, "", before, [posterior.hyperparameter(symbol)], threshold))
    return _hyperparameters(panels, ["Posterior"])


def _hyperparameters(candidates: Iterable[_HyperparameterPanel], shown: list[str]) -> Figure | None:
    """As many of the panels as fit. `shown` has a label for each posterior in them."""
    panels = [panel for panel in islice(candidates, MAX_PANELS) if panel.prior or panel.posteriors]
    if not panels:
        return None
    legend = {"Prior": PRIOR} if any(panel.prior for panel in panels) else {}
    names = [*legend, *shown]
    canvas = Canvas(len(panels), columns_for(len(panels)), 1.5 if len(panels) < 3 else 1.3, names)
    for index, panel in enumerate(panels):
        canvas.label(index, *_draw_hyperparameter(canvas, index, panel), panel.title)
    return canvas.finish([legend_line(style) for style in (*legend.values(), *_POSTERIOR_STYLES[: len(shown)])])
