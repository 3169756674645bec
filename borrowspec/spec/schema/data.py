"""The keys of data, hypothetical or real."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import Discriminator, Tag

from borrowspec.errors import Location
from borrowspec.expressions.parser import Tree
from borrowspec.spec.document import Entries, placed
from borrowspec.spec.schema.base import Node, Parsed, Value, about
from borrowspec.spec.schema.tables import InlineTable, TableKeys


class Outcome(Node):
    estimate: Value | None = about("normal: the estimate")
    ratio: Value | None = about("normal: a ratio, whose log is the estimate; `ci` is then an interval for the ratio")
    se: Value | None = about("normal: the standard error of the estimate")
    ci: tuple[Value, Value] | None = about("normal: a confidence interval [low, high], in place of `se`")
    ci_level: Value | None = about("normal: the level of `ci`; 0.95 unless given")
    sd: Value | None = about("normal: the sd of one observation, if not the planned one")
    events: Value | None = about("binomial, poisson: the number of events")
    n: Value | None = about("binomial, normal: the number of patients")
    exposure: Value | None = about("poisson: the total time at risk")

    @classmethod
    def with_values(cls, values: Mapping[str, Tree], at: Location, **text: str | None) -> Self:
        """As if these values had been typed at that place. `ci_lower` and `ci_upper` make `ci`."""
        fields: dict[str, Any] = {
            key: Parsed(f"{float(tree):.12g}" if isinstance(tree, Fraction) else "as computed", tree, at)
            for key, tree in values.items()
        }
        if "ci_lower" in fields:
            fields["ci"] = fields.pop("ci_lower"), fields.pop("ci_upper")
        node = cls.model_construct(None, **fields, **text)
        node._entries = placed(Entries(), at)
        return node


def _is_file(value: Any) -> str:
    return "<file>" if isinstance(value, str) else "<table>"


Patients = Annotated[Annotated[str, Tag("<file>")] | InlineTable, Discriminator(_is_file)]


class Data(Outcome, TableKeys):
    borrowspec: str | None = about("The format version; optional in a data file")
    treatment: Outcome | None = about("With two arms: the treatment arm's data")
    control: Outcome | None = about("With two arms: the control arm's data")
    patients: Patients | None = about("A file with a row for each patient, or the rows, in place of the totals")
    coding: dict[str, dict[str, Value]] | None = about("For `patients`, the number of each label in a column")
    interim: bool | None = about("True at an interim look: no verdict, but the predictive probability of success")
