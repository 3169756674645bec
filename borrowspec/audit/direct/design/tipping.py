"""The values of a constant at which a verdict flips, found afresh. What was reported only adds places to look."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise, product

import numpy as np

from borrowspec.audit.direct.design.constants import sets_a_count, whole_values
from borrowspec.audit.direct.design.searches import change_between, scan
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.looks import look_judging
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.errors import listing
from borrowspec.expressions.symbols import named
from borrowspec.spec.planned_rules import DeclaredForecast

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
        self._at = cache(self._margins_and_weights)
        self._lists = range(2 if trial.analysis.scenarios[scenario].look is not None else 1)
        """Those of criteria that decide: the list for success, and at a look then that for futility."""

    def _margins_and_weights(self, value: float) -> tuple[list[float], Array]:
        """The least margin in each list of criteria, and the log posterior weights."""
        trial = self._varied(value)
        scenario = trial.analysis.scenarios[self._scenario]
        fits = trial.fits(trial.data(scenario))
        posterior = trial.combined(fits)
        look = look_judging(trial, scenario)
        least = []
        for criteria in (look.success, look.futility)[: len(self._lists)]:
            margins = []
            for criterion in criteria:
                if isinstance(criterion, DeclaredForecast):
                    raise Unchecked("the audit does not search along a predictive success")
                excess = trial.excess(criterion, posterior)
                margins.append(trial.untied(criterion, excess) if self._whole else excess)
            least.append(min(margins, default=-1.0))
        return least, np.concatenate([fit.log_weights for fit in fits])

    def _look(self, which: int, value: float) -> tuple[float, Array]:
        margins, log_weights = self._at(value)
        return margins[which], log_weights

    def _margin(self, which: int, value: float) -> float:
        return self._at(value)[0][which]

    def _decides(self, which: int, value: float) -> bool:
        """Whether a change in this list changes the decision. That of futility does not while success holds."""
        return which == 0 or self._margin(0, value) <= 0

    def _whole_flips(self, reported: Sequence[float]) -> list[float]:
        """The first whole values with a new verdict. The search runs along their positions in the list of all."""
        allowed = whole_values(self._trial, self._constant, self._low, self._high)
        if not allowed:
            return []

        def look(which: int, position: float) -> tuple[float, Array]:
            return self._look(which, float(allowed[int(position)]))

        def margin(which: int, position: float) -> float:
            return look(which, position)[0]

        at_reported = np.array([bisect_left(allowed, value) for value in reported])
        even = np.round(np.linspace(0, len(allowed) - 1, _WHOLE_PROBES))
        probes = np.clip(np.concatenate([even, at_reported - 1, at_reported]), 0, len(allowed) - 1)
        flips = set()
        for which in self._lists:
            for bracket, rises in scan(partial(look, which), probes, whole=True):
                _, after = change_between(partial(margin, which), bracket, rises, whole=True)
                flip = float(allowed[int(after)])
                if self._decides(which, flip):
                    flips.add(flip)
        return sorted(flips)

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
        changes = []
        for which in self._lists:
            found = scan(partial(self._look, which), self._probes(reported), whole=False)
            changes += [(which, bracket, rises) for bracket, rises in found]
        if len(changes) == len(reported) and len(self._lists) == 1:
            return RecomputedNumber(len(changes), 1)
        places = []
        for which, (low, high), rises in changes:
            place, _ = change_between(partial(self._margin, which), (low, high), rises, whole=False, unit=high - low)
            if self._decides(which, place):
                places.append(place)
        return RecomputedNumber(len(places), 1, note=_note(sorted(places)))

    def _root_near(self, reported: float) -> RecomputedNumber:
        """The tipping point near a reported one. Raises Absent if there is none.

        Its unit is the change that would move the probability by 1 at its slope there, but at most the range.
        """
        width = self._high - self._low
        for reach, which in product(_REACHES, self._lists):
            margin = partial(self._margin, which)
            low, high = np.clip(reported + reach * width * np.array([-1, 1]), self._low, self._high).tolist()
            rises = margin(high) > 0
            if (margin(low) > 0) != rises and self._decides(which, reported):
                slope = abs(margin(high) - margin(low)) / (high - low)
                unit = float(np.clip(1 / slope, _LEAST_UNIT * width, width))
                root, _ = change_between(margin, (low, high), rises, whole=False, unit=unit)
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
