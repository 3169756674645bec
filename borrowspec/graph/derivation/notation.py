"""The notation of one spec, which is the same in its main model and in every alternative."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from borrowspec.distributions import families as distributions
from borrowspec.expressions.scales import UPPER
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, Formal, N, X, named, real
from borrowspec.graph.derivation.forms import Notated
from borrowspec.graph.derivation.layout import LINE, width
from borrowspec.graph.derivation.names import LETTER, distinct_latex, free_letters
from borrowspec.graph.derivation.printer import Printer, Substitutes
from borrowspec.graph.nodes import Linked, Member, Node, Point, Truncated
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.spec.plan import Analysis

_BUILT_IN = {
    **{symbol: f"{symbol.name}_{{k}}" for symbol in (*distributions.NORMAL.parameters, *distributions.BETA.parameters)},
    **{ESTIMATE: "y", EVENTS: "y", SE: "s", N: "n", EXPOSURE: "t", UPPER: "u"},
    **{
        cells[symbol]: rf"{letter}_{{\mathrm{{{arm[0].upper()}}}}}"
        for arm, cells in CELLS.items()
        for symbol, letter in ((EVENTS, "y"), (N, "n"))
    },
}
_ORDER = ["w", "z", "M", r"\alpha", "P", "m", "a", "b", "v", "d", None, "n", "y", "s", "t", "p", "L", "f"]
"""Of the letters in a sum or a product. None stands for the user's names."""
_WIDEST = 15.0
"""In ems. A wider part of a weight or of a prior's argument gets a name of its own."""


def expressions_of(distribution: Node) -> Iterator[sp.Expr]:
    match distribution:
        case Point():
            yield distribution.value
        case Member():
            yield from distribution.parameters
        case Linked():
            yield from (*expressions_of(distribution.historical), distribution.variance)
        case Truncated():
            yield from expressions_of(distribution.whole)


class Notation:
    def __init__(self, analyses: Sequence[Analysis], derived: Sequence[ReducedArm]) -> None:
        """`derived` are the arms of all the analyses."""
        main = analyses[0]
        own = (s for a in analyses for arm in a.arms for s in (*arm.hyperparameters, *arm.moments))
        symbols = [*(symbol for analysis in analyses for symbol in analysis.constants), *own]
        self.names = distinct_latex([main.parameter.name, *main.derived, *(symbol.name for symbol in symbols)])
        self.paired = len(main.arms) == 2
        self.parameter = named(main.parameter.name) if self.paired else X
        """What is decided on. With two arms, X is either arm's own parameter."""
        self.letters = free_letters(self.names.values())
        if not self.paired:
            self.letters[r"\theta"] = self.names[main.parameter.name]
        self.abbreviations: dict[sp.Basic, sp.Symbol] = {}
        """Each after those that it uses."""
        for component in (component for arm in derived for component in arm.components):
            for expression in (
                component.weight,
                *expressions_of(component.declared),
                *expressions_of(component.distribution),
            ):
                self._abbreviate(expression)

    def _abbreviate(self, expression: sp.Expr, limit: float = _WIDEST) -> None:
        if expression.is_Atom or width(self.printer()._print(expression)) <= limit:
            return
        for part in sorted(expression.args, key=sp.default_sort_key):
            # A sum can be broken between its terms, so each may take most of a line.
            self._abbreviate(part, 0.7 * LINE if expression.is_Add else _WIDEST)
        if width(self.printer()._print(expression)) > limit:
            self.abbreviations[expression] = real(f"c_{{{len(self.abbreviations) + 1}}}")

    def spell(self, symbol: sp.Basic | str, index: str) -> str:
        """`index` is what stands for the component: k or j, a number, or nothing if there is only one."""
        if not isinstance(symbol, str | Formal) and symbol not in _BUILT_IN:
            return self.names.get(symbol.name) or distinct_latex([symbol.name])[symbol.name]
        template = symbol if isinstance(symbol, str) else _BUILT_IN.get(symbol, symbol.name)
        if not index:
            template = re.sub(r"_\{k\}|, k\b", "", template)
        letters = self.letters | {"k": self.letters.get(index, index)}

        def letter(match: re.Match[str]) -> str:
            chosen, following = letters.get(match[0], match[0]), template[match.end() : match.end() + 1]
            if "_" in chosen and following == "_":
                return f"{{{chosen}}}"
            return chosen + " " * (chosen != match[0] and following.isalpha())

        return LETTER.sub(letter, template)

    def _rank(self, symbol: sp.Basic) -> Any:
        name = symbol.template if isinstance(symbol, Notated) else _BUILT_IN.get(symbol, symbol.name)
        if name in self.names and not isinstance(symbol, Formal | Notated) and symbol not in _BUILT_IN:
            return _ORDER.index(None), list(self.names).index(name), ""
        letter = match[0] if (match := LETTER.match(name)) else ""
        order = _ORDER.index(letter) if letter in _ORDER else len(_ORDER)
        return order, len(name), name.replace("{T}", "{A}")

    def printer(self, index: str = "k", substitutes: Substitutes | None = None, strokes: str = "") -> Printer:
        return Printer(self.spell, self._rank, index, {**self.abbreviations, **(substitutes or {})}, strokes)

    def latex(self, expression: sp.Basic, index: str = "k", substitutes: Substitutes | None = None) -> str:
        """For a line of text, where a built-up fraction would be too small to read."""
        return self.printer(index, substitutes, "all")._print(expression)
