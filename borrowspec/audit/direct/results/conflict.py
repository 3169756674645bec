"""Where an arm's outcome lies in its predictive distribution, before the data and after them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.nuisance.posteriors import JointPosterior, MixedPosterior
from borrowspec.audit.direct.model.nuisance.rules import Columns, rows_of
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.distributions.reference import REFERENCE
from borrowspec.likelihoods.likelihood import Likelihood

_SLIGHT_MASS, _LIKELY_NODE = 1e-16, 1e-5
_KNOTS = np.linspace(-9, 9, 361)
"""In standard errors."""


class PredictiveCheck:
    """Gives the probabilities of an outcome at most, and at least, as high as the observed one."""

    def __init__(self, arm: DirectArm, data: Values, posterior: DirectPosterior) -> None:
        self._arm, self._data, self._posterior = arm, data, posterior

    def _under(self, distribution: TabulatedMixture) -> RecomputedPart:
        observation = self._arm.observation(self._data)
        if observation is None:
            raise Absent
        x, masses = distribution.nodes(1e-16)
        below, above = observation.tails(x)
        return {"below": float(masses @ below), "above": float(masses @ above)}

    @cached_property
    def _prior(self) -> DirectPosterior:
        return self._arm.prior_near(self._posterior.likelihood.peaks)

    def before(self, members: Sequence[int]) -> RecomputedPart:
        """Under the prior's terms at these positions, with any nuisance parameters drawn from their priors."""
        if self._arm.arm.sampling.needs_rows:
            raise Absent
        if not isinstance(self._posterior, MixedPosterior):
            return self._under(self._prior.of(members))
        if self._arm.depends_on_data:
            raise Absent
        if any(term.moves for term in self._posterior.arm.terms):
            raise Unchecked("the audit has no second route to it under a prior that uses a nuisance parameter")
        x, masses = self._prior_near_estimate.of(members).nodes(_SLIGHT_MASS)
        rule = self._nuisance_prior.rule
        return self._of_estimate(rule.columns, x, np.exp(rule.log_priors) * masses)

    def after(self) -> RecomputedPart:
        """In a repeat of the trial, with any nuisance parameters drawn from their posterior."""
        posterior = self._posterior
        if self._arm.arm.sampling.needs_rows:
            raise Absent
        if not isinstance(posterior, MixedPosterior):
            return self._under(posterior.whole)
        joint = posterior.joint
        parts, masses = zip(*posterior.conditionals(joint.kept), strict=True)
        x = np.concatenate([part.points.x for part in parts])
        shares = np.exp(joint.log_masses[joint.kept] - joint.log_predictive)
        return self._of_estimate(rows_of(joint.rule.columns, joint.kept), x, shares * np.hstack(masses))

    @cached_property
    def _nuisance_prior(self) -> JointPosterior:
        """Raises Absent if it is improper."""
        terms = [term for symbol in self._arm.nuisance for term in self._arm.hyperpriors[symbol]]
        if any(term.density and term.density.member and term.density.member.family is REFERENCE for term in terms):
            raise Absent
        return JointPosterior([self._arm], [self._arm.no_data])

    @cached_property
    def _prior_near_estimate(self) -> DirectPosterior:
        """On panels that follow the likelihood where the nuisance parameters make it narrow."""
        assert isinstance(self._posterior, MixedPosterior)
        rule = self._nuisance_prior.rule
        likely = rows_of(rule.columns, rule.log_priors[:, 0] > np.log(_LIKELY_NODE))
        peaks = self._posterior.arm.likelihood(likely).peaks
        return self._arm.prior_near([(centre, np.quantile(widths, p)) for centre, widths in peaks for p in (0, 0.5)])

    def _of_estimate(self, columns: Columns, x: Array, masses: Array) -> RecomputedPart:
        """From joint masses, with a row for each node of the nuisance parameters and a column for each value x."""
        arm = self._arm
        (group,) = arm.groups
        if not group.likelihood.is_normal:
            raise Absent
        if not self._data[group.amount]:
            return {"below": 1.0, "above": 1.0}
        errors = value_of(arm.graph.uncertain.get(group.size, group.size), {**arm.constants, **self._data, **columns})
        arm.effort.spend(masses.size)
        below = float(np.sum(masses * _standard_tail(group.likelihood, (x - self._data[group.outcome]) / errors)))
        return {"below": below, "above": float(masses.sum()) - below}


def _standard_tail(likelihood: Likelihood, distances: Array) -> Array:
    """The chance that an estimate is at most one that lies so many standard errors below the parameter."""
    at_knots = Observation(likelihood, 0.0, 1.0).tail(_KNOTS, above=False)
    return make_interp_spline(_KNOTS, at_knots, 5)(np.clip(distances, _KNOTS[0], _KNOTS[-1]))
