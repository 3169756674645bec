"""The expected local information ratio, on the working scale."""

from dataclasses import dataclass
from functools import partial
from typing import TypeGuard

import numpy as np

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import components
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.quadrature.adaptive import FAR, NEAR, NODES, WEIGHTS, integrate
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.transforms import SupportTransform
from borrowspec.results.serialise import number

ESS_ACCURACY = 1e-4
ROW = np.zeros(1, np.intp)
STENCIL = np.arange(-2.0, 3)
DIFFERENCES = np.array([[1, -8, 0, 8, -1], [1, -16, 30, -16, 1], [0, -12, 24, -12, 0]]).T / 12
"""From values at STENCIL to the slope, and to minus the second derivative by a fine and a coarse rule."""


@dataclass(frozen=True)
class _Local:
    logs: Logs
    slope: Array
    curvature: Array
    """Minus the second derivative of the log density."""
    doubt: Array
    """The error of that."""


def _local(part: Density, z: Array) -> _Local:
    if isinstance(part, FamilyDensity) and part.family.normalised:
        slope, curvature, doubt = np.broadcast_arrays(*part.derivatives(ROW, z), np.zeros_like(z))
        return _Local(part.log_density(ROW, z), slope, curvature, doubt)
    hints = part.hints
    step = 0.01 * np.hypot(np.nanmin(hints.widths[hints.widths > 0]), z - hints.centre[0])
    logs = part.log_density(ROW, (z[..., None] + step[..., None] * STENCIL).reshape(-1, 1)).reshape((*z.shape, 5))
    slope, fine, coarse = np.moveaxis(np.nan_to_num(logs.value @ DIFFERENCES, posinf=0, neginf=0), -1, 0)
    doubt = np.nan_to_num(np.abs(fine - coarse) / 30 + 1e-14 * np.abs(logs.value[..., 2]), posinf=0)
    return _Local(logs.map(lambda own: own[..., 2]), slope / step, fine / step**2, doubt / step**2)


def farthest(density: Density) -> float:
    """How far out on the working scale a tail is examined."""
    return float(np.clip(3e5 * density.hints.width[0], 1e3, 1e6))


def _is_conjugate(part: Density, rule: ConjugateRule) -> TypeGuard[FamilyDensity]:
    return isinstance(part, FamilyDensity) and part.family is rule.family


def _log_information(likelihood: Likelihood, z: Array) -> Array:
    return np.asarray(evaluate(on_scale(log_of(likelihood.information), likelihood.scale), {V: z}))


def _integrand(density: Density, likelihood: Likelihood, rule: ConjugateRule, _: Array, z: Array) -> Logs:
    """The curvature of the components without a closed form, less the variance of the components' slopes."""
    parts = components(density)
    each = [_local(part, z) for _, part in parts]
    weighted = stacked([own.logs + weight for own, (weight, _) in zip(each, parts, strict=True)])
    logs, slopes, doubts = (
        weighted.value,
        np.stack([own.slope for own in each], -1),
        np.stack([own.doubt for own in each], -1),
    )
    curvatures = np.where(
        [_is_conjugate(part, rule) for _, part in parts], 0, np.stack([own.curvature for own in each], -1)
    )
    present = logs > -1e290
    slopes = np.where(present, slopes - np.take_along_axis(slopes, np.argmax(logs, -1)[..., None], -1), 0)
    shares = np.nan_to_num(np.exp(logs - log_total(logs, keepdims=True)))
    terms = np.where(present, curvatures - (slopes - (shares * slopes).sum(-1, keepdims=True)) ** 2, 0)
    bounds = np.abs(terms) + np.where(present, doubts, 0)
    sizes = Logs(logs + np.log(bounds), doubts / bounds + weighted.error, terms / bounds).total()
    # The terms change sign, so they are carried as a factor of something smooth that bounds them.
    centre, width = density.hints.centre[0], density.hints.width[0]
    ratio = sizes.value - _log_information(likelihood, z)
    envelope = (
        np.logaddexp(2 * ratio, 2 * (log_total(logs) - 2 * np.log(width) - _log_information(likelihood, centre))) / 2
    )
    share = np.nan_to_num(np.exp(ratio - envelope))
    return Logs(envelope, sizes.error * share, np.asarray(sizes.factor) * share)


def elir(density: Density, likelihood: Likelihood, rule: ConjugateRule, light: bool) -> float | None:
    """None if it diverges, or rests on too remote a tail. `light` says that no tail can matter."""
    parts, scale = components(density), density.scale
    closed = [
        np.exp(weight) * evaluate(rule.size, part.parameters) for weight, part in parts if _is_conjugate(part, rule)
    ]
    if len(closed) == len(parts) == 1:
        return number(closed[0])
    limit = np.inf if scale == IDENTITY else farthest(density)
    panels = integrate(
        partial(_integrand, density, likelihood, rule),
        density.hints,
        reach=NEAR if light or scale == IDENTITY else FAR,
        limits=(-limit, min(limit, SupportTransform.whole(scale).limits[1])),
        tolerance=1e-8,
        max_panels=200,
        keep=True,
    )
    total, (z, slope) = panels.total, panels.place(panels.panels, NODES)
    # Nodes that do not hold all the mass have missed a peak.
    mass = (np.exp(density.log_density(ROW, z).value) * slope).sum(0) @ WEIGHTS
    if total.factor is None or not total.error[0] + abs(mass - 1) <= ESS_ACCURACY:
        return None
    return number(sum(closed) + np.exp(total.value) * total.factor)
