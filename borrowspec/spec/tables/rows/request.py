"""What a spec asks of a table, and what each kind of table holds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from borrowspec.errors import Location
from borrowspec.spec.document import Text
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.tables.formats.grids import CellGrid

Named = tuple[str, ...] | Expression
"""What `columns` gives for a key: one header, several that are joined, or a formula."""


@dataclass(frozen=True)
class Request:
    """A table with the keys that stand beside its name."""

    name: str
    """As typed."""
    at: Location
    grids: Sequence[CellGrid]
    sheet: str | None
    columns: Mapping[str, Named]
    column_lines: Mapping[str, Location]
    where: Mapping[Text, Sequence[Text]]
    exclude: Mapping[Text, str]
    constants: Collection[str]
    """The names, other than headers, that a formula may use."""

    def formula(self, key: str) -> Expression | None:
        """None for a key that is read from its cells as they are."""
        named = self.columns.get(key)
        return None if named is None or isinstance(named, tuple) else named


@dataclass(frozen=True)
class Layout:
    """What one kind of table holds."""

    noun: str
    """What its rows are, in the plural."""
    headers: Mapping[str, Sequence[str]]
    """Each column's key, with the other headers that it is known by."""
    required: Collection[str]
    labels: Collection[str]
    """The keys whose cells are text. They say nothing about how the table writes numbers."""
    counts: Collection[str]
    """The keys whose cells are whole numbers."""
    max_rows: int
    values: Collection[str] = ()
    """Words that are at home in a row, although a header may have them too."""
