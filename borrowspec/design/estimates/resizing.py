"""Which estimates at the last look lead to which final size."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.design.estimates.group import LIKELY, GroupEstimates, OfEstimates
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import amounts_of, data_in_words, final_look
from borrowspec.inference.resizing import check_count_of_sizes, effective_size, resized_amounts, resizes_of
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.spec.planned_rules import Resize

_PANEL, _WIDEST = 6, 1000
"""In standard errors: the first panels of an effective size's curve, and the span over which they stay so short."""
_TOLERANCE = 1e-8
"""Of that curve, relative to its size. One that moves by less than a hundred times as much is constant."""
_SAMPLES = 400
"""For each panel. Between two of them, a final size is taken not to leave a value and come back to it."""
_SHORTEST_GAP = 1e-11
"""In standard errors: how nearly the estimate is found at which a final size changes."""

Stretches = Array
"""Of one arm's estimate, in rising order, as (stretches, 2)."""


@dataclass(frozen=True)
class EstimateBranch:
    """The final analysis at one size."""

    space: EstimateSpace
    after: tuple[Stretches, ...]
    """For each arm, its estimates at the last look that lead here."""


def is_within(stretches: Stretches, estimates: Array) -> Array:
    return np.asarray(((stretches[:, :1] <= estimates) & (estimates < stretches[:, 1:])).any(0))


def _data(group: GroupEstimates, estimate: float) -> Values:
    return {**group.sizes, group.likelihood.outcome: np.float64(estimate)}


@dataclass(frozen=True)
class _SizeCurve:
    """An effective sample size, as a function of its arm's estimate."""

    arm: int
    grid: PanelGrid
    values: Array

    @property
    def is_constant(self) -> bool:
        return bool(np.ptp(self.values) <= 100 * _TOLERANCE * np.abs(self.values).max())

    def __call__(self, estimates: Array) -> Array:
        if self.is_constant:
            return np.full(len(estimates), np.median(self.values))
        return self.grid.interpolate(self.values, estimates)

    def samples(self) -> Array:
        """Close estimates across its range, with every one at which it turns."""
        even = np.linspace(self.grid.lows, self.grid.highs, _SAMPLES).ravel()
        return np.union1d(even, self.grid.turning_points(self.values))


def _first_panels(group: GroupEstimates, resize: Resize) -> PanelGrid:
    """Over the likely estimates. Far from every part of a fixed prior, each is twice as long as the last."""
    low, high = group.low - LIKELY * group.se, group.high + LIKELY * group.se
    step = _PANEL * group.se
    if group.high - group.low <= _WIDEST * group.se:
        return PanelGrid.even(low, high, step).cut_at(group.turns)
    if group.arm.reduced.depends_on_data:
        fault = f"an arm's truths may span at most {_WIDEST:,} standard errors of the look"
        advice = "narrow the truths, the design priors or the range of the worst case"
        raise refusal(resize.at, f"with 'resize' and a prior that depends on the data, {fault}; {advice}")
    prior = group.arm.prior
    centres = np.ravel(prior.density.hints.centres) if prior else np.zeros(1)
    centres = step * np.round(np.clip(centres, low, high) / step)
    reach = _WIDEST / 2 * group.se
    distances = np.append(np.arange(0, reach, step), reach * 2 ** np.arange(np.log2((high - low) / reach)))
    edges = np.append(centres[:, None] - distances, centres[:, None] + distances)
    return PanelGrid(np.array([low]), np.array([high])).cut_at(step * np.round(edges / step))


def _size_curve(space: EstimateSpace, resize: Resize, symbol: sp.Symbol) -> _SizeCurve:
    arm, _ = resize.sizes[symbol]
    group = space.groups[arm]
    known: dict[float, float] = {}

    def sizes(estimates: Array) -> Array:
        for estimate in set(estimates.tolist()) - known.keys():
            known[estimate] = effective_size(space.trial, resize, symbol, group.arm.posterior(_data(group, estimate)))
        return np.array([known[estimate] for estimate in estimates.tolist()])

    grid = _first_panels(group, resize)
    grid = grid.refined(sizes, _TOLERANCE * group.se * np.abs(sizes(grid.nodes)).max(), interpolating=True)
    return _SizeCurve(arm, grid, sizes(grid.nodes))


def _deciding_arm(resize: Resize, curves: dict[sp.Symbol, _SizeCurve]) -> int:
    """The arm whose estimate moves a formula. One that nothing moves goes with the first."""
    arms = {curves[symbol].arm for symbol in resize.sizes if not curves[symbol].is_constant}
    if len(arms) > 1:
        message = "under a normal likelihood, a final size may vary with the estimate of one arm only"
        raise refusal(resize.at, f"{message}; use one arm's effective sample size in each formula")
    return arms.pop() if arms else 0


def _amounts(
    space: EstimateSpace, arm: int, resize: Resize, curves: dict[sp.Symbol, _SizeCurve], estimates: Array
) -> Array:
    """One formula's final size, after each of these estimates of the arm that decides it."""

    def outcome(index: int) -> str:
        return data_in_words(space.trial, {arm: _data(space.groups[arm], estimates[index])})

    sizes = {symbol: curves[symbol](estimates) for symbol in resize.sizes}
    return np.broadcast_to(resized_amounts(space.trial, space.look, resize, sizes, outcome), len(estimates))


def _steps(resize: Resize, amounts: OfEstimates, samples: Array, shortest: float) -> Array:
    """Every estimate at which a final size changes, by halving each gap between samples whose sizes differ."""
    low, high = samples[:-1], samples[1:]
    found = [np.zeros(0)]
    while len(low):
        at_low, at_high = amounts(low), amounts(high)
        check_count_of_sizes(resize, len(np.union1d(at_low, at_high)))
        differ = at_low != at_high
        low, high = low[differ], high[differ]
        middle = (low + high) / 2
        is_found = (high - low <= shortest) | (middle == low) | (middle == high)
        found.append(middle[is_found])
        low, middle, high = low[~is_found], middle[~is_found], high[~is_found]
        low, high = np.append(low, middle), np.append(middle, high)
    return np.concatenate(found)


def _along_arm(
    space: EstimateSpace, arm: int, resizes: list[Resize], curves: dict[sp.Symbol, _SizeCurve]
) -> dict[tuple[tuple[int, float], ...], Stretches]:
    """For each way in which this arm's estimate sets some arms' final sizes, the stretches in which it does."""
    group = space.groups[arm]
    reach = LIKELY * group.se
    ends = np.array([group.low - reach, group.high + reach])
    moving = [curve for curve in curves.values() if curve.arm == arm and not curve.is_constant]
    samples = np.unique(np.concatenate([ends, *(curve.samples() for curve in moving)]))
    formulas = [partial(_amounts, space, arm, resize, curves) for resize in resizes]
    shortest = _SHORTEST_GAP * group.se
    changes = [_steps(resize, amounts, samples, shortest) for resize, amounts in zip(resizes, formulas, strict=True)]
    edges = np.unique(np.concatenate([ends, *changes]))
    by_formula = [amounts((edges[:-1] + edges[1:]) / 2) for amounts in formulas]
    edges[[0, -1]] = -np.inf, np.inf
    stretches = defaultdict(list)
    for index in range(len(edges) - 1):
        key = tuple((resize.arm, float(amounts[index])) for resize, amounts in zip(resizes, by_formula, strict=True))
        stretches[key].append(edges[index : index + 2])
    return {key: np.array(found) for key, found in stretches.items()}


def final_sizes(space: EstimateSpace) -> dict[tuple[float, ...], tuple[Stretches, ...]]:
    """Each arm's final amount, for every way in which they can fall, with each arm's estimates that give it."""
    resizes = resizes_of(space.trial)
    curves: dict[sp.Symbol, _SizeCurve] = {}
    for resize in resizes:
        for symbol in resize.sizes.keys() - curves.keys():
            curves[symbol] = _size_curve(space, resize, symbol)
    by_arm = [
        _along_arm(space, arm, [resize for resize in resizes if _deciding_arm(resize, curves) == arm], curves)
        for arm in range(len(space.groups))
    ]
    sizes = {}
    for choice in product(*(ways.items() for ways in by_arm)):
        amounts = amounts_of(space.trial, final_look(space.trial).sizes)
        for key, _ in choice:
            for arm, amount in key:
                amounts[arm] = amount
        sizes[tuple(amounts)] = tuple(stretches for _, stretches in choice)
    return sizes
