"""Where a verdict changes: along the outcomes of a trial, or as a constant varies."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np
from scipy.optimize import brentq

from borrowspec.audit.direct.integration.formulas import Array

Stretch = tuple[float, float]
"""From its first value to its last, either of which may be infinite."""
EVERYTHING: list[Stretch] = [(-np.inf, np.inf)]
_ROUNDS, _NOISE = 30, 1e-7


def common(lists: Iterable[list[Stretch]]) -> list[Stretch]:
    """The values that lie in a stretch of every list."""

    def of_two(first: list[Stretch], second: list[Stretch]) -> list[Stretch]:
        overlaps = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
        return [(low, high) for low, high in overlaps if low <= high]

    return reduce(of_two, lists, EVERYTHING)


def _suspects(margins: Array, log_weights: Array) -> Array:
    """Which gaps between neighbouring probes may hide a window with the other verdict."""
    steps, weight_steps = np.diff(margins), np.diff(log_weights, axis=0)
    larger = np.maximum(np.abs(steps[:-1]), np.abs(steps[1:]))
    turns_back = (steps[:-1] * steps[1:] < 0) & (steps[:-1] * margins[1:-1] < 0) & (larger > _NOISE)
    # A component gains weight only where it agrees with the data. The margin shows that from nearby alone,
    # but the log of the weight peaks there as seen from any distance.
    peaks = (weight_steps[:-1] > 0) & (weight_steps[1:] < 0) & (weight_steps[:-1] - weight_steps[1:] > 0.5)
    at_probe = (turns_back & (np.abs(margins[1:-1]) < 30 * larger)) | peaks.any(1)
    swift = np.abs(np.diff(np.exp(log_weights), axis=0)).max(1, initial=0) > 0.25
    return swift | np.append(at_probe, False) | np.append(False, at_probe)


def crossings(look: Callable[[float], tuple[float, Array]], probes: Array, whole: bool) -> list[Stretch]:
    """Brackets, in order, of the places where a margin changes sign. With `whole`, each is two neighbouring integers.

    `look` gives the margin at a value, and the log posterior weights of the components there.
    """
    seen, fresh = {}, np.unique(probes)
    for _ in range(_ROUNDS):
        seen.update({value: look(value) for value in fresh.tolist()})
        values = np.array(sorted(seen))
        margins, log_weights = (np.array([seen[value][i] for value in values]) for i in (0, 1))
        changes = np.diff(margins > 0)
        if len(values) < 3:
            middles = (values[:-1] + values[1:]) / 2
        else:
            middles = ((values[:-1] + values[1:]) / 2)[_suspects(margins, log_weights) | (changes & whole)]
        fresh = np.setdiff1d(np.floor(middles) if whole else middles, values)
        if not len(fresh):
            break
    return list(zip(values[:-1][changes].tolist(), values[1:][changes].tolist(), strict=True))


def root_between(margin: Callable[[float], float], bracket: Stretch, unit: float) -> float:
    return float(brentq(margin, *bracket, xtol=1e-10 * unit, disp=False))


class Threshold:
    """The one place where a margin that only rises, or only falls, changes sign. It is found once, when needed."""

    def __init__(self, margin: Callable[[float], float], rises: bool, unit: float, whole: bool) -> None:
        """`unit` is the size of a first step."""
        self.margin, self.rises, self.unit, self.whole = margin, rises, unit, whole
        self.below, self.above = -np.inf, np.inf
        """The nearest values known to lie on either side."""
        self.place: float | None = None

    def _probe(self, value: float) -> None:
        if (self.margin(value) > 0) == self.rises:
            self.above = value
        else:
            self.below = value

    def _bracket(self, low: float, high: float, guess: float) -> None:
        """Steps away from the guess, ever further, until the place is bracketed or lies outside the range."""
        step = self.unit
        while self.below < high and self.above > low and not np.isfinite(self.above - self.below):
            if np.isfinite(self.below):
                guess, step = self.below + step, 2 * step
            elif np.isfinite(self.above):
                guess, step = self.above - step, 2 * step
            self._probe(min(max(np.round(guess) if self.whole else guess, low), high))

    def stretches(self, low: float, high: float, guess: float) -> list[Stretch]:
        """Where the margin is positive, right for the values from `low` to `high`."""
        if self.place is None:
            self._bracket(low, high, guess)
            if not np.isfinite(self.above - self.below):
                return EVERYTHING if np.isfinite(self.above) == self.rises else []
            self.place = self._located()
        return [(self.place, np.inf)] if self.rises else [(-np.inf, self.place)]

    def _located(self) -> float:
        if not self.whole:
            return root_between(self.margin, (self.below, self.above), 100 * self.unit)
        while self.above - self.below > 1:
            self._probe((self.above + self.below) // 2)
        return self.above if self.rises else self.below
