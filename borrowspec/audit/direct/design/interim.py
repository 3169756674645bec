"""The chance of final success, given the data of an interim look."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

import numpy as np

from borrowspec.audit.direct.design.chances import TOO_MANY_TO_ANALYSE, DirectDesign
from borrowspec.audit.direct.design.outcomes import CountAxis, EstimateAxis, LikelyOutcomes, OutcomeAxis, TrueValues
from borrowspec.audit.direct.design.verdicts import Outcome, OutcomeAnalyses
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.likelihoods.rows import DataWithRows
from borrowspec.audit.direct.model.looks import planned_sizes
from borrowspec.audit.direct.model.mixtures import nodes_cut_at
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber
from borrowspec.audit.direct.samples.forecast import sample_predictive_success
from borrowspec.expressions.symbols import N
from borrowspec.likelihoods.groups import Group
from borrowspec.spec.planned_arms import Scenario

_MOST_PAIRS = 10_000
"""Of final counts, under a regression."""
_KEPT_ARMS = 300
_ROUNDING = 1e-12
"""Data within this share of the planned size are taken to have reached it."""


@dataclass(frozen=True)
class ArmToCome:
    """What remains of one arm after a look."""

    sizes: Values
    """Its final data, but for the outcome."""
    axis: OutcomeAxis
    """Its final outcomes."""
    likely: Callable[[int], LikelyOutcomes]
    """Their predictive distribution, on a lattice that is halved so many times."""


def _to_come(sizes: Values, axis: OutcomeAxis, truth: TrueValues) -> ArmToCome:
    """`truth` is what the final outcomes are drawn around."""

    @cache
    def likely(halvings: int) -> LikelyOutcomes:
        return axis.under(truth, halvings)

    return ArmToCome(sizes, axis, likely)


def _posterior_nodes(fit: DirectPosterior, splits: int) -> TrueValues:
    """On panels that are split, because the data to come may be more precise than those so far."""
    values, masses = nodes_cut_at(fit.whole, np.zeros(0), splits)
    return TrueValues(values, masses)


def _final_counts(group: Group, planned: Values, data: Values) -> CountAxis:
    """Raises Absent for data beyond the plan."""
    to_come = planned[group.size] - data[group.size]
    if to_come < -_ROUNDING * planned[group.size]:
        raise Absent
    return CountAxis(group.likelihood, max(to_come, 0), data[group.outcome])


def _share_seen(group: Group, planned: Values, data: Values, n_is_stated: bool) -> float:
    """Of a group's planned size. Estimates that state no number of patients count by their information."""
    if not group.likelihood.is_normal:
        return float(np.nan_to_num(np.divide(data[group.size], planned[group.size]), nan=1, posinf=np.inf))
    if n_is_stated and N in planned and data[N] > 0:
        return float(data[N] / planned[N])
    return float((planned[group.size] / data[group.size]) ** 2) if data[group.size] < np.inf else 0.0


def _estimate_to_come(
    arm: DirectArm, planned: Values, data: Values, fit: DirectPosterior, n_is_stated: bool
) -> ArmToCome:
    """Patients to come have the sd of those seen."""
    (group,) = arm.groups
    estimate, final_se = data[group.outcome], planned[group.size]
    share_seen = _share_seen(group, planned, data, n_is_stated)
    if n_is_stated and share_seen:
        final_se = data[group.size] * np.sqrt(share_seen)
    if share_seen > 1 + _ROUNDING:
        raise Absent
    sizes = {**planned, group.size: final_se}
    if share_seen > 1 - _ROUNDING or final_se == np.inf:
        return _to_come(sizes, CountAxis(group.likelihood, 0, estimate), TrueValues.known(0.0))
    # The final estimate is the mean of the interim one and that of the rest, weighted by their shares.
    posterior = _posterior_nodes(fit, splits=4)
    centres = TrueValues(share_seen * estimate + (1 - share_seen) * posterior.values, posterior.masses)
    return _to_come(sizes, EstimateAxis(final_se * np.sqrt(1 - share_seen), arm.effort), centres)


def _log_chances_of_look(group: Group, planned: Values, data: Values, finals: Array) -> Array:
    """The log probability of a group's interim count, given each of these final ones.

    The final count is sufficient, so this is the same at every value of the parameter, and any one will do.
    """
    anywhere = span_of_scale(group.likelihood.scale).at(np.zeros(1))

    def log_chances(counts: Array, size: float) -> Array:
        return Observation(group.likelihood, np.float64(counts), size).log_likelihood(anywhere)

    seen, used, size = data[group.outcome], data[group.size], planned[group.size]
    return log_chances(seen, used) + log_chances(finals - seen, size - used) - log_chances(finals, size)


class DirectForecast:
    """The predictive probability of the final success, after any outcome of one look."""

    def __init__(self, final: DirectDesign, n_is_stated: Sequence[bool] = (False, False)) -> None:
        """`final` is the analysis at the planned sizes. `n_is_stated` says for each arm if its data count patients."""
        self._trial = final.trial
        self._final = final
        self._n_is_stated = n_is_stated
        self._to_come = lru_cache(_KEPT_ARMS)(self._arm_to_come)
        self._log_marginal = cache(self._log_marginal_of_success)
        self._rest: DirectDesign | None = None
        """The final analysis, on the axes of the data to come. Its searches serve every outcome of the look."""

    def _arm_to_come(self, index: int, data: tuple[tuple[object, float], ...], fit: DirectPosterior) -> ArmToCome:
        arm, planned = self._trial.arms[index], self._final.analyses.sizes[index]
        (group,) = arm.groups
        if group.likelihood.is_normal:
            return _estimate_to_come(arm, planned, dict(data), fit, self._n_is_stated[index])
        return _to_come(planned, _final_counts(group, planned, dict(data)), _posterior_nodes(fit, splits=6))

    def _log_marginal_of_success(self, outcome: Outcome, prior_of: DirectPosterior | None) -> float:
        """The log probability of a final outcome that succeeds, and otherwise minus infinity.

        It is taken under the prior of the posterior `prior_of`, or else under the model's fixed prior.
        """
        analyses = self._final.analyses
        if not all(analyses.margin(criterion, outcome) > 0 for criterion in self._trial.analysis.success):
            return -np.inf
        (fit,) = analyses.fits(outcome)
        if prior_of:
            fit = DirectPosterior(prior_of.priors, fit.likelihood, self._trial.arms[0].scale)
        return fit.log_joint(fit.everything)

    def _under_regression(self, data: Values, fit: DirectPosterior) -> RecomputedNumber:
        """By Bayes' rule, P(final counts | look) = P(look | final counts) P(final counts) / P(look)."""
        arm, sampling = self._trial.arms[0], self._trial.analysis.arms[0].sampling
        if sampling.is_approximate or sampling.covariates:
            raise Absent
        (planned,) = self._final.analyses.sizes
        axes = [_final_counts(group, planned, data) for group in arm.groups]
        if np.prod([axis.most + 1 for axis in axes]) > _MOST_PAIRS:
            raise Unchecked(TOO_MANY_TO_ANALYSE)

        finals = [axis.seen + np.arange(axis.most + 1) for axis in axes]
        treated, controls = (
            _log_chances_of_look(group, planned, data, counts) for group, counts in zip(arm.groups, finals, strict=True)
        )
        prior_of = fit if arm.depends_on_data else None
        outcomes = product(*(counts.tolist() for counts in finals))
        log_marginals = np.array([self._log_marginal(outcome, prior_of) for outcome in outcomes])
        logs = log_marginals + np.add.outer(treated, controls).ravel() - fit.log_joint(fit.everything)
        return RecomputedNumber(float(np.exp(logs).sum()), 1)

    def _final_analysis(self, arms: Sequence[ArmToCome]) -> DirectDesign:
        if self._rest is None:
            sizes, axes = [arm.sizes for arm in arms], [arm.axis for arm in arms]
            analyses = self._final.analyses
            if sizes != list(analyses.sizes):
                analyses = OutcomeAnalyses(self._trial, sizes, all(isinstance(axis, CountAxis) for axis in axes))
            self._rest = DirectDesign(analyses, axes)
        return self._rest

    def after(self, data: Sequence[Values], fits: Sequence[DirectPosterior]) -> RecomputedNumber:
        """From each arm's data and posterior at the look. Raises Absent without criteria, or beyond the plan."""
        success = self._trial.analysis.success
        if not success:
            raise Absent
        if self._trial.analysis.arms[0].sampling.regression:
            return self._under_regression(data[0], fits[0])
        arms = [self._to_come(index, tuple(data[index].items()), fit) for index, fit in enumerate(fits)]
        return self._final_analysis(arms).chance_among(success, [arm.likely for arm in arms])

    def __call__(self, data: Sequence[Values], fits: Sequence[DirectPosterior]) -> float:
        return self.after(data, fits).value


def _final_sizes(trial: DirectTrial, scenario: Scenario) -> list[Values]:
    """The planned ones. At a look, a group that has passed its own keeps its size, if another has data to come."""
    kept, is_unfinished = [dict(arm.planned) for arm in trial.arms], False
    for arm, sizes, data, stated in zip(trial.arms, kept, trial.data(scenario), scenario.stated, strict=True):
        for group in arm.groups:
            share_seen = _share_seen(group, arm.planned, data, N in stated)
            is_unfinished |= share_seen < 1 - _ROUNDING and arm.planned[group.size] != group.likelihood.empty_size
            if share_seen > 1 + _ROUNDING:
                sizes.update({symbol: data[symbol] for symbol in (group.size, group.amount) if symbol in sizes})
    return list(kept) if is_unfinished and scenario.look is not None else planned_sizes(trial)


def _totals_suffice(arm: DirectArm, data: Values) -> bool:
    """Whether the data to come can be added to these. Those of a table can if every row is as planned."""
    rows = arm.groups[0].likelihood.rows
    if arm.arm.sampling.needs_rows:
        return False
    if rows is None or not isinstance(data, DataWithRows):
        return True
    return all(
        np.allclose(data.columns[column], arm.settings[key], _ROUNDING, 0) for column, key in rows.planned.items()
    )


def predictive_success(trial: DirectTrial, scenario: Scenario, fits: Sequence[DirectPosterior]) -> RecomputedNumber:
    """That of a scenario, from each arm's posterior. Raises Absent without criteria, or beyond the plan."""
    data = trial.data(scenario)
    if trial.arms[0].groups[0].likelihood.is_survival or not all(map(_totals_suffice, trial.arms, data)):
        raise Absent
    if trial.analysis.nuisance and (len(trial.arms) > 1 or not trial.arms[0].likelihood.ancillary):
        raise Absent
    if trial.analysis.nuisance:
        return sample_predictive_success(trial, data[0])
    final = DirectDesign.at_sizes(trial, _final_sizes(trial, scenario))
    return DirectForecast(final, [N in stated for stated in scenario.stated]).after(data, fits)
