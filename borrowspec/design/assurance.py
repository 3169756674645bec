"""The probability of success, averaged over a design prior."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from borrowspec.design.counts import settled_rate
from borrowspec.design.space import Space
from borrowspec.design.truths import Truths, arm_scale, common_scale, treatment_at, truths_at
from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.arms import standalone
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.design import DesignPriorResult
from borrowspec.spec.tree import Prior

_RADIUS = 6.5


def _corners(points: Array) -> NodeHints:
    points = np.where(np.isfinite(points), points, np.nan)
    return NodeHints(points, np.zeros_like(points)).beside()


class DesignPrior:
    def __init__(self, trial: Trial, priors: Mapping[str, Prior]) -> None:
        self.trial, self.at = trial, next(iter(priors.values())).at
        densities = {key: standalone(prior, trial.constants) for key, prior in priors.items()}
        self.value, self.control = densities[trial.analysis.parameter.name], densities.get("control")
        null = trial.analysis.parameter.null_value
        self.direction = trial.direction if null is not None else 0
        self.null = trial.value(null) if null is not None and self.direction else np.nan
        self.range = np.array([float(arm_scale(trial).lower), float(arm_scale(trial).upper)])
        self.settled_rate = settled_rate(trial)

    @cached_property
    def span(self) -> Truths:
        """Each arm's values around all but 1e-9 of it, moved into their range."""
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        rows = np.zeros(len(angles), np.intp)
        values = self.value.quantile(rows, ndtr(_RADIUS * np.cos(angles)))
        if self.control is None:
            return Truths(values, (np.clip(values, self.range[0], min(self.range[1], self.settled_rate)),))
        controls = np.clip(self.control.quantile(rows, ndtr(_RADIUS * np.sin(angles))), *self.range)
        return Truths(values, (np.clip(treatment_at(self.trial, values, controls)[0], *self.range), controls))

    def _over_value(self, space: Space, null: bool, controls: Array | None) -> Logs:
        def success(rows: Array, value: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, value.shape)
            truths = truths_at(
                self.trial, flat(value, shape), None if controls is None else flat(controls[rows], shape)
            )
            counted = truths.possible & ((self.direction * (truths.value - self.null) <= 0) == null)
            chance, error = np.zeros(len(truths)), np.full(len(truths), 5e-10)
            if counted.any():
                # Truths beyond the span are moved to its edge, which the space covers; their mass counts as error.
                arms = tuple(
                    np.clip(arm[counted], *extent) for arm, extent in zip(truths.arms, space.extents, strict=True)
                )
                chance[counted] = space.chance(self.trial.success, Truths(truths.value[counted], arms))
                moved = np.any([inside != arm[counted] for inside, arm in zip(arms, truths.arms, strict=True)], 0)
                error[counted] += moved & (arms[0] < self.settled_rate)
            return Logs(np.log(counted * 1.0), error, chance).reshape(shape)

        ends = self.range[None]
        if controls is not None:
            common = common_scale(self.trial)
            ends = to_natural(self.trial.scale, to_working(common, ends) - to_working(common, controls)[:, None])
        return self.value.expect(success, len(ends), _corners(np.hstack([ends, np.full((len(ends), 1), self.null)])))

    def _part(self, space: Space, null: bool) -> tuple[float, float]:
        """The mass of the possible truths on one side of the null value, and of those with success."""

        def given_control(_: Array, controls: Array) -> Logs:
            return self._over_value(space, null, controls.ravel()).reshape(controls.shape)

        if self.control is None:
            total = self._over_value(space, null, None)
        else:
            total = self.control.expect(given_control, 1, _corners(self.range[None]))
        total.checked_sum("a design prior", 1e-7)
        mass = float(np.exp(total.value[0]))
        return mass, mass * float(np.asarray(total.factor)[0]) if mass else 0.0

    def results(self, space: Space) -> DesignPriorResult:
        (null, false), (other, true) = (
            self._part(space, True) if self.direction else (0.0, 0.0),
            self._part(space, False),
        )
        if not (np.isfinite(false + true) and null + other < 1 + 1e-6):
            raise AccuracyError("the probability of success under a design prior could not be integrated")
        if (kept := null + other) < 1e-6:
            raise refusal(self.at, "this design prior has next to no mass on possible truths; move it into their range")
        assurance = (false + true) / kept
        cut = 1 - kept if 1 - kept > 1e-9 else 0.0
        if not self.direction:
            return DesignPriorResult(assurance, cut)
        return DesignPriorResult(
            assurance, cut, null / kept, false / null if null else None, false / kept, (true + null - false) / kept
        )
