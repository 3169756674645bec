"""The samples of one arm that meet criteria: intervals of the sample mean, given the sample sd."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial, reduce
from itertools import chain

import numpy as np

from borrowspec.design.estimates.cubature import masses_near_ends
from borrowspec.design.estimates.regions import row_by_row
from borrowspec.design.estimates.sections import SHORTEST_GAP
from borrowspec.design.samples.circles import CircleBoundary, SampleBox
from borrowspec.design.samples.lattice import RegionRows
from borrowspec.design.samples.sds import SpreadAxis
from borrowspec.design.truths import TruthRange
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.symbols import ESTIMATE
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, MeanCriterion, PosteriorCriterion
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.search.formulas import turns_in_outcome
from borrowspec.search.intervals import Intervals, everything, intersect, positive_intervals, tidied
from borrowspec.search.ordering import has_fixed_prior
from borrowspec.search.parts import joint_components, parts_of, value_of
from borrowspec.search.scan import Scan, accuracy_of

_MARGIN = 24
"""In standard errors beyond the truths: how far boundaries are known. No kernel near a likely mean reaches so far."""
_AROUND_BOUND = np.array([-8.0, 0, 8])
"""In a sample's own standard errors from a criterion's bound: where the first cells of a scan end."""
_TOLERANCE = 1e-9
"""Of a probability, from one panel of the spread."""

Criteria = tuple[PosteriorCriterion, ...]


def decided_now(criteria: Sequence[LookCriterion]) -> Criteria:
    """The same criteria, which must be ones that the posterior alone decides."""
    kept = tuple(criterion for criterion in criteria if not isinstance(criterion, ForecastCriterion))
    assert len(kept) == len(criteria), "a design refuses a forecast"
    return kept


def _bounds(criterion: PosteriorCriterion) -> list[float]:
    return [end for end in (criterion.region.lower, criterion.region.upper) if end is not None]


def box_around(n: int, means: TruthRange, sds: TruthRange, criteria: Criteria) -> SampleBox:
    """For true means and true sds in these ranges. It holds the criteria's bounds too, near which boundaries lie."""
    axis = SpreadAxis(n - 1)
    least, greatest = axis.sample_sds(axis.ends, 1.0) * sds
    held = [*means, *chain.from_iterable(map(_bounds, criteria))]
    margin = _MARGIN * sds[1] / np.sqrt(n)
    return SampleBox(n, (min(held) - margin, max(held) + margin), (least, greatest), sds[0])


class SampleRegions:
    """Each criterion's region at one analysis, worked out as far as it is asked for, and remembered."""

    def __init__(self, trial: Trial, look: Look, box: SampleBox) -> None:
        self.trial, self.look, self.box = trial, look, box
        self.n = box.n
        self._circles: dict[PosteriorCriterion, CircleBoundary] = {}
        self._scanned: dict[PosteriorCriterion, dict[float, Array]] = {}
        self.rows = lru_cache(None)(self._rows)

    def posteriors(self, means: Array, sds: Array) -> Posteriors:
        """After each pair of a sample mean and a sample sd."""
        return self.trial.posteriors([{**self.look.sizes[0], ESTIMATE: means, SAMPLE_SD: sds}], len(means))

    def has_circles(self, criterion: PosteriorCriterion) -> bool:
        """Whether its boundary is proved to be that of a `CircleBoundary`. Any other is scanned for."""
        return bool(criterion.direction) and has_fixed_prior(self.trial.arms[0])

    def _rising(self, criterion: PosteriorCriterion, means: Array, sds: Array) -> Array:
        question = criterion if isinstance(criterion, MeanCriterion) else criterion.region
        value = value_of(question, self.posteriors(means, sds).density)
        return np.asarray(criterion.direction * criterion.margin(value))

    def _circle(self, criterion: PosteriorCriterion) -> CircleBoundary:
        if criterion not in self._circles:
            (bound,) = _bounds(criterion)
            self._circles[criterion] = CircleBoundary(partial(self._rising, criterion), bound, self.box)
        return self._circles[criterion]

    @cached_property
    def _turns(self) -> Array:
        """The sample means at which a formula of a prior that depends on the data turns. A scan is cut at them."""
        arm = self.trial.arms[0]
        if has_fixed_prior(arm):
            return np.zeros(0)
        if SAMPLE_SD in arm.reduced.used_symbols:
            message = "with an unknown sd, a design does not support a prior that depends on the sample sd"
            raise refusal(arm.reduced.arm.prior.at, f"{message}; use the unknown sd itself in its place")
        # The integral over the sd smooths away any turn that moves with it, so one value of it will do.
        typical = dict.fromkeys(arm.reduced.shared, np.float64(np.sqrt(np.prod(self.box.sds))))
        return turns_in_outcome(arm, {**self.look.sizes[0], **typical}, self.box.means)

    def _scan(self, criterion: PosteriorCriterion, sds: Array) -> Intervals:
        def parts(rows: Array, means: Array) -> Array:
            along_rows = np.sqrt(sds[rows] ** 2 + self.box.added_variance(means))
            components = joint_components(self.trial, self.posteriors(means, along_rows))
            return parts_of(
                criterion,
                [components],
                lambda question, posteriors: flat(value_of(question, posteriors[0]), rows.shape),
                len(rows),
            )

        errors = sds / np.sqrt(self.n)
        inner = [bound + errors[:, None] * _AROUND_BOUND for bound in _bounds(criterion)]
        shared = np.tile([*self.box.means, *self._turns], (len(sds), 1))
        edges = np.sort(np.clip(np.hstack([shared, *inner]), *self.box.means))
        scan = Scan(criterion, parts, SHORTEST_GAP * errors.min(), accuracy_of(self.trial))
        return positive_intervals(scan.margin, scan.samples(len(sds), edges[:, :-1], edges[:, 1:]))

    def _met(self, criterion: PosteriorCriterion, sds: Array) -> Intervals:
        if self.has_circles(criterion):
            return self._circle(criterion).means(sds, above=criterion.direction > 0)
        return row_by_row(partial(self._scan, criterion), self._scanned.setdefault(criterion, {}), sds)

    def met(self, criteria: Sequence[PosteriorCriterion], sds: Array) -> Intervals:
        """For the row with each sample sd, the sample means that meet all the criteria, as far as the box reaches."""
        return tidied(reduce(intersect, (self._met(criterion, sds) for criterion in criteria), everything(len(sds))))

    def folds(self, criteria: Criteria) -> Array:
        """The rows at which an interval is known to appear or vanish."""
        found = [self._circle(criterion).folds for criterion in criteria if self.has_circles(criterion)]
        return np.concatenate([np.zeros(0), *found])

    def _rows(self, criteria: Criteria, true_sd: float, kernel: float, widest: float) -> RegionRows:
        """The region on a rule over the spread that follows its ends, with panels no longer than `widest`.

        `kernel`, in true sds, is that of the narrowest normal density that is integrated along the mean.
        """
        axis = SpreadAxis(self.n - 1)
        # An end that leaves the box jumps to infinity, which the rule must not chase.
        inset = _MARGIN / 2 * true_sd / np.sqrt(self.n)
        span = (self.box.means[0] + inset, self.box.means[1] - inset)

        def region(positions: Array) -> Intervals:
            return self.met(criteria, axis.sample_sds(positions, true_sd))

        def masses(positions: Array) -> Array:
            return masses_near_ends(region, span, kernel * true_sd, positions) * axis.density(positions)

        low, high = axis.ends
        grid = PanelGrid.even(low, high, widest).cut_at(axis.positions(self.folds(criteria), true_sd))
        grid = grid.refined(masses, _TOLERANCE, interpolating=False)
        return RegionRows(grid.nodes, grid.weights, region(grid.nodes))
