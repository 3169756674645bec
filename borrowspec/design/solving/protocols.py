"""An entry of `solve` in a trial with several arms or with groups, at one value of its constant."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.design import ArmsDesign
from borrowspec.design.protocols.designs import joint_design
from borrowspec.design.protocols.questions import binds_futility, familywise_error, power, type_1_error
from borrowspec.design.protocols.repetitions import JointDesign, SimulatedJointDesign
from borrowspec.design.protocols.truths import (
    ProtocolTruths,
    are_null,
    has_null_values,
    protocol_grid,
    protocol_ranges,
)
from borrowspec.design.protocols.worst_case import FamilywiseSearch, error_of
from borrowspec.design.solving.attempts import Attempt, Target, Tried, range_of_worst_case
from borrowspec.design.truths import ranges_of
from borrowspec.errors import refusal
from borrowspec.inference.protocols.trial import ProtocolTrial


@dataclass(frozen=True)
class _JointAttempt(Attempt):
    design: JointDesign
    truths: ProtocolTruths | FamilywiseSearch

    @property
    def largest_jump(self) -> float:
        """Every substudy's boundary may move by an outcome at once."""
        if isinstance(self.truths, FamilywiseSearch):
            return 0.0
        jump = super().largest_jump
        if isinstance(self.design, SimulatedJointDesign) and not self.design.alone:
            return jump
        for name, truths in self.truths.substudies.items():
            alone = self.design.alone.get(name) or TrialDesign(self.design.trial.substudies[name], ranges_of([truths]))
            jump += alone.largest_jump(truths)
        return min(jump, 1.0)

    @property
    def designs(self) -> Sequence[TrialDesign]:
        return list(self.design.alone.values()) if isinstance(self.design, ArmsDesign) else ()

    def bound_with(self, other: Attempt, upper: bool) -> float:
        assert isinstance(self.design, ArmsDesign) and isinstance(other, _JointAttempt)
        bounding = self.design.bounding(other.design, upper)
        if isinstance(self.truths, FamilywiseSearch):
            return self.truths.summed.largest(partial(error_of, bounding))
        return float(bounding.expectations(self.truths, [partial(type_1_error, bounding.trial)])[0].max())


class ProtocolTarget(Target[ProtocolTrial]):
    """A type I error is the familywise error, and a power is that some substudy with a real effect succeeds."""

    def _possible_truths(self, trial: ProtocolTrial) -> ProtocolTruths:
        """Truths at which the probability can only be 0 are refused."""
        kind, is_power = trial.protocol.roster.kind, self.solve.target == "power"
        if not has_null_values(trial):
            fault = f"a target needs to know which {kind}s have a real effect"
            raise refusal(self.solve.at, f"{fault}; give the parameter a 'null_value'")
        _, truths = protocol_grid(trial, self.solve.truth)
        self._check_possible(truths.possible)
        truths = truths[truths.possible]
        nulls = are_null(trial, truths)
        if is_power and nulls.all(0).any():
            fault = f"at one of these truths no {kind} has a real effect, so there is no power"
            raise refusal(self.solve.at, f"{fault}; give one a value that is better than the null value")
        if not is_power and not nulls.any():
            fault = f"at these truths every {kind} has a real effect, so there is no type I error"
            raise refusal(self.solve.at, f"{fault}; give one the null value")
        return truths

    def obeyed_excess(self, solution: Tried) -> float | None:
        """The greatest familywise error with futility obeyed, if it is above a limit that was held without.

        It can be with groups, since a null group that stops has fewer data with which to pull the others down.
        """
        stops = any(look.futility for look in self.trial.first.analysis.looks)
        if self.solve.target == "power" or self.trial.protocol.has_control or binds_futility(self.trial) or not stops:
            return None
        trial = self.trial.with_constants({self.solve.vary: solution.value, **solution.given})
        truths = self._possible_truths(trial)
        design = joint_design(trial, protocol_ranges([truths]))
        (errors,) = design.expectations(truths, [partial(familywise_error, trial)])
        obeyed = self._least_favourable(solution.value, errors)
        return None if self.is_met_by(obeyed) else obeyed.probability

    def _judged(self, trial: ProtocolTrial, value: float, like: Attempt | None) -> Attempt:
        known = like.design if isinstance(like, _JointAttempt) else None
        if self.solve.is_worst_case:
            search = FamilywiseSearch(trial, range_of_worst_case(trial, self.solve), like=known)
            worst = search.result()
            return _JointAttempt(Tried(value, worst.type_1_error, worst_case=worst), search.design, search)
        is_power = self.solve.target == "power"
        truths = self._possible_truths(trial)
        design = joint_design(trial, protocol_ranges([truths]), known, is_power or binds_futility(trial))
        (probabilities,) = design.expectations(truths, [partial(power if is_power else type_1_error, trial)])
        return _JointAttempt(self._least_favourable(value, probabilities), design, truths)
