"""The panels of the adaptive integrator: where their nodes lie, and what the values there say about each.

The line is mapped by v = centre + width * sinh(t), and a panel is an interval (a, b) of t. Its Gauss-Lobatto nodes
include its ends, so a jump cannot hide between two panels.
"""

import numpy as np
from numpy.polynomial import legendre

from borrowspec.expressions.arrays import Array, finite, stretched
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import LARGEST_ERROR, Logs

ORDER = 20
_LAST = legendre.Legendre.basis(ORDER - 1)
# A hair inside the ends, so that each panel sees its own side of a jump.
NODES = np.concatenate([[-1 + 1e-13], np.sort(_LAST.deriv().roots().real), [1 - 1e-13]])
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, ORDER - 1)).T
"""Takes values at the nodes to Legendre coefficients."""
WEIGHTS = 2 * TO_SERIES[:, 0]
_GAUGES = 2 * TO_SERIES[:, [0, 10, 11, ORDER - 2, ORDER - 1]]
"""Takes them to the integral, two coefficients of middle degree, and the last two."""

_FIRST_EDGES = np.array([1.5, 3, 6, 12, 24])
"""In t, on either side of the main peak."""
_SHARP_DROP = 6.0
"""A node whose log lies this far above a neighbour's may stand on the flank of a much higher peak."""

PANEL = np.dtype(
    [
        ("row", np.intp),  # the integrand that it belongs to
        ("a", float),
        ("b", float),
        ("shift", float),  # the largest log at its nodes; masses and errors are relative to exp(shift)
        ("mass", float),
        ("signed", float),  # the integral with the integrand's factor
        ("error", float),  # of its own rule
        ("inherited", float),  # from the errors of the values
        ("decay", float),  # by what ratio its Legendre coefficients fall with each degree
        ("peak", float),  # the log height of a peak that may hide between its nodes
        ("beyond", float, 2),  # the tail outside it, below and above, where it is outermost
        ("outermost", bool, 2),
        ("kept", np.intp),  # where its values are stored
    ]
)
_BYTES = np.dtype((np.void, PANEL.itemsize))


def joined(parts: list[Array]) -> Array:
    """Several arrays of panels as one. Taken as plain bytes, they are copied whole and not field by field."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(PANEL)


def place(panels: Array, nodes: Array, centre: Array, width: Array) -> tuple[Array, Array]:
    """The points v at these nodes of each panel, and the slope of v there, per unit of the panel's [-1, 1]."""
    rows = panels["row"][:, None]
    half = (panels["b"] - panels["a"])[:, None] / 2
    sinh = np.sinh(panels["a"][:, None] + half * (1 + nodes))
    return centre[rows] + width[rows] * sinh, np.sqrt(1 + sinh * sinh) * (width[rows] * half)


def _edges_at_other_peaks(hints: NodeHints) -> list[Array]:
    """Cuts in t at each secondary peak that is narrow or far off, and on both sides of a narrow one."""
    width = hints.width[:, None]
    offsets = hints.others.centres - hints.centre[:, None]
    widths = hints.others.widths
    narrow = widths < np.hypot(width, offsets) / 5
    far = np.abs(offsets) > 10 * width
    cuts = [np.where(narrow, offsets + side * widths, np.nan) for side in (-6, 6)]
    cuts.append(np.where(narrow | far, offsets, np.nan))
    return [np.arcsinh(cut / width) for cut in cuts]


def first_panels(hints: NodeHints, reach: float, limits: Array) -> Array:
    """Panels out to `reach` in t around each row's main peak, within its `limits` (rows, 2) in t."""
    distances = _FIRST_EDGES[reach >= _FIRST_EDGES]
    edges = [np.tile(np.concatenate([-distances, [0], distances]), (len(hints), 1))]
    if hints.centres.shape[1] > 1:
        edges += _edges_at_other_peaks(hints)
    cuts = np.sort(np.clip(np.hstack(edges), limits[:, :1], limits[:, 1:]), axis=1)
    rows, columns = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
    panels = np.zeros(len(rows), PANEL)
    panels["row"] = rows
    panels["a"] = cuts[rows, columns]
    panels["b"] = cuts[rows, columns + 1]
    panels["outermost"] = True
    panels["outermost"][1:, 0] = panels["outermost"][:-1, 1] = rows[1:] > rows[:-1]
    return panels


def gauge(values: Array, interpolating: bool) -> tuple[Array, Array, Array]:
    """From values (panels, columns, nodes): each panel's integral, its error, and the decay of its coefficients."""
    gauges = (values.reshape(-1, ORDER) @ _GAUGES).reshape(*values.shape[:2], -1)
    sizes = np.abs(gauges).sum(1)
    middle = sizes[:, 1] + sizes[:, 2]
    last = sizes[:, 3] + sizes[:, 4]
    # The rule is exact far beyond the last coefficient, so it gains what their decay so far promises, within reason.
    gain = 0.1 if interpolating else np.clip(last / (middle + 1e-300), 1e-3, 1)
    decay = np.maximum((middle / sizes[:, 0]) ** (1 / 10), (last / sizes[:, 0]) ** (1 / 18))
    return gauges[..., 0].sum(1), last * gain, decay


def _with_columns(array: Array) -> Array:
    return array[:, None] if array.ndim == 2 else array


def measure(panels: Array, logs: Logs, slope: Array, interpolating: bool) -> Array:
    """Fills in the panels' estimates from the integrand's `logs` at their nodes. Returns the values (panels, nodes)."""
    log_values = logs.value
    if log_values.ndim < 3:
        log_values = stretched(log_values, slope.shape)[:, None]
    shift = log_values.max((1, 2))
    invalid = np.isnan(shift) | (shift == np.inf)
    values = np.exp(log_values - np.where(np.isfinite(shift), shift, 0)[:, None, None])
    values *= slope[:, None]
    values[invalid] = 0
    shift[invalid] = -np.inf

    mass, error, decay = gauge(values, interpolating)
    if logs.factor is not None:
        signed_values = values * finite(_with_columns(logs.factor))
        panels["signed"], signed_error, signed_decay = gauge(signed_values, interpolating)
        decay = np.fmax(decay, np.where(signed_error > np.maximum(error, signed_error) / 10, signed_decay, 0))
        error = np.maximum(error, signed_error)
    if np.ndim(logs.error) > 1:
        inherited = (values * np.fmin(_with_columns(logs.error), LARGEST_ERROR)).sum(1) @ WEIGHTS
    else:
        inherited = mass * np.fmin(logs.error, LARGEST_ERROR)
    panels["shift"], panels["mass"], panels["error"], panels["decay"] = shift, mass, error, decay
    panels["inherited"] = np.where(invalid, np.inf, inherited)

    if values.shape[1] == 1:
        highest, summed = log_values[:, 0], values[:, 0]
    else:
        highest, summed = log_values.max(1), values.sum(1)
    _estimate_hidden_peaks(panels, highest)
    _estimate_tails(panels, highest, summed)
    return np.asarray(summed)


def _estimate_hidden_peaks(panels: Array, logs: Array) -> None:
    steps = logs[:, 1:] - logs[:, :-1]
    panel, node = np.nonzero((steps[:, :-1] > 0) & (steps[:, 1:] < 0))
    top = logs[panel, node + 1]
    drop = np.maximum(steps[panel, node], -steps[panel, node + 1])
    sharp = (drop > _SHARP_DROP + 1e-9 * np.abs(top)) & np.isfinite(drop)
    panels["peak"] = -np.inf
    np.maximum.at(panels["peak"], panel[sharp], (top + 2 * drop)[sharp])


def _estimate_tails(panels: Array, logs: Array, values: Array) -> None:
    """Beyond an outermost panel, the integrand is taken to go on falling as it does between the last two nodes."""
    panel, side = np.nonzero(panels["outermost"])
    end, inner = -side, 1 - 3 * side
    edge, log_edge = values[panel, end], logs[panel, end]
    fall = np.log(values[panel, inner] / edge) / (NODES[1] - NODES[0])
    rising = log_edge > logs[panel, inner] + 1e-9 * np.abs(log_edge)
    panels["beyond"][panel, side] = np.where(rising | (fall <= 0), np.inf, finite(edge / fall))


def split(panels: Array, parts: Array) -> Array:
    """Each panel, cut into its number of equal `parts`."""
    children = np.repeat(panels, parts)
    count = np.repeat(parts, parts)
    index = np.arange(len(children)) - np.repeat(np.cumsum(parts) - parts, parts)
    a, b = children["a"].copy(), children["b"].copy()
    children["a"] = a + (b - a) * (index / count)
    children["b"] = np.where(index + 1 < count, a + (b - a) * ((index + 1) / count), b)
    children["outermost"] &= np.stack([index == 0, index + 1 == count], 1)
    children["beyond"] = 0
    return children


def next_outward(panels: Array, side: int, limits: Array) -> Array:
    """A new outermost panel below each of these (side 0) or above it (side 1), within its row's `limits`."""
    edge = panels["b" if side else "a"]
    direction = 1 if side else -1
    further = np.clip(edge + direction * np.maximum(1.5, np.abs(edge) / 2), *limits[panels["row"]].T)
    added = np.zeros(len(panels), PANEL)
    added["row"] = panels["row"]
    added["a"] = np.minimum(edge, further)
    added["b"] = np.maximum(edge, further)
    added["outermost"][:, side] = True
    return added
