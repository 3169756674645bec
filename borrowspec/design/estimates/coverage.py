"""The coverage of one arm's interval, for all the truths at once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from borrowspec.design.estimates.group import GroupEstimates, OfEstimates
from borrowspec.design.estimates.sections import SHORTEST_GAP
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Trial
from borrowspec.search.intervals import Intervals, Samples, intersect, positive_intervals
from borrowspec.search.ordering import is_ordered
from borrowspec.search.parts import Question
from borrowspec.search.sweeps import Sweep

_REACH = 7
"""In standard errors: how far from each truth the estimates that cover it are looked for."""
_TIE = 3e-9
"""In standard errors: an end that sits on an atom at the truth covers it, whatever the curve's last digits say."""


@dataclass(frozen=True)
class _AroundTruths(Sweep):
    """Each row has a truth, which takes the place of the bound of a region with no upper end."""

    truths: Array = field(kw_only=True)

    def value(self, question: Question, posterior: Density, index: Array, rows: Array) -> Array:
        assert isinstance(question, Region)
        above = posterior.tail(index, self.truths[rows], True).value
        if question.closed[0]:
            return np.asarray(above + posterior.mass_at(index, self.truths[rows]))
        return above


def _by_ends(group: GroupEstimates, tail: float, truths: Array) -> Iterator[Intervals]:
    """The estimates that put the lower end below each truth, and then those that put the upper end above it.

    Both ends must rise with the estimate, so that each passes a truth once.
    """

    def margin(end: OfEstimates, sign: int, rows: Array, estimates: Array) -> Array:
        return np.asarray(sign * (truths[rows] - end(estimates)) / group.se + _TIE)

    grid = truths[:, None] + group.se * np.arange(-_REACH, _REACH + 1)
    for probability, sign in ((tail, 1), (1 - tail, -1)):
        covers = partial(margin, group.quantile_curve(probability), sign)
        yield positive_intervals(covers, Samples.on_grid(covers, grid))


def _by_tails(trial: Trial, group: GroupEstimates, tail: float, truths: Array) -> Iterator[Intervals]:
    """The same for any prior, by a scan: an interval covers a truth unless a tail beyond that truth is too small."""
    low = truths[:, None] - _REACH * group.se
    high = truths[:, None] + _REACH * group.se
    edges = np.hstack([low, np.clip(group.turns, low, high), high])
    sweep = _AroundTruths(trial, group.sizes, truths=truths)
    enough_below = Criterion(Region(0, None), "<=", 1 - tail)
    enough_above = Criterion(Region(0, None, (True, False)), ">", tail)
    for criterion in (enough_below, enough_above):
        samples = sweep.scan(criterion, SHORTEST_GAP * group.se).samples(len(truths), edges[:, :-1], edges[:, 1:])
        yield positive_intervals(partial(sweep.margin, criterion), samples)


def covering_estimates(trial: Trial, group: GroupEstimates, level: float, truths: Array) -> Intervals:
    """For each truth, the estimates whose equal-tailed interval at this level holds it."""
    tail = (1 - level) / 2
    sides = _by_ends(group, tail, truths) if is_ordered(group.arm) else _by_tails(trial, group, tail, truths)
    return intersect(*sides)
