"""The SymPy classes that a derivation needs beside SymPy's own. Each knows its LaTeX, and has a meaning to evaluate.

Only a name, such as `p_{k}`, is ever given as LaTeX. Everything that is calculated is an expression.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import sympy as sp

from borrowspec.expressions.symbols import real
from borrowspec.graph.derivation.layout import as_factor, bracketed

K = real("k")
"""The number of a component."""


def listed(printer: Any, parts: Iterable[sp.Basic]) -> str:
    """Such as "a, b"."""
    return ", ".join(printer._print(part) for part in parts)


def conditioned(printer: Any, subjects: Iterable[sp.Basic], conditions: sp.Tuple) -> str:
    """Such as "a, b | c"."""
    if not conditions:
        return listed(printer, subjects)
    return rf"{listed(printer, subjects)} \mid {listed(printer, conditions)}"


class Meaning(Enum):
    """What a named function stands for. "Component" is the one that its equation is about."""

    LOCAL = auto()
    """Whatever the equation's subject says, or else what another equation defines."""
    LIKELIHOOD = auto()
    PRIOR = auto()
    POSTERIOR = auto()
    CDF = auto()
    """Of the component's posterior."""
    WHOLE_PRIOR = auto()
    WHOLE_POSTERIOR = auto()
    WHOLE_CDF = auto()
    CONDITIONAL_PRIOR = auto()
    CONDITIONAL_POSTERIOR = auto()
    CONDITIONAL_PREDICTIVE = auto()
    """These three are the component's, given the hyperparameters that shape it."""
    MARGINAL_HYPERPRIOR = auto()
    MARGINAL_WEIGHT = auto()
    MARGINAL_PREDICTIVE = auto()
    """These three are functions of one hyperparameter, with any others averaged out."""
    HYPERPOSTERIOR = auto()
    REPLICATE = auto()
    """The posterior predictive density of a repeated trial's data."""
    TREATMENT_CDF = auto()
    CONTROL_POSTERIOR = auto()
    JOINT_PREDICTIVE = auto()
    """Of the data of every arm that has some nuisance parameters, with those integrated out."""
    HAZARD_PRIOR = auto()
    HAZARD_POSTERIOR = auto()
    """These two are of the baseline in interval r."""
    GIVEN_COEFFICIENTS = auto()
    """The likelihood of proportional hazards without the baseline, given the covariates' coefficients."""


class FunctionName(sp.Atom):
    """A function such as p_k(θ | y). Calling it gives its value at some arguments, by default at its own variables."""

    latex: str
    variables: tuple[sp.Symbol, ...]
    given: tuple[sp.Symbol, ...]
    meaning: Meaning

    def __new__(
        cls,
        latex: str,
        variables: Iterable[sp.Symbol],
        given: Iterable[sp.Symbol] = (),
        meaning: Meaning = Meaning.LOCAL,
    ) -> "FunctionName":
        self: FunctionName = super().__new__(cls)
        self.latex, self.variables, self.given, self.meaning = latex, tuple(variables), tuple(given), meaning
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.latex, self.variables, self.given, self.meaning

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.latex, sp.Tuple(*self.variables), sp.Tuple(*self.given), self.meaning.name

    def _sympystr(self, printer: Any) -> str:
        return self.latex

    @property
    def is_density(self) -> bool:
        """Whether it is one in its variables. Each of those is written with a p."""
        return self.latex.startswith("p")

    def __call__(self, *arguments: sp.Expr) -> "Applied":
        return Applied(self, sp.Tuple(*(arguments or self.variables)), sp.Tuple(*self.given))


class PrintedForm(sp.Expr):
    """An expression that prints itself."""

    is_commutative = True
    is_only_shape = False
    """Whether `doit` turns it into an expression of SymPy's own that has the same value."""

    def _latex(self, printer: Any) -> str:
        raise NotImplementedError


class Applied(PrintedForm):
    """A named function at some arguments."""

    @property
    def function(self) -> FunctionName:
        function: FunctionName = self.args[0]
        return function

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1])

    def inside(self, printer: Any) -> str:
        """What stands between its brackets."""
        return conditioned(printer, self.arguments, self.args[2])

    def _latex(self, printer: Any) -> str:
        return str(printer._print(real(self.function.latex))) + bracketed(self.inside(printer))


def applied(latex: str, *variables: sp.Symbol) -> Applied:
    """A function that has only a local meaning, at its own variables."""
    return FunctionName(latex, variables)()


class OfComponent(PrintedForm):
    """A formula of component k, for the component with a given number. Arguments: the formula, and that number."""

    @property
    def label(self) -> str:
        return str(self.args[1].name)

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self.args[0])).replace("{k}", f"{{{self.label}}}")


def indexed(formula: sp.Expr, label: str) -> sp.Expr:
    """The formula for the component with this label. The only component of a prior has none."""
    return OfComponent(formula, sp.core.symbol.Str(label)) if label else formula


class OrderedSum(PrintedForm):
    """A sum whose terms are printed in the order in which they are given."""

    is_only_shape = True

    def doit(self, **hints: Any) -> sp.Expr:
        return sp.Add(*(term.doit(**hints) for term in self.args))

    def _latex(self, printer: Any) -> str:
        text = str(printer._print(self.args[0]))
        for term in self.args[1:]:
            if term.is_Mul and term.as_coeff_Mul()[0].is_negative:
                text += " - " + as_factor(printer._print(-term))
                continue
            latex = printer._print(term)
            text += " + " + (bracketed(latex) if latex.startswith("-") else latex)
        return text


def ordered_sum(*terms: sp.Expr) -> sp.Expr:
    return OrderedSum(*terms) if len(terms) > 1 else terms[0]


class OrderedProduct(PrintedForm):
    """A product whose factors are printed in the order in which they are given, and are not merged."""

    is_only_shape = True

    def doit(self, **hints: Any) -> sp.Expr:
        return sp.Mul(*(factor.doit(**hints) for factor in self.args))

    def _before(self, factor: str) -> str:
        """What separates a factor from the one before."""
        return " " if factor.startswith((r"\left", r"\int", r"\sum", r"\prod")) else r" \, "

    def _latex(self, printer: Any) -> str:
        first, *rest = (as_factor(printer._print(factor)) for factor in self.args)
        return first + "".join(self._before(factor) + factor for factor in rest)


class SignedProduct(OrderedProduct):
    """The same, with a multiplication sign between the factors."""

    def _before(self, factor: str) -> str:
        return r" \times "


class Over(PrintedForm):
    """A sum or a product of a term. Arguments: what it runs over, and the term.

    It runs over an index (the studies, the patients or the covariates), or over the values of a discrete variable.
    For those values that reach a bound, the first argument is `variable >= bound`; for a region's, it is a `Within`.
    """

    operator = ""

    @property
    def variable(self) -> sp.Symbol:
        return self.args[0] if self.args[0].is_Symbol else self.args[0].lhs

    @property
    def lower(self) -> sp.Expr:
        return -sp.oo if self.args[0].is_Symbol else self.args[0].rhs

    @property
    def term(self) -> sp.Expr:
        return self.args[1]

    def _latex(self, printer: Any) -> str:
        return f"{self.operator}_{{{printer._print(self.args[0])}}} {as_factor(printer._print(self.term))}"


class SumOver(Over):
    operator = r"\sum"


class ProductOver(Over):
    operator = r"\prod"


class IntegralOver(Over):
    """An integral over a named region."""

    def _latex(self, printer: Any) -> str:
        region, term, variable = map(printer._print, (self.args[0].rhs, self.term, self.variable))
        return rf"\int_{{{region}}} {as_factor(term)} \, \mathrm{{d}}{variable}"


class Chance(PrintedForm):
    """Pr(events | conditions): the probability that all the events happen. Arguments: a tuple of each."""

    @property
    def events(self) -> tuple[sp.Basic, ...]:
        return tuple(self.args[0])

    def _latex(self, printer: Any) -> str:
        return r"\Pr" + bracketed(conditioned(printer, *self.args))


def probability(event: sp.Basic, *conditions: sp.Basic) -> Chance:
    return Chance(sp.Tuple(event), sp.Tuple(*conditions))


class Between(sp.Basic):
    """The event that two inequalities hold, of which the second starts where the first ends: a < x <= b."""

    def _latex(self, printer: Any) -> str:
        first, second = self.args
        return str(printer._print(first) + printer._print(second).removeprefix(printer._print(first.rhs)))


class AmongComponents(sp.Basic):
    """The event that one of the components with these numbers holds."""

    def _latex(self, printer: Any) -> str:
        if len(self.args) == 1:
            return f"{printer._print(K)} = {printer._print(self.args[0])}"
        return rf"{printer._print(K)} \in \left\{{{listed(printer, self.args)}\right\}}"


class IsUsed(AmongComponents):
    """The same event for all the components that use a hyperparameter, which is its one argument."""

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.args[0])} \text{{ is used}}"


class Relation(sp.Basic):
    """Two sides, like those of SymPy's `Eq`, with another sign between them."""

    sign = "="

    @property
    def lhs(self) -> sp.Basic:
        return self.args[0]

    @property
    def rhs(self) -> sp.Basic:
        return self.args[1]

    def left_latex(self, printer: Any) -> str:
        return str(printer._print(self.lhs))

    def _latex(self, printer: Any) -> str:
        return f"{self.left_latex(printer)} {self.sign} {printer._print(self.rhs)}"


class Proportional(Relation):
    sign = r"\propto"


class Within(Relation):
    """A variable lies in a named region."""

    sign = r"\in"


def equal(lhs: sp.Basic, rhs: sp.Basic) -> sp.Eq:
    return sp.Eq(lhs, rhs, evaluate=False)


def at_least(variable: sp.Expr, bound: sp.Expr) -> sp.Ge:
    return sp.Ge(variable, bound, evaluate=False)


def at_most(variable: sp.Expr, bound: sp.Expr) -> sp.Le:
    return sp.Le(variable, bound, evaluate=False)


def plain(formula: sp.Expr) -> sp.Expr:
    """The same formula without the classes that only keep the shape in which it is printed."""

    def is_only_shape(part: sp.Basic) -> bool:
        return isinstance(part, sp.Subs) or (isinstance(part, PrintedForm) and part.is_only_shape)

    return formula.replace(is_only_shape, lambda part: part.doit())
