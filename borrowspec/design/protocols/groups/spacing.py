"""Where nodes lie that serve all of a design's outcomes: those of the parameter, and those of the hyperparameters.

These are rules of thumb. Every answer is checked against a coarser table, so that a poor choice costs only time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from borrowspec.design.protocols.groups.outcomes import LikeGroups
from borrowspec.expressions.arrays import Array, Values, flattened, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.groups.nodes import Nodes
from borrowspec.inference.protocols.groups.structure import BlockCase, SharedBlock
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import Axis, needed_densities

_PROBES = 33
_PER_SD = 2.0
"""So many nodes in one sd of a normal density interpolate it to about eight digits."""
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
        pooled = NodeHints.one(final.centre, final.width / self.narrowest / np.sqrt(information), len(final))
        self._priors = self._prior_centres(blocks)
        points, widths = [pooled.centre], [pooled.width]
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

    def is_typical(self, component: int, nodes: Nodes) -> Array:
        """Whether each node's prior lies among the data, and is no wider than their likelihoods."""
        centres, widths = _shapes(self.kind, component, nodes)
        return np.asarray((self.span[0] < centres) & (centres < self.span[1]) & (widths < self.narrowest))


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

    def _fitted(self, index: int) -> Axis:
        """From what changes between the nodes of a fine lattice along this axis, and coarse ones along the others."""
        axes = [_with_count(axis, _PILOT_NODES if i == index else _OTHER_NODES) for i, axis in enumerate(self.axes)]
        nodes, v = Nodes(self.case, self.constants, axes), axes[index].points
        logs = np.moveaxis(nodes.log_weights.value, index, -1).reshape(-1, len(v))
        logs = np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)
        logs = logs - log_total(logs.ravel())
        steps = [np.zeros(logs[:, 1:].shape)]
        for parameter in self.parameters:
            steps += [parameter.steps(component, nodes, index) for component in self.block.shapes]
            for weight in self.block.weights:
                values = np.broadcast_to(
                    evaluate(weight, {**parameter.kind.arm.defined_constants, **nodes.values}), nodes.shape
                )
                angles = 2 * np.arcsin(np.sqrt(np.clip(np.moveaxis(values, index, -1), 0, 1)))
                steps.append(1.5 * np.sqrt(parameter.groups + 2) * np.abs(np.diff(angles)))
        matters = np.maximum(logs[:, 1:], logs[:, :-1]) > -_DEEPEST / 3
        by_data = np.max([np.nan_to_num(each.reshape(matters.shape)) * matters for each in steps], (0, 1)) / np.diff(v)
        by_prior = 0.6 * needed_densities(axes[index], logs, 18.0)
        kept = np.flatnonzero(log_total(logs.T) > -_DEEPEST)
        ends = v[max(kept[0] - 1, 0)], v[min(kept[-1] + 1, len(v) - 1)]
        return Axis.fitted((v[1:] + v[:-1]) / 2, np.hypot(by_data, by_prior[1:]), *ends)

    def at(self, fineness: Fineness) -> tuple[Values, Array]:
        """The hyperparameters at each node that is kept, and its prior probability."""
        nodes = Nodes(self.case, self.constants, [stretched(axis, fineness.stretch) for axis in self.axes])
        logs = np.nan_to_num(nodes.log_weights.value, nan=-np.inf, neginf=-np.inf)
        heights = logs - sum(np.log(axis.spacing(v)) for axis, v in zip(nodes.axes, nodes.points, strict=True))
        # Under a vague hyperprior, the data can take the posterior to where that has little density.
        tops = [heights.max()]
        for parameter in self.parameters if self.axes else ():
            typical = [heights[parameter.is_typical(component, nodes)] for component in self.block.shapes]
            tops += [max(each.max(), tops[0] - _DEEPEST / 4) for each in typical if each.size]
        is_kept = np.ravel(heights >= min(tops) - fineness.depth)
        values = flattened(nodes.values, nodes.shape)
        return {key: each[is_kept] if np.ndim(each) else each for key, each in values.items()}, np.exp(logs).ravel()[
            is_kept
        ]
