"""One piece of a prior on a grid of its hyperparameters, before and after the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, log_sum, value_of
from borrowspec.audit.direct.integration.ranges import LINE, Bump, Points, Range
from borrowspec.audit.direct.integration.tables import Atom, Table, by_mpmath, nodes_of, tabulate
from borrowspec.audit.direct.model.densities import Shape
from borrowspec.audit.direct.model.laws import Law
from borrowspec.audit.direct.model.mixtures import Part
from borrowspec.audit.direct.model.pieces import LOG_ZERO, Hyperpriors, Piece
from borrowspec.audit.direct.model.tails import RemotePrior, over_all_scales

MAX_GRID, _CHUNK = 300_000, 100_000
_COSTLY = 100
"""A density that takes this many evaluations for each value is remembered."""
_MAX_TYPICAL, _MAX_REMEMBERED = 32, 200
_SPACING = {1: ((0.33, 12), (0.27, 15)), 2: ((0.6, 8), (0.5, 10)), 3: ((1.2, 4), (1.0, 5))}
"""By the number of dimensions: the length of a panel in asinh of the distance, and its nodes; coarse, then fine."""
_SURPRISE, _DEEPER = 6, 8
"""The log of peak likelihood over predictive that the usual grid allows for, and the step of deepening."""


@dataclass(frozen=True)
class Evidence:
    log_likelihood: Callable[[Points], Array]
    bumps: Sequence[Bump]
    """On the working scale."""
    is_single: bool = True


NO_EVIDENCE = Evidence(lambda points: np.zeros(np.shape(points.x)), ())


@dataclass(frozen=True)
class _Stretch:
    """One piece of a hyperprior on its axis: an atom, or panels."""

    values: Array
    typical: float
    span: Range | None = None
    edges: Array = None

    def part(self, log_masses: Array) -> Part:
        return Table(self.span, self.edges, log_masses) if self.span else Atom(self.typical)


def _used(symbols: frozenset[sp.Symbol], priors: Hyperpriors) -> list[sp.Symbol]:
    """The hyperparameters among the symbols, and those that their priors use."""
    found = set(symbols)
    for symbol in reversed(list(priors)):
        if symbol in found:
            found.update(*(own.symbols for own in priors[symbol]))
    return [symbol for symbol in priors if symbol in found]


class Cell:
    """Each hyperparameter has an axis of its own, and the parameter the last."""

    def __init__(
        self,
        piece: Piece,
        priors: Hyperpriors,
        values: Values,
        scale: Range,
        planned: Sequence[Bump],
        effort: Effort,
        deeper: float = 0.0,
    ) -> None:
        self.priors, self.deeper, self._deepened = priors, deeper, dict[float, Cell]()
        self.whole_piece, self.scale, self.effort, self.planned = piece, scale, effort, planned
        self.weighing: Cell | None = None
        """The grid of the hyperparameters that weigh the piece, if they have nothing to do with its shape."""
        shaping, weighing = _used(piece.shaped_by, priors), _used(piece.weighed_by, priors)
        if shaping and weighing and {*shaping, *piece.hidden}.isdisjoint(weighing):
            self.weighing = Cell(
                replace(piece, law=sp.S.Zero, shaped_by=frozenset()), priors, values, scale, (), effort
            )
            piece = replace(piece, log_weight=lambda _: 0.0, weighed_by=frozenset())
        self.piece = piece
        self.symbols, self.fixed, self.values = _used(piece.symbols, priors), values, dict(values)
        self.dimensions = sum(any(isinstance(own.law, Law) for own in priors[symbol]) for symbol in self.symbols)
        if not piece.hidden.isdisjoint(self.symbols):
            raise Unchecked("a hyperparameter is both the mean of a normal prior and part of something else in it")
        self.axes: dict[sp.Symbol, list[_Stretch]] = {}
        logs = np.zeros((1,) * (len(self.symbols) + 1))
        for symbol in self.symbols:
            logs = logs + self._add_axis(symbol, priors[symbol], logs)
            if logs.size > MAX_GRID:
                raise Unchecked("its hyperparameters take more nodes than a plain grid can hold")
        if abs(log_sum(logs)) > 1e-4:
            raise Unchecked("the audit's grid over its hyperparameters misses some of their prior")
        logs = logs + piece.log_weight(self.values)
        self.log_shares = logs - log_sum(logs)
        self.log_weight: float = float(log_sum(logs)) + (self.weighing.log_weight if self.weighing else 0.0)

    def uses(self, symbol: sp.Symbol) -> bool:
        return symbol in self.symbols or (self.weighing is not None and symbol in self.weighing.symbols)

    def marginal(self, symbol: sp.Symbol, logs: Array) -> Iterator[tuple[float, Part]]:
        """One hyperparameter's distribution, from log masses on the grid."""
        axis, stretches = self.symbols.index(symbol), self.axes[symbol]
        logs = log_sum(logs, tuple(i for i in range(logs.ndim) if i != axis))
        ends = np.cumsum([len(stretch.values) for stretch in stretches])
        for stretch, masses in zip(stretches, np.split(logs, ends[:-1]), strict=True):
            yield float(log_sum(masses)), stretch.part(masses)

    @property
    def has_location(self) -> bool:
        """Whether a hyperparameter ranges over the whole line, so that its nodes should follow the data."""
        return any(stretch.span == LINE for axis in self.axes.values() for stretch in axis)

    def allowing(self, surprise: float) -> "Cell":
        """On a grid that holds the posterior: what it leaves out of the prior can gain at most exp(surprise)."""
        if not self.dimensions or not _SURPRISE + 180 * (self.dimensions == 1) < surprise < np.inf:
            return self
        deeper = _DEEPER * np.ceil((surprise - _SURPRISE) / _DEEPER)
        if deeper not in self._deepened:
            given = self.whole_piece, self.priors, self.fixed, self.scale, self.planned, self.effort
            self._deepened[deeper] = Cell(*given, deeper)
        return self._deepened[deeper]

    def _typical(self, most: int = 8) -> Iterator[Values]:
        for choice in islice(product(*self.axes.values()), most):
            yield {**self.fixed, **{s: np.float64(own.typical) for s, own in zip(self.axes, choice, strict=True)}}

    def _edges(self, shape: Shape, typical: Shape, before: Array) -> tuple[Array, float, int]:
        """Evenly spread in asinh of the distance from the prior's centre, so they reach wherever conflict leads."""
        step, order = self.effort(*_SPACING[min(self.dimensions, 3)])
        span = shape.span.envelope
        centre, width = span.carried(typical.bump, typical.span)
        t = step * np.arange(1, 60) * np.maximum(1, step * np.arange(1, 60) / 4)
        rungs = np.sinh(t[t < self.effort(17, 20)])
        edges = centre + width * np.concatenate([-rungs[::-1], [0], rungs])
        given = shape.log_density(span.at(edges)) + span.log_slope(edges) + before
        heights = log_sum(np.where(given < np.inf, given, -np.inf), tuple(range(before.ndim - 1)))
        depth = self.deeper + (self.effort(200, 300) if self.dimensions == 1 else self.effort(20, 24))
        kept = np.flatnonzero(heights + np.log(np.gradient(edges) / width) > heights.max() - depth)
        edges = edges[max(kept[0] - 1, 0) : kept[-1] + 2]
        for at, narrow in self.planned if span == LINE else ():
            if narrow < width / 2:
                edges = np.union1d(edges, at + narrow * np.outer([-1, 1], rungs[rungs * narrow < 2 * width]))
        return edges, float(span.at(centre).x), order

    def _add_axis(self, symbol: sp.Symbol, pieces: Sequence[Piece], before: Array) -> Array:
        axis, stretches, logs = len(self.axes), [], []
        along = [-1 if i == axis else 1 for i in range(len(self.symbols) + 1)]
        for piece in pieces:
            own = np.zeros(np.abs(along)) + piece.log_weight(self.values)
            if isinstance(piece.law, Law):
                shape = piece.law.shape(self.values)
                span = shape.span.envelope
                edges, typical, order = self._edges(shape, piece.law.shape(next(self._typical())), before)
                u, weights = (part.reshape(along) for part in nodes_of(edges, order))
                own = own + shape.log_density(span.at(u)) + span.log_slope(u) + np.log(weights)
                stretches.append(_Stretch(_inside(span, span.at(u).x.ravel()), typical, span, edges))
            elif np.ndim(value := value_of(piece.law, self.values)):
                raise Unchecked("a value of one hyperparameter depends on another")
            else:
                stretches.append(_Stretch(np.array([value]), float(value)))
            logs.append(np.where(own < np.inf, own, -np.inf))
        earlier = np.broadcast_shapes(*(own.shape[:axis] for own in logs))
        self.axes[symbol] = stretches
        self.values[symbol] = np.concatenate([own.values for own in stretches]).reshape(along)
        return np.concatenate([np.broadcast_to(own, earlier + own.shape[axis:]) for own in logs], axis)

    @cached_property
    def shape(self) -> Shape:
        assert isinstance(self.piece.law, Law)
        return self.piece.law.shape(self.values)

    @cached_property
    def _shaping(self) -> Array:
        """The log shares, summed over the hyperparameters that only weigh the piece."""
        others = tuple(i for i, symbol in enumerate(self.symbols) if symbol not in self.piece.shaped_by)
        return log_sum(self.log_shares, others, keepdims=True)

    @cached_property
    def cost(self) -> int:
        """How many evaluations one value of the density takes."""
        assert isinstance(self.piece.law, Law)
        return int(self._shaping.size * self.piece.law.cost)

    def given(self, points: Points) -> Iterator[tuple[slice, Array]]:
        """The log density at each node of the hyperparameters, for a few points at a time."""
        if self.cost > 2 * MAX_GRID:
            raise Unchecked("it takes more nested integrals than a plain grid can hold")
        for start in range(0, len(points.x), step := max(1, _CHUNK // self.cost)):
            self.effort.spend(self._shaping.size * min(step, len(points.x) - start))
            part = slice(start, start + step)
            own = Points(points.x[part], log=points.log[part], log_rest=points.log_rest[part])
            logs = self.shape.log_density(own) + np.zeros(len(own.x))
            yield part, np.where(logs < np.inf, logs, -np.inf)

    def log_density(self, points: Points) -> Array:
        assert isinstance(self.piece.law, Law)
        if not self.symbols and self.piece.law.is_single:
            return self.shape.log_density(points)
        axes = tuple(range(len(self.symbols)))
        return np.concatenate([log_sum(logs + self._shaping, axes) for _, logs in self.given(points)])

    @cached_property
    def _remembered(self) -> dict[tuple[float, ...], float]:
        """Shared by the cells that differ only in their weight."""
        assert isinstance(self.piece.law, Law)
        symbols = self.piece.shaped_by if self.piece.weighed_by.isdisjoint(self.priors) else self.piece.symbols
        symbols = symbols.union(*(part.symbols for symbol in self.symbols for part in self.priors[symbol]))
        values = frozenset((symbol, float(self.fixed[symbol])) for symbol in symbols if symbol in self.fixed)
        key = values, self.deeper, np.array(self.planned).tobytes() if self.has_location else None
        if len(self.piece.law.remembered) > _MAX_REMEMBERED:
            self.piece.law.remembered.clear()
        return self.piece.law.remembered.setdefault(key, {})

    def remembered_log_density(self, points: Points) -> Array:
        """The same, with each point worked out once for all the outcomes and scenarios that ask for it."""
        columns = np.nan_to_num(np.broadcast_arrays(points.x, points.log, points.log_rest))
        keys = list(map(tuple, columns.T.tolist()))
        new = [i for i, key in enumerate(keys) if key not in self._remembered]
        self.effort.spend(30 * len(keys))
        if new:
            logs = self.log_density(Points(points.x[new], log=points.log[new], log_rest=points.log_rest[new]))
            self._remembered.update(zip((keys[i] for i in new), logs.tolist(), strict=True))
        return np.array([self._remembered[key] for key in keys])

    @cached_property
    def _continuous(self) -> list[tuple[sp.Symbol, Law]]:
        """The hyperparameters that shape the piece, each with every continuous part of its prior."""
        symbols = _used(self.piece.shaped_by, self.priors)
        return [(symbol, part.law) for symbol in symbols for part in self.priors[symbol] if isinstance(part.law, Law)]

    def _along(self, symbol: sp.Symbol, hyperprior: Shape, others: Values, points: Points) -> Array:
        """The log density at remote points, with one hyperparameter integrated over every scale that floats hold."""

        def log_integrand(u: Array) -> Array:
            assert isinstance(self.piece.law, Law)
            self.effort.spend(u.size * len(points.x))
            value = hyperprior.span.at(u)
            given = self.piece.law.shape({**others, symbol: value.x}).remote_log_density(points)
            return given + hyperprior.remote_log_density(value) + hyperprior.span.log_slope(u)

        return over_all_scales(lambda u: log_integrand(u) + np.zeros(len(points.x)))

    def _remote_log_density(self, points: Points) -> Array:
        """Each hyperparameter in turn goes to its extremes, while the others stay at typical values."""
        assert isinstance(self.piece.law, Law)
        logs = []
        for values in self._typical(_MAX_TYPICAL):
            typical = self.piece.law.shape(values).remote_log_density(points)
            logs.append(typical + np.zeros(len(points.x)))
            logs += [self._along(symbol, law.shape(values), values, points) for symbol, law in self._continuous]
        return np.logaddexp.reduce(logs)

    @cached_property
    def remote(self) -> RemotePrior:
        span, choices = self.shape.span.envelope, np.prod([len(axis) for axis in self.axes.values()])
        varying = {symbol for symbol, _ in self._continuous}
        is_complete = len(varying) <= 1 and int(choices) <= _MAX_TYPICAL and not self.has_location
        return RemotePrior(span, self.bumps(span)[0], self._remote_log_density, is_complete)

    def bumps(self, span: Range) -> list[Bump]:
        assert isinstance(self.piece.law, Law)
        return [bump for own in map(self.piece.law.shape, self._typical()) for bump in own.bumps_in(span)]


def _inside(span: Range, x: Array) -> Array:
    """Off the ends, where a precision or a power would leave the floats."""
    return np.clip(x, max(span.lower + 1e-150, -1e150), min(np.nextafter(span.upper, -np.inf), 1e150))


class Update:
    """A cell times a likelihood. With `exact`, a single integral is left to mpmath."""

    def __init__(self, cell: Cell, evidence: Evidence, exact: bool = False) -> None:
        cell.effort.spend()
        self.cell, self.evidence, self.parts = cell, evidence, list[tuple[float, Part]]()
        if isinstance(law := cell.piece.law, Law):
            span = cell.shape.span.envelope
            if span.lower >= span.upper:
                self.log_predictive = LOG_ZERO
                return
            bumps = [span.carried(bump, cell.scale) for bump in evidence.bumps]
            if cell.cost < _COSTLY:
                table = tabulate(self.log_density, span, cell.bumps(span) + bumps, cell.effort)
            else:
                table = tabulate(self.log_density, span, cell.bumps(span), cell.effort, passing=bumps)
            table.remote = cell.remote, evidence.log_likelihood
            table.log_density = self.log_density if cell.cost < _COSTLY or any(span.bounded) else None
            if evidence.log_likelihood is NO_EVIDENCE.log_likelihood:
                table.raw_moment = cell.shape.raw_moment
            if exact and cell.effort.fine and law.is_single and evidence.is_single and not cell.symbols:
                table = by_mpmath(table, self.log_density)
            self.parts = [(table.log_mass, table)]
        else:
            values, joint = np.broadcast_arrays(value_of(law, cell.values), self._joint)
            self.parts = [(float(log_sum(joint[values == value])), Atom(float(value))) for value in np.unique(values)]
        self.log_predictive = float(log_sum(np.array([log for log, _ in self.parts])))

    def log_density(self, points: Points) -> Array:
        prior = self.cell.log_density if self.cell.cost < _COSTLY else self.cell.remembered_log_density
        return prior(points) + self.evidence.log_likelihood(points)

    @cached_property
    def _joint(self) -> Array:
        """Prior times predictive, at each node of the hyperparameters."""
        cell = self.cell
        if not isinstance(cell.piece.law, Law):
            x = np.asarray(value_of(cell.piece.law, cell.values))
            return cell.log_shares + self.evidence.log_likelihood(Points(x.ravel())).reshape(x.shape)
        table = self.parts[0][1]
        assert isinstance(table, Table)
        rest = self.evidence.log_likelihood(table.points) + table.span.log_slope(table.u) + np.log(table.weights)
        sums = [log_sum(logs + rest[part], -1, keepdims=True) for part, logs in cell.given(table.points)]
        return cell.log_shares + np.logaddexp.reduce(sums)

    def hyperparameter(self, symbol: sp.Symbol) -> Iterator[tuple[float, Part]]:
        """Its posterior within this cell, in parts with their log weights before normalising."""
        cell = self.cell
        if cell.weighing and symbol in cell.weighing.symbols:
            parts = cell.weighing.marginal(symbol, cell.weighing.log_shares + self.log_predictive)
        else:
            parts = cell.marginal(symbol, self._joint)
        return ((cell.log_weight + log, part) for log, part in parts)


def updated(cell: Cell, evidence: Evidence, exact: bool) -> Update:
    """Conflict draws the hyperparameters beyond the usual grid, where both grids would miss them alike."""
    update = Update(cell, evidence, exact)
    if not (cell.dimensions and evidence.bumps and update.parts):
        return update
    peak = np.max(evidence.log_likelihood(cell.scale.at(np.array([centre for centre, _ in evidence.bumps], float))))
    wider = cell.allowing(float(peak) - update.log_predictive)
    return update if wider is cell else Update(wider, evidence, exact)
