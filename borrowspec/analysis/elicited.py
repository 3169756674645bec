"""The fits of a model's elicited priors, at the values of its constants."""

from collections.abc import Callable, Iterator

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import V, X
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.results.diagnostics import Fields
from borrowspec.results.elicited import ElicitedResult, FittedJudgement
from borrowspec.results.serialise import number
from borrowspec.spec.elicitations import Elicited, elicited_in
from borrowspec.spec.tree import DeclaredDistribution, Elicitation

LARGEST_GAP, LARGEST_BEYOND = 0.05, 0.1
"""In probability: from a judgement that is fitted, and beyond a value past which the expert puts nothing."""


def _parameters(body: DeclaredDistribution, trial: Trial) -> dict[object, np.float64]:
    pairs = zip(body.family.parameters, body.parameters, strict=True)
    return {symbol: np.float64(trial.value(formula)) for symbol, formula in pairs}


def fitted_cdf(body: DeclaredDistribution, trial: Trial) -> Callable[[Array], Array]:
    """The distribution function of the fit, for values within the family's range or at its ends."""
    parameters = _parameters(body, trial)
    return lambda values: np.asarray(evaluate(body.family.cdf, {**parameters, X: values}))


def fitted_quantiles(body: DeclaredDistribution, trial: Trial, probabilities: Array) -> Array:
    family, parameters, cdf = body.family, _parameters(body, trial), fitted_cdf(body, trial)

    def excess(rows: Array, working: Array) -> Array:
        wanted = probabilities[rows]
        return np.asarray((cdf(evaluate(family.support.value, {V: working})) - wanted) / (wanted * (1 - wanted)))

    start, width = (np.full(len(probabilities), evaluate(part, parameters)) for part in (family.centre, family.width))
    return np.asarray(evaluate(family.support.value, {V: solve_increasing(excess, start, width)}))


def _stated(elicitation: Elicitation, trial: Trial) -> list[tuple[float, float, float | None]]:
    """Each finite value with the probability below it, and the chips of any bin that ends there."""
    values, weights = (list(map(trial.value, part)) for part in (elicitation.values, elicitation.weights))
    if not elicitation.is_histogram:
        return [(value, probability, None) for value, probability in sorted(zip(values, weights, strict=True))]
    from borrowspec.expressions.least_squares import cumulative_shares

    shares = [0.0, *cumulative_shares(weights).tolist(), 1.0]
    return [row for row in zip(values, shares, [None, *weights], strict=True) if np.isfinite(row[0])]


def elicited_result(elicited: Elicited, trial: Trial) -> ElicitedResult:
    body, stated = elicited.body, _stated(elicited.elicitation, trial)
    values, probabilities = np.array([row[:2] for row in stated]).T
    is_used = (probabilities > 0) & (probabilities < 1)
    below = fitted_cdf(body, trial)(values)
    quantiles = np.full(len(values), np.nan)
    quantiles[is_used] = fitted_quantiles(body, trial, probabilities[is_used])
    # A judgement that is met is its own quantile, which keeps a stated 0 from coming back as 1e-16.
    is_met = np.abs(below - probabilities) < 1e-12 * probabilities * (1 - probabilities)
    quantiles[is_met] = values[is_met]
    judgements = tuple(
        FittedJudgement(
            value=value,
            probability=probability,
            chips=chips,
            used=bool(is_used[index]),
            fitted_probability=float(below[index]),
            fitted_value=number(quantiles[index]),
        )
        for index, (value, probability, chips) in enumerate(stated)
    )
    return ElicitedResult(
        of=elicited.subject,
        component="/".join(elicited.path),
        family=body.family.key,
        source="histogram" if elicited.elicitation.is_histogram else "quantiles",
        parameters=dict(zip(body.form.keys, map(trial.value, body.given), strict=True)),
        sum_of_squares=float(np.sum((below - probabilities)[is_used] ** 2)),
        judgements=judgements,
    )


def elicited_results(trial: Trial, treatment: str = "treatment") -> tuple[ElicitedResult, ...]:
    """In the order of `elicited_in`."""
    return tuple(elicited_result(elicited, trial) for elicited in elicited_in(trial.analysis, treatment))


def poor_fits(trial: Trial, treatment: str = "treatment") -> Iterator[Fields]:
    """The fields of `poor_elicited_fit`, for each prior that misses what was said."""
    for result in elicited_results(trial, treatment):
        missed = [each for each in result.judgements if each.gap > (LARGEST_GAP if each.used else LARGEST_BEYOND)]
        if missed:
            worst = max(missed, key=lambda each: round(each.gap, 6))
            yield {
                "prior": result.name,
                "family": result.family,
                "value": worst.value,
                "probability": worst.probability,
                "fitted_probability": worst.fitted_probability,
            }
