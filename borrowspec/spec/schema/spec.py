"""The top-level keys of a spec."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from borrowspec.spec.schema.base import Criteria, Event, Keys, Value, about, as_list
from borrowspec.spec.schema.data import DataKeys
from borrowspec.spec.schema.design import DesignKeys, Grid
from borrowspec.spec.schema.likelihoods import LikelihoodKeys
from borrowspec.spec.schema.looks import Looks
from borrowspec.spec.schema.priors import PriorKeys

Texts = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]
Scalar = Annotated[str, Field(json_schema_extra={"type": ["string", "number"]})]


class SignatureKeys(Keys):
    """One who signs the report."""

    # A field named `role` would be read as a prior's, in lower case.
    capacity: str = Field(alias="role", description="Such as Trial statistician")
    name: str | None = about("Left blank, to be written by hand, unless given")

    short_for = "role"


class AmendmentKeys(Keys):
    """One version of the plan."""

    version: Scalar = Field(description="Its number, printed as typed")
    date: Scalar | None = about("Its date, printed as typed")
    change: Texts = Field(min_length=1, description="What changed")
    reason: Texts | None = about("Why")
    replaces: Scalar | None = about("The fingerprint of the plan before it, or the first 12 or more characters")


class StudyDetailsKeys(Keys):
    """What the report says about the study."""

    protocol: Scalar | None = about("The protocol's name or number")
    version: Scalar | None = about("The version of this plan")
    authors: Texts | None = about("Who wrote it")
    date: Scalar | None = about("Its date")
    estimand: str | None = about("What the parameter estimates: population, treatments, endpoint, intercurrent events")
    why_borrow: str | None = about("Why historical data are used")
    comparability: str | None = about("How endpoint, follow-up and population compare with the historical sources")
    excluded_sources: Texts | None = about("Sources that were considered and left out, each with its reason")
    signatures: list[SignatureKeys] | None = about("Who signs the report, each a role or {role, name}")
    amendments: list[AmendmentKeys] | None = about("The history of the plan, with an entry for each version")


class ParameterKeys(Keys):
    """The quantity that is decided on."""

    name: str = Field(default="theta", description="Its name in events and criteria")
    description: str | None = about("What it is, in words")
    unit: str | None = about("Its unit")
    contrast: Literal["difference", "ratio", "odds_ratio"] | None = about("With `arms`: each arm against the control")
    benefit: Literal["higher", "lower"] | None = about("Which direction is better")
    null_value: Value | None = about("Where type I error is read: no difference, or the non-inferiority margin")
    scale: Literal["log"] | None = about("`log` if it is the log of a ratio, so that results are also told as ratios")

    short_for = "name"


class ArmKeys(Keys):
    """The model of one arm."""

    likelihood: LikelihoodKeys | None = about("The model of the data, and the planned size")
    prior: PriorKeys | None = about("The prior of the parameter")


class AlternativeKeys(ArmKeys):
    """All that an alternative may change."""

    title: str | None = about("A title for the report")
    description: str | None = about("A description for the report")
    constants: dict[str, Value] | None = about("Named values, which stay symbols in the derivation")
    hyperparameters: dict[str, PriorKeys] | None = about("Named random quantities, each with its prior")
    arms: dict[str, ArmKeys] | None = about("`control` and one or more others, in place of `likelihood` and `prior`")


class SpecKeys(AlternativeKeys):
    """A whole spec."""

    outermost = True
    exactly_one = (("likelihood", "prior"), ("arms",))

    borrowspec: Scalar = Field(description="The format version, 1")
    study: StudyDetailsKeys | None = about("Details of the study, for the report")
    parameter: ParameterKeys | None = about("The quantity that is decided on")
    groups: dict[str, dict[str, Value]] | None = about("Baskets or subgroups: name to the constants that differ there")
    scenarios: dict[str, DataKeys] | None = about("Name to hypothetical data")
    probabilities: dict[str, Event] | None = about("Name to an event, such as theta > 12")
    derived: dict[str, Value] | None = about("Name to a monotone function of the parameter, such as exp(beta)")
    success: Criteria | None = about("Criteria such as P(theta < 0) > 0.975, all of which must hold")
    futility: Criteria | None = about("Criteria for stopping, written like `success`")
    looks: Looks | None = about("Interim analyses, each with its size and its rules for stopping")
    level: Value | None = about("The level of the equal-tailed intervals; 0.95 unless given")
    alternatives: dict[str, AlternativeKeys] | None = about("Name to changes, analysed beside the main model")
    sensitivity: dict[str, Grid] | None = about("Constant to values: a list, or {from, to, steps}")
    sensitivity_map: dict[str, Grid] | None = about("Two constants to values, varied together")
    design: DesignKeys | None = about("Operating characteristics")
