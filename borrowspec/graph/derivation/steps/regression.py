"""The steps of a regression with a latent intercept: its statement, and the likelihood of its effect alone."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from borrowspec.expressions.symbols import X, positive
from borrowspec.graph.derivation.blocks import EquationSubject, Prose, StepBlock
from borrowspec.graph.derivation.distributions import density_at, follows
from borrowspec.graph.derivation.forms import FunctionName, OrderedSum, ProductOver, SignedProduct, SumOver, equal
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.priors import formula_statements, prior_statements
from borrowspec.graph.derivation.terms import (
    COEFFICIENT,
    COEFFICIENTS,
    COLUMN,
    COVARIATE,
    DATA,
    LIKELIHOOD,
    PATIENT_OUTCOME,
    ROW,
    TREATED,
    density_name,
    kernel_of,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.model import observed
from borrowspec.graph.nodes import Marginal, Mixture, Node, Observed, Placeholder, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.groups import INTERCEPT, Group, Regression

_PATIENT_RISK = positive("q_{i}")


def _declared(arm: ReducedArm) -> Regression:
    declared = arm.arm.sampling.regression
    assert declared is not None
    return declared


def _risk(group: Group) -> sp.Symbol:
    """The symbol of a group's parameter."""
    return positive(rf"q_{{\mathrm{{{group.name[0].upper()}}}}}")


def _in_risk(group: Group) -> Observed:
    """A group's data, in terms of that symbol."""
    return replace(observed(group), parameter=_risk(group))


def _on_working_scale(group: Group, risk: sp.Symbol) -> sp.Expr:
    return group.likelihood.scale.coordinate.xreplace({X: risk})


def _one_patient(arm: ReducedArm, risk: sp.Symbol) -> Observed:
    likelihood = _declared(arm).group_likelihood
    return Observed(likelihood, {likelihood.outcome: PATIENT_OUTCOME, likelihood.size: sp.S.One}, risk)


def _nuisance_parts(arm: ReducedArm) -> dict[sp.Symbol, tuple[Weighted, ...]]:
    """The prior of any intercept, then that of each covariate's coefficient."""
    return dict(zip(arm.graph.nuisance, filter(None, (arm.intercept, *arm.covariates.values())), strict=True))


def joint_likelihood(arm: ReducedArm) -> FunctionName:
    """L(α, θ), or with covariates L(α, θ, γ)."""
    return FunctionName("L", [INTERCEPT, X, COEFFICIENTS] if arm.covariates else [INTERCEPT, X])


def nuisance_prior(arm: ReducedArm) -> sp.Expr:
    """p(α), or with covariates p(α) p(γ)."""
    return sp.Mul(*(density_name(symbol)() for symbol in joint_likelihood(arm).variables if symbol != X))


def coefficient_names(arm: ReducedArm) -> dict[sp.Basic, sp.Expr | Node]:
    """Says what the priors of any intercept and of the covariates' coefficients stand for."""
    priors = {symbol: Mixture(parts) for symbol, parts in _nuisance_parts(arm).items()}
    names: dict[sp.Basic, sp.Expr | Node] = {density_name(symbol): prior for symbol, prior in priors.items()}
    names[density_name(COEFFICIENTS)] = sp.Mul(
        *(density_at(priors[symbol], symbol) for symbol in arm.graph.coefficients)
    )
    return names


def names_of(arm: ReducedArm) -> dict[sp.Basic, sp.Expr | Node]:
    """Says what the densities in these steps stand for."""
    names = coefficient_names(arm)
    names[density_name(PATIENT_OUTCOME)] = _one_patient(arm, _PATIENT_RISK).definition(X)
    for group in arm.graph.groups:
        names[density_name(group.outcome)] = observed(group).definition(X)
    return names


def _two_groups(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    declared = _declared(arm)
    treatment, control = groups = arm.graph.groups
    yield write.say(
        "The data {} are the numbers of events, {} among {} on treatment and {} among {} on control. Outcomes are "
        "taken to be independent, with the probabilities {} and {} of an event, and {} is the log {} of "
        "treatment against control.",
        *(DATA, treatment.outcome, treatment.size, control.outcome, control.size, *map(_risk, groups)),
        *(X, declared.ratio),
    )
    yield write.show(*(follows(density_name(group.outcome)(), _in_risk(group)) for group in groups))
    yield write.say(
        "The intercept {} is the {} on control. Its prior is independent of that of {}:",
        *(INTERCEPT, declared.intercept, X),
    )
    predictors = (equal(_on_working_scale(group, _risk(group)), group.predictor) for group in (control, treatment))
    yield write.show(*predictors, *prior_statements(INTERCEPT, arm.intercept))


def conditional_effect(write: Writer, arm: ReducedArm) -> Prose:
    """What covariates mean for the effect."""
    ratio = _declared(arm).ratio
    return write.say(
        "The effect {} is therefore conditional: it is the log {} between two patients with the same "
        "covariates. Even under randomisation it generally differs from the unadjusted log {}, so the "
        "historical evidence must be about the same conditional effect. The other coefficients have independent "
        "priors.",
        *(X, ratio, ratio),
    )


def coefficient_priors(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    terms = [f"covariate {label(name)}" for name in arm.covariates]
    if arm.intercept:
        terms.insert(0, "intercept")
    rows, formulas = [], []
    for term, (symbol, parts) in zip(terms, _nuisance_parts(arm).items(), strict=True):
        prior = follows(density_name(symbol)(), Mixture(parts), squares=True)
        rows.append((symbol, term, write.right_side(prior, built_up=True)))
        formulas += formula_statements(symbol, parts)
    yield write.table("Priors of the other coefficients", ("Coefficient", "Term", "Prior"), rows)
    if formulas:
        yield write.show(*formulas)


def _patients(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    declared = _declared(arm)
    treatment, control = arm.graph.groups
    yield write.say(
        "The data {} have a row for each patient {}: the outcome {}, which is 1 for an event; {}, which is 1 on "
        "treatment and 0 on control; and the value {} of each covariate {}. Outcomes are taken to be independent, and "
        "the {} of an event to be linear in the covariates, with no interaction.",
        *(DATA, ROW, PATIENT_OUTCOME, TREATED, COVARIATE, COLUMN, declared.intercept),
    )
    assert treatment.predictor is not None
    effect = TREATED * (treatment.predictor - control.predictor)
    predictor = OrderedSum(control.predictor, effect, SumOver(COLUMN, COEFFICIENT * COVARIATE))
    yield write.show(
        follows(density_name(PATIENT_OUTCOME)(), _one_patient(arm, _PATIENT_RISK)),
        equal(_on_working_scale(control, _PATIENT_RISK), predictor),
    )
    yield write.say(
        "In all there are {} events among {} on treatment, and {} among {} on control.",
        *(treatment.outcome, treatment.size, control.outcome, control.size),
    )
    yield conditional_effect(write, arm)
    yield from coefficient_priors(write, arm)


def statement(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """The model of the data, with the priors of its nuisance variables."""
    write = write.about(EquationSubject(arm, names=names_of(arm)))
    return _patients(write, arm) if arm.covariates else _two_groups(write, arm)


def _intercept_step(write: Writer, arm: ReducedArm) -> Step:
    groups, joint = arm.graph.groups, joint_likelihood(arm)
    over_intercept = Marginal(
        INTERCEPT, Placeholder(density_name(INTERCEPT)), Placeholder(lambda x: joint(INTERCEPT, x))
    )
    return write.step(
        "intercept",
        "Integrating out the intercept",
        write.say("The joint likelihood is the product of the two arms’ {} probabilities,", groups[0].likelihood.key),
        write.show(equal(joint(), SignedProduct(*(_in_risk(group).definition(X) for group in groups)))),
        write.say(
            "where {}. Averaging it over the prior of the intercept leaves a likelihood of {} alone:",
            *(write.series(write.state(equal(_risk(group), group.parameter)) for group in groups), X),
        ),
        write.show(equal(LIKELIHOOD(), over_intercept.definition(X))),
        write.say(
            "This integral is computed numerically. It needs no normal approximation, and holds with empty cells."
        ),
        general=True,
    )


def _coefficients_step(write: Writer, arm: ReducedArm) -> Step:
    joint = joint_likelihood(arm)
    # For one patient, the factors that do not involve the parameter come to 1.
    one_patient = kernel_of(_one_patient(arm, X).definition(X)).xreplace({X: _PATIENT_RISK})
    average = sp.Integral(nuisance_prior(arm) * joint(), (INTERCEPT, -sp.oo, sp.oo), (COEFFICIENTS, -sp.oo, sp.oo))
    return write.step(
        "coefficients",
        "Integrating out the other coefficients",
        write.say(
            "The joint likelihood is a product over the patients. Averaging it over the priors of the intercept and "
            "of all the covariates’ coefficients {} leaves a likelihood of the conditional effect {} alone:",
            *(COEFFICIENTS, X),
        ),
        write.show(equal(joint(), ProductOver(ROW, one_patient)), equal(LIKELIHOOD(), average)),
        write.say("This integral has no closed form, and is computed by a fixed quasi-Monte Carlo rule."),
        general=True,
    )


def nuisance_step(write: Writer, arm: ReducedArm) -> Step:
    """Integrates out the intercept, and any covariates' coefficients."""
    write = write.about(EquationSubject(arm, names=names_of(arm)))
    return _coefficients_step(write, arm) if arm.covariates else _intercept_step(write, arm)
