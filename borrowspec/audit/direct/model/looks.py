"""The analyses of a trial in numbers, from the spec's declarations: the sizes at each, and its criteria there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook, LookRule


@dataclass(frozen=True, eq=False)
class DirectLook:
    """One analysis, interim or final. Its criteria hold a number in place of `look.fraction`."""

    sizes: Sequence[Values]
    """Each arm's totals so far."""
    success: tuple[LookRule, ...]
    futility: tuple[LookRule, ...]


def planned_sizes(trial: DirectTrial) -> list[Values]:
    first, *others = (arm.planned for arm in trial.arms)
    if trial.analysis.events is not None:
        first = {**first, ALL_EVENTS: trial.value(trial.analysis.events)}
    return [first, *others]


def _events_in(trial: DirectTrial, sizes: Sequence[Values]) -> float:
    """Those at which an analysis is planned, or else those of these data."""
    if ALL_EVENTS in sizes[0]:
        return float(sizes[0][ALL_EVENTS])
    events = 0.0
    for arm, data in zip(trial.analysis.arms, sizes, strict=True):
        events += sum(data[group.outcome] for group in arm.sampling.groups)
    return events


def amounts_in(trial: DirectTrial, sizes: Sequence[Values]) -> Sequence[float]:
    """Each group's patients or exposure. If an arm is planned by `se`, each one's share of the planned information.

    A trial that ends at a number of events has one amount, its events.
    """
    if trial.analysis.events is not None:
        return [_events_in(trial, sizes)]
    by_information = any(arm.sampling.plans_information for arm in trial.analysis.arms)
    amounts, planned_information = [], 0.0
    for arm, of_arm in zip(trial.arms, sizes, strict=True):
        for group in arm.groups:
            if by_information:
                amounts.append(1 / np.square(of_arm[group.size]))
                planned_information += 1 / np.square(arm.planned[group.size])
            else:
                amounts.append(of_arm[group.amount])
    return [float(amount / (planned_information or 1)) for amount in amounts]


def fraction_at(trial: DirectTrial, sizes: Sequence[Values]) -> float:
    """`look.fraction` at these sizes."""
    if trial.whole_fraction:
        return trial.whole_fraction(sizes)
    planned = sum(amounts_in(trial, planned_sizes(trial)))
    return float(sum(amounts_in(trial, sizes)) / planned) if planned else 1.0


def _with_fraction(rule: LookRule, fraction: float) -> LookRule:
    # SymPy cannot divide by 0, so a group with no patients yet has the limit from above.
    number = {LOOK_FRACTION: sp.Float(fraction or 1e-300)}
    if isinstance(rule, DeclaredForecast):
        return replace(rule, threshold=rule.threshold.xreplace(number))
    lower, upper = (None if end is None else end.xreplace(number) for end in (rule.event.lower, rule.event.upper))
    return replace(rule, event=replace(rule.event, lower=lower, upper=upper), threshold=rule.threshold.xreplace(number))


def _look_at(trial: DirectTrial, declared: DeclaredLook, sizes: Sequence[Values]) -> DirectLook:
    fraction = fraction_at(trial, sizes)
    success = tuple(_with_fraction(rule, fraction) for rule in declared.success)
    futility = tuple(_with_fraction(rule, fraction) for rule in declared.futility)
    return DirectLook(sizes, success, futility)


def planned_looks(trial: DirectTrial) -> list[DirectLook]:
    """The interim analyses, in order."""
    looks = []
    for declared in trial.analysis.looks:
        sizes: list[Values] = []
        for formulas in declared.sizes:
            sizes.append({symbol: value_of(formula, trial.constants) for symbol, formula in formulas.items()})
        looks.append(_look_at(trial, declared, sizes))
    return looks


def final_analysis(trial: DirectTrial, sizes: Sequence[Values]) -> DirectLook:
    return DirectLook(sizes, trial.analysis.success, trial.analysis.futility)


def look_judging(trial: DirectTrial, scenario: Scenario) -> DirectLook:
    """The look that the data name, or else the final analysis, at the data's own sizes."""
    data = trial.data(scenario)
    if scenario.look is None:
        return final_analysis(trial, data)
    return _look_at(trial, trial.analysis.looks[scenario.look], data)
