"""What `analyze` says of the nuisance parameters, and the predictive checks of an arm that has any."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from borrowspec.analysis.conflict import predictive_tails
from borrowspec.analysis.history import meta_analysis_result
from borrowspec.analysis.summaries import summarise, summarise_if_possible
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.components import Flattener
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.comparator import Comparator, automatic_comparator
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.nuisance.posteriors import JointPosterior, MixedArmPosterior
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.priors import NuisancePriorResult
from borrowspec.results.scenarios import HyperparameterResult, ThresholdResult
from borrowspec.results.serialise import number
from borrowspec.results.summaries import PredictiveTails, Summary
from borrowspec.spec.tree import Hyperparameter


def chance_of_at_least(density: Density, value: float) -> Array:
    """For each row of a hyperparameter's density."""
    z = np.atleast_1d(to_working(density.scale, value))
    return np.asarray(np.minimum(density.tail(density.rows, z, upper=True).value + density.mass_at(density.rows, z), 1))


def _prior_result(trial: Trial, symbol: sp.Symbol, notes: Notes) -> NuisancePriorResult:
    density = trial.nuisance_priors[symbol]
    summary = Summary()
    if density is None:
        notes.add("improper_prior", kind="nuisance", name=symbol.name)
    else:
        label = DistributionLabel("prior", "hyperparameter", symbol.name)
        summary = summarise_if_possible(density, trial.level, label, notes)
    components = Flattener(()).components(trial.reduced[0].graph.shared[symbol], IDENTITY)
    meta_analyses = tuple(
        meta_analysis_result(component, predictive, trial.constants, trial.level, notes)
        for component, predictive in trial.evaluator.meta_analyses(components, trial.constants)
    )
    return NuisancePriorResult(**vars(summary), meta_analyses=meta_analyses)


def nuisance_priors(trial: Trial, notes: Notes) -> dict[str, NuisancePriorResult]:
    """Each one's prior, by its name."""
    return {symbol.name: _prior_result(trial, symbol, notes) for symbol in trial.analysis.nuisance}


def shared_result(trial: Trial, declared: Hyperparameter, density: Density, notes: Notes) -> HyperparameterResult:
    """Of a hyperparameter's posterior that holds under every component, so a threshold's two probabilities agree."""
    label = DistributionLabel("posterior", "hyperparameter", declared.symbol.name)
    result = HyperparameterResult(**vars(summarise(density, trial.level, label, notes)))
    if declared.threshold is None:
        return result
    value = trial.value(declared.threshold)
    chance = number(chance_of_at_least(density, value))
    return replace(result, threshold=ThresholdResult(value=value, conditional=chance, joint=chance))


def nuisance_posteriors(trial: Trial, posteriors: Posteriors, notes: Notes) -> dict[str, HyperparameterResult]:
    """Each one's posterior, by its name."""
    return {
        symbol.name: shared_result(trial, declared, posteriors.nuisance(symbol), notes)
        for symbol, declared in trial.analysis.nuisance.items()
    }


def joint_log_predictive(arms: Iterable[ArmPosterior], joints: Iterable[JointPosterior]) -> float | None:
    """Of all the arms' data together."""
    alone = [arm for arm in arms if not isinstance(arm, MixedArmPosterior)]
    return number(sum(joint.log_predictive for joint in joints) + sum(arm.log_predictive() for arm in alone))


def held_comparator(comparator: Comparator | None, main: Trial, held: Trial) -> Comparator | None:
    """The comparator of `main`, with its nuisance parameters as they are in `held`. None if it has others."""
    if comparator is None:
        return None
    other = comparator.trial
    if other.analysis is main.analysis:
        return automatic_comparator(held)
    if not other.analysis.nuisance.keys() <= main.analysis.nuisance.keys():
        return None
    values = {symbol: held.constants[symbol] for symbol in other.analysis.nuisance}
    return replace(comparator, trial=other.given_nuisance(values))


def _has_tails(posterior: MixedArmPosterior, notes: Notes) -> bool:
    if posterior.model.baseline:
        # Survival times in intervals are no single outcome.
        return False
    if posterior.model.sampling.likelihood.pivot is None:
        notes.add("unknown_nuisance")
        return False
    return True


def prior_tails(posterior: MixedArmPosterior, members: Sequence[int], notes: Notes) -> PredictiveTails | None:
    """Where the arm's outcome lies under these components, with the nuisance parameters drawn from their priors."""
    reduced = posterior.reduced
    is_improper = posterior.prior.is_improper or reduced.has_improper_nuisance(reduced.shared)
    if reduced.depends_on_data or is_improper or not _has_tails(posterior, notes):
        return None
    with notes.optional("conflict"):
        nodes = posterior.before_data(members).nodes
        assert isinstance(nodes.model.log_likelihood, Sample)
        return predictive_tails(nodes.model.prior.component(members), nodes.model.log_likelihood, nodes.log_weights[0])
    return None


def posterior_tails(posterior: MixedArmPosterior, notes: Notes) -> PredictiveTails | None:
    """Where it would lie in a repeat of the trial, with them drawn from their posterior."""
    if not _has_tails(posterior, notes):
        return None
    with notes.optional("posterior_predictive"):
        nodes = posterior.joint.integral.nodes
        given = nodes.model[posterior.place]
        assert isinstance(given.log_likelihood, Sample)
        return predictive_tails(given.density, given.log_likelihood, nodes.log_weights[0])
    return None
