"""The slips that are made after the model is set up rightly, while its prior or posterior is summarised."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.audit.claims.subjects import ArmPart, ClaimSubject
from borrowspec.distributions.families import GAMMA, NORMAL
from borrowspec.distributions.family import Family
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.serialise import number

Slips = Iterator[tuple[str, Callable[[], float | None]]]
"""Each in words, with a way to work out what it gives."""

PRIOR_WEIGHTS = "using the prior weights after the data"
_MOMENTS = ("mean", "sd", "variance")
_OTHER_END = {"lower": "upper", "upper": "lower"}
_MOST_COMBINATIONS = 64
"""Of the arms' components, that an average is taken over."""
_SECOND_PARAMETERS = {
    "reading the rate of the posterior as a scale": (GAMMA, np.reciprocal),
    "reading the variance of the posterior as a standard deviation (sd)": (NORMAL, np.square),
    "reading the standard deviation (sd) of the posterior as a variance": (NORMAL, np.sqrt),
    "reading the precision of the posterior as a variance": (NORMAL, np.reciprocal),
}
"""The family in which each slip is made, and what it does to that family's second parameter."""


def _moment(subject: ClaimSubject, function: PointFunction) -> float | None:
    """The subject's mean, sd or variance, but of a function of the parameter on its working scale."""
    mean, variance = subject.density().moments_of(function)
    return number({"mean": mean, "variance": variance, "sd": np.sqrt(variance)}[str(subject.field)])


def _transformed(function: PointFunction, compute: Callable[[], float | None]) -> float | None:
    value = compute()
    return None if value is None else number(function(np.array([value])))


def _derived_at(subject: ClaimSubject, x: Array) -> Array:
    assert subject.quantity
    return subject.quantity(to_working(subject.trial.scale, x))


def _parameter_for_derived(subject: ClaimSubject) -> Slips:
    """For the exponential, these are among the slips of the log scale."""
    if not subject.quantity or subject.quantity.formula == sp.exp(X):
        return
    of_parameter = subject.of_parameter.value
    yield f"giving the parameter's {subject.field} for that of the derived quantity", of_parameter
    if subject.field == "mean":
        yield "transforming the parameter's mean", partial(_transformed, partial(_derived_at, subject), of_parameter)


def _moment_of_log(subject: ClaimSubject) -> float | None:
    quantity = subject.quantity
    if quantity and quantity.formula == sp.exp(X):
        return subject.of_parameter.value()
    on_own_scale = quantity or partial(to_natural, subject.density().scale)
    return _moment(subject, lambda z: np.log(on_own_scale(z)))


def _wrong_scales(subject: ClaimSubject) -> Slips:
    """For a moment. Unlike a quantile it does not pass through a logarithm, so these slips need the distribution."""
    field, quantity, analysis = subject.field, subject.quantity, subject.trial.analysis
    is_positive = subject.density().scale != IDENTITY
    if quantity and not is_positive:
        is_positive = quantity.formula.is_positive
    may_be_log = analysis.parameter.is_log or analysis.derived or analysis.arms[0].sampling.regression
    if is_positive:
        of_log = partial(_moment_of_log, subject)
        yield f"giving its {field} on the log scale", of_log
        yield f"taking its {field} on the log scale and exponentiating that", partial(_transformed, np.exp, of_log)
    elif may_be_log and not quantity:
        yield f"giving the ratio's {field} for that on the log scale", partial(_moment, subject, np.exp)


def _log_weight(part: ArmPart, before_data: bool) -> float:
    arm = part.arm
    if before_data and isinstance(arm, ArmPosterior):
        return float(arm.prior.log_weight(part.components)[0])
    return float(arm.log_weight(part.components)[0])


def _average(subject: ClaimSubject, parts: Sequence[Sequence[ArmPart]], prior_weights: bool = False) -> float | None:
    """The weighted mean of the subject's value over every combination of one part from each arm."""
    log_weights, values = [], []
    for combination in product(*parts):
        log_weights.append(sum(_log_weight(part, prior_weights) for part in combination))
        values.append(replace(subject, arms=combination).value())
    weights = np.exp(np.array(log_weights) - max(log_weights))
    return number(np.average(np.array(values, float)[weights > 0], weights=weights[weights > 0]))


def _averages_over(subject: ClaimSubject, parts: Sequence[Sequence[ArmPart]], which: str) -> Slips:
    if not 1 < math.prod(map(len, parts)) <= _MOST_COMBINATIONS:
        return
    field = str(subject.field)
    what = "interval ends" if field in _OTHER_END else f"{field}s"
    words = f"averaging the {what} over the {which}"
    yield words, partial(_average, subject, parts)
    if subject.is_posterior:
        yield f"{words} with their prior weights", partial(_average, subject, parts, prior_weights=True)
    if subject.quantity and field in _OTHER_END:
        end = field if subject.quantity.increasing else _OTHER_END[field]
        average = partial(_average, replace(subject, question=(end,)), parts)
        transformed = partial(_transformed, partial(_derived_at, subject), average)
        yield f"{words} on the parameter's scale, then transforming", transformed


def _averages(subject: ClaimSubject) -> Slips:
    """A spread or an interval's end, averaged over components as if it were a mean."""
    outermost = [arm.parts(innermost=False) for arm in subject.arms]
    innermost = [arm.parts(innermost=True) for arm in subject.arms]
    yield from _averages_over(subject, outermost, "components")
    if innermost != outermost:
        yield from _averages_over(subject, innermost, "innermost components")


def _with_prior_weights(subject: ClaimSubject) -> float | None:
    """Each component is updated, but not its weight."""
    densities = []
    for part in subject.arms:
        assert isinstance(part.arm, ArmPosterior)
        posteriors = [part.arm.component([i]) for i in part.components]
        log_weights = [part.arm.prior.log_weight([i]) for i in part.components]
        densities.append(mix(posteriors, log_weights, 1))
    return subject.value(densities)


def _with_wrong_parameter(subject: ClaimSubject, family: Family, wrong: PointFunction) -> float | None:
    """Conjugate posteriors, as they are passed to a distribution function with the wrong second argument.

    None unless every component is a whole member of the family.
    """
    densities = []
    for part in subject.arms:
        members, log_weights = [], []
        for log_weight, density in components(part.density):
            if not (isinstance(density, FamilyDensity) and density.family is family and density.transform.is_whole):
                return None
            first, second = (density.parameters[symbol] for symbol in family.parameters)
            members.append(FamilyDensity.member(family, density.scale, 1, first, wrong(np.asarray(second, float))))
            log_weights.append(log_weight)
        densities.append(mix(members, log_weights, 1))
    return subject.value(densities)


def missummaries(subject: ClaimSubject) -> Slips:
    """Every such slip that can be made for this number."""
    yield from _parameter_for_derived(subject)
    if subject.field in _MOMENTS:
        yield from _wrong_scales(subject)
    if subject.field in ("sd", "variance", "lower", "upper"):
        yield from _averages(subject)
    if not subject.is_posterior:
        return
    if any(len(part.components) > 1 for part in subject.arms):
        yield PRIOR_WEIGHTS, partial(_with_prior_weights, subject)
    for words, (family, wrong) in _SECOND_PARAMETERS.items():
        yield words, partial(_with_wrong_parameter, subject, family, wrong)
