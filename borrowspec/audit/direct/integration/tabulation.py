"""Tabulates a density, on panels that are halved until a polynomial follows it on each."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from mpmath import fp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import PointFunction
from borrowspec.audit.direct.integration.panels import around, both_ways, legendre_series, nodes_between, nodes_of
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array, Peak, Span
from borrowspec.audit.direct.integration.tables import TabulatedDensity, in_coordinate

_MAX_HALVINGS = 45
_MANY_PANELS, _MAX_PANELS = 200, 5000
"""Beyond the first number, rounding may be all that is left, so only panels that are plainly rough are halved."""
_PLAINLY_ROUGH, _TOO_ROUGH = 3e-8, 1e-5
"""Errors of one panel, as shares of the whole mass."""
_BLIND_SHARE = 0.01
"""Of a panel, beyond its outermost node."""
_COARSE_RUNGS = both_ways([1.7, 4, *8 * 3.0 ** np.arange(25)])
_FINE_RUNGS = both_ways([2, 5, *9 * 2.7 ** np.arange(31)])
"""The first edges, in widths from a peak."""
_NEAR_RUNGS = 5
"""How many edges each side of a lower peak gets. Those of the highest peak go on far beyond."""


def on_edges(log_density: PointFunction, span: Span, edges: Array, order: int) -> TabulatedDensity:
    u, weights = nodes_of(edges, order)
    return TabulatedDensity(span, edges, in_coordinate(log_density, span)(u) + np.log(weights))


def _first_edges(peaks: Sequence[Peak], span: Span, effort: Effort) -> Array:
    """Ever further apart, from each peak outwards."""
    rungs = effort(_COARSE_RUNGS, _FINE_RUNGS)
    near = rungs[len(rungs) // 2 - _NEAR_RUNGS : len(rungs) // 2 + _NEAR_RUNGS + 1]
    highest, *others = peaks
    ladders = [around(highest, rungs), *(around(peak, near) for peak in others)]
    edges = np.unique(np.concatenate(ladders))
    # Further out on a log or logit scale, rounding swamps what is left when the density and the slope cancel.
    reach = effort(3e8, 3e9) if any(span.bounded) else np.inf
    return edges[np.abs(edges) < reach]


def halved_around(edges: Array, peaks: Sequence[Peak]) -> Array:
    """Halves the panels until each peak is resolved. Unlike new edges, halves recur from one outcome to the next."""
    for centre, width in peaks:
        for _ in range(100):
            middles = (edges[:-1] + edges[1:]) / 2
            is_long = edges[1:] - edges[:-1] > np.maximum(4 * width, 1.4 * np.abs(middles - centre))
            is_long &= (edges[:-1] < middles) & (middles < edges[1:])
            if not is_long.any():
                break
            edges = np.sort(np.concatenate([edges, middles[is_long]]))
    return edges


def _series_of(logs: Array) -> Array:
    """That of the integrand on each panel, scaled to a height of 1."""
    return legendre_series(np.fmax(np.exp(logs - logs.max()), 0))


def _errors(series: Array, lengths: Array) -> Array:
    """For each panel, the size of the last Legendre terms of the integrand, as a share of the whole integral."""
    return (np.abs(series[:, -2]) + np.abs(series[:, -1])) * lengths / (series[:, 0] @ lengths)


def _errors_at_joins(series: Array, lows: Array, lengths: Array) -> Array:
    """For each panel, what a step between its outermost node and its end could hide, as a share of the integral.

    Such a step shows only in that the polynomials of two neighbours do not meet.
    """
    in_order = lows.argsort()
    series = series[in_order]
    errors, jumps = np.empty(len(lows)), np.zeros(len(lows) + 1)
    jumps[1:-1] = np.abs(series[:-1].sum(1) - series[1:] @ (-1) ** np.arange(series.shape[1]))
    errors[in_order] = np.maximum(jumps[:-1], jumps[1:])
    return errors * _BLIND_SHARE * lengths / (series[:, 0] @ lengths[in_order])


def refined(
    logs_at: ArrayFunction, edges: Array, effort: Effort, log_squares: ArrayFunction | None = None, known: Array = ()
) -> tuple[Array, Array]:
    """Edges between which polynomials follow the density, and the log masses at their nodes.

    If `log_squares` gives the log of the squared distance from the peak, they follow the variance's integrand too.
    `known` are the logs at the nodes between the given edges, if they are at hand.
    """
    order = effort(12, 16)
    lows, highs, logs = edges[:-1], edges[1:], np.reshape(known, (-1, order))
    for halvings_left in reversed(range(_MAX_HALVINGS)):
        # The panels that have no logs yet come last.
        panels, lengths = len(lows), highs - lows
        effort.spend(4 * order * (panels - len(logs)))
        u, weights = nodes_between(lows, highs, order)
        if len(logs) < panels:
            logs = np.concatenate([logs, logs_at(u[len(logs) :])])
        series = _series_of(logs)
        errors = _errors(series, lengths)
        is_rough = errors > (effort(1e-7, 1e-9) if panels < _MANY_PANELS else _PLAINLY_ROUGH)
        if log_squares and panels < _MANY_PANELS:
            is_rough |= _errors(_series_of(logs + log_squares(u)), lengths) > effort(1e-5, 1e-7)
        if panels >= _MANY_PANELS or not is_rough.any():
            is_rough |= _errors_at_joins(series, lows, lengths) > _PLAINLY_ROUGH
        is_rough &= lengths > 1e-13 * np.abs(lows)
        if not (is_rough.any() and halvings_left and panels < _MAX_PANELS):
            break
        middles, is_smooth = (lows + highs)[is_rough] / 2, ~is_rough
        lows = np.concatenate([lows[is_smooth], lows[is_rough], middles])
        highs = np.concatenate([highs[is_smooth], middles, highs[is_rough]])
        logs = logs[is_smooth]
    if is_rough.any() and errors.max() > _TOO_ROUGH:
        raise Unchecked("the density is too rough for the audit's grid")
    in_order = np.argsort(lows)
    return np.append(lows[in_order], edges[-1]), (logs + np.log(weights))[in_order]


def tabulate(
    log_density: PointFunction,
    span: Span,
    peaks: Sequence[Peak],
    effort: Effort,
    passing: Sequence[Peak] = (),
    deeper: float = 0.0,
) -> TabulatedDensity:
    """The table of a density, which need not have mass one. Its panels spread out from the `peaks`.

    `passing` are peaks too, which move no node: those of a likelihood, when a costly prior is remembered by node.
    The table ends where the log density has fallen by about 100, plus `deeper`.
    """
    logs_at = in_coordinate(log_density, span)
    edges = halved_around(_first_edges(peaks, span, effort), passing)
    heights = logs_at(edges) + np.log(np.gradient(edges))
    if not np.isfinite(heights.max()):
        raise Unchecked("the audit's grid finds no mass here")
    origin = span.at(edges[np.argmax(heights)]).x

    def log_squares(u: Array) -> Array:
        return 2 * np.log(np.abs(span.at(u).x - origin).clip(1e-300, 1e300))

    spread = heights + log_squares(edges)
    has_variance = max(spread[0], spread[-1]) < spread.max() - 5 and spread.max() < 600
    edges = edges[with_neighbours(heights >= heights.max() - effort(90, 130) - deeper)]
    return TabulatedDensity(span, *refined(logs_at, edges, effort, log_squares if has_variance else None))


def with_neighbours(is_kept: Array) -> slice:
    """From the place before the first that is kept to the place after the last."""
    kept = np.flatnonzero(is_kept)
    return slice(max(kept[0] - 1, 0), kept[-1] + 2)


def by_mpmath(table: TabulatedDensity, log_density: PointFunction) -> TabulatedDensity:
    """The table with its mass, mean and variance from mpmath's quadrature, wherever that reports convergence."""
    logs_at = in_coordinate(log_density, table.span)
    centre, variance = table.moments
    panels = np.searchsorted(np.cumsum(table.masses), [1e-13, 1e-3, 0.5, 1 - 1e-3, 1 - 1e-13]) // table.order
    # The cuts in the upper tail are at the ends of their panels.
    cuts = np.minimum(panels + np.array([0, 0, 0, 1, 1]), len(table.edges) - 1)
    edges = table.edges[np.unique([0, *cuts, len(table.edges) - 1])].tolist()

    @cache
    def density_and_score(u: float) -> tuple[float, float]:
        density = float(np.exp(logs_at(np.float64(u)) - table.log_mass))
        return density, float((table.span.at(u).x - centre) / np.sqrt(variance)) if density else 0.0

    def integral(power: int) -> tuple[float, float]:
        def integrand(u: float) -> float:
            density, score = density_and_score(u)
            return float(density * np.float64(score) ** power)

        value, error = fp.quad(integrand, edges, error=True, maxdegree=4)
        return value, error

    try:
        (mass, first, second), errors = zip(*map(integral, range(3)), strict=True)
    except (ArithmeticError, ValueError):
        return table
    if np.all(np.array(errors) < 1e-11) and mass > 0:
        table.log_mass += float(np.log(mass))
        table.moments = centre + np.sqrt(variance) * first / mass, variance * (second / mass - (first / mass) ** 2)
    return table
