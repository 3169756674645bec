"""The decision rule in words: its events, its criteria, and the direction that it favours."""

from collections.abc import Iterable

from borrowspec.design.truths import truth_grid
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import exponential
from borrowspec.presentation.words.parameters import ratio_name
from borrowspec.presentation.words.phrases import Phrase, indefinite, join_phrases, label_name, phrase, symbol_name
from borrowspec.presentation.words.values import number_words, range_words, value_words
from borrowspec.search.hypotheses import claims_true, is_null_truth
from borrowspec.spec.plan import DeclaredCriterion, Event, Solve

_COMPARISONS = {">": "exceeds", ">=": "is at least", "<": "is below", "<=": "is at most"}


def _between(ends: list[float | None], closed: tuple[bool, bool]) -> Phrase:
    lower, upper = (None if end is None else number_words(end) for end in ends)
    return range_words(lower, upper, closed)


def event_words(event: Event, trial: Trial) -> Phrase:
    """Such as "theta is below 0 (a ratio below 1)"."""
    parameter = trial.analysis.parameter
    ends = [None if end is None else trial.value(end) for end in (event.lower, event.upper)]
    if event.quantity != parameter.name:
        return phrase("{} is {}", label_name(event.quantity), _between(ends, event.closed))
    words = phrase("{} is {}", symbol_name(event.quantity), _between(ends, event.closed))
    ratio = ratio_name(trial.analysis)
    ratios = [exponential(end) for end in ends]
    if ratio and ratios.count(None) == ends.count(None):
        return phrase("{} ({} {})", words, indefinite(ratio), _between(ratios, event.closed))
    if parameter.unit and not ratio:
        return phrase("{} {}", words, parameter.unit)
    return words


def conditions_words(criteria: Iterable[DeclaredCriterion], trial: Trial) -> Phrase:
    """Words that follow "if", and say that every one of the criteria is met."""
    conditions = [
        phrase(
            "the posterior probability that {} {} {}",
            event_words(criterion.event, trial),
            _COMPARISONS[criterion.comparison],
            value_words(criterion.threshold, trial),
        )
        for criterion in criteria
    ]
    return join_phrases(conditions, ", and ")


def rule_words(trial: Trial) -> list[Phrase]:
    """Sentences: when the trial succeeds, and when it is futile. None without criteria."""
    sentences = []
    if trial.analysis.success:
        sentences.append(phrase("The trial succeeds if {}.", conditions_words(trial.analysis.success, trial)))
    if trial.analysis.futility:
        sentences.append(phrase("Otherwise it is futile if {}.", conditions_words(trial.analysis.futility, trial)))
    return sentences


def benefit(trial: Trial) -> str | None:
    """`higher` or `lower`: as the spec says, or as every criterion of success asks."""
    return {1: "higher", -1: "lower"}.get(trial.direction)


def benefit_words(trial: Trial) -> str:
    """A sentence on which values are better. Empty if no direction is known."""
    parameter = trial.analysis.parameter
    if parameter.benefit:
        return phrase("{} values of {} are better.", parameter.benefit.capitalize(), symbol_name(parameter.name))
    if direction := benefit(trial):
        return phrase("The rule favours {} values of {}.", direction, symbol_name(parameter.name))
    return ""


def first_probability(trial: Trial) -> str:
    """What to call the probability in the first criterion of success."""
    if len(trial.success) > 1:
        return "probability in criterion 1"
    return "probability of the claim" if trial.success[0].sign > 0 else "probability in the rule"


def target_words(solve: Solve, trial: Trial) -> str:
    """What a search aims at. It is named a power or a type I error only if it is one at each of its truths."""
    truths = truth_grid(trial, solve.truth)[1].value.tolist()
    if solve.target == "power":
        name = "power"
        fits = all(any(claims_true(trial, truth)) and not is_null_truth(trial, truth) for truth in truths)
    else:
        name = "type I error"
        fits = all(is_null_truth(trial, truth) or not all(claims_true(trial, truth)) for truth in truths)
    return name if fits else "probability of success"
