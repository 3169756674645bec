"""The one general integrator: adaptive quadrature over the real line, in logs, for a batch of integrands at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, finite
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import LARGEST_ERROR, TOLERANCE, Logs
from borrowspec.quadrature.panels import NODES, ORDER, PANEL, first_panels, joined, measure, next_outward, place, split

NEAR, FAR, REMOTE = 3.0, 12.0, 24.0
"""How far in t the first panels reach: 10 widths, 1e5 and 1e10. Beyond that, a tail is followed while it matters."""
_NEGLIGIBLE = 32.0
"""A hidden peak whose log mass lies this far below the integral's is left alone."""
_MAX_ROUNDS = 70
_POINTS_AT_ONCE = 60_000

Integrand = Callable[[Array, Array], Logs]
"""From rows (panels, 1) and points (panels, nodes) to logs of that shape, or (panels, columns, nodes) to be summed."""


@dataclass(frozen=True)
class Panels:
    """The integral of each row, and the panels that it rests on."""

    total: Logs
    centre: Array
    width: Array
    panels: Array
    """Records of type `PANEL`, sorted by row and then position."""
    values: Array
    """The integrand at the nodes, per unit of the panel's own [-1, 1], relative to exp(shift)."""

    @cached_property
    def scale(self) -> Array:
        """Takes a panel's values to shares of its row's integral."""
        return finite(np.exp(self.panels["shift"] - self.total.value[self.panels["row"]]))

    @property
    def points(self) -> Array:
        return self.place(self.panels, NODES)[0]

    @property
    def lows(self) -> Array:
        """The lower end of each panel."""
        return self.place(self.panels, np.array([-1.0]))[0][:, 0]

    def place(self, panels: Array, nodes: Array) -> tuple[Array, Array]:
        """The points at these nodes of each of these panels, and the slope of the map there."""
        return place(panels, nodes, self.centre, self.width)


class _Review:
    """What the measured panels say after one round: each row's sum and error, and which panels need more work."""

    def __init__(self, panels: Array, ends: Array, tolerance: float, max_panels: int) -> None:
        """`ends` are each row's limits in t. A row with `max_panels` gets no more."""
        self.panels, self.size, self.rows = panels, len(ends), panels["row"]
        rows = self.rows
        top = np.full(self.size, -np.inf)
        np.maximum.at(top, rows, panels["shift"])
        scale = finite(np.exp(panels["shift"] - top[rows]))
        sums = self.by_row(scale * panels["mass"])
        self.scale = finite(scale / sums[rows])
        """Takes a panel's mass to its share of the row's."""
        self.log_sums = top + np.log(sums)

        has_room = np.bincount(rows, minlength=self.size)[rows] < max_panels
        self.rough = self._too_rough(tolerance) & has_room
        """The panels to be split."""
        self.beyond = np.where(np.isinf(panels["beyond"]), np.inf, panels["beyond"] * self.scale[:, None])
        self.growing = (self.beyond > tolerance / 50) & (has_room & ~self.rough)[:, None]
        """For each panel and side, whether a further panel is to be added there."""
        if self.growing.any():
            self.growing[:, 0] &= panels["a"] > ends[rows, 0]
            self.growing[:, 1] &= panels["b"] < ends[rows, 1]
        self.done = self.by_row(self.rough | self.growing.any(1))[rows] == 0
        """The panels of the rows that need no more work."""

    def by_row(self, values: Array) -> Array:
        return np.bincount(self.rows, values, self.size)

    def _too_rough(self, tolerance: float) -> Array:
        panels = self.panels
        noise = 2 * panels["inherited"] + 1e-13 * np.abs(panels["shift"]) * panels["mass"]
        inexact = (panels["error"] * self.scale > tolerance / 4) & (panels["error"] > noise)
        may_hide_peak = panels["peak"] + np.log(panels["mass"]) > self.log_sums[self.rows] - _NEGLIGIBLE
        can_be_split = panels["b"] - panels["a"] > 1e-14 * np.maximum(np.abs(panels["a"]), 1e-12)
        return np.asarray((inexact | may_hide_peak) & can_be_split)

    def errors(self) -> Array:
        """Each row's relative error, with the tails that its panels leave out."""
        panels = self.panels
        unknown_tail = LARGEST_ERROR * (panels["mass"] * self.scale)[:, None]
        missed = np.where(np.isinf(self.beyond), unknown_tail, self.beyond).sum(1)
        errors = (panels["error"] + panels["inherited"]) * self.scale + missed
        return self.by_row(np.where(np.isinf(panels["inherited"]), np.inf, errors))

    def refined(self, ends: Array) -> tuple[Array, Array]:
        """The measured panels that stay in play, and the new ones that are still to be measured."""
        panels, rough = self.panels, self.panels[self.rough]
        parts = np.where(rough["error"] > 1e-3 * rough["mass"], 4, 2)
        added = [next_outward(panels[grows], side, ends) for side, grows in enumerate(self.growing.T) if grows.any()]
        fresh = joined([split(rough, parts), *added])
        panels["outermost"][self.growing] = False
        panels["beyond"][self.growing] = 0
        return panels[~self.done & ~self.rough], fresh


class _Measurer:
    """Evaluates the integrand on new panels, a bounded number of points at a time."""

    def __init__(self, integrand: Integrand, hints: NodeHints, columns: int, keep: bool, interpolating: bool) -> None:
        self.integrand, self.centre, self.width = integrand, hints.centre, hints.width
        self.keep, self.interpolating = keep, interpolating
        self.step = max(1, _POINTS_AT_ONCE // (ORDER * columns))
        self.values = [np.zeros((0, ORDER))]
        self.count = 0
        self.has_factor = False

    def __call__(self, panels: Array) -> None:
        for start in range(0, len(panels), self.step):
            chunk = panels[start : start + self.step]
            points, slope = place(chunk, NODES, self.centre, self.width)
            logs = self.integrand(chunk["row"][:, None], points)
            values = measure(chunk, logs, slope, self.interpolating)
            self.has_factor = logs.factor is not None
            if self.keep:
                chunk["kept"] = self.count + np.arange(len(chunk))
                self.count += len(chunk)
                self.values.append(values)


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
    """The integral of exp(integrand) between `limits`, for each row of `hints`.

    It never raises: a row that does not converge, or is not negligible at its limits, gets a large error.
    `keep` retains the panels and their values, and `interpolating` makes those good for partial integrals too.
    `columns` is how many terms the integrand gives at each point.
    """
    size, centre, width = len(hints), hints.centre, hints.width
    keep = keep or interpolating
    ends = np.arcsinh(np.clip((np.array(limits) - centre[:, None]) / width[:, None], -1e100, 1e100))
    measurer = _Measurer(integrand, hints, columns, keep, interpolating)
    total, error, signed = np.full(size, np.nan), np.full(size, np.inf), np.zeros(size)
    active = np.zeros(0, PANEL)
    fresh = first_panels(hints, reach, ends)
    finished = [active]
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        measurer(fresh)
        active = joined([active, fresh]) if len(active) else fresh
        review = _Review(active, ends, tolerance, max_panels if rounds_left else 0)
        done = review.rows[review.done]
        if len(done):
            total[done] = review.log_sums[done]
            error[done] = review.errors()[done]
            signed[done] = review.by_row(active["signed"] * review.scale)[done]
            if keep:
                finished.append(active[review.done])
        if review.done.all():
            break
        active, fresh = review.refined(ends)
    panels = joined(finished)
    panels = panels[np.lexsort((panels["a"], panels["row"]))]
    values = np.concatenate(measurer.values)[panels["kept"]]
    return Panels(Logs(total, error, signed if measurer.has_factor else None), centre, width, panels, values)
