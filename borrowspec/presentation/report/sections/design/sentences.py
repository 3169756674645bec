"""The type I error and the power in sentences, which claim nothing about a truth that was not computed."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.design.truths import nuisance_keys, trial_groups
from borrowspec.inference.looks import plans_information
from borrowspec.inference.trial import Trial
from borrowspec.metrics import EXPECTED_SIZE
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.markup import Markup, joined, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN
from borrowspec.presentation.report.sections.design.grid import ERROR, POWER, TruthGrid
from borrowspec.presentation.tables.glance import exceeds
from borrowspec.presentation.tables.looks import expected_size_cell, expected_size_unit, stops_for
from borrowspec.presentation.words.targets import shared_threshold_words
from borrowspec.presentation.words.telling import telling
from borrowspec.results.design import WorstCase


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
    for index, point in enumerate(grid.designs[title].result.points):
        success = point.metrics.get(grid.success_metric(index))
        if success is not None and grid.meaning_at(index) == meaning:
            found.append((success, point.truth))
    if not found:
        return None
    highest, truth = max(found, key=lambda pair: pair[0])
    return _SuccessRange(min(success for success, _ in found), highest, truth, len(found))


def nuisance_words(truth: Mapping[str, float], trial: Trial, numbers: Numbers) -> Markup:
    """Words to follow a place, such as ", with σ = 7". Empty if the truth gives no nuisance parameter."""
    values = [
        markup("{} = {}", symbol_of(key), numbers.typed(truth[key])) for key in nuisance_keys(trial) if key in truth
    ]
    return markup(", with {}", joined(values, " and ")) if values else Markup()


def place_words(truth: Mapping[str, float], trial: Trial, numbers: Numbers) -> Markup:
    """Such as "θ = 0 and a true control value of 0.25"."""
    told = telling(trial.analysis)
    value = numbers.typed(told.value(truth[told.name]))
    place = typeset(told.at(value)) if told.ratio else markup("{} = {}", symbol_of(told.name), value)
    if "control" in truth:
        place = markup("{} and a true control value of {}", place, numbers.typed(truth["control"]))
    return markup("{}{}", place, nuisance_words(truth, trial, numbers))


def _gaps(grid: TruthGrid, numbers: Numbers) -> Markup:
    """The sentence on where the type I error was not computed. Empty if one arm was tried at the null value."""
    gaps = []
    if grid.null is not None and not any(map(grid.is_at_null, grid.axes[grid.name])):
        gaps.append(markup("the null value itself ({})", place_words({grid.name: grid.null}, grid.trial, numbers)))
    if "control" in grid.axes:
        gaps.append(markup("any other control value"))
    gaps += [markup("any other value of {}", symbol_of(key)) for key in nuisance_keys(grid.trial)]
    if not gaps:
        return Markup()
    return markup(" It was not computed at {}, and may be higher there.", joined(gaps, " or at "))


def _among_truths(grid: TruthGrid, numbers: Numbers) -> Markup | None:
    """Sentences on the largest type I error among the design's truths. None if no possible truth is null."""
    main = _extremes(grid, MAIN, ERROR)
    if main is None:
        return None
    subject = "The type I error" if main.count == 1 else f"The largest of the {main.count} type I errors computed"
    place = place_words(main.highest_at, grid.trial, numbers)
    said = markup("{} is {}, at {}", subject, numbers.prob(main.highest), place)
    if plain := _extremes(grid, PLAIN, ERROR):
        again = "it" if main.count == 1 else "the largest"
        said = markup("{}; without borrowing {} is {}", said, again, numbers.prob(plain.highest))
    return markup("{}.{}", said, _gaps(grid, numbers))


def worst_value(worst: WorstCase, numbers: Numbers) -> Markup:
    return markup("at least {}" if worst.at_least else "{}", numbers.prob(worst.type_1_error))


def peak_words(worst: WorstCase, trial: Trial, numbers: Numbers, kind: str = "type I error") -> Markup:
    """Sentences on how high the worst case is, where it lies, and what was searched."""
    name = trial.analysis.parameter.name
    error = numbers.prob(worst.type_1_error)
    null = place_words({name: worst.truth[name]}, trial, numbers)
    place = markup("{} and a true control value of {}", null, numbers.num(worst.truth["control"]))
    place = markup("{}{}", place, nuisance_words(worst.truth, trial, numbers))
    low, high = worst.range["control"]
    if low == high:
        caveat = "No other control value was searched, and it may be higher at another."
        return markup("The {} is {}, at {}. {}", kind, error, place, caveat)
    searched = numbers.interval(low, high)
    if worst.at_least:
        end = markup("That is an end of the range searched, {}, and it may be higher beyond.", searched)
        return markup("The largest {} is at least {}: it reaches that at {}. {}", kind, error, place, end)
    extent = markup("That is the maximum over all control values from {}.", searched)
    if worst.standard_error is not None:
        extent = markup("That is the largest at the control values that were simulated, from {}.", searched)
    return markup("The largest {} is {}, at {}. {}", kind, error, place, extent)


def _in_the_worst_case(grid: TruthGrid, worst: WorstCase, numbers: Numbers) -> Markup:
    """The same with that of the comparator, and with any truth beyond the search at which the error is higher still."""
    sentences = [peak_words(worst, grid.trial, numbers)]
    plain = grid.designs[PLAIN].result.worst_case if PLAIN in grid.designs else None
    if plain:
        its_range = numbers.interval(*plain.range["control"])
        over = "" if plain.range == worst.range else markup(", over control values from {}", its_range)
        sentences.append(markup("Without borrowing it is {}{}.", worst_value(plain, numbers), over))
    if unknown := [symbol_of(key) for key in nuisance_keys(grid.trial)]:
        pattern = "The search tried only the truths’ own values of {}, and the error may be higher at others."
        sentences.append(markup(pattern, joined(unknown, " and ")))
    listed = _extremes(grid, MAIN, ERROR)
    if listed and exceeds(listed.highest, worst):
        place = place_words(listed.highest_at, grid.trial, numbers)
        pattern = "Outside that search, at {}, this design’s type I error is higher: {}."
        sentences.append(markup(pattern, place, numbers.prob(listed.highest)))
    return joined(sentences, " ")


def type_1_error_words(grid: TruthGrid, numbers: Numbers) -> Markup | None:
    """Sentences on the main design's type I error: in the worst case, if it has one. None if none was computed."""
    worst = grid.designs[MAIN].result.worst_case
    said = _in_the_worst_case(grid, worst, numbers) if worst else _among_truths(grid, numbers)
    if said is None or not stops_for(grid.trial, "futility"):
        return said
    if grid.ignores_futility:
        return markup(
            "{} Futility does not bind, so the type I error is that of a trial that never stops for it.", said
        )
    return markup("{} Futility binds: the type I error can be higher if a stop for futility is overruled.", said)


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
        said = markup("The {}, at {}", claim, place_words(main.highest_at, grid.trial, numbers))
    else:
        said = markup("Over the {} truths at which it was computed, the {}", main.count, claim)
    if plain := _extremes(grid, PLAIN, meaning):
        said = markup("{}; without borrowing it {}", said, _span(plain, numbers))
    return markup("{}.", said)


def shared_threshold_caution(grid: TruthGrid) -> Markup | None:
    """Follows a comparison of power, if the design without borrowing has a threshold that was not made for it."""
    if _extremes(grid, PLAIN, POWER) is None:
        return None
    caution = shared_threshold_words(grid.trial, grid.designs[PLAIN].trial)
    return typeset(caution) if caution else None


def expected_size_words(grid: TruthGrid) -> Markup | None:
    """A sentence on the main design's expected size. None if it cannot vary, or no truth is possible."""
    trial = grid.trial
    if not trial.analysis.looks and trial.analysis.events is None:
        return None
    computed = [size for point in grid.points if (size := point.metrics[EXPECTED_SIZE.name]) is not None]
    if not computed:
        return None
    low, high = expected_size_cell(min(computed), trial), expected_size_cell(max(computed), trial)
    span = f"is {high}" if low == high else f"runs from {low} to {high}"
    at = "the truth considered" if len(grid.points) == 1 else "the truths considered"
    if plans_information(trial):
        return markup("At {}, the expected size {} of the planned information.", at, span)
    amounts = [trial.arms[arm].planned[group.planned_amount] for arm, group in trial_groups(trial)]
    planned = expected_size_cell(float(sum(amounts)), trial)
    together = " in both arms together" if "control" in grid.axes else ""
    unit = expected_size_unit(trial)
    return markup("At {}, the expected size {} {}{}, against a planned {}.", at, span, unit, together, planned)
