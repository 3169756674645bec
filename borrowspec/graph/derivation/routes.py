"""The steps for components without a conjugate rule, and the table of the route that each component takes."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import ESTIMATE, SE, X, real
from borrowspec.graph.derivation.conjugate import DATA_SHARE, data_share
from borrowspec.graph.derivation.forms import Follows, Notated, applied, equal, given, notated
from borrowspec.graph.derivation.layout import width
from borrowspec.graph.derivation.steps import Block, Step
from borrowspec.graph.derivation.terms import (
    CDF,
    DATA,
    LIKELIHOOD,
    POINT,
    POSTERIOR,
    PRIOR,
    K,
    NumberedComponent,
    distribution,
    ends_of,
    integral,
    named_law,
    updated_parameters,
    words_for_all,
    written_density,
)
from borrowspec.graph.derivation.writer import Fill, Writer
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE
from borrowspec.graph.nodes import Linked, Member, Point, Truncated
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.spec.tree import UNBOUNDED

MOST_WRITTEN_OUT = 4
"""Components beyond this many are tabulated, and no longer given a formula each."""

_WIDEST_CELL = 14.0


def point_step(write: Writer) -> Step:
    value = real(r"\theta_{k}") if write.index else real(r"\theta_{0}")
    return write.step(
        "point",
        "A single value",
        write.say(
            "A prior {} is not moved by any data: its posterior is the same value, with variance 0. Its prior "
            "predictive is the likelihood there:",
            distribution("Point", value),
        ),
        write.show(equal(PREDICTIVE, applied("L", value))),
        general=True,
    )


def _written_out(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Block]:
    distributions = [
        (own, distribution)
        for own in components
        if isinstance(distribution := own.component.distribution, Member)
        and distribution.family.normalised
        and distribution.cut == UNBOUNDED
        if not own.shaping
    ]
    for own, distribution in distributions if len(distributions) <= MOST_WRITTEN_OUT else ():
        yield write.say("For {},", words_for_all([own]))
        integrand = notated(r"#1 \, #2", written_density(distribution), LIKELIHOOD)
        yield write.at(own.label).show(equal(PREDICTIVE, integral(integrand, X, distribution.support)))


def summary_integrals(write: Writer, scale: Scale) -> Iterator[Block]:
    ends = ends_of(scale)
    yield write.say("The posterior’s mean, variance and distribution function are integrals too:")
    yield write.show(
        equal(COMPONENT_MEAN, integral(X * POSTERIOR, X, ends)),
        equal(COMPONENT_VARIANCE, integral((X - COMPONENT_MEAN) ** 2 * POSTERIOR, X, ends)),
        equal(CDF, integral(POSTERIOR, X, (ends[0], POINT))),
    )
    yield write.say("Each is computed by deterministic quadrature, with an estimate of its error.")


def integral_step(write: Writer, components: Sequence[NumberedComponent], scale: Scale) -> Step:
    ends = ends_of(scale)
    return write.step(
        "integral",
        "Updating by numerical integration",
        write.say(
            "No conjugate rule applies to {}, so Bayes’ rule is used as it stands. The prior predictive {} is the "
            "likelihood averaged over the prior, and the posterior is prior times likelihood divided by it:",
            *(words_for_all(components), PREDICTIVE),
        ),
        write.show(
            equal(PREDICTIVE, integral(PRIOR * LIKELIHOOD, X, ends)), equal(POSTERIOR, PRIOR * LIKELIHOOD / PREDICTIVE)
        ),
        *_written_out(write, components),
        *summary_integrals(write, scale),
    )


def _conjugate_posterior(component: NumberedComponent, rule: ConjugateRule) -> Notated:
    return named_law(Member(rule.family, tuple(map(component.updated, rule.posterior))))


def posterior_law(component: NumberedComponent) -> sp.Expr | None:
    """Given its hyperparameters. None if it has no closed form."""
    if rule := component.rule:
        return _conjugate_posterior(component, rule)
    return named_law(component.component.distribution) if isinstance(component.component.distribution, Point) else None


def _route(write: Writer, component: NumberedComponent) -> Fill:
    if posterior_law(component) is None:
        return write.say("integral over {}", write.series([X, *component.shaping]))
    return write.say("closed form given {}", write.series(component.shaping)) if component.shaping else "closed form"


def components_step(write: Writer, components: Sequence[NumberedComponent]) -> Step | None:
    """The rules, applied."""
    if not any(component.rule for component in components):
        return None
    if len(components) == 1:
        (only,) = components
        posterior = Follows(given(X, DATA, *only.shaping), posterior_law(only))
        prior = Follows(given(X, *only.shaping), named_law(only.component.distribution))
        where = f" in the {only.arm.arm.name} arm" if only.arm.arm.name else ""
        words = write.say("With {}{}, the rule gives", prior, where)
        return write.step("components", "The posterior under this prior", words, write.show(posterior))

    def prior_of(component: NumberedComponent) -> Fill:
        distribution = component.component.distribution
        is_linked = isinstance(distribution.whole if isinstance(distribution, Truncated) else distribution, Linked)
        return write.say("linked to {}", named_law(distribution)) if is_linked else named_law(distribution)

    rows = [
        (own.arm.arm.name, own.label, prior_of(own), *_tabulated(write.at(own.label), own), _route(write, own))
        for own in components
    ]
    header = ("Arm", K, "Prior", write.at("k").say("Share {}", DATA_SHARE), "Posterior", "Route")
    return write.step(
        "components",
        "The posterior of each component",
        write.say("The rules above apply to each component in turn."),
        write.table("Prior and posterior of each component", header, rows),
    )


def _tabulated(write: Writer, component: NumberedComponent) -> tuple[Fill, Fill]:
    """A normal posterior is shortest in terms of the data's share in it, which then gets a cell too."""
    rule = component.rule
    if not rule:
        return "", posterior_law(component) or "no closed form"
    if rule.family is NORMAL:
        mean = component.updated(NORMAL.mean).doit()
        share = component.updated(data_share(component.likelihood, rule))
        shift = DATA_SHARE * (ESTIMATE - mean)
        conditional_prior = distribution(
            "N", shift if mean == 0 else notated("#1 + #2", mean, shift), notated(r"#1 \, #2", DATA_SHARE, SE**2)
        )
    else:
        share, conditional_prior = "", _conjugate_posterior(component, rule)
    if width(write.notation.latex(conditional_prior)) > _WIDEST_CELL:
        conditional_prior = named_law(Member(rule.family, updated_parameters(rule) if share else rule.posterior))
    return share, write.cell(conditional_prior)
