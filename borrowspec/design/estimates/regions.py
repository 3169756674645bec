"""The region of the arms' estimates in which criteria are met: intervals of the first arm's, given the control's."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce

import numpy as np

from borrowspec.design.estimates.forecast import stand_in
from borrowspec.design.estimates.group import GroupEstimates, PosteriorLine
from borrowspec.design.estimates.lines import LineSweep, critical_mean, critical_mean_of_forecast, roots_at
from borrowspec.design.estimates.sections import Sections, beyond_root
from borrowspec.expressions.arrays import Array
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import Criterion, ForecastCriterion, LookCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.search.intervals import Intervals, intersect
from borrowspec.search.sweeps import Sweep

NO_CONTROL = np.zeros(1)
"""Stands for the control's estimates where there is one arm, whose region has a single row."""
_SCANS_AT_ONCE = 50


def mass_within(distribution: Density, rows: Array, intervals: Intervals) -> Array:
    """For each of `rows`, the probability of its intervals, which are on the last axis."""
    lower, upper = intervals
    below_upper = distribution.tail(rows[..., None], np.maximum(upper, lower)).value
    below_lower = distribution.tail(rows[..., None], lower).value
    return np.asarray(np.clip((below_upper - below_lower).sum(-1), 0, 1))


def row_by_row(search: Callable[[Array], Intervals], known: dict[float, Array], rows: Array) -> Intervals:
    """A search at each of these values that is not yet `known`. That holds each one's ends as (2, intervals)."""
    distinct, inverse = np.unique(rows, return_inverse=True)
    new = [value for value in distinct.tolist() if value not in known]
    for start in steps("Boundary", range(0, len(new), _SCANS_AT_ONCE)):
        batch = new[start : start + _SCANS_AT_ONCE]
        known.update(zip(batch, np.stack(search(np.array(batch)), 1), strict=True))
    found = [known[value] for value in distinct.tolist()]
    padded = np.zeros((len(found), 2, max(ends.shape[1] for ends in found)))
    for row, ends in zip(padded, found, strict=True):
        row[:, : ends.shape[1]] = ends
    return padded[inverse, 0], padded[inverse, 1]


def _lines_of(groups: Sequence[GroupEstimates]) -> list[PosteriorLine]:
    if not (groups[0].line and groups[0].line.slope):
        return []
    lines = [group.line for group in groups if group.line]
    return lines if len(lines) == len(groups) else []


class EstimateRegions:
    """Each criterion's region, worked out as far as it is asked for, and remembered."""

    def __init__(
        self,
        trial: Trial,
        treatment: GroupEstimates,
        control: GroupEstimates | None,
        forecast_sweep: Callable[[ArmPosterior | None], Sweep],
    ) -> None:
        """`forecast_sweep` gives the sweep of a criterion on predictive success, from any control's posteriors."""
        self.forecast_sweep = forecast_sweep
        self.trial = trial
        self.treatment = treatment
        self.control = control
        self.se = float(np.hypot(treatment.se, control.se if control else 0))
        """Of the parameter's estimate."""
        self._sweep = Sweep(trial, treatment.sizes)
        self._critical_means: dict[LookCriterion, float | None] = {}
        self._regions: dict[LookCriterion, Callable[[Array], Intervals]] = {}
        self._last_control: tuple[Array, ArmPosterior] | None = None

    def is_monotone(self, criterion: LookCriterion) -> bool:
        """Whether the verdict changes at most once along the first arm's estimate."""
        return self._sweep.is_ordered and bool(criterion.direction)

    @cached_property
    def _lines(self) -> list[PosteriorLine]:
        """Each arm's; empty unless all have one, and the first arm's estimate moves its posterior."""
        return _lines_of([self.treatment, self.control] if self.control else [self.treatment])

    def _critical_mean(self, criterion: LookCriterion) -> float | None:
        if not self._lines:
            return None
        if not isinstance(criterion, ForecastCriterion):
            return critical_mean(criterion, self._lines)
        groups = [GroupEstimates(arm, arm.planned, (0, 0)) for arm in self.trial.arms]
        return critical_mean_of_forecast(criterion, self._lines, self.trial.success, _lines_of(groups))

    def is_straight(self, criterion: LookCriterion) -> bool:
        """Whether its boundary is a straight line. All such are parallel."""
        if criterion not in self._critical_means:
            self._critical_means[criterion] = self._critical_mean(criterion)
        return self._critical_means[criterion] is not None

    def _control_after(self, controls: Array) -> ArmPosterior:
        """The last is kept, since one criterion after another asks about the same estimates."""
        assert self.control is not None
        if self._last_control is None or not np.array_equal(self._last_control[0], controls):
            self._last_control = controls.copy(), self.control.updated(controls)
        return self._last_control[1]

    def sections(self, criterion: LookCriterion, controls: Array) -> Sections:
        """The criterion's searches along the first arm's estimate, given each of the control's."""
        truths = (self.treatment.low, self.treatment.high)
        control = self._control_after(controls) if self.control else None
        offsets = np.broadcast_to(control.density.hints.centre, len(controls)) if control else np.zeros(1)
        if isinstance(criterion, ForecastCriterion):
            sweep = self.forecast_sweep(control)
            return Sections(sweep, stand_in(self.trial, criterion), offsets, truths, self.se, goes_far=False)
        if control and self.treatment.line:
            sweep = LineSweep(self.trial, self.treatment.sizes, control.density, line=self.treatment.line)
        else:
            sweep = Sweep(self.trial, self.treatment.sizes, control.density) if control else self._sweep
        return Sections(sweep, criterion, offsets, truths, self.se)

    def _region(self, criterion: LookCriterion) -> Callable[[Array], Intervals]:
        mean = self._critical_means[criterion] if self.is_straight(criterion) else None
        if mean is not None:
            return lambda controls: beyond_root(criterion.direction, roots_at(mean, self._lines, controls))
        if self.control is None or not self.is_monotone(criterion):
            return partial(row_by_row, lambda controls: self.sections(criterion, controls).likely(), {})
        # A single root moves smoothly with the control's estimate, so it is interpolated.
        is_quick = isinstance(criterion, Criterion) and self.treatment.has_closed_form and self.control.has_closed_form
        root = self.control.curve(
            lambda controls: self.sections(criterion, controls).roots(), self.treatment.se, is_quick
        )
        return lambda controls: beyond_root(criterion.direction, root(controls))

    def met(self, criteria: Sequence[LookCriterion], controls: Array) -> Intervals:
        """Given each control estimate, the likely estimates of the first arm that meet all the criteria."""
        for criterion in criteria:
            if criterion not in self._regions:
                self._regions[criterion] = self._region(criterion)
        return reduce(intersect, (self._regions[criterion](controls) for criterion in criteria))

    def met_anywhere(self, criteria: Sequence[LookCriterion], controls: Array) -> tuple[Intervals, tuple[float, float]]:
        """The same however far from the truths, with the range of estimates in which the intervals are known."""
        if all(map(self.is_straight, criteria)):
            return self.met(criteria, controls), (-np.inf, np.inf)
        searches = [self.sections(criterion, controls) for criterion in criteria]
        if self.treatment.is_empty:
            margins = [sections.margin(sections.rows, np.zeros(len(controls))) for sections in searches]
            upper = np.where(np.all(np.array(margins) > 0, 0), np.inf, -np.inf)[:, None]
            return (np.full_like(upper, -np.inf), upper), (-np.inf, np.inf)
        likely = [self.met([criterion], controls) for criterion in criteria]
        found = list(map(Sections.farthest, searches, likely))
        low = max(known[0] for _, known in found)
        high = min(known[1] for _, known in found)
        return reduce(intersect, (intervals for intervals, _ in found)), (low, high)
