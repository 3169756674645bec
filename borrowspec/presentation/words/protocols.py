"""A trial with several arms or with groups in words: who is meant, the model, and the rule."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from copy import copy
from itertools import groupby
from typing import TypeVar

import sympy as sp

from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.inference.looks import plans_information
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation.words.data import likelihood_words
from borrowspec.presentation.words.looks import FORECAST_MEANING, LookRun, look_runs, run_size_words
from borrowspec.presentation.words.parameters import parameter_words
from borrowspec.presentation.words.phrases import (
    Phrase,
    as_typed,
    counted,
    join_phrases,
    label_name,
    list_phrases,
    phrase,
    symbol_name,
)
from borrowspec.presentation.words.priors import component_words, hyperparameter_words, prior_words, shared_words
from borrowspec.presentation.words.rules import condition_words, measure_words
from borrowspec.presentation.words.simulation import final_events_words
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, LookRule

Key = TypeVar("Key", bound=Hashable)

CONTROL = "control"
_MOST_NAMED = 12
"""Of more arms or groups than this, those that follow one another are told by their first and their last."""
_MOST_KINDS = 3
"""Of the sizes that a sentence gives for one look."""
_MOST_RUNS = 6


def alike(keys: Mapping[str, Key]) -> dict[Key, list[str]]:
    """The names that have each key, in order."""
    names: dict[Key, list[str]] = {}
    for name, key in keys.items():
        names.setdefault(key, []).append(name)
    return names


def nouns(trial: ProtocolTrial) -> tuple[str, str]:
    """What is decided on, in the singular and the plural."""
    return ("comparison", "comparisons") if trial.protocol.has_control else ("group", "groups")


def member_noun(trial: ProtocolTrial) -> str:
    """What has a name and patients of its own."""
    return "arm" if trial.protocol.has_control else "group"


def members(trial: ProtocolTrial) -> dict[str, tuple[Trial, int]]:
    """Each arm, with the control first, or each group: a substudy that has it, and its position among those arms."""
    own = {name: (substudy, 0) for name, substudy in trial.substudies.items()}
    return {CONTROL: (trial.first, 1), **own} if trial.protocol.has_control else own


def names_words(names: Collection[str], among: Collection[str] = ()) -> Phrase:
    """Such as "lung and colon". Many that follow one another `among` all the names are "g1 to g40"."""
    parts: list[str] = list(map(label_name, names))
    if len(names) > _MOST_NAMED and among:
        parts = []
        for is_meant, following in groupby(among, names.__contains__):
            run = list(map(label_name, following)) if is_meant else []
            parts += [phrase("{} to {}", run[0], run[-1])] if len(run) > 3 else run
    # A name such as "head and neck" would read as two.
    is_ambiguous = any(" and " in part or "," in part for part in parts)
    return join_phrases(parts, " / ") if is_ambiguous else list_phrases(parts)


def who_words(names: Collection[str], among: Collection[str], noun: str) -> Phrase:
    """The same, or "every group" if that is so."""
    return Phrase(f"every {noun}") if len(names) == len(among) > 1 else names_words(names, among)


def by_member(values: Mapping[str, str], noun: str) -> Phrase:
    """Such as "0.3 in lung and colon; 0.1 in skin", from words for the value of each arm or group."""
    parts = (phrase("{} in {}", value, who_words(names, values, noun)) for value, names in alike(values).items())
    return join_phrases(parts, "; ")


def varying_constants(trial: ProtocolTrial) -> list[sp.Symbol]:
    """Those whose value is not the same in every group."""
    substudies = trial.substudies.values()
    return [symbol for symbol in trial.first.constants if len({float(s.constants[symbol]) for s in substudies}) > 1]


def any_group(trial: ProtocolTrial) -> Trial:
    """For words alone: a group that has no value for the constants that vary, which are therefore named."""
    general = copy(trial.first)
    varying = varying_constants(trial)
    general.constants = {symbol: value for symbol, value in general.constants.items() if symbol not in varying}
    return general


def _prior_words(trial: Trial, position: int) -> tuple[Phrase, ...]:
    """A noun phrase for an arm's prior, and then a sentence for each component."""
    prior = trial.analysis.arms[position].prior
    return prior_words(prior, trial), *(phrase("The component {}.", words) for words in component_words(prior, trial))


def _arms_words(trial: ProtocolTrial) -> Iterator[Phrase]:
    """Arms with the same data and prior are described together."""
    compared = names_words(trial.substudies)
    subject = phrase("Each of the arms {}" if len(trial.substudies) > 1 else "The arm {}", compared)
    yield phrase("{} is the treatment in a comparison with the one control.", subject)
    described = {}
    for name, (substudy, position) in members(trial).items():
        arm = substudy.analysis.arms[position]
        prior = _prior_words(substudy, position)
        described[name] = (likelihood_words(arm, substudy), *prior, *hyperparameter_words(arm, substudy))
    for (data, whole, *sentences), names in alike(described).items():
        where = "each of the arms {}" if len(names) > 1 else "the {} arm" if names == [CONTROL] else "the arm {}"
        yield phrase("In {}, the data are {}.", phrase(where, names_words(names, described)), data)
        yield phrase("The prior of each is {}." if len(names) > 1 else "Its prior is {}.", whole)
        yield from sentences
    yield from shared_words(trial.first)


def _groups_words(trial: ProtocolTrial) -> Iterator[Phrase]:
    general = any_group(trial)
    arm = general.analysis.arms[0]
    count = counted(str(len(trial.substudies)), nouns(trial))
    own = [symbol_name(general.analysis.parameter.name), *(as_typed(each.name) for each in varying_constants(trial))]
    if len(trial.substudies) > 1:
        yield phrase("The trial has {}, each with its own {}.", count, list_phrases(own))
    yield phrase("A group’s data are {}.", likelihood_words(arm, general))
    whole, *components = _prior_words(general, 0)
    yield phrase("Its prior is {}.", whole)
    yield from components
    if arm.hyperparameters or arm.nuisance:
        shared = list_phrases(map(symbol_name, (*arm.hyperparameters, *arm.nuisance)))
        yield phrase("The groups share {}, and are otherwise independent.", shared)
    else:
        yield Phrase("The groups share no hyperparameter, so none borrows from another.")
    yield from hyperparameter_words(arm, general)
    yield from shared_words(general)


def protocol_model_words(trial: ProtocolTrial) -> list[Phrase]:
    """Sentences: the parameter, and then the arms, or any one group."""
    members_words = _arms_words if trial.protocol.has_control else _groups_words
    return [parameter_words(trial.first.analysis), *members_words(trial)]


def _moves(*formulas: sp.Expr | None) -> bool:
    return any(formula is not None and formula.has(LOOK_FRACTION) for formula in formulas)


def _moves_with_the_look(rule: LookRule) -> bool:
    ends = () if isinstance(rule, DeclaredForecast) else (rule.event.lower, rule.event.upper)
    return _moves(rule.threshold, *ends)


def _conditions(trial: ProtocolTrial, rules: Sequence[LookRule], fractions: Callable[[str], Sequence[float]]) -> Phrase:
    """Words that follow "if". A criterion that differs between the groups names its constants."""
    conditions = []
    for rule in rules:
        wordings = {condition_words(rule, substudy, fractions(name)) for name, substudy in trial.substudies.items()}
        if len(wordings) == 1:
            conditions.append(wordings.pop())
        elif _moves_with_the_look(rule):
            conditions.append(as_typed(rule.text))
        else:
            conditions.append(condition_words(rule, any_group(trial)))
    return join_phrases(conditions, ", and ")


def measures_words(trial: ProtocolTrial, rules: Sequence[LookRule]) -> Phrase:
    """What these criteria compare with their thresholds, in words that hold for every substudy and look."""
    measures = []
    for rule in rules:
        if isinstance(rule, DeclaredForecast | DeclaredMean) or not _moves(rule.event.lower, rule.event.upper):
            measures.append(measure_words(rule, any_group(trial)))
        else:
            measures.append(phrase("the probability in {}", as_typed(rule.text)))
    return join_phrases(measures, ", and then ")


def protocol_rule_words(trial: ProtocolTrial) -> list[Phrase]:
    """Sentences: when a substudy succeeds at its final analysis, and when it is futile."""
    analysis = trial.first.analysis
    subject = f"{'At the final analysis a' if analysis.looks else 'A'} {nouns(trial)[0]}"
    sentences = []
    if analysis.success:
        sentences.append(phrase("{} succeeds if {}.", subject, _conditions(trial, analysis.success, lambda _: [1])))
    if analysis.futility:
        sentences.append(phrase("Otherwise it is futile if {}.", _conditions(trial, analysis.futility, lambda _: [1])))
    return sentences


def _run_opening(trial: ProtocolTrial, runs: Mapping[str, LookRun]) -> Phrase:
    """Such as "At look 1, after 10 patients in every group,". Sizes of many kinds are left to a table."""
    first = next(iter(runs.values()))
    if trial.first.analysis.events is not None:
        return phrase("At {}, after {} in all arms together,", first.name, run_size_words(first, trial.first))
    sizes = {
        member: run_size_words(first if position else runs[member], substudy, position)
        for member, (substudy, position) in members(trial).items()
    }
    kinds = alike(sizes)
    if len(kinds) == 1 and plans_information(trial.first):
        return phrase("At {}, after {},", first.name, *kinds)
    if len(kinds) > _MOST_KINDS:
        return phrase("At {},", first.name)
    if len(kinds) > 1:
        return phrase("At {} (after {}),", first.name, by_member(sizes, member_noun(trial)))
    return phrase("At {}, after {},", first.name, by_member(sizes, member_noun(trial)))


def _run_words(trial: ProtocolTrial, runs: Mapping[str, LookRun]) -> Iterator[Phrase]:
    declared = next(iter(runs.values())).declared
    subject = phrase("{} a {}", _run_opening(trial, runs), nouns(trial)[0])
    for reason, rules in (("success", declared.success), ("futility", declared.futility)):
        if rules:
            conditions = _conditions(trial, rules, lambda name: runs[name].fractions)
            yield phrase("{} stops for {} if {}.", subject, reason, conditions)
            subject = Phrase("Otherwise it")


def stopping_words(trial: ProtocolTrial) -> str:
    """Sentences on what becomes of a substudy that stops."""
    if trial.protocol.has_control:
        return (
            "Each comparison stops on its own. Its arm then takes no more patients, "
            "and the control goes on while any comparison is open."
        )
    arm = trial.first.analysis.arms[0]
    informs = ", and its data go on informing the others" if arm.hyperparameters or arm.nuisance else ""
    return f"Each group stops on its own. It then takes no more patients{informs}."


def protocol_looks_words(trial: ProtocolTrial, in_full: bool = True) -> list[Phrase]:
    """Sentences on any interim looks. Unless `in_full`, many unlike rules are not spelt out."""
    runs = {name: look_runs(substudy) for name, substudy in trial.substudies.items()}
    first = next(iter(runs.values()))
    if not first:
        return final_events_words(trial.first, "all")
    count = counted(f"{len(trial.first.analysis.looks):,}", ("interim look", "interim looks"))
    sentences = [phrase("The trial has {}.", count)]
    if in_full or len(first) <= _MOST_RUNS:
        for index in range(len(first)):
            sentences += _run_words(trial, {name: own[index] for name, own in runs.items()})
    if any(run.looks[0].has_forecast for run in first):
        sentences.append(Phrase(FORECAST_MEANING))
    return [*sentences, Phrase(stopping_words(trial)), *final_events_words(trial.first, "all")]
