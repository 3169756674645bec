"""Distributions by name. Each holds the node of the graph that it prints."""

from typing import Any

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON
from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import Linked, MetaAnalytic
from borrowspec.graph.derivation.forms import Applied, PrintedForm, Relation, conditioned, listed
from borrowspec.graph.derivation.layout import as_factor, bracketed
from borrowspec.graph.derivation.numbers import short_root
from borrowspec.graph.nodes import Member, Mixture, Node, Observed, Point, Transform, Truncated
from borrowspec.spec.tree import UNBOUNDED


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
            text += bracketed(listed(printer, arguments))
        # A formula's bounds are stated with the formula.
        if isinstance(node, Member | Truncated) and node.cut != UNBOUNDED and name != "Formula":
            text += r" \text{ on } " + bracketed(listed(printer, node.cut))
        return text


class DensityAt(PrintedForm):
    """The density of a distribution at a value, as in N(x; m, v). Arguments: a `NamedDistribution`, and the value."""

    is_only_shape = True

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
            inside += "; " + listed(printer, arguments)
        return rf"\mathrm{{{name}}}" + bracketed(inside)


def density_at(node: Node, value: sp.Expr) -> DensityAt:
    return DensityAt(NamedDistribution(node), value)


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
        return conditioned(printer, [variable], self.lhs.args[2])


def follows(density: Applied, node: Node, squares: bool = False) -> Follows:
    return Follows(density, NamedDistribution(node, squares))
