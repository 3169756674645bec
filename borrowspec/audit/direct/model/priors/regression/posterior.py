"""The outermost integral, over the between-study sds."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy.interpolate import CubicSpline

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.existence import over_all_scales
from borrowspec.audit.direct.integration.formulas import PointFunction, log_sum
from borrowspec.audit.direct.integration.panels import legendre_series, nodes_of, read_series
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import POSITIVE, Array, Points
from borrowspec.audit.direct.model.priors.convolution import log_normal
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture
from borrowspec.audit.direct.model.priors.regression.coefficients import GivenSds, Quantity
from borrowspec.audit.direct.model.priors.regression.sds import Fineness, Rule, SdAxis
from borrowspec.audit.direct.model.priors.regression.slices import Slices

_TOLERANCE, _LOOSE_TOLERANCE = 1e-6, 3e-4
"""Of the coarse grid's integral over the coefficients. The second is for a number with three or four digits."""
_REMOTE = np.array([1e3, 1e4])
"""Multiples of the studies' whole spread, between which the evidence already follows a power of the sd."""


def _product(rules: Sequence[Rule]) -> tuple[Array, Array]:
    """A row of sds for each combination of nodes, and its log weight."""
    sds = np.stack(np.meshgrid(*(rule[0] for rule in rules), indexing="ij"), -1).reshape(-1, len(rules))
    return sds, np.sum(np.meshgrid(*(rule[1] for rule in rules), indexing="ij"), 0).ravel()


class OverSds:
    """A product of rules, one for each stratum. Nothing here is divided by the evidence."""

    def __init__(self, given: GivenSds, priors: Sequence[GivenMixture], effort: Effort) -> None:
        self.given, self.effort = given, effort
        unit = np.clip(given.widths[0], given.pooled_width / 1000, given.pooled_width)
        self.axes = [SdAxis(prior, unit, effort) for prior in priors]
        self._any = Quantity(tuple(given.studies[0].terms[0]))
        self._rules: dict[tuple[int, Fineness, int], Rule] = {}
        self._by_mass = effort(Fineness(7, 19, 1.6), Fineness(9, 23, 1.5))
        self._tolerance = _TOLERANCE
        if not given.is_normal and len(priors) + len(given.priors) > 3:
            # So many dimensions are promised only to 1e-5.
            self._by_mass, self._tolerance = effort(Fineness(5, 14, 1.8), Fineness(6, 16, 1.7)), 10 * _TOLERANCE
        if len(priors) > 3:
            # One long panel holds most of each sd's mass, or the product would have too many nodes.
            self._by_mass = effort(Fineness(6, 14, 6), Fineness(8, 16, 6.5))
        self._loosely = effort(Fineness(5, 13, 1.8), Fineness(6, 15, 1.7))
        depth = effort(90, 120) if given.is_normal or len(priors) == 1 else effort(40, 50)
        if len(priors) > 3:
            depth = effort(25, 30)
        self._with_tails = effort(Fineness(5, depth, 0.7, 7), Fineness(6, depth, 0.65, 6))
        """For the new trial's sd, since data that conflict with the history draw on its tail."""

    @cached_property
    def _rough_likelihoods(self) -> list[ArrayFunction]:
        """For each stratum, roughly the log likelihood of its coordinate with the others summed out."""
        # The more strata, the longer the steps, or the scan would cost more than the integral.
        scans = [axis.scan(0.4 if len(self.axes) < 3 else 0.25 * len(self.axes)) for axis in self.axes]
        sds = _product([(axis.sd(knots), logs) for axis, (knots, logs) in zip(self.axes, scans, strict=True)])[0]
        evidence = self.given.roughly(self._any, sds).log_masses.reshape([len(knots) for knots, _ in scans])
        priors = np.meshgrid(*(logs for _, logs in scans), indexing="ij", sparse=True)
        splines: list[ArrayFunction] = []
        for stratum, (knots, _) in enumerate(scans):
            others = tuple(other for other in range(len(scans)) if other != stratum)
            splines.append(CubicSpline(knots, log_sum(evidence + sum(priors[other] for other in others), others)))
        return splines

    def _rule(self, stratum: int, fineness: Fineness, power: int = 0) -> Rule:
        key = stratum, fineness, power
        if key not in self._rules:
            self._rules[key] = self.axes[stratum].rule(self._rough_likelihoods[stratum], fineness, power)
        return self._rules[key]

    def _slices(self, quantity: Quantity, special: dict[int, Rule], is_loose: bool = False) -> tuple[Slices, Array]:
        """The slices and their sds. `special` has the rules of any strata that need more than the usual one."""
        fineness, tolerance = (self._loosely, _LOOSE_TOLERANCE) if is_loose else (self._by_mass, self._tolerance)
        sds, log_weights = _product([special.get(i) or self._rule(i, fineness) for i in range(len(self.axes))])
        return self.given.slices(quantity, sds, log_weights, tolerance), sds

    def slices(self, quantity: Quantity, stratum: int | None, is_loose: bool) -> tuple[Slices, Array]:
        """With the sd of a new effect in `stratum` for each slice, or with 0."""
        if stratum is None:
            return self._slices(quantity, {}, is_loose)[0], 0.0
        special = {stratum: self._rule(stratum, self._by_mass if is_loose else self._with_tails)}
        slices, sds = self._slices(quantity, special, is_loose)
        return slices, np.maximum(sds[:, stratum], 1e-9 * slices.widths)

    def log_moment(self, terms: tuple[float, ...], stratum: int, power: int) -> float:
        """The log of the evidence times the expectation of exp(power * a new value)."""
        slices = self._slices(Quantity(terms, tilt=power), {stratum: self._rule(stratum, self._by_mass, power)})[0]
        return float(log_sum(slices.log_masses))

    def log_likelihood_of_sd(self, stratum: int) -> PointFunction:
        """With all else integrated out. It is read from polynomials as far as the posterior has mass."""
        axis, order = self.axes[stratum], self.effort(8, 10)
        reach = axis.coordinate(self._rule(stratum, self._by_mass)[0].max()) + 0.3
        edges = np.linspace(0, reach, 2 + int(reach / 1.1))
        knots = axis.sd(nodes_of(edges, order)[0])
        # These weights only steer the choice of orders to where the mass is.
        places, log_masses = axis.scan(0.4)
        steering = np.interp(axis.coordinate(knots), places, np.maximum(log_masses, -1e3))
        slices, sds = self._slices(self._any, {stratum: (knots, steering)})
        logs = np.array([log_sum(slices.log_masses[sds[:, stratum] == knot]) for knot in knots]) - steering
        series = legendre_series(logs.reshape(-1, order))
        slope = self._ray(self._any, (stratum,))[1]

        def log_likelihood(sds: Points) -> Array:
            within = read_series(edges, series, axis.coordinate(sds.x))[1]
            return within + slope * np.maximum(sds.log - np.log(axis.sd(reach)), 0)

        return log_likelihood

    def _ray(self, quantity: Quantity, strata: Sequence[int]) -> tuple[float, float, float, float]:
        """For sds of these strata that grow together: the log of a remote one, the power of it that the evidence
        follows, and the quantity's log width there with its power."""
        studies = self.given.studies
        spread = max(study.width for study in studies) + np.ptp([study.centres[0] for study in studies])
        sds = np.full((len(_REMOTE), len(self.axes)), spread)
        sds[:, strata] *= _REMOTE[:, None]
        slices = self.given.roughly(quantity, sds)
        slope, growth = np.round(np.diff([slices.log_masses, np.log(slices.widths)])[:, 0] / np.diff(np.log(_REMOTE)))
        return np.log(spread * _REMOTE[-1]), slope, np.log(slices.widths[-1]), growth

    def remote_log_density(self, quantity: Quantity, stratum: int | None, z: Array) -> Array:
        """Up to a bounded error, that of the quantity plus a new effect in any `stratum`, far from its centre.

        A tail comes from the sds of some strata growing together, so each set of strata is followed to every scale.
        """
        typical = np.array([[self._rule(i, self._loosely)[0].max() for i in range(len(self.axes))]])
        width = np.hypot(self.given.roughly(quantity, typical).widths[0], 0 if stratum is None else typical[0, stratum])
        logs = [log_normal(z, width)]
        choices = [[None, *(part for _, part in axis.prior if isinstance(part, GivenDensity))] for axis in self.axes]
        for choice in product(*choices):
            priors = {i: prior for i, prior in enumerate(choice) if prior and prior.span.upper == np.inf}
            if priors:
                ray = self._ray(quantity, list(priors))
                logs.append(over_all_scales(partial(_along_ray, z, list(priors.values()), ray, stratum in priors)))
        return np.logaddexp.reduce(logs)


def _along_ray(z: Array, priors: Sequence[GivenDensity], ray: Sequence[float], has_effect: bool, u: Array) -> Array:
    """The log of the integrand over u, the log of the growing sds, with a row for each z."""
    start, slope, log_width, growth = ray
    sd = np.hypot(np.exp(log_width + growth * (u - start)), np.exp(u) * has_effect)
    log_prior = sum(prior.remote_log_density(POSITIVE.at(u)) + u for prior in priors)
    return log_prior + slope * np.maximum(u - start + np.log(_REMOTE[-1]), 0) + log_normal(z[:, None], sd)
