"""What a meta-analysis says of the studies in it."""

from functools import partial

import numpy as np
import sympy as sp
from scipy.special import ndtri

from borrowspec.analysis.conflict import CountsUpTo
from borrowspec.analysis.meta_regression import PooledSummaries, pooled_summaries
from borrowspec.analysis.samples import data_by_name
from borrowspec.analysis.summaries import summarise, summarise_if_possible, summary_probabilities
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.graph.components import Component
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import Sample, highest_outcome
from borrowspec.inference.meta_analysis.mean import posterior_of_mean
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.inference.meta_analysis.shrinkage import shrunken
from borrowspec.inference.priors import Pooled
from borrowspec.likelihoods.likelihood import Pivot
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import LeftOutResult, MetaAnalysisResult, ShrunkenEstimate, StudyEstimate, StudyResult
from borrowspec.results.serialise import Deferred, number
from borrowspec.results.summaries import Summary


def _pivot_quantiles(
    studies: Sample, pivot: Pivot, formulas: tuple[sp.Expr, ...], probability: float, edge: float
) -> Array:
    """For each study, a quantile of its pivot on the working scale; `edge` where its count is the most extreme."""
    likelihood = studies.likelihood
    parameters = np.array([evaluate(formula, studies.data) for formula in formulas])
    is_extreme = (parameters == 0).any(0) & (not likelihood.is_normal)
    density = FamilyDensity.member(pivot.family, likelihood.scale, studies.size, *np.where(is_extreme, 1, parameters))
    return np.where(is_extreme, edge, density.quantile(density.rows, np.full(studies.size, probability)))


def _parameter_where(study: Sample, highest: float, probability: float) -> float:
    """The value on the working scale at which P(Y <= highest), which falls as it rises, equals the probability."""
    if highest < 0:
        return -np.inf
    if highest >= highest_outcome(study.likelihood, study.data):
        return np.inf
    counts = CountsUpTo(study, highest)

    def excess(_: Array, z: Array) -> Array:
        # On the probit scale it is nearly a straight line.
        chance = np.clip(np.exp(counts.log_probability(z).value), 1e-300, 1 - 1e-16)
        return np.asarray(ndtri(probability) - ndtri(chance))

    return float(solve_increasing(excess, study.focus.centre, study.focus.width)[0])


def _exact_intervals(studies: Sample, level: float) -> tuple[Array, Array]:
    """For each study, the values on the working scale at which either tail of its outcome is (1 - level) / 2.

    That is Clopper and Pearson's interval for a proportion, and Garwood's for a rate.
    """
    likelihood = studies.likelihood
    _, low, high = summary_probabilities(level)
    pivot = likelihood.pivot
    if pivot:
        lower = _pivot_quantiles(studies, pivot, pivot.above, low, edge=-np.inf)
        upper = _pivot_quantiles(studies, pivot, pivot.below, high, edge=np.inf)
        return lower, upper
    lower, upper = np.empty((2, studies.size))
    for i, count in enumerate(studies.data[likelihood.outcome]):
        study = Sample(likelihood, {symbol: values[i] for symbol, values in studies.data.items()}, 1)
        lower[i] = _parameter_where(study, count - 1, high)
        upper[i] = _parameter_where(study, count, low)
    return lower, upper


def observed_estimates(studies: Sample, level: float) -> list[StudyEstimate]:
    """Each study by itself, with its exact interval."""
    estimates = evaluate(studies.likelihood.estimate, studies.data)
    lower, upper = (to_natural(studies.likelihood.scale, ends) for ends in _exact_intervals(studies, level))
    return [StudyEstimate(*map(number, row)) for row in zip(estimates, lower, upper, strict=True)]


def _shrunken(values: Array, scale: Scale) -> ShrunkenEstimate | None:
    """From the median, the interval, the mean and the sd of a study's effect on the working scale."""
    quantiles, moments = values[:3], values[3:]
    if np.isnan(quantiles).any():
        return None
    return ShrunkenEstimate(*map(number, to_natural(scale, quantiles)), *map(number, moments))


def _mean(predictive: MetaAnalyticDensity, level: float, notes: Notes) -> Summary:
    label = DistributionLabel("posterior", "mean")
    with notes.optional("summary", distribution=label):
        return summarise(posterior_of_mean(predictive), level, label, notes)
    return Summary()


def _summaries(predictive: Pooled, level: float, notes: Notes) -> PooledSummaries:
    if isinstance(predictive, MetaRegressionDensity):
        return pooled_summaries(predictive, level, notes)
    label = DistributionLabel("posterior", "heterogeneity")
    heterogeneity = summarise_if_possible(predictive.heterogeneity, level, label, notes)
    return PooledSummaries(heterogeneity, _mean(predictive, level, notes), {}, {})


def _effects(predictive: Pooled, level: float) -> Array:
    """As (rows, 5): what `_shrunken` takes."""
    if isinstance(predictive, MetaRegressionDensity):
        return predictive.fit.shrunken(summary_probabilities(level))
    return shrunken(predictive, summary_probabilities(level)).T


def _prediction(predictive: Pooled, level: float, notes: Notes) -> StudyEstimate | None:
    probabilities = summary_probabilities(level)
    with notes.optional("prediction"):
        z = predictive.quantile(np.zeros(len(probabilities), np.intp), probabilities)
        return StudyEstimate(*map(number, to_natural(predictive.scale, z)))
    return None


def _left_out(names: list[str], predictive: Pooled, level: float) -> tuple[LeftOutResult, ...]:
    # Its splines are slow to import, and few commands ask for it.
    from borrowspec.analysis.left_out import left_out_results, plain_left_out

    if isinstance(predictive, MetaRegressionDensity):
        return left_out_results(list(dict.fromkeys(names)), predictive.without, level)
    return plain_left_out(names, predictive, level)


def meta_analysis_result(
    component: Component, predictive: Pooled, values: Values, level: float, notes: Notes
) -> MetaAnalysisResult:
    """Of the meta-analysis in a component, given its predictive distribution and the values of the constants."""
    assert component.meta_analysis is not None
    analysis = component.meta_analysis.analysis
    observed = dict(zip(analysis.included, observed_estimates(predictive.studies, level), strict=True))
    effects = {
        study: _shrunken(values, predictive.scale)
        for study, values in zip(analysis.included, _effects(predictive, level), strict=True)
    }
    studies = tuple(
        StudyResult(
            study=study.name,
            excluded=study.excluded,
            data=data_by_name({symbol: evaluate(formula, values) for symbol, formula in study.data.items()}),
            covariates={name: float(evaluate(value, values)) for name, value in study.setting.covariates.items()},
            stratum=study.setting.stratum,
            observed=observed.get(study),
            shrunken=effects.get(study),
        )
        for study in analysis.studies
    )
    summaries, before = _summaries(predictive, level, notes), DistributionLabel("prior", "heterogeneity")
    return MetaAnalysisResult(
        component=component.name,
        heterogeneity=summaries.heterogeneity,
        heterogeneity_prior=summarise_if_possible(predictive.prior_heterogeneity, level, before, notes),
        mean=summaries.mean,
        coefficients=summaries.coefficients,
        strata=summaries.strata,
        studies=studies,
        prediction=_prediction(predictive, level, notes),
        left_out=Deferred(partial(_left_out, [study.name for study in analysis.included], predictive, level)),
    )
