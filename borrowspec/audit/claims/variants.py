"""An analysis at other values of its constants and data, all of which the spec allows."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import constants_of, value_of
from borrowspec.expressions.symbols import N, datum, datum_name
from borrowspec.likelihoods.groups import Group
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Scenario

SCENARIO = "any"
"""The name of a variant's one scenario."""
ExactValues = dict[sp.Symbol, sp.Expr]

_ATTEMPTS = 6
"""At a new value of a constant that the spec allows."""
_CONSTANT_SPREAD, _SIZE_SPREAD = 0.7, 0.6
"""The sd of the log of the factor by which a constant, or a size, is changed."""
_ESTIMATE_SPREAD = 3
"""The sd of an estimate around that of a scenario, in standard errors."""
_USUAL_CONSTANT, _USUAL_SIZE, _USUAL_OUTCOME = 0.3, 10, 5.0
"""Where the spec has 0, an empty arm or no scenario to start from."""


@dataclass(frozen=True)
class Variant:
    """One set of constants and data."""

    analysis: Analysis
    """With those constants, and with the data as the scenario SCENARIO."""
    point: ExactValues
    """The free constants, and the data under the names that a claim uses."""


def data_symbol(arm: Arm, symbol: sp.Symbol) -> sp.Symbol:
    """What a claim calls one of an arm's data: `data.n`, or with two arms `data.control.n`."""
    return datum(f"{arm.name}.{datum_name(symbol)}") if arm.name else symbol


def expanded(analysis: Analysis, formula: sp.Expr) -> sp.Expr:
    """With each constant that is defined by others replaced by its definition."""
    for symbol, value in reversed(list(analysis.constants.items())):
        if not value.is_number:
            formula = formula.xreplace({symbol: value})
    return formula


def _exact(analysis: Analysis, formula: sp.Expr) -> sp.Expr:
    """The exact value of a formula in the constants."""
    return expanded(analysis, formula).xreplace(analysis.constants)


def _short(value: float) -> sp.Expr:
    """With few digits, so that a counterexample can be typed in."""
    return sp.Rational(f"{value:.3g}")


def _is_allowed(analysis: Analysis) -> bool:
    """Whether the constants meet every requirement that depends on them alone."""
    values = constants_of(analysis)
    return all(
        np.all(requirement.domain.holds(value_of(requirement.value, values)))
        for requirement in analysis.requirements
        if requirement.value.free_symbols <= values.keys()
    )


def _with_other_value(analysis: Analysis, symbol: sp.Symbol, draw: random.Random) -> Analysis:
    """With one constant changed at random, or as it is if no allowed value turns up."""
    usual = float(analysis.constants[symbol].evalf()) or _USUAL_CONSTANT
    for _ in range(_ATTEMPTS):
        value = usual * math.exp(draw.gauss(0, _CONSTANT_SPREAD)) * draw.choice((1, 1, 1, -1))
        for exact in (_short(value), sp.Integer(round(value))):
            changed = replace(analysis, constants={**analysis.constants, symbol: exact})
            if _is_allowed(changed):
                return changed
    return analysis


def _with_other_constants(analysis: Analysis, draw: random.Random) -> Analysis:
    free = [symbol for symbol, value in analysis.constants.items() if value.is_number]
    for symbol in free:
        analysis = _with_other_value(analysis, symbol, draw)
    return analysis


def _planned_sizes(analysis: Analysis, arm: Arm) -> ExactValues:
    return {symbol: _exact(analysis, size) for symbol, size in arm.sampling.planned.items()}


def _sizes(analysis: Analysis, arm: Arm, draw: random.Random, planned: bool) -> ExactValues:
    """The sizes of an arm's data: the planned ones, or random ones around those."""
    as_planned = _planned_sizes(analysis, arm)

    def size(symbol: sp.Symbol, whole: bool) -> sp.Expr:
        usual = float(as_planned[symbol].evalf()) if symbol in as_planned else _USUAL_SIZE
        other = (usual if 0 < usual < math.inf else _USUAL_SIZE) * math.exp(draw.gauss(0, _SIZE_SPREAD))
        if planned and symbol in as_planned:
            return as_planned[symbol]
        return sp.Integer(2 + int(other)) if whole else _short(other)

    ancillary = arm.sampling.likelihood.ancillary
    if ancillary:
        return {N: size(N, whole=True), ancillary.statistic: size(ancillary.statistic, whole=False)}
    if arm.sampling.sd is None:
        groups = arm.sampling.groups
        return {group.size: size(group.size, group.size in {N, *group.whole}) for group in groups}
    patients = size(N, whole=True)
    return {arm.sampling.likelihood.size: _exact(analysis, arm.sampling.sd) / sp.sqrt(patients), N: patients}


def _highest_count(group: Group, data: ExactValues) -> sp.Expr:
    """Infinite unless the group's size bounds its outcome."""
    outcomes = group.likelihood.outcomes
    return outcomes.most.xreplace({group.likelihood.size: data[group.size]}) if outcomes.is_bounded else sp.oo


def _outcome(analysis: Analysis, index: int, group: Group, sizes: ExactValues, draw: random.Random) -> sp.Expr:
    """A random outcome of one group of the arm at this position."""
    highest = _highest_count(group, sizes)
    if highest != sp.oo:
        # A regression may have no estimate at the lowest or the highest count.
        if analysis.arms[index].sampling.regression:
            return sp.Integer(draw.randint(1, max(int(highest) - 1, 1)))
        return sp.Integer(draw.randint(0, int(highest)))
    constants = constants_of(analysis)
    seen = [float(value_of(scenario.data[index][group.outcome], constants)) for scenario in analysis.scenarios.values()]
    seen = seen or [_USUAL_OUTCOME]
    if group.likelihood.has_count:
        return sp.Integer(draw.randint(0, 2 * int(max(seen)) + 3))
    ancillary = group.likelihood.ancillary
    spread = sizes[ancillary.statistic] / sp.sqrt(sizes[N]) if ancillary else sizes[group.size]
    # An empty arm has an infinite standard error.
    se = min(float(spread), 1e100)
    return _short(draw.choice(seen) + _ESTIMATE_SPREAD * draw.gauss(0, se))


def _data(analysis: Analysis, index: int, draw: random.Random, planned: bool) -> ExactValues:
    arm = analysis.arms[index]
    sizes = _sizes(analysis, arm, draw, planned)
    return {group.outcome: _outcome(analysis, index, group, sizes, draw) for group in arm.sampling.groups} | sizes


def _variant(analysis: Analysis, data: list[ExactValues]) -> Variant:
    point = {symbol: value for symbol, value in analysis.constants.items() if value.is_number}
    for arm, values in zip(analysis.arms, data, strict=True):
        point |= {data_symbol(arm, symbol): value for symbol, value in values.items()}
    return Variant(replace(analysis, scenarios={SCENARIO: Scenario(tuple(data), False, analysis.at)}), point)


def variants(analysis: Analysis, count: int, planned: bool = False) -> Iterator[Variant]:
    """The same ones on every run. The first has the spec's constants. With `planned`, all have the planned sizes."""
    draw = random.Random(1)
    for i in range(count):
        varied = _with_other_constants(analysis, draw) if i else analysis
        yield _variant(varied, [_data(varied, index, draw, planned) for index in range(len(varied.arms))])


def has_variants(analysis: Analysis) -> bool:
    """Whether its data are a few numbers that can be made up. A table is not, nor are totals by interval."""
    return not any(arm.sampling.needs_rows or arm.sampling.baseline for arm in analysis.arms)


def first_variant(analysis: Analysis) -> Variant:
    return next(variants(analysis, 1))


def at_planned_size(variant: Variant) -> Variant:
    """The same constants and outcomes, as far as the planned sizes allow."""
    analysis, data = variant.analysis, []
    for arm, drawn in zip(analysis.arms, analysis.scenarios[SCENARIO].data, strict=True):
        values = {**drawn, **_planned_sizes(analysis, arm)}
        for group in arm.sampling.groups:
            values[group.outcome] = min(values[group.outcome], _highest_count(group, values))
        data.append(values)
    return _variant(analysis, data)
