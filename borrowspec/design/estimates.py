"""Designs whose outcome is one normal estimate: roots for the boundary, and quadrature for the averages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce

import numpy as np

from borrowspec.design.sections import Sections
from borrowspec.design.space import Extents, Space
from borrowspec.design.truths import Truths
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, SE
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.forecasts import NormalForecast
from borrowspec.inference.densities.knots import as_corners
from borrowspec.inference.quantities import Region
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.results.design import EstimateBoundary
from borrowspec.search.formulas import turns_in_outcome
from borrowspec.search.scan import Intervals, intersect, positive_intervals, sampled
from borrowspec.search.sweeps import Sweep

Curve = Callable[[Array], Array]


class Estimates:
    """The estimates that one arm can give. An empty arm gives one that is ignored, with a nominal standard error."""

    def __init__(self, arm: ArmModel, extent: tuple[float, float]) -> None:
        self.arm, (self.low, self.high) = arm, extent
        self.empty = bool(np.isinf(arm.planned[SE]))
        self.se = 1.0 if self.empty else float(arm.planned[SE])

    def posterior(self, estimates: Array) -> Density:
        return self.arm.posterior(self.arm.planned | {ESTIMATE: estimates}, len(estimates)).density

    def under(self, truths: Array) -> FamilyDensity:
        return FamilyDensity.member(NORMAL, IDENTITY, len(truths), truths, np.float64(self.se**2))

    @cached_property
    def turns(self) -> Array:
        """The likely estimates at which a formula of a prior that depends on them turns, however sharply."""
        if self.empty or not self.arm.derived.depends_on_data:
            return np.zeros(0)
        return turns_in_outcome(self.arm, (self.low - 9 * self.se, self.high + 9 * self.se))

    @property
    def corners(self) -> NodeHints:
        """The turns, for an integral over the estimate to look at."""
        return as_corners(self.turns)

    def curve(self, function: Curve, unit: float) -> Curve:
        """A costly function of the estimate, interpolated to 1e-9 of `unit` unless that steps over one of its turns."""
        interpolated = self._interpolated(function, unit)
        if self._misses_a_turn(interpolated, function, unit):
            return lambda y: flat(function(y.ravel()), (y.size,)).reshape(y.shape)
        return interpolated

    def _misses_a_turn(self, interpolated: Curve, function: Curve, unit: float) -> bool:
        return bool(len(self.turns)) and not np.all(
            np.abs(interpolated(self.turns) - function(self.turns)) < 1e-4 * unit
        )

    @property
    def turns_sharply(self) -> bool:
        """Whether the posterior changes in a window that is too narrow for evenly spaced estimates to show."""

        def median(estimates: Array) -> Array:
            posterior = self.posterior(estimates)
            return posterior.quantile(posterior.rows, np.full(posterior.size, 0.5))

        return self._misses_a_turn(self._interpolated(median, self.se), median, self.se)

    def _interpolated(self, function: Curve, unit: float) -> Curve:
        half = min((self.high - self.low) / 2, 2000 * self.se) + 12 * self.se
        cell = 4 * self.se / half

        def scaled(_: Array, y: Array) -> Logs:
            return Logs(flat(function(y.ravel()), (y.size,)).reshape(y.shape) / unit, 3e-10)

        def slack(_: Array, y: Array) -> Logs:
            """A prior that depends on the data gives the curve corners; the shorter a piece, the less it counts."""
            return Logs(np.log(3e-10 * self.se / np.ptp(y, axis=1, keepdims=True)))

        cells, middle = int(2 / cell) + 1, np.array([(self.high + self.low) / 2])
        interpolant = Interpolant(
            scaled, middle, np.array([half]), cells, cell, slack, halvings=min(16, 21 - cells.bit_length())
        )
        return lambda y: interpolant(np.zeros((1,) * y.ndim, np.intp), y).value * unit

    def mean_of(self, curve: Curve, truths: Array, origins: Array) -> tuple[Array, Array]:
        """The mean of curve - origins, and of its square."""
        sampling = self.under(truths)
        unit = self.se + np.abs(curve(truths) - origins)

        def moment(power: int) -> Array:
            def function(rows: Array, y: Array) -> Logs:
                near = np.abs(y - truths[rows]) < 9 * self.se
                error = np.where(near, (curve(np.where(near, y, truths[rows])) - origins[rows]) / unit[rows], 0)
                return Logs(np.where(np.isnan(error), np.nan, 0), 1e-9, error**power)

            total = sampling.expect(function, len(truths), self.corners.beside() if len(self.turns) else None)
            return np.where(total.error + np.abs(total.value) < 1e-7, np.asarray(total.factor) * unit**power, np.nan)

        return moment(1), moment(2)

    def forecast(self, interim: ArmPosterior) -> NormalForecast:
        """The distribution of the final estimate, which weighs the interim one and that of the remaining data."""
        seen = min((self.se / float(interim.data[SE])) ** 2, 1 - 1e-14)
        if self.empty:
            return NormalForecast(0, 1, self.under(np.zeros(1)), 1)
        return NormalForecast(seen * float(interim.data[ESTIMATE]), 1 - seen, interim.density, (1 - seen) * self.se**2)


def mass_within(density: Density, rows: Array, intervals: Intervals) -> Array:
    """The last axis of the intervals is summed over."""
    lower, upper = intervals
    masses = density.tail(rows[..., None], np.maximum(upper, lower)).value - density.tail(rows[..., None], lower).value
    return np.asarray(np.clip(masses.sum(-1), 0, 1))


@dataclass(frozen=True)
class _AroundTruths(Sweep):
    """Each row has a truth, which takes the place of the bound of a region with no upper end."""

    truths: Array = field(kw_only=True)

    def probability(self, region: Region, posterior: Density, index: Array, rows: Array) -> Array:
        truths = self.truths[rows]
        return np.asarray(
            posterior.tail(index, truths, True).value + posterior.mass_at(index, truths) * region.closed[0]
        )


class OneEstimate(Space):
    def __init__(self, trial: Trial, extents: Extents) -> None:
        super().__init__(trial, extents)
        self.outcomes, self._met = Estimates(trial.arms[0], extents[0]), dict[Criterion, Intervals]()
        self.sections = Sections(Sweep(trial), np.zeros(1), extents[0], self.outcomes.se)

    def _section(self, test: Criterion) -> Intervals:
        if test not in self._met:
            self._met[test] = self.sections.likely(test)
        return self._met[test]

    def met(self, tests: Sequence[Criterion]) -> Intervals:
        return reduce(intersect, map(self._section, tests))

    def chance(self, tests: Sequence[Criterion], truths: Truths) -> Array:
        return mass_within(self.outcomes.under(truths.value), np.arange(len(truths)), self.met(tests))

    def boundary(self, tests: Sequence[Criterion]) -> EstimateBoundary:
        (row,), (low, high) = self.sections.boundary(tests, self._section)
        return EstimateBoundary(
            outcome="estimate", intervals=row, complete=low is None, examined_from=low, examined_up_to=high
        )

    def errors(self, truths: Truths) -> tuple[Array, Array]:
        curve = self.outcomes.curve(lambda y: self.estimate(self.outcomes.posterior(y)), self.outcomes.se)
        return self.outcomes.mean_of(curve, truths.value, truths.value)

    @cached_property
    def _ends(self) -> list[Curve]:
        def end(probability: float, y: Array) -> Array:
            density = self.outcomes.posterior(y)
            return density.quantile(density.rows, np.full(density.size, probability))

        tail = (1 - self.trial.level) / 2
        return [self.outcomes.curve(partial(end, probability), self.outcomes.se) for probability in (tail, 1 - tail)]

    def _covering_by_ends(self, truths: Array) -> Iterator[Intervals]:
        """Under a fixed prior both ends of the interval rise with the estimate, so each passes a truth once."""
        se = self.outcomes.se

        def margin(end: Curve, sign: int, rows: Array, estimates: Array) -> Array:
            # An end that sits on an atom at the truth covers it, whatever the interpolation's last digits say.
            return np.asarray(sign * (truths[rows] - end(estimates)) / se + 3e-9)

        for end, sign in zip(self._ends, (1, -1), strict=True):
            side = partial(margin, end, sign)
            yield positive_intervals(side, sampled(side, truths[:, None] + se * np.linspace(-7, 7, 15)))

    def _covering_by_tails(self, truths: Array) -> Iterator[Intervals]:
        """An interval covers a truth unless one of the two tails beyond that truth is too small."""
        se, tail = self.outcomes.se, (1 - self.trial.level) / 2
        low, high = truths[:, None] - 7 * se, truths[:, None] + 7 * se
        edges = np.hstack([low, np.clip(self.outcomes.turns, low, high), high])
        sweep = _AroundTruths(self.trial, truths=truths)
        for test in (Criterion(Region(0, None), "<=", 1 - tail), Criterion(Region(0, None, (True, False)), ">", tail)):
            samples = sweep.scan(test, 1e-10 * se).samples(len(truths), edges[:, :-1], edges[:, 1:])
            yield positive_intervals(partial(sweep.margin, test), samples)

    def coverage(self, truths: Truths) -> Array:
        covering = self._covering_by_ends if self.sections.sweep.is_ordered else self._covering_by_tails
        return mass_within(
            self.outcomes.under(truths.value), np.arange(len(truths)), intersect(*covering(truths.value))
        )

    def width(self, truths: Truths) -> Array:
        lower, upper = self._ends
        return self.outcomes.mean_of(lambda y: upper(y) - lower(y), truths.value, np.zeros(len(truths)))[0]

    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        (lower,), (upper,) = self.met(tests)
        return self.outcomes.forecast(interim[0]).within(lower[lower < upper], upper[lower < upper])
