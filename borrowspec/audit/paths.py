"""The numbers in a command's JSON, by their paths."""

from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]

_MODELS = ("", "alternatives.*.")
_DESIGNS = ("design.", "design.comparator.", "design.alternatives.*.")
_WHOLES = (
    *_MODELS,
    *(f"{model}results.*." for model in (*_MODELS, "sensitivity.*.*.")),
    *_DESIGNS,
    *(f"{design}points.*." for design in _DESIGNS),
)
_BEFORE_SUBSTUDY = tuple(f"{whole}comparisons|groups.*" for whole in _WHOLES)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def children(node: Any) -> list[tuple[str | int, Any]]:
    """The keys and values of a dict, or the positions and entries of a list. Anything else has none."""
    if isinstance(node, dict):
        return list(node.items())
    if isinstance(node, list):
        return list(enumerate(node))
    return []


def is_diagnostic(node: Any) -> bool:
    """Whether the node is a diagnostic. Its path cannot tell, as a component or a scenario may have any name."""
    return isinstance(node, dict) and isinstance(node.get("code"), str)


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Numbers, verdicts and nulls, with their paths. Text and diagnostics are left out."""
    if isinstance(node, str) or is_diagnostic(node):
        return
    if isinstance(node, dict | list):
        for key, child in children(node):
            yield from leaves(child, (*path, key))
    else:
        yield path, node


def lookup(node: Any, path: Path) -> Any:
    """The value at a path, or None where the path leads nowhere."""
    for key in path:
        node = dict(children(node)).get(key)
    return node


def _starts_as(path: Path, pattern: str) -> bool:
    steps = pattern.split(".")
    if len(path) < len(steps):
        return False
    return all(step == "*" or key in step.split("|") for key, step in zip(path, steps, strict=False))


def matches(path: Path, *patterns: str) -> bool:
    """Whether the path starts as one of the patterns does. In those, * is any key, and a|b is either of the two."""
    return any(_starts_as(path, pattern) for pattern in patterns)


def without_substudy(path: Path) -> Path:
    """A path into one comparison or group, as it would be in the output of an ordinary analysis. Others stay."""
    for pattern in _BEFORE_SUBSTUDY:
        if _starts_as(path, pattern):
            start = pattern.count(".") - 1
            return path[:start] + path[start + 2 :]
    return path


def is_at(path: Path, *patterns: str) -> bool:
    """Whether the whole path is one of the patterns."""
    return any(len(path) == pattern.count(".") + 1 and _starts_as(path, pattern) for pattern in patterns)
