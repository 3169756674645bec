"""The difference of two independent parameters on a common scale: their difference, ratio or odds ratio."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from borrowspec.distributions.families import NORMAL
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale, on_scale
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import NodeMixture, components
from borrowspec.quadrature.adaptive import NEAR, Integrand, NodeHints
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.transforms import to_natural, to_working


class Comparison:
    """Moves values from the arms' working scale to the scale on which they are subtracted, and back."""

    def __init__(self, working: Scale, common: Scale) -> None:
        self.working, self.common = working, common
        self.result = IDENTITY if common == IDENTITY else LOG

    def forward(self, z: Array) -> Any:
        return z if self.common == self.working else evaluate(on_scale(self.common.coordinate, self.working), {V: z})

    def log_slope(self, z: Array) -> Any:
        """Of `forward`."""
        return evaluate(self.working.log_slope, {V: z}) - evaluate(self.common.log_slope, {V: self.forward(z)})

    def shifted(self, z: Array, shift: Any) -> Any:
        """The working value that lies `shift` above z on the common scale; -inf or inf if there is none."""
        if self.common == self.working:
            return z + shift
        moved = to_working(self.working, to_natural(self.common, self.forward(z) + shift))
        if self.working == LOGIT:
            # Next to 1 the digits are in the distance from 1, so that is moved as well.
            value, gap = to_natural(LOGIT, z), to_natural(LOGIT, -z)
            step = shift if self.common == IDENTITY else value * np.expm1(shift)
            moved = np.where(gap - step < 0.1, -to_working(LOGIT, gap - step), moved)
        return np.where(shift == 0, z, moved)

    def hints(self, hints: NodeHints, shift: Any) -> NodeHints:
        """Where the features of one arm fall for the other, with the corners where the shift leaves the range."""
        low, centres, high = (self.shifted(hints.centres + side * hints.widths, shift) for side in (-1, 0, 1))
        moved = NodeHints(np.where(np.isfinite(centres), centres, np.nan), np.fmin(high - centres, centres - low))
        if self.common == self.working:
            return moved
        corners = self.shifted(np.array([[-np.inf, np.inf]]), shift)
        return moved + NodeHints(np.where(np.isfinite(corners), corners, np.nan), np.zeros_like(corners))


def _continuous_tail(density: Density, rows: Array, z: Array, upper: bool) -> Array:
    return np.asarray(density.tail(rows, z, upper).value - density.atom_tail(rows, z, upper))


class Contrast(Density):
    """Treatment minus control on the common scale. Row i compares `treatment_rows[i]` with `control_rows[i]`."""

    def __init__(self, treatment: Density, control: Density, common: Scale, pairs: tuple[Array, Array]) -> None:
        self.treatment, self.control, self.pairs = treatment, control, pairs
        self.comparison = Comparison(treatment.scale, common)
        self.scale, self.size = self.comparison.result, len(pairs[0])

    def _over_control(self, rows: Array, z: Array, function: Callable[[Array, Array, Array], Logs]) -> Logs:
        """The mean of function(the treatment's rows, its value, the control's value) where the contrast is z."""
        shape = np.broadcast_shapes(rows.shape, np.shape(z))
        z, (first, second) = flat(z, shape), (flat(pick(own, rows), shape) for own in self.pairs)
        hints = self.treatment.hints
        focus = self.comparison.hints(hints[self.treatment.batch_rows(first)].sized(len(z)), -z[:, None])

        def integrand(own: Array, control: Array) -> Logs:
            return function(first[own], self.comparison.shifted(control, z[own]), control)

        return self.control.expect_at(second, integrand, focus.beside()).reshape(shape)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        """The treatment's continuous part against the whole control, then its atoms against each part of that."""

        def continuous(own: Array, x: Array, _: Array) -> Logs:
            # Carried as a factor, it is integrated to an absolute error, which is all that a table's tails allow.
            probability = _continuous_tail(self.treatment, own, np.where(np.isnan(x), np.inf, x), upper)
            return Logs(np.zeros(probability.shape), 0.0, probability)

        total = self._over_control(rows, z, continuous)
        total.checked("the comparison of the arms")
        tail, (first, second) = np.asarray(total.factor), (pick(own, rows) for own in self.pairs)
        for position, mass in zip(*(part.T for part in self.treatment.atoms), strict=True):
            x = np.broadcast_to(self.comparison.shifted(pick(position, first), -z), tail.shape)
            own = np.broadcast_to(second, tail.shape)
            tail = tail + pick(mass, first) * _continuous_tail(
                self.control, own, np.where(np.isnan(x), -np.inf, x), not upper
            )
        return Probability(np.clip(tail + self.atom_tail(rows, z, upper), 0, 1), total.error + self.error)

    def log_density(self, rows: Array, z: Array) -> Logs:
        def density(own: Array, x: Array, _: Array) -> Logs:
            logs = self.treatment.log_density(own, np.where(np.isfinite(x), x, 0)) + -self.comparison.log_slope(x)
            return Logs(np.where(np.isfinite(x), logs.value, -np.inf), logs.error)

        terms = [self._over_control(rows, z, density)]
        first, second = (pick(own, rows) for own in self.pairs)
        for position, mass in zip(*(part.T for part in self.treatment.atoms), strict=True):
            x = self.comparison.shifted(pick(position, first), -z)
            logs = self.control.log_density(second, x).value - self.comparison.log_slope(x) + np.log(pick(mass, first))
            terms.append(Logs(np.where(np.isfinite(x), logs, -np.inf)))
        return stacked(terms).total()

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        first, second = (flat(pick(own, rows), rows.shape) for own in self.pairs)

        def given_control(own: Array, control: Array) -> Logs:
            shape = np.broadcast_shapes(own.shape, control.shape)
            own, offset = flat(own, shape), self.comparison.forward(flat(control, shape))

            def inner(i: Array, z: Array) -> Logs:
                return function(own[i], self.comparison.forward(z) - offset[i])

            return self.treatment.expect_at(first[own], inner, reach=reach).reshape(shape)

        return self.control.expect_at(second, given_control, reach=reach)

    @cached_property
    def hints(self) -> NodeHints:
        centres, widths = [], []
        for arm, rows in zip((self.treatment, self.control), self.pairs, strict=True):
            centre, width = pick(arm.hints.centre, rows), pick(arm.hints.width, rows)
            centres.append(self.comparison.forward(centre))
            widths.append((self.comparison.forward(centre + width) - self.comparison.forward(centre - width)) / 2)
        return NodeHints.one(centres[0] - centres[1], np.hypot(*widths), self.size)

    @property
    def error(self) -> float:
        return self.treatment.error + self.control.error

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        x, p = (part[self.pairs[0] % len(part)] for part in self.treatment.atoms)
        y, q = (part[self.pairs[1] % len(part)] for part in self.control.atoms)
        positions = self.comparison.forward(x)[:, :, None] - self.comparison.forward(y)[:, None]
        if np.isnan(positions).any():
            raise AccuracyError("both arms have an atom at the same end of the range, where their ratio has no value")
        shape = (self.size, x.shape[1] * y.shape[1])
        return positions.reshape(shape), (p[:, :, None] * q[:, None]).reshape(shape)

    def _arm_log_mgf(self, arm: Density, rate: float) -> Logs:
        """Of one arm's value on the common scale."""
        if self.comparison.common == self.comparison.working:
            return arm.log_mgf(rate)
        middle = np.mean(self.comparison.forward(arm.hints.centre))

        def log_size(z: Array) -> Array:
            return np.asarray(rate * (self.comparison.forward(z) - middle))

        mean = arm.moments_of(lambda z: np.exp(log_size(z)), variance=False, log_size=log_size)[0]
        return Logs(np.log(mean) + rate * middle, 1e-9)

    def log_mgf(self, rate: float) -> Logs:
        """The arms are independent, so it is a product."""
        total = self._arm_log_mgf(self.treatment, rate).at(self.pairs[0])
        total += self._arm_log_mgf(self.control, -rate).at(self.pairs[1])
        return Logs(np.broadcast_to(total.value, self.size), total.error)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        first, second = self.pairs
        if self.scale == IDENTITY:
            (mean, variance), (other_mean, other_variance) = self.treatment.moments, self.control.moments
            difference, spread = (
                pick(mean, first) - pick(other_mean, second),
                pick(variance, first) + pick(other_variance, second),
            )
            return np.broadcast_to(difference, self.size), np.broadcast_to(spread, self.size)
        forward = self.comparison.forward
        x, vx = (pick(moment, first) for moment in self.treatment.moments_of(lambda z: np.exp(forward(z))))
        y, vy = (pick(moment, second) for moment in self.control.moments_of(lambda z: np.exp(-forward(z))))
        return np.broadcast_to(x * y, self.size), np.broadcast_to(vx * vy + vx * y**2 + vy * x**2, self.size)


def _normals(density: Density) -> tuple[Array, Array, Array] | None:
    """Log weights, means and variances (rows, components), if it is a mixture of normals."""
    found = []
    for log_weight, part in components(density):
        kernels, inner = (
            (part.kernels, part.log_weights) if isinstance(part, NodeMixture) else (part, np.zeros((part.size, 1)))
        )
        if not (isinstance(kernels, FamilyDensity) and kernels.family is NORMAL and kernels.is_normal):
            return None
        mean, variance = (flat(value, (inner.size,)).reshape(inner.shape) for value in kernels.parameters.values())
        found.append(np.broadcast_arrays(log_weight[:, None] + inner, mean, variance))
    weights, means, variances = (np.hstack(part) for part in zip(*found, strict=True))
    return weights, means, variances


def contrast(treatment: Density, control: Density, common: Scale, pairs: tuple[Array, Array] | None = None) -> Density:
    """Without `pairs`, row by row. Two small normal mixtures give a normal mixture, in closed form."""
    pairs = pairs or (np.arange(max(treatment.size, control.size)),) * 2
    first, second = _normals(treatment), _normals(control)
    if first is None or second is None or first[0].shape[1] * second[0].shape[1] > 1000:
        return Contrast(treatment, control, common, pairs)
    (w, m, v), (x, n, u) = (
        [part[rows % len(part)] for part in arm] for arm, rows in zip((first, second), pairs, strict=True)
    )
    size = len(pairs[0])
    mean, variance = (m[:, :, None] - n[:, None]).ravel(), (v[:, :, None] + u[:, None]).ravel()
    kernels = FamilyDensity.member(NORMAL, IDENTITY, len(mean), mean, variance)
    return NodeMixture(
        kernels, (w[:, :, None] + x[:, None]).reshape(size, -1), treatment.error + control.error, pruned=False
    )
