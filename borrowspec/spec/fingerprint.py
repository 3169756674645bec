"""The fingerprint: what the spec and its files say, whatever their comments, layout and key order."""

import json
from collections.abc import Mapping
from fractions import Fraction
from hashlib import sha256
from typing import Any

from borrowspec.expressions.events import Chain, ParsedCriterion, ParsedForecast, ParsedMean, ParsedRule
from borrowspec.expressions.parser import Call, Identifier, Tree, folded, names
from borrowspec.spec.document import tidied

_NEUTRAL = {"+": Fraction(0), "*": Fraction(1)}


def canonical(tree: Tree | Chain | ParsedRule | None) -> str:
    """The same text for 0.8, 80% and 4/5, and for 'theta > 0' and '0 < theta'."""
    if isinstance(tree, ParsedCriterion):
        return f"P({canonical(tree.event)}){tree.comparison}{canonical(tree.threshold)}"
    if isinstance(tree, ParsedMean):
        return f"mean({tree.quantity}){tree.comparison}{canonical(tree.threshold)}"
    if isinstance(tree, ParsedForecast):
        return f"predictive_success{tree.comparison}{canonical(tree.threshold)}"
    if isinstance(tree, Chain):
        return f"{','.join(map(canonical, tree.terms))}{tree.strict}"
    return str(None if tree is None else folded(tree))


def with_values(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    """A formula with these names replaced by their values, less any term that then adds 0 or multiplies by 1."""
    if values.keys().isdisjoint(names(tree)):
        return tree
    if isinstance(tree, Identifier):
        return folded(values[tree.name])
    assert isinstance(tree, Call)
    arguments = tuple(with_values(argument, values) for argument in tree.arguments)
    if tree.function == "log" and arguments == (Fraction(1),):
        return Fraction(0)
    if tree.function in _NEUTRAL:
        neutral = _NEUTRAL[tree.function]
        arguments = tuple(argument for argument in arguments if argument != neutral) or (neutral,)
        if len(arguments) == 1:
            return arguments[0]
    return folded(Call(tree.function, arguments))


def _with_tidy_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tidy_texts(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_tidy_texts(item) for item in value]
    return tidied(value) if isinstance(value, str) else value


def _text(value: Any) -> str:
    return json.dumps(_with_tidy_texts(value), sort_keys=True, separators=(",", ":"))


def fingerprint(spec: dict[str, Any], files: dict[str, list[Any]]) -> str:
    """The hash of a spec's content and of each way in which each of its files was read."""
    contents = {name: sorted(map(_text, versions)) for name, versions in files.items()}
    return sha256(_text([spec, contents]).encode()).hexdigest()
