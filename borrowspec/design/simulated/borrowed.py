"""What is borrowed at a truth, from the posterior variances of a few simulated trials with and without borrowing.

It serves only the designs that have no grid of plausible outcomes, on which the amount would be exact.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from borrowspec.design.samples.sampler import SampleSampler
from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.sampler import Sampler, Snapshot
from borrowspec.design.simulated.samplers import sampler_of
from borrowspec.design.truths import Truths, truth_grid
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.comparator import differing_arms
from borrowspec.inference.nuisance.medians import at_prior_medians
from borrowspec.inference.trial import Trial
from borrowspec.results.design import AmountBorrowed, BorrowedAtTruth
from borrowspec.results.simulated import Simulated, standard_errors

TRIALS, TRIALS_WITH_NUISANCE = 250, 50
"""At each truth. Both analyses see the same trials, so the ratio of their variances needs few."""
_FIRST_TRUTHS = 3


def _variances(sampler: Sampler, snapshot: Snapshot) -> list[Array]:
    """Each arm's posterior variance, in each trial."""
    return [np.broadcast_to(arm.density.moments[1], len(snapshot)) for arm in sampler.posteriors(snapshot).arms]


def _amount(size: Array, borrowed: Array, plain: Array) -> Simulated | None:
    """n (V1 / V2 - 1) from the means of the three over the trials, with its standard error by the delta method."""
    n, with_borrowing, without = size.mean(), borrowed.mean(), plain.mean()
    ratio = without / with_borrowing
    linearised = (ratio - 1) * size + n * (plain - ratio * borrowed) / with_borrowing
    if not np.isfinite(linearised).all():
        return None
    return Simulated(n * (ratio - 1), linearised.std(ddof=1) / np.sqrt(len(size)), len(size))


def _sizes(trial: Trial, index: int, snapshot: Snapshot) -> dict[str, Array]:
    """An arm's patients in each trial, and its events if it has survival times."""
    arm = trial.arms[index]
    if len(trial.arms) == 1:
        sizes = {"patients": snapshot.patients}
    elif snapshot.entered is not None:
        sizes = {"patients": snapshot.entered[:, index]}
    else:
        sizes = {"patients": np.asarray(arm.planned[arm.sampling.groups[0].planned_amount])}
    if arm.sampling.group_likelihood.is_survival:
        sizes["events"] = np.sum([snapshot.data[index][group.outcome] for group in arm.sampling.groups], axis=0)
    return {name: np.broadcast_to(size, len(snapshot)).astype(float) for name, size in sizes.items()}


def _at_truth(samplers: list[Sampler], arms: list[int], truths: Truths) -> Iterator[tuple[str, AmountBorrowed]]:
    """`samplers` are the main model's and the comparator's, and `truths` repeats one truth for each trial."""
    draws = Draws(0, len(truths))
    finals = [sampler.snapshots(sampler.noise(draws), truths)[-1] for sampler in samplers]
    borrowed, plain = map(_variances, samplers, finals)
    trial = samplers[0].trial
    for index in arms:
        sizes = _sizes(trial, index, finals[0])
        amounts = {name: _amount(size, borrowed[index], plain[index]) for name, size in sizes.items()}
        yield trial.analysis.arms[index].name, AmountBorrowed(**amounts, standard_error=standard_errors(amounts))


def _has_same_plan(main: Trial, comparator: Trial) -> bool:
    """Whether both see the same trials at a truth."""
    plans = [
        ([arm.planned for arm in trial.arms], trial.analysis.events and trial.value(trial.analysis.events))
        for trial in (main, comparator)
    ]
    return plans[0] == plans[1] and sampler_of(main) is sampler_of(comparator)


def _in_order_of_drift(trial: Trial, arm: int, truths: Truths) -> list[int]:
    """The first possible truth at each value of what the arm borrows about, in rising order of that value."""
    hazards = trial.reduced[arm].hazards
    values = truths.value
    if len(trial.arms) > 1:
        values = truths.groups[arm]
    elif any(component.role == "historical" for hazard in hazards for component in hazard.components):
        values = truths.groups[-1]
    possible = np.flatnonzero(truths.possible)
    return list(map(int, possible[np.unique(values[possible].round(12), return_index=True)[1]]))


def _near_the_most(count: int, amount_at: Callable[[int], float]) -> list[int]:
    """Some of so many places: the ends and the middle, and then halves of the gaps beside the highest amount."""
    amounts: dict[int, float] = {}
    new = set(map(int, np.linspace(0, count - 1, min(_FIRST_TRUTHS, count))))
    while new:
        amounts |= {place: amount_at(place) for place in new}
        tried = sorted(amounts)
        best = max(range(len(tried)), key=lambda index: amounts[tried[index]])
        new = {(tried[best] + other) // 2 for other in tried[max(best - 1, 0) : best + 2]} - amounts.keys()
    return sorted(amounts)


def _has_plausible_outcomes(trial: Trial) -> bool:
    """Whether each arm's data are one number, once any nuisance parameters are held at their prior medians."""
    held = at_prior_medians(trial)
    return held is not None and not any(arm.sampling.baseline or arm.sampling.needs_rows for arm in held.arms)


def borrowed_at_truths(main: Trial, comparator: Trial) -> tuple[BorrowedAtTruth, ...]:
    """At the final analysis, for some of the design's truths. Empty where plausible outcomes give the amount."""
    kind = sampler_of(main) or (SampleSampler if has_unknown_sd(main) else None)
    arms = differing_arms(main, comparator) if kind and not _has_plausible_outcomes(main) else []
    if not (kind and arms and main.analysis.design and _has_same_plan(main, comparator)):
        return ()
    named, truths = truth_grid(main, main.analysis.design.truth)
    candidates = _in_order_of_drift(main, arms[-1], truths)
    count = TRIALS_WITH_NUISANCE if main.analysis.nuisance or comparator.analysis.nuisance else TRIALS
    samplers = [kind(main), kind(comparator)]

    @cache
    def borrowed(place: int) -> BorrowedAtTruth:
        amounts = dict(_at_truth(samplers, arms, truths[np.full(count, candidates[place])]))
        return BorrowedAtTruth(truth=named[candidates[place]], trials=count, arms=amounts)

    name = main.analysis.arms[arms[-1]].name
    try:
        places = _near_the_most(len(candidates), lambda place: borrowed(place).arms[name].patients or 0)
        return tuple(map(borrowed, places))
    except AccuracyError:
        return ()
