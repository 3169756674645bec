"""The mean of a statistic of the posterior over two arms' estimates, by the trapezoidal rule on a shared lattice."""

import numpy as np

from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.design.space import OutcomePosteriors
from borrowspec.design.truths import Truths
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic
from borrowspec.progress import steps

_REACH = 7
"""In standard errors around each truth."""
_NEGLIGIBLE = 1e-12
"""The probability of a square of one standard error, below which its points are left out."""
_TOLERANCE = 1e-7
"""By how much, relative to the statistic's mean size, a finer lattice may change the result."""
_AT_ONCE, _MOST_POINTS = 2000, 2_000_000
NOT_CONVERGED = "a metric that averages the posterior, such as 'width', did not converge; leave it out of 'metrics'"


def _axis(group: GroupEstimates, truths: Array, per_se: int) -> tuple[Array, Array]:
    """The multiples of a step that lie near any truth, and their weights as (truths, estimates)."""
    step = group.se / per_se
    estimates = step * np.unique(np.round(truths / step)[:, None] + np.arange(-_REACH * per_se, _REACH * per_se + 1))
    distribution = group.under(truths)
    return estimates, step * np.exp(distribution.log_density(distribution.rows[:, None], estimates[None]).value)


class EstimateLattice:
    """The statistic's values at pairs of estimates. They serve every truth, and every finer lattice."""

    def __init__(self, trial: Trial, treatment: GroupEstimates, control: GroupEstimates, statistic: Statistic) -> None:
        self.trial = trial
        self.treatment = treatment
        self.control = control
        self.statistic = statistic
        self._known: dict[tuple[float, float], float] = {}

    def _posteriors(self, treatments: Array, controls: Array) -> OutcomePosteriors:
        (first, rows), (second, columns) = (np.unique(each, return_inverse=True) for each in (treatments, controls))
        arms = [self.treatment.posterior(first), self.control.posterior(second)]
        return OutcomePosteriors(self.trial.combined(arms, (rows, columns)), len(rows))

    def values(self, treatments: Array, controls: Array) -> list[float]:
        """The statistic at each of these pairs."""
        pairs = list(zip(treatments.tolist(), controls.tolist(), strict=True))
        new = [pair for pair in pairs if pair not in self._known]
        for start in steps("Intervals", range(0, len(new), _AT_ONCE)):
            batch = new[start : start + _AT_ONCE]
            values = self.statistic(self._posteriors(*np.array(batch).T))
            self._known.update(zip(batch, values.tolist(), strict=True))
        return [self._known[pair] for pair in pairs]

    def _sums(self, truths: Truths, per_se: list[int]) -> tuple[Array, Array]:
        """The mean of the statistic and of its absolute value, with so many points per standard error in each arm."""
        treatments, treatment_weights = _axis(self.treatment, truths.groups[0], per_se[0])
        controls, control_weights = _axis(self.control, truths.groups[1], per_se[1])
        rows, columns = np.nonzero(treatment_weights.T @ control_weights > _NEGLIGIBLE / np.prod(per_se))
        values = np.zeros((len(treatments), len(controls)))
        values[rows, columns] = self.values(treatments[rows], controls[columns])
        mean, size = ((treatment_weights @ np.stack([values, np.abs(values)])) * control_weights).sum(-1)
        return mean, size

    def mean(self, truths: Truths) -> Array:
        """Under each truth. The lattice is refined along one arm and then the other, until the result settles."""
        if self.treatment.turns_sharply() or self.control.turns_sharply():
            raise AccuracyError(NOT_CONVERGED)
        per_se = [1, 1]
        result, _ = self._sums(truths, per_se)
        for arm in (1, 0):
            while True:
                doubled = per_se.copy()
                doubled[arm] *= 2
                finer, size = self._sums(truths, doubled)
                if not np.isfinite(finer).all():
                    return np.full(len(truths), np.nan)
                if np.all(np.abs(finer - result) <= _TOLERANCE * size):
                    break
                if len(self._known) > _MOST_POINTS:
                    raise AccuracyError(NOT_CONVERGED)
                result, per_se = finer, doubled
        return result
