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
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.likelihoods import LogLikelihood, Sample, TwoGroups
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.regression.joint import JointOf
from borrowspec.inference.regression.likelihood import AdjustedLikelihood, WithPatients, lattices
from borrowspec.inference.regression.logistic import LogisticJoint
from borrowspec.inference.rows.likelihood import RowSample
from borrowspec.inference.rows.tallies import tallies_in
from borrowspec.inference.survival.baseline import BaselineModel, WithRiskSets
from borrowspec.likelihoods.rows import ROWS, PatientColumns
from borrowspec.quadrature.maximum import Objective, maximise
from borrowspec.quadrature.transforms import to_natural
from borrowspec.quadrature.turns import turning_points
from borrowspec.spec.covariates import NEEDS_PATIENTS

_LEAST_RELATIVE_ERROR = 1e-7
"""An unknown sd goes down to 0, but a float has too few digits to integrate a likelihood narrower than this."""


def _rows_of(data: Values, rows: Array) -> Values:
    """A new batch, of these rows. A table of patients serves every row."""
    if isinstance(data, WithRiskSets):
        return WithRiskSets(take(data, rows), data.risk_sets.at(rows))
    return data if isinstance(data, WithPatients) else take(data, rows)


def as_key(datum: Any) -> Hashable:
    """A table is known by its identity, and numbers by their bytes."""
    if isinstance(datum, PatientColumns):
        return datum
    # A float and an array of that one float have the same bytes, and the posterior hands its data back.
    array = np.asarray(datum, float)
    return array.shape, array.tobytes()


class ArmModel:
    """An arm's prior and likelihood in numbers."""

    def __init__(
        self, reduced: ReducedArm, constants: Values, evaluator: Evaluator, original: "ArmModel | None" = None
    ) -> None:
        """`original` is the same arm at other constants. What those do not change is not integrated again."""
        self.reduced, self.sampling, self.scale = reduced, reduced.arm.sampling, reduced.graph.scale
        self.constants, self.evaluator, self.original = constants, evaluator, original
        self.settings = {
            symbol: evaluate(formula, constants)
            for symbol, formula in self.sampling.settings.items()
            if formula.free_symbols <= constants.keys()
        }
        """Those of the likelihood's settings that are known. Any other is in the data, with a value for each row."""
        self.planned = self.numbers(self.sampling.planned)
        self._tables: dict[PatientColumns, RowSample] = {}
        self._kept: dict[Hashable, ArmPosterior] = {}

    def numbers(self, data: Mapping[sp.Symbol, sp.Expr], arrays: Values | None = None) -> dict[sp.Symbol, Any]:
        """Data or sizes as floats, with the settings. A count that is whole but for rounding is made so."""
        known = {**self.constants, **arrays} if arrays else self.constants
        values = {symbol: evaluate(value, known) for symbol, value in data.items()}
        for group in self.sampling.groups:
            for symbol in values.keys() & group.whole:
                values[symbol] = np.round(values[symbol])
        return values | self.settings

    @cached_property
    def prior(self) -> ArmPrior | None:
        """None if it is no one distribution before the data: if it depends on them, or is improper.

        It is None too if it depends on a nuisance parameter. `Trial.arm_priors` has it with that integrated out.
        """
        if self.reduced.depends_on_data or self.reduced.shared_in_prior or self.is_improper:
            return None
        return ArmPrior(self.reduced, self.constants, 1, self.evaluator, self.original.prior if self.original else None)

    @cached_property
    def is_improper(self) -> bool:
        """Whatever the data. For a prior that depends on them, ask the prior of each posterior."""
        if self.reduced.shared_in_prior and not self.reduced.depends_on_data:
            return self.reduced.has_improper_nuisance(self.reduced.shared_in_prior)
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

    @cached_property
    def baseline(self) -> BaselineModel | None:
        """Under proportional hazards. It is the original's if no constant of it differs."""
        if self.sampling.baseline is None:
            return None
        if self.original and agree(self.reduced.baseline_symbols, self.constants, self.original.constants):
            return self.original.baseline
        like = self.original.baseline if self.original else None
        return BaselineModel(self.reduced, self.constants, 1, self.evaluator, like)

    @cached_property
    def hazards(self) -> dict[ReducedArm, "ArmModel"]:
        """The hazards of any baseline, each as an arm without data. Intervals that take one prior have one entry."""
        return {hazard: ArmModel(hazard, self.constants, self.evaluator) for hazard in self.reduced.hazards}

    def _unadjusted(self, data: Values, size: int) -> LogLikelihood:
        """The likelihood without regard to any covariates."""
        if self.baseline:
            return self.baseline.given(data, size).log_likelihood(data, size)
        if self.reduced.intercept:
            return TwoGroups(self.sampling.groups, self.intercept, data, size)
        if ROWS in data:
            typical = self.typical_rows(data[ROWS])
            if size == 1 and not self.sampling.is_uncertain:
                return typical
            return RowSample(self.sampling.likelihood, data, size, self.sampling.at, typical)
        sample = Sample(self.sampling.likelihood, data, size)
        if self.sampling.needs_rows and not (sample.is_empty or tallies_in(data)):
            raise refusal(self.sampling.at, "this likelihood needs each patient's row; give a table of 'patients'")
        return sample

    @cached_property
    def _typical_settings(self) -> Values:
        """With each nuisance parameter at the centre of the first part of its prior."""
        values = dict(self.constants)
        for symbol, (first, *_) in self.reduced.shared_priors.items():
            prior = self.evaluator.density(first.distribution, scale_of([first.distribution], values), values, 1)
            values[symbol] = np.float64(to_natural(prior.scale, prior.hints.centre[0]))
        uncertain = {symbol: evaluate(formula, values) for symbol, formula in self.reduced.graph.uncertain.items()}
        return {**self.settings, **uncertain}

    def typical_rows(self, table: PatientColumns) -> RowSample:
        """The likelihood of a table at the known settings, and at a typical value of each other one."""
        if table not in self._tables:
            data = {ROWS: table, **self._typical_settings}
            self._tables[table] = RowSample(self.sampling.likelihood, data, 1, self.sampling.at)
        return self._tables[table]

    def log_likelihood(self, data: Values, size: int, prior: ArmPrior | None = None) -> LogLikelihood:
        """Of a batch of data. With covariates, it is made accurate where the posterior under `prior` lies."""
        if not self.reduced.covariates:
            return self._unadjusted(data, size)
        if not isinstance(data, WithPatients):
            raise refusal(self.sampling.at, f"{NEEDS_PATIENTS}; give a table of 'patients'")
        unadjusted = self._unadjusted(data, size)
        joint_of: JointOf = self.baseline.joint if self.baseline else LogisticJoint
        priors = list(filter(None, [self.reduced.intercept, *self.reduced.covariates.values()]))
        parts = lattices(joint_of, data.patients, priors, self.defined_constants, self.evaluator)
        return AdjustedLikelihood(parts, prior.density if prior and not prior.is_improper else None, unadjusted)

    def posterior(self, data: Values, size: int = 1, keep: bool = False) -> ArmPosterior:
        """`data` hold each group's outcome and size, as floats or arrays of `size` floats.

        With `keep`, the result is remembered, for this arm and for those that have it as their original.
        An arm with a nuisance parameter has no posterior by itself: ask `Trial.posteriors`, or `posterior_given`.
        """
        if self.reduced.shared:
            raise refusal(self.sampling.at, f"this is not supported with the unknown '{self.reduced.shared[0]}'")
        if self.baseline:
            data = self.baseline.completed(data)
        elif self.settings:
            # The data may come from another model of the same arm, or from other constants.
            data = {**data, **self.settings}
        if not keep or self.reduced.covariates or isinstance(data, WithRiskSets):
            return self._posterior(data, size, None)
        numbers = frozenset((symbol, as_key(value)) for symbol, value in data.items())
        key = size, numbers, data.patients if isinstance(data, WithPatients) else None
        if self.original:
            return self._posterior(data, size, self.original._kept.get(key))
        if key not in self._kept:
            self._kept[key] = self._posterior(data, size, None)
        return self._kept[key]

    def posterior_given(self, data: Values, nuisance: Values, size: int) -> ArmPosterior:
        """The posterior if the nuisance parameters have these values: numbers, or one for each row of the data."""
        known = {**data, **self.settings, **nuisance}
        for symbol, formula in self.reduced.graph.uncertain.items():
            known[symbol] = evaluate(formula, {**self.constants, **known})
        likelihood = self.sampling.likelihood
        if likelihood.is_normal and likelihood.implied and self._integrates_parameter:
            least = _LEAST_RELATIVE_ERROR * np.abs(known[likelihood.outcome])
            known[likelihood.size] = np.maximum(known[likelihood.size], least)
        return self._posterior(known, size, None)

    def is_widened(self, given: ArmPosterior) -> Array:
        """For each row of a `posterior_given`, whether its standard error was raised to what a float can integrate."""
        likelihood = self.sampling.likelihood
        if not (likelihood.is_normal and likelihood.implied):
            return np.zeros(given.size, bool)
        exact = evaluate(self.reduced.graph.uncertain[likelihood.size], {**self.constants, **given.data})
        return np.broadcast_to(given.data[likelihood.size] > exact, given.size)

    @cached_property
    def _integrates_parameter(self) -> bool:
        return any(self.reduced.route(component) == "integral" for component in self.reduced.components)

    def with_statistics(self, data: Values) -> Values:
        """The data, with what the likelihood computes from them, such as a sample log odds ratio."""
        statistics = self.reduced.graph.statistics
        if not statistics:
            return data
        return {**data, **{symbol: evaluate(formula, data) for symbol, formula in statistics.items()}}

    def _posterior(self, data: Values, size: int, like: ArmPosterior | None) -> ArmPosterior:
        """`like` is the posterior after the same data at other constants."""
        data = self.with_statistics(data)
        prior = self.prior
        if prior is None:
            values = {**self.constants, **data, **self._maximised(data, size)}
            prior = ArmPrior(self.reduced, values, size, self.evaluator, like.prior if like else None)
        in_likelihood = symbols_of(self.reduced.intercept) | self.reduced.baseline_symbols
        if like and agree(in_likelihood, prior.values, like.prior.values):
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
            chosen = _rows_of(data, rows)
            prior = ArmPrior(self.reduced, {**self.constants, **chosen, **point}, len(rows), self.evaluator)
            return ArmPosterior(prior, self.log_likelihood(chosen, len(rows)), chosen).log_joint

        return self.best_values(log_terms, size)

    def best_values(self, log_terms: Objective, size: int) -> dict[sp.Symbol, Array]:
        """For each of `size` rows, the hyperparameters under `maximize` at which the sum of the terms is highest."""
        return maximise(log_terms, self._maximised_bounds, self._maximised_turns, size)
