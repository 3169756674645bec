"""A trial with looks at one truth, in numbers: each analysis, its regions, and the outcomes that a sum runs over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import log_size_of, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.expressions.symbols import V, X
from borrowspec.likelihoods.likelihood import Likelihood

Outcome = Sequence[Array]
"""Each group's counts or estimates. Their shapes broadcast."""
OfOutcome = Callable[[Outcome], Array]
"""A function of the outcome. For a region, it says whether the outcome lies in it."""
Expected = Mapping[sp.Basic, Mapping[int | None, float]]
"""The values that some names must have: at each analysis by its index, or at None for the whole trial."""

_MOST_NODES = 500
"""Of one group at one analysis."""
_COUNT_REACH, _NEGLIGIBLE = 60, 1e-13
"""Counts are searched so many standard deviations from their mean, and those less likely than this are dropped."""
_ESTIMATE_REACH = 7.5
"""In standard errors."""
_PANEL_WIDTH = 2
"""In standard deviations of the narrowest step."""
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)


class TooManyNodes(Exception):
    """The recursion of this trial cannot be carried out quickly."""


def everywhere(outcome: Outcome) -> Array:
    return np.True_


def nowhere(outcome: Outcome) -> Array:
    return np.False_


@dataclass(frozen=True)
class Stage:
    """One analysis."""

    sizes: Sequence[float]
    """Of each group so far: patients, exposure or a standard error."""
    total_size: float
    before: int | None
    """The index of the analysis before it. Every final analysis follows the last look."""
    is_final: bool
    success: OfOutcome
    futility: OfOutcome
    """Whether the outcome meets that list, even if it succeeds too."""
    has_size_after: OfOutcome = everywhere
    """Whether an outcome of the analysis before gives the trial this size."""
    cuts: Sequence[Sequence[float]] = ()
    """For each group's estimate, the values at which a region may end."""

    def ends(self, outcome: Outcome) -> Array:
        return self.success(outcome) | self.futility(outcome) | self.is_final


@dataclass(frozen=True)
class Nodes:
    """The outcomes of one group that a sum or an integral runs over."""

    values: Array
    weights: Array


def at_settings(likelihood: Likelihood, settings: Mapping[sp.Symbol, float]) -> Likelihood:
    """With these numbers in the formulas that describe a group's outcome."""
    numbers = {symbol: sp.Float(value) for symbol, value in settings.items()}
    if not numbers:
        return likelihood
    outcomes = likelihood.outcomes
    return replace(
        likelihood,
        density=likelihood.density.xreplace(numbers),
        estimate=likelihood.estimate.xreplace(numbers),
        outcomes=replace(outcomes, mean=outcomes.mean.xreplace(numbers), variance=outcomes.variance.xreplace(numbers)),
        conjugate=None,
    )


def mean_and_sd(likelihood: Likelihood, size: float, truth: float) -> tuple[float, float]:
    """Of one group's outcome."""
    values = {likelihood.size: size, X: truth}
    mean, variance = (value_of(moment, values) for moment in (likelihood.outcomes.mean, likelihood.outcomes.variance))
    return float(mean), float(np.sqrt(variance))


def declared_density(likelihood: Likelihood, outcome: Array, size: float, truth: float) -> Array:
    """Of outcomes that one group can have."""
    if size == likelihood.empty_size:
        return np.ones_like(outcome)
    values = {likelihood.outcome: outcome, likelihood.size: size, V: truth}
    return np.exp(log_size_of(likelihood.density.xreplace({X: V}), values))


def likely_counts(likelihood: Likelihood, size: float, truth: float) -> Array:
    """In rising order, and without a gap."""
    mean, sd = mean_and_sd(likelihood, size, truth)
    if sd > _MOST_NODES:
        raise TooManyNodes
    reach = _COUNT_REACH * max(sd, 1)
    most = value_of(likelihood.count_limit, {likelihood.size: size})
    counts = np.arange(max(np.floor(mean - reach), 0), np.floor(min(mean + reach, most)) + 1)
    likely = counts[declared_density(likelihood, counts, size, truth) > _NEGLIGIBLE]
    return np.arange(likely[0], likely[-1] + 1)


def _narrowest_step(stages: Sequence[Stage], index: int, group: int) -> float:
    """The standard deviation of the narrowest density that an integral over this estimate holds."""
    stage = stages[index]
    steps = [(stage, later) for later in stages if later.before == index]
    if stage.before is not None:
        steps.append((stages[stage.before], stage))
    widths = [stage.sizes[group]]
    for earlier, later in steps:
        se = later.sizes[group]
        widths.append(se * np.sqrt(max(1 - (se / earlier.sizes[group]) ** 2, 0)))
    return float(np.min(widths))


def _panels(stages: Sequence[Stage], index: int, group: int, truth: float) -> Nodes:
    """Gauss's rule, on panels that end wherever a region does."""
    reach = _ESTIMATE_REACH * stages[index].sizes[group]
    width = _PANEL_WIDTH * _narrowest_step(stages, index, group)
    if not 2 * reach * len(_GAUSS_NODES) < _MOST_NODES * width:
        raise TooManyNodes
    cuts = [cut for cut in stages[index].cuts[group] if abs(cut - truth) < reach]
    edges = np.union1d(np.linspace(truth - reach, truth + reach, int(np.ceil(2 * reach / width)) + 1), cuts)
    halves = np.diff(edges)[:, None] / 2
    return Nodes((edges[:-1, None] + halves * (1 + _GAUSS_NODES)).ravel(), (halves * _GAUSS_WEIGHTS).ravel())


def nodes_of(likelihood: Likelihood, stages: Sequence[Stage], truths: Sequence[float]) -> list[list[Nodes]]:
    """For each analysis and each group. Raises TooManyNodes."""

    def of_group(index: int, group: int) -> Nodes:
        if likelihood.is_normal:
            return _panels(stages, index, group, truths[group])
        counts = likely_counts(likelihood, stages[index].sizes[group], truths[group])
        if len(counts) > _MOST_NODES:
            raise TooManyNodes
        return Nodes(counts, np.ones_like(counts))

    return [[of_group(index, group) for group in range(len(truths))] for index in range(len(stages))]


@dataclass(frozen=True)
class Course:
    """All that the printed equations leave to the trial, and the values that they must then give."""

    stages: Sequence[Stage]
    truths: Sequence[float]
    nodes: Sequence[Sequence[Nodes]]
    expected: Expected
    tolerance: float
    """Of those values, as a share of 1 or of a larger value."""
    tried: Sequence[Sequence[int]] = ()
    """For each analysis and each group, the node at which an equation about one outcome is tried."""
    planned: int = -1
    """The index of the final analysis at the planned size."""
    errors: Sequence[OfOutcome] = ()
    """Of the estimate, at each analysis."""
    posterior: Sequence[Nodes] = ()
    """For each group, the values that its parameter may have at a look, and their probabilities."""
    settings: Mapping[sp.Symbol, float] = field(default_factory=dict)
    """Of the likelihood, in every group."""
