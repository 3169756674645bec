"""What `analyze` says of a prior, before any data."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.results.serialise import key_if, optional
from borrowspec.results.summaries import CriterionResult, EffectiveSizes, RatioSummary, Summary


@dataclass(frozen=True)
class StudyEstimate:
    """A study's estimate and interval, on the parameter's own scale."""

    estimate: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class ShrunkenEstimate(StudyEstimate):
    """A study's effect in the meta-analysis, as a normal on the working scale with this `mean` and `sd`."""

    mean: float | None
    sd: float | None


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    study: str
    excluded: str | None
    """The reason, for a study that is left out. It then has no estimates."""
    data: Mapping[str, float | None]
    observed: StudyEstimate | None
    """From this study alone, with an exact interval."""
    shrunken: ShrunkenEstimate | None


@dataclass(frozen=True, kw_only=True)
class MetaAnalysisResult:
    component: str
    heterogeneity: Summary
    """The between-study sd, given the studies."""
    heterogeneity_prior: Summary
    studies: tuple[StudyResult, ...]


@dataclass(frozen=True, kw_only=True)
class _Weight:
    weight: float | None


@dataclass(frozen=True, kw_only=True)
class PriorComponentResult(Summary, _Weight):
    """A component's weight and its summary. The fields of the last base class are written first."""


@dataclass(frozen=True, kw_only=True)
class PriorSummary(Summary):
    """The prior of an arm's parameter. That of a contrast has the summary alone."""

    ess: EffectiveSizes | None = optional()
    components: Mapping[str, PriorComponentResult] = key_if("ess", default={})
    heterogeneity: Summary | None = optional()
    """That of the first meta-analysis."""
    meta_analyses: tuple[MetaAnalysisResult, ...] = key_if("meta_analyses", default=())


@dataclass(frozen=True, kw_only=True)
class PriorResult(PriorSummary):
    """The prior of the parameter that is decided on, with its answers to the spec's questions."""

    probabilities: Mapping[str, float | None]
    derived: Mapping[str, Summary]
    criteria: tuple[CriterionResult, ...]
    ratio: RatioSummary | None = optional()


@dataclass(frozen=True)
class ArmBeforeData:
    prior: PriorSummary | None
    """None if it depends on the current data."""
