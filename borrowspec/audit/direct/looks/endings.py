"""How the trials of a design end under one truth: at which analysis, with which outcome, and for which reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.design.interim import DirectForecast
from borrowspec.audit.direct.looks.analyses import DirectStage, sizes_of_groups
from borrowspec.audit.direct.looks.arrivals import Arrivals
from borrowspec.audit.direct.looks.counts import CountArrivals
from borrowspec.audit.direct.looks.estimates import EstimateArrivals
from borrowspec.audit.direct.looks.regions import EVERY_OUTCOME, OutcomeSet, ResizedTo
from borrowspec.audit.direct.model.looks import DirectLook, final_analysis, planned_looks, planned_sizes

_NONE_RUNNING = 1e-11
"""Trials that go on with a smaller probability are not followed."""


@dataclass(frozen=True, eq=False)
class DirectEnding:
    """The trials that end at one analysis. With `resize`, the final analysis has one for each size."""

    number: int
    """Of the analysis, from 0."""
    arrivals: Arrivals
    ended: OutcomeSet
    success: OutcomeSet
    futility: OutcomeSet
    """Without success."""


def _verdict_sets(look: DirectLook) -> tuple[OutcomeSet, OutcomeSet]:
    """The outcomes that succeed, and those that are futile. If both lists are met, success wins."""
    success = OutcomeSet.meeting(look.success)
    return success, OutcomeSet.meeting(look.futility) & ~success


class DirectLooks:
    """The analyses of a design with looks."""

    def __init__(self, final: DirectDesign, lean: int) -> None:
        """`final` is the analysis at the planned sizes, and `lean` decides near ties as it does there."""
        self._trial = trial = final.trial
        self._lean = lean
        self.final = DirectStage(final_analysis(trial, planned_sizes(trial)), final)
        self._looks = planned_looks(trial)
        self._designs = [DirectDesign.at_sizes(trial, look.sizes, lean, DirectForecast(final)) for look in self._looks]
        for design in self._designs:
            design.search.first_guesses = final.search.first_guesses
        self.is_resized = bool(trial.analysis.looks[-1].resize)
        self.resized = cache(self._resized)

    @cached_property
    def interim(self) -> list[DirectStage]:
        last = DirectStage(self._looks[-1], self._designs[-1])
        sizes = [sizes_of_groups(self._trial, look.sizes) for look in self._looks] + [self.final.sizes]
        if self.is_resized:
            # A resized arm may gain as little as one patient, and the control none while the treatment gains.
            for gains in ((1, 1), (1, 0)):
                amounts = [amount + gain for amount, gain in zip(last.amounts, gains, strict=False)]
                sizes.append(sizes_of_groups(self._trial, last.resizing.sizes_for(amounts)))
        stages = zip(self._looks, self._designs, strict=True)
        return [DirectStage(look, design, sizes[number + 1 :]) for number, (look, design) in enumerate(stages)]

    def _resized(self, amounts: tuple[float, ...]) -> DirectStage:
        """The final analysis at these amounts."""
        if list(amounts) == self.final.amounts:
            return self.final
        sizes = self.interim[-1].resizing.sizes_for(amounts)
        design = DirectDesign.at_sizes(self._trial, sizes, self._lean)
        design.search.first_guesses = self.final.design.search.first_guesses
        return DirectStage(final_analysis(self._trial, sizes), design)

    def _final_ending(self, last: Arrivals, running: OutcomeSet, stage: DirectStage) -> DirectEnding:
        """That of the trials which leave the last look with the outcomes `running`, for this final analysis."""
        success, futility = _verdict_sets(stage.look)
        number = len(self.interim)
        if stage.amounts == last.stage.amounts:
            # They are resized to the size that they have, so the final criteria judge the look's own outcomes.
            return DirectEnding(number, last, running, running & success, running & futility)
        return DirectEnding(number, last.carried(running, stage), EVERY_OUTCOME, success, futility)

    def _final_endings(self, last: Arrivals, running: OutcomeSet) -> Iterator[DirectEnding]:
        if not self.is_resized:
            yield self._final_ending(last, running, self.final)
            return
        for amounts in last.final_amounts():
            resized = running & OutcomeSet.meeting([ResizedTo(amounts)])
            if last.chance(resized) > _NONE_RUNNING:
                yield self._final_ending(last, resized, self.resized(amounts))

    def endings(self, truths: Sequence[float], obeys_futility: bool = True) -> Iterator[DirectEnding]:
        """In order, under each group's true value. An analysis that no trial reaches has none."""
        is_normal = self._trial.analysis.arms[0].sampling.group_likelihood.is_normal
        kind = EstimateArrivals if is_normal else CountArrivals
        arrivals: Arrivals = kind.first(self.interim[0], truths)
        running = EVERY_OUTCOME
        for number, stage in enumerate(self.interim):
            if number:
                arrivals = arrivals.carried(running, stage)
            success, futility = _verdict_sets(stage.look)
            running = ~success
            if obeys_futility:
                running &= ~OutcomeSet.meeting(stage.look.futility)
            else:
                futility = OutcomeSet({})
            yield DirectEnding(number, arrivals, ~running, success, futility)
            if arrivals.chance(running) <= _NONE_RUNNING:
                return
        yield from self._final_endings(arrivals, running)
