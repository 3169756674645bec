"""What a quantity would be after each of the field's usual slips."""

import math
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from borrowspec.analysis.priors import prior_results
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.audit.claims.misreadings import misreadings
from borrowspec.audit.claims.missummaries import PRIOR_WEIGHTS, Slips, missummaries
from borrowspec.audit.claims.subjects import subject_of
from borrowspec.audit.paths import Path, lookup
from borrowspec.design.characteristics import characteristics
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import to_json
from borrowspec.spec.plan import Analysis

SlipValues = Iterator[tuple[str, float | None]]
"""Each slip in words, with the value that it gives, if any."""

_LOCATIONS = ("mean", "median", "lower", "upper")
_TAILS = ("probability", "conditional", "below", "above", "success")
_MIXED_UP = {
    "mean": {"median": "giving the median for the mean"},
    "median": {"mean": "giving the mean for the median"},
    "sd": {"variance": "giving the variance for the standard deviation (sd)"},
    "variance": {"sd": "giving the standard deviation (sd) for the variance"},
    "below": {"above": "taking the wrong tail"},
    "above": {"below": "taking the wrong tail"},
    "posterior_weight": {"prior_weight": PRIOR_WEIGHTS},
    "bayes_factor": {
        "posterior_odds": "giving the posterior odds for the Bayes factor",
        "log_bayes_factor": "giving the ratio on the log scale",
    },
    "predictive": {"log_predictive": "giving it on the log scale"},
    "conditional": {"joint": "giving the joint probability for the conditional one"},
    "joint": {"conditional": "giving the conditional probability for the joint one"},
}
"""For a key of the output: the keys beside it that are given in its place, each with the slip in words."""
_RECIPROCALS = {
    "bayes_factor": "reversing the ratio",
    "posterior_odds": "reversing the ratio",
    "variance": "giving the precision for the variance",
}
_LARGEST_LOG = 700
"""The exponential of a much larger number is no float."""
_DESIGN_COST = 25
"""How many tries a design counts as."""


class NoMoreTries(Exception):
    """The search for slips has had its share of work."""


@dataclass
class Tries:
    """How many more results of misread models may be computed. Unlike time, that is the same on every machine."""

    left: int = 1000

    def spend(self, path: Path) -> None:
        if self.left <= 0:
            raise NoMoreTries
        self.left -= _DESIGN_COST if path[0] == "design" else 1


def _transformed(path: Path, value: float) -> SlipValues:
    """The slips that only transform the right value."""
    key = str(path[-1])
    if key in _TAILS or path[-2] == "probabilities":
        yield "taking the wrong tail", 1 - value
    if key == "posterior_weight":
        yield "swapping its posterior weight with that of the rest", 1 - value
    if key in _RECIPROCALS and value:
        yield _RECIPROCALS[key], 1 / value
    if key in _LOCATIONS and value > 0:
        yield "giving the ratio on the log scale", math.log(value)
    if key in _LOCATIONS and value < _LARGEST_LOG:
        yield "giving the ratio for its value on the log scale", math.exp(value)


class AnalysisOutput:
    """The JSON of one analysis, computed a part at a time. Paths are those of an analysis without alternatives."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self._parts: dict[tuple[Path, bool], Any] = {}
        self._posteriors = cache(self._posteriors_in)

    @cached_property
    def trial(self) -> Trial:
        return Trial(self.analysis, Evaluator())

    def _posteriors_in(self, scenario: str) -> Posteriors:
        return self.trial.posteriors(self.trial.data(self.analysis.scenarios[scenario]))

    def _part(self, start: Path, full: bool) -> object:
        """The typed result under which paths start in this way. With `full`, a scenario has its costly numbers too."""
        if start[0] == "design":
            return characteristics(self.trial, self.trial, Notes(), {})
        if start[0] == "results":
            name = str(start[1])
            return scenario_result(self.trial, self.analysis.scenarios[name], self._posteriors(name), Notes(), full)
        prior, arms = prior_results(self.trial, Notes())
        return prior if start[0] == "prior" else arms

    def at(self, path: Path, tries: Tries | None = None) -> Any:
        """The value at a path, or None if there is none, as when a misread model makes no sense."""
        start = path[:2] if path[0] == "results" else path[:1]
        full = "ess" in path or "posterior_predictive" in path
        if (start, full) not in self._parts:
            if tries:
                tries.spend(path)
            try:
                self._parts[start, full] = to_json(self._part(start, full))
            except (SpecError, AccuracyError):
                self._parts[start, full] = None
        return lookup(self._parts[start, full], path[len(start) :])

    @cached_property
    def _misread(self) -> list[tuple[str, "AnalysisOutput"]]:
        return [(words, AnalysisOutput(analysis)) for words, analysis in misreadings(self.analysis)]

    def _quick_slips(self, path: Path, value: float) -> SlipValues:
        """Those that need only this output."""
        for other, words in _MIXED_UP.get(str(path[-1]), {}).items():
            yield words, self.at((*path[:-1], other))
        yield from _transformed(path, value)

    def _slow_slips(self, path: Path, tries: Tries) -> Slips:
        """Those that need another summary or another model."""
        with suppress(SpecError, AccuracyError):
            subject = None if path[0] == "design" else subject_of(self.trial, path, self._posteriors)
            if subject:
                yield from missummaries(subject)
        for words, output in self._misread:
            yield words, partial(output.at, path, tries)

    def after_slips(self, path: Path, value: float, tries: Tries, among: Container[str] | None = None) -> SlipValues:
        """What the right value at a path becomes after each slip, or after those `among` some, the quick ones first.

        Raises NoMoreTries when the tries are used up.
        """
        for words, wrong in self._quick_slips(path, value):
            if among is None or words in among:
                yield words, wrong
        for words, compute in self._slow_slips(path, tries):
            if among is None or words in among:
                with suppress(SpecError, AccuracyError):
                    yield words, compute()
