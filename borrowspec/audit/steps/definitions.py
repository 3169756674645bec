"""The equations of a derivation that give a name its formula, such as a* = a + y or logit q = α + θ."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp

from borrowspec.audit.steps.scope import NameScope
from borrowspec.expressions.special import Expit, Logit
from borrowspec.graph.derivation.blocks import Statement
from borrowspec.graph.derivation.distributions import Follows
from borrowspec.graph.derivation.forms import Applied, Proportional


@dataclass(frozen=True, eq=False)
class Definition:
    """One equation, solved for the symbol or the named function on its left."""

    statement: Statement
    equation: sp.Basic
    formula: sp.Expr

    @property
    def is_up_to_a_constant(self) -> bool:
        return isinstance(self.equation, Proportional)

    def covers(self, scope: NameScope) -> bool:
        """Whether it is about the scope's component, and about no meta-analysis but the scope's."""
        subjects = [subject for subject in self.statement.subjects if subject.studies in (None, scope.subject.studies)]
        return any(subject.arm is scope.arm and subject.component in (None, scope.position) for subject in subjects)


def right_side(equation: sp.Basic) -> sp.Expr:
    """As a formula: that of "is distributed as" is the density."""
    return equation.density if isinstance(equation, Follows) else equation.rhs


def _solved(left: sp.Expr, right: sp.Expr) -> tuple[sp.Basic, sp.Expr] | None:
    """The one name on the left with its formula, if only a factor, a log or a logit stands in the way."""
    if left.is_Symbol:
        return left, right
    if isinstance(left, Applied):
        return (left.function, right) if left.arguments == left.function.variables else None
    if isinstance(left, Logit):
        return _solved(left.args[0], Expit(right))
    if isinstance(left, sp.log):
        return _solved(left.args[0], sp.exp(right, evaluate=False))
    factor, rest = left.as_coeff_Mul()
    return None if factor == 1 else _solved(rest, right / factor)


class Definitions:
    """Those of one derivation. The first equation for a name defines it, and any later one is a claim about it."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self._by_name: dict[sp.Basic, list[Definition]] = {}
        for statement in statements:
            for equation in statement.equations:
                if solved := _solved(equation.lhs, right_side(equation)):
                    name, formula = solved
                    self._by_name.setdefault(name, []).append(Definition(statement, equation, formula))

    def of(self, name: sp.Basic, scope: NameScope) -> Definition | None:
        return next((definition for definition in self._by_name.get(name, ()) if definition.covers(scope)), None)

    def made_by(self, statement: Statement, equation: sp.Basic, scope: NameScope) -> Definition | None:
        """The definition that this equation is, if nothing else gives its left side a value."""
        solved = _solved(equation.lhs, right_side(equation))
        if solved is None or scope.referent(solved[0]) is not None:
            return None
        definition = self.of(solved[0], scope)
        is_this = definition and definition.statement is statement and definition.equation is equation
        return definition if is_this else None
