"""The probability that any substudy succeeds, averaged over a design prior.

A design prior is a distribution over truths. Keyed by the parameter, it gives every substudy one and the same value.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from borrowspec.design.assurance import DesignPrior
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.designs import is_protocol_simulated, simulated_instead
from borrowspec.design.protocols.own_priors import OwnPriors
from borrowspec.design.protocols.questions import any_succeeds, binds_futility
from borrowspec.design.protocols.repetitions import JointDesign, JointRepetitions, SimulatedJointDesign
from borrowspec.design.protocols.truths import Ranges, for_every_substudy
from borrowspec.design.simulated.assurance import design_prior_result
from borrowspec.design.simulated.design import Simulation
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.success_surface import SuccessSurface, Tally
from borrowspec.design.truths import TruthRange, Truths, check_nuisance, ranges_of
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.graph.formulas import formulas_of
from borrowspec.graph.reduction import reduce_arm
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.results.design import DesignPriorResult
from borrowspec.search.ordering import is_ordered
from borrowspec.spec.plan import TruthPrior


@dataclass(frozen=True)
class _AnySucceeds:
    """The whole trial as one decision. Its substudies are all null or none is, so any success is the error."""

    trial: ProtocolTrial
    trials: JointRepetitions

    @property
    def success(self) -> Array:
        return any_succeeds(self.trials)

    @property
    def type_1_error(self) -> Array:
        return any_succeeds(self.trials, binds_futility(self.trial))


class _SimulatedWhole(Simulation[Truths, _AnySucceeds]):
    def __init__(self, design: SimulatedJointDesign) -> None:
        super().__init__(design.trial.first, design.numbers_per_trial)
        self.design = design

    def simulate(self, batch: Sequence[Draws], truths: Sequence[Truths]) -> Iterator[_AnySucceeds]:
        trial = self.design.trial
        simulated = self.design.simulate(batch, [for_every_substudy(trial, of_trials) for of_trials in truths])
        return map(partial(_AnySucceeds, trial), simulated)


class _JointSurface(SuccessSurface):
    def __init__(self, first: TrialDesign, joint: JointDesign, tally: Tally) -> None:
        super().__init__(first, tally)
        self.joint = joint

    @cached_property
    def _slopes(self) -> Array:
        """No order is known if groups inform one another, or some arm's posteriors have none."""
        arms = [arm for design in self.joint.alone.values() for arm in design.trial.arms]
        return super()._slopes * bool(arms and all(map(is_ordered, arms)))

    def _chance(self, truths: Truths) -> Array:
        def question(trials: JointRepetitions) -> Array:
            return self.tally(cast(Any, _AnySucceeds(self.joint.trial, trials)))

        return self.joint.expectations(for_every_substudy(self.joint.trial, truths), [question])[0]


class _CommonPrior(DesignPrior):
    """It is integrated as the first substudy's would be, with the whole trial's chance in place of that one's."""

    def __init__(
        self, whole: ProtocolTrial, priors: Mapping[str, TruthPrior], joint_for: Callable[[Ranges], JointDesign]
    ) -> None:
        super().__init__(whole.first, priors)
        self.whole, self._joint_for = whole, joint_for
        self.joints: dict[TrialDesign, JointDesign] = {}
        null_value = self.trial.analysis.parameter.null_value
        if null_value is not None and len({own.value(null_value) for own in whole.substudies.values()}) > 1:
            self.belief.null_value, self.has_null_side = np.nan, False

    @cached_property
    def _settled(self) -> float:
        return np.inf

    def design_for(self, ranges: Sequence[TruthRange]) -> TrialDesign:
        first = super().design_for(ranges)
        self.joints[first] = self._joint_for(dict.fromkeys(self.whole.substudies, ranges))
        return first

    def _surface(self, design: TrialDesign, tally: Tally) -> SuccessSurface:
        return _JointSurface(design, self.joints[design], tally)


def _check_common(trial: ProtocolTrial, priors: Mapping[str, TruthPrior]) -> None:
    """Refuses a design prior of the parameter that is not one distribution for all groups."""
    derived = trial.first.analysis.derived
    advice = "give each group a design prior of its own, by its name"
    for key, prior in priors.items():
        if prior.is_analysis_prior and not trial.protocol.has_control:
            raise refusal(prior.at, f"under their own prior the groups have values of their own; {advice}")
        arm = reduce_arm(prior.arm)
        formulas = [*formulas_of(arm), *arm.used_symbols, *([derived[key].formula] if key in derived else [])]
        for symbol, value in trial.first.constants.items():
            differs = any(own.constants[symbol] != value for own in trial.substudies.values())
            if differs and any(formula.has(symbol) for formula in formulas):
                raise refusal(prior.at, f"this depends on '{symbol}', in which the groups differ; {advice}")


def prior_result(
    trial: ProtocolTrial, priors: Mapping[str, TruthPrior], design_for: Callable[[Ranges], JointDesign]
) -> DesignPriorResult:
    """Under one entry of `design.priors`. Arms with looks are simulated, since each truth has paths of its own."""
    if not priors.keys().isdisjoint(trial.substudies):
        return OwnPriors(trial, priors).result(design_for)
    _check_common(trial, priors)
    prior = _CommonPrior(trial, priors, design_for)
    bulk = prior.belief.circle()
    for substudy in trial.substudies.values():
        check_nuisance(substudy, bulk.nuisance, prior.at)
    if (trial.protocol.has_control and trial.first.analysis.looks) or is_protocol_simulated(trial):
        simulated = simulated_instead(design_for(dict.fromkeys(trial.substudies, ranges_of([bulk]))))
        if simulated:
            return design_prior_result(_SimulatedWhole(simulated), prior)
    return prior.result(prior.design_for(ranges_of([prior.span])))
