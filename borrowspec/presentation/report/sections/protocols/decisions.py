"""Go, consider and stop for each comparison or group."""

from collections.abc import Iterator, Sequence
from itertools import product

from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.figures.decisions import DecisionPanel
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


def decision_panels(designs: Designs, indices: Sequence[int]) -> tuple[list[DecisionPanel], int]:
    """For a few of the substudies, with the second design under the first; and how many stand side by side."""
    titles = list(designs)[:2]
    shared = [name for name in designs[titles[0]].trial.substudies if name in designs[titles[-1]].trial.substudies]
    names = spread(shared, _MOST_PANELS // len(titles))
    shown = spread(indices, MOST_BARS)
    panels = []
    for title, name in product(titles, names):
        chances = [chances_of(designs[title].result.points[index].substudies[name]) for index in shown]
        whose = f"{words.label(name)}: {words.lowered(title)}" if titles[1:] else words.label(name)
        panels.append(DecisionPanel(whose, "Truth", chances, names=[str(index + 1) for index in shown]))
    return panels, min(max(len(names), 2), _MOST_PANELS // 2)
