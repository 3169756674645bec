"""The keys of `looks`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from borrowspec.spec.schema.base import Criteria, Keys, Value, about, as_list, shape_of, text_or_other
from borrowspec.spec.schema.design import Grid

Amount = Annotated[
    Annotated[Value, Tag("<text>")] | Annotated[dict[str, Value], Tag("<other>")], Discriminator(text_or_other)
]
"""One value for a single arm, or a value for each of some arms."""


class SizeStepsKeys(Keys):
    """Evenly spaced sizes."""

    start: Amount = Field(alias="from", description="The first size")
    to: Amount = Field(description="The last size")
    steps: int = Field(description="How many looks, with both ends included")


def _shape_of_size(value: Any) -> str:
    if isinstance(value, SizeStepsKeys) or (isinstance(value, dict) and value.keys() & SizeStepsKeys.known()):
        return "<steps>"
    return shape_of(value)


Sizes = Annotated[
    Annotated[Value, Tag("<text>")]
    | Annotated[Annotated[list[Amount], Field(min_length=1)], Tag("<list>")]
    | Annotated[SizeStepsKeys, Tag("<steps>")]
    | Annotated[dict[str, Grid], Tag("<other>")],
    Discriminator(_shape_of_size),
]


class LookKeys(Keys):
    """One rule, at one or more interim analyses."""

    fraction: Grid | None = about("Of every planned size, rounded up to a whole patient; or a list of such")
    size: Sizes | None = about("The total so far, and with two arms arm to size; or a list of such")
    success: Criteria | None = about("Criteria, all of which must hold to stop for success")
    futility: Criteria | None = about("Criteria, all of which must hold to stop for futility")
    resize: Amount | None = about("At the last look: the final size, or arm to final size, as a formula in `ess`")

    exactly_one = (("fraction",), ("size",))


Looks = Annotated[list[LookKeys], BeforeValidator(as_list, json_schema_input_type=list[LookKeys] | LookKeys)]
