"""Remembers a costly smooth function as piecewise Chebyshev series, built only where it is asked for."""

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.logs import TOLERANCE, Logs

_ORDER = 16
_NODES = chebyshev.chebpts1(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1)).T
_TO_POWERS = np.array([np.pad(chebyshev.cheb2poly(row), (0, _ORDER - 1 - i)) for i, row in enumerate(np.eye(_ORDER))])
_UNBUILT, _DIRECT = -2, -1


class Interpolant:
    """Of a function of each row, in t = asinh((v - centre) / width), over `cells` cells on either side.

    A cell is halved up to `halvings` times. Where that does not converge, or beyond the cells,
    the function itself is called.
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
    ) -> None:
        """`slack` gives the log of a further error that is good enough at each point."""
        self.cell, self.slack, self.per_cell = cell, slack, 2**halvings
        self.function, self.centre, self.width, self.span = function, centre, width, cells * cell
        self.slots = np.full((len(centre), 2 * cells * self.per_cell), _UNBUILT, np.int32)
        self.powers, self.middle, self.scale, self.error = np.zeros((_ORDER, 1)), np.zeros(1), np.zeros(1), np.zeros(1)

    def extend(self, centre: Array, width: Array) -> None:
        """Adds rows."""
        self.centre, self.width = np.concatenate([self.centre, centre]), np.concatenate([self.width, width])
        self.slots = np.vstack([self.slots, np.full((len(centre), self.slots.shape[1]), _UNBUILT, np.int32)])

    def __call__(self, rows: Array, points: Array) -> Logs:
        t = np.arcsinh((points - self.centre[rows]) / self.width[rows])
        inside = np.abs(t) < self.span - 1e-9
        slot = (
            np.where(inside, (t + self.span) * (self.per_cell / self.cell), 0).astype(np.intp)
            + rows * self.slots.shape[1]
        )
        part = np.where(inside, self.slots.take(slot), _DIRECT)
        if (unbuilt := part == _UNBUILT).any():
            self._build(np.unique(slot[unbuilt] // self.per_cell) * self.per_cell)
            part = np.where(inside, self.slots.take(slot), _DIRECT)
        x = (t - self.middle.take(part)) * self.scale.take(part)
        value = self.powers[-1].take(part)
        for power in self.powers[-2::-1]:
            value *= x
            value += power.take(part)
        logs = Logs(value, self.error.take(part))
        self._call_directly(logs, rows, points, part == _DIRECT)
        return logs

    def _call_directly(self, logs: Logs, rows: Array, points: Array, where: Array) -> None:
        if where.any():
            own = (np.broadcast_to(part, where.shape)[where][:, None] for part in (rows, points))
            direct = self.function(*own).reshape((-1,))
            logs.value[where], logs.error[where] = direct.value, direct.error

    def _build(self, starts: Array) -> None:
        length = self.per_cell
        while len(starts):
            rows, half = starts // self.slots.shape[1], length * self.cell / self.per_cell / 2
            middle = starts % self.slots.shape[1] * (self.cell / self.per_cell) - self.span + half
            points = self.centre[rows, None] + self.width[rows, None] * np.sinh(middle[:, None] + half * _NODES)
            logs = self.function(rows[:, None], points)
            series, sizes = logs.value @ _TO_SERIES, np.abs(logs.value)
            last, inherited = np.abs(series[:, -2:]).sum(1), np.broadcast_to(logs.error, points.shape).max(1)
            allowed = TOLERANCE * (2 + sizes.min(1) / 200) + 1e-13 * sizes.max(1) + 3 * inherited
            # One inaccurate node must not spoil a whole cell of good ones.
            even = inherited < 1e-8 + 1e-13 * sizes.min(1) + 100 * np.broadcast_to(logs.error, points.shape).min(1)
            # So small a value has no digits after the point anyway, and only has to show that it is negligible.
            nil = (logs.value.max(1) < -1e10) & (last < 1e-6 * sizes.min(1))
            good = np.isfinite(last) & (((last <= allowed) & even) | nil)
            if self.slack:
                good |= np.log(last + inherited) < self.slack(rows[:, None], points).value.min(1)
                # A series that has not begun to converge may overshoot by any amount; the highest node cannot.
                wild = last > 0.01
                series[wild], last[wild] = logs.value[wild].max(1, keepdims=True) * np.eye(_ORDER)[0], 2.0
            given_up = ~good if length == 1 else ~np.isfinite(logs.value).any(1)
            parts = np.where(good, len(self.middle) + np.cumsum(good) - 1, _DIRECT)[good | given_up]
            self.slots.ravel()[starts[good | given_up, None] + np.arange(length)] = parts[:, None]
            self.powers = np.hstack([self.powers, (series[good] @ _TO_POWERS).T.copy()])
            self.middle, self.scale = (
                np.append(self.middle, middle[good]),
                np.append(self.scale, [1 / half] * good.sum()),
            )
            self.error = np.append(self.error, (last / 2 + inherited)[good])
            length //= 2
            starts = (starts[~good & ~given_up, None] + [0, length]).ravel()


class Extrapolant(Interpolant):
    """For a logarithm. Beyond its cells, a million widths out, it goes on as a power law, with the error of that."""

    flattest = np.inf

    def __call__(self, rows: Array, points: Array) -> Logs:
        centre, width = self.centre[rows], self.width[rows]
        reach = width * np.sinh(self.span - 1e-6)
        inside = np.clip(points, centre - reach, centre + reach)
        logs = super().__call__(rows, inside)
        if (far := inside != points).any():
            own, origin, edge = (np.broadcast_to(part, far.shape)[far] for part in (rows, centre, inside - centre))
            inner = super().__call__(own[:, None], origin[:, None] + edge[:, None] * np.exp([-0.5, -1.0])).value
            last, steps = logs.value[far], 2 * np.log((np.broadcast_to(points, far.shape)[far] - origin) / edge)
            slope, bend = last - inner[:, 0], np.abs(last - 2 * inner[:, 0] + inner[:, 1])
            # A plateau stays one: its last digits are not to be magnified.
            steps = np.where(np.abs(slope) + bend < 1e-9, 0, steps)
            logs.value[far] = np.where(np.isneginf(last), -np.inf, last + slope * steps)
            logs.error[far] += np.fmin(3 * bend * steps, 1)
            far[far] = (slope > self.flattest / 2) & np.isfinite(last)
            self._call_directly(logs, rows, points, far)
        return logs


class DensityExtrapolant(Extrapolant):
    """A tail barely steeper than 1 / x holds its mass so far out that it is not extrapolated."""

    flattest = -1.5
