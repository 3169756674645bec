"""Phrases and messages as the report's markup."""

import re
from collections.abc import Callable, Iterable

from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.criteria import MeanCriterion
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.report.markup import Markup, code, emphasis, escape, joined, markup, math
from borrowspec.presentation.words.phrases import Part, Phrase, SpecCode, label_name
from borrowspec.results.diagnostics import Diagnostic


def symbol_of(name: str) -> Markup:
    """A name of the spec, as inline math."""
    return math(latex_of(name))


def _typeset_part(part: Part) -> Markup:
    if isinstance(part, str):
        return escape(part)
    if isinstance(part, SpecCode):
        return code(part.text)
    return symbol_of(part.text) if part.is_symbol else emphasis(part.text)


def typeset(text: str) -> Markup:
    """A phrase, with each symbol as math and each other name in italics."""
    return joined(map(_typeset_part, Phrase(text).parts))


def unquoted(text: str) -> Markup:
    """A message of the analysis, with its quoted names set as the report sets names."""
    text = text.replace("protective component 'protective'", "protective component")
    pieces = re.split(r"(?<!\w)'(.+?)'(?!\w)", text)
    pieces[::2] = [re.sub(r"\b(arm|parameter|prior)'s", r"\1’s", piece) for piece in pieces[::2]]
    pieces[1::2] = [label_name(name) for name in pieces[1::2]]
    return typeset(Phrase(*pieces))


def messages(diagnostics: Iterable[Diagnostic], wanted: Callable[[str], bool]) -> list[Markup]:
    """Of the diagnostics with the wanted codes."""
    return [unquoted(message(diagnostic)) for diagnostic in diagnostics if wanted(diagnostic.code)]


def claims(trial: Trial) -> list[Markup]:
    """The event of each criterion of success."""
    return [typeset(words.event_words(criterion.event, trial)) for criterion in trial.analysis.success]


def criterion_sentence(trial: Trial, index: int, event: Markup) -> Markup:
    """What a criterion of success is about. One that asks for a low probability does not claim its event."""
    alone = len(trial.success) == 1
    subject = "The rule" if alone else f"Criterion {index + 1}"
    if isinstance(trial.success[index], MeanCriterion):
        return markup("{} judges by the posterior mean whether {}.", subject, event)
    if trial.success[index].sign < 0:
        return markup("{} asks for a low probability that {}.", subject, event)
    if alone:
        return markup("The claim is that {}.", event)
    return markup("Criterion {} concerns the claim that {}.", index + 1, event)
