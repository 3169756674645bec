"""The probability of success, averaged over a design prior."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from math import prod
from operator import attrgetter

import numpy as np

from borrowspec.design.beliefs import Belief, Chance
from borrowspec.design.counts.boundary import settled_truth
from borrowspec.design.looks import TrialDesign
from borrowspec.design.success_surface import SuccessSurface, Tally
from borrowspec.design.truths import TruthRange, Truths, has_control, ranges_of
from borrowspec.errors import AccuracyError, Location, SpecError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.likelihood import Counts
from borrowspec.results.design import DesignPriorResult
from borrowspec.spec.plan import TruthPrior

_NULL_LEFT_OUT = 1e-8
"""The share of the null truths that a design need not cover."""
_SUCCESS_ERROR = 5e-10
"""Of the probability of success at one truth."""
_ACCURACY = 1e-7
_LEAST_KEPT, _LEAST_CUT = 1e-6, 1e-9
"""The least mass on possible truths that is accepted, and the least on impossible ones that is reported."""

_AS_RUN: Tally = attrgetter("success")
_AS_ERROR: Tally = attrgetter("type_1_error")
_INNER_RADII = (3.0, 4.0, 4.8, 5.5)
"""A long-tailed prior of two rates is covered out to each of these normal scores, until that is enough."""
_MANY_PAIRS, _LEAST_SAVING = 5e6, 4
"""That is tried if all of it needs more pairs of counts than this, and so many times as many as the part needs."""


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


def cut_mass_of(kept: float, at: Location) -> float:
    """From the mass on possible truths. Too little of that is refused."""
    if kept < _LEAST_KEPT:
        raise refusal(at, "this design prior has next to no mass on possible truths; move it into their range")
    return 1 - kept if 1 - kept > _LEAST_CUT else 0.0


class DesignPrior:
    """One entry of `design.priors`, as one trial is judged under it."""

    def __init__(self, trial: Trial, priors: Mapping[str, TruthPrior]) -> None:
        self.trial = trial
        self.at = next(iter(priors.values())).at
        self.belief = Belief(trial, priors)
        self.has_null_side = not np.isnan(self.belief.null_value)
        self._bulk = self.belief.circle()

    @cached_property
    def _remote_null_truths(self) -> Truths:
        """Those up to which nearly all the mass on the null side lies; none if there is no such mass."""
        mass = self._side(_never, is_null=True).mass if self.has_null_side else 0.0
        if not mass:
            return self._bulk[:0]
        return self.belief.worst_truths(_NULL_LEFT_OUT * mass)

    @cached_property
    def _settled(self) -> float:
        """A truth beyond which no verdict of any look changes; inf if none is known or needed."""
        if has_control(self.trial) or self.belief.nuisance or any(look.resize for look in self.trial.analysis.looks):
            return np.inf
        ((_, highest),) = ranges_of([self._bulk, self._remote_null_truths])
        # At an interim look, futility too decides whether the trial can succeed.
        looks = [replace(look, success=look.success + look.futility) for look in interim_looks(self.trial)]
        return max(settled_truth(self.trial, look, highest) for look in (*looks, final_look(self.trial)))

    def _up_to_settled(self, truths: Truths) -> Truths:
        first, *others = truths.groups
        return replace(truths, groups=(np.minimum(first, self._settled), *others))

    def _pairs(self, span: Truths) -> float:
        """Roughly how many pairs of counts a design sums over to cover these truths; 0 unless those have no bound."""
        arms = self.trial.arms
        outcomes = arms[0].sampling.group_likelihood.outcomes
        if len(arms) == 1 or not isinstance(outcomes, Counts) or outcomes.is_bounded:
            return 0.0
        treatment, control = (high for _, high in ranges_of([span]))
        # The treatment's counts are summed as far as the boundary, which follows the control.
        highest = zip(arms, (max(treatment, control), control), strict=True)
        return prod(float(evaluate(outcomes.mean, {**arm.planned, X: value})) for arm, value in highest)

    @cached_property
    def _spans(self) -> list[Truths]:
        """Truths for a design to cover, each wider than the last. The widest surround nearly all of the mass."""
        widest = self._up_to_settled(self._bulk)
        pairs = self._pairs(widest)
        if pairs <= _MANY_PAIRS:
            return [widest]
        spans = []
        for radius in _INNER_RADII:
            caps = [high for _, high in ranges_of([self.belief.circle(radius)])]
            span = Truths(widest.value, tuple(map(np.minimum, widest.groups, caps)))
            if _LEAST_SAVING * self._pairs(span) < pairs:
                spans.append(span)
        return [*spans, widest]

    @property
    def span(self) -> Truths:
        """The truths that the design must cover."""
        return self._spans[0]

    def _success(self, surface: SuccessSurface, truths: Truths) -> tuple[Array, Array]:
        """The probability of success at possible truths, and its error."""
        success, doubt = surface(self._up_to_settled(truths))
        return success, _SUCCESS_ERROR + doubt

    def design_for(self, ranges: Sequence[TruthRange]) -> TrialDesign:
        return TrialDesign(self.trial, ranges)

    def _surface(self, design: TrialDesign, tally: Tally) -> SuccessSurface:
        return SuccessSurface(design, tally)

    def _chance(self, design: TrialDesign, tally: Tally) -> Chance:
        return self.belief.over_nuisance(partial(self._success, self._surface(design, tally)))

    def _side(self, chance: Chance, is_null: bool) -> _Side:
        total = self.belief.mean(chance, is_null)
        total.checked_sum("a design prior", _ACCURACY)
        mass = float(np.exp(total.value[0]))
        if not mass:
            return _Side()
        return _Side(mass, mass * float(np.asarray(total.factor)[0]), float(np.max(total.error)))

    def shares(self) -> tuple[float, float]:
        """The null side's share of the possible truths, and the mass that is cut off."""
        null, benefit = (self._side(_never, is_null).mass for is_null in (True, False))
        cut_mass = cut_mass_of(null + benefit, self.at)
        return null / (null + benefit), cut_mass

    def _errors(self, design: TrialDesign, span: Truths) -> _Side:
        """The null side with its type I errors. Their average is conditional on it, however little mass it has.

        If the design does not reach far enough into that side, one that does is tried.
        """
        if not self.has_null_side:
            return _Side()
        side = self._side(self._chance(design, _AS_ERROR), is_null=True)
        if side.error > _ACCURACY:
            ranges = ranges_of([span, self._up_to_settled(self._remote_null_truths)])
            # So wide a design may have too many outcomes. That costs this average, and no other result.
            with suppress(SpecError, AccuracyError):
                return self._side(self._chance(self.design_for(ranges), _AS_ERROR), is_null=True)
        return side

    def result(self, design: TrialDesign) -> DesignPriorResult:
        """The assurance and its parts, from a design that covers the `span`, or else from a wider one."""
        found = None
        for span, wider in pairwise(self._spans):
            with suppress(AccuracyError):
                found = self._result(design, span)
            if found and (found.average_type_1_error is not None or not found.null_probability):
                return found
            try:
                design = self.design_for(ranges_of([wider]))
            except SpecError:
                if found:
                    return found
                advice = "'truncate' it at a rate that the trial cannot reach"
                raise refusal(self.at, f"this design prior reaches too many counts to sum over; {advice}") from None
        return self._result(design, self._spans[-1])

    def _result(self, design: TrialDesign, span: Truths) -> DesignPriorResult:
        """The assurance and the correct decisions are those of the trial as it is run, with futility obeyed."""
        as_run = self._chance(design, _AS_RUN)
        errors = self._errors(design, span)
        null = errors
        if errors.mass and design.has_futility_at_looks and not design.binds_futility:
            null = self._side(as_run, is_null=True)
        benefit = self._side(as_run, is_null=False)
        kept = null.mass + benefit.mass
        if not (np.isfinite(errors.successes + null.successes + benefit.successes) and kept < 1 + 10 * _ACCURACY):
            raise AccuracyError("the probability of success under a design prior could not be integrated")

        cut_mass = cut_mass_of(kept, self.at)
        assurance = (null.successes + benefit.successes) / kept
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
