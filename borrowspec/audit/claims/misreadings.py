"""The models that someone gets who misreads one part of a spec in one of the usual ways."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import combinations, islice

import sympy as sp

from borrowspec.distributions.families import SPREADS
from borrowspec.expressions.symbols import SE, N
from borrowspec.spec.plan import Analysis, Arm, Values
from borrowspec.spec.tree import Atoms, DeclaredMixture, Distribution, MetaAnalysis, Prior, Structure

Change = Callable[[Prior, str], Prior]

_NOUNS = {"sd": "standard deviation (sd)"}
_MAX_SWAPS = 10
_OF_ESTIMATE = {
    "reading the standard error (the sd of the estimate){} as its variance": lambda se, _: sp.sqrt(se),
    "reading the variance of the estimate{} as its sd": lambda se, _: se**2,
}
_SD_AS_VARIANCE = "reading the standard deviation (sd) of one observation{} as a variance"
_OF_OBSERVATION = {
    _SD_AS_VARIANCE: lambda se, n: sp.sqrt(se / sp.sqrt(n)),
    "reading the variance of one observation{} as a standard deviation (sd)": lambda se, n: se**2 * sp.sqrt(n),
    "taking the standard deviation (sd) of one observation{} for the standard error": lambda se, n: se * sp.sqrt(n),
}
"""The standard error that each slip gives, from the right one and the number of observations."""


def _read_as(key: str, other: str, of: str = "{}") -> str:
    return f"reading the {_NOUNS.get(key, key)} of {of} as a {_NOUNS.get(other, other)}"


def _arguments(prior: Prior) -> Iterator[tuple[str, Prior]]:
    if isinstance(body := prior.body, Distribution) and body.form.keys:
        key = body.form.keys[-1]
        for form in body.family.forms:
            if form is not body.form and ({key, form.keys[-1]} <= SPREADS.keys() or body.family.key == "gamma"):
                yield _read_as(key, form.keys[-1]), replace(prior, body=replace(body, form=form))
        if body.family.key == "half_normal":
            yield _read_as("scale", "variance"), replace(prior, body=replace(body, given=(sp.sqrt(body.given[0]),)))


def _link(prior: Prior) -> Iterator[tuple[str, Prior]]:
    if not (link := prior.link):
        return
    for other in (other for other in SPREADS if other != link.spread):
        yield _read_as(link.spread, other, "the link of {}"), replace(prior, link=replace(link, spread=other))
    if link.spike is not None:
        yield (
            "swapping the weights of the spike and the slab of {}",
            replace(prior, link=replace(link, spike=1 - link.spike)),
        )
    if isinstance(body := prior.body, Distribution) and (mean := body.family.mean) not in (None, sp.nan):
        centre = mean.xreplace(dict(zip(body.family.parameters, body.parameters, strict=True)))
        known = replace(prior, body=Atoms((centre,), (sp.S.One,)), truncate=None)
        yield "leaving the historical variance out of the link of {}", known


def _weights(prior: Prior) -> Iterator[tuple[str, Prior]]:
    if isinstance(prior.body, DeclaredMixture):
        for a, b in islice(combinations(prior.body.components, 2), _MAX_SWAPS):
            weights = {a.name: b.weight, b.name: a.weight}
            swapped = tuple(replace(own, weight=weights.get(own.name, own.weight)) for own in prior.body.components)
            names = f"'{a.name}' and '{b.name}'".replace("{", "{{").replace("}", "}}")
            yield f"swapping the prior weights of {names}", replace(prior, body=DeclaredMixture(swapped))


def _slips(prior: Prior) -> dict[str, Prior]:
    return dict((*_arguments(prior), *_link(prior), *_weights(prior)))


def _rebuilt(prior: Prior, name: str, change: Change) -> Prior:
    """With `change` applied to each prior in it, from the inside out."""
    match body := prior.body:
        case DeclaredMixture():
            parts = (
                replace(own, prior=_rebuilt(own.prior, f"'{own.name}'" if own.name else name, change))
                for own in body.components
            )
            body = DeclaredMixture(tuple(parts))
        case Structure():
            body = replace(body, prior=_rebuilt(body.prior, name, change))
        case MetaAnalysis():
            mean = body.mean and _rebuilt(body.mean, "the prior of the studies' mean", change)
            spread = _rebuilt(body.heterogeneity, "the prior of the heterogeneity", change)
            if (mean, spread) != (body.mean, body.heterogeneity):
                body = replace(body, mean=mean, heterogeneity=spread)
    return change(replace(prior, body=body), name)


def _changed(analysis: Analysis, change: Change) -> Analysis:
    def arm_changed(arm: Arm) -> Arm:
        def own(prior: Prior, name: str) -> Prior:
            return _rebuilt(
                prior, name, lambda prior, name: change(prior, f"{name} in the {arm.name} arm" if arm.name else name)
            )

        intercept = arm.sampling.intercept and own(arm.sampling.intercept, "the prior of the intercept")
        hyperparameters = {
            symbol: replace(hyper, prior=hyper.prior and own(hyper.prior, f"the prior of '{symbol}'"))
            for symbol, hyper in arm.hyperparameters.items()
        }
        sampling = replace(arm.sampling, intercept=intercept)
        return replace(arm, prior=own(arm.prior, "the prior"), hyperparameters=hyperparameters, sampling=sampling)

    return replace(analysis, arms=tuple(map(arm_changed, analysis.arms)))


def _with_se(analysis: Analysis, words: str, names: Container[str]) -> Analysis:
    """With one slip in the likelihood of the arms named."""
    wrong = (_OF_ESTIMATE | _OF_OBSERVATION)[words]

    def altered(arm: Arm, values: Values) -> Values:
        applies = arm.name in names and SE in values and (N in values or words in _OF_ESTIMATE)
        return {**values, SE: wrong(values[SE], values.get(N))} if applies and values[SE] != sp.oo else values

    arms = tuple(
        replace(arm, sampling=replace(arm.sampling, planned=altered(arm, arm.sampling.planned)))
        for arm in analysis.arms
    )
    scenarios = {
        name: replace(own, data=tuple(map(altered, analysis.arms, own.data)))
        for name, own in analysis.scenarios.items()
    }
    return replace(analysis, arms=arms, scenarios=scenarios)


def _likelihoods(analysis: Analysis) -> Iterator[tuple[str, Analysis]]:
    names = [arm.name for arm in analysis.arms if SE in arm.sampling.planned]
    places = {f" in the {name} arm" if name else "": [name] for name in names}
    places |= {" in both arms": names} if len(names) > 1 else {}
    for words in _OF_ESTIMATE | _OF_OBSERVATION:
        yield from ((words.format(place), _with_se(analysis, words, own)) for place, own in places.items())


def misreadings(analysis: Analysis) -> Iterator[tuple[str, Analysis]]:
    """Each slip in one place, then in every place where it can be made."""
    places: dict[str, list[str]] = {}

    def survey(prior: Prior, name: str) -> Prior:
        for words in _slips(prior):
            places.setdefault(words, []).append(name)
        return prior

    def made(words: str, where: str | None) -> Analysis:
        return _changed(
            analysis, lambda prior, name: _slips(prior).get(words, prior) if where in (name, None) else prior
        )

    _changed(analysis, survey)
    yield from (
        (words.format(name), made(words, name)) for words, names in places.items() for name in dict.fromkeys(names)
    )
    yield from (
        (words.format("every prior"), made(words, None)) for words, names in places.items() if len(set(names)) > 1
    )
    yield from _likelihoods(analysis)
    if (words := _read_as("sd", "variance")) in places and any(SE in arm.sampling.planned for arm in analysis.arms):
        own = _SD_AS_VARIANCE if any(arm.sampling.sd for arm in analysis.arms) else next(iter(_OF_ESTIMATE))
        everywhere = _with_se(made(words, None), own, [arm.name for arm in analysis.arms])
        yield words.format("every prior and of the likelihood"), everywhere
