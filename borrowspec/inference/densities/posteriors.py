"""Densities that are known up to a constant: a prior times a likelihood, or a density cut to a range."""

from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, pick
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.quadrature.adaptive import Integrand, Panels, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import WEIGHTS
from borrowspec.quadrature.tails import DivergenceCheck, PointFunction
from borrowspec.quadrature.transforms import SupportTransform


class Normalised(Continuous):
    """The density that is proportional to exp(integrand), a function of the variable v of `transform`."""

    light = False
    """Whether its tails are known to be so light that its moments can be read from its panels."""

    def __init__(self, integrand: Integrand, transform: SupportTransform, hints: NodeHints) -> None:
        self.integrand, self.transform, self._start = integrand, transform, hints
        self.scale, self.size = transform.scale, len(hints)

    @cached_property
    def panels(self) -> Panels:
        panels = integrate(self.integrand, self._start, interpolating=True)
        panels.total.checked(self.name)
        return panels

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        result: Logs = self.integrand(rows, v) + -pick(self.panels.total.value, rows)
        return result

    def _average(self, values: Array) -> Array:
        """Each row's mean of something that is given at the nodes of the panels."""
        panels = self.panels
        terms = np.where(panels.values > 0, panels.values * values, 0) @ WEIGHTS * panels.scale
        return np.bincount(panels.panels["row"], np.where(panels.scale > 0, terms, 0), self.size)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        """The mean and sd in the integrator's own variable t, which a long tail does not move."""
        start = self._start
        rows = self.panels.panels["row"][:, None]
        t = np.arcsinh((self.panels.points - start.centre[rows]) / start.width[rows])
        middle = self._average(t)
        spread = np.sqrt(self._average((t - middle[rows]) ** 2))
        centre = start.centre + start.width * np.sinh(middle)
        width = start.width * np.cosh(middle) * np.sinh(np.minimum(spread, 2))
        return NodeHints.one(centre, np.fmax(width, 1e-14 * np.abs(centre)), self.size) + start

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if not self.light:
            return super().moments
        rows = self.panels.panels["row"][:, None]
        x = self.transform.natural(rows, self.panels.points)
        rough = self._average(x)
        # The shares add up to 1 only to ten digits or so, which is too few for a mean that is far from zero.
        mean = rough + self._average(x - rough[rows])
        return mean, self._average((x - mean[rows]) ** 2)


class Posterior(Normalised):
    """A continuous prior times a likelihood, normalised."""

    name = "the posterior"

    def __init__(
        self,
        prior: Continuous,
        log_likelihood: LogLikelihood,
        log_prior: Integrand | None = None,
        check: DivergenceCheck | None = None,
    ) -> None:
        """`log_prior` is a more exact evaluator of the prior than its own, and `check` examines a grid's far tails."""
        log_density = log_prior or prior.transformed_log_density

        def joint(rows: Array, v: Array) -> Logs:
            return log_density(rows, v) + log_likelihood.log(rows, prior.transform.working(rows, v))

        super().__init__(joint, prior.transform, prior.hints_with(np.arange(log_likelihood.size), log_likelihood.focus))
        self.light = log_likelihood.light or (prior.log_concave and prior.scale == IDENTITY)
        self._check = check

    def hides_divergence(self, log_size: PointFunction, log_mean: float) -> bool:
        return self._check is not None and self._check(log_size, log_mean)


def cut_to(whole: Continuous, transform: SupportTransform) -> Normalised:
    """A density within the support of `transform`, normalised there."""

    def integrand(rows: Array, v: Array) -> Logs:
        z = transform.working(rows, v)
        result: Logs = whole.log_density(rows, z) + transform.log_slope(rows, v, z)
        return result

    return Normalised(integrand, transform, transform.inward(whole.hints))
