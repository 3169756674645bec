"""Round places on an axis, as many as their labels have room for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import Formatter, MaxNLocator

from borrowspec.expressions.arrays import Array
from borrowspec.presentation.numbers import LARGEST_LOG
from borrowspec.presentation.report.figures.lettering import TICK_SIZE, height_of, width_of

_ROUND_STEPS = [1, 2, 5, 10]
_NARROW_LOG_RANGE = 1.2
"""Over a shorter range of logs, evenly spaced values make better ticks than powers do."""
_CLEARANCE = 0.06
"""Between two labels, in inches."""
_MOST_DIGITS = 17


def tick(value: float, digits: int = 7) -> str:
    """The label of a place on an axis, where there is no room for "× 10"."""
    return f"{value + 0.0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("-", "−")


def tick_labels(values: Sequence[float] | Array, digits: int = 7) -> list[str]:
    """With more digits than that, if it takes them to tell the values apart."""
    step = np.diff(np.unique(np.array(values, float))).min(initial=np.inf)
    while digits < _MOST_DIGITS and any(abs(float(f"{value:.{digits}g}") - value) > step / 20 for value in values):
        digits += 1
    return [tick(value, digits) for value in values]


def length_of(axis: Axis) -> float:
    """In inches."""
    box = axis.axes.bbox
    return float((box.width if isinstance(axis, XAxis) else box.height) / axis.figure.dpi)


def have_room(axis: Axis, places: Sequence[float] | Array, labels: Sequence[str]) -> bool:
    """Whether these labels stand clear of one another."""
    measure = width_of if isinstance(axis, XAxis) else height_of
    halves = np.array([measure(label, TICK_SIZE) / 2 for label in labels])
    apart = np.abs(np.diff(places) / np.diff(axis.get_view_interval())) * length_of(axis)
    return bool(np.all(apart >= halves[:-1] + halves[1:] + _CLEARANCE))


class _Labels(Formatter):
    def __init__(self, are_logs: bool) -> None:
        self._are_logs = are_logs

    def format_ticks(self, values: Any) -> list[str]:
        return tick_labels(np.exp(values) if self._are_logs else values)

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]


class RoundPlaces(MaxNLocator):
    """It gives none outside the axis or its `bounds`. Matplotlib would build a tick for each, which is slow."""

    axis: Axis
    bounds = (-np.inf, np.inf)

    def __init__(self) -> None:
        super().__init__(steps=_ROUND_STEPS)

    def _evenly(self, low: float, high: float) -> Iterator[Array]:
        most = min(int(2.2 * length_of(self.axis)) + 2, 8) if isinstance(self.axis, XAxis) else 6
        for bins in range(most, 0, -1):
            self.set_params(nbins=bins)
            yield np.asarray(self.tick_values(low, high))

    def _options(self, low: float, high: float) -> Iterator[Array]:
        """From the densest on."""
        return self._evenly(low, high)

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        slack = 1e-9 * (high - low)
        first, last = max(low, self.bounds[0]) - slack, min(high, self.bounds[1]) + slack
        for option in self._options(low, high):
            places = option[(option >= first) & (option <= last)]
            if have_room(self.axis, places, self.axis.get_major_formatter().format_ticks(list(places))):
                return places
        return places[:1]


class _RoundRatios(RoundPlaces):
    def _options(self, low: float, high: float) -> Iterator[Array]:
        low, high = np.clip([low, high], -LARGEST_LOG, LARGEST_LOG)
        if high - low < _NARROW_LOG_RANGE:
            yield from (np.log(values[values > 0]) for values in self._evenly(np.exp(low), np.exp(high)))
            return
        powers = np.arange(int(np.floor(low / np.log(10))), int(np.ceil(high / np.log(10))) + 1)
        options = [np.outer(10.0**powers, steps).ravel() for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3])]
        options += [10.0 ** powers[powers % stride == 0] for stride in (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)]
        for logs in map(np.log, options):
            if np.sum((logs >= low) & (logs <= high)) <= 1.2 * length_of(self.axis) + 4:
                yield logs


def read_as_numbers(axis: Axis) -> None:
    axis.set_major_locator(RoundPlaces())
    axis.set_major_formatter(_Labels(are_logs=False))


def read_as_ratios(axis: Axis) -> None:
    """For an axis that is drawn in natural logarithms, and read in the values themselves."""
    axis.set_major_locator(_RoundRatios())
    axis.set_major_formatter(_Labels(are_logs=True))


def read_as_probabilities(axis: Axis) -> None:
    """It may reach a little beyond 0 and 1, but has no tick there."""
    locator = RoundPlaces()
    locator.bounds = (0, 1)
    axis.set_major_locator(locator)
