"""Looks for a divergent moment at the values of hyperparameters that a grid leaves out for their lack of mass."""

from collections.abc import Callable

import numpy as np

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.cases import Block
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.hyperparameters.nested import central_values, hyperprior_at, log_weight, value_at
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import EXTREME

_STEPS = np.concatenate([-(2.0 ** np.arange(14, -2, -1)), 2.0 ** np.arange(-1, 15)])
"""Where a conditional density is looked at, in widths from its centre."""
_NODES = 21
_MARGIN = 30.0
"""By how much, in logs, a single point can exceed a finite integral that it belongs to."""


def diverges(
    block: Block,
    values: Values,
    given: Callable[[Values], tuple[Continuous, Array]],
    log_size: PointFunction,
    log_mean: float,
) -> bool:
    """Whether the mean of exp(log_size(Z)), which a grid puts at exp(log_mean), is in truth infinite.

    `given` is the density of Z at the hyperparameters' values, with the rows that address it. Each hyperparameter is
    followed to the end of its range, on a sparse ladder. The mean diverges if the integrand there dwarfs it, or has
    stopped falling at the last rung.
    """
    values, logs = _on_ladders(block, values)
    density, rows = given(values)
    centres, widths = (part[rows % len(part)] for part in (density.hints.centre, density.hints.width))
    z = centres + widths * _STEPS
    logs = logs + log_weight(block, values) + density.log_density(rows, z).value + np.log(np.abs(z - centres))
    logs = np.nan_to_num(logs + log_size(z), nan=-np.inf, posinf=np.inf, neginf=-np.inf).max(-1)
    if logs.max() > log_mean + _MARGIN:
        return True
    for axis in range(len(block.variables)):
        profile = np.moveaxis(logs, axis, 0).reshape(_NODES, -1).max(1)
        ends, next_to_ends = profile[[0, -1]], profile[[1, -2]]
        if np.any((ends > log_mean - 700) & (ends > next_to_ends)):
            return True
    return False


def _on_ladders(block: Block, values: Values) -> tuple[Values, Array]:
    """The values with each hyperparameter on an axis of its own, and their log prior mass. A last axis is left free."""
    dimensions = len(block.variables) + 1
    central = central_values(block, values)
    values = dict(values)
    logs = np.zeros((1,) * dimensions)
    for axis, (symbol, distribution) in enumerate(block.variables):
        typical, _ = hyperprior_at(distribution, central)
        centre, width = typical.transformed_hints.centre[0], typical.transformed_hints.width[0]
        reach = 1e20 * width if typical.transform.support == IDENTITY else EXTREME
        first, last = np.arcsinh((np.array([-reach, reach]) - centre) / width)
        t = np.linspace(first, last, _NODES).reshape([-1 if i == axis else 1 for i in range(dimensions)])
        v = centre + width * np.sinh(t)
        prior, rows = hyperprior_at(distribution, values, dimensions)
        values[symbol] = value_at(prior, rows, v)
        logs = logs + prior.transformed_log_density(rows, v).value + np.log(width * np.cosh(t))
    return values, logs
