"""The steps that put the components together again, and that check the result against the data."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph import mixture
from borrowspec.graph.derivation.forms import applied, equal, given, listed, notated, probability
from borrowspec.graph.derivation.sampling import COEFFICIENTS
from borrowspec.graph.derivation.steps import Step
from borrowspec.graph.derivation.terms import (
    CDF,
    DATA,
    POSTERIOR,
    UPDATED_WEIGHT,
    WHOLE_CDF,
    WHOLE_POSTERIOR,
    K,
    NumberedComponent,
    at_parameters,
    ends_of,
    integral,
    updated_parameters,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import PREDICTIVE, REST_PREDICTIVE, REST_WEIGHT, WEIGHT
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.likelihoods.groups import INTERCEPT
from borrowspec.spec.plan import Sampling

WHOLE_PREDICTIVE, FACTOR = positive("f"), positive(r"\mathrm{BF}_{k}")
REPLICATE = real(r"\tilde{y}")
ODDS: sp.Expr = UPDATED_WEIGHT / (1 - UPDATED_WEIGHT)


def updated(formula: sp.Expr) -> sp.Expr:
    """A formula of any mixture, for the posterior one."""
    return formula.xreplace({WEIGHT: UPDATED_WEIGHT, mixture.DENSITY: POSTERIOR, mixture.TAIL: CDF})


def weight_given(total: sp.Expr) -> sp.Expr:
    """The posterior weight, with the mixture's prior predictive written in this way."""
    return mixture.POSTERIOR_WEIGHT.xreplace({mixture.MIXTURE_PREDICTIVE: total})


def weights_step(write: Writer, nested: bool) -> Step:
    return write.step(
        "weights",
        "Posterior weights",
        write.say(
            "Which component holds is itself unknown, and Bayes’ rule applies to it too. The prior predictive {} of "
            "the whole mixture is the weighted sum of the components’, and each component’s posterior weight {} is "
            "its share of that sum:",
            *(WHOLE_PREDICTIVE, UPDATED_WEIGHT),
        ),
        write.show(
            equal(WHOLE_PREDICTIVE, mixture.MIXTURE_PREDICTIVE), equal(UPDATED_WEIGHT, mixture.POSTERIOR_WEIGHT)
        ),
        write.say("The weight of a group of components is the sum of its members’ weights.") if nested else None,
        general=True,
    )


def odds_step(write: Writer) -> Step:
    two = WEIGHT * PREDICTIVE + REST_WEIGHT * REST_PREDICTIVE
    weight = weight_given(two)
    return write.step(
        "odds",
        "Prior odds times the Bayes factor",
        write.say(
            "Take all the components but {} as one, with weight {} and prior predictive {}, the weighted average of "
            "theirs. The posterior odds of component {} are then its prior odds times its Bayes factor:",
            *(K, equal(REST_WEIGHT, 1 - WEIGHT), REST_PREDICTIVE, K),
        ),
        write.show(
            equal(ODDS, notated(r"#1 \times #2", mixture.POSTERIOR_ODDS / mixture.BAYES_FACTOR, FACTOR)),
            equal(FACTOR, mixture.BAYES_FACTOR),
        ),
        write.say(
            "A weight other than 0 or 1 rises exactly when its Bayes factor exceeds 1. That depends on the spread of "
            "each component as well as on its distance from the data, and high prior odds can outweigh a small Bayes "
            "factor."
        ),
        identities=[(ODDS.xreplace({UPDATED_WEIGHT: weight}), mixture.POSTERIOR_ODDS)],
        general=True,
    )


def mixture_step(write: Writer) -> Step:
    return write.step(
        "mixture",
        "The posterior mixture",
        write.say("The posterior is the mixture of the components’ posteriors, with the posterior weights:"),
        write.show(
            equal(WHOLE_POSTERIOR, updated(mixture.MIXTURE_DENSITY)), equal(WHOLE_CDF, updated(mixture.MIXTURE_TAIL))
        ),
        write.say(
            "Every probability is read from the distribution function {}. The median and the ends of the credible "
            "interval are its quantiles, found numerically; they are not averages of the components’ quantiles.",
            notated("F"),
        ),
        general=True,
    )


def moments_step(write: Writer) -> Step:
    variance = notated("#1 + #2", updated(mixture.WITHIN), updated(mixture.BETWEEN))
    return write.step(
        "moments",
        "Mean and variance of the mixture",
        write.say(
            "The posterior mean {} is the weighted mean of the components’ means. By the law of total variance, the "
            "posterior variance {} is the variance within the components plus that between them:",
            *(MEAN, VARIANCE),
        ),
        write.show(equal(MEAN, updated(mixture.MIXTURE_MEAN)), equal(VARIANCE, variance)),
        write.say("The second sum is large when the data leave open which of two distant components holds."),
        general=True,
    )


def _replicate_formula(components: Sequence[NumberedComponent]) -> sp.Expr | None:
    """In closed form, if every component has one."""
    rule = components[0].rule
    if rule is None or not all(own.rule and not own.shaping for own in components):
        return None
    formula = at_parameters(rule.predictive, rule.family, updated_parameters(rule))
    formula = formula.xreplace({components[0].likelihood.outcome: REPLICATE})
    return Total(notated(r"#1 \, #2", UPDATED_WEIGHT, formula)) if any(own.label for own in components) else formula


def replicate_step(write: Writer, sampling: Sampling, components: Sequence[NumberedComponent]) -> Step:
    replicate = applied("p", given(REPLICATE, DATA))
    words = write.say(
        "The posterior predictive distribution is that of the data {} of a repeat of the trial, with the same size. "
        "It is the sampling distribution averaged over the posterior:",
        REPLICATE,
    )
    if sampling.intercept:
        unknowns = (INTERCEPT, X, *[COEFFICIENTS] * bool(sampling.covariates))
        joint = applied("p", given(listed(*unknowns), DATA)) * applied("p", given(REPLICATE, *unknowns))
        display = write.show(equal(replicate, sp.Integral(joint, *unknowns)))
        return write.step("posterior_predictive", "The posterior predictive distribution", words, display, general=True)
    whole = integral(applied("p", given(REPLICATE, X)) * WHOLE_POSTERIOR, X, ends_of(sampling.scale))
    sides = (side for side in (whole, _replicate_formula(components)) if side is not None)
    below, above = (probability(kind(REPLICATE, DATA, evaluate=False), DATA) for kind in (sp.Le, sp.Ge))
    return write.step(
        "posterior_predictive",
        "The posterior predictive distribution",
        words,
        write.show(*(equal(replicate, side) for side in sides)),
        write.say(
            "The posterior predictive check reports a tail at the observed data, {} or {}. If it is small, the "
            "fitted model does not reproduce them; if the same tail under the prior is small, prior and data conflict.",
            *(below, above),
        ),
        general=True,
    )
