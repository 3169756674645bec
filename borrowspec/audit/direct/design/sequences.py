"""A whole design, with or without looks, and its probabilities under a truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product

import numpy as np

from borrowspec.audit.direct.design.chances import MOST_OUTCOMES, TOO_MANY_TO_ANALYSE, DirectDesign
from borrowspec.audit.direct.design.outcomes import TrueValues
from borrowspec.audit.direct.design.truths import TruthScales
from borrowspec.audit.direct.design.verdicts import Condition
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.endings import DirectLooks
from borrowspec.audit.direct.looks.regions import OutcomeSet
from borrowspec.audit.direct.model.looks import planned_sizes
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber


@dataclass(frozen=True, eq=False)
class EndingTally:
    """The probabilities of ending at each analysis for each reason, and the expected size."""

    success: Array
    futility: Array
    expected_size: float
    error: float
    """How far the probabilities of all the endings are from adding up to one."""

    def number(self, probability: float) -> RecomputedNumber:
        return RecomputedNumber(float(probability), 1, self.error)


@dataclass(frozen=True, eq=False)
class LastOutcomes:
    """The outcomes with which trials end at one analysis. `masses` has an axis for each group's `values`."""

    design: DirectDesign
    values: Sequence[Array]
    masses: Array


def _known(truths: Sequence[TrueValues]) -> tuple[float, ...]:
    return tuple(truth.values.item() for truth in truths)


class DirectSequence:
    """The analyses of a trial in order. Its methods take each group's truth, as `truths` gives them."""

    def __init__(self, trial: DirectTrial, lean: int = 0) -> None:
        """`lean` decides near ties, as in `OutcomeAnalyses`."""
        self.trial = trial
        self.scales = TruthScales(trial.analysis)
        self.final = DirectDesign.at_sizes(trial, planned_sizes(trial), lean)
        """The analysis at the planned sizes."""
        self.looks = DirectLooks(self.final, lean) if trial.analysis.looks else None
        self.can_stop_for_futility = any(look.futility for look in trial.analysis.looks)
        self._tally = cache(self._count_endings)

    def truths(self, truth: dict[str, float]) -> list[TrueValues] | None:
        """Each group's value at one truth of the spec, or None if that is impossible."""
        return self.scales.of_groups(truth[self.trial.analysis.parameter.name], truth.get("control"))

    def _count_endings(self, truths: tuple[float, ...], obeys_futility: bool) -> EndingTally:
        assert self.looks
        success, futility = np.zeros((2, len(self.trial.analysis.looks) + 1))
        total = expected_size = 0.0
        for ending in self.looks.endings(truths, obeys_futility):
            success[ending.number] += ending.arrivals.chance(ending.success)
            futility[ending.number] += ending.arrivals.chance(ending.futility)
            ended = ending.arrivals.chance(ending.ended)
            total += ended
            expected_size += ended * sum(ending.arrivals.stage.amounts)
        return EndingTally(success, futility, expected_size, abs(1 - total))

    def tally(self, truths: Sequence[TrueValues]) -> EndingTally:
        """For a design with looks and a known truth, with futility obeyed."""
        return self._tally(_known(truths), True)

    def _success(self, truths: Sequence[TrueValues], obeys_futility: bool) -> RecomputedNumber:
        if not self.looks:
            return self.final.chance(self.trial.analysis.success, truths)
        # The data of the stages are independent only given the truth, so an uncertain one is taken value by value.
        success = error = 0.0
        for values_and_masses in product(*(zip(truth.values.tolist(), truth.masses, strict=True) for truth in truths)):
            values, masses = zip(*values_and_masses, strict=True)
            tally = self._tally(values, obeys_futility or not self.can_stop_for_futility)
            success += np.prod(masses) * tally.success.sum()
            error += np.prod(masses) * tally.error
        return RecomputedNumber(float(success), 1, float(error))

    def success(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability of success at any analysis, with futility obeyed."""
        return self._success(truths, obeys_futility=True)

    def success_ignoring_futility(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        return self._success(truths, obeys_futility=False)

    def type_1_error(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability of success as a type I error counts it: ignoring futility, unless that binds."""
        design = self.trial.analysis.design
        return self._success(truths, obeys_futility=bool(design and design.binding_futility))

    def futility(self, truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability of ending at any analysis with its criteria for futility met, and not those for success."""
        if self.looks:
            tally = self.tally(truths)
            return tally.number(tally.futility.sum())
        analysis = self.trial.analysis
        futile = self.final.chance(analysis.futility, truths)
        both = self.final.chance([*analysis.futility, *analysis.success], truths)
        return RecomputedNumber(futile.value - both.value, 1, futile.error + both.error)

    def chance_at_end(self, conditions: Sequence[Condition], truths: Sequence[TrueValues]) -> RecomputedNumber:
        """The probability that the analysis which ends the trial meets all the conditions."""
        if not self.looks:
            return self.final.chance(conditions, truths)
        meeting = OutcomeSet.meeting(conditions)
        chance = sum(ending.arrivals.chance(ending.ended & meeting) for ending in self.looks.endings(_known(truths)))
        return self.tally(truths).number(chance)

    def last_outcomes(self, truths: Sequence[TrueValues]) -> Iterator[LastOutcomes]:
        """Those of each analysis at which trials end, as terms of a sum."""
        if self.looks:
            for ending in self.looks.endings(_known(truths)):
                arrivals = ending.arrivals
                yield LastOutcomes(arrivals.stage.design, arrivals.values, arrivals.within(ending.ended))
            return
        likely = [axis.under(truth) for axis, truth in zip(self.final.axes, truths, strict=True)]
        if np.prod([float(len(group.values)) for group in likely]) > MOST_OUTCOMES:
            raise Unchecked(TOO_MANY_TO_ANALYSE)
        masses = reduce(np.multiply.outer, [group.masses for group in likely])
        yield LastOutcomes(self.final, [group.values for group in likely], masses)
