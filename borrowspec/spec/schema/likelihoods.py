"""The keys of a likelihood, made from the declarations in `LIKELIHOODS`."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import Regression
from borrowspec.likelihoods.inputs import Inputs
from borrowspec.spec.schema.base import Node, Value, about
from borrowspec.spec.schema.priors import Covariate, Prior


class Counted(Node):
    unit: str | None = about("What the size counts; patients unless given")


class RegressionKeys(Counted):
    """What a regression has beside the sizes of its groups. `_regression_keys` makes the fields."""

    if TYPE_CHECKING:
        intercept: Prior | None
        covariates: dict[str, Covariate] | None
        approximation: str | None


def _size_keys(name: str, base: type[Node], inputs: Inputs) -> type[Node]:
    """The node of a planned size. Its keys are optional only if there are several ways to give it."""
    has_choice = len(inputs.ways_to_plan) > 1
    fields: dict[str, Any] = {}
    for key in inputs.planned:
        fields[key.name] = (Value | None, about(key.meaning)) if has_choice else (Value, Field(description=key.meaning))
    node = create_model(name, __base__=base, **fields)
    if has_choice:
        node.exactly_one = inputs.ways_to_plan
    return node


def _regression_keys(regression: Regression) -> type[Node]:
    size = _size_keys("ArmSize", Node, regression.group_likelihood.inputs)
    fields: dict[str, Any] = {
        group.name: (size, Field(description=f"The {group.name} arm")) for group in regression.groups
    }
    intercept = f"The prior of the control arm's {regression.intercept}, where every covariate is 0"
    covariates = "Each covariate's name, with the prior of its coefficient. The data are then a table of `patients`"
    approximation = f"Use the sample log {regression.ratio} and its Wald standard error"
    fields["intercept"] = (Prior | None, about(intercept))
    fields["covariates"] = (dict[str, Covariate] | None, about(covariates, min_length=1))
    fields["approximation"] = (Literal[regression.approximation.key] | None, about(approximation))
    node = create_model(regression.key.title(), __base__=RegressionKeys, **fields)
    node.exactly_one = (("intercept",), ("approximation",))
    return node


def likelihood_keys() -> type[Counted]:
    """The node that has a key for each likelihood."""
    fields: dict[str, Any] = {}
    for key, declared in LIKELIHOODS.items():
        if isinstance(declared, Regression):
            body = _regression_keys(declared)
        else:
            body = _size_keys(key.title(), Counted, declared.inputs)
        fields[key] = (body | None, about(declared.description))
    node: type[Counted] = create_model("Likelihood", __base__=Counted, **fields)
    node.exactly_one = tuple((key,) for key in LIKELIHOODS)
    return node


if TYPE_CHECKING:
    Likelihood = Counted
else:
    Likelihood = likelihood_keys()
