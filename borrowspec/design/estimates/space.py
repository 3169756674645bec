"""The outcomes of a look whose arms give normal estimates.

Given the control's estimate, the first arm's estimates that meet a criterion are intervals, whose probability has a
closed form. Only the control's estimate is integrated over.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from borrowspec.design.estimates.coverage import coverage_of_one_arm
from borrowspec.design.estimates.group import GroupEstimates, PosteriorCurves
from borrowspec.design.estimates.islands import islands
from borrowspec.design.estimates.lattice import EstimateLattice
from borrowspec.design.estimates.regions import NO_CONTROL, EstimateRegions, mass_within
from borrowspec.design.space import OutcomeSpace, combined_errors
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import Criterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.knots import as_corners
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.results.design import BoundaryRow, EstimateBoundary, OutcomeRange
from borrowspec.results.serialise import number

_NEGLIGIBLE = -32.0
"""The log of a control estimate's density, per standard error, below which no boundary is worked out."""
_BOUNDARY_ERROR, _TOLERANCE, _ACCURACY = 2e-10, 2e-9, 3e-8
"""Of the probability given a control estimate; what the integral over those aims for; and what it must reach."""
_LISTED_CONTROLS, _LISTED_REACH = 41, 3
"""The boundary is listed at so many control estimates, up to so many standard errors beyond the truths."""


def _listed(lower: Array, upper: Array) -> tuple[OutcomeRange, ...]:
    """One row's intervals, in order and without the unused ones."""
    intervals = sorted(zip(lower.tolist(), upper.tolist(), strict=True))
    return tuple((number(low), number(high)) for low, high in intervals if low < high)


class EstimateSpace(OutcomeSpace):
    """One arm, which is then the `treatment`, or two."""

    def __init__(self, trial: Trial, look: Look, ranges: Sequence[TruthRange]) -> None:
        super().__init__(trial, look)
        self.groups = list(map(GroupEstimates, trial.arms, look.sizes, ranges))
        self.treatment = self.groups[0]
        self.control = self.groups[1] if len(self.groups) > 1 else None
        self.regions = EstimateRegions(trial, self.treatment, self.control)

    def _over_control(self, criteria: Sequence[Criterion], treatment: Density, control: Density) -> Array:
        """The probability of meeting the criteria, for each row of the distributions of the two arms' estimates."""
        group = self.control
        assert group is not None

        def integrand(rows: Array, estimates: Array) -> Logs:
            logs = control.log_density(rows, estimates)
            given_control = np.zeros(estimates.shape)
            likely = logs.value + np.log(group.se) > _NEGLIGIBLE
            if likely.any():
                met = self.regions.met(criteria, estimates[likely])
                given_control[likely] = mass_within(treatment, np.broadcast_to(rows, estimates.shape)[likely], met)
            return Logs(logs.value, logs.error + _BOUNDARY_ERROR, given_control)

        hints = control.hints
        if not all(map(self.regions.is_monotone, criteria)):
            # All truths then start from the same panels, so they ask for the same scans.
            middle = (group.high + group.low) / 2
            hints = NodeHints.one(middle, (group.high - group.low) / 2 + 2 * group.se, control.size)
        hints = hints + group.corners + as_corners(islands(self.regions, group, criteria))
        total = integrate(integrand, hints, tolerance=_TOLERANCE).total
        # The log of the total mass is 0 unless the integral has lost some.
        Logs(np.zeros(1), total.error + np.abs(total.value)).checked("the probability of success", _ACCURACY)
        return np.asarray(np.clip(np.asarray(total.factor), 0, 1))

    def probability(self, criteria: Sequence[Criterion], truths: Truths) -> Array:
        treatment = self.treatment.under(truths.groups[0])
        if self.control is None:
            return mass_within(treatment, treatment.rows, self.regions.met(criteria, NO_CONTROL))
        return self._over_control(criteria, treatment, self.control.under(truths.groups[1]))

    def forecast(self, criteria: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        treatment = self.treatment.forecast(interim[0])
        if self.control is None:
            (lower,), (upper,) = self.regions.met(criteria, NO_CONTROL)
            return treatment.within(lower[lower < upper], upper[lower < upper])
        return float(self._over_control(criteria, treatment, self.control.forecast(interim[1]))[0])

    def boundary(self, criteria: Sequence[Criterion]) -> EstimateBoundary:
        controls = NO_CONTROL
        if self.control:
            reach = _LISTED_REACH * self.control.se
            controls = np.linspace(self.control.low - reach, self.control.high + reach, _LISTED_CONTROLS)
        intervals, (low, high) = self.regions.met_anywhere(criteria, controls)
        rows = list(map(_listed, *intervals))
        boundary = EstimateBoundary(
            outcome=datum_name(self.treatment.likelihood.outcome),
            complete=bool(np.isinf(high)),
            examined_from=number(low),
            examined_up_to=number(high),
        )
        if self.control is None:
            return replace(boundary, intervals=rows[0])
        return replace(boundary, by_control=tuple(map(BoundaryRow, controls.tolist(), rows)))

    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        errors = []
        for group, values in zip(self.groups, truths.groups, strict=True):
            bias = group.moment_around(values, group.mean_curve, values)
            mse = group.moment_around(values, group.mean_curve, values, power=2)
            errors.append((bias, mse))
        return combined_errors(errors)

    def coverage(self, level: float, truths: Truths) -> Array:
        if self.control is None:
            return coverage_of_one_arm(self.trial, self.treatment, level, truths.value)
        return super().coverage(level, truths)

    def mean_of(self, statistic: Statistic, truths: Truths) -> Array:
        if self.control:
            return EstimateLattice(self.trial, self.treatment, self.control, statistic).mean(truths)

        def after(estimates: Array) -> Array:
            return statistic(PosteriorCurves(self.treatment, estimates))

        return self.treatment.moment_around(np.zeros(len(truths)), after, truths.value)
