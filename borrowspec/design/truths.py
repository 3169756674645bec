"""True values of the parameters, at which a design is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import Scale
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTRASTS, Group
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.spec.plan import DeclaredTruths

_ROUNDING = 1e-12
"""By how much a group's value may pass an end of its range, and count as that end."""

TruthRange = tuple[float, float]
"""The least and the greatest true value of one group that will be asked about."""


@dataclass(frozen=True)
class Truths:
    """A batch of truths."""

    value: Array
    """Of the parameter that is decided on."""
    groups: tuple[Array, ...]
    """Each group's own parameter, such as its probability of an event. NaN where the truth is impossible."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Array | slice) -> "Truths":
        return Truths(self.value[index], tuple(values[index] for values in self.groups))

    @property
    def possible(self) -> Array:
        """Whether each truth puts every group inside its range."""
        return np.asarray(np.isfinite(self.groups).all(0))


def trial_groups(trial: Trial) -> list[tuple[int, Group]]:
    """Every group of patients, with the index of the arm whose data it is. The treatment comes before the control.

    Two arms have a group each. A regression is one arm with two groups.
    """
    groups = []
    for index, arm in enumerate(trial.arms):
        groups += [(index, group) for group in arm.sampling.groups]
    return groups


def has_control(trial: Trial) -> bool:
    return len(trial_groups(trial)) > 1


def group_scale(trial: Trial) -> Scale:
    """The range and the working scale of a group's own parameter."""
    return trial.arms[0].sampling.group_likelihood.scale


def common_scale(trial: Trial) -> Scale:
    """With a control: the scale on which the parameter is the difference of the two groups."""
    contrast = trial.analysis.parameter.contrast
    return CONTRASTS[contrast] if contrast else group_scale(trial)


def _inside(values: Array, scale: Scale) -> Array:
    """The values, with NaN for those outside the scale's range."""
    clipped = np.clip(values, float(scale.lower), float(scale.upper))
    return np.where(np.abs(values - clipped) <= _ROUNDING, clipped, np.nan)


def treatment_at(trial: Trial, value: Array, control: Array) -> Array:
    """The treatment group's own parameter, whether or not it lies in its range."""
    common = common_scale(trial)
    return np.asarray(to_natural(common, to_working(common, control) + to_working(trial.scale, value)))


def truths_at(trial: Trial, value: Array, control: Array | None = None) -> Truths:
    """From the values of the parameter, and those of any control."""
    scale = group_scale(trial)
    if control is None:
        return Truths(value, (_inside(value, scale),))
    control = _inside(control, scale)
    # A ratio has no meaning if it is negative, or for a control of 0.
    has_meaning = np.isfinite(to_working(common_scale(trial), control)) & (value >= float(trial.scale.lower))
    treatment = _inside(treatment_at(trial, value, control), scale)
    return Truths(value, (np.where(has_meaning, treatment, np.nan), control))


def truth_grid(trial: Trial, truth: DeclaredTruths) -> tuple[list[dict[str, float]], Truths]:
    """All combinations of a spec's `truth`, with the first key slowest: each by its keys, and all as a batch."""
    points = []
    for grids in truth:
        axes = [[trial.value(value) for value in grid] for grid in grids.values()]
        points += [dict(zip(grids, point, strict=True)) for point in product(*axes)]
    value = np.array([point[trial.analysis.parameter.name] for point in points])
    control = np.array([point["control"] for point in points]) if has_control(trial) else None
    return points, truths_at(trial, value, control)


def ranges_of(batches: Sequence[Truths]) -> list[TruthRange]:
    """For each group, the range of its values among the possible truths of all the batches."""
    ranges = []
    for by_batch in zip(*(truths[truths.possible].groups for truths in batches), strict=True):
        values = np.concatenate(by_batch)
        ranges.append((float(values.min()), float(values.max())) if len(values) else (0.0, 0.0))
    return ranges
