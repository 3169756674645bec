"""One arm of the graph at given constants: its prior, the likelihood of its data, and its posterior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Absent, Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, log_size_of, value_of
from borrowspec.audit.direct.integration.spans import LINE, Array, Peak
from borrowspec.audit.direct.model.hyperparameters.empirical_bayes import maximiser
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.likelihoods.coefficients import Stratum, strata_of, survival_strata
from borrowspec.audit.direct.model.likelihoods.covariates import DataWithPatients
from borrowspec.audit.direct.model.likelihoods.hazards import (
    DirectInterval,
    PartialLikelihood,
    PiecewiseLikelihood,
    over_baseline,
    without_baseline,
)
from borrowspec.audit.direct.model.likelihoods.intercept import over_intercept
from borrowspec.audit.direct.model.likelihoods.observations import (
    NO_DATA,
    ArmLikelihood,
    Observation,
    at_settings,
    has_monotone_ratio,
)
from borrowspec.audit.direct.model.likelihoods.rows import DataWithRows, likelihood_of_rows
from borrowspec.audit.direct.model.likelihoods.shared_baseline import SharedBaseline
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale, symbols_of
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.priors.terms import PriorTerm, hyperparameters_in, symbols_of_terms
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.nodes import Node
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.spec.planned_arms import Arm, Patients

_KEPT_FITS = 2000


def _observed(group: Group, data: Values) -> Observation:
    return Observation(group.likelihood, value_of(group.outcome, data), value_of(group.size, data))


class DirectArm:
    """An arm, by direct integration. With `protective`, it keeps only its protective components, if it has any."""

    def __init__(self, arm: Arm, constants: Values, reader: GraphReader, protective: bool = False) -> None:
        self.arm, self.constants, self.reader, self.effort = arm, constants, reader, reader.effort
        self._read = reader.of_arm(arm)
        self.graph = self._read.graph
        self.scale = span_of_scale(self.graph.scale)
        self.hyperpriors = self._read.hyperpriors
        known = (item for item in arm.sampling.settings.items() if item[0] not in self.graph.uncertain)
        self.settings = {symbol: value_of(formula, constants) for symbol, formula in known}
        """Those of the likelihood's settings that hold no nuisance parameter."""
        self.likelihood = at_settings(arm.sampling.likelihood, tuple(self.settings.items()))
        """That of an estimate of the parameter: for a regression, its approximation."""
        self.groups = tuple(map(self._at_settings, arm.sampling.groups))
        """The data as they are observed: one group, or a regression's two."""
        self.planned = {symbol: value_of(size, constants) for symbol, size in arm.sampling.planned.items()}
        self.terms = self._read.prior
        if protective:
            self.terms = [term for term in self.terms if term.role == "protective"] or self.terms
        self.protective = protective
        self.kept_posterior = lru_cache(_KEPT_FITS)(lambda data: self.posterior(dict(data), in_design=True))
        """`posterior`, of the items of some data. The latest ones are kept, for all the analyses of a design."""

    def _at_settings(self, group: Group) -> Group:
        return replace(group, likelihood=at_settings(group.likelihood, tuple(self.settings.items())))

    @cached_property
    def nuisance(self) -> list[sp.Symbol]:
        """The nuisance parameters on which its prior or its likelihood depends."""
        symbols = symbols_of_terms(self.terms) | symbols_of(*self.graph.uncertain.values())
        return [symbol for symbol in hyperparameters_in(symbols, self.hyperpriors) if symbol in self.graph.shared]

    @cached_property
    def hazards(self) -> list["DirectArm"]:
        """For each interval of any baseline, its hazard as the parameter of an arm without data."""
        declared = self.arm.sampling.baseline.hazards if self.arm.sampling.baseline else ()
        arms = {hazard: DirectArm(hazard, self.constants, self.reader, self.protective) for hazard in declared}
        return [arms[hazard] for hazard in declared]

    @property
    def constants_in_use(self) -> Values:
        """The constants on which the posterior after given data depends."""
        graph = self.graph
        moments = (moment.prior for moment in graph.moments.values())
        priors = (graph.prior, *graph.hyperpriors.values(), *graph.nuisance.values(), *graph.shared.values(), *moments)
        used = set().union(*(prior.symbols for prior in priors))
        used.update(symbols_of(*self.arm.sampling.settings.values()), *(arm.constants_in_use for arm in self.hazards))
        if self.arm.sampling.baseline:
            used.update(symbols_of(*self.arm.sampling.baseline.cuts))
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
        if self.depends_on_data or self.graph.statistics or self.graph.coefficients or self.nuisance:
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
        return [MarginalTerm(term, self.hyperpriors, values, self.effort) for term in terms]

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
    def fixed_prior(self) -> list[MarginalTerm]:
        return self._marginals(self.terms, self.values)

    def values_after(self, values: Values) -> Values:
        """Of all the symbols in the prior. `values` are the data, and any maximised hyperparameters."""
        return self._with_moments({**self.values, **values}) if self.depends_on_data else self.values

    def _prior_given(self, values: Values) -> list[MarginalTerm]:
        """`values` are the data, and any maximised hyperparameters."""
        if not self.depends_on_data:
            return self.fixed_prior
        return self._marginals(self.terms, self.values_after(values))

    @cached_property
    def prior(self) -> DirectPosterior:
        """Raises Absent if there is no prior distribution before the data."""
        if self.depends_on_data:
            raise Absent
        return DirectPosterior(self.fixed_prior, NO_DATA, self.scale)

    def prior_near(self, peaks: Sequence[Peak]) -> DirectPosterior:
        """The prior, on panels that also follow a likelihood with these peaks."""
        if self.depends_on_data:
            raise Absent
        return DirectPosterior(self.fixed_prior, ArmLikelihood(NO_DATA.log_likelihood, peaks), self.scale)

    def plain(self, prior: Node) -> DirectPosterior:
        """Some other prior in the arm's constants."""
        return DirectPosterior(self._marginals(self.reader.terms(prior), self.values), NO_DATA, self.scale)

    def hyperprior(self, symbol: sp.Symbol) -> TabulatedMixture:
        """The prior of a hyperparameter, with those that it uses integrated out."""
        if symbol not in self.hyperpriors:
            raise Absent
        return DirectPosterior(self._marginals(self.hyperpriors[symbol], self.values), NO_DATA, self.scale).whole

    @property
    def no_data(self) -> Values:
        """The data of no patients, for a likelihood that counts them."""
        return {symbol: np.float64(0) for group in self.groups for symbol in (group.outcome, group.amount)}

    def observations(self, data: Values) -> list[Observation]:
        """The data of each of `groups`."""
        return [_observed(group, data) for group in self.groups]

    def statistics(self, data: Values) -> Values:
        """What the likelihood takes in place of the observed data, as a regression's approximation does."""
        return {symbol: value_of(formula, data) for symbol, formula in self.graph.statistics.items()}

    def observation(self, data: Values) -> Observation | None:
        """The one outcome on which the posterior rests. None if it rests on several, or on more than an outcome."""
        has_rows = isinstance(data, DataWithRows) or self.arm.sampling.needs_rows
        if has_rows or self.graph.nuisance or self.graph.baseline or self.graph.uncertain:
            return None
        return _observed(self._at_settings(self.graph.groups[0]), {**data, **self.statistics(data)})

    def likelihood_given(self, data: Values, nuisance: Values) -> ArmLikelihood:
        """That of one group's data. The nuisance parameters may be columns, and it then has a row for each value."""
        known = {**self.constants, **data, **nuisance}
        uncertain = {symbol: value_of(formula, known) for symbol, formula in self.graph.uncertain.items()}
        if self.graph.baseline:
            raise Unchecked("the audit has no second route for a prior that shares a hyperparameter with a baseline")
        (group,) = self.groups
        declared = group.likelihood
        if isinstance(data, DataWithRows) and declared.rows and len(data.counts):
            return likelihood_of_rows(declared.rows.density, data, self.settings | uncertain, self.scale, self.effort)
        observation = _observed(group, {**data, **uncertain})
        if observation.is_empty:
            return NO_DATA
        log_factor = 0.0
        if declared.ancillary:
            # Data that are too few to have the statistic give it a coefficient of 0.
            log_factor = log_size_of(declared.ancillary.density, {declared.ancillary.statistic: 0, **data, **uncertain})
        return ArmLikelihood(lambda points: observation.log_likelihood(points) + log_factor, observation.peaks)

    def intervals(self, data: Values) -> list[DirectInterval]:
        """Those of a piecewise constant baseline, with their data."""
        pairs = zip(self.graph.baseline.intervals if self.graph.baseline else (), self.hazards, strict=True)
        return [DirectInterval(interval, hazard.fixed_prior, data, self.effort) for interval, hazard in pairs]

    def shared_baseline(self, data: Values) -> SharedBaseline:
        """For a baseline whose intervals share hyperparameters."""
        return SharedBaseline(self.intervals(data), {symbol: self.hyperpriors[symbol] for symbol in self.graph.shared})

    def _adjusted(self, patients: Patients, strata: Sequence[Stratum], baseline: object = None) -> ArmLikelihood:
        adjusted = self.reader.adjusted_likelihood(self.graph, patients, self.values, strata, baseline)
        return ArmLikelihood(adjusted.log_likelihood, [adjusted.peak], holds_integral=True)

    def _of_survival_times(self, data: Values) -> ArmLikelihood:
        """Under proportional hazards."""
        intervals = self.intervals(data)
        if any(hazard.nuisance for hazard in self.hazards):
            if self.graph.coefficients:
                raise Unchecked(
                    "the audit has no second route for covariates beside a baseline's shared hyperparameter"
                )
            return self.shared_baseline(data).likelihood
        if intervals and not self.graph.coefficients:
            return over_baseline(intervals)
        if not isinstance(data, DataWithPatients):
            raise Unchecked("this model needs a table of patients")
        patients = data.patients
        if not self.graph.coefficients:
            return without_baseline(patients, self.effort)
        if not intervals:
            return self._adjusted(patients, survival_strata(patients, PartialLikelihood(patients)))
        priors = [(tuple(hazard.terms), tuple(hazard.constants_in_use.items())) for hazard in self.hazards]
        strata = survival_strata(patients, PiecewiseLikelihood(intervals, patients, self.values))
        return self._adjusted(patients, strata, (*priors, *data.items()))

    def likelihood_of(self, data: Values, in_design: bool = False) -> ArmLikelihood:
        if observation := self.observation(data):
            has_neighbours = in_design and not (self.depends_on_data or observation.is_empty)
            return ArmLikelihood(observation.log_likelihood, observation.peaks, has_neighbours=has_neighbours)
        if self.graph.baseline:
            return self._of_survival_times(data)
        if not self.graph.nuisance:
            return self.likelihood_given(data, {})
        if not self.graph.coefficients:
            observed = [(group, _observed(group, data)) for group in self.graph.groups]
            return over_intercept(observed, self.reader.given(self.graph.nuisance[INTERCEPT], self.values), self.effort)
        if not isinstance(data, DataWithPatients):
            raise Unchecked("a model with covariates needs a table of patients")
        return self._adjusted(data.patients, strata_of(self.graph.groups, data.patients))

    @cached_property
    def has_predictive(self) -> bool:
        """Whether the likelihood is a density of the data. Cox's is not, nor is one with an improper baseline."""
        if self.graph.baseline and not self.hazards:
            return False
        terms = [term for hazard in self.hazards for term in hazard.fixed_prior]
        return all(term.on_grid.is_proper for term in terms if term.term.density)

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

    def posterior(self, data: Values, exact: bool = False, in_design: bool = False) -> DirectPosterior:
        """With `exact`, each term that is a single integral is left to mpmath."""
        if self.nuisance:
            raise Unchecked("the audit has no second route to this quantity under a nuisance parameter")
        likelihood = self.likelihood_of(data, in_design)
        prior = self._prior_given({**data, **self._maximised(data, likelihood)})
        return DirectPosterior(prior, likelihood, self.scale, exact)
