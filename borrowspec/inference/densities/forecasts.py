"""The predictive distribution of a normal estimate, given the estimate from part of its data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, flat, pick
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.contrasts import normal_components
from borrowspec.inference.densities.density import Continuous, Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import NodeMixture
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform

_FEW_NORMALS = 20
_ACCURACY = 3e-8
_REACH = 10
"""In standard errors of the interim estimate, beyond it and beyond every peak of the forecast."""


class NormalForecast(Continuous):
    """For each row: the density of offset + slope * parameter + normal noise."""

    name = "the predictive of the final estimate"

    def __init__(self, offsets: Array, slope: float, parameter: Density, variance: Array | float) -> None:
        """The noise has one `variance` for all the rows, or one for each."""
        self.offsets, self.slope, self.parameter = offsets, slope, parameter
        self.sd = np.sqrt(variance)
        self._sds = flat(self.sd, offsets.shape)
        self.scale, self.size, self.transform = IDENTITY, len(offsets), SupportTransform.whole(IDENTITY)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        hints = self.parameter.hints.sized(self.size)
        return NodeHints(
            self.offsets[:, None] + self.slope * hints.centres, np.hypot(self.slope * hints.widths, self._sds[:, None])
        )

    def _over_parameter(self, rows: Array, v: Array, of_noise: Callable[[Array, Array], Logs], is_peak: bool) -> Logs:
        """The mean over the parameter of a function of the noise that would give each estimate v, and of its sd."""
        shape = np.broadcast_shapes(rows.shape, np.shape(v))
        rows = flat(rows, shape)
        rest = flat(v, shape) - pick(self.offsets, rows)
        sds = flat(pick(self._sds, rows), rows.shape)
        focus = NodeHints.one(np.where(np.isfinite(rest), rest / self.slope, np.nan), sds / self.slope, len(rest))
        total = self.parameter.expect_at(
            rows % self.parameter.size,
            lambda index, z: of_noise(rest[index] - self.slope * z, sds[index]),
            focus if is_peak else focus.beside(),
        )
        return total.reshape(shape)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        def log_density(noise: Array, sd: Array) -> Logs:
            return Logs(-((noise / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd))

        return self._over_parameter(rows, v, log_density, True)

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        """By one integral over the parameter, and without a table."""
        rows, z = np.broadcast_arrays(rows, z)
        below = np.where(z > 0, 1.0, 0.0)
        finite = np.isfinite(z)
        if finite.any():
            total = self._over_parameter(
                rows[finite], z[finite], lambda noise, sd: Logs(np.zeros(noise.shape), 0.0, ndtr(noise / sd)), False
            )
            # The parameter's density must add up to 1 on the same nodes.
            Logs(np.zeros(1), total.error + np.abs(total.value)).checked(self.name, _ACCURACY)
            below[finite] = np.clip(np.asarray(total.factor), 0, 1)
        return Probability(1 - below if upper else below, _ACCURACY)

    def in_closed_form(self) -> Density | None:
        """The same as a mixture of normals, if the parameter is a mixture of a few."""
        found = normal_components(self.parameter, np.arange(self.size))
        if found is None or found[0].shape[1] > _FEW_NORMALS:
            return None
        log_weights, means, variances = found
        means = (self.offsets[:, None] + self.slope * means).ravel()
        variances = (self.slope**2 * variances + self._sds[:, None] ** 2).ravel()
        members = FamilyDensity.member(NORMAL, IDENTITY, len(means), means, variances)
        return NodeMixture(members, log_weights, self.parameter.error, pruned=False)


class BridgedForecast(Continuous):
    """The same without an integral, by Bayes' rule: p(final | interim) = p(interim | final) p(final) / p(interim).

    It needs one proper prior for all the data.
    """

    name = NormalForecast.name

    def __init__(
        self, forecast: NormalForecast, interim: FamilyDensity, log_interim: Array, log_final: Callable[[Array], Array]
    ) -> None:
        """`interim` is p(interim | final) as a density of the final estimate. The logs are prior predictives."""
        self.interim, self.log_interim, self.log_final = interim, log_interim, log_final
        self._hints = forecast.transformed_hints
        self.scale, self.size, self.transform = IDENTITY, forecast.size, forecast.transform
        peaks = np.hstack([self._hints.centres, interim.hints.sized(self.size).centres])
        reach = _REACH * forecast.sd / np.sqrt(forecast.slope * (1 - forecast.slope))
        self.low, self.high = np.nanmin(peaks, 1) - reach, np.nanmax(peaks, 1) + reach

    @property
    def transformed_hints(self) -> NodeHints:
        return self._hints

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        # The remote tails would cost an integral for each point. Any mass that is lost there shows in the total.
        near = np.clip(v, pick(self.low, rows), pick(self.high, rows))
        logs = self.interim.transformed_log_density(rows, near).value + self.log_final(near)
        return Logs(np.where(near == v, logs - pick(self.log_interim, rows), -np.inf))
