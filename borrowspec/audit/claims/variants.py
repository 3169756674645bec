"""An analysis at other values of its constants and data, all of which the spec allows."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import constants_of, value_of
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N, datum
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.spec.plan import Analysis, Arm, Scenario

SCENARIO = "any"
Point = dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Variant:
    analysis: Analysis
    """Its one scenario is named SCENARIO."""
    point: Point
    """The free constants, and the data under the names that a claim uses."""


def data_symbol(arm: Arm, symbol: sp.Symbol) -> sp.Symbol:
    """`data.n`, or with two arms `data.control.n`."""
    return datum(f"{arm.name}.{symbol.name.removeprefix('data.')}") if arm.name else symbol


def _short(value: float) -> sp.Expr:
    """Few digits, so that a counterexample can be typed in."""
    return sp.Rational(f"{value:.3g}")


def _allowed(analysis: Analysis) -> bool:
    values = constants_of(analysis)
    known = (own for own in analysis.requirements if own.value.free_symbols <= values.keys())
    return all(np.all(own.domain.holds(value_of(own.value, values))) for own in known)


def _constants(analysis: Analysis, draw: random.Random) -> Analysis:
    for symbol, value in analysis.constants.items():
        for _ in range(6 * value.is_number):
            size = (float(value.evalf()) or 0.3) * math.exp(draw.gauss(0, 0.7)) * draw.choice((1, 1, 1, -1))
            tried = (_short(size), sp.Integer(round(size)))
            changed = (replace(analysis, constants={**analysis.constants, symbol: own}) for own in tried)
            if found := next(filter(_allowed, changed), None):
                analysis = found
                break
    return analysis


def _planned(analysis: Analysis, arm: Arm) -> Point:
    return {
        symbol: expanded(analysis, own).xreplace(analysis.constants) for symbol, own in arm.sampling.planned.items()
    }


def _data(analysis: Analysis, index: int, draw: random.Random, planned: bool) -> Point:
    arm, values = analysis.arms[index], constants_of(analysis)
    exact = _planned(analysis, arm)

    def size(symbol: sp.Symbol) -> sp.Expr:
        typical = float(value_of(arm.sampling.planned[symbol], values))
        other = (typical if 0 < typical < math.inf else 10) * math.exp(draw.gauss(0, 0.6))
        return exact[symbol] if planned else _short(other) if symbol in (SE, EXPOSURE) else sp.Integer(2 + int(other))

    if arm.sampling.key == "logistic":
        sizes = {cell[N]: size(cell[N]) for cell in CELLS.values()}
        return sizes | {
            cell[EVENTS]: sp.Integer(draw.randint(1, max(int(sizes[cell[N]]) - 1, 1))) for cell in CELLS.values()
        }
    if arm.sampling.key == "binomial":
        n = size(N)
        return {EVENTS: sp.Integer(draw.randint(0, int(n))), N: n}
    outcome = arm.sampling.likelihood.outcome
    seen = [float(value_of(own.data[index][outcome], values)) for own in analysis.scenarios.values()] or [5.0]
    if arm.sampling.key == "poisson":
        return {EVENTS: sp.Integer(draw.randint(0, 2 * int(max(seen)) + 3)), EXPOSURE: size(EXPOSURE)}
    if arm.sampling.sd is None:
        data = {SE: size(SE)}
    else:
        n = size(N)
        data = {SE: expanded(analysis, arm.sampling.sd).xreplace(analysis.constants) / sp.sqrt(n), N: n}
    return {ESTIMATE: _short(draw.choice(seen) + 3 * draw.gauss(0, min(float(data[SE]), 1e100)))} | data


def expanded(analysis: Analysis, formula: sp.Expr) -> sp.Expr:
    """With each constant that is defined by others replaced by its definition."""
    for symbol, value in reversed(list(analysis.constants.items())):
        if not value.is_number:
            formula = formula.xreplace({symbol: value})
    return formula


def variants(analysis: Analysis, count: int, planned: bool = False) -> Iterator[Variant]:
    """The same ones on every run. With `planned`, the sizes are the planned ones."""
    draw = random.Random(1)
    for i in range(count):
        own = _constants(analysis, draw) if i else analysis
        data = tuple(_data(own, index, draw, planned) for index in range(len(own.arms)))
        yield _variant(own, data)


def _variant(analysis: Analysis, data: tuple[Point, ...]) -> Variant:
    point = {symbol: value for symbol, value in analysis.constants.items() if value.is_number}
    point |= {
        data_symbol(arm, symbol): value
        for arm, values in zip(analysis.arms, data, strict=True)
        for symbol, value in values.items()
    }
    return Variant(replace(analysis, scenarios={SCENARIO: Scenario(data, False, analysis.at)}), point)


def at_planned_size(variant: Variant) -> Variant:
    """The same constants and outcomes, as far as the planned patients allow."""
    analysis = variant.analysis
    pairs = zip(analysis.arms, analysis.scenarios[SCENARIO].data, strict=True)
    data = tuple({**own, **_planned(analysis, arm)} for arm, own in pairs)
    for own, cell in product(data, ({EVENTS: EVENTS, N: N}, *CELLS.values())):
        if cell[EVENTS] in own and cell[N] in own:
            own[cell[EVENTS]] = min(own[cell[EVENTS]], own[cell[N]])
    return _variant(analysis, data)
