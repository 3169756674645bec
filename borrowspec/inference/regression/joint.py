"""A patient table's likelihood times the priors of the nuisance coefficients, at one treatment coefficient."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import LOGIT, on_scale
from borrowspec.expressions.symbols import V, X
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.spec.plan import Patients

LOG_PATIENT = on_scale(sp.log(X), LOGIT)
"""The log probability of what happened to a patient, whose log odds of that is V."""

ROW = np.zeros(1, np.intp)
_CACHED = 40_000
"""So many values at a time stay in the processor's cache."""


class JointDensity:
    """A logistic regression. `priors` are the intercept's, then each covariate's: each continuous, or a single value.

    The coefficients with a continuous prior are the axes of the integral, each in the variable v of its prior.
    """

    def __init__(self, patients: Patients, priors: Sequence[Density]) -> None:
        table = np.array([patients.outcomes, patients.treated, np.ones(len(patients.treated)), *patients.covariates])
        # Sorted and merged, so that the order of the rows changes no digit and equal patients cost as one.
        table, counts = np.unique(table.T, axis=0, return_counts=True)
        outcomes, treated, columns = table[:, 0], table[:, 1], table[:, 2:]
        self.counts = counts.astype(float)
        self.signs = 2 * outcomes - 1
        """1 for an event and -1 for none: what turns the log odds of an event into those of what happened."""
        free = np.array([isinstance(prior, Continuous) for prior in priors])
        fixed = np.array([prior.atoms[0][0, 0] for prior in priors if not isinstance(prior, Continuous)])
        self.priors = [prior for prior in priors if isinstance(prior, Continuous)]
        self.has_intercept = bool(free[0])
        self.columns = columns[:, free]
        self.design = self.signs[:, None] * self.columns
        self._treated = self.signs * treated
        self._offset = self.signs * (columns[:, ~free] @ fixed)
        self.dimension = len(self.priors)

    def coefficients(self, v: Array) -> Array:
        """The coefficients at v. Here and below, the first axis of `v` runs over the coefficients."""
        return np.reshape(
            [prior.transform.working(ROW, line) for prior, line in zip(self.priors, v, strict=True)], v.shape
        )

    def log_priors(self, v: Array) -> Array:
        return np.array(
            [prior.transformed_log_density(ROW, line).value for prior, line in zip(self.priors, v, strict=True)]
        )

    def log_odds(self, effect: float, coefficients: Array) -> Array:
        """The log odds of what happened to each patient."""
        return np.asarray(self._offset + effect * self._treated + self.design @ coefficients)

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        """The columns' medians, and the design without them and with a column for them. A 0/1 column stays exact."""
        medians = np.sort(np.repeat(self.columns, self.counts.astype(int), 0), 0)[int(self.counts.sum()) // 2]
        return medians, np.vstack([(self.design - self.signs[:, None] * medians).T, self.signs]).astype(np.float32)

    def log_joint(self, effect: float, centre: Array, v: Array, blur: Array | None = None) -> Array:
        """Likelihood times priors at each column of `v`. `blur` flattens each term, as uncertain log odds do.

        Single precision is four times as fast. It holds only changes from `centre`, of centred columns, and its
        rounding differs from node to node, so it shows in the error estimate.
        """
        medians, design = self._centred
        middle = self.coefficients(centre)
        changes = (self.coefficients(v) - middle[:, None]).T
        changes = np.clip(np.column_stack([changes, changes @ medians, np.ones(len(changes))]), -1e25, 1e25)
        design, counts = np.vstack([design, self.log_odds(effect, middle)]), self.counts
        if blur is not None:
            design, counts = design / blur, counts * blur
        changes, design, counts = (part.astype(np.float32) for part in (changes, design, counts))
        step = max(8, _CACHED // len(counts))
        sums = [
            evaluate(LOG_PATIENT, {V: changes[i : i + step] @ design}) @ counts for i in range(0, len(changes), step)
        ]
        return np.asarray(np.concatenate(sums) + self.log_priors(v).sum(0))

    @cached_property
    def separating(self) -> dict[int, Array]:
        """For each coefficient that the data bound on one side only, the direction in which it is free to grow."""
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
