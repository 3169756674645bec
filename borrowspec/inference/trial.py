"""One analysis in numbers: its arms at the values of the constants, and the questions that it asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtri

from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.domains import COUNT
from borrowspec.expressions.scales import IDENTITY, LOGIT
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.nodes import Member, Point
from borrowspec.graph.reduction import ReducedArm, reduce_arm
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.densities.contrasts import contrast
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.quantities import Quantity, Region
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.spec.plan import Analysis, DeclaredCriterion, Event, Scenario

_MOST_LISTED = 1_000_000


def constant_values(analysis: Analysis, given: Values | None = None) -> dict[sp.Symbol, Any]:
    values: dict[sp.Symbol, Any] = {}
    for symbol, value in analysis.constants.items():
        values[symbol] = given[symbol] if given and symbol in given else evaluate(value, values)
    return values


@dataclass(frozen=True)
class Criterion:
    """A criterion in numbers."""

    region: Region
    comparison: str
    threshold: float

    def met(self, probability: Probability) -> Array:
        """A probability within its error of the threshold equals it, so rounding never decides a tie."""
        excess = (probability.value - self.threshold) * self.sign
        slack = np.where(probability.error > 0, np.maximum(probability.error, 1e-9), 1e-12)
        return np.asarray(excess >= -slack if "=" in self.comparison else excess > slack)

    def judged(self, density: Density) -> tuple[Probability, Array]:
        """For each row of the density: the probability of the region, and whether it meets the threshold."""
        probability = self.region.probability(density)
        if np.isnan(probability.value).any() or not np.isfinite(probability.error).all():
            raise AccuracyError("the probability in a criterion could not be computed, so there is no verdict")
        return probability, self.met(probability)

    def holds(self, density: Density) -> Array:
        return self.judged(density)[1]

    @property
    def direction(self) -> int:
        """1 if it asks for higher values of the parameter, -1 for lower, and 0 if its region has two ends."""
        return self.sign * ((self.region.upper is None) - (self.region.lower is None))

    @property
    def sign(self) -> int:
        return 1 if ">" in self.comparison else -1

    def margin(self, probability: Array, thresholds: Array | None = None) -> Array:
        """Positive where it is met, at its own threshold or at these. Roots are quick to find on the probit scale."""
        level = ndtri(self.threshold if thresholds is None else thresholds)
        excess = self.sign * (ndtri(np.clip(probability, 1e-300, 1 - 1e-16)) - level)
        return np.asarray(excess + (3e-10 if "=" in self.comparison else -3e-10))


@dataclass(frozen=True)
class Posteriors:
    """The posteriors after a batch of data: each arm's, and that of the parameter that is decided on."""

    arms: tuple[ArmPosterior, ...]
    density: Density


class Trial:
    def __init__(
        self, analysis: Analysis, derived: Sequence[ReducedArm] | None = None, originals: Sequence[ArmModel] = ()
    ) -> None:
        """`originals` are the same arms at other constants."""
        self.analysis, self.scale = analysis, analysis.scale
        self.derived = derived or [reduce_arm(arm) for arm in analysis.arms]
        self.constants = constant_values(analysis)
        self.arms = [ArmModel(arm, self.constants, original) for arm, original in zip_longest(self.derived, originals)]
        self.level = self.value(analysis.level)

    def value(self, expression: sp.Expr) -> float:
        return float(evaluate(expression, self.constants))

    def with_constants(self, values: Mapping[str, float]) -> "Trial":
        return Trial(self.analysis.with_constants(values), self.derived, self.arms)

    def with_planned(self, sizes: Sequence[Values]) -> "Trial":
        """The same trial with some of each arm's planned sizes replaced."""
        trial = self.with_constants({})
        for arm, changed in zip(trial.arms, sizes, strict=True):
            arm.planned.update(changed)
        return trial

    def _are_whole(self, name: str, candidates: Array) -> Array:
        values, whole = constant_values(self.analysis, {named(name): candidates}), np.ones(len(candidates), bool)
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
        if len(steps := np.unique(np.diff(values))) != 1:
            message = f"the whole values of '{name}' are not evenly spaced, so its range may span at most"
            raise refusal(self.analysis.at, f"{message} {_MOST_LISTED:,}; narrow it")
        return range(int(values[0]), int(high) + 1, int(steps[0]))

    def data(self, scenario: Scenario) -> list[Values]:
        data: list[Values] = [arm.numbers(own) for arm, own in zip(self.arms, scenario.data, strict=True)]
        return [WithPatients(data[0], scenario.patients)] if scenario.patients else data

    def combined(self, densities: Sequence[Density], pairs: tuple[Array, Array] | None = None) -> Density:
        """The parameter's density, from each arm's."""
        if self.analysis.parameter.contrast is None:
            return densities[0]
        return contrast(densities[0], densities[1], CONTRASTS[self.analysis.parameter.contrast], pairs)

    @cached_property
    def prior(self) -> Density | None:
        """With two arms, the induced prior of their contrast. None if a prior depends on the data or is improper."""
        priors = [arm.prior.density for arm in self.arms if arm.prior]
        return self.combined(priors) if len(priors) == len(self.arms) else None

    def outcome(self, data: Sequence[Values], size: int = 1, keep: bool = False) -> Posteriors:
        arms = tuple(arm.posterior(own, size, keep) for arm, own in zip(self.arms, data, strict=True))
        return Posteriors(arms, self.combined([arm.density for arm in arms]))

    def outcome_of(self, scenario: Scenario) -> Posteriors:
        """Its integrals are kept, for the same scenario at other constants."""
        return self.outcome(self.data(scenario), keep=True)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The range of the parameter."""
        if len(self.arms) == 2 and self.scale == IDENTITY and self.arms[0].scale == LOGIT:
            return -1.0, 1.0
        return float(self.scale.lower), float(self.scale.upper)

    @cached_property
    def _support(self) -> tuple[float, float]:
        """Narrower than `extent` where every component of the prior is."""
        distributions = [component.distribution for component in self.derived[0].components]
        ends = [
            end
            for distribution in distributions
            if isinstance(distribution, Member)
            for end in distribution.support
            if end.free_symbols <= self.constants.keys()
        ]
        if len(self.arms) == 2 or len(ends) < 2 * len(distributions):
            return self.extent
        return min(map(self.value, ends)), max(map(self.value, ends))

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The parameter, then each derived quantity."""
        analysis = self.analysis
        derived = {
            name: Quantity(d.formula, self.scale, self._support, self.constants, d.at)
            for name, d in analysis.derived.items()
        }
        return {analysis.parameter.name: Quantity(X, self.scale, self.extent, self.constants, analysis.at), **derived}

    def region(self, event: Event) -> Region:
        atoms = len(self.arms) == 1 and any(
            isinstance(component.distribution, Point) for component in self.derived[0].components
        )
        return self.quantities[event.quantity].region(event, self.extent, atoms)

    def _tests(self, criteria: Sequence[DeclaredCriterion]) -> list[Criterion]:
        return [
            Criterion(self.region(criterion.event), criterion.comparison, self.value(criterion.threshold))
            for criterion in criteria
        ]

    @cached_property
    def success(self) -> list[Criterion]:
        return self._tests(self.analysis.success)

    @property
    def direction(self) -> int:
        """1 if higher values are better, -1 if lower, and 0 if neither `benefit` nor the criteria tell."""
        if self.analysis.parameter.benefit:
            return 1 if self.analysis.parameter.benefit == "higher" else -1
        directions = {test.direction for test in self.success}
        return directions.pop() if len(directions) == 1 else 0

    @cached_property
    def futility(self) -> list[Criterion]:
        return self._tests(self.analysis.futility)
