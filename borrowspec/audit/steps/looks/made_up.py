"""A made-up trial with two looks, at the spec's own sizes. What it leads to is found by following whole trials.

The equations hold for any regions, errors and posterior, so these are simple ones. No recursion is used here.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import product

import numpy as np
import sympy as sp
from scipy.special import ndtri

from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.steps.looks.course import (
    Course,
    Nodes,
    OfOutcome,
    Outcome,
    Stage,
    TooManyNodes,
    at_settings,
    declared_density,
    everywhere,
    likely_counts,
    mean_and_sd,
    nodes_of,
)
from borrowspec.expressions.symbols import V
from borrowspec.graph.derivation import look_terms as names
from borrowspec.graph.derivation.look_terms import LookTerms
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.likelihood import Likelihood

_TRIALS, _TOLERANCE = 2**16, 5e-3
"""So many trials are followed. The tolerance is five times the largest error that this leaves."""
_TRUTHS = (-0.4, -0.9)
"""Of the treatment and the control: on the working scale, or for an estimate in planned standard errors."""
_FUTILE_BELOW, _SUCCESS_ABOVE, _CONTROL_BELOW, _RESIZED_ABOVE = _CUTS = (-0.6, 0.7, 0.55, 0.15)
"""Where the regions end, in standard deviations of an outcome from its mean."""
_TRIED = (0.4, -0.3)
"""Where each group's outcome lies when an equation is tried at one, likewise."""
_POSTERIOR_SHIFTS, _POSTERIOR_WEIGHTS = np.array([0, 0.8]), np.array([0.3, 0.7])
"""A parameter's values at a look are the estimates from final outcomes so many standard deviations above the mean."""
_SPARE_INFORMATION = ((8, 16, 24), (5, 9, 15))
"""For each group, at each analysis. It serves where the spec's own sizes are too large, or do not all grow."""


def _evenly_spread(dimensions: int) -> Array:
    """Levels between 0 and 1, one row for each dimension. They fill the cube more evenly than random ones would."""
    # It is slow to import, and only a spec with looks needs it.
    from scipy.stats.qmc import Sobol

    return Sobol(dimensions, scramble=False).random(_TRIALS).T + 0.5 / _TRIALS


def _information(trial: Trial, look: int | None) -> Array:
    """Each group's patients, exposure or precision at a look, or with None as planned."""
    sizes = []
    for index, arm in enumerate(trial.arms):
        numbers = arm.planned if look is None else arm.numbers(trial.analysis.looks[look].sizes[index])
        sizes += [numbers[group.size] for group in arm.sampling.groups]
    return np.array(sizes, float) ** (-2 if trial.arms[0].sampling.group_likelihood.is_normal else 1)


def _information_in_spec(trial: Trial, likelihood: Likelihood) -> Array:
    """By analysis and group: at the first look, at a later one or else half way to the plan, and at the plan."""
    first, planned = _information(trial, 0), _information(trial, None)
    middle = (first + planned) / 2
    if len(trial.analysis.looks) > 1:
        middle = _information(trial, len(trial.analysis.looks) // 2)
    elif likelihood.outcomes.is_bounded:
        middle = np.floor(middle)
    return np.array([first, middle, planned])


class _MadeUpTrial:
    """`information` is by analysis and group, and rises in every group. Raises TooManyNodes."""

    def __init__(self, terms: LookTerms, information: Array, settings: Mapping[sp.Symbol, float]) -> None:
        self.settings = settings
        self.likelihood = likelihood = at_settings(terms.likelihood, settings)
        self.groups = range(information.shape[1])
        if terms.is_resized:
            information = np.vstack([information, 2 * information[-1] - information[-2]])
        self.information = information
        self.sizes = information**-0.5 if likelihood.is_normal else information
        self.planned = 2
        coordinates = np.array(_TRUTHS[: len(self.groups)]) * (self.sizes[self.planned] if likelihood.is_normal else 1)
        self.truths = [float(value_of(likelihood.scale.value, {V: coordinate})) for coordinate in coordinates]
        self.stages = [self._stage(index) for index in range(len(information))]
        self.nodes = nodes_of(likelihood, self.stages, self.truths)
        self.levels = _evenly_spread(information.size).reshape(*information.shape, _TRIALS)

    def _outcome_at(self, index: int, group: int, deviations: Array) -> Array:
        """The outcome that lies so many standard deviations above its mean."""
        mean, sd = mean_and_sd(self.likelihood, self.sizes[index, group], self.truths[group])
        return mean + sd * deviations

    def _stage(self, index: int) -> Stage:
        def success(outcome: Outcome) -> Array:
            controls = [outcome[group] < self._outcome_at(index, group, _CONTROL_BELOW) for group in self.groups[1:]]
            return reduce(np.logical_and, controls, outcome[0] > self._outcome_at(index, 0, _SUCCESS_ABOVE))

        def futility(outcome: Outcome) -> Array:
            return outcome[0] < self._outcome_at(index, 0, _FUTILE_BELOW)

        def has_size_after(outcome: Outcome) -> Array:
            is_high = outcome[-1] > self._outcome_at(self.planned - 1, self.groups[-1], _RESIZED_ABOVE)
            return is_high == (index != self.planned)

        is_final = index >= self.planned
        return Stage(
            sizes=self.sizes[index],
            total_size=self.information[index].sum() / self.information[self.planned].sum(),
            before=min(index, self.planned) - 1 if index else None,
            is_final=is_final,
            success=success,
            futility=futility,
            has_size_after=has_size_after if is_final and len(self.sizes) > self.planned + 1 else everywhere,
            cuts=[self._outcome_at(index, group, np.array(_CUTS)) for group in self.groups],
        )

    def _error(self, index: int) -> OfOutcome:
        """Half a unit, plus a share of each outcome's distance from its mean."""

        def error(outcome: Outcome) -> Array:
            total: Array = 0.5
            for group in self.groups:
                mean, sd = mean_and_sd(self.likelihood, self.sizes[index, group], self.truths[group])
                total = total + _TRIED[group] * np.tanh((outcome[group] - mean) / sd)
            return total

        return error

    def _grown(self, earlier: Outcome, before: int | None, index: int, truths: Sequence[float]) -> list[Array]:
        """Each trial's outcome at an analysis: that of an analysis `before`, together with new data."""
        outcome = []
        for group, levels in enumerate(self.levels[index]):
            had = 0.0 if before is None else self.information[before, group]
            added = self.information[index, group] - had
            if self.likelihood.is_normal:
                new = truths[group] + ndtri(levels) / np.sqrt(added)
                outcome.append((had * earlier[group] + added * new) / (had + added))
            else:
                counts = likely_counts(self.likelihood, added, truths[group])
                cdf = np.cumsum(declared_density(self.likelihood, counts, added, truths[group]))
                outcome.append(earlier[group] + counts[np.searchsorted(cdf[:-1], levels)])
        return outcome

    def _paths(self) -> list[list[Array]]:
        """The outcome that each trial has, or would have had, at every analysis."""
        paths: list[list[Array]] = []
        for index, stage in enumerate(self.stages):
            earlier = [0.0] * len(self.groups) if stage.before is None else paths[stage.before]
            paths.append(self._grown(earlier, stage.before, index, self.truths))
        return paths

    def _arrivals(self, paths: Sequence[Outcome], obeys_futility: bool) -> list[Array]:
        """Whether each trial gets to each analysis."""
        arrivals = [np.ones(_TRIALS, bool)]
        for stage in self.stages[1:]:
            assert stage.before is not None
            earlier, outcome = self.stages[stage.before], paths[stage.before]
            has_stopped = earlier.ends(outcome) if obeys_futility else earlier.success(outcome)
            arrivals.append(arrivals[stage.before] & ~has_stopped & stage.has_size_after(outcome))
        return arrivals

    def _endings(self) -> dict[sp.Basic, dict[int | None, float]]:
        """The shares of the trials that end in each way, and the means at their ends."""
        paths = self._paths()
        arrivals, unstopped = self._arrivals(paths, obeys_futility=True), self._arrivals(paths, obeys_futility=False)
        expected: dict[sp.Basic, dict[int | None, float]] = {}

        def add(name: sp.Basic, index: int | None, values: Array) -> None:
            of_name = expected.setdefault(name, {})
            of_name[index] = of_name.get(index, 0.0) + float(np.mean(values))

        for index, (stage, outcome, arrives) in enumerate(zip(self.stages, paths, arrivals, strict=True)):
            succeeds, ends, error = stage.success(outcome), arrives & stage.ends(outcome), self._error(index)(outcome)
            if index:
                add(names.REACHED, index, arrives)
            add(names.SUCCEEDS, index, arrives & succeeds)
            add(names.IS_FUTILE, index, arrives & stage.futility(outcome) & ~succeeds)
            add(names.ANY_SUCCESS, None, arrives & succeeds)
            add(names.ANY_SUCCESS_WITHOUT_FUTILITY, None, unstopped[index] & succeeds)
            add(names.EXPECTED_SIZE, None, ends * stage.total_size)
            add(names.BIAS, None, ends * error)
            add(names.MSE, None, ends * error**2)
        return expected

    def _posterior(self, group: int) -> Nodes:
        likelihood = self.likelihood
        outcomes = self._outcome_at(self.planned, group, _POSTERIOR_SHIFTS)
        data = {likelihood.outcome: outcomes, likelihood.size: self.sizes[self.planned, group]}
        return Nodes(value_of(likelihood.estimate, data), _POSTERIOR_WEIGHTS)

    def _forecast(self, look: int, outcome: Outcome) -> float:
        """The share of the trials with this outcome at a look that succeed at the planned size."""
        total = 0.0
        posteriors = [self._posterior(group) for group in self.groups]
        for atoms in product(*(zip(nodes.values, nodes.weights, strict=True) for nodes in posteriors)):
            truths, weights = zip(*atoms, strict=True)
            final = self._grown(outcome, look, self.planned, truths)
            total += np.prod(weights) * np.mean(self.stages[self.planned].success(final))
        return float(total)

    def _tried(self, index: int) -> list[int]:
        targets = [self._outcome_at(index, group, _TRIED[group]) for group in self.groups]
        return [int(np.argmin(abs(self.nodes[index][group].values - targets[group]))) for group in self.groups]

    def course(self) -> Course:
        tried = [self._tried(index) for index in range(len(self.stages))]
        expected = self._endings()
        expected[names.SAMPLING], expected[names.FORECAST] = {}, {}
        for index, stage in enumerate(self.stages):
            outcome = [self.nodes[index][group].values[tried[index][group]] for group in self.groups]
            densities = map(declared_density, [self.likelihood for _ in self.groups], outcome, stage.sizes, self.truths)
            expected[names.SAMPLING][index] = float(np.prod(list(densities)))
            if not stage.is_final:
                expected[names.FORECAST][index] = self._forecast(index, outcome)
        return Course(
            stages=self.stages,
            truths=self.truths,
            nodes=self.nodes,
            expected=expected,
            tolerance=_TOLERANCE,
            tried=tried,
            planned=self.planned,
            errors=[self._error(index) for index in range(len(self.stages))],
            posterior=[self._posterior(group) for group in self.groups],
            settings=self.settings,
        )


def made_up_course(trial: Trial) -> Course:
    """For a trial that has looks. Every group has the settings of its first arm."""
    terms = LookTerms(trial.analysis)
    information = _information_in_spec(trial, terms.likelihood)
    settings = trial.arms[0].settings
    if np.all(np.diff(information, axis=0, prepend=0) > 0):
        with suppress(TooManyNodes):
            return _MadeUpTrial(terms, information, settings).course()
    return _MadeUpTrial(terms, np.array(_SPARE_INFORMATION[: len(terms.groups)], float).T, settings).course()
