"""The posterior of one interval's hazard, from that of the effect."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.nuisance.grids import Given
from borrowspec.inference.nuisance.mixture import NuisanceMixture
from borrowspec.inference.nuisance.posteriors import Conditionals, MixedArmPosterior
from borrowspec.inference.nuisance.priors import marginal_prior
from borrowspec.inference.survival.piecewise import HazardLikelihood, PiecewiseLikelihood, has_hazard_posteriors


def _given_shared(effect: ArmPosterior, index: int) -> ArmPosterior:
    whole = effect.log_likelihood
    assert isinstance(whole, PiecewiseLikelihood)
    return ArmPosterior(whole.priors[index], HazardLikelihood(whole, index, effect.density), {})


class MixedHazardPosterior(ArmPosterior):
    """With the hyperparameter that the intervals share integrated out. It has no `components` and no predictive."""

    def __init__(self, effect: MixedArmPosterior, index: int) -> None:
        self.integral, self.index, self.size = effect.joint.integral, index, effect.size
        self.reduced = effect.reduced.hazards[index]
        prior = marginal_prior(effect.model.hazards[self.reduced])
        assert prior is not None
        self.prior = prior
        self.everything = range(len(self.reduced.components))
        self._at_nodes = _given_shared(self.integral.nodes.model[0], index)

    def _given(self, conditionals: Conditionals) -> ArmPosterior:
        is_at_nodes = conditionals is self.integral.nodes.model
        return self._at_nodes if is_at_nodes else _given_shared(conditionals[0], self.index)

    @cached_property
    def density(self) -> Density:
        return NuisanceMixture(self.integral, lambda conditionals: self._given(conditionals).density)

    def log_weight(self, components: Iterable[int]) -> Array:
        of_nodes = self.integral.nodes.log_weights
        return np.minimum(log_total(of_nodes + self._at_nodes.log_weight(components).reshape(of_nodes.shape)), 0)

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        users = self.users(symbol)

        def with_a_user(conditionals: Conditionals) -> Given:
            whole = self.integral.given(conditionals)
            return Given(whole.log_factor + self._given(conditionals).log_weight(users), whole.peaks)

        integral = self.integral.part(with_a_user, np.zeros(self.size))
        return NuisanceMixture(integral, lambda conditionals: self._given(conditionals).hyperparameter(symbol))


def hazard_posterior(effect: ArmPosterior, index: int) -> ArmPosterior | None:
    """None where it is not computed."""
    if not has_hazard_posteriors(effect.reduced):
        return None
    if not isinstance(effect, MixedArmPosterior):
        return _given_shared(effect, index)
    if effect.model.hazards[effect.reduced.hazards[index]].is_improper:
        return None
    return MixedHazardPosterior(effect, index)
