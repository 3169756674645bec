"""The decision rule in words: its events, its criteria, and the direction that it favours."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sympy as sp

from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.words.phrases import Phrase, join_phrases, label_name, phrase
from borrowspec.presentation.words.telling import AS_IT_IS, is_the_ratio, telling
from borrowspec.presentation.words.values import is_open, number_words, range_words, value_words
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, Event, LookRule

_COMPARISONS = {">": "exceeds", ">=": "is at least", "<": "is less than", "<=": "is at most"}
_FINAL = (1.0,)
"""The fractions of an analysis at the planned size."""


def _at_fractions(formula: sp.Expr, trial: Trial, fractions: Sequence[float]) -> list[float]:
    """The formula's value at each of the looks; or just one value, if it is the same at all."""
    if not formula.has(LOOK_FRACTION):
        return [trial.value(formula)]
    values = [float(evaluate(formula, {**trial.constants, LOOK_FRACTION: np.float64(at)})) for at in fractions]
    return values[:1] if len(set(values)) == 1 else values


def _values_words(values: Sequence[float], printed: Callable[[float], str] = number_words) -> str:
    """One number, or the first and the last of those that some looks have."""
    if len(values) == 1:
        return printed(values[0])
    return f"a value that varies by look (first {printed(values[0])}, last {printed(values[-1])})"


def _quantity_name(name: str, trial: Trial) -> Phrase:
    """The parameter as it is told, or a derived quantity."""
    if name == trial.analysis.parameter.name or is_the_ratio(name, trial.analysis):
        return telling(trial.analysis).subject
    return label_name(name)


def _with_unit_of(quantity: str, words: Phrase, trial: Trial) -> Phrase:
    """Adds the parameter's unit to words that end in a value of it."""
    parameter = trial.analysis.parameter
    if quantity == parameter.name and parameter.unit and not parameter.is_log:
        return phrase("{} {}", words, parameter.unit)
    return words


def is_about_log(event: Event, analysis: Analysis) -> bool:
    """Whether it is stated of the parameter, and that is the log of a ratio."""
    return analysis.parameter.is_log and event.quantity == analysis.parameter.name


def event_words(event: Event, trial: Trial, fractions: Sequence[float] = _FINAL) -> Phrase:
    """Such as "theta is below 0" or "the odds ratio is below 1". An event of some looks needs their `fractions`."""
    name = _quantity_name(event.quantity, trial)
    is_log = is_about_log(event, trial.analysis)
    if any(end is not None and is_open(end, trial) for end in (event.lower, event.upper)):
        low, high = (
            None if end is None else value_words(sp.exp(end) if is_log else end, trial)
            for end in (event.lower, event.upper)
        )
        return phrase("{} is {}", name, range_words(low, high, event.closed))
    told = telling(trial.analysis) if is_log else AS_IT_IS
    ends = [[] if end is None else _at_fractions(end, trial, fractions) for end in (event.lower, event.upper)]
    lower, upper = (_values_words([told.value(value) for value in values]) if values else None for values in ends)
    words = phrase("{} is {}", name, range_words(lower, upper, event.closed))
    if any(len(values) > 1 for values in ends):
        return words
    return _with_unit_of(event.quantity, words, trial)


def event_text(event: Event, analysis: Analysis) -> str:
    """As the spec types it. One about the log of a ratio is restated, as in "HR < 0.8", if that is as short."""
    ends = [None if end is None else sp.exp(end) for end in (event.lower, event.upper)]
    if not is_about_log(event, analysis) or not all(
        end is None or end.is_number or end in analysis.constants for end in ends
    ):
        return event.text
    lower, upper = (end if end is None or end.is_Symbol else number_words(float(end)) for end in ends)
    symbol, (above, below) = telling(analysis).symbol, ("=" if closed else "" for closed in event.closed)
    if upper is None:
        return f"{symbol} >{above} {lower}"
    return f"{symbol} <{below} {upper}" if lower is None else f"{lower} <{above} {symbol} <{below} {upper}"


def measure_words(
    rule: LookRule, trial: Trial, fractions: Sequence[float] = _FINAL, distribution: str = "posterior"
) -> Phrase:
    """What a criterion compares with its threshold, such as "the posterior mean of theta"."""
    if isinstance(rule, DeclaredForecast):
        return Phrase("the predictive probability of success")
    if isinstance(rule, DeclaredMean):
        name = _quantity_name(rule.event.quantity, trial)
        if is_about_log(rule.event, trial.analysis):
            # The mean of a log says nothing of the ratio's, so this criterion stays on the log scale.
            name = phrase("the logarithm of {}", name)
        return phrase("the {} mean of {}", distribution, name)
    return phrase("the {} probability that {}", distribution, event_words(rule.event, trial, fractions))


def condition_words(rule: LookRule, trial: Trial, fractions: Sequence[float] = _FINAL) -> Phrase:
    """Words that follow "if", and say that the criterion is met."""
    measure = measure_words(rule, trial, fractions)
    if is_open(rule.threshold, trial):
        return phrase("{} {} {}", measure, _COMPARISONS[rule.comparison], value_words(rule.threshold, trial))
    thresholds = _at_fractions(rule.threshold, trial, fractions)
    # With the digits of the tables, a probability such as 0.99997 is not rounded to 1.
    printed = number_words if isinstance(rule, DeclaredMean) else Numbers().typed
    words = phrase("{} {} {}", measure, _COMPARISONS[rule.comparison], _values_words(thresholds, printed))
    if isinstance(rule, DeclaredMean) and len(thresholds) == 1:
        return _with_unit_of(rule.event.quantity, words, trial)
    return words


def conditions_words(criteria: Iterable[LookRule], trial: Trial, fractions: Sequence[float] = _FINAL) -> Phrase:
    """The same for a list, of which every criterion must be met."""
    return join_phrases((condition_words(rule, trial, fractions) for rule in criteria), ", and ")


def rule_words(trial: Trial) -> list[Phrase]:
    """Sentences: when the final analysis succeeds, and when it is futile. None without criteria."""
    analysis = trial.analysis
    sentences = []
    if analysis.success:
        subject = "At the final analysis the trial" if analysis.looks else "The trial"
        sentences.append(phrase("{} succeeds if {}.", subject, conditions_words(analysis.success, trial)))
    if analysis.futility:
        sentences.append(phrase("Otherwise it is futile if {}.", conditions_words(analysis.futility, trial)))
    return sentences


def benefit(trial: Trial) -> str | None:
    """`higher` or `lower`: as the spec says, or as every criterion of success asks."""
    return {1: "higher", -1: "lower"}.get(trial.direction)


def benefit_words(trial: Trial) -> str:
    """A sentence on which values are better. Empty if no direction is known."""
    parameter = trial.analysis.parameter
    subject = telling(trial.analysis).subject
    if parameter.benefit:
        return phrase("{} values of {} are better.", parameter.benefit.capitalize(), subject)
    if direction := benefit(trial):
        return phrase("The rule favours {} values of {}.", direction, subject)
    return ""


def first_probability(trial: Trial) -> str:
    """What to call the number in the first criterion of success: its probability, or its mean."""
    if isinstance(trial.analysis.success[0], DeclaredMean):
        return "mean in criterion 1" if len(trial.success) > 1 else "mean in the rule"
    if len(trial.success) > 1:
        return "probability in criterion 1"
    return "probability of the claim" if trial.success[0].sign > 0 else "probability in the rule"
