"""Survival times: the observed curves against the fitted ones, and the events that a plan expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from borrowspec.analysis.survival.curves import KaplanMeier, chance_of_event, fitted_survival
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.survival import Timing
from borrowspec.presentation import words
from borrowspec.presentation.report.figures.canvas import (
    BLUE,
    DASHED,
    DOTTED,
    PALE,
    RUST,
    STYLES,
    Canvas,
    Style,
)
from borrowspec.presentation.report.figures.densities import legend_line
from borrowspec.presentation.words.data import time_unit
from borrowspec.spec.planned_arms import Patients, has_two_groups

_POINTS = 121
_MOST_MARKS = 150
"""With more distinct times of censoring in an arm, their marks would hide its curve."""
_OBSERVED: list[Style] = [
    {"color": BLUE, "linestyle": "-", "linewidth": 1.5},
    {"color": RUST, "linestyle": "-", "linewidth": 0.8},
]
_FITTED: list[Style] = [
    {"color": BLUE, "linestyle": DASHED, "linewidth": 1.2},
    {"color": RUST, "linestyle": DOTTED, "linewidth": 1.4},
]


def _draw_arm(axes: Axes, observed: KaplanMeier, style: Style) -> None:
    axes.step(np.append(0, observed.times), np.append(1, observed.survival), where="post", **style)
    if observed.is_censored.sum() <= _MOST_MARKS:
        at = observed.times[observed.is_censored], observed.survival[observed.is_censored]
        axes.plot(*at, linestyle="", marker="|", markersize=4, markeredgewidth=0.7, color=style["color"])


def _draw_scenario(axes: Axes, trial: Trial, name: str, patients: Patients) -> None:
    times, events, treated = map(np.array, (patients.times, patients.outcomes, patients.treated))
    grid = np.linspace(0, times.max(), _POINTS)
    curves = fitted_survival(trial, trial.scenario_posteriors[name], patients, grid)
    for index, curve in enumerate(curves):
        in_arm = treated == 1 - index
        _draw_arm(axes, KaplanMeier.of(times[in_arm], events[in_arm]), _OBSERVED[index])
        axes.plot(grid, curve, **_FITTED[index])
    baseline = trial.arms[0].baseline
    for cut in baseline.cuts[baseline.cuts < times.max()] if baseline else ():
        axes.axvline(cut, color=PALE, linewidth=0.8, zorder=0)
    axes.set(xlim=(0, 1.02 * times.max() or 1), ylim=(0, 1.03))


def _time_label(origin: str, trial: Trial) -> str:
    return f"{time_unit(trial.analysis.arms[0]) or 'time'} from {origin}".capitalize()


@quiet
def survival_figure(trial: Trial, tables: Mapping[str, Patients]) -> Figure | None:
    """A panel for each of these scenarios, by its name. None without any."""
    if not tables:
        return None
    owners = [f"{arm}, " for arm in ARMS] if has_two_groups(arm.sampling for arm in trial.arms) else [""]
    legend = {}
    for owner, observed, fitted in zip(owners, _OBSERVED, _FITTED, strict=False):
        legend[words.capital(f"{owner}Kaplan–Meier")] = observed
        legend[words.capital(f"{owner}fitted")] = fitted
    canvas = Canvas(len(tables), 2, 2.2 if len(tables) == 1 else 1.7, list(legend))
    time = _time_label("entry", trial)
    for index, (name, patients) in enumerate(tables.items()):
        _draw_scenario(canvas.panels[index], trial, name, patients)
        canvas.label(index, time, "Free of the event" if canvas.starts_row(index) else "", words.label(name))
    return canvas.finish([legend_line(style) for style in legend.values()])


@dataclass(frozen=True)
class TrueHazards:
    """What one curve of expected events supposes."""

    label: str
    by_group: Sequence[Array]
    """For each group of patients, its hazard in each interval."""
    cuts: Array


@quiet
def events_figure(trial: Trial, supposed: Sequence[TrueHazards]) -> Figure | None:
    """The expected events of all arms together, from the start of accrual to the end of follow-up."""
    if not supposed:
        return None
    groups = [(arm, group) for arm in trial.arms for group in arm.sampling.groups]
    timings = [Timing.of(arm.settings) for arm, _ in groups]
    dates = np.linspace(0, max(timing.end for timing in timings), _POINTS)
    canvas = Canvas(1, 1, 1.9, [hazards.label for hazards in supposed])
    axes = canvas.panels[0]
    for hazards, style in zip(supposed, STYLES, strict=False):
        events = np.zeros(_POINTS)
        for (arm, group), timing, of_group in zip(groups, timings, hazards.by_group, strict=True):
            chance = chance_of_event(np.minimum(dates, timing.end), timing, of_group, hazards.cuts)
            events += arm.planned[group.planned_amount] * chance
        axes.plot(dates, events, **style)
    canvas.mark(axes, max(timing.edges[-1] for timing in timings), "end of accrual")
    axes.set_xlim(0, dates[-1])
    axes.set_ylim(bottom=0)
    canvas.label(0, _time_label("the start of accrual", trial), "Expected events")
    return canvas.finish([legend_line(style) for style in STYLES[: len(supposed)]])
