"""Predictives under many normal priors at once, from one lattice of the parameter."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.likelihoods import Sample
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis

_SDS = 13
_LEVEL, _WIDEST = 1e15, 1e100
"""From the first sd on, a predictive falls as 1 / sd; or stays as it is, if there are no events or only events."""
_FAINTEST = -300.0
_POINTS_FOR_ONE, _MOST_POINTS = 60, 3000
"""About how many points one likelihood needs, and how many a lattice may have between the likelihoods."""
_AT_ONCE, _NODES_AT_ONCE = 30_000, 400
_HERMITE_ORDERS = ((1e-5, 1), (0.02, 3), (0.25, 6), (0.65, 9), (np.inf, 14))
"""For a normal density up to so many steps of a lattice wide, on which its other factor is resolved."""
WIDE = 1.35
"""From so many steps in its sd, a sum over the lattice integrates it."""

_Smoother = Callable[[Axis, Sample, Array, Array, Array], Array]


@cache
def _hermite(order: int) -> tuple[Array, Array]:
    nodes, weights = hermegauss(order)
    return nodes, weights / weights.sum()


def narrow_rules(steps: Array) -> list[tuple[Array, Array, Array]]:
    """For normal densities whose sds are so many steps: which take each Gauss-Hermite rule, its nodes and weights."""
    rules, least = [], -1.0
    for most, order in _HERMITE_ORDERS:
        chosen = np.flatnonzero((least < steps) & (steps <= min(most, WIDE)))
        if len(chosen):
            rules.append((chosen, *_hermite(order)))
        least = most
    return rules


def bells(z: Array, centres: Array, sds: Array) -> Array:
    """As (centres, z): normal densities times sqrt(2 pi) sd."""
    # A matrix product is the quickest way to the distances. Taking them from the middle of z keeps their digits.
    middle = z[np.argmin(np.abs(z - centres[np.argmin(sds)]))] if len(z) and len(sds) else 0.0
    scales = np.sqrt(0.5) / sds
    logs = np.stack([scales, (middle - centres) * scales], 1) @ np.stack([z - middle, np.ones(len(z))])
    logs *= logs
    np.minimum(logs, -_FAINTEST, out=logs)
    return np.asarray(np.exp(np.negative(logs, out=logs), out=logs))


def _lattice_for(focus: NodeHints, mean: Array, sd: Array) -> Axis:
    """Of the parameter: it resolves these likelihoods, and reaches as far as these normal priors do."""
    centres, widths = focus.centre, np.minimum(focus.width, 0.7)
    middle = (centres.min() + centres.max()) / 2
    width = max(centres.max() - middle, 5 * widths.min())
    step = min(float(np.min(0.45 * widths / np.hypot(width, np.abs(centres - middle) + 2 * widths))), 0.1)
    reach = np.fmax.reduce(np.minimum(np.abs(mean - middle) + _SDS * sd, _SDS * _WIDEST), initial=20 * width)
    return Axis.between(middle, width, step, middle - reach, middle + reach)


def _on_lattices(likelihood: Sample, mean: Array, sd: Array, smoothed: _Smoother) -> Array:
    """Rows share one lattice, unless their likelihoods are so narrow and far apart that one for each is shorter."""
    rows = np.arange(likelihood.size)[:, None]
    axis = _lattice_for(likelihood.focus, mean, sd)
    if 2 / axis.step <= min(_POINTS_FOR_ONE * len(rows), _MOST_POINTS):
        return smoothed(axis, likelihood, rows, mean, sd)
    axes = [_lattice_for(likelihood.focus_of(row), mean, sd) for row in rows]
    return np.vstack([smoothed(own, likelihood, row[None], mean, sd) for own, row in zip(axes, rows, strict=True)])


def _by_hermite(likelihood: Sample, rows: Array, mean: Array, sd: Array, nodes: Array, weights: Array) -> Array:
    terms = likelihood.log(rows[..., None], (mean + sd * nodes[:, None])[None]).value
    top = np.maximum(terms.max(1), -1e300)
    terms -= top[:, None]
    return np.asarray(top + np.log(weights @ np.exp(terms, out=terms)))


def _quickly(axis: Axis, likelihood: Sample, rows: Array, mean: Array, sd: Array) -> Array:
    """As (rows, nodes): the log predictives under normal priors. Every row is evaluated at the same points."""
    logs = np.empty((len(rows), len(mean)))
    steps = sd / axis.spacing(mean)
    for narrow, nodes, weights in narrow_rules(steps):
        count = _AT_ONCE // (len(nodes) * len(rows)) + 1
        for start in range(0, len(narrow), count):
            some = narrow[start : start + count]
            logs[:, some] = _by_hermite(likelihood, rows, mean[some], sd[some], nodes, weights)
    z = axis.points
    heights = likelihood.log(rows, z[None]).value
    top = heights.max(1, keepdims=True)
    heights = np.exp(np.maximum(heights - top, _FAINTEST))
    masses = heights * axis.spacing(z) / np.sqrt(2 * np.pi)
    # Each part takes the points that its priors reach, and at which some likelihood is not nil.
    alive = np.flatnonzero(heights.max(0) > 1e-100)
    wide = np.flatnonzero(~(steps <= WIDE))
    wide = wide[np.argsort(sd[wide])]
    centres, sds, sums = mean[wide], sd[wide], np.empty((len(rows), len(wide)))
    firsts = np.maximum(np.searchsorted(z, centres - _SDS * sds), alive[0])
    lasts = np.minimum(np.searchsorted(z, centres + _SDS * sds), alive[-1] + 1)
    for start in range(0, len(wide), _NODES_AT_ONCE):
        part = slice(start, start + _NODES_AT_ONCE)
        near = slice(firsts[part].min(), lasts[part].max())
        sums[:, part] = masses[:, near] @ bells(z[near], centres[part], sds[part]).T
    logs[:, wide] = top + np.log(sums / sds)
    # A floor keeps every group's share of a node from underflowing, and with it what the other groups say there.
    return np.asarray(np.maximum(logs, top + _FAINTEST, out=logs))


def _carefully(axis: Axis, likelihood: Sample, rows: Array, mean: Array, sd: Array) -> Array:
    """The same from other points, twice as many, with none left out and in logs throughout."""
    axis = Axis.between(axis.centre + axis.step * axis.width / 5, axis.width, axis.step / 2, *axis.points[[0, -1]])
    z = axis.points
    logs = _by_hermite(likelihood, rows, mean, sd, *_hermite(32))
    log_masses = likelihood.log(rows, z[None]).value + np.log(axis.spacing(z) / np.sqrt(2 * np.pi))
    for node in np.flatnonzero(~(sd <= 1.1 * WIDE * axis.spacing(mean))):
        logs[:, node] = log_total(log_masses - 0.5 * ((z - mean[node]) / sd[node]) ** 2) - np.log(sd[node])
    return logs


def smoothed_quickly(likelihood: Sample, mean: Array, sd: Array) -> Array:
    """As (rows, priors): the log predictives. They have no error estimate: compare some with `smoothed_carefully`."""
    logs = _on_lattices(likelihood, mean, np.minimum(sd, _LEVEL), _quickly)
    if sd.max() > _LEVEL:
        logs -= likelihood.two_sided_rows[:, None] * np.log(np.clip(sd, _LEVEL, _WIDEST) / _LEVEL)
    return logs


def smoothed_carefully(likelihood: Sample, mean: Array, sd: Array) -> Array:
    """The same for a few priors."""
    return _on_lattices(likelihood, mean, np.minimum(sd, _WIDEST), _carefully)
