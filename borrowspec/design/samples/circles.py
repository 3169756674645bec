"""Where a one-sided criterion is met among the samples of one arm, under any prior that does not depend on them.

A verdict can change several times as the sample mean rises, since a remote mean may be put down to a large sd. It
changes at most once among the samples that have the same sum of squares around the criterion's bound c. There the
likelihood depends on the data only through exp((theta - c) * total / sd^2), where the total is that of the deviations
from c. As it grows, every theta above c gains and every one below c loses.

With x = sqrt(n) * (mean - c) and y = sqrt(n - 1) * sd, those samples are a half circle around the origin. The boundary
is therefore one point on each circle, and is held as the cosine of its angle against the log of the radius.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import gammainc

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.panels import ORDER
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.quadrature.roots import solve_between, solve_increasing
from borrowspec.search.intervals import Intervals, tidied

SampleFunction = Callable[[Array, Array], Array]
"""From some sample means and sample sds to a value for each pair."""

_TOLERANCE = 5e-9
"""About the probability that may lie between a panel's polynomial and the boundary."""
_ROOT_TOLERANCE, _ROUNDING = 1e-9, 1e-13
_FLATTEST = 1e-6
"""The least sine of an angle that is tried. A cosine has no digits left for a smaller one."""
_WIDEST_PANEL = 1.0
_MOST_ROUNDS, _MOST_PANELS = 14, 1000


@dataclass(frozen=True)
class SampleBox:
    """The samples of `n` observations that can be met, in rows along which the mean varies.

    A row is known by its sample sd. That is the same all along it, unless some of the observations have been seen:
    the further the final mean then moves from theirs, the `vertex`, the more it adds to the sd.
    """

    n: int
    means: tuple[float, float]
    sds: tuple[float, float]
    """The least and the greatest of each."""
    least_true_sd: float
    vertex: float = 0.0
    bend: float = 0.0

    def added_variance(self, means: Array) -> Array:
        """By how much the square of the sample sd at these means exceeds that of their row."""
        return np.asarray(self.bend * (means - self.vertex) ** 2)


class CircleBoundary:
    """One criterion's boundary within a box."""

    def __init__(self, rising: SampleFunction, bound: float, box: SampleBox) -> None:
        """`rising` is positive where the posterior leans far enough above the bound, and is in units of about an sd."""
        self.rising = rising
        self.bound = bound
        self.box = box
        self._per_mean, self._per_sd = np.sqrt(box.n), np.sqrt(box.n - 1)

    def _cosines(self, log_radii: Array, guesses: Array) -> Array:
        """Of the boundary on each circle. If the verdict is the same all along one, that of its end, below the box."""
        radii = np.exp(log_radii)
        lowest = np.maximum(self._per_sd * self.box.sds[0] / 2, _FLATTEST * radii)
        limits = np.arccosh(radii / lowest)

        # The search runs over asinh(x / y), which keeps the digits of a small sd.
        def margin(rows: Array, slopes: Array) -> Array:
            within = np.clip(slopes, -limits[rows], limits[rows])
            means = self.bound + radii[rows] * np.tanh(within) / self._per_mean
            value = self.rising(means, radii[rows] / np.cosh(within) / self._per_sd)
            # A zero ends the search where it has passed a limit without passing the root.
            return np.where((slopes - within) * value < 0, 0, value)

        start = np.clip(np.arctanh(np.clip(guesses, -1, 1)), -limits, limits)
        slopes = solve_increasing(margin, start, np.full(len(radii), 1 / self._per_mean), _ROOT_TOLERANCE)
        if np.isnan(slopes).any():
            raise AccuracyError("the sample at which the verdict changes could not be found")
        return np.asarray(np.tanh(np.clip(slopes, -limits, limits)))

    def _are_rough(self, panels: PanelGrid, cosines: Array) -> Array:
        """For each panel, from values (panels, nodes): whether its polynomial strays too far from the boundary."""
        errors = np.array(
            [panels[np.array([i])].errors(values, interpolating=True)[0] for i, values in enumerate(cosines)]
        )
        errors /= panels.halves
        radii = np.exp(panels.highs)
        sines = np.sqrt(1 - np.min(cosines**2, 1))
        # Distances count in the least true sd under which such a sample is likely.
        radii_in_sds = radii / np.maximum(radii * sines / self._per_sd, self.box.least_true_sd)
        distances = radii_in_sds * errors / sines
        lengths = np.minimum(radii_in_sds * panels.halves, 1)
        # An sd far below every true one is rare under all of them.
        rarities = gammainc((self.box.n - 1) / 2, (radii * sines / self.box.least_true_sd) ** 2 / 2)
        return np.asarray((distances * lengths * rarities > _TOLERANCE) & (errors > _ROUNDING))

    @cached_property
    def _curve(self) -> tuple[PanelGrid, Array]:
        """Panels of the log radius, and the cosine at their nodes."""
        farthest = self._per_mean * np.abs(np.subtract(self.box.means, self.bound)).max()
        low = self._per_sd * self.box.sds[0]
        high = self._per_sd * np.sqrt(self.box.sds[1] ** 2 + self.box.added_variance(np.array(self.box.means)).max())
        pending = PanelGrid.even(np.log(low), np.log(np.hypot(farthest, high)), _WIDEST_PANEL)
        guesses = np.zeros(len(pending))
        fitted = []
        for _ in range(_MOST_ROUNDS):
            cosines = self._cosines(pending.nodes, guesses).reshape(-1, ORDER)
            is_rough = self._are_rough(pending, cosines)
            fitted.append((pending.lows[~is_rough], pending.highs[~is_rough], cosines[~is_rough]))
            if not is_rough.any():
                lows, highs, cosines = map(np.concatenate, zip(*fitted, strict=True))
                order = np.argsort(lows)
                return PanelGrid(lows[order], highs[order]), cosines[order].ravel()
            rough = pending[is_rough]
            pending = rough.cut_at(rough.middles + np.outer([-0.5, 0, 0.5], rough.halves))
            guesses = rough.interpolate(cosines[is_rough].ravel(), pending.nodes)
            if len(pending.lows) > _MOST_PANELS:
                break
        raise AccuracyError("the samples at which the verdict changes could not be followed closely enough")

    def _cosine_at(self, log_radii: Array) -> Array:
        panels, cosines = self._curve
        return np.asarray(np.clip(panels.interpolate(cosines, log_radii), -1, 1))

    def _row_variances(self, log_radii: Array) -> Array:
        """The squared sd of the row that meets the boundary on each circle. Unlike the sd, it is smooth at 0."""
        radii, cosines = np.exp(log_radii), self._cosine_at(log_radii)
        added = self.box.added_variance(self.bound + radii * cosines / self._per_mean)
        return np.asarray((radii / self._per_sd) ** 2 * (1 - cosines**2) - added)

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Log radii between which the row's variance only rises or falls, its values, and the indices of its turns."""
        panels, _ = self._curve
        inner = panels.nodes.reshape(-1, ORDER)[:, 1:-1]
        level = panels.turning_points(self._row_variances(panels.nodes))
        log_radii = np.unique(np.concatenate([inner.ravel(), panels.edges, level]))
        # What the boundary does below the box is of no account.
        variances = np.maximum(self._row_variances(log_radii), self.box.sds[0] ** 2 / 2)
        rises = np.diff(variances) > 0
        return log_radii, variances, np.flatnonzero(rises[1:] != rises[:-1]) + 1

    @property
    def folds(self) -> Array:
        """The rows at which an interval of means may appear or vanish."""
        _, variances, turns = self._table
        return np.asarray(np.sqrt(variances[turns]))

    def _crossings(self, squares: Array, first: int, last: int) -> Array:
        """The mean at which one monotone stretch of the table has each squared sd; infinite where it has none."""
        log_radii, variances, _ = self._table
        stretch = np.arange(first, last + 1)
        if variances[first] > variances[last]:
            stretch = stretch[::-1]
        places = np.searchsorted(variances[stretch], squares)
        rows = np.flatnonzero((places > 0) & (places < len(stretch)))
        crossings = np.full(len(squares), np.inf)
        if not len(rows):
            return crossings
        before = np.minimum(stretch[places[rows] - 1], stretch[places[rows]])

        def excess(index: Array, points: Array) -> Array:
            return np.asarray(self._per_mean * (self._row_variances(points) / squares[rows[index]] - 1))

        at_low, at_high = (self._per_mean * (variances[end] / squares[rows] - 1) for end in (before, before + 1))
        roots = solve_between(excess, log_radii[before], log_radii[before + 1], at_low, at_high)
        crossings[rows] = self.bound + np.exp(roots) * self._cosine_at(roots) / self._per_mean
        return crossings

    def _is_above(self, means: Array, sds: Array) -> Array:
        """Whether `rising` is positive at these means of the rows with these sds."""
        x = self._per_mean * (means - self.bound)
        radii = np.hypot(x, self._per_sd * np.sqrt(sds**2 + self.box.added_variance(means)))
        return np.asarray(x / radii > self._cosine_at(np.log(radii).ravel()).reshape(radii.shape))

    def means(self, sds: Array, above: bool) -> Intervals:
        """For each row, the means at which `rising` is positive, or else negative. They end only within the box."""
        log_radii, _, turns = self._table
        crossings = [self._crossings(sds**2, *ends) for ends in pairwise([0, *turns, len(log_radii) - 1])]
        low, high = self.box.means
        edges = np.sort(np.clip(np.column_stack([np.tile([low, high], (len(sds), 1)), *crossings]), low, high))
        is_wanted = self._is_above((edges[:, :-1] + edges[:, 1:]) / 2, sds[:, None]) == above
        ends = np.select([edges == low, edges == high], [-np.inf, np.inf], edges)
        return tidied((np.where(is_wanted, ends[:, :-1], np.inf), ends[:, 1:]))
