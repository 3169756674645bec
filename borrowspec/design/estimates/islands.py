"""Where an equivalence rule is easiest to meet, along the control's estimate.

Such a rule can be met only where the posterior is narrow enough. That may be in a stretch of control estimates so short
that an integral over them would step across it. Any such stretch holds a peak of how well the rule can be met.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from borrowspec.design.estimates.group import LIKELY, GroupEstimates, OfEstimates
from borrowspec.design.estimates.regions import EstimateRegions
from borrowspec.design.truths import TruthRange
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import LookCriterion
from borrowspec.quadrature.roots import RowFunction, solve_between

_CONTROLS_PER_SE, _TREATMENT_POINTS = 3, 25
"""The grids on which peaks are first looked for."""
_NUDGE = 1e-4
"""The share of a grid's step over which a slope is taken. A stretch that is shorter has no probability that counts."""
_FLAT = 1e-7
"""A function that changes by less than this over a grid's step is level."""
_ENDLESS = 1e300


def _level_points(function: RowFunction, points: Array, heights: Array) -> Array:
    """Where the slope of each row's function is zero, between the outer two of three evenly spaced `points`.

    The points and their `heights` are (rows, 3).
    """
    nudges = _NUDGE * (points[:, 1] - points[:, 0])

    def rise_per_step(rows: Array, x: Array) -> Array:
        before, after = function(np.tile(rows, 2), np.append(x - nudges[rows], x + nudges[rows])).reshape(2, -1)
        return np.asarray((after - before) / (2 * _NUDGE))

    # A parabola through the heights gives the slopes at the ends.
    slope = (heights[:, 2] - heights[:, 0]) / 2
    bend = np.diff(heights, 2)[:, 0]
    roots = solve_between(rise_per_step, points[:, 0], points[:, 2], slope - bend, slope + bend, _FLAT)
    return np.where(np.isnan(roots), points[:, 1], roots)


def _peaks(function: OfEstimates, grid: Array) -> Array:
    """The local maxima of a function that changes gently from one point of the grid to the next."""
    heights = function(grid)
    tops = 1 + np.flatnonzero((heights[1:-1] >= heights[:-2]) & (heights[1:-1] > heights[2:] + _FLAT))
    if not len(tops):
        return np.zeros(0)
    around = np.add.outer(tops, [-1, 0, 1])
    return _level_points(lambda _, x: function(x), grid[around], heights[around])


def _highest_probability(regions: EstimateRegions, criterion: LookCriterion, controls: Array) -> Array:
    """For each control estimate, the highest probability that any treatment estimate gives to a two-ended region."""
    sections = regions.sections(criterion, controls)
    region = sections.criterion.region
    assert region.lower is not None and region.upper is not None
    probability = partial(sections.sweep.value_after, region)
    reach = LIKELY * sections.se
    grid = sections.offsets[:, None] + np.linspace(region.lower - reach, region.upper + reach, _TREATMENT_POINTS)
    heights = probability(np.repeat(sections.rows, _TREATMENT_POINTS), grid.ravel()).reshape(grid.shape)
    around = np.clip(np.argmax(heights, 1), 1, _TREATMENT_POINTS - 2)[:, None] + [-1, 0, 1]
    best = _level_points(probability, np.take_along_axis(grid, around, 1), np.take_along_axis(heights, around, 1))
    return np.asarray(np.fmax(probability(sections.rows, best), heights.max(1)))


def _room(regions: EstimateRegions, criteria: Sequence[LookCriterion], controls: Array) -> Array:
    """The longest interval that meets all the criteria, in standard errors; negative if their intervals lie apart."""
    lower, upper = regions.met(criteria, controls)
    return np.asarray(np.clip(upper - lower, -_ENDLESS, _ENDLESS).max(1) / regions.se)


def islands(
    regions: EstimateRegions, control: GroupEstimates, criteria: Sequence[LookCriterion], truths: TruthRange
) -> Array:
    """Control estimates that lie in every stretch, however short, where criteria that pull both ways can be met.

    They are those that the control's `truths` can give.
    """
    directions = {criterion.direction for criterion in criteria}
    if control.is_empty or directions in ({1}, {-1}) or all(map(regions.is_straight, criteria)):
        return np.zeros(0)
    reach = LIKELY * control.se
    grid = np.arange(truths[0] - reach, truths[1] + reach, control.se / _CONTROLS_PER_SE)
    peaks = []
    if len(criteria) > 1:
        peaks.append(_peaks(partial(_room, regions, criteria), grid))
    for criterion in criteria:
        if not criterion.direction:
            peaks.append(_peaks(partial(_highest_probability, regions, criterion), grid))
    return np.concatenate(peaks)
