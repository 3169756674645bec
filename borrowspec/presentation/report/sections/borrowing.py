"""Why borrowing rose or fell in one scenario, and how far the historical component's own mean could move."""

from collections.abc import Iterator
from math import isclose

import numpy as np
import sympy as sp

from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.derivation.terms import NumberedComponent, components_of
from borrowspec.graph.nodes import Member
from borrowspec.graph.reduction import ReducedArm
from borrowspec.presentation.report.markup import Markup, emphasis, markup, math
from borrowspec.presentation.report.sections.summaries import centre_cell, centre_name
from borrowspec.presentation.report.sections.worked import Worked
from borrowspec.presentation.tables.summaries import is_certain, posterior_weight_cell
from borrowspec.presentation.words import label
from borrowspec.presentation.words.telling import Telling
from borrowspec.results.priors import PriorSummary

_HARDLY = 0.05
"""In posterior standard deviations."""
_NO_EVIDENCE = 1e-9
"""A log Bayes factor that is smaller in size is rounding error."""


def _is_historical(arm: ReducedArm, name: str) -> bool:
    return all(arm.components[position].role == "historical" for position in arm.by_name[name])


def focus_of(arm: ReducedArm) -> str | None:
    """The component whose weight tells of borrowing: the widest historical one short of the whole; else the first."""
    partial = [name for name, members in arm.by_name.items() if len(members) < len(arm.components)]
    historical = [name for name in partial if _is_historical(arm, name)]
    return next(iter(historical or partial), None)


def _carries_the_borrowing(arm: ReducedArm, name: str) -> bool:
    """Whether more weight on it is more borrowing: it is all the history there is, or the spike beside its slab."""
    components = components_of(arm)
    carriers = [numbered for numbered in components if numbered.component.role == "historical"]
    if len(carriers) == len(components):
        carriers = [numbered for numbered in components if numbered.is_spike]
    return set(arm.by_name[name]) == {numbered.position for numbered in carriers}


def _evidence(worked: Worked, name: str, log_factor: float) -> Markup:
    """How much likelier the data are under a component than under the others, or the other way round."""
    subject = emphasis(label(name))
    rest = [other for other in worked.arm.by_name if "/" not in other and other != name]
    others = emphasis(label(rest[0])) if len(rest) == 1 and "/" not in name else "the other components"
    favoured, against = (subject, others) if log_factor > 0 else (others, subject)
    factor = worked.numbers.from_log(abs(log_factor))
    return markup("the data are {} times as likely under {} as under {}", factor, favoured, against)


def _weight_uses_data(worked: Worked, name: str) -> bool:
    arm = worked.arm
    known_before = {*map(named, worked.constants), *arm.hyperpriors, *arm.shared, *arm.definitions}
    return any(not arm.components[position].weight.free_symbols <= known_before for position in arm.by_name[name])


def _reweighing(worked: Worked, name: str) -> Markup:
    """How a component's weight changed, and why."""
    part, subject = worked.result.components[name], emphasis(label(name))
    before = worked.prior_weight(part)
    after = posterior_weight_cell(part.prior_weight, part.posterior_weight, worked.numbers)
    log_factor = part.log_bayes_factor
    if log_factor is None or is_certain(part.prior_weight) or abs(log_factor) < _NO_EVIDENCE:
        return markup("The weight of {} is {} before these data are weighed, and {} after.", subject, before, after)
    change = "rises" if log_factor > 0 else "falls"
    reason = _evidence(worked, name, log_factor)
    if _weight_uses_data(worked, name):
        pattern = "The data first set the prior weight of {} to {}; it then {} to {}, because {}."
        return markup(pattern, subject, before, change, after, reason)
    if _carries_the_borrowing(worked.arm, name):
        pattern = "Borrowing {} because {}: the weight of {} goes from {} to {}."
        return markup(pattern, change, reason, subject, before, after)
    return markup("The weight of {} {} from {} to {}, because {}.", subject, change, before, after, reason)


def _total_historical_weight(worked: Worked, name: str) -> Markup | None:
    """Said where the component in focus is only one of several historical ones, beside others that are not."""
    arm = worked.arm
    total = worked.result.borrowing.historical_weight if worked.result.borrowing else None
    is_one_of_several = _is_historical(arm, name) and not _carries_the_borrowing(arm, name)
    if total is None or not is_one_of_several or all(component.role == "historical" for component in arm.components):
        return None
    return markup("The historical components together have the posterior weight {}.", worked.numbers.prob(total))


def _change(before: str, after: str) -> Markup:
    return markup("stays at {}", after) if after == before else markup("goes from {} to {}", before, after)


def _movement(worked: Worked, numbered: NumberedComponent, subject: str, told: Telling) -> Markup | None:
    """How far a conjugate component's mean moved towards the data. None if the data have no share in it."""
    update, numbers = worked.update(numbered), worked.numbers
    share = update.data_share
    if share is None or not 0 < share <= 1:
        return None
    before = numbers.num(told.value(update.prior_mean))
    observed = numbers.num(told.value(update.data_estimate))
    after = numbers.num(told.value(worked.mean(numbered).value))
    if before == observed:
        moved = markup("{} stays at {}, which is also the data’s own estimate", subject, after)
    else:
        how_far = markup("only {}", numbers.percent(share)) if share < 0.5 else numbers.percent(share)
        pattern = "{} {}, {} of the way{} to the data’s own estimate of {}"
        on_scale = ", on the log scale," if told.ratio else ""
        moved = markup(pattern, subject, _change(before, after), how_far, on_scale, observed)
    if update.lowest_mean is not None:
        reach = numbers.interval(update.lowest_mean, update.highest_mean)
        return markup("{}; whatever the outcome, it would lie in the range {}.", moved, reach)
    return markup("{}.", moved)


def _mean_within(worked: Worked, name: str | None, prior: PriorSummary | None, told: Telling) -> Markup | None:
    """How the parameter's mean, or failing that its median, moved: within the named component, or over all."""
    members = worked.arm.by_name[name] if name else range(len(worked.arm.components))
    of_what = markup(" of {}", told.subject if told.ratio else math(worked.notation.latex(X)))
    if name:
        of_what = markup("{} within {}", of_what, emphasis(label(name)))
    first = NumberedComponent(worked.arm, members[0])
    if len(members) == 1 and first in worked.closed:
        # The conjugate posterior of a log is normal, so the exponential of its mean is the ratio's median.
        return _movement(worked, first, markup("The {}{}", "median" if told.ratio else "mean", of_what), told)
    if not prior or (name and name not in prior.components):
        return None
    before = told.summary(prior.components[name] if name else prior)
    after = told.summary(worked.result.components[name] if name else worked.result.posterior)
    centre = centre_name([before, after])
    if getattr(before, centre) is None or getattr(after, centre) is None:
        return None
    (_, first_cell), (_, last_cell) = (centre_cell(each, centre, worked.numbers) for each in (before, after))
    return markup("The {}{} {}.", centre, of_what, _change(first_cell, last_cell))


def _spread(numbered: NumberedComponent) -> sp.Expr | None:
    """What makes the component wider: the variance of its link, or else of its distribution."""
    node = numbered.distribution
    if numbered.component.links:
        return numbered.link_variance
    if isinstance(node, Member) and node.family.variance is not None:
        return node.at_parameters(node.family.variance)
    return None


def _information(numbered: NumberedComponent) -> sp.Expr | None:
    """What says how much a historical component lends: its link's precision, or its size as a conjugate prior."""
    if numbered.component.role != "historical":
        return None
    if numbered.component.links:
        return 1 / numbered.link_variance
    return numbered.updated(numbered.rule.size).doit() if numbered.rule else None


def _direction(worked: Worked, formula: sp.Expr | None, symbol: sp.Symbol, means: tuple[float, float]) -> int:
    """1 if the formula rises as the hyperparameter goes from one mean to the other, -1 if it falls, and else 0."""
    if formula is None or not formula.free_symbols <= {symbol, *worked.values}:
        return 0
    known = {other: np.float64(value) for other, value in worked.values.items()}
    old, new = (float(evaluate(formula, {**known, symbol: np.float64(mean)})) for mean in means)
    return 0 if isclose(old, new) else int(np.sign(new - old))


def _consequence(worked: Worked, symbol: sp.Symbol, means: tuple[float, float]) -> Markup | None:
    """What the move between these means does to the one component that a hyperparameter shapes, if that can be said."""
    users = [numbered for numbered in components_of(worked.arm) if symbol in numbered.shaping]
    # The spread is compared at these two means only. Its average over the hyperparameter may move the other way.
    widening = _direction(worked, _spread(users[0]), symbol, means) if len(users) == 1 else 0
    if not widening:
        return None
    width, amount = ("wider", "less") if widening > 0 else ("narrower", "more")
    if users[0].component.name:
        return markup("{} is {}", emphasis(label(users[0].component.name)), width)
    if _direction(worked, _information(users[0]), symbol, means) == -widening:
        return markup("the prior is {}, so that {} is borrowed", width, amount)
    return markup("the prior is {}", width)


def _hyperparameter_move(worked: Worked, symbol: sp.Symbol) -> Markup | None:
    """How the data moved a hyperparameter's mean. None if it lacks one before or after them."""
    summary = worked.result.hyperparameters.get(symbol.name)
    before = worked.workings.hyperprior_means.get(symbol.name)
    if before is None or summary is None or summary.mean is None:
        return None
    after = summary.mean
    name = math(worked.notation.latex(symbol))
    old, new = worked.numbers.num(before), worked.numbers.num(after)
    if abs(after - before) < _HARDLY * (summary.sd or 0):
        return markup("The data hardly move the mean of {} (from {} to {}).", name, old, new)
    moved = markup("The data move the mean of {} from {} to {}", name, old, new)
    if consequence := _consequence(worked, symbol, (before, after)):
        return markup("{}, a value at which {}.", moved, consequence)
    return markup("{}.", moved)


def _estimate(worked: Worked, symbol: sp.Symbol) -> Markup | None:
    """The value that empirical Bayes gives a hyperparameter, if a component uses it."""
    summary = worked.result.hyperparameters.get(symbol.name)
    if not summary:
        return None
    estimate = math(f"{worked.notation.latex(symbol)} = {worked.numbers.num(summary.median).tex}")
    return markup("Within the range allowed, the data are best predicted with {}.", estimate)


def explanation(worked: Worked, prior: PriorSummary | None, told: Telling) -> Iterator[Markup]:
    """The sentences about one arm in one scenario. `prior` is the arm's summary before the data, if it has one."""
    name = focus_of(worked.arm)
    sentences: list[Markup | None] = []
    if name:
        sentences += [_reweighing(worked, name), _total_historical_weight(worked, name)]
    sentences += [_hyperparameter_move(worked, symbol) for symbol in worked.arm.hyperpriors]
    sentences += [_estimate(worked, symbol) for symbol in worked.arm.maximised]
    sentences.append(_mean_within(worked, name, prior, told))
    return filter(None, sentences)
