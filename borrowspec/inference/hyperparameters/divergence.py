"""Looks for a divergent moment at the values of hyperparameters that a grid leaves out for their lack of mass."""

from collections.abc import Callable

import numpy as np

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.cases import Block
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.hyperparameters.nested import bound, central_values, log_weight, value_at
from borrowspec.quadrature.tails import Function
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
    log_size: Function,
    log_mean: float,
) -> bool:
    """Whether the mean of exp(log_size(Z)), which a grid puts at exp(log_mean), is in truth infinite.

    `given` is the density of Z at the hyperparameters' values, with the rows that address it. Each hyperparameter is
    followed to the end of its range, on a sparse ladder. The mean diverges if the integrand there dwarfs it, or has
    stopped falling at the last rung.
    """
    count, central = len(block.variables), central_values(block, values, 1)
    values, logs = dict(values), np.zeros((1,) * (count + 1))
    for axis, (symbol, distribution) in enumerate(block.variables):
        typical = bound(distribution, central, (1,))[0]
        centre, width = typical.transformed_hints.centre[0], typical.transformed_hints.width[0]
        ends = np.array([-1, 1]) * (1e20 * width if typical.transform.support == IDENTITY else EXTREME) - centre
        first, last = np.arcsinh(ends / width)
        t = np.linspace(first, last, _NODES).reshape([-1 if i == axis else 1 for i in range(count + 1)])
        prior, rows = bound(distribution, values, logs.shape)
        v = centre + width * np.sinh(t)
        values[symbol] = value_at(prior, rows, v)
        logs = logs + prior.transformed_log_density(rows, v).value + np.log(width * np.cosh(t))
    density, rows = given(values)
    centres, widths = (part[rows % len(part)] for part in (density.hints.centre, density.hints.width))
    z = centres + widths * _STEPS
    logs = logs + log_weight(block, values) + density.log_density(rows, z).value + np.log(np.abs(z - centres))
    logs = np.nan_to_num(logs + log_size(z), nan=-np.inf, posinf=np.inf, neginf=-np.inf).max(-1)
    if logs.max() > log_mean + _MARGIN:
        return True
    for axis in range(count):
        profile = np.moveaxis(logs, axis, 0).reshape(_NODES, -1).max(1)
        if np.any((profile[[0, -1]] > log_mean - 700) & (profile[[0, -1]] > profile[[1, -2]])):
            return True
    return False
