"""The largest familywise error over the control's true value, with every arm at the null value."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from borrowspec.design.protocols.arms.comparisons import like_arms
from borrowspec.design.protocols.designs import arms_design, joint_design
from borrowspec.design.protocols.questions import any_succeeds, binds_futility
from borrowspec.design.protocols.repetitions import JointDesign, SimulatedJointDesign
from borrowspec.design.protocols.truths import for_every_substudy, protocol_ranges, with_own_truths
from borrowspec.design.simulated.samplers import sampler_of
from borrowspec.design.simulated.worst_case import SimulatedWorstCase, highest
from borrowspec.design.truths import Truths, nuisance_points
from borrowspec.design.worst_case.findings import found_by
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.design.worst_case.ranges import STATE_A_RANGE, ControlRange, control_range
from borrowspec.design.worst_case.search import ErrorSearch, truths_across
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.design import WorstCase
from borrowspec.results.diagnostics import Fields, Notes


class _NullArms(NullTruths):
    """The distance between two truths is that of all the arms' outcomes together."""

    def __init__(self, trial: ProtocolTrial) -> None:
        super().__init__(trial.first)
        self._comparisons = list(map(NullTruths, trial.substudies.values()))

    def outcome_moments(self, controls: Array) -> Iterator[tuple[Array, Array]]:
        *others, last = self._comparisons
        for comparison in others:
            yield next(comparison.outcome_moments(controls))
        yield from last.outcome_moments(controls)


def _first_alone(trial: ProtocolTrial) -> Trial:
    return with_own_truths(trial, next(iter(trial.substudies)))


def protocol_range(trial: ProtocolTrial, main: ProtocolTrial | None = None) -> ControlRange | None:
    """As `control_range`. Where the default one is too wide to search, it is as much as every comparison can afford."""
    ranges = []
    for first, *_ in like_arms(trial):
        found = control_range(with_own_truths(trial, first), main.first if main else None)
        if found is None:
            return None
        ranges.append(found)
    low, high = max(found.low for found in ranges), min(found.high for found in ranges)
    return ControlRange(low, high, ranges[0].is_stated, any(found.is_narrowed for found in ranges))


def error_of(design: JointDesign, truths: Truths) -> Array:
    """The familywise error as a type I error counts it, with every arm at each of these null truths."""
    question = partial(any_succeeds, obeys_futility=binds_futility(design.trial))
    return design.expectations(for_every_substudy(design.trial, truths), [question])[0]


class FamilywiseSearch:
    """Over one range of the control's true values."""

    def __init__(
        self,
        trial: ProtocolTrial,
        controls: ControlRange,
        at_hand: JointDesign | None = None,
        like: JointDesign | None = None,
    ) -> None:
        """`at_hand` is the same trial's design for other truths. For `like`, see `joint_design`."""
        self.trial, self.controls = trial, controls
        self.nulls = _NullArms(trial)
        binds = binds_futility(trial)
        if at_hand and not at_hand.alone:
            self.design = at_hand
        elif at_hand and trial.first.arms[0].sampling.group_likelihood.outcomes.is_bounded:
            self.design = arms_design(trial, at_hand.alone, obeys_futility=binds)
        else:
            ranges = protocol_ranges([for_every_substudy(trial, truths_across(trial.first, controls))])
            self.design = joint_design(trial, ranges, like, obeys_futility=binds)

    def _controls_across(self, low: float, high: float) -> Array:
        """True controls whose outcomes lie about a standard error apart."""
        comparisons = (with_own_truths(self.trial, name) for name in self.trial.substudies)
        samplers = [sampler(own) for own in comparisons if (sampler := sampler_of(own))]
        if samplers:
            return max((sampler.controls_across(low, high) for sampler in samplers), key=len)
        controls, distances = self.nulls.distances_along(low, high)
        inner = np.linspace(0, distances[-1], int(distances[-1]) + 2)[1:-1]
        return np.concatenate([[low], np.interp(inner, distances, controls), [high]])

    @cached_property
    def summed(self) -> ErrorSearch:
        return ErrorSearch(self.nulls, self.controls, partial(error_of, self.design))

    def result(self) -> WorstCase:
        """A design that must be simulated is refused unless the range is stated."""
        if not isinstance(self.design, SimulatedJointDesign):
            return self.summed.result()
        first, error = _first_alone(self.trial), partial(error_of, self.design)
        assert first.analysis.design is not None
        if not self.controls.is_stated:
            fault = "the familywise error of these looks is simulated, so its worst case has no default range"
            raise refusal(first.analysis.design.at, f"{fault}; {STATE_A_RANGE}")
        search = partial(SimulatedWorstCase, first, self.controls, error=error, controls_across=self._controls_across)
        return highest(list(map(search, nuisance_points(first))))


def protocol_worst_case(design: JointDesign, main: ProtocolTrial, notes: Notes, analysis: Fields) -> WorstCase | None:
    """None for groups, and wherever two arms would have none."""
    trial = design.trial
    return found_by(
        trial.first,
        partial(protocol_range, trial, main),
        lambda controls: FamilywiseSearch(trial, controls, design).result(),
        notes,
        analysis,
    )
