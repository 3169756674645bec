"""The outcomes of a look whose arms give normal estimates.

Given the control's estimate, the first arm's estimates that meet a criterion are intervals, whose probability has a
closed form. Only the control's estimate is integrated over.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from borrowspec.design.estimates.coverage import covering_estimates
from borrowspec.design.estimates.forecast import ForecastSweep
from borrowspec.design.estimates.group import LIKELY, GroupEstimates, PosteriorCurves
from borrowspec.design.estimates.islands import islands
from borrowspec.design.estimates.lattice import EstimateLattice
from borrowspec.design.estimates.regions import NO_CONTROL, EstimateRegions, mass_within
from borrowspec.design.space import OutcomeSpace, Outlook, combined_errors, likely_truths
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.expressions.arrays import Array, pick
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.densities.atoms import Atom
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
from borrowspec.search.intervals import Intervals

_NEGLIGIBLE = -32.0
"""The log of a control estimate's density, per standard error, below which no boundary is worked out."""
_BOUNDARY_ERROR, _TOLERANCE, _ACCURACY = 2e-10, 2e-9, 3e-8
"""Of the probability given a control estimate; what the integral over those aims for; and what it must reach."""
_LISTED_CONTROLS, _LISTED_REACH = 41, 3
"""The boundary is listed at so many control estimates, up to so many standard errors beyond the truths."""


def listed_intervals(lower: Array, upper: Array) -> list[tuple[OutcomeRange, ...]]:
    """Each row's intervals, in order and without the unused ones."""
    rows = map(zip, lower.tolist(), upper.tolist())
    return [tuple((number(low), number(high)) for low, high in sorted(row) if low < high) for row in rows]


class EstimateSpace(OutcomeSpace):
    """One arm, which is then the `treatment`, or two."""

    def __init__(self, trial: Trial, look: Look, ranges: Sequence[TruthRange], outlook: Outlook | None = None) -> None:
        super().__init__(trial, look, outlook)
        analyses = (len(trial.analysis.looks) + 1) * (len(trial.others) + 1)
        self.groups = list(map(partial(GroupEstimates, analyses=analyses), trial.arms, look.sizes, ranges))
        self.treatment = self.groups[0]
        self.control = self.groups[1] if len(self.groups) > 1 else None
        self.regions = EstimateRegions(trial, self.treatment, self.control, self._forecast_sweep)

    def _forecast_sweep(self, controls: ArmPosterior | None) -> ForecastSweep:
        """The predictive probability of the final success, given each of some posteriors of the control."""
        assert self.outlook is not None
        final = self.outlook()
        assert isinstance(final, EstimateSpace)
        return ForecastSweep(
            self.trial,
            self.treatment.sizes,
            final=final.treatment,
            control_forecast=final.control.forecast(controls) if final.control and controls else None,
            chance=partial(final.chance, final.look.success),
        )

    def predicted_truths(self) -> list[TruthRange]:
        ranges = []
        for arm, group in zip(self.trial.arms, self.groups, strict=True):
            reach = LIKELY * group.se
            extremes = group.updated(np.array([group.low - reach, group.high + reach]))
            ranges.append(likely_truths(arm.sampling.groups[0], extremes))
        return ranges

    def _over_control(
        self, criteria: Sequence[LookCriterion], treatment: Density, control: Density, pairs: tuple[Array, Array]
    ) -> Array:
        group = self.control
        assert group is not None
        treatment_rows, control_rows = pairs

        def integrand(rows: Array, estimates: Array) -> Logs:
            logs = control.log_density(control_rows[rows], estimates)
            given_control = np.zeros(estimates.shape)
            likely = logs.value + np.log(group.se) > _NEGLIGIBLE
            if likely.any():
                met = self.regions.met(criteria, estimates[likely])
                given_control[likely] = mass_within(
                    treatment, np.broadcast_to(treatment_rows[rows], estimates.shape)[likely], met
                )
            return Logs(logs.value, logs.error + _BOUNDARY_ERROR, given_control)

        hints = control.hints.sized(control.size)[control_rows]
        if not all(map(self.regions.is_monotone, criteria)):
            # All truths then start from the same panels, so they ask for the same scans.
            middle = (group.high + group.low) / 2
            hints = NodeHints.one(middle, (group.high - group.low) / 2 + 2 * group.se, len(control_rows))
        hints = hints + group.corners + as_corners(islands(self.regions, group, criteria, (group.low, group.high)))
        total = integrate(integrand, hints, tolerance=_TOLERANCE).total
        # The log of the total mass is 0 unless the integral has lost some.
        Logs(np.zeros(1), total.error + np.abs(total.value)).checked("the probability of success", _ACCURACY)
        return np.asarray(np.clip(np.asarray(total.factor), 0, 1))

    def chance(
        self, criteria: Sequence[LookCriterion], treatment: Density, control: Density | None, pairs: tuple[Array, Array]
    ) -> Array:
        """The probability of meeting the criteria, for these pairs of rows of the two estimates' distributions."""
        if control is None:
            return mass_within(treatment, pairs[0], self.regions.met(criteria, NO_CONTROL))
        if isinstance(control, Atom):
            estimates = pick(control.atoms[0][:, 0], pairs[1])
            return mass_within(treatment, pairs[0], self.regions.met(criteria, np.atleast_1d(estimates)))
        return self._over_control(criteria, treatment, control, pairs)

    def probability(self, criteria: Sequence[LookCriterion], truths: Truths) -> Array:
        control = self.control.under(truths.groups[1]) if self.control else None
        rows = np.arange(len(truths))
        return self.chance(criteria, self.treatment.under(truths.groups[0]), control, (rows, rows))

    def forecast(self, criteria: Sequence[LookCriterion], interim: Sequence[ArmPosterior]) -> float:
        control = self.control.forecast(interim[1]) if self.control else None
        first = np.zeros(1, np.intp)
        return float(self.chance(criteria, self.treatment.forecast(interim[0]), control, (first, first))[0])

    @cached_property
    def listed_controls(self) -> Array:
        """The control's estimates at which a boundary is listed."""
        if self.control is None:
            return NO_CONTROL
        reach = _LISTED_REACH * self.control.se
        return np.linspace(self.control.low - reach, self.control.high + reach, _LISTED_CONTROLS)

    def boundary(self, criteria: Sequence[LookCriterion]) -> EstimateBoundary:
        return self.listed(*self.regions.met_anywhere(criteria, self.listed_controls))

    def listed(self, intervals: Intervals, known: tuple[float, float]) -> EstimateBoundary:
        """From the first arm's intervals at each of the `listed_controls`, and the range in which they are known."""
        low, high = known
        rows = listed_intervals(*intervals)
        boundary = partial(
            EstimateBoundary,
            outcome=datum_name(self.treatment.likelihood.outcome),
            complete=bool(np.isinf(high)),
            examined_from=number(low),
            examined_up_to=number(high),
        )
        if self.control is None:
            return boundary(intervals=rows[0])
        return boundary(by_control=tuple(map(BoundaryRow, self.listed_controls.tolist(), rows)))

    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        errors = []
        for group, values in zip(self.groups, truths.groups, strict=True):
            bias = group.moment_around(values, group.mean_curve, values)
            mse = group.moment_around(values, group.mean_curve, values, power=2)
            errors.append((bias, mse))
        return combined_errors(errors)

    def coverage(self, level: float, truths: Truths) -> Array:
        if self.control is None:
            covering = covering_estimates(self.trial, self.treatment, level, truths.value)
            return mass_within(self.treatment.under(truths.value), np.arange(len(truths)), covering)
        return super().coverage(level, truths)

    def mean_of(self, statistic: Statistic, truths: Truths) -> Array:
        if self.control:
            return EstimateLattice(self.trial, self.treatment, self.control, statistic).mean(truths)

        def after(estimates: Array) -> Array:
            return statistic(PosteriorCurves(self.treatment, estimates))

        return self.treatment.moment_around(np.zeros(len(truths)), after, truths.value)
