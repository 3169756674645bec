"""One analysis in numbers: its arms at the values of the constants, and the questions that it asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.domains import COUNT
from borrowspec.expressions.scales import IDENTITY, LOGIT
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.nodes import Member, Point
from borrowspec.graph.reduction import ReducedArm, reduce_arm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.criteria import Criterion, PosteriorCriterion, mean_criterion
from borrowspec.inference.densities.contrasts import contrast
from borrowspec.inference.densities.density import Density
from borrowspec.inference.nuisance.mixture import NuisanceMixture
from borrowspec.inference.nuisance.posteriors import JointPosterior, Members, MixedArmPosterior
from borrowspec.inference.nuisance.priors import marginal_prior, nuisance_marginal, prior_integral
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.quantities import Quantity, Region
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.likelihoods.rows import ROWS
from borrowspec.spec.nuisance import with_known_nuisance
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredCriterion, Event, PosteriorRule

_MOST_LISTED = 1_000_000

Chosen = Mapping[ArmPosterior, tuple[int, ...]]
"""For some arms, the components of which one is taken to hold."""


def constant_values(analysis: Analysis, given: Values | None = None) -> dict[sp.Symbol, Any]:
    """Each constant's number, or its entry in `given`, which those that use it then follow."""
    values: dict[sp.Symbol, Any] = {}
    for symbol, value in analysis.constants.items():
        values[symbol] = given[symbol] if given and symbol in given else evaluate(value, values)
    return values


@dataclass(frozen=True)
class Posteriors:
    """The posteriors after a batch of data: each arm's, and that of the parameter that is decided on."""

    arms: tuple[ArmPosterior, ...]
    density: Density
    joints: tuple[JointPosterior, ...] = ()
    """One for each arm that has nuisance parameters, or one for both arms if they share any."""
    others: tuple[ArmPosterior, ...] = ()
    """In a trial with further arms: those that a nuisance parameter ties to these."""

    def nuisance(self, symbol: sp.Symbol) -> Density:
        """The posterior of a nuisance parameter."""
        return next(joint for joint in self.joints if symbol in joint.prior.parts).hyperparameter(symbol)


def _within(posterior: ArmPosterior, components: Sequence[int] | None) -> Density:
    return posterior.density if components is None else posterior.component(components)


def _places(joint: JointPosterior, members: Chosen) -> Members:
    return {arm.place: members[arm] for arm in joint.arms if arm in members}


def _given_chosen(posterior: ArmPosterior, members: Chosen) -> Density:
    """One arm's posterior. The components that hold in another arm bear on it through a nuisance parameter."""
    own = members.get(posterior)
    if isinstance(posterior, MixedArmPosterior) and len(posterior.joint.arms) > 1:
        place, joint = posterior.place, posterior.joint
        return NuisanceMixture(joint.given(_places(joint, members)), lambda given: _within(given[place], own))
    return _within(posterior, own)


class Trial:
    """An analysis at the values of its constants: its arms, and the questions that it puts to their posteriors."""

    others: Sequence["Trial"] = ()
    """If it is one comparison among several arms: the other comparisons with the same control."""

    def __init__(
        self,
        analysis: Analysis,
        evaluator: Evaluator,
        reduced: Sequence[ReducedArm] | None = None,
        originals: Sequence[ArmModel | None] = (),
    ) -> None:
        """`reduced` are its reduced arms, if they are at hand. `originals` are the same arms at other constants."""
        self.evaluator = evaluator
        self.analysis, self.scale = analysis, analysis.scale
        self.reduced = reduced or [reduce_arm(arm) for arm in analysis.arms]
        self.constants = constant_values(analysis)
        self.arms = [
            ArmModel(arm, self.constants, evaluator, original) for arm, original in zip_longest(self.reduced, originals)
        ]
        self.level = self.value(analysis.level)
        self._with_nuisance: dict[Scenario, Posteriors] = {}
        self._regions: dict[Event, Region] = {}

    def value(self, expression: sp.Expr) -> float:
        """The number of a formula in the constants."""
        return float(evaluate(expression, self.constants))

    def with_constants(self, values: Mapping[str, float]) -> "Trial":
        """The same trial at other values of these constants. It shares every integral that they do not change."""
        return Trial(self.analysis.with_constants(values), self.evaluator, self.reduced, self.arms)

    def _are_whole(self, name: str, candidates: Array) -> Array:
        """For each candidate value of a constant, whether every count of the spec is then whole."""
        values = constant_values(self.analysis, {named(name): candidates})
        whole = np.ones(len(candidates), bool)
        for need in self.analysis.requirements:
            if need.domain.whole and need.value.free_symbols <= values.keys():
                whole &= COUNT.holds(evaluate(need.value, values))
        return whole

    def must_be_whole(self, name: str) -> bool:
        """Whether the constant sets a count of patients or events."""
        return not self._are_whole(name, np.array([self.constants[named(name)] + 1 / np.pi]))[0]

    def whole_values(self, name: str, low: float, high: float) -> Sequence[int]:
        """The constant's whole values in a range, at which every count is whole too."""
        candidates = np.arange(np.ceil(low), min(np.floor(high), np.ceil(low) + _MOST_LISTED) + 1)
        values = candidates[self._are_whole(name, candidates)]
        if high - low <= _MOST_LISTED:
            return [int(value) for value in values]
        steps = np.unique(np.diff(values))
        if len(steps) != 1:
            message = f"the whole values of '{name}' are not evenly spaced, so its range may span at most"
            raise refusal(self.analysis.at, f"{message} {_MOST_LISTED:,}; narrow it")
        return range(int(values[0]), int(high) + 1, int(steps[0]))

    def data(self, scenario: Scenario, arrays: Values | None = None) -> list[Values]:
        """Each arm's data in a scenario, as floats. `arrays` are the values of any further symbols in them."""
        data: list[Values] = [arm.numbers(given, arrays) for arm, given in zip(self.arms, scenario.data, strict=True)]
        for index, rows in enumerate(scenario.rows):
            data[index] = {**data[index], ROWS: rows.at(self.value)}
        return [WithPatients(data[0], scenario.patients)] if scenario.patients else data

    @property
    def every_arm(self) -> list[ArmModel]:
        """Its own arms, and then those of the `others`."""
        return [*self.arms, *(other.arms[0] for other in self.others)]

    def counterparts(self, scenario: Scenario) -> list[tuple["Trial", Scenario]]:
        """Each of the `others`, with its part of the same set of data."""
        names = [name for name, own in self.analysis.scenarios.items() if own is scenario]
        return [(other, other.analysis.scenarios[names[0]]) for other in self.others]

    @cached_property
    def shares_nuisance(self) -> bool:
        """Whether two arms have a nuisance parameter in common, so that they are not independent."""
        return len(self.reduced) > 1 and not set(self.reduced[0].shared).isdisjoint(self.reduced[1].shared)

    def combined(self, densities: Sequence[Density], pairs: tuple[Array, Array] | None = None) -> Density:
        """The parameter's density, from each arm's. The arms must be independent, or given what they share."""
        if self.analysis.parameter.contrast is None:
            return densities[0]
        assert not (self.shares_nuisance and all(isinstance(density, NuisanceMixture) for density in densities))
        return self._contrast(densities, pairs)

    def _contrast(self, densities: Sequence[Density], pairs: tuple[Array, Array] | None = None) -> Density:
        return contrast(densities[0], densities[1], CONTRASTS[str(self.analysis.parameter.contrast)], pairs)

    @cached_property
    def arm_priors(self) -> list[ArmPrior | None]:
        """With any nuisance parameter integrated out. None for one that depends on the data or is improper."""
        return list(map(marginal_prior, self.arms))

    @cached_property
    def prior(self) -> Density | None:
        """With two arms, the induced prior of their contrast. None if a prior depends on the data or is improper."""
        priors = [prior for prior in self.arm_priors if prior]
        if len(priors) < len(self.arms):
            return None
        if len(priors) == 1:
            return priors[0].density
        if set(self.reduced[0].shared_in_prior).isdisjoint(self.reduced[1].shared_in_prior):
            return self._contrast([prior.density for prior in priors])
        integral = prior_integral(self.arms, [{}, {}], 1)
        return NuisanceMixture(integral, lambda given: self._contrast([prior.density for prior in given]))

    def posteriors(self, data: Sequence[Values], size: int = 1, keep: bool = False) -> Posteriors:
        """The posteriors after each arm's `data`, a batch of `size`. For `keep`, see `ArmModel.posterior`."""
        if self.shares_nuisance:
            joint = JointPosterior(self.arms, data, size)
            return Posteriors(joint.arms, self._shared_contrast(joint.arms, {}), (joint,))
        arms: list[ArmPosterior] = []
        joints = []
        for arm, given in zip(self.arms, data, strict=True):
            if arm.reduced.shared:
                joints.append(JointPosterior([arm], [arm.baseline.completed(given) if arm.baseline else given], size))
                arms += joints[-1].arms
            else:
                arms.append(arm.posterior(given, size, keep))
        return Posteriors(tuple(arms), self.combined([arm.density for arm in arms]), tuple(joints))

    def after_same_data(self, posteriors: Posteriors) -> Posteriors:
        """The posteriors after the data that another model of the same arms has seen."""
        return self.posteriors([posterior.data for posterior in posteriors.arms])

    def _shared_contrast(self, arms: Sequence[ArmPosterior], members: Chosen) -> Density:
        """Of two arms of one `JointPosterior`."""
        mixed = [arm for arm in arms if isinstance(arm, MixedArmPosterior)]

        def given_nuisance(conditionals: Sequence[ArmPosterior]) -> Density:
            return self._contrast([_within(conditionals[arm.place], members.get(arm)) for arm in mixed])

        return NuisanceMixture(mixed[0].joint.given(_places(mixed[0].joint, members)), given_nuisance)

    def given_components(self, posteriors: Posteriors, members: Mapping[int, tuple[int, ...]]) -> Density:
        """The parameter's posterior, given that one of these components holds in each of these arms.

        The arms are counted through `posteriors.arms`, and then through `posteriors.others`.
        """
        arms = (*posteriors.arms, *posteriors.others)
        chosen = {arms[index]: components for index, components in members.items()}
        if self.shares_nuisance:
            return self._shared_contrast(posteriors.arms, chosen)
        return self.combined([_given_chosen(arm, chosen) for arm in posteriors.arms])

    @cached_property
    def nuisance_priors(self) -> dict[sp.Symbol, Density | None]:
        """The prior of each nuisance parameter by itself. None where that is improper."""
        return {symbol: nuisance_marginal(self.arms[0], symbol) for symbol in self.analysis.nuisance}

    def given_nuisance(self, values: Mapping[sp.Symbol, float]) -> "Trial":
        """The same trial, with every nuisance parameter known to have these values."""
        return Trial(with_known_nuisance(self.analysis, values), self.evaluator)

    def posteriors_of(self, scenario: Scenario) -> Posteriors:
        """Its integrals are kept, for the same scenario at other constants."""
        if not self.analysis.nuisance:
            return self.posteriors(self.data(scenario), keep=True)
        if scenario not in self._with_nuisance:
            self._with_nuisance[scenario] = self.posteriors(self.data(scenario))
        return self._with_nuisance[scenario]

    @cached_property
    def scenario_posteriors(self) -> dict[str, Posteriors]:
        """By each scenario's name. They are kept, so that a report draws the posteriors that it has summarised."""
        return {name: self.posteriors_of(scenario) for name, scenario in self.analysis.scenarios.items()}

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The range of the parameter."""
        if len(self.arms) == 2 and self.scale == IDENTITY and self.arms[0].scale == LOGIT:
            return -1.0, 1.0
        return float(self.scale.lower), float(self.scale.upper)

    @cached_property
    def _support(self) -> tuple[float, float]:
        """Narrower than `extent` where every component of the prior is."""
        if len(self.arms) == 2:
            return self.extent
        ends = []
        for component in self.reduced[0].components:
            distribution = component.distribution
            if not isinstance(distribution, Member):
                return self.extent
            if not sp.Tuple(*distribution.support).free_symbols <= self.constants.keys():
                return self.extent
            ends += [self.value(end) for end in distribution.support]
        return min(ends), max(ends)

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The parameter, then each derived quantity."""
        analysis = self.analysis
        quantities = {analysis.parameter.name: Quantity(X, self.scale, self.extent, self.constants, analysis.at)}
        for name, derived in analysis.derived.items():
            quantities[name] = Quantity(derived.formula, self.scale, self._support, self.constants, derived.at)
        return quantities

    def region(self, event: Event) -> Region:
        """The interval of the working scale on which the event holds."""
        if event not in self._regions:
            atoms = len(self.arms) == 1 and any(
                isinstance(component.distribution, Point) for component in self.reduced[0].components
            )
            self._regions[event] = self.quantities[event.quantity].region(event, self.extent, atoms)
        return self._regions[event]

    @cached_property
    def _nominal_width(self) -> float:
        """The order of size of the final posterior's sd, on the working scale."""
        groups = [(group, arm.planned) for arm in self.arms for group in arm.sampling.groups]
        if not self.arms[0].sampling.group_likelihood.is_normal:
            return float(1 / np.sqrt(1 + sum(planned.get(group.planned_amount, 0) for group, planned in groups)))
        # With an unknown sd no standard error is planned, and any unit will do for a tie.
        sizes = [planned.get(group.size, 1.0) for group, planned in groups]
        return float(min(sizes) if np.isfinite(sizes).any() else 1)

    def criterion(self, rule: PosteriorRule) -> PosteriorCriterion:
        """A criterion in numbers. Any look's fraction must have been put into its formulas."""
        threshold = self.value(rule.threshold)
        if isinstance(rule, DeclaredCriterion):
            return Criterion(self.region(rule.event), rule.comparison, threshold)
        quantity = self.quantities[rule.event.quantity]
        region = quantity.region(rule.event, self.extent, atoms=False)
        return mean_criterion(region, rule.comparison, threshold, quantity, self._nominal_width, rule.event)

    @cached_property
    def success(self) -> list[PosteriorCriterion]:
        """Of the final analysis."""
        return list(map(self.criterion, self.analysis.success))

    @property
    def direction(self) -> int:
        """1 if higher values are better, -1 if lower, and 0 if neither `benefit` nor the criteria tell."""
        if self.analysis.parameter.benefit:
            return 1 if self.analysis.parameter.benefit == "higher" else -1
        directions = {criterion.direction for criterion in self.success}
        return directions.pop() if len(directions) == 1 else 0

    @cached_property
    def futility(self) -> list[PosteriorCriterion]:
        """Of the final analysis."""
        return list(map(self.criterion, self.analysis.futility))
