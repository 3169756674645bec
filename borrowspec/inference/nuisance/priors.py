"""An arm's prior where it depends on nuisance parameters, with those integrated out under their own priors."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.graph.cases import closure
from borrowspec.inference.arm_prior import ArmPrior, with_definitions
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.hyperparameters.nested import central_values, scale_of
from borrowspec.inference.nuisance.grids import Given, MovingPeak
from borrowspec.inference.nuisance.integral import NuisanceIntegral, NuisancePrior
from borrowspec.inference.nuisance.mixture import NuisanceMixture
from borrowspec.quadrature.logs import Logs

Priors = tuple[ArmPrior, ...]


def nuisance_prior(arm: ArmModel, symbols: Iterable[sp.Symbol]) -> NuisancePrior:
    """Of these nuisance parameters, which must include all that their priors use."""
    wanted = set(symbols)
    parts = {symbol: parts for symbol, parts in arm.reduced.shared_priors.items() if symbol in wanted}
    return NuisancePrior(parts, arm.defined_constants, arm.evaluator)


def nuisance_marginal(arm: ArmModel, symbol: sp.Symbol) -> Density | None:
    """The prior of one nuisance parameter, with any others in it integrated out. None if it is improper."""
    symbols = closure({symbol}, arm.reduced.shared_priors)
    if arm.reduced.has_improper_nuisance(symbols):
        return None
    prior = nuisance_prior(arm, symbols)
    if len(symbols) > 1:
        alone = NuisanceIntegral(prior, 1, lambda _, rows: rows, lambda rows: Given(Logs(np.zeros(len(rows)))))
        return alone.marginal(symbol)
    scale = scale_of([part.distribution for part in prior.parts[symbol]], prior.constants)
    return arm.evaluator.mixture(prior.parts[symbol], scale, prior.constants)


def moving_peaks(prior: ArmPrior) -> list[MovingPeak]:
    """Of the components that move with the nuisance parameters, with any other hyperparameter at a central value."""
    reduced = prior.reduced
    moving = [i for i, part in enumerate(reduced.components) if reduced.symbols(part) & reduced.shared_priors.keys()]
    peaks = []
    for case in prior.cases(moving):
        block, distribution = case.case.reduced
        density = prior.evaluator.density(distribution, case.scale, central_values(block, case.values), prior.size)
        if density.size > 1:
            peaks.append(MovingPeak.of_density(density))
    return peaks


def _priors_at(arms: Sequence[ArmModel], data: Sequence[Values], values: Values, rows: Array) -> Priors:
    priors = []
    for arm, of_arm in zip(arms, data, strict=True):
        known = {**arm.constants, **take(of_arm, rows), **values}
        priors.append(arm.prior or ArmPrior(arm.reduced, known, len(rows), arm.evaluator))
    return tuple(priors)


def _given(size: int, members: Sequence[int] | None, priors: Priors) -> Given:
    """With `members`, the factor is the weight of those components of the first arm."""
    logs = np.zeros(size) if members is None else np.broadcast_to(priors[0].log_weight(members), size)
    return Given(Logs(logs), lambda: [peak for prior in priors for peak in moving_peaks(prior)])


def prior_integral(
    arms: Sequence[ArmModel], data: Sequence[Values], size: int, members: Sequence[int] | None = None
) -> NuisanceIntegral[Priors]:
    """Over the nuisance parameters in these arms' priors, before the data; with `members`, given those components."""

    def given(priors: Priors) -> Given:
        return _given(max(prior.size for prior in priors), members, priors)

    symbols = [symbol for arm in arms for symbol in arm.reduced.shared_in_prior]
    return NuisanceIntegral(nuisance_prior(arms[0], symbols), size, partial(_priors_at, arms, data), given)


class MixedArmPrior(ArmPrior):
    """It has no `components` of its own, since those hold only given the nuisance parameters."""

    def __init__(self, arm: ArmModel, data: Values, size: int) -> None:
        """`data` are needed only by a prior that depends on them."""
        self.arm, self.data = arm, data
        self.reduced, self.size, self.evaluator = arm.reduced, size, arm.evaluator
        self.values = with_definitions(arm.reduced, {**arm.constants, **data}, size, arm.evaluator)
        self._integrals: dict[tuple[int, ...], NuisanceIntegral[Priors]] = {}

    @cached_property
    def is_improper(self) -> bool:
        return self.reduced.has_improper_nuisance(self.reduced.shared_in_prior)

    @cached_property
    def _integral(self) -> NuisanceIntegral[Priors]:
        return prior_integral([self.arm], [self.data], self.size)

    @cached_property
    def _anywhere(self) -> ArmPrior:
        """The prior at one value of the nuisance parameters, for whatever in it does not depend on them."""
        ones = dict.fromkeys(self.reduced.shared_in_prior, np.float64(1))
        return ArmPrior(self.reduced, {**self.values, **ones}, self.size, self.evaluator)

    def _given_components(self, components: Iterable[int]) -> NuisanceIntegral[Priors]:
        members = tuple(components)
        if not self.reduced.has_uncertain_weights:
            return self._integral
        if members not in self._integrals:
            self._integrals[members] = prior_integral([self.arm], [self.data], self.size, members)
        return self._integrals[members]

    def log_weight(self, components: Iterable[int]) -> Array:
        if not self.reduced.has_uncertain_weights:
            return self._anywhere.log_weight(components)
        return self._given_components(components).total.checked("a weight")

    def component(self, components: Iterable[int]) -> Density:
        members = tuple(components)
        used = set().union(*(self.reduced.symbols(self.reduced.components[i]) for i in members))
        if used.isdisjoint(self.reduced.shared_priors):
            return self._anywhere.component(members)
        return NuisanceMixture(self._given_components(members), lambda priors: priors[0].component(members))

    @cached_property
    def density(self) -> Density:
        return NuisanceMixture(self._integral, lambda priors: priors[0].density)


def marginal_prior(arm: ArmModel) -> ArmPrior | None:
    """An arm's prior before the data, with any nuisance parameter integrated out. None where `arm.prior` would be."""
    if not arm.reduced.shared_in_prior or arm.reduced.depends_on_data or arm.is_improper:
        return arm.prior
    return MixedArmPrior(arm, {}, 1)
