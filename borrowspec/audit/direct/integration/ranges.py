"""A range of values, as the image of a coordinate without bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.formulas import Array

Bump = tuple[Array, Array]
"""Roughly the centre and width of something, in a range's coordinate. It only places nodes."""


class Points:
    """Values x, with log x and log(1 - x), which keep their digits where x has rounded to 0 or 1."""

    def __init__(self, x: Array, **logs: Array) -> None:
        self.x = x
        self.__dict__.update(logs)

    @cached_property
    def log(self) -> Array:
        return np.log(np.maximum(self.x, 0))

    @cached_property
    def log_rest(self) -> Array:
        return np.log1p(-np.minimum(self.x, 1))


@dataclass(frozen=True)
class Range:
    """The ends are arrays where they depend on a hyperparameter."""

    lower: Array
    upper: Array

    @cached_property
    def bounded(self) -> tuple[bool, bool]:
        return bool(np.all(np.isfinite(self.lower))), bool(np.all(np.isfinite(self.upper)))

    @cached_property
    def _usual(self) -> tuple[bool, bool]:
        return bool(np.all(self.lower == 0)), bool(np.all(self.upper == 1))

    @property
    def envelope(self) -> "Range":
        return Range(float(np.min(self.lower)), float(np.max(self.upper)))

    def within(self, other: "Range") -> "Range":
        return Range(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))

    def at(self, u: Array) -> Points:
        if all(self.bounded):
            width, odds = self.upper - self.lower, np.exp(-np.abs(u))
            common, inside = np.log(width) - np.log1p(odds), width * odds / (1 + odds)
            logs = {"log": np.minimum(u, 0) + common, "log_rest": common - np.maximum(u, 0)}
            x = np.where(u < 0, self.lower + inside, self.upper - inside)
            return Points(x, **{name: logs[name] for name, usual in zip(logs, self._usual, strict=True) if usual})
        if self.bounded[0]:
            return Points(self.lower + np.exp(u), **({"log": u} if self._usual[0] else {}))
        return Points(self.upper - np.exp(-u) if self.bounded[1] else u)

    def log_slope(self, u: Array) -> Array:
        if all(self.bounded):
            return np.log(self.upper - self.lower) - np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u)))
        return u if self.bounded[0] else -u if self.bounded[1] else 0.0

    def coordinate(self, points: Points) -> Array:
        """Infinite beyond the ends."""
        u = 0.0 if any(self.bounded) else points.x
        if self.bounded[0]:
            u = u + (points.log if self._usual[0] else np.log(np.maximum(points.x - self.lower, 0)))
        if self.bounded[1]:
            u = u - (points.log_rest if self._usual[1] else np.log(np.maximum(self.upper - points.x, 0)))
        return u

    def restricted(self, points: Points, logs: Array) -> Array:
        if not any(self.bounded):
            return logs
        return np.where((points.x >= self.lower) & (points.x <= self.upper), logs, -np.inf)

    def carried(self, bump: Bump, source: "Range") -> Bump:
        """A bump in the source's coordinate, in this one's. One that lies outside is put near the end."""
        if np.all(self.lower == source.lower) and np.all(self.upper == source.upper):
            return bump
        points = [source.at(bump[0] + side * bump[1]) for side in (-1, 0, 1)]
        low, centre, high = map(self.coordinate, points)
        width = np.fmin(np.fmin(centre - low, high - centre), 1 if any(self.bounded) else np.inf)
        near = 0.0 if all(self.bounded) else np.log(points[2].x - points[0].x) * (1 if self.bounded[0] else -1)
        inside = np.isfinite(centre) & (width > 0)
        return np.where(inside, centre, np.nan_to_num(near, posinf=0, neginf=0)), np.where(inside, width, 1.0)


LINE, POSITIVE, UNIT = Range(-np.inf, np.inf), Range(0.0, np.inf), Range(0.0, 1.0)
