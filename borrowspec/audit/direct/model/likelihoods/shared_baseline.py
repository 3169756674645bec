"""A piecewise constant baseline whose intervals share hyperparameters, and are independent only given those."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import log_sum, shape_of
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.hyperparameters.grids import GridPlan, HyperparameterGrid
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm, in_turn
from borrowspec.audit.direct.model.likelihoods.hazards import DirectInterval, of_effect
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.terms import Hyperpriors

_NEAR = 8
"""Within this distance of the data's log hazard, the panels are short enough for the likelihood."""
_LONGEST_PANEL = 1.0
_SLIGHTEST_NODE = 1e-30


def _edges(prior: MarginalTerm, interval: DirectInterval) -> Array:
    """Those of the term's own table, which follow its prior, with more where the likelihood may lie."""
    span, edges = prior.span, prior.interpolated.table.edges
    ((centre, width),) = interval.of_hazard(interval.log_exposures_at(np.zeros(()))).peaks
    length = interval.effort(2.5, 2.0) * min(width, *(narrow for _, narrow in prior.peaks), _LONGEST_PANEL / 2)
    length = max(length, _NEAR / 100)
    near = span.coordinate(Points(np.exp(centre + np.arange(-_NEAR, _NEAR, length))))
    return np.union1d(edges, near[(near > edges[0]) & (near < edges[-1])])


def _nodes_of_term(
    prior: MarginalTerm, interval: DirectInterval, grid: HyperparameterGrid
) -> list[tuple[Points, Array]]:
    """Values of the hazard, with their log prior masses: a row for each node of the shared hyperparameters."""
    term, shape = prior.term, (*shape_of(grid.values)[:-1], 1)
    weight = prior.weight or prior
    if set(weight.grid.symbols).isdisjoint(grid.symbols):
        log_weight = prior.log_weight
    else:
        log_weight = weight.term.log_weight(grid.values)
    log_weights = np.broadcast_to(log_weight, shape).reshape(-1, 1)
    if not term.density:
        if not term.shaped_by.isdisjoint(grid.symbols):
            raise Unchecked("the audit has no second route for a single value that moves with a nuisance parameter")
        return [(part.points, log_weights + log) for log, part in prior.parts if isinstance(part, PointMass)]
    u, weights = nodes_of(_edges(prior, interval), interval.effort(8, 10))
    points = prior.span.at(u)
    if term.shaped_by.isdisjoint(grid.symbols):
        logs = prior.interpolated.log_density(points)
    else:
        density, cost = term.density.given(grid.values), len(log_weights) * term.density.cost
        logs = np.concatenate([part for _, part in in_turn(density, cost, points, interval.effort)], -1)
        logs = np.broadcast_to(logs, (*shape[:-1], len(u))).reshape(-1, len(u))
    return [(points, log_weights + logs + prior.span.log_slope(u) + np.log(weights))]


class SharedBaseline:
    """Each interval's hazard has the same nodes at every node of the hyperparameters, so its integral is a product."""

    def __init__(self, intervals: Sequence[DirectInterval], priors: Hyperpriors) -> None:
        self._intervals = [interval for interval in intervals if not interval.is_empty]
        self._effort = intervals[0].effort
        self._grid = HyperparameterGrid(list(priors), priors, intervals[0].prior[0].fixed, self._effort, GridPlan())

    @cached_property
    def _nodes(self) -> list[list[tuple[Points, Array]]]:
        """For each interval, and each part of its prior."""
        return [
            [nodes for prior in interval.prior for nodes in _nodes_of_term(prior, interval, self._grid)]
            for interval in self._intervals
        ]

    def _log_joint(self, effects: Array) -> Array:
        """Hyperprior times likelihood: a row for each node of the hyperparameters, and a column for each effect."""
        total = self._grid.log_masses.reshape(-1, 1) + np.zeros(len(effects))
        for interval, parts in zip(self._intervals, self._nodes, strict=True):
            likelihood = interval.of_hazard(interval.log_exposures_at(effects)[:, None])
            logs = [_log_product(masses, likelihood.log_likelihood(hazards).T) for hazards, masses in parts]
            self._effort.spend(sum(masses.size for _, masses in parts))
            total = total + np.logaddexp.reduce(logs) + interval.data[interval.graph.groups[0].outcome] * effects
        return total

    @cached_property
    def likelihood(self) -> ArmLikelihood:
        """Of the log hazard ratio."""
        return of_effect(lambda effects: log_sum(self._log_joint(effects), 0))

    def hyperparameter(self, effect: TabulatedMixture, symbol: sp.Symbol) -> TabulatedMixture:
        """The posterior of a shared hyperparameter, from that of the log hazard ratio."""
        if self._grid.tabulating(symbol) is not self._grid:
            raise Unchecked("its prior moves with another hyperparameter, which the audit's grid does not follow")
        effects, masses = effect.nodes(_SLIGHTEST_NODE)
        logs = self._log_joint(effects)
        log_masses = log_sum(logs - log_sum(logs, 0) + np.log(masses), 1)
        return TabulatedMixture(self._grid.marginal(symbol, log_masses.reshape(self._grid.log_masses.shape)))


def _log_product(first: Array, second: Array) -> Array:
    """The log of the product of two matrices, from their logs."""
    rows, columns = np.nan_to_num(first.max(1, keepdims=True)), np.nan_to_num(second.max(0))
    return rows + columns + np.log(np.exp(first - rows) @ np.exp(second - columns))
