"""A meta-analytic prior with each of its studies left out in turn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from borrowspec.analysis.summaries import median_and_interval, summarise, summary_probabilities
from borrowspec.errors import AccuracyError
from borrowspec.expressions.environment import quiet
from borrowspec.inference.meta_analysis.left_out import can_leave_out, left_out, without
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import LeftOutResult
from borrowspec.results.serialise import number
from borrowspec.results.summaries import Summary

Refit = Callable[[str], Any]
"""From a study's name to the predictive density without it, which has a `heterogeneity`; None if that is improper."""


def _refitted(name: str, refit: Refit, level: float) -> LeftOutResult:
    try:
        predictive = refit(name)
        if predictive is None:
            return LeftOutResult(study=name, reason="improper")
        return LeftOutResult(
            study=name,
            prediction=summarise(predictive, level, DistributionLabel("prior"), Notes()),
            heterogeneity=median_and_interval(predictive.heterogeneity, level).estimate,
        )
    except AccuracyError:
        return LeftOutResult(study=name, reason="inaccurate")


@quiet
def left_out_results(
    names: Sequence[str], refit: Refit, level: float, known: Mapping[str, LeftOutResult] | None = None
) -> tuple[LeftOutResult, ...]:
    """One for each study. Those that are not already `known` are refitted."""
    if len(names) == 1:
        return (LeftOutResult(study=names[0], reason="only_study"),)
    return tuple((known or {}).get(name) or _refitted(name, refit, level) for name in names)


def _divided_out(names: Sequence[str], pooled: MetaAnalyticDensity, level: float) -> dict[str, LeftOutResult]:
    """Of the studies that move the posterior so little that its own nodes serve."""
    studies = np.flatnonzero(can_leave_out(pooled))
    try:
        values, is_accurate = left_out(pooled, studies, summary_probabilities(level))
    except AccuracyError:
        return {}
    known = {}
    for study, column in zip(studies[is_accurate], values.T[is_accurate], strict=True):
        median, lower, upper, mean, sd, tau = map(number, column)
        variance = None if sd is None else sd**2
        prediction = Summary(mean=mean, variance=variance, sd=sd, median=median, lower=lower, upper=upper)
        known[names[study]] = LeftOutResult(study=names[study], prediction=prediction, heterogeneity=tau)
    return known


@quiet
def plain_left_out(names: Sequence[str], pooled: MetaAnalyticDensity, level: float) -> tuple[LeftOutResult, ...]:
    """Of a meta-analysis without covariates or strata, whose included studies have these names."""

    def refit(name: str) -> MetaAnalyticDensity | None:
        study = names.index(name)
        return without(pooled, study) if can_leave_out(pooled)[study] else None

    return left_out_results(names, refit, level, _divided_out(names, pooled, level) if len(names) > 1 else None)
