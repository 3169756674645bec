"""From prior to posterior, for the parameter and for the hyperparameters."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from borrowspec.analysis.analyze import scenario_outcomes
from borrowspec.analysis.hyperpriors import hyperprior
from borrowspec.expressions.arrays import quiet
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import LOG
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import GREY, STYLES, Canvas, arm_label, glyph, parameter_label
from borrowspec.presentation.report.figures.curves import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    Curve,
    Ruler,
    Span,
    curve_of,
    draw,
    hull,
    key,
    likelihood_curve,
    part_spans,
)
from borrowspec.presentation.report.figures.priors import contrast_ruler
from borrowspec.quadrature.transforms import to_working

MAX_PANELS, MAX_ROWS, MAX_POSTERIORS = 12, 4, 5
_DECADES = 4
"""How far a logarithmic axis follows a tail towards zero."""
_PILED = 14
"""A span of the logarithm so long that, on a plain axis, the density would be one pole at zero."""
_POSTERIOR_STYLES = [style for style in STYLES if style["linestyle"] != PRIOR["linestyle"]]


def _outcomes(trial: Trial, names: Sequence[str] | None, most: int) -> dict[str, Posteriors]:
    outcomes = scenario_outcomes(trial)
    return {name: outcomes[name] for name in list(outcomes if names is None else names)[:most]}


def update_curves(
    prior: Density | None, log_likelihood: LogLikelihood | None, posterior: Density, ruler: Ruler
) -> tuple[list[Curve], Span]:
    """The range holds the posterior and the likelihood, and any part of the prior that is not much wider."""
    curves, spans = [curve_of(posterior, POSTERIOR, shaded=True)], part_spans(posterior)
    if log_likelihood is not None and not log_likelihood.is_empty and np.isfinite(log_likelihood.focus.width[0]):
        curves.append(likelihood_curve(log_likelihood, ruler.scale))
        # With an empty cell a logistic likelihood never falls on one side.
        centre, reach = log_likelihood.focus.centre[0], 3.5 * log_likelihood.focus.width[0]
        spans.append((max(curves[-1].span[0], centre - reach), min(curves[-1].span[1], centre + reach)))
    if prior is not None:
        curves.append(curve_of(prior, PRIOR))
        room = ruler.length(hull(spans))
        spans += [span for span in part_spans(prior, 0.05) if ruler.length(span) < 1.5 * room or not room]
    return curves, hull(spans)


@quiet
def update_figure(trial: Trial, names: Sequence[str] | None = None) -> Figure | None:
    parameter, two = trial.analysis.parameter, len(trial.arms) == 2
    if not (outcomes := _outcomes(trial, names, MAX_ROWS if two else MAX_PANELS)):
        return None
    count, several = len(outcomes) * (3 if two else 1), len(outcomes) > 1
    legend = {"Prior": PRIOR, "Likelihood, scaled": LIKELIHOOD, "Posterior": POSTERIOR}
    if all(arm.prior.is_improper for outcome in outcomes.values() for arm in outcome.arms):
        del legend["Prior"]
    canvas, i = Canvas(count, 2 if count == 4 else 3, 1.5 if count < 3 else 1.2, list(legend), titled=several), 0
    for name, outcome in outcomes.items():
        title = words.label(name) if several else ""
        for arm, posterior in zip(trial.arms, outcome.arms, strict=True):
            ruler = Ruler(arm.scale)
            prior = None if posterior.prior.is_improper else posterior.prior.density
            curves, span = update_curves(prior, posterior.log_likelihood, posterior.density, ruler)
            y = draw(canvas.panels[i], curves, ruler, span, 201 if count == 1 else 101)
            label = parameter_label(trial.analysis, brief=count > 1)
            if two:
                own = arm_label(arm.sampling.key, parameter)
                label = f"{arm.derived.arm.name.capitalize()} {own[0].lower()}{own[1:]}"
            canvas.label(i, label, "" if i % canvas.columns else y, title)
            i += 1
        if two:
            ruler = contrast_ruler(trial)
            curves, span = update_curves(trial.prior, None, outcome.density, ruler)
            y = draw(canvas.panels[i], curves, ruler, span, 61)
            canvas.label(i, parameter_label(trial.analysis, brief=True), y if ruler.logarithmic else "", title)
            i += 1
    return canvas.finish([key(style) for style in legend.values()])


def overlay(prior: Density | None, posteriors: Sequence[Density]) -> tuple[list[Curve], Ruler, Span]:
    """A positive quantity goes on a logarithmic axis if its curves lie too far apart, or too near zero, for another."""
    curves = [curve_of(own, style) for own, style in zip(posteriors, _POSTERIOR_STYLES, strict=False)]
    spans = [span for own in posteriors for span in part_spans(own)]
    scale = (prior or posteriors[0]).scale
    if prior is not None:
        curves.append(curve_of(prior, PRIOR))
        spans += part_spans(prior)
    low, high = hull(spans)
    lowest = min(span[1] for span in spans)
    piled = any(end - start > _PILED for start, end in spans)
    logarithmic = scale == LOG and np.isfinite(lowest) and (piled or high - lowest > np.log(30))
    if logarithmic:
        low = max(low, lowest - _DECADES * np.log(10))
    return curves, Ruler(scale, bool(logarithmic)), (low, high)


@quiet
def hyperparameter_figure(trial: Trial, names: Sequence[str] | None = None) -> Figure | None:
    outcomes = _outcomes(trial, names, MAX_POSTERIORS)
    shown = [
        (a, symbol)
        for a, arm in enumerate(trial.arms)
        for symbol in arm.derived.hyperpriors
        if any(symbol in arm.derived.uses(component) for component in arm.derived.components)
        and (outcomes or arm.prior)
    ][:MAX_PANELS]
    if not shown:
        return None
    labels = [f"Posterior, {words.label(name)}" for name in outcomes]
    canvas = Canvas(len(shown), 2 if len(shown) == 4 else 3, 1.5 if len(shown) < 3 else 1.3, ["Prior", *labels])
    for i, (a, symbol) in enumerate(shown):
        arm, posteriors = trial.arms[a], [outcome.arms[a] for outcome in outcomes.values()]
        prior = arm.prior or posteriors[0].prior
        curves, ruler, span = overlay(hyperprior(prior, symbol), [own.hyperparameter(symbol) for own in posteriors])
        label, axes = glyph(symbol.name) + ", on a log scale" * ruler.logarithmic, canvas.panels[i]
        if (threshold := arm.derived.arm.hyperparameters[symbol].threshold) is not None:
            z = float(to_working(ruler.scale, evaluate(threshold, prior.values)))
            span, x = hull([span, (z, z)]) if np.isfinite(z) else span, ruler.place(z)
            axes.axvline(x, color=GREY, linewidth=0.7)
            axes.text(x, 0.98, " threshold", transform=axes.get_xaxis_transform(), va="top", fontsize=7, color=GREY)
        y = draw(axes, curves, ruler, span)
        canvas.label(i, label, y, f"{arm.derived.arm.name.capitalize()} arm" if arm.derived.arm.name else "")
    return canvas.finish([key(style) for style in (PRIOR, *_POSTERIOR_STYLES[: len(labels)])])
