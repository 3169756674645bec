"""The worst case and the entries of `solve`, for a trial with several arms or with groups."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.design.constants import decimal_values
from borrowspec.audit.direct.design.outcomes import TrueValues
from borrowspec.audit.direct.design.simulation.solutions import SimulatedSolution
from borrowspec.audit.direct.design.targets import SolveTarget
from borrowspec.audit.direct.design.truths import TruthScales
from borrowspec.audit.direct.design.worst_case import NullCurve, range_of_controls
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.model.priors.densities import symbols_of
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.choice import joint_design
from borrowspec.audit.direct.protocols.design.groups import Tables
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth, protocol_truths
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.spec.plan import Solve

_ROUND_STEPS, _SIMULATED_STEPS = 2, 3
"""Values divide the range into at most 10^2 steps if each must be tried, and at most 10^3 in a simulated search."""


class NullArms:
    """A design with every arm at the null value, as the search for a worst case asks about it."""

    def __init__(self, design: DirectJointDesign, nuisance: RecomputedPart | None = None) -> None:
        """`nuisance` holds the true values of any nuisance parameters."""
        self.design, self.trial = design, design.trial.first
        self.scales = TruthScales(self.trial.analysis)
        self._nuisance = {symbol.name: (nuisance or {})[symbol.name] for symbol in self.trial.analysis.nuisance}

    def type_1_error(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        parameter = self.trial.analysis.parameter
        assert parameter.null_value is not None
        own = {
            parameter.name: self.trial.value(parameter.null_value),
            CONTROL: truths[1].values.item(),
            **self._nuisance,
        }
        truth = ProtocolTruth(self.design.trial, dict.fromkeys(self.design.trial.substudies, own))
        return self.design.type_1_error(truth, self.design.everyone)


def _takes_round_values(trial: DirectProtocol, solve: Solve) -> bool:
    """Whether the solution is sought among a few round values, as for groups unless it sets only final thresholds."""
    if trial.has_control or solve.target == "power":
        return False
    analysis, moved = trial.first.analysis, {named(solve.vary)}
    for symbol, formula in analysis.constants.items():
        if formula.free_symbols & moved:
            moved.add(symbol)
    stopping = [rule for look in analysis.looks for rule in look.success]
    if analysis.design and analysis.design.binding_futility:
        stopping += [rule for look in analysis.looks for rule in look.futility]
    ends = [end for rule in analysis.success for end in (rule.event.lower, rule.event.upper) if end is not None]
    elsewhere = {*trial.first.arms[0].constants_in_use, *symbols_of(*ends, *(rule.threshold for rule in stopping))}
    in_final = symbols_of(*(rule.threshold for rule in analysis.success))
    return bool(solve.given or moved & elsewhere or not moved & in_final)


def _worst_chance(design: DirectJointDesign, solve: Solve) -> RecomputedNumber:
    """The least power, or the greatest familywise error, over the possible truths."""
    truths = [truth for truth in protocol_truths(design.trial, solve.truth) if truth.is_possible]
    if not truths:
        raise Unchecked("no truth of this entry is possible")
    if solve.target == "power":
        return min(map(design.power, truths), key=lambda chance: chance.value)
    return max(map(design.type_1_error, truths), key=lambda chance: chance.value)


class ProtocolTarget(SolveTarget):
    """Of a design that is summed or integrated. Its trials are the whole protocol's."""

    @cached_property
    def _protocols(self) -> dict[bool, DirectProtocol]:
        return {fine: DirectProtocol(trial.analysis, trial.reader) for fine, trial in self._trials.items()}

    @cached_property
    def _kept(self) -> Tables:
        return {}

    def _values_in_range(self) -> Sequence[float]:
        if self.is_whole or not _takes_round_values(self._protocols[False], self._solve):
            return super()._values_in_range()
        return decimal_values(self._low, self._high, _ROUND_STEPS - math.ceil(math.log10(self._high - self._low)))

    def _trial_at(self, value: float) -> DirectTrial:
        return self._protocols[False].with_constants(**{self.constant: value}).first

    def sequence_at(self, value: float, fine: bool, lean: int) -> NullArms:
        constants, lean = self._constants_at(value, lean)
        return NullArms(joint_design(self._protocols[fine].with_constants(**constants), None, lean, self._kept))

    def _worst_chance(self, value: float, fine: bool, lean: int) -> RecomputedNumber:
        nulls = self.sequence_at(value, fine, lean)
        if self._solve.is_worst_case:
            controls = self._range_in_place_of_default or range_of_controls(nulls.trial, nulls.trial)
            return NullCurve(nulls, controls).largest()
        return _worst_chance(nulls.design, self._solve)


class SampledSolution(SimulatedSolution):
    """Of a design that the main computation or the audit simulates. Its trial is the whole protocol's."""

    def __init__(self, trial: DirectTrial, solve: Solve, reported: RecomputedPart, trials: float | None) -> None:
        """`trials` are those behind the reported numbers."""
        super().__init__(trial, solve, reported)
        self._protocol, self._reported_trials = DirectProtocol(trial.analysis, trial.reader), trials
        self._kept: Tables = {}

    def _inner(self, trial: DirectTrial, solve: Solve, reported: RecomputedPart) -> SimulatedSolution:
        return SampledSolution(trial, solve, reported, self._reported_trials)

    def _probability(self, value: float, given: float | None) -> RecomputedNumber:
        trial = self._protocol.with_constants(**self._constants(value, given))
        design = joint_design(trial, self._reported_trials or np.inf, kept=self._kept)
        if not self.solve.is_worst_case:
            return _worst_chance(design, self.solve)
        truth = self.reported["worst_case"]["truth"]
        return NullCurve(NullArms(design, truth), [truth[CONTROL]] * 2).at(truth[CONTROL])

    def _could_be_exceeded(self) -> bool:
        """With counts the error is a step function, so the solution itself may lie far below the limit."""
        value = self.reported["value"]
        low, high = map(self.trial.value, self.solve.within)
        if self.solve.target == "power" or isinstance(value, int) or value in (low, high):
            return super()._could_be_exceeded()
        steps = _ROUND_STEPS if _takes_round_values(self._protocol, self.solve) else _SIMULATED_STEPS
        beside = np.clip(value + 10.0 ** (math.ceil(math.log10(high - low)) - steps) * np.array([-1, 1]), low, high)
        return all(self._margin(self.reported | {"value": further}) > 1 for further in beside.tolist())
