"""The values of continuous hyperparameters, and nested integrals over them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from borrowspec.expressions.arrays import Array, Values, flat, flattened, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Member, Node
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.quadrature.adaptive import FAR, NEAR, integrate
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import EXTREME

Conditional = Callable[[Values, Array], Logs]
"""Something given the hyperparameters: from their values, and the row that each belongs to, to logs of that shape."""
Shape = Callable[[Values, Array], tuple[Array, Array]]
"""The centre and width of the parameter's distribution, given the hyperparameters."""


def value_at(prior: Continuous, rows: Array, v: Array) -> Array:
    """A hyperparameter at v, held within a float and strictly inside its support. Its density is never clipped."""
    transform = prior.transform
    if transform.support == IDENTITY:
        return v
    lower, upper = transform.ends(rows).values()
    value = transform.natural(rows, np.clip(v, -EXTREME, EXTREME))
    return np.asarray(np.clip(value, np.nextafter(lower, upper), np.nextafter(upper, lower)))


def as_batch(distribution: Node, values: Values, dimensions: int) -> tuple[Values, Array]:
    """The values of a node's symbols, of any shape, as one flat batch; and the row of each, in that shape."""
    needed = {symbol: values[symbol] for symbol in distribution.symbols}
    shape = np.broadcast_shapes((1,) * dimensions, *map(np.shape, needed.values()))
    return flattened(needed, shape), np.arange(int(np.prod(shape))).reshape(shape)


def hyperprior_at(distribution: Member, values: Values, dimensions: int = 1) -> tuple[FamilyDensity, Array]:
    """A hyperprior's density for values of any shape, and the rows that address it."""
    batch, rows = as_batch(distribution, values, dimensions)
    return FamilyDensity.of(distribution, IDENTITY, batch, rows.size), rows


def central_values(block: Block, values: Values) -> Values:
    """The values, with each hyperparameter of the block somewhere in the middle of its prior."""
    central = dict(values)
    for symbol, distribution in block.variables:
        prior, rows = hyperprior_at(distribution, central)
        value = value_at(prior, rows, prior.transformed_hints.centre)
        central[symbol] = value if len(value) > 1 else value[0]
    return central


def log_weight(block: Block, values: Values) -> Any:
    return evaluate(log_of(block.weight), values)


def times_prior(prior: Logs, rest: Logs) -> Logs:
    """The product of the two, with 0 where a user's formula overflows after the hyperprior has long vanished."""
    joint = prior + rest
    if np.isnan(joint.value).any():
        return Logs(
            np.where(np.isnan(joint.value) & (prior.value < -300), -np.inf, joint.value), joint.error, joint.factor
        )
    return joint


def reach_of(prior: Continuous) -> float:
    """Under conflict a second mode may lie far out, behind a deep valley, so the first panels look that far."""
    if prior.transform.support == IDENTITY:
        return FAR
    return 6.0 if np.all(prior.transformed_hints.width > 0.15) else FAR


def nested(block: Block, values: Values, rows: Array, conditional: Conditional, depth: int = 0) -> Logs:
    """For each entry of `rows`, the integral of prior times weight times `conditional`, with nodes of its own."""
    if depth == len(block.variables):
        result: Logs = conditional(values, rows) + log_weight(block, values)
        return result
    shape = np.broadcast_shapes(rows.shape, *map(np.shape, values.values()))
    values, rows = flattened(values, shape), flat(rows, shape)
    symbol, distribution = block.variables[depth]
    prior, _ = hyperprior_at(distribution, values)

    def integrand(index: Array, v: Array) -> Logs:
        inner = take(values, index) | {symbol: value_at(prior, index, v)}
        return times_prior(
            prior.transformed_log_density(index, v), nested(block, inner, rows[index], conditional, depth + 1)
        )

    reach = reach_of(prior) if len(block.variables) == 1 else NEAR
    return integrate(integrand, prior.transformed_hints.sized(len(rows)), reach=reach).total.reshape(shape)


def scale_of(distributions: list[Node], values: Values) -> Scale:
    """A hyperparameter that is never negative is summarised on the log scale, where its small values keep digits."""
    ends = [distribution.support[0] for distribution in distributions]
    known = all(end.free_symbols <= values.keys() for end in ends)
    return LOG if known and all(np.all(evaluate(end, values) >= 0) for end in ends) else IDENTITY
