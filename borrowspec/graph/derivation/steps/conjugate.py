"""The steps of a conjugate rule, derived once for component k."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.special import BetaCdf, GammaCdf
from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph import information
from borrowspec.graph.derivation.blocks import Prose
from borrowspec.graph.derivation.distributions import NamedDistribution, density_at, follows
from borrowspec.graph.derivation.forms import K, OrderedProduct, OrderedSum, Proportional, SignedProduct, equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.terms import (
    CDF,
    LIKELIHOOD,
    POINT,
    POSTERIOR,
    PRIOR,
    NumberedComponent,
    at_parameters,
    in_general,
    kernel_of,
    updated_parameters,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE
from borrowspec.graph.nodes import Member, Placeholder, Product
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Counts, Likelihood

DATA_SHARE = positive("z_{k}")

JOINT = Product((Placeholder(PRIOR), Placeholder(LIKELIHOOD))).definition(X)
"""Prior times likelihood."""


def predictive_integral(likelihood: Likelihood) -> sp.Eq:
    """The prior predictive, as the likelihood averaged over the prior."""
    prior = Placeholder(PRIOR, (likelihood.scale.lower, likelihood.scale.upper))
    return equal(PREDICTIVE, prior.average(X, LIKELIHOOD()))


def predictive_equation(rule: ConjugateRule) -> sp.Eq:
    return equal(PREDICTIVE, rule.predictive)


def posterior_member(rule: ConjugateRule) -> Member:
    """The posterior, in its updated parameters."""
    return Member(rule.family, updated_parameters(rule))


def update_equations(rule: ConjugateRule, is_improper: bool = False) -> list[sp.Eq]:
    """Each updated parameter, in terms of the prior's and the data."""
    formulas = rule.limit if is_improper and rule.limit else rule.posterior
    return [equal(symbol, formula) for symbol, formula in zip(updated_parameters(rule), formulas, strict=True)]


def summary_equations(rule: ConjugateRule) -> list[sp.Eq]:
    """The posterior's mean, variance and distribution function, in its updated parameters."""
    family, posterior = rule.family, posterior_member(rule)
    return [
        equal(COMPONENT_MEAN, posterior.at_parameters(family.mean)),
        equal(COMPONENT_VARIANCE, posterior.at_parameters(family.variance)),
        equal(CDF(), posterior.at_parameters(family.cdf, POINT)),
    ]


def data_share(likelihood: Likelihood, rule: ConjugateRule) -> sp.Expr:
    """The weight in the posterior mean on the estimate from the data alone."""
    return sp.factor(information.data_share(likelihood, rule))


def _definitions(equations: Sequence[sp.Eq]) -> dict[sp.Basic, sp.Expr]:
    return {equation.lhs: equation.rhs for equation in equations}


def _product_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule, is_conditional: bool) -> Step:
    prior = NamedDistribution(in_general(rule.family))
    if write.index:
        words = write.say("Let component {} be {}.", K, prior)
    else:
        words = write.say("Write the prior as {}.", prior)
    if is_conditional:
        words += write.say("Any hyperparameter is held fixed for now, and is dealt with in a later step.")
    words += write.say(
        "By Bayes’ rule the posterior is proportional to prior times likelihood. Without the factors that do not "
        "involve {},",
        X,
    )
    kernels = SignedProduct(kernel_of(prior.node.definition(X)), kernel_of(likelihood.density))
    display = write.show(Proportional(POSTERIOR(), JOINT), Proportional(POSTERIOR(), kernels))
    return write.step("product", "Prior times likelihood", words, display, general=True)


def _square(density: sp.Expr) -> sp.Expr:
    """Minus twice the exponent of a normal density."""
    (exponential,) = density.atoms(sp.exp)
    return (-2 * exponential.args[0]).replace(sp.Add, lambda *terms: sp.factor_terms(sp.Add(*terms)))


def _completed_square(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    posterior, updates = posterior_member(rule), update_equations(rule)
    where = _definitions(updates)
    before = OrderedSum(_square(rule.family.density), _square(likelihood.density))
    after = OrderedSum(_square(posterior.definition(X)), _square(rule.predictive))
    precisions = OrderedSum(1 / NORMAL.parameters[1], 1 / likelihood.outcomes.variance)
    return write.step(
        "posterior",
        "Completing the square",
        write.say("The two exponents add up to a quadratic in {}, which is one square plus a remainder:", X),
        write.show(equal(before, after), where=where),
        write.say(
            "Matching the coefficients of {} shows that the precisions add, {}, and matching those of {} gives the "
            "mean:",
            *(write.mention(X**2), write.state(equal(1 / posterior.parameters[1], precisions), where), X),
        ),
        write.show(*updates),
        write.say(
            "The remainder does not involve {}, so the posterior is {}.",
            *(X, write.right_side(follows(POSTERIOR(), posterior))),
        ),
        general=True,
    )


def _recognised_kernel(write: Writer, rule: ConjugateRule) -> Step:
    family = rule.family
    return write.step(
        "posterior",
        f"Recognising the {family.title} kernel",
        write.say("Adding the exponents gives"),
        write.show(Proportional(POSTERIOR(), at_parameters(kernel_of(family.density), family, rule.posterior))),
        write.say(
            "This is a {} density but for its constant, so the posterior is {}, with",
            *(family.title, write.right_side(follows(POSTERIOR(), posterior_member(rule)))),
        ),
        write.show(*update_equations(rule)),
        general=True,
    )


def cdf_words(write: Writer, rule: ConjugateRule) -> Prose | None:
    """The sentence that names the function in the posterior's distribution function, if the glossary does not."""
    write, family = write.at(""), rule.family
    if isinstance(family.cdf, BetaCdf):
        member = in_general(family)
        upper_tail = equal(member.at_parameters(family.sf, POINT), 1 - member.at_parameters(family.cdf, POINT))
        sentence = "Here {} is the regularised incomplete beta function, whose upper tail is {}."
        return write.say(sentence, real(r"\mathrm{I}"), write.state(upper_tail))
    if isinstance(family.cdf, GammaCdf):
        shape = family.cdf.args[0]
        sentence = "Here {} is the distribution function of a gamma variable with shape {} and rate 1."
        return write.say(sentence, write.mention(GammaCdf(shape, sp.log(POINT))), shape)
    return None


def _summary_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    summaries = summary_equations(rule)
    prior_mean = in_general(rule.family).at_parameters(rule.family.mean)
    distance = OrderedSum(likelihood.estimate, -prior_mean)
    shifts = [equal(COMPONENT_MEAN, OrderedSum(prior_mean, OrderedProduct(DATA_SHARE, distance)))]
    if rule.family is NORMAL:
        shifts.append(equal(COMPONENT_VARIANCE, OrderedProduct(DATA_SHARE, likelihood.outcomes.variance)))
    share = equal(DATA_SHARE, data_share(likelihood, rule))
    updates = _definitions(update_equations(rule))
    where = {equation.lhs: equation.rhs.xreplace(updates) for equation in (*summaries, share)}

    words = write.say(
        "The mean moves a share {} of the way from the prior mean to the estimate from the data alone. For a given "
        "prior mean, the more precise the prior, the smaller that share:",
        DATA_SHARE,
    )
    if naming := cdf_words(write, rule):
        words = naming + words
    return write.step(
        "summaries",
        "Summaries within a component" if write.index else "Summaries of the posterior",
        write.say("This posterior has the mean, variance and distribution function"),
        write.show(*summaries),
        words,
        write.show(*shifts, share, where=where),
        general=True,
    )


def _predictive_step(write: Writer, likelihood: Likelihood, rule: ConjugateRule) -> Step:
    if rule.family is NORMAL:
        widened = Member(NORMAL, (NORMAL.mean, NORMAL.variance + likelihood.outcomes.variance))
        at_data = equal(PREDICTIVE, density_at(widened, likelihood.outcome))
        reason = write.say(
            "The remainder above gives the density {}, in which the prior variance and the sampling variance add:",
            write.right_side(at_data),
        )
    else:
        reason = write.say(
            "The integrand is the kernel above, whose integral is the constant of a {} density. The result is the {} "
            "distribution:",
            *(rule.family.title, rule.predictive_title),
        )
    words = write.say(
        "The prior predictive {} {} is the likelihood averaged over {}, and says how well that foresaw the data.",
        "probability" if isinstance(likelihood.outcomes, Counts) else "density",
        PREDICTIVE,
        "the component" if write.index else "the prior",
    )
    return write.step(
        "predictive",
        "The prior predictive distribution",
        words + reason,
        write.show(predictive_integral(likelihood), predictive_equation(rule)),
        general=True,
    )


def rule_steps(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Step]:
    """The four steps of the rule that these components have, if there are any."""
    if not components:
        return
    likelihood, rule = components[0].likelihood, components[0].rule
    assert rule is not None
    write = write.about(*(numbered.held() for numbered in components))
    yield _product_step(write, likelihood, rule, any(numbered.shaping for numbered in components))
    if rule.family is NORMAL:
        yield _completed_square(write, likelihood, rule)
    else:
        yield _recognised_kernel(write, rule)
    yield _summary_step(write, likelihood, rule)
    yield _predictive_step(write, likelihood, rule)
