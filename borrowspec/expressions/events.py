"""The syntax of events, `0.8 < ratio < 1.25`, and of criteria, such as `P(theta > 0) > 0.975`."""

import re
from dataclasses import dataclass

from borrowspec.expressions.parser import ExpressionError, Tree, parse, readable

_COMPARISON = re.compile("(<=|>=|<|>)")
_CRITERION = re.compile(r"(?:P|Pr|Prob|p) ?\((.*?)(?: ?\| ?(?:data|y))?\) ?(<=|>=|<|>)([^<>]*)")
_MEAN = re.compile(r"(?:[Mm]ean|E) ?\( ?([^()|]*?)(?: ?\| ?(?:data|y))? ?\) ?(<=|>=|<|>)([^<>]*)")
_FORECAST = re.compile(r"predictive_success ?(<=|>=|<|>)([^<>]*)")


@dataclass(frozen=True)
class Chain:
    """Two or three terms in increasing order; `strict` says for each step whether it is < or <=."""

    terms: tuple[Tree, ...]
    strict: tuple[bool, ...]


@dataclass(frozen=True)
class ParsedCriterion:
    """P(event) compared with a threshold."""

    event: Chain
    comparison: str
    threshold: Tree
    event_text: str


@dataclass(frozen=True)
class ParsedMean:
    """mean(quantity) compared with a bound."""

    quantity: str
    comparison: str
    threshold: Tree


@dataclass(frozen=True)
class ParsedForecast:
    """predictive_success compared with a threshold."""

    comparison: str
    threshold: Tree


ParsedRule = ParsedCriterion | ParsedMean | ParsedForecast


def _comparisons(text: str) -> str:
    """The text in plain signs, unless it has a comparison that events do not allow."""
    text = readable(text)
    if wrong := re.search("=[<>]|[<>] =", text):
        raise ExpressionError(f"'{wrong[0]}' is no comparison; write '{wrong[0].strip('= ')}='")
    if re.search(r"&|\band\b", text):
        raise ExpressionError("it joins two conditions; write a range as '0 < theta < 1', and two criteria as a list")
    return text


def parse_event(text: str) -> Chain:
    """The terms of an event, in increasing order."""
    parts = _COMPARISON.split(_comparisons(text))
    terms = parts[::2]
    signs = parts[1::2]
    if not 1 <= len(signs) <= 2 or len({sign[0] for sign in signs}) > 1:
        raise ExpressionError("it is not an event; write one like 'theta > 0' or '0.8 < theta < 1.25'")
    if signs[0].startswith(">"):
        terms.reverse()
        signs.reverse()
    return Chain(tuple(map(parse, terms)), tuple("=" not in sign for sign in signs))


def parse_rule(text: str) -> ParsedRule:
    """The parts of a criterion."""
    text = _comparisons(text)
    if match := _MEAN.fullmatch(text):
        return ParsedMean(match[1], match[2], parse(match[3]))
    if match := _FORECAST.fullmatch(text):
        return ParsedForecast(match[1], parse(match[2]))
    match = _CRITERION.fullmatch(text)
    if not match:
        others = "'mean(theta) > 0.2' or, at a look, 'predictive_success < 0.05'"
        raise ExpressionError(f"it is not a criterion; write one like 'P(theta > 0) > 0.975', {others}")
    event, comparison, threshold = match.groups()
    return ParsedCriterion(parse_event(event), comparison, parse(threshold), event.strip())
