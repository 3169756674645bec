"""The steps that carry historical evidence over to the current trial: meta-analysis, links and spikes."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N, X, positive, real
from borrowspec.graph import pooling
from borrowspec.graph.derivation.forms import Follows, Proportional, applied, equal, given, listed, notated
from borrowspec.graph.derivation.priors import formula_statements
from borrowspec.graph.derivation.sampling import sampling_law
from borrowspec.graph.derivation.steps import Block, Step
from borrowspec.graph.derivation.terms import (
    HISTORICAL,
    PRIOR,
    NumberedComponent,
    components_of,
    density_of,
    distribution,
    ends_of,
    integral,
    named_law,
    named_mixture,
    words_for,
    working,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member, MetaAnalytic, is_normal
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN
from borrowspec.graph.reduction import ReducedArm
from borrowspec.graph.rewrites import linked
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD, NORMAL_RULE

HISTORY, EFFECT = real("D"), real(r"\theta_{i}")
DRIFT, CENTRE, SPREAD = positive("d"), real(r"m_{\mathrm{H}}"), positive(r"v_{\mathrm{H}}")
OF_STUDY = {ESTIMATE: real("y_{i}"), EVENTS: real("y_{i}"), SE: positive("s_{i}"), N: positive("n_{i}")}
OF_STUDY[EXPOSURE] = positive("t_{i}")


def meta_analyses(arm: ReducedArm) -> list[tuple[NumberedComponent, MetaAnalytic]]:
    """Each meta-analysis, with the first component that holds it."""
    found: dict[object, tuple[NumberedComponent, MetaAnalytic]] = {}
    for component in components_of(arm):
        if pooled := component.component.meta_analysis:
            found.setdefault(pooled.analysis, (component, pooled))
    return list(found.values())


def _on_scale(scale: Scale) -> str:
    return "" if scale == IDENTITY else f" on the {scale.name} scale"


def studies_step(write: Writer, component: NumberedComponent, conditional_prior: MetaAnalytic, name: str) -> Step:
    likelihood = conditional_prior.analysis.likelihood
    mean = (
        Follows(POOLED_MEAN, named_mixture(conditional_prior.mean_parts))
        if conditional_prior.mean_parts
        else Proportional(applied("p", POOLED_MEAN), sp.S.One)
    )
    between = distribution("N", POOLED_MEAN, HETEROGENEITY**2)
    return write.step(
        name,
        f"The historical studies behind {words_for([component])}",
        write.say(
            "Historical study {} has data and a true value {} of its own. These values, the "
            "current one among them, are taken to be exchangeable: normal{} around a mean {}, with a between-study "
            "standard deviation {}.",
            *(real("i"), EFFECT, _on_scale(likelihood.scale), POOLED_MEAN, HETEROGENEITY),
        ),
        write.show(
            Follows(given(OF_STUDY[likelihood.outcome], EFFECT), sampling_law(likelihood, EFFECT).xreplace(OF_STUDY)),
            Follows(given(working(EFFECT, likelihood.scale), POOLED_MEAN, HETEROGENEITY), between),
        ),
        write.say("The mean and the standard deviation have independent priors:"),
        write.show(
            mean,
            *formula_statements(POOLED_MEAN, conditional_prior.mean_parts),
            Follows(HETEROGENEITY, named_mixture(conditional_prior.heterogeneity_parts)),
            *formula_statements(HETEROGENEITY, conditional_prior.heterogeneity_parts),
        ),
    )


def _over_studies(formula: sp.Expr) -> sp.Expr:
    def total(term: sp.Expr) -> sp.Expr:
        return notated(r"\sum_{i} \left(#1\right)" if term.is_Add else r"\sum_{i} #1", term)

    return formula.xreplace(OF_STUDY).replace(Total, total)


def _normal_pooling(write: Writer) -> Iterator[Block]:
    log_likelihood, posterior = applied("L", HETEROGENEITY), applied("p", given(HETEROGENEITY, HISTORY))
    yield write.say(
        "With its true value integrated out, the estimate of study {} is normal around {} with variance {}. Let the "
        "prior of {} have mean {} and precision {}, which is 0 if that prior is flat. Given {} and the historical "
        "data {}, the mean {} is then normal, with variance and mean",
        *(real("i"), POOLED_MEAN, _over_studies(pooling.STUDY_VARIANCE), POOLED_MEAN),
        *(pooling.PRIOR_MEAN, pooling.PRIOR_PRECISION, HETEROGENEITY, HISTORY, POOLED_MEAN),
    )
    yield write.show(
        equal(pooling.SPREAD, _over_studies(pooling.MEAN_VARIANCE)),
        equal(pooling.CENTRE, _over_studies(pooling.MEAN_CENTRE)),
    )
    yield write.say("Integrating {} out leaves, up to a constant, the likelihood of {}:", POOLED_MEAN, HETEROGENEITY)
    yield write.show(equal(2 * sp.log(log_likelihood), _over_studies(2 * pooling.LOG_EVIDENCE)))
    yield write.say(
        "Given {}, the value in a new study is {}. The prior for the current trial averages that normal density "
        "over the posterior of {}:",
        *(HETEROGENEITY, distribution("N", *pooling.NEW_STUDY), HETEROGENEITY),
    )
    new = applied("p", given(X, HETEROGENEITY, HISTORY))
    yield write.show(
        Proportional(posterior, notated(r"#1 \, #2", applied("p", HETEROGENEITY), log_likelihood)),
        equal(applied("p", given(X, HISTORY)), integral(posterior * new, HETEROGENEITY, (sp.S.Zero, sp.oo))),
    )


def _exact_pooling(write: Writer, likelihood: Likelihood) -> Iterator[Block]:
    both = POOLED_MEAN, HETEROGENEITY
    family, scale = NORMAL_ON[likelihood.scale], likelihood.scale
    around, posterior = applied("p", given(X, *both)), applied("p", given(listed(*both), HISTORY))
    study = integral(applied("p", given(EFFECT, *both)) * applied("L_{i}", EFFECT), EFFECT, ends_of(scale))
    yield write.say("Given {} and {}, the true value in any one study has the density", *both)
    yield write.show(equal(around, density_of(Member(family, (POOLED_MEAN, HETEROGENEITY**2)))))
    yield write.say(
        "Each study contributes its own exact likelihood {}, with its true value integrated out. Given the historical "
        "data {},",
        *(notated("L_{i}"), HISTORY),
    )
    priors = notated(r"#1 \, #2", *(applied("p", symbol) for symbol in both))
    yield write.show(Proportional(posterior, notated(r"#1 \prod_{i} #2", priors, study)))
    yield write.say("The prior for the current trial is the predictive distribution of the value in a new study:")
    whole = sp.Integral(around * posterior, POOLED_MEAN, (HETEROGENEITY, 0, sp.oo))
    yield write.show(equal(applied("p", given(X, HISTORY)), whole))


def has_conjugate_mean(distribution: MetaAnalytic) -> bool:
    return distribution.analysis.likelihood is NORMAL_LIKELIHOOD and (
        not distribution.mean_parts
        or (len(distribution.mean_parts) == 1 and is_normal(distribution.mean_parts[0].distribution, IDENTITY))
    )


def pooling_step(write: Writer, conditional_prior: MetaAnalytic) -> Step:
    conjugate = has_conjugate_mean(conditional_prior)
    return write.step(
        "normal_meta_analysis" if conjugate else "meta_analysis",
        "The meta-analytic-predictive prior",
        *(_normal_pooling(write) if conjugate else _exact_pooling(write, conditional_prior.analysis.likelihood)),
        write.say(
            "This is the distribution written {}. It is used as it stands, and no mixture is fitted to it.",
            distribution("MAP"),
        ),
        general=True,
    )


def _convolution(scale: Scale) -> sp.Integral:
    around = applied("p", given(X, HISTORICAL))
    return integral(applied("p", HISTORICAL) * around, HISTORICAL, ends_of(scale))


def link_step(write: Writer, scale: Scale) -> Step:
    family = NORMAL_ON[scale]
    historical = Member(family, (CENTRE, SPREAD))
    current = linked(historical, DRIFT, scale)
    assert isinstance(current, Member)
    # The current effect is to the historical one what an estimate is to its parameter.
    as_estimate = {**dict(zip(family.parameters, (CENTRE, SPREAD), strict=True)), SE: sp.sqrt(DRIFT), ESTIMATE: X}
    marginal = density_of(Member(NORMAL_ON[IDENTITY], current.parameters))
    return write.step(
        "link",
        "Integrating out the historical effect",
        write.say(
            "Let the historical effect be {}. The link makes the current effect{} the historical one plus an "
            "independent normal error with mean 0 and variance {}, so the variances add:",
            *(Follows(HISTORICAL, named_law(historical)), _on_scale(scale), DRIFT),
        ),
        write.show(equal(PRIOR, _convolution(scale)), Follows(X, named_law(current))),
        write.say("However tight the link, the uncertainty {} about the historical effect remains.", SPREAD),
        identities=[(NORMAL_RULE.predictive.xreplace(as_estimate), marginal)],
        general=True,
    )


def open_link_step(write: Writer, scale: Scale) -> Step:
    around = density_of(Member(NORMAL_ON[scale], (working(HISTORICAL, scale), DRIFT)))
    return write.step(
        "link_integral",
        "Integrating out the historical effect numerically",
        write.say(
            "Given the historical effect {}, the current one is normal around it{}. With {} for the variance of "
            "the link, its density is",
            *(HISTORICAL, _on_scale(scale), DRIFT),
        ),
        write.show(equal(applied("p", given(X, HISTORICAL)), around)),
        write.say(
            "The distribution of {} is not normal{}, so the average over it is computed numerically:",
            *(HISTORICAL, " on that scale" * (scale != IDENTITY)),
        ),
        write.show(equal(PRIOR, _convolution(scale))),
        general=True,
    )


def spike_step(write: Writer) -> Step:
    chance, slab = positive("q"), applied(r"p_{\mathrm{slab}}", X)
    mixture = notated("#1 + #2", chance * applied(r"p_{\mathrm{H}}", X), (1 - chance) * slab)
    return write.step(
        "spike",
        "The spike and the slab",
        write.say(
            "A link alone gives probability 0 to {}. A spike gives it the prior probability {}, and in that "
            "case {} has the density {} of the historical effect itself. Otherwise it has the wider density {} that "
            "the link gives it:",
            *(equal(X, HISTORICAL), chance, X, notated(r"p_{\mathrm{H}}"), notated(r"p_{\mathrm{slab}}")),
        ),
        write.show(equal(applied("p", X), mixture)),
        write.say(
            "Spike and slab are therefore two components like any others, and the posterior weight of the spike is "
            "the posterior probability of exact equality."
        ),
        general=True,
    )
