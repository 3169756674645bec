"""A meta-regression of normal rows: least squares in closed form at each node of the strata's sds.

It is exact for normal estimates. For other rows it is the guide to where the mass lies. Sums of squares are held as
triangular square roots, which keep their digits however much the weights differ.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from borrowspec.expressions.arrays import Array, log_total
from borrowspec.inference.meta_analysis.regression.fit import Effort, Fit, TooManyNodesError, quantiles_of
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.quadrature.logs import Logs

_MOST_CELLS = 16_000_000
"""The nodes times the entries of a triangle."""
_AT_ONCE = 100_000
_LOG_ROOT_OF_TWO_PI = np.log(2 * np.pi) / 2


def _absorbed(triangle: Array, rows: Array, is_triangular: bool = False) -> Array:
    """The triangle whose sums of squares are those of both, by Householder's reflections.

    The axes are the row, the column and then the nodes, which broadcast.
    """
    shape = np.broadcast_shapes(triangle.shape[2:], rows.shape[2:])
    rows = np.array(np.broadcast_to(rows, rows.shape[:2] + shape))
    result = np.zeros(triangle.shape[:2] + shape)
    for column in range(len(triangle)):
        block = rows[: column + 1] if is_triangular else rows
        leading, rest = block[:, column], block[:, column + 1 :]
        pivot, beside = triangle[column, column], triangle[column, column + 1 :]
        norm = result[column, column] = np.sqrt(pivot**2 + np.einsum("i...,i...->...", leading, leading))
        head = np.where(norm > 0, pivot + norm, 1.0)
        products = (head * beside + np.einsum("i...,ij...->j...", leading, rest)) / (
            np.where(norm > 0, norm, 0.5) * head
        )
        result[column, column + 1 :] = products * head - beside
        rest -= leading[:, None] * products
    return result


class NormalRows:
    """Each study's weighted mean row, which carries its random effect, and the rest, which is free of that."""

    def __init__(self, model: MetaRegression) -> None:
        self.model, study = model, model.study_of_row
        rows = np.column_stack([model.design, model.rows.focus.centre])
        precisions = model.rows.focus.width**-2.0
        self.variances = 1 / np.bincount(study, precisions)
        shares = precisions * self.variances[study]
        self.means = np.column_stack([np.bincount(study, shares * column) for column in rows.T])
        has_others = np.bincount(study)[study] > 1
        within = ((rows - self.means[study]) * np.sqrt(precisions)[:, None])[has_others]
        within[:, 0] = 0
        self.empty = np.zeros((rows.shape[1],) * 2)
        self.fixed = _absorbed(self.empty, np.vstack([model.prior_rows, within]))

    def survey(self) -> "NormalFit":
        """On a few nodes, over all the values that the priors or the rows suggest."""
        model, focus = self.model, self.model.rows.focus
        # The likelihood changes with tau where that rivals a study's standard error, or the sd of the pooled mean.
        unit = float(np.sum(1 / self.variances) ** -0.5)
        # A prior of the mean that the rows contradict may be reconciled with them by a large sd.
        spread = float(np.ptp(focus.centre) + self.fixed[-1, -1] * np.sqrt(self.variances.min()) + unit)
        # New data that conflict with history pull every stratum's sd into its tail. With counts, the nodes for that
        # are cheap, since the strata's costs add.
        every_tail = not model.rows.likelihood.is_normal
        sds = [
            SdNodes.survey(prior, unit, spread, (every_tail or stratum == model.current_stratum) and not model.tilt)
            for stratum, prior in enumerate(model.sd_priors)
        ]
        if model.tilt:
            sds[model.current_stratum] = sds[model.current_stratum].tilted(model.tilt**2 / 2)
        return NormalFit(self, tuple(sds))

    def given(self, taus: list[Array]) -> "Pooled":
        """At each stratum's values of tau, which broadcast and have the same number of axes."""
        nodes = (None,) * taus[0].ndim
        triangle, logs = self.fixed[(..., *nodes)], np.zeros(1)
        for stratum, tau in enumerate(taus):
            chosen = self.model.stratum_of_study == stratum
            sds = np.sqrt(self.variances[chosen][(..., *nodes)] + tau**2)
            rows = self.means[chosen][(..., *nodes)] / sds[:, None]
            if stratum:
                triangle = _absorbed(triangle, _absorbed(self.empty[(..., *nodes)], rows), is_triangular=True)
            else:
                triangle = _absorbed(triangle, rows)
            logs = logs - np.log(sds).sum(0)
        return Pooled(triangle, logs)


class Pooled:
    """What the rows say at each node: their likelihood up to a constant, and the normal posterior of the unknowns."""

    def __init__(self, triangle: Array, logs: Array) -> None:
        self.triangle = triangle
        diagonal = np.einsum("ii...->i...", triangle)
        self.log_evidence = logs - np.log(diagonal[:-1]).sum(0) - diagonal[-1] ** 2 / 2


def moments_along(triangle: Array, direction: Any) -> tuple[Array, Array]:
    """The mean and the variance of a combination of the unknowns, whose weights may differ from node to node."""
    solved: list[Array] = []
    for column, weight in enumerate(direction):
        known = sum(triangle[row, column] * value for row, value in enumerate(solved))
        solved.append((weight - known) / triangle[column, column])
    mean = sum(triangle[row, -1] * value for row, value in enumerate(solved))
    return np.asarray(mean), np.asarray(sum(value**2 for value in solved))


def _mixture_quantiles(masses: Array, means: Array, sds: Array, probabilities: Array, tolerance: float) -> Array:
    centre, width = float(masses @ means), float(np.exp(masses @ np.log(sds)))
    return quantiles_of(lambda z: ndtr((z[:, None] - means) / sds) @ masses, centre, width, probabilities, tolerance)


class NormalFit(Fit):
    """Its arrays have an axis for each stratum."""

    def __init__(self, rows: NormalRows, sds: tuple[SdNodes, ...]) -> None:
        self._cells = np.prod([len(nodes) for nodes in sds], dtype=float) * rows.fixed.size
        if self._cells > _MOST_CELLS:
            raise TooManyNodesError
        self.rows, self.model, self.sds = rows, rows.model, sds
        self.taus = [self._on_axis(stratum, nodes.taus) for stratum, nodes in enumerate(sds)]
        evidence, moments, triangles = [], [], []
        for pooled in self._in_slices():
            evidence.append(pooled.log_evidence)
            moments.append(moments_along(pooled.triangle, self.model.current_direction))
            if self._cells < _MOST_CELLS / 3:
                triangles.append(pooled.triangle)
        if triangles:
            self.triangle = np.concatenate(triangles, 2)
        self._current: Array = np.concatenate(moments, 1)
        logs = np.concatenate(evidence) + sum(self._on_axis(s, nodes.log_weights) for s, nodes in enumerate(sds))
        if self.model.tilt:
            logs += self.model.tilt * self._current[0] + self.model.tilt**2 * self._current[1] / 2
        self.log_total = float(log_total(logs.ravel()))
        self.logs = logs - self.log_total
        self.masses = np.exp(np.maximum(self.logs, -700))

    def _in_slices(self) -> Iterator[Pooled]:
        first, *others = self.taus
        for part in np.array_split(first, min(len(first), 1 + int(self._cells // 500_000))):
            yield self.rows.given([part, *others])

    @cached_property
    def triangle(self) -> Array:
        """A large fit makes it again if it is asked for, since most of them serve only the predictive."""
        return np.concatenate([pooled.triangle for pooled in self._in_slices()], 2)

    def _on_axis(self, stratum: int, values: Any) -> Array:
        return np.reshape(values, [-1 if axis == stratum else 1 for axis in range(len(self.sds))])

    def improved(self, effort: Effort) -> "NormalFit":
        sds = self.improved_sds(effort)
        return self if sds == self.sds else self.with_sds(sds)

    def with_sds(self, sds: tuple[SdNodes, ...]) -> "NormalFit":
        return NormalFit(self.rows, sds)

    def sd_logs(self, stratum: int) -> Array:
        return log_total(np.moveaxis(self.logs, stratum, 0).reshape(len(self.sds[stratum]), -1))

    def along(self, direction: Array) -> tuple[Array, Array]:
        if direction is self.model.current_direction:
            return self._current[0], self._current[1]
        return moments_along(self.triangle, direction)

    @property
    def core(self) -> tuple[Array, Array]:
        """The mean of the unknowns at the likeliest node, and a square root of their covariance there."""
        triangle = self.triangle.reshape(*self.triangle.shape[:2], -1)[..., np.argmax(self.logs)]
        root = np.linalg.inv(triangle[:-1, :-1])
        return root @ triangle[:-1, -1], root

    def _marginals(self, logs: Array) -> list[Array]:
        """For logs (points, *nodes), which are overwritten: the largest, and the sums at each stratum's nodes."""
        axes = tuple(range(1, logs.ndim))
        top = logs.max(axes, keepdims=True)
        logs -= top
        masses = np.exp(np.maximum(logs, -100, out=logs), out=logs)
        found = [top.ravel()]
        for nodes in self.sds:
            masses = masses.reshape(len(logs), len(nodes), -1)
            found.append(masses @ np.ones(masses.shape[2]))
            masses = np.ones(len(nodes)) @ masses
        return found

    def _summed(self, chunks: Iterable[Array]) -> Logs:
        """Over the nodes, for the logs of a few points at a time."""
        top, *marginals = map(np.concatenate, zip(*map(self._marginals, chunks), strict=True))
        errors = sum(nodes.errors(marginal) for nodes, marginal in zip(self.sds, marginals, strict=True))
        total = marginals[0].sum(1)
        return Logs(np.log(total) + top, np.minimum(errors / total, 1))

    def log_mean(self, logs: Any, stratum: int = 0, sd_logs: Any = 0.0) -> Logs:
        return self._summed([(self.logs + logs + self._on_axis(stratum, sd_logs))[None]])

    def mean(self, values: Array) -> float:
        return float(np.vdot(self.masses, values))

    @cached_property
    def _new_trial(self) -> tuple[Array, Array, Array]:
        """At each node, the log density of its value is the first, less the second times (z - the third)^2."""
        mean, variance = self.along(self.model.current_direction)
        variance = variance + self.taus[self.model.current_stratum] ** 2
        return self.logs - np.log(variance) / 2 - _LOG_ROOT_OF_TWO_PI, 0.5 / variance, mean

    def log_predictive(self, z: Array) -> Logs:
        peak, steepness, mean = self._new_trial

        def logs_at(points: Array) -> Array:
            logs = np.subtract.outer(points, mean)
            logs *= logs
            logs *= steepness
            return np.asarray(np.subtract(peak, logs, out=logs))

        return self._summed(map(logs_at, np.array_split(z, min(len(z), 1 + len(z) * mean.size // _AT_ONCE))))

    def quantiles(self, direction: Array, probabilities: Array, accuracy: float) -> Array:
        kept = self.masses > 1e-9 / self.masses.size
        mean, variance = self.along(direction)
        return _mixture_quantiles(self.masses[kept], mean[kept], np.sqrt(variance[kept]), probabilities, 1e-9)

    def shrunken(self, probabilities: Array) -> Array:
        model, rows = self.model, self.rows
        masses = self.masses
        for stratum, nodes in enumerate(self.sds):
            masses = masses * self._on_axis(stratum, nodes.thinned)
        kept = masses > 1e-6 / masses.size
        masses, triangle = masses[kept] / masses[kept].sum(), self.triangle[:, :, kept]
        squares = [np.broadcast_to(tau**2, kept.shape)[kept] for tau in self.taus]
        results = np.empty((model.rows.size, len(probabilities) + 2))
        for row, study in enumerate(model.study_of_row):
            square, own = squares[model.strata[row]], rows.means[study]
            # The share of the way from the regression to the study's own estimate.
            share = square / (square + rows.variances[study])
            mean, variance = moments_along(triangle, model.design[row][:, None] - share * own[:-1, None])
            mean, variance = mean + share * own[-1], variance + share * rows.variances[study]
            centre = masses @ mean
            quantiles = _mixture_quantiles(masses, mean, np.sqrt(variance), probabilities, 1e-5)
            results[row] = *quantiles, centre, np.sqrt(masses @ (variance + (mean - centre) ** 2))
        return results
