"""The sum over the nodes of several blocks of hyperparameters, and over which group is in which component."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from math import prod

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, log_total

MOST_WORK = 4e9
"""In products of two numbers that are taken one by one."""
_MOST_ASSIGNMENTS, _MOST_BY_PAIRS = 2e6, 1e9
"""The second is low, so that the rounds of coarser nodes which come before a refusal take little time."""
_MATRIX_GAIN = 20
"""About how many terms of a matrix product cost as much as one such product."""
_AT_ONCE, _IN_CACHE, _SIDE = 400_000, 100_000, 32

_NIL = 1e-200
"""Smaller terms are dropped, since the processor is many times slower near the smallest float."""
_LEAST_TOTAL = 1e-160

Summed = tuple[float, list[Array]]
"""A sum or its log, and for each block its terms or their shares by group, component and node."""


@dataclass(frozen=True)
class Shares:
    """The posterior of one block."""

    log_masses: Array
    """Of each node."""
    masses: Array
    """As (groups, components, nodes): of the node together with the group's being in the component."""

    @classmethod
    def of(cls, masses: Array) -> "Shares":
        return cls(np.log(masses[0].sum(0)), masses)

    def __getitem__(self, nodes: slice) -> "Shares":
        return Shares(self.log_masses[nodes], self.masses[..., nodes])


Combined = tuple[float, list[Shares]]
"""The log predictive of all the data, and each block's posterior."""


class TooMuchWorkError(Exception):
    """Neither way to combine the blocks is affordable."""


class _UnderflowError(AccuracyError):
    """The log predictive is known only to be less than `bound`."""

    def __init__(self, bound: float) -> None:
        super().__init__("the groups' data are too far from what the prior expects to be integrated together")
        self.bound = bound


def _stretches(count: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, count, step)]


def _over_pairs(weights: Sequence[Array], terms: Sequence[Array]) -> Summed:
    """Goes through every combination of the blocks' nodes. The cost is in proportion to the groups."""
    groups, components, count = terms[0].shape
    rest_weights = reduce(np.multiply.outer, weights[1:]).ravel()
    rest = reduce(lambda a, b: (a[..., None] * b[..., None, :]).reshape(groups, components, -1), terms[1:])
    of_first, of_rest = np.zeros(terms[0].shape), np.zeros(rest.shape)
    step = max(1, _IN_CACHE // (groups * min(len(rest_weights), _SIDE)))
    for first, part in product(_stretches(count, step), _stretches(len(rest_weights), _SIDE)):
        factors = rest[..., part].swapaxes(1, 2) @ terms[0][..., first]
        factors += 1e-300
        joint = factors.prod(0) * np.outer(rest_weights[part], weights[0][first])
        without_each = np.divide(joint, factors, out=factors)
        of_first[..., first] += rest[..., part] @ without_each
        of_rest[..., part] += terms[0][..., first] @ without_each.swapaxes(1, 2)
    of_first *= terms[0]
    of_rest = (of_rest * rest).reshape(groups, components, *map(len, weights[1:]))
    others = set(range(2, of_rest.ndim))
    return float(of_first[0].sum()), [of_first, *(of_rest.sum(tuple(others - {axis})) for axis in sorted(others))]


def _products(start: Array, terms: Array) -> Array:
    """As (assignments, nodes): `start` times some groups' terms, for each way to put them into components."""
    products = reduce(lambda a, b: (b[:, None] * a).reshape(-1, len(start)), terms[::-1], start[None])
    return np.asarray(products * (products > _NIL))


@cache
def _memberships(groups: int, components: int) -> Array:
    """As (groups, components, assignments): 1 where the assignment puts that group into that component."""
    assignments = np.indices((components,) * groups).reshape(groups, 1, components**groups)
    return np.asarray(assignments == np.arange(components)[:, None], float)


def _by_component(masses: Array, groups: int, components: int) -> Array:
    """From masses (assignments, nodes) to (groups, components, nodes)."""
    matrix = _memberships(groups, components).reshape(-1, len(masses))
    return np.asarray((matrix @ masses).reshape(groups, components, masses.shape[1]))


def _over_assignments(weights: Sequence[Array], terms: Sequence[Array]) -> Summed:
    """Given each group's component, the blocks are independent. Two halves of the groups make that a matrix product."""
    groups, components, _ = terms[0].shape
    half = groups // 2
    step = max(1, _AT_ONCE // components ** (groups - half))

    def halves(block: int, part: slice) -> tuple[Array, Array]:
        prior, own = weights[block][part], terms[block][..., part]
        return _products(prior, own[:half]), _products(np.ones(len(prior)), own[half:])

    parts = [_stretches(len(each), step) for each in weights]
    integrals = [
        reduce(np.add, (left @ right.T for left, right in (halves(block, part) for part in listed)))
        for block, listed in enumerate(parts)
    ]
    shares = [np.zeros(each.shape) for each in terms]
    for block, listed in enumerate(parts):
        others = reduce(np.multiply, integrals[:block] + integrals[block + 1 :])
        for part in listed:
            left, right = halves(block, part)
            shares[block][:half, :, part] = _by_component(left * (others @ right), half, components)
            shares[block][half:, :, part] = _by_component(right * (others.T @ left), groups - half, components)
    return float(shares[0][0].sum()), shares


def _several(log_weights: Sequence[Array], log_terms: Sequence[Array], most_work: float) -> Summed:
    """By whichever way is the quicker, on terms that are scaled to about 1."""
    groups, components, _ = log_terms[0].shape
    tops = [np.maximum(logs.max(-1, keepdims=True), -1e300) for logs in log_terms]
    heights = sum(tops[1:], tops[0])
    highest = heights.max(1, keepdims=True)
    terms = [np.exp(logs - top) for logs, top in zip(log_terms, tops, strict=True)]
    terms[0] *= np.exp(heights - highest)
    weights = [np.exp(logs - logs.max()) for logs in log_weights]

    counts = [len(each) for each in weights]
    assignments = float(components) ** min(groups, 64)
    by_assignments = assignments * sum(counts) / _MATRIX_GAIN if assignments <= _MOST_ASSIGNMENTS else np.inf
    by_pairs = groups * float(prod(counts))
    if by_pairs > _MOST_BY_PAIRS or groups * components * prod(counts[1:]) > 25 * _AT_ONCE:
        by_pairs = np.inf
    if min(by_assignments, by_pairs) > most_work:
        raise TooMuchWorkError
    total, shares = (_over_assignments if by_assignments < by_pairs else _over_pairs)(weights, terms)
    log_scale = highest.sum() + sum(logs.max() for logs in log_weights)
    if not total > _LEAST_TOTAL:
        raise _UnderflowError(np.log(_LEAST_TOTAL) + log_scale)
    return float(np.log(total) + log_scale), [each / total for each in shares]


def _one(log_weights: Array, log_terms: Array, constants: Array) -> Combined:
    """The groups' factors are added in logs, so that no conflict is too sharp. `constants` are added to the terms."""
    joint, shares = log_weights.copy(), log_terms + constants
    for of_group in shares:
        top = np.maximum(of_group.max(0), -1e300)
        of_group -= top
        factor = np.maximum(np.exp(of_group, out=of_group).sum(0), 1)
        of_group /= factor
        joint += top + np.log(factor)
    total = float(log_total(joint))
    shares *= np.exp(joint - total)
    return total, [Shares(joint - total, shares)]


def _with_merged_components(log_weights: Sequence[Array], log_terms: Sequence[Array], most_work: float) -> Summed:
    """The components that depend on no block but the first count as one, which leaves far fewer assignments."""
    first, *others = log_terms
    merged = np.all([np.all(logs == logs[..., :1], (0, 2)) for logs in others], 0)
    if merged.sum() < 2:
        return _several(log_weights, log_terms, most_work)
    parts = first[:, merged] + sum(logs[:, merged, :1] for logs in others)
    together = log_total(parts.swapaxes(1, 2))[:, None]
    terms = [np.hstack([together, first[:, ~merged]])]
    terms += [np.hstack([np.zeros_like(logs[:, :1]), logs[:, ~merged]]) for logs in others]
    total, found = _several(log_weights, terms, most_work)
    within = found[0][:, :1] * np.exp(parts - np.maximum(together, -1e300))
    # How they divide their share is known at the first block's nodes. Elsewhere it is divided as it is on average.
    average = within.sum(-1, keepdims=True) / np.maximum(found[0][:, :1].sum(-1, keepdims=True), 1e-300)
    shares = [np.empty(logs.shape) for logs in log_terms]
    for whole, each in zip(shares, found, strict=True):
        whole[:, ~merged] = each[:, 1:]
        whole[:, merged] = within if each is found[0] else each[:, :1] * average
    return total, shares


def combine(log_weights: Sequence[Array], log_terms: Sequence[Array], most_work: float = MOST_WORK) -> Combined:
    """Of blocks that are independent before the data.

    `log_weights` are the prior's, for each block's nodes. `log_terms` (groups, components, nodes) are each block's
    factors of a component's weight times its predictive of a group's data. The components whose factors are level in
    a block are right only together at each of its nodes, and singly over all of them.
    """
    order = sorted(range(len(log_weights)), key=lambda block: -len(log_weights[block]))
    varying = [order[0], *(block for block in order[1:] if len(log_weights[block]) > 1)]
    single = [block for block in order if block not in varying]
    weights, terms = [log_weights[block] for block in varying], [log_terms[block] for block in varying]
    weights[0] = weights[0] + sum(log_weights[block] for block in single)
    constants = sum((log_terms[block] for block in single), np.zeros((1, 1, 1)))
    if len(varying) == 1:
        total, found = _one(weights[0], terms[0], constants)
    else:
        total, masses = _with_merged_components(weights, [terms[0] + constants, *terms[1:]], most_work)
        found = list(map(Shares.of, masses))
    by_component = Shares(np.zeros(1), found[0].masses.sum(-1, keepdims=True))
    shares = dict(zip(varying, found, strict=True)) | dict.fromkeys(single, by_component)
    return total, [shares[block] for block in range(len(log_weights))]


def combine_within(
    places: Sequence[Array | None], log_weights: Sequence[Array], log_terms: Sequence[Array]
) -> Combined:
    """The same for blocks that are independent only given an outer hyperparameter.

    `places` say at which of its nodes each node of a block lies, and are None for a block that does not involve it.
    """
    count = max(int(each.max()) for each in places if each is not None) + 1
    sums = [np.zeros(logs.shape) for logs in log_terms]
    top, total, lost = -1e290, 0.0, []
    for place in range(count):
        nodes = [slice(None) if each is None else np.flatnonzero(each == place) for each in places]
        weights = [logs[chosen] for logs, chosen in zip(log_weights, nodes, strict=True)]
        if min(logs.max() for logs in weights) == -np.inf:
            continue
        terms = [logs[..., chosen] for logs, chosen in zip(log_terms, nodes, strict=True)]
        try:
            log, found = combine(weights, terms, MOST_WORK / count)
        except _UnderflowError as error:
            lost.append(error)
            continue
        if log > top + 100:
            # The sums are kept in units of exp(top).
            for each in sums:
                each *= np.exp(top - log)
            top, total = log, total * np.exp(top - log)
        total += np.exp(log - top) * (log > -1e290)
        for each, chosen, shares in zip(sums, nodes, found, strict=True):
            each[..., chosen] += np.exp(log - top) * shares.masses
    log_predictive = float(top + np.log(total))
    for underflow in lost:
        if underflow.bound > log_predictive - 100:
            raise underflow
    return log_predictive, [Shares.of(np.divide(each, total, out=each)) for each in sums]
