"""The integral over the mean and the coefficients, at many values of the between-study sds at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise, product

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import cleaned, log_sum
from borrowspec.audit.direct.integration.panels import legendre_series, nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.model.priors.convolution import hermite_rule, log_normal
from borrowspec.audit.direct.model.priors.densities import GivenDensity
from borrowspec.audit.direct.model.priors.regression.slices import EDGES, Slices
from borrowspec.audit.direct.model.priors.regression.studies import LOWEST, DirectStudy

_AT_ONCE = 100_000
"""How many points are held in memory."""
_NEWTON_STEPS = 8
_ORDERS_ALONG, _ORDERS_ACROSS = (4, 6, 8, 11, 15, 20, 28, 40), (2, 3, 4, 6, 8, 11, 15, 20, 28, 40)
"""The numbers of nodes that are tried: in each panel of the quantity, and on each other axis."""
_MOST_ACROSS, _MOST_EVALUATIONS = 2000, 1e9
_PROBED_SHARES, _PROBED_PLACES = np.array([0.03, 0.5, 0.9, 0.99]), np.array([-3.1, -1.3, 0.4, 2.1])
"""Where orders are compared: at these shares of the sds' mass, and so many widths from the centre."""


@dataclass(frozen=True)
class Quantity:
    """The sum of the coefficients times `terms`, plus the effect of any `study`."""

    terms: tuple[float, ...]
    study: DirectStudy | None = None
    tilt: int = 0
    """The integrand has the factor exp(tilt * the quantity)."""


class GivenSds:
    """The joint density of the studies and the coefficients, whose priors are normal or flat.

    A point is in coordinates in which the studies would have about unit precision if they did not differ, so that a
    covariate's offset costs no digits. A quantity's study has its effect over its sd as one more coordinate.
    """

    def __init__(self, studies: Sequence[DirectStudy], priors: Sequence[GivenDensity], effort: Effort) -> None:
        self.studies, self.priors, self.effort = studies, priors, effort
        self.pooled_width = sum(study.width**-2 for study in studies) ** -0.5
        peaks = [prior.peaks[0] if prior.is_proper else (0.0, np.inf) for prior in priors]
        self.centres, self.widths = np.array(peaks).T
        rows = [study.terms * np.sqrt(study.precisions)[:, None] for study in studies]
        self.basis = np.linalg.inv(np.linalg.qr(np.vstack([*rows, np.diag(1 / self.widths)]), mode="r"))
        self.is_normal = studies[0].observations[0].likelihood.is_normal
        """If so, the log of the integrand is a parabola, and one node at its peak gives the integral."""

    def _direction(self, quantity: Quantity, taus: Array) -> Array:
        """For each row of sds, the quantity's slope along each coordinate."""
        slopes = np.tile(quantity.terms @ self.basis, (len(taus), 1))
        return np.column_stack([slopes, taus[:, quantity.study.stratum]]) if quantity.study else slopes

    def _log_joint(self, quantity: Quantity, taus: Array, points: Array) -> Array:
        """`points` has an axis for the rows of `taus`, one for any number of points, and one for the coordinates."""
        values = np.tensordot(self.basis, points[..., : len(self.basis)], (1, 2))
        logs = quantity.tilt * np.tensordot(quantity.terms, values, 1)
        for prior, value in zip(self.priors, values, strict=True):
            logs += prior.log_density(Points(value))
        for study in self.studies:
            means, tau = np.tensordot(study.terms, values, 1), taus[:, study.stratum]
            if study is quantity.study:
                logs += log_normal(points[..., -1], 1.0) + study.given_effect(means + tau[:, None] * points[..., -1])
            else:
                logs += study.log_likelihood(means, tau)
        return np.maximum(cleaned(logs), LOWEST)

    @cached_property
    def _least_squares(self) -> tuple[Array, Array]:
        """Rows of slopes, each with its target last: each study's weighted mean, and those that no sd affects."""
        between = []
        fixed = [np.column_stack([self.basis, self.centres]) / self.widths[:, None]]
        for study in self.studies:
            rows = np.column_stack([study.terms @ self.basis, study.centres])
            between.append(study.shares @ rows)
            fixed.append((rows - between[-1]) * np.sqrt(study.precisions)[:, None])
        return np.array(between), np.vstack(fixed)

    def _rough_peak(self, quantity: Quantity, taus: Array) -> tuple[Array, Array]:
        """The centre and a root of the covariance that there would be if every row and prior were normal."""
        between, fixed = self._least_squares
        size = len(self.basis)
        weights = np.column_stack([1 / (study.width**2 + taus[:, study.stratum] ** 2) for study in self.studies])
        if quantity.study:
            own = self.studies.index(quantity.study)
            weights[:, own] = 0
        squares = np.tensordot(weights, between[:, :, None] * between[:, None, :], 1) + fixed.T @ fixed
        if quantity.study:
            squares = np.insert(np.insert(squares, size, 0, 1), size, 0, 2)
            squares[:, size, size] = 1
            row = np.insert(np.tile(between[own], (len(taus), 1)), size, taus[:, quantity.study.stratum], 1)
            squares += row[:, :, None] * row[:, None, :] / quantity.study.width**2
        root = np.linalg.inv(np.linalg.cholesky(squares[:, :-1, :-1])).transpose(0, 2, 1)
        pull = squares[:, :-1, -1] + quantity.tilt * self._direction(quantity, taus)
        return np.einsum("tij,tj->ti", root, np.einsum("tij,ti->tj", root, pull)), root

    def _newton_step(self, quantity: Quantity, taus: Array, centre: Array, root: Array) -> tuple[Array, Array, Array]:
        """A better centre and root from differences over one width, and how much each changed."""
        size = centre.shape[1]
        axes, pairs = np.eye(size), list(combinations(range(size), 2))
        steps = np.array([*axes, *(axes[i] + axes[j] for i, j in pairs)]) * 0.7
        points = centre[:, None] + np.vstack([np.zeros(size), steps, -steps]) @ root.transpose(0, 2, 1)
        logs = self._log_joint(quantity, taus, points)
        ahead, behind = np.split((logs[:, 1:] - logs[:, :1]) / 0.7, 2, 1)
        slopes, bends = (ahead - behind)[:, :size] / 2, -(ahead + behind) / 0.7
        curvature = bends[:, :size, None] * axes
        for k, (i, j) in enumerate(pairs):
            curvature[:, i, j] = curvature[:, j, i] = (bends[:, size + k] - bends[:, i] - bends[:, j]) / 2
        values, vectors = np.linalg.eigh(curvature)
        values = np.clip(values, 0.3, None)
        step = np.einsum("tij,tj->ti", vectors, np.einsum("tij,ti->tj", vectors, slopes) / values)
        change = np.abs(step).max(1) + np.abs(np.log(values)).max(1)
        narrowed = root @ (vectors / np.sqrt(np.minimum(values, 16))[:, None])
        return centre + np.einsum("tij,tj->ti", root, step), narrowed, change

    def _peak(self, quantity: Quantity, taus: Array) -> tuple[Array, Array, Array]:
        """The centre, a root of the covariance of which the first column alone moves the quantity, and its log size."""
        centre, root = self._rough_peak(quantity, taus)
        moving = np.arange(0 if self.is_normal else len(taus))
        for _ in range(_NEWTON_STEPS):
            if len(moving):
                step = self._newton_step(quantity, taus[moving], centre[moving], root[moving])
                centre[moving], root[moving], change = step
                moving = moving[change > 0.2]
        slopes = np.einsum("tij,ti->tj", root, self._direction(quantity, taus))
        turn, length = np.linalg.qr(slopes[:, :, None], mode="complete")
        log_volume = np.linalg.slogdet(root)[1] + np.linalg.slogdet(self.basis)[1]
        return centre, root @ turn * np.sign(length[:, :1]), log_volume

    def _along(self, quantity: Quantity, taus: Array, peak: Sequence[Array], along: Array, order: int) -> Array:
        """The log density of the quantity so many widths from its centre, by a Gauss-Hermite rule across the rest."""
        centre, root, log_volume = peak
        nodes, log_weights = hermite_rule(order)
        across = np.array(list(product(range(order), repeat=centre.shape[1] - 1)), int)
        steps = np.column_stack([np.repeat(along, len(across)), np.tile(nodes[across], (len(along), 1))])
        parts = []
        for some in np.array_split(np.arange(len(taus)), min(1 + len(taus) * len(steps) // _AT_ONCE, len(taus))):
            logs = self._log_joint(quantity, taus[some], centre[some, None] + steps @ root[some].transpose(0, 2, 1))
            parts.append(log_sum(logs.reshape(len(some), len(along), -1) + log_weights[across].sum(1), -1))
        return np.concatenate(parts) + log_volume[:, None]

    def _series(self, quantity: Quantity, taus: Array, peak: Sequence[Array], along: int, across: int) -> Array:
        """For each row of sds and each panel, the Legendre series of the log density."""
        logs = self._along(quantity, taus, peak, nodes_of(EDGES, along)[0], across)
        return legendre_series(logs.reshape(-1, along)).reshape(len(taus), -1, along)

    def _normal_slices(self, quantity: Quantity, taus: Array, peak: Sequence[Array]) -> Slices:
        direction = self._direction(quantity, taus)
        heights = self._along(quantity, taus, peak, np.zeros(1), 1)[:, 0]
        return Slices((direction * peak[0]).sum(1), (direction * peak[1][:, :, 0]).sum(1), heights, None)

    def roughly(self, quantity: Quantity, taus: Array) -> Slices:
        """By Laplace's method."""
        return self._normal_slices(quantity, taus, self._peak(quantity, taus))

    def slices(self, quantity: Quantity, taus: Array, log_weights: Array, tolerance: float) -> Slices:
        """The quantity's density times the evidence and the weight, for each row of sds.

        The number of nodes is raised until that changes the density by less than `tolerance`, at a few of the rows.
        """
        peak = self._peak(quantity, taus)
        normal = self._normal_slices(quantity, taus, peak)
        normal = replace(normal, heights=normal.heights + log_weights)
        if self.is_normal:
            return normal
        probed = normal.at_shares(normal.widths, _PROBED_SHARES)
        few = quantity, taus[probed], [part[probed] for part in peak]
        heights = (normal.heights - log_weights)[probed, None]

        def density_with_along(order: int) -> Array:
            slices = Slices(np.zeros(len(probed)), np.ones(len(probed)), -heights[:, 0], self._series(*few, order, 2))
            return np.exp(slices.standard(np.arange(len(probed))[:, None], _PROBED_PLACES))

        def density_with_across(order: int) -> Array:
            return np.exp(self._along(*few, _PROBED_PLACES, order) - heights)

        orders = [order for order in _ORDERS_ACROSS if order ** (peak[0].shape[1] - 1) <= _MOST_ACROSS]
        along = self._enough(density_with_along, _ORDERS_ALONG, tolerance)
        across = self._enough(density_with_across, orders, tolerance)
        points = len(taus) * along * (len(EDGES) - 1) * across ** (peak[0].shape[1] - 1)
        if points * len(self.studies) > _MOST_EVALUATIONS:
            raise Unchecked("the meta-regression has too many dimensions and studies for the audit's grid")
        return replace(normal, heights=log_weights, series=self._series(quantity, taus, peak, along, across))

    def _enough(self, density_with: Callable[[int], Array], orders: Sequence[int], tolerance: float) -> int:
        """The first order that the next confirms. The fine grid takes that next one, so the two never share it."""
        earlier = density_with(orders[0])
        for order, higher in pairwise(orders):
            later = density_with(higher)
            error = np.abs(later - earlier).mean()
            if error < tolerance or (higher == orders[-1] and error < 30 * tolerance):
                return self.effort(order, higher)
            earlier = later
        raise Unchecked("the posterior of the meta-regression's coefficients is too far from normal for the audit")
