"""What a quantity would be after each of the field's usual slips."""

import math
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from borrowspec.analysis.priors import prior_results
from borrowspec.analysis.scenarios import scenario_result
from borrowspec.audit.claims.misreadings import misreadings
from borrowspec.audit.claims.missummaries import PRIOR_WEIGHTS, Slips, missummaries, subject_of
from borrowspec.audit.paths import Path, lookup
from borrowspec.design.characteristics import characteristics
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import Json, to_json
from borrowspec.spec.plan import Analysis

Candidates = Iterator[tuple[str, float | None]]

_LOCATIONS = ("mean", "median", "lower", "upper")
_TAILS = ("probability", "conditional", "below", "above", "success")
_SIBLINGS = {
    ("mean", "median"): "giving the median for the mean",
    ("median", "mean"): "giving the mean for the median",
    ("sd", "variance"): "giving the variance for the standard deviation (sd)",
    ("variance", "sd"): "giving the standard deviation (sd) for the variance",
    ("below", "above"): "taking the wrong tail",
    ("above", "below"): "taking the wrong tail",
    ("posterior_weight", "prior_weight"): PRIOR_WEIGHTS,
    ("bayes_factor", "posterior_odds"): "giving the posterior odds for the Bayes factor",
    ("bayes_factor", "log_bayes_factor"): "giving the ratio on the log scale",
    ("predictive", "log_predictive"): "giving it on the log scale",
    ("conditional", "joint"): "giving the joint probability for the conditional one",
    ("joint", "conditional"): "giving the conditional probability for the joint one",
}
_DESIGN_COST = 25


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


class Outputs:
    """The output of one analysis, a part at a time. Paths are those of an analysis without alternatives."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self._parts = analysis, dict[object, Json | None]()
        self._outcomes: dict[str, Posteriors] = {}

    @cached_property
    def trial(self) -> Trial:
        return Trial(self.analysis)

    def _outcome(self, name: str) -> Posteriors:
        if name not in self._outcomes:
            self._outcomes[name] = self.trial.outcome(self.trial.data(self.analysis.scenarios[name]))
        return self._outcomes[name]

    def _part(self, head: Path, full: bool) -> Json:
        if head[0] == "design":
            return dict(to_json(characteristics(self.trial, Notes())))
        if head[0] != "results":
            prior, arms = prior_results(self.trial, Notes())
            return dict(to_json(prior if head[0] == "prior" else arms) or {})
        scenario = self.analysis.scenarios[str(head[1])]
        return dict(to_json(scenario_result(self.trial, scenario, self._outcome(str(head[1])), Notes(), full)))

    def at(self, path: Path, tries: Tries | None = None) -> Any:
        """None where there is no such number, as when a misread model makes no sense."""
        head, full = path[: 1 + (path[0] == "results")], "ess" in path or "posterior_predictive" in path
        if (head, full) not in self._parts:
            if tries:
                tries.spend(path)
            self._parts[head, full] = None
            with suppress(SpecError, AccuracyError):
                self._parts[head, full] = self._part(head, full)
        return lookup(self._parts[head, full], path[len(head) :])

    @cached_property
    def misread(self) -> list[tuple[str, "Outputs"]]:
        return [(words, Outputs(analysis)) for words, analysis in misreadings(self.analysis)]

    def _of_output(self, path: Path, value: float) -> Candidates:
        field = path[-1]
        for (own, other), words in _SIBLINGS.items():
            if own == field:
                yield words, self.at((*path[:-1], other))
        if field in _TAILS or path[-2] == "probabilities":
            yield "taking the wrong tail", 1 - value
        if field == "posterior_weight":
            yield "swapping its posterior weight with that of the rest", 1 - value
        if field in ("bayes_factor", "posterior_odds", "variance") and value:
            yield "giving the precision for the variance" if field == "variance" else "reversing the ratio", 1 / value
        if field in _LOCATIONS and value > 0:
            yield "giving the ratio on the log scale", math.log(value)
        if field in _LOCATIONS and value < 700:
            yield "giving the ratio for its value on the log scale", math.exp(value)

    def _slow(self, path: Path, tries: Tries) -> Slips:
        with suppress(SpecError, AccuracyError):
            if path[0] != "design" and (subject := subject_of(self.trial, path, self._outcome)):
                yield from missummaries(subject)
        yield from ((words, partial(outputs.at, path, tries)) for words, outputs in self.misread)

    def after_slips(self, path: Path, value: float, tries: Tries, among: Container[str] | None = None) -> Candidates:
        """The quick ones first. Raises NoMoreTries when the tries are used up."""
        yield from (pair for pair in self._of_output(path, value) if among is None or pair[0] in among)
        for words, compute in self._slow(path, tries):
            if among is None or words in among:
                with suppress(SpecError, AccuracyError):
                    yield words, compute()
