"""Turns a typed result into its JSON. A field's name is its key, and None is `null`.

The functions `optional`, `key_if`, `hidden`, `inline`, `merged_into` and `by_arm` declare the fields that are written
otherwise.
"""

import math
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import MISSING, Field, field, fields
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from borrowspec.results.diagnostics import Diagnostic

T = TypeVar("T")
Json = dict[str, Any]
Wording = Callable[[Diagnostic], str]

_PLAIN = {type(None), bool, int, str}
_fields_of: Callable[[type], tuple[Field[Any], ...]] = cache(fields)
"""A design may have 20,000 points, so the commonest cases of `to_json` come first, and fields are looked up once."""


class Deferred(Generic[T]):
    """A costly part of a result, computed at its first call. Its key is written only where that is asked for."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = cache(compute)

    def __call__(self) -> T:
        return self._compute()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the value, and none of the integrals that give it."""
        return Deferred, (partial(copy, self()),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deferred) and self() == other()

    def __hash__(self) -> int:
        return hash(Deferred)


def number(value: Any) -> float | None:
    """The one entry of a batch of one, or None if it is not finite."""
    value = float(value if isinstance(value, float) else np.ravel(value)[0])
    return value if math.isfinite(value) else None


def optional() -> Any:
    """Declares a field whose key is left out where it is None, because it does not apply to every spec."""
    return field(default=None, metadata={"optional": True})


def key_if(attribute: str, default: Any = MISSING) -> Any:
    """Declares a field whose key is written, even as `null`, only where this attribute is true or not empty."""
    metadata = {"key_if": attribute}
    if default is MISSING:
        return field(metadata=metadata)
    return field(default_factory=lambda: default, metadata=metadata)


def hidden(default: Any = MISSING) -> Any:
    """Declares a field that has no key."""
    return field(default=default, metadata={"hidden": True})


def inline() -> Any:
    """Declares a field whose own keys stand beside those of the result that holds it."""
    return field(metadata={"inline": True})


def merged_into(key: str) -> Any:
    """Declares a mapping whose entries are added to any that an earlier field has written under this key."""
    return field(default_factory=dict, metadata={"merged_into": key})


def by_arm() -> Any:
    """Declares a mapping from each arm's name to its result. A model's only arm is named "", and is written inline."""
    return field(metadata={"by_arm": True})


def to_json(result: Any, wording: Wording | None = None, in_full: bool = False) -> Any:
    """Plain dicts, lists, finite numbers and text. With `wording`, each diagnostic has its `message` too.

    `in_full` computes and writes what is `Deferred`.
    """
    if type(result) in _PLAIN:
        return result
    if isinstance(result, float):
        return float(result) if math.isfinite(result) else None
    if isinstance(result, (list, tuple)):
        return [to_json(item, wording, in_full) for item in result]
    if isinstance(result, Diagnostic):
        message = {"message": wording(result)} if wording else {}
        return {"code": result.code, **message, "fields": to_json(result.fields)}
    if hasattr(result, "__dataclass_fields__"):
        return _object(result, wording, in_full)
    if isinstance(result, (dict, Mapping)):
        return {key: to_json(value, wording, in_full) for key, value in result.items()}
    return to_json(result.item()) if isinstance(result, np.generic) else result


def _is_written(result: Any, declared: Field[Any]) -> bool:
    if "key_if" in declared.metadata:
        return bool(getattr(result, declared.metadata["key_if"]))
    if "by_arm" in declared.metadata or "merged_into" in declared.metadata:
        return not getattr(result, "is_comparison", False)
    if "optional" in declared.metadata:
        return getattr(result, declared.name) is not None
    return "hidden" not in declared.metadata


def _object(result: Any, wording: Wording | None, in_full: bool) -> Json:
    content: Json = {}
    for declared in _fields_of(type(result)):
        if declared.metadata and not _is_written(result, declared):
            continue
        value = getattr(result, declared.name)
        if isinstance(value, Deferred):
            if not in_full:
                continue
            value = value()
        value = to_json(value, wording, in_full)
        if not declared.metadata:
            content[declared.name] = value
        elif "inline" in declared.metadata:
            content |= value or {}
        elif "merged_into" in declared.metadata:
            key = declared.metadata["merged_into"]
            content |= {key: content.get(key, {}) | value} if value else {}
        elif "by_arm" in declared.metadata and "" in value:
            content |= value[""]
        else:
            content[declared.name] = value
    return content
