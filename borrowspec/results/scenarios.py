"""What `analyze` says after one set of data."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.results.borrowing import ArmBorrowing, ScenarioBorrowing
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.serialise import by_arm, hidden, key_if, optional
from borrowspec.results.summaries import CriterionResult, EffectiveSizes, PredictiveTails, Summary


@dataclass(frozen=True, kw_only=True)
class PosteriorSummary(Summary):
    ess: EffectiveSizes | None = optional()
    """None for a contrast, and in a sensitivity analysis."""


@dataclass(frozen=True, kw_only=True)
class ComponentWeights:
    """How the data reweigh a component. The odds are for it against all the others together."""

    prior_weight: float | None
    posterior_weight: float | None
    predictive: float | None
    log_predictive: float | None
    bayes_factor: float | None
    log_bayes_factor: float | None
    posterior_odds: float | None


@dataclass(frozen=True, kw_only=True)
class ComponentResult(Summary, ComponentWeights):
    """A component's weights, then the summary of its own posterior: the last base class is written first."""

    conflict: PredictiveTails | None


@dataclass(frozen=True, kw_only=True)
class ThresholdResult:
    """The probability that a hyperparameter reaches `value`."""

    value: float | None
    conditional: float | None
    """Given that one of the components which use it holds."""
    joint: float | None


@dataclass(frozen=True, kw_only=True)
class HyperparameterResult(Summary):
    """Its posterior, within the components that use it."""

    threshold: ThresholdResult | None = optional()


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    data: Mapping[str, float | None]
    posterior: PosteriorSummary
    log_predictive: float | None
    conflict: PredictiveTails | None
    """Under the prior."""
    components: Mapping[str, ComponentResult]
    hyperparameters: Mapping[str, HyperparameterResult]
    posterior_predictive: PredictiveTails | None = key_if("is_full")
    borrowing: ArmBorrowing | None = key_if("writes_borrowing", default=None)
    writes_borrowing: bool = hidden(default=False)
    """True for each of the main model's two arms. An only arm's borrowing is written with the scenario's."""

    @property
    def is_full(self) -> bool:
        """False in a sensitivity analysis, which leaves out the costly side results."""
        return self.posterior.ess is not None


@dataclass(frozen=True, kw_only=True)
class ExactResult:
    """The answer of a regression's exact likelihood, where the cells are too sparse for its approximation."""

    posterior: Summary
    criteria: tuple[CriterionResult, ...]


@dataclass(frozen=True, kw_only=True)
class ScenarioResult:
    posterior: PosteriorSummary = key_if("has_contrast")
    """Of the parameter that is decided on. With one arm it is that arm's, and is written there."""
    arms: Mapping[str, ArmResult] = by_arm()
    probabilities: Mapping[str, float | None]
    derived: Mapping[str, Summary]
    criteria: tuple[CriterionResult, ...]
    success: bool | None
    """None without criteria, and at an interim look."""
    predictive_success: float | None = key_if("is_interim")
    futility: tuple[CriterionResult, ...] = key_if("futility")
    decision: str | None = key_if("futility")
    """go, stop or consider. None without criteria of futility, and where `success` is None."""
    error_estimate: float
    borrowing: ScenarioBorrowing | None = key_if("is_main", default=None)
    exact: ExactResult | None = key_if("is_sparse", default=None)
    diagnostics: tuple[Diagnostic, ...] = ()
    tipping: Mapping[str, tuple[float, ...] | None] = key_if("tipping", default={})
    """For each varied constant, the values at which the verdict flips; None if some could be missed."""

    is_interim: bool = hidden()
    is_main: bool = hidden(default=False)
    """Whether it is of the main model at the spec's constants. Borrowing is measured there alone."""
    is_sparse: bool = hidden(default=False)

    @property
    def has_contrast(self) -> bool:
        return len(self.arms) > 1
