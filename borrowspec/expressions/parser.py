"""The expression language: text to a syntax tree, and that tree to SymPy. No text ever reaches SymPy or Python."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import prod

import sympy as sp

from borrowspec.errors import suggestion
from borrowspec.expressions.rounding import Ceil, Floor, Round
from borrowspec.expressions.special import (
    BetaLess,
    Expit,
    GammaLess,
    LogBeta,
    LogGamma,
    Logit,
    NormalCdf,
    NormalQuantile,
    WeibullCdf,
)

MAX_LENGTH, MAX_DEPTH = 2000, 30
LARGEST_EXPONENT = 300
"""A number other than 0 lies between 10 to the minus and the plus of this, so that a float can hold it."""
_LARGEST, _SMALLEST = 1e300, 1e-300
_PLAIN_BITS = 900
"""A fraction with no more bits than this lies well within the range of a float."""
_EXACT_BITS = 2000
"""A fraction with more bits than this becomes a float of `_DIGITS` digits."""
_DIGITS = 40
_EXACT_POWER = 200
"""The largest whole number that is kept exact in an exponent."""
_OUTSIDE = "it has no real value; look for an argument outside its function's range"


class ExpressionError(ValueError):
    """Says what is wrong with the text, and what to write instead."""


@dataclass(frozen=True)
class Identifier:
    """A name in a formula, whose meaning depends on where the formula stands."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Call:
    """An operator or a function, applied."""

    function: str
    arguments: tuple["Tree", ...]

    def __str__(self) -> str:
        return f"{self.function}({','.join(map(str, self.arguments))})"


Tree = Fraction | Identifier | Call


def _inexact_if_large(expression: sp.Expr) -> sp.Expr:
    """SymPy would work out 9^387420489 digit by digit."""
    large = (n for n in expression.atoms(sp.Rational) if max(abs(n.p), n.q) > _EXACT_POWER)
    return expression.xreplace({n: sp.Float(n, _DIGITS) for n in large})


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return base ** (_inexact_if_large(exponent) if exponent.is_number else exponent)


def _exp(x: sp.Expr) -> sp.Expr:
    """SymPy would turn exp(n * log(x)) into the power x^n."""
    if x.is_number and x.has(sp.log):
        x = _inexact_if_large(x)
    return sp.exp(x, evaluate=x.is_number)


def _log_beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Of large whole numbers, SymPy would work out the factorials."""
    if a.is_number and b.is_number:
        return LogBeta(_inexact_if_large(a), _inexact_if_large(b))
    return LogBeta(a, b)


def _extreme(kind: type[sp.Expr]) -> Callable[..., sp.Expr]:
    return lambda *values: kind(*values, evaluate=all(value.is_Number for value in values))


_OPERATORS: dict[str, Callable[..., sp.Expr]] = {
    "+": sp.Add,
    "*": sp.Mul,
    "-": lambda x: -x,
    "/": lambda x: 1 / x,
    "^": _power,
}
_ARITHMETIC: dict[str, Callable[[list[Fraction]], Fraction]] = {
    "+": lambda numbers: sum(numbers, Fraction()),
    "*": lambda numbers: Fraction(prod(numbers)),
    "-": lambda numbers: -numbers[0],
    "/": lambda numbers: 1 / numbers[0],
    "round": lambda numbers: Fraction(Round.exactly(numbers[0])),
    "floor": lambda numbers: Fraction(Floor.exactly(numbers[0])),
    "ceil": lambda numbers: Fraction(Ceil.exactly(numbers[0])),
}
FUNCTIONS: dict[str, tuple[Callable[..., sp.Expr], int | None]] = {
    "exp": (_exp, 1),
    "log": (sp.log, 1),
    "sqrt": (sp.sqrt, 1),
    "abs": (lambda x: sp.Abs(x, evaluate=x.is_number), 1),
    "min": (_extreme(sp.Min), None),
    "max": (_extreme(sp.Max), None),
    "round": (Round, 1),
    "floor": (Floor, 1),
    "ceil": (Ceil, 1),
    "logit": (Logit, 1),
    "expit": (Expit, 1),
    "lgamma": (LogGamma, 1),
    "lbeta": (_log_beta, 2),
    "normal_cdf": (NormalCdf, 1),
    "normal_quantile": (NormalQuantile, 1),
    "weibull_cdf": (WeibullCdf, 3),
    "beta_less": (BetaLess, 4),
    "gamma_less": (GammaLess, 4),
}
"""Each function, and how many arguments it takes (None for two or more)."""

IDENTIFIER = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*%?)"
    rf"|(?P<name>{IDENTIFIER}(?:\.{IDENTIFIER})*)|(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S))"
)
_FROM_WORD = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("×·⋅∗", "*")
    | {"÷": "/", "⁄": "/", "≥": ">=", "≤": "<=", "⩾": ">=", "⩽": "<=", "\u200b": "", "\ufeff": "", "\u00ad": ""}
)
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_AMBIGUOUS = {
    # The Lancet prints 0.8 as 0·8, which would be read as a product.
    re.compile(r"(?<![\w.])[0-9]+[·⋅][0-9]+(?![0-9^⁻⁰¹²³⁴⁵⁶⁷⁸⁹])"): "a decimal or a product; write '.' or '*'",
    re.compile(r"^[-−]?[0-9.]+%?[–—][0-9.]+%?$"): "a range or a difference; write one value, or a list [a, b]",
}
_ELSEWHERE = {
    "ln": "log",
    "log10": "log(x) / log(10)",
    "log2": "log(x) / log(2)",
    "log1p": "log(1 + x)",
    "ceiling": "ceil",
    "pow": "x^y",
    "pnorm": "normal_cdf",
    "qnorm": "normal_quantile",
    "pweibull": "weibull_cdf",
    "plogis": "expit",
    "qlogis": "logit",
    "inv_logit": "expit",
    "invlogit": "expit",
    "gamma": "exp(lgamma(x))",
    "beta": "exp(lbeta(a, b))",
    "c": "a list, [a, b]",
    "seq": "{from: a, to: b, steps: n}",
}
"""What other languages call things. The nearest name would often be another function."""


def plain(text: str) -> str:
    """The signs that a word processor puts in, as typed on a keyboard."""
    text = _SUPERSCRIPT.sub(lambda power: f"^({unicodedata.normalize('NFKC', power[0])})", text)
    return " ".join(text.translate(_FROM_WORD).split())


def _number(text: str) -> Fraction:
    digits = text.rstrip("% ")
    # Decimal itself fails on an exponent of very many digits.
    if len(digits.lower().partition("e")[2]) > 5 or abs(Decimal(digits).adjusted()) > LARGEST_EXPONENT:
        raise ExpressionError(f"{text} lies beyond the range 1e-300 to 1e300; write it in other units")
    number = Fraction(Decimal(digits))
    return number / 100 if text.endswith("%") else number


class _Parser:
    """Recursive descent over the tokens of one formula. `depth` counts the brackets and powers around a part."""

    def __init__(self, text: str) -> None:
        self.tokens = [(match.lastgroup, match[match.lastgroup or 0].strip()) for match in _TOKEN.finditer(text)]
        self.tokens.append(("end", ""))
        self.position = 0

    def take(self, *signs: str) -> str | None:
        """The next token, which is then passed, if it is one of these signs."""
        text = self.tokens[self.position][1]
        if text not in signs:
            return None
        self.position += 1
        return text

    def unexpected(self, wanted: str) -> ExpressionError:
        """The error for the next token, where `wanted` should stand."""
        kind, text = self.tokens[self.position]
        if text == ",":
            return ExpressionError("a comma is out of place; write a decimal point, and no thousands separator")
        if kind == "end":
            return ExpressionError(f"it ends where {wanted} should follow; complete it")
        if self.position and self.tokens[self.position - 1][0] == "number":
            if kind == "number" or text in "'’" or re.fullmatch("_[0-9_]+", text):
                return ExpressionError(f"'{text}' follows a number; write one number, with no thousands separator")
            if kind == "name":
                return ExpressionError(f"'{text}' follows a number; write * between them, or leave out a unit")
        return ExpressionError(f"'{text}' stands where {wanted} should")

    def chain(self, operator: str, inverse: str, operand: Callable[[int], Tree], depth: int) -> Tree:
        """A sum or a product. An operand after the `inverse` sign is negated or inverted."""
        parts = [operand(depth)]
        while sign := self.take(operator, inverse):
            parts.append(operand(depth) if sign == operator else Call(inverse, (operand(depth),)))
        return Call(operator, tuple(parts)) if len(parts) > 1 else parts[0]

    def sum(self, depth: int) -> Tree:
        return self.chain("+", "-", self.product, depth)

    def product(self, depth: int) -> Tree:
        return self.chain("*", "/", self.power, depth)

    def power(self, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"it nests deeper than the limit of {MAX_DEPTH}; name its parts as constants")
        if sign := self.take("+", "-"):
            operand = self.power(depth + 1)
            return operand if sign == "+" else Call("-", (operand,))
        base = self.atom(depth)
        return Call("^", (base, self.power(depth + 1))) if self.take("^", "**") else base

    def atom(self, depth: int) -> Tree:
        """A number, a name, a call, or a formula in brackets."""
        kind, text = self.tokens[self.position]
        if self.take("("):
            return self.closed(self.sum(depth + 1))
        if kind not in ("number", "name"):
            raise self.unexpected("a number or a name")
        self.position += 1
        if kind == "number":
            return _number(text)
        return self.call(text, depth) if self.take("(") else Identifier(text)

    def call(self, text: str, depth: int) -> Tree:
        """The function of this name, with the arguments that follow its opening bracket."""
        if text not in FUNCTIONS:
            advice = f"write {_ELSEWHERE[text]}" if text in _ELSEWHERE else suggestion(text, FUNCTIONS)
            raise ExpressionError(f"'{text}' is not a function here; {advice}")
        arguments = [self.sum(depth + 1)]
        while self.take(","):
            arguments.append(self.sum(depth + 1))
        call = self.closed(Call(text, tuple(arguments)))
        count = FUNCTIONS[text][1]
        if count is None and len(arguments) < 2:
            raise ExpressionError(f"{text} takes two or more arguments")
        if count is not None and len(arguments) != count:
            noun = "argument" if count == 1 else "arguments"
            raise ExpressionError(f"{text} takes {count} {noun}")
        return call

    def closed(self, tree: Tree) -> Tree:
        if not self.take(")"):
            raise self.unexpected("an operator or a closing bracket")
        return tree


def readable(text: str) -> str:
    """The text in plain signs, if it is within the limit and can be read in one way only."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH:,} characters; name its parts as constants")
    for pattern, advice in _AMBIGUOUS.items():
        if found := pattern.search(text):
            raise ExpressionError(f"'{found[0]}' may be {advice}")
    return plain(text)


def parse(text: str) -> Tree:
    """The syntax tree of a formula. An ExpressionError says why it has none."""
    parser = _Parser(readable(text))
    tree = parser.sum(0)
    if parser.tokens[parser.position][0] != "end":
        raise parser.unexpected("an operator such as * or +")
    return tree


def names(tree: Tree) -> Iterator[str]:
    """Each name in the tree, as often as it stands there."""
    if isinstance(tree, Identifier):
        yield tree.name
    elif isinstance(tree, Call):
        for argument in tree.arguments:
            yield from names(argument)


def folded(tree: Tree) -> Tree:
    """With its arithmetic on plain numbers done, so that 4/5 is the same tree as 0.8."""
    if not isinstance(tree, Call):
        return tree
    arguments = tuple(map(folded, tree.arguments))
    numbers = [argument for argument in arguments if isinstance(argument, Fraction)]
    if len(numbers) == len(arguments) and tree.function in _ARITHMETIC and (tree.function != "/" or numbers[0]):
        number = _ARITHMETIC[tree.function](numbers)
        if number.numerator.bit_length() + number.denominator.bit_length() <= _EXACT_BITS:
            return number
    return Call(tree.function, arguments)


def build(tree: Tree, lookup: Callable[[str], sp.Expr], may_be_infinite: bool = False) -> sp.Expr:
    """The SymPy expression, given the meaning of each name. NaN from `lookup` makes the whole NaN.

    With `may_be_infinite`, a division by zero gives infinity, and is no mistake.
    """
    if isinstance(tree, Fraction):
        return sp.Rational(tree.numerator, tree.denominator)
    if isinstance(tree, Identifier):
        return lookup(tree.name)
    arguments = [build(argument, lookup, may_be_infinite) for argument in tree.arguments]
    if sp.nan in arguments:
        return sp.nan
    try:
        value = (_OPERATORS.get(tree.function) or FUNCTIONS[tree.function][0])(*arguments)
        if may_be_infinite and value.has(sp.zoo, sp.oo):
            return value.xreplace({sp.zoo: sp.oo})
        return _kept_finite(value)
    except ExpressionError:
        raise
    except (ArithmeticError, ValueError):
        raise ExpressionError(_OUTSIDE) from None


def _kept_finite(expression: sp.Expr) -> sp.Expr:
    """The expression with its long fractions as floats. Refuses one whose numbers are not real or not in range."""
    if expression.is_Rational and expression.p.bit_length() + expression.q.bit_length() <= _PLAIN_BITS:
        return expression
    numbers = expression.atoms(sp.Number)
    if expression.has(sp.zoo, sp.nan, sp.I) or any(not number.is_finite for number in numbers):
        raise ExpressionError("it has no real value; look for a division by zero, or a root or log of a negative")
    if any(abs(number) > _LARGEST or (number.is_Rational and 0 < abs(number) < _SMALLEST) for number in numbers):
        raise ExpressionError("its value lies beyond the range 1e-300 to 1e300; write it in other units, or in logs")
    if expression.is_number and not expression.is_Number:
        size = expression.evalf(30)
        if not size.is_Number:
            raise ExpressionError(_OUTSIDE)
        # A tail probability or a Bayes factor may underflow to 0 and do no harm.
        _kept_finite(sp.Max(abs(size), 1))
    long = (n for n in numbers if n.is_Rational and n.p.bit_length() + n.q.bit_length() > _EXACT_BITS)
    vanishing = {number: sp.S.Zero for number in numbers if number.is_Float and abs(number) < _SMALLEST}
    return expression.xreplace({number: sp.Float(number, _DIGITS) for number in long} | vanishing)
