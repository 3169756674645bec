"""Posteriors on a plain grid: each cell's prior mass times the likelihood at its middle, for many trials at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import PointFunction
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array, Span
from borrowspec.audit.direct.integration.tables import PointMass, in_coordinate
from borrowspec.audit.direct.model.mixtures import TabulatedMixture

_SURVEY_CELLS, _SURVEYED = 1500, 60
"""A first, wide grid is tried on about so many trials, to see where the posteriors lie and how narrow they are."""
_DATA_REACH = 9
"""In the likelihood's widths."""
_CELLS_PER_SD = 12
_MOST_CELLS = 1200
_NEGLIGIBLE = 1e-8
_LEAST_PRIOR_MASS = 1e-14
"""A difference of two probabilities that is smaller has no digits left."""
_MOST_UNRESOLVED, _MOST_BEYOND = 1e-3, 1e-4
"""The mean posterior mass that may lie in such cells, and that which may lie in the outer ones."""

LogLikelihoods = Callable[[Array, Array], Array]
"""From some trials, and rising points in the coordinate of a span, to an array (trials, points)."""
Prior = TabulatedMixture | PointFunction
"""An improper one is the log of its density."""


@dataclass(frozen=True)
class Cells:
    """Of one variable's coordinate. An atom is a cell without width, and the outer cells hold the tails too."""

    middles: Array
    widths: Array
    masses: Array
    """Under the prior; or as (trials, cells), under each posterior."""
    log_sums: Array = 0.0
    """For posteriors: the log of each trial's sum of prior mass times likelihood."""


def prior_cells(prior: Prior, span: Span, edges: Array) -> Cells:
    middles, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    if not isinstance(prior, TabulatedMixture):
        logs = in_coordinate(prior, span)(middles)
        return Cells(middles, widths, np.exp(logs - logs.max()))
    masses = np.zeros(len(widths))
    for weight, part in prior.parts:
        if isinstance(part, PointMass):
            middles = np.append(middles, span.coordinate(part.points))
            widths, masses = np.append(widths, 0), np.append(masses, weight)
        else:
            below = np.concatenate([[0], part.below(span.at(edges[1:-1])), [1]])
            masses[: len(edges) - 1] += weight * np.maximum(np.diff(below), 0)
    order = np.argsort(middles)
    return Cells(middles[order], widths[order], masses[order])


def _updated(prior: Cells, log_likelihoods: Array) -> Cells:
    logs = log_likelihoods + np.log(prior.masses)
    highest = logs.max(1)
    masses = np.exp(logs - highest[:, None])
    sums = masses.sum(1)
    return Cells(prior.middles, prior.widths, masses / sums[:, None], highest + np.log(sums))


def posterior_cells(prior: Prior, span: Span, log_likelihoods: LogLikelihoods, centres: Array, widths: Array) -> Cells:
    """`centres` and `widths` say roughly where each trial's likelihood peaks, and are NaN if it says nothing."""
    marks = np.concatenate([centres - _DATA_REACH * widths, centres + _DATA_REACH * widths])
    if isinstance(prior, TabulatedMixture):
        coordinates, masses = prior.on_scale(span, _NEGLIGIBLE)
        if np.isnan(marks).any():
            marks = np.append(marks, coordinates)
        marks = np.append(marks, coordinates[np.argmax(masses)] + np.array([-1, 1]))
    marks = marks[np.isfinite(marks)]
    edges = np.linspace(marks.min(), marks.max(), _SURVEY_CELLS + 1)
    in_order = np.argsort(centres)
    surveyed = np.append(in_order[:: len(centres) // _SURVEYED + 1], in_order[-1])
    wide = prior_cells(prior, span, edges)
    survey = _updated(wide, log_likelihoods(surveyed, wide.middles))

    is_spread = wide.widths > 0
    used = wide.middles[is_spread & (survey.masses.max(0) > _NEGLIGIBLE)]
    if len(used):
        spread = survey.masses[:, is_spread] / survey.masses[:, is_spread].sum(1, keepdims=True)
        variances = spread @ wide.middles[is_spread] ** 2 - (spread @ wide.middles[is_spread]) ** 2
        sd = max(np.sqrt(np.nanmedian(variances)), edges[1] - edges[0])
        count = min(_CELLS_PER_SD * (np.ptp(used) + 2 * sd) / sd, _MOST_CELLS)
        edges = np.linspace(used.min() - sd, used.max() + sd, int(count) + 1)
    cells = prior_cells(prior, span, edges)
    posterior = _updated(cells, log_likelihoods(np.arange(len(centres)), cells.middles))
    if not posterior.masses[:, cells.masses < _LEAST_PRIOR_MASS].sum(1).mean() < _MOST_UNRESOLVED:
        raise Unchecked("the simulated posteriors lie too far out in the prior's tail for the audit's grid")
    return posterior


class CellPosteriors:
    """The parameter's posteriors, from those of one variable or of two arms. Answers are by trial."""

    def __init__(
        self,
        arms: Sequence[Cells],
        span: Span,
        common: Span | None,
        effect: Span,
        joint_mean: ArrayFunction | None = None,
    ) -> None:
        """The arms' cells are in `span`. Their difference in `common` is the parameter's coordinate in `effect`.

        Two arms that are not independent need `joint_mean`, which averages a value for each pair of cells.
        """
        self.joint_mean = joint_mean
        self.arms, self.span, self.common, self.effect = arms, span, common, effect

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """The coordinate and the width of each cell; with two arms, of each pair of cells."""
        if self.common is None:
            return self.arms[0].middles, self.arms[0].widths
        middles, widths = [], []
        for cells in self.arms:
            low, middle, high = (
                self.common.coordinate(self.span.at(cells.middles + side * cells.widths / 2)) for side in (-1, 0, 1)
            )
            middles.append(middle)
            widths.append(high - low)
        return np.subtract.outer(*middles), np.hypot.outer(*widths)

    def _mean(self, values: Array) -> Array:
        if self.joint_mean:
            return self.joint_mean(values)
        if self.common is None:
            return self.arms[0].masses @ values
        treatment, control = self.arms
        return ((treatment.masses @ values) * control.masses).sum(1)

    def mean_of(self, function: ArrayFunction) -> Array:
        """Of a function of the parameter."""
        return self._mean(function(self.effect.at(self._places[0]).x))

    def below(self, function: ArrayFunction, value: float, closed: bool) -> Array:
        """The probability that a monotone function of the parameter is below a value, or at it if `closed`."""
        middles, widths = self._places
        ends = [function(self.effect.at(middles + side * widths / 2).x) for side in (-1, 1)]
        low, high = np.minimum(*ends), np.maximum(*ends)
        is_tied = np.isclose(low, value, rtol=1e-12, atol=0)
        without_width = np.where(is_tied, closed, low < value)
        return self._mean(np.where(low < high, np.clip((value - low) / (high - low), 0, 1), without_width))

    @property
    def reaches_beyond(self) -> bool:
        """Whether the outer cells hold so much that a mean over the cells would miss a tail."""
        return any(cells.masses[:, [0, -1]].sum(1).mean() > _MOST_BEYOND for cells in self.arms)
