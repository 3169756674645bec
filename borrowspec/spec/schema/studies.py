"""The keys of a table of historical studies."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, create_model

from borrowspec.spec.schema.base import about
from borrowspec.spec.schema.data import OutcomeKeys, data_fields
from borrowspec.spec.schema.tables import InlineTable


class _Named(OutcomeKeys):
    """Gives `study` its place before the keys that only a study has."""

    study: str = Field(description="The study's name")


if TYPE_CHECKING:
    _StudyNumbers = _Named
else:
    _StudyNumbers = create_model("_StudyNumbers", __base__=_Named, **data_fields(lambda inputs: inputs.study_only))


class StudyKeys(_StudyNumbers):
    """One historical study, typed in a spec."""

    exclude: str | None = about("Leaves the study out, for this reason; it may then lack its numbers")


def _form(value: Any) -> str:
    """A file's name; a table with any columns; or rows that have the keys of a study."""
    if isinstance(value, str):
        return "<file>"
    return "<table>" if isinstance(value, list) and value and type(value[0]) is dict else "<rows>"


Studies = Annotated[
    Annotated[str, Tag("<file>")] | Annotated[list[StudyKeys], Tag("<rows>")] | InlineTable, Discriminator(_form)
]
MeasureName = Literal["log_odds_ratio", "log_risk_ratio", "risk_difference", "log_rate_ratio", "mean_difference"]
