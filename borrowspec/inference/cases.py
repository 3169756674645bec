"""One branch of a prior: its weight and density before the data, and its update by the first route that fits."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, flat, flattened, log_total, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import Scale
from borrowspec.graph.cases import Block, HyperpriorCase, absorbed
from borrowspec.graph.nodes import Linked, Member, Node
from borrowspec.graph.sums import Sum, Term, as_sum
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.links import LinkedDensity
from borrowspec.inference.densities.mixtures import NodeMixture
from borrowspec.inference.densities.posteriors import Normalised, Posterior
from borrowspec.inference.hyperparameters.grids import Grid
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.priors import Averaged, density_of, marginal_of
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.tails import Function


def agree(symbols: Iterable[sp.Symbol], first: Values, second: Values) -> bool:
    """Whether both give each of these symbols the same value, or none."""
    return all(np.array_equal(first.get(symbol, ()), second.get(symbol, ())) for symbol in symbols)


class CasePrior:
    def __init__(
        self, case: HyperpriorCase, scale: Scale, values: Values, size: int, like: "CasePrior | None" = None
    ) -> None:
        """`like` is the same branch at other constants. If only their weights differ, they share their integrals."""
        self.case, self.scale, self.size, self.values = case, scale, size, dict(values)
        self.grids: dict[Block, Grid] = {}
        self._marginals: dict[Block, Density] = {}
        for symbol, value in case.fixed:
            self.values[symbol] = evaluate(value, self.values)
        self.is_shared = False
        if like and agree(like.shaping, self.values, like.values):
            self.grids, self._marginals, self.is_shared = like.grids, like._marginals, True

    @cached_property
    def shaping(self) -> set[sp.Symbol]:
        """The symbols on which its integrals depend."""
        symbols = set(self.case.distribution.symbols) | {symbol for symbol, _ in self.case.fixed}
        for block in (*self.case.outer, self.case.inner):
            symbols |= block.weight.free_symbols
            for _, hyperprior in block.variables:
                symbols |= hyperprior.symbols
        return symbols

    @property
    def density(self) -> Density:
        return self.marginal(*self.case.reduced)

    def marginal(self, block: Block, distribution: Node) -> Density:
        """The same density, whichever hyperparameters have already been integrated out in closed form."""
        if block not in self._marginals:
            self._marginals[block] = marginal_of(distribution, block, self.scale, self.values, self.size)
        return self._marginals[block]

    def grid(self, block: Block) -> Grid:
        if block not in self.grids:
            self.grids[block] = Grid(block, self.values, self.size)
        return self.grids[block]

    def log_average(self, block: Block) -> Logs:
        """Of the block's weight. A hyperprior by itself is normalised by its formula, not by its nodes."""
        return Logs(np.zeros(1)) if block.weight == 1 else self.grid(block).total

    @cached_property
    def _log_factors(self) -> Array:
        logs = [self.log_average(block).checked("a weight") for block in (*self.case.outer, self.case.reduced[0])]
        logs += [_log_share(factor, self.values) for factor in self.case.factors]
        return Logs(np.stack([np.broadcast_to(log, self.size) for log in logs])).checked("a weight")

    @cached_property
    def log_weight(self) -> Array:
        return np.asarray(self._log_factors.sum(0))

    @cached_property
    def log_latent_weight(self) -> Array:
        """With each zero taken as a tiny number: what sets the shares inside a group that has no weight."""
        return np.asarray(np.maximum(self._log_factors, -1e4).sum(0))


def _log_share(weight: sp.Expr, values: Values) -> Array:
    if weight.is_Add:
        # What is left of 1 after other weights may be rounding alone.
        value = evaluate(weight, values)
        return np.asarray(np.log(np.where(np.abs(value) < 1e-15, 0, np.where(value > -1e-12, np.abs(value), value))))
    return np.asarray(evaluate(log_of(weight), values))


def log_shares(cases: Sequence[CasePrior], size: int) -> Array:
    """The log weights (rows, branches), given that one of these branches holds."""
    logs = np.stack([np.broadcast_to(case.log_weight, size) for case in cases], 1)
    if (none := np.isneginf(logs).all(1, keepdims=True)).any():
        logs = np.where(none, np.stack([np.broadcast_to(case.log_latent_weight, size) for case in cases], 1), logs)
    return np.asarray(logs - log_total(logs, keepdims=True))


def _integrated(log_likelihood: LogLikelihood, distribution: Node, scale: Scale, values: Values, rows: Array) -> Logs:
    """The predictive of the data in `rows` given the hyperparameters, where it has no closed form."""
    values = {symbol: values[symbol] for symbol in distribution.symbols}
    shape = np.broadcast_shapes(rows.shape, *map(np.shape, values.values()))
    values, rows = flattened(values, shape), flat(rows, shape)
    if not isinstance(distribution, Linked):
        return log_likelihood.predictive(density_of(distribution, scale, values, len(rows)), rows).reshape(shape)
    # The current effect is integrated out first: that integrand is log-concave whatever the historical prior.
    historical, variance = (
        density_of(distribution.historical, scale, values, len(rows)),
        evaluate(distribution.variance, values),
    )
    centre, width = pick(log_likelihood.focus.centre, rows), pick(log_likelihood.focus.width, rows)
    focus = NodeHints.one(centre, np.sqrt(width**2 + variance), len(rows))

    def smoothed(own: Array, z: Array) -> Logs:
        return log_likelihood.smoothed(rows[own], z, pick(variance, own))

    return historical.expect(smoothed, len(rows), focus, concave=log_likelihood.concave).reshape(shape)


class CaseUpdate:
    def __init__(
        self, prior: CasePrior, rule: ConjugateRule | None, log_likelihood: LogLikelihood, data: Values
    ) -> None:
        self.prior, self.rule, self.log_likelihood, self.size = prior, rule, log_likelihood, log_likelihood.size
        self.scale, self.values, (self.block, self.distribution) = (
            prior.scale,
            {**prior.values, **data},
            prior.case.reduced,
        )
        self._grids: dict[Term, Grid] = {}
        self._hyperparameters: dict[tuple[sp.Symbol, Scale], Density] = {}

    def _parameters(self, distribution: Node, values: Values) -> Values:
        assert isinstance(distribution, Member)
        own = {
            symbol: evaluate(value, values)
            for symbol, value in zip(distribution.family.parameters, distribution.parameters, strict=True)
        }
        return {**values, **own}

    def _conjugate(self, rule: ConjugateRule, values: Values, size: int) -> FamilyDensity:
        parameters = self._parameters(self.distribution, values)
        return FamilyDensity.member(
            rule.family, self.scale, size, *(evaluate(value, parameters) for value in rule.posterior)
        )

    def _predictive(self, distribution: Node, values: Values, rows: Array) -> Logs:
        """Of the data in `rows`, given the hyperparameters."""
        if self.log_likelihood.is_empty:
            return Logs(np.zeros(rows.shape))
        if self.rule:
            return Logs(np.asarray(evaluate(log_of(self.rule.predictive), self._parameters(distribution, values))))
        return _integrated(self.log_likelihood, distribution, self.scale, values, rows)

    def _shape(self, values: Values, rows: Array) -> tuple[Array, Array]:
        if self.rule is None:
            assert isinstance(self.prior.density, Averaged)
            return self.prior.density.shape(values, rows)
        family, parameters = self.rule.family, self._conjugate(self.rule, values, 1).parameters
        return evaluate(family.centre, parameters), evaluate(family.width, parameters)

    def _grid(self, block: Block, distribution: Node, smooth: bool) -> Grid:
        conditional = partial(self._predictive, distribution)
        return Grid(block, self.values, self.size, conditional, self._shape if smooth else None)

    @cached_property
    def _smooth_grid(self) -> Grid | None:
        """A grid on which the posterior is a plain sum, where that is the best route and the grid converges."""
        prior = self.prior.density
        several = isinstance(prior, Averaged) and len(self.block.variables) > 1 and prior.can_be_summed
        if not isinstance(prior, Averaged) or not (self.rule or several) or self.log_likelihood.is_empty:
            return None
        grid = self._grid(self.block, self.distribution, smooth=True)
        return grid if np.all(grid.total.error <= ACCURACY) else None

    def _hides_divergence(self, log_size: Function, log_mean: float) -> bool:
        """For a posterior on a grid. Under a normal likelihood, the tails that it leaves out cannot matter."""
        prior, row = self.prior.density, np.zeros(1, np.intp)
        if self.log_likelihood.has_normal_tails or not isinstance(prior, Averaged):
            return False
        log_joint = log_mean + float(self.log_predictive[0])
        return prior.diverges(lambda z: log_size(z) + self.log_likelihood.log(row, z).value, log_joint)

    @cached_property
    def density(self) -> Density:
        if self.log_likelihood.is_empty:
            return self.prior.density
        if self.rule and not self.block.variables:
            return self._conjugate(self.rule, self.values, self.size)
        prior, grid = self.prior.density, self._smooth_grid
        if isinstance(prior, Averaged) and len(prior.narrow_peaks):
            # A narrow peak that moves with a hyperparameter can be missed, and then the prior's mass falls short of 1.
            # Building its panels checks that mass.
            _ = prior.panels
        if grid and self.rule:
            values, log_weights = grid.nodes
            kernels = self._conjugate(self.rule, values, log_weights.size)
            return NodeMixture(kernels, log_weights, float(np.max(grid.total.error)), check=self._hides_divergence)
        if grid and isinstance(prior, Averaged):
            values, log_weights = grid.nodes
            predictive = self._predictive(
                self.distribution, values, np.repeat(np.arange(self.size), log_weights.shape[1])
            )
            nodes = prior.over(grid, values, log_weights - predictive.value.reshape(log_weights.shape), pruned=False)
            return Posterior(nodes, self.log_likelihood, check=self._hides_divergence)
        if isinstance(prior, Averaged):
            return Posterior(prior, self.log_likelihood, prior.exactly)
        return Posterior(prior, self.log_likelihood) if isinstance(prior, Continuous) else prior

    @cached_property
    def log_predictive(self) -> Array:
        rows = np.arange(self.size)
        if self.log_likelihood.is_empty or (self.rule and not self.block.variables):
            logs = self._predictive(self.distribution, self.values, rows)
        elif grid := self._smooth_grid:
            logs = grid.total + -self.prior.log_average(self.block)
        elif isinstance(self.density, Normalised):
            logs = self.density.panels.total
        else:
            logs = self.log_likelihood.predictive(self.density, rows)
        return np.broadcast_to(logs.checked("the predictive"), self.size)

    @cached_property
    def _plain_grid(self) -> Grid:
        return self._smooth_grid or self._grid(self.block, self.distribution, smooth=False)

    def hyperparameter(self, symbol: sp.Symbol, scale: Scale) -> Density:
        """Its posterior, given this branch. It is kept, for the other values of a constant that share this update."""
        if (symbol, scale) not in self._hyperparameters:
            self._hyperparameters[symbol, scale] = self._hyperparameter(symbol, scale)
        return self._hyperparameters[symbol, scale]

    def _hyperparameter(self, symbol: sp.Symbol, scale: Scale) -> Density:
        case = self.prior.case
        if symbol in dict(case.fixed):
            return Atom(scale, self.values[symbol], self.size)
        if outer := next((block for block in case.outer if symbol in block.symbols), None):
            return self.prior.grid(outer).marginal(symbol, scale)
        kept = symbol in self.block.symbols
        block, distribution = (
            (self.block, self.distribution)
            if kept
            else absorbed(case.inner, case.distribution, self.scale, keep=symbol)
        )
        if not (self.rule or self.log_likelihood.is_empty) and (terms := as_sum(distribution, block, self.scale)):
            whole = self.prior.marginal(block, distribution)
            assert isinstance(whole, LinkedDensity)
            return self._grid_of_term(terms, whole, symbol).marginal(symbol, scale)
        return (self._plain_grid if kept else self._grid(block, distribution, smooth=False)).marginal(symbol, scale)

    def _grid_of_term(self, terms: Sum, whole: LinkedDensity, symbol: sp.Symbol) -> Grid:
        """Over the hyperparameters of the term that has this one, with the other term integrated out."""
        term = terms.drift if symbol in terms.drift.block.symbols else terms.centre
        if term not in self._grids:
            log_likelihood = (whole.likelihood_of_drift if term is terms.drift else whole.likelihood_of_history)(
                self.log_likelihood
            )
            block, conditional = term.block, partial(_integrated, log_likelihood, term.distribution, term.scale)
            if symbol == terms.location:
                assert isinstance(term.distribution, Member)
                block, conditional = (
                    Block(((symbol, term.distribution),)),
                    partial(_at_location, log_likelihood, symbol),
                )
            self._grids[term] = Grid(block, self.values, self.size, conditional)
        return self._grids[term]


def _at_location(log_likelihood: LogLikelihood, location: sp.Symbol, values: Values, rows: Array) -> Logs:
    return log_likelihood.log(rows, values[location])
