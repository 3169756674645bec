"""The keys of a prior."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    create_model,
    field_validator,
)

from borrowspec.distributions.families import FAMILIES, NORMAL_ON, SPREADS
from borrowspec.distributions.family import Family
from borrowspec.errors import listing
from borrowspec.expressions.fitted import ELICITED
from borrowspec.spec.document import Text, placed
from borrowspec.spec.schema import elicited
from borrowspec.spec.schema.base import Bound, Keys, Parsed, Value, about, text_or_other
from borrowspec.spec.schema.studies import MeasureName, Studies
from borrowspec.spec.schema.tables import StudyTableKeys, is_stratified

Interval = tuple[Value, Value]
KINDS = (
    *FAMILIES,
    *(
        "flat",
        "reference",
        "point",
        "discrete",
        "density",
        "components",
        "structure",
        "meta_analysis",
        "rbest",
        "input",
    ),
)


def argument_keys(family: Family) -> dict[str, str]:
    """Each key that the family takes, with its meaning."""
    keys = {key: f"{argument.meaning} ({argument.domain.words})" for key, argument in family.arguments.items()}
    if family in NORMAL_ON.values():
        keys["ci"] = "A confidence interval [low, high] on the same scale as the mean, in place of the sd"
        keys["ci_level"] = "The level of `ci`; 0.95 unless given"
    return keys | elicited.KEYS if family.key in ELICITED else keys


def ways_to_give(family: Family, after: str = "") -> str:
    """The family's forms, as in "{shape, rate} or {shape, scale}", with `after` following each key."""
    ways = [", ".join(key + after for key in form.keys) for form in family.forms]
    return listing(f"{{{way}}}" for way in ways)


def _family_field(family: Family) -> Any:
    """The type and the description of a family's key in a prior. Its arguments are checked when it is resolved."""
    number = {"type": ["number", "string"]}
    interval = {"type": "array", "items": number, "minItems": 2, "maxItems": 2}
    shapes = {"ci": interval, **elicited.FOR_EDITORS}
    properties = {
        key: shapes.get(key, number) | {"description": meaning} for key, meaning in argument_keys(family).items()
    }
    forms = [{"required": list(form.keys)} for form in family.forms]
    if "ci" in properties:
        forms.append({"required": ["mean", "ci"]})
    forms += [{"required": [key]} for key in elicited.KEYS if key in properties]
    schema = WithJsonSchema({"type": "object", "properties": properties, "additionalProperties": False, "oneOf": forms})

    def named(value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError(f"its arguments by name, {ways_to_give(family, ': ...')}")
        return elicited.with_judgements_marked(value)

    field = about(f"The {family.title} distribution: {ways_to_give(family)}")
    return Annotated[Arguments, BeforeValidator(named), schema] | None, field


Argument = Annotated[
    Annotated[Value, Tag("<other>")]
    | Annotated[list[Value], Tag("<list>")]
    | Annotated[elicited.QuantileKeys, Tag("<quantiles>")]
    | Annotated[elicited.HistogramKeys, Tag("<histogram>")],
    Discriminator(elicited.shape_of_argument),
]
Arguments = dict[str, Argument]


class LinkKeys(Keys):
    """How far the current effect may lie from the historical one."""

    sd: Value | None = about("Standard deviation of the current effect around the historical one, on the working scale")
    variance: Value | None = about("The same as a variance")
    precision: Value | None = about("The same as a precision")
    spike: Value | None = about("Prior probability that the two effects are exactly equal")

    exactly_one = tuple((key,) for key in SPREADS)


class DiscreteKeys(Keys):
    """A prior on a finite set of values."""

    values: list[Value] = Field(min_length=1, description="The possible values")
    weights: list[Value] = Field(min_length=1, description="Their probabilities, which sum to 1")


class DensityKeys(Keys):
    """A prior that is given by its formula."""

    variable: str = Field(description="The name of the variable in `formula`")
    formula: Value = Field(description="The density, up to a constant")
    lower: Bound | None = about("The lower end of its support; by default that of the parameter")
    upper: Bound | None = about("The upper end of its support; by default that of the parameter")


PriorOrValue = Annotated[
    Annotated[Value, Tag("<text>")] | Annotated["PriorKeys", Tag("<other>")], Discriminator(text_or_other)
]


class StructureUseKeys(Keys):
    """One use of a structure."""

    use: str = Field(description="The name of a built-in structure, or a file")
    inputs: dict[str, PriorOrValue] | None = about("The structure's inputs: values, or whole priors", alias="with")

    @classmethod
    def example(cls) -> str:
        return "{use: NAME, with: {INPUT: ...}}"


class StrataKeys(Keys):
    """Kinds of study that share the mean, each with a between-study sd of its own."""

    by: str = Field(description="The column that names each study's stratum")
    strata: "dict[str, PriorKeys]" = Field(min_length=1, description="Each stratum, with the prior of its sd")


def _strata_or_other(value: Any) -> str:
    return "<strata>" if isinstance(value, StrataKeys) or is_stratified(value) else "<other>"


class _Formula(Text):
    """An entry of `current` that belongs to a numeric covariate. Any other is a label, and is not parsed."""


def _formula_or_label(value: Any) -> str:
    return "<formula>" if isinstance(value, _Formula | Parsed) else "<label>"


CurrentEntry = Annotated[
    Annotated[Value, Tag("<formula>")] | Annotated[str, Tag("<label>")], Discriminator(_formula_or_label)
]


class MetaAnalysisKeys(StudyTableKeys):
    """Historical studies, with the priors of their mean and their heterogeneity."""

    studies: Studies = Field(description="Rows, or a file of them, each with `study`, the data and the size")
    measure: MeasureName | None = about("For studies with two arms, the contrast of treatment against control")
    mean: Annotated[
        Annotated[Literal["flat"], Tag("<text>")] | Annotated["PriorKeys", Tag("<other>")], Discriminator(text_or_other)
    ] = Field(description="A prior for the mean of the studies on the working scale, or `flat`")
    covariates: "dict[str, CovariateKeys] | None" = about(
        "Columns of the studies, each with the prior of its coefficient. `mean` is then where all are 0", min_length=1
    )
    heterogeneity: Annotated[
        Annotated["PriorKeys", Tag("<other>")] | Annotated[StrataKeys, Tag("<strata>")], Discriminator(_strata_or_other)
    ] = Field(description="A prior for the between-study sd on the working scale, or {by: COLUMN, strata: {...}}")
    current: dict[str, CurrentEntry] | None = about("The new trial's own covariates and stratum", min_length=1)

    @field_validator("current", mode="before")
    @classmethod
    def _mark_formulas(cls, typed: Any, info: ValidationInfo) -> Any:
        if not isinstance(typed, dict):
            return typed
        covariates = info.data.get("covariates") or {}
        numeric = {name for name, covariate in covariates.items() if not covariate.levels}
        formulas = {name: text for name, text in typed.items() if name in numeric and type(text) is Text}
        return typed | {name: placed(_Formula(text), text.at) for name, text in formulas.items()}


if TYPE_CHECKING:
    _Families = Keys
else:
    _Families = create_model(
        "_Families", __base__=Keys, **{key: _family_field(family) for key, family in FAMILIES.items()}
    )


class PriorKeys(_Families):
    """Exactly one of KINDS. Which of `weight`, `threshold` and `maximize` apply depends on where it stands."""

    flat: bool | None = about("The improper prior that is flat on the working scale; `flat` alone is short for it")
    reference: bool | None = about("For an unknown sd: the improper density 1 / sd; `reference` alone is short for it")
    point: Value | None = about("All the probability on one value")
    discrete: DiscreteKeys | None = about("A finite set of values")
    density: DensityKeys | None = about("A density given by its formula, up to a constant")
    components: "dict[str, PriorKeys] | None" = about("A mixture: name to prior, each with a `weight`", min_length=1)
    structure: StructureUseKeys | None = about("A reusable prior, with its inputs")
    meta_analysis: MetaAnalysisKeys | None = about("The predictive distribution for a new study, from earlier ones")
    rbest: str | None = about("A file from RBesT's write_mix_json")
    input: str | None = about("Inside a structure: the input prior that stands here")
    maximize: "RangeKeys | None" = about("For a hyperparameter: set it to maximise the predictive of the current data")

    link: LinkKeys | None = about(
        "Makes this the prior of the historical effect, with the current one normal around it"
    )
    truncate: tuple[Bound | None, Bound | None] | None = about("[low, high]: the range that the prior is cut to")
    weight: Value | None = about("For a component: its prior probability. One may be left out and takes the rest")
    threshold: Value | None = about("For a hyperparameter H: also report P(H >= threshold)")
    role: Literal["historical", "protective"] | None = about("Whether it carries history or protects against conflict")
    rationale: str | None = about("Why this prior, for the report")
    source: str | None = about("Where it comes from, for the report")

    switches = ("flat", "reference")
    exactly_one = tuple((key,) for key in (*KINDS, "maximize"))

    @classmethod
    def example(cls) -> str:
        return "a distribution with its arguments, such as {beta: {a: 1, b: 1}}, or {point: 1} for a fixed value"


class CovariateKeys(PriorKeys):
    """The prior of a covariate's coefficient."""

    levels: list[str] | None = about("For a factor: its labels, with the reference first", min_length=1)

    exactly_one = tuple((key,) for key in KINDS)


class RangeKeys(Keys):
    """The range in which a hyperparameter is set by empirical Bayes."""

    lower: Value = Field(description="The least value")
    upper: Value = Field(description="The greatest value")
