"""The largest type I error over the control's true value, in words, a table and a figure."""

from collections.abc import Mapping
from functools import partial

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.worst_case import worst_case_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign, unbroken
from borrowspec.presentation.report.sections.design.metrics import control_label
from borrowspec.presentation.tables.design import worst_case_table
from borrowspec.presentation.words import capital


def worst_cases(
    designs: Mapping[str, ComparedDesign], numbers: Numbers, error: str = "type I error"
) -> Variables | None:
    """What the template says of each design's worst case. None unless the main design has one."""
    found = {title: design.result.worst_case for title, design in designs.items() if design.result.worst_case}
    if MAIN not in found:
        return None
    trial = designs[MAIN].trial
    label = control_label(trial)
    # An alternative with another likelihood may have its control on another scale.
    drawn = {title: worst for title, worst in found.items() if control_label(designs[title].trial) == label}
    low, high = found[MAIN].range["control"]
    return {
        **vars(worst_case_table({unbroken(title): worst for title, worst in found.items()}, numbers, error)),
        "is_compared": len(found) > 1,
        "figure": partial(worst_case_figure, drawn, label, capital(error)) if low < high else None,
    }
