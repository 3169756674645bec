"""The designs that the report compares, under the titles that it gives them."""

from collections.abc import Iterable
from dataclasses import dataclass

from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.tables.glance import MAIN, PLAIN
from borrowspec.results.design import Characteristics, DesignResult

__all__ = ["MAIN", "PLAIN", "ComparedDesign", "alternative_titles", "designs_of", "unbroken"]


@dataclass(frozen=True)
class ComparedDesign:
    """One analysis, and how it performs."""

    trial: Trial
    result: Characteristics


def designs_of(context: Context, design: DesignResult) -> dict[str, ComparedDesign]:
    """By title: the main design, then any comparator, then the other alternatives."""
    designs = {MAIN: ComparedDesign(context.trial, design.main)}
    if design.comparator:
        # An automatic comparator shares all but the prior with the main model.
        trial = context.alternatives.get(NO_BORROWING, context.trial)
        designs[PLAIN] = ComparedDesign(trial, design.comparator.characteristics)
    for name, title in alternative_titles(design.alternatives).items():
        designs[title] = ComparedDesign(context.alternatives[name], design.alternatives[name])
    return designs


def alternative_titles(names: Iterable[str], plain: str = PLAIN) -> dict[str, str]:
    """By the name of each alternative but the comparator, whose title is `plain`. No two are alike."""
    titles: dict[str, str] = {}
    for name in names:
        if name != NO_BORROWING:
            title = words.capital(words.label(name))
            while title in (MAIN, plain, *titles.values()):
                title += "′"
            titles[name] = title
    return titles


def unbroken(title: str) -> str:
    """For a cell, in which the two short titles stay on one line. An alternative's may be long, and has to wrap."""
    return title.replace(" ", "\u00a0") if title in (MAIN, PLAIN) else title
