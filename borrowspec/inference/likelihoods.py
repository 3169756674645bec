"""A batch of data, as a function of the parameter on its working scale."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from borrowspec.distributions.families import NORMAL, UNIFORM
from borrowspec.expressions.arrays import Array, Values, flat, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale, split_log
from borrowspec.expressions.symbols import ESTIMATE, SE, V, X
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.normal import NORMAL_RULE
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import Logs


def highest_outcome(likelihood: Likelihood, data: Values) -> float:
    """The highest that is possible at the size in `data`; infinite where nothing bounds the outcome."""
    return float(evaluate(likelihood.outcomes.most, data))


class LogLikelihood(ABC):
    """The log likelihood of each of `size` sets of data."""

    size: int
    concave = True
    """On the working scale."""
    light = True
    """Whether, on the parameter's own scale, it falls off so fast that every posterior moment exists."""
    has_normal_tails = False
    """Whether it falls off as a normal density does, so that even exp(parameter) has every posterior moment."""
    has_predictive = True
    """False if it is known only up to a constant, so that it weighs components but gives no density of the data."""

    @abstractmethod
    def log(self, rows: Array, z: Array) -> Logs:
        """Its value for the data in `rows`, where the parameter is z."""

    @property
    @abstractmethod
    def focus(self) -> NodeHints:
        """Roughly where each row peaks."""

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """Whether no row says anything."""

    @property
    def two_sided_rows(self) -> Array:
        """Whether each row is known to fall off on both sides of the working scale, as under a flat prior it must."""
        return np.zeros(self.size, bool)

    @property
    def why_one_sided(self) -> str | None:
        """For a message, words for the data that are not two-sided. None if their numbers say it best."""
        return None

    @property
    def is_two_sided(self) -> bool:
        return bool(self.two_sided_rows.all())

    def focus_of(self, rows: Array) -> NodeHints:
        """That of each of some flat rows."""
        return self.focus[rows % len(self.focus)]

    def smoothed(self, rows: Array, mean: Array, variance: Array) -> Logs:
        """The predictive of the data when the parameter is normal on the working scale."""
        shape = np.broadcast_shapes(rows.shape, np.shape(mean), np.shape(variance))
        rows, mean = flat(rows, shape), flat(mean, shape)
        variance = np.maximum(flat(variance, shape), 1e-200)
        # Integrating over the offset from the mean keeps its digits however small the variance.
        offset = FamilyDensity.member(NORMAL, IDENTITY, len(rows), np.float64(0), variance)
        focus = self.focus_of(rows).moved(-mean)

        def at_offset(index: Array, distance: Array) -> Logs:
            return self.log(rows[index], mean[index] + distance)

        return offset.expect(at_offset, len(rows), focus, concave=self.concave).reshape(shape)

    def predictive(self, prior: Density, rows: Array) -> Logs:
        """The predictive of the data in each of `rows`, under the matching row of the prior."""
        if isinstance(prior, FamilyDensity) and prior.is_normal:
            return self.smoothed(rows, *prior.parameters.values())
        focus = self.focus[rows] if self.size > 1 else self.focus
        return prior.expect(lambda index, z: self.log(rows[index], z), len(rows), focus, concave=self.concave)


class Sample(LogLikelihood):
    """Data under a likelihood of one parameter, evaluated by its declared density."""

    def __init__(self, likelihood: Likelihood, data: Values, size: int) -> None:
        self.likelihood, self.size = likelihood, size
        self.data = {symbol: data[symbol] for symbol in likelihood.data_symbols}
        self.concave = likelihood.log_concave
        self.light = likelihood.light_tails
        self.has_normal_tails = likelihood.is_normal
        constant, self._kernel = split_log(on_scale(log_of(likelihood.density), likelihood.scale))
        self._constant = evaluate(constant, self.data)
        # With millions of patients, the constant and the rest nearly cancel.
        sizes = np.abs(np.atleast_1d(self._constant))
        self._rounding = 2e-16 * float(sizes.max(initial=0, where=np.isfinite(sizes)))

    @classmethod
    def of_group(cls, group: Group, data: Values, size: int) -> "Sample":
        """One group's outcome and size, out of an arm's data."""
        return cls(group.likelihood, group.data_in(data), size)

    def log(self, rows: Array, z: Array) -> Logs:
        return Logs(evaluate(self._kernel, take(self.data, rows) | {V: z}) + pick(self._constant, rows), self._rounding)

    @cached_property
    def focus(self) -> NodeHints:
        centre, width = (evaluate(formula, self.data) for formula in (self.likelihood.centre, self.likelihood.width))
        return NodeHints.one(np.nan_to_num(centre, posinf=0), width, self.size)

    @cached_property
    def is_empty(self) -> bool:
        return bool(np.all(self.data[self.likelihood.size] == self.likelihood.empty_size))

    @property
    def two_sided_rows(self) -> Array:
        return np.broadcast_to(evaluate(self.likelihood.two_sided, self.data) > 0, self.size)

    def predictive(self, prior: Density, rows: Array) -> Logs:
        """A uniform prior has a closed form for a normal estimate: the mass that the likelihood has in its range."""
        if not (self.likelihood.is_normal and isinstance(prior, FamilyDensity) and prior.family is UNIFORM):
            return super().predictive(prior, rows)
        estimate, se = (np.broadcast_to(pick(value, rows), rows.shape) for value in self.data.values())
        parameters = dict(zip(NORMAL.parameters, (estimate, se**2), strict=True))
        in_range = FamilyDensity(NORMAL, parameters, prior.transform, len(rows), truncated=True)
        logs: Logs = in_range.log_kept_mass + -np.log(prior.transform.upper - prior.transform.lower)
        return logs

    def smoothed(self, rows: Array, mean: Array, variance: Array) -> Logs:
        if not self.likelihood.is_normal:
            return super().smoothed(rows, mean, variance)
        estimate, se = take(self.data, rows).values()
        values = {ESTIMATE: estimate, SE: se, **dict(zip(NORMAL.parameters, (mean, variance), strict=True))}
        logs = evaluate(log_of(NORMAL_RULE.predictive), values)
        return Logs(np.broadcast_to(logs, np.broadcast_shapes(np.shape(logs), rows.shape)))


class MarginalLikelihood(LogLikelihood):
    """A likelihood that is itself an integral. That takes flat rows and points, and is interpolated."""

    is_empty = False

    def __init__(self, integral: Integrand, focus: NodeHints, concave: bool) -> None:
        self._focus, self.concave, self.size = focus, concave, len(focus)

        def shaped(rows: Array, z: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, z.shape)
            return integral(flat(rows, shape), flat(z, shape)).reshape(shape)

        self._interpolated = Extrapolant(shaped, focus.centre, 2 * focus.width)

    @property
    def focus(self) -> NodeHints:
        return self._focus

    def log(self, rows: Array, z: Array) -> Logs:
        return self._interpolated(rows if self.size > 1 else np.zeros_like(rows), z)


class TwoGroups(MarginalLikelihood):
    """A regression's treatment and control groups as a function of the effect, with the intercept integrated out."""

    def __init__(self, groups: Sequence[Group], intercept: Density, data: Values, size: int) -> None:
        self.groups, self.intercept = groups, intercept
        self.treatment, self.control = (Sample.of_group(group, data, size) for group in groups)
        self.light = self.treatment.is_two_sided and self.control.is_two_sided and self.treatment.light
        self.is_empty = self.treatment.is_empty and self.control.is_empty
        treatment = self.treatment.focus
        control = intercept.hints.sized(size) * self.control.focus
        focus = NodeHints.one(treatment.centre - control.centre, np.hypot(treatment.width, control.width), size)
        concave = self.treatment.concave and isinstance(intercept, Continuous) and intercept.log_concave
        super().__init__(self._integral, focus, concave)

    @property
    def two_sided_rows(self) -> Array:
        """The intercept's prior is proper, so the treatment group alone decides."""
        return self.treatment.two_sided_rows

    @property
    def why_one_sided(self) -> str:
        return "data whose treatment arm lacks an event or a non-event"

    def _integral(self, rows: Array, effect: Array) -> Logs:
        peaks = self.treatment.focus[rows]
        focus = self.control.focus[rows] * NodeHints(peaks.centres - effect[:, None], peaks.widths)

        def both_groups(index: Array, intercept: Array) -> Logs:
            values = {INTERCEPT: intercept, X: effect[index]}
            treatment, control = (evaluate(group.predictor, values) for group in self.groups)
            return self.control.log(rows[index], control) + self.treatment.log(rows[index], treatment)

        return self.intercept.expect(both_groups, len(effect), focus, concave=self.treatment.concave)
