"""A design's `looks` and `resized`, again: the size, the thresholds and the boundaries of each analysis."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain

import numpy as np

from borrowspec.audit.direct.design.boundaries import DirectBoundary, boundary
from borrowspec.audit.direct.design.outcomes import CountAxis, TrueValues
from borrowspec.audit.direct.design.searches import Stretch
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.design.verdicts import Outcome
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.analyses import DirectStage
from borrowspec.audit.direct.looks.endings import DirectLooks
from borrowspec.audit.direct.model.looks import fraction_at
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.results.verdicts import size_of_trial, thresholds_of
from borrowspec.likelihoods.groups import ARMS

Truths = Sequence[Sequence[TrueValues]]
"""For each possible truth of the design, each group's value."""

_LIKELY = 1e-9
"""A final size that some truth gives with this probability must be listed."""


class _ResizedBoundary(DirectBoundary):
    """The outcomes of the last look for which the formulas give these final amounts."""

    def __init__(self, last: DirectStage, amounts: Sequence[float], truths: Truths, reported: RecomputedPart) -> None:
        super().__init__(last.design, (), truths, reported)
        self._resizing = last.resizing
        self._amounts = amounts
        # The counts that give a size are listed only as far as they were examined, so no stretch of them is endless.
        self._is_endless = self._is_estimate

    @cached_property
    def _extent(self) -> Stretch:
        """The treatment's outcomes that are gone through: those that were examined, or else all that a truth gives."""
        if isinstance(self._axis, CountAxis):
            return 0, min(self._axis.most, self._reported["examined_up_to"])
        if np.isfinite(self._examined).all():
            return self._examined
        ends = [self._axis.under(truths[0]).values[[0, -1]] for truths in self._truths]
        for _, intervals in self._rows:
            ends += [end for end in chain.from_iterable(intervals) if end is not None]
        return float(np.min(np.hstack(ends)) - self._axis.se), float(np.max(np.hstack(ends)) + self._axis.se)

    def _probes(self, row: int) -> Array:
        return np.array(self._extent, float)

    def _meeting(self, control: Outcome, probes: Array) -> list[Stretch]:
        low, high = self._extent
        if isinstance(self._axis, CountAxis):
            starts = ends = np.arange(low, high + 1, dtype=float)
        else:
            edges = np.concatenate([[low], self._resizing.steps(0, low, high), [high]])
            starts, ends = edges[:-1], edges[1:]
        amounts = self._resizing.amounts([(starts + ends) / 2, *(np.array([value]) for value in control)])
        gives_amounts = np.all(amounts.reshape(len(starts), -1) == self._amounts, 1)
        changes = np.flatnonzero(np.diff(gives_amounts, prepend=False, append=False))
        return list(zip(starts[changes[::2]].tolist(), ends[changes[1::2] - 1].tolist(), strict=True))


def _analysis(stage: DirectStage, truths: Truths, reported: RecomputedPart) -> RecomputedPart:
    trial, look = stage.trial, stage.look
    return size_of_trial(stage.amounts) | {
        "fraction": fraction_at(trial, look.sizes),
        "success_thresholds": thresholds_of(trial, look.success),
        "futility_thresholds": thresholds_of(trial, look.futility),
        "success": partial(boundary, stage.design, look.success, truths, reported.get("success")),
        "futility": partial(boundary, stage.design, look.futility, truths, reported.get("futility")),
    }


def analyses_of(looks: DirectLooks, truths: Truths, reported: Sequence[RecomputedPart]) -> list[RecomputedPart]:
    """The design's `looks`. What was reported only adds places to look for a boundary."""
    by_number = dict(enumerate(reported))
    stages = [*looks.interim, looks.final]
    return [_analysis(stage, truths, by_number.get(number, {})) for number, stage in enumerate(stages)]


def _listed_amounts(resized: Sequence[RecomputedPart]) -> list[tuple[float, ...]]:
    """Each group's amount, in each entry of the reported `resized`."""
    return [tuple(entry["sizes"][arm] for arm in ARMS) if "sizes" in entry else (entry["size"],) for entry in resized]


def _chances_of_amounts(looks: DirectLooks, truths: Sequence[TrueValues]) -> dict[tuple[float, ...], float]:
    """Under one truth, the probability of going on to a final analysis with each group's amount."""
    return {
        tuple(ending.arrivals.stage.amounts): ending.arrivals.chance(ending.ended)
        for ending in looks.endings([truth.values.item() for truth in truths])
        if ending.number == len(looks.interim)
    }


def final_sizes(
    sequence: DirectSequence, truth: dict[str, float], resized: Sequence[RecomputedPart]
) -> list[RecomputedNumber | None]:
    """A point's `final_sizes`, in the order of the reported `resized`. They are null at an impossible truth."""
    assert sequence.looks
    truths = sequence.truths(truth)
    if not truths:
        return [None for _ in resized]
    chances = _chances_of_amounts(sequence.looks, truths)
    return [sequence.tally(truths).number(chances.get(amounts, 0)) for amounts in _listed_amounts(resized)]


def resized_analyses(looks: DirectLooks, truths: Truths, reported: Sequence[RecomputedPart]) -> RecomputedPart:
    """The design's `resized`, at the sizes that it lists. Its `length` also counts the likely sizes that it lacks."""
    last = looks.interim[-1]
    listed = _listed_amounts(reported)

    def after(amounts: Sequence[float], outcomes: RecomputedPart) -> RecomputedPart:
        return _ResizedBoundary(last, amounts, truths, outcomes).recomputed()

    def length() -> RecomputedNumber:
        reached = set(listed)
        for of_groups in truths:
            chances = _chances_of_amounts(looks, of_groups)
            reached |= {amounts for amounts, chance in chances.items() if chance > _LIKELY}
        return RecomputedNumber(len(reached), 1, note="The audit finds a final size that is not listed.")

    found: RecomputedPart = {"length": length}
    for position, (amounts, entry) in enumerate(zip(listed, reported, strict=True)):
        analysis = _analysis(looks.resized(amounts), truths, entry)
        found[position] = analysis | {"after": partial(after, amounts, entry["after"])}
    return found
