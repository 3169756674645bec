"""The variables of an equation: where each lies, which values of it are tried, and what an index runs over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.analysis.hyperpriors import hyperprior, is_top_level
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.steps import reported
from borrowspec.audit.steps.scope import NameScope
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import terms
from borrowspec.graph.derivation.steps.survival.terms import HAZARD
from borrowspec.graph.model import ARM_PARAMETERS
from borrowspec.graph.nodes import Node, Point, parts_of
from borrowspec.inference.densities.density import Density
from borrowspec.likelihoods.rows import ROWS

_LEVELS = (0.3, 0.55, 0.85, 0.08)
"""The quantiles at which a variable is tried."""
TRIALS = len(_LEVELS)
_SHIFTED_TRIAL, _SHIFT = 1, 0.137
"""One value of the parameter is moved by this many widths, so that not all can fall on atoms."""
_STEPS = (0, 1, -1, 3)
"""How far a replicate's outcome lies from the expected one: in counts, or in standard errors."""
_SAME_VALUE = 1e-12
"""Values that differ by less than this share of themselves are one atom."""


def is_same(first: Array, second: Array) -> Array:
    return np.isclose(first, second, rtol=_SAME_VALUE, atol=0)


@dataclass(frozen=True)
class TrialValue:
    """A value at which an equation is tried."""

    points: Points
    is_atom: bool = False
    """If so, a density there stands for a probability."""


@dataclass
class Variables:
    """Those of the equations about one subject, after one set of data."""

    scope: NameScope
    _densities: dict[sp.Symbol, list[Density]] = field(default_factory=dict)
    _values: dict[tuple[sp.Symbol, int], TrialValue] = field(default_factory=dict)

    def _prior_node(self, variable: sp.Symbol) -> Node | None:
        node = self.scope.names.get(terms.density_name(variable))
        return node if isinstance(node, Node) else None

    def _hazard_densities(self) -> list[Density]:
        """Of the baseline in the subject's interval: its posterior, where that is computed, and any proper prior."""
        scope = self.scope
        survival, interval = scope.fit.survival, scope.subject.interval or 0
        found = [] if scope.arm.covariates else [survival.hazard_posterior(interval)]
        prior = survival.hazard_prior(interval)
        return [*found, prior] if isinstance(prior, Density) else found

    def _find_densities(self, variable: sp.Symbol) -> list[Density]:
        scope = self.scope
        is_subject = variable == terms.HISTORICAL and self._prior_node(variable) is None
        if variable in (X, terms.POINT) or is_subject:
            return [scope.where_parameter_lies]
        if variable == ARM_PARAMETERS["control"]:
            return [scope.posteriors.arms[1].density]
        if variable == HAZARD:
            return self._hazard_densities()
        if variable in scope.arm.shared_priors:
            return [scope.fit.posteriors.nuisance(variable)]
        if variable in scope.arm.hyperpriors:
            posterior = scope.whole
            found = [posterior.hyperparameter(variable)] if posterior.users(variable) else []
            if is_top_level(posterior.prior, variable) or not found:
                found.append(hyperprior(posterior.prior, variable))
            return found
        scale = scope.arm.graph.scale if variable == terms.HISTORICAL else IDENTITY
        parts = parts_of(self._prior_node(variable))
        return [scope.evaluator.density(part.distribution, scale, scope.values, 1) for part in parts]

    def densities(self, variable: sp.Symbol) -> list[Density]:
        """Distributions of the main computation that show where a variable lies. There may be none."""
        if variable not in self._densities:
            self._densities[variable] = self._find_densities(variable)
        return self._densities[variable]

    def peaks(self, variable: sp.Symbol, span: Span) -> list[Peak]:
        """In the coordinate of the span, the main one first."""
        return [peak for density in self.densities(variable) for peak in reported.peaks_of(density, span)]

    def atoms(self, variable: sp.Symbol) -> list[float]:
        """The distinct values that have a positive probability."""
        distinct: list[float] = []
        for density in self.densities(variable):
            for value in reported.atoms_of(density):
                if not is_same(value, distinct).any():
                    distinct.append(value)
        return distinct

    def has_density(self, variable: sp.Symbol) -> bool:
        """False if the variable is known to lie on its atoms alone."""
        node = self._prior_node(variable)
        return node is None or not all(isinstance(part.distribution, Point) for part in parts_of(node))

    @cached_property
    def table(self) -> Mapping[sp.Symbol, Array]:
        """The columns that the index i runs over: the data of the studies, or else of the patients."""
        scope = self.scope
        if scope.subject.studies:
            analysis = scope.subject.studies.analysis
            columns = {}
            for datum in (analysis.likelihood.outcome, analysis.likelihood.size):
                values = [value_of(study.data[datum], scope.values) for study in analysis.included]
                columns[scope.fit.notation.of_study(datum)] = np.array(values)
            for column, name in enumerate(analysis.coefficients):
                values = [value_of(study.setting.covariates[name], scope.values) for study in analysis.included]
                columns[terms.covariate(column)] = np.array(values, float)
            return columns
        if ROWS in scope.whole.data:
            return {symbol: np.array(column, float) for symbol, column in scope.whole.data[ROWS].columns.items()}
        patients = scope.fit.patients
        if patients is None:
            return {}
        covariates = np.array(patients.covariates, float)
        return {
            **(scope.fit.survival.columns(scope.subject.interval) if scope.arm.graph.baseline else {}),
            terms.PATIENT_OUTCOME: np.array(patients.outcomes, float),
            terms.TREATED: np.array(patients.treated, float),
            **{terms.covariate(column): values for column, values in enumerate(covariates)},
        }

    def study_estimates(self, rows: Mapping[sp.Symbol, Array]) -> Peak:
        """For rows of the table of studies: roughly each estimate and its standard error, on the working scale."""
        assert self.scope.subject.studies is not None
        likelihood = self.scope.subject.studies.analysis.likelihood
        data = {datum: rows[self.scope.fit.notation.of_study(datum)] for datum in (likelihood.outcome, likelihood.size)}
        return value_of(likelihood.centre, data), value_of(likelihood.width, data)

    def _replicate(self, trial: int) -> Array:
        """An outcome near one that the posterior predicts. Under conflict, the observed one may be far from those."""
        likelihood = self.scope.arm.arm.sampling.likelihood
        values = {**self.scope.values, X: self.value(X, trial).points.x}
        expected = value_of(likelihood.outcomes.mean, values)
        if likelihood.has_count:
            return np.clip(np.round(expected) + _STEPS[trial], 0, value_of(likelihood.outcomes.most, values))
        return expected + _STEPS[trial] * values[likelihood.size]

    def _quantile(self, variable: sp.Symbol, density: Density, trial: int) -> TrialValue:
        z = density.quantile(reported.ONE_ROW, np.array([_LEVELS[trial]]))
        is_atom = bool(np.any(density.mass_at(reported.ONE_ROW, z)))
        # A distribution function jumps at an atom, where rounding would decide its value.
        if (variable == X and trial == _SHIFTED_TRIAL) or (variable == terms.POINT and is_atom):
            z = np.nan_to_num(z, posinf=0, neginf=0) + _SHIFT * max(density.hints.width[0], _SHIFT * is_atom)
            is_atom = False
        return TrialValue(reported.span_of_density(density).at(z[0]), is_atom)

    def _find_value(self, variable: sp.Symbol, trial: int) -> TrialValue:
        if variable in self.table:
            column = self.table[variable]
            return TrialValue(Points(column[int(_LEVELS[trial] * len(column))]))
        if variable == terms.REPLICATE:
            return TrialValue(Points(self._replicate(trial)))
        if variable == terms.POINT and self.scope.subject.is_contrast:
            return self._quantile(variable, self.scope.posteriors.density, trial)
        if variable == terms.STUDY_EFFECT:
            return self.value(X, trial)
        if self.scope.regression and variable == self.scope.regression.deviation:
            return TrialValue(Points(np.float64(_LEVELS[trial] - 0.5)))
        densities = self.densities(variable)
        if densities:
            is_by_part = variable not in self.scope.arm.hyperpriors
            return self._quantile(variable, densities[trial % len(densities) if is_by_part else 0], trial)
        if variable == HAZARD or terms.density_name(variable) in self.scope.names:
            # A variable with a flat prior may be anything.
            return TrialValue(Points(np.float64(_LEVELS[trial])))
        raise Unchecked(f"the audit has no value for '{variable}' here")

    def value(self, variable: sp.Symbol, trial: int) -> TrialValue:
        """The value of a variable in one of the TRIALS."""
        if (variable, trial) not in self._values:
            self._values[variable, trial] = self._find_value(variable, trial)
        return self._values[variable, trial]
