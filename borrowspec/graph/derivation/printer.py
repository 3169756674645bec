"""Prints a formula as it would be written by hand. SymPy's own order, and its way with roots, are undone here."""

import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from borrowspec.distributions.families import GAMMA
from borrowspec.expressions import special
from borrowspec.expressions.symbols import EXPOSURE, Formal, X
from borrowspec.graph.derivation.forms import Notated
from borrowspec.graph.derivation.layout import split_before
from borrowspec.graph.derivation.numbers import is_fraction, number_latex

Substitutes = Mapping[sp.Basic, "sp.Basic | str"]
"""What to print in place of a symbol or a larger part: an expression, or a number that is already in LaTeX."""

_HALF = sp.S.Half
_NUMERAL = re.compile(r"(\\left\(-)?[0-9]|\\frac")
_SIMPLE = re.compile(r"[0-9.]+|(\\?[a-zA-Z]+|\\\w+\{[^{}]*\})(_\{([^{}]|\{[^{}]*\})*\})?")


def bracketed(latex: str) -> str:
    return rf"\left({latex}\right)"


def _as_factor(latex: str) -> str:
    return bracketed(latex) if len(split_before(latex, "+", "-")) > 1 else latex


def _beside_stroke(latex: str) -> str:
    return bracketed(latex) if len(split_before(latex, "+", "-", "/")) > 1 else latex


def _between(text: str, factor: str) -> str:
    """What stands between a product so far and its next factor."""
    arithmetic = text != "2" and text[-1].isdigit() and re.fullmatch(r"\\left\([^a-z]*\\right\)[^a-z]*", factor)
    if arithmetic or (_NUMERAL.match(factor) and not (factor.startswith(r"\frac") and text.startswith(r"\binom"))):
        return r" \times "
    call = r"\left" in factor and not factor.startswith((r"\exp", r"\log", r"\left", r"\operatorname"))
    spaced = call or factor.startswith(r"\mathrm") or re.search(r"(\\right\)|\\mathrm\{[^}]*\}|!)$", text)
    return r" \, " if spaced else " "


def _product(factors: list[str]) -> str:
    if len(factors) < 2:
        return factors[0] if factors else "1"
    return reduce(lambda text, factor: text + _between(text, factor) + factor, map(_beside_stroke, factors))


def _is_negative(term: sp.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _stands_after(factor: sp.Expr) -> bool:
    """Whether it belongs after a fraction, and not above its bar: the kernel of a density, or something tall."""
    if isinstance(factor, sp.Pow) and not factor.exp.is_number:
        return not (factor.base.is_number or factor.base in (EXPOSURE, GAMMA.parameters[1]))
    return isinstance(factor, sp.exp | sp.Integral | sp.Subs | special.BetaRatio)


class Printer(LatexPrinter):
    printmethod = "_no_method"

    def __init__(
        self,
        spell: Callable[[sp.Basic | str, str], str],
        rank: Callable[[sp.Basic], Any],
        index: str,
        substitutes: Substitutes,
        strokes: str = "",
    ) -> None:
        """`spell` gives the LaTeX of a symbol, or of built-in notation, for a component; `rank` orders symbols.

        `strokes` says which fractions are written a/b: none, the `simple` ones (inside another), or `all` (in prose).
        """
        super().__init__()
        self.spell, self.rank, self.index, self.substitutes = spell, rank, index, substitutes
        self.strokes = strokes

    def _inner(self, index: str | None = None) -> "Printer":
        return Printer(
            self.spell, self.rank, self.index if index is None else index, self.substitutes, self.strokes or "simple"
        )

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sp.Basic) and expr in self.substitutes:
            substitute = self.substitutes[expr]
            return substitute if isinstance(substitute, str) else self._print(substitute)
        if isinstance(expr, sp.Mul) and expr.is_number and expr.has(special.NormalQuantile):
            # A spread that was given as an interval.
            return number_latex(expr.evalf())
        return self.written_out(expr)

    def written_out(self, expr: Any) -> str:
        """Even if it has a substitute."""
        return str(super()._print(expr))

    def _key(self, expr: sp.Basic) -> Any:
        components = [expr] if isinstance(expr, Notated) else expr.atoms(sp.Symbol, Notated)
        return sorted(map(self.rank, components)), expr.count_ops() if not expr.has(Notated) else 0

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return self.spell(symbol, self.index)

    def _print_Notated(self, node: Notated) -> str:
        return node.filled([self._print(part) for part in node.args[1:]], self.spell(node.template, self.index))

    def _print_Number(self, number: sp.Number) -> str:
        return number_latex(number)

    _print_Rational = _print_Integer = _print_Float = _print_Number

    def _print_NumberSymbol(self, number: sp.NumberSymbol) -> str:
        return r"\pi" if number == sp.pi else r"\mathrm{e}"

    def _print_Logit(self, call: special.Logit | special.Expit) -> str:
        # As an operator, Typst would put a space before the bracket.
        return rf"\mathrm{{{type(call).__name__.lower()}}}{bracketed(self._print(call.args[0]))}"

    _print_Expit = _print_Logit

    def _print_Subs(self, node: sp.Subs) -> str:
        values = dict(zip(node.variables, map(self._inner()._print, node.point), strict=True))
        return Printer(self.spell, self.rank, self.index, {**self.substitutes, **values}, self.strokes)._print(
            node.expr
        )

    def _print_Infinity(self, number: sp.Number) -> str:
        return r"\infty" if number > 0 else r"-\infty"

    _print_NegativeInfinity = _print_Infinity

    def _print_Add(self, total: sp.Add, order: None = None) -> str:
        if common := _common_factor(total):
            return self._fraction(common[0], [common[1]])
        bare = all(isinstance(term, Formal) or (term.is_Number and term > 0) for term in total.args)

        def position(term: sp.Expr) -> Any:
            late = term.is_number == (bare or _is_negative(term))
            return _is_negative(term), late, isinstance(term, sp.Mul) and term.has(sp.log), self._key(term)

        text = ""
        for term in sorted(total.args, key=position):
            if _is_negative(term):
                text += (" - " if text else "-") + _as_factor(self._print(-term))
            else:
                own = self._print(term)
                text += " + " * bool(text) + (bracketed(own) if text and own.startswith("-") else own)
        return text

    def _print_Mul(self, product: sp.Mul) -> str:
        coefficient, factors = product.as_coeff_mul(rational=False)
        return self._fraction(coefficient, list(factors))

    def _fraction(self, coefficient: sp.Number, factors: list[sp.Expr]) -> str:
        if coefficient < 0:
            return "-" + _as_factor(self._fraction(-coefficient, factors))
        above: list[sp.Expr] = []
        below: list[sp.Expr] = []
        for factor in (part for own in factors for part in _opened(own)):
            base, power = factor.args if isinstance(factor, sp.Pow) else (factor, sp.S.One)
            if factor in self.substitutes or not (power.is_number and power < 0):
                above.append(factor)
            elif power == -1 and (common := _common_factor(base)) and common[0] > 0:
                coefficient /= common[0]
                below.append(common[1])
            else:
                below.append(base if power == -1 else sp.Pow(base, -power, evaluate=False))
        if (root := sp.sqrt(2)) in above and any(_is_root(factor) for factor in below):
            above.remove(root)
            below.append(root)
            coefficient *= 2
        built_in = any(factor.has(Formal) and not factor.has(sp.Integral, Notated) for factor in factors)
        if is_fraction(coefficient) or (coefficient == _HALF and (below or built_in)):
            above.append(sp.Integer(coefficient.p))
            below.append(sp.Integer(coefficient.q))
        else:
            above.append(coefficient)
        above, below = ([factor for factor in side if factor != 1] for side in (above, below))
        if not below:
            return _product(self._factors(above))
        after = [factor for factor in above if _stands_after(factor)]
        inner = self._inner()
        top = _product(inner._factors([factor for factor in above if factor not in after]))
        # A total in a denominator runs over j, as the numerator has its own k.
        bottom = _product(self._inner("j" if sp.Tuple(*below).has(special.Total) else None)._factors(below))
        if self.strokes == "all" and not after:
            return f"{_beside_stroke(top)}/{bottom if _SIMPLE.fullmatch(bottom) else bracketed(bottom)}"
        stroke = self.strokes and not after and _SIMPLE.fullmatch(bottom) and len(split_before(top, "+", "-", "/")) == 1
        return _product([f"{top}/{bottom}" if stroke else rf"\frac{{{top}}}{{{bottom}}}", *self._factors(after)])

    def _factors(self, factors: list[sp.Expr]) -> list[str]:
        def position(factor: sp.Expr) -> Any:
            function = isinstance(factor, sp.Function | sp.Integral) and not isinstance(factor, special.Choose)
            late = function + isinstance(factor, sp.exp | sp.Integral | special.Total | Notated)
            first = (not factor.is_Number, not factor.is_number, not isinstance(factor, special.Choose))
            return late, _is_root(factor), first, factor.has(X), factor.as_base_exp()[0].is_Add, self._key(factor)

        ordered = sorted(factors, key=position)
        roots = [factor for factor in ordered if _is_root(factor)]
        under = _product([self._print(root.base) for root in sorted(roots, key=lambda root: position(root.base))])
        return [
            rf"\sqrt{{{under}}}" if factor in roots else self._print(factor)
            for factor in ordered
            if factor not in roots[:-1]
        ]

    def _print_Pow(self, power: sp.Pow) -> str:
        if power.exp.is_number and power.exp < 0:
            return self._fraction(sp.S.One, [power])
        base = self._print(power.base)
        closed = _SIMPLE.fullmatch(base) or (isinstance(power.base, sp.Abs) and power.base not in self.substitutes)
        if power.exp == _HALF:
            return rf"\sqrt{{{base}}}"
        return f"{base if closed else bracketed(base)}^{{{self._inner()._print(power.exp)}}}"

    def _call(self, name: str, *arguments: sp.Basic) -> str:
        return name + bracketed(", ".join(map(self._print, arguments)))

    def _print_exp(self, call: sp.exp) -> str:
        return self._call(r"\exp", *call.args)

    def _print_log(self, call: sp.log) -> str:
        return self._call(r"\log", *call.args)

    def _print_Max(self, call: sp.Max) -> str:
        return self._call(f"\\{type(call).__name__.lower()}", *sorted(call.args, key=sp.default_sort_key))

    _print_Min = _print_Max

    def _print_Function(self, call: sp.Function, exp: str | None = None) -> str:
        return call._latex(self) if isinstance(call, special.Special) else str(super()._print_Function(call, exp))

    def _print_Factorial(self, call: special.Factorial) -> str:
        return _as_factor(self._print(call.args[0])) + "!"

    def _print_LogGamma(self, call: special.LogGamma) -> str:
        return self._call(r"\log\Gamma", *call.args)

    def _print_LogBeta(self, call: special.LogBeta) -> str:
        return self._call(r"\log\mathrm{B}", *call.args)

    def _print_BetaCdf(self, call: special.BetaCdf) -> str:
        a, b, logit = call.args
        (value,) = logit.as_coeff_Mul()[1].args
        value = 1 - value if _is_negative(logit) else value
        return self._call(rf"\mathrm{{I}}_{{{self._print(value)}}}", a, b)

    def _print_GammaCdf(self, call: special.GammaCdf) -> str:
        return self._call(r"\mathrm{G}", call.args[0], sp.exp(call.args[1]))

    def _print_Total(self, total: special.Total) -> str:
        return rf"\sum_{{{self.spell('k', self.index)}}} {_as_factor(self._print(total.args[0]))}"

    def _print_Integral(self, integral: sp.Integral) -> str:
        signs = [
            r"\int" + (f"_{{{self._print(ends[0])}}}^{{{self._print(ends[1])}}}" if ends else "")
            for _, *ends in reversed(integral.limits)
        ]
        differentials = [rf"\, \mathrm{{d}}{self._print(limit[0])}" for limit in integral.limits]
        return " ".join([*signs, _as_factor(self._print(integral.function)), *differentials])

    def _print_Relational(self, relation: sp.Rel) -> str:
        sign = {"==": "=", ">=": r"\ge", "<=": r"\le"}.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_Relation(self, relation: Any) -> str:
        return str(relation._latex(self))


def _opened(factor: sp.Expr) -> tuple[sp.Expr, ...]:
    """A ratio of gamma functions joins the fraction that it stands in."""
    return tuple(sp.Mul.make_args(factor.definition() if isinstance(factor, special.GammaRatio) else factor))


def _is_root(factor: sp.Expr) -> bool:
    return isinstance(factor, sp.Pow) and factor.exp == _HALF


def _common_factor(total: sp.Expr) -> tuple[sp.Number, sp.Expr] | None:
    """SymPy multiplies 2 (a + b) out; this puts it back."""
    coefficients = [term.as_coeff_Mul()[0] for term in total.args] if isinstance(total, sp.Add) else [sp.S.One]
    sizes = set(map(abs, coefficients))
    if len(sizes) > 1 or sizes == {1}:
        return None
    common = sizes.pop() * (-1 if max(coefficients) < 0 else 1)
    return common, sp.Add(*(term / common for term in total.args))
