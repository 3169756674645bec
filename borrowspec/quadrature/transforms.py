"""The variable in which a density is integrated, and the way between it and the parameter's working scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import LOWER, UPPER, Scale, on_scale, scale_for
from borrowspec.expressions.symbols import V, X
from borrowspec.quadrature.hints import NodeHints

EXTREME = 230.0
"""The log of 1e100."""


def to_natural(scale: Scale, z: Any) -> Any:
    """From the working scale to the parameter's own."""
    return evaluate(scale.value, {V: z})


def to_working(scale: Scale, x: Any) -> Any:
    """The reverse. Values outside the parameter's range go to -inf or inf."""
    lower, upper = scale.ends
    return evaluate(scale.coordinate, {X: np.minimum(np.maximum(x, lower), upper)})


@dataclass(frozen=True, eq=False)
class SupportTransform:
    """A support (lower, upper) inside the range of `scale`, mapped from a variable v without bounds."""

    scale: Scale
    """The working scale of the parameter, whose variable is z."""
    support: Scale
    """The map from v onto the support, with LOWER and UPPER for any unusual end."""
    lower: Any
    upper: Any
    """The ends of the support: numbers, or one for each row."""

    @classmethod
    def whole(cls, scale: Scale) -> "SupportTransform":
        return cls(scale, scale, *scale.ends)

    @classmethod
    def of(cls, scale: Scale, support: tuple[sp.Expr, sp.Expr], values: Values) -> "SupportTransform":
        """For a support whose ends are formulas in the symbols of `values`."""
        numbers = [evaluate(end, values) for end in support]
        ends = []
        for number, end in zip(numbers, support, strict=True):
            # An end at 0 or 1 gets the usual scale, which keeps more digits next to it.
            is_usual = not np.ndim(number) and number in (0, 1)
            ends.append(sp.Integer(int(number)) if is_usual else end)
        return cls(scale, scale_for(*ends), *numbers)

    @cached_property
    def is_whole(self) -> bool:
        return self.support == self.scale

    @property
    def limits(self) -> tuple[float, float]:
        """How far in v an unbounded tail can be followed before the square of the value overflows."""
        has_lower, has_upper = self.support.bounded
        if has_lower and not has_upper:
            return -np.inf, EXTREME
        if has_upper and not has_lower:
            return -EXTREME, np.inf
        return -np.inf, np.inf

    def at(self, rows: Array) -> "SupportTransform":
        return SupportTransform(self.scale, self.support, pick(self.lower, rows), pick(self.upper, rows))

    def ends(self, rows: Array) -> dict[sp.Symbol, Any]:
        return {LOWER: pick(self.lower, rows), UPPER: pick(self.upper, rows)}

    @cached_property
    def working_ends(self) -> tuple[Any, Any]:
        return to_working(self.scale, self.lower), to_working(self.scale, self.upper)

    def natural(self, rows: Array, v: Array) -> Any:
        """The parameter's own value at each v."""
        return evaluate(self.support.value, self.ends(rows) | {V: v})

    def working(self, rows: Array, v: Array) -> Any:
        """The z of each v."""
        if self.is_whole:
            return v
        return evaluate(on_scale(self.scale.coordinate, self.support), self.ends(rows) | {V: v})

    def coordinate(self, rows: Array, z: Array) -> Any:
        """The v of each z: -inf or inf outside the support."""
        if self.is_whole:
            return z
        lower, upper = (pick(end, rows) for end in self.working_ends)
        v = evaluate(on_scale(self.support.coordinate, self.scale), self.ends(rows) | {V: z})
        v = np.where(np.isnan(v) & ~np.isnan(z), np.where(z - lower < upper - z, -np.inf, np.inf), v)
        return np.where(z <= lower, -np.inf, np.where(z >= upper, np.inf, v))

    def log_slope(self, rows: Array, v: Array, z: Array) -> Any:
        """log dz/dv."""
        return evaluate(self.support.log_slope, self.ends(rows) | {V: v}) - evaluate(self.scale.log_slope, {V: z})

    def outward(self, hints: NodeHints) -> NodeHints:
        """From v to z."""
        if self.is_whole:
            return hints
        rows = np.arange(len(hints))[:, None]
        low, centres, high = (self.working(rows, hints.centres + side * hints.widths) for side in (-1, 0, 1))
        return NodeHints(centres, np.maximum(np.fmin(high - centres, centres - low), 1e-12 * np.abs(centres)))

    def inward(self, hints: NodeHints) -> NodeHints:
        """From z to v. A peak that lies outside the support presses the mass against the nearer end."""
        if self.is_whole:
            return hints
        if np.isinf(hints.width).all():
            others = NodeHints.one(0.0, 1.0, len(hints)) + hints.others
            return self.inward(others).others.beside()
        rows = np.arange(len(hints))[:, None]
        centres, widths = hints.centres, hints.widths
        lower, upper = (pick(end, rows) for end in self.working_ends)
        outside = np.maximum(np.maximum(lower - centres, centres - upper), 0)
        margin = np.minimum(np.nan_to_num(widths * np.minimum(widths / outside, 1), nan=0), (upper - lower) / 2)
        moved = np.clip(centres, lower + margin, upper - margin)
        low, middle, high = (self.coordinate(rows, moved + side * margin / 2) for side in (-1, 0, 1))
        usable = np.isfinite(middle) & np.isfinite(high - low) & ((high > low) | (widths == 0))
        # An unusable main peak becomes a wide one at 0, and any other is dropped.
        absent = np.where(np.arange(centres.shape[1]) == 0, 0.0, np.nan)
        return NodeHints(np.where(usable, middle, absent), np.where(usable, high - low, absent + 30))
