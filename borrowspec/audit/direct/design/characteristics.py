"""Operating characteristics again, as sums over the outcomes of the trial."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.design.outcomes import (
    NEGLIGIBLE,
    Axis,
    Counts,
    Estimates,
    LikelyCounts,
    LikelyEstimates,
    Truth,
    alternating,
    known,
)
from borrowspec.audit.direct.design.searches import common
from borrowspec.audit.direct.design.verdicts import Condition, Outcome, Verdicts
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Array, Values
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, UNIT, Points
from borrowspec.audit.direct.model.arms import SIZES
from borrowspec.audit.direct.model.mixtures import CONTRAST_SCALES, Contrast
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Mirror, Number
from borrowspec.audit.direct.results.summaries import may_diverge
from borrowspec.expressions.symbols import datum

METRICS = ("success", "go", "stop", "consider", "bias", "mse", "coverage", "width")
_HALVINGS = 5
_LOPSIDED = 4
"""A control estimate this many times more variable than the treatment's is searched along, not summed over."""


def axis_of(key: str, size: float, effort: Effort) -> Axis:
    """`size` is the standard error, the number of patients or the exposure. An empty arm has one outcome, 0."""
    if key != "normal":
        return Counts(key, size)
    return Estimates(size, effort) if size < np.inf else Counts(key, 0)


def planned_axes(trial: DirectTrial) -> list[Axis]:
    if trial.arms[0].key == "logistic":
        return [Counts("binomial", trial.arms[0].planned[datum(f"{arm}.n")]) for arm in ("treatment", "control")]
    return [axis_of(arm.key, arm.planned[datum(SIZES[arm.key])], trial.effort) for arm in trial.arms]


def _control_decides(axes: Sequence[Axis]) -> bool:
    """Whether the chance of success, given the control's estimate, is a step that no lattice could follow."""
    if len(axes) == 1 or isinstance(axes[1], Counts):
        return False
    return isinstance(axes[0], Counts) or axes[1].se > _LOPSIDED * axes[0].se


class Design:
    def __init__(self, trial: DirectTrial, sizes: Sequence[Values] = (), axes: Sequence[Axis] = ()) -> None:
        """By default each arm has its planned size, and all its data are still to come."""
        self.trial, self.analysis, self.effort = trial, trial.analysis, trial.effort
        self.axes = axes or planned_axes(trial)
        self.verdicts = Verdicts(trial, sizes or [arm.planned for arm in trial.arms], self.axes[0])
        self.searching = self.verdicts
        if _control_decides(self.axes):
            self.searching = Verdicts(trial, self.verdicts.sizes, self.axes[1], searched=1)
        self.logistic = self.verdicts.logistic
        self.kind = "odds_ratio" if self.logistic else self.analysis.parameter.contrast
        self.span = UNIT if self.logistic else trial.arms[0].scale
        self.estimate, self.width = cache(self._estimate), cache(self._width)

    def _given_other(
        self, conditions: Sequence[Condition], searched: LikelyCounts | LikelyEstimates, held: Outcome
    ) -> list[float]:
        """Given the other arm's outcome: the chance of meeting all the conditions, and then that of meeting each."""
        self.effort.spend()
        each = [self.searching.stretches(condition, held, searched.values) for condition in conditions]
        return [searched.chance(stretches) for stretches in (common(each), *each)]

    def chance(self, conditions: Sequence[Condition], truths: Sequence[Truth]) -> Number:
        """That the outcome meets all the conditions."""
        arm = self.searching.searched
        searched = self.axes[arm].under(truths[arm])
        if len(truths) == 1:
            return Number(self._given_other(conditions, searched, ())[0], 1)
        for halvings in range(_HALVINGS):
            others = self.axes[1 - arm].under(truths[1 - arm], halvings)
            chances = np.array([self._given_other(conditions, searched, (y,)) for y in others.values.tolist()])
            if isinstance(others, LikelyCounts):
                return Number(float(others.masses @ chances[:, 0]), 1)
            chance = _over_estimates(others, chances[:, 0], chances[:, 1:])
            if chance.error < self.effort(1e-5, 3e-7):
                break
        return chance

    def _estimate(self, outcome: Outcome) -> float:
        self.effort.spend()
        posterior = self.verdicts.posterior(outcome)
        if isinstance(posterior, Contrast):
            return posterior.moments_on_scale()[0]
        may_diverge(posterior, 1)
        return posterior.moments[0]

    def _width(self, outcome: Outcome) -> float:
        posterior = self.verdicts.posterior(outcome)
        low, high = (posterior.quantile((1 + side * self.trial.level) / 2, self.effort) for side in (-1, 1))
        return high - low

    def truths(self, value: float, control: float | None) -> list[Truth] | None:
        """Each arm's, or None if one is impossible."""
        truths: Outcome = (value,)
        if control is not None and self.kind:
            scale, shift = CONTRAST_SCALES[self.kind], self.shift(value)
            position = scale.coordinate(Points(np.float64(control)))
            if not np.isfinite(position) or (value < 0 and self.analysis.parameter.contrast in ("ratio", "odds_ratio")):
                return None
            truths = float(scale.at(position + shift).x), control
        inside = np.clip(truths, self.span.lower, self.span.upper)
        return list(map(known, inside.tolist())) if np.allclose(inside, truths, 0, 1e-12) else None

    def shift(self, value: float) -> float:
        is_ratio = self.analysis.parameter.contrast in ("ratio", "odds_ratio")
        return float((POSITIVE if is_ratio else LINE).coordinate(Points(np.float64(value))))

    def _mean(self, function: Callable[[Outcome], float], truths: Sequence[Truth]) -> tuple[float, float]:
        """With its error, which a corner in the function makes larger than the gap between two lattices may show."""
        likely = [axis.under(truth) for axis, truth in zip(self.axes, truths, strict=True)]
        self.effort.spend(20 * int(np.prod([len(arm.values) for arm in likely])))
        masses = np.prod(np.meshgrid(*(arm.masses for arm in likely), indexing="ij"), 0).ravel()
        outcomes = np.array(list(product(*(arm.values for arm in likely))))[masses > NEGLIGIBLE]
        terms = masses[masses > NEGLIGIBLE] * [function(tuple(outcome)) for outcome in outcomes.tolist()]
        lattices = [values for axis, values in zip(self.axes, outcomes.T, strict=True) if isinstance(axis, Estimates)]
        return float(terms.sum()), sum(alternating(terms, lattice) for lattice in lattices) / 20

    def _errors(self, target: float, truths: Sequence[Truth]) -> tuple[Number, Number]:
        bias, first = self._mean(lambda outcome: self.estimate(outcome) - target, truths)
        mse, second = self._mean(lambda outcome: (self.estimate(outcome) - target) ** 2, truths)
        return Number(bias, np.sqrt(mse) + 1e-9, first), Number(mse, mse + 1e-18, second)

    def _mean_width(self, truths: Sequence[Truth]) -> Number:
        width, error = self._mean(self.width, truths)
        return Number(width, width, error)

    def point(self, truth: Mapping[str, float]) -> Mirror:
        value, success, futility = truth[self.analysis.parameter.name], self.analysis.success, self.analysis.futility
        found: Mirror = {"truth": {key: Number(given, abs(given) + 1e-6) for key, given in truth.items()}}
        if (truths := self.truths(value, truth.get("control") if self.kind else None)) is None:
            return found | dict.fromkeys(METRICS)
        go = cache(partial(self.chance, success, truths))
        errors = cache(partial(self._errors, self.shift(value), truths))

        @cache
        def stop() -> Number:
            futile, both = self.chance(futility, truths), self.chance([*futility, *success], truths)
            return Number(futile.value - both.value, 1, futile.error + both.error)

        return found | {
            "success": go,
            "go": go,
            "stop": stop,
            "consider": lambda: Number(1 - go().value - stop().value, 1, go().error + stop().error),
            "bias": lambda: errors()[0],
            "mse": lambda: errors()[1],
            "coverage": partial(self.chance, [(value, False), (value, True)], truths),
            "width": partial(self._mean_width, truths),
        }


def _over_estimates(estimates: LikelyEstimates, together: Array, alone: Array) -> Number:
    """The mean of a chance over one arm's estimate, from that of all the conditions and of each on a lattice."""
    masses = estimates.masses
    if alone.shape[1] == 1 or not np.allclose(together, alone.min(1), 0, 1e-9):
        return Number(float(masses @ together), 1, alternating(together * masses, estimates.values) / 20)
    # Where one criterion takes over from another there is a corner, so each is interpolated by itself.
    finer = np.linspace(estimates.values[0], estimates.values[-1], 8001)
    each = make_interp_spline(estimates.values, alone, 7)(finer)
    error = max(alternating(chances * masses, estimates.values) for chances in alone.T) / 20
    return Number(float(each.min(1) @ estimates.masses_at(finer)), 1, error)
