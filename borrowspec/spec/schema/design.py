"""The keys of `design` and `sensitivity`."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from borrowspec.errors import listing
from borrowspec.metrics import DEFAULTS, SELECTABLE
from borrowspec.spec.schema.base import Keys, Value, about, list_or_other, shape_of, text_or_other
from borrowspec.spec.schema.priors import Interval, PriorKeys

MetricName = Literal[SELECTABLE]  # type: ignore[valid-type]


class StepsKeys(Keys):
    """Evenly spaced values."""

    start: Value = Field(alias="from", description="The first value")
    to: Value = Field(description="The last value")
    steps: int = Field(description="How many values, with both ends included")


Grid = Annotated[
    Annotated[Annotated[list[Value], Field(min_length=1)], Tag("<list>")]
    | Annotated[Value, Tag("<text>")]
    | Annotated[StepsKeys, Tag("<other>")],
    Discriminator(shape_of),
]
_ValueOrList = Annotated[
    Annotated[Value, Tag("<other>")] | Annotated[list[Value], Field(min_length=1), Tag("<list>")],
    Discriminator(list_or_other),
]
TruthGrid = Annotated[
    Annotated[Annotated[list[_ValueOrList], Field(min_length=1)], Tag("<list>")]
    | Annotated[Value, Tag("<text>")]
    | Annotated[StepsKeys, Tag("<other>")],
    Discriminator(shape_of),
]
"""As `Grid`, but that a control's hazard may itself be a list, with a value for each interval."""
Truth = Annotated[dict[str, TruthGrid], Tag("<other>")]
TruthList = Annotated[Annotated[list[dict[str, TruthGrid]], Field(min_length=1)], Tag("<list>")]
Truths = Annotated[Truth | TruthList, Discriminator(list_or_other)]
TruthsOrWorstCase = Annotated[
    Truth | TruthList | Annotated[Literal["worst_case"], Tag("<text>")], Discriminator(shape_of)
]
PriorOrWord = Annotated[
    Annotated[str, Field(description="`prior` for the arm's own prior, or `prior/NAME` for a component"), Tag("<text>")]
    | Annotated[PriorKeys, Tag("<other>")],
    Discriminator(text_or_other),
]


class WorstCaseKeys(Keys):
    """Where the largest type I error is sought."""

    control: Interval = Field(description="[low, high]: the range of the control's true value")


def _switch_or_range(value: object) -> str:
    return "<text>" if isinstance(value, str | bool) else "<other>"


WorstCaseRequest = Annotated[
    Annotated[bool, Tag("<text>")] | Annotated[WorstCaseKeys, Tag("<other>")], Discriminator(_switch_or_range)
]


class SolveKeys(Keys):
    """One search for the value of a constant."""

    vary: str = Field(description="The constant to solve for")
    within: Interval = Field(description="[low, high]: the range to search")
    power: Value | None = about("Find the smallest whole value at which success is this likely at every `truth`")
    type_1_error: Value | None = about("Find where the chance of success at every `truth` meets this limit")
    truth: TruthsOrWorstCase = Field(description="Where the target must hold: as in `design.truth`, or `worst_case`")
    inner: str | None = about("Another entry of `solve`, solved afresh at every value tried", alias="given")

    exactly_one = (("power",), ("type_1_error",))


class DesignKeys(Keys):
    """The operating characteristics that are asked for."""

    truth: Truths | None = about("True values of the parameter, any `control` and nuisance parameters; or a list")
    metrics: list[MetricName] | None = about(f"By default {listing(DEFAULTS, 'and')}", min_length=1)
    priors: dict[str, dict[str, PriorOrWord]] | None = about("Name to design priors, keyed like `truth`")
    binding_futility: bool | None = about("True if type I errors may count on the looks' stops for futility")
    worst_case: WorstCaseRequest | None = about("The range in which the largest type I error is sought, or false")
    events: Value | None = about("A survival trial ends at so many events in all, or at `follow_up` if that is sooner")
    trials: Value | None = about("How many trials are simulated at each truth, in a design that must be; 62,500")
    solve: dict[str, SolveKeys] | None = about("Name to a search for a sample size, a threshold or a weight")
