"""The keys that stand beside the name of any table."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from borrowspec.spec.document import Entries
from borrowspec.spec.schema.base import Keys, Value, about, as_list, list_or_other, shape_of


class ComputedKeys(Keys):
    """A column that is computed from others."""

    formula: Value = Field(description="In the table's headers, where an underscore stands for a space or a dot")


Column = Annotated[
    Annotated[str, Tag("<text>")]
    | Annotated[list[str], Field(min_length=1), Tag("<list>")]
    | Annotated[ComputedKeys, Tag("<other>")],
    Discriminator(shape_of),
]
Selected = Annotated[list[str], Field(min_length=1), BeforeValidator(as_list, json_schema_input_type=list[str] | str)]
Cell = Annotated[
    Annotated[str, Tag("<other>")] | Annotated[tuple[str, str], Tag("<list>")], Discriminator(list_or_other)
]
InlineTable = Annotated[list[dict[str, Cell]], Field(min_length=1), Tag("<table>")]
"""Rows with any columns, whose cells stay text until the table is read."""


class TableKeys(Keys):
    """The keys that choose a table's sheet, rows and columns."""

    columns: dict[str, Column] | None = about("Our name for a column to its header, its headers, or {formula: ...}")
    where: dict[str, Selected] | None = about("A header to the values that a row must have to be read", min_length=1)
    exclude: dict[str, str] | None = about("A study, or a patient's id, to the reason for leaving it out", min_length=1)
    sheet: str | None = about("In a workbook with several tables, the sheet to read")

    table_keys: ClassVar[tuple[str, ...]] = ("columns", "where", "exclude", "sheet")


def is_stratified(heterogeneity: Any) -> bool:
    """Whether it was typed as strata, and not as one prior."""
    return isinstance(heterogeneity, dict) and bool(heterogeneity.keys() & {"by", "strata"})


class StudyTableKeys(TableKeys):
    """The same for a table of studies."""

    @model_validator(mode="before")
    @classmethod
    def _free_the_columns(cls, data: Any) -> Any:
        """Inline rows have the keys of a study, unless something gives other columns a meaning.

        They are then made plain dicts, which is how the type of `studies` tells the two apart.
        """
        rows = data.get("studies")
        if not isinstance(rows, list) or not all(isinstance(row, Entries) for row in rows):
            return data
        gives_meaning = data.keys() & {"columns", "where", "measure", "covariates"}
        if gives_meaning or is_stratified(data.get("heterogeneity")) or any("mean" in row for row in rows):
            return {**data, "studies": [dict(row) for row in rows]}
        return data
