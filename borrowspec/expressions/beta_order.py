"""The probability that one beta variable is less than another, by the trapezoid rule."""

from typing import Any

import numpy as np
from scipy import special

_STEPS = np.arange(-14, 14.01, 1 / 32)
"""A node lies sinh(step) widths from the centre. The outermost reach the tail of a shape of 1e-4."""
_STRIDE, _NEGLIGIBLE = 16, 1e-20
"""One node in so many shows how far they are needed: until a term is so small beside that at the centre."""
_AT_ONCE = 200
_NEAR_ONE, _UNDERFLOW = 8, 600
"""On the logit scale."""


def _width(a: Any, b: Any) -> Any:
    """Of a beta density on the logit scale. With a small shape it is that of the bend, and not of the long tail."""
    return np.sqrt(1 / (a + 1) + 1 / (b + 1))


def _lower_tail(a: Any, b: Any, logit: Any) -> Any:
    """The distribution function. Where the value has no digits left, it is worked out from the nearer end."""
    tail = special.betainc(a, b, special.expit(logit))
    high = logit > _NEAR_ONE
    tail[high] = special.betaincc(b[high], a[high], special.expit(-logit[high]))
    for sign, near, far in ((-1, a, b), (1, b, a)):
        out = sign * logit > _UNDERFLOW
        first_term = np.exp(-near[out] * np.abs(logit[out]) - special.betaln(near[out], far[out])) / near[out]
        tail[out] = first_term if sign < 0 else 1 - first_term
    return tail


def _mean_over_second(a: Any, b: Any, c: Any, d: Any) -> Any:
    """For columns of shapes: the mean under Beta(c, d) of the distribution function of Beta(a, b)."""
    centre = np.log((c + 1) / (d + 1))

    def weighed(steps: Any) -> tuple[Any, Any]:
        logit = centre + _width(c, d) * np.sinh(steps)
        logs = c * special.log_expit(logit) + d * special.log_expit(-logit)
        return logit, np.exp(logs - logs.max(1, keepdims=True)) * np.cosh(steps)

    # The distribution function rises. So below the centre it is at most its value there, and above it at most 1.
    at_centre = _lower_tail(a, b, centre)
    used = np.flatnonzero((weighed(_STEPS[::_STRIDE])[1] > _NEGLIGIBLE * at_centre).any(0))
    steps = _STEPS[max(used[0] - 1, 0) * _STRIDE : (used[-1] + 1) * _STRIDE + 1] if len(used) else _STEPS
    logit, weights = weighed(steps)
    totals = weights.sum(1)
    weights[weights <= _NEGLIGIBLE * np.where(steps < 0, 1, at_centre)] = 0
    rows, nodes = np.nonzero(weights)
    terms = weights[rows, nodes] * _lower_tail(a[rows, 0], b[rows, 0], logit[rows, nodes])
    return np.minimum(np.bincount(rows, terms, len(weights)) / totals, 1)


def beta_less(a: Any, b: Any, c: Any, d: Any) -> Any:
    """P(X < Y) for independent X ~ Beta(a, b) and Y ~ Beta(c, d). It keeps its digits however small it is."""
    shapes = np.array(np.broadcast_arrays(a, b, c, d), float)
    # The nodes must follow the narrower density. X < Y is the same event as 1 - Y < 1 - X.
    ordered = np.where(_width(a, b) < _width(c, d), shapes[::-1], shapes).reshape(4, -1)
    distinct, places = np.unique(ordered, axis=1, return_inverse=True)
    parts = np.split(distinct[..., None], range(_AT_ONCE, distinct.shape[1], _AT_ONCE), axis=1)
    values = np.concatenate([_mean_over_second(*part) for part in parts])[places].reshape(shapes.shape[1:])
    return np.where((shapes > 0).all(0), values, np.nan)[()]
