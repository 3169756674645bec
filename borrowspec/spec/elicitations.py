"""Finds the elicited priors of an analysis, wherever they stand."""

from collections.abc import Iterator
from dataclasses import dataclass

from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import DeclaredDistribution, DeclaredMixture, Elicitation, MetaAnalysis, Prior, Structure


@dataclass(frozen=True)
class Elicited:
    """One elicited prior."""

    subject: str
    """Words for what it is the prior of, or a component of."""
    path: tuple[str, ...]
    """The names of the components that it stands in."""
    body: DeclaredDistribution
    elicitation: Elicitation


def _within(prior: Prior | None, subject: str, path: tuple[str, ...] = ()) -> Iterator[Elicited]:
    if prior is None:
        return
    body = prior.body
    if isinstance(body, DeclaredDistribution) and body.elicitation:
        yield Elicited(subject, path, body, body.elicitation)
    elif isinstance(body, Structure):
        yield from _within(body.prior, subject, path)
    elif isinstance(body, DeclaredMixture):
        for component in body.components:
            yield from _within(component.prior, subject, (*path, component.name) if component.name else path)
    elif isinstance(body, MetaAnalysis):
        where = f"'{'/'.join(path)}' of {subject}" if path else subject
        parts = {"the studies' mean": body.mean}
        parts |= {f"the coefficient of '{name}'": each for name, each in body.coefficients.items()}
        sds = {f"the between-study sd of '{name}'": each for name, each in body.strata.items()}
        for words, part in {**parts, **(sds or {"the between-study sd": body.heterogeneity})}.items():
            yield from _within(part, f"the prior of {words} in {where}")


def _of_arm(arm: Arm, subject: str) -> Iterator[Elicited]:
    yield from _within(arm.prior, subject)
    for symbol, hyperparameter in {**arm.nuisance, **arm.hyperparameters}.items():
        yield from _within(hyperparameter.prior, f"the prior of '{symbol}'")
    yield from _within(arm.sampling.intercept, "the prior of the intercept")
    for name, prior in arm.sampling.covariates.items():
        yield from _within(prior, f"the prior of the coefficient of '{name}'")
    for number, hazard in enumerate(arm.hazards, 1):
        interval = f" in interval {number}" if len({each.prior.at for each in arm.hazards}) > 1 else ""
        yield from _of_arm(hazard, f"the prior of the baseline hazard{interval}")


def _everywhere(analysis: Analysis, treatment: str) -> Iterator[Elicited]:
    for arm in analysis.arms:
        name = treatment if arm.name == "treatment" else arm.name
        yield from _of_arm(arm, f"the {name} arm's prior" if name else "the prior")
    for name, priors in analysis.design.priors.items() if analysis.design else ():
        for key, prior in priors.items():
            if not prior.is_analysis_prior:
                yield from _of_arm(prior.arm, f"the design prior '{name}' for '{key}'")


def elicited_in(analysis: Analysis, treatment: str = "treatment") -> list[Elicited]:
    """Each once, even if two arms share it as a hyperprior. `treatment` is the name of the arm in that role."""
    found = list(dict.fromkeys(_everywhere(analysis, treatment)))
    # A structure may use an input for its mean alone, so that it stands in no prior.
    for arm in analysis.arms:
        for symbol, moment in (*arm.moments.items(), *(pair for each in arm.hazards for pair in each.moments.items())):
            inputs = _within(moment.prior, f"the structure's input '{symbol.name.rpartition('.')[0]}'")
            found += [each for each in inputs if all(each.body != other.body for other in found)]
    return found
