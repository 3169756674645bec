"""The recomputed output on one grid, read by path."""

from typing import Any

from borrowspec.audit.direct.integration.effort import Absent, Effort, Exhausted, Unchecked
from borrowspec.audit.direct.model.pieces import Reader
from borrowspec.audit.direct.recomputed_results import mirror
from borrowspec.audit.direct.results.numbers import Nullable
from borrowspec.audit.paths import Path
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan

NO_ROUTE = "the audit has no second route to this quantity"
BREAKDOWN = "the audit's own grid breaks down on it"
_PLACES = ("control", "outcome", "grid", "control_events", "agreement", "no_effect", "largest_at", "smallest_at")
_METHODS = ("error_estimate", "complete", "examined_from", "examined_up_to")
_REASONS = {
    **dict.fromkeys(_METHODS, "it describes the main computation, not the model"),
    **dict.fromkeys(_PLACES, "it says where other numbers are listed, and is no result"),
}


class Route:
    """Each part is worked out once, when a path first leads through it."""

    def __init__(self, plan: Plan, output: Json, effort: Effort) -> None:
        self.effort, self.plan, self.output = effort, plan, output
        self.nodes: dict[Path, Any] = {}
        self.nullable: set[Path] = set()

    def _child(self, path: Path) -> Any:
        if not path:
            return mirror(self.plan, Reader(self.effort), self.output)
        parent, key = self.node(path[:-1]), path[-1]
        if parent is None:
            return None
        if isinstance(parent, dict) and key in parent:
            return parent[key]
        if isinstance(parent, list) and isinstance(key, int) and key < len(parent):
            return parent[key]
        raise Unchecked(_REASONS.get(str(key), NO_ROUTE))

    def _worked_out(self, path: Path) -> Any:
        node = self._child(path)
        while callable(node) or isinstance(node, Nullable):
            if isinstance(node, Nullable):
                self.nullable.add(path)
                node = node.part
            else:
                self.effort.spend()
                node = node()
        return node

    def node(self, path: Path) -> Any:
        """A number, a verdict, a part with more inside, or None for what does not exist. Raises Unchecked."""
        if path not in self.nodes:
            try:
                self.nodes[path] = self._worked_out(path)
            except Exhausted:
                # A later stage has work of its own, and may still need this part.
                raise
            except Absent:
                self.nodes[path] = None
            except Unchecked as reason:
                self.nodes[path] = Unchecked(str(reason))
            except (ArithmeticError, ValueError):
                self.nodes[path] = Unchecked(BREAKDOWN)
        if isinstance(self.nodes[path], Unchecked):
            raise Unchecked(str(self.nodes[path]))
        return self.nodes[path]

    def allows_null(self, path: Path) -> bool:
        """Whether the path was found to be right as null, though it may have a value too."""
        try:
            return self.node(path) is None or path in self.nullable
        except Unchecked:
            if path in self.nullable:
                return True
            raise
