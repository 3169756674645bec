"""The numbers that a spec's formulas come to, at the values of its constants."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

import sympy as sp

from borrowspec.analysis.elicited import elicited_results
from borrowspec.analysis.looks import criterion_inputs, look_inputs
from borrowspec.analysis.samples import data_by_name
from borrowspec.distributions.family import ArgumentForm, Family
from borrowspec.expressions.fitted import Fitted
from borrowspec.expressions.symbols import datum_name
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.results.diagnostics import DistributionLabel
from borrowspec.results.inputs import ArmInputs, LookInputs, ModelInputs, StructureInputs
from borrowspec.results.serialise import number
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook
from borrowspec.spec.tree import Prior, Structure, StructureInput, Study, row_names

_NOT_SEARCHED = (Study, StructureInput, Family, ArgumentForm, Likelihood)
"""For formulas. The first two have results of their own, and the others hold nothing that the spec says."""


def independent_priors(arm: Arm) -> Iterator[tuple[DistributionLabel, Prior]]:
    """The prior of each part of an arm that the model takes as independent of the others."""
    yield DistributionLabel("prior", arm=arm.name), arm.prior
    if arm.sampling.intercept:
        yield DistributionLabel("prior", "intercept"), arm.sampling.intercept
    for name, prior in arm.sampling.covariates.items():
        yield DistributionLabel("prior", "coefficient", name), prior
    for hazard in arm.hazards:
        # The intervals rest on different follow-up of one source, so they count as one part.
        yield DistributionLabel("prior", "baseline"), hazard.prior
    for part in (arm, *arm.hazards):
        for symbol, hyperparameter in {**part.nuisance, **part.hyperparameters}.items():
            if hyperparameter.prior:
                yield DistributionLabel("prior", "hyperparameter", symbol.name), hyperparameter.prior


def _structure(trial: Trial, structure: Structure) -> StructureInputs:
    values = {}
    for given in structure.inputs:
        if given.value is not None and given.value.free_symbols <= trial.constants.keys():
            values[given.name] = number(trial.value(given.value))
    return StructureInputs(name=structure.name, inputs=values)


def _structures(trial: Trial, arm: Arm) -> Iterator[StructureInputs]:
    for _, whole in independent_priors(arm):
        for prior in whole.walk():
            if isinstance(prior.body, Structure):
                yield _structure(trial, prior.body)


def _looks(trial: Trial) -> tuple[LookInputs, ...]:
    looks = interim_looks(trial)
    if not looks:
        return ()
    return tuple(look_inputs(trial, look) for look in (*looks, final_look(trial)))


def _studies(trial: Trial, arm: ReducedArm) -> Iterator[dict[str, dict[str, float | None]]]:
    """The data of each meta-analysis in a prior that depends on the current data. Other priors' results have them."""
    if not arm.depends_on_data:
        return
    pooled = (component.meta_analysis for component in arm.components)
    for analysis in dict.fromkeys(node.analysis for node in pooled if node):
        rows = {}
        for name, row in zip(row_names(row.name for row in analysis.studies), analysis.studies, strict=True):
            formulas = {datum_name(symbol): formula for symbol, formula in row.data.items()} | {
                **row.setting.covariates
            }
            rows[name] = {key: number(trial.value(formula)) for key, formula in formulas.items()}
        yield rows


def _expressions_in(part: object) -> Iterator[sp.Expr]:
    """Every expression in a part of a plan, however deeply it is nested."""
    if isinstance(part, sp.Expr):
        yield part
    elif isinstance(part, Mapping):
        yield from _expressions_in(list(part.values()))
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _expressions_in(item)
    elif is_dataclass(part) and not isinstance(part, _NOT_SEARCHED):
        yield from _expressions_in([getattr(part, field.name) for field in fields(part)])


def _stated_expressions(analysis: Analysis) -> Iterator[sp.Expr]:
    """Those of the priors, the events and the design's searches, and those that are stated as ratios too."""
    events = list(analysis.probabilities.values())
    analyses: list[Analysis | DeclaredLook] = [analysis, *analysis.looks]
    for rules in analyses:
        events += [rule.event for rule in rules.success + rules.futility if not isinstance(rule, DeclaredForecast)]
    yield from _expressions_in([analysis.parameter, events])
    for arm in analysis.arms:
        yield from _expressions_in([arm.prior, arm.sampling.intercept, arm.sampling.covariates, arm.hyperparameters])
        yield from _expressions_in([[hazard.prior, hazard.hyperparameters] for hazard in arm.hazards])
    yield from _expressions_in(analysis.nuisance)
    if analysis.design:
        for priors in analysis.design.priors.values():
            written = [prior.arm for prior in priors.values() if not prior.is_analysis_prior]
            yield from _expressions_in([[arm.prior, arm.hyperparameters] for arm in written])
        yield from _expressions_in(analysis.design.solve)
    if analysis.parameter.is_log:
        on_log_scale = [event for event in events if event.quantity == analysis.parameter.name]
        yield from map(sp.exp, _expressions_in(on_log_scale))
    for datum in _expressions_in([scenario.data for scenario in analysis.scenarios.values()]):
        if isinstance(datum, sp.log):
            yield datum.args[0]


def _formulas(trial: Trial) -> dict[str, float | None]:
    """A number, or a constant alone, is no formula. A fit has a result of its own."""
    found = {}
    for formula in dict.fromkeys(_stated_expressions(trial.analysis)):
        if not (formula.is_Atom or formula.has(Fitted)) and formula.free_symbols <= trial.constants.keys():
            found[str(formula)] = number(trial.value(formula))
    return found


def model_inputs(trial: Trial) -> ModelInputs:
    arms = {}
    for arm in trial.arms:
        declared = arm.reduced.arm
        arms[declared.name] = ArmInputs(
            planned=data_by_name(arm.planned),
            sd=None if arm.sampling.sd is None else trial.value(arm.sampling.sd),
            structures=tuple(_structures(trial, declared)),
            studies=tuple(_studies(trial, arm.reduced)),
        )
    return ModelInputs(
        constants={symbol.name: number(value) for symbol, value in trial.constants.items()},
        formulas=_formulas(trial),
        arms=arms,
        criteria=tuple(criterion_inputs(trial, criterion) for criterion in trial.success),
        futility=tuple(criterion_inputs(trial, criterion) for criterion in trial.futility),
        looks=_looks(trial),
        elicited=elicited_results(trial),
    )
