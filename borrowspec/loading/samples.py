"""Values that span all that the hyperparameters and the data can be, for finding where a requirement fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.cases import closure
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.hyperparameters.nested import value_at
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.spec.plan import Arm

_BUDGET = 60_000
_FEW = 4
"""Every count below this is tried."""
_SKEW = 0.0123456789
"""Keeps samples off round numbers, where a formula such as x^2 may touch its bound with probability zero."""


@dataclass
class Probes:
    values: dict[sp.Symbol, Any]
    typical: Array
    """False where some value is so extreme that a formula may round onto its bound or overflow."""

    def cross(self, choices: Values, typical: Array) -> None:
        """Each sample with each choice; `choices` are arrays (samples or 1, choices)."""
        shape = (len(self.typical), len(typical))
        self.values = take(self.values, np.repeat(np.arange(shape[0]), shape[1]))
        self.values |= {symbol: np.broadcast_to(value, shape).ravel() for symbol, value in choices.items()}
        self.typical = (self.typical[:, None] & typical).ravel()


def _outcome_range(likelihood: Likelihood, planned: Values, count: int) -> tuple[Array, Array]:
    """About `count` outcomes that span those possible at the planned size, and whether each is typical.

    Where the outcomes have no end, a formula may round onto its bound far out, so those are not typical.
    """
    steps = np.linspace(-1, 1, count)
    size = planned[likelihood.size]
    if not isinstance(likelihood.outcomes, Counts):
        return np.nan_to_num(size, posinf=1) * np.sinh(8 * steps + _SKEW), np.zeros(count, bool)
    is_bounded = likelihood.outcomes.is_bounded
    top = evaluate(likelihood.outcomes.most, planned) if is_bounded else 1e3 + 1e2 * size
    lowest = np.minimum(np.arange(_FEW), top)
    counts = np.unique(np.round(np.concatenate([top * (steps + 1) / 2, lowest])))
    return counts, (counts < _FEW) | is_bounded


def _outcomes(arm: Arm, constants: Values, observed: Sequence[Values], count: int) -> tuple[Values, Array]:
    """The data that were given, then a range of outcomes at the planned size; and whether each is typical."""
    likelihood = arm.sampling.likelihood
    planned = {symbol: evaluate(value, constants) for symbol, value in arm.sampling.planned.items()}
    outcomes, typical = _outcome_range(likelihood, planned, count)
    data = {}
    for symbol, values in (planned | {likelihood.outcome: outcomes}).items():
        given = [np.ravel(scenario.get(symbol, np.nan)) for scenario in observed]
        data[symbol] = np.concatenate([*given, np.broadcast_to(values, len(outcomes))])
    given_count = len(data[likelihood.outcome]) - len(outcomes)
    return data, np.concatenate([np.ones(given_count, bool), typical])


def _spanning(distribution: Member, samples: Probes, count: int) -> tuple[Array, Array]:
    size = len(samples.typical)
    prior, rows = FamilyDensity.of(distribution, IDENTITY, samples.values, size), np.arange(size)[:, None]
    hints = prior.transformed_hints.sized(size)
    inner = np.linspace(-3, 3, max(count - 6, 1)) + _SKEW
    far = np.array([-1e60, -1e4, -30, 30, 1e4, 1e60])
    v = np.hstack(
        [
            hints.centres[:, :1] + hints.widths[:, :1] * inner,
            hints.centres[:, :1] + np.maximum(hints.widths[:, :1], 1) * far,
        ]
    )
    return value_at(prior, rows, v), np.arange(v.shape[1]) < len(inner)


def samples_for(
    symbols: set[sp.Symbol],
    arm: Arm,
    priors: Mapping[sp.Symbol, tuple[Weighted, ...]],
    constants: Values,
    observed: Sequence[Values],
) -> Probes:
    random = closure(symbols, priors)
    symbols = symbols.union(*(part.distribution.symbols for symbol in random for part in priors[symbol]))
    maximised = {s: hyper.maximize for s, hyper in arm.hyperparameters.items() if hyper.maximize and s in symbols}
    uses_data = any(map(is_datum, symbols))
    count = int(np.clip(_BUDGET ** (1 / max(len(random) + len(maximised) + uses_data, 1)), 7, 201))
    samples = Probes(dict(constants), np.ones(1, bool))
    if uses_data:
        samples.cross(*_outcomes(arm, constants, observed, count))
    for symbol, bounds in maximised.items():
        low, high = (evaluate(end, constants) for end in bounds)
        samples.cross({symbol: low + (high - low) * np.linspace(1e-9, 1 - 1e-9, count)}, np.ones(count, bool))
    for symbol in random:
        choices, typical = [], []
        for distribution in (part.distribution for part in priors[symbol]):
            if isinstance(distribution, Point):
                values, flags = np.reshape(evaluate(distribution.value, samples.values), (-1, 1)), np.ones(1, bool)
            else:
                assert isinstance(distribution, Member)
                values, flags = _spanning(distribution, samples, count)
            choices.append(np.broadcast_to(values, (len(samples.typical), len(flags))))
            typical.append(flags)
        samples.cross({symbol: np.hstack(choices)}, np.concatenate(typical))
        if len(samples.typical) > 4 * _BUDGET:
            kept = np.linspace(0, len(samples.typical) - 1, _BUDGET).astype(int)
            samples = Probes(take(samples.values, kept), samples.typical[kept])
    return samples
