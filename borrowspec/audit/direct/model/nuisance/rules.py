"""The outermost integral: nodes in the nuisance parameters that follow their posterior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.panels import around, both_ways, nodes_of
from borrowspec.audit.direct.integration.solvers import scanned_peaks
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tables import Part, TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import tabulate, with_neighbours
from borrowspec.audit.direct.model.hyperparameters.grids import point_masses
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, PriorTerm

Columns = Mapping[sp.Symbol, Array]
"""A column of values for each variable, with a row for each node."""
LogEvidence = Callable[[Columns], Array]
"""The log density of the data at each node, as a column."""

_MOST_DIMENSIONS = 2
_LONGEST_PANEL, _MOST_CUTS = 3.0, 12
"""On a log or logit scale. Over a longer panel, an arm's posterior changes too much from one node to the next."""
_HOPELESS_PRIOR = -1e5
"""No data are looked at where the log of the prior density is lower."""
_PILOT = np.sinh(np.linspace(-3.6, 3.6, 19))
_PILOT_ROUNDS = 12
_RUNGS = np.array([1.4, 3, 5, 8, 13, 22, 40, 80])
"""Edges of the panels of a product rule, in sds of the posterior."""


@dataclass(frozen=True)
class _Case:
    """One term of each variable's prior. The continuous ones have a coordinate each."""

    terms: Mapping[sp.Symbol, PriorTerm]
    fixed: Values

    @property
    def continuous(self) -> list[sp.Symbol]:
        return [symbol for symbol, term in self.terms.items() if term.density]

    def at(self, coordinates: Sequence[Array]) -> tuple[Columns, Array]:
        """The values on the product of these coordinates, and the log prior density of the coordinates there."""
        columns = [axis.reshape(-1, 1) for axis in np.meshgrid(*coordinates, indexing="ij")]
        u = dict(zip(self.continuous, columns, strict=True))
        logs = np.zeros((int(np.prod([len(axis) for axis in coordinates])), 1))
        values = dict(self.fixed)
        for symbol, term in self.terms.items():
            logs = logs + np.maximum(term.log_weight(values), _HOPELESS_PRIOR / 10)
            if term.density:
                prior = term.density.given(values)
                logs = logs + prior.log_density_in(prior.span, u[symbol])
                values[symbol] = prior.span.safe_values(u[symbol])
            else:
                values[symbol] = value_of(term.distribution, values)
        return {symbol: values[symbol] + np.zeros(logs.shape) for symbol in self.terms}, cleaned(logs)

    def typical_priors(self) -> list[tuple[Span, Sequence[Peak]]]:
        """The span and the peaks of each continuous prior, with the earlier variables at their own peaks."""
        values, found = dict(self.fixed), []
        for symbol, term in self.terms.items():
            if term.density:
                prior = term.density.given(values)
                found.append((prior.span, prior.peaks))
                values[symbol] = prior.span.safe_values(np.float64(prior.peaks[0][0]))
            else:
                values[symbol] = value_of(term.distribution, values)
        return found


class _Panels:
    """The nodes of one case: a product of Gauss-Legendre panels."""

    def __init__(self, case: _Case, log_evidence: LogEvidence, effort: Effort) -> None:
        self.case, self._log_evidence, self.effort = case, log_evidence, effort
        self._priors = case.typical_priors()
        if len(self._priors) > _MOST_DIMENSIONS:
            raise Unchecked("it takes more nested integrals than the audit's grid can hold")
        if len(self._priors) == 1:
            self.edges, order = [self._halved_edges()], effort(12, 16)
        else:
            self.edges, order = self._product_edges(), effort(7, 9)
        rules = [nodes_of(edges, order) for edges in self.edges]
        self.shape = tuple(len(nodes) for nodes, _ in rules)
        self.columns, log_densities = case.at([nodes for nodes, _ in rules])
        log_weights = sum(np.meshgrid(*(np.log(weights) for _, weights in rules), indexing="ij"))
        self.log_priors = log_densities + np.reshape(log_weights, (-1, 1))

    def _log_joint(self, *coordinates: Array) -> Array:
        """Prior times evidence, with an axis for each coordinate."""
        columns, logs = self.case.at(coordinates)
        is_possible = logs[:, 0] > _HOPELESS_PRIOR
        if is_possible.any():
            logs[is_possible] += self._log_evidence(rows_of(columns, is_possible))
        logs[~is_possible] = -np.inf
        return cleaned(logs).reshape([len(axis) for axis in coordinates])

    def _halved_edges(self) -> Array:
        """In one dimension, the posterior is tabulated as any density is."""
        ((span, prior_peaks),) = self._priors

        def log_joint(u: Array) -> Array:
            return self._log_joint(u.ravel()).reshape(u.shape)

        def log_density(points: Points) -> Array:
            u = span.coordinate(points)
            return log_joint(u) - span.log_slope(u)

        scan = around(prior_peaks[0], np.sinh(np.linspace(-4, 4, 17)))
        if any(span.bounded):
            scan = np.union1d(scan, prior_peaks[0][0] + np.linspace(-24, 24, self.effort(48, 64)))
        peaks = scanned_peaks(log_joint, scan) or prior_peaks
        # The evidence is itself an integral, whose error the fine grid would take for roughness and halve without end.
        edges = tabulate(log_density, span, [*peaks, *prior_peaks[1:]], replace(self.effort, fine=False)).edges
        if not any(span.bounded):
            return edges
        logs = log_joint(edges)
        has_mass = np.maximum(logs[:-1], logs[1:]) > logs.max() - depth_of_nodes(self.effort)
        cuts = np.where(has_mass, np.clip(np.ceil(np.diff(edges) / _LONGEST_PANEL), 1, _MOST_CUTS), 1).astype(int)
        pieces = [np.linspace(*panel, count + 1) for panel, count in zip(pairwise(edges), cuts, strict=True)]
        return np.unique(np.concatenate(pieces))

    def _log_marginals(self, coordinates: Sequence[Array]) -> list[Array]:
        """Roughly the log mass around each of these places along each axis."""
        logs = self._log_joint(*coordinates)
        logs = logs + sum(np.meshgrid(*(np.log(np.gradient(axis)) for axis in coordinates), indexing="ij"))
        axes = range(logs.ndim)
        return [log_sum(logs, tuple(other for other in axes if other != axis)) - log_sum(logs) for axis in axes]

    def _posterior_peaks(self) -> list[Peak]:
        """The mean and the sd of each coordinate, from grids that close in on them."""
        peaks = []
        for span, (prior_peak, *_) in self._priors:
            centre, width = prior_peak
            peaks.append((centre, min(width, 1.0) if any(span.bounded) else width))
        for _ in range(_PILOT_ROUNDS):
            coordinates = [around(peak, _PILOT) for peak in peaks]
            before, peaks = peaks, []
            for u, logs in zip(coordinates, self._log_marginals(coordinates), strict=True):
                masses = np.exp(logs)
                mean = masses @ u
                # A peak between two places is no narrower, for all that this grid can tell, than a part of their gap.
                peaks.append((mean, np.sqrt(masses @ ((u - mean) ** 2 + (np.gradient(u) / 4) ** 2))))
            if np.all(np.abs(np.subtract(peaks, before)) < 0.2 * np.array(peaks)[:, 1:]):
                return peaks
        raise Unchecked("the audit's grid does not settle on the posterior of the nuisance parameters")

    def _product_edges(self) -> list[Array]:
        """In two dimensions, the panels grow outwards from the posterior's centre, as far as it has mass."""
        if not self._priors:
            return []
        ladders = [around(peak, both_ways(self.effort(1.15, 1.0) * _RUNGS)) for peak in self._posterior_peaks()]
        pairs = zip(ladders, self._log_marginals(ladders), strict=True)
        return [edges[with_neighbours(logs > -self.effort(30, 36))] for edges, logs in pairs]

    def marginal(self, symbol: sp.Symbol, log_masses: Array) -> Sequence[tuple[float, Part]]:
        """One variable's distribution, in parts with their log weights, from a column of log masses."""
        density = self.case.terms[symbol].density
        if not density:
            return point_masses(self.columns[symbol], log_masses)
        axis = self.case.continuous.index(symbol)
        span = self._priors[axis][0]
        moving = density.given({**self.case.fixed, **self.columns}).span
        if np.any(moving.lower != span.lower) or np.any(moving.upper != span.upper):
            raise Unchecked("its range moves with another nuisance parameter, which the audit's grid does not follow")
        others = tuple(other for other in range(len(self.shape)) if other != axis)
        table = TabulatedDensity(span, self.edges[axis], log_sum(log_masses.reshape(self.shape), others))
        return [(table.log_mass, table)]


def depth_of_nodes(effort: Effort) -> float:
    """How far below the highest the log mass of a node may lie, for it to count in an arm's posterior."""
    return effort(75, 90)


class NuisanceRule:
    """The nodes of every case, one after another: their `columns`, and their prior masses in `log_priors`."""

    def __init__(self, priors: Hyperpriors, fixed: Values, log_evidence: LogEvidence, effort: Effort) -> None:
        cases = [_Case(dict(zip(priors, terms, strict=True)), fixed) for terms in product(*priors.values())]
        self._panels = [_Panels(case, log_evidence, effort) for case in cases]
        self.columns = {symbol: np.concatenate([part.columns[symbol] for part in self._panels]) for symbol in priors}
        self.log_priors = np.concatenate([part.log_priors for part in self._panels])

    def marginal(self, symbol: sp.Symbol, log_masses: Array) -> Iterator[tuple[float, Part]]:
        """One variable's distribution, in parts with their log weights, from a column of log masses."""
        ends = np.cumsum([len(part.log_priors) for part in self._panels])
        for part, logs in zip(self._panels, np.split(log_masses, ends[:-1]), strict=True):
            yield from part.marginal(symbol, logs)


def rows_of(columns: Columns, rows: Array) -> Columns:
    return {symbol: column[rows] for symbol, column in columns.items()}


def count_of(columns: Columns) -> int:
    """How many nodes they hold."""
    return len(next(iter(columns.values())))
