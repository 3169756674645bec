"""Ties the declarations to the words that name them. Both computations read them, so neither would notice a slip."""

from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import log_size_of, value_of
from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.distributions.family import ArgumentForm, Family
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import ESTIMATE, SE, N, V, X, positive
from borrowspec.graph import arrangements, nodes
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.nodes import Member, Node
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.groups import INTERCEPT, Group, Regression
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.spec import tree

Equation = tuple[sp.Expr, sp.Expr]

_VARIANCE_FROM: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    "sd": lambda sd: sd**2,
    "variance": lambda variance: variance,
    "precision": lambda precision: 1 / precision,
}
_UNIT = {"location": sp.S.Zero, "scale": sp.S.One, "rate": sp.S.One}
"""The arguments of a family's standard member."""
_TEXTBOOK_MOMENTS: dict[str, Callable[..., Equation]] = {
    "N": lambda mean, variance: (mean, variance),
    "Binomial": lambda n, p: (n * p, n * p * (1 - p)),
    "Poisson": lambda mean: (mean, mean),
    "NegBin": lambda r, p: (r * (1 - p) / p, r * (1 - p) / p**2),
}
"""The mean and the variance that a reader takes a printed distribution of an outcome to have."""
_TRIED_SETTING = 0.7
"""The first of a likelihood's settings is tried at this value, the second at half of it, and so on."""
_TRIED = ((7, -0.8), (30, 0.4))
"""Sizes, and parameters on the working scale, at which the probabilities of all counts are added up."""
_TRIED_SAMPLE = tuple(map(sp.Rational, ("0.4", "-1.3", "2", "0.9", "3.5")))
_LOG_STEP = 0.01
_REACH = 200
"""Of those sums, in standard deviations."""


def _moved_and_stretched(member: Member, form: ArgumentForm, given: dict[str, sp.Expr]) -> Iterator[Equation]:
    """A location, a scale or a rate must turn the standard member into this one."""
    at_unit = [_UNIT.get(key, value) for key, value in given.items()]
    standard = Member(member.family, tuple(form.parameters(*at_unit)))
    yield sp.Add(*at_unit), sp.Add(*standard.parameters)
    scale = given.get("scale", 1 / given.get("rate", sp.S.One))
    yield member.definition(X), standard.definition((X - given.get("location", 0)) / scale) / scale


def of_form(family: Family, form: ArgumentForm) -> Iterator[Equation]:
    """Each key of a form gives the distribution what its name says. For a normal, that is on its working scale."""
    given = {key: positive(key) for key in form.keys}
    described = NORMAL if family in NORMAL_ON.values() else family
    member = Member(described, tuple(form.parameters(*given.values())))
    named = dict(zip((symbol.name for symbol in described.parameters), member.parameters, strict=True))
    named |= {"n": sp.Add(*member.parameters), "lower": member.support[0], "upper": member.support[1]}
    for key, value in given.items():
        if key == "mean" and described.mean is not None:
            yield value, member.at_parameters(described.mean)
        elif key in _VARIANCE_FROM and described.variance is not None:
            yield _VARIANCE_FROM[key](value), member.at_parameters(described.variance)
        elif key in named:
            yield value, named[key]
    has_moment = any(key == "mean" or key in _VARIANCE_FROM for key in given)
    is_on_other_scale = "location" in given and family.support != IDENTITY
    if _UNIT.keys() & given.keys() and not (has_moment or is_on_other_scale):
        yield from _moved_and_stretched(member, form, given)


def _moments_of_counts(likelihood: Likelihood, outcomes: Counts) -> Iterator[Equation]:
    for size, coordinate in _TRIED:
        values = {likelihood.size: size, X: value_of(likelihood.scale.value, {V: coordinate})}
        values |= {key.symbol: _TRIED_SETTING / number for number, key in enumerate(likelihood.settings, 1)}
        mean, variance, most = (value_of(part, values) for part in (outcomes.mean, outcomes.variance, outcomes.most))
        counts = np.arange(np.floor(min(most, mean + _REACH * np.sqrt(variance))) + 1)
        density = likelihood.density.xreplace({X: V})
        chances = np.exp(log_size_of(density, {**values, V: values[X], likelihood.outcome: counts}))
        for stated, term in ((1, 1), (mean, counts), (variance, (counts - mean) ** 2)):
            yield sp.Float(stated), sp.Float(np.sum(term * chances))


def _moments_of_positive(likelihood: Likelihood) -> Iterator[Equation]:
    """Of an outcome such as a sample sd, by the trapezoid rule in its log."""
    for size, coordinate in _TRIED:
        values = {likelihood.size: size, X: value_of(likelihood.scale.value, {V: coordinate})}
        outcomes = values[X] * np.exp(_LOG_STEP * np.arange(-1000, 300))
        density = likelihood.density.xreplace({X: V})
        logs = log_size_of(density, {**values, V: values[X], likelihood.outcome: outcomes})
        chances = _LOG_STEP * outcomes * np.exp(logs)
        mean, variance = (value_of(part, values) for part in (likelihood.outcomes.mean, likelihood.outcomes.variance))
        # A chi-square's second moment fixes its degrees of freedom.
        fourth = values[X] ** 4 * (1 + 2 / (size - 1))
        for stated, term in ((1, 1), (mean, outcomes), (variance, (outcomes - mean) ** 2), (fourth, outcomes**4)):
            yield sp.Float(stated), sp.Float(np.sum(term * chances))


def of_sample(likelihood: Likelihood) -> Iterator[Equation]:
    """The density of the mean, times the factor for the sample sd, is that of the normal observations themselves."""
    assert likelihood.ancillary
    (sd,) = (key.symbol for key in likelihood.settings)
    whole = (likelihood.density * likelihood.ancillary.density).xreplace(likelihood.implied)
    for count in (1, 2, len(_TRIED_SAMPLE)):
        sample = _TRIED_SAMPLE[:count]
        mean = sp.Add(*sample) / count
        variance = sp.Add(*((value - mean) ** 2 for value in sample)) / max(count - 1, 1)
        data = {likelihood.outcome: mean, N: sp.Integer(count), likelihood.ancillary.statistic: sp.sqrt(variance)}
        yield sp.Mul(*(Member(NORMAL, (X, sd**2)).definition(value) for value in sample)), whole.xreplace(data)


def of_survival_times(likelihood: Likelihood) -> Iterator[Equation]:
    """A censored time has the chance of surviving it, and an event has the hazard times that. Patients multiply."""
    first, second, events = positive("s"), positive("t"), positive("d")

    def density(count: sp.Expr, time: sp.Expr) -> sp.Expr:
        return likelihood.density.xreplace({likelihood.outcome: count, likelihood.size: time})

    yield sp.exp(-X * first), density(sp.S.Zero, first)
    yield X * sp.exp(-X * first), density(sp.S.One, first)
    yield density(events, first) * density(sp.S.One, second), density(events + 1, first + second)


def of_rows(likelihood: Likelihood) -> Iterator[Equation]:
    """One row has the density of a total of one patient, with the row's values in place of the planned ones."""
    rows = likelihood.rows
    assert rows
    (count,) = (column for column in rows.symbols if column not in rows.planned)
    in_row = {setting: column for column, setting in rows.planned.items()}
    yield likelihood.density.xreplace({**in_row, likelihood.size: sp.S.One, likelihood.outcome: count}), rows.density


def of_likelihood(likelihood: Likelihood) -> Iterator[Equation]:
    """The density has total 1 and the declared mean and variance, which the printed distribution has too."""
    outcomes = likelihood.outcomes
    if isinstance(outcomes, Counts):
        yield from _moments_of_counts(likelihood, outcomes)
    elif likelihood.is_normal:
        yield Member(NORMAL, (outcomes.mean, outcomes.variance)).definition(likelihood.outcome), likelihood.density
    else:
        yield from _moments_of_positive(likelihood)
    if likelihood.notation in _TEXTBOOK_MOMENTS:
        printed = _TEXTBOOK_MOMENTS[likelihood.notation](*likelihood.arguments)
        yield from zip((outcomes.mean, outcomes.variance), printed, strict=True)


def _wald(group: Group) -> Equation:
    """A group's estimate on the working scale, and its variance there."""
    likelihood = group.likelihood
    at_estimate = {X: likelihood.estimate.xreplace(group.symbols)}
    information = group.size * likelihood.information.xreplace(at_estimate)
    return likelihood.scale.coordinate.xreplace(at_estimate), 1 / information


def of_regression(regression: Regression) -> Iterator[Equation]:
    """The intercept is the control's, the effect is treatment less control, and the statistics estimate that."""
    treatment, control = regression.groups
    yield INTERCEPT, control.predictor
    yield INTERCEPT + X, treatment.predictor
    if not regression.statistics:
        return
    (first, first_variance), (second, second_variance) = _wald(treatment), _wald(control)
    yield defined(first - second), regression.statistics[ESTIMATE]
    yield first_variance + second_variance, regression.statistics[SE] ** 2


# A prior and its node are each written as a formula, in functions that only name what is done to a distribution.
_MEMBER, _POINT, _CUT, _LINK, _POOLED = map(sp.Function, ("member", "point", "cut", "link", "pooled"))


def _typed_body(body: tree.Body | None) -> sp.Expr:
    match body:
        case tree.DeclaredDistribution():
            return _MEMBER(sp.Symbol(body.family.key), *body.parameters)
        case tree.Atoms():
            return sp.Add(*(weight * _POINT(value) for value, weight in zip(body.values, body.weights, strict=True)))
        case tree.DeclaredMixture():
            return sp.Add(*(part.weight * _typed(part.prior) for part in body.components))
        case tree.Structure():
            return _typed(body.prior)
    assert isinstance(body, tree.MetaAnalysis)
    priors = body.mean, body.heterogeneity, *body.coefficients.values(), *body.strata.values()
    return _POOLED(*map(_typed, priors), POOLED_MEAN, HETEROGENEITY**2)


def _typed(prior: tree.Prior | None) -> sp.Expr:
    if prior is None:
        return sp.S.One
    formula = _typed_body(prior.body)
    if prior.truncate:
        formula = _CUT(formula, *prior.truncate)
    if prior.link is None:
        return formula
    spike = prior.link.spike or sp.S.Zero
    return spike * formula + (1 - spike) * _LINK(formula, _VARIANCE_FROM[prior.link.spread](prior.link.value))


def _built(node: Node | None) -> sp.Expr:
    match node:
        case arrangements.Declared():
            return _built(node.distribution)
        case Member():
            return _MEMBER(sp.Symbol(node.family.key), *node.parameters)
        case nodes.Point():
            return _POINT(node.value)
        case nodes.Mixture():
            return sp.Add(*(part.weight * _built(part.distribution) for part in node.parts))
        case nodes.Truncated():
            return _CUT(_built(node.whole), *node.cut)
        case arrangements.Linked():
            return _LINK(_built(node.historical), node.variance)
        case MetaAnalytic():
            study = node.study_value(POOLED_MEAN, HETEROGENEITY).working
            priors = node.mean, node.heterogeneity, *node.coefficients, *node.strata
            return _POOLED(*map(_built, priors), *study.formulas[:2])
    return sp.S.One


def has_typed_priors(arm: ReducedArm) -> bool:
    """Whether each prior in the graph has the weights, arguments, bounds and links that the spec gives it."""
    graph, typed = arm.graph, arm.arm
    pairs: list[tuple[tree.Prior | None, Node]] = [(typed.prior, graph.prior)]
    pairs += [(typed.hyperparameters[symbol].prior, node) for symbol, node in graph.hyperpriors.items()]
    pairs += [(typed.moments[symbol].prior, moment.prior) for symbol, moment in graph.moments.items()]
    pairs += [(typed.nuisance[symbol].prior, node) for symbol, node in graph.shared.items()]
    others = filter(None, (typed.sampling.intercept, *typed.sampling.covariates.values()))
    pairs += zip(others, graph.nuisance.values(), strict=True)
    return all(_typed(prior) == _built(node) for prior, node in pairs) and all(map(has_typed_priors, arm.hazards))
