"""The posterior of arms that have nuisance parameters. Given those, each arm is independent, and is as any other."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError, ImpossibleDataError, Problem, listing
from borrowspec.expressions.arrays import Array, Values, pick, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.symbols import datum_name
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.cases import log_shares
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.nuisance.grids import Given, MovingPeak
from borrowspec.inference.nuisance.integral import NuisanceIntegral
from borrowspec.inference.nuisance.mixture import NuisanceMixture
from borrowspec.inference.nuisance.priors import MixedArmPrior, moving_peaks, nuisance_prior
from borrowspec.inference.rows.tallies import log_chance_given_total, tallies_in
from borrowspec.inference.survival.piecewise import PiecewiseLikelihood, has_hazard_posteriors
from borrowspec.likelihoods.rows import ROWS
from borrowspec.quadrature.logs import Logs, stacked

Conditionals = tuple[ArmPosterior, ...]
"""Each arm's posterior, given the nuisance parameters."""
Members = Mapping[int, tuple[int, ...]]
"""For some arms, by their places in a `JointPosterior`, the components of which one is taken to hold."""

_MOST_WIDENED = 1e-3
"""The share of the posterior in which a likelihood may be taken as wider than it is."""


def _log_ancillary(posterior: ArmPosterior) -> Array | float:
    """The log of the factor of the likelihood that bears on the nuisance parameters alone."""
    likelihood = posterior.reduced.arm.sampling.likelihood
    if tallies_in(posterior.data):
        return log_chance_given_total(likelihood, posterior.data)
    ancillary = likelihood.ancillary
    if ancillary is None or posterior.log_likelihood.is_empty:
        return 0.0
    # Data too few to have the statistic give it a coefficient of 0.
    return np.asarray(evaluate(log_of(ancillary.density), {ancillary.statistic: np.float64(0), **posterior.data}))


def evidence_within(posterior: ArmPosterior, members: Sequence[int]) -> Logs:
    """The predictive of the outcome with its error, given that one of these components holds."""
    each = stacked([update.log_evidence for i in members for update in posterior.components[i]])
    terms: Logs = each + log_shares(posterior.prior.cases(members), posterior.size)
    return terms.total()


def _baseline_peaks(arm: ReducedArm, likelihood: PiecewiseLikelihood) -> list[MovingPeak]:
    """That of the effect, and those of the hazards' priors if the hazards get posteriors."""
    peaks = [MovingPeak.normal(likelihood.moving_peak)]
    if has_hazard_posteriors(arm):
        for prior in dict.fromkeys(likelihood.priors):
            peaks += moving_peaks(prior)
    return peaks


def _table_peak(posterior: ArmPosterior, members: Sequence[int]) -> MovingPeak:
    """A search finds where a table's likelihood peaks, so only the likelihood itself moves smoothly."""
    likelihood, log_evidence = posterior.log_likelihood, evidence_within(posterior, members).value
    return MovingPeak(likelihood.focus, lambda rows, z: likelihood.log(rows, z).value - log_evidence)


def _peaks(members: Members, conditionals: Conditionals) -> list[MovingPeak]:
    peaks = []
    for place, posterior in enumerate(conditionals):
        likelihood = posterior.log_likelihood
        if isinstance(likelihood, PiecewiseLikelihood):
            peaks += _baseline_peaks(posterior.reduced, likelihood)
        elif ROWS in posterior.data:
            peaks.append(_table_peak(posterior, members.get(place, posterior.everything)))
        elif not likelihood.is_empty:
            peaks.append(MovingPeak.normal(likelihood.focus))
        peaks += moving_peaks(posterior.prior)
    return peaks


def _given(members: Members, conditionals: Conditionals) -> Given:
    """The predictive of all the data, times the weight of the `members` if that moves with the nuisance parameters."""
    logs = Logs(np.zeros(conditionals[0].size))
    for place, posterior in enumerate(conditionals):
        logs += evidence_within(posterior, members.get(place, posterior.everything)) + _log_ancillary(posterior)
        if place in members and posterior.reduced.has_uncertain_weights:
            logs += posterior.prior.log_weight(members[place])
    return Given(logs, partial(_peaks, members, conditionals))


class JointPosterior:
    """Of one arm with nuisance parameters, or of the arms that share some, after a batch of their data."""

    def __init__(self, arms: Sequence[ArmModel], data: Sequence[Values], size: int) -> None:
        self.models, self.data, self.size = arms, data, size
        self.prior = nuisance_prior(arms[0], [symbol for arm in arms for symbol in arm.reduced.shared])
        self.arms = tuple(MixedArmPosterior(self, place) for place in range(len(arms)))
        self._parts: dict[frozenset[tuple[int, tuple[int, ...]]], NuisanceIntegral[Conditionals]] = {}
        self._marginals: dict[sp.Symbol, Density] = {}

    def conditionals(self, values: Values, rows: Array) -> Conditionals:
        """Each arm's posterior at these values of the nuisance parameters, after the data in `rows`."""
        return tuple(
            arm.posterior_given(take(data, rows), values, len(rows))
            for arm, data in zip(self.models, self.data, strict=True)
        )

    @cached_property
    def integral(self) -> NuisanceIntegral[Conditionals]:
        """Data that are impossible, or that leave the posterior improper, are refused."""
        integral = NuisanceIntegral(self.prior, self.size, self.conditionals, partial(_given, {}))
        runaway = integral.runaway()
        if runaway:
            self._refuse_improper(*runaway)
        if np.isneginf(integral.total.value).any():
            message = "the data are impossible under every component of this prior; give it one that allows them"
            raise ImpossibleDataError([Problem(self.models[0].reduced.arm.prior.at, message)])
        integral.total.checked("the posterior of the nuisance parameters")
        weights = np.exp(integral.nodes.log_weights)
        for arm, given in zip(self.models, integral.nodes.model, strict=True):
            if (weights * arm.is_widened(given).reshape(weights.shape)).sum(1).max() > _MOST_WIDENED:
                raise AccuracyError("the standard error is too small a part of the estimate; shift the origin")
        return integral

    @cached_property
    def log_total(self) -> Array:
        """The log of the integral. Without any data it is exactly 0."""
        if all(given.log_likelihood.is_empty for given in self.integral.nodes.model):
            return np.zeros(self.size)
        return self.integral.total.value

    def _refuse_improper(self, symbol: sp.Symbol, row: int) -> None:
        phrases = []
        for arm, data in zip(self.models, self.data, strict=True):
            values = listing(
                (f"{datum_name(key)} = {pick(value, np.asarray(row)):g}" for key, value in data.items()), "and"
            )
            phrases.append(f"{values} in the {arm.reduced.arm.name} arm" if arm.reduced.arm.name else values)
        fault = f"data with {', and '.join(phrases)} leave the posterior of '{symbol}' improper"
        message = f"{fault}; give it a prior that falls off faster at both ends, such as 'log_normal'"
        raise ImpossibleDataError([Problem(self.models[0].reduced.arm.nuisance[symbol].at, message)])

    def given(self, members: Members) -> NuisanceIntegral[Conditionals]:
        """The integral, given that one of these components holds in each of these arms."""
        members = {place: chosen for place, chosen in members.items() if len(chosen) < len(self.arms[place].everything)}
        if not members:
            return self.integral
        key = frozenset(members.items())
        if key not in self._parts:
            self._parts[key] = self._part(members)
        return self._parts[key]

    def _part(self, members: Members) -> NuisanceIntegral[Conditionals]:
        log_weight = np.zeros(self.size)
        for place, chosen in members.items():
            if not self.arms[place].reduced.has_uncertain_weights:
                log_weight = log_weight + self.arms[place].prior.log_weight(chosen)
        part = self.integral.part(partial(_given, members), log_weight)
        part.total.checked("the posterior of the nuisance parameters")
        return part

    @cached_property
    def has_predictive(self) -> bool:
        """Whether every prior is proper. Otherwise predictives are known only up to a factor that all share."""
        reduced = self.models[0].reduced
        if any(hazard.is_improper for hazard in self.models[0].hazards.values()):
            return False
        return not (reduced.has_improper_nuisance(self.prior.parts) or any(arm.prior.is_improper for arm in self.arms))

    @property
    def log_predictive(self) -> Array:
        """Of all the data together; -inf where there is none, as for an arm whose prior is improper."""
        return self.log_total if self.has_predictive else np.full(self.size, -np.inf)

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        """The posterior of one nuisance parameter."""
        if symbol not in self._marginals:
            self._marginals[symbol] = self.integral.marginal(symbol)
        return self._marginals[symbol]


class MixedArmPosterior(ArmPosterior):
    """One arm's part of a `JointPosterior`. Its predictives are of the data of all the arms in that.

    It has no `components` and no `log_likelihood`, since those hold only given the nuisance parameters.
    """

    def __init__(self, joint: JointPosterior, place: int) -> None:
        self.joint, self.place = joint, place
        self.model = joint.models[place]
        self.reduced, self.data, self.size = self.model.reduced, joint.data[place], joint.size
        self.everything = range(len(self.reduced.components))
        self.prior = self._prior()
        self._before_data: dict[tuple[int, ...], NuisanceIntegral[ArmPosterior]] = {}
        self._densities: dict[tuple[int, ...], Density] = {}

    def _prior(self) -> ArmPrior:
        model = self.model
        if self.reduced.shared_in_prior:
            return MixedArmPrior(model, self.data, self.size)
        return model.prior or ArmPrior(self.reduced, {**model.constants, **self.data}, self.size, model.evaluator)

    @property
    def has_predictive(self) -> bool:
        return self.joint.has_predictive

    def log_predictive(self, components: Iterable[int] | None = None) -> Array:
        """Without `has_predictive`, only the differences between these have a meaning."""
        members = tuple(self.everything if components is None else components)
        if len(members) == len(self.everything):
            return self.joint.log_total
        logs = self.joint.given({self.place: members}).total.value
        if self.reduced.has_uncertain_weights:
            return np.asarray(logs - self.prior.log_weight(members))
        return logs

    def log_weight(self, components: Iterable[int]) -> Array:
        members = tuple(components)
        if len(members) == len(self.everything):
            return np.zeros(self.size)
        logs = self.prior.log_weight(members) + self.log_predictive(members) - self.log_predictive()
        return np.asarray(np.minimum(logs, 0))

    def _integral_given(self, members: tuple[int, ...]) -> NuisanceIntegral[Conditionals]:
        """Components under which the data are impossible keep their prior, which any nodes give."""
        integral = self.joint.given({self.place: members})
        return integral if np.isfinite(integral.total.value).all() else self.joint.integral

    def component(self, components: Iterable[int]) -> Density:
        members = tuple(components)
        if members not in self._densities:
            self._densities[members] = NuisanceMixture(
                self._integral_given(members), lambda conditionals: conditionals[self.place].component(members)
            )
        return self._densities[members]

    @cached_property
    def density(self) -> Density:
        return NuisanceMixture(self.joint.integral, lambda conditionals: conditionals[self.place].density)

    def log_density(self, rows: Array, z: Array) -> Array:
        return self.density.log_density(rows, z).value

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        if symbol in self.joint.prior.parts:
            return self.joint.hyperparameter(symbol)
        integral = self._integral_given(tuple(self.users(symbol)))
        return NuisanceMixture(integral, lambda conditionals: conditionals[self.place].hyperparameter(symbol))

    def before_data(self, members: Sequence[int]) -> NuisanceIntegral[ArmPosterior]:
        """Over the prior of this arm's nuisance parameters, given that one of these components holds."""
        key = tuple(members if self.reduced.has_uncertain_weights else self.everything)

        def model_at(values: Values, rows: Array) -> ArmPosterior:
            return self.model.posterior_given(take(self.data, rows), values, len(rows))

        def given(posterior: ArmPosterior) -> Given:
            log_weight = np.broadcast_to(posterior.prior.log_weight(key), posterior.size)
            return Given(Logs(log_weight), partial(_peaks, {}, (posterior,)))

        if key not in self._before_data:
            integral = NuisanceIntegral(nuisance_prior(self.model, self.reduced.shared), self.size, model_at, given)
            integral.total.checked("the prior of the nuisance parameters")
            self._before_data[key] = integral
        return self._before_data[key]

    @cached_property
    def medians(self) -> dict[sp.Symbol, float]:
        """For one set of data: the posterior median of each of this arm's nuisance parameters."""
        return {symbol: Distribution(self.joint.hyperparameter(symbol)).median() for symbol in self.reduced.shared}

    @cached_property
    def typical(self) -> ArmPosterior:
        """For one set of data: the posterior given the nuisance parameters at their posterior medians."""
        return self.model.posterior_given(self.data, self.medians, 1)


def at_medians(posterior: ArmPosterior) -> ArmPosterior:
    """The posterior itself or, if the arm has nuisance parameters, that given their posterior medians."""
    return posterior.typical if isinstance(posterior, MixedArmPosterior) else posterior
