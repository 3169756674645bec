"""One product rule over a block of hyperparameters, and each hyperparameter's own distribution on it."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, log_total, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import V
from borrowspec.graph.cases import Block
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.densities.knots import knotted, narrow_points
from borrowspec.inference.hyperparameters.nested import (
    Conditional,
    Shape,
    bound,
    central_values,
    log_weight,
    nested,
    reach_of,
    times_prior,
    value_at,
)
from borrowspec.quadrature.adaptive import NEAR, ORDER, REMOTE, Integrand, NodeHints, integrate
from borrowspec.quadrature.axis_rules import AxisRule, rule_from
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks
from borrowspec.quadrature.transforms import EXTREME, SupportTransform, to_natural


class Grid:
    """A product rule over the block, with each axis adapted in turn to prior times weight times `conditional`.

    With `shape`, the nodes also lie close enough for the parameter's conditional densities to sum to a smooth one.
    With `remote`, the tails are searched for divergence, as a moment needs.
    """

    def __init__(
        self,
        block: Block,
        values: Values,
        size: int,
        conditional: Conditional | None = None,
        shape: Shape | None = None,
        remote: bool = False,
    ) -> None:
        self.block, self.values, self.size, self.conditional, self.shape = block, values, size, conditional, shape
        self.remote, self.dimensions = remote, len(block.variables)
        self.tolerance = TOLERANCE * (1, 5, 10)[self.dimensions - 1]
        central = central_values(block, values, size)
        self.priors = [bound(distribution, central, (size,))[0] for _, distribution in block.variables]
        self.starts = [prior.transformed_hints.sized(size) for prior in self.priors]
        spread = np.linspace(-2.5, 2.5, 11)
        self.rules = [
            AxisRule(
                start.centres[:, :1] + start.widths[:, :1] * np.sinh(spread),
                np.log(start.widths[:, :1] * np.cosh(spread) / 2),
            )
            for start in self.starts
        ]
        self.total = self._adapt()

    def _adapt(self) -> Logs:
        if self.dimensions == 1:
            return self._sweep(self.tolerance)[0]
        self._sweep(1e-4)
        totals = self._sweep(self.tolerance)
        for _ in range(3):
            # Each axis was adapted to the others' earlier nodes, so the product rule must confirm what they found.
            final = log_total(self._product[1])
            error = np.abs(final - totals[-1].value) + sum(total.error for total in totals)
            error += np.max([np.abs(final - total.value) for total in totals[1:]], 0)
            if np.all(error < 8 * self.tolerance) or not np.all(totals[-1].error < 1e-6):
                break
            del self._product
            totals = self._sweep(self.tolerance)
        return Logs(totals[-1].value, error)

    def _sweep(self, tolerance: float) -> list[Logs]:
        totals = []
        for axis, prior in enumerate(self.priors):
            bounded = prior.transform.support != IDENTITY
            result = integrate(
                lambda rows, v, axis=axis: self._section(axis, rows, v, self.shape),  # type: ignore[misc]
                self.starts[axis],
                reach=REMOTE if self.remote else reach_of(prior),
                limits=(-EXTREME, EXTREME) if self.remote and bounded else (-np.inf, np.inf),
                tolerance=tolerance,
                keep=True,
                columns=self._columns(axis),
                max_panels=(400, 70, 40)[self.dimensions - 1],
            )
            self.rules[axis] = rule_from(result, tolerance, thin=self.dimensions > 1)
            totals.append(result.total)
        return totals

    def _columns(self, axis: int | None) -> int:
        return int(np.prod([rule.points.shape[1] for i, rule in enumerate(self.rules) if i != axis]))

    def _others(self, axis: int | None, rows: Array) -> tuple[dict[int, Array], Any]:
        """The product of the other axes' rules, as arrays (rows, columns)."""
        axes = [i for i in range(self.dimensions) if i != axis]
        indices = np.indices([self.rules[i].points.shape[1] for i in axes]).reshape(len(axes), self._columns(axis))
        rows = rows if self.size > 1 else np.zeros((1, 1), np.intp)
        points = {i: self.rules[i].points[rows, index] for i, index in zip(axes, indices, strict=True)}
        return points, sum(
            (self.rules[i].log_weights[rows, index] for i, index in zip(axes, indices, strict=True)), np.zeros((1, 1))
        )

    def _joint(self, rows: Array, points: dict[int, Array]) -> tuple[Values, Logs]:
        values, logs = take(self.values, rows), Logs(np.zeros(rows.shape))
        for axis, (symbol, distribution) in enumerate(self.block.variables):
            prior, own = self.priors[axis], rows
            if distribution.symbols & set(self.block.symbols):
                prior, own = bound(distribution, values, rows.shape)
            values[symbol] = value_at(prior, own, points[axis])
            logs += prior.transformed_log_density(own, points[axis])
        rest = self.conditional(values, rows) if self.conditional else Logs(np.zeros(1))
        return values, times_prior(logs, rest + log_weight(self.block, values))

    def _section(self, axis: int, rows: Array, v: Array, shape: Shape | None) -> Logs:
        others, log_weights = self._others(axis, rows)
        points = {i: part[..., None] for i, part in others.items()} | {axis: v[:, None]}
        values, logs = self._joint(rows[..., None], points)
        logs += log_weights[..., None]
        if shape is None:
            result: Logs = logs
            return result
        # The conditional density at one point near its peak: if that is resolved along the panel, so is the rest.
        centre, width = (np.broadcast_to(part, logs.value.shape) for part in shape(values, rows[..., None]))
        distance = ((centre + width)[..., ORDER // 2, None] - centre) / width
        return Logs(logs.value, logs.error, np.exp(-0.5 * distance * distance))

    @cached_property
    def _product(self) -> tuple[Values, Array]:
        rows = np.arange(self.size)[:, None]
        points, log_weights = self._others(None, rows)
        values, logs = self._joint(rows, points)
        return values, logs.value + log_weights

    @cached_property
    def nodes(self) -> tuple[Values, Array]:
        """The values at the nodes that matter, as a batch of rows * nodes, and the log shares (rows, nodes)."""
        values, logs = self._product
        logs = logs - log_total(logs, keepdims=True)
        order = np.argsort(logs, 1)
        light = np.cumsum(np.exp(np.take_along_axis(logs, order, 1)), 1) < self.tolerance / 50
        kept = order[:, light.sum(1).min() :]
        picked = {
            s: np.take_along_axis(np.broadcast_to(x, logs.shape), kept, 1).ravel() if np.ndim(x) else x
            for s, x in values.items()
        }
        return picked, np.take_along_axis(logs, kept, 1)

    def marginal(self, symbol: sp.Symbol, scale: Scale) -> "Marginal":
        axis = self.block.symbols.index(symbol)
        prior, distribution = self.priors[axis], self.block.variables[axis][1]
        if sp.Tuple(*distribution.support).free_symbols & set(self.block.symbols):
            return self._marginal_with_moving_support(axis, scale)
        rule = self.rules[axis]

        def summed(rows: Array, v: Array) -> Logs:
            step = max(1, 100_000 // (self._columns(axis) * v.shape[1]))
            rows = np.broadcast_to(rows, (len(v), 1))

            def chunk(part: slice) -> Logs:
                return self._section(axis, rows[part], v[part], None).map(lambda logs: logs.swapaxes(1, 2)).total()

            return in_chunks(chunk, len(v), step) + -self.total.value[rows]

        middle = np.take_along_axis(rule.points, np.isfinite(rule.log_weights).sum(1, keepdims=True) // 2, 1)
        hints = self.starts[axis] + NodeHints(middle, self.starts[axis].widths[:, :1])
        return Marginal(
            summed,
            SupportTransform(scale, prior.transform.support, prior.transform.lower, prior.transform.upper),
            hints,
            reach_of(prior),
        )

    def _marginal_with_moving_support(self, axis: int, scale: Scale) -> "Marginal":
        """Its nodes move with another hyperparameter, so its density is integrated afresh at each value."""
        (symbol, distribution), block = self.block.variables[axis], self.block
        rest = Block(block.variables[:axis] + block.variables[axis + 1 :], block.weight)

        def given(values: Values, rows: Array) -> Logs:
            prior, own = bound(distribution, values, rows.shape)
            logs = prior.log_density(own, values[symbol])
            joint = logs + self.conditional(values, rows) if self.conditional else logs
            return Logs(np.where(np.isneginf(logs.value), -np.inf, joint.value), joint.error)

        def density(rows: Array, z: Array) -> Logs:
            logs = nested(rest, take(self.values, rows) | {symbol: to_natural(scale, z)}, rows, given)
            result: Logs = logs + (evaluate(scale.log_slope, {V: z}) - self.total.value[rows])
            return result

        transform = SupportTransform(
            scale, self.priors[axis].transform.support, self.priors[axis].transform.lower, self.priors[axis].transform.upper
        )
        return Marginal(density, SupportTransform.whole(scale), transform.outward(self.starts[axis]), NEAR)


class Marginal(Continuous):
    """One hyperparameter's own distribution."""

    name = "a hyperparameter's posterior"

    def __init__(self, density: Integrand, transform: SupportTransform, hints: NodeHints, reach: float) -> None:
        self.transform, self.scale, self.size, self._hints, self.reach = (
            transform,
            transform.scale,
            len(hints),
            hints,
            reach,
        )
        plain = Interpolant(density, hints.centre, hints.width, cells=3)
        self._density = knotted(plain, np.unique(narrow_points(hints))) if self.size == 1 else plain

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        logs = self._density(self.batch_rows(rows), v)
        beyond = np.abs(v) - EXTREME
        if self.transform.support == IDENTITY or not np.any(beyond > 0):
            return logs
        # Beyond EXTREME the value is held, so the likelihood stops falling and the tail would be the prior's alone.
        # One that falls by then goes on at that rate, which decides whether a moment exists.
        inner, outer = (
            self._density(self.batch_rows(rows), np.where(beyond > 0, np.sign(v) * reach, v)).value
            for reach in (EXTREME - 20, EXTREME - 10)
        )
        slope = (outer - inner) / 10
        continued = np.where((beyond > 0) & (slope < -0.2), outer + slope * (beyond + 10), np.inf)
        return Logs(np.fmin(logs.value, continued), logs.error)

    @property
    def transformed_hints(self) -> NodeHints:
        return self._hints
