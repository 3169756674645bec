"""The keys of an elicited prior, which stand in place of a family's arguments."""

from typing import Any

from pydantic import Field, field_serializer

from borrowspec.errors import nearest
from borrowspec.spec.document import LONGEST_SHOWN, Entries, Text, placed
from borrowspec.spec.fingerprint import canonical
from borrowspec.spec.schema.base import Bound, Expression, Keys, Value, list_or_other

KEYS = {
    "quantiles": "Elicited: each probability, with the value that has so much below it",
    "histogram": "Elicited: `edges`, and the `chips` in each bin between them",
}
EXAMPLES = {"quantiles": "{0.25: ..., 0.5: ..., 0.75: ...}", "histogram": "{edges: [...], chips: [...]}"}

_NUMBER = {"type": ["number", "string"]}
_NUMBERS = {"type": "array", "items": _NUMBER}
FOR_EDITORS: dict[str, dict[str, Any]] = {
    "quantiles": {"type": "object", "additionalProperties": _NUMBER, "minProperties": 2},
    "histogram": {
        "type": "object",
        "properties": {"edges": _NUMBERS, "chips": _NUMBERS},
        "required": ["edges", "chips"],
        "additionalProperties": False,
    },
}


class QuantileKeys(Keys):
    """The mapping from probabilities to values. It is held as pairs, since its keys are formulas too."""

    pairs: list[tuple[Value, Value]]

    @field_serializer("pairs")
    def _in_any_order(self, pairs: list[tuple[Expression, Expression]]) -> list[list[str]]:
        return sorted([canonical(part.tree) for part in pair] for pair in pairs)


class HistogramKeys(Keys):
    """Chips that were placed in bins."""

    edges: list[Bound] = Field(description="The edges of the bins, rising")
    chips: list[Value] = Field(description="The chips in each bin")


class _Quantiles(Entries):
    """A mapping that stands under `quantiles`."""


class _Histogram(Entries):
    """One that stands under `histogram`."""


def with_judgements_marked(arguments: dict[Any, Any]) -> dict[Any, Any]:
    """A family's arguments, in which `shape_of_argument` can tell the judgements without seeing their key."""
    marked = dict(arguments)
    for key, value in arguments.items():
        meant = nearest(key[:LONGEST_SHOWN], KEYS) if isinstance(value, Entries) else None
        if meant == "quantiles":
            pairs = Entries({placed(Text("pairs"), key.at): [list(pair) for pair in value.items()]})
            marked[key] = placed(_Quantiles(pairs), key.at)
        elif meant == "histogram":
            marked[key] = placed(_Histogram(value), value.at)
    return marked


def shape_of_argument(value: Any) -> str:
    if isinstance(value, _Quantiles | QuantileKeys):
        return "<quantiles>"
    return "<histogram>" if isinstance(value, _Histogram | HistogramKeys) else list_or_other(value)
