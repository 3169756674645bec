"""The control's true values over which the worst case is taken."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import ndtr

from borrowspec.design.counts.space import CountSpace
from borrowspec.design.looks import TrialDesign
from borrowspec.design.stages import MAX_CELLS
from borrowspec.design.truths import TruthRange, group_scale, has_control, ranges_of, trial_groups, truth_grid
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.inference.densities.density import Density
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_natural

STATE_A_RANGE = "state the control's range, as 'worst_case: {control: [low, high]}' under 'design'"
_PREDICTIVE_SDS = 10
_FARTHEST_ESTIMATE = 500
"""In standard errors of both arms together: how far from history a default range reaches, at most."""
_EVENTS_ALLOWED = (2000, 5000)
_BEYOND_TRUTHS = 1.5
"""A default range stops where an arm expects this multiple of its events under the truths, kept within those two."""
_CELLS_ALLOWED = 0.9 * MAX_CELLS
"""Of all the analyses of a design with looks. The rest is for final sizes that only remote outcomes lead to."""
_SHRINKING = 0.9
"""The factor by which the highest control falls, until its outcomes are that few."""
_FARTHEST_LOG, _PROBES = 50, 2001
"""That end is chosen among so many values on the working scale, which lie no further than this from 0."""


@dataclass(frozen=True)
class ControlRange:
    """Both ends count. It may hold values that leave the treatment no possible truth, which do not."""

    low: float
    high: float
    is_stated: bool = False
    is_narrowed: bool = False
    """Whether it is less than the default range, because that is too wide to search."""


def _centre_and_sd(density: Density) -> tuple[float, float]:
    """On the working scale. Without a variance: the median, and the sd of a normal with the same middle 68%."""
    mean, variance = density.moments if density.scale == IDENTITY else density.moments_of(lambda z: z)
    if np.isfinite(variance[0]):
        return float(mean[0]), float(np.sqrt(variance[0]))
    low, median, high = density.quantile(np.zeros(3, np.intp), ndtr(np.array([-1.0, 0, 1])))
    return float(median), float(high - low) / 2


def history_of(trial: Trial, controls: Array) -> Density | None:
    """The last arm's historical components together; None without any.

    A prior that depends on the data is taken at data that agree with history. The first of `controls` leads there.
    """
    arm = trial.arms[-1]
    historical = [i for i, component in enumerate(arm.reduced.components) if component.role == "historical"]
    if not historical or arm.is_improper:
        return None
    if arm.prior:
        return arm.prior.component(historical)
    likelihood = arm.sampling.likelihood
    truth = controls[0] if len(controls) else np.float64(1)
    for _ in range(2):
        outcome = evaluate(likelihood.outcomes.mean, {**arm.planned, X: truth})
        prior = arm.posterior({**arm.planned, likelihood.outcome: outcome}).prior
        if prior.is_improper:
            return None
        history = prior.component(historical)
        truth = to_natural(arm.scale, np.float64(_centre_and_sd(history)[0]))
    return history


def standard_errors(trial: Trial, truth: float) -> Array:
    """On the working scale: that of each group that has patients, at its planned size and this true value."""
    errors = []
    for arm, group in trial_groups(trial):
        size = trial.arms[arm].planned[group.size]
        if size == group.likelihood.empty_size:
            continue
        information = evaluate(group.likelihood.information, {**trial.arms[arm].settings, X: np.float64(truth)})
        errors.append(size if group.likelihood.is_normal else 1 / np.sqrt(size * information))
    return np.array(errors)


def _around_history(trial: Trial, controls: Array) -> tuple[float, float] | None:
    """On the working scale: history's centre, and how far the default range reaches from it; None without history."""
    history = history_of(trial, controls)
    if history is None:
        return None
    centre, sd = _centre_and_sd(history)
    if not np.isfinite([centre, sd]).all():
        return None
    # The last is the control's, or the treatment's if the control is empty.
    sampling_errors = standard_errors(trial, to_natural(group_scale(trial), np.float64(centre)))[-1:]
    return centre, _PREDICTIVE_SDS * float(np.sqrt(sd**2 + np.sum(sampling_errors**2)))


def _affordable_estimates(trial: Trial, centre: float, reach: float) -> TruthRange:
    """As much of the range around history as is quick to search."""
    se = np.sum(standard_errors(trial, centre) ** -2.0) ** -0.5
    reach = min(reach, float(_FARTHEST_ESTIMATE * se))
    return centre - reach, centre + reach


def _affordable_with_looks(trial: Trial, centre: float, high: float) -> float:
    """A control up to `high` at which all the analyses together keep to the limit on outcomes.

    The final sizes are those that `resize` gives near history's `centre`, which is on the working scale.
    """
    nulls = NullTruths(trial)
    low = max(float(to_natural(group_scale(trial), np.float64(centre))), nulls.bounds[0])
    if high <= low:
        return high
    looks = [space.look for space in TrialDesign(trial, ranges_of([nulls.at(np.array([low]))])).analyses]
    while high > low:
        ranges = ranges_of([nulls.at(np.array([low, high]))])
        if sum(prod(CountSpace(trial, look, ranges, None).posteriors.shape) for look in looks) <= _CELLS_ALLOWED:
            break
        high *= _SHRINKING
    return high


def _affordable_counts(trial: Trial, centre: float, reach: float, controls: Array) -> TruthRange:
    """The same for counts without a bound, which are summed from 0 on. `controls` are those of the spec's truths."""
    nulls = NullTruths(trial)

    def events(truths: Array) -> Array:
        return np.asarray(np.max([mean for mean, _ in nulls.outcome_moments(truths)], 0))

    allowed = np.clip(_BEYOND_TRUTHS * events(controls).max(initial=0), *_EVENTS_ALLOWED)
    ends = np.array([centre - reach, centre + reach])
    first, last = np.clip(ends, -_FARTHEST_LOG, _FARTHEST_LOG)
    z = np.concatenate([ends, np.linspace(first, last, _PROBES)])
    truths = to_natural(group_scale(trial), z)
    # The least costly value stays, so that something is left to search.
    kept = truths[events(truths) <= max(allowed, np.nanmin(events(truths)))]
    low, high = float(kept.min()), float(kept.max())
    if trial.analysis.looks:
        high = max(_affordable_with_looks(trial, centre, high), low)
    return low, high


def _controls_of_truths(trial: Trial) -> Array:
    """Those of the spec's `truth`, and then those of its `solve`."""
    request = trial.analysis.design
    assert request is not None
    declared = [request.truth, *(solve.truth for solve in request.solve.values())]
    controls = np.concatenate([truth_grid(trial, truth)[1].groups[-1] for truth in declared])
    return np.asarray(controls[np.isfinite(controls)])


def control_range(trial: Trial, main: Trial | None = None) -> ControlRange | None:
    """The stated range, or else the default one; None if the spec has neither history nor truths to give that.

    An analysis without history of its own takes that of the `main` model, so that the two can be compared.
    """
    request = trial.analysis.design
    assert request is not None
    scale = group_scale(trial)
    if request.control_range:
        low, high = map(trial.value, request.control_range)
        return ControlRange(low, high, is_stated=True)
    if all(scale.bounded):
        return ControlRange(float(scale.lower), float(scale.upper))

    controls = _controls_of_truths(trial)
    around = _around_history(trial, controls)
    if around is None and main and has_control(main) and group_scale(main) == scale:
        around = _around_history(main, controls)
    if around is None:
        return ControlRange(float(controls.min()), float(controls.max())) if len(controls) else None
    centre, reach = around
    if trial.arms[0].sampling.group_likelihood.is_normal:
        affordable = _affordable_estimates(trial, centre, reach)
    else:
        affordable = _affordable_counts(trial, centre, reach, controls)
    held = np.append(controls, affordable)
    whole = to_natural(scale, np.array([centre - reach, centre + reach]))
    low, high = float(held.min()), float(held.max())
    return ControlRange(low, high, is_narrowed=bool(whole[0] < low or high < whole[1]))
