"""Adaptive quadrature over the real line, in logs, for a whole batch of integrands at once.

The line is mapped by v = centre + width * sinh(t) and cut into panels of Gauss-Lobatto nodes, each row with its own.
Lobatto nodes include the panel's ends, so a jump cannot hide between two panels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.logs import TOLERANCE, Logs

ORDER = 20
_LAST = legendre.Legendre.basis(ORDER - 1)
# A hair inside the ends, so that each panel sees its own side of a jump.
NODES = np.concatenate([[-1 + 1e-13], np.sort(_LAST.deriv().roots().real), [1 - 1e-13]])
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, ORDER - 1)).T
"""Takes values at the nodes to Legendre coefficients."""
WEIGHTS = 2 * TO_SERIES[:, 0]
_GAUGES = 2 * TO_SERIES[:, [0, 10, 11, ORDER - 2, ORDER - 1]]

_LADDER = np.array([1.5, 3, 6, 12, 24])
NEAR, FAR, REMOTE = 3.0, 12.0, 24.0
"""How far in t the first panels reach: 10 widths, 1e5 and 1e10. Beyond that, a tail is followed while it matters."""
_NEGLIGIBLE = 32.0
_MAX_ROUNDS, _CHUNK = 70, 60_000

Integrand = Callable[[Array, Array], Logs]
"""From rows (panels, 1) and points (panels, nodes) to logs of that shape, or (panels, columns, nodes) to be summed."""


@dataclass(frozen=True)
class NodeHints:
    """Where each row's integrand has something to see, as arrays (rows, features). The first is the main one.

    NaN stands for none, and a width of 0 for a corner.
    """

    centres: Array
    widths: Array

    @classmethod
    def one(cls, centre: Array | float, width: Array | float, size: int) -> "NodeHints":
        return cls(np.broadcast_to(centre, size)[:, None], np.broadcast_to(width, size)[:, None])

    @property
    def centre(self) -> Array:
        return self.centres[:, 0]

    @property
    def width(self) -> Array:
        return self.widths[:, 0]

    @property
    def others(self) -> "NodeHints":
        return NodeHints(self.centres[:, 1:], self.widths[:, 1:])

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: Array | slice) -> "NodeHints":
        return NodeHints(self.centres[rows], self.widths[rows])

    def sized(self, size: int) -> "NodeHints":
        return self if len(self) == size else self[np.zeros(size, int)]

    def __add__(self, other: "NodeHints") -> "NodeHints":
        first, second = self.sized(max(len(self), len(other))), other.sized(max(len(self), len(other)))
        return NodeHints(np.hstack([first.centres, second.centres]), np.hstack([first.widths, second.widths]))

    def beside(self) -> "NodeHints":
        """The same features, to be seen by a product without moving its main one."""
        return NodeHints.one(0.0, np.inf, len(self)) + self

    def __mul__(self, other: "NodeHints") -> "NodeHints":
        """The features of a product of two integrands."""
        if np.isinf(other.width).all():
            return self + other.others
        share = 1 / (1 + (self.width / other.width) ** 2)
        centre = np.where(share < 1, share * self.centre + (1 - share) * other.centre, self.centre)
        width = np.minimum(self.width, other.width) * np.sqrt(np.maximum(share, 1 - share))
        return NodeHints.one(centre, width, len(centre)) + self + other


_PANEL = np.dtype(
    [("row", np.intp)]
    + [(name, float) for name in ("a", "b", "shift", "mass", "signed", "error", "inherited", "decay", "peak")]
    + [("beyond", float, 2), ("outermost", bool, 2), ("kept", np.intp)]
)


@dataclass(frozen=True)
class Panels:
    """The integral of each row, and the panels that it rests on."""

    total: Logs
    centre: Array
    width: Array
    panels: Array
    """Sorted by row and then position. Masses and errors are relative to exp(shift)."""
    values: Array
    """The integrand at the nodes, per unit of the panel's own [-1, 1], relative to exp(shift)."""

    @cached_property
    def scale(self) -> Array:
        """Takes a panel's values to shares of its row's integral."""
        return np.asarray(np.nan_to_num(np.exp(self.panels["shift"] - self.total.value[self.panels["row"]])))

    @property
    def points(self) -> Array:
        return self.place(self.panels, NODES)[0]

    def place(self, panels: Array, nodes: Array) -> tuple[Array, Array]:
        return _place(panels, nodes, self.centre, self.width)


def _place(panels: Array, nodes: Array, centre: Array, width: Array) -> tuple[Array, Array]:
    """The points at these nodes of each panel, and the map's slope there."""
    rows, half = panels["row"][:, None], (panels["b"] - panels["a"])[:, None] / 2
    sinh = np.sinh(panels["a"][:, None] + half * (1 + nodes))
    return centre[rows] + width[rows] * sinh, np.sqrt(1 + sinh * sinh) * (width[rows] * half)


def _first_panels(hints: NodeHints, reach: float, limits: Array) -> Array:
    centre, width = hints.centre[:, None], hints.width[:, None]
    rungs = _LADDER[reach >= _LADDER]
    edges = [np.tile(np.concatenate([-rungs, [0], rungs]), (len(hints), 1))]
    if hints.centres.shape[1] > 1:
        offset, own = hints.centres[:, 1:] - centre, hints.widths[:, 1:]
        narrow = own < np.hypot(width, offset) / 5
        edges += [np.arcsinh(np.where(narrow, offset + side * own, np.nan) / width) for side in (-6, 6)]
        edges.append(np.arcsinh(np.where(narrow | (np.abs(offset) > 10 * width), offset, np.nan) / width))
    cuts = np.sort(np.clip(np.hstack(edges), limits[:, :1], limits[:, 1:]), axis=1)
    rows, columns = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
    panels = np.zeros(len(rows), _PANEL)
    panels["row"], panels["a"], panels["b"] = rows, cuts[rows, columns], cuts[rows, columns + 1]
    panels["outermost"][:, 0], panels["outermost"][:, 1] = (
        np.diff(rows, prepend=-1) > 0,
        np.diff(rows, append=len(cuts)) > 0,
    )
    return panels


def _gauge(values: Array, interpolating: bool) -> tuple[Array, Array, Array]:
    """Each panel's integral, its error, and its Legendre coefficients of middle degree."""
    gauges = (values.reshape(-1, ORDER) @ _GAUGES).reshape(*values.shape[:2], -1)
    sizes = np.abs(gauges).sum(1)
    middle, last = sizes[:, 1] + sizes[:, 2], sizes[:, 3] + sizes[:, 4]
    # The rule is exact far beyond the last coefficient, so it gains what their decay so far promises, within reason.
    gain = 0.1 if interpolating else np.clip(last / (middle + 1e-300), 1e-3, 1)
    return (
        gauges[..., 0].sum(1),
        last * gain,
        np.maximum((middle / sizes[:, 0]) ** (1 / 10), (last / sizes[:, 0]) ** (1 / 18)),
    )


def _measure(panels: Array, logs: Logs, slope: Array, interpolating: bool) -> Array:
    """Fills in the panels' estimates, and returns their values."""

    def columns(part: Array) -> Array:
        return part[:, None] if part.ndim == 2 else part

    value = columns(np.broadcast_to(logs.value, slope.shape) if logs.value.ndim < 3 else logs.value)
    shift = value.max((1, 2))
    invalid = np.isnan(shift) | (shift == np.inf)
    values = np.exp(value - np.where(np.isfinite(shift), shift, 0)[:, None, None])
    values *= slope[:, None]
    values[invalid], shift[invalid] = 0, -np.inf
    mass, error, decay = _gauge(values, interpolating)
    if logs.factor is not None:
        panels["signed"], more, slower = _gauge(values * np.nan_to_num(columns(logs.factor)), interpolating)
        error, decay = np.maximum(error, more), np.fmax(decay, np.where(more > error / 10, slower, 0))
    pooled = values.sum(1) if values.shape[1] > 1 else values[:, 0]
    if np.ndim(logs.error) > 1:
        inherited = (values * np.fmin(columns(logs.error), 1e6)).sum(1) @ WEIGHTS
    else:
        inherited = mass * np.fmin(logs.error, 1e6)
    panels["shift"], panels["mass"], panels["error"], panels["decay"] = shift, mass, error, decay
    panels["inherited"] = np.where(invalid, np.inf, inherited)
    _look_around(panels, value[:, 0] if value.shape[1] == 1 else value.max(1), pooled)
    return np.asarray(pooled)


def _look_around(panels: Array, logs: Array, values: Array) -> None:
    """Estimates what the nodes miss: a peak between two of them, and the tail beyond an outermost panel."""
    steps = np.diff(logs, axis=1)
    panels["peak"] = -np.inf
    where, node = np.nonzero((steps[:, :-1] > 0) & (steps[:, 1:] < 0))
    top, drop = logs[where, node + 1], np.maximum(steps[where, node], -steps[where, node + 1])
    sharp = (drop > 6 + 1e-9 * np.abs(top)) & np.isfinite(drop)
    np.maximum.at(panels["peak"], where[sharp], (top + 2 * drop)[sharp])
    for side, (end, inner) in enumerate(((0, 1), (-1, -2))):
        outer = np.flatnonzero(panels["outermost"][:, side])
        edge, before = values[outer, end], values[outer, inner]
        fall = np.log(before / edge) / (NODES[1] - NODES[0])
        rising = logs[outer, end] > logs[outer, inner] + 1e-9 * np.abs(logs[outer, end])
        panels["beyond"][outer, side] = np.where(rising | (fall <= 0), np.inf, np.nan_to_num(edge / fall))


def _split(panels: Array, parts: Array) -> Array:
    children = np.repeat(panels, parts)
    count = np.repeat(parts, parts)
    index = np.arange(len(children)) - np.repeat(np.cumsum(parts) - parts, parts)
    a, b = children["a"].copy(), children["b"].copy()
    children["a"] = a + (b - a) * (index / count)
    children["b"] = np.where(index + 1 < count, a + (b - a) * ((index + 1) / count), b)
    children["outermost"] &= np.stack([index == 0, index + 1 == count], 1)
    children["beyond"] = 0
    return children


def _extension(panels: Array, side: int, limits: Array) -> Array:
    added = np.zeros(len(panels), _PANEL)
    edge = panels["b" if side else "a"]
    further = np.clip(edge + (2 * side - 1) * np.maximum(1.5, np.abs(edge) / 2), *limits[panels["row"]].T)
    added["row"], added["a"], added["b"] = panels["row"], np.minimum(edge, further), np.maximum(edge, further)
    added["outermost"][:, side] = True
    return added


def integrate(
    integrand: Integrand,
    hints: NodeHints,
    *,
    reach: float = NEAR,
    limits: tuple[float, float] = (-np.inf, np.inf),
    tolerance: float = TOLERANCE,
    keep: bool = False,
    interpolating: bool = False,
    columns: int = 1,
    max_panels: int = 600,
) -> Panels:
    """Never raises: a row that does not converge, or is not negligible at its limits, gets a large error.

    `keep` retains the values, and `interpolating` makes them good for partial integrals too.
    """
    size, centre, width = len(hints), hints.centre, hints.width
    ends = np.arcsinh(np.clip((np.array(limits) - centre[:, None]) / width[:, None], -1e100, 1e100))
    fresh, active = _first_panels(hints, reach, ends), np.zeros(0, _PANEL)
    total, error, signed = np.full(size, np.nan), np.full(size, np.inf), np.zeros(size)
    finished, kept, count, has_factor = [active], [np.zeros((0, ORDER))], 0, False
    step = max(1, _CHUNK // (ORDER * columns))
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        for start in range(0, len(fresh), step):
            chunk = fresh[start : start + step]
            points, slope = _place(chunk, NODES, centre, width)
            logs = integrand(chunk["row"][:, None], points)
            values, has_factor = _measure(chunk, logs, slope, interpolating), logs.factor is not None
            if keep or interpolating:
                chunk["kept"], count = count + np.arange(len(chunk)), count + len(chunk)
                kept.append(values)
        active = np.concatenate([active, fresh]) if len(active) else fresh
        rows = active["row"]
        top = np.full(size, -np.inf)
        np.maximum.at(top, rows, active["shift"])
        scale = np.nan_to_num(np.exp(active["shift"] - top[rows]))
        sums = np.bincount(rows, scale * active["mass"], size)
        scale = np.nan_to_num(scale / sums[rows])
        log_sums = top + np.log(sums)

        noise = 2 * active["inherited"] + 1e-13 * np.abs(active["shift"]) * active["mass"]
        rough = (active["error"] * scale > tolerance / 4) & (active["error"] > noise)
        rough |= active["peak"] + np.log(active["mass"]) > log_sums[rows] - _NEGLIGIBLE
        room = (np.bincount(rows, minlength=size)[rows] < max_panels) & (rounds_left > 0)
        rough &= room & (active["b"] - active["a"] > 1e-14 * np.maximum(np.abs(active["a"]), 1e-12))
        beyond = np.where(np.isinf(active["beyond"]), np.inf, active["beyond"] * scale[:, None])
        inside = np.stack([active["a"] > ends[rows, 0], active["b"] < ends[rows, 1]], 1)
        growing = (beyond > tolerance / 50) & inside & (room & ~rough)[:, None]

        done = np.bincount(rows, rough | growing.any(1), size)[rows] == 0
        missed = np.where(np.isinf(beyond), 1e6 * (active["mass"] * scale)[:, None], beyond).sum(1)
        errors = np.where(
            np.isinf(active["inherited"]), np.inf, (active["error"] + active["inherited"]) * scale + missed
        )
        over = rows[done]
        total[over], error[over] = log_sums[over], np.bincount(rows, errors, size)[over]
        signed[over] = np.bincount(rows, active["signed"] * scale, size)[over]
        if keep or interpolating:
            finished.append(active[done])
        if done.all():
            break
        parts = np.where(active["error"][rough] > 1e-3 * active["mass"][rough], 4, 2)
        added = [_extension(active[growing[:, side]], side, ends) for side in (0, 1)]
        fresh = np.concatenate([_split(active[rough], parts), *added])
        active["outermost"][growing], active["beyond"][growing] = False, 0
        active = active[~done & ~rough]
    panels = np.concatenate(finished)
    panels = panels[np.lexsort((panels["a"], panels["row"]))]
    return Panels(
        Logs(total, error, signed if has_factor else None), centre, width, panels, np.concatenate(kept)[panels["kept"]]
    )
