"""The numbers in a command's JSON, by their paths."""

from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def children(node: Any) -> list[tuple[str | int, Any]]:
    """A diagnostic has none: its fields only word a message, and are no results."""
    if isinstance(node, dict) and isinstance(node.get("code"), str):
        return []
    return list(node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ())


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Numbers, verdicts and nulls; text is left out."""
    if isinstance(node, dict | list):
        for key, child in children(node):
            yield from leaves(child, (*path, key))
    elif not isinstance(node, str):
        yield path, node


def lookup(node: Any, path: Path) -> Any:
    """None where the path leads nowhere."""
    for key in path:
        node = dict(children(node)).get(key)
    return node


def matches(path: Path, *patterns: str) -> bool:
    """Whether the path starts as one of the patterns does. In those, * is any key, and | parts the choices for one."""

    def starts_as(pattern: list[str]) -> bool:
        pairs = zip(path, pattern, strict=False)
        return len(path) >= len(pattern) and all(wanted == "*" or key in wanted.split("|") for key, wanted in pairs)

    return any(starts_as(pattern.split(".")) for pattern in patterns)
