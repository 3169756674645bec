"""The posteriors of normal arms with an unknown sd after many simulated trials, by interpolation.

Given the sd, an arm's posterior depends on its sample mean alone. It is tabulated over even steps of that mean and of
the log of the sd. The sample sds come in only through each trial's weights for the values of the sd.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import scipy
import sympy as sp
from numpy.polynomial import polynomial

from borrowspec.design.samples.sds import true_sds
from borrowspec.design.simulated.nodes import NodeMasses, masses_of
from borrowspec.design.simulated.sampler import Snapshot
from borrowspec.design.simulated.tables import (
    CONTROL_INDEX,
    EVERY_TRIAL,
    ArmTables,
    ContrastTable,
    PosteriorTable,
    Trials,
)
from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, N
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.nuisance.posteriors import JointPosterior, evidence_within
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.quadrature.panels import ORDER
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import to_natural, to_working

_POINTS = 6
"""Of each polynomial that interpolates."""
_TO_POWERS = np.linalg.inv(polynomial.polyvander(np.arange(_POINTS) - (_POINTS // 2 - 1), _POINTS - 1))
_INTERPOLATION_ERROR = 0.005
"""At most, between its two middle points, relative to the differences of that order."""
_SD_STEP, _MEAN_STEP = 0.12, 0.125
"""In the log of the sd; and in the standard errors of a trial with a small sample sd."""
_SMALL_SD, _MOST_STEPS = 0.1, 200
"""The quantile of the sample sds that counts as small, and the most steps across the sample means."""
_NEGLIGIBLE = 1e-8
_LEAST_LOG = -100.0
"""Of a weight. Far smaller ones underflow, which makes a processor many times slower."""
_AT_ONCE = 500
"""So many trials' weights fit in a processor's cache."""
_LEAST_SQUARE = 1e-12
"""A shape whose share in all the masses has a smaller sum of squares is dropped."""
_DIFFERENCE = Comparison(IDENTITY, IDENTITY)


class _Stencils:
    """Even steps across some points, and how each point is interpolated from the nearest of them."""

    def __init__(self, points: Array, step: float) -> None:
        places = (points - points.min()) / step
        self.first = places.astype(np.intp)
        self.nodes = points.min() + step * (np.arange(self.first.max() + _POINTS + 1) - (_POINTS // 2 - 1))
        self.weights = polynomial.polyvander(places - self.first, _POINTS - 1) @ _TO_POWERS
        self.columns = self.first[:, None] + np.arange(_POINTS)
        self.matrix = _by_rows(self.weights, self.columns, len(self.nodes))


def _by_rows(weights: Array, columns: Array, width: int) -> "scipy.sparse.csr_array":
    starts = weights.shape[1] * np.arange(len(weights) + 1)
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel(), starts), (len(weights), width))


def _roughness(tails: Array, axis: int) -> Array:
    """From (sds, means, bounds) to (sds, means): the largest error of a tail that is interpolated along an axis."""
    errors = _INTERPOLATION_ERROR * np.abs(np.diff(tails, _POINTS, axis)).max(-1)
    return np.pad(errors, [(_POINTS // 2,) * 2 if i == axis else (0, 0) for i in range(2)], "edge")


@dataclass(frozen=True)
class _GivenSd:
    """One arm's posteriors at every pair of a step of the nuisance parameter and a step of the mean, in that order."""

    means: _Stencils
    nodes: NodeMasses
    log_predictives: Array

    @cached_property
    def masses(self) -> Array:
        """As (sds, means, points)."""
        # Products of far smaller numbers underflow, which makes a processor many times slower.
        masses = np.where(self.nodes.masses > _NEGLIGIBLE**2, self.nodes.masses, 0)
        return masses.reshape(*self.log_predictives.shape, -1)

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """The masses as (sds, means, shapes) times (shapes, points), with far fewer shapes than points."""
        rows = self.masses.reshape(-1, self.masses.shape[-1])
        squares, shapes = np.linalg.eigh(rows.T @ rows)
        shapes = shapes[:, squares > _LEAST_SQUARE]
        return self.masses @ shapes, shapes.T

    def errors(self, weights: Array) -> Array:
        """Of each trial's probabilities, from its weights (trials, sds)."""
        errors = np.nan_to_num(self.nodes.error, nan=1).reshape(self.log_predictives.shape)
        tails = np.add.reduceat(self.masses, np.arange(0, self.masses.shape[-1], ORDER // 2), -1).cumsum(-1)
        errors += _roughness(tails, 0) + _roughness(tails, 1)
        return np.asarray(np.einsum("ij,ij->i", np.abs(weights), errors.T[self.means.first + _POINTS // 2]))

    def averaged(self, weights: Array, left_out: Array) -> NodeMasses:
        """Each trial's own posterior, from its weights (trials, sds) and the mass that those leave out."""
        masses = np.empty((len(weights), self.masses.shape[-1]))
        for first in np.unique(self.means.first):
            trials = np.flatnonzero(self.means.first == first)
            both = weights[trials, :, None] * self.means.weights[trials, None]
            nearby = self.masses[:, first : first + _POINTS]
            masses[trials] = both.reshape(len(trials), -1) @ nearby.reshape(-1, masses.shape[1])
        beyond = np.tile(left_out[:, None], 2)
        return replace(self.nodes, masses=masses, beyond=beyond, error=self.errors(weights) + left_out)


class _OverSd:
    """The arms that have one nuisance parameter in common, with that parameter's posterior after each trial."""

    def __init__(self, trial: Trial, snapshot: Snapshot, arms: Sequence[int], symbol: sp.Symbol) -> None:
        self.trial, self.snapshot, self.arms, self.symbol = trial, snapshot, arms, symbol
        self.models = trial.every_arm
        self.parts = [part for arm in arms for part in snapshot.parts(arm)]
        self._at_steps: dict[int, tuple[_Stencils, ArmPosterior, Array]] = {}
        model = self.models[arms[0]]
        parts = model.reduced.shared_priors[symbol]
        scale = scale_of([part.distribution for part in parts], model.defined_constants)
        self.prior = model.evaluator.mixture(parts, scale, model.defined_constants)

    @cached_property
    def _extreme_trials(self) -> Array:
        """Those with the least and the greatest of each statistic."""
        arms = list(map(self.snapshot.actual, self.arms))
        columns = [data[key] for data in arms for key in (ESTIMATE, SAMPLE_SD)]
        columns.append(sum(data[N] * data[SAMPLE_SD] ** 2 for data in arms) / sum(data[N] for data in arms))
        return np.unique([np.argmin(columns, 1), np.argmax(columns, 1)])

    def _log_spreads(self, trials: Trials, values: Array) -> tuple[Array, Array]:
        """The log likelihood of the sample sds, as factors (trials, terms) and (terms, values).

        But for a constant of each trial it is linear in the sample variance, so two variances give all the others.
        """
        of_trials, of_values = [], []
        for part in self.parts:
            data, ancillary = part.data, self.models[part.arm].sampling.likelihood.ancillary
            assert ancillary is not None
            typical = data[SAMPLE_SD].mean()
            sds = np.broadcast_to(true_sds(self.trial, part.arm, {self.symbol.name: values}), values.shape)
            known = {N: data[N], SAMPLE_SD: typical * np.sqrt([[1.0], [2.0]]), TRUE_SD.symbol: sds}
            of_values.append(evaluate(log_of(ancillary.density), known))
            excess = (data[SAMPLE_SD][trials] / typical) ** 2 - 1
            of_trials.append(part.where_it_applies(np.stack([1 - excess, excess], 1), trials))
        return np.hstack(of_trials), np.vstack(of_values)

    def _log_prior(self, z: Array) -> Array:
        return np.broadcast_to(self.prior.log_density(np.zeros((1, 1), np.intp), z[None]).value[0], z.shape)

    @cached_property
    def _grid(self) -> PanelGrid:
        """On the parameter's working scale, as far as the posterior after any of the extreme trials reaches."""
        extreme = self.snapshot[self._extreme_trials]
        models, data = zip(*((self.models[arm], extreme.actual(arm)) for arm in self.arms), strict=True)
        nodes = JointPosterior(models, data, len(extreme)).integral.nodes
        reached = to_working(
            self.prior.scale, nodes.values[self.symbol][nodes.log_weights.ravel() > np.log(_NEGLIGIBLE)]
        )
        low, high = reached.min() - _SD_STEP, reached.max() + _SD_STEP
        corners = np.concatenate([np.ravel(part.working_ends) for _, part in components(self.prior)])
        grid = PanelGrid.even(low, high, (high - low) / 3).cut_at(corners)

        def logs(z: Array) -> Array:
            of_trials, of_values = self._log_spreads(self._extreme_trials, to_natural(self.prior.scale, z))
            return np.asarray(self._log_prior(z) + of_trials @ of_values)

        totals = log_total(logs(grid.nodes) + np.log(grid.weights), keepdims=True)
        return grid.refined(lambda z: np.exp(logs(z) - totals), 100 * _NEGLIGIBLE, interpolating=False)

    @cached_property
    def values(self) -> Array:
        """The nodes of the grid, and then any atoms."""
        return np.asarray(to_natural(self.prior.scale, np.append(self._grid.nodes, self.prior.atoms[0][0])))

    @cached_property
    def _steps(self) -> _Stencils:
        return _Stencils(np.log(self.values), _SD_STEP)

    def _on_steps(self, place: int) -> tuple[_Stencils, ArmPosterior, Array]:
        """For one of the parts: the steps of its mean, and its posteriors and log predictives at each pair of steps."""
        if place not in self._at_steps:
            model, data = self.models[self.parts[place].arm], self.parts[place].data
            small_error = np.quantile(data[SAMPLE_SD], _SMALL_SD) / np.sqrt(data[N])
            means = _Stencils(data[ESTIMATE], max(_MEAN_STEP * small_error, np.ptp(data[ESTIMATE]) / _MOST_STEPS))
            values, estimates = np.meshgrid(np.exp(self._steps.nodes), means.nodes, indexing="ij")
            pairs: Values = {N: data[N], ESTIMATE: estimates.ravel()}
            posterior = model.posterior_given(pairs, {self.symbol: values.ravel()}, values.size)
            logs = evidence_within(posterior, posterior.everything).value.reshape(values.shape)
            self._at_steps[place] = means, posterior, logs
        return self._at_steps[place]

    def _log_predictives(self, place: int) -> Array:
        """Of one part's sample means, as (trials, steps)."""
        means, _, logs = self._on_steps(place)
        return self.parts[place].where_it_applies(means.matrix @ logs.T)

    def given(self, arm: int) -> _GivenSd | None:
        """At the arm's planned size. None if its posteriors cannot be tabulated."""
        means, posterior, logs = self._on_steps([part.arm for part in self.parts].index(arm))
        nodes = masses_of(posterior)
        return _GivenSd(means, nodes, logs) if nodes else None

    @cached_property
    def weights(self) -> tuple[Array, Array]:
        """As (trials, steps), the posterior weights of the parameter; and roughly the mass that they leave out."""
        grid, steps = self._grid, self._steps.matrix.toarray()
        of_trials, of_values = self._log_spreads(EVERY_TRIAL, self.values)
        log_prior = np.append(self._log_prior(grid.nodes) + np.log(grid.weights), np.log(self.prior.atoms[1][0]))
        predictives = reduce(np.add, map(self._log_predictives, range(len(self.parts))))
        ends = np.zeros(len(steps))
        ends[[0, len(grid) - 1]] = grid.halves[[0, -1]] / grid.weights[[0, -1]]
        summed = np.column_stack([steps, ends, np.ones(len(steps))])
        sums = np.empty((len(of_trials), summed.shape[1]))
        for start in range(0, len(sums), _AT_ONCE):
            trials = slice(start, start + _AT_ONCE)
            logs = of_trials[trials] @ of_values + predictives[trials] @ steps.T + log_prior
            logs -= logs.max(1, keepdims=True)
            sums[trials] = np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs) @ summed
        return sums[:, :-2] / sums[:, -1:], sums[:, -2] / sums[:, -1]


class SharedSdTable(ContrastTable):
    """Its masses are those given the sd. Each answer is worked out for every pair of means, and then interpolated."""

    def __init__(self, treatment: _GivenSd, control: _GivenSd, weights: Array, left_out: Array) -> None:
        self.treatment, self.control, self.comparison = treatment.nodes, control.nodes, _DIFFERENCE
        self.error = treatment.errors(weights) + control.errors(weights) + left_out
        self._forms = {}
        self._arms, self._weights, self._left_out = (treatment, control), weights, left_out
        first, second = treatment.means, control.means
        products = (first.weights[:, :, None] * second.weights[:, None]).reshape(len(weights), -1)
        columns = first.columns[:, :, None] * len(second.nodes) + second.columns[:, None]
        self._pairs = _by_rows(products, columns, len(first.nodes) * len(second.nodes))

    def _applied(self, form: Array, trials: Trials) -> Array:
        if isinstance(trials, slice):
            treatment, control = (arm.masses for arm in self._arms)
        else:
            # A search for quantiles asks about a hundred points, which repays the work of factoring.
            (treatment, treatment_shapes), (control, control_shapes) = (arm.factors for arm in self._arms)
            form = treatment_shapes @ form @ control_shapes.T
        by_pair = (treatment @ form @ control.swapaxes(1, 2)).reshape(len(treatment), -1)
        pairs = self._pairs if trials is EVERY_TRIAL else self._pairs[trials]
        return np.asarray(np.einsum("ij,ij->i", pairs @ by_pair.T, self._weights[trials]))

    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        values = function(np.subtract.outer(self.treatment.points, self.control.points))
        return self._applied(values, EVERY_TRIAL), self._left_out * np.abs(values).max()


class SampleTables(ArmTables):
    """For arms that have one positive nuisance parameter each, which they may share. Any others have no table."""

    def __init__(self, trial: Trial, snapshot: Snapshot) -> None:
        super().__init__(trial, snapshot.data, len(snapshot))
        self.snapshot = snapshot
        self._over: dict[tuple[int, ...], _OverSd] = {}

    def _suits(self, arm: int) -> bool:
        """Whether the arm has one nuisance parameter and a sample sd, which bears on nothing but that."""
        reduced = self.arms[arm].reduced
        has_sd = all(SAMPLE_SD in part.data for part in self.snapshot.parts(arm))
        return len(reduced.shared) == 1 and has_sd and SAMPLE_SD not in reduced.used_symbols

    def _given(self, arm: int) -> tuple[_GivenSd, _OverSd] | None:
        tie = self.tie_of(arm)
        if not tie or not all(map(self._suits, tie)):
            return None
        if tie not in self._over:
            self._over[tie] = _OverSd(self.trial, self.snapshot, tie, self.arms[arm].reduced.shared[0])
        over = self._over[tie]
        given = over.given(arm) if np.all(over.values > 0) else None
        return (given, over) if given else None

    @cached_property
    def _given_control(self) -> tuple[_GivenSd, _OverSd] | None:
        return self._given(CONTROL_INDEX)

    def masses(self, arm: int) -> NodeMasses | None:
        found = self._given(arm)
        return found[0].averaged(*found[1].weights) if found else super().masses(arm)

    def shared_table(self, arm: int) -> PosteriorTable | None:
        found = self._given(arm)
        if found is None or self._given_control is None:
            return None
        (treatment, over), (control, _) = found, self._given_control
        if len(treatment.nodes.atoms) and len(control.nodes.atoms):
            return None
        return SharedSdTable(treatment, control, *over.weights)
