"""How much is borrowed: after one set of data, and across the outcomes that are plausible."""

from collections.abc import Mapping

from borrowspec.results.result import Result
from borrowspec.results.serialise import by_arm, hidden, inline, key_if, optional
from borrowspec.results.summaries import EffectiveSizes, Judgement, Summary


class LinkResult(Result):
    """How tight one component's link is beside the likelihood, on the working scale."""

    component: str
    at: Mapping[str, float | None]
    """The value that was used for each hyperparameter: its median."""
    precision: float | None
    likelihood_precision: float | None
    relative_precision: float | None
    historical_variance: float | None
    current_weight: float | None
    exact: bool
    """Whether `current_weight` is exactly the current estimate's weight in the component's posterior mean."""


class BorrowingMeasures(Result):
    """One arm's posterior beside the comparator's. Those of a contrast are in `WithoutBorrowing`."""

    historical_weight: float | None
    spike_weight: float | None
    estimate: float | None
    estimate_without_borrowing: float | None
    variance: float | None
    variance_without_borrowing: float | None
    gain: float | None
    """The information that is borrowed, as a multiple of the trial's own."""
    patients: float | None
    events: float | None = optional()
    """For survival times: the gain times the number of events."""


class ArmBorrowing(BorrowingMeasures):
    """The measures of one arm after one set of data, with its links."""

    links: tuple[LinkResult, ...]


class WithoutBorrowing(Result):
    """The spec's rule, applied to the comparator's posterior of the parameter that is decided on."""

    estimate: float | None
    estimate_without_borrowing: float | None
    criteria_without_borrowing: tuple[Judgement, ...]
    success_without_borrowing: bool | None
    futility_without_borrowing: tuple[Judgement, ...] = key_if("has_decision")
    decision_without_borrowing: str | None = key_if("has_decision")
    has_decision: bool = hidden()
    posterior_without_borrowing: Summary | None = optional()
    """For the real data."""


class ScenarioBorrowing(Result):
    """How much is borrowed after one set of data."""

    only_arm: ArmBorrowing | None = inline()
    """None with two arms, each of which has its own."""
    verdict: WithoutBorrowing | None = inline()
    """None without a comparator."""


class PlausibleOutcome(Result):
    """The measures of borrowing after one outcome."""

    outcome: float
    share: float
    """Its weight in the means over the outcomes."""
    measures: BorrowingMeasures = inline()


class Extremes(Result):
    """Of one measure over the plausible outcomes."""

    largest: float
    largest_at: float
    smallest: float
    smallest_at: float
    mean: float


class PlausibleBorrowing(Result):
    """The measures of borrowing in one arm, across round outcomes at its planned size."""

    outcome: str
    """The outcome's name in the data, such as "events"."""
    control_events: float | None
    """In a regression: the control group's outcome, which is held fixed."""
    exposure: float | None = optional()
    """For survival times: the time at risk that history predicts for the plan, which is held fixed."""
    grid: Mapping[str, float]
    """Its `from`, `to` and `step`."""
    agreement: float
    """The outcome that history predicts."""
    no_effect: float | None
    """The outcome that the null value predicts."""
    weighting: str
    """What the shares are: prior_predictive or equal."""
    outcomes: tuple[PlausibleOutcome, ...]
    historical_weight: Extremes | None
    spike_weight: Extremes | None
    gain: Extremes | None
    patients: Extremes | None


class ArmInfluence(Result):
    """How much one arm would borrow at its planned size."""

    plausible: PlausibleBorrowing | None
    links: tuple[LinkResult, ...]
    is_compared: bool = hidden()
    """Whether the comparator gives this arm another prior, under the same kind of likelihood."""
    ess: EffectiveSizes | None = optional()
    """Of the prior of an arm with nuisance parameters, which are held at their prior medians."""


class InfluenceResult(Result):
    """Borrowing before the data."""

    comparator: str | None
    """What the analysis without borrowing is, in words."""
    held: Mapping[str, float] = key_if("held", default={})
    """Each nuisance parameter is taken as known here, at this value: its prior median."""
    arms: Mapping[str, ArmInfluence] = by_arm()
    """Those that borrow."""
