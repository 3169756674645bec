"""Gauss-Legendre rules on panels: their nodes, the polynomials through them, and many integrals at once."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import cleaned, log_sum
from borrowspec.audit.direct.integration.solvers import ArrayFunction, highest_peak
from borrowspec.audit.direct.integration.spans import Array, Peak, Span


def both_ways(distances: Sequence[float] | Array) -> Array:
    """Rising positive distances, with zero and their negatives, in order."""
    return np.concatenate([-np.asarray(distances)[::-1], [0], distances])


AROUND_ANCHOR = both_ways(np.sinh([0.8, 1.5, 2.2, 3, 4.2, 6, 9, 13, 19]))
"""Edges, in widths, around the peak towards which nodes crowd. They reach far enough for a Cauchy's tails."""
AROUND_PEAK = both_ways([1, 3, 9, 30])
"""Edges, in widths, around any other peak."""
_NARROWEST = 1e-11
"""Floats do not resolve a peak that is narrower than this share of its distance from zero."""
_ALL_SCALES = np.linspace(-350, 350, 71)
"""Logs of the distance from an end, against which a density may be pressed on any scale."""
_SCAN = np.sinh(np.linspace(-7, 7, 21))
INTEGRAL_COST = 500
"""About how many evaluations `log_integrals` takes for each integral."""


@cache
def _gauss(order: int) -> tuple[Array, Array, Array]:
    """Nodes and weights between 0 and 1, and the matrix from values to Legendre coefficients."""
    nodes, weights = legendre.leggauss(order)
    to_series = legendre.legvander(nodes, order - 1) * weights[:, None] * (np.arange(order) + 0.5)
    return (1 + nodes) / 2, weights / 2, to_series


@cache
def _legendre_powers(terms: int) -> Array:
    """A column for each Legendre polynomial, with its coefficients from the highest power down."""
    columns = [np.pad(legendre.leg2poly(np.eye(terms)[k]), (0, terms - 1 - k)) for k in range(terms)]
    return np.column_stack(columns)[::-1].copy()


@cache
def _legendre_integrals(terms: int) -> Array:
    """A row for each Legendre polynomial, with the series of its integral from -1."""
    return legendre.legint(np.eye(terms), lbnd=-1, axis=1)


def nodes_between(lows: Array, highs: Array, order: int) -> tuple[Array, Array]:
    """The nodes and weights of each panel, along one more axis."""
    shares, weights, _ = _gauss(order)
    lengths = (highs - lows)[..., None]
    return lows[..., None] + lengths * shares, lengths * weights


def nodes_of(edges: Array, order: int) -> tuple[Array, Array]:
    """The nodes and weights of all the panels between the edges on the last axis, along that axis."""
    nodes, weights = nodes_between(edges[..., :-1], edges[..., 1:], order)
    return nodes.reshape(*edges.shape[:-1], -1), weights.reshape(*edges.shape[:-1], -1)


def legendre_series(values: Array) -> Array:
    """From a row of values at the nodes of each panel, a row of Legendre coefficients."""
    return values @ _gauss(values.shape[1])[2]


def integrated_series(series: Array, edges: Array) -> Array:
    """From the Legendre series on each panel, that of its integral from the panel's start."""
    return series @ _legendre_integrals(series.shape[1]) * (edges[1:] - edges[:-1])[:, None] / 2


def place_in_panels(edges: Array, u: Array) -> tuple[Array, Array]:
    """The panel in which each u lies, and its place there from -1 to 1. Beyond the edges, u counts as on the last."""
    u = np.minimum(np.maximum(u, edges[0]), edges[-1])
    panel = edges[1:-1].searchsorted(u)
    low, high = edges[panel], edges[panel + 1]
    return panel, 2 * (u - low) / (high - low) - 1


def sum_series(series: Array, which: Array, places: Array) -> Array:
    """The Legendre series in some rows, at places from -1 to 1.

    Horner's rule takes a third of the steps of Clenshaw's. The digits that it loses are those of the last terms,
    which are tiny wherever a series follows its function.
    """
    highest, *others = _legendre_powers(series.shape[1]) @ series.T
    total = highest[which] + 0 * places
    for coefficients in others:
        total *= places
        total += coefficients[which]
    return total


def series_weights(edges: Array, terms: int, u: Array, masses: Array) -> Array:
    """For each panel and Legendre term, what multiplies its coefficient in the sum of the masses times a series at u.

    It is quickest if the u are in order.
    """
    panel, place = place_in_panels(edges, u)
    powers = np.empty((terms, len(u)))
    powers[-1] = masses
    for row in range(terms - 1, 0, -1):
        np.multiply(powers[row], place, out=powers[row - 1])
    runs = np.append(0, 1 + np.flatnonzero(panel[1:] != panel[:-1]))
    sums = np.zeros((len(edges) - 1, terms))
    np.add.at(sums, panel[runs], np.add.reduceat(powers, runs, 1).T)
    return sums @ _legendre_powers(terms)


def read_series(edges: Array, series: Array, u: Array) -> tuple[Array, Array]:
    """The panel in which each u lies, and the value of its series there."""
    panel, place = place_in_panels(edges, u)
    return panel, sum_series(series, panel, place)


def merged(*edges: Array) -> Array:
    """Sets of edges on the last axis as one sorted set. The other axes broadcast."""
    shape = np.broadcast_shapes(*(part.shape[:-1] for part in edges))
    return np.sort(np.concatenate([np.broadcast_to(part, (*shape, part.shape[-1])) for part in edges], -1))


def around(peak: Peak, distances: Array = AROUND_PEAK) -> Array:
    """Edges at these numbers of widths from a peak's centre."""
    return peak[0] + peak[1] * distances


def is_resolved(peak: Peak) -> Array:
    return peak[1] > _NARROWEST * np.abs(peak[0])


def log_integrals_on(log_function: ArrayFunction, edges: Array, anchor: Peak, order: int) -> Array:
    """The log of the integral from the first edge to the last, which is left on an axis of length 1.

    Within a panel the nodes are even in asinh of the distance from the `anchor`, as a heavy tail of that peak needs.
    """
    centre = anchor[0]
    width = np.maximum(anchor[1], _NARROWEST * np.abs(centre))
    t, weights = nodes_of(np.arcsinh((edges - centre) / width), order)
    logs = log_function(centre + width * np.sinh(t)) + np.log(weights * np.cosh(t))
    return log_sum(cleaned(logs), -1, keepdims=True) + np.log(width)


def log_integrals(
    log_function: ArrayFunction, span: Span, peaks: Sequence[Peak], effort: Effort, edges: Array = ()
) -> Array:
    """The logs of many integrals over the coordinate of a span, of functions that have about one peak each.

    The function takes coordinates on the last axis. Its highest peak is sought near the given `peaks`, and on every
    scale next to an end. `edges` are further places at which to cut.
    """
    scans = [around(peak, _SCAN) for peak in peaks]
    if any(span.bounded):
        scans.append(_ALL_SCALES)
    anchor = highest_peak(log_function, merged(*scans), effort(6, 7))
    cuts = [around(anchor, AROUND_ANCHOR), np.asarray(edges, float), *map(around, peaks)]
    if any(span.bounded):
        cuts.append(around((anchor[0], 1.0)))
    return log_integrals_on(log_function, merged(*cuts), anchor, effort(8, 10))
