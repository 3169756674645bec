"""One scenario's formulas with its numbers in: the formula, the same in numbers, and the result.

No formula is written here, and no number is computed. Each formula is an equation of the derivation, with its
components numbered and its totals written out, and each number is a result of `analyze`. Every line is checked against
its result before it is printed.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy as sp

from borrowspec.audit.steps.substitution import contradicts
from borrowspec.distributions.families import NORMAL
from borrowspec.errors import AccuracyError
from borrowspec.expressions.fitted import Fitted
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import datum, key_of, named
from borrowspec.graph.derivation import Notation
from borrowspec.graph.derivation.forms import equal, indexed, ordered_sum
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.steps import averaging, conjugate, mixtures
from borrowspec.graph.derivation.steps.sampling import statistic_equations
from borrowspec.graph.derivation.terms import (
    CDF,
    MOST_WRITTEN_OUT,
    UPDATED_WEIGHT,
    WHOLE_PREDICTIVE,
    NumberedComponent,
    at_parameters,
    components_of,
    updated_parameters,
)
from borrowspec.graph.formulas import expressions_in, expressions_of
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE, WEIGHT
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import MEAN
from borrowspec.presentation.numbers import Number, Numbers
from borrowspec.presentation.report.sections.summaries import number_of
from borrowspec.presentation.tables.summaries import (
    mean_cell,
    posterior_weight_cell,
    predictive_cell,
    prior_weight_cell,
)
from borrowspec.results.scenarios import ArmResult, ArmWorkings, ComponentResult, ConjugateUpdate

Substitutions = Mapping[sp.Basic, Number]
"""The number to print for each symbol."""
Sides = list[str]
"""A left side, then sides that each start with their sign."""

_OF_COMPONENT = WEIGHT, UPDATED_WEIGHT, PREDICTIVE, COMPONENT_MEAN, COMPONENT_VARIANCE, mixtures.BAYES_FACTOR


def _unbounded(value: float | None) -> float:
    """A result is None where it is infinite, as a flat prior's variance and the standard error of no data are."""
    return math.inf if value is None else value


def last_side(result: Number) -> str:
    """A result as the end of a chain. One that is a bound brings its own sign."""
    return result.tex if result.tex[0] in "<>" else f"= {result.tex}"


def _numbered(formula: sp.Basic, label: str) -> sp.Basic:
    """A formula of component k, for the component with this label."""
    return formula.xreplace({symbol: indexed(symbol, label) for symbol in _OF_COMPONENT})


def _needs_working_out(formula: sp.Expr) -> bool:
    """A fit to plain numbers is printed as its value already."""
    return bool(formula.free_symbols or (formula.is_Function and not isinstance(formula, Fitted)))


def _subscript(number: str) -> str:
    """A component's number, or the range of numbers of a discrete prior's values."""
    return number if number.isdigit() else rf"\text{{{number}}}"


@dataclass(frozen=True)
class Worked:
    """The worked formulas of one arm. `constants` holds the value of each of the spec's, by its name."""

    arm: ReducedArm
    result: ArmResult
    constants: Mapping[str, float | None]
    notation: Notation
    numbers: Numbers
    is_improper: bool = False

    @property
    def workings(self) -> ArmWorkings:
        assert self.result.workings is not None, "only a sensitivity analysis leaves them out"
        return self.result.workings

    @cached_property
    def values(self) -> dict[sp.Symbol, float]:
        """The constants, the data, and what the prior takes from the data or from another prior."""
        found = {named(name): value for name, value in self.constants.items()}
        found |= {datum(name): value for name, value in self.result.data.items()}
        for symbol in self.arm.maximised:
            if symbol.name in self.result.hyperparameters:
                found[symbol] = self.result.hyperparameters[symbol.name].median
        for symbol in self.arm.definitions:
            if key_of(symbol) in self.workings.definitions:
                found[symbol] = self.workings.definitions[key_of(symbol)]
        return {symbol: _unbounded(value) for symbol, value in found.items()}

    @cached_property
    def inputs(self) -> Substitutions:
        """Every symbol that has a value, and every abbreviation that has."""
        values = dict(self.values)
        for part, symbol in self.notation.abbreviations.items():
            if key_of(symbol) in self.workings.abbreviations:
                values[part] = _unbounded(self.workings.abbreviations[key_of(symbol)])
        return {part: self.numbers.typed(value) for part, value in values.items()}

    def is_constant(self, symbol: sp.Symbol) -> bool:
        return symbol.name in self.constants

    @property
    def is_empty(self) -> bool:
        """Whether there are no data."""
        groups = self.arm.arm.sampling.groups
        if self.arm.arm.sampling.likelihood.implied:
            return all(self.values[group.amount] == 0 for group in groups)
        return all(self.values[group.size] == group.likelihood.empty_size for group in groups)

    def filled(self, formula: sp.Expr, figures: Substitutions, result: Number | None, index: str = "k") -> str:
        """The LaTeX of a formula with numbers in, which must come to the result."""
        figures = {**self.inputs, **figures}
        latex = self.notation.printer(index, {part: figure.tex for part, figure in figures.items()}).written_out(
            formula
        )
        values = {part: figure.value for part, figure in figures.items() if part != formula}
        if result is not None and contradicts(formula, values, result.value):
            raise AccuracyError(
                f"a worked formula does not give its result, {result}, so no report is written: {latex}"
            )
        return latex

    def line(self, equation: sp.Eq, figures: Substitutions, result: Number, index: str = "k") -> Sides:
        """The left side, the formula, the formula with numbers in, and the result. None of them is repeated."""
        printer = self.notation.printer(index)
        name = printer.latex(equation.lhs)
        sides = printer.written_out(equation.rhs), self.filled(equation.rhs, figures, result, index)
        return [name, *dict.fromkeys([*(f"= {side}" for side in sides if side != name), last_side(result)])]

    @cached_property
    def parts(self) -> dict[str, ComponentResult]:
        """The results of the components that make up the prior, by number; none if they have no names."""
        names = dict.fromkeys(component.name for component in self.arm.components)
        if len(names) < 2 or "" in names:
            return {}
        return {_subscript(number_of(self.arm, name)): self.result.components[name] for name in names}

    @property
    def is_written_out(self) -> bool:
        """Whether the totals over the components have few enough terms to be written out."""
        return 0 < len(self.parts) <= MOST_WRITTEN_OUT

    def of(self, numbered: NumberedComponent) -> ComponentResult | None:
        """The results of one component of a mixture, if it has any of its own."""
        return self.parts.get(numbered.label)

    def predictive(self, numbered: NumberedComponent) -> Number:
        """The prior predictive of the data, under a component or under a prior that is no mixture."""
        return predictive_cell((self.of(numbered) or self.result).log_predictive, self.numbers)

    def mean(self, numbered: NumberedComponent) -> Number:
        """The posterior mean, likewise."""
        return self.numbers.num((self.of(numbered) or self.result.posterior).mean)

    def prior_weight(self, part: ComponentResult) -> Number:
        return prior_weight_cell(part.prior_weight, self.arm.depends_on_data, self.numbers)

    # The prior and the data

    def approximation(self) -> str | None:
        """The statistics to which the data are reduced, if they are."""
        chains = [self.line(equation, {}, self.inputs[equation.lhs]) for equation in statistic_equations(self.arm)]
        return arranged(chains) if chains else None

    def _weights_from_data(self) -> list[Sides]:
        chains = []
        fixed = [
            numbered for numbered in components_of(self.arm) if numbered.label in self.parts and not numbered.weighing
        ]
        for numbered in fixed[:MOST_WRITTEN_OUT]:
            formula = numbered.component.weight
            if not all(map(self.is_constant, formula.free_symbols)) and formula.free_symbols <= self.values.keys():
                weight = self.prior_weight(self.parts[numbered.label])
                chains.append(self.line(equal(WEIGHT, formula), {}, weight, numbered.label))
        return chains

    def definitions(self) -> Iterator[str]:
        """What the prior takes from the data or from another prior."""
        printer = self.notation.printer()
        known = [symbol for symbol in (*self.arm.maximised, *self.arm.definitions) if symbol in self.values]
        if known:
            yield arranged([[printer.latex(symbol), last_side(self.inputs[symbol])] for symbol in known])
        used = set(sp.preorder_traversal(sp.Tuple(*expressions_in(self.arm))))
        for part, symbol in self.notation.abbreviations.items():
            if part in self.inputs and part in used:
                name, _, *in_numbers = self.line(equal(symbol, part), {}, self.inputs[part])
                yield arranged([[name, *in_numbers]])
        if chains := self._weights_from_data():
            yield arranged(chains)

    # Each component

    def _conjugate(self) -> list[NumberedComponent]:
        """The components that have a conjugate rule, and results of their own. With a nuisance parameter, none has."""
        if self.arm.shared:
            return []
        with_rule = [numbered for numbered in components_of(self.arm) if numbered.rule]
        return [numbered for numbered in with_rule if not numbered.label or self.of(numbered)]

    @cached_property
    def closed(self) -> list[NumberedComponent]:
        """The first few components that are updated wholly in closed form."""
        return [numbered for numbered in self._conjugate() if not numbered.shaping][:MOST_WRITTEN_OUT]

    @cached_property
    def conditional(self) -> list[NumberedComponent]:
        """The first few that have a closed form given their hyperparameters."""
        shaped = [numbered for numbered in self._conjugate() if numbered.shaping]
        return [numbered for numbered in shaped if not averaging.is_entangled(numbered)][:MOST_WRITTEN_OUT]

    def update(self, numbered: NumberedComponent) -> ConjugateUpdate:
        """How the data change one of the `closed` components."""
        workings = self.workings.components[numbered.component.name] if numbered.label else self.workings
        assert workings.conjugate is not None
        return workings.conjugate

    def _posterior_parameters(self, numbered: NumberedComponent) -> Substitutions:
        rule = numbered.rule
        assert rule
        values = self.update(numbered).posterior
        # A normal's parameters are its mean and its variance, which the tables round like any other result.
        rounded = self.numbers.num if rule.family is NORMAL else self.numbers.typed
        figures = [rounded(values[key_of(symbol)]) for symbol in rule.family.parameters]
        return dict(zip(updated_parameters(rule), figures, strict=True))

    def _prior_parameter(self, equation: sp.Eq, value: Number, label: str) -> Sides:
        """One that is an abbreviation has been worked out among the `definitions`, and is only named."""
        sides = self.line(equation, {}, value, label)
        if equation.rhs not in self.notation.abbreviations or equation.rhs not in self.inputs:
            return sides
        return [sides[0], f"= {self.notation.latex(self.notation.abbreviations[equation.rhs])}", sides[-1]]

    def component(self, numbered: NumberedComponent, full: bool) -> Iterator[str]:
        """Its posterior's parameters and, if in `full`, its prior predictive and its mean."""
        rule, label = numbered.rule, numbered.label
        assert rule
        values = self.update(numbered).prior
        prior = {symbol: self.numbers.typed(_unbounded(values[key_of(symbol)])) for symbol in rule.family.parameters}
        declared = map(equal, prior, expressions_of(numbered.distribution))
        computed = [equation for equation in declared if _needs_working_out(equation.rhs)]
        # The posterior under a flat normal prior uses neither of that prior's parameters.
        if computed and (full or self.arm.depends_on_data) and not (self.is_improper and rule.limit):
            yield arranged([self._prior_parameter(equation, prior[equation.lhs], label) for equation in computed])
        posterior = self._posterior_parameters(numbered)
        updates = conjugate.update_equations(rule, self.is_improper)
        yield arranged([self.line(update, prior, posterior[update.lhs], label) for update in updates])
        if full and not self.is_improper:
            yield arranged([self.line(conjugate.predictive_equation(rule), prior, self.predictive(numbered), label)])
        if full and rule.family is not NORMAL:
            mean, *_ = conjugate.summary_equations(rule)
            yield arranged([self.line(mean, posterior, self.mean(numbered), label)])

    def averaged(self, numbered: NumberedComponent) -> Iterator[str]:
        """Its prior predictive given the hyperparameters, and the average of that."""
        label = numbered.label
        conditional = averaging.conditional_equation(numbered)
        name = self.notation.printer(label).latex(conditional.lhs)
        yield arranged([[name, f"= {self.filled(conditional.rhs, {}, None, label)}"]])
        average = averaging.average_equations(numbered)[-1]
        name, *_, filled, value = self.line(average, {}, self.predictive(numbered), label)
        yield arranged([[name, filled, value]])

    # The mixture

    @cached_property
    def figures(self) -> Substitutions:
        """Each component's weights, prior predictive and moments."""
        found: dict[sp.Basic, Number] = {}
        for label, part in self.parts.items():
            found[indexed(WEIGHT, label)] = self.prior_weight(part)
            found[indexed(UPDATED_WEIGHT, label)] = self.numbers.share(part.posterior_weight)
            found[indexed(PREDICTIVE, label)] = predictive_cell(part.log_predictive, self.numbers)
            found[indexed(COMPONENT_MEAN, label)] = mean_cell(part, self.numbers)
            found[indexed(COMPONENT_VARIANCE, label)] = self.numbers.num(part.variance)
        return found

    def _written_out(self, equation: sp.Eq, label: str = "") -> sp.Eq:
        """With each total over the components written out, and for the component with this label."""
        parts = {symbol: indexed(symbol, label) for symbol in _OF_COMPONENT}
        for total in equation.rhs.atoms(Total):
            parts[total] = ordered_sum(*(_numbered(total.args[0], other) for other in self.parts))
        return equal(equation.lhs.xreplace(parts), equation.rhs.xreplace(parts))

    def posterior_weight(self, label: str) -> str:
        """A total of more than two terms is too wide for a denominator, and gets a line of its own."""
        total, weight = mixtures.PREDICTIVE_EQUATION, mixtures.WEIGHT_EQUATION
        predictive = predictive_cell(self.result.log_predictive, self.numbers)
        chains = []
        if len(self.parts) > 2:
            chains.append(self.line(self._written_out(total), self.figures, predictive))
            weight = equal(weight.lhs, weight.rhs.xreplace({total.rhs: total.lhs}))
        figures = {**self.figures, WHOLE_PREDICTIVE: predictive}
        part = self.parts[label]
        result = posterior_weight_cell(part.prior_weight, part.posterior_weight, self.numbers)
        return arranged([*chains, self.line(self._written_out(weight, label), figures, result)])

    def odds(self, label: str) -> str | None:
        """A component's posterior odds, if they are a positive number."""
        part = self.parts[label]
        if not part.posterior_odds or part.log_bayes_factor is None:
            return None
        odds, rest = mixtures.ODDS_EQUATION, mixtures.REST_EQUATION
        equation = self._written_out(equal(odds.lhs, odds.rhs.xreplace({rest.lhs: rest.rhs})), label)
        factor = self.numbers.from_log(part.log_bayes_factor)
        figures = {**self.figures, indexed(mixtures.BAYES_FACTOR, label): factor}
        return arranged([self.line(equation, figures, self.numbers.num(part.posterior_odds))])

    def moment(self, which: Literal["mean", "variance"]) -> str | None:
        """The mixture's `mean` or `variance`, if it and every component have one."""
        if any(getattr(part, which) is None for part in (self.result.posterior, *self.parts.values())):
            return None
        mean = mean_cell(self.result.posterior, self.numbers)
        if which == "mean":
            return arranged([self.line(self._written_out(mixtures.MEAN_EQUATION), self.figures, mean)])
        variance = self.numbers.num(self.result.posterior.variance)
        equation = self._written_out(mixtures.VARIANCE_EQUATION)
        name, _, *in_numbers = self.line(equation, {**self.figures, MEAN: mean}, variance)
        return arranged([[name, *in_numbers]])

    def cdf(self, value: sp.Expr, upper: bool) -> tuple[list[sp.Expr], Substitutions] | None:
        """The terms of the posterior's distribution function or `upper` tail, with their numbers, if all are closed."""
        if len(self.closed) < len(self.arm.components):
            return None
        terms, figures = [], dict(self.figures)
        for numbered in self.closed:
            assert numbered.rule
            family, label = numbered.rule.family, numbered.label
            parameters = {
                indexed(symbol, label): figure for symbol, figure in self._posterior_parameters(numbered).items()
            }
            figures |= parameters
            tail = at_parameters(family.sf if upper else family.cdf, family, list(parameters), value)
            terms.append(term_of_cdf(tail, label) if label else tail)
        return terms, figures


def term_of_cdf(probability: sp.Expr, label: str) -> sp.Expr:
    """One component's term in the mixture's distribution function, given the probability within that component."""
    (term,) = mixtures.CDF_EQUATION.rhs.args
    return term.xreplace({UPDATED_WEIGHT: indexed(UPDATED_WEIGHT, label), CDF(): probability})
