"""SymPy expressions and users' text, as R. Nothing from a spec is printed but as a string or a plain identifier."""

import re
import textwrap
from collections.abc import Hashable, Iterable, Mapping

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.rcode import RCodePrinter

from borrowspec.expressions.fitted import Fitted
from borrowspec.expressions.rounding import SLACK
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale
from borrowspec.expressions.special import Special
from borrowspec.expressions.symbols import Formal, V, X, is_datum
from borrowspec.graph.model import ARM_PARAMETERS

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
    "GammaCdf": "gamma_cdf({}, {})",
    "WeibullCdf": "pweibull({}, {}, {})",
    "BetaLess": "beta_less({}, {}, {}, {})",
    "log1p": "log1p({})",
}
"""Any other special function is printed as its definition."""

AS_TYPED = f"""\
# A number that misses a whole or a half only by rounding lies on it.
as_typed <- function(x) ifelse(abs(x - round(2 * x) / 2) <= {SLACK} * pmax(1, abs(x)), round(2 * x) / 2, x)
"""

_NAMED_SCALES = {IDENTITY: "identity_scale", LOG: "log_scale", LOGIT: "logit_scale"}
_LINE_WIDTH = 100
_LONGEST_STEM = 60
_SHORT_DECIMAL = 14
"""A fraction whose decimal has at most this many characters is printed as that."""
_LARGEST_IN_A_FRACTION = 1_000_000
_SURROGATES = range(0xD800, 0xE000)
_REPLACEMENT_CHARACTER = 0xFFFD


def string(text: str) -> str:
    """An ASCII literal. R's strings cannot hold a null or half a surrogate pair, which become U+FFFD."""

    def escaped(match: re.Match[str]) -> str:
        code = ord(match[0])
        if code == 0 or code in _SURROGATES:
            code = _REPLACEMENT_CHARACTER
        return f"\\U{{{code:x}}}"

    return '"' + re.sub(r'[^ -~]|["\\]', escaped, text) + '"'


def logical(value: bool) -> str:
    return "TRUE" if value else "FALSE"


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")


def call(function: str, /, *positional: str, **named: str) -> str:
    """On one line where it fits, and otherwise with a line for each argument."""
    arguments = [*positional, *(f"{name} = {value}" for name, value in named.items())]
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _LINE_WIDTH and "\n" not in line:
        return line
    return "\n".join([f"{function}(", _indented(",\n".join(arguments)), ")"])


def vector(numbers: Iterable[str]) -> str:
    """A call of c(), with as many numbers on a line as fit."""
    lines = textwrap.wrap(", ".join(numbers), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return call("c", "\n".join(lines))


def braced(lines: Iterable[str]) -> str:
    return "\n".join(["{", *map(_indented, lines), "}"])


class Printer(RCodePrinter):
    """Turns a formula into R. Each name from the spec gets a prefix, so none can be one of R's or the script's."""

    def __init__(self) -> None:
        super().__init__({"order": "none"})
        self._names: dict[Hashable, str] = {V: "u", X: "theta", sp.pi: "pi"}
        for arm, parameter in ARM_PARAMETERS.items():
            self._names[parameter] = f"theta_{arm}"

    def __call__(self, expression: sp.Expr | float) -> str:
        if isinstance(expression, int | float):
            expression = sp.S(expression)
        return str(self._print(expression))

    def identifier(self, owner: Hashable, text: str, pattern: str = "{}") -> str:
        """A name made from the text, which is the same each time for this owner and differs from every other's."""
        if owner not in self._names:
            stem = "_".join(re.findall("[A-Za-z0-9]+", text))[:_LONGEST_STEM] or "x"
            name = pattern.format(stem)
            if name in self._names.values():
                name = f"{name}.{len(self._names)}"
            self._names[owner] = name
        return self._names[owner]

    def function(self, arguments: Iterable[sp.Symbol], body: sp.Expr | str) -> str:
        """An R function. The body is a formula, or is R already."""
        text = body if isinstance(body, str) else self(body)
        return f"function({', '.join(map(self, arguments))}) {text}"

    def by_name(self, formulas: Mapping[sp.Symbol, sp.Expr]) -> dict[str, str]:
        """The named arguments of a call."""
        return {self(symbol): self(formula) for symbol, formula in formulas.items()}

    def scale(self, scale: Scale) -> str:
        return _NAMED_SCALES.get(scale) or call("scale_of", self(scale.lower), self(scale.upper))

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        is_built_in = isinstance(symbol, Formal) or is_datum(symbol)
        return self.identifier(symbol, symbol.name, "{}" if is_built_in else "spec_{}")

    _print_Dummy = _print_Symbol

    def _print_Function(self, function: sp.Function) -> str:
        form = _FUNCTIONS.get(type(function).__name__)
        if form:
            return form.format(*map(self._print, function.args))
        if isinstance(function, Special):
            return f"({self._print(function.definition())})"
        return str(super()._print_Function(function))

    def _print_Fitted(self, fitted: Fitted) -> str:
        values, weights = (vector(map(self._print, part)) for part in fitted.judgements)
        return f"{call('elicited', string(fitted.family), values, weights)}[[{fitted.args[1] + 1}]]"

    def _print_Rational(self, number: sp.Rational) -> str:
        # Brackets are placed as for a quotient, which binds less tightly than a decimal does.
        decimal = repr(float(number))
        if len(decimal) <= _SHORT_DECIMAL or max(abs(number.p), number.q) > _LARGEST_IN_A_FRACTION:
            return decimal
        return f"{number.p}/{number.q}"

    def _print_Float(self, number: sp.Float) -> str:
        return repr(float(number))

    def _print_Pow(self, power: sp.Pow) -> str:
        if power.exp == sp.S.Half:
            return f"sqrt({self._print(power.base)})"
        return "^".join(self.parenthesize(part, PRECEDENCE["Pow"]) for part in power.args)

    def _print_Min(self, extreme: sp.Expr) -> str:
        return f"p{type(extreme).__name__.lower()}({', '.join(map(self._print, extreme.args))})"

    _print_Max = _print_Min
