"""The scale on which the parameter is told. The log of a ratio is told as that ratio, and any other as it is."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import sympy as sp

from borrowspec.expressions.scales import LOG
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.names import label
from borrowspec.presentation.numbers import LARGEST_LOG, exponential
from borrowspec.presentation.words.phrases import Phrase, indefinite, phrase, symbol_name
from borrowspec.results.summaries import RatioSummary, Summary
from borrowspec.spec.plan import Analysis

_SYMBOLS = {
    "hazard ratio": "HR",
    "odds ratio": "OR",
    "risk ratio": "RR",
    "relative risk": "RR",
    "incidence rate ratio": "IRR",
    "rate ratio": "RR",
    "geometric mean ratio": "GMR",
    "win ratio": "WR",
}
_NOUNS = {symbol: noun for noun, symbol in _SYMBOLS.items() if symbol != "RR"}
"""RR may stand for risks or for rates."""
_TYPED_DIGITS = 8
_ROUNDING = 2e-13
"""How far a log that was worked out from a typed ratio may be off, relative to the larger of itself and 1."""


def ratio_from(log: float) -> float:
    """Just as it was typed, if the log is that of a short decimal."""
    if abs(log) > LARGEST_LOG:
        return math.inf if log > 0 else 0.0
    ratio = math.exp(log)
    short = float(f"{ratio:.{_TYPED_DIGITS}g}")
    return short if math.isclose(short, ratio, rel_tol=_ROUNDING * max(abs(log), 1)) else ratio


@dataclass(frozen=True)
class Telling:
    """Every method takes values as the results hold them. Moments have no conversion: they stay those of the log."""

    name: str
    """The parameter's own, which is its key in a truth."""
    symbol: str
    """The name of what is told, in a formula: theta, a derived name such as hr, or an abbreviation such as HR."""
    ratio: str | None = None
    """What the parameter is the log of, such as "hazard ratio". None if it is told as it is."""
    has_log_axis: bool = False
    """Whether what is told is a ratio: such a one, or the contrast of two arms."""

    @property
    def subject(self) -> Phrase:
        """For a sentence: "the hazard ratio", or the parameter's symbol."""
        return Phrase(f"the {self.ratio}") if self.ratio else symbol_name(self.name)

    @property
    def noun(self) -> Phrase:
        """The same without an article, to follow a word such as "true"."""
        return Phrase(self.ratio) if self.ratio else symbol_name(self.name)

    def at(self, printed: str) -> Phrase:
        """For a value that is told and printed already: "a hazard ratio of 0.7", or "theta = 0.7"."""
        if self.ratio:
            return phrase("{} of {}", indefinite(self.ratio), printed)
        return phrase("{} = {}", symbol_name(self.name), printed)

    def moment(self, title: str) -> str:
        """The title of a mean, an sd, a bias or a width, such as "Bias (log scale)"."""
        return phrase("{} (log scale)", title) if self.ratio else title

    @overload
    def value(self, value: float) -> float: ...
    @overload
    def value(self, value: None) -> None: ...
    def value(self, value: float | None) -> float | None:
        """Of a truth, a threshold, an estimate or a quantile."""
        return ratio_from(value) if self.ratio and value is not None else value

    def quantiles(self, summary: Summary) -> RatioSummary:
        """The median and the interval. As in the JSON, a ratio that may be beyond a float is not given."""
        points = summary.median, summary.lower, summary.upper
        return RatioSummary(*map(exponential, points)) if self.ratio else RatioSummary(*points)

    def summary(self, summary: Summary) -> Summary | RatioSummary:
        """All of it that can be told: of a ratio, only the quantiles."""
        return self.quantiles(summary) if self.ratio else summary

    def truth(self, truth: Mapping[str, Any]) -> dict[str, Any]:
        """With the same keys. Only the parameter's value can change."""
        return {key: self.value(value) if key == self.name else value for key, value in truth.items()}

    def place(self, values: Any) -> Any:
        """Where values lie on an axis that `canvas.tell_axis` has set up."""
        if self.ratio or not self.has_log_axis:
            return values
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.asarray(values, float))


AS_IT_IS = Telling("", "")
"""For what is no value of the parameter, such as a count."""


def _exponentials(analysis: Analysis) -> list[str]:
    """The names of the derived quantities that are the ratio itself."""
    return [name for name, quantity in analysis.derived.items() if quantity.formula == sp.exp(X)]


def _nouns_in(text: str) -> list[str]:
    """The ratios that a name or a description mentions, in its order."""
    spelt = re.findall("|".join(rf"\b{noun}\b" for noun in _SYMBOLS), re.sub(r"[\s_-]+", " ", text.lower()))
    return spelt or [_NOUNS[word] for word in re.split(r"[\W_]+", text) if word in _NOUNS]


def _possible_nouns(analysis: Analysis) -> Iterator[str]:
    """What the spec says that the ratio is, the surest first."""
    if regression := analysis.arms[0].sampling.regression:
        yield regression.ratio
    for name in (*_exponentials(analysis), analysis.parameter.name):
        yield from _nouns_in(name.upper())
    yield from _nouns_in(analysis.parameter.description or "")
    yield from _nouns_in(analysis.parameter.measure or "")
    yield from (label(name) for name in _exponentials(analysis) if name.endswith("_ratio"))


def telling(analysis: Analysis) -> Telling:
    """How this analysis's parameter is told."""
    name = analysis.parameter.name
    if not analysis.parameter.is_log:
        return Telling(name, name, has_log_axis=bool(analysis.parameter.contrast) and analysis.scale == LOG)
    ratio = next(_possible_nouns(analysis), "ratio")
    taken = {name, *analysis.derived, *map(str, analysis.constants)}
    free = [symbol for symbol in (_SYMBOLS.get(ratio, "ratio"), ratio.replace(" ", "_")) if symbol not in taken]
    return Telling(name, next(iter(_exponentials(analysis) + free), f"exp_{name}"), ratio, has_log_axis=True)


def arm_telling(analysis: Analysis) -> Telling:
    """How an arm's own parameter is told. Only the contrast of two arms is a ratio, and not the value of either."""
    return AS_IT_IS if analysis.parameter.contrast else telling(analysis)


def outcome_telling(analysis: Analysis) -> Telling:
    """How a group's outcome is told: as a ratio, if it is an estimate of the log of one."""
    return telling(analysis) if analysis.estimates_a_log else AS_IT_IS


def prior_telling(body: object, analysis: Analysis) -> Telling:
    """How the values of a prior's body, such as a meta-analysis, are told: as the parameter is, if it is for that."""
    parts = (part for arm in analysis.arms for part in arm.prior.walk())
    return arm_telling(analysis) if any(part.body is body for part in parts) else AS_IT_IS


def is_the_ratio(quantity: str, analysis: Analysis) -> bool:
    """Whether this derived quantity is the very ratio that the parameter is told as."""
    return analysis.parameter.is_log and quantity in _exponentials(analysis)
