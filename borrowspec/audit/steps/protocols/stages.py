"""The main computation's first stage after one set of data, at many values of what the arms or the groups share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp
from scipy import special

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_size_of, log_sum
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import reported
from borrowspec.audit.steps.conditionals import log_factor
from borrowspec.audit.steps.protocols import sampling
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.derivation.blocks import ConditionalKind
from borrowspec.graph.derivation.protocol_terms import ProtocolTerms
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.summaries import Summary

_INTERVAL_WIDTHS = 4
_NEGLIGIBLE = 16
"""In the log of a node's mass."""
_REACH, _FARTHEST = 1e5, 1e12
"""A positive variable is kept within this factor of its posterior median, and within that one of 1. Further out, the
first stage changes no more, and would have priors too narrow or too wide for a float."""


class _GivenGroup(ArmModel):
    """A group whose hyperparameters come with its data, so that it has no one prior."""

    prior = None


@dataclass(frozen=True, eq=False)
class Batch:
    """Values of the shared variables, one for each row."""

    stage: "FirstStage"
    size: int
    values: Mapping[sp.Symbol, Array]
    log_priors: Mapping[sp.Symbol, Array]
    log_reference: Array
    """The density of the distribution whose quantiles they are. At an atom, each of these is a probability."""
    _posteriors: dict[str, ArmPosterior] = field(default_factory=dict)

    def posterior(self, name: str) -> ArmPosterior:
        if name not in self._posteriors:
            self.stage.effort.spend()
            model, data = self.stage.models[name], self.stage.data[name]
            self._posteriors[name] = model.posterior_given(data, {**self.stage.medians, **self.values}, self.size)
        return self._posteriors[name]

    def log_factor(self, kind: ConditionalKind, name: str) -> Array:
        """The marginal likelihood of an arm or a group, or the rest of its likelihood."""
        posterior = self.posterior(name)
        if posterior.log_likelihood.is_empty:
            return np.zeros(self.size)
        return np.broadcast_to(log_factor(kind, posterior), self.size)


class FirstStage:
    """`summaries` are those of the shared variables' posteriors, by name, and `medians` are theirs by symbol."""

    def __init__(
        self,
        trial: ProtocolTrial,
        terms: ProtocolTerms,
        scenario: str,
        summaries: Mapping[str, Summary],
        medians: Values,
        effort: Effort,
    ) -> None:
        self.trial, self.terms, self.scenario, self.medians, self.effort = trial, terms, scenario, medians, effort
        self._summaries = summaries
        self.models: Mapping[str, ArmModel]
        self.data: Mapping[str, Values]
        if terms.protocol.has_control:
            self.models, self.data = trial.arms.models, trial.arms.posterior_of(scenario).data
        else:
            groups = trial.substudies.items()
            self.models = {name: _GivenGroup(terms.given_arms[0], own.constants, own.evaluator) for name, own in groups}
            self.data = {name: own.data(own.analysis.scenarios[scenario])[0] for name, own in groups}

    def _prior(self, symbol: sp.Symbol, values: Values, size: int) -> Density:
        """Given the variables before it."""
        parts = self.terms.shared_priors[symbol]
        scale = scale_of([part.distribution for part in parts], values)
        densities = [self.trial.evaluator.density(part.distribution, scale, values, size) for part in parts]
        return mix(densities, [log_size_of(part.weight, values) for part in parts], size)

    def _user_of(self, symbol: sp.Symbol) -> Trial:
        return next(own for own in self.trial.substudies.values() if any(symbol in arm.shared for arm in own.reduced))

    def _reference(self, symbol: sp.Symbol, values: Values, size: int) -> Density:
        """It only places the nodes. It is the prior; but the posterior of a nuisance parameter, which may have none."""
        if symbol not in self.terms.stated_arms[0].shared_priors:
            return self._prior(symbol, values, size)
        return self._user_of(symbol).scenario_posteriors[self.scenario].nuisance(symbol)

    def _within_reach(self, symbol: sp.Symbol, values: Array) -> Array:
        median = self.medians[symbol] or values.mean()
        return np.clip(np.clip(values, median / _REACH, median * _REACH), 1 / _FARTHEST, _FARTHEST)

    def batch(self, points: Array) -> Batch:
        """At points of the standard normal space, in rows."""
        size, arm = len(points), self.terms.stated_arms[0]
        known = {**self.trial.first.arms[0].defined_constants, **self.medians}
        values, log_priors, log_reference = {}, {}, np.zeros(size)
        for (symbol, parts), z in zip(self.terms.shared_priors.items(), points.T, strict=True):
            is_nuisance = symbol in arm.shared_priors
            prior = None if is_nuisance and arm.has_improper_nuisance([symbol]) else self._prior(symbol, known, size)
            reference = self._reference(symbol, known, size)
            rows = np.arange(size) % reference.size
            working = reference.quantile(rows, special.ndtr(z))
            is_atom = np.broadcast_to(reference.mass_at(rows, working) > 0, size)
            value = reported.span_of_density(reference).at(working).x
            held = value if reference.scale == IDENTITY else self._within_reach(symbol, value)
            at = Points(np.where(is_atom, value, held))
            known[symbol] = values[symbol] = at.x
            log_reference = log_reference + _log_density(reference, at, is_atom)
            if prior is None:
                log_priors[symbol] = log_size_of(parts[0].distribution.definition(symbol), known)
            else:
                log_priors[symbol] = _log_density(prior, at, is_atom)
        return Batch(self, size, values, log_priors, log_reference)

    def _log_ratio(self, points: Array) -> Array:
        """Of the joint density to the reference's. It only places nodes, and so need not be accurate far out."""
        batch = self.batch(points)
        total = sum(batch.log_priors.values()) - batch.log_reference
        for name, model in self.models.items():
            if model.sampling.likelihood.ancillary:
                total = total + batch.log_factor(ConditionalKind.ANCILLARY, name)
            if not batch.posterior(name).log_likelihood.is_empty:
                updates = [update for cases in batch.posterior(name).components for update in cases]
                terms = np.broadcast_arrays(*(one.prior.log_weight + one.log_evidence.value for one in updates))
                total = total + log_sum(cleaned(np.array(terms)), 0)
        return cleaned(total)

    @cached_property
    def _location(self) -> tuple[Array, Array]:
        known = {**self.trial.first.arms[0].defined_constants, **self.medians}
        centre, widths = np.zeros((2, len(self.terms.shared_priors)))
        for place, symbol in enumerate(self.terms.shared_priors):
            summary, reference = self._summaries[symbol.name], self._reference(symbol, known, 1)
            ends = np.array([summary.lower, summary.median, summary.upper], float)
            lower, median, upper = special.ndtri(reported.tail_value(reference, Points(ends)).x)
            is_clear = np.isfinite([lower, median, upper]).all() and lower < median < upper
            centre[place], widths[place] = (median, (upper - lower) / _INTERVAL_WIDTHS) if is_clear else (0, 1)
        return sampling.located(self._log_ratio, centre, widths)

    def rule(self, size: int) -> tuple[Batch, Array]:
        """About so many nodes, and their log weights in an integral over the shared variables."""
        if not self.terms.shared_priors:
            return self.batch(np.zeros((1, 0))), np.zeros(1)
        points, log_weights = sampling.sampled(*self._location, size)
        # Where the posterior is negligible, the main computation may have no result.
        logs = log_weights + self._log_ratio(points)
        sampling.require_enough(logs)
        counts = logs > logs.max() - _NEGLIGIBLE
        batch = self.batch(points[counts])
        return batch, cleaned(log_weights[counts] - batch.log_reference)


def _log_density(density: Density, points: Points, is_atom: Array) -> Array:
    rows = np.arange(len(is_atom)) % density.size
    masses, densities = (reported.density_value(density, points, as_atom, rows).log for as_atom in (True, False))
    return np.where(is_atom, masses, densities)
