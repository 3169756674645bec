"""One interval's hazard, integrated out of its likelihood.

With d events over an exposure s, the likelihood of a hazard is hazard^d exp(-s hazard). A patient's time counts in s
multiplied by that patient's hazard ratio, so the effect and any covariates reach the integral through s alone.
"""

from functools import reduce

import numpy as np
from scipy.special import wrightomega

from borrowspec.distributions.families import GAMMA, a, b
from borrowspec.expressions.arrays import Array, flat, log_add, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.special import GammaRatio
from borrowspec.expressions.symbols import EVENTS
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.cases import log_shares
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.links import LinkedDensity
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs, stacked

_VARIANCES = (1e-100, 1e100)
"""A variance that is a hyperparameter is held within these, so that its formulas do not overflow."""
_MODEST_POWER, _NO_OVERFLOW = 1e4, 700
"""Below these, the plain logarithm of a sum is accurate enough for a gamma prior, and twice as quick."""


def log_hazard_likelihood(events: Array, log_exposure: Array, log_hazard: Array) -> Array:
    """The log of hazard^events exp(-exposure hazard). A hazard of 0 is certain to give no events."""
    return np.asarray(np.where(events > 0, events * log_hazard, 0) - np.exp(log_hazard + log_exposure))


def hazard_focus(events: Array, log_exposure: Array) -> NodeHints:
    """Roughly where that likelihood peaks, in the log of the hazard. It has no peak without exposure."""
    is_exposed = log_exposure > -np.inf
    centre = np.where(is_exposed, np.log(events + 0.5) - log_exposure, 0)
    return NodeHints.one(centre, np.where(is_exposed, (events + 0.5) ** -0.5, np.inf), len(events))


def _under_gamma(prior: FamilyDensity, events: Array) -> Integrand:
    """The closed form, which lacks the prior's constant where that is improper."""
    shape, log_rate = prior.parameters[a] + 0 * events, np.log(prior.parameters[b]) + 0 * events
    is_proper = (shape > 0) & (log_rate > -np.inf)
    proper = evaluate(log_of(GammaRatio(a, EVENTS)), {a: shape, EVENTS: events}) - events * log_rate
    is_modest = is_proper.all() and np.all(shape + events < _MODEST_POWER)

    def log_predictive(rows: Array, log_exposure: Array) -> Logs:
        power, scale = pick(shape + events, rows), pick(log_rate, rows)
        if is_modest and np.all(log_exposure - scale < _NO_OVERFLOW):
            return Logs(pick(proper, rows) - power * np.log(1 + np.exp(log_exposure - scale)))
        if is_proper.all():
            return Logs(pick(proper, rows) - power * log_add(np.zeros(()), log_exposure - scale))
        return Logs(-power * log_add(scale, log_exposure))

    return log_predictive


def _tabulated(integral: Integrand, events: Array, priors: Array, typical: Array) -> Integrand:
    """Interpolates an integral in the log exposure. Rows with one prior and as many events share their curve.

    `integral` takes flat arrays, of rows and of log exposures. For each row, `priors` has a number that tells its
    prior from the others, and `typical` a log hazard.
    """
    _, examples, curve = np.unique([priors, events], axis=1, return_index=True, return_inverse=True)

    def of_curves(curves: Array, log_exposure: Array) -> Logs:
        shape = np.broadcast_shapes(curves.shape, log_exposure.shape)
        return integral(examples[flat(curves, shape)], flat(log_exposure, shape)).reshape(shape)

    centre = np.log(events + 0.5) - np.nan_to_num(typical, neginf=0)
    function = Interpolant(of_curves, centre[examples], np.ones(len(examples)), halvings=6)

    def log_predictive(rows: Array, log_exposure: Array) -> Logs:
        # Without exposure there are no events either, and the likelihood is 1.
        is_exposed = log_exposure > -np.inf
        logs = function(curve.ravel()[rows], np.where(is_exposed, log_exposure, 0))
        return Logs(np.where(is_exposed, logs.value, 0), np.where(is_exposed, logs.error, 0))

    return log_predictive


def _by_integral(prior: Density, events: Array, prior_rows: Array) -> Integrand:
    def integral(rows: Array, log_exposure: Array) -> Logs:
        def likelihood(index: Array, z: Array) -> Logs:
            return Logs(log_hazard_likelihood(events[rows[index]], log_exposure[index], z))

        return prior.expect_at(prior_rows[rows], likelihood, hazard_focus(events[rows], log_exposure), concave=True)

    return _tabulated(integral, events, prior_rows, pick(prior.hints.centre, prior_rows))


def _under_link(prior: LinkedDensity, events: Array, prior_rows: Array) -> Integrand:
    """A drift multiplies the hazard, so given the drift this is the historical prior's integral at another exposure."""
    historical = _integrated(prior.historical, events)

    def integral(rows: Array, log_exposure: Array) -> Logs:
        def given_drift(index: Array, drift: Array) -> Logs:
            result: Logs = historical(rows[index], log_exposure[index] + drift) + events[rows[index]] * drift
            return result

        data, history = hazard_focus(events[rows], log_exposure), prior.historical.hints
        centre, width = data.centre - pick(history.centre, rows), np.hypot(data.width, pick(history.width, rows))
        focus = NodeHints.one(centre, width, len(rows))
        return prior.drift.density.expect_at(prior_rows[rows], given_drift, focus, concave=prior.historical.log_concave)

    return _tabulated(integral, events, prior_rows, pick(prior.hints.centre, prior_rows))


def _around_mode(events: Array, log_exposure: Array, variance: Array) -> Logs:
    """The integral under a log hazard that is normal around 0. Its mode has a closed form, however remote it is."""
    shrinkage = wrightomega(log_exposure + variance * events + np.log(variance))
    expected = shrinkage / variance
    # Two forms of one number. Under a wide prior the second is a small difference of large terms.
    mode = np.where(shrinkage > 1, np.log(expected) - log_exposure, variance * events - shrinkage)

    def relative(index: Array, offset: Array) -> Logs:
        return Logs(-(offset**2) / (2 * variance[index]) - expected[index] * (np.expm1(offset) - offset))

    hints = NodeHints.one(0.0, np.sqrt(variance / (1 + shrinkage)), len(events))
    height = events * mode - expected - mode**2 / (2 * variance) - np.log(2 * np.pi * variance) / 2
    result: Logs = integrate_peaks(relative, hints) + height
    return result


def _under_log_normals(prior: FamilyDensity, events: Array) -> Integrand:
    """The mean only multiplies the hazard, so rows that differ in nothing else share their integral."""
    mean, variance = (flat(parameter, events.shape) for parameter in prior.parameters.values())
    variance = np.clip(variance, *_VARIANCES)

    def integral(rows: Array, log_exposure: Array) -> Logs:
        return _around_mode(events[rows], log_exposure, variance[rows])

    centred = _tabulated(integral, events, variance, np.zeros(len(events)))
    return lambda rows, log_exposure: centred(rows, log_exposure + mean[rows]) + (events * mean)[rows]


def _integrated(prior: Density, events: Array) -> Integrand:
    """From rows and log exposures to the log of the likelihood's average over one density of the hazard."""
    prior_rows = np.arange(len(events)) % prior.size
    if isinstance(prior, FamilyDensity) and prior.family is GAMMA and not prior.truncated:
        return _under_gamma(prior, events)
    if isinstance(prior, FamilyDensity) and prior.is_normal:
        return _under_log_normals(prior, events)
    if isinstance(prior, LinkedDensity) and isinstance(prior.drift.density, FamilyDensity):
        return _under_link(prior, events, prior_rows)
    return _by_integral(prior, events, prior_rows)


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
        self._parts = [_integrated(density, events) for density in self.densities]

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
        return Logs(reduce(log_add, (term.value for term in terms)))
