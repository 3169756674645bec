"""The fits of the elicited priors, again."""

from functools import partial

import numpy as np
from scipy import special

from borrowspec.audit.direct.integration.refit import cdf_of, shares_below
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.spec.elicitations import Elicited, elicited_in


def _quantile(family: str, probability: float, first: float, second: float) -> float:
    if family == "beta":
        return float(special.betaincinv(first, second, probability))
    if family == "gamma":
        return float(special.gammaincinv(first, probability) / second)
    working = first + second * special.ndtri(probability)
    return float({"log_normal": np.exp, "logit_normal": special.expit}.get(family, float)(working))


def _fit(trial: DirectTrial, elicited: Elicited) -> RecomputedPart:
    body, said = elicited.body, elicited.elicitation
    family = body.family.key
    first, second = map(trial.value, body.given)
    values, weights = (list(map(trial.value, part)) for part in (said.values, said.weights))
    shares, chips = (shares_below(weights), [None, *weights]) if said.is_histogram else (weights, [None] * len(values))
    stated = sorted(row for row in zip(values, shares, chips, strict=True) if np.isfinite(row[0]))
    width = _quantile(family, 0.75, first, second) - _quantile(family, 0.25, first, second)
    judgements: list[RecomputedPart] = []
    for value, share, count in stated:
        quantile = _quantile(family, share, first, second)
        judgements.append(
            {
                "value": relative(value),
                "probability": share,
                "chips": count,
                "used": 0 < share < 1,
                "fitted_probability": float(cdf_of(family, value, first, second)),
                "fitted_value": RecomputedNumber(quantile, max(width, abs(quantile))) if 0 < share < 1 else None,
            }
        )
    parameters = RecomputedNumber(first, second if "mean" in body.form.keys else first), relative(second)
    gaps = [each["fitted_probability"] - each["probability"] for each in judgements if each["used"]]
    return {
        "parameters": dict(zip(body.form.keys, parameters, strict=True)),
        "sum_of_squares": float(np.sum(np.square(gaps))),
        "judgements": judgements,
    }


def elicited_fits(trial: DirectTrial) -> list[partial[RecomputedPart]]:
    return [partial(_fit, trial, elicited) for elicited in elicited_in(trial.analysis)]
