"""The metrics of a design, each declared once. A new one is a function and an entry in `METRICS`.

The spec's schema, the design and the tables all read these declarations. A metric is computed from the few questions
that `Repetitions` answers, so it needs to know nothing of the likelihood, the arms or the prior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from borrowspec.expressions.arrays import Array


class PosteriorBatch(Protocol):
    """The parameter's posterior, on its own scale, after each of some outcomes. Answers have one entry for each."""

    def mean(self) -> Array: ...

    def std(self) -> Array: ...

    def ppf(self, q: float) -> Array: ...

    def interval(self, confidence: float) -> tuple[Array, Array]: ...


Statistic = Callable[[PosteriorBatch], Array]
"""A number that is read off each posterior. It must change continuously with an estimate."""


class Repetitions(Protocol):
    """A trial, repeated endlessly under each of some truths. Answers have one entry for each truth."""

    @property
    def level(self) -> float:
        """Of the credible interval."""

    @property
    def truth(self) -> Array:
        """The true value of the parameter, on its own scale."""

    @property
    def success(self) -> Array:
        """The probability of success at any analysis."""

    @property
    def success_ignoring_futility(self) -> Array:
        """The same if no look ever stops for futility."""

    @property
    def expected_size(self) -> Array:
        """All arms together: patients, exposure, or the fraction of the information."""

    @property
    def futility(self) -> Array:
        """The probability of ending with the criteria for futility met, and not those for success."""

    @property
    def error_moments(self) -> tuple[Array, Array]:
        """The mean of the posterior mean's error, and of its square. For a ratio, these are of its log."""

    def coverage(self, level: float) -> Array:
        """The probability that the equal-tailed interval at this level holds the truth."""

    def mean_of(self, statistic: Statistic) -> Array:
        """The mean of a statistic of the posterior; NaN if some outcome leaves it without a value."""


@dataclass(frozen=True)
class Metric:
    name: str
    """In a spec, and in the JSON."""
    title: str
    """At the head of a table's column."""
    compute: Callable[[Repetitions], Array]
    is_probability: bool = False
    meaning: str = ""
    """The report's sentence about a metric of estimation. {level} stands for the interval's level."""


def _neither_decision(trials: Repetitions) -> Array:
    return np.asarray(np.maximum(1 - trials.success - trials.futility, 0))


def _mean_width(trials: Repetitions) -> Array:
    def width(posterior: PosteriorBatch) -> Array:
        lower, upper = posterior.interval(trials.level)
        return np.asarray(upper - lower)

    return trials.mean_of(width)


SUCCESS = Metric("success", "P(success)", lambda trials: trials.success, is_probability=True)

DECISIONS = (
    Metric("go", "P(go)", lambda trials: trials.success, is_probability=True),
    Metric("consider", "P(consider)", _neither_decision, is_probability=True),
    Metric("stop", "P(stop)", lambda trials: trials.futility, is_probability=True),
)
"""A spec does not name these. They come with `success` if it has criteria for futility."""

IGNORING_FUTILITY = Metric(
    "success_ignoring_futility",
    "P(success), ignoring futility",
    lambda trials: trials.success_ignoring_futility,
    is_probability=True,
)
EXPECTED_SIZE = Metric("expected_size", "Expected size", lambda trials: trials.expected_size)
OF_LOOKS = (IGNORING_FUTILITY, EXPECTED_SIZE)
"""Nor these, which every design has. They say something new only with looks."""

METRICS = {
    metric.name: metric
    for metric in (
        SUCCESS,
        Metric(
            "bias",
            "Bias",
            lambda trials: trials.error_moments[0],
            meaning="Bias is the expected error of that estimate.",
        ),
        Metric(
            "mse",
            "MSE",
            lambda trials: trials.error_moments[1],
            meaning="The mean squared error (MSE) is the expected square of its error.",
        ),
        Metric(
            "coverage",
            "Coverage",
            lambda trials: trials.coverage(trials.level),
            is_probability=True,
            meaning="Coverage is the probability that the {level} posterior interval holds the true value.",
        ),
        Metric(
            "width", "Width", _mean_width, meaning="Width is the expected length of the {level} posterior interval."
        ),
        *DECISIONS,
        *OF_LOOKS,
    )
}

SELECTABLE = tuple(name for name, metric in METRICS.items() if metric not in DECISIONS + OF_LOOKS)
"""The names that a spec may list under `metrics`."""
DEFAULTS = ("success", "bias", "mse")
