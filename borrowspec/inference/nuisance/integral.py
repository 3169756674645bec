"""An integral over the nuisance parameters, as weighted nodes. The model at all the nodes is one batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Generic, TypeVar

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, flat, flattened, log_total, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Point, Weighted
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.nuisance.grids import Given, NuisanceGrid, Tilt
from borrowspec.inference.priors import Evaluator
from borrowspec.quadrature.logs import Logs, stacked

Model = TypeVar("Model")
"""What holds given the nuisance parameters: the priors or the posteriors of some arms."""

_FRINGE = 1e-9
"""The lightest nodes, with so much weight together, lie next to those that were left out."""
_LEAST_SHARE = 0.02
"""A part of the model that has so much of the probability can do with the nodes of the whole."""


@dataclass(frozen=True)
class NuisancePrior:
    """The priors of some nuisance parameters, each after those that it uses, at the values of the constants."""

    parts: Mapping[sp.Symbol, tuple[Weighted, ...]]
    constants: Values
    evaluator: Evaluator

    def cases(self) -> list[tuple[Block, Values]]:
        """For each way to take a part of every prior: the continuous parameters, and the values of all else."""
        cases: list[tuple[Block, Values]] = []
        for choice in product(*self.parts.values()):
            values = dict(self.constants)
            variables = []
            for symbol, part in zip(self.parts, choice, strict=True):
                if isinstance(part.distribution, Point):
                    values[symbol] = evaluate(part.distribution.value, values)
                else:
                    variables.append((symbol, part.distribution))
            weight = sp.Mul(*(part.weight for part in choice))
            if not weight.free_symbols <= values.keys() or evaluate(weight, values) > 0:
                cases.append((Block(tuple(variables), weight), values))  # type: ignore[arg-type]
        return cases


@dataclass(frozen=True)
class Nodes(Generic[Model]):
    """Values of the nuisance parameters with log weights (rows, count), and the model at each, as one flat batch."""

    values: Values
    log_weights: Array
    model: Model


@dataclass(frozen=True)
class _Case:
    """One case's part of the integral. It has no grid if it fixes every parameter."""

    total: Logs
    values: Values
    """Numbers, or arrays (rows, count)."""
    log_shares: Array
    grid: NuisanceGrid | None


class NuisanceIntegral(Generic[Model]):
    """The prior of the nuisance parameters times a factor, for each of `size` sets of data."""

    def __init__(
        self,
        prior: NuisancePrior,
        size: int,
        model_at: Callable[[Values, Array], Model],
        given: Callable[[Model], Given],
    ) -> None:
        """`model_at` takes flat values of the parameters with the data's row for each, and `given` gives the factor."""
        self.prior, self.size = prior, size
        self.model_at, self.given = model_at, given
        self._tilt: Tilt | None = None
        self._untilted_total: Array | None = None
        self._whole: NuisanceIntegral[Model] | None = None

    def _given_at(self, values: Values, rows: Array) -> Given:
        return self.given(self._model(values, rows))

    def _model(self, values: Values, rows: Array) -> Model:
        return self.model_at({symbol: flat(values[symbol], rows.shape) for symbol in self.prior.parts}, rows)

    def _case(self, block: Block, values: Values) -> _Case:
        if block.variables:
            evaluator = self.prior.evaluator
            grid = NuisanceGrid(block, values, self.size, self._given_at, evaluator, self._tilt, self._untilted_total)
            at_nodes, log_shares = grid.nodes
            at_nodes = {key: np.reshape(x, log_shares.shape) if np.ndim(x) else x for key, x in at_nodes.items()}
            return _Case(Logs(grid.total.value, grid.total.error), at_nodes, log_shares, grid)
        rows = np.arange(self.size)
        total = self._given_at(values, rows).log_factor + evaluate(log_of(block.weight), values)
        if self._tilt and self._untilted_total is not None:
            total += self._tilt(values, rows, total.value - self._untilted_total)
        return _Case(total, values, np.zeros((self.size, 1)), None)

    @cached_property
    def _cases(self) -> list[_Case]:
        return [self._case(block, values) for block, values in self.prior.cases()]

    @cached_property
    def total(self) -> Logs:
        """For each row."""
        return stacked([case.total for case in self._cases]).total()

    def _log_weight(self, case: _Case) -> Array:
        return np.asarray(case.total.value - self.total.value)

    def _gathered(self, values: Sequence[Values], log_weights: Sequence[Array]) -> Nodes[Model]:
        """Some sets of nodes side by side."""
        logs = np.hstack(log_weights)
        joined = {}
        for symbol in self.prior.parts:
            pairs = zip(values, log_weights, strict=True)
            joined[symbol] = np.hstack([np.broadcast_to(part[symbol], shares.shape) for part, shares in pairs])
        batch = flattened(joined, logs.shape)
        return Nodes(batch, logs, self._model(batch, np.repeat(np.arange(self.size), logs.shape[1])))

    @cached_property
    def _present(self) -> list[_Case]:
        """The cases under which some row's data are possible."""
        return [case for case in self._cases if (case.total.value > -np.inf).any()]

    @cached_property
    def nodes(self) -> Nodes[Model]:
        """Their weights add up to 1 in each row."""
        logs = [case.log_shares + self._log_weight(case)[:, None] for case in self._present]
        logs = [np.where(np.isnan(log), -np.inf, log) for log in logs]
        norm = log_total(np.hstack(logs), keepdims=True)
        return self._gathered([case.values for case in self._present], [log - norm for log in logs])

    @cached_property
    def is_fringe(self) -> Array:
        """For each row and node, whether it is one of the lightest of an integral. Those border on what is left out."""
        if self._whole:
            return self._whole.is_fringe
        return np.hstack([np.cumsum(np.exp(case.log_shares), 1) < _FRINGE for case in self._present])

    def _changed(self, nodes: Nodes[Model], whole: "NuisanceIntegral[Model]") -> Nodes[Model]:
        """The nodes of the whole, with the weights that they have in this part of it."""
        change = self.given(nodes.model).log_factor.value - whole.given(nodes.model).log_factor.value
        logs = nodes.log_weights + change.reshape(nodes.log_weights.shape)
        return Nodes(nodes.values, np.where(np.isneginf(nodes.log_weights), -np.inf, logs), nodes.model)

    @cached_property
    def outposts(self) -> Nodes[Model] | None:
        """A few values far beyond the nodes, weighted by their density relative to the mode's. None if none is."""
        if self._whole:
            return self._whole.outposts and self._changed(self._whole.outposts, self._whole)
        values, log_weights = [], []
        for case in self._present:
            for axis in range(case.grid.dimensions if case.grid else 0):
                assert case.grid is not None
                beyond, logs = case.grid.outposts(axis)
                values.append({**case.values, **beyond})
                log_weights.append(logs + self._log_weight(case)[:, None])
        return self._gathered(values, log_weights) if values else None

    def part(self, given: Callable[[Model], Given], log_weight: Array) -> "NuisanceIntegral[Model]":
        """The integral with the factor of one part of a mixture, which has that weight in this integral's factor.

        It has nodes of its own if it is too light for these to be right.
        """
        part = NuisanceIntegral(self.prior, self.size, self.model_at, given)
        nodes = part._changed(self.nodes, self)
        log_share = log_total(nodes.log_weights)
        if np.all(log_weight + log_share >= np.log(_LEAST_SHARE)):
            part._whole = self
            part.total = Logs(self.total.value + log_share, self.total.error / np.exp(log_weight + log_share))
            part.nodes = Nodes(nodes.values, nodes.log_weights - log_share[:, None], nodes.model)
        return part

    def tilted(self, tilt: Callable[[Callable[[Array], Model], Array, Array], Logs]) -> "NuisanceIntegral[Model]":
        """The integral with a further factor, whose tails are followed as far as a float reaches.

        `tilt` takes the means to get the model at some of the points; and each point's row, and its log share so far.
        """

        def factor(values: Values, rows: Array, log_shares: Array) -> Logs:
            def model_at(chosen: Array) -> Model:
                return self._model(take(values, chosen), rows[chosen])

            return tilt(model_at, rows, log_shares)

        tilted = NuisanceIntegral(self.prior, self.size, self.model_at, self.given)
        tilted._tilt, tilted._untilted_total = factor, self.total.value
        return tilted

    def runaway(self) -> tuple[sp.Symbol, int] | None:
        """A parameter, and a row of the data, for which the integral is infinite; None if there is none."""
        return next(filter(None, (case.grid.runaway() for case in self._cases if case.grid)), None)

    def marginal(self, symbol: sp.Symbol) -> Density:
        """The distribution of one nuisance parameter."""
        scale = scale_of([part.distribution for part in self.prior.parts[symbol]], self.prior.constants)
        parts: list[Density] = []
        for case in self._present:
            if case.grid and symbol in case.grid.block.symbols:
                parts.append(case.grid.marginal(symbol, scale))
            else:
                parts.append(Atom(scale, case.values[symbol], self.size))
        return mix(parts, [self._log_weight(case) for case in self._present], self.size)
