"""A trial's analyses in numbers: the sizes at each, and the criteria that end the trial there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.errors import Location, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.domains import FRACTION, PROBABILITY, REAL, Domain
from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Sampling, Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Look:
    """One analysis of the data so far: how many there are, and the verdicts that end the trial there."""

    sizes: tuple[Values, ...]
    """For each arm, the sizes of its groups in total so far, by their symbols."""
    success: tuple[LookCriterion, ...]
    futility: tuple[LookCriterion, ...]
    """Every criterion of a list must hold. If both lists do, success wins. An empty list is never met."""
    fraction: float = 1.0
    """Of the planned size, all arms together."""

    @property
    def has_forecast(self) -> bool:
        """Whether a criterion is about the predictive probability of success."""
        return any(isinstance(criterion, ForecastCriterion) for criterion in self.success + self.futility)


def plans_information(trial: Trial) -> bool:
    """Whether sizes are told as fractions of the information, because some arm is planned by its standard error."""
    return any(arm.sampling.plans_information for arm in trial.arms)


def amounts_of(trial: Trial, sizes: Sequence[Values]) -> list[float]:
    """For each group, treatment first: its patients or exposure, or else its share of all the planned information.

    A trial that ends at a number of events has one amount: the events that are planned, or that these data hold.
    """
    groups = [
        (group, arm.planned, at) for arm, at in zip(trial.arms, sizes, strict=True) for group in arm.sampling.groups
    ]
    if ALL_EVENTS in sizes[0]:
        return [float(np.round(sizes[0][ALL_EVENTS]))]
    if trial.analysis.events is not None:
        return [sum(float(at[group.outcome]) for group, _, at in groups)]
    if not plans_information(trial):
        return [float(at[group.amount]) for group, _, at in groups]
    information = sum(planned[group.size] ** -2.0 for group, planned, _ in groups)
    return [float(at[group.size] ** -2.0 / information) for group, _, at in groups]


def fraction_of(trial: Trial, sizes: Sequence[Values]) -> float:
    """`look.fraction`: these sizes over the planned ones, all arms together."""
    planned = sum(amounts_of(trial, final_look(trial).sizes))
    # A group that is to have no patients is complete from the start.
    return sum(amounts_of(trial, sizes)) / planned if planned else 1.0


def fraction_formula(trial: Trial, look: int, scenario: Scenario | None = None) -> sp.Expr:
    """`look.fraction` in the constants, over every arm of the whole trial: of a look's plan, or of data at that look.

    An arm that has stopped counts with the size that it would have had, so the others' thresholds are the design's.
    """

    def sizes_in(analysis: Analysis, data: Scenario | None, index: int) -> tuple[Sampling, Values]:
        is_planned = data is None or (data.stopped and index == 0)
        sizes = data.data if data and not is_planned else analysis.looks[look].sizes
        return analysis.arms[index].sampling, sizes[index]

    arms = [sizes_in(trial.analysis, scenario, index) for index in range(len(trial.arms))]
    others = trial.counterparts(scenario) if scenario else [(other, None) for other in trial.others]
    arms += [sizes_in(other.analysis, data, 0) for other, data in others]
    by_information = any(sampling.plans_information for sampling, _ in arms)
    seen = planned = sp.S.Zero
    for sampling, sizes in arms:
        for group in sampling.groups:
            symbol, power = (group.size, -2) if by_information else (group.amount, 1)
            seen += sizes[symbol] ** power
            planned += sampling.planned[symbol] ** power
    return seen / planned if planned else sp.S.One


def final_look(trial: Trial) -> Look:
    """The analysis at the planned sizes."""
    first, *others = (arm.planned for arm in trial.arms)
    if trial.analysis.events is not None:
        first = {**first, ALL_EVENTS: trial.value(trial.analysis.events)}
    return Look((first, *others), tuple(trial.success), tuple(trial.futility))


def _at_fraction(trial: Trial, formula: sp.Expr, fraction: float, domain: Domain, text: str, at: Location) -> sp.Expr:
    """The formula's value as a number, if it varies with the look. It is refused outside the domain."""
    if not formula.has(LOOK_FRACTION):
        return formula
    value = float(evaluate(formula, {**trial.constants, LOOK_FRACTION: np.float64(fraction)}))
    if not domain.holds(value):
        fault = f"where look.fraction is {fraction:.4g}, '{text}' compares with {value:.6g}"
        raise refusal(at, f"{fault}, which must be {domain.words}; change the formula")
    return sp.Float(value)


def _criterion(trial: Trial, rule: LookRule, fraction: float) -> LookCriterion:
    if isinstance(rule, DeclaredForecast):
        threshold = trial.value(_at_fraction(trial, rule.threshold, fraction, FRACTION, rule.text, rule.at))
        directions = {criterion.direction for criterion in trial.success}
        direction = directions.pop() if len(directions) == 1 else 0
        return ForecastCriterion(rule.comparison, threshold, direction if ">" in rule.comparison else -direction)
    event = rule.event
    lower, upper = (
        None if end is None else _at_fraction(trial, end, fraction, REAL, rule.text, event.at)
        for end in (event.lower, event.upper)
    )
    # A group may have no patients yet, and a threshold that follows the fraction is then at its limit.
    chances = PROBABILITY if trial.analysis.is_group and not fraction else FRACTION
    domain = REAL if isinstance(rule, DeclaredMean) else chances
    formula = _at_fraction(trial, rule.threshold, fraction, domain, rule.text, event.at)
    return trial.criterion(replace(rule, event=replace(event, lower=lower, upper=upper), threshold=formula))


def _look_at(trial: Trial, index: int, sizes: Sequence[Values], scenario: Scenario | None = None) -> Look:
    """A look's rules, at these sizes: the planned ones, or those of the scenario."""
    declared = trial.analysis.looks[index]
    if trial.others and trial.analysis.events is None:
        fraction = trial.value(fraction_formula(trial, index, scenario))
    else:
        fraction = fraction_of(trial, sizes)
    success = tuple(_criterion(trial, rule, fraction) for rule in declared.success)
    futility = tuple(_criterion(trial, rule, fraction) for rule in declared.futility)
    return Look(tuple(sizes), success, futility, fraction)


def _in_words(amounts: Sequence[float]) -> str:
    if len(amounts) == 1:
        return f"{amounts[0]:.6g}"
    return " and ".join(f"{name} {amount:.6g}" for name, amount in zip(ARMS, amounts, strict=True))


def rises(earlier: Sequence[float] | Array, later: Sequence[float] | Array) -> Array:
    """Whether some group grows, and none shrinks. The groups are on the first axis."""
    gains = np.subtract(later, earlier)
    slack = _ROUNDING * np.abs(later)
    return np.asarray(np.all(gains >= -slack, 0) & np.any(gains > slack, 0))


def _check_order(
    number: int, amounts: Sequence[float], before: Sequence[float], plan: Sequence[float], at: Location
) -> None:
    """Refuses a look whose size is not between that of the one `before` and the plan."""
    size = f"look {number} has a size of {_in_words(amounts)}"
    if not rises(amounts, plan):
        advice = "a look comes before the final analysis, whose criteria stand at the top level"
        raise refusal(at, f"{size}, which is not below the planned {_in_words(plan)}; {advice}")
    if number == 1 and not rises(before, amounts):
        raise refusal(at, f"{size}, so it has no data to look at; make it larger")
    if not rises(before, amounts):
        advice = "list the looks in rising order, each with the total so far"
        raise refusal(at, f"{size}, which is not above the {_in_words(before)} of look {number - 1}; {advice}")


def _check_group(
    number: int, amounts: Sequence[float], before: Sequence[float], plan: Sequence[float], at: Location
) -> None:
    """Refuses a look that a group would have to shrink for. It may be complete there, or not have begun."""
    size = f"look {number} has a size of {_in_words(amounts)}"
    if rises(plan, amounts):
        advice = "give each group its own size under its name, or use 'fraction'"
        raise refusal(at, f"{size}, which is above the planned {_in_words(plan)}; {advice}")
    if rises(amounts, before):
        advice = "list the looks in rising order, each with the total so far"
        raise refusal(at, f"{size}, which is below the {_in_words(before)} of look {number - 1}; {advice}")


def check_growth(groups: Sequence[Trial]) -> None:
    """Refuses a look of a trial with groups unless some group grows before it, and some group after it."""
    totals = np.sum([[amounts_of(group, look.sizes) for look in looks_of(group)] for group in groups], 0)
    for index, declared in enumerate(groups[0].analysis.looks):
        if not rises(totals[index - 1] if index else [0.0], totals[index]):
            fault = f"no group is larger than at look {index}" if index else "no group has any data"
            raise refusal(declared.at, f"at look {index + 1} {fault}; make it larger")
        if not rises(totals[index], totals[-1]):
            advice = "a look comes before the final analysis, whose criteria stand at the top level"
            raise refusal(declared.at, f"at look {index + 1} no group is below its planned size; {advice}")


def interim_looks(trial: Trial) -> list[Look]:
    """The spec's looks, in order and without the final analysis. Sizes that do not rise to the plan are refused."""
    looks: list[Look] = []
    if not trial.analysis.looks:
        return looks
    plan = amounts_of(trial, final_look(trial).sizes)
    before = [0.0] * len(plan)
    check = _check_group if trial.analysis.is_group else _check_order
    for number, declared in enumerate(trial.analysis.looks, 1):
        sizes = [arm.numbers(formulas) for arm, formulas in zip(trial.arms, declared.sizes, strict=True)]
        amounts = amounts_of(trial, sizes)
        check(number, amounts, before, plan, declared.at)
        looks.append(_look_at(trial, number - 1, sizes))
        before = amounts
    return looks


def looks_of(trial: Trial) -> tuple[Look, ...]:
    """The interim looks, and last the final analysis."""
    return (*interim_looks(trial), final_look(trial))


def look_of(trial: Trial, scenario: Scenario) -> Look:
    """The analysis that judges these data: the look that they name, at their own sizes, or else the final one."""
    if scenario.look is None:
        return final_look(trial)
    sizes = trial.data(scenario)
    if trial.others and trial.analysis.events is not None:
        outcome = trial.arms[0].sampling.groups[0].outcome
        elsewhere = sum(other.data(data)[0][outcome] for other, data in trial.counterparts(scenario))
        sizes[0] = {**sizes[0], ALL_EVENTS: sum(amounts_of(trial, sizes)) + elsewhere}
    return _look_at(trial, scenario.look, sizes, scenario)


def data_in_words(trial: Trial, data: Mapping[int, Values]) -> str:
    """For a message: one outcome of some arms, by their indices, such as "0 events among 20 patients"."""
    phrases = []
    for index, values in data.items():
        arm = trial.arms[index]
        for group in arm.sampling.groups:
            words = group.likelihood.words
            outcome = float(np.ravel(values[group.outcome])[0])
            if group.likelihood.is_normal:
                phrase = f"an estimate of {outcome:.6g}"
            else:
                size = float(np.ravel(values[group.size])[0])
                phrase = (
                    f"{outcome:g} {words.outcome[outcome != 1]} {words.preposition} {size:g} {words.unit[size != 1]}"
                )
            name = arm.reduced.arm.name or group.name
            phrases.append(f"{phrase} in the {name} arm" if name else phrase)
    return " and ".join(phrases)
