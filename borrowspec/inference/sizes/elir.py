"""The expected local information ratio (ELIR), on the working scale.

It is the mean, under a density, of the curvature of its log over the information in one unit of size. The curvature of
a mixture is the mean of its components' curvatures less the variance of their slopes. A conjugate component's share of
the first term is its weight times its size, so only the rest is integrated.
"""

from dataclasses import dataclass
from functools import partial
from typing import TypeGuard

import numpy as np

from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.sizes.shape import DIFFERENCES, ROW, STENCIL, farthest, narrowest_width
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.quadrature.adaptive import FAR, NEAR, integrate
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.panels import NODES, WEIGHTS
from borrowspec.quadrature.transforms import SupportTransform
from borrowspec.results.serialise import number

ESS_ACCURACY = 1e-4
_STEP = 0.01
"""Of a finite difference, in local widths of the density."""
_LOG_OF_NOTHING = -1e290
_UNDERFLOW = 700.0
"""Further out on a log or logit scale, a curvature that falls with the information rounds to 0."""


@dataclass(frozen=True)
class _LocalShape:
    """A log density at some points, with its derivatives."""

    logs: Logs
    slope: Array
    curvature: Array
    """Minus the second derivative."""
    curvature_error: Array


def _local_shape(density: Density, z: Array) -> _LocalShape:
    """By formula for a family, and otherwise by finite differences."""
    if isinstance(density, FamilyDensity) and density.family.normalised:
        slope, curvature, error = np.broadcast_arrays(*density.derivatives(ROW, z), np.zeros_like(z))
        return _LocalShape(density.log_density(ROW, z), slope, curvature, error)
    step = _STEP * np.hypot(narrowest_width(density), z - density.hints.centre[0])
    points = z[..., None] + step[..., None] * STENCIL
    logs = density.log_density(ROW, points.reshape(-1, 1)).reshape(points.shape)
    at_z = logs.map(lambda values: values[..., len(STENCIL) // 2])
    slope, fine, coarse = np.moveaxis(np.nan_to_num(logs.value @ DIFFERENCES, posinf=0, neginf=0), -1, 0)
    # The fine rule's truncation error, judged from the coarse one's, and the rounding of the values.
    error = np.nan_to_num(np.abs(fine - coarse) / 30 + 1e-14 * np.abs(at_z.value), posinf=0)
    return _LocalShape(at_z, slope / step, fine / step**2, error / step**2)


def _is_conjugate(density: Density, likelihood: Likelihood) -> TypeGuard[FamilyDensity]:
    rule = likelihood.conjugate
    return rule is not None and isinstance(density, FamilyDensity) and density.family is rule.family


def log_information(likelihood: Likelihood, settings: Values, z: Array) -> Array:
    """Of one unit of size, at points on the working scale."""
    return np.asarray(evaluate(on_scale(log_of(likelihood.information), likelihood.scale), {**settings, V: z}))


def _weighted_curvature(density: Density, likelihood: Likelihood, z: Array) -> tuple[Logs, Array]:
    """The density times the part of its curvature that has no closed form, and the log density itself."""
    log_weights, parts = zip(*components(density), strict=True)
    shapes = [_local_shape(part, z) for part in parts]
    weighted = stacked([shape.logs + log_weight for shape, log_weight in zip(shapes, log_weights, strict=True)])
    logs = weighted.value
    is_present = logs > _LOG_OF_NOTHING
    is_conjugate = [_is_conjugate(part, likelihood) for part in parts]
    curvatures = np.where(is_conjugate, 0, np.stack([shape.curvature for shape in shapes], -1))
    errors = np.stack([shape.curvature_error for shape in shapes], -1)

    # Slopes are taken relative to that of the leading component, so that steep ones do not cancel.
    slopes = np.stack([shape.slope for shape in shapes], -1)
    leading = np.take_along_axis(slopes, np.argmax(logs, -1)[..., None], -1)
    slopes = np.where(is_present, slopes - leading, 0)
    shares = np.nan_to_num(np.exp(logs - log_total(logs, keepdims=True)))
    deviations = slopes - (shares * slopes).sum(-1, keepdims=True)

    terms = np.where(is_present, curvatures - deviations**2, 0)
    bounds = np.abs(terms) + np.where(is_present, errors, 0)
    return Logs(logs + np.log(bounds), errors / bounds + weighted.error, terms / bounds).total(), log_total(logs)


def _integrand(density: Density, likelihood: Likelihood, settings: Values, _: Array, z: Array) -> Logs:
    """That curvature over the information. It changes sign, so it is carried as a factor of a smooth bound on it."""
    curvature, log_density = _weighted_curvature(density, likelihood, z)
    log_ratio = curvature.value - log_information(likelihood, settings, z)
    at_centre = log_information(likelihood, settings, density.hints.centre[0])
    log_typical = log_density - 2 * np.log(density.hints.width[0]) - at_centre
    envelope = np.logaddexp(2 * log_ratio, 2 * log_typical) / 2
    share = np.nan_to_num(np.exp(log_ratio - envelope))
    return Logs(envelope, curvature.error * share, np.asarray(curvature.factor) * share)


def _conjugate_sizes(density: Density, likelihood: Likelihood) -> list[Array]:
    """The weight times the size of each conjugate component."""
    sizes = []
    for log_weight, part in components(density):
        if likelihood.conjugate and _is_conjugate(part, likelihood):
            sizes.append(np.exp(log_weight) * evaluate(likelihood.conjugate.size, part.parameters))
    return sizes


def _mass_beyond_underflow(density: Density, likelihood: Likelihood) -> float:
    """The mass at which the formula of a family's curvature has no digits left. Other curvatures carry their error."""
    mass = 0.0
    for log_weight, part in components(density):
        if isinstance(part, FamilyDensity) and not _is_conjugate(part, likelihood):
            below = part.tail(ROW, np.array([-_UNDERFLOW])).value
            above = part.tail(ROW, np.array([_UNDERFLOW]), upper=True).value
            mass += float(np.exp(log_weight[0]) * (below[0] + above[0]))
    return mass


def elir(density: Density, likelihood: Likelihood, settings: Values, has_light_tails: bool) -> float | None:
    """None if it diverges, or rests on too remote a tail. With `has_light_tails`, no tail is examined."""
    closed = _conjugate_sizes(density, likelihood)
    if len(closed) == len(components(density)) == 1:
        return number(closed[0])
    is_unbounded = density.scale == IDENTITY
    if not is_unbounded and _mass_beyond_underflow(density, likelihood) > ESS_ACCURACY:
        return None
    limit = np.inf if is_unbounded else farthest(density)
    _, overflow = SupportTransform.whole(density.scale).limits
    panels = integrate(
        partial(_integrand, density, likelihood, settings),
        density.hints,
        reach=NEAR if has_light_tails or is_unbounded else FAR,
        limits=(-limit, min(limit, overflow)),
        tolerance=1e-8,
        max_panels=200,
        keep=True,
    )
    total = panels.total
    # Nodes that do not hold all the mass have missed a peak.
    z, slope = panels.place(panels.panels, NODES)
    mass = (np.exp(density.log_density(ROW, z).value) * slope).sum(0) @ WEIGHTS
    if total.factor is None or not total.error[0] + abs(mass - 1) <= ESS_ACCURACY:
        return None
    return number(sum(closed) + np.exp(total.value) * total.factor)
