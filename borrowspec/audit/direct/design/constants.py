"""The values that a constant can take in a range, when a search varies it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.symbols import named
from borrowspec.spec.plan import Analysis

_MOST_LISTED = 1e6
_ROUNDING = 1e-9
_IRRATIONAL = 2**-0.5
"""No whole multiple of it is whole."""


def _constants_at(analysis: Analysis, constant: str, candidates: Array) -> dict[object, Array]:
    values: dict[object, Array] = {}
    for symbol, expression in analysis.constants.items():
        values[symbol] = candidates if symbol == named(constant) else value_of(expression, values)
    return values


def _keeps_counts_whole(trial: DirectTrial, constant: str, candidates: Array) -> Array:
    """For each candidate value of the constant, whether every count in the spec is then whole."""
    values = _constants_at(trial.analysis, constant, candidates)
    whole = np.ones(len(candidates), bool)
    for requirement in trial.analysis.requirements:
        if requirement.domain.whole and requirement.value.free_symbols <= values.keys():
            count = value_of(requirement.value, values)
            whole &= np.abs(count - np.round(count)) < _ROUNDING
    return whole


def sets_a_count(trial: DirectTrial, constant: str) -> bool:
    """Whether a number of patients or events would become fractional if the constant did."""
    fractional = trial.constants[named(constant)] + _IRRATIONAL
    return not _keeps_counts_whole(trial, constant, np.array([fractional]))[0]


def whole_values(trial: DirectTrial, constant: str, low: float, high: float) -> Sequence[float]:
    """The constant's whole values in a range, in rising order, at which every count is whole too.

    Beyond the first million they are taken to go on in the same steps.
    """
    candidates = np.arange(np.ceil(low), min(np.floor(high), low + _MOST_LISTED) + 1)
    values: list[int] = candidates[_keeps_counts_whole(trial, constant, candidates)].astype(int).tolist()
    if high - low > _MOST_LISTED and len(np.unique(np.diff(values))) == 1:
        return range(values[0], int(np.floor(high)) + 1, values[1] - values[0])
    return values


def _information(analysis: Analysis, constant: str, candidates: Array, is_varied: bool = True) -> Array:
    """As (analyses, groups, candidates): how many data there are at each look, and at the end."""
    values = _constants_at(analysis, constant if is_varied else "", candidates)
    samplings = [arm.sampling for arm in analysis.arms]
    analyses = []
    for sizes in (*(look.sizes for look in analysis.looks), [sampling.planned for sampling in samplings]):
        information = []
        for sampling, of_arm in zip(samplings, sizes, strict=True):
            for group in sampling.groups:
                size = np.broadcast_to(value_of(of_arm[group.size], values), len(candidates))
                information.append(1 / np.square(size) if group.likelihood.is_normal else size)
        analyses.append(information)
    return np.array(analyses)


def with_looks_in_order(trial: DirectTrial, constant: str, candidates: Sequence[float]) -> Sequence[float]:
    """The values of the constant at which each analysis has more data than the last, and no group has fewer.

    That must hold for each comparison of several arms, and for the groups of a trial together.
    """
    if not trial.analysis.looks:
        return candidates
    values, protocol = np.array(candidates, float), trial.analysis.protocol
    if protocol is None:
        courses = [_information(trial.analysis, constant, values)]
    else:
        courses = [
            _information(analysis, constant, values, constant not in protocol.own_constants[name])
            for name, analysis in protocol.substudies.items()
        ]
    in_order = np.ones(len(candidates), bool)
    for course in [np.hstack(courses)] if trial.analysis.is_group else courses:
        before: Array | float = 0.0
        for now in course:
            in_order &= (now >= before * (1 - _ROUNDING)).all(0) & (now > before * (1 + _ROUNDING)).any(0)
            before = now
    return list(compress(candidates, in_order))


def decimal_values(low: float, high: float, decimals: int) -> list[float]:
    """The values in a range that have so many decimals, in rising order."""
    scale = 10.0**decimals
    values: list[float] = (np.arange(np.ceil(low * scale), np.floor(high * scale) + 1) / scale).tolist()
    return values
