"""A prior times a likelihood, term by term."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import PointFunction, Values, log_sum, shape_of, value_of
from borrowspec.audit.direct.integration.neighbours import DEEPER, SharedPanels, neighbourhood_of
from borrowspec.audit.direct.integration.panels import INTEGRAL_COST, log_integrals, nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import by_mpmath, tabulate
from borrowspec.audit.direct.model.hyperparameters.grids import HyperparameterGrid, point_masses
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm, in_turn
from borrowspec.audit.direct.model.likelihoods.observations import NO_DATA, ArmLikelihood
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenDensity
from borrowspec.audit.direct.model.priors.terms import LOG_ZERO, PriorTerm
from borrowspec.audit.direct.model.priors.truncation import CHUNK, in_chunks

_MISSING_MASS = 1e-6
_REMOTE = 1e7
"""A table that goes this far on a log or logit scale has been cut short by its reach."""


class TermPosterior(Protocol):
    """One term of a prior after the data. `parts` hold prior times likelihood, each with the log of its mass."""

    parts: list[tuple[float, Part]]
    log_predictive: float

    def hyperparameter(self, symbol: sp.Symbol) -> Iterator[tuple[float, Part]]:
        """Its posterior within this term, in parts with their log weights before normalising."""


class UpdatedTerm:
    """A `TermPosterior` under one likelihood."""

    def __init__(self, prior: MarginalTerm, likelihood: ArmLikelihood, scale: Span, exact: bool) -> None:
        """With `exact`, a single integral is left to mpmath."""
        prior.effort.spend()
        self.prior, self.likelihood, self.scale = prior, likelihood, scale
        self.parts: list[tuple[float, Part]] = []
        self._log_joints: dict[HyperparameterGrid, Array] = {}
        if not prior.term.density:
            values = value_of(prior.term.distribution, prior.grid.values)
            self.parts.extend(point_masses(values, self._log_joint(prior.term, prior.grid)))
        elif prior.span.lower < prior.span.upper:
            table = self._table(exact)
            self.parts = [(table.log_mass, table)]
        self.log_predictive = float(np.logaddexp.reduce([log for log, _ in self.parts])) if self.parts else LOG_ZERO

    @property
    def _log_prior(self) -> PointFunction:
        return self.prior.remembered_log_density if self.prior.is_costly else self.prior.log_density

    def _log_density(self, points: Points) -> Array:
        return self._log_prior(points) + self.likelihood.log_likelihood(points)

    def _with_remote_mass(self, table: TabulatedDensity) -> TabulatedDensity:
        """The table, with one more panel at each end beyond which the posterior still has mass.

        A vague prior on a normal's precision spreads it over logits that no grid reaches, and data without events do
        not rule those out. What the prior's table lacks of one lies there, in equal parts on the two sides.
        """
        prior, ends = self.prior, table.edges[[0, -1]]
        is_symmetric = prior.density.link or prior.density.normal_on
        is_cut_short = any(table.span.bounded) and max(-ends[0], ends[1]) > _REMOTE
        if not (is_symmetric and is_cut_short and self.likelihood.log_likelihood is not NO_DATA.log_likelihood):
            return table
        within = tabulate(prior.remembered_log_density, prior.span, prior.peaks, prior.effort)
        # By Chebyshev's inequality no more can lie there, and any further lack is the table's own error.
        log_chances = 2 * np.minimum(np.log(prior.on_grid.peaks[0][1] / _REMOTE), 0)
        most = np.exp(log_sum(prior.log_shares(prior.term, prior.grid) + log_chances))
        log_beyond = np.log(np.clip(-np.expm1(within.log_mass), 0, most) / 2)
        edges, rows = list(table.edges), list(table.log_masses.reshape(-1, table.order))
        log_shares = np.log(nodes_of(np.array([0.0, 1.0]), table.order)[1])
        lower, upper = log_beyond + self.likelihood.log_likelihood(table.span.at(ends))
        if ends[0] < -_REMOTE:
            edges, rows = [2 * ends[0], *edges], [lower + log_shares, *rows]
        if ends[1] > _REMOTE:
            edges, rows = [*edges, 2 * ends[1]], [*rows, upper + log_shares]
        return TabulatedDensity(table.span, np.array(edges), np.array(rows))

    def _on_own_panels(self, deeper: float = 0.0) -> TabulatedDensity:
        prior, span = self.prior, self.prior.span
        peaks = [span.carried(peak, self.scale) for peak in self.likelihood.peaks]
        if prior.is_costly:
            return tabulate(self._log_density, span, prior.peaks, prior.effort, peaks, deeper)
        return tabulate(self._log_density, span, prior.peaks + peaks, prior.effort, deeper=deeper)

    def _on_shared_panels(self) -> TabulatedDensity:
        shared, neighbourhood = self.prior.shared_panels, neighbourhood_of(self.likelihood.peaks[0])
        if neighbourhood in shared:
            return shared[neighbourhood].table(self.likelihood.log_likelihood) or self._on_own_panels()
        table = self._on_own_panels(DEEPER)
        shared[neighbourhood] = SharedPanels(table, self._log_prior, self.prior.effort)
        return table

    def _table(self, exact: bool) -> TabulatedDensity:
        prior, span = self.prior, self.prior.span
        table = self._on_shared_panels() if self.likelihood.has_neighbours else self._on_own_panels()
        if not prior.is_costly or any(span.bounded):
            table.log_density = self._log_density
        table = self._with_remote_mass(table)
        table.remote = prior.remote, self.likelihood.log_likelihood
        if self.likelihood is NO_DATA:
            table.raw_moment = prior.on_grid.raw_moment
        is_single_integral = not (prior.density.holds_integral or self.likelihood.holds_integral or prior.grid.symbols)
        if exact and prior.effort.fine and is_single_integral:
            return by_mpmath(table, self._log_density)
        return table

    def _on_table(self, density: ConditionalDensity, values: Values) -> Array:
        """The log predictive at each node of the hyperparameters, as a sum over the posterior's table."""
        table = self.parts[0][1]
        assert isinstance(table, TabulatedDensity)
        rest = self.likelihood.log_likelihood(table.points) + table.span.log_slope(table.u) + np.log(table.weights)
        cost = density.cost * int(np.prod(shape_of(values)))
        total = -np.inf
        for part, logs in in_turn(density.given(values), cost, table.points, self.prior.effort):
            total = np.logaddexp(total, log_sum(logs + rest[part], -1, keepdims=True))
        return total

    def _log_product(self, density: GivenDensity, u: Array) -> Array:
        return density.log_density_in(density.span, u) + self.likelihood.log_likelihood(density.span.at(u))

    def _one_by_one(self, density: ConditionalDensity, values: Values) -> Array:
        """The same, with an integral of its own at each node, for densities too narrow or rough for that table."""
        effort, logs = self.prior.effort, []
        for chunk in in_chunks(values, INTEGRAL_COST * density.cost):
            effort.spend(2 * CHUNK)
            given, rows = density.given(chunk), np.zeros(shape_of(chunk))
            peaks = [*given.peaks, *(given.span.carried(peak, self.scale) for peak in self.likelihood.peaks)]
            peaks = [(rows + centre, width) for centre, width in peaks]
            logs.append(log_integrals(partial(self._log_product, given), given.span, peaks, effort))
        return np.concatenate(logs).reshape(shape_of(values))

    def _log_joint(self, term: PriorTerm, grid: HyperparameterGrid) -> Array:
        """Prior times predictive at each node of a grid, for the term or for what the inner integrals leave of it."""
        if grid not in self._log_joints:
            values = {symbol: value_of(symbol, grid.values) for symbol in term.shaped_by}
            if not term.density:
                logs = self.likelihood.log_likelihood(Points(np.asarray(value_of(term.distribution, values))))
            elif term is self.prior.nesting.term:
                logs = self._on_table(term.density, values)
            else:
                logs = self._one_by_one(term.density, values)
            self._log_joints[grid] = self.prior.log_shares(term, grid) + logs
        return self._log_joints[grid]

    def hyperparameter(self, symbol: sp.Symbol) -> Iterator[tuple[float, Part]]:
        """Its posterior within this term, in parts with their log weights before normalising."""
        prior = self.prior
        if prior.weight and prior.weight.uses(symbol):
            grid = prior.weight.grid.tabulating(symbol)
            log_joint = prior.weight.log_shares(prior.weight.term, grid) + self.log_predictive
        elif prior.term.density and symbol in prior.nesting.grid.symbols:
            grid = prior.nesting.grid.tabulating(symbol)
            log_joint = self._log_joint(prior.nesting.term, grid)
        else:
            grid = prior.grid.tabulating(symbol, self.likelihood.peaks)
            log_joint = self._log_joint(prior.term, grid)
        return ((prior.log_weight + log, part) for log, part in grid.marginal(symbol, log_joint))


def updated(prior: MarginalTerm, likelihood: ArmLikelihood, scale: Span, exact: bool) -> UpdatedTerm:
    """Conflict draws the hyperparameters beyond the usual grid, where both grids would miss them alike."""
    update = UpdatedTerm(prior, likelihood, scale, exact)
    if not (prior.grid.dimensions and likelihood.peaks and update.parts):
        return update
    centres = np.array([centre for centre, _ in likelihood.peaks], float)
    highest = float(np.max(likelihood.log_likelihood(scale.at(centres))))
    wider = prior.allowing(highest - update.log_predictive)
    return update if wider is prior else UpdatedTerm(wider, likelihood, scale, exact)


class DirectPosterior:
    """The terms of a prior times a likelihood. With NO_DATA, it is the prior.

    Its methods take `members`, the positions of some of the terms, such as those of one component.
    """

    def __init__(
        self, priors: Sequence[MarginalTerm], likelihood: ArmLikelihood, scale: Span, exact: bool = False
    ) -> None:
        """Raises Absent for an improper prior without data, which is no distribution."""
        self.has_proper_prior = all(prior.on_grid.is_proper for prior in priors if prior.term.density)
        self.has_data = likelihood.log_likelihood is not NO_DATA.log_likelihood
        if not (self.has_data or self.has_proper_prior):
            raise Absent
        self.likelihood = likelihood
        updates = [updated(prior, likelihood, scale, exact) for prior in priors]
        self.updates: Sequence[TermPosterior] = updates
        self.priors = [update.prior for update in updates]
        self.everything = range(len(priors))

    def log_prior_weight(self, members: Iterable[int]) -> float:
        return float(log_sum(np.array([self.priors[i].log_weight for i in members])))

    def log_joint(self, members: Iterable[int]) -> float:
        """The log of prior weight times predictive."""
        return float(log_sum(np.array([self.priors[i].log_weight + self.updates[i].log_predictive for i in members])))

    def log_predictive(self, members: Sequence[int]) -> float:
        return self.log_joint(members) - self.log_prior_weight(members)

    def weight(self, members: Iterable[int]) -> float:
        """After the data."""
        return float(np.exp(self.log_joint(members) - self.log_joint(self.everything)))

    @cached_property
    def log_weights(self) -> Array:
        """Of each term, after the data."""
        logs = np.array([self.log_joint([i]) for i in self.everything])
        return np.maximum(logs - log_sum(logs), -1e300)

    def of(self, members: Sequence[int]) -> TabulatedMixture:
        """The distribution of the parameter, given that it comes from these terms."""
        # Without data the mass must come to one, which tells whether the grid has missed some.
        if not self.has_data and abs(self.log_predictive(members)) > _MISSING_MASS:
            raise Unchecked("part of the prior lies beyond the audit's grid")
        parts = []
        for i in members:
            parts += [(self.priors[i].log_weight + log_mass, part) for log_mass, part in self.updates[i].parts]
        return TabulatedMixture(parts)

    @cached_property
    def whole(self) -> TabulatedMixture:
        return self.of(self.everything)

    def users(self, symbol: sp.Symbol) -> list[int]:
        """The terms that depend on a hyperparameter."""
        return [i for i, prior in enumerate(self.priors) if prior.uses(symbol)]

    def hyperparameter(self, symbol: sp.Symbol) -> TabulatedMixture:
        """Its posterior, given that the parameter comes from a term that uses it. A maximised one is a point mass."""
        parts: list[tuple[float, Part]] = []
        for i in self.users(symbol):
            parts.extend(self.updates[i].hyperparameter(symbol))
        return TabulatedMixture(parts or [(0.0, PointMass(float(value_of(symbol, self.priors[0].fixed))))])
