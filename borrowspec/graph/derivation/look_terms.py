"""The vocabulary of the steps about looks: outcomes, regions, and the functions that belong to one analysis.

A name has the subscript j, for any analysis. `at_analysis` gives the same name for the first or for the one before.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import sympy as sp

from borrowspec.expressions.symbols import Formal, X, positive, real
from borrowspec.graph.derivation.forms import FunctionName, IntegralOver, OrderedProduct, Over, SumOver, Within
from borrowspec.graph.derivation.notation import size_letter
from borrowspec.graph.derivation.terms import DATA, POINT, REPLICATE
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import has_two_groups
from borrowspec.spec.planned_rules import DeclaredForecast

Name = TypeVar("Name", Formal, FunctionName)

EACH, BEFORE, FIRST = "j", "j-1", "1"
"""The subscripts that say which analysis a name belongs to."""
_SUBSCRIPT = re.compile(r"(?<=[{,])(j-1|j|1)(?=\})")

ANALYSIS = real(EACH)
OUTCOME, EARLIER, FINAL = DATA, POINT, REPLICATE
"""The outcome at analysis j, that at the one before, and one at the planned size. With two groups, each is a pair."""

POSSIBLE, SUCCESS, FUTILITY = (real(rf"\mathcal{{{letter}}}_{{j}}") for letter in "YSF")
CONTINUING, ENDING = real(r"\mathcal{C}_{j}"), real(r"\mathcal{E}_{j}")
UNSUCCESSFUL = real(r"\tilde{\mathcal{C}}_{j}")
LEADING, LEADING_WITHOUT_FUTILITY = real(r"\mathcal{D}_{j}"), real(r"\tilde{\mathcal{D}}_{j}")
"""With `resize`: the outcomes of the analysis before from which the trial goes on to analysis j."""
PLANNED_SUCCESS = real(r"\mathcal{S}")

SAMPLING = FunctionName("H_{j}", [OUTCOME])
TRANSITION = FunctionName("K_{j}", [OUTCOME], [EARLIER])
BRIDGE = FunctionName("R_{j}", [EARLIER], [OUTCOME])
ARRIVAL, ARRIVAL_WITHOUT_FUTILITY = FunctionName("A_{j}", [OUTCOME]), FunctionName(r"\tilde{A}_{j}", [OUTCOME])
RUNNING_SHARE = FunctionName(r"\rho_{j}", [OUTCOME])
FORECAST = FunctionName(r"\mathrm{PP}_{j}", [OUTCOME])
ERROR = FunctionName(r"\varepsilon_{j}", [OUTCOME])

REACHED, SUCCEEDS, IS_FUTILE = real("P_{j}"), real(r"P_{\mathrm{S},j}"), real(r"P_{\mathrm{F},j}")
ANY_SUCCESS, ANY_SUCCESS_WITHOUT_FUTILITY = real(r"P_{\mathrm{S}}"), real(r"\tilde{P}_{\mathrm{S}}")
TOTAL_SIZE, EXPECTED_SIZE = positive("N_{j}"), FunctionName(r"\mathrm{E}", [positive("N")])
BIAS, MSE = real(r"\mathrm{Bias}"), real(r"\mathrm{MSE}")


def _latex(name: Formal | FunctionName) -> str:
    return name.latex if isinstance(name, FunctionName) else str(name.name)


def subscript_of(name: Formal | FunctionName) -> str | None:
    """EACH, BEFORE or FIRST; None for a name that belongs to no one analysis."""
    match = _SUBSCRIPT.search(_latex(name))
    return match[0] if match else None


def at_analysis(name: Name, subscript: str) -> Name:
    """The same name, for the analysis with this subscript."""
    latex = _SUBSCRIPT.sub(subscript, _latex(name))
    if isinstance(name, FunctionName):
        return FunctionName(latex, name.variables, name.given)
    return Formal(latex, **name.assumptions0)


@dataclass(frozen=True)
class GroupTerms:
    """The symbols of one group of patients."""

    likelihood: Likelihood
    mark: str
    """The subscript of its symbols, in LaTeX. A trial's only group has none."""
    parameter: sp.Symbol
    """What stands for the parameter of any one group."""

    def part_of(self, symbol: sp.Symbol) -> sp.Symbol:
        """Of an outcome or a parameter that is a pair, this group's part."""
        return real(f"{symbol.name}_{{{self.mark}}}") if self.mark else symbol

    def _at_each(self, letter: str, star: str = "") -> Formal:
        subscript = f"{self.mark},{EACH}" if self.mark else EACH
        return positive(f"{letter}_{{{subscript}}}{star}")

    @property
    def truth(self) -> sp.Symbol:
        return self.part_of(self.parameter)

    @property
    def size(self) -> Formal:
        """At analysis j: patients, exposure or a standard error."""
        return self._at_each(size_letter(self.likelihood))

    @property
    def size_before(self) -> Formal:
        return at_analysis(self.size, BEFORE)

    @property
    def planned_size(self) -> sp.Symbol:
        return self.part_of(real(size_letter(self.likelihood)))

    @property
    def share_before(self) -> Formal:
        """For an estimate: the share of its information at analysis j that the analysis before had."""
        return self._at_each(r"\lambda")

    @property
    def share_of_plan(self) -> Formal:
        """For an estimate: the share of its planned information that look j has."""
        return self._at_each(r"\lambda", "^{*}")


@dataclass(frozen=True)
class LookTerms:
    """The symbols that depend on a spec's likelihood, and what its looks make use of."""

    analysis: Analysis

    @property
    def likelihood(self) -> Likelihood:
        """That of each group."""
        return self.analysis.arms[0].sampling.group_likelihood

    @property
    def parameter(self) -> sp.Symbol:
        """Of any one group. In a regression X is the effect, so a group's parameter has another letter."""
        return real("q") if self.analysis.arms[0].sampling.regression else X

    @property
    def groups(self) -> list[GroupTerms]:
        """The treatment comes before the control."""
        marks = [""]
        if has_two_groups(arm.sampling for arm in self.analysis.arms):
            marks = [rf"\mathrm{{{name[0].upper()}}}" for name in ARMS]
        return [GroupTerms(self.likelihood, mark, self.parameter) for mark in marks]

    @property
    def truths(self) -> list[sp.Symbol]:
        return [group.truth for group in self.groups]

    @property
    def count_density(self) -> FunctionName:
        """p(y | n, θ): the probability of a count in one group."""
        return FunctionName("p", [OUTCOME], [self.likelihood.size, self.parameter])

    @property
    def count_factor(self) -> FunctionName:
        """The factor of that probability that is free of the parameter."""
        is_taken = any(setting.latex == r"\kappa" for setting in self.likelihood.settings)
        return FunctionName("c" if is_taken else r"\kappa", [OUTCOME, self.likelihood.size])

    @property
    def posterior(self) -> FunctionName:
        """Of the groups' parameters at a look."""
        return FunctionName("p", self.truths, [OUTCOME])

    @property
    def has_forecast(self) -> bool:
        rules = (rule for look in self.analysis.looks for rule in look.success + look.futility)
        return any(isinstance(rule, DeclaredForecast) for rule in rules)

    @property
    def has_design(self) -> bool:
        """A model with covariates can have none."""
        return self.analysis.design is not None and not self.analysis.arms[0].sampling.covariates

    @property
    def has_plain_outcomes(self) -> bool:
        """Whether a group's data are one count or one estimate at a planned size, as the equations take them to be."""
        return self.likelihood.has_totals and not (self.likelihood.is_survival or self.analysis.nuisance)

    @property
    def stops_for_futility(self) -> bool:
        """Whether some look can."""
        return any(look.futility for look in self.analysis.looks)

    @property
    def is_resized(self) -> bool:
        return bool(self.analysis.looks[-1].resize)

    def over(self, outcome: sp.Symbol, region: sp.Symbol, *factors: sp.Expr) -> Over:
        """The sum of a product over the counts in a region, or its integral over the estimates."""
        form = IntegralOver if self.likelihood.is_normal else SumOver
        return form(Within(outcome, region), product_of(factors))


def product_of(factors: Sequence[sp.Expr], form: type[OrderedProduct] = OrderedProduct) -> sp.Expr:
    """In this order. A single factor stands alone."""
    return form(*factors) if len(factors) > 1 else factors[0]
