"""What an expression must come to when it is printed and read back: its value with the same stand-ins."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from borrowspec.audit.typesetting.reading import UnclearLatex, name_in, read
from borrowspec.audit.typesetting.stand_ins import PRECISE, StandIns, Value
from borrowspec.expressions import rounding, special
from borrowspec.expressions.fitted import Fitted
from borrowspec.expressions.symbols import X, real
from borrowspec.graph import arrangements, nodes
from borrowspec.graph.derivation import Notation, forms
from borrowspec.graph.derivation.distributions import DensityAt, Follows, NamedDistribution
from borrowspec.graph.derivation.numbers import number_latex
from borrowspec.spec.tree import UNBOUNDED

_FUNCTIONS = {
    sp.exp: r"\exp",
    sp.log: r"\log",
    sp.Abs: r"\left|",
    sp.Min: r"\min",
    sp.Max: r"\max",
    special.Gamma: r"\Gamma",
    special.LogGamma: r"\log\Gamma",
    special.Beta: r"\mathrm{B}",
    special.LogBeta: r"\log\mathrm{B}",
    special.Choose: r"\binom",
    special.Factorial: "!",
    special.Logit: r"\mathrm{logit}",
    special.Expit: r"\mathrm{expit}",
    special.NormalCdf: r"\Phi",
    special.NormalQuantile: r"\Phi^{-1}",
    special.WeibullCdf: r"\mathrm{W}",
    special.BetaLess: r"\mathrm{BetaLess}",
    special.GammaLess: r"\mathrm{GammaLess}",
    rounding.Floor: r"\left\lfloor",
    rounding.Ceil: r"\left\lceil",
    rounding.Round: r"\mathrm{round}",
}
"""How a reader knows each function. Any other special function is written as its definition."""
_CONSTANTS = {sp.pi: r"\pi", sp.E: r"\mathrm{e}", sp.oo: r"\infty"}
_SIGNS = {
    sp.Eq: "=",
    sp.Ge: r"\ge",
    sp.Le: r"\le",
    Follows: r"\sim",
    forms.Proportional: r"\propto",
    forms.Within: r"\in",
}
_ROUNDING = 1e-5
"""How far a printed number may be from the exact one, as a share of it."""


def _name_and_arguments(node: nodes.Node) -> tuple[str, Iterable[sp.Basic]]:
    """Of a distribution, before any truncation."""
    match node:
        case nodes.Point():
            return "Point", [node.value]
        case nodes.Member():
            return (node.family.notation, node.parameters) if node.family.normalised else ("Formula", [])
        case nodes.Observed():
            values = {**node.data, X: node.parameter}
            return node.likelihood.notation, [argument.xreplace(values) for argument in node.likelihood.arguments]
        case arrangements.Linked():
            return "Linked", [NamedDistribution(node.historical), node.variance]
        case arrangements.MetaAnalytic():
            return "MAP", []
    return _name_and_arguments(node.children[0])


@dataclass(frozen=True)
class Intended:
    """Gives the values that a reader must find."""

    stand_ins: StandIns
    notation: Notation
    index: str
    """What stands for component k."""
    substituted: Mapping[sp.Basic, Value] = field(default_factory=dict)

    def spelt(self, symbol: sp.Symbol) -> str:
        return name_in(self.notation.spell(symbol, self.index))

    def phrases(self, formula: sp.Basic) -> list[Value]:
        """Its value; or for a relation, those of its sides and its sign."""
        name = self.stand_ins.name
        match formula:
            case Follows():
                return [*self._distributed(formula), name(_SIGNS[Follows]), self.value(formula.rhs)]
            case forms.Between():
                return self.phrases(formula.args[0]) + self.phrases(formula.args[1])[1:]
            case forms.IsUsed():
                return [self.value(formula.args[0]), name(r"\text{ is used}")]
            case forms.AmongComponents() if len(formula.args) == 1:
                return [self.value(forms.K), name("="), self.value(formula.args[0])]
            case forms.AmongComponents():
                return [self.value(forms.K), name(r"\in"), self.stand_ins.call(r"\left\{", self._listed(formula.args))]
        if type(formula) in _SIGNS:
            return [self.value(formula.lhs), name(_SIGNS[type(formula)]), self.value(formula.rhs)]
        return [self.value(formula)]

    def _listed(self, formulas: Iterable[sp.Basic], then: Iterable[sp.Basic] = (), mark: str = r"\mid") -> list[Value]:
        """Formulas with commas between them, and any further ones behind a mark."""
        values: list[Value] = []
        for formula in formulas:
            values += [self.stand_ins.name(","), *self.phrases(formula)]
        further = self._listed(then) if then else []
        return [*values[1:], self.stand_ins.name(mark), *further] if further else values[1:]

    def _distributed(self, statement: Follows) -> list[Value]:
        """What stands before "is distributed as". A distribution on a working scale is that of the coordinate."""
        node, (variable,) = statement.rhs.node, statement.lhs.arguments
        if isinstance(node, nodes.Transform):
            variable = node.scale.coordinate.xreplace({X: variable})
        return self._listed([variable], statement.lhs.args[2])

    def value(self, formula: sp.Basic) -> Value:
        if formula in self.substituted:
            return self.substituted[formula]
        if formula.is_Symbol:
            return self.stand_ins.name(self.spelt(formula))
        if formula in _CONSTANTS:
            return self.stand_ins.name(_CONSTANTS[formula])
        for kind, rule in _RULES:
            if isinstance(formula, kind):
                return rule(self, formula)
        return self._function(formula)

    def _number(self, number: sp.Number) -> Value:
        """As it is printed, if that is a fair rounding."""
        if number == -sp.oo:
            return -self.value(sp.oo)
        exact = PRECISE.mpf(str(number.evalf(PRECISE.dps)))
        (printed,) = read(number_latex(number), self.stand_ins)
        return printed if abs(printed - exact) <= _ROUNDING * abs(exact) else exact

    def _sum(self, formula: sp.Expr) -> Value:
        return PRECISE.fsum(map(self.value, formula.args))

    def _product(self, formula: sp.Expr) -> Value:
        if formula.is_Mul and formula.is_number and formula.has(special.NormalQuantile):
            # A spread that was given as an interval is printed as one number.
            return self._number(formula.evalf())
        return PRECISE.fprod(map(self.value, formula.args))

    def _power(self, power: sp.Pow) -> Value:
        """A total in a denominator runs over j."""
        is_below = power.exp.is_negative and power.base.has(special.Total)
        base = replace(self, index="j") if is_below else self
        return self.stand_ins.power(base.value(power.base), self.value(power.exp))

    def _function(self, call: sp.Expr) -> Value:
        name, arguments = _FUNCTIONS.get(type(call)), call.args
        if name is None:
            if not isinstance(call, special.Special):
                raise UnclearLatex
            return self.value(call.definition())
        if isinstance(call, sp.Min | sp.Max):
            arguments = sorted(arguments, key=sp.default_sort_key)
        has_commas = not isinstance(call, special.Choose)
        return self.stand_ins.call(name, self._listed(arguments) if has_commas else map(self.value, arguments))

    def _fitted(self, call: Fitted) -> Value:
        name, constants = call.notation
        return (
            self.stand_ins.call(self.spelt(name), self._listed(constants)) if constants else self._number(call.evalf())
        )

    def _beta_cdf(self, call: special.BetaCdf) -> Value:
        """Its argument is a logit, and the reader is shown the probability."""
        *shapes, logit = call.args
        chance = special.Expit(logit)
        if isinstance(logit, special.Logit):
            chance = logit.args[0]
        elif isinstance(-logit, special.Logit):
            chance = 1 - (-logit).args[0]
        return self.stand_ins.call(r"\mathrm{I}", [self.value(chance), *self._listed(shapes)])

    def _gamma_cdf(self, call: special.GammaCdf) -> Value:
        shape, log = call.args
        return self.stand_ins.call(r"\mathrm{G}", self._listed([shape, sp.exp(log)]))

    def _with_values(self, formula: sp.Subs) -> Value:
        values = dict(zip(formula.variables, map(self.value, formula.point), strict=True))
        return replace(self, substituted={**self.substituted, **values}).value(formula.expr)

    def _of_component(self, formula: forms.OfComponent) -> Value:
        return replace(self, index=formula.label).value(formula.args[0])

    def _integral(self, integral: sp.Integral) -> Value:
        value = self.value(integral.function)
        for variable, *limits in integral.limits:
            shown = [] if tuple(limits) == UNBOUNDED else limits
            value = self.stand_ins.call(r"\int", [*map(self.value, shown), value, self.value(variable)])
        return value

    def _total(self, total: special.Total) -> Value:
        return self.stand_ins.call(r"\sum", [self.value(forms.K), self.value(total.args[0])])

    def _over(self, formula: forms.Over) -> Value:
        operator = r"\sum" if isinstance(formula, forms.SumOver) else r"\prod"
        return self.stand_ins.call(operator, [*self.phrases(formula.args[0]), self.value(formula.term)])

    def _over_region(self, integral: forms.IntegralOver) -> Value:
        return self.stand_ins.call(r"\int", map(self.value, (integral.args[0].rhs, integral.term, integral.variable)))

    def _applied(self, call: forms.Applied) -> Value:
        return self.stand_ins.call(self.spelt(real(call.function.latex)), self._listed(call.arguments, call.args[2]))

    def _chance(self, chance: forms.Chance) -> Value:
        return self.stand_ins.call(r"\Pr", self._listed(*chance.args))

    def _density_at(self, density: DensityAt) -> Value:
        name, arguments = _name_and_arguments(density.node)
        return self.stand_ins.call(rf"\mathrm{{{name}}}", self._listed([density.args[1]], arguments, ";"))

    def _distribution(self, distribution: NamedDistribution) -> Value:
        node = distribution.node
        if isinstance(node, nodes.Mixture):
            return PRECISE.fsum(
                self.value(one.weight) * self.value(NamedDistribution(one.distribution)) for one in node.parts
            )
        name, arguments = _name_and_arguments(node)
        value = self.stand_ins.call(rf"\mathrm{{{name}}}", self._listed(arguments))
        if isinstance(node, nodes.Member | nodes.Truncated) and node.cut != UNBOUNDED and name != "Formula":
            return self.stand_ins.call("on", [value, *self._listed(node.cut)])
        return value


_RULES: tuple[tuple[Value, Callable[[Intended, Value], Value]], ...] = (
    (sp.Number, Intended._number),
    (sp.Add | forms.OrderedSum, Intended._sum),
    (sp.Mul | forms.OrderedProduct, Intended._product),
    (sp.Pow, Intended._power),
    (sp.Subs, Intended._with_values),
    (sp.Integral, Intended._integral),
    (special.Total, Intended._total),
    (Fitted, Intended._fitted),
    (special.BetaCdf, Intended._beta_cdf),
    (special.GammaCdf, Intended._gamma_cdf),
    (forms.OfComponent, Intended._of_component),
    (forms.IntegralOver, Intended._over_region),
    (forms.Over, Intended._over),
    (forms.Applied, Intended._applied),
    (forms.Chance, Intended._chance),
    (DensityAt, Intended._density_at),
    (NamedDistribution, Intended._distribution),
)
"""For each kind of formula that is not simply a function of its arguments."""
