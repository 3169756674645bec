"""What `analyze` says after one set of data."""

from collections.abc import Mapping

from borrowspec.results.baseline import IntervalResult
from borrowspec.results.borrowing import ArmBorrowing, ScenarioBorrowing, WithoutBorrowing
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.inputs import LookInputs, TrialSize
from borrowspec.results.result import Result
from borrowspec.results.serialise import by_arm, hidden, key_if, merged_into, optional
from borrowspec.results.summaries import EffectiveSizes, Judgement, PredictiveTails, RatioSummary, Summary


class PosteriorSummary(Summary):
    """A posterior's summary, with what it is worth."""

    ess: EffectiveSizes | None = optional()
    """None for a contrast, and in a sensitivity analysis."""


class ComponentWeights(Result):
    """How the data reweigh a component. The odds are for it against all the others together."""

    prior_weight: float | None
    posterior_weight: float | None
    predictive: float | None
    log_predictive: float | None
    bayes_factor: float | None
    log_bayes_factor: float | None
    posterior_odds: float | None


class ComponentResult(Summary, ComponentWeights):
    """A component's weights, then the summary of its own posterior: the last base class is written first."""

    conflict: PredictiveTails | None


class ThresholdResult(Result):
    """The probability that a hyperparameter reaches `value`."""

    value: float | None
    conditional: float | None
    """Given that one of the components which use it holds."""
    joint: float | None


class HyperparameterResult(Summary):
    """Its posterior, within the components that use it."""

    threshold: ThresholdResult | None = optional()


class ConjugateUpdate(Result):
    """How the data change a conjugate prior. Its parameters have the derivation's names: m and v, or a and b."""

    prior: Mapping[str, float | None]
    posterior: Mapping[str, float | None]
    prior_mean: float | None
    data_estimate: float | None
    data_share: float | None
    """The weight on `data_estimate` in the posterior mean. The rest is on `prior_mean`."""
    lowest_mean: float | None = optional()
    highest_mean: float | None = optional()
    """The posterior means after the lowest and the highest count, where counts are bounded."""


class ComponentWorkings(Result):
    """The numbers on the way to one component's posterior."""

    conjugate: ConjugateUpdate | None = optional()
    criteria: tuple[Judgement, ...] = key_if("criteria", default=())
    futility: tuple[Judgement, ...] = key_if("futility", default=())
    """With one arm: the criteria under this component's posterior alone. `predictive_success` has no value there."""
    error_estimate: float
    """That of the table or the grid behind its posterior; 0 for a closed form."""


class VarianceParts(Result):
    """A mixture's variance is the mean of its components' variances, plus the variance of their means."""

    within: float | None
    between: float | None


class ArmWorkings(Result):
    """The numbers on the way to an arm's posterior."""

    conjugate: ConjugateUpdate | None = optional()
    """For a prior that is one conjugate distribution."""
    components: Mapping[str, ComponentWorkings] = key_if("components")
    variance: VarianceParts | None = optional()
    hyperprior_means: Mapping[str, float | None] = key_if("hyperprior_means")
    definitions: Mapping[str, float | None] = key_if("definitions")
    """The moments that a structure takes from another prior, and the masses that a truncation keeps."""
    abbreviations: Mapping[str, float | None] = key_if("abbreviations")
    """The derivation's c_1, c_2 and so on, in the main model."""
    reported: Mapping[str, float | None] = key_if("reported", default={})
    """What a structure takes from the data, such as a discount function's power, by the words for it."""
    error_estimate: float
    """That of the tables and the grids behind the posterior; 0 for a closed form."""


class ArmResult(Result):
    """One arm, after one set of data."""

    data: Mapping[str, float | None]
    posterior: PosteriorSummary
    log_predictive: float | None
    conflict: PredictiveTails | None
    """Under the prior."""
    components: Mapping[str, ComponentResult]
    hyperparameters: Mapping[str, HyperparameterResult]
    baseline: tuple[IntervalResult, ...] = key_if("baseline", default=())
    """Each interval of a piecewise constant baseline hazard. A sensitivity analysis leaves them out."""
    posterior_predictive: PredictiveTails | None = key_if("is_full")
    workings: ArmWorkings | None = optional()
    """None in a sensitivity analysis."""
    borrowing: ArmBorrowing | None = key_if("writes_borrowing", default=None)
    writes_borrowing: bool = hidden(default=False)
    """True for each of the main model's two arms. An only arm's borrowing is written with the scenario's."""

    @property
    def is_full(self) -> bool:
        """False in a sensitivity analysis, which leaves out the costly side results."""
        return self.posterior.ess is not None


class ExactResult(Result):
    """The answer of a regression's exact likelihood, where the cells are too sparse for its approximation."""

    posterior: Summary
    criteria: tuple[Judgement, ...]


class LookReached(LookInputs):
    """The look that judges some data. Its sizes, fraction and thresholds are those of the data, and not of the plan."""

    number: int
    """Counted from 1."""
    final: TrialSize | None = key_if("resizes")
    """What `resize` makes of these data. None if it gives no size that is possible."""
    resizes: bool = hidden()


class ScenarioResult(Result):
    """One model, after one set of data."""

    posterior: PosteriorSummary = key_if("has_contrast")
    """Of the parameter that is decided on. With one arm it is that arm's, and is written there."""
    arms: Mapping[str, ArmResult] = by_arm()
    nuisance: Mapping[str, HyperparameterResult] = merged_into("hyperparameters")
    """The hyperparameters that stand in a likelihood."""
    log_predictive: float | None = key_if("has_joint_predictive", default=None)
    """Of both arms' data together. Arms that share a nuisance parameter have none by themselves."""
    probabilities: Mapping[str, float | None]
    derived: Mapping[str, Summary]
    ratio: RatioSummary | None = optional()
    look: LookReached | None = optional()
    stopped: str | None = optional()
    """success or futility, for a substudy that ended so at an earlier look. Its criteria then have no values."""
    criteria: tuple[Judgement, ...]
    """Those of success: at the data's look, or else at the final analysis."""
    success: bool | None
    """None without criteria, for `interim` data, and at a look unless the decision is go."""
    predictive_success: float | None = key_if("has_forecast")
    futility: tuple[Judgement, ...] = key_if("has_decision")
    decision: str | None = key_if("has_decision")
    """At a look: go, stop or continue; None if it turns on a predictive success that cannot be given.

    Otherwise go, stop or consider; None without criteria of futility, and where `success` is None.
    """
    error_estimate: float
    borrowing: ScenarioBorrowing | None = key_if("is_main", default=None)
    exact: ExactResult | None = key_if("is_sparse", default=None)
    diagnostics: tuple[Diagnostic, ...] = ()
    tipping: Mapping[str, tuple[float, ...] | None] = key_if("tipping", default={})
    """By constant, where `success`, or a look's decision, flips; None if some could be missed."""

    is_interim: bool = hidden()
    """Whether the data say `interim: true`, and so have no verdict."""
    has_forecast: bool = hidden()
    """Whether predictive success is asked for: by `interim`, or by a criterion of the look."""
    is_main: bool = hidden(default=False)
    """Whether it is of the main model at the spec's constants. Borrowing is measured there alone."""
    is_sparse: bool = hidden(default=False)
    is_comparison: bool = hidden(default=False)
    """Whether it is of one among several arms. Its `arms` and `nuisance` are then written with the whole trial's."""

    @property
    def is_compared(self) -> bool:
        """Whether the analysis without borrowing gave it an estimate, or a value in the first criterion."""
        plain = self.borrowing.verdict if self.borrowing else None
        if plain is None:
            return False
        first = (plain.criteria_without_borrowing + plain.futility_without_borrowing)[:1]
        return plain.estimate_without_borrowing is not None or any(each.value is not None for each in first)

    @property
    def has_contrast(self) -> bool:
        return len(self.arms) > 1

    @property
    def has_joint_predictive(self) -> bool:
        return self.has_contrast and bool(self.nuisance) and not self.is_comparison

    @property
    def without_borrowing(self) -> WithoutBorrowing | None:
        """The comparator's verdict on the same data, if there is one."""
        return self.borrowing.verdict if self.borrowing else None

    @property
    def has_decision(self) -> bool:
        return bool(self.futility or self.look or self.stopped)
