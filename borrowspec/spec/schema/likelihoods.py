"""The keys of a likelihood, made from the declarations in `LIKELIHOODS`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, create_model

from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import Regression
from borrowspec.likelihoods.inputs import Inputs
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.likelihoods.settings import SettingKey
from borrowspec.spec.schema.base import Expression, Keys, Value, about, as_list, list_or_other
from borrowspec.spec.schema.priors import CovariateKeys, PriorKeys


class CountedKeys(Keys):
    """The key that every likelihood may have."""

    unit: str | None = about("What the size counts; patients unless given")


class RegressionKeys(CountedKeys):
    """What a regression has beside the sizes of its groups. `_regression_keys` makes the fields."""

    if TYPE_CHECKING:
        intercept: PriorKeys | None
        covariates: dict[str, CovariateKeys] | None
        approximation: str | None


class HazardKeys(CountedKeys):
    """What proportional hazards have beside the sizes of the groups. `_hazard_keys` makes the fields."""

    if TYPE_CHECKING:
        baseline: str | PriorKeys | list[PriorKeys]
        cuts: list[Expression] | None
        covariates: dict[str, CovariateKeys] | None


class PeriodKeys(Keys):
    """One period of accrual."""

    duration: Value = Field(description="How long it lasts")
    relative_rate: Value = Field(description="How fast patients enter, in proportion to the other periods' rates")


TimeOrPeriods = Annotated[
    Annotated[Value, Tag("<other>")] | Annotated[list[PeriodKeys], Field(min_length=1), Tag("<list>")],
    Discriminator(list_or_other),
]


class DeclaredKeys(CountedKeys):
    """A likelihood that is given by a formula."""

    support: Literal["real", "positive", "unit"] = Field(description="The range of the parameter; unit is 0 to 1")
    data: Annotated[list[str], BeforeValidator(as_list)] = Field(
        description="The names of a row's columns", min_length=1
    )
    log_density: Value = Field(description="Of one row, in its columns, the parameter, constants and hyperparameters")
    n: Value | None = about("The planned number of patients, which only looks need")


def _setting_field(setting: SettingKey) -> tuple[Any, Any]:
    """The type and the description of a setting's key."""
    kind: Any = TimeOrPeriods if setting.has_periods else Value
    if setting.default is None:
        return kind, Field(description=setting.meaning)
    return kind | None, about(setting.meaning)


def _size_keys(name: str, base: type[Keys], inputs: Inputs, settings: Sequence[SettingKey] = ()) -> type[Keys]:
    """The class for a planned size and any settings. A size's key is optional only if there is another way."""
    has_choice = len(inputs.ways_to_plan) > 1
    fields: dict[str, Any] = {}
    for key in inputs.planned:
        fields[key.name] = (Value | None, about(key.meaning)) if has_choice else (Value, Field(description=key.meaning))
    for setting in settings:
        fields[setting.name] = _setting_field(setting)
    node = create_model(f"{name}Keys", __base__=base, **fields)
    if has_choice:
        node.exactly_one = inputs.ways_to_plan
    return node


def _regression_fields(regression: Regression) -> dict[str, Any]:
    """The fields for the sizes of its groups."""
    size = _size_keys("ArmSize", Keys, regression.group_likelihood.inputs)
    return {group.name: (size, Field(description=f"The {group.name} arm")) for group in regression.groups}


def _covariates_field() -> tuple[Any, Any]:
    covariates = "Each covariate's name, with the prior of its coefficient. The data are then a table of `patients`"
    return dict[str, CovariateKeys] | None, about(covariates, min_length=1)


def _hazard_keys(regression: HazardRegression) -> type[Keys]:
    """The class for the keys under its name. Only a design needs the settings."""

    def form_of(value: Any) -> str:
        return "<text>" if isinstance(value, str) and value != "flat" else list_or_other(value)

    forms: Any = (
        Annotated[Literal[regression.partial], Tag("<text>")]
        | Annotated[list[PriorKeys], Tag("<list>")]
        | Annotated[PriorKeys, Tag("<other>")]
    )
    baseline = (
        "The prior of the control's hazard, where every covariate is 0: one that each interval takes, or a list with "
        f"one for each interval. Or `{regression.partial}`, for the partial likelihood"
    )
    cuts = "The times at which the baseline hazard may change, in rising order"
    fields = _regression_fields(regression)
    fields["baseline"] = (Annotated[forms, Discriminator(form_of)], Field(description=baseline))
    fields["cuts"] = (Annotated[list[Value], BeforeValidator(as_list)] | None, about(cuts))
    fields["covariates"] = _covariates_field()
    for setting in regression.group_likelihood.settings:
        fields[setting.name] = (_setting_field(setting)[0] | None, about(setting.meaning))
    return create_model(f"{regression.key.title().replace('_', '')}Keys", __base__=HazardKeys, **fields)


def _regression_keys(regression: Regression) -> type[Keys]:
    """The class for the keys under a regression's name."""
    fields = _regression_fields(regression)
    intercept = f"The prior of the control arm's {regression.intercept}, where every covariate is 0"
    approximation = f"Use the sample log {regression.ratio} and its Wald standard error"
    fields["intercept"] = (PriorKeys | None, about(intercept))
    fields["covariates"] = _covariates_field()
    fields["approximation"] = (Literal[regression.approximation.key] | None, about(approximation))
    node = create_model(f"{regression.key.title()}Keys", __base__=RegressionKeys, **fields)
    node.exactly_one = (("intercept",), ("approximation",))
    return node


def likelihood_keys() -> type[CountedKeys]:
    """The class that has a key for each likelihood."""
    fields: dict[str, Any] = {}
    for key, declared in LIKELIHOODS.items():
        if isinstance(declared, HazardRegression):
            body = _hazard_keys(declared)
        elif isinstance(declared, Regression):
            body = _regression_keys(declared)
        elif not declared.has_totals:
            body = DeclaredKeys
        else:
            body = _size_keys(key.title().replace("_", ""), CountedKeys, declared.inputs, declared.settings)
        fields[key] = (body | None, about(declared.description))
    node: type[CountedKeys] = create_model("LikelihoodKeys", __base__=CountedKeys, **fields)
    node.exactly_one = tuple((key,) for key in LIKELIHOODS)
    return node


if TYPE_CHECKING:
    LikelihoodKeys = CountedKeys
else:
    LikelihoodKeys = likelihood_keys()
