"""The notation of one spec, which is the same in its main model and in every alternative."""

import re
from collections.abc import Sequence
from copy import copy
from itertools import chain

import sympy as sp

from borrowspec.distributions.families import BETA, NORMAL
from borrowspec.expressions.scales import UPPER
from borrowspec.expressions.symbols import LOOK_FRACTION, Formal, N, X, named, real
from borrowspec.graph.derivation.forms import Applied, Chance, OfComponent
from borrowspec.graph.derivation.layout import LINE, width
from borrowspec.graph.derivation.names import LETTER, distinct_latex, free_letters, latex_of_column
from borrowspec.graph.derivation.printer import FormulaPrinter, Rank, Substitutes
from borrowspec.graph.formulas import expressions_in, is_brief
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import groups_of
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.rows import column_name
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.spec.plan import Analysis

_USERS_NAMES = "the user's names"
_ORDER = ["w", "z", "M", r"\alpha", "P", "m", "a", "b", "v", "d", _USERS_NAMES, "n", "y", "s", "t", "p", "L", "f"]
"""Of the letters in a sum or a product."""
_WIDEST = 15.0
"""In ems. A wider part of a weight or of a prior's argument gets a name of its own."""
_WIDEST_TERM = 0.7 * LINE
"""A sum can be broken between its terms, so each of them may take most of a line."""


def size_letter(likelihood: Likelihood) -> str:
    """s for a standard error, n for a number of patients, and t for any other."""
    if not likelihood.has_count:
        return "s"
    return "n" if likelihood.size == N or likelihood.outcomes.is_bounded else "t"


def _built_in_symbols() -> dict[sp.Basic, str]:
    """The LaTeX of the data and of the conjugate families' parameters, before the user's names take any letter."""
    symbols = {symbol: f"{symbol.name}_{{k}}" for symbol in (*NORMAL.parameters, *BETA.parameters)}
    symbols |= {N: "n", UPPER: "u", SAMPLE_SD: r"\mathrm{sd}", LOOK_FRACTION: r"\text{look fraction}"}
    for declared in LIKELIHOODS.values():
        for group in groups_of(declared):
            subscript = rf"_{{\mathrm{{{group.name[0].upper()}}}}}" if group.name else ""
            symbols.setdefault(group.outcome, "y" + subscript)
            symbols.setdefault(group.size, size_letter(group.likelihood) + subscript)
            for setting in group.likelihood.settings:
                symbols.setdefault(setting.symbol, setting.latex)
    return symbols


def _names_in(analyses: Sequence[Analysis]) -> list[str]:
    """Every name that the spec defines, in the order in which they get their LaTeX."""
    main = analyses[0]
    names = [main.parameter.name, *main.derived]
    for analysis in analyses:
        names += [symbol.name for symbol in analysis.constants]
    for analysis in analyses:
        substudies = analysis.protocol.substudies.values() if analysis.protocol else ()
        for arm in (*analysis.arms, *analysis.arms[0].hazards, *(substudy.arms[0] for substudy in substudies)):
            names += [symbol.name for symbol in (*arm.nuisance, *arm.hyperparameters, *arm.moments)]
    return names


class Notation:
    """Gives each symbol its LaTeX and its place in a formula. The spec's names win over the built-in letters."""

    def __init__(self, analyses: Sequence[Analysis], arms: Sequence[ReducedArm]) -> None:
        """The first of the analyses is the main one, and `arms` are those of them all."""
        main = analyses[0]
        self.names = distinct_latex(_names_in(analyses))
        self.paired = len(main.arms) == 2
        self.parameter = named(main.parameter.name) if self.paired else X
        """What is decided on. With two arms, X is the parameter of either one."""
        self.letters = free_letters(self.names.values(), has_substudies=main.protocol is not None)
        if not self.paired:
            self.letters[X.name] = self.names[main.parameter.name]
        self._built_in = _built_in_symbols()
        self._in_group: frozenset[sp.Basic] = frozenset()
        """The symbols that are printed with the subscript of a group."""
        self.abbreviations: dict[sp.Basic, sp.Symbol] = {}
        """Each after those that it uses."""
        for arm in chain(arms, *(whole.hazards for whole in arms)):
            for expression in expressions_in(arm):
                self._abbreviate(expression, _WIDEST)

    def _abbreviate(self, expression: sp.Expr, limit: float) -> None:
        """Names the parts of an expression that are too wide, and then the whole if it still is."""
        if is_brief(expression) or width(self.printer().latex(expression)) <= limit:
            return
        for part in sorted(expression.args, key=sp.default_sort_key):
            self._abbreviate(part, _WIDEST_TERM if expression.is_Add else _WIDEST)
        if width(self.printer().latex(expression)) > limit:
            self.abbreviations[expression] = real(f"c_{{{len(self.abbreviations) + 1}}}")

    def of_variable(self, latex: str) -> "Notation":
        """The same, but that it prints this for X."""
        other = copy(self)
        other.letters = self.letters | {X.name: latex}
        other._in_group = frozenset()
        return other

    def of_group(self) -> "Notation":
        """The same, but that the parameter, the outcome and the size are those of group g."""
        other = copy(self)
        data = (symbol for symbol, latex in self._built_in.items() if latex in ("y", "n", "s", "t"))
        other._in_group = frozenset([X, real("y"), *data])
        return other

    def of_study(self, datum: sp.Symbol) -> sp.Symbol:
        """The symbol of an outcome or a size in historical study i."""
        letter = self._built_in[datum]
        return Formal(f"{letter}_{{i}}", real=True) if letter == "y" else Formal(f"{letter}_{{i}}", positive=True)

    def _template(self, symbol: sp.Symbol) -> str | None:
        """The LaTeX of a built-in symbol, in the usual letters. None for a name of the user's."""
        if symbol in self._built_in:
            return self._built_in[symbol]
        if symbol.is_Symbol and (column := column_name(symbol)):
            return latex_of_column(column)
        return str(symbol.name) if isinstance(symbol, Formal) else None

    def spell(self, symbol: sp.Symbol, index: str) -> str:
        """The symbol's LaTeX. `index` stands for the component: k or j, a number, or nothing if there is only one."""
        template = self._template(symbol)
        if template is None:
            return self.names.get(symbol.name) or distinct_latex([symbol.name])[symbol.name]
        if symbol in self._in_group:
            template += "_{g}"
        if not index:
            template = template.replace("_{k}", "")
        letters = self.letters | {"k": self.letters.get(index, index)}

        def replacement(match: re.Match[str]) -> str:
            chosen = letters.get(match[0], match[0])
            following = match.string[match.end() : match.end() + 1]
            if "_" in chosen and following == "_":
                # LaTeX allows no second subscript.
                return f"{{{chosen}}}"
            if chosen != match[0] and following.isalpha():
                return chosen + " "
            return chosen

        return LETTER.sub(replacement, template)

    def _name_to_rank(self, part: sp.Basic) -> str | None:
        """The built-in LaTeX by which a symbol or a function is put in order. None for a name of the user's."""
        if isinstance(part, OfComponent):
            return str(self._name_to_rank(part.args[0])).replace("{k}", f"{{{part.label}}}")
        if isinstance(part, Applied):
            return f"{part.function.latex}({len(part.function.variables)}, {len(part.function.given)})"
        return r"\Pr" if isinstance(part, Chance) else self._template(part)

    def _rank(self, part: sp.Basic) -> Rank:
        name = self._name_to_rank(part)
        if name is None and part.name in self.names:
            return _ORDER.index(_USERS_NAMES), list(self.names).index(part.name), ""
        name = name or str(part.name)
        letter = LETTER.match(name)
        order = _ORDER.index(letter[0]) if letter and letter[0] in _ORDER else len(_ORDER)
        # The treatment comes before the control.
        return order, len(name), name.replace("{T}", "{A}")

    def printer(self, index: str = "k", substitutes: Substitutes | None = None, strokes: str = "") -> FormulaPrinter:
        """See `FormulaPrinter` for the arguments."""
        return FormulaPrinter(self.spell, self._rank, index, {**self.abbreviations, **(substitutes or {})}, strokes)

    def latex(self, expression: sp.Basic, index: str = "k", substitutes: Substitutes | None = None) -> str:
        """For a line of text, where a built-up fraction would be too small to read."""
        return self.printer(index, substitutes, "all").latex(expression)
