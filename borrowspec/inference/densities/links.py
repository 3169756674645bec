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
from borrowspec.quadrature.adaptive import Integrand, NodeHints, integrate
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.transforms import SupportTransform


@dataclass(frozen=True)
class Drift:
    log_density: Integrand
    """At the log of the distance from zero."""
    density: Density

    @property
    def width(self) -> Array:
        return self.density.hints.width


class LinkedDensity(Continuous):
    def __init__(self, historical: Continuous, drift: Drift, scale: Scale, size: int, far: float = 1e6) -> None:
        """From `far` widths of the history outward, the tail of the sum is taken as the sum of the two tails."""
        self.historical, self.drift, self.far = historical, drift, far
        self.scale, self.size, self.transform = scale, size, SupportTransform.whole(scale)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        inner = self.historical.hints.sized(self.size)
        return (
            NodeHints.one(
                inner.centre, np.hypot(inner.width, np.minimum(self.drift.width, 30 * inner.width)), self.size
            )
            + inner
            + as_corners(self._knots)
        )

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
        return self._remembered(self.batch_rows(rows), v) if self.size == 1 else self.convolution(rows, v)

    @cached_property
    def _knots(self) -> Array:
        """A drift that can be very small leaves the history's edges and corners nearly as sharp as they were."""
        return knots_of(self.historical) if self.size == 1 else np.zeros(0)

    @cached_property
    def _remembered(self) -> Integrand:
        plain = Interpolant(self.convolution, self.transformed_hints.centre, self.transformed_hints.width)
        return knotted(plain, self._knots)

    def convolution(self, rows: Array, z: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, z.shape)
        rows, z = flat(rows, shape), flat(z, shape)
        hints = self.historical.hints
        distance = np.abs(z - pick(hints.centre, rows))
        nearness = pick(hints.width, rows) / distance
        logs = Logs(np.zeros(len(z)), np.array(nearness))
        if (far := nearness < 1 / self.far).any():
            # So far out, one term alone has come all the way, and the sum's tail is the sum of the two tails.
            alone = (
                self.drift.log_density(rows[far, None], np.log(distance[far, None])),
                self.historical.log_density(rows[far, None], z[far, None]),
            )
            total = stacked(list(alone)).total().reshape((-1,))
            logs.value[far], logs.error[far] = total.value, total.error + nearness[far]
        if not far.all():
            total = self._near(rows[~far], z[~far])
            logs.value[~far], logs.error[~far] = total.value, total.error
        return logs.reshape(shape)

    def _near(self, rows: Array, z: Array) -> Logs:
        """Cut at the historical centre and at z itself, where the two factors peak, so that either may be narrow."""
        lower, upper = (np.broadcast_to(pick(end, rows), z.shape) for end in self.historical.transform.working_ends)
        cuts = np.clip(
            np.sort([np.broadcast_to(pick(self.historical.hints.centre, rows), z.shape), z], 0), lower, upper
        )
        ends = [lower, *cuts, upper]
        return stacked([self._between(rows, z, a, b) for a, b in pairwise(ends)]).total()

    def _between(self, rows: Array, z: Array, a: Array, b: Array) -> Logs:
        result, some = Logs(np.full(len(z), -np.inf), np.zeros(len(z))), np.flatnonzero(b > a)
        if not len(some):
            return result
        rows, z, a, b = rows[some], z[some], a[some], b[some]
        finite = np.isfinite(b - a).all()
        widths = np.stack(
            np.broadcast_arrays(pick(self.historical.hints.width, rows), pick(self.drift.width, rows), z)[:2], 1
        )
        if finite:
            depth = np.maximum(np.log((b - a)[:, None] / widths), 0)
            others = NodeHints(np.hstack([depth, -depth]), np.ones((len(z), 4)))
            hints = NodeHints.one(0.0, 2.0, len(z)) + others
        else:
            hints = NodeHints.one(np.log(widths.min(1)), 1.5, len(z)) + NodeHints(np.log(widths), np.ones_like(widths))

        if (others := self.historical.hints.others).centres.size:
            hints += _between_ends(others[rows % len(others)], a, b)

        def integrand(own: Array, w: Array) -> Logs:
            if finite:
                gap = (b - a)[own] * expit(-np.abs(w))
                from_a, log_slope = w < 0, np.log(gap) + np.log(expit(np.abs(w)))
            else:
                log_slope = np.minimum(w, 300)
                gap, from_a = np.exp(log_slope), np.isfinite(a[own])
            end, step = np.where(from_a, a[own], b[own]), np.where(from_a, gap, -gap)
            distance = np.maximum(np.abs(z[own] - end - step), 1e-100 * widths[own, 1])
            logs = self.historical.log_density(rows[own], end + step) + self.drift.log_density(
                rows[own], np.log(distance)
            )
            result: Logs = logs + log_slope
            return result

        total = integrate(integrand, hints, limits=(-280, 280)).total
        result.value[some], result.error[some] = total.value, total.error
        return result

    def likelihood_of_drift(self, log_likelihood: LogLikelihood) -> LogLikelihood:
        """The likelihood of the drift, with the historical effect integrated out."""
        historical, own, focus = self.historical, self.historical.hints, log_likelihood.focus

        def integral(rows: Array, drift: Array) -> Logs:
            seen = NodeHints.one(pick(focus.centre, rows) - drift, pick(focus.width, rows), len(rows))
            return historical.expect_at(
                rows, lambda i, z: log_likelihood.log(rows[i], z + drift[i]), seen, concave=log_likelihood.concave
            )

        hints = NodeHints.one(focus.centre - own.centre, np.hypot(focus.width, own.width), log_likelihood.size)
        return MarginalLikelihood(integral, hints, log_likelihood.concave and historical.log_concave)

    def likelihood_of_history(self, log_likelihood: LogLikelihood) -> LogLikelihood:
        """The likelihood of the historical effect, with the drift integrated out."""
        # Two tails add up only if each curve has an area of 1, which a likelihood has not.
        spread = LinkedDensity(_Curve(log_likelihood), self.drift, IDENTITY, log_likelihood.size, far=np.inf)
        return MarginalLikelihood(spread.convolution, spread.transformed_hints, False)


def _between_ends(hints: NodeHints, a: Array, b: Array) -> NodeHints:
    """Those between a and b, in the variable of `_between`: the log of the gap to a finite end, or the log odds."""
    below, above = hints.centres - a[:, None], b[:, None] - hints.centres
    from_a, from_b = np.log(below), np.log(above)
    centres = np.where(np.isfinite(below + above), from_a - from_b, np.minimum(from_a, from_b))
    return NodeHints(np.where(np.isfinite(centres), centres, np.nan), hints.widths / np.minimum(below, above))


class _Curve(Continuous):
    """A likelihood, to be convolved as if it were a density."""

    def __init__(self, log_likelihood: LogLikelihood) -> None:
        self.log_likelihood, self.scale, self.size, self.transform = (
            log_likelihood,
            IDENTITY,
            log_likelihood.size,
            SupportTransform.whole(IDENTITY),
        )

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self.log_likelihood.log(rows, v)

    @property
    def transformed_hints(self) -> NodeHints:
        return self.log_likelihood.focus
