"""The likelihood of the log hazard ratio under a piecewise constant baseline, without covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array, log_add, log_total
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood, MarginalLikelihood
from borrowspec.inference.survival.hazards import IntegratedHazard, hazard_focus, log_hazard_likelihood
from borrowspec.inference.survival.risk import time_in_intervals
from borrowspec.quadrature.hermite import centred
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs

_STARTS = np.linspace(0, 1, 7)
"""Where the highest peak is looked for, between the least and the greatest effect that the baseline's parts suggest."""


@dataclass(frozen=True, eq=False)
class IntervalTotals:
    """The data of both arms, as arrays (intervals, rows)."""

    treatment_events: Array
    treatment_exposure: Array
    control_events: Array
    control_exposure: Array

    @property
    def events(self) -> Array:
        return np.asarray(self.treatment_events + self.control_events)

    @cached_property
    def log_exposures(self) -> tuple[Array, Array]:
        """Of the treatment arm, and of the control."""
        return np.log(self.treatment_exposure), np.log(self.control_exposure)

    def log_exposure(self, interval: int, rows: Array, effect: Array) -> Array:
        """That of both arms in one interval, with the treatment's multiplied by the hazard ratio."""
        total = self.control_exposure[interval, rows] + self.treatment_exposure[interval, rows] * np.exp(effect)
        if np.all((total > 1e-300) & (total < 1e300)):
            return np.asarray(np.log(total))
        treatment, control = (logs[interval, rows] for logs in self.log_exposures)
        return log_add(control, treatment + effect)


def has_hazard_posteriors(arm: ReducedArm) -> bool:
    """Whether the intervals' hazards get posteriors. Each is an integral more, over all else that is unknown."""
    return not arm.covariates and len(arm.shared) <= 1


def _rough_hazards(hazard: IntegratedHazard, control: NodeHints) -> tuple[Array, Array]:
    """Centres and widths (cases, rows) of an interval's log hazard, under each case of its prior and the controls."""
    each = []
    for density in hazard.densities:
        hints = density.hints.sized(len(control))
        is_placed = np.isfinite(hints.centre) & np.isfinite(hints.width)
        prior = NodeHints.one(np.where(is_placed, hints.centre, 0), np.where(is_placed, hints.width, 1e3), len(control))
        each.append(prior * control)
    return np.array([hints.centre for hints in each]), np.array([hints.width for hints in each])


class PiecewiseLikelihood(LogLikelihood):
    """Given the effect, the intervals are independent, so it is a product with one integral for each.

    `priors` are those of the intervals' hazards. Each is a batch of one, or has a row for each row of the data.
    """

    def __init__(self, priors: Sequence[ArmPrior], totals: IntervalTotals) -> None:
        self.totals, self.size = totals, totals.events.shape[1]
        self.priors = priors
        self.hazards = [IntegratedHazard(prior, events) for prior, events in zip(priors, totals.events, strict=True)]
        self.has_predictive = not any(prior.is_improper for prior in priors)
        self.concave = all(hazard.is_log_concave for hazard in self.hazards)
        self._events = totals.treatment_events.sum(0)
        self._has_shared_events = ((totals.control_events * totals.treatment_exposure).sum(0) > 0) & (
            (totals.treatment_events * totals.control_exposure).sum(0) > 0
        )
        """Whether each arm has an event in an interval in which the other is at risk. Then it falls on both sides."""
        self.light = bool(self._has_shared_events.all())

    @property
    def is_empty(self) -> bool:
        return not (self.totals.treatment_exposure.any() or self.totals.control_exposure.any())

    @property
    def two_sided_rows(self) -> Array:
        """Under a proper baseline, the treatment arm alone decides."""
        return np.asarray(self._events > 0 if self.has_predictive else self._has_shared_events)

    @property
    def why_one_sided(self) -> str:
        if self.has_predictive:
            return "data whose treatment arm has no event"
        return "data in which an arm has no event while the other is at risk"

    def _product(self, rows: Array, effect: Array) -> Logs:
        logs = Logs(self._events[rows] * effect)
        for interval, hazard in enumerate(self.hazards):
            logs += hazard.log(rows, self.totals.log_exposure(interval, rows, effect))
        return logs

    @cached_property
    def _interpolated(self) -> Interpolant:
        return Interpolant(self._product, self.focus.centre, 3 * self.focus.width)

    def log(self, rows: Array, z: Array) -> Logs:
        if self.size == 1:
            return self._interpolated(np.zeros_like(rows), z)
        # One set of data is asked about again for each interval's posterior, and a batch of trials is not.
        is_one_set = any(prior.size > 1 for prior in self.priors)
        return self._interpolated(rows, z) if is_one_set else self._product(rows, z)

    @cached_property
    def _rough_effects(self) -> tuple[Array, Array, Array]:
        """The least and the greatest effect that any cases of the baseline suggest, and the width of such a peak."""
        log_treatment, log_control = self.totals.log_exposures
        lowest, highest, widths = np.empty((3, *log_control.shape))
        for k, hazard in enumerate(self.hazards):
            centres, spreads = _rough_hazards(hazard, hazard_focus(self.totals.control_events[k], log_control[k]))
            lowest[k], highest[k], widths[k] = centres.min(0), centres.max(0), spreads.max(0)
        # The events that the treatment arm would have without an effect.
        fewest, most = (log_total((log_hazards + log_treatment).T) for log_hazards in (lowest, highest))
        shares = np.nan_to_num(np.exp(highest + log_treatment - most))
        width = np.sqrt(1 / (self._events + 0.5) + ((shares * widths) ** 2).sum(0))
        least, greatest = (np.nan_to_num(np.log(self._events + 0.5) - logs, posinf=0) for logs in (most, fewest))
        return least, greatest, width

    @property
    def moving_peak(self) -> NodeHints:
        """Rougher than `focus`, but it moves smoothly with any hyperparameter of the baseline."""
        least, greatest, width = self._rough_effects
        return NodeHints.one((least + greatest) / 2, width, self.size)

    @cached_property
    def focus(self) -> NodeHints:
        """The highest peak. Mixtures in the baseline can give others, which lie between the two further hints."""
        least, greatest, width = self._rough_effects
        rows = np.arange(self.size)
        centre = least
        if np.any(greatest > least):
            starts = least[:, None] + (greatest - least)[:, None] * _STARTS
            centre = starts[rows, self._product(rows[:, None], starts).value.argmax(1)]
        peak = centred(self._product, rows, NodeHints.one(centre, width, self.size))
        centre, peak_width = np.where(self._has_shared_events, peak, (centre, width))
        focus = NodeHints.one(centre, peak_width, self.size)
        ends = np.stack([least, greatest], 1)
        is_far = np.abs(ends - focus.centres) > 3 * focus.widths
        if not is_far.any():
            return focus
        return focus + NodeHints(np.where(is_far, ends, np.nan), np.stack([width, width], 1))

    def survival(self, times: Array, cuts: Array, is_treated: bool, posterior: Density) -> Array:
        """For one set of data: the posterior mean of an arm's chance of no event up to each time."""
        log_times = np.log(time_in_intervals(times, cuts)).T

        def given_effect(index: Array, effect: Array) -> Logs:
            logs, row = Logs(np.zeros(effect.shape)), np.zeros_like(index)
            for interval, hazard in enumerate(self.hazards):
                # One more patient, who has no event, adds to the exposure.
                before = self.totals.log_exposure(interval, row, effect)
                after = np.logaddexp(before, log_times[interval, index] + (effect if is_treated else 0))
                logs += hazard.log(row, after) + -hazard.log(row, before)
            return logs

        return np.exp(posterior.expect_at(np.zeros(len(times), np.intp), given_effect).checked("a survival curve"))


class HazardLikelihood(MarginalLikelihood):
    """That of one interval's hazard, with the rest of the model integrated out, up to a constant.

    `posterior` is the effect's. Dividing it by the interval's own factor leaves what all the rest says of the effect.
    """

    has_predictive = False

    def __init__(self, whole: PiecewiseLikelihood, interval: int, posterior: Density) -> None:
        self.totals, self.hazard = whole.totals, whole.hazards[interval]
        self.interval, self.posterior = interval, posterior
        self.light = bool(np.all(self.totals.control_exposure[interval] > 0))
        self.is_empty = not (self.totals.control_exposure[interval] + self.totals.treatment_exposure[interval]).any()
        log_exposure = self.totals.log_exposure(interval, np.arange(whole.size), posterior.hints.centre)
        typical = hazard_focus(self.hazard.events, log_exposure)
        width = np.hypot(np.nan_to_num(typical.width, posinf=1), np.minimum(posterior.hints.width, 1) / 2)
        super().__init__(self._averaged, NodeHints.one(typical.centre, width, whole.size), concave=False)

    @property
    def two_sided_rows(self) -> Array:
        return np.asarray(self.hazard.events > 0)

    def _averaged(self, rows: Array, log_hazard: Array) -> Logs:
        def given_effect(index: Array, effect: Array) -> Logs:
            log_exposure = self.totals.log_exposure(self.interval, rows[index], effect)
            likelihood = log_hazard_likelihood(self.hazard.events[rows[index]], log_exposure, log_hazard[index])
            result: Logs = -self.hazard.log(rows[index], log_exposure) + likelihood
            return result

        log_treatment = self.totals.log_exposures[0][self.interval, rows]
        focus = hazard_focus(self.totals.treatment_events[self.interval, rows], log_treatment + log_hazard)
        return self.posterior.expect_at(rows, given_effect, focus)
