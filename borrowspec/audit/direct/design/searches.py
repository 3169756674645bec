"""Where a verdict changes: along the outcomes of a trial, or as a constant varies.

A margin is a function that is positive where a condition holds. `scan` brackets the places where it changes sign,
and `change_between` closes in on one of them.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from borrowspec.audit.direct.integration.solvers import root_between
from borrowspec.audit.direct.integration.spans import Array

Stretch = tuple[float, float]
"""From its first value to its last, either of which may be infinite."""
EVERYTHING: Stretch = (-np.inf, np.inf)

_ROOT_TOLERANCE = 1e-10
_EDGE_TOLERANCE = 1e-8
"""Of an estimate at which a monotone margin is zero, in standard errors."""
_CHORDS = 4
"""How many steps from a good guess may be taken before a root is bracketed instead."""
_ROUNDS = 30
"""How often a gap between two probes may be halved."""
_NOISE = 1e-7
"""A smaller step of a margin may be rounding."""
_STEPS_FROM_ZERO = 30
"""A margin that turns back further from zero than this many of its steps is taken not to reach it."""
_SHARP_PEAK = 0.5
"""The least fall in the slope of a log weight, from one gap to the next, that counts as a peak."""
_SWIFT_CHANGE = 0.25
"""A weight that changes by more within one gap is not resolved there."""


def common(lists: Iterable[list[Stretch]]) -> list[Stretch]:
    """The values that lie in a stretch of every list."""
    found = [EVERYTHING]
    for stretches in lists:
        overlaps = [(max(first[0], second[0]), min(first[1], second[1])) for first, second in product(found, stretches)]
        found = [(low, high) for low, high in overlaps if low <= high]
    return found


def change_between(
    margin: Callable[[float], float], bracket: Stretch, rises: bool, whole: bool, unit: float = 1.0
) -> Stretch:
    """The last value before a margin changes sign inside a bracket, and the first value after that.

    `rises` says that the margin is positive at the bracket's upper end. With `whole`, the two values are neighbouring
    integers, and the bracket's own ends are not evaluated. Otherwise both are the root, to a tiny share of `unit`.
    """
    before, after = bracket
    if not whole:
        root = root_between(margin, before, after, _ROOT_TOLERANCE * unit)
        return root, root
    while after - before > 1:
        middle = (before + after) // 2
        if (margin(middle) > 0) == rises:
            after = middle
        else:
            before = middle
    return before, after


def _turns_near_zero(margins: Array) -> Array:
    """For each probe but the outer two, whether the margin approaches zero up to it and then turns back."""
    steps = np.diff(margins)
    before, after, at_probe = steps[:-1], steps[1:], margins[1:-1]
    larger_step = np.maximum(np.abs(before), np.abs(after))
    turns = (before * after < 0) & (before * at_probe < 0) & (larger_step > _NOISE)
    return turns & (np.abs(at_probe) < _STEPS_FROM_ZERO * larger_step)


def _weight_peaks(log_weights: Array) -> Array:
    """For each probe but the outer two, whether the log of some component's weight peaks there.

    A component gains weight only where it agrees with the data. The margin shows that from nearby alone, but the log
    of the weight peaks there as seen from any distance.
    """
    steps = np.diff(log_weights, axis=0)
    before, after = steps[:-1], steps[1:]
    return ((before > 0) & (after < 0) & (before - after > _SHARP_PEAK)).any(1)


def _suspect_gaps(margins: Array, log_weights: Array) -> Array:
    """For each gap between neighbouring probes, whether it may hide a window with the other verdict."""
    if len(margins) < 3:
        return np.ones(len(margins) - 1, bool)
    at_probe = _turns_near_zero(margins) | _weight_peaks(log_weights)
    swift = np.abs(np.diff(np.exp(log_weights), axis=0)).max(1, initial=0) > _SWIFT_CHANGE
    return swift | np.append(at_probe, False) | np.append(False, at_probe)


def scan(look: Callable[[float], tuple[float, Array]], probes: Array, whole: bool) -> list[tuple[Stretch, bool]]:
    """Brackets, in order, of the places where a margin changes sign, each with whether it rises there.

    `look` gives the margin at a value, and the log posterior weights of the components there. The scan starts from
    the probes, and halves every suspect gap. With `whole`, it looks at integers only.
    """
    margin_at, weights_at = {}, {}
    fresh = np.unique(probes)
    for _ in range(_ROUNDS):
        for value in fresh.tolist():
            margin_at[value], weights_at[value] = look(value)
        values = np.array(sorted(margin_at))
        margins = np.array([margin_at[value] for value in values])
        log_weights = np.array([weights_at[value] for value in values])
        middles = ((values[:-1] + values[1:]) / 2)[_suspect_gaps(margins, log_weights)]
        fresh = np.setdiff1d(np.floor(middles) if whole else middles, values)
        if not len(fresh):
            break
    holds = margins > 0
    return [((float(values[i]), float(values[i + 1])), bool(holds[i + 1])) for i in np.flatnonzero(np.diff(holds))]


class MonotoneMargin:
    """A margin that only rises, or only falls. Its one change of sign is found once, when it is first needed."""

    def __init__(self, margin: Callable[[float], float], rises: bool, unit: float, whole: bool) -> None:
        """`unit` is the size of a first step."""
        self._margin = margin
        self._rises = rises
        self._unit = unit
        self._whole = whole
        self._below, self._above = EVERYTHING
        """The nearest values known to lie on either side of the change."""
        self.edge: float | None = None
        """The first value at which the margin is positive, or the last; None until it is found."""
        self.slope = np.nan
        """Of the margin at the edge, if the values need not be whole."""

    @property
    def _is_bracketed(self) -> bool:
        return bool(np.isfinite(self._above - self._below))

    def _tried(self, value: float) -> float:
        """The margin at a value between the nearest known ones, of which it becomes one."""
        margin = self._margin(value)
        if (margin > 0) == self._rises:
            self._above = value
        else:
            self._below = value
        return margin

    def start_near(self, guess: float, slope: float, low: float, high: float) -> None:
        """Takes chords from a guess at the edge and at the slope there. If they do not settle, the edge stays open."""
        value, earlier, at_earlier = guess, np.nan, np.nan
        for _ in range(_CHORDS):
            if not max(low, self._below) < value < min(high, self._above):
                return
            margin = self._tried(value)
            if not np.isnan(earlier):
                slope = (margin - at_earlier) / (value - earlier)
            if not (abs(margin) < abs(slope) * self._unit and (slope > 0) == self._rises):
                return
            root = value - margin / slope
            # A chord's error goes with the product of its ends' distances from the root. The first has only one end.
            other_end = np.fmin(abs(root - earlier) / self._unit, 1)
            if abs(root - value) * other_end < _EDGE_TOLERANCE * self._unit:
                self.edge, self.slope = root, slope
                return
            value, earlier, at_earlier = root, value, margin

    def _bracket(self, low: float, high: float, guess: float) -> None:
        """Steps away from the guess, ever further, until the change is bracketed or lies outside the range."""
        step = self._unit
        while self._below < high and self._above > low and not self._is_bracketed:
            if np.isfinite(self._below):
                guess = self._below + step
                step *= 2
            elif np.isfinite(self._above):
                guess = self._above - step
                step *= 2
            # Multiples of the unit recur from one search to the next, and so do their posteriors.
            value = self._unit * np.round(guess / self._unit)
            self._tried(min(max(value, low), high))

    def stretches(self, low: float, high: float, guess: float) -> list[Stretch]:
        """Where the margin is positive. That is right for the values from `low` to `high`."""
        if self.edge is None:
            self._bracket(low, high, guess)
            if not self._is_bracketed:
                is_past_change = np.isfinite(self._above)
                return [EVERYTHING] if is_past_change == self._rises else []
            bracket, unit = (self._below, self._above), self._unit * _EDGE_TOLERANCE / _ROOT_TOLERANCE
            before, after = change_between(self._margin, bracket, self._rises, self._whole, unit)
            self.edge = after if self._rises else before
            if not self._whole:
                nearest = min(bracket, key=lambda end: abs(end - after) or np.inf)
                self.slope = self._margin(nearest) / (nearest - after)
        return [(self.edge, np.inf)] if self._rises else [(-np.inf, self.edge)]
