"""The values that a design solves for."""

from collections.abc import Mapping, Sequence
from math import prod

from borrowspec.design.truths import truth_grid
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup, joined, listing, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.sentences import place_words
from borrowspec.presentation.tables.design import nearby_table
from borrowspec.presentation.words.targets import target_words
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve

_MOST_LISTED = 4


def _values_words(values: Sequence[float], numbers: Numbers) -> Markup:
    if len(values) <= _MOST_LISTED or any(isinstance(value, tuple) for value in values):
        return listing(map(numbers.typed, values), "or")
    return markup("{} values from {} to {}", len(values), numbers.typed(min(values)), numbers.typed(max(values)))


def _where(
    points: Sequence[Mapping[str, float]], axes: Mapping[str, Sequence[float]], trial: Trial, numbers: Numbers
) -> Markup:
    """Words for the truths at which a target must hold. `axes` has the distinct values of each of their keys."""
    if len(points) == prod(map(len, axes.values())):
        parts = []
        told = words.telling(trial.analysis)
        for key, values in axes.items():
            subject = "control value" if key == "control" else symbol_of(key)
            if key == told.name:
                subject, values = typeset(told.noun), [told.value(value) for value in values]
            parts.append(markup("the true {} is {}", subject, _values_words(values, numbers)))
        return markup("where {}", joined(parts, " and "))
    if len(points) <= _MOST_LISTED:
        return markup("at {}", joined((place_words(point, trial, numbers) for point in points), ", and at "))
    return markup("at each of the {} truths that the spec lists", len(points))


def solution_of(trial: Trial, solve: Solve, solution: Solution, aim: str, numbers: Numbers) -> Variables:
    """The JSON of a solution, with the name of its `aim` and the table of the values near it."""
    assert trial.analysis.design is not None
    given_symbol = symbol_of(trial.analysis.design.solve[solve.given].vary) if solve.given else None
    symbol = symbol_of(solve.vary)
    return {
        **worded_json(solution),
        "achieved": solution.achieved,
        "symbol": symbol,
        "within": [trial.value(end) for end in solve.within],
        "aim": aim,
        "is_worst_case": solve.is_worst_case,
        "given_entry": solve.given,
        "given_symbol": given_symbol,
        "nearby_table": nearby_table(solution, symbol, given_symbol, words.capital(aim), numbers),
    }


def solved(trial: Trial, solve: Solve, solution: Solution, numbers: Numbers) -> Variables:
    """What `solution_of` gives, with the values of each key of its truths."""
    parameter = trial.analysis.parameter
    if solve.is_worst_case:
        assert parameter.null_value is not None
        points = [{parameter.name: trial.value(parameter.null_value)}]
    else:
        points, _ = truth_grid(trial, solve.truth)
    keys = sorted(points[0], key=lambda key: key == "control")
    truth = {key: list(dict.fromkeys(point[key] for point in points)) for key in keys}
    return {
        **solution_of(trial, solve, solution, target_words(solve, trial), numbers),
        "truth": truth,
        "where": _where(points, truth, trial, numbers),
        "several": any(len(values) > 1 for values in truth.values()),
    }
