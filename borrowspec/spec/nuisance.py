"""Resolves the nuisance parameters: the hyperparameters that stand in a likelihood, and any that their priors use.

Each is resolved once for the whole analysis, so that the arms which name it share it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from borrowspec.expressions.parser import Identifier
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Sampling, Values
from borrowspec.spec.priors.resolve import with_hyperparameters
from borrowspec.spec.sampling import hyperparameters_in
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Meaning, Scope, Workspace
from borrowspec.spec.tree import Hyperparameter

_NO_DATA = "the prior of a nuisance parameter cannot depend on the current data"


@dataclass(frozen=True)
class ResolvedNuisance:
    """The nuisance parameters of one analysis."""

    parameters: Mapping[sp.Symbol, Hyperparameter]
    """Each after those that its own prior uses."""
    names: Mapping[str, Meaning]
    """What the name of each means in a likelihood or a prior."""


def resolve_nuisance(
    outer: Scope,
    nodes: Mapping[str, PriorKeys],
    uncertain: Sequence[tuple[str, Expression]],
    arm: str,
    in_baseline: Sequence[str],
) -> ResolvedNuisance:
    """`nodes` are all the spec's hyperparameters, and `uncertain` the keys of its likelihoods that name any of them.

    `in_baseline` names those that an interval of a baseline hazard shares with another prior.
    The values in their priors are checked along with those of `arm`.
    """
    shared = outer.workspace
    workspace = Workspace(shared.ledger, shared.requirements, arm, open=shared.open, numbers=shared.numbers)
    workspace.labels |= {*outer.names, *nodes}
    workspace.sds = {typed.tree.name for key, typed in uncertain if key == "sd" and isinstance(typed.tree, Identifier)}
    elsewhere = {**outer.elsewhere, "data.": _NO_DATA}
    scope = with_hyperparameters(replace(outer, workspace=workspace, elsewhere=elsewhere), nodes)
    used = [name for _, typed in uncertain for name in hyperparameters_in(typed, nodes)]
    used += in_baseline
    for name in used:
        scope.names[name]()
    for parameter in workspace.hyperparameters.values():
        if parameter.maximize:
            scope.refuse(parameter.at, f"'{parameter.symbol}' bears on a likelihood, so it needs a prior; give it one")
    for moment in workspace.moments.values():
        message = "a structure that takes a prior's mean or sd is not supported as the prior of a nuisance parameter"
        scope.refuse(moment.prior.at, f"{message}; write the components themselves")
    labels = {*used, *(symbol.name for symbol in workspace.hyperparameters)}
    return ResolvedNuisance(workspace.hyperparameters, {name: scope.names[name] for name in nodes if name in labels})


def _with_implied(sampling: Sampling, data: Values) -> Values:
    """Data or sizes, with what they and the settings imply, such as a standard error."""
    implied = {
        symbol: formula.xreplace({**sampling.settings, **data})
        for symbol, formula in sampling.likelihood.implied.items()
    }
    return {**data, **{symbol: sp.oo if value.has(sp.zoo) else value for symbol, value in implied.items()}}


def _known(arm: Arm) -> Arm:
    sampling = replace(arm.sampling, is_uncertain=False)
    if TRUE_SD.symbol in sampling.settings:
        sampling = replace(
            sampling,
            declared=sampling.historical_likelihood,
            planned=_with_implied(sampling, sampling.planned),
            sd=sampling.settings[TRUE_SD.symbol],
            settings={},
        )
    if sampling.baseline:
        known = {hazard: _known(hazard) for hazard in arm.hazards}
        hazards = tuple(known[hazard] for hazard in sampling.baseline.hazards)
        sampling = replace(sampling, baseline=replace(sampling.baseline, hazards=hazards))
    return replace(arm, sampling=sampling, nuisance={})


def with_known_nuisance(analysis: Analysis, values: Mapping[sp.Symbol, float]) -> Analysis:
    """The same analysis, with each nuisance parameter as a constant of this value."""

    def completed(of_arms: Sequence[Values]) -> tuple[Values, ...]:
        return tuple(_with_implied(arm.sampling, data) for arm, data in zip(analysis.arms, of_arms, strict=True))

    return replace(
        analysis,
        constants={**analysis.constants, **{symbol: sp.Float(value) for symbol, value in values.items()}},
        arms=tuple(map(_known, analysis.arms)),
        scenarios={
            name: replace(scenario, data=completed(scenario.data)) for name, scenario in analysis.scenarios.items()
        },
        looks=tuple(replace(look, sizes=completed(look.sizes)) for look in analysis.looks),
    )
