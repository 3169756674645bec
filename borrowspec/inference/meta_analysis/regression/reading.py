"""From a meta-analytic node with covariates or strata to its numbers. What cannot be computed is refused here."""

from collections.abc import Callable

import numpy as np

from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.nodes import Node
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.propriety import why_improper
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.spec.tree import ROUGH_ACCURACY, MetaAnalysis, Prior, Setting

MOST_FOR_NORMAL_ROWS, MOST_FOR_OTHER_ROWS = (12, 3), (2, 4)
"""Of coefficients, and of strata."""


def _check_size(analysis: MetaAnalysis) -> None:
    is_normal = analysis.likelihood.is_normal
    coefficients, strata = MOST_FOR_NORMAL_ROWS if is_normal else MOST_FOR_OTHER_ROWS
    subject = f"a meta-analysis of {'estimates' if is_normal else 'counts or sds'} can have at most"
    if len(analysis.coefficients) > coefficients:
        found = f"not {len(analysis.coefficients)} (a factor has one for each level but its first)"
        raise refusal(analysis.at, f"{subject} {coefficients} coefficients, {found}; drop a covariate, or merge levels")
    if len(analysis.strata) > strata:
        raise refusal(analysis.at, f"{subject} {strata} strata, not {len(analysis.strata)}; merge some")


def _mean_and_sd(name: str, declared: Prior | None, density: Density | None) -> tuple[float, float]:
    if declared is None:
        return 0.0, np.inf
    if not (isinstance(density, FamilyDensity) and density.is_normal):
        message = f"with covariates or strata, the prior of '{name}' must be 'normal', without 'truncate', or 'flat'"
        raise refusal(declared.at, message)
    mean, variance = density.parameters.values()
    return float(mean), float(np.sqrt(variance))


def meta_regression(
    node: MetaAnalytic, rows: Sample, values: Values, density_of: Callable[[Node, Scale], Density]
) -> MetaRegression:
    """Given its included rows, the values of the constants, and a way from the node of a prior to its density."""
    analysis = node.analysis
    _check_size(analysis)
    declared = [("mean", analysis.mean), *analysis.coefficients.items()]
    priors = [
        _mean_and_sd(name, typed, density_of(prior, IDENTITY) if prior else None)
        for (name, typed), prior in zip(declared, (node.mean, *node.coefficients), strict=True)
    ]
    strata = list(node.stratum_priors)

    def covariates(setting: Setting) -> Array:
        return np.array([evaluate(setting.covariates[name], values) for name in analysis.coefficients], float)

    model = MetaRegression(
        rows=rows,
        names=tuple(row.name for row in analysis.included),
        covariates=np.array([covariates(row.setting) for row in analysis.included]),
        strata=np.array([strata.index(row.setting.stratum) for row in analysis.included]),
        current=covariates(analysis.current),
        current_stratum=strata.index(analysis.current.stratum),
        coefficient_names=tuple(analysis.coefficients),
        stratum_names=tuple(analysis.strata),
        prior_means=np.array([mean for mean, _ in priors]),
        prior_sds=np.array([sd for _, sd in priors]),
        sd_priors=tuple(density_of(prior, LOG) for prior in node.stratum_priors.values()),
        accuracy=ROUGH_ACCURACY if analysis.is_rough else ACCURACY,
    )
    reason = why_improper(model)
    if reason:
        raise refusal(analysis.at, reason)
    return model
