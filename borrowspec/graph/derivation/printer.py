"""Prints a formula as it would be written by hand. SymPy's order, and its way with roots, are undone here."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from borrowspec.distributions.families import GAMMA
from borrowspec.expressions import special
from borrowspec.expressions.fitted import Fitted
from borrowspec.expressions.symbols import Formal, X, is_datum
from borrowspec.graph.derivation.forms import Applied, Chance, K, OfComponent, Over, PrintedForm
from borrowspec.graph.derivation.layout import as_factor, bracketed, has_outside
from borrowspec.graph.derivation.numbers import is_fraction, number_latex

Substitutes = Mapping[sp.Basic, "sp.Basic | str"]
"""What to print in place of a symbol or a larger part: an expression, or a number that is already in LaTeX."""
Rank = tuple[int, int, str]
"""The place of a symbol or of a named function in a sum or a product."""

_HALF = sp.S.Half
_NUMERAL = re.compile(r"(\\left\(-)?[0-9]|\\frac")
_SIMPLE = re.compile(r"[0-9.]+|(\\?[a-zA-Z]+|\\\w+\{[^{}]*\})(_\{([^{}]|\{[^{}]*\})*\})?")
"""A number, or one letter with its subscript."""
_SIMPLE_POWER = re.compile(rf"({_SIMPLE.pattern})(\^\{{[0-9*]\}})?")
_BRACKETED_NUMBER = re.compile(r"\\left\([^a-z]*\\right\)[^a-z]*")
_ENDS_IN_A_WORD = re.compile(r"(\\right\)|\\mathrm\{[^}]*\}|!)$")
_SIGNS = {"==": "=", ">=": r"\ge", "<=": r"\le"}


def _beside_stroke(latex: str) -> str:
    return bracketed(latex) if has_outside(latex, "+", "-", "/") else latex


def _between(text: str, factor: str) -> str:
    """What stands between a product so far and its next factor."""
    is_arithmetic = text != "2" and text[-1].isdigit() and _BRACKETED_NUMBER.fullmatch(factor)
    follows_binomial = factor.startswith(r"\frac") and text.startswith(r"\binom")
    if is_arithmetic or (_NUMERAL.match(factor) and not follows_binomial):
        return r" \times "
    is_call = r"\left" in factor and not factor.startswith((r"\exp", r"\log", r"\left", r"\operatorname"))
    if is_call or factor.startswith(r"\mathrm") or _ENDS_IN_A_WORD.search(text):
        return r" \, "
    return " "


def _product(factors: list[str]) -> str:
    if not factors:
        return "1"
    if len(factors) == 1:
        return factors[0]
    text, *rest = map(_beside_stroke, factors)
    for factor in rest:
        text += _between(text, factor) + factor
    return text


def _is_negative(term: sp.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _is_root(factor: sp.Expr) -> bool:
    return isinstance(factor, sp.Pow) and factor.exp == _HALF


def _is_call(factor: sp.Expr) -> bool:
    """Whether it is one of the derivation's functions, or anything else of its own that is wider than a letter."""
    if isinstance(factor, OfComponent):
        return _is_call(factor.args[0])
    return isinstance(factor, PrintedForm)


def _stands_after(factor: sp.Expr) -> bool:
    """Whether it belongs after a fraction, and not above its bar: the kernel of a density, or something tall."""
    if isinstance(factor, sp.Pow) and not factor.exp.is_number:
        base = factor.base
        is_constant = base.is_number or base == GAMMA.parameters[1] or (base.is_Symbol and is_datum(base))
        return not is_constant
    return isinstance(factor, sp.exp | sp.Integral | sp.Subs | special.BetaRatio | Over)


def _opened(factor: sp.Expr) -> tuple[sp.Expr, ...]:
    """The factors of a factor: a ratio of gamma functions joins the fraction that it stands in."""
    return tuple(sp.Mul.make_args(factor.definition() if isinstance(factor, special.GammaRatio) else factor))


def _common_factor(total: sp.Expr) -> tuple[sp.Number, sp.Expr] | None:
    """SymPy multiplies 2 (a + b) out; this gives the 2 and the a + b, or None if the sum has no such factor."""
    if not isinstance(total, sp.Add):
        return None
    coefficients = [term.as_coeff_Mul()[0] for term in total.args]
    sizes = set(map(abs, coefficients))
    if len(sizes) > 1 or sizes == {1}:
        return None
    common = -sizes.pop() if max(coefficients) < 0 else sizes.pop()
    return common, sp.Add(*(term / common for term in total.args))


def _letters_in(expression: sp.Basic) -> set[sp.Basic]:
    """Its symbols and named functions, without those inside a named function."""
    if isinstance(expression, sp.Symbol | Applied | Chance | OfComponent):
        return {expression}
    return set().union(*map(_letters_in, expression.args))


class FormulaPrinter(LatexPrinter):
    """A printer for one notation and one component."""

    printmethod = "_no_method"

    def __init__(
        self,
        spell: Callable[[sp.Symbol, str], str],
        rank: Callable[[sp.Basic], Rank],
        index: str,
        substitutes: Substitutes,
        strokes: str = "",
    ) -> None:
        """`spell` gives the LaTeX of a symbol for the component `index`, and `rank` puts symbols in order.

        `strokes` says which fractions are written a/b: none, the `simple` ones (inside another), or `all` (in prose).
        """
        super().__init__()
        self.spell = spell
        self.rank = rank
        self.index = index
        self.substitutes = substitutes
        self.strokes = strokes

    def latex(self, expression: sp.Basic) -> str:
        return self._print(expression)

    def written_out(self, expression: Any) -> str:
        """Its LaTeX, even if it has a substitute."""
        return str(super()._print(expression))

    def _with(self, **changes: Any) -> "FormulaPrinter":
        settings: dict[str, Any] = {"index": self.index, "substitutes": self.substitutes, "strokes": self.strokes}
        return FormulaPrinter(self.spell, self.rank, **(settings | changes))

    def _inner(self) -> "FormulaPrinter":
        """For what stands in a fraction or an exponent."""
        return self._with(strokes=self.strokes or "simple")

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sp.Basic) and expr in self.substitutes:
            substitute = self.substitutes[expr]
            return substitute if isinstance(substitute, str) else self._print(substitute)
        if isinstance(expr, sp.Mul) and expr.is_number and expr.has(special.NormalQuantile):
            # A spread that was given as an interval.
            return number_latex(expr.evalf())
        return self.written_out(expr)

    def _key(self, expression: sp.Basic) -> tuple[list[Rank], int]:
        """Orders terms or factors by their letters, and then the simpler first."""
        size = 0 if expression.has(PrintedForm) else expression.count_ops()
        return sorted(map(self.rank, _letters_in(expression))), size

    # Symbols, numbers, and the classes that print themselves

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return self.spell(symbol, self.index)

    def _print_Number(self, number: sp.Number) -> str:
        return number_latex(number)

    _print_Rational = _print_Integer = _print_Float = _print_Number

    def _print_NumberSymbol(self, number: sp.NumberSymbol) -> str:
        return r"\pi" if number == sp.pi else r"\mathrm{e}"

    _print_Exp1 = _print_NumberSymbol

    def _print_Infinity(self, number: sp.Number) -> str:
        return r"\infty" if number > 0 else r"-\infty"

    _print_NegativeInfinity = _print_Infinity

    def _print_PrintedForm(self, form: Any) -> str:
        return str(form._latex(self))

    _print_Relation = _print_NamedDistribution = _print_Between = _print_AmongComponents = _print_PrintedForm

    def _print_OfComponent(self, form: OfComponent) -> str:
        return self._with(index=form.label).latex(form.args[0])

    def _print_Subs(self, node: sp.Subs) -> str:
        values = dict(zip(node.variables, map(self._inner().latex, node.point), strict=True))
        return self._with(substitutes={**self.substitutes, **values}).latex(node.expr)

    def _print_Relational(self, relation: sp.Rel) -> str:
        return f"{self._print(relation.lhs)} {_SIGNS.get(relation.rel_op, relation.rel_op)} {self._print(relation.rhs)}"

    # Sums, products and powers

    def _ordered_terms(self, total: sp.Add) -> list[sp.Expr]:
        """Positive terms first. A number leads, as in 1 + 0.4 a, but trails in a + b + 1 and in -a - 1."""
        is_bare = all(isinstance(term, Formal) or (term.is_Number and term > 0) for term in total.args)

        def position(term: sp.Expr) -> tuple[Any, ...]:
            numbers_trail = is_bare or _is_negative(term)
            is_late = term.is_number == numbers_trail
            return _is_negative(term), is_late, isinstance(term, sp.Mul) and term.has(sp.log), self._key(term)

        return sorted(total.args, key=position)

    def _print_Add(self, total: sp.Add, order: None = None) -> str:
        if common := _common_factor(total):
            return self._fraction(common[0], [common[1]])
        first, *rest = self._ordered_terms(total)
        text = "-" + as_factor(self._print(-first)) if _is_negative(first) else self._print(first)
        for term in rest:
            if _is_negative(term):
                text += " - " + as_factor(self._print(-term))
                continue
            latex = self._print(term)
            text += " + " + (bracketed(latex) if latex.startswith("-") else latex)
        return text

    def _print_Mul(self, product: sp.Mul) -> str:
        coefficient, factors = product.as_coeff_mul(rational=False)
        return self._fraction(coefficient, list(factors))

    def _above_and_below(self, coefficient: sp.Number, factors: list[sp.Expr]) -> tuple[list[sp.Expr], list[sp.Expr]]:
        """The factors of the numerator and those of the denominator, for a positive coefficient."""
        above: list[sp.Expr] = []
        below: list[sp.Expr] = []
        for factor in (part for whole in factors for part in _opened(whole)):
            base, power = factor.args if isinstance(factor, sp.Pow) else (factor, sp.S.One)
            common = _common_factor(base) if power == -1 else None
            if factor in self.substitutes or not (power.is_number and power < 0):
                above.append(factor)
            elif common and common[0] > 0:
                coefficient /= common[0]
                below.append(common[1])
            else:
                below.append(base if power == -1 else sp.Pow(base, -power, evaluate=False))
        # SymPy writes 1 / sqrt(2 pi) as sqrt(2) / (2 sqrt(pi)).
        root_of_two = sp.sqrt(2)
        if root_of_two in above and any(map(_is_root, below)):
            above.remove(root_of_two)
            below.append(root_of_two)
            coefficient *= 2
        # In a built-in formula a half is a division by 2; in the user's it was probably typed as 0.5.
        is_built_in = any(factor.has(Formal) and not factor.has(sp.Integral, Applied, Over) for factor in factors)
        if is_fraction(coefficient) or (coefficient == _HALF and (below or is_built_in)):
            above.append(sp.Integer(coefficient.p))
            below.append(sp.Integer(coefficient.q))
        else:
            above.append(coefficient)
        return [factor for factor in above if factor != 1], [factor for factor in below if factor != 1]

    def _fraction(self, coefficient: sp.Number, factors: list[sp.Expr]) -> str:
        if coefficient < 0:
            return "-" + as_factor(self._fraction(-coefficient, factors))
        above, below = self._above_and_below(coefficient, factors)
        if not below:
            return _product(self._factors(above))
        after = [factor for factor in above if _stands_after(factor)]
        inner = self._inner()
        top = _product(inner._factors([factor for factor in above if factor not in after]))
        if sp.Tuple(*below).has(special.Total):
            # A total in a denominator runs over j, as the numerator has its own k.
            inner = inner._with(index="j")
        bottom = _product(inner._factors(below))
        if after:
            return _product([rf"\frac{{{top}}}{{{bottom}}}", *self._factors(after)])
        if self.strokes == "all":
            return f"{_beside_stroke(top)}/{bottom if _SIMPLE_POWER.fullmatch(bottom) else bracketed(bottom)}"
        if self.strokes and _SIMPLE.fullmatch(bottom) and not has_outside(top, "+", "-", "/"):
            return f"{top}/{bottom}"
        return rf"\frac{{{top}}}{{{bottom}}}"

    def _position(self, factor: sp.Expr) -> tuple[Any, ...]:
        """Of a factor in a product: numbers, then letters, roots and functions, and last whatever is long."""
        is_function = isinstance(factor, sp.Function | sp.Integral) and not isinstance(factor, special.Choose)
        is_long = isinstance(factor, sp.exp | sp.Integral | special.Total)
        lateness = int(is_function or _is_call(factor)) + int(is_long or isinstance(factor, Over))
        leading = (not factor.is_Number, not factor.is_number, not isinstance(factor, special.Choose))
        return lateness, _is_root(factor), leading, factor.has(X), factor.as_base_exp()[0].is_Add, self._key(factor)

    def _factors(self, factors: list[sp.Expr]) -> list[str]:
        """The LaTeX of each, in order. All the square roots are merged into the last."""
        ordered = sorted(factors, key=self._position)
        roots = [factor for factor in ordered if _is_root(factor)]
        under_root = sorted((root.base for root in roots), key=self._position)
        printed = []
        for factor in ordered:
            if factor not in roots:
                printed.append(self._print(factor))
            elif factor == roots[-1]:
                printed.append(rf"\sqrt{{{_product(list(map(self._print, under_root)))}}}")
        return printed

    def _print_Pow(self, power: sp.Pow) -> str:
        if power.exp.is_number and power.exp < 0:
            return self._fraction(sp.S.One, [power])
        base = self._print(power.base)
        if power.exp == _HALF:
            return rf"\sqrt{{{base}}}"
        has_bars = isinstance(power.base, sp.Abs) and power.base not in self.substitutes
        if not (_SIMPLE.fullmatch(base) or has_bars):
            base = bracketed(base)
        return f"{base}^{{{self._inner().latex(power.exp)}}}"

    # Functions, totals and integrals

    def _call(self, name: str, *arguments: sp.Basic) -> str:
        return name + bracketed(", ".join(map(self._print, arguments)))

    def _print_Function(self, call: sp.Function, exp: str | None = None) -> str:
        return call._latex(self) if isinstance(call, special.Special) else str(super()._print_Function(call, exp))

    def _print_Fitted(self, call: Fitted, exp: str | None = None) -> str:
        name, constants = call.notation
        return self._call(self._print(name), *constants) if constants else number_latex(call.evalf())

    def _print_exp(self, call: sp.exp | sp.log) -> str:
        return self._call(f"\\{type(call).__name__}", *call.args)

    _print_log = _print_exp

    def _print_Max(self, call: sp.Max) -> str:
        return self._call(f"\\{type(call).__name__.lower()}", *sorted(call.args, key=sp.default_sort_key))

    _print_Min = _print_Max

    def _print_Logit(self, call: special.Logit | special.Expit) -> str:
        # As an operator, Typst would put a space before the bracket.
        return self._call(rf"\mathrm{{{type(call).__name__.lower()}}}", *call.args)

    _print_Expit = _print_Logit

    def _print_Factorial(self, call: special.Factorial) -> str:
        return as_factor(self._print(call.args[0])) + "!"

    def _print_LogGamma(self, call: special.LogGamma) -> str:
        return self._call(r"\log\Gamma", *call.args)

    def _print_LogBeta(self, call: special.LogBeta) -> str:
        return self._call(r"\log\mathrm{B}", *call.args)

    def _print_BetaCdf(self, call: special.BetaCdf) -> str:
        a, b, logit = call.args
        sign, function = logit.as_coeff_Mul()
        if isinstance(function, special.Logit) and abs(sign) == 1:
            value = function.args[0] if sign == 1 else 1 - function.args[0]
        else:
            value = special.Expit(logit)
        return self._call(rf"\mathrm{{I}}_{{{self._print(value)}}}", a, b)

    def _print_GammaCdf(self, call: special.GammaCdf) -> str:
        return self._call(r"\mathrm{G}", call.args[0], sp.exp(call.args[1]))

    def _print_Total(self, total: special.Total) -> str:
        return rf"\sum_{{{self._print(K)}}} {as_factor(self._print(total.args[0]))}"

    def _print_Integral(self, integral: sp.Integral) -> str:
        """One over the whole line is written without its ends."""
        signs, differentials = [], []
        for variable, lower, upper in integral.limits:
            is_whole_line = (lower, upper) == (-sp.oo, sp.oo)
            signs.append(r"\int" if is_whole_line else rf"\int_{{{self._print(lower)}}}^{{{self._print(upper)}}}")
            differentials.append(rf"\, \mathrm{{d}}{self._print(variable)}")
        return " ".join([*reversed(signs), as_factor(self._print(integral.function)), *differentials])
