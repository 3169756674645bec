"""SymPy nodes for what a derivation says beside its formulas: named functions, and relations other than equality."""

import sympy as sp
from sympy.core.symbol import Str


class Notated(sp.Expr):
    """Built-in notation such as p(#1 | y), with expressions in its numbered slots. It is printed, never evaluated."""

    is_commutative = True

    @property
    def template(self) -> str:
        return str(self.args[0].name)

    def _latex(self, printer: object) -> str:
        return self.filled([printer._print(part) for part in self.args[1:]], self.template)  # type: ignore[attr-defined]

    def _sympystr(self, printer: object) -> str:
        return self.filled([str(part) for part in self.args[1:]], self.template)

    @staticmethod
    def filled(parts: list[str], template: str) -> str:
        for slot, part in reversed(list(enumerate(parts, 1))):
            template = template.replace(f"#{slot}", part)
        return template


def notated(template: str, *parts: sp.Basic) -> Notated:
    return Notated(Str(template), *parts)


def listed(*parts: sp.Basic, between: str = ", ") -> Notated:
    return notated(between.join(f"#{slot}" for slot in range(1, len(parts) + 1)), *parts)


def applied(name: str, *parts: sp.Basic) -> Notated:
    """The name alone, if there are no arguments."""
    return notated(rf"{name}\left(#1\right)", listed(*parts)) if parts else notated(name)


def given(subject: sp.Basic, *conditions: sp.Basic) -> sp.Basic:
    return notated(r"#1 \mid #2", subject, listed(*conditions)) if conditions else subject


def probability(event: sp.Basic, *conditions: sp.Basic) -> Notated:
    return applied(r"\Pr", given(event, *conditions))


class Relation(sp.Basic):
    sign = "="

    @property
    def lhs(self) -> sp.Basic:
        return self.args[0]

    @property
    def rhs(self) -> sp.Basic:
        return self.args[1]

    def _latex(self, printer: object) -> str:
        return f" {self.sign} ".join(map(printer._print, self.args))  # type: ignore[attr-defined]


class Follows(Relation):
    sign = r"\sim"


class Proportional(Relation):
    sign = r"\propto"


def equal(lhs: sp.Basic, rhs: sp.Basic) -> sp.Eq:
    return sp.Eq(lhs, rhs, evaluate=False)
