"""The outcomes that meet a list of criteria, found afresh. What was reported only adds places to look."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from itertools import chain, pairwise

import numpy as np

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.design.outcomes import CountAxis, EstimateAxis, TrueValues
from borrowspec.audit.direct.design.searches import EVERYTHING, Stretch, common
from borrowspec.audit.direct.design.verdicts import Outcome
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.errors import listing
from borrowspec.spec.planned_rules import DeclaredForecast, LookRule

_EVERY_COUNT = 300
"""Up to this count every one is probed; beyond it they thin out."""
_HIGHEST_COUNT, _HIGH_COUNTS = 1e7, 150
"""How far the probes go for counts without a bound, and how many they are."""
_STANDARD_ERRORS, _ESTIMATES = 2000, 151
"""The same on each side of a value that a criterion names."""
_EVEN_STANDARD_ERRORS = 8
"""About how far from such a value the probes are evenly spaced."""
_BESIDE = 1e-3
"""How many standard errors from a reported end a probe lies, at least."""
_BLUR = 1e-5
"""Rounding moves the end of a stretch by far less than this share of its distance from the criteria's values."""
_UNCOVERED = 1e-6
"""The probability that a truth may put beyond each end of the outcomes that are said to cover it."""
_CONTROL_ESTIMATES = 41
"""How many a boundary lists."""


def _count_probes(axis: CountAxis, ends: Sequence[float]) -> Array:
    if axis.is_endless:
        spread = np.geomspace(1, _HIGHEST_COUNT, _HIGH_COUNTS)
    else:
        spread = np.linspace(0, axis.most, _EVERY_COUNT)
    beside = np.add.outer(ends, [-1, 0, 1]).ravel()
    return np.clip(np.round(np.concatenate([np.arange(_EVERY_COUNT), spread, beside])), 0, axis.most)


def _named_values(design: DirectDesign, criteria: Sequence[LookRule]) -> list[float]:
    """The values of the parameter that the criteria name, or else 0. A forecast names those of the final success."""
    analysis, values = design.trial.analysis, []
    for criterion in criteria:
        if isinstance(criterion, DeclaredForecast):
            values += _named_values(design, analysis.success)
            continue
        event = criterion.event
        if event.quantity not in analysis.derived:
            values += [design.trial.value(end) for end in (event.lower, event.upper) if end is not None]
    return values or [0.0]


def _estimate_probes(se: float, centres: Array, ends: Array) -> Array:
    """Close together around each centre, ever further apart beyond, and beside and between the reported ends."""
    steps = np.linspace(-1, 1, _ESTIMATES) * np.arcsinh(_STANDARD_ERRORS / _EVEN_STANDARD_ERRORS)
    distances = _EVEN_STANDARD_ERRORS * np.sinh(steps)
    # Each gives way to its neighbours on a lattice that is no wider, so that their posteriors recur from row to row.
    spacings = se * 2 ** np.floor(np.log2(np.gradient(distances)))
    places = np.add.outer(centres, se * distances) / spacings
    around = (np.array([np.floor(places), np.ceil(places)]) * spacings).ravel()
    # Far out, rounding blurs the margin, so probes keep further from a reported end, and go on past the last one.
    offsets = ends - np.median(around)
    gaps = _BESIDE * se + _BLUR * np.abs(offsets)
    past = (ends + offsets)[np.abs(offsets) > _STANDARD_ERRORS * se]
    between = [(first + second) / 2 for first, second in pairwise(ends)]
    return np.concatenate([around, ends - gaps, ends + gaps, past, between])


class DirectBoundary:
    """The audit's own boundary of one analysis. One that is not `complete` is compared within what it examined."""

    def __init__(
        self,
        design: DirectDesign,
        criteria: Sequence[LookRule],
        truths: Sequence[Sequence[TrueValues]],
        reported: RecomputedPart,
    ) -> None:
        """`truths` have each group's value, for each possible truth of the design."""
        self._design = design
        self._criteria = criteria
        self._truths = truths
        self._reported = reported
        self._axis = design.axes[0]
        self._is_estimate = isinstance(self._axis, EstimateAxis) or self._axis.likelihood.is_normal
        self._is_endless = self._is_estimate or (isinstance(self._axis, CountAxis) and self._axis.is_endless)
        self._examined = EVERYTHING
        if reported.get("complete") is False:
            self._examined = reported.get("examined_from", -np.inf), reported.get("examined_up_to", np.inf)
        self._stretches = cache(self._stretches_in)

    @cached_property
    def _rows(self) -> list[tuple[Outcome, list[list[float | None]]]]:
        """Each control outcome that was reported, with its intervals. A single group has one row, without any."""
        if len(self._design.axes) == 1:
            return [((), self._reported["intervals"])]
        return [((float(row["control"]),), row["intervals"]) for row in self._reported["by_control"]]

    def _probes(self, row: int) -> Array:
        control, intervals = self._rows[row]
        ends = [end for end in chain.from_iterable(intervals) if end is not None]
        if isinstance(self._axis, CountAxis):
            probes = _count_probes(self._axis, ends)
        else:
            centres = np.unique(_named_values(self._design, self._criteria)) + sum(control)
            probes = _estimate_probes(self._axis.se, centres, np.array(ends))
        return np.unique(np.clip(probes, *self._examined))

    def _meeting(self, control: Outcome, probes: Array) -> list[Stretch]:
        """The treatment's outcomes that meet every criterion. They are right across the range of the probes."""
        return common(
            self._design.along_treatment.stretches(criterion, control, probes) for criterion in self._criteria
        )

    def _stretches_in(self, row: int) -> list[Stretch]:
        """A stretch that runs to the limit of the search has no end, unless the outcomes end there."""
        control, probes = self._rows[row][0], self._probes(row)
        first, last = float(probes[0]), float(probes[-1])
        stretches = []
        for low, high in common([[(first, last)], self._meeting(control, probes)]):
            if self._is_estimate and low == first:
                low = -np.inf
            if self._is_endless and high == last:
                high = np.inf
            stretches.append((low, high))
        return stretches

    def _rounding_error(self, control: Outcome, end: float) -> float:
        """How far rounding may move the end of a stretch of estimates, where the log densities are huge."""
        if not (isinstance(self._axis, EstimateAxis) and np.isfinite(end) and self._criteria):
            return 0.0
        analyses, criteria = self._design.analyses, self._criteria
        # A whole number of standard errors will do, and its posterior serves many rows.
        fits = analyses.fits((self._axis.se * round(end / self._axis.se), *control))
        noise = np.finfo(float).eps * sum(abs(fit.log_joint(fit.everything)) for fit in fits)
        if noise < 1e-12:
            return 0.0
        step = _BESIDE * self._axis.se + _BLUR * abs(end)
        before = min(analyses.margin(criterion, (end - step, *control)) for criterion in criteria)
        after = min(analyses.margin(criterion, (end + step, *control)) for criterion in criteria)
        return float(2 * step * noise / max(abs(after - before), noise))

    def _intervals(self, row: int) -> RecomputedPart:
        """The row's intervals by position, and their number. A reported one beyond that number is null."""
        control, reported = self._rows[row]
        stretches = self._stretches(row)
        note = "The audit finds no such outcome."
        if stretches:
            described = listing((f"{low:.6g} to {high:.6g}" for low, high in stretches), "and")
            note = f"The audit finds the outcomes {described}."
        intervals: RecomputedPart = {"length": RecomputedNumber(len(stretches), 1, note=note)}
        for i, stretch in enumerate(stretches):
            intervals[i] = [
                RecomputedNumber(end, self._axis.unit, self._rounding_error(control, end), note=note) for end in stretch
            ]
        return intervals | dict.fromkeys(range(len(stretches), len(reported)))

    def _is_complete(self) -> bool:
        """Whether the search, over its whole reach, finds as many intervals as were reported in every row."""
        return all(len(self._stretches(row)) == len(intervals) for row, (_, intervals) in enumerate(self._rows))

    def _covering(self, position: int, reported: float, upper: bool) -> RecomputedNumber:
        """A reported end of one group's outcomes, moved outwards as far as it takes to cover every truth."""
        axis, end = self._design.axes[position], reported
        for truths in self._truths:
            self._design.trial.effort.spend()
            low, high = axis.under(truths[position]).bulk(_UNCOVERED)
            end = max(end, high) if upper else min(end, low)
        return RecomputedNumber(end, axis.unit, note="The outcomes that were examined do not cover every truth.")

    def _listed_controls(self) -> RecomputedNumber:
        """How many rows there should be: for every count, or for those that a truth can give if they have no end."""
        axis = self._design.axes[1]
        if isinstance(axis, EstimateAxis):
            return RecomputedNumber(_CONTROL_ESTIMATES, 1)
        if not axis.is_endless:
            return RecomputedNumber(axis.most + 1, 1)
        highest = self._covering(1, len(self._rows) - 1, upper=True)
        return RecomputedNumber(highest.value + 1, 1, note=highest.note)

    def _by_control(self) -> RecomputedPart:
        rows: RecomputedPart = {"length": self._listed_controls}
        for row in range(len(self._rows)):
            rows[row] = {"intervals": partial(self._intervals, row)}
            if isinstance(self._design.axes[1], CountAxis):
                rows[row]["control"] = row
        return rows

    def recomputed(self) -> RecomputedPart:
        """In the shape of the reported boundary."""
        found: RecomputedPart = {"intervals": partial(self._intervals, 0), "by_control": self._by_control}
        for key, upper in (("examined_from", False), ("examined_up_to", True)):
            if key in self._reported:
                found[key] = partial(self._covering, 0, self._reported[key], upper)
        if self._reported.get("complete"):
            found["complete"] = self._is_complete
        return found


def boundary(
    design: DirectDesign,
    criteria: Sequence[LookRule],
    truths: Sequence[Sequence[TrueValues]],
    reported: RecomputedPart | None,
) -> RecomputedPart | None:
    """The outcomes of an analysis that meet a list of criteria, or None if the list is empty."""
    if not criteria:
        return None
    if reported is None:
        # Any number will do to show that the null hides something.
        return {"complete": True}
    return DirectBoundary(design, criteria, truths, reported).recomputed()
