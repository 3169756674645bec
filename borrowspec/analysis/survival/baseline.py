"""The intervals of a piecewise constant baseline hazard, after one set of data."""

import numpy as np

from borrowspec.analysis.summaries import summarise
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.nuisance.priors import marginal_prior
from borrowspec.inference.survival.baseline import BaselineModel
from borrowspec.results.baseline import HazardWeights, IntervalData, IntervalEnds, IntervalResult
from borrowspec.results.diagnostics import DistributionLabel, Notes, PriorOrPosterior
from borrowspec.results.serialise import number
from borrowspec.results.summaries import Summary


def ends_of(baseline: BaselineModel, index: int) -> IntervalEnds:
    ends = [0.0, *baseline.cuts.tolist(), np.inf]
    return IntervalEnds(start=ends[index], end=number(ends[index + 1]))


def hazard_label(stage: PriorOrPosterior, index: int) -> DistributionLabel:
    return DistributionLabel(stage, "baseline", str(index + 1))


def interval_result(
    arm: ArmModel, index: int, effect: ArmPosterior, hazard: ArmPosterior | None, level: float, notes: Notes
) -> IntervalResult:
    """`effect` and `hazard` are the posteriors of the parameter and of this interval's hazard, if that can be had."""
    baseline, model = arm.baseline, arm.hazards[arm.reduced.hazards[index]]
    assert baseline is not None
    prior = marginal_prior(model)
    names = model.reduced.by_name
    summary = Summary()
    weights: dict[str, float | None] = dict.fromkeys(names)
    label = hazard_label("posterior", index)
    if hazard:
        with notes.optional("summary", distribution=label):
            summary = summarise(hazard.density, level, label, notes)
            weights = {name: number(np.exp(hazard.log_weight(members))) for name, members in names.items()}
    treatment, control = (
        IntervalData(events=float(np.round(effect.data[group.outcome])), exposure=float(effect.data[group.size]))
        for group in baseline.declared.groups[index]
    )
    components = {
        name: HazardWeights(prior_weight=number(np.exp(prior.log_weight(members))), posterior_weight=weights[name])
        for name, members in names.items()
        if prior
    }
    ends = ends_of(baseline, index)
    return IntervalResult(**vars(ends), treatment=treatment, control=control, posterior=summary, components=components)
