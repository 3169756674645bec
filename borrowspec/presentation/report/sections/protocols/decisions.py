"""Go, consider and stop for each comparison or group."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.decisions import DecisionPanel, decision_figure
from borrowspec.presentation.report.sections.design.decisions import (
    MOST_BARS,
    chances_of,
    decides,
    decision_cells,
)
from borrowspec.presentation.report.sections.design.designs import MAIN, unbroken
from borrowspec.presentation.report.sections.protocols.operation import Designs
from borrowspec.presentation.tables.protocols.design import substudy_rows
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Cells
from borrowspec.presentation.words.protocols import alike, nouns, who_words

_MOST_PANELS = 8


def deciding(designs: Designs) -> Designs:
    """Those that have the three decisions."""
    return {
        title: design
        for title, design in designs.items()
        if design.trial.first.futility and all(map(decides, design.result.points[0].substudies.values()))
    }


def decision_rows(designs: Designs, numbers: Numbers, index: int) -> Iterator[Cells]:
    """At one truth, a row for each substudy. Two designs stand side by side, and more get rows of their own."""
    lead = next(iter(designs.values()))
    if len(designs) == 2 and all(list(d.trial.substudies) == list(lead.trial.substudies) for d in designs.values()):
        cells: dict[str, Cells] = {name: [] for name in lead.trial.substudies}
        for title, design in designs.items():
            whose = "" if title == MAIN else f", {words.lowered(title)}"
            for name, point in design.result.points[index].substudies.items():
                cells[name] += [(decision + whose, cell) for decision, cell in decision_cells(point, numbers)]
        yield from substudy_rows(lead, index, cells, numbers)
        return
    for title, design in designs.items():
        named: Cells = [("Design", unbroken(title))] if len(designs) > 1 else []
        points = design.result.points[index].substudies
        cells = {substudy: named + decision_cells(point, numbers) for substudy, point in points.items()}
        yield from substudy_rows(design, index, cells, numbers)


def drawn_decisions(designs: Designs, indices: Sequence[int]) -> Variables:
    """The figure, for a few of the substudies. Like ones share a panel, and the second design follows the first."""
    titles = list(designs)[:2]
    shared = [name for name in designs[titles[0]].trial.substudies if name in designs[titles[-1]].trial.substudies]
    shown = spread(indices, MOST_BARS)

    def chances(title: str, name: str) -> list[list[float | None]]:
        return [chances_of(designs[title].result.points[index].substudies[name]) for index in shown]

    keys = {name: np.array([chances(title, name) for title in titles], float).round(6).tobytes() for name in shared}
    sets = spread(list(alike(keys).values()), _MOST_PANELS // len(titles))
    panels = []
    for title, names in product(titles, sets):
        who = who_words(names, shared, nouns(designs[title].trial)[0])
        whose = f"{who}: {words.lowered(title)}" if titles[1:] else who
        panels.append(DecisionPanel(whose, "Truth", chances(title, names[0]), names=[str(i + 1) for i in shown]))
    drawn = len(shown) * len(titles) * sum(map(len, sets))
    every_point = sum(len(design.result.points) * len(design.trial.substudies) for design in designs.values())
    return {
        "decision_figure": partial(decision_figure, panels, min(max(len(sets), 2), _MOST_PANELS // 2)),
        "decision_figure_thinned": drawn < every_point,
    }
