"""The nodes of one case of a block of hyperparameters: a product of lattices, and how it is adapted to a posterior."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, log_total, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Member
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.knots import narrow_points
from borrowspec.inference.hyperparameters.nested import central_values, hyperprior_at, value_at
from borrowspec.inference.protocols.groups.structure import BlockCase
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis, needed_densities, roughness
from borrowspec.quadrature.logs import Logs

ROUGHNESS = 3e-9
"""What each axis aims for. The errors of probabilities are several times smaller."""
_NEARLY_RESOLVED, _EXTRAPOLATED = 0.02, 3e-4
_LIGHTEST = {True: -32.0, False: -52.0}
"""The log mass of the last node that is kept, by whether that side has a bound. Without one, moments need more."""
_LIGHTEST_AT_FIRST = -150.0
"""The same while a peak may still lie unseen between the nodes."""
_USUAL_COUNT = 90
"""About what an axis needs for a posterior that is not normal, which its bends do not show."""
_ROW = np.zeros(1, np.intp)

Sightings = Callable[[int, tuple[int, ...]], Array]
"""From an axis and a node, to the nodes per unit of v along that line which let no group's likelihood slip through."""


def with_fixed(case: BlockCase, values: Values) -> dict[sp.Symbol, Any]:
    """The values, with those of the case's hyperparameters that have a single one."""
    known = dict(values)
    for symbol, value in case.fixed:
        known[symbol] = evaluate(value, known)
    return known


def _smooth_pieces(prior: Member, values: Values) -> list[tuple[Member, float]]:
    """A hyperprior cut at its corners and narrow peaks, with the probability of each piece."""
    if not prior.symbols <= values.keys() or (prior.family.smooth and prior.family.normalised):
        return [(prior, 1.0)]
    density, _ = hyperprior_at(prior, values)
    knots = np.unique(value_at(density, _ROW, narrow_points(density.transformed_hints)))
    if not len(knots):
        return [(prior, 1.0)]
    ends = [prior.support[0], *map(sp.Float, knots), prior.support[1]]
    masses = np.diff([0, *density.tail(np.zeros(len(knots), np.intp), knots).value, 1])
    return [(replace(prior, cut=cut), mass) for cut, mass in zip(pairwise(ends), masses, strict=True) if mass > 0]


def smooth_cases(case: BlockCase, values: Values) -> list[BlockCase]:
    """The same case as several, none of whose hyperpriors has a corner."""
    known = with_fixed(case, values)
    symbols = [symbol for symbol, _ in case.variables]
    cases = []
    for choice in product(*(_smooth_pieces(prior, known) for _, prior in case.variables)):
        variables = tuple(zip(symbols, (piece for piece, _ in choice), strict=True))
        masses = [mass for symbol, (_, mass) in zip(symbols, choice, strict=True) if not case.lacks_prior(symbol)]
        weight = case.weight if np.prod(masses) == 1 else case.weight * sp.Float(np.prod(masses))
        cases.append(replace(case, variables=variables, weight=weight))
    return cases


def _with_usual_count(axis: Axis) -> Axis:
    step = axis.step * len(axis) / _USUAL_COUNT
    return Axis.between(axis.centre, axis.width, step, *axis.points[[0, -1]]) if step < axis.step else axis


class Nodes:
    """Arrays over the nodes have one dimension for each continuous hyperparameter, or broadcast to that."""

    def __init__(
        self,
        case: BlockCase,
        constants: Values,
        axes: Sequence[Axis] | None = None,
        priors: Sequence[FamilyDensity] = (),
    ) -> None:
        """Without `axes`, a few nodes span the hyperpriors and far beyond. `priors` are given if at hand."""
        self.case, self.constants = case, constants
        self._known = with_fixed(case, constants)
        if not priors:
            central = central_values(Block(case.variables), self._known)
            priors = [hyperprior_at(prior, central)[0] for _, prior in case.variables]
        self.priors = priors
        """With any hyperparameter in them at a central value."""
        if axes is None:
            hints = [
                NodeHints.one(0.0, 1.0, 1) if symbol in case.relative else prior.transformed_hints
                for (symbol, _), prior in zip(case.variables, self.priors, strict=True)
            ]
            axes = [Axis(float(each.centre[0]), float(each.width[0]), 0.4, -14, 14) for each in hints]
        self.axes = tuple(axes)
        self.shape = tuple(map(len, self.axes))
        self.size = int(np.prod(self.shape))

    def _given(self, index: int, values: Values, point: Array) -> tuple[FamilyDensity, Array, Array, Any]:
        """At points of an axis: its hyperprior, the rows that address that, its variable v, and the slope of v."""
        symbol, member = self.case.variables[index]
        if member.symbols <= self._known.keys():
            return self.priors[index], np.zeros((1,) * point.ndim, np.intp), point, 1.0
        prior, rows = hyperprior_at(member, values, point.ndim)
        if symbol not in self.case.relative:
            return prior, rows, point, 1.0
        centre, width = pick(prior.transformed_hints.centre, rows), pick(prior.transformed_hints.width, rows)
        return prior, rows, centre + width * point, width

    def values_at(self, points: Sequence[Array]) -> dict[sp.Symbol, Any]:
        """Each of the block's hyperparameters, at these points of each axis, which broadcast."""
        values = dict(self._known)
        for index, ((symbol, _), v) in enumerate(zip(self.case.variables, points, strict=True)):
            values[symbol] = value_at(*self._given(index, values, v)[:3])
        return {symbol: values[symbol] for symbol, _ in (*self.case.fixed, *self.case.variables)}

    @cached_property
    def points(self) -> tuple[Array, ...]:
        return np.ix_(*(axis.points for axis in self.axes))

    @cached_property
    def values(self) -> dict[sp.Symbol, Any]:
        return self.values_at(self.points)

    @cached_property
    def log_weights(self) -> Logs:
        """The prior probability of each node, that of the case included."""
        values = {**self.constants, **self.values}
        logs = Logs(np.zeros(self.shape) + evaluate(log_of(self.case.weight), values))
        for index, (axis, point) in enumerate(zip(self.axes, self.points, strict=True)):
            if self.case.lacks_prior(self.case.variables[index][0]):
                continue
            prior, rows, v, slope = self._given(index, values, point)
            logs += prior.transformed_log_density(rows, v) + np.log(slope * axis.spacing(point))
        return logs

    @property
    def outer_axis(self) -> Axis | None:
        """That of a continuous outer hyperparameter."""
        return self.axes[0] if isinstance(self.case.outer_part, Member) else None

    def on(self, axes: Sequence[Axis]) -> "Nodes":
        return self if tuple(axes) == self.axes else Nodes(self.case, self.constants, axes, self.priors)

    def adapted(self, logs: Array, sightings: Sightings, is_cheap: bool) -> "Nodes":
        """Nodes that better resolve exp(logs), a sum of distributions over these ones; or itself, if it does.

        `is_cheap` says that some nodes too many cost less than one more round.
        """
        masses = np.exp(logs)
        lines = [np.moveaxis(logs, index, -1).reshape(-1, count) for index, count in enumerate(self.shape)]
        rough = [roughness(np.moveaxis(masses, index, -1)) for index in range(len(self.shape))]
        is_located = max(rough) < _NEARLY_RESOLVED * masses.sum()
        top = tuple(map(int, np.unravel_index(np.argmax(logs), self.shape)))
        axes = [
            self._adapted_axis(index, lines[index], rough[index], is_located, sightings(index, top))
            for index in range(len(self.axes))
        ]
        if is_located and is_cheap and len(axes) == 2:
            axes = [new if new == old else _with_usual_count(new) for new, old in zip(axes, self.axes, strict=True)]
        return self.on(axes)

    def _adapted_axis(self, index: int, logs: Array, rough: float, is_located: bool, sighted: Array) -> Axis:
        axis = self.axes[index]
        v, marginal = axis.points, log_total(logs.T)
        present = 1 / axis.spacing(v)
        lightest = np.array([_LIGHTEST[bounded] for bounded in self.priors[index].transform.support.bounded])
        too_short = marginal[[0, -1]] > lightest + 7
        if too_short.any():
            return axis.extended(*map(bool, too_short))
        if rough <= ROUGHNESS and np.all(sighted <= 1.3 * present):
            return axis
        if not is_located:
            lightest[:] = _LIGHTEST_AT_FIRST
        low, high = (
            np.flatnonzero((marginal > least) | (sighted > 0))[side]
            for side, least in zip((0, -1), lightest, strict=True)
        )
        low, high = max(low - 1, 0), min(high + 1, len(v) - 1)
        needed = needed_densities(axis, logs, 26.0 if is_located else 7.0)
        # A bend that is measured on far too few nodes says little about where its peak is.
        needed = np.minimum(np.maximum(needed, sighted), 8 * present)
        needed[np.argmax(marginal)] = max(needed[np.argmax(marginal)], present[np.argmax(marginal)] / 4)
        is_unexplained = np.max(needed / present) < 1.15
        if rough > ROUGHNESS and (
            rough < _EXTRAPOLATED or (is_unexplained and (is_located or rough > _NEARLY_RESOLVED))
        ):
            # Roughness falls about exponentially with the number of nodes.
            shorter = np.clip(np.log(rough / 2) / np.log(ROUGHNESS / 10), 0.45 if rough < _EXTRAPOLATED else 0.7, 0.85)
            return Axis.between(axis.centre, axis.width, float(axis.step * shorter), v[low], v[high])
        if is_located:
            # What earlier rounds found to be needed is not given up.
            needed = np.maximum(needed, np.where(marginal > -12, present, 0))
        return Axis.fitted(v, needed, v[low], v[high])


def with_common_outer_axes(present: Sequence[Nodes], adapted: Sequence[Nodes]) -> dict[Nodes, Nodes]:
    """For each of `adapted`, the nodes to use. Blocks that involve the outer hyperparameter must agree on its axis."""
    asked: dict[Hashable, list[tuple[Axis, bool]]] = {}
    for before, nodes in zip(present, adapted, strict=True):
        if axis := nodes.outer_axis:
            asked.setdefault(nodes.case.outer_part, []).append((axis, axis != before.outer_axis))
    common = {}
    for part, listed in asked.items():
        finest, is_new = max(listed, key=lambda each: (each[1], len(each[0])))
        low, high = min(axis.points[0] for axis, _ in listed), max(axis.points[-1] for axis, _ in listed)
        common[part] = Axis.between(finest.centre, finest.width, finest.step, low, high) if is_new else finest
    return {
        nodes: nodes.on([common[nodes.case.outer_part], *nodes.axes[1:]]) if nodes.outer_axis else nodes
        for nodes in adapted
    }


def outer_places(blocks: Sequence[Sequence[Nodes]]) -> list[Array | None]:
    """From each block's cases to the `places` of `combine_within`."""
    numbers: dict[Hashable, int] = {}

    def places(nodes: Nodes) -> Array:
        count = len(nodes.outer_axis or [0])
        own = [numbers.setdefault((nodes.case.outer_part, i), len(numbers)) for i in range(count)]
        return np.repeat(own, nodes.size // count)

    return [None if cases[0].case.outer is None else np.concatenate(list(map(places, cases))) for cases in blocks]
