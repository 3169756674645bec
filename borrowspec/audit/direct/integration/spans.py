"""A range of values, as the image of a coordinate u without bounds.

The coordinate is the value itself on the whole line, the log of the distance from a single end, or a logit between two.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Array = Any
"""Floats of any shape."""
Peak = tuple[Array, Array]
"""Roughly the centre and the width of a density, in the coordinate of a span. It only places nodes."""

_TINY, _HUGE = 1e-150, 1e150
"""Between these, the square and the reciprocal of a value are floats too."""


class Points:
    """Values x, with their logarithms."""

    def __init__(self, x: Array) -> None:
        self.x = x

    def __getitem__(self, key: Any) -> "Points":
        return Points(self.x[key])

    @cached_property
    def log(self) -> Array:
        """log x, and minus infinity below 0."""
        return np.log(np.maximum(self.x, 0))

    @cached_property
    def log_rest(self) -> Array:
        """log(1 - x), and minus infinity above 1."""
        return np.log1p(-np.minimum(self.x, 1))

    @cached_property
    def log_size(self) -> Array:
        """log |x|."""
        return np.log(np.abs(self.x))

    @cached_property
    def log_size_of_rest(self) -> Array:
        """log |1 - x|."""
        return np.where(self.x <= 1, self.log_rest, self.log + np.log1p(-1 / self.x))


class _MappedPoints(Points):
    """Values given by their coordinates, so that the logarithms keep their digits where x has rounded to 0 or 1."""

    def __init__(self, span: "Span", u: Array) -> None:
        self.span, self.u = span, u

    def __getitem__(self, key: Any) -> Points:
        return _MappedPoints(self.span, self.u[key])

    @cached_property
    def _odds(self) -> Array:
        """Between two ends: the distance to the nearer one, over that to the further one."""
        return np.exp(-np.abs(self.u))

    @cached_property
    def _log_one_plus_odds(self) -> Array:
        return np.log1p(self._odds)

    @cached_property
    def _log_further_distance(self) -> Array:
        return self.span.log_length - self._log_one_plus_odds

    @cached_property
    def x(self) -> Array:
        span = self.span
        has_lower, has_upper = span.bounded
        if has_lower and has_upper:
            distance = (span.upper - span.lower) * self._odds / (1 + self._odds)
            return np.where(self.u < 0, span.lower + distance, span.upper - distance)
        if has_lower:
            return span.lower + np.exp(self.u)
        if has_upper:
            return span.upper - np.exp(-self.u)
        return self.u

    @property
    def log_slope(self) -> Array:
        """log dx/du."""
        has_lower, has_upper = self.span.bounded
        if has_lower and has_upper:
            return self.span.log_length - np.abs(self.u) - 2 * self._log_one_plus_odds
        if has_lower:
            return self.u
        return -self.u if has_upper else 0.0

    @cached_property
    def log(self) -> Array:
        if not self.span.starts_at_zero:
            return super().log
        return np.minimum(self.u, 0) + self._log_further_distance if all(self.span.bounded) else self.u

    @cached_property
    def log_rest(self) -> Array:
        if not self.span.ends_at_one:
            return super().log_rest
        return self._log_further_distance - np.maximum(self.u, 0) if all(self.span.bounded) else -self.u

    @cached_property
    def log_size(self) -> Array:
        return self.log if self.span.starts_at_zero else super().log_size

    @cached_property
    def log_size_of_rest(self) -> Array:
        return self.log_rest if self.span.ends_at_one else super().log_size_of_rest


@dataclass(frozen=True)
class Span:
    """The values from `lower` to `upper`. The ends are arrays where they depend on a hyperparameter."""

    lower: Array
    upper: Array

    def __hash__(self) -> int:
        """Of a fixed span."""
        return hash((float(self.lower), float(self.upper)))

    @cached_property
    def bounded(self) -> tuple[bool, bool]:
        """Whether it has a lower end, and whether it has an upper one."""
        return bool(np.isfinite(self.lower).all()), bool(np.isfinite(self.upper).all())

    @cached_property
    def starts_at_zero(self) -> bool:
        return bool(np.all(self.lower == 0))

    @cached_property
    def ends_at_one(self) -> bool:
        return bool(np.all(self.upper == 1))

    @cached_property
    def log_length(self) -> Array:
        return np.log(self.upper - self.lower)

    @cached_property
    def is_fixed(self) -> bool:
        """Whether both ends are single numbers."""
        return np.ndim(self.lower) == np.ndim(self.upper) == 0

    @property
    def envelope(self) -> "Span":
        """The narrowest fixed span that holds it, whatever the hyperparameters."""
        return self if self.is_fixed else Span(float(np.min(self.lower)), float(np.max(self.upper)))

    def _is_same(self, other: "Span") -> bool:
        return self is other or (self.is_fixed and other.is_fixed and self == other)

    def within(self, other: "Span") -> "Span":
        """The intersection."""
        return Span(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))

    def at(self, u: Array) -> Points:
        return _MappedPoints(self, u)

    def safe_values(self, u: Array) -> Array:
        """The values at u, kept off the ends, where a precision or a power of them would leave the floats."""
        lowest = np.maximum(self.lower + _TINY, -_HUGE)
        highest = np.minimum(np.nextafter(self.upper, -np.inf), _HUGE)
        return np.clip(self.at(u).x, lowest, highest)

    def log_slope(self, u: Array) -> Array:
        """log dx/du."""
        return _MappedPoints(self, u).log_slope

    def log_density_of_coordinate(self, log_density: Callable[[Points], Array], u: Array) -> Array:
        """From the log density of the variable."""
        points = _MappedPoints(self, u)
        return log_density(points) + points.log_slope

    def coordinate(self, points: Points) -> Array:
        """The coordinates of points. They are infinite beyond the ends."""
        if isinstance(points, _MappedPoints) and self._is_same(points.span):
            return points.u
        has_lower, has_upper = self.bounded
        u = 0.0 if has_lower or has_upper else points.x
        if has_lower:
            u = u + (points.log if self.starts_at_zero else np.log(np.maximum(points.x - self.lower, 0)))
        if has_upper:
            u = u - (points.log_rest if self.ends_at_one else np.log(np.maximum(self.upper - points.x, 0)))
        return u

    def restricted(self, points: Points, logs: Array) -> Array:
        """The logs at the points within the span, and minus infinity at the others."""
        if not any(self.bounded) or (isinstance(points, _MappedPoints) and self._is_same(points.span)):
            return logs
        return np.where((points.x >= self.lower) & (points.x <= self.upper), logs, -np.inf)

    def carried(self, peak: Peak, source: "Span") -> Peak:
        """A peak in the coordinate of `source`, in that of this span. One that lies outside is put near an end."""
        if self._is_same(source):
            return peak
        points = [source.at(peak[0] + side * peak[1]) for side in (-1, 0, 1)]
        low, centre, high = map(self.coordinate, points)
        width = np.fmin(np.fmin(centre - low, high - centre), 1 if any(self.bounded) else np.inf)
        near_end = 0.0
        if not all(self.bounded):
            log_spread = np.nan_to_num(np.log(points[2].x - points[0].x), posinf=0, neginf=0)
            near_end = log_spread if self.bounded[0] else -log_spread
        is_inside = np.isfinite(centre) & (width > 0)
        return np.where(is_inside, centre, near_end), np.where(is_inside, width, 1.0)


LINE, POSITIVE, UNIT = Span(-np.inf, np.inf), Span(0.0, np.inf), Span(0.0, 1.0)
