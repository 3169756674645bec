"""What is said of any distribution, prior or posterior. None stands for a number that cannot be given."""

from borrowspec.results.result import Result


class Summary(Result):
    """On the quantity's own scale. `lower` and `upper` are the ends of the equal-tailed interval."""

    mean: float | None = None
    sd: float | None = None
    variance: float | None = None
    median: float | None = None
    lower: float | None = None
    upper: float | None = None


class RatioSummary(Result, kw_only=False):
    """Of the ratio whose log is the parameter. Quantiles carry over to the exponential; moments do not."""

    median: float | None
    lower: float | None
    upper: float | None


class EffectiveSizes(Result, kw_only=False):
    """What a distribution is worth, in the likelihood's unit of size, by each method."""

    elir: float | None = None
    elir_rbest: float | None = None
    moment: float | None = None
    morita: float | None = None


class CriterionResult(Result, kw_only=False):
    """The probability of a criterion's event, and whether it meets the threshold."""

    probability: float | None = None
    met: bool | None = None

    @property
    def value(self) -> float | None:
        """What is compared with the threshold."""
        return self.probability


class MeanResult(Result, kw_only=False):
    """The posterior mean that a criterion is about, and whether it meets the bound."""

    mean: float | None = None
    met: bool | None = None

    @property
    def value(self) -> float | None:
        """What is compared with the bound."""
        return self.mean


Judgement = CriterionResult | MeanResult
"""The result of any criterion. That of `predictive_success` is a `CriterionResult`."""


class PredictiveTails(Result, kw_only=False):
    """The predictive probability of an outcome at or below the observed one, and at or above it."""

    below: float
    above: float

    @property
    def smaller(self) -> float:
        return min(self.below, self.above)
