"""Where the mass of a `density` formula lies, which the formula does not say."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy.optimize import minimize_scalar

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, log_size_of
from borrowspec.audit.direct.integration.ranges import Bump, Range
from borrowspec.expressions.symbols import X

_MAX_PEAKS, _MAX_LANDMARKS = 30, 100


def _tops(logs: Array) -> Array:
    """The positions of the local maxima, highest first."""
    tops = 1 + np.flatnonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]))
    return tops[np.argsort(-logs[tops])]


def _log_size(expression: sp.Expr, values: Values, span: Range, u: Array) -> Array:
    logs = log_size_of(expression, {**values, X: span.at(u).x}) + np.zeros(np.shape(u))
    return np.where(logs < np.inf, logs, -np.inf)


def _landmarks(formula: sp.Expr, values: Values, span: Range, scan: Array) -> Iterator[float]:
    """Where a sum inside the formula comes nearest to zero.

    A peak too narrow for any scan sits at such a place, as that of exp(-(x - 0.7)^2 / 1e-8) does, and the sum shows it.
    """
    for inner in sorted((part for part in formula.atoms(sp.Add) if part.has(X)), key=str):
        logs = _log_size(inner, values, span, scan)
        for i in _tops(-logs)[:_MAX_PEAKS]:
            if max(logs[i - 1], logs[i + 1]) > logs[i] + 1e-9:
                found = minimize_scalar(
                    lambda step, inner=inner, i=i: float(_log_size(inner, values, span, scan[i] + step)),
                    bounds=(scan[i - 1] - scan[i], scan[i + 1] - scan[i]),
                    options={"xatol": 1e-12 * (scan[i + 1] - scan[i])},
                )
                yield float(scan[i] + found.x)


def peaks_of(formula: sp.Expr, values: Values, span: Range, effort: Effort) -> list[Bump]:
    """In the coordinate of `span`: the formula's peaks, highest first, and then those of each term of a sum in it."""
    u = 1e-6 * np.sinh(np.linspace(-1, 1, effort(30_001, 40_001)) * (22 if any(span.bounded) else 42))
    closer = np.sinh(np.linspace(-1, 1, effort(301, 401)) * 23) * 1e-12
    landmarks = np.unique(list(_landmarks(formula, values, span, u)))
    if len(landmarks) > _MAX_LANDMARKS:
        raise Unchecked("its formula has more peaks than the audit's grid follows")
    u = np.unique(np.concatenate([u, *(place + closer * max(abs(place), 1e-6) for place in landmarks)]))
    terms = {term for inner in formula.atoms(sp.Add) for term in inner.args if term.has(X)}
    bumps: list[Bump] = []
    for expression in (formula, *sorted(terms, key=str)):
        effort.spend(10 * len(u))
        logs = _log_size(expression, values, span, u) + span.log_slope(u)
        tops = _tops(logs)
        for top in tops[logs[tops] > logs.max() - 600][:200]:
            width = np.min(np.abs(u - u[top])[logs < logs[top] - 0.5], initial=1e12)
            # On a range with an end, the slope alone gives a peak of about this width to a term that has none.
            is_telling = expression is formula or width < (0.3 if any(span.bounded) else 1e12)
            is_new = all(abs(u[top] - centre) > known or width < known / 5 for centre, known in bumps)
            if is_telling and is_new:
                bumps.append((u[top], width))
        bumps = bumps or [(0.0, 1.0)]
    if len(bumps) > _MAX_PEAKS:
        raise Unchecked("its formula has more peaks than the audit's grid follows")
    return bumps
