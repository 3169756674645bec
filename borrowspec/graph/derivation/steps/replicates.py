"""The step about the data of a repeated trial: the posterior predictive distribution."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.forms import (
    FunctionName,
    Meaning,
    OrderedProduct,
    at_least,
    at_most,
    equal,
    probability,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import regression
from borrowspec.graph.derivation.steps.conjugate import posterior_member
from borrowspec.graph.derivation.terms import (
    DATA,
    LIKELIHOOD,
    REPLICATE,
    UPDATED_WEIGHT,
    WHOLE_POSTERIOR,
    components_of,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Observed, Placeholder
from borrowspec.graph.reduction import ReducedArm

_PREDICTIVE = FunctionName("p", [REPLICATE], [DATA], Meaning.REPLICATE)


def _closed_form(arms: Sequence[ReducedArm]) -> sp.Expr | None:
    """The posterior predictive density, if every component has a closed form for it."""
    components = components_of(*arms)
    rule = components[0].rule
    if rule is None or not all(numbered.rule and not numbered.shaping for numbered in components):
        return None
    in_repeat = components[0].likelihood.in_repeat.conjugate
    assert in_repeat is not None
    formula = posterior_member(rule).at_parameters(in_repeat.predictive)
    formula = formula.xreplace({components[0].likelihood.outcome: REPLICATE})
    is_mixture = any(numbered.label for numbered in components)
    return Total(OrderedProduct(UPDATED_WEIGHT, formula)) if is_mixture else formula


def _one_outcome(write: Writer, arms: Sequence[ReducedArm]) -> list[StepBlock]:
    likelihood = arms[0].arm.sampling.likelihood.in_repeat
    sampling = FunctionName("p", [REPLICATE], [X])
    repeated = Observed(likelihood, {likelihood.outcome: REPLICATE})
    write = write.about(*(EquationSubject(arm, names={sampling: repeated.definition(X)}) for arm in arms))
    equations = [equal(_PREDICTIVE(), Placeholder(WHOLE_POSTERIOR, repeated.support).average(X, sampling()))]
    closed_form = _closed_form(arms)
    if closed_form is not None:
        equations.append(equal(_PREDICTIVE(), closed_form))
    check = write.say(
        "The posterior predictive check reports a tail at the observed data, {} or {}. If it is small, the "
        "fitted model does not reproduce them; if the same tail under the prior is small, prior and data conflict.",
        *(probability(at_most(REPLICATE, DATA), DATA), probability(at_least(REPLICATE, DATA), DATA)),
    )
    return [write.show(*equations), check]


def _with_nuisance(write: Writer, arm: ReducedArm) -> list[StepBlock]:
    """The replicate here is a whole table of data. The equation is checked for one that repeats the observed table."""
    joint_likelihood = regression.joint_likelihood(arm)
    unknowns = joint_likelihood.variables
    posterior, sampling = FunctionName("p", unknowns, [DATA]), FunctionName("p", [REPLICATE], unknowns)
    nuisance_given_effect = regression.nuisance_prior(arm) * joint_likelihood() / LIKELIHOOD()
    names = regression.names_of(arm) | {
        posterior: WHOLE_POSTERIOR() * nuisance_given_effect,
        sampling: joint_likelihood(),
    }
    average = sp.Integral(posterior() * sampling(), *((symbol, -sp.oo, sp.oo) for symbol in unknowns))
    return [write.about(EquationSubject(arm, names=names)).show(equal(_PREDICTIVE(), average))]


def replicate_step(write: Writer, arms: Sequence[ReducedArm]) -> Step:
    size = "with the same size"
    if arms[0].arm.sampling.likelihood.is_survival:
        size = "followed until it has the same time at risk, so that its number of events is a Poisson count"
    words = write.say(
        "The posterior predictive distribution is that of the data {} of a repeat of the trial, {}. "
        "It is the sampling distribution averaged over the posterior:",
        *(REPLICATE, size),
    )
    blocks = _with_nuisance(write, arms[0]) if arms[0].graph.nuisance else _one_outcome(write, arms)
    return write.step("posterior_predictive", "The posterior predictive distribution", words, *blocks, general=True)
