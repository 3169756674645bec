"""The truths at which the parameter has its null value, and how far apart their outcomes are."""

from collections.abc import Iterator, Sequence

import numpy as np

from borrowspec.design.truths import TruthRange, Truths, common_scale, group_scale, treatment_at, trial_groups
from borrowspec.errors import in_full, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_natural, to_working

PANEL_LENGTH = 4.0
"""In standard errors of all groups together: how far the expected outcomes move across one panel, at most."""
MOST_PANELS = 1000
_FIRST_STEPS = 16
_LONGEST_STEP = 0.25
"""In the same unit: the steps along which the distance between two truths is added up."""
_MOST_STEPS = 100_000


class NullTruths:
    """One truth for each true value of the control. The ends of a ratio, such as a control of 0, are limits."""

    def __init__(self, trial: Trial, sizes: Sequence[Values] | None = None) -> None:
        """`sizes` are the largest that each arm can reach, if those are not the planned ones."""
        assert trial.analysis.parameter.null_value is not None
        self.trial = trial
        self.sizes = sizes or [arm.planned for arm in trial.arms]
        self.value = trial.value(trial.analysis.parameter.null_value)
        scale = group_scale(trial)
        self._group_range = np.array([float(scale.lower), float(scale.upper)])

    def at(self, controls: Array) -> Truths:
        """For controls within the `bounds`."""
        values = np.full(len(controls), self.value)
        treatments = np.clip(treatment_at(self.trial, values, controls), *self._group_range)
        return Truths(values, (treatments, controls))

    @property
    def bounds(self) -> TruthRange:
        """The least and the greatest control that leave the treatment a possible truth."""
        common = common_scale(self.trial)
        margin = to_working(self.trial.scale, np.float64(self.value))
        low, high = to_natural(common, to_working(common, self._group_range) - margin)
        return float(max(low, self._group_range[0])), float(min(high, self._group_range[1]))

    def outcome_moments(self, controls: Array) -> Iterator[tuple[Array, Array]]:
        """For each group, the control last: the mean and the variance of its outcome under each truth."""
        for (arm, group), truths in zip(trial_groups(self.trial), self.at(controls).groups, strict=True):
            values = {**group.data_in(self.sizes[arm]), X: truths}
            outcomes = group.likelihood.outcomes
            mean, variance, _ = np.broadcast_arrays(
                evaluate(outcomes.mean, values), evaluate(outcomes.variance, values), truths
            )
            yield mean, variance

    def _distances(self, controls: Array) -> Array:
        """Between each two neighbouring truths, in standard errors of all groups together."""
        # A count moves by whole numbers, so its distribution changes slowly even where its variance vanishes.
        least_variance = 0 if self.trial.arms[0].sampling.group_likelihood.is_normal else 1
        squares = np.zeros(len(controls) - 1)
        for mean, variance in self.outcome_moments(controls):
            squares += np.diff(mean) ** 2 / (np.minimum(variance[:-1], variance[1:]) + least_variance)
        return np.sqrt(squares)

    def distances_along(self, low: float, high: float) -> tuple[Array, Array]:
        """Controls from `low` to `high`, and how far the outcomes have moved by each. It errs on the long side."""
        controls = np.linspace(low, high, _FIRST_STEPS + 1)
        while True:
            distances = self._distances(controls)
            is_long = distances > _LONGEST_STEP
            if not is_long.any() or len(controls) > _MOST_STEPS:
                return controls, np.append(0, np.cumsum(distances))
            controls = np.union1d(controls, (controls[:-1][is_long] + controls[1:][is_long]) / 2)

    def panel_edges(self, low: float, high: float) -> Array:
        """From `low` to `high`, with the outcomes moving equally far across each panel. Too many are refused."""
        controls, distances = self.distances_along(low, high)
        if not distances[-1] <= MOST_PANELS * PANEL_LENGTH:
            assert self.trial.analysis.design is not None
            most = f"{MOST_PANELS * PANEL_LENGTH:,.0f}"
            fault = f"the controls {in_full(low)} and {in_full(high)} lie more than {most} standard errors apart"
            raise refusal(self.trial.analysis.design.at, f"{fault}; give 'worst_case' a narrower range")
        inner = np.linspace(0, distances[-1], int(distances[-1] / PANEL_LENGTH) + 2)[1:-1]
        return np.concatenate([[low], np.interp(inner, distances, controls), [high]])
