"""Values that span all that the hyperparameters and the data can be, for finding where a requirement fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.reference import REFERENCE
from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import N, is_datum
from borrowspec.graph.cases import closure
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.hyperparameters.nested import value_at
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.survival import ACCRUAL, LAST_FOLLOW_UP
from borrowspec.spec.planned_arms import Arm

_BUDGET = 60_000
"""About how many combinations are tried."""
_FEWEST_VALUES, _MOST_VALUES = 7, 201
_FAR = np.array([-1e60, -1e4, -30, 30, 1e4, 1e60])
"""Distances from the centre of a hyperprior, on the scale of its support."""
_FEW = 4
"""Every count below this is tried."""
_SKEW = 0.0123456789
"""Keeps probes off round numbers, where a formula such as x^2 may touch its bound with probability zero."""


@dataclass
class Probes:
    """A batch of values of the symbols, at which a requirement is tried."""

    values: dict[sp.Symbol, Any]
    typical: Array
    """False where some value is so extreme that a formula may round onto its bound or overflow."""

    def cross(self, choices: Values, typical: Array) -> None:
        """Combines each probe with each choice. `choices` are arrays of shape (probes or 1, choices)."""
        shape = (len(self.typical), len(typical))
        self.values = take(self.values, np.repeat(np.arange(shape[0]), shape[1]))
        self.values |= {symbol: np.broadcast_to(value, shape).ravel() for symbol, value in choices.items()}
        self.typical = (self.typical[:, None] & typical).ravel()


def _outcome_range(likelihood: Likelihood, planned: Values, count: int) -> tuple[Array, Array]:
    """About `count` outcomes that span those possible at the `planned` size, and whether each is typical.

    Where the outcomes have no end, a formula may round onto its bound far out, so those are not typical.
    """
    steps = np.linspace(-1, 1, count)
    # With an unknown sd no standard error is planned, and any will do.
    size = planned.get(likelihood.size, 1.0)
    if not likelihood.has_count:
        return np.nan_to_num(size, posinf=1) * np.sinh(8 * steps + _SKEW), np.zeros(count, bool)
    is_bounded = likelihood.outcomes.is_bounded
    top = highest_outcome(likelihood, planned) if is_bounded else 1e3 + 1e2 * size
    lowest = np.minimum(np.arange(_FEW), top)
    counts = np.unique(np.round(np.concatenate([top * (steps + 1) / 2, lowest])))
    return counts, (counts < _FEW) | is_bounded


@dataclass(frozen=True)
class PossibleData:
    """What one arm's data may be, beside any outcome at its planned size."""

    observed: Sequence[Values]
    look_sizes: Sequence[Values]


def _outcomes(arm: Arm, constants: Values, possible: PossibleData, count: int) -> tuple[Values, Array]:
    """The data that were given, then a range of outcomes at the size of each analysis; and whether each is typical."""
    likelihood = arm.sampling.likelihood
    planned = {symbol: evaluate(value, constants) for symbol, value in arm.sampling.planned.items()}
    if likelihood.is_survival:
        # No plan fixes the time at risk. It is probed where it is longest, with no event and no dropout.
        times = [evaluate(arm.sampling.settings[key.symbol], constants) for key in (ACCRUAL, LAST_FOLLOW_UP)]
        planned = {likelihood.size: planned[N] * sum(times)}
    symbols = [*planned, likelihood.outcome]
    batches = [{symbol: np.ravel(data.get(symbol, np.nan)) for symbol in symbols} for data in possible.observed]
    typical = [np.ones(len(batch[likelihood.outcome]), bool) for batch in batches]
    ranges: list[tuple[Values, int]] = [(planned, count)]
    # A survival look counts events, and has no size of its own to probe.
    look_sizes = () if likelihood.is_survival else possible.look_sizes
    ranges += [(sizes, max(count // len(look_sizes), _FEWEST_VALUES)) for sizes in look_sizes]
    for sizes, outcome_count in ranges:
        outcomes, flags = _outcome_range(likelihood, sizes, outcome_count)
        data = {**sizes, likelihood.outcome: outcomes}
        batches.append({symbol: np.broadcast_to(data[symbol], len(outcomes)) for symbol in symbols})
        typical.append(flags)
    return {symbol: np.concatenate([batch[symbol] for batch in batches]) for symbol in symbols}, np.concatenate(typical)


def _spanning(distribution: Member, probes: Probes, count: int) -> tuple[Array, Array]:
    """For each probe, about `count` values from the bulk of a hyperprior out to its ends; and which are typical."""
    size = len(probes.typical)
    prior = FamilyDensity.of(distribution, IDENTITY, probes.values, size)
    hints = prior.transformed_hints.sized(size)
    centre = hints.centres[:, :1]
    width = hints.widths[:, :1]
    bulk = np.linspace(-3, 3, max(count - len(_FAR), 1)) + _SKEW
    v = np.hstack([centre + width * bulk, centre + np.maximum(width, 1) * _FAR])
    return value_at(prior, np.arange(size)[:, None], v), np.arange(v.shape[1]) < len(bulk)


def _hyperparameter_values(parts: Sequence[Weighted], probes: Probes, count: int) -> tuple[Array, Array]:
    """For each probe, values from every part of one hyperprior; and which are typical."""
    choices = []
    typical = []
    for part in parts:
        if isinstance(part.distribution, Point):
            values = np.reshape(evaluate(part.distribution.value, probes.values), (-1, 1))
            flags = np.ones(1, bool)
        else:
            # A meta-analysis of sds can have any positive value, as the reference prior can.
            member = part.distribution if isinstance(part.distribution, Member) else Member(REFERENCE, ())
            values, flags = _spanning(member, probes, count)
        choices.append(np.broadcast_to(values, (len(probes.typical), len(flags))))
        typical.append(flags)
    return np.hstack(choices), np.concatenate(typical)


def probes_for(
    symbols: set[sp.Symbol],
    arm: Arm,
    priors: Mapping[sp.Symbol, tuple[Weighted, ...]],
    constants: Values,
    possible: PossibleData,
) -> Probes:
    """Combinations of the values that these symbols can take."""
    random = closure(symbols, priors)
    symbols = symbols.union(*(part.distribution.symbols for symbol in random for part in priors[symbol]))
    maximised = {
        symbol: hyper.maximize for symbol, hyper in arm.hyperparameters.items() if hyper.maximize and symbol in symbols
    }
    uses_data = any(map(is_datum, symbols))
    dimensions = max(len(random) + len(maximised) + int(uses_data), 1)
    count = int(np.clip(_BUDGET ** (1 / dimensions), _FEWEST_VALUES, _MOST_VALUES))
    probes = Probes(dict(constants), np.ones(1, bool))
    if uses_data:
        probes.cross(*_outcomes(arm, constants, possible, count))
    for symbol, bounds in maximised.items():
        low, high = (evaluate(end, constants) for end in bounds)
        probes.cross({symbol: low + (high - low) * np.linspace(1e-9, 1 - 1e-9, count)}, np.ones(count, bool))
    for symbol in random:
        values, typical = _hyperparameter_values(priors[symbol], probes, count)
        probes.cross({symbol: values}, typical)
        if len(probes.typical) > 4 * _BUDGET:
            kept = np.linspace(0, len(probes.typical) - 1, _BUDGET).astype(int)
            probes = Probes(take(probes.values, kept), probes.typical[kept])
    return probes
