"""One scenario's formulas with its numbers in: the formula, the same in numbers, and the result."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import ESTIMATE, SE, is_datum
from borrowspec.graph import mixture
from borrowspec.graph.derivation import Notation
from borrowspec.graph.derivation.forms import applied, listed, notated
from borrowspec.graph.derivation.hyperparameters import average_of, conditional_predictive
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.mixtures import FACTOR, ODDS, WHOLE_PREDICTIVE, updated, weight_given
from borrowspec.graph.derivation.notation import expressions_of
from borrowspec.graph.derivation.routes import MOST_WRITTEN_OUT
from borrowspec.graph.derivation.terms import (
    UPDATED_WEIGHT,
    NumberedComponent,
    at_parameters,
    components_of,
    indexed,
    updated_parameters,
)
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE, WEIGHT
from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.likelihoods.logistic import LOG_ODDS_RATIO, WALD_SE
from borrowspec.presentation.numbers import SUPERSCRIPTS, Number, Numbers, given
from borrowspec.presentation.report.sections.summaries import located, number_of, posterior_weight
from borrowspec.presentation.report.sections.typeset import share, typed
from borrowspec.results.serialise import Json, number

Figures = Mapping[sp.Basic, Number]
Chain = list[str]


def from_log(log: float | None, numbers: Numbers) -> Number:
    """A positive number, even one beyond the range of a float."""
    if log is None or abs(log) < 700:
        return numbers.num(None if log is None else math.exp(log))
    power, fraction = divmod(log / math.log(10), 1)
    mantissa, exponent = numbers.num(10**fraction), str(int(power))
    text = f"{mantissa} × 10{exponent.translate(SUPERSCRIPTS)}"
    return Number(text, None, rf"{mantissa.tex} \times 10^{{{exponent}}}")


def predictive_of(result: Json, numbers: Numbers) -> Number:
    """Data that are impossible have no log."""
    return given(0) if result["log_predictive"] is None else from_log(result["log_predictive"], numbers)


def line(notation: Notation, lhs: sp.Basic, formula: sp.Basic, figures: Figures, result: Number, index: str) -> Chain:
    values = {symbol: figure.tex for symbol, figure in figures.items()}
    plain, filled = (notation.printer(index, own).written_out(formula) for own in ({}, values))
    name = notation.printer(index)._print(lhs)
    sides = dict.fromkeys(side for side in (plain, filled, result.tex) if side != name)
    return [name, *(side if side[0] in "<>" else f"= {side}" for side in sides)]


@dataclass(frozen=True)
class Worked:
    """Of one arm. `values` are those at which its prior and its likelihood were evaluated."""

    arm: ReducedArm
    result: Json
    values: Values
    notation: Notation
    numbers: Numbers
    is_improper: bool = False

    def value(self, expression: sp.Expr, values: Values | None = None) -> float:
        value = number(evaluate(expression, {**self.values, **(values or {})}))
        return math.inf if value is None else value

    def figure(self, expression: sp.Expr, values: Values | None = None) -> Number:
        return typed(self.value(expression, values), self.numbers)

    @cached_property
    def inputs(self) -> Figures:
        """Every symbol that has a value, and every abbreviation that has."""
        parts = [part for part in self.notation.abbreviations if part.free_symbols <= self.values.keys()]
        return {part: self.figure(part) for part in (*self.values, *parts)}

    def line(self, lhs: sp.Basic, formula: sp.Basic, figures: Figures, result: Number, index: str = "k") -> Chain:
        return line(self.notation, lhs, formula, {**self.inputs, **figures}, result, index)

    @property
    def is_empty(self) -> bool:
        """Whether there are no data."""
        return all(self.value(size) == (math.inf if size == SE else 0) for size in self.sizes)

    @property
    def sizes(self) -> list[sp.Symbol]:
        return [size for size in self.arm.arm.sampling.planned if size in self.values]

    @cached_property
    def parts(self) -> dict[str, Json]:
        """The results of the components that make up the prior, by number; none if they have no names."""
        names = dict.fromkeys(component.name for component in self.arm.components)
        if len(names) < 2 or "" in names:
            return {}
        return {_subscript(number_of(self.arm, name)): self.result["components"][name] for name in names}

    def of(self, component: NumberedComponent) -> Json | None:
        if not component.label:
            return {**self.result["posterior"], "log_predictive": self.result["log_predictive"]}
        return self.parts.get(component.label)

    @cached_property
    def closed(self) -> list[NumberedComponent]:
        """The components that are updated wholly in closed form, if they are few enough to be written out."""
        own = [c for c in components_of(self.arm) if c.rule and not c.shaping and self.of(c)]
        return own[:MOST_WRITTEN_OUT]

    def parameters(self, component: NumberedComponent) -> dict[sp.Symbol, float]:
        distribution = component.component.distribution
        assert isinstance(distribution, Member)
        return {
            symbol: self.value(own)
            for symbol, own in zip(distribution.family.parameters, distribution.parameters, strict=True)
        }

    def posterior_parameters(self, component: NumberedComponent) -> list[Number]:
        rule, result = component.rule, self.of(component)
        assert rule and result
        if rule.family is NORMAL:
            return [self.numbers.num(result[key]) for key in ("mean", "variance")]
        return [self.figure(formula, self.parameters(component)) for formula in rule.posterior]

    def approximation(self) -> str | None:
        if self.arm.arm.sampling.key != "logistic" or self.arm.intercept:
            return None
        pairs = (ESTIMATE, LOG_ODDS_RATIO), (SE, WALD_SE)
        return arranged([self.line(symbol, formula, {}, self.figure(symbol)) for symbol, formula in pairs])

    def definitions(self) -> Iterator[str]:
        """What the prior takes from the data or from another prior."""
        components = self.arm.components
        used = sp.Tuple(
            *(own for component in components for own in (component.weight, *expressions_of(component.distribution)))
        )
        if known := [symbol for symbol in (*self.arm.maximised, *self.arm.definitions) if symbol in self.values]:
            yield arranged([self.line(symbol, symbol, {}, self.figure(symbol)) for symbol in known])
        for part, symbol in self.notation.abbreviations.items():
            if part in self.inputs and part in set(sp.preorder_traversal(used)):
                name, *sides = self.line(symbol, part, {}, self.inputs[part])
                yield arranged([[name, *sides[1:]]])
        weighed = [own for own in components_of(self.arm) if own.label in self.parts and not own.weighing]
        chains = [
            self.line(WEIGHT, own.component.weight, {}, self.weight(self.parts[own.label], "prior"), own.label)
            for own in weighed[:MOST_WRITTEN_OUT]
            if not own.component.weight.free_symbols <= set(self.constants)
        ]
        if chains:
            yield arranged(chains)

    @cached_property
    def constants(self) -> list[sp.Symbol]:
        varying = {*self.arm.definitions, *self.arm.maximised}
        return [symbol for symbol in self.values if symbol not in varying and not is_datum(symbol)]

    def weight(self, part: Json, which: str) -> Number:
        value = part[f"{which}_weight"]
        is_typed = which == "prior" and not self.arm.depends_on_data
        return typed(value, self.numbers) if is_typed else share(value, self.numbers)

    def component(self, component: NumberedComponent, full: bool) -> Iterator[str]:
        """Its posterior's parameters and, if in `full`, its prior predictive and its mean."""
        rule, result, k = component.rule, self.of(component), component.label
        assert rule and result
        prior = {symbol: typed(value, self.numbers) for symbol, value in self.parameters(component).items()}
        declared = zip(prior, expressions_of(component.component.distribution), strict=True)
        chains = [self.line(s, own, {}, prior[s], k) for s, own in declared if own.free_symbols or own.is_Function]
        # The posterior under a flat normal prior uses neither of that prior's parameters.
        if chains and (full or self.arm.depends_on_data) and not (self.is_improper and rule.limit):
            yield arranged(chains)
        symbols, values = updated_parameters(rule), self.posterior_parameters(component)
        formulas = rule.limit if self.is_improper and rule.limit else rule.posterior
        sides = zip(symbols, formulas, values, strict=True)
        yield arranged([self.line(symbol, formula, prior, value, k) for symbol, formula, value in sides])
        if not full:
            return
        if not self.is_improper:
            yield arranged([self.line(PREDICTIVE, rule.predictive, prior, predictive_of(result, self.numbers), k)])
        if rule.family is not NORMAL:
            posterior = dict(zip(symbols, values, strict=True))
            mean = at_parameters(rule.family.mean, rule.family, symbols)
            yield arranged([self.line(COMPONENT_MEAN, mean, posterior, self.numbers.num(result["mean"]), k)])

    @cached_property
    def conditional(self) -> list[NumberedComponent]:
        """Those that have a closed form given their hyperparameters."""
        own = [c for c in components_of(self.arm) if c.rule and c.shaping and self.of(c)]
        return [c for c in own if not set(c.shaping) & set(c.weighing)][:MOST_WRITTEN_OUT]

    def averaged(self, component: NumberedComponent) -> Iterator[str]:
        """Its prior predictive given the hyperparameters, and the average of that."""
        result, k = self.of(component), component.label
        assert result
        printer = self.notation.printer(k, {symbol: figure.tex for symbol, figure in self.inputs.items()})
        conditional = applied("f_{k}", *component.shaping)
        yield arranged([[printer._print(conditional), f"= {printer._print(conditional_predictive(component))}"]])
        average = average_of(PREDICTIVE, conditional, component.shaping, self.arm)[-1].rhs
        name, *_, filled, value = self.line(PREDICTIVE, average, {}, predictive_of(result, self.numbers), k)
        yield arranged([[name, filled, value]])

    @cached_property
    def figures(self) -> Figures:
        """Each component's weights, prior predictive and moments."""
        found: dict[sp.Basic, Number] = {}
        for k, part in self.parts.items():
            own = {
                WEIGHT: self.weight(part, "prior"),
                UPDATED_WEIGHT: self.weight(part, "posterior"),
                PREDICTIVE: predictive_of(part, self.numbers),
                COMPONENT_MEAN: located(part, "mean", self.numbers),
                COMPONENT_VARIANCE: self.numbers.num(part["variance"]),
            }
            found |= {indexed(symbol, k): figure for symbol, figure in own.items()}
        return found

    def summed(self, formula: sp.Expr) -> sp.Expr:
        """With each total over the components written out."""
        symbols = WEIGHT, UPDATED_WEIGHT, PREDICTIVE, COMPONENT_MEAN, COMPONENT_VARIANCE

        def terms(term: sp.Expr) -> sp.Expr:
            own = (term.xreplace({symbol: indexed(symbol, k) for symbol in symbols}) for k in self.parts)
            return listed(*own, between=" + ")

        return formula.replace(Total, terms)

    @property
    def is_written_out(self) -> bool:
        return 0 < len(self.parts) <= MOST_WRITTEN_OUT

    def posterior_weight(self, k: str) -> str:
        """A total of more than two terms is too wide for a denominator, and gets a line of its own."""
        formula, chains = mixture.POSTERIOR_WEIGHT, []
        total = predictive_of(self.result, self.numbers)
        if len(self.parts) > 2:
            formula = weight_given(WHOLE_PREDICTIVE)
            chains.append(self.line(WHOLE_PREDICTIVE, self.summed(mixture.MIXTURE_PREDICTIVE), self.figures, total))
        formula = self.summed(formula).xreplace({symbol: indexed(symbol, k) for symbol in (WEIGHT, PREDICTIVE)})
        result = posterior_weight(self.parts[k], self.numbers)
        figures = {**self.figures, WHOLE_PREDICTIVE: total}
        return arranged([*chains, self.line(indexed(UPDATED_WEIGHT, k), formula, figures, result)])

    def odds(self, k: str) -> str | None:
        part = self.parts[k]
        if not part["posterior_odds"] or part["log_bayes_factor"] is None:
            return None
        weight, factor = indexed(WEIGHT, k), indexed(FACTOR, k)
        formula = notated(r"#1 \times #2", weight / (1 - weight), factor)
        figures = {**self.figures, factor: from_log(part["log_bayes_factor"], self.numbers)}
        odds = ODDS.xreplace({UPDATED_WEIGHT: indexed(UPDATED_WEIGHT, k)})
        return arranged([self.line(odds, formula, figures, self.numbers.num(part["posterior_odds"]))])

    def moment(self, which: str) -> str | None:
        """The mixture's mean or variance."""
        if any(part[which] is None for part in (self.result["posterior"], *self.parts.values())):
            return None
        mean = located(self.result["posterior"], "mean", self.numbers)
        result = mean if which == "mean" else self.numbers.num(self.result["posterior"][which])
        if which == "mean":
            return arranged([self.line(MEAN, self.summed(updated(mixture.MIXTURE_MEAN)), self.figures, result)])
        formula = listed(*(self.summed(updated(own)) for own in (mixture.WITHIN, mixture.BETWEEN)), between=" + ")
        name, _, *sides = self.line(VARIANCE, formula, {**self.figures, MEAN: mean}, result)
        return arranged([[name, *sides]])

    def cdf(self, value: sp.Expr, upper: bool) -> tuple[list[sp.Expr], Figures] | None:
        """The terms of the posterior's distribution function or `upper` tail, if all are closed forms."""
        if len(self.closed) < len(self.arm.components):
            return None
        terms, figures = [], dict(self.figures)
        for component in self.closed:
            assert component.rule
            symbols = [
                indexed(symbol, component.label) if component.label else symbol
                for symbol in updated_parameters(component.rule)
            ]
            figures |= dict(zip(symbols, self.posterior_parameters(component), strict=True))
            family = component.rule.family
            own = at_parameters(family.sf if upper else family.cdf, family, symbols, value)
            terms.append(indexed(UPDATED_WEIGHT, component.label) * own if component.label else own)
        return terms, figures


def _subscript(number: str) -> str:
    return number if number.isdigit() else rf"\text{{{number}}}"
