"""Where nodes lie that serve all of a design's outcomes: those of the parameter, and those of the hyperparameters.

These are rules of thumb. Every answer is checked against a coarser table, so that a poor choice costs only time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from borrowspec.design.protocols.groups.outcomes import LikeGroups
from borrowspec.expressions.arrays import Array, Values, flattened, log_total, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.groups.nodes import Nodes
from borrowspec.inference.protocols.groups.structure import BlockCase, SharedBlock
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis, needed_densities

_PROBES = 33
_REACH_TOGETHER = 4.5
_PER_SD = 2.0
"""So many nodes in one sd of a normal density interpolate it to about eight digits."""
_FOR_SUMS = 0.55
"""The share of those that it takes only to integrate it."""
_SHARPEST = 30
"""A spike that no hyperparameter moves is resolved down to so small a part of the narrowest posterior's sd."""
_DEEPEST = 70.0
"""The log of how far a hyperprior's density has fallen at the ends of its axis."""
_ROUNDS, _PILOT_NODES, _OTHER_NODES = 3, 300, 15


@dataclass(frozen=True)
class Fineness:
    stretch: float
    """Of every step, from that which should give eight digits."""
    depth: float
    """The log of how far a density has fallen where the nodes end."""


def conditional(kind: LikeGroups, component: int, values: Values, size: int) -> Density:
    """A component's prior in these groups, given each of `size` values of the hyperparameters."""
    arm = kind.arm
    distribution = arm.reduced.components[component].distribution
    return arm.evaluator.density(distribution, arm.scale, {**arm.defined_constants, **values}, size)


def _shapes(kind: LikeGroups, component: int, nodes: Nodes) -> tuple[Array, Array]:
    """The centre and the width of a component's prior at each node."""
    hints = conditional(kind, component, flattened(nodes.values, nodes.shape), nodes.size).hints.sized(nodes.size)
    return hints.centre.reshape(nodes.shape), hints.width.reshape(nodes.shape)


def stretched(axis: Axis, stretch: float, ends: Sequence[float] | None = None) -> Axis:
    """With longer steps, over the same range or another."""
    low, high = axis.points[[0, -1]] if ends is None else ends
    return Axis.between(axis.centre, axis.width, axis.step * stretch, low, high)


class ParameterSpacing:
    """For some like groups: a lattice on the working scale that resolves their posteriors, however much they borrow."""

    def __init__(
        self, kind: LikeGroups, kinds: Sequence[LikeGroups], blocks: Sequence[tuple[SharedBlock, Sequence[BlockCase]]]
    ) -> None:
        self.kind = kind
        self.groups = sum(len(other.members) for other in kinds)
        self._focuses = [kind.across(analysis, _PROBES).focus for analysis in range(len(kind.sizes))]
        final = self._focuses[-1]
        self.narrowest = float(final.width.min())
        """The width of the narrowest of these groups' own likelihoods."""
        self.span = min(each.centre.min() for each in self._focuses), max(each.centre.max() for each in self._focuses)
        """From the lowest estimate to the highest."""
        information = sum(len(other.members) / other.across(-1, _PROBES).focus.width.min() ** 2 for other in kinds)
        gain = self.narrowest * np.sqrt(information)
        # All the groups together stray far less from the truths than one does.
        together = kind.across(-1, _PROBES, _REACH_TOGETHER / gain).focus
        pooled = NodeHints.one(together.centre, together.width / gain, len(together))
        self._priors = self._prior_centres(blocks)
        points, widths = [pooled.centre, final.centre], [pooled.width, final.width]
        for centre, spread in self._priors:
            # A prior that outweighs the data draws the posterior to itself, and a narrow one makes it narrower.
            sd = float(np.interp(centre, pooled.centre, pooled.width))
            points.append(np.array([centre]))
            widths.append(np.array([np.clip(spread, sd / _SHARPEST, max(sd, spread / 4))]))
        self.axis = Axis.fitted(np.concatenate(points), _PER_SD / np.concatenate(widths), *self.ends(18.0))

    def _prior_centres(self, blocks: Sequence[tuple[SharedBlock, Sequence[BlockCase]]]) -> list[tuple[float, float]]:
        """For each component that hyperparameters shape: where it lies, and how sharp a peak it can have there."""
        found = []
        for block, cases in blocks:
            for case in (case for case in cases if case.variables):
                nodes = Nodes(case, self.kind.arm.defined_constants)
                weights = np.exp(nodes.log_weights.value - nodes.log_weights.value.max()).ravel()
                for component in block.shapes:
                    centres, widths = (part.ravel() for part in _shapes(self.kind, component, nodes))
                    low, middle, high = _weighted_quantiles(centres, weights, [0.1, 0.5, 0.9])
                    least = _weighted_quantiles(widths, weights, [1e-4])[0]
                    found.append((float(middle), float(np.hypot((high - low) / 2.6, least))))
                    # A prior whose centre lies beyond a fixed bound is pressed against it.
                    bounds = conditional(
                        self.kind, component, flattened(nodes.values, nodes.shape), nodes.size
                    ).working_ends
                    found += [(float(np.sum(end)), 0.0) for end in bounds if np.size(end) == 1 and np.isfinite(end)]
        return found

    def ends(self, depth: float) -> tuple[float, float]:
        """Beyond these, every likelihood has vanished or has become level."""
        lows = [np.min(each.centre - depth * each.width) for each in self._focuses]
        highs = [np.max(each.centre + depth * each.width) for each in self._focuses]
        centres = [centre for centre, _ in self._priors]
        return float(min(lows + centres)), float(max(highs + centres))

    def at(self, fineness: Fineness) -> Axis:
        return stretched(self.axis, fineness.stretch, self.ends(fineness.depth))

    def steps(self, component: int, nodes: Nodes, index: int) -> Array:
        """How many nodes a component needs between each two along one axis of the hyperparameters, which comes last."""
        centres, widths = (np.moveaxis(part, index, -1) for part in _shapes(self.kind, component, nodes))
        centres = np.clip(centres, *self.ends(_DEEPEST))
        spacing = self.axis.spacing(centres)
        sharpness = spacing / np.hypot(spacing, widths / np.sqrt(self.groups) / _PER_SD)
        moved = np.diff(self.axis.place(centres)) * np.maximum(sharpness[..., 1:], sharpness[..., :-1])
        # Priors that are far wider than the data's whole range all say much the same.
        widths = 1 / np.hypot(1 / widths, 1 / (self.span[1] - self.span[0]))
        beside_own, beside_pooled = (
            np.diff(np.log(np.hypot(widths, sd))) for sd in (self.narrowest, self.narrowest / 3)
        )
        return np.asarray(np.sqrt(moved**2 + 2.5 * self.groups * beside_own**2 + 6 * beside_pooled**2))

    def log_predictives(self, component: int, nodes: Nodes) -> Array:
        """Roughly, of all these groups' data: if those are all low, if all are high, and if half are each."""
        centres, widths = _shapes(self.kind, component, nodes)
        focus = self.kind.across(-1, 2, reach=1).focus
        sds = [np.hypot(widths, focus.width[end]) for end in (0, -1)]
        low, high = (-0.5 * ((focus.centre[end] - centres) / sds[end]) ** 2 - np.log(sds[end]) for end in (0, -1))
        return np.asarray(len(self.kind.members) * np.nan_to_num([low, high, (low + high) / 2], nan=-np.inf))


def _weighted_quantiles(values: Array, weights: Array, probabilities: Sequence[float]) -> Array:
    order = np.argsort(values)
    return np.asarray(values[order][np.searchsorted(np.cumsum(weights[order]) / weights.sum(), probabilities)])


def _with_count(axis: Axis, count: int) -> Axis:
    return stretched(axis, len(axis) / count)


class CaseSpacing:
    """The lattices of one case of a block of hyperparameters."""

    def __init__(self, block: SharedBlock, case: BlockCase, parameters: Sequence[ParameterSpacing]) -> None:
        self.block, self.case, self.parameters = block, case, parameters
        self.constants = parameters[0].kind.arm.defined_constants
        self.axes = [replace(axis, first=-25, last=25) for axis in Nodes(case, self.constants).axes]
        for _ in range(_ROUNDS):
            for index in range(len(self.axes)):
                self.axes[index] = self._fitted(index)

    def _log_masses(self, nodes: Nodes) -> Array:
        """As (sorts, *nodes): multiples of the prior, and then of rough posteriors after a few sorts of data.

        Data that conflict with a hyperprior, or say far more than it does, lead to where it has next to no mass.
        """
        prior = np.where(np.isnan(nodes.log_weights.value), -np.inf, nodes.log_weights.value)
        sorts = [prior[None]]
        for component in self.block.shapes if self.axes else ():
            sorts.append(prior + sum(parameter.log_predictives(component, nodes) for parameter in self.parameters))
        return np.concatenate(sorts)

    def _steps(self, nodes: Nodes, index: int) -> Iterator[Array]:
        """What each component's shape and weight need between each two nodes along one axis, which comes last."""
        for parameter in self.parameters:
            yield from (parameter.steps(component, nodes, index) for component in self.block.shapes)
            values = {**parameter.kind.arm.defined_constants, **nodes.values}
            for formula in self.block.weights:
                weights = np.moveaxis(np.broadcast_to(evaluate(formula, values), nodes.shape), index, -1)
                # On this scale, a share of so many groups has the same sd everywhere.
                angles = 2 * np.arcsin(np.sqrt(np.clip(weights, 0, 1)))
                yield 1.5 * np.sqrt(parameter.groups + 2) * np.abs(np.diff(angles))

    def _fitted(self, index: int) -> Axis:
        """From what changes between the nodes of a fine lattice along this axis, and coarse ones along the others."""
        axes = [_with_count(axis, _PILOT_NODES if i == index else _OTHER_NODES) for i, axis in enumerate(self.axes)]
        nodes, v = Nodes(self.case, self.constants, axes), axes[index].points
        sorts = [np.moveaxis(logs, index, -1).reshape(-1, len(v)) for logs in self._log_masses(nodes)]
        sorts = [logs - log_total(logs.ravel()) for logs in sorts]
        logs = np.max(sorts, 0)
        matters = np.maximum(logs[:, 1:], logs[:, :-1]) > -_DEEPEST / 3
        steps = [np.nan_to_num(each.reshape(matters.shape)) * matters for each in self._steps(nodes, index)]
        by_prior, *by_posteriors = (_FOR_SUMS * needed_densities(axes[index], each, 18.0)[1:] for each in sorts)
        needed = np.max([np.hypot(np.max(steps, (0, 1)) / np.diff(v), by_prior), *by_posteriors], 0)
        kept = np.flatnonzero(log_total(logs.T) > -_DEEPEST)
        return Axis.fitted((v[1:] + v[:-1]) / 2, needed, v[max(kept[0] - 1, 0)], v[min(kept[-1] + 1, len(v) - 1)])

    def at(self, fineness: Fineness) -> tuple[Values, Array]:
        """The hyperparameters at each node that is kept, and its prior probability."""
        nodes = Nodes(self.case, self.constants, [stretched(axis, fineness.stretch) for axis in self.axes])
        logs = self._log_masses(nodes).reshape(-1, nodes.size)
        is_kept = (logs >= logs.max(1, keepdims=True) - fineness.depth).any(0)
        values = take(flattened(nodes.values, nodes.shape), np.flatnonzero(is_kept))
        return values, np.exp(logs[0, is_kept])
