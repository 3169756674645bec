"""Members of a family, evaluated by its own formulas."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.families import NORMAL, NORMAL_ON, RATE
from borrowspec.distributions.family import Family
from borrowspec.expressions.arrays import Array, Values, pick, stretched, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, LOWER, UPPER, Scale, on_scale, split_log
from borrowspec.expressions.symbols import V, X
from borrowspec.graph.nodes import Member
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Continuous, Probability
from borrowspec.inference.densities.pressed import PressedTail
from borrowspec.inference.densities.stepped import SteppedTail
from borrowspec.quadrature.adaptive import NEAR, REMOTE, Integrand, integrate
from borrowspec.quadrature.formula_peaks import FormulaScan, bulk_hints
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import TOLERANCE, Logs
from borrowspec.quadrature.roots import RowFunction
from borrowspec.quadrature.transforms import EXTREME, SupportTransform, to_natural, to_working
from borrowspec.spec.tree import UNBOUNDED

_LITTLE = 1e-6
"""A truncation that keeps less than this share of a tail is integrated: a difference would lose its digits."""
_MANY_ROWS = 500
_FAR_OUT = 5.0
"""In widths, from a family's centre to the range that truncation keeps."""
_REMOTE_MASS, _REMOTE_NORMAL_MASS = -600.0, -1e4
"""The log of a kept mass that underflows; or, where its log has a formula, of one too small to divide by."""


@lru_cache(maxsize=1024)
def _log_density(family: Family, support: Scale, truncated: bool = False) -> sp.Expr:
    """The family's log density per unit of the variable v of this support."""
    gaps = {}
    for end, bound in ((family.support.lower, support.lower), (family.support.upper, support.upper)):
        # Written as a distance from the support's own bound, the distance from a formula's bound keeps its digits.
        if bound.is_Symbol and end.is_zero is not True and not truncated:
            gaps[X - end] = X - bound
            gaps[end - X] = bound - X
    return on_scale(family.log_density.xreplace(gaps), support) + support.log_slope


@lru_cache(maxsize=64)
def _derivatives(family: Family, scale: Scale) -> tuple[sp.Expr, sp.Expr]:
    score = sp.diff(_log_density(family, scale), V)
    return score, -sp.diff(score, V)


def parameters_of(member: Member, values: Values) -> dict[sp.Symbol, Any]:
    """The value of each of its family's parameters."""
    pairs = zip(member.family.parameters, member.parameters, strict=True)
    return {symbol: evaluate(formula, values) for symbol, formula in pairs}


class FamilyDensity(Continuous):
    """A batch of members of one family, whole or truncated."""

    def __init__(
        self, family: Family, parameters: Values, transform: SupportTransform, size: int, truncated: bool = False
    ) -> None:
        """`parameters` gives each of the family's a number, or one for each of `size` rows."""
        self.family, self.parameters = family, parameters
        self.transform, self.truncated = transform, truncated
        self.scale, self.size = transform.scale, size
        self.log_concave = family.log_concave and transform.is_whole and not truncated

    @classmethod
    def of(cls, member: Member, scale: Scale, values: Values, size: int) -> "FamilyDensity":
        """The density of a node, at these values of its symbols."""
        transform = SupportTransform.of(scale, member.support, values)
        return cls(member.family, parameters_of(member, values), transform, size, member.cut != UNBOUNDED)

    @classmethod
    def member(cls, family: Family, scale: Scale, size: int, *parameters: Any) -> "FamilyDensity":
        """For a family whose support is the whole range of the scale."""
        return cls(family, dict(zip(family.parameters, parameters, strict=True)), SupportTransform.whole(scale), size)

    @property
    def is_normal(self) -> bool:
        return self.family is NORMAL_ON.get(self.scale) and not self.truncated

    @property
    def _log_formula(self) -> sp.Expr:
        return _log_density(self.family, self.transform.support, self.truncated)

    @property
    def _is_its_support(self) -> bool:
        """Whether its parameters are the ends of its support, as a uniform's are: truncation only moves them."""
        return LOWER in self.family.parameters

    @cached_property
    def _centre_and_width(self) -> tuple[Any, Any]:
        """On the scale of the family's support, before any truncation."""
        return evaluate(self.family.centre, self.parameters), evaluate(self.family.width, self.parameters)

    def log_kernel(self, rows: Array, v: Array) -> Array:
        """The log density per unit of v, without `log_constant`."""
        values = take(self.parameters, rows) | self.transform.ends(rows) | {V: v}
        logs = evaluate(split_log(self._log_formula)[1], values)
        if self._pressed:
            logs = np.where(pick(self._is_pressed, rows), self._pressed.log_kernel(rows, v), logs)
        return stretched(logs, np.broadcast(logs, rows if self.size > 1 else 0, v).shape)

    @cached_property
    def _is_pressed(self) -> Array:
        """For each row, whether truncation has left only a remote tail."""
        if not self.truncated or self.family.cdf is None or self._is_its_support:
            return np.zeros(1, bool)
        return ~(self._cut_masses[0] > self._least_log_mass)

    @property
    def _least_log_mass(self) -> float:
        return _REMOTE_NORMAL_MASS if self.family in NORMAL_ON.values() else _REMOTE_MASS

    @cached_property
    def _pressed(self) -> PressedTail | None:
        if not self._is_pressed.any():
            return None
        return PressedTail(self.family, self.parameters, self.transform, self.size)

    @cached_property
    def log_constant(self) -> Logs:
        """What normalises `log_kernel`, for each row."""
        ends = {LOWER: self.transform.lower, UPPER: self.transform.upper}
        constant = evaluate(split_log(self._log_formula)[0], {**self.parameters, **ends})
        if (self.family.normalised and not self.truncated) or self._is_its_support:
            return Logs(np.asarray(constant))
        if not self.family.normalised:
            return -self._integral(np.ones(self.size, bool))
        return self._log_constant_within_bounds(constant)

    def _log_constant_within_bounds(self, constant: Any) -> Logs:
        """From a difference of the family's tails where that keeps its digits, and else from an integral."""
        log_kept, has_digits = self._kept
        if has_digits.all():
            return Logs(constant - log_kept)
        logs = Logs(np.where(has_digits, constant - log_kept, 0.0), np.zeros(self.size))
        lacking = ~has_digits
        if self._pressed:
            total = self._pressed.log_total()
            found = self._is_pressed & (total.error < TOLERANCE / 100)
            logs.value[found] = -total.value[found]
            lacking &= ~found
        if not lacking.any():
            return logs
        total = self._integral(lacking)
        return Logs(np.where(lacking, -total.value, logs.value), np.where(lacking, total.error, 0))

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The nodes of an outer integral repeat the same parameters: one row for each, and the way back."""
        values = (*self.parameters.values(), self.transform.lower, self.transform.upper)
        keys = np.zeros(self.size, np.intp)
        for value in (value for value in values if np.ndim(value)):
            keys = np.unique(keys * self.size + np.unique(value, return_inverse=True)[1], return_inverse=True)[1]
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return first, inverse

    def _integral(self, wanted: Array) -> Logs:
        """The integral of the kernel in each row that is `wanted`. The others get some other row's."""
        first, inverse = self._distinct
        place = np.maximum(np.cumsum(wanted[first]) - 1, 0)
        first = first[wanted[first]]

        def kernel(rows: Array, v: Array) -> Logs:
            return Logs(self.log_kernel(first[rows], v), self._noise(first[rows]))

        total = integrate(kernel, self.transformed_hints[first], reach=REMOTE, limits=self._limits).total
        return total.at(place[inverse])

    @cached_property
    def _centre_and_kept_width(self) -> tuple[Any, Any]:
        """A heavy tail that is cut off from its centre is as wide as the gap between them, however small its scale."""
        centre, width = self._centre_and_width
        if not self.truncated or self.family.log_concave or self.family.support != IDENTITY:
            return centre, width
        gap = np.maximum(self.transform.lower - centre, centre - self.transform.upper)
        return centre, np.maximum(width, gap)

    @cached_property
    def _rounding(self) -> Any:
        """A density that is narrow for its distance from zero is evaluated with few digits."""
        if self.family.centre is None:
            return 0.0
        centre, width = self._centre_and_kept_width
        rounding = 2e-16 * np.abs(centre) / width
        return np.where(self._is_pressed, 0.0, rounding) if self._pressed else rounding

    @cached_property
    def _working_width(self) -> Array:
        centre, width = self._centre_and_kept_width
        low, high = (to_working(self.scale, to_natural(self.family.support, centre + side * width)) for side in (-1, 1))
        return np.asarray(high - low)

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        """A member too narrow to integrate, as a scale hyperparameter near zero makes it, is taken as a point."""
        narrow = self._too_narrow(rows, focus)
        if not narrow.any():
            return super().expect_at(rows, function, focus, concave=concave, reach=reach)
        centre = np.broadcast_to(pick(self._centre_and_width[0], rows), rows.shape)
        value = np.clip(to_natural(self.family.support, centre), *self.transform.ends(rows).values())
        as_points = Atom(self.scale, value, len(rows)).expect(function, len(rows))
        wide = np.flatnonzero(~narrow)
        if not len(wide):
            return as_points
        wide_focus = None if focus is None else focus.sized(len(rows))[wide]
        integrated = super().expect_at(
            rows[wide], lambda index, z: function(wide[index], z), wide_focus, concave=concave, reach=reach
        )
        return as_points.replaced(wide, integrated)

    def _too_narrow(self, rows: Array, focus: NodeHints | None) -> Array:
        """Whether rounding swamps each row's shape, or blurs a shape that the function at `focus` cannot see."""
        rounding = np.broadcast_to(pick(self._rounding, rows), rows.shape)
        narrow = rounding > 1e-4
        if focus is not None and (rounding > 1e-9).any():
            finest = np.where(focus.widths > 0, focus.widths, np.inf).min(1)
            narrow |= (rounding > 1e-9) & (pick(self._working_width, rows) < 1e-5 * finest)
        return np.asarray(narrow)

    @property
    def _limits(self) -> tuple[float, float]:
        """A formula that takes the log of a sum loses it to underflow next to a bound."""
        if self.transform.support == IDENTITY or self._pressed:
            return self.transform.limits
        if any(log.has(V) for log in self._log_formula.atoms(sp.log)):
            return -EXTREME, EXTREME
        return self.transform.limits

    @cached_property
    def _is_noisy(self) -> bool:
        return bool(np.any(self._rounding > 1e-12))

    def _noise(self, rows: Array) -> Any:
        """The relative error that rounding leaves in the density."""
        return pick(self._rounding, rows) if self._is_noisy else 0.0

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return self.log_constant.at(rows) + Logs(self.log_kernel(rows, v), self._noise(rows))

    @cached_property
    def scan(self) -> FormulaScan:
        """Of a `density` formula, with a row for each distinct set of its parameters."""
        first = self._distinct[0]
        return FormulaScan(self.family.density, take(self.parameters, first), self.transform.at(first), len(first))

    @cached_property
    def transformed_hints(self) -> NodeHints:
        family = self.family
        if family.centre is None:
            first, inverse = self._distinct
            bulk = bulk_hints(lambda rows, v: self.log_kernel(first[rows], v), len(first), self.transform)
            return (bulk + self.scan.hints)[inverse]
        centre, width = self._centre_and_width
        hints = NodeHints.one(centre, width, self.size)
        if not family.smooth:
            hints += NodeHints.one(centre, 0.0, self.size)
        if self.truncated and not self._is_its_support:
            return self._within_bounds(hints)
        return hints

    def _in_kept_tail(self, hints: NodeHints) -> NodeHints:
        """Where truncation keeps only a far tail, its slope at the bound says how near to that the mass lies."""
        support = self.family.support
        nearest = np.clip(hints.centre, *(to_working(support, end) for end in self.transform.ends(self.rows).values()))
        is_far = np.abs(nearest - hints.centre) > _FAR_OUT * hints.width
        if self.family is NORMAL or not is_far.any():
            return hints
        reach = -1 / evaluate(_derivatives(self.family, support)[0], {**self.parameters, V: nearest})
        is_far &= np.isfinite(reach) & (reach * (nearest - hints.centre) > 0)
        centre, width = np.where(is_far, nearest + reach, hints.centre), np.where(is_far, np.abs(reach), hints.width)
        return NodeHints.one(centre, width, self.size) + hints.others

    def _within_bounds(self, hints: NodeHints) -> NodeHints:
        """From the variable of the family's support to that of the truncated one, by way of the parameter itself."""
        support = self.family.support
        whole = SupportTransform(IDENTITY, support, np.float64(support.lower), np.float64(support.upper))
        hints = replace(self.transform, scale=IDENTITY).inward(whole.outward(self._in_kept_tail(hints)))
        if self._pressed:
            hints.centres[self._is_pressed] = self._pressed.centre[self._is_pressed, None]
            hints.widths[self._is_pressed] = 1.0
        return hints

    def _family_tail(self, rows: Array, z: Any, upper: bool, log: bool = False) -> Array:
        """The family's own distribution or survival function, whatever the truncation; with `log`, its logarithm."""
        formula = on_scale(self.family.sf if upper else self.family.cdf, self.scale)
        tail: Array = evaluate(log_of(formula) if log else formula, take(self.parameters, rows) | {V: z})
        if self.transform.is_whole and not self.truncated:
            return tail
        low, high = (pick(end, rows) for end in self._family_ends)
        none, whole = (-np.inf, 0.0) if log else (0.0, 1.0)
        below_support, above_support = (whole, none) if upper else (none, whole)
        return np.where(z <= low, below_support, np.where(z >= high, above_support, np.clip(tail, none, whole)))

    @cached_property
    def _family_ends(self) -> list[Any]:
        """On the working scale; NaN for an end beyond the parameter's range, which only truncation keeps it from."""
        ends = (evaluate(end, self.parameters) for end in (self.family.support.lower, self.family.support.upper))
        low, high = float(self.scale.lower), float(self.scale.upper)
        return [np.where((low <= end) & (end <= high), to_working(self.scale, end), np.nan) for end in ends]

    def _log_between(self, rows: Array, low: Any, high: Any) -> tuple[Array, Array]:
        """The log mass of the family's smaller tail that holds a range, and the range's log share of that tail."""
        above = [self._family_tail(rows, end, True, log=True) for end in (low, high)]
        below = [self._family_tail(rows, end, False, log=True) for end in (high, low)]
        tail, beyond = (np.where(above[0] < below[0], *pair) for pair in zip(above, below, strict=True))
        return tail, np.where(beyond < tail, np.log(-np.expm1(beyond - tail)), -np.inf)

    @cached_property
    def _cut_masses(self) -> tuple[Array, Array]:
        """`_log_between` for the range that truncation keeps, with an entry for every row."""
        tail, share = self._log_between(self.rows, *self.transform.working_ends)
        return np.broadcast_to(tail, self.size), np.broadcast_to(share, self.size)

    @cached_property
    def _kept(self) -> tuple[Array, Array]:
        """The log mass inside the truncation, and whether the difference of tails that gives it has kept its digits."""
        tail, share = self._cut_masses
        return tail + share, (share > np.log(_LITTLE)) & (tail > self._least_log_mass)

    @property
    def log_kept_mass(self) -> Logs:
        """What the family has in the truncated range. As a difference of tails, a small share has few digits."""
        tail, share = self._cut_masses
        return Logs(tail + share, 2e-16 * (1 + np.abs(tail)) * np.exp(-share))

    @cached_property
    def has_tails(self) -> bool:
        """Whether its probabilities come from the family's formulas."""
        return self.family.cdf is not None and (not self.truncated or bool(self._kept[1].all()))

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        if not self.has_tails:
            return super().tail(rows, z, upper)
        if not self.truncated:
            return Probability(self._family_tail(rows, z, upper))
        low, high = (pick(end, rows) for end in self.transform.working_ends)
        z = np.clip(z, low, high)
        tail, share = self._log_between(rows, z, high) if upper else self._log_between(rows, low, z)
        return Probability(np.minimum(np.exp(tail + share - pick(self._kept[0], rows)), 1))

    def tail_in_steps(self, rows: Array, upper: bool, negligible: Array) -> RowFunction:
        # An incomplete beta or gamma function takes as long as a dozen values of its density.
        if len(rows) < _MANY_ROWS or self.is_normal or not (self.log_concave and self.family.smooth and self.has_tails):
            return super().tail_in_steps(rows, upper, negligible)
        return SteppedTail(self, rows, upper)

    @property
    def error(self) -> float:
        return 0.0 if self.has_tails else super().error

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if self.family.mean is None or self.truncated:
            return self.moments_of(lambda z: to_natural(self.scale, z), bounded=all(self.transform.support.bounded))
        mean, variance = (
            np.broadcast_to(evaluate(moment, self.parameters), self.size)
            for moment in (self.family.mean, self.family.variance)
        )
        return mean, variance

    @property
    def trusted_reach(self) -> Array:
        """A formula holds anywhere, but the way from a log or a logit to another variable ends where exp underflows."""
        if self.transform.is_whole or self.scale == IDENTITY:
            return np.asarray(1e20 * self.hints.width)
        return np.full(self.size, 300.0)

    @property
    def has_mgf_formula(self) -> bool:
        return self.family.log_mgf is not None and self.family.support == self.scale and not self.truncated

    def log_mgf(self, rate: float) -> Logs:
        if not self.has_mgf_formula:
            return super().log_mgf(rate)
        logs = evaluate(self.family.log_mgf, {**self.parameters, RATE: np.float64(rate)})
        # The log of a gamma function below 1,000 is a difference of numbers of up to 6,000.
        return Logs(np.broadcast_to(logs, self.size), 0.0 if self.is_normal else 1e-12)

    def derivatives(self, rows: Array, z: Array) -> tuple[Array, Array]:
        """The first derivative of the log density in z, and minus the second."""
        values = take(self.parameters, rows) | {V: z}
        score, curvature = (evaluate(formula, values) for formula in _derivatives(self.family, self.scale))
        return score, curvature

    def formula_at(self, rows: Array, v: Array) -> Array:
        """The density as it was typed, whose sign the logarithm hides."""
        return np.asarray(
            evaluate(self.family.density, take(self.parameters, rows) | {X: self.transform.natural(rows, v)})
        )
