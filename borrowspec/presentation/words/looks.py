"""The interim looks in words: when they come, when they stop the trial, and how the last one resizes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from borrowspec.inference.looks import Look, amounts_of, interim_looks, plans_information
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import percent
from borrowspec.presentation.words.data import amount_words
from borrowspec.presentation.words.phrases import Phrase, as_typed, counted, list_phrases, phrase
from borrowspec.presentation.words.rules import conditions_words
from borrowspec.presentation.words.simulation import final_events_words
from borrowspec.presentation.words.values import number_words
from borrowspec.spec.planned_rules import DeclaredLook, Resize

FORECAST_MEANING = (
    "The predictive probability of success is the probability, given the data so far, that the final analysis "
    "would succeed at the planned size, with any later look ignored."
)
_ESS_NAMES = {"elir": "ELIR", "elir_rbest": "own-scale ELIR", "moment": "moment", "morita": "Morita"}
_MOST_LISTED = 4
"""Of the sizes of like looks. More are told by their first and their last."""
_MOST_RUNS = 6
"""Of the runs of like looks whose rules a paragraph spells out."""


@dataclass(frozen=True)
class LookRun:
    """Looks that follow one another and have the same criteria, though a threshold may vary with the fraction."""

    first: int
    """The number of its first look, counted from 1."""
    looks: Sequence[Look]
    declared: DeclaredLook
    """Its last look, as the spec has it."""

    @property
    def name(self) -> str:
        """Such as "look 3", "looks 1 and 2" or "looks 1 to 26"."""
        last = self.first + len(self.looks) - 1
        if last == self.first:
            return f"look {last}"
        return f"looks {self.first} {'and' if last == self.first + 1 else 'to'} {last}"

    @property
    def fractions(self) -> list[float]:
        return [look.fraction for look in self.looks]


def _rules_of(look: DeclaredLook) -> tuple[list[str], ...]:
    return tuple([rule.text for rule in rules] for rules in (look.success, look.futility, look.resize))


def look_runs(trial: Trial) -> list[LookRun]:
    """The trial's looks, with those that are alike together."""
    looks = interim_looks(trial)
    runs = []
    start = 0
    for _, alike in groupby(trial.analysis.looks, _rules_of):
        declared = list(alike)
        runs.append(LookRun(start + 1, looks[start : start + len(declared)], declared[-1]))
        start += len(declared)
    return runs


def amounts_words(amounts: Sequence[str], trial: Trial) -> Phrase:
    """Such as "20 patients on treatment and 10 on control", from words for the amount of each group."""
    if trial.analysis.events is not None:
        return counted(amounts[0], ("event", "events"))
    first = amount_words(amounts[0], trial.analysis.arms[0])
    if len(amounts) == 1:
        return first
    joint = ", with" if " and " in amounts[0] else " and"
    return phrase("{} on treatment{} {} on control", first, joint, amounts[1])


def trial_size_words(amounts: Sequence[float], trial: Trial) -> Phrase:
    """Such as "20 patients" or "40% of the information", from the amount of each group."""
    if plans_information(trial):
        return phrase("{} of the information", percent(sum(amounts)))
    return amounts_words([number_words(amount) for amount in amounts], trial)


def _spacing(sizes: Sequence[Sequence[float]]) -> str:
    """Words that follow the first and the last of many sizes."""
    steps = np.diff(sizes, axis=0)
    return "in equal steps" if np.allclose(steps, steps[0], rtol=1e-9, atol=0) else "in unequal steps"


def _series_words(printed: Sequence[str], are_ends: bool) -> Phrase:
    """Such as "10, 20 and 30", or "10 to 35"."""
    return phrase("{} to {}", *printed) if are_ends else list_phrases(printed)


def run_size_words(run: LookRun, trial: Trial, only: int | None = None) -> Phrase:
    """Words that follow "after", such as "10 and 20 patients" or "10 to 35 patients, in equal steps".

    `only` is the position of the one group of patients that they are about.
    """
    sizes = [amounts_of(trial, look.sizes) for look in run.looks]
    is_long = len(sizes) > _MOST_LISTED
    told = [run.looks[0], run.looks[-1]] if is_long else run.looks
    if plans_information(trial):
        words = phrase("{} of the information", _series_words([percent(look.fraction) for look in told], is_long))
    else:
        groups = list(zip(*(amounts_of(trial, look.sizes) for look in told), strict=True))
        groups = groups if only is None else [groups[only]]
        words = amounts_words([_series_words(list(map(number_words, group)), is_long) for group in groups], trial)
    return phrase("{}, {}", words, _spacing(sizes)) if is_long else words


def _ess_words(resize: Resize, trial: Trial) -> list[Phrase]:
    """What each effective sample size in the formula is."""
    meanings = []
    for symbol, (arm, method) in resize.sizes.items():
        name = trial.analysis.arms[arm].name
        posterior = f"the {name}’s posterior" if name else "the posterior"
        pattern = "{} is the {} effective sample size of {} at that look"
        meanings.append(phrase(pattern, as_typed(symbol.name), _ESS_NAMES[method], posterior))
    return meanings


def resize_words(resize: Resize, trial: Trial) -> Phrase:
    """A sentence that gives an arm's final size by its formula."""
    name = trial.analysis.arms[resize.arm].name
    size = f"{name}’s final size" if name else "final size"
    last = trial.analysis.looks[-1]
    opening = "If the trial goes on, the" if last.success or last.futility else "The"
    words = phrase("{} {} is {}", opening, size, as_typed(resize.text))
    if resize.sizes:
        return phrase("{}, where {}.", words, list_phrases(_ess_words(resize, trial)))
    return phrase("{}.", words)


def look_rule_words(
    look: DeclaredLook, trial: Trial, fractions: Sequence[float], opening: str = "The trial"
) -> list[Phrase]:
    """Sentences: when one look or some like looks, at these `fractions`, stop the trial, and how they resize it.

    The first starts with `opening`, which ends in its subject.
    """
    sentences = []
    if look.success:
        conditions = conditions_words(look.success, trial, fractions)
        sentences.append(phrase("{} stops for success if {}.", opening, conditions))
    if look.futility:
        subject = "Otherwise it" if look.success else opening
        conditions = conditions_words(look.futility, trial, fractions)
        sentences.append(phrase("{} stops for futility if {}.", subject, conditions))
    if not sentences:
        sentences.append(phrase("{} does not stop.", opening))
    return sentences + [resize_words(resize, trial) for resize in look.resize]


def run_words(run: LookRun, trial: Trial) -> list[Phrase]:
    """Sentences: when these looks come, and what they decide."""
    opening = phrase("At {}, after {}, the trial", run.name, run_size_words(run, trial))
    return look_rule_words(run.declared, trial, run.fractions, opening)


def looks_words(trial: Trial, in_full: bool = True) -> list[Phrase]:
    """Sentences on any interim looks, and on any number of events that ends the trial.

    Unless `in_full`, many unlike rules are not spelt out.
    """
    runs = look_runs(trial)
    if not runs:
        return final_events_words(trial)
    count = counted(f"{len(trial.analysis.looks):,}", ("interim look", "interim looks"))
    if len(runs) > _MOST_RUNS and not in_full:
        ends = runs[0].looks[0], runs[-1].looks[-1]
        first, last = (trial_size_words(amounts_of(trial, look.sizes), trial) for look in ends)
        return [
            phrase("The trial has {}, the first after {}, and the last after {}.", count, first, last),
            *final_events_words(trial),
        ]
    sentences = [phrase("The trial has {}.", count)]
    for run in runs:
        sentences += run_words(run, trial)
    if any(run.looks[0].has_forecast for run in runs):
        sentences.append(Phrase(FORECAST_MEANING))
    return sentences + final_events_words(trial)
