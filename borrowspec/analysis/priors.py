"""What `analyze` says of a model's priors, before any data."""

from dataclasses import replace

import numpy as np

from borrowspec.analysis.history import meta_analysis_result
from borrowspec.analysis.nuisance import nuisance_priors
from borrowspec.analysis.questions import derived_summaries, named_probabilities, ratio_summary
from borrowspec.analysis.summaries import summarise_if_possible
from borrowspec.analysis.survival.baseline import ends_of, hazard_label
from borrowspec.analysis.verdicts import criteria_results, unjudged
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.nuisance.priors import marginal_prior
from borrowspec.inference.sizes.methods import effective_sizes
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import ArmBeforeData, IntervalPrior, PriorComponentResult, PriorResult, PriorSummary
from borrowspec.results.serialise import number
from borrowspec.results.summaries import EffectiveSizes, Summary


def _component(prior: ArmPrior, name: str, arm: str, level: float, notes: Notes) -> PriorComponentResult:
    members = prior.reduced.by_name[name]
    label = DistributionLabel("prior", "component", name, arm)
    weight = number(np.exp(prior.log_weight(members)))
    summary = summarise_if_possible(prior.component(members), level, label, notes)
    return PriorComponentResult(weight=weight, **vars(summary))


def arm_prior(arm: ArmModel, prior: ArmPrior | None, level: float, notes: Notes) -> PriorSummary | None:
    """None for a prior that depends on the data."""
    if arm.is_improper:
        notes.add("improper_prior", kind="summary", arm=arm.reduced.arm.name)
        return PriorSummary(ess=EffectiveSizes())
    if prior is None:
        return None
    return _summary(arm, prior, DistributionLabel("prior", arm=arm.reduced.arm.name), level, notes)


def _summary(arm: ArmModel, prior: ArmPrior, label: DistributionLabel, level: float, notes: Notes) -> PriorSummary:
    summary = summarise_if_possible(prior.density, level, label, notes)
    sizes = effective_sizes(prior.density, arm, label, notes)
    components = {name: _component(prior, name, label.arm, level, notes) for name in arm.reduced.by_name}
    meta_analyses = tuple(
        meta_analysis_result(component, predictive, prior.values, level, notes)
        for component, predictive in arm.evaluator.meta_analyses(arm.reduced.components, prior.values)
    )
    return PriorSummary(
        **vars(summary),
        ess=sizes,
        components=components,
        heterogeneity=meta_analyses[0].heterogeneity if meta_analyses else None,
        meta_analyses=meta_analyses,
    )


def _baseline_priors(arm: ArmModel, level: float, notes: Notes) -> tuple[IntervalPrior, ...]:
    """Those of the intervals of any baseline hazard. A prior that several intervals take is summarised once."""
    if arm.baseline is None:
        return ()
    summaries: dict[ReducedArm, PriorSummary] = {}
    intervals = []
    for index, reduced in enumerate(arm.reduced.hazards):
        if reduced not in summaries:
            hazard, label = arm.hazards[reduced], hazard_label("prior", index)
            prior = marginal_prior(hazard)
            empty = PriorSummary(ess=EffectiveSizes())
            summaries[reduced] = _summary(hazard, prior, label, level, notes) if prior else empty
        intervals.append(IntervalPrior(**vars(ends_of(arm.baseline, index)), prior=summaries[reduced]))
    return tuple(intervals)


def _with_answers(trial: Trial, summary: Summary, notes: Notes) -> PriorResult:
    """The answers are all None if the prior is improper, or if one of them misses its accuracy."""
    if trial.prior is not None:
        with notes.optional("prior_probabilities"):
            return PriorResult(
                **vars(summary),
                probabilities=named_probabilities(trial, trial.prior),
                derived=derived_summaries(trial, trial.prior, "prior", notes),
                criteria=criteria_results(trial.success, trial.prior),
                ratio=ratio_summary(trial, summary),
            )
    return PriorResult(
        **vars(summary),
        probabilities=dict.fromkeys(trial.analysis.probabilities),
        derived=dict.fromkeys(trial.analysis.derived, Summary()),
        criteria=tuple(map(unjudged, trial.success)),
        ratio=ratio_summary(trial, summary),
    )


def contrast_prior(trial: Trial, notes: Notes) -> PriorResult | None:
    """The prior that two arms induce on their contrast. None if either depends on the data."""
    if any(arm.depends_on_data for arm in trial.reduced):
        return None
    summary = Summary()
    if trial.prior is not None:
        summary = summarise_if_possible(trial.prior, trial.level, DistributionLabel("prior", "contrast"), notes)
    return _with_answers(trial, summary, notes)


def _parameter_priors(trial: Trial, notes: Notes) -> tuple[PriorResult | None, dict[str, ArmBeforeData]]:
    arms = {
        arm.reduced.arm.name: arm_prior(arm, prior, trial.level, notes)
        for arm, prior in zip(trial.arms, trial.arm_priors, strict=True)
    }
    if len(arms) > 1:
        return contrast_prior(trial, notes), {name: ArmBeforeData(prior) for name, prior in arms.items()}
    only = arms[""]
    prior = None if only is None else _with_answers(trial, only, notes)
    return prior, {"": ArmBeforeData(prior, _baseline_priors(trial.arms[0], trial.level, notes))}


def prior_results(trial: Trial, notes: Notes) -> tuple[PriorResult | None, dict[str, ArmBeforeData]]:
    """The prior of the parameter that is decided on, with any nuisance parameters'; and each arm's by its name."""
    prior, arms = _parameter_priors(trial, notes)
    if not trial.analysis.nuisance:
        return prior, arms
    # They have priors even where the parameter's depends on the data.
    prior = replace(prior or _with_answers(trial, Summary(), notes), hyperparameters=nuisance_priors(trial, notes))
    return prior, arms if len(arms) > 1 else {"": ArmBeforeData(prior)}
