"""The posteriors of a meta-regression's mean, coefficients and strata."""

from dataclasses import dataclass

import numpy as np

from borrowspec.analysis.summaries import summary_of, summary_probabilities
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.summaries import Summary


@dataclass(frozen=True)
class PooledSummaries:
    """Given the studies. One that misses its accuracy is empty."""

    heterogeneity: Summary
    mean: Summary
    coefficients: dict[str, Summary]
    strata: dict[str, Summary]


def _along(
    pooled: MetaRegressionDensity, direction: Array, level: float, label: DistributionLabel, notes: Notes
) -> Summary:
    with notes.optional("summary", distribution=label):
        quantiles = pooled.quantiles_along(direction, summary_probabilities(level))
        if np.isnan(quantiles).any():
            raise AccuracyError("its quantiles could not be computed to their accuracy")
        return summary_of(quantiles, *pooled.moments_along(direction), label, notes)
    return Summary()


def _of_sd(pooled: MetaRegressionDensity, stratum: int, level: float, name: str, notes: Notes) -> Summary:
    label = DistributionLabel("posterior", "heterogeneity", name)
    with notes.optional("summary", distribution=label):
        quantiles = np.exp(pooled.sd(stratum).quantile(np.zeros(3, np.intp), summary_probabilities(level)))
        return summary_of(quantiles, *pooled.sd_moments(stratum), label, notes)
    return Summary()


def pooled_summaries(pooled: MetaRegressionDensity, level: float, notes: Notes) -> PooledSummaries:
    model = pooled.model
    sds = [_of_sd(pooled, stratum, level, name, notes) for stratum, name in enumerate(model.stratum_names or [""])]
    mean = _along(pooled, model.declared[0], level, DistributionLabel("posterior", "mean"), notes)
    coefficients = {
        name: _along(pooled, direction, level, DistributionLabel("posterior", "coefficient", name), notes)
        for name, direction in zip(model.coefficient_names, model.declared[1:], strict=True)
    }
    strata = dict(zip(model.stratum_names, sds, strict=False))
    return PooledSummaries(sds[model.current_stratum], mean, coefficients, strata)
