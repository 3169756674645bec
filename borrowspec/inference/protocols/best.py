"""The probability that each of several arms is the best.

It is the mean, over the arm's posterior, of the chance that every rival does worse. Ties are shared equally, as they
would be by a uniform draw u for each arm: a rival that ties then does worse with probability u.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.arms import ArmsPosterior
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import ACCURACY, Logs, in_chunks

_POINTS_AT_ONCE = 100_000


def _worse(density: Density, rows: Array, z: Array, direction: int, draw: float | None) -> Array:
    """The chance that a rival does worse than z. Without a `draw`, ties fall as the density's tail has them."""
    tail = density.tail(rows, z, upper=direction < 0).value
    if draw is None:
        return tail
    # A lower tail holds the ties, and an upper tail does not.
    return np.asarray(tail + density.mass_at(rows, z) * (draw - 1 if direction > 0 else draw))


@dataclass(frozen=True)
class _Tie:
    """Arms that are independent at each node of their nuisance parameters. An arm without any has one node."""

    given: Sequence[Density]
    """Each arm's posterior, with a row for each node."""
    weights: Array
    marginal_hints: NodeHints

    def all_worse(self, z: Array, direction: int, draw: float | None) -> Array:
        """The chance that every one of these arms does worse than z."""
        points, nodes = np.ravel(z), np.arange(len(self.weights))

        def chunk(part: slice) -> Logs:
            rows, at = np.broadcast_arrays(nodes, points[part, None])
            return Logs(np.prod([_worse(arm, rows, at, direction, draw) for arm in self.given], 0) @ self.weights)

        return in_chunks(chunk, len(points), max(1, _POINTS_AT_ONCE // len(nodes))).value.reshape(z.shape)


def _steps(density: Density) -> NodeHints:
    """Where its distribution function rises, or jumps."""
    positions = density.atoms[0]
    return density.hints + NodeHints(np.where(np.isfinite(positions), positions, np.nan), np.zeros(positions.shape))


def _ties(posterior: ArmsPosterior) -> list[_Tie]:
    ties = []
    for names in posterior.arms.ties:
        hints = reduce(add, (_steps(posterior[name].density) for name in names))
        if names in posterior.joints:
            nodes = posterior.joints[names].integral.nodes
            ties.append(_Tie([arm.density for arm in nodes.model], np.exp(nodes.log_weights[0]), hints))
        else:
            ties.append(_Tie([posterior[names[0]].density], np.ones(1), hints))
    return ties


def _chance_of_best(own: _Tie, place: int, others: Sequence[_Tie], direction: int) -> float:
    """For the arm at this place in its own tie."""
    arm, nodes = own.given[place], np.arange(len(own.weights))
    rivals = [rival for index, rival in enumerate(own.given) if index != place]

    def wins(rows: Array, z: Array, draw: float | None = None) -> Array:
        rows, z = np.broadcast_arrays(rows, z)
        chances = [_worse(rival, rows, z, direction, draw) for rival in rivals]
        return np.asarray(np.prod(chances + [tie.all_worse(z, direction, draw) for tie in others], 0))

    def integrand(rows: Array, z: Array) -> Logs:
        # Carried as a factor, it is integrated to an absolute error, which is all that a table's tails allow.
        chance = wins(rows, z)
        return Logs(np.zeros(chance.shape), 0.0, chance)

    steps = reduce(add, [*map(_steps, rivals), *(tie.marginal_hints for tie in others)])
    total = arm.expect_at(nodes, integrand, steps.sized(len(nodes)).beside())
    Logs(np.log(own.weights), total.error).checked_sum("the probability of being best")
    chances = np.asarray(total.factor)
    # At an atom the chance is a polynomial in the draw, for which so many nodes are exact.
    draws, weights = np.polynomial.legendre.leggauss((len(rivals) + sum(len(tie.given) for tie in others)) // 2 + 1)
    for position, mass in zip(*(part.T for part in arm.atoms), strict=True):
        z = flat(position, nodes.shape)
        shared = sum(weight / 2 * wins(nodes, z, (draw + 1) / 2) for draw, weight in zip(draws, weights, strict=True))
        chances = chances + mass * (shared - wins(nodes, z))
    return float(np.clip(own.weights @ chances, 0, 1))


def chances_of_best(posterior: ArmsPosterior, direction: int) -> dict[str, float]:
    """For each arm after one set of data. `direction` is 1 if higher values are better, and -1 if lower."""
    ties = _ties(posterior)
    chances: dict[str, float] = {}
    for names, own in zip(posterior.arms.ties, ties, strict=True):
        others = [tie for tie in ties if tie is not own]
        chances |= {name: _chance_of_best(own, place, others, direction) for place, name in enumerate(names)}
    if not abs(sum(chances.values()) - 1) <= len(chances) * ACCURACY:
        raise AccuracyError("the probabilities that each arm is best do not add up to 1")
    return chances
