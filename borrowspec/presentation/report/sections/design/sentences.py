"""The type I error and the power in sentences, which claim nothing about a truth that was not computed."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.metrics import SUCCESS
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.report.markup import Markup, joined, markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN
from borrowspec.presentation.report.sections.design.grid import ERROR, TruthGrid


@dataclass(frozen=True)
class _SuccessRange:
    """The least and the greatest probability of success, among `count` truths."""

    lowest: float
    highest: float
    highest_at: Mapping[str, float]
    count: int


def _extremes(grid: TruthGrid, title: str, meaning: str) -> _SuccessRange | None:
    """Of one design, among the possible truths with that meaning. None without any, or without that design."""
    if title not in grid.designs:
        return None
    found = []
    for point in grid.designs[title].result.points:
        success = point.metrics.get(SUCCESS.name)
        if success is not None and grid.meanings[point.truth[grid.name]] == meaning:
            found.append((success, point.truth))
    if not found:
        return None
    highest, truth = max(found, key=lambda pair: pair[0])
    return _SuccessRange(min(success for success, _ in found), highest, truth, len(found))


def _parameter_at(grid: TruthGrid, value: float) -> Markup:
    return markup("{} = {}", symbol_of(grid.name), given(value))


def _place(grid: TruthGrid, truth: Mapping[str, float]) -> Markup:
    place = _parameter_at(grid, truth[grid.name])
    if "control" in truth:
        return markup("{} and a true control value of {}", place, given(truth["control"]))
    return place


def _gaps(grid: TruthGrid) -> Markup:
    """The sentence on where the type I error was not computed. Empty if one arm was tried at the null value."""
    gaps = []
    if grid.null is not None and not any(map(grid.is_at_null, grid.axes[grid.name])):
        gaps.append(markup("the null value itself ({})", _parameter_at(grid, grid.null)))
    if "control" in grid.axes:
        gaps.append(markup("any other control value"))
    if not gaps:
        return Markup()
    return markup(" It was not computed at {}, and may be higher there.", joined(gaps, " or at "))


def type_1_error_words(grid: TruthGrid, numbers: Numbers) -> Markup | None:
    """Sentences on the main design's type I error. None if no possible truth is null."""
    main = _extremes(grid, MAIN, ERROR)
    if main is None:
        return None
    subject = "The type I error" if main.count == 1 else f"The largest of the {main.count} type I errors computed"
    words = markup("{} is {}, at {}", subject, numbers.prob(main.highest), _place(grid, main.highest_at))
    if plain := _extremes(grid, PLAIN, ERROR):
        again = "it" if main.count == 1 else "the largest"
        words = markup("{}; without borrowing {} is {}", words, again, numbers.prob(plain.highest))
    return markup("{}.{}", words, _gaps(grid))


def _span(extremes: _SuccessRange, numbers: Numbers) -> Markup:
    low, high = numbers.prob(extremes.lowest), numbers.prob(extremes.highest)
    return markup("is {}", high) if low == high else markup("runs from {} to {}", low, high)


def success_words(grid: TruthGrid, meaning: str, numbers: Numbers) -> Markup | None:
    """A sentence on the main design's probability of success at the truths with that meaning. None without any."""
    main = _extremes(grid, MAIN, meaning)
    if main is None:
        return None
    claim = markup("{} {}", meaning.lower(), _span(main, numbers))
    if main.count == 1:
        words = markup("The {}, at {}", claim, _place(grid, main.highest_at))
    else:
        words = markup("Over the {} truths at which it was computed, the {}", main.count, claim)
    if plain := _extremes(grid, PLAIN, meaning):
        words = markup("{}; without borrowing it {}", words, _span(plain, numbers))
    return markup("{}.", words)
