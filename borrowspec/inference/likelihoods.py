"""A batch of data, as a function of the parameter on its working scale."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from borrowspec.distributions.families import NORMAL, UNIFORM
from borrowspec.expressions.arrays import Array, Values, flat, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale, split_log
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD, NORMAL_RULE
from borrowspec.quadrature.adaptive import Integrand, NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import Logs


class LogLikelihood(ABC):
    size: int
    concave = True
    light = True
    """Whether, on the parameter's own scale, it falls off so fast that every posterior moment exists."""
    has_normal_tails = False
    """Whether it falls off as a normal density does, so that even exp(parameter) has every posterior moment."""

    @abstractmethod
    def log(self, rows: Array, z: Array) -> Logs: ...

    @property
    @abstractmethod
    def focus(self) -> NodeHints: ...

    @property
    @abstractmethod
    def is_empty(self) -> bool: ...

    def smoothed(self, rows: Array, mean: Array, variance: Array) -> Logs:
        """The predictive of the data when the parameter is normal on the working scale."""
        shape = np.broadcast_shapes(rows.shape, np.shape(mean), np.shape(variance))
        rows, mean = flat(rows, shape), flat(mean, shape)
        # Integrating over the offset from the mean keeps its digits however small the variance.
        offset = FamilyDensity.member(
            NORMAL, IDENTITY, len(rows), np.float64(0), np.maximum(flat(variance, shape), 1e-200)
        )
        focus = NodeHints.one(pick(self.focus.centre, rows) - mean, pick(self.focus.width, rows), len(rows))
        total = offset.expect(lambda own, d: self.log(rows[own], mean[own] + d), len(rows), focus, concave=self.concave)
        return total.reshape(shape)

    def predictive(self, prior: Density, rows: Array) -> Logs:
        """Of the data in each of `rows`, under the matching row of the prior."""
        if isinstance(prior, FamilyDensity) and prior.is_normal:
            return self.smoothed(rows, *prior.parameters.values())
        focus = self.focus[rows] if self.size > 1 else self.focus
        return prior.expect(lambda own, z: self.log(rows[own], z), len(rows), focus, concave=self.concave)


class Sample(LogLikelihood):
    """Data under a one-parameter likelihood."""

    def __init__(self, likelihood: Likelihood, data: Values, size: int) -> None:
        self.likelihood, self.size, self.has_normal_tails = likelihood, size, likelihood.is_normal
        self.concave, self.light = likelihood.log_concave, likelihood.light_tails
        self.data = {symbol: data[symbol] for symbol in (likelihood.outcome, likelihood.size)}
        constant, self._kernel = split_log(on_scale(log_of(likelihood.density), likelihood.scale))
        self._constant = evaluate(constant, self.data)
        # With millions of patients, the constant and the rest nearly cancel.
        self._rounding = 2e-16 * float(np.max(np.nan_to_num(np.abs(self._constant), posinf=0)))

    def log(self, rows: Array, z: Array) -> Logs:
        return Logs(evaluate(self._kernel, take(self.data, rows) | {V: z}) + pick(self._constant, rows), self._rounding)

    @cached_property
    def focus(self) -> NodeHints:
        centre, width = (evaluate(formula, self.data) for formula in (self.likelihood.centre, self.likelihood.width))
        return NodeHints.one(np.nan_to_num(centre, posinf=0), width, self.size)

    @property
    def is_empty(self) -> bool:
        return bool(np.all(self.data[self.likelihood.size] == self.likelihood.empty_size))

    @property
    def is_two_sided(self) -> bool:
        """Whether it falls off on both sides of the working scale, as it does unless a cell is empty."""
        return bool(np.all(evaluate(self.likelihood.two_sided, self.data) > 0))

    def predictive(self, prior: Density, rows: Array) -> Logs:
        """A uniform prior has a closed form for a normal estimate: the mass that the likelihood has in its range."""
        is_uniform = isinstance(prior, FamilyDensity) and prior.family is UNIFORM
        if not (is_uniform and self.likelihood is NORMAL_LIKELIHOOD):
            return super().predictive(prior, rows)
        assert isinstance(prior, FamilyDensity)
        estimate, se = (np.broadcast_to(pick(value, rows), rows.shape) for value in self.data.values())
        likelihood = FamilyDensity(
            NORMAL,
            dict(zip(NORMAL.parameters, (estimate, se**2), strict=True)),
            prior.transform,
            len(rows),
            truncated=True,
        )
        logs: Logs = likelihood.log_kept_mass + -np.log(prior.transform.upper - prior.transform.lower)
        return logs

    def smoothed(self, rows: Array, mean: Array, variance: Array) -> Logs:
        if self.likelihood is not NORMAL_LIKELIHOOD:
            return super().smoothed(rows, mean, variance)
        values = take(self.data, rows) | dict(zip(NORMAL.parameters, (mean, variance), strict=True))
        logs = evaluate(log_of(NORMAL_RULE.predictive), values)
        return Logs(np.broadcast_to(logs, np.broadcast_shapes(np.shape(logs), rows.shape)))


class MarginalLikelihood(LogLikelihood):
    """A likelihood that is itself an integral, which is given flat rows and points, and is remembered."""

    is_empty = False

    def __init__(self, integral: Integrand, focus: NodeHints, concave: bool) -> None:
        self._focus, self.concave, self.size = focus, concave, len(focus)

        def shaped(rows: Array, z: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, z.shape)
            return integral(flat(rows, shape), flat(z, shape)).reshape(shape)

        self._remembered = Extrapolant(shaped, focus.centre, 2 * focus.width)

    @property
    def focus(self) -> NodeHints:
        return self._focus

    def log(self, rows: Array, z: Array) -> Logs:
        return self._remembered(rows if self.size > 1 else np.zeros_like(rows), z)


def arm_counts(data: Values, arm: str, size: int) -> Sample:
    """One arm's events and patients, out of the data of a logistic likelihood."""
    return Sample(BINOMIAL, {symbol: data[cell] for symbol, cell in CELLS[arm].items()}, size)


class Logistic(MarginalLikelihood):
    """Two binomial arms, as a function of their log odds ratio, with the control's log odds integrated out."""

    def __init__(self, intercept: Density, data: Values, size: int) -> None:
        self.intercept = intercept
        self.treatment, self.control = arm_counts(data, "treatment", size), arm_counts(data, "control", size)
        self.light = self.treatment.is_two_sided and self.control.is_two_sided
        self.is_empty = self.treatment.is_empty and self.control.is_empty
        treatment, control = self.treatment.focus, intercept.hints.sized(size) * self.control.focus
        focus = NodeHints.one(treatment.centre - control.centre, np.hypot(treatment.width, control.width), size)
        super().__init__(self._integral, focus, isinstance(intercept, Continuous) and intercept.log_concave)

    def _integral(self, rows: Array, z: Array) -> Logs:
        treatment = self.treatment.focus[rows]
        focus = self.control.focus[rows] * NodeHints(treatment.centres - z[:, None], treatment.widths)

        def both_arms(own: Array, intercept: Array) -> Logs:
            return self.control.log(rows[own], intercept) + self.treatment.log(rows[own], intercept + z[own])

        return self.intercept.expect(both_arms, len(z), focus, concave=True)
