"""Reads a printed formula by the usual rules of precedence, with none of the printer's code."""

import re
from functools import lru_cache

from borrowspec.audit.typesetting.stand_ins import PRECISE, StandIns, Value

_TOKEN = re.compile(
    r"\\(?:mathrm|mathcal|text|operatorname)\{[^{}]*\}|\\Phi\^\{-1\}(?=\\left\()|\\log(?:\\Gamma|\\mathrm\{B\})"
    r"|\^\{(?:\*|(?:\\prime)+)\}|\\(?:left|right)(?:\\[a-z]+|\\?.)|\\[a-zA-Z]+|\\.|[0-9]+(?:\.[0-9]+)?|\s+|.",
)
_CALL = "call("
"""A bracket with no space before it holds arguments. One with a space is a factor."""
_BRACKETS = {
    r"\left(": r"\right)",
    r"\left|": r"\right|",
    r"\left\lfloor": r"\right\rfloor",
    r"\left\lceil": r"\right\rceil",
    r"\left\{": r"\right\}",
}
_RELATIONS = ("=", r"\sim", r"\propto")
_SEPARATORS = {*_RELATIONS, ",", ";", "<", ">", r"\le", r"\ge", r"\mid", r"\in", r"\text{ is used}"}
_DIFFERENTIAL = r"\mathrm{d}"
_ENDS_OF_A_TERM = {"+", "-", "}", "", _DIFFERENTIAL, *_BRACKETS.values(), *_SEPARATORS}
_OPERATORS = (r"\int", r"\sum", r"\prod")
_KEPT_NAMES = 1024
_ACCENTS = (r"\hat", r"\tilde", r"\breve")


class UnclearLatex(Exception):
    """The text is no formula, or could be read in two ways."""


def _tokens(latex: str) -> list[str]:
    """Without the spaces, and with an empty token at the end."""
    tokens, previous = [], " "
    for token in _TOKEN.findall(latex):
        if token == r"\left(" and (previous[-1].isalpha() or previous[-1] == "}"):
            tokens.append(_CALL)
        elif not token.isspace() and token not in (r"\,", r"\:"):
            tokens.append(token)
        previous = token
    return [*tokens, ""]


class _LatexReader:
    """Each method reads one kind of phrase from the front of the text, and gives its value."""

    def __init__(self, latex: str, stand_ins: StandIns) -> None:
        self._tokens = _tokens(latex)
        self._place = 0
        self._stand_ins = stand_ins

    @property
    def _next(self) -> str:
        return self._tokens[self._place]

    def _take(self, *wanted: str) -> str | None:
        token = self._next
        if token not in wanted:
            return None
        self._place += 1
        return token

    def phrases(self, end: str) -> list[Value]:
        """The formulas up to that token, with a value for each comma, bar or relation between them."""
        values = []
        while self._take(end) is None:
            separator = self._take(*_SEPARATORS)
            values.append(self._stand_ins.name(separator) if separator else self._sum())
        return values

    def _group(self) -> list[Value]:
        if not self._take("{"):
            raise UnclearLatex
        return self.phrases("}")

    def _single(self, values: list[Value]) -> Value:
        if len(values) != 1:
            raise UnclearLatex
        return values[0]

    def _sum(self) -> Value:
        total = -self._product() if self._take("-") else self._product()
        while sign := self._take("+", "-"):
            total += self._product() if sign == "+" else -self._product()
        return total

    def _product(self) -> Value:
        value = self._power()
        while self._next not in _ENDS_OF_A_TERM:
            if self._take("/"):
                value /= self._power()
                if self._next not in _ENDS_OF_A_TERM:
                    raise UnclearLatex
            elif self._next[0].isdigit():
                # Without a sign between them, two numbers would run together.
                raise UnclearLatex
            else:
                self._take(r"\times")
                value *= self._power()
        return value

    def _power(self) -> Value:
        value = self._atom()
        if self._take("!"):
            value = self._stand_ins.call("!", [value])
        if self._take("^"):
            value = self._stand_ins.power(value, self._single(self._group()))
        if self._take(r"\text{ on }"):
            if not self._take(r"\left("):
                raise UnclearLatex
            value = self._stand_ins.call("on", [value, *self.phrases(r"\right)")])
        return value

    def _atom(self) -> Value:
        if self._next in _ENDS_OF_A_TERM:
            raise UnclearLatex
        if self._next[0].isdigit():
            self._place += 1
            return PRECISE.mpf(self._tokens[self._place - 1])
        if bracket := self._take(*_BRACKETS):
            # SymPy puts braces inside the bars of an absolute value.
            inside = self._group() if bracket == r"\left|" else []
            inside += self.phrases(_BRACKETS[bracket])
            return self._single(inside) if bracket == r"\left(" else self._stand_ins.call(bracket, inside)
        if operator := self._take(*_OPERATORS):
            return self._operation(operator)
        match self._take(r"\frac", r"\binom", r"\sqrt"):
            case r"\frac":
                return self._single(self._group()) / self._single(self._group())
            case r"\binom":
                return self._stand_ins.call(r"\binom", self._group() + self._group())
            case r"\sqrt":
                return self._stand_ins.power(self._single(self._group()), 0.5)
        return self._named()

    def _operation(self, operator: str) -> Value:
        """A sum or a product reaches to the end of its term, and an integral to its differential."""
        limits = []
        for mark in "_^":
            if self._take(mark):
                limits += self._group()
        arguments = [*limits, self._product()]
        if operator == r"\int":
            if not self._take(_DIFFERENTIAL):
                raise UnclearLatex
            arguments.append(self._atom())
        return self._stand_ins.call(operator, arguments)

    def _verbatim(self) -> str:
        """One token, or a whole group."""
        start, depth = self._place, 0
        while self._place == start or depth:
            if not self._next:
                raise UnclearLatex
            depth += {"{": 1, "}": -1}.get(self._next, 0)
            self._place += 1
        return "".join(self._tokens[start : self._place])

    def _named(self) -> Value:
        """A name with its accent, subscript and star, and perhaps arguments."""
        name, arguments = self._verbatim(), []
        if name in _ACCENTS:
            name += self._verbatim()
        if self._take("_"):
            if name == r"\mathrm{I}":
                arguments = self._group()
            else:
                name += "_" + self._verbatim()
        if self._next.startswith("^{"):
            name += self._verbatim()
        if self._take(_CALL):
            return self._stand_ins.call(name, arguments + self.phrases(r"\right)"))
        return self._stand_ins.name(name)


@lru_cache(_KEPT_NAMES)
def name_in(latex: str) -> str:
    """A name as the reader keeps it."""
    return "".join(_tokens(latex))


def read(latex: str, stand_ins: StandIns) -> list[Value]:
    """The value of each formula in a line of LaTeX, and of each relation between them."""
    return _LatexReader(latex, stand_ins).phrases("")


def chains_in(display: str) -> list[str]:
    """The chains of equations in a display, each on one line again."""
    chains: list[str] = []
    for row in re.split(r"\\\\|, \\qquad", re.sub(r"\\(begin|end)\{aligned\}|&", " ", display)):
        line = row.strip()
        if line.startswith(r"\quad") or line.partition(" ")[0] in _RELATIONS:
            chains[-1] += " " + line.removeprefix(r"\quad").removeprefix(" {}")
        else:
            chains.append(line)
    return chains
