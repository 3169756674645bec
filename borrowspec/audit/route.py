"""The recomputed output on one grid, read by path."""

from collections.abc import Callable
from typing import Any

from borrowspec.audit.direct.integration.effort import BREAKDOWN, Absent, Effort, Exhausted, Unchecked
from borrowspec.audit.direct.results.numbers import Nullable, RecomputedPart
from borrowspec.audit.paths import Path

NO_ROUTE = "the audit has no second route to this quantity"
_PLACES = ("control", "outcome", "grid", "control_events", "agreement", "no_effect", "largest_at", "smallest_at")
_METHODS = ("error_estimate", "complete")
_REASONS = {
    **dict.fromkeys(_METHODS, "it describes the main computation, not the model"),
    **dict.fromkeys(_PLACES, "it says where other numbers are listed, and is no result"),
}
"""Why the recomputed output lacks a key."""


class Route:
    """The recomputed output. Each part is worked out once, when a path first leads through it."""

    def __init__(self, root: Callable[[], RecomputedPart], effort: Effort) -> None:
        self._root = root
        self._effort = effort
        self._nodes: dict[Path, Any] = {}
        self._nullable: set[Path] = set()

    def _child(self, path: Path) -> Any:
        """What the parent holds under the path's last key. It may be a function that is still to be called."""
        if not path:
            return self._root()
        parent, key = self.node(path[:-1]), path[-1]
        if parent is None:
            return None
        if isinstance(parent, dict) and key in parent:
            return parent[key]
        if isinstance(parent, list) and key == "length":
            return len(parent)
        if isinstance(parent, list) and isinstance(key, int) and key < len(parent):
            return parent[key]
        raise Unchecked(_REASONS.get(str(key), NO_ROUTE))

    def _worked_out(self, path: Path) -> Any:
        node = self._child(path)
        while callable(node) or isinstance(node, Nullable):
            if isinstance(node, Nullable):
                self._nullable.add(path)
                node = node.part
            else:
                self._effort.spend()
                node = node()
        return node

    def node(self, path: Path) -> Any:
        """A number, a verdict, a part with more inside, or None for what does not exist. Raises Unchecked."""
        if path not in self._nodes:
            try:
                self._nodes[path] = self._worked_out(path)
            except Exhausted:
                # A later stage has work of its own, and may still need this part.
                raise
            except Absent:
                self._nodes[path] = None
            except Unchecked as reason:
                self._nodes[path] = Unchecked(str(reason))
            except (ArithmeticError, ValueError):
                self._nodes[path] = Unchecked(BREAKDOWN)
        if isinstance(self._nodes[path], Unchecked):
            raise Unchecked(str(self._nodes[path]))
        return self._nodes[path]

    def allows_null(self, path: Path) -> bool:
        """Whether null is right at this path, though a value may be right too. Raises Unchecked."""
        try:
            return self.node(path) is None or path in self._nullable
        except Unchecked:
            if path in self._nullable:
                return True
            raise
