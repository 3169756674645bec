"""The keys that stand beside the name of any table."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from borrowspec.spec.document import Entries
from borrowspec.spec.schema.base import Keys, Value, about


def _shape(value: Any) -> str:
    if isinstance(value, str):
        return "<text>"
    return "<list>" if isinstance(value, list | tuple) else "<other>"


def _cell_shape(value: Any) -> str:
    return "<list>" if isinstance(value, list | tuple) else "<text>"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class ComputedKeys(Keys):
    formula: Value = Field(description="In the table's headers, where an underscore stands for a space or a dot")


Text = Annotated[str, Tag("<text>")]
Column = Annotated[
    Text | Annotated[list[str], Field(min_length=1), Tag("<list>")] | Annotated[ComputedKeys, Tag("<other>")],
    Discriminator(_shape),
]
Selected = Annotated[list[str], Field(min_length=1), BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]
Cell = Annotated[Text | Annotated[tuple[str, str], Tag("<list>")], Discriminator(_cell_shape)]
InlineTable = Annotated[list[dict[str, Cell]], Field(min_length=1), Tag("<table>")]
"""Rows with any columns, whose cells stay text until the table is read."""


class TableKeys(Keys):
    columns: dict[str, Column] | None = about("Our name for a column to its header, its headers, or {formula: ...}")
    where: dict[str, Selected] | None = about("A header to the values that a row must have to be read", min_length=1)
    exclude: dict[str, str] | None = about("A study, or a patient's id, to the reason for leaving it out", min_length=1)
    sheet: str | None = about("In a workbook with several tables, the sheet to read")

    table_keys: ClassVar[tuple[str, ...]] = ("columns", "where", "exclude", "sheet")


class StudyTableKeys(TableKeys):
    @model_validator(mode="before")
    @classmethod
    def _free_the_columns(cls, data: Any) -> Any:
        """Inline rows have the keys of a study, unless something gives other columns a meaning.

        They are then made plain dicts, which is how the type of `studies` tells the two apart.
        """
        rows = data.get("studies")
        if not isinstance(rows, list) or not all(isinstance(row, Entries) for row in rows):
            return data
        if data.keys() & {"columns", "where", "measure"} or any("mean" in row for row in rows):
            return {**data, "studies": [dict(row) for row in rows]}
        return data
