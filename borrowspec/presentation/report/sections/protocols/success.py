"""Each comparison's or group's probability of success against its truth, where some truths lie along a line."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from borrowspec.metrics import IGNORING_FUTILITY, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.lines import LinePanel
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.protocols.operation import Designs
from borrowspec.presentation.tables.looks import stops_for
from borrowspec.presentation.tables.protocols.design import Performance
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.words.protocols import CONTROL, alike, nouns, who_words
from borrowspec.search.hypotheses import tested_null

_LEAST_POINTS = 3
_MOST_TRIED = 40
"""Of the truths through pairs of which a line is tried."""
_OFF_THE_LINE = 1e-6
_MOST_PANELS = 9


def _longest_line(places: dict[int, list[float]]) -> list[int]:
    """The keys of as many distinct points as lie on one straight line."""
    keys = sorted({tuple(place): key for key, place in reversed(places.items())}.values())
    points = np.array([places[key] for key in keys])
    longest: list[int] = []
    for first, second in combinations(spread(range(len(keys)), _MOST_TRIED), 2):
        step, offsets = points[second] - points[first], points - points[first]
        beside = offsets - np.outer(offsets @ step / (step @ step), step)
        on_it = np.flatnonzero(np.abs(beside).max(1) <= _OFF_THE_LINE * np.abs(step).max())
        if len(on_it) > len(longest):
            longest = [keys[position] for position in on_it]
    return longest


def truths_in_line(design: Performance) -> list[int]:
    """The indices of the most truths that lie along a line, at one value of the control and of any nuisance.

    Empty if they are too few for a curve.
    """
    held = [symbol.name for symbol in design.trial.first.analysis.nuisance]
    held += [CONTROL] if design.trial.protocol.has_control else []
    slices: dict[str, dict[int, list[float]]] = {}
    for index, point in enumerate(design.result.points):
        if point.metrics.get(SUCCESS.name) is not None:
            place = [design.true_value(index, name) for name in design.trial.substudies]
            if np.isfinite(place).all():
                slices.setdefault(repr([point.truth.get(key) for key in held]), {})[index] = place
    longest = max(map(_longest_line, slices.values()), key=len, default=[])
    return longest if len(longest) >= _LEAST_POINTS else []


def _lines(designs: Designs, indices: Sequence[int], name: str) -> dict[str, list[float | None]]:
    """One for each design. Where looks stop for futility, the main design has another without them."""

    def line(design: Performance, metric: str) -> list[float | None]:
        return [design.result.points[index].substudies[name].metrics.get(metric) for index in indices]

    lines = {title: line(design, SUCCESS.name) for title, design in designs.items() if name in design.trial.substudies}
    if MAIN in designs and stops_for(designs[MAIN].trial.first, "futility"):
        lines[f"{MAIN}, futility ignored"] = line(designs[MAIN], IGNORING_FUTILITY.name)
    return lines


def success_panels(designs: Designs, indices: Sequence[int]) -> list[LinePanel]:
    """One for each substudy whose true value moves over these truths. Those with the same curves share one."""
    lead = next(iter(designs.values()))
    trial, analysis = lead.trial, lead.trial.first.analysis
    curves = {}
    for name, substudy in trial.substudies.items():
        values = [lead.true_value(index, name) for index in indices]
        if len(set(values)) > 1:
            curves[name] = values, _lines(designs, indices, name), tested_null(substudy)
    keys = {
        name: repr((values, null, [np.array(line, float).round(6).tolist() for line in lines.values()]))
        for name, (values, lines, null) in curves.items()
    }
    label = f"True {words.lowered(words.told_label(analysis, brief=True))}"
    panels = []
    for names in spread(list(alike(keys).values()), _MOST_PANELS):
        values, lines, null = curves[names[0]]
        title = who_words(names, trial.substudies, nouns(trial)[0])
        marks = [] if null is None else [(null, "null")]
        told = words.telling(analysis)
        panels.append(LinePanel(title, label, SUCCESS.title, values, lines, marks=marks, probability=True, x_told=told))
    return panels
