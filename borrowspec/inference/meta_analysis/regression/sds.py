"""The nodes of a stratum's between-study sd tau, under any prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.knots import narrow_points
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.trapezoid import Aim, LocalPolynomials, Steps, end_error, spacing_error

_ROW = np.zeros(1, np.intp)
_LEAST, _MOST = 1e-6, 1e13
"""In pooled standard errors. A smaller tau changes nothing, and beside a larger one the rows' digits are lost."""
_SURVEY_STEP = 1.0
_CROWDED = 9.0
"""How far into a crowded end the nodes may go."""


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(0, x))


@dataclass(frozen=True, eq=False)
class Stretch:
    """A range over which the prior is smooth, and a map from t onto the variable v of its support there.

    Towards an end that the likelihood cannot tell from its neighbourhood, v runs away as an exponential of t.
    """

    prior: Continuous
    log_weight: float
    cuts: tuple[float, float]
    """The ends of the range, in v."""
    crowded: tuple[float, float]
    """Below and above which t that happens."""
    even_from: float
    """Beyond this v, the nodes are even in tau itself, as the tail of a light prior needs."""

    def mapped(self, t: Array) -> tuple[Array, Array]:
        """v, and its slope."""
        below, above = np.exp(self.crowded[0] - t), np.exp(t - self.crowded[1])
        x, slope = t - below + above, 1 + below + above
        if np.isfinite(self.even_from):
            excess = np.maximum(x - self.even_from, -40)
            x, slope = x - excess + np.log(_softplus(excess)), slope * expit(excess) / _softplus(excess)
        low, high = self.cuts
        if np.isinf(low):
            return x - _softplus(x - high), slope * expit(high - x)
        share = expit(x - low) * expit(high - x) * -np.expm1(low - high)
        return np.minimum(low + _softplus(x - low) - _softplus(x - high), high), slope * share

    def unmapped(self, v: Array, steps: Steps) -> Array:
        """The t of each v, by Newton's method, as far as the nodes go."""
        at_nodes = self.mapped(steps.nodes)[0]
        t = np.interp(v, at_nodes, steps.nodes)
        for _ in range(4):
            reached, slope = self.mapped(t)
            t = np.clip(t + np.clip(np.nan_to_num((v - reached) / slope), -0.1, 0.1), steps.low, steps.high)
        return t


def _even_from(prior: Continuous) -> float:
    """An eighth of the tau at which the prior has fallen by 100, as a v; infinite for a heavy tail."""
    v = prior.transformed_hints.centre[0] + np.arange(0, 7, 0.05)
    logs = prior.transformed_log_density(_ROW, v).value
    fallen = np.flatnonzero(logs < np.maximum.accumulate(logs) - 100)
    return float(v[fallen[0]] - np.log(8)) if len(fallen) else np.inf


def _stretches(
    prior: Continuous, log_weight: float, unit: float, spread: float, tail: bool
) -> list[tuple[Stretch, Steps]]:
    """Those between the prior's corners, with a few nodes over all the values that the prior or the rows suggest."""
    transform, centre = prior.transform, float(prior.transformed_hints.centre[0])
    is_bounded = bool(np.isfinite(transform.upper))
    flat_below = float(np.log(unit / (transform.upper - transform.lower if is_bounded else 1)))
    flat_below = min(flat_below, 0.0) if is_bounded else flat_below
    start = float(np.clip(centre, flat_below - 3, flat_below))
    corners = narrow_points(prior.transformed_hints)
    found = []
    for low, high in pairwise([-np.inf, *np.unique(corners[np.isfinite(corners)]), np.inf]):
        first = min(start, high - 1) if np.isinf(low) else low - 1
        if np.isfinite(high) or is_bounded:
            last = high + 1 if np.isfinite(high) else max(centre, first, 0) + 2
            steps = Steps(first - 4, last + 4, _SURVEY_STEP, (first - _CROWDED, last + _CROWDED))
            found.append((Stretch(prior, log_weight, (low, high), (first, last), np.inf), steps))
            continue
        even_from = _even_from(prior) if tail else np.inf
        # Where the rows pull tau far into the prior's tail, even steps would be too many.
        even_from = max(even_from, np.log(spread / 8), first)
        limit = 5e3 + even_from if np.isfinite(even_from) else max(np.log(_MOST * unit), first + 5)
        end = min(max(centre, np.log(spread), first) + 3, limit)
        steps = Steps(first - 4, end, _SURVEY_STEP, (first - _CROWDED, limit))
        found.append((Stretch(prior, log_weight, (low, high), (first, np.inf), even_from), steps))
    return found


@dataclass(frozen=True)
class SdNodes:
    """The nodes of each stretch in turn, and then the prior's atoms."""

    stretches: tuple[Stretch, ...]
    steps: tuple[Steps, ...]
    atoms: tuple[tuple[float, Density], ...]
    """Each with its log weight."""
    unit: float
    """The smallest scale on which the likelihood changes with tau."""
    tilt: float = 0.0
    """The prior is multiplied by exp(tilt * tau^2)."""

    @classmethod
    def survey(cls, prior: Density, unit: float, spread: float, tail: bool) -> "SdNodes":
        """The first few nodes. `spread` is about that of the rows, and `tail` asks for nodes that suit the far tail."""
        found, atoms = [], []
        for log_weight, part in components(prior):
            if isinstance(part, Continuous):
                found += _stretches(part, float(log_weight[0]), unit, spread, tail)
            else:
                atoms.append((float(log_weight[0]), part))
        return cls(tuple(stretch for stretch, _ in found), tuple(steps for _, steps in found), tuple(atoms), unit)

    def __len__(self) -> int:
        return sum(map(len, self.steps)) + len(self.atoms)

    @cached_property
    def parts(self) -> list[slice]:
        """Where each stretch has its nodes."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, self.steps)]))]

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        values = [np.exp(atom.atoms[0][0]) for _, atom in self.atoms]
        logs = [np.array([log_weight]) for log_weight, _ in self.atoms]
        for stretch, steps in zip(self.stretches[::-1], self.steps[::-1], strict=True):
            v, slope = stretch.mapped(steps.nodes)
            log_density = stretch.prior.transformed_log_density(_ROW, v).value
            values.insert(0, stretch.prior.transform.natural(_ROW, v))
            logs.insert(0, np.fmax(log_density + np.log(slope * steps.spacing), -1e12) + stretch.log_weight)
        return np.concatenate(values), np.concatenate(logs)

    @property
    def values(self) -> Array:
        return self._nodes[0]

    @cached_property
    def taus(self) -> Array:
        """The values, kept away from 0."""
        return np.maximum(self.values, _LEAST * self.unit)

    @cached_property
    def log_weights(self) -> Array:
        """The prior probability of each node."""
        return np.asarray(self._nodes[1] + self.tilt * self.values**2)

    def tilted(self, tilt: float) -> "SdNodes":
        """The tilt may cancel the prior's tail, so the nodes end before their difference runs out of digits."""
        top = float(np.log(1e8 / tilt) / 2)
        steps = [
            replace(each, high=min(each.high, top), limits=(each.limits[0], min(each.limits[1], top)))
            if np.isinf(stretch.crowded[1]) and each.low < top
            else each
            for stretch, each in zip(self.stretches, self.steps, strict=True)
        ]
        return replace(self, steps=tuple(steps), tilt=tilt)

    @cached_property
    def thinned(self) -> Array:
        """Factors that make a rule of every other node, which is enough for a few digits."""
        factors = np.ones(len(self))
        for part in self.parts:
            factors[part] = np.resize([2.0, 0.0], part.stop - part.start)
        return factors

    def errors(self, masses: Array, axis: int = -1) -> Array:
        """The absolute error of each sum of masses at the nodes, along that axis."""
        masses = np.moveaxis(masses, axis, -1)
        errors = [spacing_error(masses[..., part]) + end_error(masses[..., part]) for part in self.parts]
        return sum(errors, np.zeros(masses.shape[:-1]))

    def improved(self, logs: Array, aim: Aim) -> "SdNodes":
        """Given the log posterior probability of each node. They are unchanged if they meet the aim."""
        masses = np.exp(logs)
        return replace(
            self,
            steps=tuple(
                steps.improved(logs[part], float(spacing_error(masses[part])), aim)
                for steps, part in zip(self.steps, self.parts, strict=True)
            ),
        )

    @property
    def has_heavy_tail(self) -> bool:
        """Or has nodes that are not meant for a tail."""
        return any(np.isinf(stretch.crowded[1]) and np.isinf(stretch.even_from) for stretch in self.stretches)

    def halved(self) -> "SdNodes":
        """With half the step."""
        return replace(self, steps=tuple(replace(steps, step=steps.spacing / 2) for steps in self.steps))

    def posterior(self, logs: Array, error_scale: float) -> Density:
        """The density that has these log probabilities at the nodes. Errors are multiplied by `error_scale`."""
        parts: list[Density] = []
        weights = []
        for stretch, steps, part in zip(self.stretches, self.steps, self.parts, strict=True):
            if log_total(logs[part]) > -30:
                evidence = logs[part] - self.log_weights[part]
                parts.append(_updated(stretch, steps, np.exp(logs[part]), evidence, error_scale))
                weights.append(log_total(logs[part]))
        parts += [atom for _, atom in self.atoms]
        return mix(parts, [*weights, *logs[len(logs) - len(self.atoms) :]], 1)


def _updated(stretch: Stretch, steps: Steps, masses: Array, evidence: Array, error_scale: float) -> Normalised:
    """The prior on a stretch, times a likelihood whose logs at the nodes are `evidence`."""
    prior, between = stretch.prior, LocalPolynomials(Logs(evidence[None]), steps.nodes, 14)
    nodes = stretch.mapped(steps.nodes)[0]

    def integrand(rows: Array, v: Array) -> Logs:
        logs = between(rows, stretch.unmapped(v, steps))
        prior_logs = prior.transformed_log_density(rows, v)
        value = np.where((v >= nodes[0]) & (v <= nodes[-1]), logs.value + prior_logs.value, -np.inf)
        # A polynomial's error changes its sign at every node, so little of it reaches a probability.
        return Logs(value, logs.error * error_scale / 100 + prior_logs.error)

    shares = np.cumsum(masses) - masses / 2
    low, centre, high = np.interp(np.array([0.16, 0.5, 0.84]) * masses.sum(), shares, nodes)
    ends = [end for end in stretch.cuts if np.isfinite(end)]
    hints = NodeHints(np.array([[centre, *ends]]), np.array([[(high - low) / 2, *np.zeros(len(ends))]]))
    density = Normalised(integrand, prior.transform, hints)
    density.name, density.light = "the heterogeneity", True
    return density
