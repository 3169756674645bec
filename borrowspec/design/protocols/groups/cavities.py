"""What the other groups' data say about the hyperparameters, for each group and each of a batch of joint outcomes.

A pool is a block of hyperparameters that shapes some components. A group's term in a pool, as (outcomes, nodes), is
the weight times the predictive of those components. Its cavity is what multiplies that term in the joint predictive.
"""

from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from borrowspec.expressions.arrays import Array


def _in_one_pool(weights: Array, terms: Array) -> Array:
    """The product of the terms before each group's, times that of the terms after it."""
    cavities = np.empty(terms.shape)
    cavities[0] = weights
    for group in range(1, len(terms)):
        np.multiply(cavities[group - 1], terms[group - 1], out=cavities[group])
    after = terms[-1].copy()
    for group in reversed(range(len(terms) - 1)):
        cavities[group] *= after
        after *= terms[group]
    return cavities


def _subsets(start: Array, terms: Array) -> Array:
    """As (subsets, outcomes, nodes): `start` times the terms of each subset, whose index has a bit for each group."""
    products = np.empty((2 ** len(terms), *terms.shape[1:]))
    products[0] = start
    for bit, term in enumerate(terms):
        np.multiply(products[: 2**bit], term, out=products[2**bit : 2 ** (bit + 1)])
    return products


def _unwind(products: Array, terms: Array, factors: Array, cavities: Array) -> None:
    """Fills in each group's cavity, from what multiplies each of the `_subsets` in the joint predictive."""
    for bit in reversed(range(len(terms))):
        without, with_it = factors[: 2**bit], factors[2**bit : 2 ** (bit + 1)]
        np.einsum("sij,sij->ij", with_it, products[: 2**bit], out=cavities[bit])
        if bit:
            with_it *= terms[bit]
            without += with_it


@cache
def _splits(groups: int) -> tuple[Array, Array, Array]:
    """Every pair of disjoint subsets, in the order of their unions; and where the pairs of each union start."""
    first = second = np.zeros(1, np.intp)
    for bit in 2 ** np.arange(groups):
        first, second = np.concatenate([first, first + bit, first]), np.concatenate([second, second, second + bit])
    order = np.argsort(first + second, kind="stable")
    return first[order], second[order], np.searchsorted((first + second)[order], np.arange(2**groups))


def _together(one: Array, other: Array) -> Array:
    """From the predictives (outcomes, subsets) under each of two pools, to that of each subset under both."""
    first, second, starts = _splits(one.shape[1].bit_length() - 1)
    return np.asarray(np.add.reduceat(one[:, first] * other[:, second], starts, 1))


def _in_several_pools(weights: Sequence[Array], terms: Sequence[Array]) -> list[Array]:
    """Given which groups are in which pool, the pools are independent. Two halves make that sum a matrix product."""
    half = len(terms[0]) // 2
    halves = [
        (_subsets(prior, own[:half]), _subsets(np.ones(1), own[half:]))
        for prior, own in zip(weights, terms, strict=True)
    ]
    predictives = [(high.swapaxes(0, 1) @ low.transpose(1, 2, 0)).reshape(low.shape[1], -1) for low, high in halves]
    cavities = []
    for pool, ((low, high), own) in enumerate(zip(halves, terms, strict=True)):
        # In reverse order, each subset stands in the place of its complement.
        others = reduce(_together, predictives[:pool] + predictives[pool + 1 :])[:, ::-1]
        others = np.ascontiguousarray(others).reshape(-1, len(high), len(low))
        of_low = (others.swapaxes(1, 2) @ high.swapaxes(0, 1)).swapaxes(0, 1)
        of_high = (others @ low.swapaxes(0, 1)).swapaxes(0, 1)
        cavities.append(np.empty(own.shape))
        _unwind(low, own[:half], of_low, cavities[-1][:half])
        _unwind(high, own[half:], of_high, cavities[-1][half:])
    return cavities


def cavities_of(weights: Sequence[Array], terms: Sequence[Array]) -> list[Array]:
    """From each pool's terms (groups, outcomes, nodes) to its cavities. `weights` are the prior's, for each pool."""
    return [_in_one_pool(weights[0], terms[0])] if len(weights) == 1 else _in_several_pools(weights, terms)


def numbers_held(groups: int, nodes: Sequence[int]) -> int:
    """Roughly how many numbers `cavities_of` holds for one outcome, in pools of so many nodes."""
    if len(nodes) == 1:
        return 3 * groups * nodes[0]
    return int((3 * groups + 3 * 2 ** (groups - groups // 2)) * sum(nodes) + 4 * min(len(nodes), 3) ** groups)
