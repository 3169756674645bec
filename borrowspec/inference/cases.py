"""One hyperprior case of a component: its weight and density before the data, and its update by the data."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, flat, flattened, log_total, pick, stretched
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import Scale
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.cases import Block, HyperpriorCase, absorbed
from borrowspec.graph.nodes import Member, Node
from borrowspec.graph.sums import IndependentSum, Summand, as_sum
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity, parameters_of
from borrowspec.inference.densities.links import LinkedDensity
from borrowspec.inference.densities.mixtures import NodeMixture
from borrowspec.inference.densities.posteriors import Normalised, Posterior
from borrowspec.inference.hyperparameters.averaged import Averaged
from borrowspec.inference.hyperparameters.grids import Grid
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.priors import Evaluator
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.tails import PointFunction

_LOG_TINY = -1e4
"""Stands for the log of a weight of zero, where only the ratios of the weights that it multiplies matter."""


def agree(symbols: Iterable[sp.Symbol], first: Values, second: Values) -> bool:
    """Whether both give each of these symbols the same value, or none."""
    return all(np.array_equal(first.get(symbol, ()), second.get(symbol, ())) for symbol in symbols)


class CasePrior:
    """A case at given values of the constants, for a batch of `size` rows."""

    def __init__(
        self,
        case: HyperpriorCase,
        scale: Scale,
        values: Values,
        size: int,
        evaluator: Evaluator,
        like: "CasePrior | None" = None,
    ) -> None:
        """`like` is the same case at other constants. If only their weights differ, they share their integrals."""
        self.case, self.scale, self.size, self.evaluator = case, scale, size, evaluator
        self.values = dict(values)
        for symbol, value in case.fixed:
            self.values[symbol] = evaluate(value, self.values)
        self._grids: dict[Block, Grid] = {}
        self._marginals: dict[Block, Density] = {}
        self.is_shared = like is not None and agree(case.shaping, self.values, like.values)
        if like and self.is_shared:
            self._grids, self._marginals = like._grids, like._marginals

    @property
    def density(self) -> Density:
        return self.marginal(*self.case.reduced)

    def marginal(self, block: Block, distribution: Node) -> Density:
        """The same density, whichever hyperparameters have already been integrated out in closed form."""
        if block not in self._marginals:
            self._marginals[block] = self.evaluator.marginal(distribution, block, self.scale, self.values, self.size)
        return self._marginals[block]

    def grid(self, block: Block) -> Grid:
        if block not in self._grids:
            self._grids[block] = Grid(block, self.values, self.size)
        return self._grids[block]

    def log_average(self, block: Block) -> Logs:
        """The mean of the block's weight. A hyperprior by itself is normalised by its formula, not by its nodes."""
        return Logs(np.zeros(1)) if block.weight == 1 else self.grid(block).total

    @cached_property
    def _log_factors(self) -> Array:
        """The factors of its weight, as (factors, rows)."""
        logs = [self.log_average(block).checked("a weight") for block in (*self.case.outer, self.case.reduced[0])]
        logs += log_factors_of(self.case.factors, self.values)
        return Logs(np.stack([stretched(log, (self.size,)) for log in logs])).checked("a weight")

    @cached_property
    def log_weight(self) -> Array:
        return np.asarray(self._log_factors.sum(0))

    @cached_property
    def log_latent_weight(self) -> Array:
        """With each zero taken as a tiny number: what sets the shares inside a group that has no weight."""
        return np.asarray(np.maximum(self._log_factors, _LOG_TINY).sum(0))


def log_factors_of(factors: Sequence[sp.Expr], values: Values) -> list[Array]:
    """The log of each factor's absolute value, for two may be negative. All are NaN where the product is negative."""
    logs = []
    sign = np.ones(1)
    for factor in factors:
        value = evaluate(factor, values)
        if factor.is_Add:
            # What is left of 1 after other weights may be rounding alone, of either sign.
            value = np.where(value > -1e-12, np.abs(value), value)
            value = np.where(np.abs(value) < 1e-15, 0, value)
        if factor.is_Add or factor.is_Number:
            logs.append(np.log(np.abs(value)))
        else:
            logs.append(evaluate(log_of(factor, signed=True), values))
        sign = sign * np.sign(value)
    return [np.where(sign < 0, np.nan, log) for log in logs]


def log_shares(cases: Sequence[CasePrior], size: int) -> Array:
    """The log weights (rows, cases), given that one of these cases holds."""
    if size > 1 and all(case.size == 1 for case in cases):
        return np.broadcast_to(log_shares(cases, 1), (size, len(cases)))
    logs = np.stack([stretched(case.log_weight, (size,)) for case in cases], 1)
    weightless = np.isneginf(logs).all(1, keepdims=True)
    if weightless.any():
        latent = np.stack([np.broadcast_to(case.log_latent_weight, size) for case in cases], 1)
        logs = np.where(weightless, latent, logs)
    return np.asarray(logs - log_total(logs, keepdims=True))


class CaseUpdate:
    """A case after the data, by the first route that fits: a conjugate `rule`, a sum over a grid, or an integral."""

    def __init__(
        self, prior: CasePrior, rule: ConjugateRule | None, log_likelihood: LogLikelihood, data: Values
    ) -> None:
        self.prior, self.rule, self.log_likelihood = prior, rule, log_likelihood
        self.scale, self.size = prior.scale, log_likelihood.size
        self.values = {**prior.values, **data}
        self.block, self.distribution = prior.case.reduced
        self._summand_grids: dict[Summand, Grid] = {}
        self._hyperparameters: dict[tuple[sp.Symbol, Scale], Density] = {}

    def _with_parameters(self, member: Node, values: Values) -> Values:
        """The values, with those of the family's parameters, in which a rule's formulas are written."""
        assert isinstance(member, Member)
        return {**values, **parameters_of(member, values)}

    def _conjugate(self, rule: ConjugateRule, values: Values, size: int) -> FamilyDensity:
        """The posterior given the hyperparameters in `values`."""
        values = self._with_parameters(self.distribution, values)
        parameters = [evaluate(formula, values) for formula in rule.posterior]
        return FamilyDensity.member(rule.family, self.scale, size, *parameters)

    def predictive_given(self, distribution: Node, values: Values, rows: Array) -> Logs:
        """The predictive of the data in `rows`, given the hyperparameters in `values`."""
        if self.log_likelihood.is_empty:
            return Logs(np.zeros(rows.shape))
        if self.rule:
            return Logs(np.asarray(evaluate(log_of(self.rule.predictive), self._with_parameters(distribution, values))))
        return self._integrated_predictive(self.log_likelihood, distribution, self.scale, values, rows)

    def _integrated_predictive(
        self, log_likelihood: LogLikelihood, distribution: Node, scale: Scale, values: Values, rows: Array
    ) -> Logs:
        """The same where it has no closed form."""
        values = {symbol: values[symbol] for symbol in distribution.symbols}
        shape = np.broadcast_shapes(rows.shape, *map(np.shape, values.values()))
        values, rows = flattened(values, shape), flat(rows, shape)
        density_of = partial(self.prior.evaluator.density, scale=scale, values=values, size=len(rows))
        if not isinstance(distribution, Linked):
            return log_likelihood.predictive(density_of(distribution), rows).reshape(shape)
        # The current effect is integrated out first, since that integral does not involve the historical prior.
        variance = evaluate(distribution.variance, values)
        focus = log_likelihood.focus_of(rows).moved(0.0, variance)

        def smoothed(index: Array, z: Array) -> Logs:
            return log_likelihood.smoothed(rows[index], z, pick(variance, index))

        historical = density_of(distribution.historical)
        return historical.expect(smoothed, len(rows), focus, concave=log_likelihood.concave).reshape(shape)

    def _shape(self, values: Values, rows: Array) -> tuple[Array, Array]:
        """The centre and width of the densities that are summed over a grid: conjugate posteriors, or else priors."""
        if self.rule is None:
            assert isinstance(self.prior.density, Averaged)
            return self.prior.density.shape(values, rows)
        family, parameters = self.rule.family, self._conjugate(self.rule, values, 1).parameters
        return evaluate(family.centre, parameters), evaluate(family.width, parameters)

    def _grid(self, block: Block, distribution: Node, smooth: bool) -> Grid:
        """A grid for hyperprior times predictive; if `smooth`, one on which the densities add up to a smooth one."""
        conditional = partial(self.predictive_given, distribution)
        return Grid(block, self.values, self.size, conditional, self._shape if smooth else None)

    @cached_property
    def _smooth_grid(self) -> Grid | None:
        """A grid on which the posterior is a plain sum, where that is the best route and the grid converges."""
        prior = self.prior.density
        if not isinstance(prior, Averaged) or self.log_likelihood.is_empty:
            return None
        if self.rule is None and not (len(self.block.variables) > 1 and prior.can_be_summed):
            return None
        grid = self._grid(self.block, self.distribution, smooth=True)
        return grid if np.all(grid.total.error <= ACCURACY) else None

    def _hides_divergence(self, log_size: PointFunction, log_mean: float) -> bool:
        """For a posterior on a grid. Under a normal likelihood, the tails that it leaves out cannot matter."""
        prior = self.prior.density
        if self.log_likelihood.has_normal_tails or not isinstance(prior, Averaged):
            return False
        row = np.zeros(1, np.intp)
        log_joint = log_mean + float(self.log_predictive[0])
        return prior.diverges(lambda z: log_size(z) + self.log_likelihood.log(row, z).value, log_joint)

    @property
    def _is_closed_form(self) -> bool:
        return self.rule is not None and not self.block.variables

    @cached_property
    def density(self) -> Density:
        """The posterior of the parameter, given this case."""
        if self.log_likelihood.is_empty:
            return self.prior.density
        if self.rule and self._is_closed_form:
            return self._conjugate(self.rule, self.values, self.size)
        prior = self.prior.density
        if isinstance(prior, Averaged):
            return self._over_hyperparameters(prior)
        if isinstance(prior, Continuous):
            return Posterior(prior, self.log_likelihood)
        # No data move a single value.
        return prior

    def _over_hyperparameters(self, prior: Averaged) -> Density:
        if len(prior.narrow_peaks):
            # A narrow peak that moves with a hyperparameter can be missed, and then the prior's mass falls short of 1.
            # Building its panels checks that mass.
            _ = prior.panels
        grid = self._smooth_grid
        if grid is None:
            return Posterior(prior, self.log_likelihood, prior.exactly)
        values, log_weights = grid.nodes
        if self.rule:
            members = self._conjugate(self.rule, values, log_weights.size)
            return NodeMixture(members, log_weights, float(np.max(grid.total.error)), check=self._hides_divergence)
        # The nodes are placed for the posterior. Without their predictives, their weights give the prior there.
        rows = np.repeat(np.arange(self.size), log_weights.shape[1])
        log_predictives = self.predictive_given(self.distribution, values, rows).value.reshape(log_weights.shape)
        on_nodes = prior.over(grid, values, log_weights - log_predictives, pruned=False)
        return Posterior(on_nodes, self.log_likelihood, check=self._hides_divergence)

    @cached_property
    def log_predictive(self) -> Array:
        """The log probability or density of each row's data, given this case."""
        rows = np.arange(self.size)
        if self.log_likelihood.is_empty or self._is_closed_form:
            logs = self.predictive_given(self.distribution, self.values, rows)
        elif self._smooth_grid:
            logs = self._smooth_grid.total + -self.prior.log_average(self.block)
        elif isinstance(self.density, Normalised):
            logs = self.density.panels.total
        else:
            logs = self.log_likelihood.predictive(self.density, rows)
        return stretched(logs.checked("the predictive"), (self.size,))

    @cached_property
    def log_evidence(self) -> Logs:
        """The predictive with its error, for an outer integral that weighs that error. No posterior is built for it."""
        rows = np.arange(self.size)
        if self.log_likelihood.is_empty or not self.block.variables:
            return self.predictive_given(self.distribution, self.values, rows)
        if self.rule:
            return self._grid(self.block, self.distribution, smooth=False).total + -self.prior.log_average(self.block)
        return self.log_likelihood.predictive(self.prior.density, rows)

    def hyperparameter(self, symbol: sp.Symbol, scale: Scale) -> Density:
        """Its posterior, given this case. It is kept, for the other values of a constant that share this update."""
        if (symbol, scale) not in self._hyperparameters:
            if symbol in dict(self.prior.case.fixed):
                density: Density = Atom(scale, self.values[symbol], self.size)
            else:
                density = self._grid_with(symbol).marginal(symbol, scale)
            self._hyperparameters[symbol, scale] = density
        return self._hyperparameters[symbol, scale]

    @cached_property
    def _plain_grid(self) -> Grid:
        return self._smooth_grid or self._grid(self.block, self.distribution, smooth=False)

    def _grid_with(self, symbol: sp.Symbol) -> Grid:
        """The smallest grid of the posterior that has this continuous hyperparameter as an axis."""
        case = self.prior.case
        for block in case.outer:
            if symbol in block.symbols:
                return self.prior.grid(block)
        block, distribution = self.block, self.distribution
        if symbol not in block.symbols:
            # It was integrated out in closed form, and has to be put back.
            block, distribution = absorbed(case.inner, case.distribution, self.scale, keep=symbol)
        terms = None if self.rule or self.log_likelihood.is_empty else as_sum(distribution, block, self.scale)
        if terms:
            whole = self.prior.marginal(block, distribution)
            assert isinstance(whole, LinkedDensity)
            return self._grid_of_summand(terms, whole, symbol)
        return self._plain_grid if block is self.block else self._grid(block, distribution, smooth=False)

    def _grid_of_summand(self, terms: IndependentSum, whole: LinkedDensity, symbol: sp.Symbol) -> Grid:
        """Over the hyperparameters of the term that has this one, with the other term integrated out."""
        term = terms.drift if symbol in terms.drift.block.symbols else terms.centre
        if term in self._summand_grids:
            return self._summand_grids[term]
        if term is terms.drift:
            log_likelihood = whole.likelihood_of_drift(self.log_likelihood)
        else:
            log_likelihood = whole.likelihood_of_history(self.log_likelihood)
        if symbol == terms.location:
            assert isinstance(term.distribution, Member)
            block = Block(((symbol, term.distribution),))
            grid = Grid(block, self.values, self.size, lambda values, rows: log_likelihood.log(rows, values[symbol]))
        else:
            predictive = partial(self._integrated_predictive, log_likelihood, term.distribution, term.scale)
            grid = Grid(term.block, self.values, self.size, predictive)
        self._summand_grids[term] = grid
        return grid
