"""The steps of a conjugate rule, derived once for component k."""

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import SE, X, positive
from borrowspec.graph.derivation.forms import Proportional, equal, notated
from borrowspec.graph.derivation.steps import Prose, Step
from borrowspec.graph.derivation.terms import (
    CDF,
    DATA,
    LIKELIHOOD,
    POINT,
    POSTERIOR,
    PRIOR,
    K,
    at_parameters,
    density_of,
    distribution,
    ends_of,
    integral,
    named_law,
    updated_parameters,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE
from borrowspec.graph.nodes import Member
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood

DATA_SHARE = positive("z_{k}")
_CDF_WORDS = {
    "beta": (
        "Here {} is the regularised incomplete beta function, whose upper tail is {}.",
        (r"\mathrm{I}", r"\mathrm{I}_{1 - x}\left(b, a\right) = 1 - \mathrm{I}_{x}\left(a, b\right)"),
    ),
    "gamma": (
        "Here {} is the distribution function of a gamma variable with shape {} and rate 1.",
        (r"\mathrm{G}\left(a, x\right)", "a"),
    ),
}


def kernel_of(density: sp.Expr) -> sp.Expr:
    """The density without its factors that do not involve the parameter."""
    return density.as_independent(X, as_Add=False)[1]


def _square(density: sp.Expr) -> sp.Expr:
    """Minus twice the exponent of a normal density."""
    (exponential,) = density.atoms(sp.exp)
    return (-2 * exponential.args[0]).replace(sp.Add, lambda *terms: sp.factor_terms(sp.Add(*terms)))


def _subject(write: Writer, rule: ConjugateRule) -> Prose:
    prior = distribution(rule.family.notation, *rule.family.parameters)
    return write.say("Let component {} be {}.", K, prior) if write.index else write.say("Write the prior as {}.", prior)


def product_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule, conditional: bool) -> Step:
    prior, data = kernel_of(rule.family.density), kernel_of(likelihood.density)
    words = _subject(write, rule)
    if conditional:
        words += write.say("Any hyperparameter is held fixed for now, and is dealt with in a later step.")
    words += write.say(
        "By Bayes’ rule the posterior is proportional to prior times likelihood. Without the factors that do not "
        "involve {},",
        X,
    )
    return write.step(
        "product",
        "Prior times likelihood",
        words,
        write.show(
            Proportional(POSTERIOR, PRIOR * LIKELIHOOD),
            Proportional(POSTERIOR, notated(r"#1 \times #2", prior, data)),
        ),
        general=True,
    )


def _completed_square(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    updated, family = updated_parameters(rule), rule.family
    before = notated("#1 + #2", _square(family.density), _square(likelihood.density))
    posterior, rest = _square(density_of(Member(family, updated))), _square(rule.predictive)
    values = dict(zip(updated, rule.posterior, strict=True))
    precision = 1 / family.parameters[1] + 1 / SE**2
    return write.step(
        "posterior",
        "Completing the square",
        write.say("The two exponents add up to a quadratic in {}, which is one square plus a remainder:", X),
        write.show(equal(before, notated("#1 + #2", posterior, rest))),
        write.say(
            "Matching the coefficients of {} shows that the precisions add, {}, and matching those of {} gives the "
            "mean:",
            *(X**2, equal(notated("1/#1", updated[1]), _inline_sum(family.parameters[1], SE**2)), X),
        ),
        write.show(*map(equal, updated, rule.posterior)),
        write.say("The remainder does not involve {}, so the posterior is {}.", X, named_law(Member(family, updated))),
        identities=[
            (sp.Add(*before.args[1:]), (posterior + rest).xreplace(values)),
            (1 / rule.posterior[1], precision),
        ],
        general=True,
    )


def _inline_sum(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return notated("1/#1 + 1/#2", first, second)


def _recognised_kernel(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    updated, family = updated_parameters(rule), rule.family
    kernel = at_parameters(kernel_of(family.density), family, rule.posterior)
    return write.step(
        "posterior",
        f"Recognising the {family.title} kernel",
        write.say("Adding the exponents gives"),
        write.show(Proportional(POSTERIOR, kernel)),
        write.say(
            "This is a {} density but for its constant, so the posterior is {}, with",
            *(family.title, named_law(Member(family, updated))),
        ),
        write.show(*map(equal, updated, rule.posterior)),
        identities=[(kernel_of(family.density) * kernel_of(likelihood.density), kernel)],
        general=True,
    )


def posterior_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    return (
        _completed_square(write, likelihood, rule)
        if rule.family is NORMAL
        else _recognised_kernel(write, likelihood, rule)
    )


def data_share(likelihood: Likelihood, rule: ConjugateRule) -> sp.Expr:
    """The weight on that estimate in the posterior mean."""
    mean, outcome = at_parameters(rule.family.mean, rule.family, rule.posterior), likelihood.outcome
    return sp.factor(mean.diff(outcome) / likelihood.estimate.diff(outcome))


def summary_equations(rule: ConjugateRule) -> list[sp.Basic]:
    """The posterior's mean, variance and distribution function, in its updated parameters."""
    family, updated = rule.family, updated_parameters(rule)
    return [
        equal(COMPONENT_MEAN, at_parameters(family.mean, family, updated)),
        equal(COMPONENT_VARIANCE, at_parameters(family.variance, family, updated)),
        equal(CDF, at_parameters(family.cdf, family, updated, POINT)),
    ]


def cdf_words(write: Writer, rule: ConjugateRule) -> list[Prose]:
    """The sentence that names the function in that distribution function, if the glossary does not."""
    if rule.family.key not in _CDF_WORDS:
        return []
    sentence, symbols = _CDF_WORDS[rule.family.key]
    return [write.say(sentence, *map(notated, symbols))]


def summary_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    family = rule.family
    shifted = notated(
        r"#1 + #2 \left(#3\right)", family.mean, DATA_SHARE, notated("#1 - #2", likelihood.estimate, family.mean)
    )
    narrowed = [equal(COMPONENT_VARIANCE, notated(r"#1 \, #2", DATA_SHARE, SE**2))] * (family is NORMAL)
    moving = write.say(
        "The mean moves a share {} of the way from the prior mean to the estimate from the data alone. For a given "
        "prior mean, the more precise the prior, the smaller that share:",
        DATA_SHARE,
    )
    for sentence in cdf_words(write, rule):
        moving = sentence + moving
    return write.step(
        "summaries",
        "Summaries within a component" if write.index else "Summaries of the posterior",
        write.say("This posterior has the mean, variance and distribution function"),
        write.show(*summary_equations(rule)),
        moving,
        write.show(equal(COMPONENT_MEAN, shifted), *narrowed, equal(DATA_SHARE, data_share(likelihood, rule))),
        identities=[
            (
                at_parameters(family.mean, family, rule.posterior),
                family.mean + data_share(likelihood, rule) * (likelihood.estimate - family.mean),
            ),
            *[(rule.posterior[1], data_share(likelihood, rule) * SE**2)] * (family is NORMAL),
        ],
        general=True,
    )


def predictive_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    family = rule.family
    if family is NORMAL:
        conditional_prior = distribution("N", family.parameters[0], family.parameters[1] + SE**2)
        reason = write.say(
            "The remainder above gives the density of {} at {}, in which the prior variance and the sampling "
            "variance add:",
            *(conditional_prior, DATA),
        )
    else:
        reason = write.say(
            "The integrand is the kernel above, whose integral is the constant of a {} density. The result is the {} "
            "distribution:",
            *(family.title, rule.predictive_title),
        )
    posterior = at_parameters(family.density, family, rule.posterior)
    return write.step(
        "predictive",
        "The prior predictive distribution",
        write.say(
            "The prior predictive {} {} is the likelihood averaged over {}, and says how well that foresaw the data.",
            *("density" if family is NORMAL else "probability", PREDICTIVE),
            "the component" if write.index else "the prior",
        )
        + reason,
        write.show(
            equal(PREDICTIVE, integral(PRIOR * LIKELIHOOD, X, ends_of(likelihood.scale))),
            equal(PREDICTIVE, rule.predictive),
        ),
        identities=[(defined(family.density * likelihood.density), defined(rule.predictive * posterior))],
        general=True,
    )
