"""The cells that summarise a distribution, weigh a component and state a verdict."""

from collections.abc import Iterable, Sequence

from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.trial import Trial
from borrowspec.presentation.courses import COURSES
from borrowspec.presentation.numbers import MISSING, Number, Numbers, given, percent, size
from borrowspec.presentation.tables.table import Cells
from borrowspec.presentation.words.telling import Telling
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import (
    EffectiveSizes,
    Judgement,
    MeanResult,
    PredictiveTails,
    RatioSummary,
    Summary,
)

SIZE_METHODS = {"elir": "ELIR", "elir_rbest": "ELIR, own scale", "moment": "Moment", "morita": "Morita"}
"""The title of each field of `EffectiveSizes`."""
_ROUNDED_SUM = 1e-14


def interval_title(level: float) -> str:
    return f"{percent(level)} interval"


def shared_interval_title(main: Trial, others: Iterable[Trial]) -> str:
    """For a column whose other rows are of these trials, in which a constant may change the level."""
    if any(trial.level != main.level for trial in others):
        return "Interval at the level of the row"
    return interval_title(main.level)


def mean_cell(summary: Summary, numbers: Numbers) -> Number:
    return numbers.located(summary.mean, summary.lower, summary.upper)


def median_cell(summary: Summary | RatioSummary, numbers: Numbers) -> Number:
    return numbers.located(summary.median, summary.lower, summary.upper)


def interval_cell(summary: Summary | RatioSummary, numbers: Numbers) -> Number:
    return numbers.interval(summary.lower, summary.upper)


def quantile_cells(summary: Summary | RatioSummary, level: float, numbers: Numbers) -> Cells:
    return [("Median", median_cell(summary, numbers)), (interval_title(level), interval_cell(summary, numbers))]


def summary_cells(summary: Summary | RatioSummary, level: float, numbers: Numbers, variance: bool = True) -> Cells:
    """The moments, which are blank for a ratio, then the median and the interval."""
    moments: dict[str, str] = {"Mean": "", "SD": "", "Variance": ""}
    if isinstance(summary, Summary):
        moments["Mean"] = mean_cell(summary, numbers)
        moments["SD"] = numbers.num(summary.sd)
        moments["Variance"] = numbers.num(summary.variance)
    if not variance:
        del moments["Variance"]
    return [*moments.items(), *quantile_cells(summary, level, numbers)]


def told_cells(summary: Summary, told: Telling, level: float, numbers: Numbers, variance: bool = True) -> Cells:
    """The same for the parameter as it is told. A ratio has its quantiles first, and then the moments of its log."""
    cells = summary_cells(summary, level, numbers, variance)
    if not told.ratio:
        return cells
    moments = [(told.moment(title), cell) for title, cell in cells[:-2]]
    return quantile_cells(told.quantiles(summary), level, numbers) + moments


def size_cells(sizes: EffectiveSizes, methods: Iterable[str] = SIZE_METHODS) -> Cells:
    return [(SIZE_METHODS[method], size(getattr(sizes, method))) for method in methods]


def is_certain(prior_weight: float | None) -> bool:
    """Whether it is 0 or 1, which no data can change. A group's 1 is a sum, with its rounding."""
    return prior_weight is not None and (prior_weight == 0 or prior_weight > 1 - _ROUNDED_SUM)


def prior_weight_cell(weight: float | None, depends_on_data: bool, numbers: Numbers) -> Number:
    """In full where it follows from the spec alone."""
    return numbers.share(weight) if depends_on_data else numbers.typed(weight)


def posterior_weight_cell(prior_weight: float | None, weight: float | None, numbers: Numbers) -> Number:
    """It is printed as 0 or 1 only if the prior weight is."""
    if weight is not None and is_certain(prior_weight):
        return given(round(weight))
    return numbers.prob(weight)


def predictive_cell(log_predictive: float | None, numbers: Numbers) -> Number:
    """Data that are impossible have no log."""
    return given(0) if log_predictive is None else numbers.from_log(log_predictive)


def tail_cells(tails: PredictiveTails, numbers: Numbers) -> tuple[Number, Number]:
    """The lower tail and the upper. Both are exactly 1 where no other outcome is possible."""
    is_only_outcome = tails.below == tails.above == 1
    return numbers.prob(tails.below, exact=is_only_outcome), numbers.prob(tails.above, exact=is_only_outcome)


def criterion_cell(result: Judgement, threshold: float, numbers: Numbers) -> Number:
    """The probability or the mean in a criterion, with the digits that tell it from the threshold."""
    if isinstance(result, MeanResult):
        return numbers.near(result.mean, threshold)
    return numbers.prob(result.probability, against=threshold)


def criterion_cells(results: Sequence[Judgement], criteria: Sequence[LookCriterion], numbers: Numbers) -> list[str]:
    """The same for each of the criteria."""
    pairs = zip(results, criteria, strict=False)
    return [criterion_cell(result, criterion.threshold, numbers) for result, criterion in pairs]


def thresholds_of(result: ScenarioResult, trial: Trial) -> list[float]:
    """Of the criteria that judge these data: those for success, and then those for futility."""
    if result.look:
        return [criterion.threshold for criterion in result.look.criteria + result.look.futility]
    return [criterion.threshold for criterion in trial.success + trial.futility]


def in_one_cell(values: Sequence[str]) -> str:
    """A lone number stays a number, with all its digits for the CSV."""
    if len(values) == 1:
        return values[0]
    return "; ".join(values) or MISSING


def look_criteria_cells(result: ScenarioResult, trial: Trial, numbers: Numbers) -> Cells:
    """The values in the criteria of the data's own analysis: those for success, and those for futility."""
    judged = zip(result.criteria + result.futility, thresholds_of(result, trial), strict=True)
    values = [criterion_cell(judgement, threshold, numbers) for judgement, threshold in judged]
    count = len(result.criteria)
    cells: Cells = [("For success", in_one_cell(values[:count]))]
    if trial.futility or any(look.futility for look in trial.analysis.looks):
        cells.append(("For futility", in_one_cell(values[count:])))
    return cells


def course(decision: str | None) -> str:
    """A decision at a look. There is none if it needs a predictive probability that cannot be given."""
    return COURSES[decision] if decision else "none"


def verdict_of(result: ScenarioResult) -> str:
    return course(result.decision) if result.look else verdict(result.success, result.decision)


def verdict(success: bool | None, decision: str | None) -> str:
    """Under a spec that has a rule, only interim data that name no look have no verdict."""
    if decision:
        return decision
    if success is None:
        return "interim"
    return "success" if success else "no success"
