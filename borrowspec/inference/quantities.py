"""The parameter and its derived quantities as functions on the working scale, and events as regions of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError, Location, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.scales import IDENTITY, Scale, on_scale
from borrowspec.expressions.symbols import V, X
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.spec.planned_rules import Event


@dataclass(frozen=True)
class Region:
    """An interval of the working scale; None is no bound."""

    lower: float | None
    upper: float | None
    closed: tuple[bool, bool] = (False, False)

    def probability(self, density: Density) -> Probability:
        """Of this interval, for each row of the density."""
        if self.lower is None:
            assert self.upper is not None
            inside = _beyond(density, self.upper, upper=False, closed=self.closed[1])
        else:
            inside = _beyond(density, self.lower, upper=True, closed=self.closed[0])
            if self.upper is not None:
                above = _beyond(density, self.upper, upper=True, closed=not self.closed[1])
                inside = Probability(inside.value - above.value, np.maximum(inside.error, above.error))
        return Probability(np.clip(inside.value, 0, 1), inside.error)


def _beyond(density: Density, end: float, upper: bool, closed: bool) -> Probability:
    """The probability above `end`, or below it. With `closed`, an atom at the end counts."""
    rows = density.rows
    z = np.full(len(rows), end)
    tail = density.tail(rows, z, upper)
    if np.isnan(tail.value).any():
        raise AccuracyError("a probability could not be computed; look for values beyond the range of a float")
    # A lower tail holds the atom at its end, and an upper tail does not.
    if upper and closed:
        return Probability(tail.value + density.mass_at(rows, z), tail.error)
    if not upper and not closed:
        return Probability(tail.value - density.mass_at(rows, z), tail.error)
    return tail


@dataclass(frozen=True, eq=False)
class Quantity:
    """A monotone function of the parameter, which ranges over `extent`."""

    formula: sp.Expr
    scale: Scale
    extent: tuple[float, float]
    constants: Values
    at: Location

    def _as_written(self, z: Array) -> Array:
        return np.asarray(evaluate(on_scale(self.formula, self.scale), {**self.constants, V: z}))

    def __call__(self, z: Array) -> Array:
        """Where a formula such as exp(x) / (1 + exp(x)) overflows after levelling off, it keeps its limit."""
        values = self._as_written(z)
        if np.isnan(values).any():
            for start, limit in self._limits:
                values = np.where(np.isnan(values) & (z / start > 1), limit, values)
        return values

    @cached_property
    def _limits(self) -> list[tuple[float, float]]:
        """For each side on which it levels off: the last doubling of z at which it has a value, and that value."""
        limits = []
        for side in (-1, 1):
            z = side * 2.0 ** np.arange(-30, 100)
            values = self._as_written(z)
            z, values = z[~np.isnan(values)], values[~np.isnan(values)]
            if len(z) > 1 and np.isfinite(values[-1]) and np.isclose(values[-2], values[-1], rtol=1e-14, atol=0):
                limits.append((float(z[-1]), float(values[-1])))
        return limits

    def log_size(self, z: Array) -> Array:
        """The log of its absolute value, which has one far beyond where a product or an exponential overflows."""
        formula = on_scale(log_of(self.formula, signed=True), self.scale)
        return np.asarray(evaluate(formula, {**self.constants, V: z}))

    def _line_in(self, formula: sp.Expr, variable: sp.Symbol) -> tuple[float, float] | None:
        """The intercept and the slope of a formula that is a straight line in the variable; None for any other."""
        if not formula.is_polynomial(variable) or formula.diff(variable).has(variable):
            return None
        at_zero = {**self.constants, variable: np.float64(0)}
        return float(evaluate(formula, at_zero)), float(evaluate(formula.diff(variable), at_zero))

    @cached_property
    def _lines(self) -> list[tuple[float, float] | None]:
        """As a line in the parameter, and as one in its working value."""
        return [self._line_in(self.formula, X), self._line_in(on_scale(self.formula, self.scale), V)]

    def mean(self, density: Density) -> Array:
        """For each row of the parameter's density; NaN where there is none.

        A straight line takes the density's own mean, which for a contrast needs no integral over both arms.
        """
        in_parameter, in_working = self._lines
        if in_parameter:
            return np.asarray(in_parameter[0] + in_parameter[1] * density.moments[0])
        if in_working:
            return np.asarray(in_working[0] + in_working[1] * density.working_mean)
        return density.moments_of(self, variance=False, log_size=self.log_size)[0]

    @cached_property
    def _profile(self) -> tuple[Array, Array]:
        """Points across the parameter's range on its working scale, and the quantity's values there."""
        low, high = (to_working(self.scale, np.float64(end)) for end in self.extent)
        steps = np.arange(-1000, 1001) / 1000
        z = 1e-12 * np.sinh(60 * steps) if self.scale == IDENTITY else np.sinh(4.2 * steps)
        if np.isfinite(high - low):
            z = np.concatenate([z, np.linspace(low, high, 501)])
        z = np.unique(z[(z > low) & (z < high)])
        values = self(z)
        # A formula such as exp(2 * x) / (1 + exp(x)) overflows far out, where no posterior goes.
        kept = ~(np.isnan(values) & (np.abs(z) > 300))
        return z[kept], values[kept]

    @cached_property
    def increasing(self) -> bool:
        """Whether it rises with the parameter. One that is not strictly monotone is refused."""
        if self.formula == X:
            return True
        z, values = self._profile
        if np.isnan(values).any():
            where = to_natural(self.scale, min(z[np.isnan(values)], key=lambda x: abs(abs(x) - 1)))
            raise refusal(
                self.at, f"this has no value where the parameter is {where:.3g}; it must have one over the whole range"
            )
        steps = np.nan_to_num(np.diff(values))
        slack = 1e-13 * np.nan_to_num(np.abs(values[1:]), posinf=0)
        # Only a corner can begin a flat stretch; any other formula that stays level has just run out of digits.
        has_corner = self.formula.has(sp.Min, sp.Max, sp.Abs, Rounding)
        flat = has_corner and ((np.diff(values) == 0) & (np.diff(z) > 1e-4)).any()
        if flat or (steps > slack).any() == (steps < -slack).any():
            raise refusal(
                self.at,
                "this is not strictly monotone over the parameter's range; it must only rise or only fall",
            )
        return bool((steps > slack).any())

    def position(self, value: float) -> float:
        """The working value at which it equals `value`; -inf or inf if it never does."""
        return float(self.positions(np.array([value], float))[0])

    def positions(self, values: Array) -> Array:
        """The same for each of a flat array of values."""
        if self.formula == X:
            return np.asarray(to_working(self.scale, values))
        z, profile = self._profile
        sign = 1 if self.increasing else -1
        rising, targets = np.maximum.accumulate(sign * profile), sign * values
        first: Array = np.searchsorted(rising, targets)
        after: Array = np.searchsorted(rising, targets, "right")
        positions = np.where(after == len(z), np.inf, np.nan)
        positions[first == 0] = -np.inf
        # Of the profile's points at which it has exactly that value, the one nearest to 0 is taken.
        is_met = np.isnan(positions) & (first < after)
        positions[is_met] = z[np.clip(np.argmin(np.abs(z)), first[is_met], after[is_met] - 1)]

        is_between = np.isnan(positions)
        above, sought = after[is_between], targets[is_between]
        unit = np.fmin(rising[above] - rising[above - 1], 1e300)

        def scaled_excess(index: Array, x: Array) -> Array:
            return np.asarray((sign * self(x) - sought[index]) / unit[index])

        if len(sought):
            at_ends = (rising[above - 1] - sought) / unit, (rising[above] - sought) / unit
            positions[is_between] = solve_between(scaled_excess, z[above - 1], z[above], *at_ends, 1e-15)
        return positions

    @quiet
    def region(self, event: Event, whole: tuple[float, float], atoms: bool) -> Region:
        """Where an event about this quantity holds. One that is certain or impossible is refused.

        `whole` is the parameter's range. An end of it bounds nothing, unless the prior has `atoms` to put there.
        """
        values = [None if end is None else float(evaluate(end, self.constants)) for end in (event.lower, event.upper)]
        lower, upper = (None if value is None else self.position(value) for value in values)
        closed = event.closed
        if not self.increasing:
            lower, upper, closed = upper, lower, (closed[1], closed[0])
        first, last = (float(to_working(self.scale, np.float64(end))) for end in whole)
        low = first if lower is None else max(first, lower)
        high = last if upper is None else min(last, upper)
        is_empty = low >= high
        # Such as p <= 0 or p > 0, which ask about an atom at 0.
        ends_at_a_bound = self.formula == X and values.count(None) == 1 and not set(values).isdisjoint(whole)
        if atoms and ends_at_a_bound and any(closed) == is_empty:
            return Region(lower, upper, closed)
        if is_empty or (low, high) == (first, last):
            kind = "impossible" if is_empty else "certain"
            advice = "check its scale (no effect is a ratio of 1, a log ratio of 0)"
            raise refusal(event.at, f"'{event.text}' is {kind}, whatever the data; {advice}")
        return Region(None if low == first else low, None if high == last else high, closed)
