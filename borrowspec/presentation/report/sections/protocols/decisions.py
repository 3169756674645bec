"""Go, consider and stop for each comparison or group."""

from collections.abc import Iterator, Sequence

from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.figures.decisions import DecisionPanel
from borrowspec.presentation.report.sections.design.decisions import (
    MOST_BARS,
    chances_of,
    decides,
    decision_cells,
)
from borrowspec.presentation.report.sections.design.designs import unbroken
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
    """At one truth, a row for each design and substudy."""
    for title, design in designs.items():
        name: Cells = [("Design", unbroken(title))] if len(designs) > 1 else []
        points = design.result.points[index].substudies
        cells = {substudy: name + decision_cells(point, numbers) for substudy, point in points.items()}
        yield from substudy_rows(design, index, cells, numbers)


def decision_panels(designs: Designs, indices: Sequence[int], numbers: Numbers) -> Iterator[DecisionPanel]:
    """For a few of the substudies, the first two designs side by side. The truths stand by their true values."""
    titles = list(designs)[:2]
    lead = designs[titles[0]]
    analysis = lead.trial.first.analysis
    told = words.telling(analysis)
    label = f"True {words.lowered(words.told_label(analysis, brief=True))} (number of the truth)"
    for name in spread(list(lead.trial.substudies), _MOST_PANELS // len(titles)):
        shown = sorted(spread(indices, MOST_BARS), key=lambda index: lead.true_value(index, name))
        names = [f"{numbers.typed(told.value(lead.true_value(index, name)))} ({index + 1})" for index in shown]
        for title in titles:
            points = designs[title].result.points
            if name in designs[title].trial.substudies:
                chances = [chances_of(points[index].substudies[name]) for index in shown]
                whose = f"{words.label(name)}: {words.lowered(title)}" if titles[1:] else words.label(name)
                yield DecisionPanel(whose, label, chances, names=names)
