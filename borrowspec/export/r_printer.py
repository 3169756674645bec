"""SymPy expressions and users' text, as R. Nothing from a spec is printed but as a string or a plain identifier."""

import re
from collections.abc import Iterable

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.rcode import RCodePrinter

from borrowspec.expressions.rounding import SLACK
from borrowspec.expressions.special import Special
from borrowspec.expressions.symbols import Formal, V, X, is_datum

_FUNCTIONS = {
    "Floor": "floor(as_typed({}))",
    "Ceil": "ceiling(as_typed({}))",
    "Round": "floor(as_typed({}) + 0.5)",
    "Expit": "plogis({})",
    "Logit": "qlogis({})",
    "LogExpit": "plogis({}, log.p = TRUE)",
    "LogAdd": "log_add({}, {})",
    "Times": "times({}, {})",
    "LogGamma": "lgamma({})",
    "LogBeta": "lbeta({}, {})",
    "LogGammaRatio": "log_gamma_ratio({}, {})",
    "NormalCdf": "pnorm({})",
    "LogNormalCdf": "pnorm({}, log.p = TRUE)",
    "NormalQuantile": "qnorm({})",
    "BetaCdf": "beta_cdf({}, {}, {})",
    "GammaCdf": "pgamma(shape = {}, q = exp({}))",
    "Total": "sum({})",
    "LogTotal": "log_sum({})",
    "log1p": "log1p({})",
}
"""Any other special function is printed as its definition."""

DEFINITIONS = f"""\
as_typed <- function(x) ifelse(abs(x - round(2 * x) / 2) <= {SLACK} * pmax(1, abs(x)), round(2 * x) / 2, x)
times <- function(power, log) replace(power * log, power == 0 & is.infinite(log), 0)
log_add <- function(a, b) pmax(a, b) + log1p(exp(-abs(a - b)))
log_gamma_ratio <- function(a, k) if (all(k == 0)) 0 * a else lgamma(k) - lbeta(a, k)
beta_cdf <- function(a, b, logit) if (logit < 0) pbeta(plogis(logit), a, b) else 1 - pbeta(plogis(-logit), b, a)
"""

_LINE = 100


def string(text: str) -> str:
    """An ASCII literal. R's strings cannot hold a null or half a surrogate pair, which become U+FFFD."""

    def escaped(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\U{{{0xFFFD if code == 0 or 0xD800 <= code < 0xE000 else code:x}}}"

    return '"' + re.sub(r'[^ -~]|["\\]', escaped, text) + '"'


def indented(text: str) -> str:
    return "\n".join(f"  {line}" if line else line for line in text.split("\n"))


def call(function: str, /, *positional: str, **named: str) -> str:
    """On one line where it fits, and otherwise with a line for each argument."""
    arguments = [*positional, *(f"{name} = {value}" for name, value in named.items())]
    if len(line := f"{function}({', '.join(arguments)})") <= _LINE and "\n" not in line:
        return line
    return "\n".join([f"{function}(", indented(",\n".join(arguments)), ")"])


def braced(lines: Iterable[str]) -> str:
    return "\n".join(["{", *map(indented, lines), "}"])


class Printer(RCodePrinter):
    """Prefixes every name from the spec, so that none can be one of R's or of the script's own."""

    def __init__(self) -> None:
        super().__init__({"order": "none"})
        self.names: dict[sp.Symbol, str] = {V: "u", X: "theta"}

    def __call__(self, expression: sp.Expr | float) -> str:
        return str(self._print(sp.S(expression) if isinstance(expression, int | float) else expression))

    def function(self, arguments: Iterable[sp.Symbol], body: sp.Expr | str) -> str:
        return f"function({', '.join(map(self, arguments))}) {body if isinstance(body, str) else self(body)}"

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        if symbol not in self.names:
            stem = "_".join(re.findall("[A-Za-z0-9]+", symbol.name))[:60] or "x"
            name = stem if isinstance(symbol, Formal) or is_datum(symbol) else f"spec_{stem}"
            self.names[symbol] = f"{name}.{len(self.names)}" if name in self.names.values() else name
        return self.names[symbol]

    _print_Dummy = _print_Symbol

    def _print_Function(self, function: sp.Function) -> str:
        if form := _FUNCTIONS.get(type(function).__name__):
            return form.format(*map(self._print, function.args))
        if isinstance(function, Special):
            return f"({self._print(function.definition())})"
        return str(super()._print_Function(function))

    def _print_Rational(self, number: sp.Rational) -> str:
        # Brackets are placed as for a quotient, which binds less tightly than a decimal does.
        decimal = repr(float(number))
        return decimal if len(decimal) < 15 or max(abs(number.p), number.q) > 1e6 else f"{number.p}/{number.q}"

    def _print_Float(self, number: sp.Float) -> str:
        return repr(float(number))

    def _print_Pow(self, power: sp.Pow) -> str:
        if power.exp == sp.S.Half:
            return f"sqrt({self._print(power.base)})"
        return "^".join(self.parenthesize(part, PRECEDENCE["Pow"]) for part in power.args)

    def _print_Min(self, extreme: sp.Expr) -> str:
        return f"p{type(extreme).__name__.lower()}({', '.join(map(self._print, extreme.args))})"

    _print_Max = _print_Min
