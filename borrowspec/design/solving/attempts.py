"""What both searches share: the design at one value of the constant, and the form of the answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.simulated.design import SimulatedDesign, simulated_design
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.simulated.worst_case import simulated_worst_case
from borrowspec.design.truths import Truths, ranges_of, truth_grid
from borrowspec.design.worst_case.findings import null_is_success
from borrowspec.design.worst_case.ranges import ControlRange, control_range
from borrowspec.design.worst_case.search import WorstCaseSearch
from borrowspec.errors import AccuracyError, SpecError, in_full, refusal
from borrowspec.inference.trial import Trial
from borrowspec.results.design import NearbyValue, WorstCase
from borrowspec.spec.plan import Solve

SLACK = 1e-12
"""By how much a probability may miss its target, which only rounding can make it do."""
STATE_A_RANGE = "state the control's range, as 'worst_case: {control: [low, high]}' under 'design'"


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
    """One value of the constant, with the design there. That is None if it is simulated.

    It is None too if the entry that is `given` has no solution.
    """

    tried: Tried
    design: TrialDesign | None = None
    truths: Truths | WorstCaseSearch | None = None
    """Those of the entry's truths that are possible, or the search over those of the worst case."""

    def bound_with(self, other: "Attempt", upper: bool) -> float:
        """For counts: a bound on the greatest type I error, at any value between this one and a near one."""
        assert self.design and other.design and self.truths is not None
        probability = self.design.success_bound(other.design, upper)
        assert probability is not None
        if isinstance(self.truths, WorstCaseSearch):
            return self.truths.largest(probability)
        return float(probability(self.truths).max())


def range_of_worst_case(trial: Trial, solve: Solve) -> ControlRange:
    """For an entry with `truth: worst_case`. It is refused if the design has no worst case."""
    if null_is_success(trial):
        message = "all that success claims is true at the null value, so there is no type I error to hold"
        raise refusal(solve.at, f"{message}; write the margin that the rule tests as 'null_value'")
    assert trial.analysis.design is not None
    if is_simulated(trial) and not trial.analysis.design.control_range:
        raise refusal(solve.at, f"this design is simulated, so its worst case has no default range; {STATE_A_RANGE}")
    controls = control_range(trial)
    if controls is None:
        raise refusal(solve.at, f"no historical component and no truth gives the worst case a range; {STATE_A_RANGE}")
    return controls


@dataclass(frozen=True)
class Target:
    """One entry of `solve`, in the trial whose constant it varies."""

    trial: Trial
    solve: Solve
    solve_given: Callable[[Trial], Answer] | None
    """Solves the entry that is `given`, in a trial at other constants."""

    @property
    def level(self) -> float:
        return self.trial.value(self.solve.level)

    def is_met_by(self, tried: Tried) -> bool:
        if tried.probability is None:
            return False
        if self.solve.target == "power":
            return tried.probability >= self.level - SLACK
        return tried.probability <= self.level + SLACK

    def _possible_truths(self, trial: Trial) -> Truths:
        _, truths = truth_grid(trial, self.solve.truth)
        truths = truths[truths.possible]
        if not len(truths):
            raise refusal(self.solve.at, "none of these truths is possible; move them into the parameter's range")
        return truths

    def _simulated(self, design: SimulatedDesign, value: float) -> Attempt:
        if self.solve.is_worst_case:
            worst = simulated_worst_case(design, range_of_worst_case(design.trial, self.solve))
            return Attempt(Tried(value, worst.type_1_error, worst_case=worst))
        is_power = self.solve.target == "power"
        question = attrgetter("success" if is_power else "type_1_error")
        (probabilities,) = design.expectations(self._possible_truths(design.trial), [question])
        return Attempt(Tried(value, min(probabilities) if is_power else max(probabilities)))

    def _at_truths(self, trial: Trial, value: float, like: TrialDesign | None) -> Attempt:
        truths = self._possible_truths(trial)
        design = TrialDesign(trial, ranges_of([truths]))
        if like:
            design.share_posteriors(like)
        trials = RepeatedTrials(design, truths)
        probabilities = trials.success if self.solve.target == "power" else trials.type_1_error
        if not np.isfinite(probabilities).all():
            raise AccuracyError(f"the probability of success could not be computed with {self.solve.vary} = {value:g}")
        worst = probabilities.min() if self.solve.target == "power" else probabilities.max()
        return Attempt(Tried(value, float(worst)), design, truths)

    def _in_worst_case(self, trial: Trial, value: float, like: TrialDesign | None) -> Attempt:
        search = WorstCaseSearch(trial, range_of_worst_case(trial, self.solve))
        if like:
            search.design.share_posteriors(like)
        return Attempt(Tried(value, search.type_1_error, worst_case=search.result()), search.design, search)

    def _attempt(self, value: float, like: TrialDesign | None) -> Attempt:
        trial = self.trial.with_constants({self.solve.vary: value})
        given = {}
        if self.solve_given:
            assert self.solve.given and trial.analysis.design
            answer = self.solve_given(trial)
            if not answer.is_met:
                return Attempt(Tried(value, None))
            given = {trial.analysis.design.solve[self.solve.given].vary: answer.best.value, **answer.best.given}
            trial = trial.with_constants(given)
        judge = self._in_worst_case if self.solve.is_worst_case else self._at_truths
        simulated = simulated_design(trial)
        attempt = self._simulated(simulated, value) if simulated else judge(trial, value, like)
        return replace(attempt, tried=replace(attempt.tried, given=given))

    def attempt(self, value: float, like: TrialDesign | None = None) -> Attempt:
        """Works out the probability of success with the constant set to this value. A refusal names the value.

        `like` is a design with counts that differs only in its thresholds, and so has the same posteriors.
        """
        try:
            return self._attempt(value, like)
        except SpecError as error:
            where = f"with {self.solve.vary} = {in_full(value)}"
            problems = [replace(problem, message=f"{where}, {problem.message}") for problem in error.problems]
            raise SpecError(problems) from error
