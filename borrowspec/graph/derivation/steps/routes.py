"""The steps for components without a conjugate rule, and the table of the route that each component takes."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import X, real
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.derivation.blocks import StepBlock
from borrowspec.graph.derivation.distributions import NamedDistribution, follows
from borrowspec.graph.derivation.forms import K, OrderedProduct, OrderedSum, equal
from borrowspec.graph.derivation.layout import width
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.conjugate import (
    DATA_SHARE,
    JOINT,
    data_share,
    posterior_member,
    predictive_integral,
)
from borrowspec.graph.derivation.terms import (
    CDF,
    LIKELIHOOD,
    MOST_WRITTEN_OUT,
    POINT,
    POSTERIOR,
    PRIOR,
    NumberedComponent,
    in_arm,
    is_explicit,
    words_for_all,
    written_average,
)
from borrowspec.graph.derivation.writer import Fill, Writer
from borrowspec.graph.mixture import COMPONENT_MEAN, COMPONENT_VARIANCE, PREDICTIVE
from borrowspec.graph.nodes import Member, Placeholder, Point, Truncated
from borrowspec.likelihoods.conjugate import ConjugateRule

_WIDEST_CELL = 14.0
"""In ems. A wider posterior is tabulated in symbols."""


def _point_step(write: Writer, components: Sequence[NumberedComponent]) -> Step:
    point = Point(real(r"\theta_{k}") if write.index else real(r"\theta_{0}"))
    subjects = (numbered.held(names={point.value: numbered.distribution.support[0]}) for numbered in components)
    return write.step(
        "point",
        "A single value",
        write.say(
            "A prior {} is not moved by any data: its posterior is the same value, with variance 0. Its prior "
            "predictive is the likelihood there:",
            NamedDistribution(point),
        ),
        write.about(*subjects).show(equal(PREDICTIVE, point.average(X, LIKELIHOOD()))),
        general=True,
    )


def _written_out(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[StepBlock]:
    """The prior predictive of each component that has an explicit density, if they are few."""
    explicit = [numbered for numbered in components if is_explicit(numbered.distribution) and not numbered.shaping]
    if len(explicit) > MOST_WRITTEN_OUT:
        return
    for numbered in explicit:
        predictive = equal(PREDICTIVE, written_average(numbered.distribution, X, LIKELIHOOD()))
        yield write.say("For {},", words_for_all([numbered]))
        yield write.at(numbered.label).about(numbered.held()).show(predictive)


def summary_integrals(write: Writer, scale: Scale) -> Iterator[StepBlock]:
    """The summaries of a posterior that has no closed form."""
    posterior = Placeholder(POSTERIOR, (scale.lower, scale.upper))
    yield write.say("The posterior’s mean, variance and distribution function are integrals too:")
    yield write.show(
        equal(COMPONENT_MEAN, posterior.average(X, X)),
        equal(COMPONENT_VARIANCE, posterior.average(X, (X - COMPONENT_MEAN) ** 2)),
        equal(CDF(), Placeholder(POSTERIOR, (scale.lower, POINT)).average(X, sp.S.One)),
    )
    yield write.say("Each is computed by deterministic quadrature, with an estimate of its error.")


def _integral_step(write: Writer, components: Sequence[NumberedComponent]) -> Step:
    likelihood = components[0].likelihood
    # These hold whether or not the hyperparameters are averaged over, and it is the averages that are reported.
    write = write.about(*(numbered.averaged() for numbered in components))
    return write.step(
        "integral",
        "Updating by numerical integration",
        write.say(
            "No conjugate rule applies to {}, so Bayes’ rule is used as it stands. The prior predictive {} is the "
            "likelihood averaged over the prior, and the posterior is prior times likelihood divided by it:",
            *(words_for_all(components), PREDICTIVE),
        ),
        write.show(predictive_integral(likelihood), equal(POSTERIOR(), JOINT / PREDICTIVE)),
        *_written_out(write, components),
        *summary_integrals(write, likelihood.scale),
    )


def _conjugate_posterior(numbered: NumberedComponent, rule: ConjugateRule) -> Member:
    return Member(rule.family, tuple(map(numbered.updated, rule.posterior)))


def _shifted_normal(numbered: NumberedComponent) -> Member:
    """A normal posterior, in terms of the data's share in it."""
    likelihood = numbered.likelihood
    prior_mean = numbered.updated(NORMAL.mean).doit()
    shift = DATA_SHARE * (likelihood.estimate - prior_mean)
    mean = shift if prior_mean == 0 else OrderedSum(prior_mean, shift)
    return Member(NORMAL, (mean, OrderedProduct(DATA_SHARE, likelihood.outcomes.variance)))


def _posterior_cells(write: Writer, numbered: NumberedComponent) -> tuple[Fill, Fill]:
    """The data's share and the posterior. Only a normal posterior is shorter in terms of that share."""
    rule = numbered.rule
    write = write.at(numbered.label).about(numbered.held())
    if rule is None:
        return "", NamedDistribution(numbered.distribution) if numbered.has_closed_form else "no closed form"
    share: Fill = ""
    if rule.family is NORMAL:
        formula = numbered.updated(data_share(numbered.likelihood, rule))
        share = write.right_side(equal(DATA_SHARE, formula), built_up=True)
        posterior, in_symbols = _shifted_normal(numbered), posterior_member(rule)
    else:
        posterior, in_symbols = _conjugate_posterior(numbered, rule), Member(rule.family, rule.posterior)
    if width(write.notation.latex(NamedDistribution(posterior))) > _WIDEST_CELL:
        posterior = in_symbols
    return share, write.right_side(follows(POSTERIOR(), posterior))


def _prior_cell(write: Writer, numbered: NumberedComponent) -> Fill:
    node = numbered.distribution
    whole = node.whole if isinstance(node, Truncated) else node
    if not isinstance(whole, Linked):
        return write.about(numbered.held()).right_side(follows(PRIOR(), node), built_up=True)
    words = write.say("linked to {}", NamedDistribution(whole.historical))
    return write.say("{}, kept between {} and {}", words, *node.cut) if isinstance(node, Truncated) else words


def _route_cell(write: Writer, numbered: NumberedComponent) -> Fill:
    if not numbered.has_closed_form:
        return write.say("integral over {}", write.series([X, *numbered.shaping]))
    if numbered.shaping:
        return write.say("closed form given {}", write.series(numbered.shaping))
    return "closed form"


def _only_posterior(write: Writer, only: NumberedComponent, rule: ConjugateRule) -> Step:
    write = write.about(only.held())
    prior = write.state(follows(only.given_held(PRIOR), only.distribution))
    return write.step(
        "components",
        "The posterior under this prior",
        write.say("With {}{}, the rule gives", prior, in_arm(only.arm)),
        write.show(follows(only.given_held(POSTERIOR), _conjugate_posterior(only, rule))),
    )


def _each_posterior(write: Writer, components: Sequence[NumberedComponent]) -> Step:
    rows = []
    for numbered in components:
        cells = _prior_cell(write, numbered), *_posterior_cells(write, numbered), _route_cell(write, numbered)
        rows.append((label(numbered.arm.arm.name), numbered.label, *cells))
    header = ("Arm", K, "Prior", write.at("k").say("Share {}", DATA_SHARE), "Posterior", "Route")
    return write.step(
        "components",
        "The posterior of each component",
        write.say("The rules above apply to each component in turn."),
        write.table("Prior and posterior of each component", header, rows),
    )


def route_steps(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Step]:
    """Those that apply: for single values, for numerical integration, and for the conjugate rule's results."""
    points = [numbered for numbered in components if isinstance(numbered.distribution, Point)]
    if points:
        yield _point_step(write, points)
    integrated = [numbered for numbered in components if not numbered.has_closed_form]
    if integrated:
        yield _integral_step(write, integrated)
    rules = [numbered.rule for numbered in components if numbered.rule]
    if rules and len(components) == 1:
        yield _only_posterior(write, components[0], rules[0])
    elif rules:
        yield _each_posterior(write, components)
