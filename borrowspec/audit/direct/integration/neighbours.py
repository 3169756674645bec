"""The posteriors of a design's outcomes, of which neighbours share their panels and the prior's values there."""

import math

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import PointFunction, cleaned
from borrowspec.audit.direct.integration.spans import Array, Peak
from borrowspec.audit.direct.integration.tables import TabulatedDensity, in_coordinate
from borrowspec.audit.direct.integration.tabulation import refined

DEEPER = 40
"""How much further the log density of a first table is followed down, so that it holds those of its neighbours."""
_LEAST_DEPTH = 70
"""How far the log mass of a neighbour must have fallen at both ends of the panels."""
_WIDTHS, _WIDTH_RATIO = 5, 1.3
"""The peaks of neighbouring likelihoods are at most so many widths apart, and their widths differ by this factor."""

Neighbourhood = tuple[int, int]


def neighbourhood_of(peak: Peak) -> Neighbourhood:
    """Of a likelihood with this peak."""
    centre, width = peak
    rung = math.floor(math.log(width, _WIDTH_RATIO))
    return rung, math.floor(centre / (_WIDTHS * _WIDTH_RATIO**rung))


class SharedPanels:
    """Those of one posterior. They are halved wherever they do not follow a neighbour, and then stay so."""

    def __init__(self, first: TabulatedDensity, log_prior: PointFunction, effort: Effort) -> None:
        self._log_prior, self._effort = log_prior, effort
        self._table = first
        self._at_nodes: Array | None = None

    def table(self, log_likelihood: PointFunction) -> TabulatedDensity | None:
        """That of the prior times a likelihood, or None if it reaches beyond the panels."""
        shared = self._table
        if self._at_nodes is None:
            self._at_nodes = in_coordinate(self._log_prior, shared.span)(shared.u)
        logs = cleaned(self._at_nodes + log_likelihood(shared.points))
        log_masses = logs + np.log(shared.weights)
        if not max(log_masses[0], log_masses[-1]) < log_masses.max() - _LEAST_DEPTH:
            return None
        logs_at = in_coordinate(lambda points: self._log_prior(points) + log_likelihood(points), shared.span)
        table = TabulatedDensity(shared.span, *refined(logs_at, shared.edges, self._effort, known=logs))
        if len(table.edges) > len(shared.edges):
            self._table, self._at_nodes = table, None
        return table
