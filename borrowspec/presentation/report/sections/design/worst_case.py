"""The largest type I error over the control's true value, in words, a table and a figure."""

from collections.abc import Mapping
from dataclasses import replace

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign, unbroken
from borrowspec.presentation.report.sections.design.drift import control_plot
from borrowspec.presentation.report.sections.design.metrics import control_label
from borrowspec.presentation.tables.design import worst_case_table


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
    plot, explained = control_plot(trial, {title: worst.curve for title, worst in drawn.items()}, error)
    plot = replace(plot, worst={title: (worst.truth["control"], worst.type_1_error) for title, worst in drawn.items()})
    return {
        **vars(worst_case_table({unbroken(title): worst for title, worst in found.items()}, numbers, error)),
        "is_compared": len(found) > 1,
        "figure": plot.figure if len(found[MAIN].curve) > 1 else None,
        "shows_drift": bool(plot.marks) and len(found[MAIN].curve) > 1,
        "explained": explained,
    }
