"""From the keys beside a table's name to a request for the reader, and from what it read to the ledger."""

from collections.abc import Callable, Collection, Hashable
from pathlib import PurePath
from typing import Any, Protocol, TypeVar

from borrowspec.errors import Location
from borrowspec.spec.document import Frame, Text, Unreadable
from borrowspec.spec.files import beside
from borrowspec.spec.schema.base import as_list
from borrowspec.spec.schema.tables import ComputedKeys, TableKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.tables.formats.grids import CellGrid
from borrowspec.spec.tables.formats.in_memory import frame_grid, inline_grid
from borrowspec.spec.tables.formats.sources import TableFile, open_table
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tables.rows.request import Named, Request

_JOINED = ("study", "patient")
"""The keys that may be made of several columns."""
_TEXT = ("study", "patient", "exclude")


class _Result(Protocol):
    """What any reader of a table returns."""

    @property
    def reading(self) -> Reading: ...


Result = TypeVar("Result", bound=_Result)


def _named(scope: Scope, node: TableKeys, key: str) -> Named | None:
    """What `columns` gives for a key, or None after a mistake."""
    assert node.columns is not None
    column = node.columns[key]
    at = node.line_of("columns", key)
    if isinstance(column, str):
        return (column,)
    if isinstance(column, list) and key in _JOINED:
        return tuple(column)
    if isinstance(column, list):
        scope.refuse(at, f"'{key}' cannot join several columns; name one, or compute it with {{formula: ...}}")
    elif key in _TEXT:
        scope.refuse(at, f"'{key}' is text, which no formula gives; name its column")
    elif not column.broken and column.formula.tree is not None:
        return column.formula
    return None


def _has_reported_mistake(typed: Any) -> bool:
    if isinstance(typed, dict):
        return not getattr(typed, "complete", True) or any(map(_has_reported_mistake, typed.values()))
    return any(map(_has_reported_mistake, typed)) if isinstance(typed, list) else isinstance(typed, Unreadable)


def _grids(scope: Scope, node: TableKeys, key: str) -> tuple[str, list[CellGrid]]:
    """The table's name, and its grids. A file is opened once, however often the spec uses it."""
    typed = node.typed(key)
    at = node.line_of(key)
    files = scope.workspace.ledger.files
    if isinstance(typed, list):
        return str(Location(PurePath(at.file).name, at.line)), [inline_grid(typed, at)]
    if isinstance(typed, Frame):
        return str(typed), [frame_grid(typed.frame, str(typed))]
    path = beside(scope.folder, typed)
    if not isinstance(files.setdefault(path, None), TableFile):
        files[path] = open_table(path, at)
    return str(typed), files[path].grids


def _request(scope: Scope, node: TableKeys, key: str, wanted: Collection[str]) -> Request | None:
    """The table under `key`, with the keys beside its name, or None after a mistake."""
    named = {column: _named(scope, node, column) for column in node.columns or {} if column in wanted}
    columns = {column: value for column, value in named.items() if value is not None}
    typed = [node.typed(given) for given in node.given(key, *node.table_keys)]
    if len(columns) < len(named) or _has_reported_mistake(typed):
        return None
    where: dict[Text, Any] = node.typed("where") if node.where else {}
    name, grids = _grids(scope, node, key)
    return Request(
        name=name,
        at=node.line_of(key),
        grids=grids,
        sheet=node.sheet,
        columns=columns,
        column_lines={column: node.line_of("columns", column) for column in columns},
        where={header: as_list(values) for header, values in where.items()},
        exclude=node.typed("exclude") if node.exclude else {},
        constants={*scope.names, "pi"},
    )


def _declare_inline_columns(scope: Scope, node: TableKeys, key: str, reading: Reading) -> None:
    """A column that this model leaves may serve an alternative, so only the whole spec shows that it is unused."""
    ledger = scope.workspace.ledger
    first: dict[str, Location] = {}
    for row in reversed(node.typed(key)):
        first |= {str(header): header.at for header in row}
    for header, at in first.items():
        ledger.declared[at, header] = "column"
        if header not in reading.unread and f"{header}_lower" not in reading.unread:
            ledger.used.add((at, header))


def read_table(
    scope: Scope, node: TableKeys, key: str, wanted: Collection[str], read: Callable[[Request], Result], how: Hashable
) -> Result | None:
    """What `read` makes of the table under `key`, or None after a mistake. `wanted` are the keys that it may read.

    Alternatives share the result if they read the table in the same way, which `how` describes.
    """
    ledger = scope.workspace.ledger
    tables = ledger.tables
    use = (id(node.typed()), how, frozenset(scope.names))
    if use not in tables:
        tables[use] = None
        before = len(ledger.problems)
        with scope.collecting():
            request = _request(scope, node, key, wanted)
            tables[use] = request and read(request)
        ledger.table_problems[use] = ledger.problems[before:]
    elif scope.substudy:
        # They are those of the whole table, and not of the substudy that first asked for it.
        ledger.problems += ledger.table_problems[use]
    result: Result | None = tables[use]
    if result is None:
        scope.skip()
    elif isinstance(node.typed(key), list):
        _declare_inline_columns(scope, node, key, result.reading)
    return result


def sign(scope: Scope, node: TableKeys, key: str, content: Any, by_name_alone: bool = True) -> None:
    """Enters what a file or a frame held into the fingerprint. Inline rows are in it already.

    Where one table can be read in several ways, the content goes with the keys that chose it, so that moving rows
    from one reading to another changes the fingerprint. Signed specs fix the form without them.
    """
    name = getattr(node, key)
    if isinstance(name, list) or scope.workspace.ledger.problems:
        return
    is_computed = any(isinstance(column, ComputedKeys | list) for column in (node.columns or {}).values())
    if node.where or is_computed or not by_name_alone:
        content = [node.model_dump(include=set(node.table_keys), exclude_defaults=True), content]
    scope.workspace.ledger.record(name, content)
