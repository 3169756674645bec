"""Two independent arms of counts."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import product, repeat

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.design.counts import Counts, bounds_of
from borrowspec.design.pairs import PairOfCounts
from borrowspec.design.shared_nodes import PairTable
from borrowspec.design.space import Extents, Seen, combined_errors
from borrowspec.design.stretches import Stretches, followed
from borrowspec.design.truths import Truths, truths_at
from borrowspec.expressions.arrays import Array
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.progress import steps
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural
from borrowspec.search.sweeps import Sweep

_DOUBT = 1e-5
"""A pair whose tabulated probability is this near a threshold is integrated on its own, as `analyze` would."""
_SHIFTS = chebyshev.chebpts1(56)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_SHIFTS, len(_SHIFTS) - 1))


def _judged(criterion: Criterion, density: Density) -> Array:
    probability, met = criterion.judged(density)
    return np.stack([probability.value, met])


class TwoArms(PairOfCounts):
    def __init__(self, trial: Trial, extents: Extents, seen: Seen) -> None:
        # The treatment's counts go on to where the boundary lies for the control's highest.
        named = np.array(bounds_of(trial))
        rates = truths_at(trial, named, np.full(len(named), 1.3 * extents[1][1])).arms[0]
        highest = max([extents[0][1], *rates[np.isfinite(rates)]]), extents[1][1]
        counts = [Counts.of(trial, *arm) for arm in zip(trial.arms, highest, seen, strict=True)]
        super().__init__(trial, extents, *counts)
        self.arms = [arm.posterior(own.data, len(own), keep=True) for arm, own in zip(trial.arms, counts, strict=True)]
        self.comparison = Comparison(trial.arms[0].scale, CONTRASTS[trial.analysis.parameter.contrast or ""])

    def posterior(self, first: Array, second: Array) -> Density:
        return self.trial.combined([arm.density for arm in self.arms], (first, second))

    def _table(self, tolerance: float) -> PairTable | None:
        """None where two atoms could tie, or an arm has nothing but atoms."""
        masses = [arm.density.atoms[1] for arm in self.arms]
        if all(own.size for own in masses) or any((own.sum(1) > 1 - 1e-12).all() for own in masses):
            return None
        return PairTable(self.arms[0], self.arms[1], self.comparison, tolerance)

    @cached_property
    def _rough(self) -> PairTable | None:
        return self._table(1e-7)

    @cached_property
    def _fine(self) -> PairTable | None:
        return self._table(1e-11)

    def _tabulated(self, table: PairTable, test: Criterion, doubt: float) -> tuple[Array, tuple[Array, Array], Array]:
        """The table's verdicts; the pairs that it puts within `doubt` of the threshold; and their probabilities."""
        region, start, pairs, probabilities = test.region, 0, [], []
        met = np.empty(self.shape[::-1], bool)
        # The nearest pair in a few columns is always included, which measures the table's error where it counts.
        checked = np.unique(np.linspace(0, self.shape[1] - 1, 5).astype(int))
        lower, upper = (
            repeat(np.float64(unbounded)) if end is None else table.blocks(end)
            for end, unbounded in ((region.lower, 1), (region.upper, 0))
        )
        for block in map(np.subtract, lower, upper):
            excess = block - test.threshold
            met[start : start + len(block)] = excess > 0 if test.sign > 0 else excess < 0
            distance = np.abs(excess, out=excess)
            columns = checked[(checked >= start) & (checked < start + len(block))] - start
            distance[columns, distance[columns].argmin(1)] = 0
            control, treatment = np.divmod(np.flatnonzero(~(distance >= doubt)), self.shape[0])
            pairs.append([treatment, start + control])
            probabilities.append(block[control, treatment])
            start += len(block)
        treatment, control = np.hstack(pairs)
        return met.T, (treatment, control), np.concatenate(probabilities)

    def decide(self, test: Criterion) -> Array:
        doubt = _DOUBT
        while self._rough and doubt < 1:
            met, pairs, tabulated = self._tabulated(self._rough, test, doubt)
            probability, met[pairs] = self.each(pairs, partial(_judged, test))
            error = np.nan_to_num(np.abs(probability - tabulated).max(initial=self._rough.error), nan=np.inf)
            if 30 * error <= doubt:
                return met
            doubt = 60 * float(error)
        return self.each(np.nonzero(np.ones(self.shape, bool)), test.holds).reshape(self.shape)

    def _beyond(self, tests: Sequence[Criterion], table: list[Stretches]) -> tuple[int, bool]:
        if not self.treatment.is_endless:
            return len(self.treatment) - 1, True
        sweep, at_last = Sweep(self.trial, self.arms[1].density), [self.met([test])[-1] for test in tests]
        return followed(sweep, tests, table, len(self.treatment) - 1, at_last)

    def errors(self, truths: Truths) -> tuple[Array, Array]:
        each = [
            counts.mean_of(self.estimate(self.arms[i].density), truths.arms[i], self.target(truths, i))
            for i, counts in enumerate((self.treatment, self.control))
        ]
        return combined_errors(each)

    def width(self, truths: Truths) -> Array:
        widths = np.where(self.likely(truths), np.nan, 0.0)
        sizes = [max(8, int(2 * np.sqrt(size))) for size in self.shape]
        corners = list(product(*(range(0, size, step) for size, step in zip(self.shape, sizes, strict=True))))
        for i, j in steps("Intervals", corners if self._fine and widths.size > 300 else []):
            block = slice(i, i + sizes[0]), slice(j, j + sizes[1])
            if np.isnan(widths[block]).any():
                widths[block] = np.where(np.isnan(widths[block]), self._interpolated_widths(*block), 0)
        left = np.nonzero(np.isnan(widths))
        widths[left] = self.widths(left)
        return self.average(widths, truths)

    def _interpolated_widths(self, first: slice, second: slice) -> Array:
        """Each end of the interval from a series through the block's tails at some shifts; NaN if inexact."""
        assert self._fine is not None
        rows = np.meshgrid(np.arange(self.shape[0])[first], np.arange(self.shape[1])[second], indexing="ij")
        hints = self.posterior(rows[0].ravel(), rows[1].ravel()).hints
        low, high = (hints.centre - 3.5 * hints.width).min(), (hints.centre + 3.5 * hints.width).max()
        shifts = (high + low) / 2 + (high - low) / 2 * _SHIFTS
        tails = np.stack([self._fine.above(shift, first, second).ravel() for shift in shifts])
        series, tail, ends = _TO_SERIES @ tails, (1 - self.trial.level) / 2, []
        exact = (np.abs(series[-3:]).sum(0) + self._fine.error < 3e-9) & (tails[0] > 1 - tail) & (tails[-1] < tail)
        for target in (1 - tail, tail):
            i, columns = np.clip((tails > target).sum(0), 1, len(_SHIFTS) - 1), np.arange(tails.shape[1])
            x = solve_between(
                lambda own, x, target=target: 20 * (chebyshev.chebval(x, series[:, own], tensor=False) - target),  # type: ignore[misc]
                _SHIFTS[i - 1],
                _SHIFTS[i],
                20 * (tails[i - 1, columns] - target),
                20 * (tails[i, columns] - target),
            )
            ends.append(to_natural(self.trial.scale, (high + low) / 2 + (high - low) / 2 * x))
        return np.where(exact, ends[1] - ends[0], np.nan).reshape(rows[0].shape)

    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        return float(self.treatment.forecast(interim[0]) @ self.met(tests) @ self.control.forecast(interim[1]))
