"""One arm of the graph at given constants: its prior, the likelihood of its data, and its posterior."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak
from borrowspec.audit.direct.model.hyperparameters.empirical_bayes import maximiser
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.likelihoods.covariates import DataWithPatients
from borrowspec.audit.direct.model.likelihoods.intercept import over_intercept
from borrowspec.audit.direct.model.likelihoods.observations import (
    NO_DATA,
    ArmLikelihood,
    Observation,
    has_monotone_ratio,
)
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.priors.terms import PriorTerm, symbols_of_terms
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.nodes import Node
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.spec.plan import Arm

_KEPT_FITS = 2000


def _observed(group: Group, data: Values) -> Observation:
    return Observation(group.likelihood, value_of(group.outcome, data), value_of(group.size, data))


class DirectArm:
    """An arm, by direct integration. With `protective`, it keeps only its protective components, if it has any."""

    def __init__(self, arm: Arm, constants: Values, reader: GraphReader, protective: bool = False) -> None:
        self.arm, self.constants, self.reader, self.effort = arm, constants, reader, reader.effort
        if arm.sampling.group_likelihood.is_survival:
            raise Unchecked("the audit has no second route for survival times")
        if arm.sampling.needs_rows:
            raise Unchecked("the audit has no second route for a likelihood of patients' rows")
        self._read = reader.of_arm(arm)
        self.graph = self._read.graph
        self.scale = span_of_scale(self.graph.scale)
        self.likelihood = arm.sampling.likelihood
        """That of an estimate of the parameter: for a regression, its approximation."""
        self.groups = arm.sampling.groups
        """The data as they are observed: one group, or a regression's two."""
        self.planned = {symbol: value_of(size, constants) for symbol, size in arm.sampling.planned.items()}
        self.terms = self._read.prior
        if protective:
            self.terms = [term for term in self.terms if term.role == "protective"] or self.terms
        self.kept_posterior = lru_cache(_KEPT_FITS)(lambda data: self.posterior(dict(data)))
        """`posterior`, of the items of some data. The latest ones are kept, for all the analyses of a design."""

    @property
    def constants_in_use(self) -> Values:
        """The constants on which the posterior after given data depends."""
        graph = self.graph
        moments = (moment.prior for moment in graph.moments.values())
        priors = (graph.prior, *graph.hyperpriors.values(), *graph.nuisance.values(), *moments)
        used = set().union(*(prior.symbols for prior in priors))
        for ends in graph.maximised.values():
            used.update(*(end.free_symbols for end in ends))
        return {symbol: value for symbol, value in self.constants.items() if symbol in used}

    @cached_property
    def named_components(self) -> dict[str, list[int]]:
        """The positions of the terms of each component, at any depth, by its path."""
        components: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            for depth in range(len(term.path)):
                components.setdefault("/".join(term.path[: depth + 1]), []).append(position)
        return components

    @cached_property
    def historical(self) -> list[int]:
        """The positions of the historical terms."""
        return [position for position, term in enumerate(self.terms) if term.role == "historical"]

    @cached_property
    def depends_on_data(self) -> bool:
        """Whether the prior does."""
        priors = (self.terms, *self._read.hyperpriors.values(), *self._read.moments.values())
        symbols = frozenset().union(*map(symbols_of_terms, priors))
        return bool(self.graph.maximised) or any(map(is_datum, symbols))

    @cached_property
    def is_ordered(self) -> bool:
        """Whether a higher outcome of the first group always moves the whole posterior up.

        Under a fixed prior it does, if the likelihood has a monotone ratio. Integrating out an intercept keeps that
        ratio monotone if the intercept's prior and the likelihood are log-concave.
        """
        if self.depends_on_data or self.graph.statistics or self.graph.coefficients:
            return False
        if self.graph.nuisance:
            first, *others = self.reader.terms(self.graph.nuisance[INTERCEPT])
            if others or not (first.density and first.density.is_log_concave):
                return False
            if first.density.given(self.values).span != LINE or not self.groups[-1].likelihood.log_concave:
                return False
        group = self.groups[0]
        return has_monotone_ratio(group.likelihood, self.planned[group.size])

    def _marginals(self, terms: Sequence[PriorTerm], values: Values) -> list[MarginalTerm]:
        return [MarginalTerm(term, self._read.hyperpriors, values, self.effort) for term in terms]

    def _with_moments(self, values: Values) -> Values:
        """The values, with those of the symbols that stand for the mean or the sd of a prior."""
        values = dict(values)
        for symbol, terms in self._read.moments.items():
            if symbol in values:
                continue
            try:
                mean, variance = DirectPosterior(self._marginals(terms, values), NO_DATA, self.scale).whole.moments
            except Exhausted:
                raise
            except Unchecked:
                # One that cannot be had stays absent, and whatever needs it is then not checked.
                continue
            values[symbol] = np.float64(mean if self.graph.moments[symbol].which == "mean" else np.sqrt(variance))
        self.effort.spend()
        return values

    @cached_property
    def values(self) -> Values:
        """Of all the symbols that are known before the data."""
        return self._with_moments(self.constants)

    @cached_property
    def _fixed_prior(self) -> list[MarginalTerm]:
        return self._marginals(self.terms, self.values)

    def _prior_given(self, values: Values) -> list[MarginalTerm]:
        """`values` are the data, and any maximised hyperparameters."""
        if not self.depends_on_data:
            return self._fixed_prior
        return self._marginals(self.terms, self._with_moments({**self.values, **values}))

    @cached_property
    def prior(self) -> DirectPosterior:
        """Raises Absent if there is no prior distribution before the data."""
        if self.depends_on_data:
            raise Absent
        return DirectPosterior(self._fixed_prior, NO_DATA, self.scale)

    def prior_near(self, peaks: Sequence[Peak]) -> DirectPosterior:
        """The prior, on panels that also follow a likelihood with these peaks."""
        if self.depends_on_data:
            raise Absent
        return DirectPosterior(self._fixed_prior, ArmLikelihood(NO_DATA.log_likelihood, peaks), self.scale)

    def plain(self, prior: Node) -> DirectPosterior:
        """Some other prior in the arm's constants."""
        return DirectPosterior(self._marginals(self.reader.terms(prior), self.values), NO_DATA, self.scale)

    def observations(self, data: Values) -> list[Observation]:
        """The data of each of `groups`."""
        return [_observed(group, data) for group in self.groups]

    def statistics(self, data: Values) -> Values:
        """What the likelihood takes in place of the observed data, as a regression's approximation does."""
        return {symbol: value_of(formula, data) for symbol, formula in self.graph.statistics.items()}

    def observation(self, data: Values) -> Observation | None:
        """The one outcome on which the posterior rests. None if there are nuisance variables, and so several."""
        if self.graph.nuisance:
            return None
        return _observed(self.graph.groups[0], {**data, **self.statistics(data)})

    def _likelihood_of(self, data: Values) -> ArmLikelihood:
        if observation := self.observation(data):
            return ArmLikelihood(observation.log_likelihood, observation.peaks)
        if not self.graph.coefficients:
            observed = [(group, _observed(group, data)) for group in self.graph.groups]
            return over_intercept(observed, self.reader.given(self.graph.nuisance[INTERCEPT], self.values), self.effort)
        if not isinstance(data, DataWithPatients):
            raise Unchecked("a model with covariates needs a table of patients")
        adjusted = self.reader.adjusted_likelihood(self.graph, data.patients, self.values)
        return ArmLikelihood(adjusted.log_likelihood, [adjusted.peak], holds_integral=True)

    def _maximised(self, data: Values, likelihood: ArmLikelihood) -> Values:
        """The empirical Bayes estimates."""
        symbols = self.graph.maximised
        if not symbols:
            return {}

        def log_predictive(point: Array) -> float:
            prior = self._prior_given({**data, **dict(zip(symbols, point, strict=True))})
            if not all(term.on_grid.is_proper for term in prior if term.term.density):
                # Towards an improper prior the predictive falls to zero.
                return -np.inf
            posterior = DirectPosterior(prior, likelihood, self.scale)
            return posterior.log_joint(posterior.everything)

        bounds = np.array([[value_of(end, self.constants) for end in ends] for ends in symbols.values()])
        return dict(zip(symbols, maximiser(log_predictive, bounds, self.effort), strict=True))

    def posterior(self, data: Values, exact: bool = False) -> DirectPosterior:
        """With `exact`, each term that is a single integral is left to mpmath."""
        likelihood = self._likelihood_of(data)
        prior = self._prior_given({**data, **self._maximised(data, likelihood)})
        return DirectPosterior(prior, likelihood, self.scale, exact)
