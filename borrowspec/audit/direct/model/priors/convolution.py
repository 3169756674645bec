"""The integral of a function against a normal density, which both a link and a meta-analysis need."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import cleaned, log_size_function, log_sum
from borrowspec.audit.direct.integration.panels import around, both_ways, merged, nodes_between, nodes_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction, highest_near
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak, Points, Span
from borrowspec.distributions.families import NORMAL

NEARLY_NORMAL = 0.45
"""A log-concave likelihood that is narrower than this on the working scale is close to a normal one."""
NO_SPREAD = 1e-6
"""A heterogeneity below this share of a study's own width changes nothing."""
_AROUND_PRODUCT = both_ways([2.7, 6, 12])
_AROUND_KERNEL = both_ways([3, 8])
_AROUND_FUNCTION = both_ways([3, 9, 30])
_TOWARDS_PEAK = np.outer([-1, 1], 0.35 ** np.arange(1, 8)).ravel()
"""Edges around a peak that was searched for, as shares of the stretch that was searched."""
_log_standard_normal = log_size_function(NORMAL.density, dict(zip(NORMAL.parameters, (0.0, 1.0), strict=True)))


def log_normal(distance: Array, sd: Array) -> Array:
    """The log of the declared normal density, at a distance from its mean."""
    return _log_standard_normal(Points(distance / sd)) - np.log(sd)


@cache
def hermite_rule(order: int) -> tuple[Array, Array]:
    """Nodes, and log weights for an integrand that holds the normal factor itself."""
    nodes, weights = hermegauss(order)
    return nodes, np.log(weights) + nodes**2 / 2


def convolved_normal(log_function: ArrayFunction, peak: Peak, at: Array, sd: Array, order: int) -> Array:
    """Like `convolved`, by a Gauss-Hermite rule. Any order is exact for a function with a normal density's shape."""
    centre, width = peak
    distance, total = at - centre, np.hypot(width, sd)
    spread = width / total * sd
    # Each node is measured from both centres, since either factor may be too narrow for a difference to resolve.
    from_centre = distance * (width / total) ** 2
    from_at = -distance * (sd / total) ** 2
    nodes, log_weights = hermite_rule(order)
    terms = [
        log_function(centre + from_centre + spread * node) + log_normal(from_at + spread * node, sd) + log_weight
        for node, log_weight in zip(nodes, log_weights, strict=True)
    ]
    largest = np.maximum.reduce(terms)
    total_share = sum(np.exp(term - largest) for term in terms)
    return cleaned(largest + np.log(total_share * spread))


def _around_product(offset: Array, width: Array, sd: Array, effort: Effort) -> Array:
    """Edges around the peak that the integrand would have if the function were normal, as steps from `at`."""
    share = 1 / (1 + (width / sd) ** 2)
    return around((share * offset, np.sqrt(share) * width * effort(0.9, 1.0)), _AROUND_PRODUCT)


def convolved_nearly_normal(log_function: ArrayFunction, peak: Peak, at: Array, sd: Array, effort: Effort) -> Array:
    """Like `convolved`, with few panels, for a function whose log is close to a parabola."""
    at = at[..., None]
    steps, weights = nodes_of(_around_product(peak[0] - at, peak[1], sd, effort), effort(7, 9))
    effort.spend(2 * steps.size)
    return log_sum(cleaned(log_function(at + steps) + log_normal(steps, sd) + np.log(weights)), -1)


def _crowded(lows: Array, highs: Array, peak: Peak, order: int) -> tuple[Array, Array]:
    """Nodes and weights of the panels on the last axis, even in the log of the distance from a heavy-tailed peak."""
    centre, width = peak
    shares, weights = nodes_between(np.zeros(()), np.ones(()), order)
    growth = np.log((np.abs(highs - centre) + 3 * width) / (np.abs(lows - centre) + 3 * width))[..., None]
    growth = np.where(np.abs(growth) > 1e-9, growth, 1e-9)
    stretch = (highs - lows)[..., None] / np.expm1(growth)
    grown = np.expm1(growth * shares)
    shape = (*lows.shape[:-1], lows.shape[-1] * order)
    return (lows[..., None] + stretch * grown).reshape(shape), (stretch * growth * weights * (1 + grown)).reshape(shape)


def convolved(
    log_function: ArrayFunction,
    peaks: Sequence[Peak],
    at: Array,
    sd: Array,
    effort: Effort,
    span: Span = LINE,
    is_fixed: bool = True,
    seek: bool = False,
) -> Array:
    """The log of the integral, over `span`, of a function times the normal density with mean `at` and this sd.

    Unless the function `is_fixed`, it varies along the axes of the result, and takes the nodes on one more.
    With `seek`, the peak of the integrand is searched for, and not only inferred from the function's `peaks`.
    """
    centre, width = peaks[0]
    offset, width, sd, at = (part[..., None] for part in np.broadcast_arrays(centre - at, width, sd, at))
    cuts = [sd * _AROUND_KERNEL]
    for other_centre, other_width in peaks:
        peak = np.asarray(other_centre)[..., None] - at, np.asarray(other_width)[..., None]
        cuts += [_around_product(*peak, sd, effort), around(peak, _AROUND_FUNCTION)]
    if seek:
        top = highest_near(lambda steps: log_function(at + steps) + log_normal(steps, sd), offset / 2, offset / 2, 6)
        cuts.append(around((top, offset), _TOWARDS_PEAK))
    edges = merged(*cuts)
    if any(span.bounded):
        edges = np.clip(edges, np.asarray(span.lower)[..., None] - at, np.asarray(span.upper)[..., None] - at)

    def over_panels(lows: Array, highs: Array, offset: Array, width: Array, sd: Array, at: Array) -> Array:
        steps, weights = _crowded(lows, highs, (offset, width), effort(7, 9))
        effort.spend(2 * steps.size)
        return log_sum(cleaned(log_function(at + steps) + log_normal(steps, sd) + np.log(weights)), -1)

    lows, highs = edges[..., :-1], edges[..., 1:]
    panels = lows, highs, offset, width, sd, at
    if not (is_fixed and any(span.bounded)):
        return over_panels(*panels)
    # Bounds leave most panels empty, and a fixed function can be asked on the others alone.
    is_used = lows < highs
    sums = np.full(lows.shape, -np.inf)
    sums[is_used] = over_panels(*(part[is_used][:, None] for part in np.broadcast_arrays(*panels)))
    return log_sum(sums, -1)


def far_and_wide(peak: Peak, effort: Effort) -> Array:
    """Knots for a spline: close together at the centre, and out to a million widths."""
    return around(peak, np.sinh(1.5 * np.sinh(np.linspace(-1, 1, effort(191, 271)) * effort(3.0, 3.2))))
