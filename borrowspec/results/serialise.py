"""Turns a typed result into its JSON. A field's name is its key, and None is `null`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np

from borrowspec.results.diagnostics import Diagnostic

Json = dict[str, Any]
Wording = Callable[[Diagnostic], str]


def number(value: Any) -> float | None:
    """The one entry of a batch of one, or None if it is not finite."""
    value = float(np.ravel(value)[0])
    return value if np.isfinite(value) else None


def optional() -> Any:
    """Declares a field whose key is left out where it is None, because it does not apply to every spec."""
    return field(default=None, metadata={"optional": True})


def inline() -> Any:
    """Declares a field whose own keys stand beside those of the result that holds it."""
    return field(metadata={"inline": True})


def to_json(result: Any, wording: Wording | None = None) -> Any:
    """Plain dicts, lists, finite numbers and text. With `wording`, each diagnostic has its `message` too."""
    if result is None or isinstance(result, str | int):
        return result
    if isinstance(result, float):
        return float(result) if math.isfinite(result) else None
    if isinstance(result, np.generic):
        return to_json(result.item())
    if isinstance(result, Diagnostic):
        message = {"message": wording(result)} if wording else {}
        return {"code": result.code, **message, "fields": to_json(result.fields)}
    if is_dataclass(result):
        return _object(result, wording)
    if isinstance(result, Mapping):
        return {key: to_json(value, wording) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [to_json(item, wording) for item in result]
    return result


def _object(result: Any, wording: Wording | None) -> Json:
    content: Json = {}
    for declared in fields(result):
        value = to_json(getattr(result, declared.name), wording)
        if declared.metadata.get("inline"):
            content |= value or {}
        elif value is not None or not declared.metadata.get("optional"):
            content[declared.name] = value
    return content
