"""The outcomes that stop a trial at each look, as tables and a figure."""

from collections.abc import Mapping
from functools import partial

from borrowspec.inference.looks import plans_information
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.figures.looks import DrawnLook, panels_figure, stages_figure
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, ComparedDesign
from borrowspec.presentation.report.sections.design.outcomes import outcome_axis
from borrowspec.presentation.tables.design import given_title, outcome_title
from borrowspec.presentation.tables.looks import (
    Schedule,
    amounts_at,
    analysis_name,
    boundaries_at,
    boundary_table,
    reasons_of,
    size_title,
)
from borrowspec.presentation.tables.rows import spread

_MOST_ROWS = 44
"""They fill a page."""
_MOST_COLUMNS = 4
"""Of outcomes, beside those that name the row."""
_MOST_PANELS = 6
_MOST_DRAWN_DESIGNS = 4


def _layout(schedule: Schedule) -> str:
    """Is the same for designs that can share the rows of a table: they have the same sizes and the same outcomes."""
    rows = []
    for look in schedule.looks:
        controls = [[row.given for row in boundary.rows or ()] for boundary in boundaries_at(look)]
        rows.append((amounts_at(look), controls))
    return repr((rows, outcome_title(schedule.trial), size_title(schedule.trial)))


def _tables(schedules: Mapping[str, Schedule], numbers: Numbers) -> list[Variables]:
    """Designs stand side by side, as many as fit, if they can share their rows."""
    alike: dict[str, list[str]] = {}
    for title, schedule in schedules.items():
        alike.setdefault(_layout(schedule), []).append(title)
    abreast = _MOST_COLUMNS // len(reasons_of(schedules[MAIN].trial))
    tables = []
    for titles in alike.values():
        for start in range(0, len(titles), abreast):
            part = {title: schedules[title] for title in titles[start : start + abreast]}
            made = boundary_table(part, _MOST_ROWS, numbers)
            first = next(iter(part.values()))
            likelihood = first.trial.analysis.arms[0].sampling.group_likelihood
            outcomes = "estimates" if likelihood.is_normal else f"numbers of {words.outcome_noun(likelihood)}"
            ratio = words.outcome_telling(first.trial.analysis).ratio
            tables.append(
                {
                    **vars(made.table),
                    "lacks_looks": made.lacks_looks,
                    "has_dashes": made.table.has_dashes,
                    "has_control": first.has_control,
                    "by_sd": first.has_rows and not first.has_control,
                    "outcomes": f"observed {ratio}s" if ratio else outcomes,
                    "unit": first.trial.analysis.parameter.unit if likelihood.is_normal and not ratio else None,
                    "designs": [] if MAIN in part else list(part),
                }
            )
    return tables


def _drawn(schedule: Schedule, indices: list[int], numbers: Numbers) -> list[DrawnLook]:
    drawn = []
    for index in indices:
        look = schedule.looks[index]
        title = f"{analysis_name(index, schedule.trial)} ({schedule.size_cell(index, numbers)[1]})"
        drawn.append(DrawnLook(title, look, outcome_axis(schedule.trial, boundaries_at(look)[0], amounts_at(look)[0])))
    return drawn


def _figure(schedules: Mapping[str, Schedule], numbers: Numbers) -> Variables:
    main = schedules[MAIN]
    if main.has_rows:
        shown = spread(main.deciding, _MOST_PANELS)
        compared = {}
        if PLAIN in schedules and _kind(schedules[PLAIN]) == _kind(main) and _sizes(schedules[PLAIN]) == _sizes(main):
            compared[PLAIN] = _drawn(schedules[PLAIN], shown, numbers)
        figure = partial(panels_figure, _drawn(main, shown, numbers), compared, given_title(main.trial))
        return {"figure": figure, "figure_lacks_looks": len(shown) < len(main.deciding), "outlined": bool(compared)}
    alike = [title for title, schedule in schedules.items() if _kind(schedule) == _kind(main)][:_MOST_DRAWN_DESIGNS]
    panels = {title: _drawn(schedules[title], main.deciding, numbers) for title in alike}
    label = "Fraction of the information" if plans_information(main.trial) else f"{size_title(main.trial)} so far"
    return {"figure": partial(stages_figure, panels, label), "figure_lacks_looks": False, "outlined": False}


def _kind(schedule: Schedule) -> tuple[str, str, bool]:
    """An alternative with another likelihood may have other outcomes, or count its size in another unit."""
    return outcome_title(schedule.trial), size_title(schedule.trial), schedule.has_rows


def _sizes(schedule: Schedule) -> list[list[float]]:
    return [amounts_at(look) for look in schedule.looks]


def look_boundaries(designs: Mapping[str, ComparedDesign], numbers: Numbers) -> Variables | None:
    """What the template says of the boundaries. None unless some look can stop the trial."""
    schedules = {title: Schedule(design.trial, design.result.looks) for title, design in designs.items()}
    main = schedules[MAIN]
    if len(main.deciding) <= 1:
        return None
    is_partial = False
    for schedule in schedules.values():
        for look in schedule.looks:
            is_partial |= not all(boundary.complete for boundary in boundaries_at(look))
    return {
        "tables": _tables(schedules, numbers),
        **_figure(schedules, numbers),
        "has_control": main.has_control,
        "by_sd": main.has_rows and not main.has_control,
        "has_both_lists": any(look.success and look.futility for look in main.looks),
        "is_partial": is_partial,
    }
