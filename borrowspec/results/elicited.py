"""What an expert said, beside what was fitted to it."""

from collections.abc import Mapping

from borrowspec.results.result import Result
from borrowspec.results.serialise import optional


class FittedJudgement(Result):
    """A quantile, or a finite edge of a histogram."""

    value: float
    probability: float
    """What the expert puts below the value."""
    chips: float | None = optional()
    """Those in the bin that ends here."""
    used: bool
    """False for a probability of 0 or 1, which the fit leaves out."""
    fitted_probability: float
    """What the fit puts below the value."""
    fitted_value: float | None
    """The fit's quantile at the expert's probability. None if that is not used."""

    @property
    def gap(self) -> float:
        return abs(self.fitted_probability - self.probability)


class ElicitedResult(Result):
    """One elicited prior, before any truncation or link."""

    of: str
    """Words for the prior that it is, or is a component of."""
    component: str
    family: str
    source: str
    """quantiles or histogram."""
    parameters: Mapping[str, float]
    """By the keys under which they could be typed."""
    sum_of_squares: float
    judgements: tuple[FittedJudgement, ...]
    """In rising order."""

    @property
    def name(self) -> str:
        return f"the component '{self.component}' of {self.of}" if self.component else self.of
