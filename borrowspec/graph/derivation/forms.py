"""The SymPy classes that a derivation needs beside SymPy's own. Each knows its LaTeX, and has a meaning to evaluate.

Only a name, such as `p_{k}`, is ever given as LaTeX. Everything that is calculated is an expression.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON
from borrowspec.expressions.symbols import X, real
from borrowspec.graph.derivation.layout import as_factor, bracketed
from borrowspec.graph.derivation.numbers import short_root
from borrowspec.graph.nodes import Linked, Member, MetaAnalytic, Mixture, Node, Observed, Point, Transform, Truncated
from borrowspec.spec.tree import UNBOUNDED

K = real("k")
"""The number of a component."""


def _listed(printer: Any, parts: Iterable[sp.Basic]) -> str:
    return ", ".join(printer._print(part) for part in parts)


def _given(printer: Any, subjects: Iterable[sp.Basic], conditions: sp.Tuple) -> str:
    """Such as "a, b | c"."""
    if not conditions:
        return _listed(printer, subjects)
    return rf"{_listed(printer, subjects)} \mid {_listed(printer, conditions)}"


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


class Name(sp.Atom):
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
    ) -> "Name":
        self: Name = super().__new__(cls)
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


class Form(sp.Expr):
    """An expression that prints itself."""

    is_commutative = True

    def _latex(self, printer: Any) -> str:
        raise NotImplementedError


class Applied(Form):
    """A named function at some arguments."""

    @property
    def function(self) -> Name:
        function: Name = self.args[0]
        return function

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1])

    def inside(self, printer: Any) -> str:
        """What stands between its brackets."""
        return _given(printer, self.arguments, self.args[2])

    def _latex(self, printer: Any) -> str:
        return str(printer._print(real(self.function.latex))) + bracketed(self.inside(printer))


def applied(latex: str, *variables: sp.Symbol) -> Applied:
    """A function that has only a local meaning, at its own variables."""
    return Name(latex, variables)()


class OfComponent(Form):
    """A formula of component k, for the component with a given number. Arguments: the formula, and that number."""

    @property
    def label(self) -> str:
        return str(self.args[1].name)

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self.args[0])).replace("{k}", f"{{{self.label}}}")


def indexed(formula: sp.Expr, label: str) -> sp.Expr:
    """The formula for the component with this label. The only component of a prior has none."""
    return OfComponent(formula, sp.core.symbol.Str(label)) if label else formula


class OrderedSum(Form):
    """A sum whose terms are printed in the order in which they are given."""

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


class OrderedProduct(Form):
    """A product whose factors are printed in the order in which they are given, and are not merged."""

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


class Over(Form):
    """A sum or a product of a term. Arguments: what it runs over, and the term.

    It runs over an index (the studies, the patients or the covariates), or over the values of a discrete variable.
    For those values that reach a bound, the first argument is `variable >= bound`.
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


def _as_square(variance: sp.Expr) -> sp.Expr:
    """As the square of its root, if that is a short decimal, so that it cannot be taken for a standard deviation."""
    root = short_root(variance)
    return variance if root in (None, 1) else sp.Pow(root, 2, evaluate=False)


class NamedDistribution(sp.Atom):
    """A node of the graph under its usual name, such as N(10, 1). With `squares`, a variance of 4 is written 2²."""

    node: Node
    squares: bool

    def __new__(cls, node: Node, squares: bool = False) -> "NamedDistribution":
        self: NamedDistribution = super().__new__(cls)
        self.node, self.squares = node, squares
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.node, self.squares

    def _hashable_content(self) -> tuple[Any, ...]:
        return id(self.node), self.squares

    def _sympystr(self, printer: Any) -> str:
        return str(sp.latex(self))

    def _part(self, node: Node) -> "NamedDistribution":
        return NamedDistribution(node, self.squares)

    @property
    def name_and_arguments(self) -> tuple[str, tuple[sp.Basic, ...]]:
        """Before any truncation."""
        match node := self.node:
            case Point():
                return "Point", (node.value,)
            case Observed():
                return node.likelihood.notation, node.arguments
            case Linked():
                return "Linked", (self._part(node.historical), node.variance)
            case MetaAnalytic():
                return "MAP", ()
            case Transform() | Truncated():
                return self._part(node.children[0]).name_and_arguments
        assert isinstance(node, Member)
        if not node.family.normalised:
            return "Formula", ()
        if self.squares and node.family in NORMAL_ON.values():
            return node.family.notation, (node.parameters[0], _as_square(node.parameters[1]))
        return node.family.notation, node.parameters

    def _weighted(self, weight: sp.Expr, node: Node, printer: Any) -> str:
        name = str(printer._print(self._part(node)))
        return name if weight == 1 else rf"{as_factor(printer._print(weight))} \, {name}"

    def _latex(self, printer: Any) -> str:
        node = self.node
        if isinstance(node, Mixture):
            return " + ".join(self._weighted(part.weight, part.distribution, printer) for part in node.parts)
        name, arguments = self.name_and_arguments
        text = rf"\mathrm{{{name}}}"
        if arguments:
            text += bracketed(_listed(printer, arguments))
        # A formula's bounds are stated with the formula.
        if isinstance(node, Member | Truncated) and node.cut != UNBOUNDED and name != "Formula":
            text += r" \text{ on } " + bracketed(_listed(printer, node.cut))
        return text


class DensityAt(Form):
    """The density of a distribution at a value, as in N(x; m, v). Arguments: a `NamedDistribution`, and the value."""

    @property
    def node(self) -> Node:
        node: Node = self.args[0].node
        return node

    def doit(self, **hints: Any) -> sp.Expr:
        return self.node.definition(self.args[1])

    def _latex(self, printer: Any) -> str:
        name, arguments = self.args[0].name_and_arguments
        inside = printer._print(self.args[1])
        if arguments:
            inside += "; " + _listed(printer, arguments)
        return rf"\mathrm{{{name}}}" + bracketed(inside)


def density_at(node: Node, value: sp.Expr) -> DensityAt:
    return DensityAt(NamedDistribution(node), value)


class Chance(Form):
    """Pr(events | conditions): the probability that all the events happen. Arguments: a tuple of each."""

    @property
    def events(self) -> tuple[sp.Basic, ...]:
        return tuple(self.args[0])

    def _latex(self, printer: Any) -> str:
        return r"\Pr" + bracketed(_given(printer, *self.args))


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
        return rf"{printer._print(K)} \in \left\{{{_listed(printer, self.args)}\right\}}"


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


class Follows(Relation):
    """The density on the left is that of the `NamedDistribution` on the right. p(θ | y) is printed as "θ | y ~"."""

    sign = r"\sim"

    @property
    def density(self) -> sp.Expr:
        """The right side as a density. That of an outcome is a function of the parameter."""
        node = self.rhs.node
        return node.definition(X) if isinstance(node, Observed) else density_at(node, *self.lhs.arguments)

    def left_latex(self, printer: Any) -> str:
        node, (variable,) = self.rhs.node, self.lhs.arguments
        if isinstance(node, Transform):
            variable = node.scale.coordinate.xreplace({X: variable})
        return _given(printer, [variable], self.lhs.args[2])


def follows(density: Applied, node: Node, squares: bool = False) -> Follows:
    return Follows(density, NamedDistribution(node, squares))


def equal(lhs: sp.Basic, rhs: sp.Basic) -> sp.Eq:
    return sp.Eq(lhs, rhs, evaluate=False)


def at_least(variable: sp.Expr, bound: sp.Expr) -> sp.Ge:
    return sp.Ge(variable, bound, evaluate=False)


def at_most(variable: sp.Expr, bound: sp.Expr) -> sp.Le:
    return sp.Le(variable, bound, evaluate=False)


def plain(formula: sp.Expr) -> sp.Expr:
    """The same formula without the classes that only keep the shape in which it is printed."""
    only_shape = OrderedSum | OrderedProduct | DensityAt | sp.Subs
    return formula.replace(lambda part: isinstance(part, only_shape), lambda part: part.doit())
