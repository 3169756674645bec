"""The syntax of events, `0.8 < ratio < 1.25`, and of criteria, `P(theta > 0) > 0.975`."""

import re
from dataclasses import dataclass

from borrowspec.expressions.parser import ExpressionError, Tree, parse, readable

_COMPARISON = re.compile("(<=|>=|<|>)")
_CRITERION = re.compile(r"(?:P|Pr|Prob|p) ?\((.*?)(?: ?\| ?(?:data|y))?\) ?(<=|>=|<|>)([^<>]*)")


@dataclass(frozen=True)
class Chain:
    """Two or three terms in increasing order; `strict` says for each step whether it is < or <=."""

    terms: tuple[Tree, ...]
    strict: tuple[bool, ...]


@dataclass(frozen=True)
class ParsedCriterion:
    event: Chain
    comparison: str
    threshold: Tree
    event_text: str


def _comparisons(text: str) -> str:
    text = readable(text)
    if wrong := re.search("=[<>]|[<>] =", text):
        raise ExpressionError(f"'{wrong[0]}' is no comparison; write '{wrong[0].strip('= ')}='")
    if re.search(r"&|\band\b", text):
        raise ExpressionError("it joins two conditions; write a range as '0 < theta < 1', and two criteria as a list")
    return text


def parse_event(text: str) -> Chain:
    parts = _COMPARISON.split(_comparisons(text))
    terms, signs = parts[::2], parts[1::2]
    if not 1 <= len(signs) <= 2 or len({sign[0] for sign in signs}) > 1:
        raise ExpressionError("it is not an event; write one like 'theta > 0' or '0.8 < theta < 1.25'")
    order = 1 if signs[0][0] == "<" else -1
    return Chain(tuple(map(parse, terms[::order])), tuple(len(sign) == 1 for sign in signs[::order]))


def parse_rule(text: str) -> ParsedCriterion:
    match = _CRITERION.fullmatch(_comparisons(text))
    if not match:
        raise ExpressionError("it is not a criterion; write one like 'P(theta > 0) > 0.975'")
    return ParsedCriterion(parse_event(match[1]), match[2], parse(match[3]), match[1].strip())
