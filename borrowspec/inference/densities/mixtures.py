"""Mixtures: of a few densities of any kind, and of one kind at the many nodes of an integral."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat, folded, log_total, pick, stretched
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph import mixture as formulas
from borrowspec.inference.densities.density import Continuous, Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.likelihoods.conjugate import MEAN
from borrowspec.quadrature.adaptive import NEAR, Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import Logs, in_chunks, stacked
from borrowspec.quadrature.roots import RowFunction
from borrowspec.quadrature.tails import DivergenceCheck, PointFunction
from borrowspec.quadrature.transforms import SupportTransform

_MANY = 1500
"""With more nodes than this, one table of the density is quicker than summing their distribution functions."""
_FEW_INTEGRALS = 500
"""So few cost little but the integrator's own steps, so a mixture's parts go through those together."""
_MOST_HINTED = 40
"""So many components of a mixture are named to the integrator one by one."""


def mixture_moments(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The mixture's mean and variance, from arrays (rows, components)."""
    # A component without weight is absent, even if it has no moments.
    values = {
        formulas.WEIGHT: weights,
        formulas.COMPONENT_MEAN: np.where(weights > 0, means, 0),
        formulas.COMPONENT_VARIANCE: np.where(weights > 0, variances, 0),
    }
    mean = values[MEAN] = evaluate(formulas.MIXTURE_MEAN, values)
    return mean[:, 0], evaluate(formulas.MIXTURE_VARIANCE, values)[:, 0]


def _tail(weights: Array, tails: Array) -> Array:
    """The mixture's tail, from arrays with the components along their last axis."""
    return np.asarray(
        np.minimum(evaluate(formulas.MIXTURE_TAIL, {formulas.WEIGHT: weights, formulas.TAIL: tails})[..., 0], 1)
    )


def overall(weights: Array, centres: Array, widths: Array) -> NodeHints:
    """One centre and width for the bulk, which a few very wide components must not swamp."""
    centre = folded(np.add, weights * centres)[:, 0]
    narrowest = folded(np.minimum, np.where(weights > 1e-3 * folded(np.maximum, weights), widths, np.inf))
    width = folded(np.add, weights * np.hypot(np.minimum(widths, 10 * narrowest), centres - centre[:, None]))[:, 0]
    return NodeHints.one(centre, width, len(centre))


class MixtureDensity(Density):
    """A mixture of a few densities of any kind. `log_weights` are (rows, parts), and are normalised here."""

    def __init__(self, parts: Sequence[Density], log_weights: Array) -> None:
        self.parts = parts
        self.log_weights = log_weights - log_total(log_weights, keepdims=True)
        self.weights = np.exp(self.log_weights)
        self.scale, self.size = parts[0].scale, len(log_weights)

    def log_density(self, rows: Array, z: Array) -> Logs:
        terms: Logs = stacked([part.log_density(rows, z) for part in self.parts]) + pick(self.log_weights, rows)
        return terms.total()

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        tails = [part.tail(rows, z, upper) for part in self.parts]
        values = np.stack(np.broadcast_arrays(*(tail.value for tail in tails)), -1)
        return Probability(_tail(pick(self.weights, rows), values), reduce(np.maximum, (tail.error for tail in tails)))

    def tail_in_steps(self, rows: Array, upper: bool, negligible: Array) -> RowFunction:
        parts = [part.tail_in_steps(rows, upper, negligible) for part in self.parts]
        weights = np.broadcast_to(pick(self.weights, rows), (len(rows), len(parts)))
        is_light = weights < negligible[:, None] / len(parts)

        def tail(index: Array, z: Array) -> Array:
            values = np.zeros((len(index), len(parts)))
            for k, part in enumerate(parts):
                counted = np.flatnonzero(~is_light[index, k])
                if len(counted):
                    values[counted, k] = part(index[counted], z[counted])
            return _tail(weights[index], values)

        return tail

    def expect_at(
        self,
        rows: Array,
        function: Integrand,
        focus: NodeHints | None = None,
        *,
        concave: bool = False,
        reach: float = NEAR,
    ) -> Logs:
        count = len(self.parts)
        if len(rows) * count > _FEW_INTEGRALS or self._members is None:
            parts = stacked(
                [part.expect_at(rows, function, focus, concave=concave, reach=reach) for part in self.parts]
            )
        else:
            members = (flat(self.batch_rows(rows), rows.shape)[:, None] * count + np.arange(count)).ravel()
            owner = np.repeat(np.arange(len(rows)), count)
            focus = None if focus is None else focus.sized(len(rows))[owner]
            parts = self._members.expect_at(
                members, lambda index, z: function(owner[index], z), focus, concave=concave, reach=reach
            ).reshape((len(rows), count))
        return self._total(parts, rows, strict=reach > NEAR)

    @cached_property
    def _members(self) -> FamilyDensity | None:
        """Whole members of one family as one batch, with a row for each row and part. None for any other parts."""
        members = [part for part in self.parts if type(part) is FamilyDensity]
        if len(members) < len(self.parts) or len({part.family for part in members}) > 1:
            return None
        family = members[0].family
        if family.centre is None or any(part.truncated or not part.transform.is_whole for part in members):
            return None
        parameters = [
            np.stack([flat(part.parameters[symbol], (self.size,)) for part in members], 1).ravel()
            for symbol in family.parameters
        ]
        return FamilyDensity.member(family, self.scale, self.size * len(members), *parameters)

    def _total(self, parts: Logs, rows: Array, strict: bool) -> Logs:
        """The weighted sum of integrals (rows, parts). With `strict`, it diverges if any does, however light."""
        log_weights = pick(self.log_weights, rows)
        total: Logs = (parts + log_weights).total()
        if not strict:
            return total
        failed = (np.broadcast_to(parts.error, parts.value.shape) > 1e-6) & (log_weights > -np.inf)
        return Logs(total.value, np.where(failed.any(1), np.inf, total.error), total.factor)

    @cached_property
    def hints(self) -> NodeHints:
        each = [part.hints.sized(self.size) for part in self.parts]
        centres = np.stack([hints.centre for hints in each], 1)
        widths = np.stack([hints.width for hints in each], 1)
        # An atom at an end of the range lies infinitely far out, and says nothing of where the rest is.
        inner = self.weights * np.stack(
            [flat(np.isfinite(part.atoms[0]).all(1), (self.size,)) for part in self.parts], 1
        )
        inner = np.where(folded(np.add, inner) > 0, inner, self.weights)
        return sum(each[:_MOST_HINTED], overall(inner / folded(np.add, inner), centres, widths))

    @property
    def error(self) -> float:
        return max(part.error for part in self.parts)

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        positions, masses = [], []
        for k, part in enumerate(self.parts):
            position, mass = part.atoms
            positions.append(np.broadcast_to(position, (self.size, position.shape[1])))
            masses.append(mass * self.weights[:, [k]])
        return np.hstack(positions), np.hstack(masses)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        return self._pooled([part.moments for part in self.parts])

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
    ) -> tuple[Array, Array]:
        return self._pooled([part.moments_of(function, bounded, variance, log_size) for part in self.parts])

    def log_mgf(self, rate: float) -> Logs:
        return self._total(stacked([part.log_mgf(rate) for part in self.parts]), self.rows, strict=True)

    def _pooled(self, each: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
        means = np.stack([flat(mean, (self.size,)) for mean, _ in each], 1)
        variances = np.stack([flat(variance, (self.size,)) for _, variance in each], 1)
        return mixture_moments(self.weights, means, variances)


def mix(parts: Sequence[Density], log_weights: Sequence[Any], size: int) -> Density:
    """The mixture of the parts that have any weight."""
    logs = np.stack([stretched(log, (size,)) for log in log_weights], 1)
    present: list[int] = np.flatnonzero(~np.isneginf(logs).all(0)).tolist()
    if len(present) == 1 and parts[present[0]].size == size:
        return parts[present[0]]
    return MixtureDensity([parts[k] for k in present], logs[:, present])


def components(density: Density) -> list[tuple[Array, Density]]:
    """Each row's log weight, and the density, for every part that is not itself a `MixtureDensity`."""
    if not isinstance(density, MixtureDensity):
        return [(np.zeros(density.size), density)]
    return [
        (density.log_weights[:, k] + inner, component)
        for k, part in enumerate(density.parts)
        for inner, component in components(part)
    ]


class NodeMixture(Continuous):
    """An integral over hyperparameters, as a sum over its nodes. `kernels` has a row for each row and node.

    `pruned` nodes are in order of weight, with still lighter ones left out. Those may hold the far tails, so
    `check` looks for a divergence there.
    """

    def __init__(
        self,
        kernels: FamilyDensity,
        log_weights: Array,
        error: float,
        pruned: bool = True,
        check: DivergenceCheck | None = None,
    ) -> None:
        self.kernels, self.scale = kernels, kernels.scale
        self.log_weights, self.weights = log_weights, np.exp(log_weights)
        self.size, self.count = log_weights.shape
        self.pruned, self._check, self._error = pruned, check, error
        self.moving = bool(np.ndim(kernels.transform.lower) or np.ndim(kernels.transform.upper))
        """Whether the support differs from node to node."""
        self.transform = SupportTransform.whole(self.scale) if self.moving else kernels.transform

    def over_nodes(self, rows: Array, points: Array, combine: Callable[[Array, Array, Array], Logs]) -> Logs:
        """Calls combine(rows, the kernels' rows, points) a few points at a time, with the nodes on a last axis."""
        shape = np.broadcast_shapes(rows.shape, np.shape(points))
        rows, points = flat(rows, shape), flat(points, shape)

        def chunk(part: slice) -> Logs:
            chosen = self.batch_rows(rows[part])
            return combine(chosen, chosen[:, None] * self.count + np.arange(self.count), points[part, None])

        return in_chunks(chunk, len(points), max(1, 100_000 // self.count)).reshape(shape)

    def _sum(self, nodes: slice, rows: Array, v: Array) -> Logs:
        """The log of the weighted sum of these nodes' densities."""
        evaluator = self.kernels.log_density if self.moving else self.kernels.transformed_log_density

        def total(mixture_rows: Array, index: Array, points: Array) -> Logs:
            terms: Logs = evaluator(index[:, nodes], points) + self.log_weights[mixture_rows, nodes]
            return terms.total()

        return self.over_nodes(rows, v, total)

    @cached_property
    def _sums(self) -> list[Integrand]:
        """Over the bulk of the nodes, and over the lightest, which lie next to those that were left out."""
        light = int((np.cumsum(self.weights, 1) < 1e-10).sum(1).min()) if self.pruned else 0
        parts = [slice(light, None), slice(light)] if light else [slice(None)]
        sums: list[Integrand] = [partial(self._sum, part) for part in parts]
        if self.count <= _MANY or self.size > 1:
            return sums
        centre, width = self.transformed_hints.centre, self.transformed_hints.width
        bulk, *fringe = sums
        # The lightest nodes only give an error estimate, so any accuracy will do for them.
        rough = [Extrapolant(total, centre, width, slack=lambda _, v: Logs(np.zeros(v.shape))) for total in fringe]
        return [Extrapolant(bulk, centre, width), *rough]

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        """Where the lightest nodes carry the density, it cannot be trusted, and their share is its error."""
        bulk, *fringe = (total(self.batch_rows(rows), v) for total in self._sums)
        if not fringe:
            return bulk
        total = np.logaddexp(bulk.value, fringe[0].value)
        return Logs(total, bulk.error + np.nan_to_num(np.exp(fringe[0].value - total)))

    def hides_divergence(self, log_size: PointFunction, log_mean: float) -> bool:
        return self._check is not None and self._check(log_size, log_mean)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        each = self.kernels.hints if self.moving else self.kernels.transformed_hints
        return overall(self.weights, *(part.reshape(self.weights.shape) for part in (each.centre, each.width)))

    @cached_property
    def _tabulated(self) -> bool:
        """Whether its probabilities come from a table of its density, and not from its nodes'."""
        try:
            return self.count > _MANY and self.size == 1 and bool(self.table)
        except AccuracyError:
            return False

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        if self._tabulated:
            return super().tail(rows, z, upper)

        def summed(mixture_rows: Array, nodes: Array, points: Array) -> Logs:
            return Logs(_tail(self.weights[mixture_rows], self.kernels.tail(nodes, points, upper).value))

        return Probability(self.over_nodes(rows, z, summed).value, self.error)

    @property
    def error(self) -> float:
        return self._error

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if self.kernels.family.mean is None or self.kernels.truncated:
            return super().moments
        return mixture_moments(self.weights, *(moment.reshape(self.weights.shape) for moment in self.kernels.moments))
