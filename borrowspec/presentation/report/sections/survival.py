"""What the sections Model and Results add for survival times: the baseline hazard, and the curves."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from borrowspec.design.truths import has_control, truth_grid
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.survival import TIMING
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.canvas import STYLES
from borrowspec.presentation.report.figures.survival import TrueHazards, events_figure, survival_figure
from borrowspec.presentation.report.figures.ticks import tick
from borrowspec.presentation.report.markup import markup
from borrowspec.presentation.report.sections.origins import origins_of
from borrowspec.presentation.report.sections.studies import findings
from borrowspec.presentation.report.sections.typeset import step_of
from borrowspec.presentation.tables.baseline import baseline_prior_table, hazard_rows, weight_rows
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words.data import unit_of
from borrowspec.results.priors import IntervalPrior
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.planned_arms import Arm

_LABEL_DIGITS = 4
_MOST_FORESTS = 6


def _studies(intervals: Iterable[IntervalPrior], context: Context) -> Iterator[Variables]:
    """Each meta-analysis in the baseline's priors. One that every interval takes is given once."""
    trial = context.trial
    arm = trial.arms[0]
    for number, (hazard, interval) in enumerate(zip(arm.hazards.values(), intervals, strict=False), 1):
        pooled = trial.evaluator.meta_analyses(hazard.reduced.components, hazard.defined_constants)
        for (component, _), result in zip(pooled, interval.prior.meta_analyses, strict=False):
            assert component.meta_analysis is not None
            found = findings(component.meta_analysis, result, hazard, "Hazard", context)
            found["interval"] = number if len(arm.hazards) > 1 else None
            yield found if number <= _MOST_FORESTS else found | {"forest": None}


def _origins(hazards: Sequence[Arm], context: Context) -> Variables:
    """The structures, rationales and sources of the baseline's priors."""
    structures, reasons = [], []
    for number, hazard in enumerate(hazards, 1):
        found = origins_of(hazard, context.trial, context)
        where = f" in interval {number}" if len(hazards) > 1 else ""
        structures += [use | {"subject": markup("{}{}", use["subject"], where)} for use in found["structures"]]
        reasons += [(markup("{}{}", subject, where), *texts) for subject, *texts in found["reasons"]]
    return {"structures": structures, "reasons": reasons}


def baseline_prior(context: Context) -> Variables | None:
    """None unless the model has a piecewise constant baseline."""
    trial = context.trial
    arm = trial.analysis.arms[0]
    if not arm.hazards:
        return None
    intervals = context.results.main.arms[arm.name].baseline
    return {
        "steps": [step_of(step) for step in context.derivation.model if step.name.startswith("baseline/")],
        "summary": baseline_prior_table(intervals, trial.level, context.numbers),
        "has_size": any(interval.prior.ess and interval.prior.ess.elir is not None for interval in intervals),
        "unit": unit_of(arm),
        **_origins(arm.hazards, context),
        "studies": list(_studies(intervals, context)),
    }


def _true_hazards(trial: Trial) -> Iterator[TrueHazards]:
    """Under a spread of the design's truths."""
    design = trial.analysis.design
    if design is None or not design.truth:
        return
    points, truths = truth_grid(trial, design.truth)
    told = words.telling(trial.analysis)
    cuts = np.array([trial.value(cut) for cut in design.cuts])
    for index in np.unique(np.linspace(0, len(points) - 1, len(STYLES)).round().astype(int)):
        point, hazards = points[index], np.array([values[index] for values in truths.groups])
        by_group = hazards[:, None] * np.ones(len(cuts) + 1)
        if has_control(trial) and hazards[-1] > 0:
            by_group *= np.divide(point["control"], hazards[-1])
        named = {key: "/".join(tick(x, _LABEL_DIGITS) for x in np.ravel(at)) for key, at in told.truth(point).items()}
        label = ", ".join(f"{words.truth_name(key, told)} = {text}" for key, text in named.items())
        yield TrueHazards(label, list(by_group), cuts)


def _median_hazards(context: Context) -> Iterator[TrueHazards]:
    """With the parameter and each hazard at its prior median, if all have one."""
    baseline = context.trial.arms[0].baseline
    arms = list(context.results.main.arms.values())
    medians = np.array([arm.prior.median if arm.prior else None for arm in arms], float)
    by_group, cuts = medians[:, None], np.zeros(0)
    if baseline:
        control = np.array([interval.prior.median for interval in arms[0].baseline], float)
        by_group, cuts = np.array([np.exp(medians[0]) * control, control]), baseline.cuts
    if by_group.size and np.isfinite(by_group).all():
        yield TrueHazards("At the prior medians", list(by_group), cuts)


def expected_events(context: Context) -> Variables | None:
    """None unless the plan has a calendar, and some hazards to suppose."""
    trial = context.trial
    if not all(key.symbol in arm.settings for arm in trial.arms for key in TIMING):
        return None
    truths = list(_true_hazards(trial))
    supposed = truths or list(_median_hazards(context))
    if not supposed:
        return None
    return {"figure": partial(events_figure, trial, supposed), "by_truths": bool(truths)}


def baseline_update(result: ScenarioResult, context: Context) -> Variables | None:
    """The tables of a piecewise constant baseline after one set of data. None without one."""
    intervals = next(iter(result.arms.values())).baseline
    if not intervals:
        return None
    return {
        "hazards": Table.of(hazard_rows(intervals, context.trial.level, context.numbers)).without_empty_columns(),
        "has_posterior": any(interval.posterior.median is not None for interval in intervals),
        "weights": Table.of(weight_rows(intervals, context.numbers)),
    }


def survival_curves(names: Iterable[str], context: Context) -> Variables | None:
    """For those of these scenarios that have each patient's time. None without any."""
    trial = context.trial
    scenarios = trial.analysis.scenarios
    tables = {name: table for name in names if (table := scenarios[name].survival_times)}
    if not tables:
        return None
    sampling = trial.arms[0].sampling
    return {
        "figure": partial(survival_figure, trial, tables),
        "scenarios": list(tables),
        "is_partial": bool(sampling.baseline and sampling.baseline.is_partial),
        "is_adjusted": bool(sampling.covariates),
        "has_shared": bool(sampling.baseline and trial.analysis.nuisance),
        "has_cuts": bool(sampling.baseline and sampling.baseline.cuts),
    }
