"""One interval's hazard, integrated out of its likelihood.

With d events over an exposure s, the likelihood of a hazard is hazard^d exp(-s hazard). A patient's time counts in s
multiplied by that patient's hazard ratio, so the effect and any covariates reach the integral through s alone.
"""

from functools import reduce

import numpy as np

from borrowspec.distributions.families import GAMMA, a, b
from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.special import GammaRatio
from borrowspec.expressions.symbols import EVENTS
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.cases import log_shares
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs, stacked


def log_hazard_likelihood(events: Array, log_exposure: Array, log_hazard: Array) -> Array:
    """The log of hazard^events exp(-exposure hazard). A hazard of 0 is certain to give no events."""
    return np.asarray(np.where(events > 0, events * log_hazard, 0) - np.exp(log_hazard + log_exposure))


def hazard_focus(events: Array, log_exposure: Array) -> NodeHints:
    """Roughly where that likelihood peaks, in the log of the hazard. It has no peak without exposure."""
    is_exposed = log_exposure > -np.inf
    centre = np.where(is_exposed, np.log(events + 0.5) - log_exposure, 0)
    return NodeHints.one(centre, np.where(is_exposed, (events + 0.5) ** -0.5, np.inf), len(events))


def is_gamma(density: Density) -> bool:
    return isinstance(density, FamilyDensity) and density.family is GAMMA and not density.truncated


def _under_gamma(prior: FamilyDensity, events: Array) -> Integrand:
    """The closed form, which lacks the prior's constant where that is improper."""
    shape, log_rate = prior.parameters[a] + 0 * events, np.log(prior.parameters[b]) + 0 * events
    is_proper = (shape > 0) & (log_rate > -np.inf)
    proper = evaluate(log_of(GammaRatio(a, EVENTS)), {a: shape, EVENTS: events}) - events * log_rate

    def log_predictive(rows: Array, log_exposure: Array) -> Logs:
        power, scale = pick(shape + events, rows), pick(log_rate, rows)
        if is_proper.all():
            return Logs(pick(proper, rows) - power * np.logaddexp(0, log_exposure - scale))
        return Logs(-power * np.logaddexp(scale, log_exposure))

    return log_predictive


def _by_integral(prior: Density, events: Array) -> Integrand:
    """An integral, interpolated in the log exposure. Rows with one prior and as many events share their curve."""
    prior_rows = np.arange(len(events)) if prior.size > 1 else np.zeros(len(events))
    (of_prior, counts), curve = np.unique([prior_rows, events], axis=1, return_inverse=True)
    of_prior, curve = of_prior.astype(np.intp), curve.ravel()

    def integral(curves: Array, log_exposure: Array) -> Logs:
        shape = np.broadcast_shapes(curves.shape, log_exposure.shape)
        curves, log_exposure = flat(curves, shape), flat(log_exposure, shape)
        seen = counts[curves]

        def likelihood(index: Array, z: Array) -> Logs:
            return Logs(log_hazard_likelihood(seen[index], log_exposure[index], z))

        focus = hazard_focus(seen, log_exposure)
        return prior.expect_at(of_prior[curves], likelihood, focus, concave=True).reshape(shape)

    typical = np.nan_to_num(pick(prior.hints.centre, of_prior), posinf=0, neginf=0)
    interpolated = Interpolant(integral, np.log(counts + 0.5) - typical, np.ones(len(counts)), halvings=6)
    function = interpolated if isinstance(prior, Continuous) else integral

    def log_predictive(rows: Array, log_exposure: Array) -> Logs:
        # Without exposure there are no events either, and the likelihood is 1.
        is_exposed = log_exposure > -np.inf
        logs = function(curve[rows], np.where(is_exposed, log_exposure, 0))
        return Logs(np.where(is_exposed, logs.value, 0), np.where(is_exposed, logs.error, 0))

    return log_predictive


class IntegratedHazard:
    """The average of an interval's likelihood over the prior of its hazard, for a batch of numbers of `events`."""

    def __init__(self, prior: ArmPrior, events: Array) -> None:
        self.events = events
        cases = prior.cases()
        shares = np.zeros((1, 1)) if len(cases) == 1 else log_shares(cases, prior.size)
        present = np.flatnonzero((shares > -np.inf).any(0))
        self.densities = [cases[i].density for i in present]
        """Of each case of the prior that has any weight."""
        self._log_weights = shares[:, present].T
        self._parts = [self._part(density) for density in self.densities]

    def _part(self, density: Density) -> Integrand:
        if isinstance(density, FamilyDensity) and is_gamma(density):
            return _under_gamma(density, self.events)
        return _by_integral(density, self.events)

    @property
    def is_log_concave(self) -> bool:
        """Whether the prior is, in the log of the hazard."""
        first, *others = self.densities
        return not others and isinstance(first, Continuous) and first.log_concave

    def log(self, rows: Array, log_exposure: Array) -> Logs:
        """For the events in `rows`, at these exposures."""
        pairs = zip(self._parts, self._log_weights, strict=True)
        terms: list[Logs] = [part(rows, log_exposure) + pick(log_weight, rows) for part, log_weight in pairs]
        if any(np.ndim(term.error) for term in terms):
            return stacked(terms).total()
        # Closed forms carry no error, and are added more quickly without it.
        return Logs(reduce(np.logaddexp, (term.value for term in terms)))
