"""A design prior as a distribution over truths, and the mean of a probability under it."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy.special import ndtr

from borrowspec.design.counts.boundary import bounds_of
from borrowspec.design.success_surface import direction_of
from borrowspec.design.truths import (
    TreatmentKey,
    Truths,
    check_nuisance,
    common_scale,
    group_scale,
    has_control,
    key_of,
    nuisance_keys,
)
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.spec.plan import TruthPrior

_RADIUS = 6.5
"""In normal scores: a circle this wide holds all but 1e-9 of two independent priors."""
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_ROUNDING = 1e-13
_BESIDE = 1e-2
"""How far from a jump the next cut of an integral lies, as a share of the prior's width."""
_NUISANCE_TAIL, _NUISANCE_ERROR = 1e-9, 1e-8
"""A nuisance parameter's values further out than this count as the nearest inside; and the error of a chance at one."""
_ROW = np.zeros(1, np.intp)

Chance = Callable[[Truths], tuple[Array, Array]]
"""From possible truths to a probability at each, and its error."""


def density_of(prior: TruthPrior, trial: Trial) -> Density:
    (arm,) = Trial(prior.as_analysis(), trial.evaluator).arms
    assert arm.prior is not None, "loading refuses a prior that is no distribution"
    return arm.prior.density


def natural_values(density: Density, z: Array) -> Array:
    """The values at these points of the density's working scale. Only an atom is put on an end of the range."""
    scale = density.scale
    if scale == IDENTITY:
        return z
    values = to_natural(scale, z)
    inside = np.clip(values, np.finfo(float).tiny, np.nextafter(float(scale.upper), 0))
    return np.asarray(np.where(np.isfinite(z), inside, values))


def _corners(points: Array) -> NodeHints:
    """Tells an integral to cut its range at those of the points (rows, points) that are finite."""
    points = np.where(np.isfinite(points), points, np.nan)
    return NodeHints(points, np.zeros_like(points)).beside()


def _far_value(density: Density, tail: float, upper: bool) -> Array:
    """The value beyond which one of the density's tails has this probability."""
    return natural_values(density, density.quantile(_ROW, np.array([tail]), upper))


class Belief:
    """Independent priors for the key that stands for the parameter, any control and each nuisance parameter."""

    def __init__(self, trial: Trial, priors: Mapping[str, TruthPrior]) -> None:
        self.trial = trial
        name, self.key = key_of(trial, priors)
        self.keyed = density_of(priors[name], trial)
        self.control = density_of(priors["control"], trial) if has_control(trial) else None
        self.nuisance = {name: density_of(priors[name], trial) for name in nuisance_keys(trial)}
        if self.nuisance:
            corners = np.array(list(product(*self._nuisance_ends.values())))
            check_nuisance(
                trial, dict(zip(self.nuisance, corners.T, strict=True)), priors[next(iter(self.nuisance))].at
            )
        scale = group_scale(trial)
        self.group_range = np.array([float(scale.lower), float(scale.upper)])
        null_value = trial.analysis.parameter.null_value
        self.null_value = trial.value(null_value) if null_value is not None and trial.direction else np.nan
        """NaN if there is none, or no side of it is known to be the better one."""
        self._is_higher_better = trial.direction * self.key.direction > 0
        """Of the key's values."""

    @cached_property
    def _atoms(self) -> Array:
        """The key's values that have a probability of their own."""
        return natural_values(self.keyed, self.keyed.atoms[0][0])

    @cached_property
    def _peak_bounds(self) -> Array:
        """The parameter's values that the criteria name, if they pull both ways; otherwise none.

        Success is then likely only between such values, which the nodes of a wide prior could step over.
        """
        looks = (*interim_looks(self.trial), final_look(self.trial))
        if direction_of(looks):
            return np.zeros(0)
        return np.unique(np.concatenate([bounds_of(self.trial, look) for look in looks]))

    @cached_property
    def _mass_outside(self) -> tuple[float, float]:
        """The key's mass below, and above, the values that it takes as the parameter varies."""
        low, high = (to_working(self.keyed.scale, np.array([end])) for end in self.key.extent)
        below = self.keyed.tail(_ROW, low).value - self.keyed.mass_at(_ROW, low) if np.isfinite(low) else 0.0
        above = self.keyed.tail(_ROW, high, upper=True).value if np.isfinite(high) else 0.0
        return float(np.sum(below)), float(np.sum(above))

    @cached_property
    def _nuisance_ends(self) -> dict[str, Array]:
        """The least and the greatest value of each nuisance parameter at which a chance is asked for."""
        return {
            name: np.concatenate([_far_value(density, _NUISANCE_TAIL, upper) for upper in (False, True)])
            for name, density in self.nuisance.items()
        }

    def _over_one_nuisance(self, name: str, chance: Chance, truths: Truths) -> tuple[Array, Array]:
        density = self.nuisance[name]

        def integrand(rows: Array, z: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, z.shape)
            chosen = truths[flat(rows, shape)]
            values = np.clip(natural_values(density, flat(z, shape)), *self._nuisance_ends[name])
            probability, error = chance(chosen.with_nuisance({**chosen.nuisance, name: values}))
            return Logs(np.zeros(len(chosen)), error + _NUISANCE_ERROR, probability).reshape(shape)

        total = density.expect(integrand, len(truths))
        return np.asarray(total.factor), total.error

    def over_nuisance(self, chance: Chance) -> Chance:
        """The mean of a chance over the nuisance parameters, at truths that do not give them."""
        for name in self.nuisance:
            chance = partial(self._over_one_nuisance, name, chance)
        return chance

    def _in_range(self, keyed: Array, controls: Array | None) -> Truths:
        """The truths at these values, with each group's moved into its range. Nuisance parameters span their own."""
        keyed = np.clip(keyed, *self.key.extent)
        if controls is not None:
            controls = np.clip(controls, *self.group_range)
        treatments = np.clip(self.key.first_group(keyed, controls), *self.group_range)
        groups = (treatments,) if controls is None else (treatments, controls)
        nuisance = {name: np.resize(ends, len(keyed)) for name, ends in self._nuisance_ends.items()}
        return Truths(self.key.parameter(keyed, controls), groups, nuisance)

    def circle(self, radius: float = _RADIUS) -> Truths:
        """Truths on a circle with this radius in normal scores, and by default around nearly all of the mass."""
        rows = np.zeros(len(_ANGLES), np.intp)
        below, above = self._mass_outside
        shares = below + (1 - below - above) * ndtr(radius * np.cos(_ANGLES))
        keyed = natural_values(self.keyed, self.keyed.quantile(rows, shares))
        if self.control is None:
            return self._in_range(keyed, None)
        controls = self.control.quantile(rows, ndtr(radius * np.sin(_ANGLES)))
        return self._in_range(keyed, natural_values(self.control, controls))

    def worst_truths(self, tail: float) -> Truths:
        """Truths so far into the null side that those which lie beyond have about this probability."""
        upper = not self._is_higher_better
        keyed = _far_value(self.keyed, self._mass_outside[upper] + tail, upper)
        if self.control is None:
            return self._in_range(keyed, None)
        if not isinstance(self.key, TreatmentKey):
            # Whether a truth is null then says nothing of the control.
            tail = ndtr(-_RADIUS)
        controls = np.concatenate([_far_value(self.control, tail, side) for side in (False, True)])
        return self._in_range(np.repeat(keyed, 2), controls)

    def drawn(self, uniforms: Array) -> tuple[Truths, Array]:
        """A truth, possible or not, from each row of uniform numbers; and whether it is null.

        A row has one for the parameter, one for a control, and one for each nuisance parameter.
        """
        rows = np.zeros(len(uniforms), np.intp)
        points = self.keyed.quantile(rows, uniforms[:, 0])
        control_points = None if self.control is None else self.control.quantile(rows, uniforms[:, 1])
        edges = self._null_edges(control_points)
        truths = self.key.truths(natural_values(self.keyed, points), self._controls_at(control_points))
        nuisance = {}
        for (name, density), shares in zip(self.nuisance.items(), uniforms.T[2:], strict=True):
            nuisance[name] = natural_values(density, density.quantile(rows, shares))
        return truths.with_nuisance(nuisance), points <= edges if self._is_higher_better else points >= edges

    def _null_edges(self, control_points: Array | None) -> Array:
        """For each control, or for none: the last point of the key's working scale that is null; NaN if none is."""
        controls = self._controls_at(control_points)
        count = 1 if controls is None else len(controls)
        null = np.full(count, self.null_value)
        edges = self.key.at_parameter(null, controls)
        scale = self.keyed.scale
        is_beyond = edges < float(scale.lower) if self._is_higher_better else edges > float(scale.upper)
        points = np.where(is_beyond, np.nan, to_working(scale, edges))
        if control_points is not None and self._compares_on_working_scale:
            points = control_points
        # An atom that misses the null value only by rounding is null.
        rounding = np.maximum(self.key.rounding(null, controls), _ROUNDING * np.abs(null))
        for atom, position in zip(self._atoms, self.keyed.atoms[0][0], strict=True):
            value = self.key.parameter(np.full(count, atom), controls)
            points = np.where(np.abs(value - null) <= rounding, position, points)
        return points

    @cached_property
    def _compares_on_working_scale(self) -> bool:
        """Whether equal arms are null, and share a scale. That keeps its digits where a probability rounds to 1."""
        is_shared = self.control is not None and self.control.scale == self.keyed.scale
        is_no_effect = to_working(self.trial.scale, np.float64(self.null_value)) == 0
        return bool(is_shared and is_no_effect and isinstance(self.key, TreatmentKey))

    def _controls_at(self, points: Array | None) -> Array | None:
        return None if self.control is None or points is None else natural_values(self.control, points)

    def _possible_range(self, controls: Array | None) -> Array:
        """For each control, or for none: the least and the greatest point of the key that leaves a truth possible."""
        ends = self.group_range[None]
        if controls is None:
            ends = self.key.at_parameter(ends, None)
        elif isinstance(self.key, TreatmentKey):
            ends = np.repeat(ends, len(controls), 0)
        else:
            ends = self.key.at_parameter(TreatmentKey(self.trial).parameter(ends, controls[:, None]), None)
        points = to_working(self.keyed.scale, ends)[:, :: self.key.direction]
        return np.where(np.isnan(points), [-np.inf, np.inf], points)

    def _key_cuts(self, controls: Array | None, edges: Array, is_null: bool) -> NodeHints:
        """For each control: the ends of the key's possible values on one side of the null `edges`.

        A cut just inside each end keeps the integral from missing a side that lies wholly in a remote tail.
        """
        low, high = self._possible_range(controls).T
        if is_null == self._is_higher_better:
            high = np.fmin(high, edges)
        else:
            low = np.fmax(low, edges)
        step = _BESIDE * np.fmin(self.keyed.hints.width, high - low)
        cuts = [low, low + step, high - step, high]
        for bound in self._peak_bounds:
            points = to_working(self.keyed.scale, self.key.at_parameter(np.full(len(low), bound), controls))
            cuts.append(np.clip(points, low, high))
        return _corners(np.stack(cuts, 1))

    def _control_cuts(self, control: Density) -> NodeHints:
        """The control's values at which it, or an atom or an end of the key's prior, becomes impossible or null."""
        ends = [np.ravel(part.working_ends) for _, part in components(self.keyed)]
        if len(self._peak_bounds):
            ends += [part.hints.centre for _, part in components(self.keyed)]
        keyed = np.unique(np.append(self._atoms, natural_values(self.keyed, np.concatenate(ends))))
        if isinstance(self.key, TreatmentKey):
            treatments, values = keyed, np.append(self._peak_bounds, self.null_value)
        else:
            treatments, values = self.group_range, self.key.parameter(keyed, None)
        common = common_scale(self.trial)
        differences = np.subtract.outer(to_working(common, treatments), to_working(self.trial.scale, values))
        jumps = np.unique(to_natural(common, differences))
        low, high = self.group_range
        points = to_working(control.scale, jumps[(low < jumps) & (jumps < high)])
        step = _BESIDE * control.hints.width
        cuts = [to_working(control.scale, self.group_range), points - step, points, points + step]
        return _corners(np.concatenate(cuts)[None])

    def _over_key(self, chance: Chance, is_null: bool, control_points: Array | None) -> Logs:
        """For each control: the log mass of the possible truths on one side, with their mean chance as its factor."""
        controls = self._controls_at(control_points)
        edges = self._null_edges(control_points)

        def integrand(rows: Array, z: Array) -> Logs:
            shape = np.broadcast_shapes(rows.shape, z.shape)
            rows, z = flat(rows, shape), flat(z, shape)
            on_null_side = z <= edges[rows] if self._is_higher_better else z >= edges[rows]
            counted = on_null_side == is_null
            true_controls = None if controls is None else controls[rows[counted]]
            truths = self.key.truths(natural_values(self.keyed, z[counted]), true_controls)
            counted[counted] = truths.possible
            probability, error = np.zeros((2, len(z)))
            if counted.any():
                probability[counted], error[counted] = chance(truths[truths.possible])
            return Logs(np.where(counted, 0.0, -np.inf), error, probability).reshape(shape)

        return self.keyed.expect(integrand, len(edges), self._key_cuts(controls, edges, is_null))

    def mean(self, chance: Chance, is_null: bool) -> Logs:
        """The log mass of the possible truths on one side of the null value, with their mean chance as its factor.

        Without a null value, no truth is on the null side.
        """
        if self.control is None:
            return self._over_key(chance, is_null, None)

        def given_control(_: Array, points: Array) -> Logs:
            return self._over_key(chance, is_null, points.ravel()).reshape(points.shape)

        return self.control.expect(given_control, 1, self._control_cuts(self.control))
