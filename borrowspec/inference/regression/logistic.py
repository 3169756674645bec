"""The joint density of a logistic regression."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.special import ndtr

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import LOGIT, on_scale
from borrowspec.expressions.symbols import V, X
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.regression.joint import Averages, JointDensity
from borrowspec.spec.planned_arms import Patients

LOG_PATIENT = on_scale(sp.log(X), LOGIT)
"""The log probability of what happened to a patient, whose log odds of that is V."""

_CACHED = 40_000
"""So many values at a time stay in the processor's cache."""
_SHARES, _VARIANCES = np.array([0.2522, 0.5852, 0.1626]), np.array([[0.9079], [0.5778], [0.3640]]) ** -2
"""The logistic distribution as a mixture of normals, to 1e-4, whose averages over a normal have closed forms."""


class LogisticJoint(JointDensity):
    """`priors` are the intercept's, then each covariate's."""

    def __init__(self, patients: Patients, priors: Sequence[Density]) -> None:
        table = np.array([patients.outcomes, patients.treated, np.ones(len(patients.treated)), *patients.covariates])
        # Sorted and merged, so that the order of the rows changes no digit and equal patients cost as one.
        table, counts = np.unique(table.T, axis=0, return_counts=True)
        outcomes, treated, columns = table[:, 0], table[:, 1], table[:, 2:]
        self.counts = counts.astype(float)
        self.signs = 2 * outcomes - 1
        """1 for an event and -1 for none: what turns the log odds of an event into those of what happened."""
        super().__init__(columns, priors)
        self.has_intercept = isinstance(priors[0], Continuous)
        self.design = self.signs[:, None] * self.columns
        self._treated = self.signs * treated

    @property
    def cost(self) -> int:
        return len(self.counts)

    def design_at(self, centre: Array) -> Array:
        return np.asarray(self.signs[:, None] * super().design_at(centre))

    def averages(self, effect: float, centre: Array, design: Array, root: Array) -> Averages:
        spread = np.sqrt(_VARIANCES + ((design @ root) ** 2).sum(1))
        z = self.log_odds(effect, self.coefficients(centre)) / spread
        tail, height = ndtr(-z), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        terms, slopes, bends = _SHARES @ [spread * (z * tail - height), tail, height / spread] * self.counts
        return Averages(terms.sum(), slopes @ design, design.T * bends @ design)

    def log_odds(self, effect: float, coefficients: Array) -> Array:
        """The log odds of what happened to each patient."""
        return np.asarray(self.signs * self.offset + effect * self._treated + self.design @ coefficients)

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        """The columns' medians, and the design without them and with a column for them. A 0/1 column stays exact."""
        medians = np.sort(np.repeat(self.columns, self.counts.astype(int), 0), 0)[int(self.counts.sum()) // 2]
        return medians, np.vstack([(self.design - self.signs[:, None] * medians).T, self.signs]).astype(np.float32)

    def log_joint(self, effect: float, centre: Array, v: Array, others: Array | None = None) -> Array:
        """In single precision, which is four times as fast.

        That holds only changes from `centre`, of centred columns, and its rounding differs from node to node, so it
        shows in the error estimate.
        """
        medians, design = self._centred
        middle = self.coefficients(centre)
        changes = (self.coefficients(v) - middle[:, None]).T
        changes = np.clip(np.column_stack([changes, changes @ medians, np.ones(len(changes))]), -1e25, 1e25)
        design, counts = np.vstack([design, self.log_odds(effect, middle)]), self.counts
        if others is not None:
            # MacKay's approximation: uncertain log odds flatten each term.
            blur = np.sqrt(1 + np.pi / 8 * others)
            design, counts = design / blur, counts * blur
        changes, design, counts = (part.astype(np.float32) for part in (changes, design, counts))
        step = max(8, _CACHED // len(counts))
        sums = [
            evaluate(LOG_PATIENT, {V: changes[i : i + step] @ design}) @ counts for i in range(0, len(changes), step)
        ]
        return np.asarray(np.concatenate(sums) + self.log_priors(v).sum(0))

    @cached_property
    def separating(self) -> dict[int, Array]:
        directions = {}
        axes = np.eye(self.dimension)
        for j, column in enumerate(self.columns.T):
            with_intercept = j > 0 and self.has_intercept and all(self.priors[k].transform.is_whole for k in (0, j))
            for sign in (1, -1):
                low = (sign * column)[self.signs < 0].max(initial=-np.inf)
                high = (sign * column)[self.signs > 0].min(initial=np.inf)
                if low <= 0 <= high:
                    directions[j] = axes[j]
                elif low <= high and with_intercept and np.isfinite(low + high):
                    directions[j] = axes[j] - axes[0] * sign * (low + high) / 2
        return directions
