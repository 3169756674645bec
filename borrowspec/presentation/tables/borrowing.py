"""The cells that say how much is borrowed, and how tight a link is."""

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number, Numbers, given, size
from borrowspec.presentation.tables.table import Cells
from borrowspec.results.analysis import ModelResult
from borrowspec.results.borrowing import (
    ArmInfluence,
    BorrowingMeasures,
    LinkResult,
    PlausibleBorrowing,
    WithoutBorrowing,
)
from borrowspec.spec.planned_arms import Arm

LikelyRange = tuple[float | None, float | None]

HISTORY_WEIGHT = "Weight on history"
SPIKE_WEIGHT = "Weight on the spike"
INFORMATION = "Information borrowed"


def weight_cells(measures: BorrowingMeasures, numbers: Numbers) -> Cells:
    return [
        (HISTORY_WEIGHT, numbers.prob(measures.historical_weight)),
        (SPIKE_WEIGHT, numbers.prob(measures.spike_weight)),
    ]


def estimate_cells(
    measures: BorrowingMeasures | WithoutBorrowing | None, span: LikelyRange, numbers: Numbers, told: words.Telling
) -> Cells:
    """The posterior means with and without borrowing. Beside the `span` of other likely values, noise shows as 0.

    The exponential of the mean of a log is no mean, and is called an estimate.
    """
    means = (measures.estimate, measures.estimate_without_borrowing) if measures else (None, None)
    if told.ratio:
        titles = f"Estimated {told.ratio}", "Estimate without borrowing"
        return [(title, numbers.num(told.value(mean))) for title, mean in zip(titles, means, strict=True)]
    titles = "Posterior mean", "Mean without borrowing"
    return [(title, numbers.located(mean, *span)) for title, mean in zip(titles, means, strict=True)]


def estimate_meaning(told: words.Telling) -> str:
    """The sentence that says what those cells hold, if their titles do not."""
    if not told.ratio:
        return ""
    return f"An estimated {told.ratio} is the exponential of the posterior mean of its log, rather than its median."


def outcome_cell(outcome: float, told: words.Telling, numbers: Numbers) -> Number:
    """One of the plausible outcomes. Those are round on the scale of the results, and so not as ratios."""
    return numbers.num(told.value(outcome)) if told.ratio else given(outcome)


def span_of_means(plausible: PlausibleBorrowing) -> LikelyRange:
    """The least and the greatest posterior mean over the outcomes."""
    means = [point.measures.estimate for point in plausible.outcomes if point.measures.estimate is not None]
    return min(means, default=None), max(means, default=None)


def gain_number(gain: float | None, numbers: Numbers) -> Number:
    return numbers.num(gain, digits=3)


def amount_cell(measures: BorrowingMeasures | None, arm: Arm, in_units: bool, numbers: Numbers) -> tuple[str, str]:
    """What is borrowed: in the units of the arm's size, or else as a multiple of the data's own information."""
    if in_units:
        return f"{words.capital(words.unit_of(arm))} borrowed", size(measures.patients if measures else None)
    return INFORMATION, gain_number(measures.gain if measures else None, numbers)


def leading_amount(measures: BorrowingMeasures, arm: Arm, in_units: bool, numbers: Numbers) -> tuple[str, str]:
    """The same for a first page, where survival times borrow events and not time at risk."""
    if measures.events is not None:
        return "Events borrowed", size(measures.events)
    return amount_cell(measures, arm, in_units, numbers)


def link_cells(link: LinkResult, numbers: Numbers) -> Cells:
    return [
        ("Precision of the link", numbers.num(link.precision)),
        ("Relative to the likelihood’s", numbers.num(link.relative_precision)),
        ("Variance of history", numbers.num(link.historical_variance)),
        ("Weight on the current estimate", numbers.prob(link.current_weight)),
    ]


def influenced_arms(trial: Trial, result: ModelResult) -> list[tuple[Arm, ArmInfluence]]:
    """The arms that borrow, each with what it borrows before the data."""
    influences = result.influence.arms if result.influence else {}
    return [(arm, influences[arm.name]) for arm in trial.analysis.arms if arm.name in influences]


def divides(step: float, value: float) -> bool:
    """Whether the value is a whole number of steps, but for rounding."""
    return abs(value / step - round(value / step)) < 1e-6


def is_off_the_grid(outcome: float, plausible: PlausibleBorrowing) -> bool:
    """Whether it was added to the evenly spaced outcomes, as those that history and no effect predict may be."""
    grid = plausible.grid
    return not (grid["from"] <= outcome <= grid["to"] and divides(grid["step"], outcome - grid["from"]))
