"""Mistakes of shape, in the user's terms: keys that are unknown or empty, and values of the wrong kind."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import ErrorDetails

from borrowspec.errors import Problem, nearest, suggestion
from borrowspec.spec.document import LONGEST_SHOWN, Entries, Text, Unreadable, placed, shortened

_PAIR = "a list of two, [low, high]"
_WANTED = {
    "string_type": "text, in quotes if it holds ': ' or starts with a bracket",
    "list_type": "a list, [a, b]",
    "tuple_type": _PAIR,
    "too_long": _PAIR,
    "missing": _PAIR,
    "too_short": "at least one entry",
    "dict_type": "names with values, {name: value}",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_parsing_size": "a smaller number",
    "int_type": "a whole number",
}
_SYNONYMS = {
    "mean": ("mu", "location", "loc", "m"),
    "location": ("mean", "mu", "loc"),
    "sd": ("sigma", "std", "stdev", "s", "se"),
    "variance": ("var", "sigma2"),
    "scale": ("sd", "sigma"),
    "df": ("nu",),
    "a": ("alpha", "shape1"),
    "b": ("beta", "shape2"),
    "shape": ("a", "alpha"),
    "lower": ("min", "low"),
    "upper": ("max", "high"),
    "weight": ("w", "probability"),
    "components": ("mixture",),
    "events": ("r", "responders", "successes"),
    "n": ("size", "patients"),
    "estimate": ("mean",),
    "normal": ("gaussian",),
    "with": ("inputs",),
}
"""What other programs call a key, where its spelling is no guide."""


def described(value: Any) -> str:
    """A value for a message, as in "the key has a list of 3"."""
    if isinstance(value, str):
        return f"'{shortened(value)}'"
    if not value:
        return "no value"
    return f"a list of {len(value)}" if isinstance(value, list) else f"the key '{shortened(next(iter(value)))}'"


def _located(path: Sequence[int | str], data: Entries) -> tuple[Text, Any]:
    """The last key on pydantic's path to an error, and the value that the path leads to. Its tags are passed over."""
    node: Any = data
    key = placed(Text(), data.at)
    for step in path:
        if isinstance(node, Entries) and step in node:
            key = next(typed for typed in node if typed == step)
            node = node[key]
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            node = node[step]
    return key, node


def wrong_kind(error: ErrorDetails, data: Entries) -> Iterator[Problem]:
    """One of pydantic's errors in the user's terms; nothing, if the value's mistake is already reported."""
    key, node = _located(error["loc"], data)
    context = error.get("ctx", {})
    last = error["loc"][-1]
    wanted = context.get("expected") or context.get("error") or _WANTED.get(error["type"], error["msg"].lower())
    parts = node if isinstance(node, list) else [node]
    if error["type"] == "missing" and isinstance(last, str):
        yield Problem(key.at, f"'{last}' is missing here; add it")
    elif last == "[key]":
        yield Problem(key.at, f"unknown key '{shortened(key)}'; write {wanted}")
    elif not any(isinstance(part, Unreadable) for part in parts):
        yield Problem(getattr(node, "at", key.at), f"'{key}' has {described(node)}; write {wanted}")


def empty_keys(node: Any) -> Iterator[Problem]:
    """Reports each key without a value, and marks it so that nothing else does."""
    if isinstance(node, list):
        for item in node:
            yield from empty_keys(item)
    elif isinstance(node, Entries):
        for key, value in node.items():
            if value is None:
                node[key] = placed(Unreadable(), key.at)
                yield Problem(key.at, f"'{key}' has no value; give it one, indent what belongs under it, or remove it")
            yield from empty_keys(value)


def _meant(key: str, known: Sequence[str]) -> str | None:
    """The known key that an unknown one stands for, as another program's name for it or as a misspelling."""
    for name in known:
        if key.lower() in _SYNONYMS.get(name, ()):
            return name
    return nearest(key, known)


def _unknown_key(key: Text, meant: str | None, known: Sequence[str], outer: Sequence[str]) -> Problem:
    if key in outer:
        advice = "move it out one level, beside the distribution's name"
    elif meant:
        advice = f"write '{meant}'"
    else:
        advice = suggestion("", known)
    return Problem(key.at, f"unknown key '{shortened(key)}'; {advice}")


def known_keys(data: Entries, known: Sequence[str], problems: list[Problem], outer: Sequence[str] = ()) -> Entries:
    """The entries with each misspelt key reported and put right, or else dropped. `outer` keys belong one level up."""
    kept = placed(Entries(), data.at)
    # Unknown keys after an empty one were most likely meant to be indented under it, which is reported already.
    follows_empty_key = False
    for key, value in data.items():
        meant: str | None = key
        if key not in known:
            meant = None if follows_empty_key or key in outer else _meant(key[:LONGEST_SHOWN], known)
            if meant in data or meant in kept:
                meant = None
            if not follows_empty_key:
                problems.append(_unknown_key(key, meant, known, outer))
        if meant is None:
            kept.complete = False
        else:
            kept[placed(Text(meant), key.at)] = value
            follows_empty_key = isinstance(value, Unreadable) and not value
    return kept
