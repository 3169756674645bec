"""An analysis with the history taken out of each prior that cannot simply drop its historical components.

A parameter's or a hazard's prior that has protective components is left as it is: those are picked from its
flattened components, whose posteriors are then shared.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from borrowspec.distributions.families import BETA, GAMMA, NORMAL
from borrowspec.distributions.family import Family
from borrowspec.distributions.reference import REFERENCE
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.graph.model import node_of
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Sampling
from borrowspec.spec.tree import DeclaredDistribution, DeclaredMixture, Hyperparameter, Prior, Structure


def _member(family: Family, *given: float, may_be_improper: bool = False) -> DeclaredDistribution:
    return DeclaredDistribution(family, family.forms[0], tuple(map(sp.nsimplify, given)), may_be_improper)


VAGUE_ON = {
    IDENTITY: _member(NORMAL, 0, sp.oo, may_be_improper=True),
    LOGIT: _member(BETA, 1, 1),
    LOG: _member(GAMMA, 0.5, 0, may_be_improper=True),
}
"""For each working scale, the initial prior that a power prior has by default: flat, uniform, and Jeffreys'."""
VAGUE_COEFFICIENT = _member(NORMAL, 0, 10)
"""By its mean and sd. In an exact regression a flat prior has no posterior once an arm has no events."""
VAGUE_HAZARD = _member(GAMMA, 0.001, 0.001)
"""For a baseline. Jeffreys' prior would give the control half an event in every interval, and so favour treatment."""


@dataclass(frozen=True)
class Replacement:
    """The prior that stands in for one that borrows."""

    subject: str
    """What it is the prior of, in words. Empty for the parameter of a trial with one likelihood."""
    prior: Prior | None
    """None if nothing is known to be neutral there."""
    kind: str
    """protective for the prior's own such components, declared for a structure's `without_borrowing`, or vague."""


def _roles(prior: Prior, outer: str | None = None) -> set[str | None]:
    """Those of its components, each of which has its own role or else that of the prior around it."""
    role = prior.role or outer
    if isinstance(prior.body, Structure):
        return _roles(prior.body.prior, role)
    if isinstance(prior.body, DeclaredMixture):
        return set().union(*(_roles(component.prior, role) for component in prior.body.components))
    return {role}


def _protective(prior: Prior, outer: str | None = None) -> Prior:
    """Only the protective components of a prior that has some, with their weights in the same proportions."""
    role, body = prior.role or outer, prior.body
    if isinstance(body, Structure):
        return replace(prior, body=replace(body, prior=_protective(body.prior, role)))
    if not isinstance(body, DeclaredMixture):
        return prior
    kept = [
        replace(component, weight=component.weight * _protected_share(component.prior, role))
        for component in body.components
        if "protective" in _roles(component.prior, role)
    ]
    total = sp.Add(*(component.weight for component in kept))
    # A common factor such as 1 - w is cancelled, since it may be 0.
    shares = [sp.cancel(each.weight / total) for each in kept] if kept[1:] else [sp.S.One]
    components = (
        replace(each, weight=share, prior=_protective(each.prior, role))
        for each, share in zip(kept, shares, strict=True)
    )
    return replace(prior, body=DeclaredMixture(tuple(components)))


def _protected_share(prior: Prior, outer: str | None) -> sp.Expr:
    """The weight of its protective components."""
    role, body = prior.role or outer, prior.body
    if isinstance(body, Structure):
        return _protected_share(body.prior, role)
    if isinstance(body, DeclaredMixture):
        return sp.Add(*(each.weight * _protected_share(each.prior, role) for each in body.components))
    return sp.Integer(int(role == "protective"))


def _declared(prior: Prior) -> Prior | None:
    """What the structure that is this whole prior declares, or else one that it merely passes on."""
    if not isinstance(prior.body, Structure):
        return None
    return prior.body.without_borrowing or _declared(prior.body.prior)


def _priors_of(arm: Arm) -> Iterator[Prior]:
    """All but those of its hyperparameters."""
    yield arm.prior
    yield from (moment.prior for moment in arm.moments.values())
    for hazard in arm.hazards:
        yield from _priors_of(hazard)
        yield from (each.prior for each in hazard.hyperparameters.values() if each.prior)


def _reached(
    symbols: Iterable[sp.Symbol], unknowns: Mapping[sp.Symbol, Hyperparameter]
) -> dict[sp.Symbol, Hyperparameter]:
    """Those of the `unknowns` that are among the symbols, or in the prior of one that is."""
    used = set(symbols)
    for symbol, unknown in reversed(list(unknowns.items())):
        if symbol in used and unknown.prior:
            used |= node_of(unknown.prior).symbols
    return {symbol: unknown for symbol, unknown in unknowns.items() if symbol in used}


@dataclass
class _Rewriter:
    """Takes the history out of arms, and keeps a list of what it changed. An arm that it leaves is the same object."""

    replacements: list[Replacement] = field(default_factory=list)
    done: dict[Arm, Arm] = field(default_factory=dict)

    def replaced(self, prior: Prior, subject: str, vague: DeclaredDistribution | None) -> Prior:
        roles = _roles(prior)
        if "historical" not in roles:
            return prior
        if "protective" in roles:
            found = Replacement(subject, _protective(prior), "protective")
        elif declared := _declared(prior):
            found = Replacement(subject, declared, "declared")
        else:
            found = Replacement(subject, Prior(vague, prior.at) if vague else None, "vague")
        self.replacements.append(found)
        return found.prior or prior

    def own_prior(self, arm: Arm, subject: str, vague: DeclaredDistribution) -> Arm:
        """Of a parameter or a hazard, without the hyperparameters and moments that only the history used."""
        if "protective" in _roles(arm.prior):
            return arm
        prior = self.replaced(arm.prior, subject, vague)
        if prior is arm.prior:
            return arm
        used = node_of(prior, arm.sampling.scale).symbols
        moments = {symbol: moment for symbol, moment in arm.moments.items() if symbol in used}
        used = used.union(*(node_of(moment.prior).symbols for moment in moments.values()))
        return replace(arm, prior=prior, hyperparameters=_reached(used, arm.hyperparameters), moments=moments)

    def sampling(self, sampling: Sampling) -> Sampling:
        before = len(self.replacements)
        intercept = sampling.intercept and self.replaced(sampling.intercept, "the intercept", VAGUE_COEFFICIENT)
        covariates = {
            name: self.replaced(prior, f"the coefficient of '{name}'", VAGUE_COEFFICIENT)
            for name, prior in sampling.covariates.items()
        }
        baseline = sampling.baseline
        if baseline:
            distinct = dict.fromkeys(baseline.hazards)
            each = {hazard: self.own_prior(hazard, "the baseline hazard", VAGUE_HAZARD) for hazard in distinct}
            baseline = replace(baseline, hazards=tuple(each[hazard] for hazard in baseline.hazards))
        if len(self.replacements) == before:
            return sampling
        return replace(sampling, intercept=intercept, covariates=covariates, baseline=baseline)

    def arm(self, arm: Arm, subject: str) -> Arm:
        if arm not in self.done:
            is_coefficient = arm.sampling.regression and not arm.sampling.is_approximate
            own = self.own_prior(arm, subject, VAGUE_COEFFICIENT if is_coefficient else VAGUE_ON[arm.sampling.scale])
            sampling = self.sampling(arm.sampling)
            self.done[arm] = own if sampling is arm.sampling else replace(own, sampling=sampling)
        return self.done[arm]

    def nuisance(
        self, arms: Iterable[Arm], declared: Mapping[sp.Symbol, Hyperparameter]
    ) -> dict[sp.Symbol, Hyperparameter]:
        """Those that these arms still use. An sd has the reference prior for a vague one, and no other has any."""
        used, sds = set[sp.Symbol](), set[sp.Expr | None]()
        for arm in arms:
            priors = [*_priors_of(arm), *(each.prior for each in arm.hyperparameters.values() if each.prior)]
            used.update(sp.Tuple(*arm.sampling.settings.values()).free_symbols, *(node_of(p).symbols for p in priors))
            sds.add(arm.sampling.settings.get(TRUE_SD.symbol))
        rewritten = dict(declared)
        for symbol, unknown in _reached(used, declared).items():
            if unknown.prior:
                prior = self.replaced(unknown.prior, f"'{symbol}'", _member(REFERENCE) if symbol in sds else None)
                rewritten[symbol] = replace(unknown, prior=prior)
        return _reached(used, rewritten)


def _with_nuisance(arm: Arm, nuisance: Mapping[sp.Symbol, Hyperparameter]) -> Arm:
    sampling = arm.sampling
    if sampling.baseline:
        each = {hazard: _with_nuisance(hazard, nuisance) for hazard in arm.hazards}
        hazards = tuple(each[hazard] for hazard in sampling.baseline.hazards)
        sampling = replace(sampling, baseline=replace(sampling.baseline, hazards=hazards))
    kept = {symbol: unknown for symbol, unknown in nuisance.items() if symbol in arm.nuisance}
    return replace(arm, sampling=sampling, nuisance=kept)


def _unknowns(arms: Iterable[Arm]) -> set[sp.Symbol]:
    parts = [part for arm in arms for part in (arm, *arm.hazards)]
    return {symbol for part in parts for symbol in (*part.hyperparameters, *part.moments, *part.nuisance)}


def _with_arms(analysis: Analysis, arms: Mapping[Arm, Arm]) -> Analysis:
    """With each arm changed, and no requirement on a hyperparameter that is gone."""
    changed = tuple(arms[arm] for arm in analysis.arms)
    gone = _unknowns(arms) - _unknowns(arms.values())
    requirements = tuple(need for need in analysis.requirements if gone.isdisjoint(need.value.free_symbols))
    return replace(analysis, arms=changed, requirements=requirements)


def without_history(analysis: Analysis) -> tuple[Analysis, list[Replacement]]:
    """The analysis of one comparison or of several arms with those priors replaced, and each replacement.

    It is the same object if there is none.
    """
    rewriter = _Rewriter()
    protocol = analysis.protocol
    for name, substudy in protocol.substudies.items() if protocol else [("treatment", analysis)]:
        for arm in substudy.arms:
            owner = name if arm.name == "treatment" else arm.name
            rewriter.arm(arm, f"the {owner} arm" if owner else "")
    arms = rewriter.done
    declared = {symbol: unknown for arm in arms for symbol, unknown in arm.nuisance.items()}
    nuisance = rewriter.nuisance(arms.values(), declared) if declared else {}
    if not rewriter.replacements:
        return analysis, []
    if nuisance != declared:
        arms = {arm: _with_nuisance(changed, nuisance) for arm, changed in arms.items()}
    if protocol is None:
        return _with_arms(analysis, arms), rewriter.replacements
    substudies = {name: _with_arms(substudy, arms) for name, substudy in protocol.substudies.items()}
    return replace(protocol, substudies=substudies).as_analysis(), rewriter.replacements
