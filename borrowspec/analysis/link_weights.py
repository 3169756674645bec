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
from borrowspec.likelihoods.normal import NORMAL_RULE
from borrowspec.results.borrowing import LinkResult
from borrowspec.results.serialise import number

HISTORY, DRIFT, NOISE = (positive(rf"V_{{\mathrm{{{name}}}}}") for name in ("history", "link", "data"))
"""The variances of the historical effect, of the link and of the current estimate."""
CURRENT_WEIGHT = sp.diff(NORMAL_RULE.posterior[0], ESTIMATE).xreplace(
    {NORMAL.parameters[1]: HISTORY + DRIFT, SE: sp.sqrt(NOISE)}
)
"""The coefficient of the current estimate in a normal posterior mean."""
MAX_LINKS = 8
_WIDEST_LINK = 1e300
"""Stands for an infinite variance, which would make that coefficient inf / inf."""


def _linked_components(arm: ReducedArm) -> list[Component]:
    """The first few that have a link, one for each name."""
    by_name = {component.name: component for component in arm.components if component.links}
    return list(by_name.values())[:MAX_LINKS]


def _link_variance(component: Component) -> sp.Expr:
    return sp.Add(*(link.variance for link in component.links))


def _hyperparameters(arm: ReducedArm, component: Component) -> list[sp.Symbol]:
    used = component.declared.symbols | _link_variance(component).free_symbols
    return [symbol for symbol in arm.arm.hyperparameters if symbol in used]


def link_hyperparameters(arm: ReducedArm) -> list[sp.Symbol]:
    """Those whose medians `link_results` needs."""
    symbols = []
    for component in _linked_components(arm):
        symbols += _hyperparameters(arm, component)
    return list(dict.fromkeys(symbols))


def _historical_variance(distribution: Node, arm: ArmModel, values: Values) -> float:
    """On the working scale; NaN where there is none."""
    if isinstance(distribution, Point):
        return 0.0
    if isinstance(distribution, Member) and is_normal(distribution, arm.scale):
        return float(evaluate(distribution.parameters[1], values))
    _, variance = arm.evaluator.density(distribution, arm.scale, values, 1).moments_of(lambda z: z)
    return float(variance[0])


def _link_result(
    arm: ArmModel, component: Component, values: Values, medians: Mapping[sp.Symbol, float | None], se: float
) -> LinkResult:
    at = {symbol: medians[symbol] for symbol in _hyperparameters(arm.reduced, component)}
    drift = history = np.float64(np.nan)
    if None not in at.values():
        values = {**values, **{symbol: np.float64(median) for symbol, median in at.items()}}
        drift = evaluate(_link_variance(component), values)
        history = np.float64(_historical_variance(component.declared, arm, values))
    variances = {HISTORY: history, DRIFT: np.minimum(drift, _WIDEST_LINK), NOISE: np.float64(se**2)}
    has_normal_data = all(group.likelihood.is_normal for group in arm.sampling.groups)
    return LinkResult(
        component=component.name,
        at={symbol.name: median for symbol, median in at.items()},
        precision=number(1 / drift),
        likelihood_precision=number(np.float64(se) ** -2),
        relative_precision=number(se**2 / drift),
        historical_variance=number(history),
        current_weight=number(evaluate(CURRENT_WEIGHT, variances)),
        exact=has_normal_data and is_normal(component.distribution, arm.scale),
    )


def link_results(
    arm: ArmModel, values: Values, medians: Mapping[sp.Symbol, float | None], se: float
) -> tuple[LinkResult, ...]:
    """For each linked component, with each hyperparameter at its median.

    `values` are those of the prior's other symbols, and `se` is the likelihood's standard error on the working scale.
    """
    return tuple(_link_result(arm, component, values, medians, se) for component in _linked_components(arm.reduced))
