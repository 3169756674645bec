"""The type I error against drift, which is the distance of the truth from history."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from borrowspec.analysis.roles import borrows
from borrowspec.design.truths import group_scale
from borrowspec.design.worst_case.drift import Centre, Curve, control_centres, null_region_curve, parameter_centre
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import LOG
from borrowspec.inference.comparator import comparator_of
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.drift import DriftPlot
from borrowspec.presentation.report.figures.lines import MAX_LINES
from borrowspec.presentation.report.figures.ticks import tick
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN
from borrowspec.presentation.report.sections.design.grid import ERROR, TruthGrid
from borrowspec.presentation.report.sections.design.metrics import control_label, truth_label, truth_title
from borrowspec.presentation.tables.looks import stops_for
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.search.hypotheses import claims_true, is_null_truth, tested_null
from borrowspec.spec.planned_rules import DeclaredCriterion

_MOST_MARKS = 4


def _nominal(trial: Trial) -> tuple[float | None, str]:
    """The level that the type I error is meant to keep, if there is one, and the caption's sentence on it."""
    assert trial.analysis.design is not None
    searches = trial.analysis.design.solve.values()
    aims = {trial.value(solve.level) for solve in searches if solve.target == "type_1_error"}
    if len(aims) == 1:
        return aims.pop(), "The nominal level is the one that a constant is solved for."
    null = tested_null(trial)
    if null is None or trial.others or stops_for(trial, "success"):
        return None, ""
    # A criterion tests the null value if its claim is false there, and true just beyond.
    beyond = null + trial.direction * 1e-6 * (abs(null) or 1e-6)
    claims = zip(
        trial.analysis.success, trial.success, claims_true(trial, null), claims_true(trial, beyond), strict=True
    )
    levels = [
        1 - criterion.threshold if criterion.sign > 0 else criterion.threshold
        for rule, criterion, at_null, past_null in claims
        if isinstance(rule, DeclaredCriterion) and past_null and not at_null and criterion.direction
    ]
    if not levels:
        return None, ""
    return min(
        levels
    ), "The nominal level is the largest posterior probability of a null truth with which the trial can succeed."


def _printed(centre: Centre, told: Telling = AS_IT_IS) -> str:
    """With the digits that matter beside history's spread."""
    if told.ratio or not 0 < centre.spread < math.inf:
        return tick(told.value(centre.value), 3)
    return tick(round(centre.value, 1 - math.floor(math.log10(centre.spread / 2))), 12)


def _mark(centre: Centre, interval: int = 0, told: Telling = AS_IT_IS) -> tuple[float, str]:
    """Its place and its words."""
    name = f"interval {interval}" if interval else f"history’s {centre.kind}"
    return centre.value, f"{name}, {_printed(centre, told)}"


def control_plot(trial: Trial, curves: Mapping[str, Curve], error: str) -> tuple[DriftPlot, str]:
    """Against the control's true value, and the sentences that its caption needs."""
    centres = control_centres(trial, curves[MAIN][len(curves[MAIN]) // 2][0])
    marks = [_mark(centre, interval) for interval, centre in centres.items()][:_MOST_MARKS]
    nominal, said = _nominal(trial)
    if 0 in centres:
        said = f"Drift is the distance from the upright line, at the {centres[0].kind} of the control’s history. {said}"
    elif centres:
        said = f"An upright line is the centre of history in one interval, and drift is the distance from it. {said}"
    label, is_rate = control_label(trial), group_scale(trial) == LOG
    return DriftPlot(curves, label, words.capital(error), marks, nominal, is_rate=is_rate), said


def curve_through(points: Iterable[tuple[float, float | None]]) -> Curve:
    """The largest error at each true value. Hazards by interval have no place on an axis."""
    known = [(x, y) for x, y in points if y is not None and not isinstance(x, tuple)]
    return tuple(dict(sorted(known)).items())


def _among_truths(grid: TruthGrid, along: str) -> tuple[dict[str, Curve], dict[str, float]]:
    """Each design's errors against one key, and the values of the other keys: those with the largest error.

    There are no curves unless the null truths give some line two points.
    """
    slices: dict[tuple[tuple[str, float], ...], list[int]] = {}
    for index, truth in enumerate(grid.truths):
        if grid.meaning_at(index) == ERROR:
            slices.setdefault(tuple(item for item in truth.items() if item[0] != along), []).append(index)

    def curve(title: str, rows: list[int]) -> Curve:
        points = grid.designs[title].result.points
        return curve_through((grid.truths[i][along], points[i].metrics.get(grid.success_metric(i))) for i in rows)

    highest = {fixed: max(y for _, y in own) for fixed, rows in slices.items() if len(own := curve(MAIN, rows)) > 1}
    if not highest:
        return {}, {}
    fixed = max(highest, key=highest.__getitem__)
    return {title: own for title in grid.designs if (own := curve(title, slices[fixed]))}, dict(fixed)


def _summed(context: Context, grid: TruthGrid) -> dict[str, Curve]:
    """Each design's curve over the null region, if all of them have one."""
    assert grid.trial.analysis.design is not None
    if not grid.trial.analysis.design.has_worst_case:
        return {}
    trials = {title: design.trial for title, design in grid.designs.items()}
    if PLAIN in trials and (comparator := comparator_of(context.trial, context.alternatives)):
        trials[PLAIN] = comparator.trial
    curves = {}
    for position, (title, trial) in enumerate(trials.items()):
        # One that is not drawn is only counted.
        curve = null_region_curve(trial) if position < MAX_LINES else ()
        if curve is None:
            return {}
        curves[title] = curve
    return curves


@quiet
def _parameter_figure(context: Context, grid: TruthGrid, centre: Centre) -> Figure | None:
    """Against the true value of the parameter, on the null side."""
    assert grid.null is not None
    curves, fixed = _summed(context, grid), dict[str, float]()
    if not curves:
        curves, fixed = _among_truths(grid, grid.name)
    if not curves:
        return None
    label = truth_label(grid, grid.name) + (f"; {words.lowered(truth_title(grid, fixed))}" if fixed else "")
    marks = [(grid.null, "null"), _mark(centre, told=grid.told)]
    return DriftPlot(curves, label, ERROR, marks, _nominal(grid.trial)[0], told=grid.told).figure()


def _control_figure(grid: TruthGrid) -> Variables:
    """From the design's own truths, where no worst case was searched for."""
    curves, fixed = _among_truths(grid, "control")
    if not curves:
        return {"figure": None}
    plot, said = control_plot(grid.trial, curves, ERROR)
    plot = replace(plot, x_label=f"{plot.x_label}; {words.lowered(truth_title(grid, fixed))}")
    return {"figure": plot.figure, "explained": said}


def _control_borrows(trial: Trial) -> bool:
    """One arm with two groups has its prior on the effect, and the control's history in any baseline hazard."""
    return any(map(borrows, trial.reduced[1:] or trial.reduced[0].hazards))


def drift(context: Context, grid: TruthGrid) -> Variables | None:
    """What the template says of drift, beyond any worst case. None without history, or without a type I error."""
    trial = grid.trial
    if grid.null is None or not trial.success:
        return None
    variables: Variables = {"control": None, "parameter": None}
    worst = grid.designs[MAIN].result.worst_case
    if "control" in grid.axes and not (worst and len(worst.curve) > 1) and _control_borrows(trial):
        variables["control"] = _control_figure(grid)
    if centre := parameter_centre(trial, grid.null):
        variables["parameter"] = {
            "kind": centre.kind,
            "centre": _printed(centre, grid.told),
            "is_null": is_null_truth(trial, centre.value),
            "figure": partial(_parameter_figure, context, grid, centre),
            "explained": _nominal(trial)[1],
        }
    return variables if any(variables.values()) else None
