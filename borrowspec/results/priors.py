"""What `analyze` says of a prior, before any data."""

from collections.abc import Mapping
from typing import Literal

from borrowspec.results.baseline import IntervalEnds
from borrowspec.results.result import Result
from borrowspec.results.serialise import Deferred, key_if, optional
from borrowspec.results.summaries import EffectiveSizes, Judgement, RatioSummary, Summary


class StudyEstimate(Result, kw_only=False):
    """A study's estimate and interval, on the parameter's own scale."""

    estimate: float | None
    lower: float | None
    upper: float | None


class ShrunkenEstimate(StudyEstimate, kw_only=False):
    """A row's posterior median and interval in the meta-analysis. Its `mean` and `sd` are on the working scale."""

    mean: float | None
    sd: float | None


class StudyResult(Result):
    """One study of a meta-analysis."""

    study: str
    excluded: str | None
    """The reason, for a study that is left out. It then has no estimates."""
    data: Mapping[str, float | None]
    covariates: Mapping[str, float] = key_if("covariates", default={})
    stratum: str | None = optional()
    observed: StudyEstimate | None
    """From this study alone, with an exact interval."""
    shrunken: ShrunkenEstimate | None


class LeftOutResult(Result):
    """A meta-analysis without one of its studies."""

    study: str
    prediction: Summary = Summary()
    """For a new study, before any truncation or link."""
    heterogeneity: float | None = None
    """The posterior median of the between-study sd. With strata, that of the new trial's."""
    reason: Literal["only_study", "improper", "inaccurate"] | None = None
    """Why there are no numbers. With "improper", the other studies need not hold a flat prior in place."""


class MetaAnalysisResult(Result):
    """The meta-analysis in one component."""

    component: str
    heterogeneity: Summary
    """The between-study sd, given the studies. With strata, that of the new trial's."""
    heterogeneity_prior: Summary
    mean: Summary | None = optional()
    """Given the studies, on the working scale, where every covariate is 0."""
    coefficients: Mapping[str, Summary] = key_if("coefficients", default={})
    strata: Mapping[str, Summary] = key_if("strata", default={})
    """The between-study sd of each, given the studies."""
    studies: tuple[StudyResult, ...]
    prediction: StudyEstimate | None
    """The median and the interval for a new study, before any truncation or link."""
    left_out: Deferred[tuple[LeftOutResult, ...]] = Deferred(tuple)
    """For each included study."""


class _Weight(Result):
    """A base class, so that the weight is written before the summary."""

    weight: float | None


class PriorComponentResult(Summary, _Weight):
    """A component's weight and its summary. The fields of the last base class are written first."""


class PriorSummary(Summary):
    """The prior of an arm's parameter. That of a contrast has the summary alone."""

    ess: EffectiveSizes | None = optional()
    components: Mapping[str, PriorComponentResult] = key_if("ess", default={})
    heterogeneity: Summary | None = optional()
    """That of the first meta-analysis."""
    meta_analyses: tuple[MetaAnalysisResult, ...] = key_if("meta_analyses", default=())


class IntervalPrior(IntervalEnds):
    """One interval of a piecewise constant baseline hazard, before any data."""

    prior: PriorSummary
    """Of the control's hazard. Its sizes are in units of exposure."""


class NuisancePriorResult(Summary):
    """The prior of a hyperparameter that stands in a likelihood. Its summary is empty if it is improper."""

    meta_analyses: tuple[MetaAnalysisResult, ...] = key_if("meta_analyses", default=())


class PriorResult(PriorSummary):
    """The prior of the parameter that is decided on, with its answers to the spec's questions."""

    probabilities: Mapping[str, float | None]
    derived: Mapping[str, Summary]
    criteria: tuple[Judgement, ...]
    ratio: RatioSummary | None = optional()
    hyperparameters: Mapping[str, NuisancePriorResult] = key_if("hyperparameters", default={})
    """The nuisance parameters."""


class ArmBeforeData(Result, kw_only=False):
    """One arm, before any data."""

    prior: PriorSummary | None
    """None if it depends on the current data."""
    baseline: tuple[IntervalPrior, ...] = key_if("baseline", default=())
