"""Where the mass of a `density` formula lies, which the formula does not say."""

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_size_function
from borrowspec.audit.direct.integration.solvers import FALL_AT_WIDTH, ArrayFunction, highest_near, local_maxima
from borrowspec.audit.direct.integration.spans import Array, Peak, Span
from borrowspec.expressions.symbols import X

_MAX_PEAKS = 200
"""Of one part of the formula. Only rounding gives a formula of the allowed length more."""
_DEEPEST = 600
"""A peak whose log is further than this below the highest has no mass."""
_WIDEST = 1e12
_SLOPE_WIDTH = 0.3
"""On a span with an end, the slope of the coordinate alone gives a wider peak than this to a term that has none."""


def _log_size(expression: sp.Expr, values: Values, span: Span) -> ArrayFunction:
    """The log of the expression's absolute value, as a function of the coordinate."""
    function = log_size_function(expression, values)
    return lambda u: cleaned(function(span.at(u)) + np.zeros(np.shape(u)))


def _nearest_to_zero(log_size: ArrayFunction, scan: Array) -> Array:
    """The places at which a function's absolute value has a local minimum."""
    logs = log_size(scan)
    dips = local_maxima(-logs)[:_MAX_PEAKS]
    dips = dips[np.maximum(logs[dips - 1], logs[dips + 1]) > logs[dips] + 1e-9]
    if not len(dips):
        return np.zeros(0)
    reach = np.maximum(scan[dips] - scan[dips - 1], scan[dips + 1] - scan[dips])
    return highest_near(lambda u: -np.maximum(log_size(u), -1e300), scan[dips, None], reach[:, None], rounds=20)[:, 0]


def _scan(formula: sp.Expr, values: Values, span: Span, effort: Effort) -> Array:
    """Coordinates on every scale, which close in on each place where a sum inside the formula comes nearest to zero.

    A peak too narrow for any scan sits at such a place, as that of exp(-(x - 0.7)^2 / 1e-8) does.
    """
    scan = 1e-6 * np.sinh(np.linspace(-1, 1, effort(30_001, 40_001)) * (22 if any(span.bounded) else 42))
    closer = 1e-12 * np.sinh(np.linspace(-1, 1, effort(301, 401)) * 23)
    parts = [scan]
    for total in formula.atoms(sp.Add):
        if total.has(X):
            places = _nearest_to_zero(_log_size(total, values, span), scan)
            parts.extend(place + closer * max(abs(place), 1e-6) for place in places)
    return np.unique(np.concatenate(parts))


def _peaks_in_scan(scan: Array, logs: Array) -> list[Peak]:
    tops = local_maxima(logs)
    peaks = []
    for top in tops[logs[tops] > logs.max() - _DEEPEST][:_MAX_PEAKS]:
        distances = np.abs(scan - scan[top])[logs < logs[top] - FALL_AT_WIDTH]
        peaks.append((scan[top], np.min(distances, initial=_WIDEST)))
    return peaks


def peaks_of(formula: sp.Expr, values: Values, span: Span, effort: Effort) -> list[Peak]:
    """In the coordinate of `span`: the formula's peaks, highest first, and then those of each term of a sum in it."""
    scan = _scan(formula, values, span, effort)
    terms = {term for total in formula.atoms(sp.Add) for term in total.args}
    widest_of_term = _SLOPE_WIDTH if any(span.bounded) else _WIDEST
    peaks: list[Peak] = []
    for expression in (formula, *sorted((term for term in terms if term.has(X)), key=str)):
        effort.spend(10 * len(scan))
        logs = _log_size(expression, values, span)(scan) + span.log_slope(scan)
        for centre, width in _peaks_in_scan(scan, logs):
            is_new = all(abs(centre - other) > other_width or width < other_width / 5 for other, other_width in peaks)
            if is_new and (expression is formula or width < widest_of_term):
                peaks.append((centre, width))
        peaks = peaks or [(0.0, 1.0)]
    return peaks
