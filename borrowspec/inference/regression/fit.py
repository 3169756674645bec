"""The normal distribution nearest to the nuisance coefficients' posterior. It only places nodes.

It maximises the variational bound. Unlike the curvature at the mode, that sees how far a coefficient can run under
separation, and it needs no derivative of a prior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.regression.joint import Averages, JointDensity

_Z = np.linspace(-5, 5, 61)
_W = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
"""Nodes and weights for an average over the standard normal."""


@dataclass(frozen=True)
class NormalFit:
    """A normal distribution of the coefficients' variables v, at one value of the treatment's `effect`."""

    joint: JointDensity
    effect: float
    centre: Array
    precision: Array

    @cached_property
    def root(self) -> Array:
        """A square root of the covariance."""
        return np.linalg.inv(np.linalg.cholesky(self.precision)).T

    @cached_property
    def sd(self) -> Array:
        return np.asarray(np.linalg.norm(self.root, axis=1))

    @cached_property
    def design(self) -> Array:
        return self.joint.design_at(self.centre)

    @cached_property
    def _patients(self) -> Averages:
        return self.joint.averages(self.effect, self.centre, self.design, self.root)

    @cached_property
    def _priors(self) -> Array:
        """Each coefficient's log prior at the points _Z of its own marginal."""
        return self.joint.log_priors(self.centre[:, None] + self.sd[:, None] * _Z).reshape(-1, len(_Z))

    @cached_property
    def bound(self) -> float:
        """The variational lower bound on the log integral, up to a constant."""
        try:
            return float(self._patients.value + (self._priors @ _W).sum() + np.log(np.diag(self.root)).sum())
        except np.linalg.LinAlgError:
            return -np.inf

    def improved(self) -> "NormalFit":
        """After a natural-gradient step, which at full length is Newton's. Itself if no step helps."""
        # Stein's identities give a prior's derivatives from its values, even where it has a corner.
        priors = self._priors - (self._priors @ _W)[:, None]
        gradient = self._patients.gradient + priors @ (_W * _Z) / self.sd
        target = self._patients.curvature + np.diag(priors @ (_W * (1 - _Z**2)) / self.sd**2)
        best = self
        for length in 0.5 ** np.arange(30):
            precision = self.precision + length * (target - self.precision)
            step = np.linalg.lstsq(precision, gradient, 0)[0] if np.isfinite(precision).all() else gradient
            trial = NormalFit(self.joint, self.effect, self.centre + length * step, precision)
            if trial.bound > best.bound:
                best = trial
            elif best is not self or abs(trial.bound - self.bound) < 1e-6:
                break
        return best

    def converged(self, rounds: int = 60) -> "NormalFit":
        """The fit after improving it until the bound stops rising."""
        fit = self
        for _ in range(rounds):
            before, fit = fit.bound, fit.improved()
            if not fit.bound - before > 1e-5:
                break
        return fit


def first_fit(joint: JointDensity) -> NormalFit:
    """A starting point with no effects, as far as the priors allow that."""
    hints = [prior.transformed_hints for prior in joint.priors]
    is_unbounded = [prior.transform.is_whole for prior in joint.priors]
    centre = np.where(is_unbounded, 0.0, [hint.centre[0] for hint in hints])
    widths = np.minimum([hint.width[0] for hint in hints], 0.1 / np.abs(joint.columns).max(0))
    return NormalFit(joint, 0.0, centre, np.diag(widths**-2))
