"""The checks of one set of data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sympy as sp

from borrowspec.analysis.conflict import predictive_tails
from borrowspec.analysis.diagnostics.fits import ArmFit, ScenarioFit
from borrowspec.analysis.hyperpriors import hyperprior, is_top_level
from borrowspec.analysis.nuisance import prior_tails
from borrowspec.analysis.roles import not_historical
from borrowspec.expressions.compiler import evaluate_in_logs
from borrowspec.expressions.scales import LOG
from borrowspec.graph import mixture as formulas
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample, highest_outcome
from borrowspec.inference.nuisance.posteriors import JointPosterior, MixedArmPosterior
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.diagnostics import Fields, Notes
from borrowspec.search.fragility import flipping_weight

UNEXPECTED_TAIL = 0.005
"""The predictive tail of data that a component does not expect."""
CONFLICTING_TAIL, FITTING_TAIL = 0.01, 0.1
"""The predictive tails of data at odds with history, and of data that fit it."""
FAVOURED = 1.5
"""The least Bayes factor that counts as favouring one side."""
EDGE = 0.05
"""The share of a hyperprior that counts as an end of it."""
_MOST_REWEIGHED = 6
_VAGUE_LOG_RANGE = 25
"""A hyperprior is too vague to check if most of it lies further than this from the posterior, on the log scale."""
_ON_BOUND = 1e-6
"""How near a bound an estimate counts as on it, as a share of the bound or of the range."""


def _unexpected_tail(sample: Sample) -> float:
    """The tail below which these data count as unexpected."""
    highest = highest_outcome(sample.likelihood, sample.data)
    if np.isfinite(highest) and sample.data[sample.likelihood.outcome] in (0, highest):
        # A flat prior expects the two extreme counts as much as any other, however small their tail.
        return min(UNEXPECTED_TAIL, 0.5 / (highest + 1))
    return UNEXPECTED_TAIL


def tail_under_every_component(fit: ScenarioFit) -> Iterator[Fields]:
    for arm in fit.arms:
        reduced = arm.posterior.reduced
        if reduced.depends_on_data or arm.posterior.prior.is_improper:
            continue
        names = dict.fromkeys(component.name for component in reduced.components)
        components = [reduced.by_name.get(name, arm.posterior.everything) for name in names]
        with_weight = [members for members in components if arm.prior_weight(members) > 0]
        largest = max(map(arm.tail, with_weight))
        if largest < UNEXPECTED_TAIL and largest < _unexpected_tail(arm.sample):
            yield {
                "arm": arm.name,
                "tail": largest,
                "is_mixture": len(components) > 1,
                "skips_weightless": len(with_weight) < len(components),
                "is_approximate": arm.is_approximate,
            }


def history_outweighs_data(fit: ScenarioFit) -> Iterator[Fields]:
    for arm in fit.arms:
        posterior = arm.posterior
        others = not_historical(posterior.reduced)
        if not (arm.history and others and arm.prior_weight(others) > 0):
            continue
        weight = float(np.exp(posterior.log_weight(arm.history)[0]))
        logs = {
            formulas.PREDICTIVE: posterior.log_predictive(others),
            formulas.REST_PREDICTIVE: posterior.log_predictive(arm.history),
        }
        factor = float(np.exp(evaluate_in_logs(formulas.BAYES_FACTOR, logs)[0]))
        if weight > 0.5 and factor > FAVOURED:
            yield {
                "arm": arm.name,
                "prior_weight": arm.prior_weight(arm.history),
                "posterior_weight": weight,
                "bayes_factor": factor,
            }


def _mass_at(density: Density, z: np.ndarray) -> float:
    return float(np.ravel(density.mass_at(density.rows, z))[0])


def pressed_against_prior(prior: Density, posterior: Density, median: float) -> Iterator[Fields]:
    """For a hyperparameter with a prior, whose posterior has this median."""
    z = np.atleast_1d(to_working(prior.scale, np.float64(median)))
    if prior.scale == LOG:
        low, high = prior.tail(prior.rows, z + np.array([-_VAGUE_LOG_RANGE, _VAGUE_LOG_RANGE])).value
        if high - low < 0.5:
            # Nearly all of so vague a prior lies where no posterior goes, so any posterior is at one end of it.
            return
    below = float(prior.tail(prior.rows, z).value[0])
    above = float(prior.tail(prior.rows, z, upper=True).value[0]) + _mass_at(prior, z)
    end = "lower" if below < above else "upper"
    prior_tail = min(below, above)
    if prior_tail < EDGE:
        yield {"kind": "tail", "end": end, "median": median, "prior_tail": prior_tail}
        return
    # Among three or more discrete values, the least or the greatest may take nearly all of the posterior.
    _, prior_masses = prior.atoms
    is_extreme_value = prior_masses.size > 2 and prior_tail < _mass_at(prior, z) + 1e-9
    posterior_mass = _mass_at(posterior, z)
    if is_extreme_value and prior_tail < 0.5 and posterior_mass > 1 - EDGE:
        yield {
            "kind": "value",
            "end": end,
            "value": median,
            "prior_probability": prior_tail,
            "posterior_probability": posterior_mass,
        }


def on_bound(trial: Trial, bounds: Sequence[sp.Expr], estimate: float) -> Iterator[Fields]:
    """For a hyperparameter that is estimated within bounds."""
    low, high = map(trial.value, bounds)
    for end, bound in (("lower", low), ("upper", high)):
        if abs(estimate - bound) <= _ON_BOUND * min(high - low, abs(bound) or np.inf):
            yield {"kind": "bound", "end": end, "bound": bound}


def _nuisance_at_boundary(fit: ScenarioFit) -> Iterator[Fields]:
    for symbol, prior in fit.trial.nuisance_priors.items():
        median = fit.result.nuisance[symbol.name].median
        if prior is not None and median is not None:
            for fields in pressed_against_prior(prior, fit.posteriors.nuisance(symbol), median):
                yield {"arm": "", "name": symbol.name, **fields}


def hyperparameter_at_boundary(fit: ScenarioFit) -> Iterator[Fields]:
    yield from _nuisance_at_boundary(fit)
    for arm in fit.arms:
        reduced = arm.posterior.reduced
        for symbol in reduced.arm.hyperparameters:
            result = arm.result.hyperparameters.get(symbol.name)
            if result is None or result.median is None:
                continue
            if symbol in reduced.maximised:
                found = on_bound(fit.trial, reduced.maximised[symbol], result.median)
            elif reduced.shared_in_prior and not is_top_level(arm.posterior.prior, symbol):
                continue
            else:
                prior = hyperprior(arm.posterior.prior, symbol)
                found = pressed_against_prior(prior, arm.posterior.hyperparameter(symbol), result.median)
            for fields in found:
                yield {"arm": arm.name, "name": symbol.name, **fields}


def _swapped_samples(arms: Sequence[ArmFit]) -> list[Sample] | None:
    """Each arm's data as they would be with treatment and control exchanged. None where that has no meaning."""
    sample = arms[0].sample
    likelihood = sample.likelihood
    if len(arms) == 2 and likelihood is arms[1].sample.likelihood:
        return [arms[1].sample, sample]
    if len(arms) == 1 and likelihood.is_normal:
        return [Sample(likelihood, {**sample.data, likelihood.outcome: -sample.data[likelihood.outcome]}, 1)]
    return None


def _history_tail_of(arm: ArmFit, sample: Sample) -> float:
    """The smaller predictive tail of other data, under the arm's historical components."""
    posterior = arm.posterior
    if not isinstance(posterior, MixedArmPosterior):
        return predictive_tails(posterior.prior.component(arm.history), sample).smaller
    outcome = sample.likelihood.outcome
    # Only the outcome is exchanged, since the standard error is the arm's own unknown.
    (exchanged,) = JointPosterior([posterior.model], [{**posterior.data, outcome: sample.data[outcome]}], 1).arms
    tails = prior_tails(exchanged, arm.history, Notes())
    return tails.smaller if tails else 0.0


def arms_swapped(fit: ScenarioFit) -> Iterator[Fields]:
    tail = min(arm.history_tail for arm in fit.arms)
    swapped = _swapped_samples(fit.arms) if tail < CONFLICTING_TAIL and not fit.scenario.rows else None
    if swapped is None:
        return
    borrowing = [(arm, sample) for arm, sample in zip(fit.arms, swapped, strict=True) if arm.history]
    if any(sample.is_empty for _, sample in borrowing):
        return
    swapped_tail = min(_history_tail_of(arm, sample) for arm, sample in borrowing)
    if swapped_tail > FITTING_TAIL:
        yield {
            "tail": tail,
            "swapped_tail": swapped_tail,
            "reverses_sign": len(fit.arms) == 1,
            "is_approximate": fit.arms[0].is_approximate,
        }


def _parts_to_reweigh(arm: ArmFit) -> Mapping[str | None, Sequence[int]]:
    """History against the rest, under None; or, without that contrast, the outermost components by their names."""
    if arm.history and len(arm.history) < len(arm.posterior.everything):
        return {None: arm.history}
    groups = arm.posterior.reduced.by_name
    outermost = [name for name in groups if "/" not in name]
    if len(outermost) <= 2:
        # The last one's weight is what the others leave.
        outermost = outermost[:-1]
    return {name: groups[name] for name in outermost[:_MOST_REWEIGHED]}


def _reweighed(fit: ScenarioFit, index: int) -> Fields | None:
    """For the first part of one arm's prior whose weight needs only a small change to flip the verdict, if any."""
    arm = fit.arms[index]
    for component, members in _parts_to_reweigh(arm).items():
        weight = arm.prior_weight(members)
        found = flipping_weight(fit.trial, fit.scenario, fit.posteriors, index, members) if 0 < weight < 1 else None
        if found is None:
            continue
        flipping, decision = found
        verdict = {"kind": "look", "decision": decision} if fit.result.look else {"success": fit.result.success}
        return {
            "arm": arm.name,
            "component": component,
            **verdict,
            "prior_weight": weight,
            "flipping_weight": flipping,
            "estimated": tuple(symbol.name for symbol in arm.posterior.reduced.maximised),
        }
    return None


def verdict_fragile(fit: ScenarioFit) -> Iterator[Fields]:
    """Predictive success is no straight line in a weight, so a look that uses it is not examined."""
    is_judged = (fit.look.success or fit.look.futility) and not (fit.scenario.interim or fit.scenario.stopped)
    if fit.look.has_forecast or not is_judged:
        return
    yield from filter(None, (_reweighed(fit, index) for index in range(len(fit.arms))))


CHECKS = (
    tail_under_every_component,
    history_outweighs_data,
    hyperparameter_at_boundary,
    arms_swapped,
    verdict_fragile,
)
