"""The keys of data, hypothetical or real."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, create_model

from borrowspec.errors import Location, in_full
from borrowspec.expressions.parser import Tree
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import Regression
from borrowspec.likelihoods.inputs import Inputs, Key
from borrowspec.spec.document import Entries, placed
from borrowspec.spec.schema.base import Keys, Parsed, Value, about, as_list
from borrowspec.spec.schema.tables import InlineTable, TableKeys


def _merged(names: list[str], more: Sequence[str]) -> list[str]:
    """The names with the new ones of `more`, each put before the known name that follows it there."""
    merged = list(names)
    position = len(merged)
    for name in reversed(more):
        if name not in merged:
            merged.insert(position, name)
        position = merged.index(name)
    return merged


def data_fields(keys_of: Callable[[Inputs], Sequence[Key]]) -> dict[str, Any]:
    """The fields for these keys of every likelihood. Each one's description names the likelihoods that have it."""
    names: list[str] = []
    keys: dict[str, Key] = {}
    owners: dict[str, list[str]] = defaultdict(list)
    for likelihood in LIKELIHOODS.values():
        if isinstance(likelihood, Regression):
            continue
        names = _merged(names, [key.name for key in keys_of(likelihood.inputs)])
        for key in keys_of(likelihood.inputs):
            keys.setdefault(key.name, key)
            owners[key.name].append(likelihood.key)
    fields = {}
    for name in names:
        kind = tuple[Value, Value] if keys[name].is_interval else Value
        fields[name] = (kind | None, about(f"{', '.join(sorted(owners[name]))}: {keys[name].meaning}"))
    return fields


def outcome_keys() -> type[Keys]:
    """The class that has the data keys of every likelihood."""
    return create_model("_DataKeys", __base__=Keys, **data_fields(lambda inputs: inputs.data))


if TYPE_CHECKING:
    _DataKeys = Keys
else:
    _DataKeys = outcome_keys()


class OutcomeKeys(_DataKeys):
    """One group's data."""

    @classmethod
    def with_values(cls, values: Mapping[str, Tree], at: Location, **text: str | None) -> Self:
        """As if these values had been typed at that place. `ci_lower` and `ci_upper` make `ci`."""
        fields: dict[str, Any] = {}
        for key, tree in values.items():
            fields[key] = Parsed(in_full(tree) if isinstance(tree, Fraction) else "as computed", tree, at)
        if "ci_lower" in fields:
            fields["ci"] = fields.pop("ci_lower"), fields.pop("ci_upper")
        return cls.built(placed(Entries(), at), fields | text)


class IntervalKeys(Keys):
    """One arm's data under a piecewise constant baseline."""

    events: Annotated[list[Value], BeforeValidator(as_list)] = Field(description="The events in each interval")
    exposure: Annotated[list[Value], BeforeValidator(as_list)] = Field(description="The time at risk in each interval")
    n: Value | None = about("The number of patients")


def _totals_or_lists(value: Any) -> str:
    if isinstance(value, dict):
        return "<list>" if any(isinstance(value.get(key), list) for key in ("events", "exposure")) else "<other>"
    return "<list>" if isinstance(value, IntervalKeys) else "<other>"


ArmData = Annotated[
    Annotated[OutcomeKeys, Tag("<other>")] | Annotated[IntervalKeys, Tag("<list>")], Discriminator(_totals_or_lists)
]


def _file_or_table(value: Any) -> str:
    return "<file>" if isinstance(value, str) else "<table>"


Patients = Annotated[Annotated[str, Tag("<file>")] | InlineTable, Discriminator(_file_or_table)]


class OccasionKeys(TableKeys):
    """What any set of data may say beside its totals."""

    borrowspec: str | None = about("The format version; optional in a data file")
    patients: Patients | None = about("A file with a row for each patient, or the rows, in place of the totals")
    coding: dict[str, dict[str, Value]] | None = about("For `patients`, the number of each label in a column")
    look: int | None = about("The planned look, counted from 1, whose rules judge these data")
    interim: bool | None = about("True at an interim look: no verdict, but the predictive probability of success")


class DataKeys(OutcomeKeys, OccasionKeys):
    """A scenario, or a file of real data."""

    treatment: ArmData | None = about("With two arms: the treatment arm's data")
    control: ArmData | None = about("With two arms: the control arm's data")
