"""Which of many samples meet the criteria of one analysis, by sums over a grid of the means and the unknown sd."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.samples.grids import (
    GivenSdPriors,
    SdNodes,
    check_reach,
    log_spread_likelihood,
    nuisance_of,
    sd_nodes,
)
from borrowspec.spec.planned_rules import DeclaredCriterion, DeclaredMean, LookRule, PosteriorRule

_STRAY = 1e-5
"""A sample may lie beyond the grids if it is rarer than this."""
_MEANS_OF_ONE, _SDS_OF_ONE = 240, 400
_MEANS_OF_TWO, _LATTICE_POINTS = (101, 107), (300, 307)
"""The arms' grids differ, so that their rounding errors average out."""
_LATTICE_REACH = 7
"""The lattice of a parameter reaches so far beyond the sample means, on the sinh scale of their range."""


@dataclass(frozen=True)
class ArmSamples:
    """One arm's data at one analysis, in each of many trials."""

    n: int
    means: Array
    sds: Array


def posterior_rules(trial: DirectTrial, rules: Sequence[LookRule]) -> list[PosteriorRule]:
    """Raises Unchecked unless each is about the parameter itself."""
    kept = [rule for rule in rules if isinstance(rule, DeclaredCriterion | DeclaredMean)]
    if len(kept) < len(rules) or any(rule.event.quantity in trial.analysis.derived for rule in kept):
        raise Unchecked("with an unknown sd, the audit's design takes only criteria on the parameter itself")
    return kept


def _bounds(trial: DirectTrial, rule: PosteriorRule) -> tuple[float, float]:
    lower, upper = rule.event.lower, rule.event.upper
    return -np.inf if lower is None else trial.value(lower), np.inf if upper is None else trial.value(upper)


def _scores(trial: DirectTrial, rule: PosteriorRule, values: Array, blur: float = 0.0) -> Array:
    """At values of the parameter, the function whose posterior mean a rule is about. Its steps are `blur` wide."""
    if isinstance(rule, DeclaredMean):
        return values
    lower, upper = _bounds(trial, rule)
    if blur:
        return np.asarray(np.clip((values - lower) / blur + 0.5, 0, 1) - np.clip((values - upper) / blur + 0.5, 0, 1))
    is_above = values >= lower if rule.event.closed[0] else values > lower
    return np.asarray(is_above & (values <= upper if rule.event.closed[1] else values < upper), float)


def _margin(trial: DirectTrial, rule: PosteriorRule, scores: Array) -> Array:
    """Positive where the rule is met, on a scale on which it is nearly straight."""
    threshold = trial.value(rule.threshold)
    if isinstance(rule, DeclaredCriterion):
        scores, threshold = special.ndtri(np.clip(scores, 1e-14, 1 - 1e-14)), special.ndtri(threshold)
    return np.asarray(scores - threshold if ">" in rule.comparison else threshold - scores)


def _across(values: Array, count: int) -> tuple[Array, Array]:
    """An even grid across all but the rarest values, and the place of each value in it."""
    low, high = np.quantile(values, [_STRAY, 1 - _STRAY])
    grid = np.linspace(low, high, count)
    return grid, np.interp(values, grid, np.arange(count))


def one_arm_verdicts(
    trial: DirectTrial, rules: Sequence[PosteriorRule], samples: ArmSamples, truth: Mapping[str, float]
) -> list[Array]:
    """For each rule. Its margin is worked out on a grid of sample means and sds, and interpolated from there."""
    means, mean_places = _across(samples.means, _MEANS_OF_ONE)
    log_sds, sd_places = _across(np.log(samples.sds), _SDS_OF_ONE)
    nodes = sd_nodes(trial, 0, truth[nuisance_of(trial, 0).name], np.exp(log_sds), samples.n - 1)
    priors = GivenSdPriors(trial, 0, nodes, samples.n)
    bounds = np.ravel([_bounds(trial, rule) for rule in rules])
    scores, log_totals = [], []
    for node in range(len(nodes.values)):
        values, log_masses = priors.masses(node, means, bounds)
        masses, log_total = priors.updated(node, means, values, log_masses)
        outermost = np.full(len(means), nodes.is_outermost[node])
        scores.append([*(masses @ _scores(trial, rule, values) for rule in rules), outermost])
        log_totals.append(log_total)

    of_sds = nodes.log_masses + log_spread_likelihood(np.exp(log_sds), samples.n, nodes.sds(trial, 0))
    by_mean = zip(np.transpose(log_totals), np.transpose(scores), strict=True)
    averaged = np.stack([given @ special.softmax(of_sds + log_total, 1).T for log_total, given in by_mean], 1)

    def at_samples(table: Array) -> Array:
        return np.asarray(ndimage.map_coordinates(table, [mean_places, sd_places], order=1, mode="nearest"))

    check_reach(at_samples(averaged[-1]))
    return [at_samples(_margin(trial, rule, table)) > 0 for rule, table in zip(rules, averaged[:-1], strict=True)]


class LatticeArm:
    """One of two arms. Each sample mean is rounded to a fine grid, and the parameter keeps to one lattice."""

    def __init__(self, trial: DirectTrial, arm: int, samples: ArmSamples, nodes: SdNodes) -> None:
        means, places = _across(samples.means, _MEANS_OF_TWO[arm])
        self.places = np.round(places).astype(int)
        half_range = np.ptp(means) / 2
        steps = np.linspace(-1, 1, _LATTICE_POINTS[arm]) * np.arcsinh(_LATTICE_REACH)
        self.lattice = means.mean() + half_range * np.sinh(steps)
        self.step = float(half_range * (steps[1] - steps[0]))
        priors = GivenSdPriors(trial, arm, nodes, samples.n)
        updates = []
        for node in range(len(nodes.values)):
            log_masses = self._on_lattice(*priors.masses(node, means, self.lattice[::4]))
            updates.append(priors.updated(node, means, self.lattice, log_masses))
        self.masses, log_totals = map(np.array, zip(*updates, strict=True))
        """As (nodes, means, lattice)."""
        self.log_likelihood = log_totals.T[self.places]
        """As (trials, nodes)."""
        self.log_likelihood += log_spread_likelihood(samples.sds, samples.n, nodes.sds(trial, arm))

    def _on_lattice(self, values: Array, log_masses: Array) -> Array:
        """Each mass is shared between its two neighbours."""
        count = len(self.lattice)
        places = np.interp(values, self.lattice, np.arange(count))
        below = np.minimum(places.astype(int), count - 2)
        masses = np.exp(log_masses - log_masses.max())
        shared = np.bincount(below, masses * (below + 1 - places), count)
        shared += np.bincount(below + 1, masses * (places - below), count)
        return np.asarray(np.log(shared) + log_masses.max())

    def averaged(self, weights: Array) -> Array:
        """As (trials, lattice): the posterior, from each trial's weights for the nodes."""
        masses = np.zeros((len(weights), len(self.lattice)))
        for place in np.unique(self.places):
            masses[self.places == place] = weights[self.places == place] @ self.masses[:, place]
        return masses


def two_arm_verdicts(
    trial: DirectTrial, rules: Sequence[PosteriorRule], samples: Sequence[ArmSamples], truth: Mapping[str, float]
) -> list[Array]:
    """For each rule, from a double sum over the arms' lattices."""
    symbols = [nuisance_of(trial, arm) for arm in (0, 1)]
    is_shared = symbols[0] == symbols[1]
    if is_shared:
        larger = int(samples[1].n > samples[0].n)
        freedom = samples[0].n + samples[1].n - 2
        nodes = [sd_nodes(trial, larger, truth[symbols[0].name], samples[larger].sds, freedom)] * 2
    else:
        nodes = [sd_nodes(trial, arm, truth[symbols[arm].name], samples[arm].sds, samples[arm].n - 1) for arm in (0, 1)]
    treatment, control = (LatticeArm(trial, arm, samples[arm], nodes[arm]) for arm in (0, 1))
    if is_shared:
        weights = [nodes[0].weights(nodes[0].log_masses + treatment.log_likelihood + control.log_likelihood)]
    else:
        pairs = zip(nodes, (treatment, control), strict=True)
        weights = [own.weights(own.log_masses + arm.log_likelihood) for own, arm in pairs]
    return pair_verdicts(trial, rules, treatment, control, weights)


def pair_verdicts(
    trial: DirectTrial,
    rules: Sequence[PosteriorRule],
    treatment: LatticeArm,
    control: LatticeArm,
    weights: Sequence[Array],
) -> list[Array]:
    """For each rule. `weights` are each trial's for the nodes of the shared sd, or for those of each arm's own."""
    differences = np.subtract.outer(treatment.lattice, control.lattice)
    verdicts = []
    for rule in rules:
        scores = _scores(trial, rule, differences, blur=max(treatment.step, control.step))
        if len(weights) == 1:
            by_pair = treatment.masses @ scores @ control.masses.swapaxes(1, 2)
            averaged = (weights[0] * by_pair[:, treatment.places, control.places].T).sum(1)
        else:
            averaged = (treatment.averaged(weights[0]) @ scores * control.averaged(weights[1])).sum(1)
        verdicts.append(_margin(trial, rule, averaged) > 0)
    return verdicts
