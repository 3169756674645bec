"""The probability of success, averaged over a design prior."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from borrowspec.design.counts.boundary import settled_truth
from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import Truths, common_scale, group_scale, ranges_of, treatment_at, truths_at
from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.arm_prior import standalone
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import final_look
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.design import DesignPriorResult
from borrowspec.search.ordering import is_ordered
from borrowspec.spec.plan import TruthPrior

_RADIUS = 6.5
"""In normal scores: a circle this wide holds all but 1e-9 of two independent priors."""
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_NULL_LEFT_OUT = 1e-8
"""The share of the null truths that a design need not cover."""
_SUCCESS_ERROR = 5e-10
"""Of the probability of success at one truth."""
_ACCURACY = 1e-7
_LEAST_KEPT, _LEAST_CUT = 1e-6, 1e-9
"""The least mass on possible truths that is accepted, and the least on impossible ones that is reported."""


def _corners(points: Array) -> NodeHints:
    """Tells an integral that its integrand may jump at those of the points (rows, points) that are finite."""
    points = np.where(np.isfinite(points), points, np.nan)
    return NodeHints(points, np.zeros_like(points)).beside()


def _quantiles_at(density: Density, normal_scores: Array) -> Array:
    return density.quantile(np.zeros(len(normal_scores), np.intp), ndtr(normal_scores))


class DesignPrior:
    """Independent priors for the parameter and any control, by the keys of a truth."""

    def __init__(self, trial: Trial, priors: Mapping[str, TruthPrior]) -> None:
        self.trial = trial
        self.at = next(iter(priors.values())).at
        self.parameter = standalone(priors[trial.analysis.parameter.name].arm.prior, trial.constants)
        self.control = standalone(priors["control"].arm.prior, trial.constants) if "control" in priors else None
        scale = group_scale(trial)
        self.group_range = np.array([float(scale.lower), float(scale.upper)])
        null_value = trial.analysis.parameter.null_value
        self.null_value = trial.value(null_value) if null_value is not None and trial.direction else np.nan
        """NaN if there is none, or no side of it is known to be the better one."""

    @cached_property
    def _circle(self) -> Array:
        """The parameter's values on a circle around nearly all the mass."""
        return _quantiles_at(self.parameter, _RADIUS * np.cos(_ANGLES))

    @cached_property
    def _far_null_value(self) -> Array:
        """The value up to which nearly all the mass on the null side lies; empty if there is none."""
        if np.isnan(self.null_value):
            return np.zeros(0)
        row = np.zeros(1, np.intp)
        is_above = self.trial.direction < 0
        mass = self.parameter.tail(row, np.array([self.null_value]), is_above).value
        far_end = self.parameter.quantile(row, _NULL_LEFT_OUT * mass, is_above)
        return np.asarray(far_end[np.isfinite(far_end)])

    @cached_property
    def _settled(self) -> float:
        """A truth beyond which the probability of success no longer changes; inf if none is known or needed."""
        highest = np.append(self._circle, self._far_null_value).max()
        return settled_truth(self.trial, final_look(self.trial), float(highest))

    def _truths_at(self, values: Array, control_scores: Array) -> Truths:
        """From the parameter's values and the normal scores of any control, moved into each group's range."""
        low, high = self.group_range
        if self.control is None:
            return Truths(values, (np.clip(values, low, min(high, self._settled)),))
        controls = np.clip(_quantiles_at(self.control, control_scores), low, high)
        treatments = np.clip(treatment_at(self.trial, values, controls), low, high)
        return Truths(values, (treatments, controls))

    @cached_property
    def span(self) -> Truths:
        """Truths that surround nearly all of its mass. The design must cover them."""
        return self._truths_at(self._circle, _RADIUS * np.sin(_ANGLES))

    @cached_property
    def _success_follows_benefit(self) -> bool:
        """Whether a better truth of the first group can only make success likelier."""
        directions = {criterion.direction for criterion in self.trial.success}
        return directions == {self.trial.direction} and is_ordered(self.trial.arms[0])

    def _success(self, design: TrialDesign, truths: Truths) -> tuple[Array, Array]:
        """The probability of success at possible truths, and its error.

        Truths beyond the design's ranges are moved to their edge, and the result there counts as unknown.
        """
        covered = tuple(np.clip(values, *ends) for values, ends in zip(truths.groups, design.ranges, strict=True))
        success = RepeatedTrials(design, Truths(truths.value, covered)).success
        moves = np.subtract(covered, truths.groups)
        doubt = np.where(moves.any(0) & (covered[0] < self._settled), 1.0, 0.0)
        # A truth that is worse than the edge succeeds no more often than the edge does.
        is_worse = (self.trial.direction * moves[0] > 0) & ~moves[1:].any(0)
        if is_worse.any() and self._success_follows_benefit:
            doubt[is_worse] *= success[is_worse]
        return success, _SUCCESS_ERROR + doubt

    def _parameter_range(self, controls: Array | None) -> Array:
        """For each control, or for none: the values of the parameter that put the treatment at its range's ends."""
        if controls is None:
            return self.group_range[None]
        common = common_scale(self.trial)
        differences = to_working(common, self.group_range[None]) - to_working(common, controls)[:, None]
        return np.asarray(to_natural(self.trial.scale, differences))

    def _over_parameter(self, design: TrialDesign, is_null: bool, controls: Array | None) -> Logs:
        """For each control: the log mass of the possible truths on one side, with their mean success as its factor."""

        def integrand(rows: Array, values: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, values.shape)
            true_controls = None if controls is None else flat(controls[rows], shape)
            truths = truths_at(self.trial, flat(values, shape), true_controls)
            on_null_side = self.trial.direction * (truths.value - self.null_value) <= 0
            counted = truths.possible & (on_null_side == is_null)
            success = np.zeros(len(truths))
            error = np.full(len(truths), _SUCCESS_ERROR)
            if counted.any():
                success[counted], error[counted] = self._success(design, truths[counted])
            return Logs(np.where(counted, 0.0, -np.inf), error, success).reshape(shape)

        ends = self._parameter_range(controls)
        jumps = np.hstack([ends, np.full((len(ends), 1), self.null_value)])
        return self.parameter.expect(integrand, len(ends), _corners(jumps))

    def _masses(self, design: TrialDesign, is_null: bool) -> tuple[float, float, float]:
        """The mass of the possible truths on one side of the null value, and the part of it that leads to success.

        The third number is the error of their ratio.
        """

        def given_control(_: Array, controls: Array) -> Logs:
            return self._over_parameter(design, is_null, controls.ravel()).reshape(controls.shape)

        if self.control is None:
            total = self._over_parameter(design, is_null, None)
        else:
            total = self.control.expect(given_control, 1, _corners(self.group_range[None]))
        total.checked_sum("a design prior", _ACCURACY)
        mass = float(np.exp(total.value[0]))
        if not mass:
            return 0.0, 0.0, 0.0
        return mass, mass * float(np.asarray(total.factor)[0]), float(np.max(total.error))

    def _null_masses(self, design: TrialDesign) -> tuple[float, float, float]:
        """The `_masses` of the null side. The average type I error is conditional on it, however little mass it has.

        If the design does not reach far enough into that side, one that does is tried.
        """
        if np.isnan(self.null_value):
            return 0.0, 0.0, 0.0
        mass, successes, error = self._masses(design, is_null=True)
        if error > _ACCURACY and len(self._far_null_value):
            remote = self._truths_at(np.repeat(self._far_null_value, 2), np.array([-_RADIUS, _RADIUS]))
            # So wide a design may have too many outcomes. That costs this average, and no other result.
            with suppress(SpecError, AccuracyError):
                return self._masses(TrialDesign(self.trial, ranges_of([self.span, remote])), is_null=True)
        return mass, successes, error

    def result(self, design: TrialDesign) -> DesignPriorResult:
        """The assurance and its parts, for a design that covers the `span`."""
        null_mass, false_success, null_error = self._null_masses(design)
        other_mass, true_success, _ = self._masses(design, is_null=False)
        kept = null_mass + other_mass
        if not (np.isfinite(false_success + true_success) and kept < 1 + 10 * _ACCURACY):
            raise AccuracyError("the probability of success under a design prior could not be integrated")
        if kept < _LEAST_KEPT:
            raise refusal(self.at, "this design prior has next to no mass on possible truths; move it into their range")

        assurance = (false_success + true_success) / kept
        cut_mass = 1 - kept if 1 - kept > _LEAST_CUT else 0.0
        if np.isnan(self.null_value):
            return DesignPriorResult(assurance, cut_mass)
        return DesignPriorResult(
            assurance,
            cut_mass,
            null_probability=null_mass / kept,
            average_type_1_error=false_success / null_mass if null_mass and null_error <= _ACCURACY else None,
            false_positive=false_success / kept,
            correct_decision=(true_success + null_mass - false_success) / kept,
        )
