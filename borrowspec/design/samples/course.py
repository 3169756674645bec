"""How the trials of one arm with an unknown sd end, at each of one or more analyses.

The truths that share an sd and lie near one another share a lattice. Every answer is worked out on finer and finer
lattices, until two in a row agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from borrowspec.design.samples.lattice import REACH, RegionRows, SampleLattice, normal_density
from borrowspec.design.samples.regions import Criteria, SampleRegions
from borrowspec.design.space import OutcomePosteriors, covering_criteria
from borrowspec.design.stages import MAX_CELLS
from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Statistic

AGREEMENT = 4e-8
"""By how much the answers of two lattices may differ, relative to their unit."""
_LEVELS = 6
_TILE = 16
"""In standard errors at the first analysis: the range of the true means that share a lattice."""
_TILES_KEPT = 16
_PANEL = 12
"""In steps of the spread: the longest panel of a region's rows."""
_NEGLIGIBLE = 1e-13
"""A node with less probability than this needs no posterior."""
_AT_ONCE = 2000


@dataclass(frozen=True)
class Rules:
    """The two lists of one analysis. An empty one is never met."""

    success: Criteria
    futility: Criteria


class _Tile:
    """One lattice, for one true sd and the true means around `centre`. Its `means` are in true sds from there."""

    def __init__(self, course: "SampleCourse", sd: float, index: float, level: int) -> None:
        self.course, self.sd, self.level = course, sd, level
        self.lattice = course.lattice(level)
        self.centre = index * course.tile_width * sd
        self.means = self.lattice.means(-course.tile_width / 2, course.tile_width / 2)
        self._weights: dict[tuple[int, Criteria], Array] = {}

    def weights(self, analysis: int, criteria: Criteria) -> Array:
        """The table that integrates over the samples that meet all the criteria, if there are any to meet."""
        if not criteria:
            shape = len(self.means), len(self.lattice.positions[analysis])
            return np.full(shape, self.lattice.mean_step * self.lattice.spread_step)
        if (analysis, criteria) not in self._weights:
            rows = self.course.rows(analysis, criteria, self.sd, self.level).measured_from(self.centre, self.sd)
            self._weights[analysis, criteria] = self.lattice.weights(analysis, rows, self.means)
        return self._weights[analysis, criteria]

    def endings(self, analysis: int, also: Criteria = ()) -> Array:
        """The weights of ending with success, with futility and at all; among the samples that `also` meet these."""
        rules = self.course.rules[analysis]
        endings = np.zeros((3, len(self.means), len(self.lattice.positions[analysis])))
        if rules.success:
            endings[0] = self.weights(analysis, rules.success + also)
        if rules.futility:
            endings[1] = self.weights(analysis, rules.futility + also)
        if rules.futility and rules.success:
            endings[1] -= self.weights(analysis, rules.futility + rules.success + also)
        is_final = analysis == len(self.course.rules) - 1
        endings[2] = self.weights(analysis, also) if is_final else endings[0] + endings[1]
        return endings

    @cached_property
    def arrivals(self) -> list[Array]:
        """The table of each analysis."""
        arrivals = [self.lattice.first_arrivals(self.means)]
        for look in range(len(self.course.rules) - 1):
            running = self.weights(look, ()) - self.endings(look)[2]
            arrivals.append(self.lattice.carried(look, running * arrivals[-1]))
        return arrivals

    def densities(self, analysis: int, truths: Array) -> Array:
        """As (means, truths): that of the sample mean."""
        root = np.sqrt(self.lattice.sizes[analysis])
        return np.asarray(root * normal_density(root * (self.means[:, None] - (truths - self.centre) / self.sd)))

    def ended_with(self, statistic: Statistic, analysis: int, truths: Array) -> tuple[Array, Array]:
        """The table of the trials that end at an analysis, and the statistic wherever one of the truths needs it."""
        ended = self.endings(analysis)[2] * self.arrivals[analysis]
        rows, columns = np.nonzero(np.abs(ended) * self.densities(analysis, truths).max(1)[:, None] > _NEGLIGIBLE)
        sds = self.lattice.axes[analysis].sample_sds(self.lattice.positions[analysis], self.sd)
        values, needed = np.zeros((2, *ended.shape))
        needed[rows, columns] = ended[rows, columns]
        for start in range(0, len(rows), _AT_ONCE):
            row, column = rows[start : start + _AT_ONCE], columns[start : start + _AT_ONCE]
            posteriors = self.course.regions[analysis].posteriors(self.centre + self.sd * self.means[row], sds[column])
            values[row, column] = statistic(OutcomePosteriors(posteriors.density, len(row)))
        return needed, values


Answer = Callable[[_Tile, Array], Array]
"""From a tile and some of its true means, to numbers of order 1 or more with those truths on the last axis."""


class SampleCourse:
    """Its methods take true means and true sds, and answer as (analyses, ..., truths)."""

    def __init__(self, regions: Sequence[SampleRegions], rules: Sequence[Rules]) -> None:
        self.regions, self.rules = regions, rules
        self.trial = regions[0].trial
        self.analyses = range(len(rules))
        self.tile_width = _TILE / np.sqrt(regions[0].n)
        """In true sds."""
        self.lattice = lru_cache(None)(partial(SampleLattice, [of_analysis.n for of_analysis in regions]))
        self._tile = lru_cache(_TILES_KEPT)(partial(_Tile, self))
        self._profiles: dict[tuple[float, float, int], Array] = {}
        if self.lattice(1).cells > MAX_CELLS:
            message = "with an unknown sd, so many looks so close together cannot be integrated over; plan fewer"
            raise refusal(self.trial.analysis.looks[0].at, message)

    def rows(self, analysis: int, criteria: Criteria, sd: float, level: int) -> RegionRows:
        # The first two lattices are always needed, so they share their rows.
        lattice = self.lattice(max(level, 1))
        return self.regions[analysis].rows(criteria, sd, lattice.widths[analysis], _PANEL * lattice.spread_step)

    def _converged(self, answer: Answer, sd: float, index: float, truths: Array) -> Array:
        """NaN where no two lattices agree."""
        coarse = answer(self._tile(sd, index, 0), truths)
        for level in range(1, _LEVELS):
            if self.lattice(level).cells > MAX_CELLS:
                break
            fine = answer(self._tile(sd, index, level), truths)
            differs = np.abs(fine - coarse) > AGREEMENT * np.maximum(np.abs(fine), 1)
            coarse = fine
            if not differs.any():
                break
        return np.where(differs, np.nan, coarse)

    def _by_tile(self, answer: Answer, means: Array, sds: Array) -> Array:
        places = np.stack([sds, np.round(means / (self.tile_width * sds))])
        distinct, inverse = np.unique(places, axis=1, return_inverse=True)
        order = np.argsort(inverse.ravel(), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(inverse.ravel()))[:-1])
        tiles = zip(*distinct, members, strict=True)
        parts = [self._converged(answer, sd, index, means[rows]) for sd, index, rows in tiles]
        return np.asarray(np.concatenate(parts, -1)[..., np.argsort(order)])

    def _near_boundaries(self, means: Array, sds: Array) -> Array:
        """A true mean that is out of reach of every boundary is moved towards one, which changes no verdict.

        Any number of remote truths then share a few tiles.
        """
        moved = means.copy()
        for sd in np.unique(sds):
            found = [np.array([-np.inf, np.inf])]
            for analysis, rules in enumerate(self.rules):
                for criteria in filter(None, (rules.success, rules.futility)):
                    found.append(np.ravel(self.rows(analysis, criteria, sd, 0).intervals))
            ends = np.unique(np.concatenate(found))
            chosen = np.flatnonzero(sds == sd)
            after = np.searchsorted(ends, means[chosen])
            reach = REACH * sd / np.sqrt(self.regions[0].n)
            low, high = ends[after - 1] + reach, ends[after] - reach
            nearer = np.select([np.isfinite(low), np.isfinite(high)], [low, high], 0.0)
            moved[chosen] = np.where((low < means[chosen]) & (means[chosen] < high), nearer, means[chosen])
        return moved

    def _endings(self, tile: _Tile, truths: Array) -> Array:
        key = tile.sd, tile.centre, tile.level
        if key not in self._profiles:
            self._profiles[key] = np.stack([(tile.endings(i) * tile.arrivals[i]).sum(-1) for i in self.analyses])
        return np.stack([self._profiles[key][i] @ tile.densities(i, truths) for i in self.analyses])

    def endings(self, means: Array, sds: Array) -> Array:
        """The probabilities of ending with success, with futility, and at all."""
        endings = self._by_tile(self._endings, self._near_boundaries(means, sds), sds)
        if not np.isnan(endings).any():
            return endings
        if len(self.rules) == 1:
            raise AccuracyError("the probability of success could not be integrated over the sample sd")
        message = "with an unknown sd, these looks have too few patients before or between them to be integrated over"
        raise refusal(self.trial.analysis.looks[0].at, f"{message}; plan fewer, with at least 5 patients to each")

    def error_sums(self, means: Array, sds: Array) -> Array:
        """The sums of the posterior mean's error, and of its square."""
        root = np.sqrt(self.regions[-1].n)

        def in_standard_errors(tile: _Tile, truths: Array) -> Array:
            sums = np.zeros((len(self.analyses), 2, len(truths)))
            for analysis in self.analyses:
                ended, estimates = tile.ended_with(lambda posteriors: posteriors.mean(), analysis, truths)
                densities = tile.densities(analysis, truths)
                for index, power in product(range(len(truths)), (1, 2)):
                    errors = root * (estimates - truths[index]) / tile.sd
                    sums[analysis, power - 1, index] = densities[:, index] @ (ended * errors**power).sum(1)
            return sums

        return np.asarray(self._by_tile(in_standard_errors, means, sds) * (sds / root) ** np.array([[1], [2]]))

    def sum_of(self, statistic: Statistic, means: Array, sds: Array) -> Array:
        root = np.sqrt(self.regions[-1].n)

        def in_standard_errors(tile: _Tile, truths: Array) -> Array:
            sums = []
            for analysis in self.analyses:
                ended, values = tile.ended_with(statistic, analysis, truths)
                sums.append((ended * values).sum(1) @ tile.densities(analysis, truths))
            return np.asarray(root * np.stack(sums) / tile.sd)

        return np.asarray(self._by_tile(in_standard_errors, means, sds) * sds / root)

    def covered(self, level: float, means: Array, sds: Array) -> Array:
        """The probability of ending with an interval that holds the true mean."""

        def answer(tile: _Tile, truths: Array) -> Array:
            covered = np.zeros((len(self.analyses), len(truths)))
            for analysis, index in product(self.analyses, range(len(truths))):
                criteria = tuple(covering_criteria(self.trial, level, truths[index]))
                ended = tile.endings(analysis, criteria)[2] * tile.arrivals[analysis]
                covered[analysis, index] = ended.sum(1) @ tile.densities(analysis, truths[[index]])[:, 0]
            return covered

        return self._by_tile(answer, means, sds)
