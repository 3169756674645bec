"""The instance for the equations about posteriors: the first stage's results, and what is reported of the second."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import reported
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.audit.steps.protocols.formulas import Claim, Instance, Nodes, Place, along
from borrowspec.audit.steps.protocols.stages import Batch, FirstStage
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.blocks import ConditionalKind
from borrowspec.graph.derivation.terms import density_name
from borrowspec.inference.densities.density import Density
from borrowspec.results.protocols.analysis import ProtocolScenario
from borrowspec.results.scenarios import ArmResult
from borrowspec.results.summaries import Summary

MOST_CLAIMED = 3
"""An equation about arm or group g is evaluated for so many of them."""
_SHARED, _PARAMETER, _TIE = range(3)
_LEAST_QUANTILES = 4
"""Of a posterior, at each node of the shared variables."""
_GOLDEN = (np.sqrt(5) - 1) / 2
_JUST = 1e-7
"""A step to either side of a quantile, in widths of the interval."""


def _spread(items: Mapping[str, object]) -> list[str]:
    listed = list(items)
    return list(dict.fromkeys(listed[round(place)] for place in np.linspace(0, len(listed) - 1, MOST_CLAIMED)))


def _quantile_claims(name: str, summary: Summary, level: float) -> Iterator[Claim]:
    if summary.lower is None or summary.upper is None or summary.median is None:
        return
    for x, chance in ((summary.lower, (1 - level) / 2), (summary.median, 0.5)):
        step = _JUST * (summary.upper - summary.lower + _JUST * abs(x)) or _JUST
        yield Claim(Place(name, x=x - step), chance, beside=Place(name, x=x + step))


def _claims(stage: FirstStage, result: ProtocolScenario) -> dict[sp.Basic, list[Claim]]:
    own: dict[str, ArmResult] = {name: ranked.result for name, ranked in result.arms.items()}
    own |= {name: group.arms[""] for name, group in result.groups.items()}
    level = stage.trial.first.level
    claims: dict[sp.Basic, list[Claim]] = {names.OWN_CDF: [], names.OWN_MEAN: [], names.OWN_WEIGHT: []}
    for name in _spread(own):
        posterior = own[name].posterior
        claims[names.OWN_CDF] += _quantile_claims(name, posterior, level)
        # Without a variance, a sample says too little of the mean.
        if posterior.mean is not None and posterior.sd:
            claims[names.OWN_MEAN].append(Claim(Place(name), posterior.mean, posterior.sd))
    for name in _spread({name: arm for name, arm in own.items() if arm.components} or own):
        for label, members in stage.models[name].reduced.by_name.items():
            if (weight := own[name].components[label].posterior_weight) is not None:
                claims[names.OWN_WEIGHT].append(Claim(Place(name, components=members), weight))
    if result.log_predictive is not None:
        claims[names.ALL_DATA] = [Claim(Place(), result.log_predictive, unit=0)]
    if result.arms:
        best = ((name, result.arms[name].best) for name in _spread(result.arms))
        claims[names.BEST] = [Claim(Place(name), chance) for name, chance in best if chance is not None]
        summaries = ((name, result.comparisons[name].posterior) for name in _spread(result.comparisons))
        claims[names.CONTRAST_CDF] = [claim for pair in summaries for claim in _quantile_claims(*pair, level)]
    return claims


def _given_shared(stage: FirstStage, batch: Batch) -> dict[sp.Basic, Callable[[Place], Points]]:
    """The names of the first stage's results, and those of the shared variables' priors."""
    terms, rows = stage.terms, np.arange(batch.size)

    def factor(kind: ConditionalKind, place: Place) -> Points:
        return from_log(along(batch.log_factor(kind, place.each), _SHARED))

    def cdf(density: Density, place: Place) -> Points:
        return Points(along(reported.tail_value(density, Points(place.x), rows=rows % density.size).x, _SHARED))

    def contrast_cdf(place: Place) -> Points:
        densities = [batch.posterior(name).density for name in (place.each, "control")]
        return cdf(stage.trial.substudies[place.each].combined(densities), place)

    def prior(symbol: sp.Symbol, _: Place) -> Points:
        return from_log(along(batch.log_priors[symbol], _SHARED))

    def constant(symbol: sp.Symbol, _: Place) -> Points:
        return Points(stage.trial.first.constants[symbol])

    return {
        terms.predictive: partial(factor, ConditionalKind.PREDICTIVE),
        terms.ancillary: partial(factor, ConditionalKind.ANCILLARY),
        terms.given(names.OWN_CDF): lambda place: cdf(batch.posterior(place.each).density, place),
        terms.given(names.CONTRAST_CDF): contrast_cdf,
        terms.given(names.OWN_MEAN): lambda place: Points(
            along(batch.posterior(place.each).density.moments[0], _SHARED)
        ),
        terms.given(names.OWN_WEIGHT): lambda place: from_log(
            along(batch.posterior(place.each).log_weight(place.components), _SHARED)
        ),
        **{density_name(symbol): partial(prior, symbol) for symbol in terms.shared_priors},
        **{symbol: partial(constant, symbol) for symbol in stage.trial.first.constants},
    }


def posterior_instance(stage: FirstStage, result: ProtocolScenario, size: int) -> Instance:
    """With about `size` nodes in each integral."""
    terms = stage.terms
    batch, log_weights = stage.rule(size)
    count = max(size // batch.size, _LEAST_QUANTILES)
    rows = along(np.arange(batch.size), _SHARED) + along(np.zeros(count, np.intp), _PARAMETER)

    @cache
    def quantiles(name: str) -> Points:
        """Of an arm's posterior, evenly spread, and shifted from one row to the next."""
        density = batch.posterior(name).density
        chances = (along(np.arange(count), _PARAMETER) + (0.5 + _GOLDEN * rows) % 1) / count
        working = density.quantile(rows.ravel() % density.size, chances.ravel())
        return reported.span_of_density(density).at(working.reshape(rows.shape))

    def at_quantiles(place: Place, name: str, is_atom: bool) -> Array:
        density = batch.posterior(name).density
        return reported.density_value(density, quantiles(place.each), is_atom, rows % density.size).x

    def own_posterior(place: Place) -> Array:
        masses = at_quantiles(place, place.each, is_atom=True)
        return np.where(masses > 0, masses, np.clip(at_quantiles(place, place.each, is_atom=False), 1e-300, 1e300))

    def other_cdf(place: Place) -> Points:
        density = batch.posterior(place.other).density
        return reported.tail_value(density, quantiles(place.each), rows=rows % density.size)

    ties, tie_weights = (along(part, _TIE) for part in nodes_of(np.array([0.0, 1.0]), len(result.arms) // 2 + 2))
    shared = Nodes(_SHARED, along(log_weights, _SHARED), along(batch.values.get(terms.shared, np.nan), _SHARED))
    return Instance(
        values={
            **_given_shared(stage, batch),
            names.OWN_POSTERIOR: lambda place: Points(own_posterior(place)),
            names.OTHER_CDF: other_cdf,
            names.OTHER_ATOM: lambda place: Points(at_quantiles(place, place.other, is_atom=True)),
            names.TIE_BREAK: lambda _: Points(ties),
        },
        nodes={
            terms.shared: lambda _: shared,
            X: lambda place: Nodes(_PARAMETER, -np.log(count * own_posterior(place)), quantiles(place.each).x),
            names.TIE_BREAK: lambda _: Nodes(_TIE, np.log(tie_weights), ties),
        },
        members={
            names.EACH: lambda _: list(stage.models),
            names.OTHERS: lambda place: [name for name in stage.models if name != place.each],
        },
        claims=_claims(stage, result),
    )
