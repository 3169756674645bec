"""The prior of a group's parameter given the other groups' data: one term, summed over the shared grid.

A small between-group sd makes the term narrower than the gaps between the nodes of its location. The integral over the
location then gets nodes that follow each value of the parameter, where the other groups' evidence is interpolated.
"""

from functools import partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum
from borrowspec.audit.direct.integration.panels import legendre_series, place_in_panels
from borrowspec.audit.direct.integration.solvers import sign_changes
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.protocols.groups.grids import SharedGrid, Stretch
from borrowspec.audit.direct.protocols.groups.terms import NARROW, SharedTerm, slices_of

_LOG_FLOOR = 600
"""How far below its highest value a log weight is followed."""
_NEGLIGIBLE_ROW = 45
_CHORDS = 7


def typical_values(term: SharedTerm, grid: SharedGrid) -> Values:
    """Of the hyperparameters that shape a term: each near the peak of its prior."""
    typical = {}
    for symbol in term.shaping:
        logs = grid.summed_to([symbol], grid.log_prior([symbol]))
        weights = np.concatenate([stretch.rule[1] for stretch in grid.axes[symbol]])
        typical[symbol] = grid.values[symbol].ravel()[np.argmax(logs.ravel() - np.log(weights))]
    return typical


def location_of(term: SharedTerm, grid: SharedGrid) -> sp.Symbol | None:
    """The continuous hyperparameter that moves the term's peak furthest, if any does."""
    typical, moves = typical_values(term, grid), {}
    for symbol in term.continuous:
        stretch = next(stretch for stretch in grid.axes[symbol] if stretch.span)
        middle = len(stretch.values) // 2
        values = stretch.values[[middle - stretch.order // 2, middle + stretch.order // 2 - 1]]
        centres, widths = np.broadcast_arrays(*term.peak({**typical, symbol: values})[1], values)[:2]
        # One that changes the width as it moves the peak, as a beta's size does, is the poorer choice.
        moves[symbol] = np.nan_to_num(np.ptp(centres) / (1e-9 + np.ptp(np.log(widths))))
    return max(moves, key=lambda symbol: moves[symbol]) if any(moves.values()) else None


class Mover:
    """A term's peak as a function of its location's coordinate, with a row for each value of the other symbols."""

    def __init__(self, term: SharedTerm, symbol: sp.Symbol, stretch: Stretch, others: Values, rows: int) -> None:
        """`others` are flat arrays."""
        self.term, self.symbol, self.stretch, self.others = term, symbol, stretch, others
        self.u = np.union1d(stretch.rule[0], stretch.edges)
        self.span, peak = term.peak(self.values_at(np.arange(rows), self.u))
        self.centres, self.widths, _ = np.broadcast_arrays(*peak, np.zeros((rows, len(self.u))))

    def values_at(self, rows: Array, u: Array) -> Values:
        assert self.stretch.span
        others = {symbol: column[rows, None] for symbol, column in self.others.items()}
        return {**others, self.symbol: self.stretch.span.safe_values(u)}

    def _gap(self, rows: Array, targets: Array, u: Array) -> Array:
        return self.term.peak(self.values_at(rows, u))[1][0] - targets

    def brackets(self, points: Points) -> tuple[Array, Array]:
        """As (rows, points): the first node after the peak passes the point, and the peak's width in the coordinate."""
        targets = self.span.coordinate(points)
        after = np.zeros((len(self.centres), len(targets)), int)
        for row, centres in enumerate(self.centres):
            sign = 1 if centres[-1] > centres[0] else -1
            after[row] = np.clip(np.searchsorted(sign * centres, sign * targets), 1, len(self.u) - 1)
        rows = np.arange(len(after))[:, None]
        slopes = np.abs(self.centres[rows, after] - self.centres[rows, after - 1]) / np.diff(self.u)[after - 1]
        return after, np.nan_to_num(self.widths[rows, after] / slopes, nan=np.inf)

    def places(self, rows: Array, after: Array, points: Points) -> Array:
        """For each row with its point, as a column: the coordinate at which the peak lies on the point."""
        gap = partial(self._gap, rows, self.span.coordinate(points)[:, None])
        return sign_changes(gap, self.u[after - 1, None], self.u[after, None], 0, 1 if self.is_linear else _CHORDS)

    @property
    def is_linear(self) -> bool:
        slopes = np.diff(self.centres[0]) / np.diff(self.u)
        return bool(np.allclose(slopes, slopes[0], rtol=1e-6, atol=0))


class _FollowedStretch:
    """The sum over one continuous term of the location's prior. `log_masses` are (other nodes, its nodes)."""

    def __init__(self, mover: Mover, log_masses: Array) -> None:
        self._mover, self._term, self._stretch = mover, mover.term, mover.stretch
        if self._term.density and self._term.density.truncation:
            # Each node that follows the parameter would need an integral of its own, for the mass that is kept.
            raise Unchecked("the audit has no second route for a truncated prior that a shared hyperparameter moves")
        self._log_masses = log_masses
        logs = log_masses - np.log(self._stretch.rule[1])
        logs = np.maximum(logs, logs.max() - _LOG_FLOOR).reshape(-1, self._stretch.order)
        self._series = np.ascontiguousarray(legendre_series(logs).T)
        # Where the logs plunge the polynomial overshoots, which must not create mass.
        self._ceilings = logs.max(1) + 1
        self._is_light = bool(self._term.density and self._term.density.is_log_concave)
        self._is_plain = bool(self._term.density and self._term.density.normal_on) and mover.is_linear

    def _interpolated(self, rows: Array, u: Array) -> Array:
        edges = self._stretch.edges
        panel, place = place_in_panels(edges, u)
        panel = panel + rows[:, None] * (len(edges) - 1)
        logs = np.polynomial.legendre.legval(place, self._series.take(panel, 1), tensor=False)
        return np.where((edges[0] <= u) & (u <= edges[-1]), np.minimum(logs, self._ceilings[panel]), -np.inf)

    def _followed(self, rows: Array, after: Array, widths: Array, points: Points, edges: Array | None) -> Array:
        """For each row with its point."""
        sums = np.empty(len(rows))
        for part in slices_of(len(rows), 60 if edges is None else 16 * (12 + len(edges))):
            places = self._mover.places(rows[part], after[part], points[part])
            u, weights = self._term.around_peaks(places, widths[part, None], edges, self._is_light)
            self._term.effort.spend(4 * u.size)
            density = self._term.given(self._mover.values_at(rows[part], u))
            logs = density.log_density(points[part][:, None]) + self._interpolated(rows[part], u) + np.log(weights)
            sums[part] = log_sum(cleaned(logs), 1)
        return sums

    def _plainly(self, rows: Array, points: Points) -> Array:
        """As (rows, points), on the grid's own nodes."""
        u = self._stretch.rule[0]
        values = {symbol: value[..., None] for symbol, value in self._mover.values_at(rows, u).items()}
        density, log_masses = self._term.given(values), self._log_masses[rows, :, None]
        self._term.effort.spend(log_masses.size * len(points.x))
        parts = slices_of(len(points.x), log_masses.size)
        return np.hstack([log_sum(cleaned(density.log_density(points[part]) + log_masses), 1) for part in parts])

    def log_density(self, points: Points) -> Array:
        edges = self._stretch.edges
        after, widths = self._mover.brackets(points)
        lengths = np.diff(edges)
        is_narrow = NARROW * widths < lengths[place_in_panels(edges, self._mover.u[after])[0]]
        if self._term.density and self._term.density.has_corner:
            is_narrow = widths < np.ptp(edges)
        logs = np.empty(after.shape)
        wide = np.flatnonzero(~is_narrow.all(1))
        if len(wide):
            logs[wide] = self._plainly(wide, points)
        is_plain = (NARROW * widths < lengths.min()) & self._is_plain
        for is_chosen, more_edges in ((is_plain, None), (is_narrow & ~is_plain, edges)):
            rows, columns = np.nonzero(is_chosen)
            logs[is_chosen] = self._followed(rows, after[is_chosen], widths[is_chosen], points[columns], more_edges)
        return log_sum(logs, 0)


class MixedDensity:
    """The sum over the grid of a term's density times weights. Their logs depend on its shaping symbols alone."""

    def __init__(self, term: SharedTerm, grid: SharedGrid, log_weights: Array, log_posterior: Array) -> None:
        """`log_posterior` says which nodes count."""
        self._term = term
        symbol = location_of(term, grid) or term.shaping[0]
        others = [other for other in term.shaping if other != symbol]
        columns = grid.columns(others)
        self._followed: list[_FollowedStretch] = []
        self._plain: list[tuple[Values, Array]] = []
        least = log_sum(log_posterior) - _NEGLIGIBLE_ROW
        pairs = zip(grid.by_stretch(symbol, log_weights), grid.by_stretch(symbol, log_posterior), strict=True)
        for (stretch, logs), (_, posterior) in pairs:
            rows = np.flatnonzero(log_sum(posterior, 1) > least)
            kept = {other: column[rows] for other, column in columns.items()}
            if len(rows) and stretch.span and location_of(term, grid):
                self._followed.append(_FollowedStretch(Mover(term, symbol, stretch, kept, len(rows)), logs[rows]))
            elif len(rows):
                values = {other: column[:, None, None] for other, column in kept.items()}
                self._plain.append(({**values, symbol: stretch.values[:, None]}, logs[rows, :, None]))

    def log_density(self, points: Points) -> Array:
        sums = [stretch.log_density(points) for stretch in self._followed]
        for values, log_weights in self._plain:
            self._term.effort.spend(log_weights.size * len(points.x))
            sums.append(log_sum(cleaned(self._term.given(values).log_density(points) + log_weights), (0, 1)))
        return log_sum(np.array(sums), 0)
