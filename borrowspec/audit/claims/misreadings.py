"""The models that someone gets who misreads one part of a spec in one of the usual ways.

The words of a slip have {} where the name of the prior, or of the arm, goes.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import combinations, islice

import sympy as sp

from borrowspec.distributions.families import GAMMA, HALF_NORMAL, SPREADS
from borrowspec.expressions.symbols import N
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Values
from borrowspec.spec.tree import Atoms, DeclaredDistribution, DeclaredMixture, MetaAnalysis, Prior, Structure

PriorChange = Callable[[Prior, str], Prior]
"""From a prior and its name in words to the prior that replaces it."""
MisreadPriors = Iterator[tuple[str, Prior]]

_NOUNS = {"sd": "standard deviation (sd)"}
_MOST_SWAPS = 10
_SE_AS_VARIANCE = "reading the standard error (the sd of the estimate){} as its variance"
_SD_AS_VARIANCE = "reading the standard deviation (sd) of one observation{} as a variance"
_OF_ESTIMATE = {
    _SE_AS_VARIANCE: lambda se, _: sp.sqrt(se),
    "reading the variance of the estimate{} as its sd": lambda se, _: se**2,
}
_OF_OBSERVATION = {
    _SD_AS_VARIANCE: lambda se, n: sp.sqrt(se / sp.sqrt(n)),
    "reading the variance of one observation{} as a standard deviation (sd)": lambda se, n: se**2 * sp.sqrt(n),
    "taking the standard deviation (sd) of one observation{} for the standard error": lambda se, n: se * sp.sqrt(n),
}
_WRONG_SE = _OF_ESTIMATE | _OF_OBSERVATION
"""The standard error that each slip gives, from the right one and the number of observations."""


def _read_as(key: str, other: str, of: str = "{}") -> str:
    return f"reading the {_NOUNS.get(key, key)} of {of} as a {_NOUNS.get(other, other)}"


def _misread_arguments(prior: Prior) -> MisreadPriors:
    """The last argument of a family, taken for that of another of its forms."""
    body = prior.body
    if not (isinstance(body, DeclaredDistribution) and body.form.keys) or body.elicitation:
        return
    key = body.form.keys[-1]
    for form in body.family.forms:
        are_spreads = {key, form.keys[-1]} <= SPREADS.keys()
        if form is not body.form and (are_spreads or body.family is GAMMA):
            yield _read_as(key, form.keys[-1]), replace(prior, body=replace(body, form=form))
    if body.family is HALF_NORMAL:
        yield _read_as("scale", "variance"), replace(prior, body=replace(body, given=(sp.sqrt(body.given[0]),)))


def _misread_link(prior: Prior) -> MisreadPriors:
    link, body = prior.link, prior.body
    if not link:
        return
    for other in SPREADS:
        if other != link.spread:
            yield _read_as(link.spread, other, "the link of {}"), replace(prior, link=replace(link, spread=other))
    if link.spike is not None:
        swapped = replace(link, spike=1 - link.spike)
        yield "swapping the weights of the spike and the slab of {}", replace(prior, link=swapped)
    if isinstance(body, DeclaredDistribution) and body.family.mean is not None and body.family.mean is not sp.nan:
        centre = body.family.mean.xreplace(dict(zip(body.family.parameters, body.parameters, strict=True)))
        known = replace(prior, body=Atoms((centre,), (sp.S.One,)), truncate=None)
        yield "leaving the historical variance out of the link of {}", known


def _swapped_weights(prior: Prior) -> MisreadPriors:
    if not isinstance(prior.body, DeclaredMixture):
        return
    components = prior.body.components
    for first, second in islice(combinations(components, 2), _MOST_SWAPS):
        weights = {first.name: second.weight, second.name: first.weight}
        swapped = [replace(component, weight=weights.get(component.name, component.weight)) for component in components]
        # The words are a pattern, in which a brace of a name must be doubled.
        names = f"'{first.name}' and '{second.name}'".replace("{", "{{").replace("}", "}}")
        yield f"swapping the prior weights of {names}", replace(prior, body=DeclaredMixture(tuple(swapped)))


def _misread_priors(prior: Prior) -> dict[str, Prior]:
    """The prior after each slip that can be made in it, but not in the priors inside it."""
    return dict((*_misread_arguments(prior), *_misread_link(prior), *_swapped_weights(prior)))


def _changed_prior(prior: Prior, name: str, change: PriorChange) -> Prior:
    """With `change` applied to each prior in it, from the inside out."""
    body = prior.body
    if isinstance(body, DeclaredMixture):
        components = []
        for component in body.components:
            inner_name = f"'{component.name}'" if component.name else name
            components.append(replace(component, prior=_changed_prior(component.prior, inner_name, change)))
        body = DeclaredMixture(tuple(components))
    elif isinstance(body, Structure):
        body = replace(body, prior=_changed_prior(body.prior, name, change))
    elif isinstance(body, MetaAnalysis):
        body = _changed_meta_analysis(body, change)
    return change(replace(prior, body=body), name)


def _changed_meta_analysis(body: MetaAnalysis, change: PriorChange) -> MetaAnalysis:
    """The very same object if nothing changes, since a meta-analysis is known by its identity."""
    mean = body.mean and _changed_prior(body.mean, "the prior of the studies' mean", change)
    coefficients = {
        name: prior and _changed_prior(prior, f"the prior of the coefficient of '{name}'", change)
        for name, prior in body.coefficients.items()
    }
    strata = {
        name: _changed_prior(prior, f"the prior of the heterogeneity in '{name}'", change)
        for name, prior in body.strata.items()
    }
    if body.current.stratum is None:
        heterogeneity = _changed_prior(body.heterogeneity, "the prior of the heterogeneity", change)
    else:
        heterogeneity = strata[body.current.stratum]
    if (mean, heterogeneity, coefficients, strata) == (body.mean, body.heterogeneity, body.coefficients, body.strata):
        return body
    return replace(body, mean=mean, heterogeneity=heterogeneity, coefficients=coefficients, strata=strata)


def _changed_arm(arm: Arm, change: PriorChange) -> Arm:
    def in_this_arm(prior: Prior, name: str) -> Prior:
        return change(prior, f"{name} in the {arm.name} arm" if arm.name else name)

    sampling = arm.sampling
    if sampling.intercept:
        intercept = _changed_prior(sampling.intercept, "the prior of the intercept", in_this_arm)
        sampling = replace(sampling, intercept=intercept)
    hyperparameters = dict(arm.hyperparameters)
    for symbol, hyperparameter in arm.hyperparameters.items():
        if hyperparameter.prior:
            hyperprior = _changed_prior(hyperparameter.prior, f"the prior of '{symbol}'", in_this_arm)
            hyperparameters[symbol] = replace(hyperparameter, prior=hyperprior)
    prior = _changed_prior(arm.prior, "the prior", in_this_arm)
    return replace(arm, prior=prior, hyperparameters=hyperparameters, sampling=sampling)


def _changed(analysis: Analysis, change: PriorChange) -> Analysis:
    """With `change` applied to every prior of the analysis."""
    return replace(analysis, arms=tuple(_changed_arm(arm, change) for arm in analysis.arms))


def _places_of_slips(analysis: Analysis) -> dict[str, list[str]]:
    """For each slip, the names of the priors in which it can be made."""
    places: dict[str, list[str]] = {}

    def survey(prior: Prior, name: str) -> Prior:
        for words in _misread_priors(prior):
            if name not in places.setdefault(words, []):
                places[words].append(name)
        return prior

    _changed(analysis, survey)
    return places


def _with_slip(analysis: Analysis, words: str, names: Container[str]) -> Analysis:
    """With one slip in each of the priors named."""

    def misread(prior: Prior, name: str) -> Prior:
        return _misread_priors(prior).get(words, prior) if name in names else prior

    return _changed(analysis, misread)


def _with_wrong_se(analysis: Analysis, words: str, names: Container[str]) -> Analysis:
    """With one slip in the likelihood of each of the arms named, whose data are estimates."""

    def misread(arm: Arm, values: Values) -> Values:
        se = arm.sampling.likelihood.size
        if arm.name not in names or values[se] == sp.oo or (words in _OF_OBSERVATION and N not in values):
            return values
        return {**values, se: _WRONG_SE[words](values[se], values.get(N))}

    arms = []
    for arm in analysis.arms:
        arms.append(replace(arm, sampling=replace(arm.sampling, planned=misread(arm, arm.sampling.planned))))
    scenarios = {
        name: replace(scenario, data=tuple(map(misread, analysis.arms, scenario.data)))
        for name, scenario in analysis.scenarios.items()
    }
    return replace(analysis, arms=tuple(arms), scenarios=scenarios)


def _misread_likelihoods(analysis: Analysis, names: list[str]) -> Iterator[tuple[str, Analysis]]:
    """Each slip in each of the arms named, and in both."""
    for words in _WRONG_SE:
        for name in names:
            yield words.format(f" in the {name} arm" if name else ""), _with_wrong_se(analysis, words, [name])
        if len(names) > 1:
            yield words.format(" in both arms"), _with_wrong_se(analysis, words, names)


def misreadings(analysis: Analysis) -> Iterator[tuple[str, Analysis]]:
    """Each slip in words, with the analysis that it gives: made in one place, and in every place where it can be."""
    places = _places_of_slips(analysis)
    for words, names in places.items():
        for name in names:
            yield words.format(name), _with_slip(analysis, words, [name])
    for words, names in places.items():
        if len(names) > 1:
            yield words.format("every prior"), _with_slip(analysis, words, names)

    known_spread = [arm for arm in analysis.arms if not arm.sampling.is_uncertain]
    with_estimates = [arm.name for arm in known_spread if arm.sampling.group_likelihood.is_normal]
    yield from _misread_likelihoods(analysis, with_estimates)

    sd_as_variance = _read_as("sd", "variance")
    if sd_as_variance in places and with_estimates:
        in_priors = _with_slip(analysis, sd_as_variance, places[sd_as_variance])
        in_likelihood = _SD_AS_VARIANCE if any(arm.sampling.sd for arm in analysis.arms) else _SE_AS_VARIANCE
        everywhere = _with_wrong_se(in_priors, in_likelihood, with_estimates)
        yield sd_as_variance.format("every prior and of the likelihood"), everywhere
