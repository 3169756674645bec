"""Reads printed LaTeX as a second programmer would, with a calculator and none of the product's code."""

import math
import re

from scipy import special

TOKEN = re.compile(r"\\(?:mathrm|operatorname)\{\w+\}|\\[a-zA-Z]+|[0-9]+(?:\.[0-9]+)?|\S")
FUNCTIONS = {
    r"\exp": math.exp,
    r"\log": math.log,
    r"\max": max,
    r"\min": min,
    r"\Phi": special.ndtr,
    r"\Gamma": math.gamma,
    r"\mathrm{B}": special.beta,
    r"\mathrm{G}": special.gammainc,
    r"\mathrm{expit}": special.expit,
    r"\mathrm{logit}": special.logit,
}
ENDS = ("+", "-", "}", ")", ",", "")


class NotANumber(Exception):
    pass


class Calculator:
    def __init__(self, latex):
        latex = re.sub(r"\\left|\\right|\\,|\{,\}|\\quad \{\}", "", latex)
        self.tokens = [*TOKEN.findall(latex), ""]

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens[0] in wanted else None

    def sum(self):
        total = -self.product() if self.take("-") else self.product()
        while sign := self.take("+", "-"):
            total += self.product() * (1 if sign == "+" else -1)
        return total

    def product(self):
        value = self.power()
        while self.tokens[0] not in ENDS:
            if self.take("/"):
                value /= self.power()
                assert self.tokens[0] in ENDS, "a/b c is ambiguous"
            else:
                assert self.take(r"\times") or not self.tokens[0][0].isdigit(), "two numbers run together"
                value *= self.power()
        return value

    def power(self):
        value = self.atom()
        value = math.gamma(value + 1) if self.take("!") else value
        return value ** self.atom() if self.take("^") else value

    def arguments(self):
        if not self.take("("):
            raise NotANumber
        values = [self.sum()]
        while self.take(","):
            values.append(self.sum())
        assert self.take(")")
        return values

    def atom(self):
        token = self.tokens.pop(0)
        if token in ("{", "("):
            value = self.sum()
            assert self.take("}", ")")
            return value
        if token[:1].isdigit():
            return float(token)
        if token in FUNCTIONS:
            return FUNCTIONS[token](*self.arguments())
        match token:
            case r"\pi":
                return math.pi
            case r"\frac":
                return self.atom() / self.atom()
            case r"\binom":
                return special.comb(self.atom(), self.atom())
            case r"\sqrt":
                return math.sqrt(self.atom())
            case r"\mathrm{I}" if self.take("_"):
                at = self.atom()
                return special.betainc(*self.arguments(), at)
        raise NotANumber


def value_of(latex):
    """None if it holds a symbol."""
    calculator = Calculator(latex)
    try:
        value = calculator.sum()
    except NotANumber:
        return None
    assert calculator.tokens == [""], latex
    return value


def chains(markdown):
    """The sides of each displayed equation."""
    for display in re.findall(r"\$\$(.*?)\$\$", markdown):
        display = re.sub(r"\\(begin|end)\{aligned\}|\\\\ (?=&)|&|\\qquad \(\d+\)", "", display)
        for chain in re.split(r", \\qquad|\\\\", display):
            yield [side.strip() for side in chain.split("=")]
