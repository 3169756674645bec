"""The innermost integral: one study's likelihood given the mean of each of its rows, with its effect integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.panels import legendre_series, nodes_between, place_in_panels, sum_series
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.priors.convolution import NEARLY_NORMAL, NO_SPREAD, convolved, convolved_normal

_EDGES = np.linspace(-11.2, 11.2, 33)
"""Of the panels of a row's table, in asinh of the distance from its estimate over its width."""
_AT_ONCE = 100
"""How many integrals with many panels are taken together. More would not stay in the processor's cache."""
LOWEST = -1e30
"""The log that stands for a likelihood of zero, where a polynomial must pass through it."""


@dataclass(frozen=True)
class Place:
    """The setting of a row or of the new trial, in numbers."""

    terms: tuple[float, ...]
    """What multiplies each coefficient: 1 for the mean, and then the covariates."""
    stratum: int


@dataclass(frozen=True)
class Row:
    """Rows with one `study` share its effect."""

    study: str
    observation: Observation
    place: Place


class DirectStudy:
    """The rows of one study that hold data."""

    def __init__(self, rows: Sequence[Row], effort: Effort) -> None:
        self.name, self.stratum, self.effort = rows[0].study, rows[0].place.stratum, effort
        self.observations = [row.observation for row in rows]
        self.terms = np.array([row.place.terms for row in rows])
        self.centres, widths = np.array([observation.peaks[0] for observation in self.observations]).T
        self.precisions = widths**-2
        self.shares = self.precisions / self.precisions.sum()
        self.width = self.precisions.sum() ** -0.5
        self._likelihood = self.observations[0].likelihood
        self._tables: dict[float, Array] = {}

    def given_effect(self, values: Sequence[Array]) -> Array:
        """The log likelihood, from each row's true value on the working scale."""
        return sum(row.on_working_scale(z) for row, z in zip(self.observations, values, strict=True))

    def log_likelihood(self, means: Array, taus: Array) -> Array:
        """`means` has an axis for the rows, one for the `taus`, and one for any number of points."""
        self.effort.spend(means.size)
        if len(self.observations) == 1 and not self._likelihood.is_normal:
            return self._from_tables(means[0], taus)
        return self._integrated(means, taus[:, None])

    def _integrated(self, means: Array, taus: Array) -> Array:
        """The integral runs over the first row's true value, from which the others are at fixed distances."""
        distances = means - means[0]
        centre = self.shares @ self.centres - np.tensordot(self.shares, distances, 1)
        taus = np.maximum(taus, NO_SPREAD * self.width)
        if self._likelihood.is_normal or (self._likelihood.log_concave and self.width < NEARLY_NORMAL):
            order = 1 if self._likelihood.is_normal else self.effort(4, 6) + int(30 * self.width)
            self.effort.spend(order * means.size)
            peak = centre, self.width
            return convolved_normal(lambda z: self.given_effect(z + distances), peak, means[0], taus, order)

        distances = distances.reshape(len(means), -1, 1)
        at, centres, sds = (part.ravel() for part in np.broadcast_arrays(means[0], centre, taus))

        def integrals(some: slice) -> Array:
            peaks = [(centres[some], self.width)]
            return convolved(
                lambda z: self.given_effect(z + distances[:, some]), peaks, at[some], sds[some], self.effort
            )

        parts = [integrals(slice(first, first + _AT_ONCE)) for first in range(0, len(at), _AT_ONCE)]
        return np.concatenate(parts).reshape(means[0].shape)

    def _from_tables(self, means: Array, taus: Array) -> Array:
        """For a single row. Each sd has polynomials in the mean, which are fitted when they are first needed."""
        order = self.effort(9, 11)
        taus, which = np.unique(taus, return_inverse=True)
        widths = np.hypot(min(self.width, 1), taus)
        # The last entry of a panel is its highest value.
        empty = np.full((len(_EDGES) - 1, order + 1), np.nan)
        tables = np.concatenate([self._tables.get(tau, empty) for tau in taus])
        panels, places = place_in_panels(_EDGES, np.arcsinh((means - self.centres[0]) / widths[which, None]))
        panels += which[:, None] * len(empty)

        missing = np.unique(panels[np.isnan(tables[:, 0])[panels]])
        if len(missing):
            of_tau, panel = np.divmod(missing, len(empty))
            steps = np.sinh(nodes_between(_EDGES[panel], _EDGES[panel + 1], order)[0])
            knots = self.centres[0] + widths[of_tau, None] * steps
            logs = np.fmax(self._integrated(knots[None], taus[of_tau, None]), LOWEST)
            tables[missing] = np.column_stack([legendre_series(logs), logs.max(1)])
            self._tables.update(zip(taus, np.split(tables, len(taus)), strict=True))
        # Where the logs plunge the polynomial overshoots, which must not create mass.
        return np.minimum(sum_series(tables[:, :-1], panels, places), tables[:, -1][panels] + 1)
