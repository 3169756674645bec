"""Why borrowing rose or fell in one scenario, and how far the historical component's own mean could move."""

from collections.abc import Iterator
from math import isclose

import numpy as np
import sympy as sp

from borrowspec.expressions.symbols import EVENTS, N, X
from borrowspec.graph.derivation.steps.conjugate import data_share
from borrowspec.graph.derivation.terms import NumberedComponent, at_parameters, components_of
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.presentation.report.markup import Markup, emphasis, markup, math
from borrowspec.presentation.report.sections.worked import Worked, located, posterior_weight
from borrowspec.presentation.tables.summaries import is_certain
from borrowspec.presentation.words import label
from borrowspec.results.serialise import Json
from borrowspec.spec.tree import UNBOUNDED

_HARDLY = 0.05
"""In posterior standard deviations."""


def focus_of(arm: ReducedArm) -> str | None:
    """The component whose weight tells of borrowing: the widest historical one short of the whole; else the first."""
    partial = [name for name, components in arm.groups.items() if len(components) < len(arm.components)]
    historical = (name for name in partial if _is_historical(arm, name))
    return next(historical, partial[0] if partial else None)


def _is_historical(arm: ReducedArm, name: str) -> bool:
    return all(arm.components[i].role == "historical" for i in arm.groups[name])


def _carries_the_borrowing(arm: ReducedArm, name: str) -> bool:
    """Whether more weight on it is more borrowing: it is all the history there is, or the spike beside its slab."""
    components = components_of(arm)
    historical = {i for i, own in enumerate(components) if own.component.role == "historical"}
    spikes = {i for i, own in enumerate(components) if own.is_spike}
    return set(arm.groups[name]) == (spikes if len(historical) == len(components) else historical)


def _reweighing(worked: Worked, name: str) -> Markup:
    part, numbers, subject = worked.result["components"][name], worked.numbers, emphasis(label(name))
    before, log = worked.weight(part, "prior"), part["log_bayes_factor"]
    after = posterior_weight(part, numbers)
    if log is None or is_certain(part["prior_weight"]) or abs(log) < 1e-9:
        return markup("The weight of {} is {} before these data are weighed, and {} after.", subject, before, after)
    rest = [other for other in worked.arm.groups if "/" not in other and other != name]
    other = emphasis(label(rest[0])) if len(rest) == 1 and "/" not in name else "the other components"
    favoured, against = (subject, other) if log > 0 else (other, subject)
    change = "rises" if log > 0 else "falls"
    reason = markup(
        "the data are {} times as likely under {} as under {}", numbers.from_log(abs(log)), favoured, against
    )
    if any(
        not worked.arm.components[i].weight.free_symbols
        <= {*worked.constants, *worked.arm.hyperpriors, *worked.arm.definitions}
        for i in worked.arm.groups[name]
    ):
        pattern = "The data first set the prior weight of {} to {}; it then {} to {}, because {}."
        return markup(pattern, subject, before, change, after, reason)
    if _carries_the_borrowing(worked.arm, name):
        return markup(
            "Borrowing {} because {}: the weight of {} goes from {} to {}.", change, reason, subject, before, after
        )
    return markup("The weight of {} {} from {} to {}, because {}.", subject, change, before, after, reason)


def _change(before: str, after: str) -> Markup:
    return markup("stays at {}", after) if after == before else markup("goes from {} to {}", before, after)


def _movement(worked: Worked, component: NumberedComponent, subject: str) -> Markup | None:
    rule, result, numbers = component.rule, worked.of(component), worked.numbers
    assert rule and result
    prior = worked.parameters(component)
    share = worked.value(data_share(component.likelihood, rule), prior)
    if not 0 < share <= 1:
        return None
    before, observed = (
        numbers.num(worked.value(own, prior)) for own in (rule.family.mean, component.likelihood.estimate)
    )
    after = numbers.num(result["mean"])
    moved = markup(
        "{} {}, {}{} of the way to the data’s own estimate of {}",
        *(subject, _change(before, after), "only " * (share < 0.5), numbers.percent(share), observed),
    )
    if before == observed:
        moved = markup("{} stays at {}, which is also the data’s own estimate", subject, after)
    if component.likelihood.size != N or not component.component.distribution.symbols <= {
        *worked.constants,
        *worked.arm.definitions,
    }:
        return markup("{}.", moved)
    mean = at_parameters(rule.family.mean, rule.family, rule.posterior)
    ends = (worked.value(mean.xreplace({EVENTS: events}), prior) for events in (sp.S.Zero, N))
    return markup("{}; whatever the outcome, it would lie in the range {}.", moved, numbers.interval(*ends))


def _own_mean(worked: Worked, name: str | None, prior: Json | None) -> Markup | None:
    components = worked.arm.groups[name] if name else range(len(worked.arm.components))
    within = markup(" of {}", math(worked.notation.latex(X)))
    within = markup("{} within {}", within, emphasis(label(name))) if name else within
    component = components_of(worked.arm)[components[0]]
    if len(components) == 1 and component in worked.closed:
        return _movement(worked, component, markup("The mean{}", within))
    before = prior and (prior["components"][name] if name else prior)
    after = worked.result["components"][name] if name else worked.result["posterior"]
    key = "mean" if before and None not in (before["mean"], after["mean"]) else "median"
    if not before or None in (before[key], after[key]):
        return None
    old, new = (located(summary, key, worked.numbers) for summary in (before, after))
    return markup("The {}{} {}.", key, within, _change(old, new))


def _prior_mean(worked: Worked, parts: tuple[Weighted, ...]) -> float | None:
    """Of a hyperparameter, where that has a formula in known values."""
    means = []
    for part in parts:
        distribution = part.distribution
        if isinstance(distribution, Member) and distribution.cut == UNBOUNDED and distribution.family.mean is not None:
            means.append(
                part.weight * at_parameters(distribution.family.mean, distribution.family, distribution.parameters)
            )
        elif isinstance(distribution, Point):
            means.append(part.weight * distribution.value)
    mean = sp.Add(*means)
    known = len(means) == len(parts) and mean.free_symbols <= worked.values.keys() and mean is not sp.nan
    return worked.value(mean) if known and worked.value(mean) < float("inf") else None


def _spread(component: NumberedComponent) -> sp.Expr | None:
    """What makes the component wider: the variance of its link, or else its own."""
    distribution = component.component.distribution
    if component.component.links:
        return component.link_variance
    if isinstance(distribution, Member) and distribution.family.variance is not None:
        return at_parameters(distribution.family.variance, distribution.family, distribution.parameters)
    return None


def _information(component: NumberedComponent) -> sp.Expr | None:
    """What says how much a historical component lends: its link's precision, or its size as a conjugate prior."""
    if component.component.role != "historical":
        return None
    if component.component.links:
        return 1 / component.link_variance
    return component.updated(component.rule.size).doit() if component.rule else None


def _direction(worked: Worked, formula: sp.Expr | None, symbol: sp.Symbol, means: tuple[float, float]) -> int:
    """1 if the formula rises as the hyperparameter goes from one mean to the other, -1 if it falls, and else 0."""
    if formula is None or not formula.free_symbols <= {symbol, *worked.values}:
        return 0
    old, new = (worked.value(formula, {symbol: np.float64(mean)}) for mean in means)
    return 0 if isclose(old, new) else int(np.sign(new - old))


def _tightening(worked: Worked, symbol: sp.Symbol) -> Markup | None:
    before = _prior_mean(worked, worked.arm.hyperpriors[symbol])
    after = worked.result["hyperparameters"].get(symbol.name, {}).get("mean")
    if before is None or after is None:
        return None
    name, ends = math(worked.notation.latex(symbol)), [worked.numbers.num(end) for end in (before, after)]
    if abs(after - before) < _HARDLY * (worked.result["hyperparameters"][symbol.name]["sd"] or 0):
        return markup("The data hardly move the mean of {} (from {} to {}).", name, *ends)
    moved = markup("The data move the mean of {} from {} to {}", name, *ends)
    users = [own for own in components_of(worked.arm) if symbol in own.shaping]
    # The spread is compared at these two means only. Its average over the hyperparameter may move the other way.
    widening = _direction(worked, _spread(users[0]), symbol, (before, after)) if len(users) == 1 else 0
    if not widening:
        return markup("{}.", moved)
    width, amount = ("wider", "less") if widening > 0 else ("narrower", "more")
    if within := users[0].component.name:
        return markup("{}, a value at which {} is {}.", moved, emphasis(label(within)), width)
    if _direction(worked, _information(users[0]), symbol, (before, after)) != -widening:
        return markup("{}, a value at which the prior is {}.", moved, width)
    return markup("{}, a value at which the prior is {}, so that {} is borrowed.", moved, width, amount)


def explanation(worked: Worked, prior: Json | None) -> Iterator[Markup]:
    name = focus_of(worked.arm)
    if name:
        yield _reweighing(worked, name)
        total = (worked.result.get("borrowing") or {}).get("historical_weight")
        several = _is_historical(worked.arm, name) and not _carries_the_borrowing(worked.arm, name)
        if several and total is not None and any(component.role != "historical" for component in worked.arm.components):
            yield markup("The historical components together have the posterior weight {}.", worked.numbers.prob(total))
    yield from filter(None, (_tightening(worked, symbol) for symbol in worked.arm.hyperpriors))
    for symbol in worked.arm.maximised:
        if summary := worked.result["hyperparameters"].get(symbol.name):
            value = worked.numbers.num(summary["median"])
            estimate = math(f"{worked.notation.latex(symbol)} = {value.tex}")
            yield markup("Within the range allowed, the data are best predicted with {}.", estimate)
    yield from filter(None, [_own_mean(worked, name, prior)])
