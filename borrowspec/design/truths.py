"""True values of the parameters, at which a design is judged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import Location, SpecError, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTRASTS, Group
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.spec.design import nuisance_names
from borrowspec.spec.plan import DeclaredTruths, TruthMapping

_ROUNDING = 1e-12
"""By how much a group's value may pass an end of its range, and count as that end."""
_ERROR_OF_DIFFERENCE, _ERROR_OF_FUNCTION = 2e-15, 1e-13
"""The relative rounding of a parameter that is worked out from another key: by a subtraction, or in any other way."""
_MOST_DIGITS = 16

BY_INTERVAL = "control by interval"
"""Among a truth's nuisance values, under a baseline with cuts: the control's hazards, as (truths, intervals)."""

TruthRange = tuple[float, float]
"""The least and the greatest true value of one group that will be asked about."""
TrueValue = float | tuple[float, ...]
"""A control's hazard may have a value for each interval."""


@dataclass(frozen=True)
class Truths:
    """A batch of truths."""

    value: Array
    """Of the parameter that is decided on."""
    groups: tuple[Array, ...]
    """Each group's own parameter, such as its probability of an event. NaN where the truth is impossible."""
    nuisance: Mapping[str, Array] = field(default_factory=dict)
    """Each hyperparameter that stands in a likelihood, by its name."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Array | slice) -> "Truths":
        nuisance = {name: values[index] for name, values in self.nuisance.items()}
        return Truths(self.value[index], tuple(values[index] for values in self.groups), nuisance)

    def with_nuisance(self, nuisance: Mapping[str, Array] | Mapping[str, float]) -> "Truths":
        """The same truths at these values: one for each, or one for all."""
        return replace(self, nuisance={name: np.broadcast_to(value, len(self)) for name, value in nuisance.items()})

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


def nuisance_keys(trial: Trial) -> tuple[str, ...]:
    """The names of the hyperparameters that a truth must give."""
    return nuisance_names((arm.sampling for arm in trial.every_arm), trial.constants)


def true_settings(trial: Trial, arm: int, nuisance: Mapping[str, Array]) -> Values:
    """The settings of an arm's likelihood, such as its sd or its dispersion, at these true values."""
    values = {**trial.constants, **{named(name): value for name, value in nuisance.items()}}
    return {symbol: evaluate(formula, values) for symbol, formula in trial.every_arm[arm].sampling.settings.items()}


def check_nuisance(trial: Trial, nuisance: Mapping[str, Array], at: Location) -> None:
    """Refuses true values at which a likelihood has no meaning, such as an sd of 0."""
    for index, arm in enumerate(trial.arms if nuisance else ()):
        settings = true_settings(trial, index, nuisance)
        for key in arm.sampling.likelihood.settings:
            is_valid = key.symbol not in settings or key.domain.holds(settings[key.symbol])
            if not np.all(is_valid):
                row = np.argmin(is_valid)
                point = " and ".join(f"{name} is {values[row]:.6g}" for name, values in nuisance.items())
                fault = f"where {point}, the likelihood has {key.words.format(f'{settings[key.symbol][row]:.6g}')}"
                raise refusal(at, f"{fault}, which must be {key.domain.words}; leave that value out")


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


class TruthKey:
    """The key of a truth that stands for the parameter. This one is the parameter itself.

    Each method takes the control's values too, or None for a single group.
    """

    direction = 1
    """1 if it rises with the parameter, and -1 if it falls."""
    extent = (-np.inf, np.inf)
    """Beyond these, its values stand for no value of the parameter."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def parameter(self, keyed: Array, control: Array | None) -> Array:
        """The parameter at these values of the key; not finite where it has no value."""
        return keyed

    def at_parameter(self, value: Array, control: Array | None) -> Array:
        """The reverse: the key at these values of the parameter."""
        return value

    def first_group(self, keyed: Array, control: Array | None) -> Array:
        """The parameter of the treatment, or of the only group, whether or not it lies in its range."""
        value = self.parameter(keyed, control)
        return value if control is None else treatment_at(self.trial, value, control)

    def truths(self, keyed: Array, control: Array | None) -> Truths:
        return truths_at(self.trial, self.parameter(keyed, control), control)

    def rounding(self, value: Array, control: Array | None) -> Array:
        """How far these values of the parameter may be off, for having been computed from the key."""
        return np.zeros(np.shape(value))


class TreatmentKey(TruthKey):
    """The treatment group's own parameter."""

    def parameter(self, keyed: Array, control: Array | None) -> Array:
        assert control is not None
        common = common_scale(self.trial)
        difference = to_working(common, _inside(keyed, common)) - to_working(common, _inside(control, common))
        return np.asarray(to_natural(self.trial.scale, difference))

    def at_parameter(self, value: Array, control: Array | None) -> Array:
        assert control is not None
        return treatment_at(self.trial, value, control)

    def first_group(self, keyed: Array, control: Array | None) -> Array:
        return keyed

    def truths(self, keyed: Array, control: Array | None) -> Truths:
        assert control is not None
        scale = group_scale(self.trial)
        return Truths(self.parameter(keyed, control), (_inside(keyed, scale), _inside(control, scale)))

    def rounding(self, value: Array, control: Array | None) -> Array:
        assert control is not None
        if common_scale(self.trial) == IDENTITY:
            return np.asarray(_ERROR_OF_DIFFERENCE * (np.abs(value) + np.abs(control)))
        # A ratio is computed from logs, whose absolute error is its relative one.
        return np.asarray(_ERROR_OF_FUNCTION * (np.abs(value) if self.trial.scale == LOG else np.ones_like(value)))


class DerivedKey(TruthKey):
    """A derived quantity, over all of the parameter's range on which it is monotone."""

    def __init__(self, trial: Trial, name: str) -> None:
        super().__init__(trial)
        # A truth may lie where the prior has no mass, but the formula need hold only where it has.
        self.quantity = replace(trial.quantities[name], extent=trial.extent)
        try:
            is_increasing = self.quantity.increasing
        except SpecError:
            self.quantity = trial.quantities[name]
            is_increasing = self.quantity.increasing
        self.direction = 1 if is_increasing else -1
        low, high = self.at_parameter(np.array(self.quantity.extent), None)[:: self.direction]
        self.extent = (-np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high)

    def parameter(self, keyed: Array, control: Array | None) -> Array:
        distinct, inverse = np.unique(keyed, return_inverse=True)
        values = np.clip(to_natural(self.trial.scale, self.quantity.positions(distinct)), *self.quantity.extent)
        is_taken = np.isclose(distinct, np.clip(distinct, *self.extent), rtol=_ROUNDING, atol=0)
        return np.asarray(np.where(is_taken, values, np.nan)[inverse])

    def at_parameter(self, value: Array, control: Array | None) -> Array:
        return self.quantity(to_working(self.trial.scale, np.clip(value, *self.quantity.extent)))

    def rounding(self, value: Array, control: Array | None) -> Array:
        return np.asarray(_ERROR_OF_FUNCTION * np.abs(value))


def key_of(trial: Trial, names: Iterable[str]) -> tuple[str, TruthKey]:
    """Of the keys of a truth or a design prior, the one that stands for the parameter: its name, and itself."""
    others = {*nuisance_keys(trial), "control"} if has_control(trial) else nuisance_keys(trial)
    (name,) = (name for name in names if name not in others)
    if name == trial.analysis.parameter.name:
        return name, TruthKey(trial)
    if name in trial.analysis.derived:
        return name, DerivedKey(trial, name)
    return name, TreatmentKey(trial)


def _shortest(value: float, rounding: float, null: float) -> float:
    """The null value if it is within rounding of the value, and otherwise the number with the fewest digits that is."""
    if not rounding:
        return value
    if abs(value - null) <= rounding:
        return null
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, _MOST_DIGITS))
    return next((candidate for candidate in candidates if abs(candidate - value) <= rounding), value)


def _true_value(trial: Trial, formula: sp.Expr) -> TrueValue:
    return tuple(map(trial.value, formula)) if isinstance(formula, sp.Tuple) else trial.value(formula)


def _truths_of(trial: Trial, mapping: TruthMapping) -> tuple[Truths, Sequence[TrueValue]]:
    """Every combination of one mapping's values, and any control's value as it is given.

    Among the groups, the highest of a control's hazards by interval stands for them all.
    """
    axes = [[_true_value(trial, value) for value in grid] for grid in mapping.values()]
    given = dict(zip(mapping, zip(*product(*axes), strict=True), strict=True))
    columns = {
        name: np.array([max(value) if isinstance(value, tuple) else value for value in values])
        for name, values in given.items()
    }
    name, key = key_of(trial, mapping)
    control = columns["control"] if has_control(trial) else None
    truths = key.truths(columns[name], control)
    parameter = trial.analysis.parameter
    if not np.isfinite(truths.value).all():
        row = np.argmin(np.isfinite(truths.value))
        point = " and ".join(f"{column} is {values[row]:.6g}" for column, values in columns.items())
        raise refusal(mapping.at, f"'{parameter.name}' has no value where {point}; remove that truth")

    null = np.nan if parameter.null_value is None else trial.value(parameter.null_value)
    pairs = zip(truths.value.tolist(), key.rounding(truths.value, control).tolist(), strict=True)
    value = np.array([_shortest(computed, rounding, null) for computed, rounding in pairs])
    # With one group, the parameter is the group's own.
    truths = truths_at(trial, value) if control is None else Truths(value, truths.groups)
    nuisance = {name: columns[name] for name in nuisance_keys(trial)}
    check_nuisance(trial, nuisance, mapping.at)
    truths = truths.with_nuisance(nuisance)
    if trial.analysis.design and trial.analysis.design.cuts:
        intervals = len(trial.analysis.design.cuts) + 1
        hazards = np.array([np.broadcast_to(hazard, intervals) for hazard in given["control"]])
        truths = replace(truths, nuisance={**truths.nuisance, BY_INTERVAL: hazards})
    return truths, given["control"] if has_control(trial) else ()


@quiet
def truth_grid(trial: Trial, truth: DeclaredTruths) -> tuple[list[dict[str, Any]], Truths]:
    """The points of a spec's `truth`, in order: each as a mapping, and all as a batch.

    A mapping has the parameter, any `control` and each nuisance parameter, in the order of the first truth's keys.
    """
    parameter = trial.analysis.parameter.name
    if not truth:
        groups = tuple(np.zeros(0) for _ in trial_groups(trial))
        return [], Truths(np.zeros(0), groups, {name: np.zeros(0) for name in nuisance_keys(trial)})
    effect, _ = key_of(trial, truth[0])
    keys = [parameter if key == effect else key for key in truth[0]]

    points, batches = [], []
    for mapping in truth:
        batch, control = _truths_of(trial, mapping)
        columns = {name: values.tolist() for name, values in {parameter: batch.value, **batch.nuisance}.items()}
        if control:
            columns["control"] = control
        rows = zip(*(columns[key] for key in keys), strict=True)
        points += [dict(zip(keys, row, strict=True)) for row in rows]
        batches.append(batch)
    return points, concatenated(batches)


def concatenated(batches: Sequence[Truths]) -> Truths:
    """One batch after another."""
    groups = tuple(map(np.concatenate, zip(*(batch.groups for batch in batches), strict=True)))
    nuisance = {name: np.concatenate([batch.nuisance[name] for batch in batches]) for name in batches[0].nuisance}
    return Truths(np.concatenate([batch.value for batch in batches]), groups, nuisance)


def nuisance_points(trial: Trial) -> list[dict[str, float]]:
    """Each set of values that the design's truths, or those of its searches, give the nuisance parameters.

    Without such parameters there is one set, which is empty.
    """
    request, names = trial.analysis.design, nuisance_keys(trial)
    assert request is not None
    if not names:
        return [{}]
    found = []
    for truth in (request.truth, *(solve.truth for solve in request.solve.values())):
        found += [tuple(point[name] for name in names) for point in truth_grid(trial, truth)[0]]
    return [dict(zip(names, values, strict=True)) for values in dict.fromkeys(found)]


def ranges_of(batches: Sequence[Truths]) -> list[TruthRange]:
    """For each group, and then each nuisance parameter: the range of its values among the batches' possible truths."""
    truths = concatenated([batch[batch.possible] for batch in batches])
    columns = (*truths.groups, *truths.nuisance.values())
    return [(float(values.min()), float(values.max())) if len(values) else (0.0, 0.0) for values in columns]
