"""One arm at given values of the constants: from a batch of its data to its posterior."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.cases import symbols_of
from borrowspec.graph.formulas import formulas_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior, with_definitions
from borrowspec.inference.cases import agree
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood, Sample, TwoGroups
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.regression.likelihood import AdjustedLikelihood, WithPatients, lattices
from borrowspec.quadrature.maximum import maximise
from borrowspec.quadrature.turns import turning_points
from borrowspec.spec.covariates import NEEDS_PATIENTS


class ArmModel:
    """An arm's prior and likelihood in numbers."""

    def __init__(
        self, reduced: ReducedArm, constants: Values, evaluator: Evaluator, original: "ArmModel | None" = None
    ) -> None:
        """`original` is the same arm at other constants. What those do not change is not integrated again."""
        self.reduced, self.sampling, self.scale = reduced, reduced.arm.sampling, reduced.graph.scale
        self.constants, self.evaluator, self.original = constants, evaluator, original
        self.planned = self.numbers(self.sampling.planned)
        self._kept: dict[Hashable, ArmPosterior] = {}

    def numbers(self, data: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, Any]:
        """Data or sizes as floats. A count that is whole but for rounding, as 90 * 0.7 is, is made so."""
        values = {symbol: evaluate(value, self.constants) for symbol, value in data.items()}
        for group in self.sampling.groups:
            for symbol in values.keys() & group.whole:
                values[symbol] = np.round(values[symbol])
        return values

    @cached_property
    def prior(self) -> ArmPrior | None:
        """None if it is no distribution before the data: if it depends on them, or is improper."""
        if self.reduced.depends_on_data or self.is_improper:
            return None
        return ArmPrior(self.reduced, self.constants, 1, self.evaluator, self.original.prior if self.original else None)

    @cached_property
    def is_improper(self) -> bool:
        """Whatever the data. For a prior that depends on them, ask the prior of each posterior."""
        if self.reduced.depends_on_data or not self.reduced.may_be_improper:
            return False
        return ArmPrior(self.reduced, self.constants, 1, self.evaluator).is_improper

    @cached_property
    def defined_constants(self) -> Values:
        """The constants, with each moment and mass that depends on them alone."""
        return with_definitions(self.reduced, self.constants, 1, self.evaluator)

    @cached_property
    def intercept(self) -> Density:
        """The prior of a regression's intercept."""
        return self.evaluator.mixture(self.reduced.intercept, IDENTITY, self.defined_constants)

    def log_likelihood(self, data: Values, size: int, prior: ArmPrior | None = None) -> LogLikelihood:
        """Of a batch of data. With covariates, it is made accurate where the posterior under `prior` lies."""
        if self.reduced.covariates:
            if not isinstance(data, WithPatients):
                raise refusal(self.sampling.at, f"{NEEDS_PATIENTS}; give a table of 'patients'")
            priors = [self.reduced.intercept, *self.reduced.covariates.values()]
            parts = lattices(data.patients, priors, self.defined_constants, self.evaluator)
            treatment = Sample.of_group(self.sampling.groups[0], data, size)
            return AdjustedLikelihood(parts, prior.density if prior and not prior.is_improper else None, treatment)
        if self.reduced.intercept:
            return TwoGroups(self.sampling.groups, self.intercept, data, size)
        return Sample(self.sampling.likelihood, data, size)

    def posterior(self, data: Values, size: int = 1, keep: bool = False) -> ArmPosterior:
        """`data` hold each group's outcome and size, as floats or arrays of `size` floats.

        With `keep`, the result is remembered, for this arm and for those that have it as their original.
        """
        if not keep or self.reduced.covariates:
            return self._posterior(data, size, None)
        # A float and an array of that one float have the same bytes, and the posterior hands its data back.
        arrays = {symbol: np.asarray(value, float) for symbol, value in data.items()}
        key = size, frozenset((symbol, array.shape, array.tobytes()) for symbol, array in arrays.items())
        if self.original:
            return self._posterior(data, size, self.original._kept.get(key))
        if key not in self._kept:
            self._kept[key] = self._posterior(data, size, None)
        return self._kept[key]

    def _posterior(self, data: Values, size: int, like: ArmPosterior | None) -> ArmPosterior:
        """`like` is the posterior after the same data at other constants."""
        statistics = self.reduced.graph.statistics
        if statistics:
            data = {**data, **{symbol: evaluate(formula, data) for symbol, formula in statistics.items()}}
        prior = self.prior
        if prior is None:
            values = {**self.constants, **data, **self._maximised(data, size)}
            prior = ArmPrior(self.reduced, values, size, self.evaluator, like.prior if like else None)
        if like and agree(symbols_of(self.reduced.intercept), prior.values, like.prior.values):
            return ArmPosterior(prior, like.log_likelihood, data, like)
        return ArmPosterior(prior, self.log_likelihood(data, size, prior), data)

    @cached_property
    def _maximised_bounds(self) -> dict[sp.Symbol, tuple[float, float]]:
        return {
            symbol: (float(evaluate(low, self.constants)), float(evaluate(high, self.constants)))
            for symbol, (low, high) in self.reduced.maximised.items()
        }

    @cached_property
    def _maximised_turns(self) -> dict[sp.Symbol, Array]:
        return {
            symbol: turning_points(formulas_of(self.reduced), symbol, bounds, self.constants, {})
            for symbol, bounds in self._maximised_bounds.items()
        }

    def _maximised(self, data: Values, size: int) -> Values:
        """Empirical Bayes: for each row, the hyperparameters at which the predictive of the data is highest."""
        if not self.reduced.maximised:
            return {}

        def log_terms(rows: Array, point: Values) -> Array:
            chosen = data if isinstance(data, WithPatients) else take(data, rows)
            prior = ArmPrior(self.reduced, {**self.constants, **chosen, **point}, len(rows), self.evaluator)
            return ArmPosterior(prior, self.log_likelihood(chosen, len(rows)), chosen).log_joint

        return maximise(log_terms, self._maximised_bounds, self._maximised_turns, size)
