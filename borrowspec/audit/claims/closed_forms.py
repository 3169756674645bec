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

ComponentFormulas = dict[sp.Symbol, sp.Expr]
"""A component's weight, predictive, mean and variance, by the symbols that the mixture's formulas have for them."""
_MOST_COMPONENTS = 12
_FORMULAS = {
    "mean": mixture.COMPONENT_MEAN,
    "variance": mixture.COMPONENT_VARIANCE,
    "sd": sp.sqrt(mixture.COMPONENT_VARIANCE),
    "weight": mixture.WEIGHT,
    "prior_weight": mixture.WEIGHT,
    "predictive": mixture.PREDICTIVE,
    "log_predictive": sp.log(mixture.PREDICTIVE),
}
_AGAINST_THE_REST = {
    "bayes_factor": mixture.BAYES_FACTOR,
    "log_bayes_factor": sp.log(mixture.BAYES_FACTOR),
    "posterior_odds": mixture.POSTERIOR_ODDS,
}


def _of_component(arm: ReducedArm, component: Component, updated: bool) -> ComponentFormulas:
    """With `updated`, the mean and the variance are those after the data."""
    distribution = component.distribution
    if isinstance(distribution, Point):
        predictive = arm.arm.sampling.likelihood.density.xreplace({X: distribution.value})
        mean, variance = distribution.value, sp.S.Zero
    else:
        rule = arm.rule_for(distribution)
        assert rule and isinstance(distribution, Member)
        parameters = dict(zip(rule.family.parameters, distribution.parameters, strict=True))
        predictive = rule.predictive.xreplace(parameters)
        if updated:
            after = [formula.xreplace(parameters) for formula in rule.posterior]
            parameters = dict(zip(rule.family.parameters, after, strict=True))
        mean, variance = sp.Tuple(rule.family.mean, rule.family.variance).xreplace(parameters)
    return {
        mixture.WEIGHT: component.weight,
        mixture.PREDICTIVE: predictive,
        mixture.COMPONENT_MEAN: mean,
        mixture.COMPONENT_VARIANCE: variance,
    }


def _summed(formula: sp.Expr, components: Sequence[ComponentFormulas]) -> sp.Expr:
    """With each sum in it written out over these components."""
    return formula.replace(Total, lambda term: sp.Add(*(term.xreplace(component) for component in components)))


def _as_one(components: Sequence[ComponentFormulas], updated: bool) -> ComponentFormulas:
    """The formulas of several components that are taken as one."""
    if len(components) == 1:
        return components[0]
    total = sp.Add(*(component[mixture.WEIGHT] for component in components))
    rescaled = [component | {mixture.WEIGHT: component[mixture.WEIGHT] / total} for component in components]
    weight = _summed(mixture.POSTERIOR_WEIGHT, rescaled) if updated else mixture.WEIGHT
    weighted = [component | {mixture.WEIGHT: weight.xreplace(component)} for component in rescaled]
    mean = _summed(mixture.MIXTURE_MEAN, weighted)
    return {
        mixture.WEIGHT: total,
        mixture.PREDICTIVE: _summed(mixture.MIXTURE_PREDICTIVE, rescaled),
        mixture.COMPONENT_MEAN: mean,
        mixture.COMPONENT_VARIANCE: _summed(mixture.MIXTURE_VARIANCE, weighted).xreplace({MEAN: mean}),
    }


def _has_closed_forms(arm: ReducedArm) -> bool:
    if arm.arm.hyperparameters or arm.definitions or arm.arm.sampling.regression:
        return False
    if arm.shared or arm.arm.sampling.likelihood.rows:
        return False
    is_conjugate = all(arm.route(component) == "conjugate" for component in arm.components)
    # The rule's formulas reach a flat normal only as a limit, so a claim about it is tested by its numbers.
    members = [component.distribution for component in arm.components if isinstance(component.distribution, Member)]
    is_finite = not any(parameter.has(sp.oo) for member in members for parameter in member.parameters)
    return is_conjugate and is_finite and len(arm.components) <= _MOST_COMPONENTS


def _positions(arm: ReducedArm, path: Path) -> Sequence[int]:
    """Of the components that the quantity at a path is about. Empty for a quantity of another kind."""
    if len(path) == 3 and path[0] == "components":
        return arm.by_name.get(str(path[1]), ())
    if path[:-1] in ((), ("posterior",)):
        return range(len(arm.components))
    return ()


def closed_form(arm: ReducedArm, path: Path, updated: bool) -> sp.Expr | None:
    """The formula of the quantity at a path inside the arm's result, or without `updated` inside its prior."""
    positions = _positions(arm, path)
    if not (positions and _has_closed_forms(arm)):
        return None
    components = [_of_component(arm, component, updated) for component in arm.components]
    chosen = _as_one([components[i] for i in positions], updated)
    others = [component for i, component in enumerate(components) if i not in positions]

    key = str(path[-1])
    if key in _FORMULAS:
        return _FORMULAS[key].xreplace(chosen)
    if key == "posterior_weight":
        return _summed(mixture.POSTERIOR_WEIGHT, components).xreplace(chosen)
    if key in _AGAINST_THE_REST and others:
        rest = _as_one(others, updated)
        of_rest = {mixture.REST_WEIGHT: rest[mixture.WEIGHT], mixture.REST_PREDICTIVE: rest[mixture.PREDICTIVE]}
        return _AGAINST_THE_REST[key].xreplace(chosen | of_rest)
    return None
