"""The same trial without borrowing, against which borrowing is measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.errors import listing
from borrowspec.expressions.arrays import Values
from borrowspec.graph.components import Component
from borrowspec.graph.reduction import ReducedArm, reduce_arm
from borrowspec.graph.without_history import Replacement, without_history
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.trial import Trial
from borrowspec.spec.tree import DeclaredDistribution

NO_BORROWING = "no_borrowing"
GROUPS_ALONE = "each group analysed alone, under the same prior"


@dataclass(frozen=True)
class Comparator:
    trial: Trial
    description: str
    """What it is, in words that follow "Without borrowing means"."""


def _kept_words(owner: str, components: Iterable[Component]) -> str:
    names = list(dict.fromkeys(f"'{component.name}'" for component in components))
    noun = "components" if len(names) > 1 else "component"
    return f"{owner} protective {noun} {listing(names, 'and')} alone"


def _stand_in_words(replacement: Replacement, trial: Trial) -> str:
    """Such as "a beta prior with a = 1 and b = 1 for the control arm"."""
    assert replacement.prior is not None
    body = replacement.prior.body
    if replacement.kind == "protective":
        return f"the protective part of the prior of {replacement.subject} alone"
    if not isinstance(body, DeclaredDistribution) or not sp.Tuple(*body.given).free_symbols <= trial.constants.keys():
        prior = "the prior that the structure declares for it"
    elif body.family is NORMAL and body.is_flat:
        prior = "a flat prior"
    else:
        values = [f"{key} = {trial.value(value):.6g}" for key, value in zip(body.form.keys, body.given, strict=True)]
        prior = f"the {body.family.title} prior" + (f" with {listing(values, 'and')}" if values else "")
    return f"{prior} for {replacement.subject}" if replacement.subject else f"{prior} in place of the planned one"


def _protective_part(arm: ReducedArm) -> ReducedArm:
    """The same object, unless its prior has both protective components and others."""
    protective = [i for i, component in enumerate(arm.components) if component.role == "protective"]
    if not 0 < len(protective) < len(arm.components):
        return arm
    components = tuple(arm.components[i] for i in protective)
    return replace(arm, components=components, cases=tuple(arm.cases[i] for i in protective))


def plain_arms(
    whole: Mapping[str, ReducedArm], replacements: Sequence[Replacement], trial: Trial
) -> tuple[list[ReducedArm], str] | None:
    """These named arms with only the protective components of each prior, a baseline's included; and that in words.

    They are the arms of `without_history`, which made the `replacements`. None if nothing borrows, or if some
    history has nothing to stand in for it.
    """
    if any(replacement.prior is None for replacement in replacements):
        return None
    arms, changes = [], [_stand_in_words(replacement, trial) for replacement in replacements]
    for name, arm in whole.items():
        kept = _protective_part(arm)
        if kept is not arm:
            changes.append(_kept_words(f"the {name} arm's" if name else "the", kept.components))
        hazards = {hazard: _protective_part(hazard) for hazard in arm.hazards}
        if changed := [part for hazard, part in hazards.items() if part is not hazard]:
            changes.append(_kept_words("the baseline's", chain.from_iterable(part.components for part in changed)))
            kept = replace(kept, hazards=tuple(hazards[hazard] for hazard in arm.hazards))
        arms.append(kept)
    return (arms, listing(dict.fromkeys(changes), "and")) if changes else None


def automatic_comparator(trial: Trial) -> Comparator | None:
    """The trial with the protective components of each prior that has some, and a stand-in for any other history."""
    analysis, replacements = without_history(trial.analysis)
    known = {arm.arm: arm for arm in trial.reduced}
    whole = {arm.name: known.get(arm) or reduce_arm(arm) for arm in analysis.arms}
    parts = plain_arms(whole, replacements, trial)
    return None if parts is None else Comparator(Trial(analysis, trial.evaluator, parts[0]), parts[1])


def comparator_of(main: Trial, alternatives: Mapping[str, Trial]) -> Comparator | None:
    """The alternative named `no_borrowing` if there is one, and else the automatic comparator."""
    if NO_BORROWING in alternatives:
        return Comparator(alternatives[NO_BORROWING], f"the alternative '{NO_BORROWING}'")
    return automatic_comparator(main)


def _same_likelihood(first: ArmModel, second: ArmModel) -> bool:
    """Whatever their planned sizes."""
    same_covariates = list(first.sampling.covariates) == list(second.sampling.covariates)
    same_rows = first.sampling.group_likelihood.rows == second.sampling.group_likelihood.rows
    return first.sampling.key == second.sampling.key and first.scale == second.scale and same_rows and same_covariates


def _prior_definition(reduced: ReducedArm, constants: Values) -> tuple[object, ...]:
    """All that defines an arm's priors, for comparison: its components, and what each symbol in them stands for."""
    meanings = {**reduced.hyperpriors, **constants}
    components = [(component.weight, component.distribution) for component in reduced.components]
    used = {symbol: meaning for symbol, meaning in meanings.items() if symbol in reduced.used_symbols}
    others = reduced.intercept, reduced.covariates, [reduced.shared_priors[symbol] for symbol in reduced.shared]
    return components, used, others, [_prior_definition(hazard, constants) for hazard in reduced.hazards]


def differing_arms(main: Trial, comparator: Trial) -> list[int]:
    """The arms to which the comparator gives another prior, under the same kind of likelihood."""
    has_nuisance = main.analysis.nuisance or comparator.analysis.nuisance
    if has_nuisance and not all(map(_same_likelihood, main.arms, comparator.arms)):
        return []
    return [
        index
        for index, (arm, other) in enumerate(zip(main.arms, comparator.arms, strict=False))
        if _same_likelihood(arm, other)
        and _prior_definition(arm.reduced, arm.constants) != _prior_definition(other.reduced, other.constants)
    ]
