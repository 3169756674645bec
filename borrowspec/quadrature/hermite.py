"""Adaptive Gauss-Hermite quadrature: the quick way with a log-concave integrand, which has one peak and no more."""

from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Integrand, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks

_ORDERS = (8, 12, 20, 32, 56)
_STENCIL = np.array([-1.0, 0.0, 1.0])
_ROWS_AT_ONCE = 4000


@cache
def _rule(order: int) -> tuple[Array, Array]:
    """Nodes and log weights for an integrand that includes its normal factor."""
    nodes, weights = hermegauss(order)
    return nodes, np.log(weights) + nodes**2 / 2


def centred(integrand: Integrand, rows: Array, hints: NodeHints) -> tuple[Array, Array]:
    """Moves each centre and width to those of a parabola through three points, until they roughly settle."""
    centre, width = hints.centre.copy(), hints.width.copy()
    moving = np.arange(len(rows))
    for attempt in range(8):
        points = centre[moving, None] + width[moving, None] * _STENCIL
        left, middle, right = integrand(rows[moving, None], points).value.T
        # In units of the width. A flat stretch must not give an endless step, nor one step too large a change.
        bend = np.maximum(2 * middle - left - right, 1e-3)
        longest = 4.0 ** (attempt + 1)
        step = np.nan_to_num(np.clip((right - left) / (2 * bend), -longest, longest))
        ratio = np.nan_to_num(np.clip(bend**-0.5, 0.25, 3), nan=0.25)
        centre[moving] += step * width[moving]
        width[moving] *= ratio
        # The rules need only a rough centre and width.
        moving = moving[(np.abs(step) > 0.7) | (np.abs(ratio - 1) > 0.25)]
        if not len(moving):
            break
    return centre, width


def _integrate_rows(integrand: Integrand, rows: Array, hints: NodeHints, tolerance: float) -> Logs:
    centre, width = centred(integrand, rows, hints)
    value, error = np.full(len(rows), np.nan), np.zeros(len(rows))
    unsettled = np.arange(len(rows))
    for order in _ORDERS:
        nodes, log_weights = _rule(order)
        points = centre[unsettled, None] + width[unsettled, None] * nodes
        total = (integrand(rows[unsettled, None], points) + log_weights).total()
        finer = total.value + np.log(width[unsettled])
        change = np.abs(finer - value[unsettled])
        value[unsettled] = finer
        # The change is the coarser rule's error. The finer one's is less by far more than this factor.
        error[unsettled] = change / 10 + total.error
        unsettled = unsettled[~(change <= tolerance + total.error + 1e-13 * np.abs(finer))]
        if not len(unsettled):
            return Logs(value, error)
    skewed = rows[unsettled]
    total = integrate(
        lambda index, points: integrand(skewed[index], points), hints[unsettled], tolerance=tolerance
    ).total
    value[unsettled], error[unsettled] = total.value, total.error
    return Logs(value, error)


def integrate_peaks(integrand: Integrand, hints: NodeHints, tolerance: float = TOLERANCE) -> Logs:
    """Each row's integral, by rules of rising order until two agree. Rows too skewed for that go to `integrate`."""
    rows = np.arange(len(hints))
    return in_chunks(
        lambda part: _integrate_rows(integrand, rows[part], hints[part], tolerance), len(rows), _ROWS_AT_ONCE
    )
