"""Where the nodes go for one value of the treatment coefficient: maps from the standard normal to the coefficients.

A poor map costs nodes, and does not change what the rule converges to.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri, wrightomega

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.regression.fit import NormalFit
from borrowspec.inference.regression.joint import JointDensity
from borrowspec.inference.regression.rule import COPIES

_SCORES = np.linspace(-6.5, 6.5, 833)
"""The normal scores between which a map is linear."""
_STEP = _SCORES[1] - _SCORES[0]
_PROFILE = np.sinh(np.linspace(-18.3, 18.3, 62))
"""Where the integrand is looked at along an axis."""
_EDGES = np.sinh(np.linspace(-18.3, 18.3, 1801))
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_TEMPER, _GUARD = 0.92, 0.02
"""Each profile is flattened a little and given a faint heavy tail, so that no region is left without nodes."""


def _log_normal(scores: Array) -> Array:
    return np.asarray(-(scores**2 + np.log(2 * np.pi)).sum(0) / 2)


def _quantiles(log_profile: Array) -> Array:
    """The quantiles at _SCORES of the distribution whose log density at _PROFILE, less that at 0, is given."""
    # A parabola through the origin divided by its argument is a straight line, which interpolates exactly.
    logs = _TEMPER * _MIDDLES * np.interp(_MIDDLES, _PROFILE, np.fmax(log_profile, -1e30) / _PROFILE)
    masses = np.exp(logs - logs.max()) * np.diff(_EDGES)
    masses /= masses.sum()
    low, middle, high = np.interp([0.16, 0.5, 0.84], np.cumsum(masses), _EDGES[1:])
    guard = (1 + ((_MIDDLES - middle) / (high - low)) ** 2) ** -2 * np.diff(_EDGES)
    masses = (1 - _GUARD) * masses + _GUARD * guard / guard.sum()
    below, above = np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[-2::-1]
    scores = np.where(below < 0.5, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))
    return np.interp(_SCORES, scores, _EDGES[1:-1])


class _Map:
    """From normal scores to coefficients. Arrays are (coefficients, nodes)."""

    def __init__(self, centre: Array, axes: Array) -> None:
        self.centre, self.axes = centre[:, None], axes
        self.log_volume = np.linalg.slogdet(axes)[1]

    def along_axes(self, v: Array) -> Array:
        return np.asarray(np.linalg.inv(self.axes) @ (v - self.centre))


class _AxisMap(_Map):
    """Independent along its axes, each with its own profile."""

    def __init__(self, centre: Array, axes: Array, log_profiles: Sequence[Array]) -> None:
        super().__init__(centre, axes)
        self.starts = np.reshape([_quantiles(logs[:-1] - logs[-1]) for logs in log_profiles], (-1, len(_SCORES)))
        self.lengths = np.diff(self.starts, append=np.inf)
        self._log_slopes = np.log(self.lengths / _STEP)
        self._first = np.arange(len(centre))[:, None] * len(_SCORES)

    def _cells(self, scores: Array) -> tuple[Array, Array]:
        place = (scores - _SCORES[0]) / _STEP
        cell = place.astype(np.intp)
        return cell + self._first, place - cell

    def _log_density(self, scores: Array, cell: Array) -> Array:
        return np.asarray(_log_normal(scores) - self._log_slopes.take(cell).sum(0) - self.log_volume)

    def nodes(self, scores: Array) -> tuple[Array, Array]:
        """The points for these normal scores, and the map's log density there."""
        cell, place = self._cells(scores)
        along = self.starts.take(cell) + place * self.lengths.take(cell)
        return self.centre + self.axes @ along, self._log_density(scores, cell)

    def log_density(self, v: Array) -> Array:
        pairs = zip(self.along_axes(v), self.starts, strict=True)
        scores = np.array([np.interp(along, starts, _SCORES, np.nan, np.nan) for along, starts in pairs])
        logs = self._log_density(scores, self._cells(np.nan_to_num(scores))[0])
        return np.where(np.isfinite(logs), logs, -np.inf)


class _RadialMap(_Map):
    """The same in all directions, with a tail that falls as a power: it fills the cone that separation leaves open."""

    def _log_density(self, radius: Array, far: Array) -> Array:
        size = len(self.axes)
        log_slope = np.log(far / radius) * size + np.log1p(radius**2 * 1.5 / size)
        return np.asarray(-(radius**2 + size * np.log(2 * np.pi)) / 2 - log_slope - self.log_volume)

    def _far(self, radius: Array) -> Array:
        return np.asarray(radius * np.exp(0.75 * radius**2 / len(self.axes)))

    def nodes(self, scores: Array) -> tuple[Array, Array]:
        radius = np.linalg.norm(scores, axis=0)
        far = self._far(radius)
        return self.centre + self.axes @ (scores * far / radius), self._log_density(radius, far)

    def log_density(self, v: Array) -> Array:
        far = np.linalg.norm(self.along_axes(v), axis=0)
        rate = 1.5 / len(self.axes)
        return self._log_density(np.sqrt(wrightomega(np.log(rate * far**2)) / rate), far)


def _axes(fit: NormalFit) -> Array:
    """Each separating direction is an axis by itself: the least tilt would cut its long tail short."""
    free, size = fit.joint.separating, fit.joint.dimension
    basis = np.reshape([*free.values(), *(np.eye(size)[j] for j in range(size) if j not in free)], (size, size)).T
    axes = np.linalg.inv(np.linalg.cholesky(basis.T @ fit.precision @ basis)).T
    axes[: len(free), : len(free)] *= np.eye(len(free))
    return np.asarray(basis @ axes)


def prior_map(joint: JointDensity) -> _AxisMap:
    """The map that follows the priors alone."""
    centre = np.array([prior.transformed_hints.centre[0] for prior in joint.priors])
    width = np.array([prior.transformed_hints.width[0] for prior in joint.priors])
    profiles = joint.log_priors(centre[:, None] + width[:, None] * np.append(_PROFILE, 0))
    return _AxisMap(centre, np.diag(width), list(profiles))


class Placement:
    """The maps for one value of the treatment coefficient, from the normal fit there."""

    def __init__(self, fit: NormalFit) -> None:
        self.fit, self.joint = fit, fit.joint

    @cached_property
    def _fitted(self) -> _AxisMap:
        """The fit, with each axis reshaped to the integrand's profile along it."""
        fit, axes = self.fit, _axes(self.fit)
        profiles = []
        squares = (fit.design @ axes) ** 2
        for axis, square in zip(axes.T, squares.T, strict=True):
            others = np.maximum(squares.sum(1) - square, 0)
            line = fit.centre[:, None] + axis[:, None] * np.append(_PROFILE, 0)
            profiles.append(self.joint.log_joint(fit.effect, fit.centre, line, others))
        return _AxisMap(fit.centre, axes, profiles)

    @cached_property
    def _others(self) -> list[_AxisMap | _RadialMap]:
        return [_RadialMap(self.fit.centre, 1.5 * self.fit.root), prior_map(self.joint)]

    def log_sums(self, scores: Array, thorough: bool) -> Array:
        """For each copy of the rule, the log of the weighted integrand's sum over its nodes.

        If `thorough`, three maps share the integrand, each in proportion to its density.
        """
        maps = [self._fitted, *self._others] if thorough else [self._fitted]
        sums = []
        for placing in maps:
            v, log_density = placing.nodes(scores)
            for other in maps:
                if other is not placing:
                    log_density = np.logaddexp(log_density, other.log_density(v))
            logs = self.joint.log_joint(self.fit.effect, self.fit.centre, v) - log_density
            sums.append(np.where(np.isnan(logs), -np.inf, logs).reshape(COPIES, -1))
        return log_total(np.hstack(sums))
