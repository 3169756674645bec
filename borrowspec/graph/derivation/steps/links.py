"""The steps that carry a historical effect over a link to the current trial, and the spike that a link may have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph import rewrites
from borrowspec.graph.arrangements import Linked
from borrowspec.graph.derivation.blocks import EquationSubject
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import FunctionName, equal, indexed
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.priors import link_names
from borrowspec.graph.derivation.terms import (
    AROUND_HISTORICAL,
    HISTORICAL,
    HISTORICAL_MEAN,
    HISTORICAL_PRIOR,
    HISTORICAL_VARIANCE,
    LINK_VARIANCE,
    PRIOR,
    WHOLE_PRIOR,
    NumberedComponent,
    inner_nodes,
    on_scale,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import WEIGHT
from borrowspec.graph.model import spike_and_slab
from borrowspec.graph.nodes import Marginal, Member, Placeholder, Point
from borrowspec.spec.tree import UNBOUNDED

_SPIKE_CHANCE = positive("q")
_SPIKE, _SLAB = FunctionName(r"p_{\mathrm{H}}", [X]), FunctionName(r"p_{\mathrm{slab}}", [X])


def _any_link(scale: Scale) -> Marginal:
    """A link of variance d around a historical effect with the density p(θ_H)."""
    historical = Placeholder(HISTORICAL_PRIOR, (scale.lower, scale.upper))
    return Linked(historical, LINK_VARIANCE, scale).over(HISTORICAL)


def _convolution(scale: Scale) -> sp.Eq:
    link = _any_link(scale)
    return equal(PRIOR(), replace(link, body=Placeholder(AROUND_HISTORICAL, link.support)).definition(X))


def _normal_subject(numbered: NumberedComponent, scale: Scale) -> EquationSubject:
    """For a link around a normal distribution or a single value, which is a normal distribution of variance 0."""
    historical, current = numbered.component.declared, numbered.distribution
    assert isinstance(historical, Point | Member) and isinstance(current, Member)
    if isinstance(historical, Point):
        mean, variance = scale.coordinate.xreplace({X: historical.value}), sp.S.Zero
    else:
        mean, variance = historical.parameters
    names = link_names(Linked(historical, numbered.link_variance, scale))
    names |= {HISTORICAL_MEAN: mean, HISTORICAL_VARIANCE: variance}
    return numbered.held(prior=replace(current, cut=UNBOUNDED), names=names)


def _normal_step(write: Writer, scale: Scale) -> Step:
    historical = Member(NORMAL_ON[scale], (HISTORICAL_MEAN, HISTORICAL_VARIANCE))
    return write.step(
        "link",
        "Integrating out the historical effect",
        write.say(
            "Let the historical effect be {}. The link makes the current effect{} the historical one plus an "
            "independent normal error with mean 0 and variance {}, so the variances add:",
            *(follows(HISTORICAL_PRIOR(), historical), on_scale(scale), LINK_VARIANCE),
        ),
        write.show(_convolution(scale), follows(PRIOR(), rewrites.linked(historical, LINK_VARIANCE, scale))),
        write.say(
            "However tight the link, the uncertainty {} about the historical effect remains.", HISTORICAL_VARIANCE
        ),
        general=True,
    )


def _integral_step(write: Writer, scale: Scale) -> Step:
    return write.step(
        "link_integral",
        "Integrating out the historical effect numerically",
        write.say(
            "Given the historical effect {}, the current one is normal around it{}. With {} for the variance of "
            "the link, its density is",
            *(HISTORICAL, on_scale(scale), LINK_VARIANCE),
        ),
        write.show(equal(AROUND_HISTORICAL(), _any_link(scale).body.definition(X))),
        write.say(
            "The distribution of {} is not normal{}, so the average over it is computed numerically:",
            *(HISTORICAL, "" if scale == IDENTITY else " on that scale"),
        ),
        write.show(_convolution(scale)),
        general=True,
    )


def _spike_subjects(spike: NumberedComponent, slab: NumberedComponent) -> Iterator[EquationSubject]:
    """The pair as the prior weighs it; and the spike alone, since even odds would not tell the two weights apart."""
    spike_weight, slab_weight = indexed(WEIGHT, spike.label), indexed(WEIGHT, slab.label)
    densities = {_SPIKE: indexed(PRIOR(), spike.label), _SLAB: indexed(PRIOR(), slab.label)}
    chances = {
        (spike.position, slab.position): spike_weight / (spike_weight + slab_weight),
        (spike.position,): sp.S.One,
    }
    for among, chance in chances.items():
        yield EquationSubject(spike.arm, among=among, names={**densities, _SPIKE_CHANCE: chance})


def _spike_step(write: Writer) -> Step:
    mixture = spike_and_slab(_SPIKE_CHANCE, Placeholder(_SPIKE), Placeholder(_SLAB))
    return write.step(
        "spike",
        "The spike and the slab",
        write.say(
            "A link alone gives probability 0 to {}. A spike gives it the prior probability {}, and in that "
            "case {} has the density {} of the historical effect itself. Otherwise it has the wider density {} that "
            "the link gives it:",
            *(equal(X, HISTORICAL), _SPIKE_CHANCE, X, real(_SPIKE.latex), real(_SLAB.latex)),
        ),
        write.show(equal(WHOLE_PRIOR(), mixture.definition(X))),
        write.say(
            "Spike and slab are therefore two components like any others, and the posterior weight of the spike is "
            "the posterior probability of exact equality."
        ),
        general=True,
    )


def link_steps(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Step]:
    """Those that apply: for links in closed form, for links that are integrated, and for spikes."""
    scale = components[0].likelihood.scale
    normal: list[EquationSubject] = []
    integrated: list[EquationSubject] = []
    spiked: list[EquationSubject] = []
    for numbered in components:
        if numbered.component.links and isinstance(numbered.distribution, Member):
            normal.append(_normal_subject(numbered, scale))
        for node in inner_nodes(numbered.distribution):
            if isinstance(node, Linked):
                integrated.append(numbered.held(prior=node, names=link_names(node)))
        if slab := numbered.slab:
            spiked += _spike_subjects(numbered, slab)
    if normal:
        yield _normal_step(write.about(*normal), scale)
    if integrated:
        yield _integral_step(write.about(*integrated), scale)
    if spiked:
        yield _spike_step(write.about(*spiked))
