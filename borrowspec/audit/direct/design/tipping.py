"""The values of a constant at which a verdict flips, found afresh. What was reported only adds places to look."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from borrowspec.audit.direct.design.constants import sets_a_count, whole_values
from borrowspec.audit.direct.design.searches import change_between, scan
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.errors import listing
from borrowspec.expressions.symbols import named

_PROBES, _WHOLE_PROBES = 17, 60
"""How many are spread evenly over the range: for any constant, and for one that sets a count."""
_TOWARDS_AN_END = np.array([1e-6, 1e-4, 1e-3, 5e-3, 0.02])
"""Further probes lie these shares of the range from each end."""
_WIDE_RATIO = 20
"""A positive range whose ends are further apart than this factor gets geometric probes too."""
_REACHES = (1e-6, 1e-4, 1e-2)
"""How far from a reported value a change of verdict is sought, as shares of the range."""
_LEAST_UNIT = 1e-3
"""The least share of the range that a tipping point is judged against."""


def _note(places: Sequence[float]) -> str:
    if not places:
        return "The audit finds no change of verdict."
    return f"The audit finds that the verdict changes at {listing((f'{place:.6g}' for place in places), 'and')}."


class TippingSearch:
    """The tipping points of one scenario as one constant varies."""

    def __init__(
        self, trial: DirectTrial, varied: Callable[[float], DirectTrial], constant: str, scenario: str, values: Array
    ) -> None:
        """`varied` gives the trial at a value of the constant, and `values` are those that the spec lists for it."""
        self._trial = trial
        self._varied = varied
        self._constant = constant
        self._scenario = scenario
        self._low, self._high = float(values.min()), float(values.max())
        self._whole = sets_a_count(trial, constant)
        self._look = cache(self._margin_and_weights)

    def _margin_and_weights(self, value: float) -> tuple[float, Array]:
        """The least margin of the criteria, and the log posterior weights."""
        trial = self._varied(value)
        data = trial.data(trial.analysis.scenarios[self._scenario])
        fits = [arm.posterior(given) for arm, given in zip(trial.arms, data, strict=True)]
        posterior = trial.combined(fits)
        margins = []
        for criterion in trial.analysis.success:
            excess = trial.excess(criterion, posterior)
            margins.append(trial.untied(criterion, excess) if self._whole else excess)
        return min(margins), np.concatenate([fit.log_weights for fit in fits])

    def _margin(self, value: float) -> float:
        return self._look(value)[0]

    def _whole_flips(self, reported: Sequence[float]) -> list[float]:
        """The first whole values with a new verdict. The search runs along their positions in the list of all."""
        allowed = whole_values(self._trial, self._constant, self._low, self._high)
        if not allowed:
            return []

        def look(position: float) -> tuple[float, Array]:
            return self._look(float(allowed[int(position)]))

        at_reported = np.array([bisect_left(allowed, value) for value in reported])
        even = np.round(np.linspace(0, len(allowed) - 1, _WHOLE_PROBES))
        probes = np.clip(np.concatenate([even, at_reported - 1, at_reported]), 0, len(allowed) - 1)
        flips = []
        for bracket, rises in scan(look, probes, whole=True):
            _, after = change_between(lambda position: look(position)[0], bracket, rises, whole=True)
            flips.append(float(allowed[int(after)]))
        return flips

    def _probes(self, reported: Sequence[float]) -> Array:
        low, high = self._low, self._high
        probes: list[Array] = [
            np.linspace(low, high, _PROBES),
            [float(self._trial.constants[named(self._constant)])],
            [(first + second) / 2 for first, second in pairwise(sorted(reported))],
            low + (high - low) * _TOWARDS_AN_END,
            high - (high - low) * _TOWARDS_AN_END,
        ]
        if 0 < _WIDE_RATIO * low < high:
            probes.append(np.geomspace(low, high, _PROBES))
        return np.clip(np.concatenate(probes), low, high)

    def _count(self, reported: Sequence[float]) -> RecomputedNumber:
        """How many tipping points there are. If the report has another number of them, a note says where they lie."""
        changes = scan(self._look, self._probes(reported), whole=False)
        if len(changes) == len(reported):
            return RecomputedNumber(len(changes), 1)
        places = []
        for (low, high), rises in changes:
            places.append(change_between(self._margin, (low, high), rises, whole=False, unit=high - low)[0])
        return RecomputedNumber(len(places), 1, note=_note(places))

    def _root_near(self, reported: float) -> RecomputedNumber:
        """The tipping point near a reported one. Raises Absent if there is none.

        Its unit is the change that would move the probability by 1 at its slope there, but at most the range.
        """
        width = self._high - self._low
        for reach in _REACHES:
            low, high = np.clip(reported + reach * width * np.array([-1, 1]), self._low, self._high).tolist()
            rises = self._margin(high) > 0
            if (self._margin(low) > 0) != rises:
                slope = abs(self._margin(high) - self._margin(low)) / (high - low)
                unit = float(np.clip(1 / slope, _LEAST_UNIT * width, width))
                root, _ = change_between(self._margin, (low, high), rises, whole=False, unit=unit)
                return RecomputedNumber(root, unit)
        raise Absent

    def recomputed(self, reported: Sequence[float] | None) -> RecomputedPart:
        """The tipping points by position, and their number under `length`."""
        analysis = self._trial.analysis
        if reported is None:
            raise Unchecked("they were withheld because one could lie unseen, which the audit cannot rule out either")
        if not analysis.success or analysis.scenarios[self._scenario].interim or self._low == self._high:
            return {"length": 0}
        if self._whole:
            flips = self._whole_flips(reported)
            return {"length": RecomputedNumber(len(flips), 1, note=_note(flips))} | dict(enumerate(flips))
        roots = {i: partial(self._root_near, value) for i, value in enumerate(reported)}
        return {"length": partial(self._count, reported)} | roots
