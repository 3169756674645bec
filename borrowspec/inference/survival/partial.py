"""Cox's partial likelihood of the log hazard ratio, without covariates."""

from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.survival.risk import RiskSets
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs, in_chunks

_TERMS_AT_ONCE = 50_000
_FACTORS = 25
"""So many share one logarithm. Each is at least an arm's share of a risk set, so their product cannot underflow."""
_ADDED = 0.25
"""Added to each side of the rough estimate, so that it is finite even if an arm has no event."""


class PartialLikelihood(LogLikelihood):
    """Each event contributes its patient's hazard over the total hazard of its risk set.

    Only the events at which both arms are at risk say anything about the hazard ratio.
    """

    has_predictive = False

    def __init__(self, risk_sets: RiskSets, size: int) -> None:
        self.size = size
        total = risk_sets.treatment + risk_sets.control
        self._compares = (risk_sets.treatment > 0) & (risk_sets.control > 0)
        self._is_treated = risk_sets.is_treated & self._compares
        self._shares = np.where(self._compares, risk_sets.treatment / np.where(total > 0, total, 1), 0)
        """Of the treatment arm in each risk set."""
        self._of_arms = np.stack([self._shares, self._compares - self._shares])
        self._at_no_effect = -np.log(np.where(total > 0, total, 1)).sum(1)
        self._treatment_events = self._is_treated.sum(1)
        self._control_events = self._compares.sum(1) - self._treatment_events
        self.light = self.is_two_sided

    @property
    def is_empty(self) -> bool:
        return not self._compares.any()

    @property
    def two_sided_rows(self) -> Array:
        return np.broadcast_to((self._treatment_events > 0) & (self._control_events > 0), self.size)

    @property
    def why_one_sided(self) -> str:
        return "data in which an arm has no event while the other is at risk"

    @cached_property
    def focus(self) -> NodeHints:
        """Mantel and Haenszel's estimate, and the information there."""
        for_treatment = (self._is_treated * (1 - self._shares)).sum(1)
        for_control = (~self._is_treated * self._shares).sum(1)
        centre = np.log((for_treatment + _ADDED) / (for_control + _ADDED))
        chances = self._shares / (self._shares + (1 - self._shares) * np.exp(-centre)[:, None])
        return NodeHints.one(centre, ((chances * (1 - chances)).sum(1) + _ADDED) ** -0.5, self.size)

    def _of_points(self, rows: Array, effect: Array) -> Logs:
        """For flat arrays. Each hazard is taken relative to the higher of the two, so that nothing overflows."""
        is_harmful = effect > 0
        hazards = self._of_arms[is_harmful.astype(np.intp), rows % len(self._shares)]
        hazards *= np.expm1(-np.abs(effect))[:, None]
        hazards += 1
        totals = np.log(np.multiply.reduceat(hazards, np.arange(0, hazards.shape[1], _FACTORS), 1)).sum(1)
        lower_events = np.where(is_harmful, pick(self._control_events, rows), pick(self._treatment_events, rows))
        return Logs(pick(self._at_no_effect, rows) - np.abs(effect) * lower_events - totals)

    def summed(self, rows: Array, z: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, np.shape(z))
        rows, z = flat(rows, shape), flat(z, shape)
        step = 1 + _TERMS_AT_ONCE // (1 + self._shares.shape[1])
        return in_chunks(lambda part: self._of_points(rows[part], z[part]), len(z), step).reshape(shape)

    @cached_property
    def _interpolated(self) -> Interpolant:
        return Interpolant(self.summed, self.focus.centre, 3 * self.focus.width)

    def log(self, rows: Array, z: Array) -> Logs:
        return self._interpolated(rows if len(self._shares) > 1 else np.zeros_like(rows), z)
