"""Prints what an analysis asks of a posterior: its estimands, events and criteria."""

from collections.abc import Mapping

import sympy as sp

from borrowspec.export.r.printer import Printer, call, logical, string
from borrowspec.expressions.symbols import X
from borrowspec.graph.model import ARM_PARAMETERS
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, Event, LookRule


class QuestionPrinter:
    """Prints calls of `event` and of each kind of criterion. They name the functions that `definitions` gives."""

    def __init__(self, analysis: Analysis, estimands: Mapping[str, sp.Expr], printer: Printer) -> None:
        self.analysis = analysis
        self.estimands = estimands
        self.r = printer

    def estimand(self, name: str) -> str:
        """The R name of the parameter or of a derived quantity, as a function of each arm's parameter."""
        return self.r.identifier(("estimand", name), name, "estimand_{}")

    def definitions(self) -> list[str]:
        parameters = list(ARM_PARAMETERS.values()) if self.analysis.parameter.contrast else [X]
        return [
            f"{self.estimand(name)} <- {self.r.function(parameters, formula)}"
            for name, formula in self.estimands.items()
        ]

    def event(self, event: Event, **more: str) -> str:
        ends = {"lower": event.lower, "upper": event.upper}
        arguments = {key: self.r(end) for key, end in ends.items() if end is not None}
        if any(event.closed):
            arguments["closed"] = call("c", *map(logical, event.closed))
        return call("event", self.estimand(event.quantity), **arguments, **more)

    def criterion(self, rule: LookRule) -> str:
        comparison = string(rule.comparison)
        if isinstance(rule, DeclaredForecast):
            return call("forecast_criterion", comparison, self.r(rule.threshold))
        if isinstance(rule, DeclaredMean):
            derived = self.analysis.derived.get(rule.event.quantity)
            is_linear = derived is None or not derived.formula.diff(X).has(X)
            return call("mean_criterion", self.event(rule.event), comparison, is_linear=logical(is_linear))
        return call("criterion", self.event(rule.event), comparison, self.r(rule.threshold))
