"""The final sizes that `resize` gives after each outcome of the last look, by the audit's own effective sizes."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.design.outcomes import EstimateAxis
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.curves import PiecewiseCurve
from borrowspec.audit.direct.model.looks import DirectLook, amounts_in, fraction_at, planned_sizes
from borrowspec.audit.direct.results.numbers import Nullable
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.expressions.symbols import LOOK_FRACTION

_NO_SIZE = "the audit has no effective sample size to resize by, after some outcome"
_ROUND_DECIMALS, _ROUND_SHARE = 2, 1e-7
"""A size within this share of its scale from a number with so few decimals is that number, as `ceil` needs it."""
_KEPT_DECIMALS = 9
"""Of an interpolated size, so that one which is constant stays so."""
_BLOCK, _PROBES, _HALVINGS = 8, 513, 30
"""Steps are sought in blocks of so many standard errors, from so many probes, between which gaps are halved."""


class DirectResizing:
    """The formulas of the last look, at its outcomes. Amounts are patients or exposure."""

    def __init__(self, look: DirectLook, design: DirectDesign) -> None:
        self._trial = trial = design.trial
        self._design = design
        self._resizes = trial.analysis.looks[-1].resize
        self._constants = {**trial.constants, LOOK_FRACTION: np.float64(fraction_at(trial, look.sizes))}
        self._amounts_so_far = amounts_in(trial, look.sizes)
        self.arms = {resize.arm for resize in self._resizes}
        """The positions of those that are resized."""
        self._size_after = cache(self._effective_size)
        self._curve = cache(self._size_curve)
        self._steps = cache(self._steps_in_block)

    def _effective_size(self, arm: int, method: str, outcome: float) -> float:
        size = sizes(self._trial.arms[arm], self._design.analyses.fit(arm, (outcome,)))[method]
        try:
            while callable(size) or isinstance(size, Nullable):
                size = size.part if isinstance(size, Nullable) else size()
        except Absent:
            size = None
        if size is None or not np.isfinite(size.value):
            raise Unchecked(_NO_SIZE)
        rounded = round(float(size.value), _ROUND_DECIMALS)
        return rounded if abs(size.value - rounded) < _ROUND_SHARE * size.unit else float(size.value)

    def _size_curve(self, arm: int, method: str) -> PiecewiseCurve:
        effort = self._trial.effort
        tolerance = effort(1e-5, 1e-6) * self._amounts_so_far[arm]
        if method != "moment":
            # The other methods rest on differences, and have fewer digits.
            tolerance *= 10
        return PiecewiseCurve(partial(self._size_after, arm, method), self._design.axes[arm].unit, tolerance, effort)

    def _sizes_one_by_one(self, arm: int, method: str, outcomes: Array) -> Array:
        return np.array([self._size_after(arm, method, outcome) for outcome in outcomes.tolist()])

    def _effective_sizes(self, arm: int, method: str, outcomes: Array) -> Array:
        if isinstance(self._design.axes[arm], EstimateAxis):
            return np.round(self._curve(arm, method)(outcomes), _KEPT_DECIMALS)
        return self._sizes_one_by_one(arm, method, outcomes)

    def amounts(self, outcomes: Sequence[Array]) -> Array:
        """The final amounts at every combination of each arm's outcomes, with one more axis at the end for the arms."""
        return self._amounts_by(self._effective_sizes, outcomes)

    def amounts_after(self, outcomes: Sequence[float]) -> Array:
        """Each arm's final amount after one set of data, whose effective sizes are not interpolated."""
        return self._amounts_by(self._sizes_one_by_one, [np.array([outcome]) for outcome in outcomes]).ravel()

    def _amounts_by(self, effective_sizes: Callable[[int, str, Array], Array], outcomes: Sequence[Array]) -> Array:
        shape = [len(of_arm) for of_arm in outcomes]
        amounts = np.broadcast_to(amounts_in(self._trial, planned_sizes(self._trial)), (*shape, len(shape))).copy()
        for resize in self._resizes:
            values = dict(self._constants)
            for symbol, (arm, method) in resize.sizes.items():
                along_arm = [-1 if position == arm else 1 for position in range(len(shape))]
                values[symbol] = effective_sizes(arm, method, outcomes[arm]).reshape(along_arm)
            amounts[..., resize.arm] = np.round(value_of(resize.formula, values), _KEPT_DECIMALS)
        return amounts

    def sizes_for(self, amounts: Sequence[float]) -> list[Values]:
        """Each arm's sizes by their symbols, when it has its amount."""
        final = planned_sizes(self._trial)
        for position in self.arms:
            sampling = self._trial.analysis.arms[position].sampling
            amount = sampling.likelihood.inputs.amount.symbol
            values = {**self._trial.constants, amount: np.float64(amounts[position])}
            formulas = sampling.likelihood.inputs.sizes_at(amount, sampling.sd)
            final[position] = {symbol: value_of(formula, values) for symbol, formula in formulas.items()}
        return final

    def _changes_between(self, arm: int, estimates: Array) -> Array:
        """For each gap between an arm's rising estimates, whether the amounts differ at its two ends."""
        # No formula varies with the estimates of both arms, so any one of the other arm's will do.
        outcomes = [estimates if position == arm else np.zeros(1) for position in range(len(self._design.axes))]
        amounts = self.amounts(outcomes).reshape(len(estimates), -1)
        return np.diff(amounts, axis=0).any(1)

    def _steps_in_block(self, arm: int, block: int) -> Array:
        estimates = _BLOCK * self._design.axes[arm].unit * (block + np.linspace(0, 1, _PROBES))
        for _ in range(_HALVINGS):
            changes = self._changes_between(arm, estimates)
            middles = (estimates[:-1] + estimates[1:])[changes] / 2
            if not len(middles):
                break
            estimates = np.union1d(estimates, middles)
        return middles

    def steps(self, arm: int, low: float, high: float) -> Array:
        """The estimates of an arm between `low` and `high` at which some final amount changes, in rising order."""
        is_used = any(arm == used for resize in self._resizes for used, _ in resize.sizes.values())
        if not (is_used and isinstance(self._design.axes[arm], EstimateAxis)):
            return np.zeros(0)
        first, last = np.floor(np.array([low, high]) / (_BLOCK * self._design.axes[arm].unit)).astype(int).tolist()
        steps = np.concatenate([self._steps(arm, block) for block in range(first, last + 1)])
        return steps[(steps > low) & (steps < high)]
