"""What both searches share: the design at one value of the constant, and the form of the answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Generic, TypeVar

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.protocols.worst_case import protocol_range
from borrowspec.design.simulated.design import SimulatedDesign, simulated_design
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.simulated.trials import SimulatedTrials
from borrowspec.design.simulated.worst_case import simulated_worst_case
from borrowspec.design.solving.substudies import AnyTrial, design_of, first_of
from borrowspec.design.truths import Truths, ranges_of, truth_grid
from borrowspec.design.worst_case.findings import null_is_success
from borrowspec.design.worst_case.ranges import STATE_A_RANGE, ControlRange, control_range
from borrowspec.design.worst_case.search import WorstCaseSearch
from borrowspec.errors import AccuracyError, SpecError, in_full, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.design import NearbyValue, WorstCase
from borrowspec.results.simulated import standard_error_of
from borrowspec.spec.plan import Solve

SLACK = 1e-12
"""By how much a probability may miss its target, which only rounding can make it do."""


@dataclass(frozen=True)
class Tried:
    """What one value of the constant gives."""

    value: float
    probability: float | None
    """The least power or the greatest type I error. None if the entry that is `given` has no solution here."""
    given: Mapping[str, float] = field(default_factory=dict)
    """The constant of that entry with its solution, and then those of any entries that it is given in turn."""
    worst_case: WorstCase | None = None

    @property
    def given_value(self) -> float | None:
        return next(iter(self.given.values()), None)


@dataclass(frozen=True)
class Answer:
    """What a search finds."""

    best: Tried
    """The solution; or, if the target is not met, the value that came nearest."""
    is_met: bool
    larger_also_meet: bool = False
    stable_from: float | None = None
    nearby: tuple[NearbyValue, ...] = ()


@dataclass(frozen=True)
class Attempt:
    """One value of the constant. This kind has nothing more: it is simulated, or its `given` entry has no solution."""

    tried: Tried

    @property
    def largest_jump(self) -> float:
        """How far the probability can jump between this value and the next. Chance gives a simulated one its teeth."""
        return standard_error_of(self.tried.probability) or 0

    @property
    def designs(self) -> Sequence[TrialDesign]:
        """Those from which `bound_with` works; none if it has no bound."""
        return ()

    def bound_with(self, other: "Attempt", upper: bool) -> float:
        """For counts: a bound on the greatest type I error, at any value between this one and a near one."""
        return float(upper)


@dataclass(frozen=True)
class _SummedAttempt(Attempt):
    design: TrialDesign
    truths: Truths | WorstCaseSearch
    """Those of the entry's truths that are possible, or the search over those of the worst case."""

    @property
    def largest_jump(self) -> float:
        return self.design.largest_jump(self.truths) if isinstance(self.truths, Truths) else 0.0

    @property
    def designs(self) -> Sequence[TrialDesign]:
        return (self.design,)

    def bound_with(self, other: Attempt, upper: bool) -> float:
        probability = self.design.success_bound(other.designs[0], upper)
        assert probability is not None
        if isinstance(self.truths, WorstCaseSearch):
            return self.truths.largest(probability)
        return float(probability(self.truths).max())


def range_of_worst_case(trial: AnyTrial, solve: Solve) -> ControlRange:
    """For an entry with `truth: worst_case`. It is refused if the design has no worst case."""
    if null_is_success(first_of(trial)):
        message = "all that success claims is true at the null value, so there is no type I error to hold"
        raise refusal(solve.at, f"{message}; write the margin that the rule tests as 'null_value'")
    if is_simulated(first_of(trial)) and not design_of(trial).control_range:
        raise refusal(solve.at, f"this design is simulated, so its worst case has no default range; {STATE_A_RANGE}")
    controls = protocol_range(trial) if isinstance(trial, ProtocolTrial) else control_range(trial)
    if controls is None:
        raise refusal(solve.at, f"no historical component and no truth gives the worst case a range; {STATE_A_RANGE}")
    return controls


Varied = TypeVar("Varied", Trial, ProtocolTrial)


@dataclass(frozen=True)
class Target(ABC, Generic[Varied]):
    """One entry of `solve`, in the trial whose constant it varies."""

    trial: Varied
    solve: Solve
    solve_given: Callable[[Varied], Answer] | None
    """Solves the entry that is `given`, in a trial at other constants."""

    @property
    def level(self) -> float:
        return first_of(self.trial).value(self.solve.level)

    def is_met_by(self, tried: Tried) -> bool:
        if tried.probability is None:
            return False
        if self.solve.target == "power":
            return tried.probability >= self.level - SLACK
        return tried.probability <= self.level + SLACK

    def _check_possible(self, possible: Array) -> None:
        if not possible.any():
            raise refusal(self.solve.at, "none of these truths is possible; move them into the parameter's range")

    def _least_favourable(self, value: float, probabilities: Array) -> Tried:
        """From the probability at each truth."""
        if not np.isfinite(probabilities.astype(float)).all():
            raise AccuracyError(f"the probability of success could not be computed with {self.solve.vary} = {value:g}")
        return Tried(value, (min if self.solve.target == "power" else max)(probabilities.tolist()))

    @abstractmethod
    def _judged(self, trial: Varied, value: float, like: Attempt | None) -> Attempt:
        """From the trial at this value, and at the solution of any entry that is `given`."""

    def _attempt(self, value: float, like: Attempt | None) -> Attempt:
        trial = self.trial.with_constants({self.solve.vary: value})
        given = {}
        if self.solve_given:
            assert self.solve.given
            answer = self.solve_given(trial)
            if not answer.is_met:
                return Attempt(Tried(value, None))
            given = {design_of(trial).solve[self.solve.given].vary: answer.best.value, **answer.best.given}
            trial = trial.with_constants(given)
        attempt = self._judged(trial, value, like)
        return replace(attempt, tried=replace(attempt.tried, given=given))

    def attempt(self, value: float, like: Attempt | None = None) -> Attempt:
        """Works out the probability of success with the constant set to this value. A refusal names the value.

        `like` is an attempt with counts that differs only in its thresholds, and so has the same posteriors.
        """
        try:
            return self._attempt(value, like)
        except SpecError as error:
            where = f"with {self.solve.vary} = {in_full(value)}"
            problems = [replace(problem, message=f"{where}, {problem.message}") for problem in error.problems]
            raise SpecError(problems) from error


class TrialTarget(Target[Trial]):
    """In a trial of one parameter, or of two arms."""

    def _possible_truths(self, trial: Trial) -> Truths:
        _, truths = truth_grid(trial, self.solve.truth)
        self._check_possible(truths.possible)
        return truths[truths.possible]

    @property
    def _probability(self) -> Callable[[RepeatedTrials | SimulatedTrials], Array]:
        return attrgetter("success" if self.solve.target == "power" else "type_1_error")

    def _simulated(self, design: SimulatedDesign, value: float) -> Attempt:
        if self.solve.is_worst_case:
            worst = simulated_worst_case(design, range_of_worst_case(design.trial, self.solve))
            return Attempt(Tried(value, worst.type_1_error, worst_case=worst))
        (probabilities,) = design.expectations(self._possible_truths(design.trial), [self._probability])
        return Attempt(self._least_favourable(value, probabilities))

    def _at_truths(self, trial: Trial, value: float, like: Attempt | None) -> Attempt:
        truths = self._possible_truths(trial)
        design = TrialDesign(trial, ranges_of([truths]))
        if like:
            design.share_posteriors(like.designs[0])
        tried = self._least_favourable(value, self._probability(RepeatedTrials(design, truths)))
        return _SummedAttempt(tried, design, truths)

    def _in_worst_case(self, trial: Trial, value: float, like: Attempt | None) -> Attempt:
        search = WorstCaseSearch(trial, range_of_worst_case(trial, self.solve))
        if like:
            search.design.share_posteriors(like.designs[0])
        return _SummedAttempt(Tried(value, search.type_1_error, worst_case=search.result()), search.design, search)

    def _judged(self, trial: Trial, value: float, like: Attempt | None) -> Attempt:
        if simulated := simulated_design(trial):
            return self._simulated(simulated, value)
        judge = self._in_worst_case if self.solve.is_worst_case else self._at_truths
        return judge(trial, value, like)
