"""What a meta-analysis says of the studies in it."""

import numpy as np
from scipy.special import ndtri

from borrowspec.analysis.summaries import summarise_if_possible
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.graph.components import Component
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.meta_analysis.shrinkage import shrunken
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import Json, number


def _observed(studies: Sample, level: float) -> list[Json]:
    """Each study by itself, with its exact interval: Clopper-Pearson's for a proportion, Garwood's for a rate."""
    likelihood, rows, ends = studies.likelihood, np.arange(studies.size), []
    assert likelihood.pivot is not None
    sides = (likelihood.pivot.above, (1 - level) / 2, -np.inf), (likelihood.pivot.below, (1 + level) / 2, np.inf)
    for formulas, probability, edge in sides:
        parameters = np.array([evaluate(formula, studies.data) for formula in formulas])
        empty = (parameters == 0).any(0) & (likelihood.key != "normal")
        pivot = FamilyDensity.member(
            likelihood.pivot.family, likelihood.scale, len(rows), *np.where(empty, 1, parameters)
        )
        ends.append(
            to_natural(likelihood.scale, np.where(empty, edge, pivot.quantile(rows, np.full(len(rows), probability))))
        )
    outcome, size = studies.data.values()
    estimates = outcome if likelihood.key == "normal" else outcome / size
    return [
        dict(zip(("estimate", "lower", "upper"), map(number, own), strict=True))
        for own in zip(estimates, *ends, strict=True)
    ]


def _shrunken(mean: float, sd: float, scale: Scale, level: float) -> Json | None:
    if np.isnan(mean):
        return None
    ends = to_natural(scale, mean + sd * ndtri([0.5, (1 - level) / 2, (1 + level) / 2]))
    return dict(zip(("estimate", "lower", "upper", "mean", "sd"), map(number, (*ends, mean, sd)), strict=True))


def meta_analysis_result(
    component: Component, pooled: MetaAnalyticDensity, values: Values, level: float, notes: Notes
) -> Json:
    distribution = component.meta_analysis
    assert distribution is not None
    effects = [_shrunken(mean, sd, pooled.scale, level) for mean, sd in zip(*shrunken(pooled), strict=True)]
    results = dict(
        zip(distribution.analysis.included, zip(_observed(pooled.studies, level), effects, strict=True), strict=True)
    )
    studies = [
        {
            "study": study.name,
            "excluded": study.excluded,
            "data": {
                symbol.name.removeprefix("data."): number(evaluate(x, values)) for symbol, x in study.data.items()
            },
            **dict(zip(("observed", "shrunken"), results.get(study, (None, None)), strict=True)),
        }
        for study in distribution.analysis.studies
    ]
    return {
        "component": component.name,
        "heterogeneity": summarise_if_possible(
            pooled.heterogeneity, level, DistributionLabel("posterior", "heterogeneity"), notes
        ),
        "heterogeneity_prior": summarise_if_possible(
            pooled.prior_heterogeneity, level, DistributionLabel("prior", "heterogeneity"), notes
        ),
        "studies": studies,
    }
