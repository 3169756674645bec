"""Remembers a costly smooth function as piecewise Chebyshev series, built only where it is asked for."""

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.logs import TOLERANCE, Logs

ORDER = 16
NODES = chebyshev.chebpts1(ORDER)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1)).T
_TO_POWERS = np.array([np.pad(chebyshev.cheb2poly(row), (0, ORDER - 1 - i)) for i, row in enumerate(np.eye(ORDER))])
_UNBUILT, _DIRECT = -2, -1
"""What a slot holds in place of a piece's index: nothing yet, or that the function itself is to be called."""


class Interpolant:
    """Of a function of each row, in t = asinh((v - centre) / width), over `cells` cells of length `cell` either side.

    A cell is halved up to `halvings` times, into pieces that each have a polynomial. Where that does not converge,
    and beyond the cells, the function itself is called. A slot is as long as the shortest piece so far.
    """

    def __init__(
        self,
        function: Integrand,
        centre: Array,
        width: Array,
        cells: int = 10,
        cell: float = 1.5,
        slack: Integrand | None = None,
        halvings: int = 4,
        keeps_inexact: bool = False,
    ) -> None:
        """`slack` gives the log of a further error that is good enough at each point.

        `keeps_inexact` is for a function too costly to be called at every point: a shortest piece that has not
        converged is kept, with its error.
        """
        self.function, self.slack, self.keeps_inexact = function, slack, keeps_inexact
        self.centre, self.width = centre, width
        self.cell, self.span = cell, cells * cell
        self.most_slots, self.slots_per_cell = 2**halvings, 1
        """The slots are divided only once some piece is, since most cells need few halvings."""
        self.slots = np.full((len(centre), 2 * cells), _UNBUILT, np.int32)
        # For each piece: its coefficients, its middle in t, one over its half length, and its error.
        self.powers = np.zeros((ORDER, 1))
        self.middle, self.scale, self.error = np.zeros(1), np.zeros(1), np.zeros(1)

    def extend(self, centre: Array, width: Array) -> None:
        """Adds rows."""
        self.centre = np.concatenate([self.centre, centre])
        self.width = np.concatenate([self.width, width])
        self.slots = np.vstack([self.slots, np.full((len(centre), self.slots.shape[1]), _UNBUILT, np.int32)])

    def leave_out(self, rows: Array) -> None:
        """In these rows the function itself is always called."""
        self.slots[rows] = _DIRECT

    def __call__(self, rows: Array, points: Array) -> Logs:
        t = np.arcsinh((points - self.centre[rows]) / self.width[rows])
        piece = self._pieces(rows, t)
        x = (t - self.middle.take(piece)) * self.scale.take(piece)
        value = self.powers[-1].take(piece)
        for power in self.powers[-2::-1]:
            value *= x
            value += power.take(piece)
        logs = Logs(value, self.error.take(piece))
        self._call_directly(logs, rows, points, piece == _DIRECT)
        return logs

    def _pieces(self, rows: Array, t: Array) -> Array:
        """The piece that holds each point. Cells that are needed for the first time are built."""
        inside = np.abs(t) < self.span - 1e-9
        cell = np.where(inside, (t + self.span) / self.cell, 0)
        piece = self._held(rows, cell, inside)
        unbuilt = piece == _UNBUILT
        if not unbuilt.any():
            return piece
        first_slots = (cell.astype(np.intp) * self.slots_per_cell + rows * self.slots.shape[1])[unbuilt]
        self._build(np.unique(first_slots))
        return self._held(rows, cell, inside)

    def _held(self, rows: Array, cell: Array, inside: Array) -> Array:
        """What the slots hold at these places, which are counted in cells."""
        slot = (cell * self.slots_per_cell).astype(np.intp) + rows * self.slots.shape[1]
        return np.where(inside, self.slots.take(slot), _DIRECT)

    def _call_directly(self, logs: Logs, rows: Array, points: Array, where: Array) -> None:
        """Overwrites `logs` with the function's own values, `where` that is asked for."""
        if where.any():
            chosen_rows, chosen_points = (np.broadcast_to(part, where.shape)[where][:, None] for part in (rows, points))
            direct = self.function(chosen_rows, chosen_points).reshape((-1,))
            logs.value[where], logs.error[where] = direct.value, direct.error

    def _build(self, starts: Array) -> None:
        """Fits the cells that begin at these slots, and halves each piece until its series converges."""
        length = self.slots_per_cell
        while len(starts):
            is_shortest = length == 1 and self.slots_per_cell == self.most_slots
            rows, first_slot = np.divmod(starts, self.slots.shape[1])
            half = length * self.cell / self.slots_per_cell / 2
            middle = first_slot * (self.cell / self.slots_per_cell) - self.span + half
            points = self.centre[rows, None] + self.width[rows, None] * np.sinh(middle[:, None] + half * NODES)
            logs = self.function(rows[:, None], points)
            slack = self.slack(rows[:, None], points) if self.slack else None
            if is_shortest and self.keeps_inexact:
                slack = Logs(np.full(points.shape, np.inf))
            series, error, good = _fitted(logs, slack)

            given_up = ~good if is_shortest else ~np.isfinite(logs.value).any(1)
            settled = good | given_up
            pieces = np.where(good, len(self.middle) + np.cumsum(good) - 1, _DIRECT)
            self.slots.ravel()[starts[settled, None] + np.arange(length)] = pieces[settled, None]
            self.powers = np.hstack([self.powers, _row_by_row(series[good], _TO_POWERS).T.copy()])
            self.middle = np.append(self.middle, middle[good])
            self.scale = np.append(self.scale, np.full(good.sum(), 1 / half))
            self.error = np.append(self.error, error[good])
            starts = starts[~settled]
            if length == 1 and len(starts):
                self.slots = np.repeat(self.slots, 2, axis=1)
                starts, length, self.slots_per_cell = 2 * starts, 2, 2 * self.slots_per_cell
            length //= 2
            starts = (starts[:, None] + [0, length]).ravel()


def _row_by_row(rows: Array, matrix: Array) -> Array:
    """Their product. BLAS rounds a row by its place in the batch, so a piece would depend on when it was built."""
    return np.asarray(np.einsum("ij,jk->ik", rows, matrix))


def _fitted(logs: Logs, slack: Logs | None) -> tuple[Array, Array, Array]:
    """From values (pieces, nodes): each piece's Chebyshev series, its error, and whether it is good enough."""
    series = _row_by_row(logs.value, TO_SERIES)
    sizes = np.abs(logs.value)
    errors = np.broadcast_to(logs.error, sizes.shape)
    last, inherited = np.abs(series[:, -2:]).sum(1), errors.max(1)
    converged = last <= TOLERANCE * (2 + sizes.min(1) / 200) + 1e-13 * sizes.max(1) + 3 * inherited
    # One inaccurate node must not spoil a whole cell of good ones.
    even = inherited < 1e-8 + 1e-13 * sizes.min(1) + 100 * errors.min(1)
    # So small a value has no digits after the point anyway, and only has to show that it is negligible.
    negligible = (logs.value.max(1) < -1e10) & (last < 1e-6 * sizes.min(1))
    good = np.isfinite(last) & ((converged & even) | negligible)
    if slack is not None:
        good |= np.log(last + inherited) < slack.value.min(1)
        # A series that has not begun to converge may overshoot by any amount; the highest node cannot.
        wild = last > 0.01
        series[wild] = logs.value[wild].max(1, keepdims=True) * np.eye(ORDER)[0]
        last[wild] = 2.0
    return series, last / 2 + inherited, good


class Extrapolant(Interpolant):
    """For a logarithm. Beyond its cells, a million widths out, it goes on as a power law, with the error of that."""

    flattest = np.inf
    """The highest power that is extrapolated. A flatter tail is computed by the function itself."""

    def __call__(self, rows: Array, points: Array) -> Logs:
        centre = self.centre[rows]
        reach = self.width[rows] * np.sinh(self.span - 1e-6)
        inside = np.clip(points, centre - reach, centre + reach)
        logs = super().__call__(rows, inside)
        far = inside != points
        if not far.any():
            return logs
        far_rows, origin, edge, distance = (
            np.broadcast_to(part, far.shape)[far] for part in (rows, centre, inside - centre, points - centre)
        )
        # The slope and the bend come from the edge and two points before it, half a unit of log distance apart.
        inner = super().__call__(far_rows[:, None], origin[:, None] + edge[:, None] * np.exp([-0.5, -1.0])).value
        last = logs.value[far]
        slope = last - inner[:, 0]
        bend = np.abs(last - 2 * inner[:, 0] + inner[:, 1])
        # A plateau stays one: its last digits are not to be magnified.
        steps = np.where(np.abs(slope) + bend < 1e-9, 0, 2 * np.log(distance / edge))
        logs.value[far] = np.where(np.isneginf(last), -np.inf, last + slope * steps)
        logs.error[far] += np.fmin(3 * bend * steps, 1)
        too_flat = np.zeros_like(far)
        too_flat[far] = (slope > self.flattest / 2) & np.isfinite(last)
        self._call_directly(logs, rows, points, too_flat)
        return logs


class DensityExtrapolant(Extrapolant):
    """A tail barely steeper than 1 / x holds its mass so far out that it is not extrapolated."""

    flattest = -1.5
