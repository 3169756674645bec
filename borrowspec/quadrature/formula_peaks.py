"""Finds every place where a density's formula changes quickly, however narrow that place is.

A grid over the density itself can step over a narrow peak. But the language has no periodic function, so a formula
changes quickly only near a zero or a turning point of one of its parts, and the innermost parts are straight lines.
So the parts are scanned from the inside out, each on a grid that closes in on what its own parts have shown.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale
from borrowspec.expressions.symbols import V, X
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.transforms import SupportTransform

LogSize = Callable[[Array], Array]
"""From points (rows, n) in the support's variable v to the log of a part's absolute value."""

_RUNGS, _LONG_RUNGS = 10.0 ** np.arange(-15, 1.1, 0.5), 10.0 ** np.arange(-15, 30.0)
_MOST_TURNS = 40
_ZOOM = np.linspace(0, 1, 17)
_BULK_PEAKS = 12
_NOTHING = NodeHints(np.zeros((1, 0)), np.zeros((1, 0)))


def _grid(transform: SupportTransform, count: int) -> Array:
    """Points that span 30 orders of magnitude on either side of zero, or of a bound."""
    steps = np.linspace(-1, 1, count)
    return np.asarray(1e-15 * np.sinh(70 * steps) if transform.support == IDENTITY else 0.1 * np.sinh(8 * steps))


def bulk_hints(log_density: Callable[[Array, Array], Array], size: int, transform: SupportTransform) -> NodeHints:
    """Where the mass lies as far as a fixed grid shows it: the middle two thirds, and then the heaviest peaks."""
    points = _grid(transform, 30_001 if size < 20 else 401)
    logs = np.broadcast_to(log_density(np.arange(size)[:, None], points[None]), (size, len(points)))
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    masses = logs + np.log(np.gradient(points))
    cumulative = np.cumsum(np.exp(masses - masses.max(1, keepdims=True)), 1)
    low, middle, high = (
        (cumulative < share * cumulative[:, -1:]).sum(1).clip(1, len(points) - 2) for share in (0.16, 0.5, 0.84)
    )
    bulk = NodeHints.one(points[middle], (points[high + 1] - points[low - 1]) / 2, size)
    peaks = (logs[:, 1:-1] > logs[:, :-2] + 1e-9) & (logs[:, 1:-1] >= logs[:, 2:])
    highest = np.argsort(np.where(peaks, -masses[:, 1:-1], np.inf), 1)[:, : min(peaks.sum(1).max(), _BULK_PEAKS)]
    found = np.take_along_axis(peaks, highest, 1)
    return bulk + NodeHints(np.where(found, points[highest + 1], np.nan), np.gradient(points)[highest + 1])


def _ladders(centres: Array, rungs: Array = _RUNGS) -> Array:
    """Points (rows, centres, 2, rungs) to either side of each centre, from its last digit to beyond its size."""
    distances = np.maximum(np.abs(centres), 1e-15)[..., None, None] * rungs
    return np.asarray(centres[..., None, None] + np.array([[-1.0], [1.0]]) * distances)


def _brackets(points: Array, logs: Array) -> tuple[Array, Array, Array]:
    """The ends of each stretch in which the values turn, and 1 for a peak or -1 for a trough; NaN pads the rows."""
    steps = np.diff(np.clip(logs, -1e300, 1e300), axis=1)
    noise = 1e-9 + 1e-13 * np.minimum(np.abs(logs[:, 1:]), 1e280)
    moves = (steps > noise).astype(np.int8) - (steps < -noise)
    # A step too small to count belongs to the stretch before it.
    last = np.maximum.accumulate(np.where(moves != 0, np.arange(moves.shape[1]), 0), axis=1)[:, :-1]
    before = np.take_along_axis(moves, last, 1)
    turns = before * moves[:, 1:] < 0
    chosen = np.argsort(~turns, 1, kind="stable")[:, : min(turns.sum(1).max(), _MOST_TURNS)]
    found = np.take_along_axis(turns, chosen, 1)
    low = np.take_along_axis(points, np.take_along_axis(last, chosen, 1), 1)
    high = np.take_along_axis(points, chosen + 2, 1)
    return np.where(found, low, np.nan), high, np.take_along_axis(before, chosen, 1)


def _zoomed_turns(log_size: LogSize, points: Array) -> tuple[NodeHints, Array]:
    """The turns of a part between `points`, found by zooming in on each; and which of them are peaks.

    A turn's width is the distance at which the log has changed by 1, or 0 for a zero of the part.
    """
    logs = log_size(points)
    low, high, sign = _brackets(np.broadcast_to(points, logs.shape), logs)
    if not low.size:
        return NodeHints(low, low), sign > 0

    def at(nested: Array) -> Array:
        return log_size(nested.reshape(len(nested), -1)).reshape(nested.shape)

    for _ in range(40):
        nodes = low[..., None] + (high - low)[..., None] * _ZOOM
        heights = np.nan_to_num(sign[..., None] * at(nodes), nan=-1e300, posinf=1e300, neginf=-1e300)
        best = np.argmax(heights, -1)[..., None]
        low, centres, high = (
            np.take_along_axis(nodes, np.clip(best + side, 0, len(_ZOOM) - 1), -1)[..., 0] for side in (-1, 0, 1)
        )
        if not np.any((np.ptp(heights, axis=-1) > 1e-6) & (high - low > 1e-30 + 4e-16 * np.abs(centres))):
            break
    rungs = _ladders(centres, _LONG_RUNGS)
    changed = ~(np.abs(at(rungs) - at(centres)[..., None, None]) < 1)
    first = np.where(changed.any((2, 3)), np.argmax(changed.any(2), -1), len(_LONG_RUNGS) - 1)
    widths = np.take_along_axis(rungs[..., 1, :], first[..., None], -1)[..., 0] - centres
    return NodeHints(centres, np.where((first > 1) | (sign > 0), widths, 0)), sign > 0


def _parts_to_scan(part: sp.Expr) -> Iterator[sp.Expr]:
    """The part, unless it turns just where its one argument in X does; for `min` and `max`, also where they switch."""
    varying = [argument for argument in part.args if argument.has(X)]
    follows_argument = isinstance(part, sp.Mul | sp.Abs) or (isinstance(part, sp.Pow) and not part.exp.has(X))
    if isinstance(part, sp.Min | sp.Max):
        yield from (first - second for first, second in combinations(part.args, 2) if (first - second).has(X))
    elif len(varying) > 1 or (varying and not follows_argument):
        yield part


class FormulaScan:
    """The turns of every part of `formula` in X, for a batch of `size` values of its other symbols, as hints in v."""

    def __init__(self, formula: sp.Expr, parameters: Values, transform: SupportTransform, size: int) -> None:
        rows = np.arange(size)[:, None]
        self.transform = transform
        self.values = take(parameters, rows) | transform.ends(rows)
        self.grid = _grid(transform, 2001 if size < 20 else 201)[None]
        self.bumps = _NOTHING
        """The peaks of its exponentials: the one kind of part that can be narrow and show nothing further off."""
        self.hints = self._scan(formula)

    def _evaluate(self, formula: sp.Expr, v: Array) -> Array:
        return np.asarray(evaluate(formula, self.values | {V: v}) + np.zeros(v.shape))

    def _scan(self, part: sp.Expr) -> NodeHints:
        """What a part and its own parts show. One that is the same in every row is scanned once."""
        found = sum((self._scan(argument) for argument in part.args if argument.has(X)), _NOTHING)
        for scanned in _parts_to_scan(part):
            log_size = partial(self._evaluate, on_scale(log_of(scanned, signed=True), self.transform.support))
            points = self.grid
            if found.centres.size:
                closer = np.hstack([_ladders(found.centres).reshape(len(found), -1), found.centres])
                points = np.sort(np.hstack([np.repeat(points, len(found), 0), np.nan_to_num(closer)]), 1)
            turns, is_peak = _zoomed_turns(log_size, points)
            found += turns
            if isinstance(part, sp.exp) or (isinstance(part, sp.Pow) and part.exp.has(X)):
                self.bumps += NodeHints(np.where(is_peak, turns.centres, np.nan), turns.widths)
        return found
