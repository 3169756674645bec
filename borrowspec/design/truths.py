"""True values of the parameters, at which a design is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import LOGIT, Scale
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.spec.plan import Grid

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Truths:
    value: Array
    """Of the parameter that is decided on."""
    arms: tuple[Array, ...]
    """Each arm's own parameter; for `logistic`, the two probabilities. NaN where the truth is impossible."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Array | slice) -> "Truths":
        return Truths(self.value[index], tuple(arm[index] for arm in self.arms))

    @property
    def possible(self) -> Array:
        return np.asarray(np.isfinite(self.arms).all(0))


def is_paired(trial: Trial) -> bool:
    return len(trial.arms) == 2 or trial.arms[0].sampling.key == "logistic"


def arm_scale(trial: Trial) -> Scale:
    return LOGIT if trial.arms[0].sampling.key == "logistic" else trial.arms[0].scale


def _inside(values: Array, scale: Scale) -> Array:
    clipped = np.clip(values, float(scale.lower), float(scale.upper))
    return np.where(np.abs(values - clipped) <= _ROUNDING, clipped, np.nan)


def truths_at(trial: Trial, value: Array, control: Array | None = None) -> Truths:
    scale = arm_scale(trial)
    if control is None:
        return Truths(value, (_inside(value, scale),))
    control = _inside(control, scale)
    treatment, defined = treatment_at(trial, value, control)
    return Truths(value, (np.where(defined, _inside(treatment, scale), np.nan), control))


def common_scale(trial: Trial) -> Scale:
    """The scale on which the parameter is the difference of the two arms."""
    return CONTRASTS[trial.analysis.parameter.contrast or "odds_ratio"]


def treatment_at(trial: Trial, value: Array, control: Array) -> tuple[Array, Array]:
    """Its value, in range or not, and where that has a meaning: a ratio has none for a control of 0."""
    position = to_working(common_scale(trial), control) + to_working(trial.scale, value)
    return to_natural(common_scale(trial), position), np.isfinite(to_working(common_scale(trial), control)) & (
        value >= float(trial.scale.lower)
    )


def grid_of(trial: Trial, truth: Mapping[str, Grid]) -> tuple[list[dict[str, float]], Truths]:
    """All combinations, with the first key slowest."""
    axes = [[trial.value(value) for value in grid] for grid in truth.values()]
    points = [dict(zip(truth, point, strict=True)) for point in product(*axes) if truth]
    value = np.array([point[trial.analysis.parameter.name] for point in points])
    return points, truths_at(
        trial, value, np.array([point["control"] for point in points]) if is_paired(trial) else None
    )
