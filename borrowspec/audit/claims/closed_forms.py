"""A result's quantities as formulas in the constants and the data, where every component is conjugate."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.audit.paths import Path
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X
from borrowspec.graph import mixture
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Member, Point
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import MEAN

Terms = dict[sp.Symbol, sp.Expr]
MAX_COMPONENTS = 12


def _terms(arm: ReducedArm, component: Component, updated: bool) -> Terms:
    if isinstance(distribution := component.distribution, Point):
        own = arm.arm.sampling.likelihood.density.xreplace({X: distribution.value}), distribution.value, sp.S.Zero
    else:
        rule = arm.rule_for(distribution)
        assert rule and isinstance(distribution, Member)
        before = dict(zip(rule.family.parameters, distribution.parameters, strict=True))
        after = {key: value.xreplace(before) for key, value in zip(before, rule.posterior, strict=True)}
        moments = (
            moment.xreplace(after if updated else before)
            for moment in (rule.family.mean, rule.family.variance)
            if moment is not None
        )
        own = rule.predictive.xreplace(before), *moments
    keys = mixture.PREDICTIVE, mixture.COMPONENT_MEAN, mixture.COMPONENT_VARIANCE
    return {mixture.WEIGHT: component.weight, **dict(zip(keys, own, strict=True))}


def _over(formula: sp.Expr, terms: Sequence[Terms]) -> sp.Expr:
    return formula.replace(Total, lambda term: sp.Add(*(term.xreplace(own) for own in terms)))


def _given(terms: Sequence[Terms], updated: bool) -> Terms:
    """These components taken as one."""
    if len(terms) == 1:
        return terms[0]
    total = sp.Add(*(own[mixture.WEIGHT] for own in terms))
    prior = [own | {mixture.WEIGHT: own[mixture.WEIGHT] / total} for own in terms]
    weight = _over(mixture.POSTERIOR_WEIGHT, prior) if updated else mixture.WEIGHT
    now = [own | {mixture.WEIGHT: weight.xreplace(own)} for own in prior]
    mean = _over(mixture.MIXTURE_MEAN, now)
    return {
        mixture.WEIGHT: total,
        mixture.PREDICTIVE: _over(mixture.MIXTURE_PREDICTIVE, prior),
        mixture.COMPONENT_MEAN: mean,
        mixture.COMPONENT_VARIANCE: _over(mixture.MIXTURE_VARIANCE, now).xreplace({MEAN: mean}),
    }


def closed_form(arm: ReducedArm, path: Path, updated: bool) -> sp.Expr | None:
    """`path` lies inside the arm's result, or without `updated` inside its prior."""
    members = (
        arm.groups.get(str(path[1]), ()) if path[0] == "components" and len(path) == 3 else range(len(arm.components))
    )
    simple = not (arm.arm.hyperparameters or arm.definitions or arm.arm.sampling.key == "logistic")
    if not (simple and (len(path) == 1 or path[0] == "components" or (path[0] == "posterior" and len(path) == 2))):
        return None
    if (
        len(path) > 3
        or len(arm.components) > MAX_COMPONENTS
        or any(arm.route(component) != "conjugate" for component in arm.components)
    ):
        return None
    terms = [_terms(arm, component, updated) for component in arm.components]
    own = _given([terms[i] for i in members], updated)
    formulas = {
        "mean": mixture.COMPONENT_MEAN,
        "variance": mixture.COMPONENT_VARIANCE,
        "sd": sp.sqrt(mixture.COMPONENT_VARIANCE),
        "weight": mixture.WEIGHT,
        "prior_weight": mixture.WEIGHT,
        "predictive": mixture.PREDICTIVE,
        "log_predictive": sp.log(mixture.PREDICTIVE),
        "posterior_weight": _over(mixture.POSTERIOR_WEIGHT, terms),
    }
    if others := [term for i, term in enumerate(terms) if i not in members]:
        rest = _given(others, updated)
        own = own | {mixture.REST_WEIGHT: rest[mixture.WEIGHT], mixture.REST_PREDICTIVE: rest[mixture.PREDICTIVE]}
        formulas |= {"bayes_factor": mixture.BAYES_FACTOR, "log_bayes_factor": sp.log(mixture.BAYES_FACTOR)}
        formulas["posterior_odds"] = mixture.POSTERIOR_ODDS
    return formulas[str(path[-1])].xreplace(own) if path[-1] in formulas else None
