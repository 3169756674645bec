"""Adaptive Gauss-Hermite quadrature: the quick way with a log-concave integrand, which has one peak and no more."""

from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.adaptive import Integrand, NodeHints, integrate
from borrowspec.quadrature.logs import TOLERANCE, Logs, in_chunks

_ORDERS = (8, 12, 20, 32, 56)
_STENCIL = np.array([-1.0, 0.0, 1.0])


@cache
def _rule(order: int) -> tuple[Array, Array]:
    nodes, weights = hermegauss(order)
    return nodes, np.log(weights) + nodes**2 / 2


def _peak(integrand: Integrand, rows: Array, centre: Array, width: Array) -> tuple[Array, Array]:
    """Moves each centre and width to those of a parabola through three points, until they settle."""
    centre, width, moving = centre.copy(), width.copy(), np.arange(len(rows))
    for attempt in range(8):
        left, middle, right = integrand(
            rows[moving, None], centre[moving, None] + width[moving, None] * _STENCIL
        ).value.T
        bend = np.maximum(2 * middle - left - right, 1e-3)
        step = np.nan_to_num(np.clip((right - left) / (2 * bend), -(4.0 ** (attempt + 1)), 4.0 ** (attempt + 1)))
        ratio = np.nan_to_num(np.clip(bend**-0.5, 0.25, 3), nan=0.25)
        centre[moving] += step * width[moving]
        width[moving] *= ratio
        moving = moving[(np.abs(step) > 0.7) | (np.abs(ratio - 1) > 0.25)]
        if not len(moving):
            break
    return centre, width


def _integrate_peaks(integrand: Integrand, rows: Array, hints: NodeHints) -> Logs:
    centre, width = _peak(integrand, rows, hints.centre, hints.width)
    value, error = np.full(len(rows), np.nan), np.zeros(len(rows))
    left = np.arange(len(rows))
    for order in _ORDERS:
        nodes, log_weights = _rule(order)
        total = (integrand(rows[left, None], centre[left, None] + width[left, None] * nodes) + log_weights).total()
        finer = total.value + np.log(width[left])
        change = np.abs(finer - value[left])
        value[left], error[left] = finer, change / 10 + total.error
        left = left[~(change <= TOLERANCE + total.error + 1e-13 * np.abs(finer))]
        if not len(left):
            return Logs(value, error)
    hard = rows[left]
    total = integrate(lambda own, points: integrand(hard[own], points), hints[left]).total
    value[left], error[left] = total.value, total.error
    return Logs(value, error)


def integrate_peaks(integrand: Integrand, hints: NodeHints) -> Logs:
    """Rules of rising order until two agree. Rows too skewed for that go to the general integrator."""
    rows = np.arange(len(hints))
    return in_chunks(lambda part: _integrate_peaks(integrand, rows[part], hints[part]), len(rows), 4000)
