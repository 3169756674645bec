"""One product rule over a block of hyperparameters, from which each one's distribution follows."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, log_total, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import V
from borrowspec.graph.cases import Block
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.hyperparameters.marginal import HyperparameterDensity
from borrowspec.inference.hyperparameters.nested import (
    Conditional,
    Shape,
    central_values,
    hyperprior_at,
    log_weight,
    nested,
    reach_of,
    times_prior,
    value_at,
)
from borrowspec.quadrature.adaptive import NEAR, REMOTE, integrate
from borrowspec.quadrature.axis_rules import AxisRule, rule_from
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks
from borrowspec.quadrature.panels import ORDER
from borrowspec.quadrature.transforms import EXTREME, SupportTransform, to_natural

_TOLERANCES = {1: TOLERANCE, 2: 5 * TOLERANCE, 3: 10 * TOLERANCE}
_MAX_PANELS = {1: 400, 2: 70, 3: 40}
"""Both by the number of hyperparameters."""
_FIRST_NODES = np.linspace(-2.5, 2.5, 11)
_ROUGH_TOLERANCE = 1e-4
_POINTS_AT_ONCE = 100_000


def _first_rule(hints: NodeHints) -> AxisRule:
    """A few nodes around the middle of a hyperprior."""
    centre, width = hints.centres[:, :1], hints.widths[:, :1]
    return AxisRule(centre + width * np.sinh(_FIRST_NODES), np.log(width * np.cosh(_FIRST_NODES) / 2))


class Grid:
    """A product rule over the block, with each axis adapted in turn to prior times weight times `conditional`.

    `total` is the integral of that product, for each of `size` rows.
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
        self.block, self.values, self.size = block, values, size
        self.conditional, self.shape, self.remote = conditional, shape, remote
        self.dimensions = len(block.variables)
        self.tolerance = _TOLERANCES[self.dimensions]
        self.priors = self._hyperpriors()
        self.starts = [prior.transformed_hints.sized(size) for prior in self.priors]
        self.rules = [_first_rule(start) for start in self.starts]
        self.total = self._adapt()

    def _hyperpriors(self) -> list[Continuous]:
        """Each axis's, with any hyperparameter in it at a central value."""
        central = central_values(self.block, self.values)
        return [hyperprior_at(distribution, central)[0] for _, distribution in self.block.variables]

    def _adapt(self) -> Logs:
        """Sweeps over the axes until they agree on the integral, and returns that."""
        if self.dimensions == 1:
            return self._sweep(self.tolerance)[0]
        self._sweep(_ROUGH_TOLERANCE)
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
        """Adapts each axis's rule in turn, with the others' as they are. Returns the integral as each axis found it."""
        totals = []
        for axis, prior in enumerate(self.priors):
            is_bounded = prior.transform.support != IDENTITY
            result = integrate(
                partial(self._adapting_section, axis),
                self.starts[axis],
                reach=REMOTE if self.remote else reach_of(prior),
                limits=(-EXTREME, EXTREME) if self.remote and is_bounded else (-np.inf, np.inf),
                tolerance=tolerance,
                keep=True,
                columns=self._columns(axis),
                max_panels=_MAX_PANELS[self.dimensions],
            )
            self.rules[axis] = rule_from(result, tolerance, thin=self.dimensions > 1)
            totals.append(result.total)
        return totals

    def _columns(self, axis: int | None) -> int:
        """How many nodes the product of the other axes has."""
        return int(np.prod([rule.points.shape[1] for i, rule in enumerate(self.rules) if i != axis]))

    def _others(self, axis: int | None, rows: Array) -> tuple[dict[int, Array], Array]:
        """The product of the other axes' rules: each one's points, and the log weights, as (rows, columns)."""
        axes = [i for i in range(self.dimensions) if i != axis]
        indices = np.indices([self.rules[i].points.shape[1] for i in axes]).reshape(len(axes), self._columns(axis))
        if self.size == 1:
            rows = np.zeros((1, 1), np.intp)
        points, log_weights = {}, np.zeros((1, 1))
        for i, index in zip(axes, indices, strict=True):
            points[i] = self.rules[i].points[rows, index]
            log_weights = log_weights + self.rules[i].log_weights[rows, index]
        return points, log_weights

    def _log_prior(self, rows: Array, points: dict[int, Array]) -> tuple[Values, Logs]:
        """At these points of each axis: the values of all the symbols, and the density of the hyperpriors."""
        values = take(self.values, rows)
        logs = Logs(np.zeros(rows.shape))
        for axis, (symbol, distribution) in enumerate(self.block.variables):
            prior, index = self.priors[axis], rows
            if distribution.symbols & set(self.block.symbols):
                prior, index = hyperprior_at(distribution, values, rows.ndim)
            values[symbol] = value_at(prior, index, points[axis])
            logs += prior.transformed_log_density(index, points[axis])
        return values, logs

    def _times(self, log_prior: Logs, rest: Logs, values: Values) -> Logs:
        """The integrand, from the hyperpriors' density and what is given the hyperparameters."""
        return times_prior(log_prior, rest + log_weight(self.block, values))

    def _joint(self, rows: Array, points: dict[int, Array]) -> tuple[Values, Logs]:
        """At these points of each axis: the values of all the symbols, and the integrand."""
        values, logs = self._log_prior(rows, points)
        rest = self.conditional(values, rows) if self.conditional else Logs(np.zeros(1))
        return values, self._times(logs, rest, values)

    def _across(self, axis: int, rows: Array, v: Array) -> tuple[dict[int, Array], Array]:
        """Points v of one axis with each node of the others, as (panels, columns, nodes), and the others' weights."""
        others, log_weights = self._others(axis, rows)
        return {i: part[..., None] for i, part in others.items()} | {axis: v[:, None]}, log_weights[..., None]

    def _section(self, axis: int, rows: Array, v: Array) -> tuple[Values, Logs]:
        """The values along one axis, and the integrand there times the weight of each node of the others."""
        points, log_weights = self._across(axis, rows, v)
        values, logs = self._joint(rows[..., None], points)
        return values, logs + log_weights

    def _adapting_section(self, axis: int, rows: Array, v: Array) -> Logs:
        """What the axis's nodes are adapted to."""
        values, logs = self._section(axis, rows, v)
        shape = self.shape
        if shape is None:
            return logs
        # The conditional density at one point near its peak: if that is resolved along the panel, so is the rest.
        centre, width = (np.broadcast_to(part, logs.value.shape) for part in shape(values, rows[..., None]))
        distance = ((centre + width)[..., ORDER // 2, None] - centre) / width
        return Logs(logs.value, logs.error, np.exp(-0.5 * distance * distance))

    @cached_property
    def _product(self) -> tuple[Values, Array]:
        """At every node of the product rule: the values, and the log of integrand times weight."""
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
        is_light = np.cumsum(np.exp(np.take_along_axis(logs, order, 1)), 1) < self.tolerance / 50
        kept = order[:, is_light.sum(1).min() :]
        picked = dict(values)
        for symbol, value in values.items():
            if np.ndim(value):
                picked[symbol] = np.take_along_axis(np.broadcast_to(value, logs.shape), kept, 1).ravel()
        return picked, np.take_along_axis(logs, kept, 1)

    def marginal(self, symbol: sp.Symbol, scale: Scale) -> HyperparameterDensity:
        """The distribution of one hyperparameter under the normalised integrand, on that working scale."""
        axis = self.block.symbols.index(symbol)
        prior, distribution = self.priors[axis], self.block.variables[axis][1]
        transform = replace(prior.transform, scale=scale)
        if sp.Tuple(*distribution.support).has(*self.block.symbols):
            density = partial(self._density_with_moving_support, axis, scale)
            return HyperparameterDensity(
                density, SupportTransform.whole(scale), transform.outward(self.starts[axis]), NEAR
            )
        rule, start = self.rules[axis], self.starts[axis]
        middle = np.take_along_axis(rule.points, np.isfinite(rule.log_weights).sum(1, keepdims=True) // 2, 1)
        hints = start + NodeHints(middle, start.widths[:, :1])
        return HyperparameterDensity(partial(self._summed_density, axis), transform, hints, reach_of(prior))

    def _summed_density(self, axis: int, rows: Array, v: Array) -> Logs:
        """Along one axis, as a sum over the nodes of the others."""
        rows = np.broadcast_to(rows, (len(v), 1))

        def chunk(part: slice) -> Logs:
            _, section = self._section(axis, rows[part], v[part])
            return section.map(lambda logs: logs.swapaxes(1, 2)).total()

        step = max(1, _POINTS_AT_ONCE // (self._columns(axis) * v.shape[1]))
        return in_chunks(chunk, len(v), step) + -self.total.value[rows]

    def _density_with_moving_support(self, axis: int, scale: Scale, rows: Array, z: Array) -> Logs:
        """Its nodes move with another hyperparameter, so the others are integrated afresh at each of its values."""
        variables = self.block.variables
        symbol, distribution = variables[axis]
        others = Block(variables[:axis] + variables[axis + 1 :], self.block.weight)

        def given_others(values: Values, data_rows: Array) -> Logs:
            prior, index = hyperprior_at(distribution, values, data_rows.ndim)
            logs = prior.log_density(index, values[symbol])
            joint = logs + self.conditional(values, data_rows) if self.conditional else logs
            return Logs(np.where(np.isneginf(logs.value), -np.inf, joint.value), joint.error)

        logs = nested(others, take(self.values, rows) | {symbol: to_natural(scale, z)}, rows, given_others)
        result: Logs = logs + (evaluate(scale.log_slope, {V: z}) - self.total.value[rows])
        return result
