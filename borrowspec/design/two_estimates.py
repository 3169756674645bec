"""Two independent arms of normal estimates: the treatment's boundary, integrated over the control's estimate."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from borrowspec.design.estimates import Estimates, mass_within
from borrowspec.design.islands import likeliest, peaks_of
from borrowspec.design.sections import LIKELY, Sections, beyond_root
from borrowspec.design.space import Extents, Space, combined_errors
from borrowspec.design.truths import Truths
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.knots import as_corners
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.progress import steps
from borrowspec.quadrature.adaptive import NodeHints, integrate
from borrowspec.quadrature.logs import Logs
from borrowspec.results.design import BoundaryRow, EstimateBoundary
from borrowspec.search.scan import Intervals, intersect
from borrowspec.search.sweeps import Sweep

_NIL = -32.0
"""The log of a sampling density, per standard error, below which no boundary is worked out."""
_NO_WIDTH = "the mean width of the interval did not converge; leave 'width' out of 'metrics'"


class TwoEstimates(Space):
    def __init__(self, trial: Trial, extents: Extents) -> None:
        super().__init__(trial, extents)
        self.arms = self.treatment, self.control = [
            Estimates(arm, own) for arm, own in zip(trial.arms, extents, strict=True)
        ]
        self.spread = float(np.hypot(self.treatment.se, self.control.se))
        self._by_test: dict[Criterion, Callable[[Array], Intervals]] = {}

    def _posterior(self, estimates: Array, control: Density, rows: Array) -> Density:
        return self.trial.combined([self.treatment.posterior(estimates), control], (np.arange(len(rows)), rows))

    def _given(self, controls: Array) -> Sections:
        control = self.control.posterior(controls)
        offsets = np.broadcast_to(control.hints.centre, len(controls))
        return Sections(Sweep(self.trial, control), offsets, self.extents[0], self.spread)

    def _is_monotone(self, test: Criterion) -> bool:
        return Sweep(self.trial).is_monotone(test)

    def _interpolated(self, test: Criterion) -> Callable[[Array], Intervals]:
        root = self.control.curve(lambda controls: self._given(controls).root(test), self.treatment.se)
        return lambda controls: beyond_root(test, root(controls))

    def _remembered(self, test: Criterion, known: dict[float, Array], controls: Array) -> Intervals:
        distinct, inverse = np.unique(controls, return_inverse=True)
        new = [y for y in distinct.tolist() if y not in known]
        for start in steps("Boundary", range(0, len(new), 50)):
            own = new[start : start + 50]
            known.update(zip(own, np.stack(self._given(np.array(own)).likely(test), 1), strict=True))
        found = [known[y] for y in distinct.tolist()]
        ends = np.zeros((len(found), 2, max(own.shape[1] for own in found)))
        for row, own_ends in zip(ends, found, strict=True):
            row[:, : own_ends.shape[1]] = own_ends
        return ends[inverse, 0], ends[inverse, 1]

    def met(self, tests: Sequence[Criterion], controls: Array) -> Intervals:
        for test in (test for test in tests if test not in self._by_test):
            self._by_test[test] = (
                self._interpolated(test) if self._is_monotone(test) else partial(self._remembered, test, {})
            )
        return reduce(intersect, (self._by_test[test](controls) for test in tests))

    def _likeliest(self, test: Criterion, controls: Array) -> Array:
        return likeliest(self._given(controls), test)

    def _islands(self, tests: Sequence[Criterion]) -> NodeHints:
        """Control estimates that lie in every stretch, however short, where criteria that pull both ways can be met."""
        if self.control.empty or {test.direction for test in tests} in ({1}, {-1}):
            return as_corners(np.zeros(0))

        def room(controls: Array) -> Array:
            lower, upper = self.met(tests, controls)
            return np.asarray(np.clip(upper - lower, -1e300, 1e300).max(1) / self.spread)

        reach = LIKELY * self.control.se
        grid = np.arange(self.control.low - reach, self.control.high + reach, self.control.se / 3)
        peaks = [peaks_of(room, grid)] if len(tests) > 1 else []
        for test in tests:
            if not test.direction:
                peaks.append(peaks_of(partial(self._likeliest, test), grid))
        return as_corners(np.concatenate(peaks))

    def _chance(self, tests: Sequence[Criterion], treatment: Density, control: Density) -> Array:
        def integrand(rows: Array, y: Array) -> Logs:
            logs, chance = control.log_density(rows, y), np.zeros(y.shape)
            if (near := logs.value + np.log(self.control.se) > _NIL).any():
                chance[near] = mass_within(treatment, np.broadcast_to(rows, y.shape)[near], self.met(tests, y[near]))
            return Logs(logs.value, logs.error + 2e-10, chance)

        hints = control.hints
        if not all(map(self._is_monotone, tests)):
            # All truths then start from the same panels, so they ask for the same sections.
            middle, half = (self.control.high + self.control.low) / 2, (self.control.high - self.control.low) / 2
            hints = NodeHints.one(middle, half + 2 * self.control.se, control.size)
        total = integrate(integrand, hints + self.control.corners + self._islands(tests), tolerance=2e-9).total
        Logs(np.zeros(1), total.error + np.abs(total.value)).checked("the probability of success", 3e-8)
        return np.asarray(np.clip(np.asarray(total.factor), 0, 1))

    def chance(self, tests: Sequence[Criterion], truths: Truths) -> Array:
        return self._chance(tests, *(arm.under(own) for arm, own in zip(self.arms, truths.arms, strict=True)))

    def boundary(self, tests: Sequence[Criterion]) -> EstimateBoundary:
        controls = np.linspace(self.control.low - 3 * self.control.se, self.control.high + 3 * self.control.se, 41)
        listed, (low, high) = self._given(controls).boundary(tests, lambda test: self.met([test], controls))
        rows = tuple(map(BoundaryRow, controls.tolist(), listed))
        return EstimateBoundary(
            outcome="estimate", by_control=rows, complete=low is None, examined_from=low, examined_up_to=high
        )

    def errors(self, truths: Truths) -> tuple[Array, Array]:
        def own(arm: Estimates, values: Array) -> tuple[Array, Array]:
            return arm.mean_of(arm.curve(lambda y: self.estimate(arm.posterior(y)), arm.se), values, values)

        return combined_errors([own(arm, values) for arm, values in zip(self.arms, truths.arms, strict=True)])

    def width(self, truths: Truths) -> Array:
        """The trapezoidal rule on a lattice that all truths share, refined along each axis until it settles."""
        if any(arm.turns_sharply for arm in self.arms):
            raise AccuracyError(_NO_WIDTH)
        known: dict[tuple[float, float], float] = {}

        def average(densities: tuple[int, int]) -> Array:
            axes = [
                self._lattice(arm, own, density)
                for arm, own, density in zip(self.arms, truths.arms, densities, strict=True)
            ]
            (first, first_weights), (second, second_weights) = axes
            needed = np.nonzero(first_weights.T @ second_weights > 1e-12 / (densities[0] * densities[1]))
            pairs = list(zip(first[needed[0]].tolist(), second[needed[1]].tolist(), strict=True))
            new = np.array([pair for pair in pairs if pair not in known]).reshape(-1, 2)
            for start in steps("Intervals", range(0, len(new), 2000)):
                own = new[start : start + 2000]
                controls, rows = np.unique(own[:, 1], return_inverse=True)
                lower, upper = self.interval(self._posterior(own[:, 0], self.control.posterior(controls), rows))
                known.update(zip(map(tuple, own.tolist()), (upper - lower).tolist(), strict=True))
            widths = np.zeros((len(first), len(second)))
            widths[needed] = [known[pair] for pair in pairs]
            return np.asarray(((first_weights @ widths) * second_weights).sum(1))

        densities, result = [1, 1], average((1, 1))
        for axis in (1, 0):
            while True:
                densities[axis] *= 2
                finer = average((densities[0], densities[1]))
                if not np.isfinite(finer).all():
                    return np.full(len(truths), np.nan)
                if np.all(np.abs(finer - result) <= 1e-7 * np.abs(finer)):
                    densities[axis] //= 2
                    break
                if len(known) > 2_000_000:
                    raise AccuracyError(_NO_WIDTH)
                result = finer
        return result

    @staticmethod
    def _lattice(arm: Estimates, truths: Array, density: int) -> tuple[Array, Array]:
        step = arm.se / density
        points = step * np.unique(np.round(truths / step)[:, None] + np.arange(-7 * density, 7 * density + 1))
        sampling = arm.under(truths)
        return points, step * np.exp(sampling.log_density(sampling.rows[:, None], points[None]).value)

    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        return float(self._chance(tests, *(arm.forecast(own) for arm, own in zip(self.arms, interim, strict=True)))[0])
