"""The figure of a constant's tipping points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from borrowspec.analysis.tipping_curves import tipping_curves
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.lines import LinePanel, are_factors, line_figure
from borrowspec.presentation.report.figures.ticks import tick
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule

_MOST_CASES, _MOST_PANELS = 8, 10


@dataclass(frozen=True)
class TippingCase:
    """One scenario of one trial, comparison or group, with its tipping points."""

    title: str
    trial: Trial
    scenario: str
    roots: Sequence[float] | None


def measure_label(rule: LookRule) -> str:
    """For the axis of the value in a criterion."""
    if isinstance(rule, DeclaredForecast):
        return "Predictive probability"
    return "Posterior mean" if isinstance(rule, DeclaredMean) else "Posterior probability"


def _panels(case: TippingCase, constant: str, values: Sequence[float]) -> Iterator[LinePanel]:
    """One for each criterion that tips."""
    analysis = case.trial.analysis
    scenario = analysis.scenarios[case.scenario]
    judge = analysis if scenario.look is None else analysis.looks[scenario.look]
    rules: list[LookRule] = [*judge.success, *(judge.futility if scenario.look is not None else ())]
    names = [f"criterion {number}" for number in range(1, len(judge.success) + 1)]
    if scenario.look is not None:
        names = [f"{name} of success" for name in names]
        names += [f"criterion {number} of futility" for number in range(1, len(judge.futility) + 1)]
    planned = float(case.trial.constants[named(constant)])
    by_factors = are_factors(np.array(values))
    for curve in tipping_curves(case.trial, scenario, constant, values, case.roots or (), by_factors):
        rule = rules[curve.criterion]
        yield LinePanel(
            f"{case.title}: {names[curve.criterion]}" if rules[1:] else case.title,
            words.glyph(constant),
            measure_label(rule),
            curve.at,
            {"Value in the criterion": curve.values, "Threshold": curve.thresholds},
            marks=[*((root, f"tips at {tick(root, 4)}") for root in curve.roots), (planned, "planned")],
            dots=[(x, y) for x, y in zip(curve.at, curve.values, strict=True) if x in curve.roots and y is not None],
            whole=case.trial.must_be_whole(constant),
            by_factors=by_factors,
        )


@quiet
def _figure(cases: Sequence[TippingCase], constant: str, values: Sequence[float]) -> Figure | None:
    panels = [panel for case in cases for panel in _panels(case, constant, values)]
    return line_figure(panels[:_MOST_PANELS], columns=2, names_lone=True)


def tipping_figure(cases: Sequence[TippingCase], constant: str, values: Sequence[float]) -> Variables:
    """For those of the cases that have a tipping point. `values` are the constant's, in rising order."""
    tipping = [case for case in cases if case.roots]
    return {
        "tipping_figure": partial(_figure, tipping[:_MOST_CASES], constant, values),
        "tipping_figure_cut": len(tipping) > _MOST_CASES,
    }
