"""The difference of two independent parameters on a common scale: their difference, ratio or odds ratio."""

from collections.abc import Iterator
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
from borrowspec.quadrature.adaptive import NEAR, Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs, stacked
from borrowspec.quadrature.transforms import to_natural, to_working

_MOST_NORMALS = 1000
"""A contrast with more normal components than this is quicker to integrate than to sum."""


class Comparison:
    """Moves values from the arms' working scale to the scale on which they are subtracted, and back."""

    def __init__(self, working: Scale, common: Scale) -> None:
        self.working, self.common = working, common
        self.result = IDENTITY if common == IDENTITY else LOG

    def forward(self, z: Array) -> Any:
        """From the working scale to the common one."""
        return z if self.common == self.working else evaluate(on_scale(self.common.coordinate, self.working), {V: z})

    def log_slope(self, z: Array) -> Any:
        """Of `forward`."""
        return evaluate(self.working.log_slope, {V: z}) - evaluate(self.common.log_slope, {V: self.forward(z)})

    def shifted(self, z: Array, shift: Any) -> Any:
        """The working value that lies `shift` above z on the common scale; -inf or inf if there is none."""
        if self.common == self.working or not np.any(shift):
            return z + shift
        moved = to_working(self.working, to_natural(self.common, self.forward(z) + shift))
        if self.working == LOGIT:
            # Next to 1 the digits are in the distance from 1, so that is moved as well.
            value, gap = to_natural(LOGIT, z), to_natural(LOGIT, -z)
            step = shift if self.common == IDENTITY else value * np.expm1(shift)
            moved = np.where(gap - step < 0.1, -to_working(LOGIT, gap - step), moved)
        return np.where(shift == 0, z, moved)

    def hints(self, hints: NodeHints, shift: Any) -> NodeHints:
        """Where the peaks of one arm fall for the other, with the corners where the shift leaves the range."""
        low, centres, high = (self.shifted(hints.centres + side * hints.widths, shift) for side in (-1, 0, 1))
        moved = NodeHints(np.where(np.isfinite(centres), centres, np.nan), np.fmin(high - centres, centres - low))
        if self.common == self.working:
            return moved
        corners = self.shifted(np.array([[-np.inf, np.inf]]), shift)
        return moved + NodeHints(np.where(np.isfinite(corners), corners, np.nan), np.zeros_like(corners))


def _continuous_tail(density: Density, rows: Array, z: Array, upper: bool) -> Array:
    """A tail without its atoms."""
    return np.asarray(density.tail(rows, z, upper).value - density.atom_tail(rows, z, upper))


class Contrast(Density):
    """Treatment minus control on the common scale. Row i compares the rows `pairs[0][i]` and `pairs[1][i]`."""

    def __init__(self, treatment: Density, control: Density, common: Scale, pairs: tuple[Array, Array]) -> None:
        self.treatment, self.control, self.pairs = treatment, control, pairs
        self.comparison = Comparison(treatment.scale, common)
        self.scale, self.size = self.comparison.result, len(pairs[0])

    def _arm_rows(self, rows: Array) -> tuple[Array, Array]:
        """The rows of the treatment and of the control that these rows compare."""
        treatment_rows, control_rows = (np.broadcast_to(pick(arm_rows, rows), rows.shape) for arm_rows in self.pairs)
        return treatment_rows, control_rows

    def _treatment_atoms(self, rows: Array, z: Array) -> Iterator[tuple[Array, Array]]:
        """For each atom of the treatment: its mass, and the control's value at which the contrast is z."""
        treatment_rows = self._arm_rows(rows)[0]
        for position, mass in zip(*(part.T for part in self.treatment.atoms), strict=True):
            yield pick(mass, treatment_rows), self.comparison.shifted(pick(position, treatment_rows), -z)

    def _over_control(self, rows: Array, z: Array, function: Integrand) -> Logs:
        """The mean over the control of function(the treatment's rows, its value at which the contrast is z)."""
        shape = np.broadcast_shapes(rows.shape, np.shape(z))
        z = flat(z, shape)
        treatment_rows, control_rows = self._arm_rows(flat(rows, shape))
        hints = self.treatment.hints[self.treatment.batch_rows(treatment_rows)].sized(len(z))
        focus = self.comparison.hints(hints, -z[:, None])

        def integrand(index: Array, control: Array) -> Logs:
            return function(treatment_rows[index], self.comparison.shifted(control, z[index]))

        return self.control.expect_at(control_rows, integrand, focus.beside()).reshape(shape)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        """The treatment's continuous part against the whole control, then its atoms against each part of that."""

        def treatment_tail(treatment_rows: Array, x: Array) -> Logs:
            # Carried as a factor, it is integrated to an absolute error, which is all that a table's tails allow.
            probability = _continuous_tail(self.treatment, treatment_rows, np.where(np.isnan(x), np.inf, x), upper)
            return Logs(np.zeros(probability.shape), 0.0, probability)

        total = self._over_control(rows, z, treatment_tail)
        total.checked("the comparison of the arms")
        tail = np.asarray(total.factor)
        control_rows = np.broadcast_to(self._arm_rows(rows)[1], tail.shape)
        for mass, x in self._treatment_atoms(rows, z):
            x = np.broadcast_to(np.where(np.isnan(x), -np.inf, x), tail.shape)
            tail = tail + mass * _continuous_tail(self.control, control_rows, x, not upper)
        return Probability(np.clip(tail + self.atom_tail(rows, z, upper), 0, 1), total.error + self.error)

    def log_density(self, rows: Array, z: Array) -> Logs:
        def treatment_density(treatment_rows: Array, x: Array) -> Logs:
            possible = np.isfinite(x)
            logs = self.treatment.log_density(treatment_rows, np.where(possible, x, 0)) + -self.comparison.log_slope(x)
            return Logs(np.where(possible, logs.value, -np.inf), logs.error)

        terms = [self._over_control(rows, z, treatment_density)]
        control_rows = self._arm_rows(rows)[1]
        for mass, x in self._treatment_atoms(rows, z):
            logs = self.control.log_density(control_rows, x).value - self.comparison.log_slope(x) + np.log(mass)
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
        treatment_rows, control_rows = self._arm_rows(rows)

        def given_control(index: Array, control: Array) -> Logs:
            shape = np.broadcast_shapes(index.shape, control.shape)
            index = flat(index, shape)
            offset = self.comparison.forward(flat(control, shape))

            def given_both(i: Array, treatment: Array) -> Logs:
                return function(index[i], self.comparison.forward(treatment) - offset[i])

            return self.treatment.expect_at(treatment_rows[index], given_both, reach=reach).reshape(shape)

        return self.control.expect_at(control_rows, given_control, reach=reach)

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
        treatment, treatment_mass = (part[self.pairs[0] % len(part)] for part in self.treatment.atoms)
        control, control_mass = (part[self.pairs[1] % len(part)] for part in self.control.atoms)
        positions = self.comparison.forward(treatment)[:, :, None] - self.comparison.forward(control)[:, None]
        if np.isnan(positions).any():
            raise AccuracyError("both arms have an atom at the same end of the range, where their ratio has no value")
        masses = treatment_mass[:, :, None] * control_mass[:, None]
        shape = (self.size, treatment.shape[1] * control.shape[1])
        return positions.reshape(shape), masses.reshape(shape)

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
    def working_mean(self) -> Array:
        means = []
        for arm, rows in zip((self.treatment, self.control), self.pairs, strict=True):
            if self.comparison.common == self.comparison.working:
                means.append(pick(arm.working_mean, rows))
            else:
                means.append(pick(arm.moments_of(self.comparison.forward, variance=False)[0], rows))
        return np.broadcast_to(means[0] - means[1], self.size)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if self.scale == IDENTITY:
            treatment_moments, control_moments = self.treatment.moments, self.control.moments
        else:
            # A ratio is the product of the treatment's value and the reciprocal of the control's.
            treatment_moments = self.treatment.moments_of(lambda z: np.exp(self.comparison.forward(z)))
            control_moments = self.control.moments_of(lambda z: np.exp(-self.comparison.forward(z)))
        x, x_variance = (pick(moment, self.pairs[0]) for moment in treatment_moments)
        y, y_variance = (pick(moment, self.pairs[1]) for moment in control_moments)
        if self.scale == IDENTITY:
            mean, variance = x - y, x_variance + y_variance
        else:
            mean, variance = x * y, x_variance * y_variance + x_variance * y**2 + y_variance * x**2
        return np.broadcast_to(mean, self.size), np.broadcast_to(variance, self.size)


def normal_components(density: Density, rows: Array) -> list[Array] | None:
    """For these rows, the log weights, means and variances (rows, components), if it is a mixture of normals."""
    found = []
    for log_weight, part in components(density):
        members, inner_weights = part, np.zeros((part.size, 1))
        if isinstance(part, NodeMixture):
            members, inner_weights = part.kernels, part.log_weights
        if not (isinstance(members, FamilyDensity) and members.family is NORMAL and members.is_normal):
            return None
        shape = inner_weights.shape
        mean, variance = (flat(value, (inner_weights.size,)).reshape(shape) for value in members.parameters.values())
        found.append(np.broadcast_arrays(log_weight[:, None] + inner_weights, mean, variance))
    if sum(weights.shape[1] for weights, _, _ in found) > _MOST_NORMALS:
        return None
    return [np.hstack(arrays)[rows % len(arrays[0])] for arrays in zip(*found, strict=True)]


def contrast(treatment: Density, control: Density, common: Scale, pairs: tuple[Array, Array] | None = None) -> Density:
    """The density of the arms' contrast on the `common` scale, for these `pairs` of their rows or else row by row.

    Two small mixtures of normals give another, in closed form.
    """
    if pairs is None:
        rows = np.arange(max(treatment.size, control.size))
        pairs = rows, rows
    first, second = normal_components(treatment, pairs[0]), normal_components(control, pairs[1])
    if first is None or second is None or first[0].shape[1] * second[0].shape[1] > _MOST_NORMALS:
        return Contrast(treatment, control, common, pairs)
    log_weights = (first[0][:, :, None] + second[0][:, None]).reshape(len(pairs[0]), -1)
    means = (first[1][:, :, None] - second[1][:, None]).ravel()
    variances = (first[2][:, :, None] + second[2][:, None]).ravel()
    members = FamilyDensity.member(NORMAL, IDENTITY, len(means), means, variances)
    return NodeMixture(members, log_weights, treatment.error + control.error, pruned=False)
