"""The probability of success, averaged over a design prior."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from borrowspec.design.beliefs import Belief, Chance
from borrowspec.design.counts.boundary import settled_truth
from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import Truths, has_control, ranges_of
from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Trial
from borrowspec.results.design import DesignPriorResult
from borrowspec.search.ordering import is_ordered
from borrowspec.spec.plan import TruthPrior

_NULL_LEFT_OUT = 1e-8
"""The share of the null truths that a design need not cover."""
_SUCCESS_ERROR = 5e-10
"""Of the probability of success at one truth."""
_ACCURACY = 1e-7
_LEAST_KEPT, _LEAST_CUT = 1e-6, 1e-9
"""The least mass on possible truths that is accepted, and the least on impossible ones that is reported."""

_Tally = Callable[[RepeatedTrials], Array]
_AS_RUN: _Tally = attrgetter("success")
_AS_ERROR: _Tally = attrgetter("type_1_error")


@dataclass(frozen=True)
class _Side:
    """The possible truths on one side of the null value."""

    mass: float = 0.0
    successes: float = 0.0
    """The part of the mass that leads to success."""
    error: float = 0.0
    """Of the ratio of the two."""


def _never(truths: Truths) -> tuple[Array, Array]:
    return np.zeros(len(truths)), np.zeros(len(truths))


class DesignPrior:
    """One entry of `design.priors`, as one trial is judged under it."""

    def __init__(self, trial: Trial, priors: Mapping[str, TruthPrior]) -> None:
        self.trial = trial
        self.at = next(iter(priors.values())).at
        self.belief = Belief(trial, priors)
        self.has_null_side = not np.isnan(self.belief.null_value)
        self.looks = interim_looks(trial)
        self.is_resized = any(look.resize for look in trial.analysis.looks)

    @cached_property
    def _remote_null_truths(self) -> Truths:
        """Those up to which nearly all the mass on the null side lies; none if there is no such mass."""
        mass = self._side(_never, is_null=True).mass if self.has_null_side else 0.0
        if not mass:
            return self.belief.bulk[:0]
        return self.belief.worst_truths(_NULL_LEFT_OUT * mass)

    @cached_property
    def _settled(self) -> float:
        """A truth beyond which no verdict of any look changes; inf if none is known or needed."""
        if has_control(self.trial) or self.is_resized:
            return np.inf
        ((_, highest),) = ranges_of([self.belief.bulk, self._remote_null_truths])
        # At an interim look, futility too decides whether the trial can succeed.
        looks = [replace(look, success=look.success + look.futility) for look in self.looks]
        return max(settled_truth(self.trial, look, highest) for look in (*looks, final_look(self.trial)))

    def _up_to_settled(self, truths: Truths) -> Truths:
        first, *others = truths.groups
        return Truths(truths.value, (np.minimum(first, self._settled), *others))

    @cached_property
    def span(self) -> Truths:
        """Truths that surround nearly all of its mass. The design must cover them."""
        return self._up_to_settled(self.belief.bulk)

    @cached_property
    def _success_follows_benefit(self) -> bool:
        """Whether a better truth of the first group can only make success likelier, at whichever look."""
        directions = {criterion.direction for criterion in self.trial.success}
        for look in self.looks:
            directions |= {criterion.direction for criterion in look.success}
            directions |= {-criterion.direction for criterion in look.futility}
        return directions == {self.trial.direction} and not self.is_resized and is_ordered(self.trial.arms[0])

    def _success(self, design: TrialDesign, tally: _Tally, truths: Truths) -> tuple[Array, Array]:
        """The probability of success at possible truths, and its error.

        Truths beyond the design's ranges are moved to their edge, and the result there counts as unknown.
        """
        covered = tuple(np.clip(values, *ends) for values, ends in zip(truths.groups, design.ranges, strict=True))
        success = tally(RepeatedTrials(design, Truths(truths.value, covered)))
        moves = np.subtract(covered, truths.groups)
        doubt = np.where(moves.any(0) & (covered[0] < self._settled), 1.0, 0.0)
        # A truth that is worse than the edge succeeds no more often than the edge does.
        is_worse = (self.trial.direction * moves[0] > 0) & ~moves[1:].any(0)
        if is_worse.any() and self._success_follows_benefit:
            doubt[is_worse] *= success[is_worse]
        return success, _SUCCESS_ERROR + doubt

    def _side(self, chance: Chance, is_null: bool) -> _Side:
        total = self.belief.mean(chance, is_null)
        total.checked_sum("a design prior", _ACCURACY)
        mass = float(np.exp(total.value[0]))
        if not mass:
            return _Side()
        return _Side(mass, mass * float(np.asarray(total.factor)[0]), float(np.max(total.error)))

    def _errors(self, design: TrialDesign) -> _Side:
        """The null side with its type I errors. Their average is conditional on it, however little mass it has.

        If the design does not reach far enough into that side, one that does is tried.
        """
        if not self.has_null_side:
            return _Side()
        side = self._side(partial(self._success, design, _AS_ERROR), is_null=True)
        if side.error > _ACCURACY:
            ranges = ranges_of([self.span, self._up_to_settled(self._remote_null_truths)])
            # So wide a design may have too many outcomes. That costs this average, and no other result.
            with suppress(SpecError, AccuracyError):
                return self._side(partial(self._success, TrialDesign(self.trial, ranges), _AS_ERROR), is_null=True)
        return side

    def result(self, design: TrialDesign) -> DesignPriorResult:
        """The assurance and its parts, for a design that covers the `span`.

        The assurance and the correct decisions are those of the trial as it is run, with futility obeyed.
        """
        as_run = partial(self._success, design, _AS_RUN)
        errors = self._errors(design)
        null = errors
        if errors.mass and design.has_futility_at_looks and not design.binds_futility:
            null = self._side(as_run, is_null=True)
        benefit = self._side(as_run, is_null=False)
        kept = null.mass + benefit.mass
        if not (np.isfinite(errors.successes + null.successes + benefit.successes) and kept < 1 + 10 * _ACCURACY):
            raise AccuracyError("the probability of success under a design prior could not be integrated")
        if kept < _LEAST_KEPT:
            raise refusal(self.at, "this design prior has next to no mass on possible truths; move it into their range")

        assurance = (null.successes + benefit.successes) / kept
        cut_mass = 1 - kept if 1 - kept > _LEAST_CUT else 0.0
        if not self.has_null_side:
            return DesignPriorResult(assurance, cut_mass)
        is_average_known = errors.mass and errors.error <= _ACCURACY
        return DesignPriorResult(
            assurance,
            cut_mass,
            null_probability=null.mass / kept,
            average_type_1_error=errors.successes / errors.mass if is_average_known else None,
            false_positive=errors.successes / kept,
            correct_decision=(benefit.successes + null.mass - null.successes) / kept,
        )
