"""The current effect behind a link: a historical effect plus an independent drift, on the working scale."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import as_corners, knots_of, knotted
from borrowspec.inference.likelihoods import LogLikelihood, MarginalLikelihood
from borrowspec.quadrature.adaptive import Integrand, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.transforms import SupportTransform


@dataclass(frozen=True)
class Drift:
    """What a link adds to the historical effect: a variable that is symmetric about zero."""

    log_density: Integrand
    """At the log of the distance from zero."""
    density: Density

    @property
    def width(self) -> Array:
        return self.density.hints.width


class LinkedDensity(Continuous):
    """The convolution of a historical effect and a drift."""

    def __init__(self, historical: Continuous, drift: Drift, scale: Scale, size: int, far: float = 1e6) -> None:
        """From `far` widths of the history outward, the tail of the sum is taken as the sum of the two tails."""
        self.historical, self.drift, self.far = historical, drift, far
        self.scale, self.size, self.transform = scale, size, SupportTransform.whole(scale)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        historical = self.historical.hints.sized(self.size)
        width = np.hypot(historical.width, np.minimum(self.drift.width, 30 * historical.width))
        return NodeHints.one(historical.centre, width, self.size) + historical + as_corners(self._knots)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Those of a sum of independent terms add up, and exist only if both terms' do."""
        if self.scale != IDENTITY:
            return super().moments
        mean, variance = (
            np.broadcast_to(first + second, self.size)
            for first, second in zip(self.historical.moments, self.drift.density.moments, strict=True)
        )
        return mean, variance

    def log_mgf(self, rate: float) -> Logs:
        total = self.historical.log_mgf(rate) + self.drift.density.log_mgf(rate)
        return Logs(np.broadcast_to(total.value, self.size), total.error)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self._interpolated(self.batch_rows(rows), v) if self.size == 1 else self.convolution(rows, v)

    @cached_property
    def _knots(self) -> Array:
        """A drift that can be very small leaves the history's edges and corners nearly as sharp as they were."""
        return knots_of(self.historical) if self.size == 1 else np.zeros(0)

    @cached_property
    def _interpolated(self) -> Integrand:
        plain = Interpolant(self.convolution, self.transformed_hints.centre, self.transformed_hints.width)
        return knotted(plain, self._knots)

    def convolution(self, rows: Array, z: Array) -> Logs:
        """The log density at z, integrated afresh."""
        shape = np.broadcast_shapes(rows.shape, z.shape)
        rows, z = flat(rows, shape), flat(z, shape)
        hints = self.historical.hints
        distance = np.abs(z - pick(hints.centre, rows))
        nearness = pick(hints.width, rows) / distance
        logs = Logs(np.zeros(len(z)), np.array(nearness))
        far = nearness < 1 / self.far
        if far.any():
            # So far out, one term alone has come all the way, and the sum's tail is the sum of the two tails.
            by_drift = self.drift.log_density(rows[far, None], np.log(distance[far, None]))
            by_history = self.historical.log_density(rows[far, None], z[far, None])
            total = stacked([by_drift, by_history]).total().reshape((-1,))
            logs.value[far], logs.error[far] = total.value, total.error + nearness[far]
        if not far.all():
            total = self._near(rows[~far], z[~far])
            logs.value[~far], logs.error[~far] = total.value, total.error
        return logs.reshape(shape)

    def _near(self, rows: Array, z: Array) -> Logs:
        """The convolution, cut at the historical centre and at z, where its factors peak, so either may be narrow."""
        lower, upper = (np.broadcast_to(pick(end, rows), z.shape) for end in self.historical.transform.working_ends)
        centre = np.broadcast_to(pick(self.historical.hints.centre, rows), z.shape)
        cuts = np.clip(np.sort([centre, z], 0), lower, upper)
        stretches = []
        for a, b in pairwise([lower, *cuts, upper]):
            logs = Logs(np.full(len(z), -np.inf), np.zeros(len(z)))
            some = np.flatnonzero(b > a)
            if len(some):
                logs = logs.replaced(some, self._between(rows[some], z[some], a[some], b[some]))
            stretches.append(logs)
        return stacked(stretches).total()

    def _between(self, rows: Array, z: Array, a: Array, b: Array) -> Logs:
        """The part of the convolution in which the historical effect lies between a and b.

        It is integrated in w: the log of the gap to the one finite end, or the log odds of the way from a to b.
        """
        is_finite = np.isfinite(b - a).all()
        widths = np.stack(
            [flat(pick(width, rows), z.shape) for width in (self.historical.hints.width, self.drift.width)], 1
        )
        hints = _hints_at_ends(widths, b - a if is_finite else None)
        others = self.historical.hints.others
        if others.centres.size:
            hints += _hints_between_ends(others[rows % len(others)], a, b)

        def integrand(index: Array, w: Array) -> Logs:
            if is_finite:
                gap = (b - a)[index] * expit(-np.abs(w))
                log_slope = np.log(gap) + np.log(expit(np.abs(w)))
                from_a = w < 0
            else:
                log_slope = np.minimum(w, 300)
                gap = np.exp(log_slope)
                from_a = np.isfinite(a[index])
            end = np.where(from_a, a[index], b[index])
            step = np.where(from_a, gap, -gap)
            # The end may be z itself, so it is subtracted first.
            distance = np.maximum(np.abs(z[index] - end - step), 1e-100 * widths[index, 1])
            historical = self.historical.log_density(rows[index], end + step)
            logs: Logs = historical + self.drift.log_density(rows[index], np.log(distance)) + log_slope
            return logs

        return integrate(integrand, hints, limits=(-280, 280)).total

    def likelihood_of_drift(self, log_likelihood: LogLikelihood) -> LogLikelihood:
        """The likelihood of the drift, with the historical effect integrated out."""
        historical, focus = self.historical, log_likelihood.focus

        def integral(rows: Array, drift: Array) -> Logs:
            def shifted(index: Array, z: Array) -> Logs:
                return log_likelihood.log(rows[index], z + drift[index])

            peak = log_likelihood.focus_of(rows).moved(-drift)
            return historical.expect_at(rows, shifted, peak, concave=log_likelihood.concave)

        hints = focus.moved(-historical.hints.centre, historical.hints.width**2).sized(log_likelihood.size)
        return MarginalLikelihood(integral, hints, log_likelihood.concave and historical.log_concave)

    def likelihood_of_history(self, log_likelihood: LogLikelihood) -> LogLikelihood:
        """The likelihood of the historical effect, with the drift integrated out."""
        # Two tails add up only if each curve has an area of 1, which a likelihood has not.
        spread = LinkedDensity(_LikelihoodCurve(log_likelihood), self.drift, IDENTITY, log_likelihood.size, far=np.inf)
        return MarginalLikelihood(spread.convolution, spread.transformed_hints, concave=False)


def _hints_at_ends(widths: Array, length: Array | None) -> NodeHints:
    """Peaks at each factor's width from either end, in the variable of `_between`. An endless range has no length."""
    size = len(widths)
    if length is None:
        return NodeHints.one(np.log(widths.min(1)), 1.5, size) + NodeHints(np.log(widths), np.ones_like(widths))
    depth = np.maximum(np.log(length[:, None] / widths), 0)
    return NodeHints.one(0.0, 2.0, size) + NodeHints(np.hstack([depth, -depth]), np.ones((size, 4)))


def _hints_between_ends(hints: NodeHints, a: Array, b: Array) -> NodeHints:
    """The peaks that lie between a and b, in the variable of `_between`."""
    below, above = hints.centres - a[:, None], b[:, None] - hints.centres
    from_a, from_b = np.log(below), np.log(above)
    centres = np.where(np.isfinite(below + above), from_a - from_b, np.minimum(from_a, from_b))
    return NodeHints(np.where(np.isfinite(centres), centres, np.nan), hints.widths / np.minimum(below, above))


class _LikelihoodCurve(Continuous):
    """A likelihood, to be convolved as if it were a density."""

    def __init__(self, log_likelihood: LogLikelihood) -> None:
        self.log_likelihood = log_likelihood
        self.scale, self.size, self.transform = IDENTITY, log_likelihood.size, SupportTransform.whole(IDENTITY)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self.log_likelihood.log(rows, v)

    @property
    def transformed_hints(self) -> NodeHints:
        return self.log_likelihood.focus
