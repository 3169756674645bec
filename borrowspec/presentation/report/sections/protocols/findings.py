"""What the summary, the results and the report at a look all say of one set of data."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from borrowspec.analysis.diagnostics import WARNINGS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.forests import Forest, ForestRow
from borrowspec.presentation.report.markup import Markup, joined, markup
from borrowspec.presentation.report.prose import messages, typeset, unquoted
from borrowspec.presentation.report.sections.looks import planned_for
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.summaries import NO_NUMBER, SAID_ELSEWHERE
from borrowspec.presentation.tables.protocols.analysis import Findings, as_told, estimate_of, judgement_titles
from borrowspec.presentation.words.protocols import (
    alike,
    measures_words,
    member_noun,
    members,
    names_words,
    nouns,
    who_words,
)

_MOST_DEPARTURES = 4
_NO_TIPPING = "no_tipping_points"
"""The section Sensitivity says this."""


def forests(findings: Findings) -> list[object]:
    """Functions that draw the forest plot, in as many figures as its rows need."""
    first = findings.trial.first.analysis
    told = words.telling(first)
    rows = []
    for name, result in findings.result.substudies.items():
        substudy = findings.trial.substudies[name]
        stated = substudy.analysis.parameter.null_value
        null = None if stated is None else told.value(substudy.value(stated))
        rows.append(ForestRow(words.label(name), estimate_of(result), findings.without.get(name), null))
    label = words.told_label(first)
    without = "Each group alone" if findings.whose == "alone" else "Without borrowing"
    forest = Forest(rows, as_told(findings.result.pooled, findings.trial.first), label, without, told.has_log_axis)
    return [partial(forest.figure, part) for part in forest.parts()]


def by_decision(decisions: Mapping[str, str], noun: str) -> Markup:
    """Such as "stop for success (high); continue (low and middle)"."""
    parts = alike(decisions).items()
    return joined((markup("{} ({})", said, typeset(who_words(names, decisions, noun))) for said, names in parts), "; ")


def _departures(findings: Findings) -> Iterator[tuple[str, str]]:
    """Each arm or group whose data have another size than was planned for them, with words for both sizes."""
    for name, (substudy, position) in members(findings.trial).items():
        scenario, arm = substudy.analysis.scenarios[findings.scenario], substudy.analysis.arms[position]
        has_stopped = all(map(findings.stopped, findings.trial.substudies if position else [name]))
        data = scenario.stated[position]
        planned = {key: value for key, value in planned_for(scenario, substudy)[position].items() if key in data}
        differs = any(not math.isclose(substudy.value(data[key]), substudy.value(planned[key])) for key in planned)
        if differs and not has_stopped:
            actual, expected = (words.size_words(arm, sizes, substudy) for sizes in (data, planned))
            yield name, f"{actual} where the plan has {expected}"


def departure_words(findings: Findings) -> Markup | None:
    """Words that follow "differ from the plan". None if the sizes are as planned, or are not meant to be."""
    found = {} if findings.is_interim else dict(_departures(findings))
    noun, count = member_noun(findings.trial), len(members(findings.trial))
    if len(found) > _MOST_DEPARTURES:
        return (
            markup("in every {}", noun)
            if len(found) == count
            else markup("in {} of the {} {}s", len(found), count, noun)
        )
    parts = [markup("in {}, with {}", typeset(names_words([name])), sizes) for name, sizes in found.items()]
    return joined(parts, "; ") or None


def _measures(findings: Findings) -> dict[str, Markup]:
    """What stands in each column that holds the values in the criteria of the data's analysis, by its title."""
    trial, analysis = findings.trial, findings.trial.first.analysis
    look = analysis.scenarios[findings.scenario].look
    criteria = analysis if look is None else analysis.looks[look]
    rules = {"For success": criteria.success, "For futility": criteria.futility}
    rules |= {title: (rule,) for title, rule in zip(judgement_titles(trial.first), analysis.success, strict=True)}
    return {title: typeset(measures_words(trial, own)) for title, own in rules.items() if own}


def verdict_of(findings: Findings) -> Variables:
    """Who succeeds, and whose decision rests on borrowing."""
    names = list(findings.trial.substudies)
    noun = nouns(findings.trial)[0]
    results = findings.result.substudies
    winners = [name for name in names if results[name].success or findings.stopped(name) == "success"]
    compared = [name for name in names if name in findings.without]
    without = {name: said for name in compared if (said := findings.decision_without(name)) is not MISSING}
    changed = {name: said for name, said in without.items() if said != findings.decision(name)}
    look = next((result.look.number for result in results.values() if result.look), None)
    stated = findings.trial.first.analysis.scenarios[findings.scenario].look
    return {
        "is_judged": bool(findings.trial.first.success) and not findings.is_interim,
        "has_stopped": any(map(findings.stopped, names)),
        "measures": _measures(findings),
        "interim": findings.is_interim,
        "look": look or (None if stated is None else stated + 1),
        "winners": typeset(names_words(winners, names)) if winners else None,
        "winner_count": len(winners),
        "decisions": by_decision({name: findings.decision(name) for name in names}, noun),
        "changed": joined(
            (markup("*{}* for {}", said, typeset(names_words(who, names))) for said, who in alike(changed).items()),
            "; ",
        ),
        "unchanged": not changed and bool(without) and all(name in without or findings.stopped(name) for name in names),
    }


def cautions_of(findings: Findings) -> list[Markup]:
    return messages(findings.result.diagnostics, lambda code: code not in (*SAID_ELSEWHERE, *NO_NUMBER, _NO_TIPPING))


def model_warnings(context: ProtocolContext) -> list[Markup]:
    return messages(context.results.main.diagnostics, WARNINGS.__contains__)


def comparator_words(context: ProtocolContext) -> Markup | None:
    """What the analysis without borrowing is, as a noun phrase. None if there is none."""
    influence = context.results.main.influence
    return unquoted(influence.comparator) if influence and influence.comparator else None
