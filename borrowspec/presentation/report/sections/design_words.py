"""The type I error and the power in sentences, which claim nothing about a truth that was not computed."""

from borrowspec.graph.derivation.names import latex_of
from borrowspec.presentation.report.markup import Markup, joined, markup, math
from borrowspec.presentation.report.sections.design_grid import ERROR, MAIN, PLAIN, Grid
from borrowspec.results.serialise import Json


def _parameter_at(grid: Grid, value: float) -> Markup:
    return markup("{} = {}", math(latex_of(grid.name)), grid.context.numbers.given(value))


def _place(grid: Grid, point: Json) -> Markup:
    truth = point["truth"]
    place = _parameter_at(grid, truth[grid.name])
    if "control" in truth:
        return markup("{} and a true control value of {}", place, grid.context.numbers.given(truth["control"]))
    return place


def _gaps(grid: Grid) -> Markup:
    """The sentence on where the type I error was not computed. Empty if one arm was tried at the null value."""
    gaps = []
    if grid.null is not None and not any(map(grid.is_at_null, grid.axes[grid.name])):
        gaps.append(markup("the null value itself ({})", _parameter_at(grid, grid.null)))
    if "control" in grid.axes:
        gaps.append(markup("any other control value"))
    if not gaps:
        return Markup()
    return markup(" It was not computed at {}, and may be higher there.", joined(gaps, " or at "))


def type_1_error_words(grid: Grid) -> Markup | None:
    """Sentences on the main design's type I error. None if no possible truth is null."""
    found, prob = grid.extremes(ERROR), grid.context.numbers.prob
    if MAIN not in found:
        return None
    largest, count = found[MAIN]["high"], found[MAIN]["count"]
    if count == 1:
        subject, other = "The type I error", "it"
    else:
        subject, other = f"The largest of the {count} type I errors computed", "the largest"
    words = markup("{} is {}, at {}", subject, prob(largest["success"]), _place(grid, largest))
    if PLAIN in found:
        words = markup("{}; without borrowing {} is {}", words, other, prob(found[PLAIN]["high"]["success"]))
    return markup("{}.{}", words, _gaps(grid))


def _span(grid: Grid, extremes: Json) -> Markup:
    low, high = (grid.context.numbers.prob(extremes[end]["success"]) for end in ("low", "high"))
    return markup("is {}", high) if low == high else markup("runs from {} to {}", low, high)


def success_words(grid: Grid, meaning: str) -> Markup | None:
    """A sentence on the main design's probability of success at the truths with that meaning. None without any."""
    found = grid.extremes(meaning)
    if MAIN not in found:
        return None
    main, name = found[MAIN], meaning.lower()
    if main["count"] == 1:
        words = markup("The {} {}, at {}", name, _span(grid, main), _place(grid, main["high"]))
    else:
        words = markup("Over the {} truths at which it was computed, the {} {}", main["count"], name, _span(grid, main))
    if PLAIN in found:
        words = markup("{}; without borrowing it {}", words, _span(grid, found[PLAIN]))
    return markup("{}.", words)
