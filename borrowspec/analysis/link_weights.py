"""How tight each link is, beside the likelihood."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import ESTIMATE, SE, positive
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Member, Node, Point, is_normal
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.priors import density_of
from borrowspec.likelihoods.normal import NORMAL_RULE
from borrowspec.results.serialise import Json, number

HISTORY, DRIFT, NOISE = (positive(rf"V_{{\mathrm{{{name}}}}}") for name in ("history", "link", "data"))
CURRENT_WEIGHT = sp.diff(NORMAL_RULE.posterior[0], ESTIMATE).xreplace(
    {NORMAL.parameters[1]: HISTORY + DRIFT, SE: sp.sqrt(NOISE)}
)
"""The coefficient of the current estimate in a normal posterior mean."""
MAX_LINKS = 8


def linked_components(derived: ReducedArm) -> list[Component]:
    return list({component.name: component for component in derived.components if component.links}.values())[:MAX_LINKS]


def _variance(component: Component) -> sp.Expr:
    return sp.Add(*(link.variance for link in component.links))


def link_hyperparameters(derived: ReducedArm, component: Component) -> list[sp.Symbol]:
    used = component.declared.symbols | _variance(component).free_symbols
    return [symbol for symbol in derived.arm.hyperparameters if symbol in used]


def _historical_variance(distribution: Node, arm: ArmModel, values: Values) -> float:
    """On the working scale; NaN where there is none."""
    if isinstance(distribution, Point):
        return 0.0
    if isinstance(distribution, Member) and is_normal(distribution, arm.scale):
        return float(evaluate(distribution.parameters[1], values))
    return float(density_of(distribution, arm.scale, values, 1).moments_of(lambda z: z)[1][0])


def link_results(arm: ArmModel, values: Values, medians: Mapping[sp.Symbol, float | None], se: float) -> list[Json]:
    """With each hyperparameter at its median. `se` is the likelihood's, on the working scale."""
    results = []
    for component in linked_components(arm.derived):
        at = {symbol: medians[symbol] for symbol in link_hyperparameters(arm.derived, component)}
        drift = history = np.float64(np.nan)
        if None not in at.values():
            own = {**values, **{symbol: np.float64(value) for symbol, value in at.items()}}
            drift, history = (
                evaluate(_variance(component), own),
                np.float64(_historical_variance(component.declared, arm, own)),
            )
        weight = evaluate(CURRENT_WEIGHT, {HISTORY: history, DRIFT: np.minimum(drift, 1e300), NOISE: np.float64(se**2)})
        results.append(
            {
                "component": component.name,
                "at": {symbol.name: value for symbol, value in at.items()},
                "precision": number(1 / drift),
                "likelihood_precision": number(np.float64(se) ** -2),
                "relative_precision": number(se**2 / drift),
                "historical_variance": number(history),
                "current_weight": number(weight),
                "exact": is_normal(component.distribution, arm.scale) and arm.sampling.key == "normal",
            }
        )
    return results
