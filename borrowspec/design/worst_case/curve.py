"""A probability as a function of the control's true value: a Chebyshev series on each of some panels.

A probability is the mean of a function between 0 and 1. However sharply the verdict turns with the outcome, its
derivatives by the truth are therefore bounded by those of the outcomes' own distribution. On a panel of
`PANEL_LENGTH` standard errors, that leaves a series of `TERMS` terms no room to miss a peak.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array

TERMS = 20
NOISE = 5e-8
"""What the errors of a design's own integrals may add to a coefficient, or to the difference of two probabilities."""
_NODES = chebyshev.chebpts1(TERMS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, TERMS - 1)).T
_MOST_HALVINGS = 4


@dataclass(frozen=True)
class ControlCurve:
    """The panels follow one another."""

    starts: Array
    ends: Array
    series: Array
    """The coefficients, as (panels, terms)."""

    def __call__(self, controls: Array) -> Array:
        panels = np.minimum(np.searchsorted(self.ends, controls), len(self.ends) - 1)
        positions = 2 * (controls - self.starts[panels]) / (self.ends - self.starts)[panels] - 1
        return np.asarray(np.clip(chebyshev.chebval(positions, self.series[panels].T, tensor=False), 0, 1))

    @property
    def nodes(self) -> Array:
        """The controls at which the probability was worked out, in rising order."""
        return _controls_at(self.starts, self.ends, _NODES).ravel()

    def highest_point(self) -> float:
        """The control at which the curve is highest: an edge of a panel, or a root of its series' derivative."""
        candidates = [self.starts, self.ends[-1:]]
        # No Chebyshev polynomial exceeds 1 in size, which rules out most panels.
        ceilings = self.series[:, 0] + np.abs(self.series[:, 1:]).sum(1)
        for panel in np.flatnonzero(ceilings > self(self.nodes).max()):
            roots = chebyshev.chebroots(chebyshev.chebder(self.series[panel])).real
            candidates.append(_controls_at(self.starts[[panel]], self.ends[[panel]], roots[np.abs(roots) < 1])[0])
        controls = np.sort(np.concatenate(candidates))
        return float(controls[np.argmax(self(controls))])


def _controls_at(starts: Array, ends: Array, positions: Array) -> Array:
    """As (panels, positions), for positions from -1 to 1."""
    return np.asarray(starts[:, None] + (ends - starts)[:, None] * (positions + 1) / 2)


def fitted_curve(probability: Callable[[Array], Array], edges: Array) -> ControlCurve:
    """Of a function of the controls. As a check on the bound, a panel is halved if its last terms are not small."""
    starts, ends = edges[:-1], edges[1:]
    fitted = []
    for _ in range(_MOST_HALVINGS + 1):
        controls = _controls_at(starts, ends, _NODES)
        series = probability(controls.ravel()).reshape(controls.shape) @ _TO_SERIES
        if not np.isfinite(series).all():
            break
        converged = np.abs(series[:, -2:]).max(1) < NOISE
        fitted.append((starts[converged], ends[converged], series[converged]))
        if converged.all():
            starts, ends, series = map(np.concatenate, zip(*fitted, strict=True))
            order = np.argsort(starts)
            return ControlCurve(starts[order], ends[order], series[order])
        middles = (starts + ends)[~converged] / 2
        starts, ends = np.append(starts[~converged], middles), np.append(middles, ends[~converged])
    raise AccuracyError("the type I error could not be computed at every true value of the control")
