"""The keys of a structure's file."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import Regression
from borrowspec.spec.schema.base import Expression, Keys, Value, about
from borrowspec.spec.schema.priors import PriorKeys, PriorOrValue
from borrowspec.spec.schema.spec import Scalar

if TYPE_CHECKING:
    LikelihoodName = str
else:
    LikelihoodName = Literal[tuple(LIKELIHOODS)]


def _priors_description() -> str:
    clauses = ["The prior for each likelihood"]
    for declared in LIKELIHOODS.values():
        if isinstance(declared, Regression):
            clauses.append(f"`{declared.approximation.key}` also serves `{declared.key}`")
        elif declared.history:
            clauses.append(f"`{declared.history.key}` also serves `{declared.key}`")
    return "; ".join(clauses)


class InputKeys(Keys):
    """What a structure says about one of its inputs."""

    kind: Literal["value", "prior"] = Field(default="value", description="Whether it is a value or a whole prior")
    description: str | None = about("What it means")
    default: PriorOrValue | None = about("What it is when left out")
    choices: dict[str, Value] | None = about("Each word that it may be, with the formula that it then stands for")
    lower: Value | None = about("The least value allowed; for a prior, the least that its support may reach")
    upper: Value | None = about("The greatest value allowed; for a prior, the greatest that its support may reach")
    above: Value | None = about("The same as `lower`, but the bound itself is not allowed")
    below: Value | None = about("The same as `upper`, but the bound itself is not allowed")
    advice: str | None = about(
        "A sentence added to the message when it is missing, or when its default is out of range"
    )

    short_for = "description"

    def bounds(self) -> dict[str, Expression]:
        """Those of `lower`, `above`, `upper` and `below` that are set."""
        return {key: getattr(self, key) for key in self.given("lower", "above", "upper", "below")}


class StructureKeys(Keys):
    """A whole structure."""

    borrowspec: Scalar = Field(description="The format version, 1")
    structure: str = Field(description="The structure's title")
    description: str | None = about("What it does and its conventions, for the report")
    source: str | None = about("The publication that defines it")
    inputs: dict[str, InputKeys] | None = about("Name to what the user gives under `with`")
    constants: dict[str, Value] | None = about("Named values of its own")
    constants_for: dict[LikelihoodName, dict[str, Value]] | None = about("Further constants for each of `priors`")
    hyperparameters: dict[str, PriorKeys] | None = about("Named random quantities of its own")
    reported: dict[str, str] | None = about(
        "Constants that depend on the current data, each with the words for it in a report, such as 'the power'"
    )
    allow_improper: bool | None = about(
        "Whether its normal, beta or gamma may reach an improper limit, as a whole prior"
    )
    prior: PriorKeys | None = about("The prior, for any likelihood")
    priors: dict[LikelihoodName, PriorKeys] | None = about(_priors_description())
    without_borrowing: dict[LikelihoodName, PriorKeys] | None = about(
        "For each likelihood, the prior that is left without the history, such as an initial prior. It may be improper"
    )

    exactly_one = (("prior",), ("priors",))

    def constants_of(self, body: PriorKeys | None) -> dict[str, Expression]:
        """The constants that one of its priors can use."""
        forms = (name for name, prior in (self.priors or {}).items() if prior is body)
        return (self.constants or {}) | (self.constants_for or {}).get(next(forms, ""), {})

    @cached_property
    def content(self) -> dict[str, Any]:
        """What the fingerprint covers of a user's own structure."""
        return self.model_dump(exclude_defaults=True, exclude={"borrowspec"})
