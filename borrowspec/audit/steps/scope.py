"""What each name in an equation stands for, for one subject and one set of data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.spans import UNIT, Array, Points
from borrowspec.audit.steps import reported
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.audit.steps.survival import Survival
from borrowspec.expressions.symbols import X
from borrowspec.graph import mixture
from borrowspec.graph.derivation import Notation, terms
from borrowspec.graph.derivation.blocks import ConditionalValue, EquationSubject
from borrowspec.graph.derivation.distributions import density_at
from borrowspec.graph.derivation.forms import FunctionName, Meaning
from borrowspec.graph.derivation.steps import averaging, hyperparameters, improper
from borrowspec.graph.derivation.steps.meta_regression import RegressionTerms
from borrowspec.graph.nodes import Member, Mixture, Node, Point, Weighted, parts_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.nuisance.posteriors import JointPosterior
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.likelihoods.rows import ROWS
from borrowspec.spec.planned_arms import Patients

Costly = TypeVar("Costly")

_NEXT_TO_ZERO = sp.Float(1e-7)
_MARGINAL = Meaning.MARGINAL_HYPERPRIOR, Meaning.MARGINAL_WEIGHT, Meaning.MARGINAL_PREDICTIVE


@dataclass(frozen=True)
class Cdf:
    """The distribution function of one of the main computation's densities."""

    density: Density


Referent: TypeAlias = Points | sp.Expr | Node | Density | Cdf | LogLikelihood | Meaning | ConditionalValue
"""What a name can stand for. A node stands for its density, and a `Meaning` is left for the evaluator to work out."""


@dataclass(eq=False)
class Fit:
    """The main computation after one set of data, with the scopes that have been made for it."""

    trial: Trial
    posteriors: Posteriors
    notation: Notation
    _scopes: dict[tuple[EquationSubject, int], "NameScope"] = field(default_factory=dict)
    _kept: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def conditional(self) -> Posteriors:
        """The posteriors given any nuisance parameters, at their posterior medians."""
        return reported.given_medians(self.trial, self.posteriors)

    def joint_of(self, arm: ReducedArm) -> JointPosterior:
        """The posterior of an arm that has nuisance parameters, together with any arm that shares them."""
        return next(joint for joint in self.posteriors.joints if any(other.reduced is arm for other in joint.arms))

    def suits(self, subject: EquationSubject) -> bool:
        """Whether the trial has the subject's arm, and the data have the form that the subject is about."""
        # Under a baseline, a subject's arm may be one of its hazards.
        if subject.arm not in self.trial.reduced and not self.trial.reduced[0].hazards:
            return False
        return subject.has_rows in (None, ROWS in self.posteriors.arms[0].data or self.patients is not None)

    @property
    def patients(self) -> Patients | None:
        """A regression's table, if the data are one."""
        data = self.posteriors.arms[0].data
        return data.patients if isinstance(data, WithPatients) else None

    @cached_property
    def survival(self) -> Survival:
        """Under proportional hazards."""
        return Survival(self.trial.arms[0], self.conditional.arms[0], self.patients)

    def arm(self, arm: ReducedArm, posteriors: Posteriors) -> tuple[ArmModel, ArmPosterior]:
        """An arm's model, and its part of the posteriors. Only the prior counts of a hazard that stands as an arm."""
        if arm in self.trial.reduced:
            index = list(self.trial.reduced).index(arm)
            return self.trial.arms[index], posteriors.arms[index]
        return self.kept(arm, lambda: reported.lone_hazard(arm, self.trial, self.conditional.arms[0]))

    def scope(self, subject: EquationSubject, position: int | None = None) -> "NameScope":
        """For the subject's own component, or for the one at this position."""
        if position is None:
            position = subject.component or 0
        if (subject, position) not in self._scopes:
            self._scopes[subject, position] = NameScope(self, subject, position)
        return self._scopes[subject, position]

    def kept(self, key: Any, make: Callable[[], Costly]) -> Costly:
        """Something costly that several equations need."""
        if key not in self._kept:
            self._kept[key] = make()
        kept: Costly = self._kept[key]
        return kept


def _off_zero(part: Weighted) -> Weighted:
    """A part of the heterogeneity's prior. At exactly 0 the printed densities hold as limits."""
    return replace(part, distribution=Point(_NEXT_TO_ZERO)) if part.distribution == Point(sp.S.Zero) else part


class NameScope:
    """Binds names to the main computation's values. Component k is the one at `position`."""

    def __init__(self, fit: Fit, subject: EquationSubject, position: int) -> None:
        self.fit = fit
        self.subject = subject
        self.position = position
        self.arm = subject.arm
        self.numbered = terms.NumberedComponent(subject.arm, position)
        self.posteriors = fit.posteriors if subject.is_marginal else fit.conditional
        self.model, self.whole = fit.arm(subject.arm, self.posteriors)
        self.scale = subject.studies.analysis.likelihood.scale if subject.studies else subject.arm.graph.scale
        """That of X. In a meta-analysis X is a study's value, which may be that of a nuisance parameter."""
        has_settings = subject.studies and not subject.studies.analysis.is_plain
        self.regression = RegressionTerms(subject.studies) if subject.studies and has_settings else None
        """The symbols of the subject's meta-analysis, if that has covariates or strata."""
        self.evaluator = self.whole.prior.evaluator
        self.among: Sequence[int] = subject.among or range(len(self.arm.components))
        self._referents: dict[sp.Basic, Referent | None] = {}

    @cached_property
    def names(self) -> Mapping[sp.Basic, sp.Expr | Node | ConditionalValue]:
        """Those that the subject explains, and the parameters of a conjugate component."""
        names = dict(self.subject.names)
        member = self.numbered.distribution
        if self.numbered.rule and isinstance(member, Member):
            names = dict(zip(member.family.parameters, member.parameters, strict=True)) | names
        if self.subject.studies and self.subject.prior:
            sds = RegressionTerms(self.subject.studies).sds
            for stratum, prior in self.subject.studies.stratum_priors.items():
                names[terms.density_name(sds[stratum])] = Mixture(tuple(map(_off_zero, parts_of(prior))))
        return names

    @cached_property
    def _held(self) -> reported.Numbers:
        """If the subject holds its hyperparameters fixed, their values: the posterior medians."""
        held = {}
        for symbol in self.numbered.shaping if self.subject.held else ():
            density = self.whole.hyperparameter(symbol)
            median = density.quantile(reported.ONE_ROW, np.array([0.5]))
            held[symbol] = np.float64(reported.span_of_density(density).at(median[0]).x)
        return held

    @cached_property
    def values(self) -> reported.Numbers:
        """Of the constants, the data, and any hyperparameter that is estimated or held."""
        values = {**self.whole.prior.values, **self.whole.data, **self._held}
        if self.subject.interval is not None:
            values |= self.fit.survival.values(self.subject.interval)
        if ancillary := self.numbered.likelihood.ancillary:
            # Data too few to have the statistic give it a coefficient of 0.
            values.setdefault(ancillary.statistic, 0.0)
        return {symbol: np.float64(np.ravel(value)[0]) for symbol, value in values.items() if symbol != ROWS}

    @cached_property
    def _source(self) -> tuple[ArmPosterior, list[int]]:
        """The posterior that holds component k, and its position there."""
        if not self._held:
            return self.whole, [self.position]
        key = "held", self.arm, self.position
        return self.fit.kept(key, lambda: reported.holding(self.whole, self.position, self._held)), [0]

    @cached_property
    def posterior(self) -> Density:
        """Of component k."""
        source, positions = self._source
        return self.fit.kept(("posterior", source, *positions), lambda: source.component(positions))

    @cached_property
    def whole_posterior(self) -> Density:
        return self.whole.component(self.among) if self.subject.among else self.whole.density

    @cached_property
    def _prior(self) -> Density | None:
        """None for an improper prior, which has only the formula that is printed for it."""
        if self.subject.prior:
            return self.evaluator.density(self.subject.prior, self.scale, self.values, 1)
        source, positions = self._source
        return None if source.prior.is_improper else source.prior.component(positions)

    @property
    def _improper_hazard(self) -> sp.Expr | None:
        """What the integral over the baseline takes for an improper prior. None if the subject is no hazard."""
        return None if self.arm in self.fit.trial.reduced else improper.improper_kernel(self.arm)

    @property
    def where_parameter_lies(self) -> Density:
        """The distribution that the equations are about."""
        if self.subject.prior and self._prior:
            return self._prior
        if self.subject.studies:
            return self.evaluator.density(self.subject.studies, self.scale, self.values, 1)
        return self.whole_posterior if self.subject.component is None else self.posterior

    def _share(self, log_weight: Callable[[Sequence[int]], Array]) -> Points:
        """The weight of component k, which keeps the digits of its complement too."""
        if not self._others:
            return Points(np.float64(1))
        return UNIT.at(log_weight([self.position])[0] - log_weight(self._others)[0])

    @property
    def _others(self) -> list[int]:
        return [position for position in range(len(self.arm.components)) if position != self.position]

    def _symbol(self, symbol: sp.Basic) -> Referent | None:
        whole = self.whole
        if symbol in self.values:
            return Points(self.values[symbol])
        numbers: dict[sp.Basic, Callable[[], Points]] = {
            mixture.WEIGHT: lambda: self._share(whole.prior.log_weight),
            terms.UPDATED_WEIGHT: lambda: self._share(whole.log_weight),
            mixture.PREDICTIVE: lambda: from_log(self._source[0].log_predictive(self._source[1])[0]),
            mixture.REST_PREDICTIVE: lambda: from_log(whole.log_predictive(self._others)[0]),
            terms.WHOLE_PREDICTIVE: lambda: from_log(whole.log_predictive()[0]),
            mixture.COMPONENT_MEAN: lambda: Points(self.posterior.moments[0][0]),
            mixture.COMPONENT_VARIANCE: lambda: Points(self.posterior.moments[1][0]),
            MEAN: lambda: Points(whole.density.moments[0][0]),
            VARIANCE: lambda: Points(whole.density.moments[1][0]),
        }
        return numbers[symbol]() if symbol in numbers else None

    @property
    def has_no_shares(self) -> bool:
        """Whether the subject is a mixture of several components that all have weight 0, and so no distribution."""
        is_mixture = self.subject.component is None and len(self.among) > 1
        return is_mixture and bool(self.whole.prior.log_weight(self.among)[0] == -np.inf)

    def _conditional_predictive(self) -> Referent:
        numbered = self.numbered
        if numbered.rule:
            return numbered.rule.predictive
        if isinstance(numbered.distribution, Point):
            return terms.LIKELIHOOD(numbered.distribution.value)
        return Meaning.CONDITIONAL_PREDICTIVE

    def _conditional_posterior(self) -> sp.Expr:
        """By Bayes' rule, which the steps before have been checked to follow at fixed hyperparameters."""
        prior = density_at(self.numbered.distribution, X)
        return prior * terms.LIKELIHOOD() / averaging.predictive_given(self.numbered)

    def _function(self, name: FunctionName) -> Referent | None:
        if name.meaning in _MARGINAL:
            return hyperparameters.marginal_meaning(name, self.numbered)
        arms = self.posteriors.arms
        functions: dict[Meaning, Callable[[], Referent | None]] = {
            Meaning.LOCAL: lambda: None,
            Meaning.LIKELIHOOD: lambda: self.whole.log_likelihood,
            Meaning.PRIOR: lambda: self._prior or self._improper_hazard,
            Meaning.POSTERIOR: lambda: self.posterior,
            Meaning.CDF: lambda: Cdf(self.posterior),
            Meaning.WHOLE_PRIOR: lambda: self.whole.prior.component(self.among),
            Meaning.WHOLE_POSTERIOR: lambda: self.whole_posterior,
            Meaning.WHOLE_CDF: lambda: Cdf(self.whole_posterior),
            Meaning.CONDITIONAL_PRIOR: lambda: self.numbered.distribution,
            Meaning.CONDITIONAL_POSTERIOR: self._conditional_posterior,
            Meaning.CONDITIONAL_PREDICTIVE: self._conditional_predictive,
            Meaning.HYPERPOSTERIOR: lambda: self.whole.hyperparameter(name.variables[0]),
            Meaning.REPLICATE: lambda: Meaning.REPLICATE,
            Meaning.TREATMENT_CDF: lambda: Cdf(arms[0].density),
            Meaning.CONTROL_POSTERIOR: lambda: arms[1].density,
            Meaning.HAZARD_PRIOR: lambda: self.fit.survival.hazard_prior(self.subject.interval or 0),
            Meaning.HAZARD_POSTERIOR: lambda: self.fit.survival.hazard_posterior(self.subject.interval or 0),
            Meaning.GIVEN_COEFFICIENTS: lambda: Meaning.GIVEN_COEFFICIENTS,
            Meaning.JOINT_PREDICTIVE: lambda: from_log(self.fit.joint_of(self.arm).integral.total.value[0]),
        }
        return functions[name.meaning]()

    def referent(self, name: sp.Basic) -> Referent | None:
        """What a symbol or a named function stands for. None if only an equation can say, or it is a variable."""
        if name in self.names:
            return self.names[name]
        if name not in self._referents:
            self._referents[name] = self._function(name) if isinstance(name, FunctionName) else self._symbol(name)
        return self._referents[name]
