"""A group's posterior density within one component: its posteriors given the hyperparameters, averaged.

A small spread between groups makes those much narrower than the steps between the nodes. So the nodes are taken as
lines along the axis that moves the component the most, and a line whose sum would be spiky is integrated instead.
"""

from functools import cached_property, partial

import numpy as np

from borrowspec.expressions.arrays import Array, Values, pick
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.nodes import Member, is_normal
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.densities.knots import as_corners
from borrowspec.inference.densities.mixtures import overall
from borrowspec.inference.hyperparameters.nested import as_batch
from borrowspec.inference.protocols.groups.members import ObservedGroup
from borrowspec.inference.protocols.groups.nodes import Nodes
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.lattice import FINENESS, local_weights, roughness, subdivided
from borrowspec.quadrature.logs import Logs, in_chunks
from borrowspec.quadrature.transforms import SupportTransform

_LIGHTEST, _FRINGE = 1e-21, 1e-17
"""Lighter nodes are left out. The lines that are a little heavier show where that matters."""
UNSEEN, _RIPPLE = 1e-13, 1e-13
"""A node that light changes no probability. And about the error of a mass between the nodes."""
_AT_ONCE = 100_000
_MOST_KEPT = 10_000
"""With more nodes, what lies between them is too large to be kept for every group."""
_STENCIL = 6
_REMOTE = 40
"""In widths: so far from its centre a light-tailed density is nil."""
_CLIFF = 1.5
"""However wide a beta or a gamma density is on the working scale, it can fall away within about this distance."""
_GENTLE = 0.25
"""By what share of its width a smooth density may move or grow from node to node, for a sum to integrate it."""
_POINTLIKE = 1e-7
"""In steps: a narrower density has too few digits to be integrated, and is taken as a point."""
_ROW = np.zeros((1, 1), np.intp)


class Lines:
    """The density in the variable v of `transform`, for any family."""

    def __init__(self, group: ObservedGroup, component: int, nodes: Nodes, masses: Array, log_predictives: Array):
        """The last two have the dimensions of the nodes, and the masses add up to 1."""
        self.group, self.nodes = group, nodes
        self.distribution = group.arm.reduced.components[component].distribution
        self._idle = tuple(i for i, count in enumerate(log_predictives.shape) if count == 1)
        """The axes that do not bear on the component."""
        self._used = [i for i in range(masses.ndim) if i not in self._idle]
        self._shape_of_nodes = log_predictives.shape
        kernels, index = self._kernels(nodes.values, masses.ndim)
        self.is_moving = bool(np.ndim(kernels.transform.lower) or np.ndim(kernels.transform.upper))
        """Whether an end of the support moves with a hyperparameter."""
        self.transform = SupportTransform.whole(group.arm.scale) if self.is_moving else kernels.transform
        has_corner = isinstance(self.distribution, Member) and not self.distribution.family.smooth
        self._is_smooth = not (self.is_moving or has_corner)
        self._is_log_concave = kernels.log_concave and kernels.transform.is_whole
        self._has_cliff = kernels.transform.support != IDENTITY and not is_normal(self.distribution, group.arm.scale)

        centres, widths = self._shape(kernels, index)
        self.main = max(self._used, key=partial(_mean_move, masses.sum(self._idle, keepdims=True), centres, widths))
        self.axis, self.error = nodes.axes[self.main], self.roughness_of(masses) / 3
        self._heavy: Array | slice = slice(None)
        # A spread too small for a float leaves a line without values.
        is_whole = np.isfinite(self.as_lines(centres + widths + log_predictives)).all(1)
        self._heavy = self.masses_on_lines(masses).sum(1) > np.where(is_whole, _LIGHTEST, 1e3 * UNSEEN)
        self.masses = self.masses_on_lines(masses)
        self.log_predictives = np.clip(np.nan_to_num(self.as_lines(log_predictives)), -1e12, 1e12)
        self.centres, self.widths = self.as_lines(centres), self.as_lines(widths)
        self._points = [self.as_lines(v.flat[0] if i in self._idle else v) for i, v in enumerate(nodes.points)]

    def as_lines(self, array: Array) -> Array:
        """From the dimensions of the nodes to (lines, nodes along them). Every other line is enough for a sum."""
        kept = tuple(slice(None, None, 1 if i == self.main else 2) for i in range(len(self._shape_of_nodes)))
        lines = np.moveaxis(np.broadcast_to(array, self._shape_of_nodes)[kept], self.main, -1)
        return lines.reshape(-1, len(self.axis))[self._heavy]

    def masses_on_lines(self, masses: Array) -> Array:
        """The same for masses, which still add up to 1."""
        return np.asarray(self.as_lines(masses.sum(self._idle, keepdims=True)) * 2 ** (len(self._used) - 1))

    def roughness_of(self, masses: Array) -> float:
        """Along all the axes that bear on the component."""
        masses = masses.sum(self._idle, keepdims=True)
        return sum(roughness(np.moveaxis(masses, i, -1)) for i in self._used)

    def _kernels(self, hyperparameters: Values, dimensions: int) -> tuple[Continuous, Array]:
        """The component at hyperparameters of any shape, and the rows that address it."""
        arm = self.group.arm
        batch, index = as_batch(self.distribution, {**self.group.prior.values, **hyperparameters}, dimensions)
        kernels = arm.evaluator.density(self.distribution, arm.scale, batch, index.size)
        assert isinstance(kernels, Continuous)
        return kernels, index

    def _shape(self, kernels: Continuous, index: Array) -> tuple[Array, Array]:
        hints = kernels.hints if self.is_moving else kernels.transformed_hints
        return pick(hints.centre, index), pick(hints.width, index)

    def _between(self, lines: Array, places: Array) -> tuple[Continuous, Array]:
        """The component at these places along these lines."""
        points = [self.axis.point(places) if i == self.main else v[lines, 0] for i, v in enumerate(self._points)]
        return self._kernels(self.nodes.values_at(points), places.ndim)

    def _log_prior(self, kernels: Continuous, index: Array, v: Array) -> Array:
        """Where a formula has lost its digits, this leaves mass out, which the total will show if it matters."""
        logs = (kernels.log_density if self.is_moving else kernels.transformed_log_density)(index, v).value
        return np.where(logs < np.inf, logs, -np.inf)

    @cached_property
    def hints(self) -> NodeHints:
        """Of the posterior. Around a fixed centre, a spread that can be very small leaves a cusp."""
        heavy = self.masses > 1e-6 * self.masses.max()
        masses, centres = self.masses[heavy], self.centres[heavy]
        each = NodeHints.one(centres, self.widths[heavy], len(masses)) * self.transform.inward(
            self.group.likelihood.focus
        ).sized(len(masses))
        hints = overall(masses[None] / masses.sum(), each.centre[None], each.width[None])
        spread = np.sqrt(masses @ np.minimum(each.width, 100 * hints.width) ** 2 / masses.sum())
        hints = NodeHints(hints.centres, np.maximum(hints.widths, spread))
        return hints + NodeHints.one(centres[0], 0.0, 1) if np.ptp(centres) == 0 else hints

    @cached_property
    def _log_others(self) -> Array:
        """At each node: the posterior's mass without this group's own predictive."""
        return np.asarray(np.log(np.where(self.masses > _LIGHTEST, self.masses, 0)) - self.log_predictives)

    @cached_property
    def _fine(self) -> tuple[Array, Array]:
        """The masses and the log predictives, between the nodes too."""
        # Between light nodes an interpolant shows only the ripples of distant heavy ones.
        is_heavy = np.repeat(np.maximum(self.masses, np.roll(self.masses, -1, 1)) > _FRINGE / 10, FINENESS, 1)
        masses = subdivided(self.masses, local=False)
        return masses * is_heavy[:, : masses.shape[1]], subdivided(self.log_predictives, local=True)

    def _others_between(self, lines: Array, places: Array) -> Array:
        """`_log_others` at any places along these lines."""
        fine = self._fine
        count = fine[0].shape[1]
        held = np.clip(places * FINENESS, 0, count - 1)
        first, weights = local_weights(held, count, _STENCIL)
        first = first + lines * count
        masses, logs = (sum(weight * each.take(first + i) for i, weight in enumerate(weights)) for each in fine)
        return np.where((masses > 0) & (held > 0) & (held < count - 1), np.log(masses) - logs, -np.inf)

    @cached_property
    def _parts(self) -> Array:
        """For each line, into how many parts its steps must be cut for a sum to be its integral; 0 if too many."""
        finest = np.minimum(self.widths[:, 1:], _CLIFF if self._has_cliff else np.inf)
        moves = np.abs(np.diff(self.centres)) / finest + np.abs(np.diff(np.log(self.widths)))
        matters = np.maximum(self.masses[:, 1:], self.masses[:, :-1]) > UNSEEN
        # An edge or a corner that does not move is no obstacle.
        is_smooth = self._is_smooth or (not self.is_moving and np.ptp(self.centres) == 0)
        parts = 2 ** np.ceil(np.log2(np.where(matters, moves / _GENTLE, 0).max(1).clip(1)))
        return np.where(is_smooth & (parts <= FINENESS), parts, 0).astype(int)

    @cached_property
    def _summed(self) -> tuple[Array, Array, Continuous, Array]:
        """At the nodes of the lines that are summed: the line, `_log_others`, the component and its row."""
        fine_masses, fine_logs = self._fine
        strides = FINENESS // np.maximum(self._parts, 1)
        is_node = (np.arange(fine_masses.shape[1]) % strides[:, None] == 0) & (self._parts[:, None] > 0)
        lines, places = np.nonzero(is_node & (fine_masses > 0))
        logs = np.log(fine_masses[lines, places] / self._parts[lines]) - fine_logs[lines, places]
        return lines, logs, *self._between(lines, places / FINENESS)

    @property
    def has_kernel(self) -> bool:
        """Whether `kernel` serves: here, if a plain sum over the nodes does."""
        return bool(self.transform.is_whole and np.all(self._parts == 1))

    def kernel(self, v: Array) -> tuple[Array, Array]:
        """The matrix (points, lines * nodes) from masses to their density; and which lines it interpolates."""
        kernels, index = self._between(*np.divmod(np.arange(self.masses.size), len(self.axis)))
        return np.exp(self._log_prior(kernels, index[None], v[:, None])), np.zeros(len(self.masses), bool)

    def resolution(self) -> tuple[Array, Array]:
        """Points where the density has its bulk, and how many points per unit of v it needs there."""
        middle, heavy = np.argmax(self.masses.sum(1)), self.masses.sum(0) > 1e-5
        return self.centres[middle, heavy], 2.6 / np.minimum(self.widths[middle, heavy], _CLIFF / 3)

    def _crossings(self, lines: Array, v: Array) -> tuple[Array, Array, Array]:
        """Where along each line the component's centre is at its v, or NaN; its width there in steps; and its speed."""
        gaps = self.centres[lines] - v[:, None]
        crosses = gaps[:, 1:] * gaps[:, :-1] <= 0
        before = np.argmax(crosses * (self.masses[lines, 1:] + _LIGHTEST), 1)
        gap, further = (gaps[np.arange(len(v)), before + side] for side in (0, 1))
        place, speed = before + np.clip(np.nan_to_num(gap / (gap - further)), 0, 1), further - gap
        for _ in range(4):
            centres, widths = self._shape(*self._between(lines[:, None], place[:, None] + [-1e-4, 0, 1e-4]))
            centres, widths = (np.broadcast_to(each, (len(v), 3)) for each in (centres, widths))
            speed = (centres[:, 2] - centres[:, 0]) / 2e-4
            place = np.clip(place + np.nan_to_num((v - centres[:, 1]) / speed), before, before + 1)
        found = crosses.any(1) & (speed != 0)
        return np.where(found, place, np.nan), widths[:, 1] / np.abs(speed), np.abs(speed)

    def _integrals(self, lines: Array, v: Array) -> Logs:
        """The log of the prior that the other groups give each point, along its line."""
        places, widths, speeds = self._crossings(lines, v)
        is_found, last = ~np.isnan(places), len(self.axis) - 1
        is_narrow = is_found & (widths < last / 8)
        hints = NodeHints.one(
            np.where(is_narrow, places, np.argmax(self.masses, 1)[lines]),
            np.where(is_narrow & (widths > 0), widths, last / 8),
            len(v),
        )

        def integrand(chosen: Array, index: Array, place: Array) -> Logs:
            each = chosen[index]
            others = self._others_between(lines[each], place)
            prior = self._log_prior(*self._between(lines[each], np.clip(place, 0, last)), v[each])
            # The ripples of the masses count for as much as they are, however little the line has there.
            ripples = np.fmin(_RIPPLE / self.masses[lines[each], np.clip(place, 0, last).astype(int)], 1)
            rounding = 1e-10 + 3e-14 / hints.width[each]
            return Logs(others + prior, ripples + rounding)

        as_points = self._others_between(lines, np.nan_to_num(places)) - np.log(speeds)
        logs = Logs(np.where(is_found, np.fmax(as_points, -np.inf), -np.inf), np.zeros(len(v)))
        is_pointlike = is_found & ~(widths >= _POINTLIKE)
        # On the working scale, a beta or a gamma density of a small shape has a tail far longer than its width.
        reach = np.where(self._has_cliff & (self.widths.max(1) > 0.5), np.inf, self.widths.max(1))
        is_peak = self._is_log_concave & is_found & (widths < 1) & np.isfinite(reach[lines])
        outside = np.fmax(self.centres.min(1)[lines] - v, v - self.centres.max(1)[lines])
        is_remote = (self._is_log_concave or self.is_moving) & (outside > _REMOTE * reach[lines])
        if len(peaks := np.flatnonzero(is_peak & ~is_pointlike & (as_points > -np.inf))):
            logs = logs.replaced(peaks, integrate_peaks(partial(integrand, peaks), hints[peaks]))
        if len(rest := np.flatnonzero(~(is_peak | is_pointlike | is_remote))):
            ends = as_corners(np.array([0.0, last]))
            panels = integrate(partial(integrand, rest), hints[rest] + ends, reach=6, tolerance=1e-9)
            logs = logs.replaced(rest, panels.total)
        return logs

    def _by_line(self, v: Array, log_likelihood: Array) -> tuple[Array, Array]:
        """As (points, lines): what each line adds to the density, and the error of that."""
        terms, errors = np.zeros((2, len(v), len(self.masses)))
        if self._parts.any() and len(self._summed[0]):
            lines, others, kernels, index = self._summed
            present, starts = np.unique(lines, return_index=True)
            for part in np.array_split(np.arange(len(v)), min(len(v), len(v) * len(lines) // _AT_ONCE + 1)):
                logs = self._log_prior(kernels, index[None], v[part, None]) + others + log_likelihood[part, None]
                terms[part[:, None], present] = np.add.reduceat(np.exp(logs), starts, 1)
        points, lines = np.nonzero(np.broadcast_to(self._parts == 0, terms.shape))
        if len(lines):
            integrals = self._integrals(lines, v[points])
            terms[points, lines] = found = np.exp(np.fmax(integrals.value + log_likelihood[points], -np.inf))
            errors[points, lines] = found * np.fmin(integrals.error, 1)
        return terms, errors

    def __call__(self, rows: Array, v: Array) -> Logs:
        points = v.ravel()
        likelihood = self.group.likelihood
        own = np.zeros(len(points))
        if not likelihood.is_empty:
            own = likelihood.log(_ROW, self.transform.working(_ROW, points[None])).value[0]
        is_fringe = self.masses.sum(1) < _FRINGE

        def density(part: slice) -> Logs:
            terms, errors = self._by_line(points[part], own[part])
            total = terms.sum(1)
            return Logs(np.log(total), np.nan_to_num((errors.sum(1) + terms @ is_fringe) / total) + 1e-11)

        logs = in_chunks(density, len(points), max(1, 4 * _AT_ONCE // self.masses.size))
        if self.masses.size > _MOST_KEPT:
            vars(self).pop("_fine", None)
            vars(self).pop("_summed", None)
        return logs.reshape(v.shape)


def _mean_move(masses: Array, centres: Array, widths: Array, axis: int) -> float:
    """How far a component moves, or else grows, from one node of an axis to the next."""
    centres, widths = (np.broadcast_to(each, masses.shape) for each in (centres, widths))
    moves = np.abs(np.gradient(centres, axis=axis)) / widths + 1e-3 * np.abs(np.gradient(np.log(widths), axis=axis))
    return float(np.nansum(masses * np.log1p(np.minimum(moves, 1e6))))
