"""The posteriors of counts with an uncertain dispersion after many simulated trials.

Given the dispersion, an arm's posterior depends on its total alone, so it is tabulated for each total at each node of
the dispersion. The patients' own counts come in only through each trial's weights for those nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from borrowspec.design.simulated.nodes import NodeMasses, arm_masses, fixed_prior, masses_of, masses_under
from borrowspec.design.simulated.sampler import ArmPart, Snapshot
from borrowspec.design.simulated.tables import (
    CONTROL_INDEX,
    EVERY_TRIAL,
    ArmTables,
    ContrastTable,
    PosteriorTable,
    Trials,
)
from borrowspec.design.truths import true_settings
from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import N, datum
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.nuisance.posteriors import evidence_within
from borrowspec.inference.rows.tallies import ANY_TRUTH, log_chance, tallies_of
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.tails import PointFunction
from borrowspec.quadrature.transforms import to_natural

COUNTS = datum("counts")
"""In a snapshot's data: each patient's count, as (trials, patients)."""

_MANY_TRIALS = 50
"""For so many at the same points, every total is worked out at once, and kept."""
_LOG_SCAN, _SCAN_IN_WIDTHS = np.linspace(-8, 6, 57), np.linspace(-5, 5, 41)
"""Where each trial's likeliest value is looked for: on a log scale, and otherwise about its prior's centre."""
_ROUGH_WIDTH = 0.5
_NEGLIGIBLE = 1e-16


def with_tallies(data: Values) -> Values:
    """An arm's data in a snapshot, as an analysis takes them."""
    return {**{symbol: value for symbol, value in data.items() if symbol != COUNTS}, **tallies_of(data[COUNTS])}


class _ArmCounts:
    """One arm's data in all the trials, as a function of its one nuisance parameter."""

    def __init__(self, trial: Trial, part: ArmPart) -> None:
        self.trial, self.part, data = trial, part, part.data
        self.index, self.model = part.arm, trial.every_arm[part.arm]
        self.likelihood = self.model.sampling.likelihood
        (self.symbol,) = self.model.reduced.shared
        self.patients = data[N]
        self.totals, self.total_of_trial = np.unique(data[self.likelihood.outcome], return_inverse=True)
        counts = data[COUNTS]
        self.highest = int(counts.max())
        starts = counts.shape[1] * np.arange(len(counts) + 1)
        self.tallies = scipy.sparse.csr_array((np.ones(counts.size), counts.ravel().astype(np.int32), starts))
        self.tallies.sum_duplicates()

    def posteriors(self, totals: Array, values: Array) -> ArmPosterior:
        """After these totals at these values of the nuisance parameter, which broadcast, as a flat batch."""
        shape = np.broadcast_shapes(totals.shape, values.shape)
        data = {N: self.patients, self.likelihood.outcome: flat(totals, shape)}
        # Any tally shows that the patients' own counts are accounted for, as they are in the weights.
        data |= tallies_of(np.zeros((1, 1), int))
        return self.model.posterior_given(data, {self.symbol: flat(values, shape)}, int(np.prod(shape)))

    def _log_chances(self, patients: float, counts: Array, values: Array) -> Array:
        settings = true_settings(self.trial, self.index, {self.symbol.name: values})
        logs = log_chance(self.likelihood, settings, patients, counts, ANY_TRUTH)
        # A nuisance parameter that only the prior uses leaves no trace here.
        return np.broadcast_to(logs, np.broadcast_shapes(counts.shape, values.shape))

    def by_total(self, totals: Array, values: Array, with_predictive: bool = True) -> Array:
        """The part of the log likelihood of the nuisance parameter that depends on the total alone."""
        logs = -self._log_chances(self.patients, totals, values)
        if not with_predictive:
            return logs
        posterior = self.posteriors(totals, values)
        return np.asarray(logs + evidence_within(posterior, posterior.everything).value.reshape(logs.shape))

    def by_patient(self, values: Array) -> Array:
        """The rest of it for one patient with each count, as (counts, *values.shape)."""
        return self._log_chances(1, np.arange(self.highest + 1.0).reshape(-1, *[1] * values.ndim), values[None])


class _DispersionLikelihood(LogLikelihood):
    """Of a nuisance parameter on its working scale, after each trial of the arms that have it."""

    concave = is_empty = False

    def __init__(self, arms: Sequence[_ArmCounts]) -> None:
        self.arms, self.size = arms, len(arms[0].total_of_trial)
        model = arms[0].model
        parts = model.reduced.shared_priors[arms[0].symbol]
        scale = scale_of([part.distribution for part in parts], model.defined_constants)
        self.prior = model.evaluator.mixture(parts, scale, model.defined_constants)
        self._of_totals: dict[tuple[_ArmCounts, bytes], Array] = {}

    def _at_shared_points(self, arm: _ArmCounts, trials: Array, values: Array) -> Array:
        key = arm, values.tobytes()
        if key not in self._of_totals:
            self._of_totals[key] = arm.by_total(arm.totals[:, None], values)
        logs = self._of_totals[key][arm.total_of_trial[trials]] + arm.tallies[trials] @ arm.by_patient(values)
        return arm.part.where_it_applies(logs, trials)

    def log(self, rows: Array, z: Array) -> Logs:
        """`rows` are a column of trials. `z` has a row for each, or one for all."""
        trials, values = rows.ravel(), to_natural(self.prior.scale, z)
        if len(z) == 1 and len(trials) > _MANY_TRIALS:
            return Logs(np.sum([self._at_shared_points(arm, trials, values[0]) for arm in self.arms], 0))
        values = np.broadcast_to(values, (len(trials), z.shape[1]))
        logs = np.zeros(values.shape)
        for arm in self.arms:
            of_total = arm.by_total(arm.totals[arm.total_of_trial[trials], None], values)
            of_patients = np.einsum("tc,ctp->tp", arm.tallies[trials].toarray(), arm.by_patient(values))
            logs += arm.part.where_it_applies(of_total + of_patients, trials)
        return Logs(np.where(np.isnan(logs), -np.inf, logs))

    @cached_property
    def focus(self) -> NodeHints:
        hints = self.prior.hints
        points = hints.centre[0] + hints.width[0] * _SCAN_IN_WIDTHS if self.prior.scale == IDENTITY else _LOG_SCAN
        values = to_natural(self.prior.scale, points)
        logs = self.prior.log_density(np.zeros((1, 1), np.intp), points[None]).value
        for arm in self.arms:
            of_totals = arm.by_total(arm.totals[:, None], values, with_predictive=False)
            logs = logs + arm.part.where_it_applies(
                of_totals[arm.total_of_trial] + arm.tallies @ arm.by_patient(values)
            )
        return NodeHints.one(points[np.argmax(np.nan_to_num(logs, nan=-np.inf), 1)], _ROUGH_WIDTH, self.size)


@dataclass(frozen=True)
class _GivenDispersion:
    """One arm's posteriors at every pair of a node of the nuisance parameter and a total, in that order."""

    nodes: NodeMasses
    weights: NodeMasses
    """Each trial's posterior of the nuisance parameter."""
    total_of_trial: Array

    @cached_property
    def masses(self) -> Array:
        """As (nuisance nodes, totals, points). Products of far smaller numbers would underflow, which is slow."""
        masses = np.where(self.nodes.masses > _NEGLIGIBLE, self.nodes.masses, 0)
        return masses.reshape(len(self.weights.points), -1, masses.shape[1])

    def _averaged(self, values: Array) -> Array:
        """Each trial's mean of something that has a value for each pair."""
        by_total = np.nan_to_num(values, nan=1).reshape(len(self.weights.points), -1).T
        return np.asarray((self.weights.masses * by_total[self.total_of_trial]).sum(1))

    @property
    def error(self) -> Array:
        return np.asarray(self._averaged(self.nodes.error) + self.weights.error)

    @property
    def left_out(self) -> Array:
        """Roughly the mass beyond the nodes of either variable."""
        return np.asarray(self._averaged(self.nodes.beyond.sum(1)) + self.weights.beyond.sum(1))

    def marginal(self) -> NodeMasses:
        """Each trial's own posterior."""
        masses = np.empty((len(self.total_of_trial), self.masses.shape[-1]))
        for total in range(self.masses.shape[1]):
            trials = np.flatnonzero(self.total_of_trial == total)
            masses[trials] = self.weights.masses[trials] @ self.masses[:, total]
        return replace(self.nodes, masses=masses, beyond=np.tile(self.left_out[:, None], 2), error=self.error)


class _OverDispersion:
    """The arms that have one nuisance parameter in common, with that parameter's posterior after each trial."""

    def __init__(self, arms: Sequence[_ArmCounts]) -> None:
        self.arms = arms
        self.likelihood = _DispersionLikelihood(arms)
        self.weights = masses_under(self.likelihood.prior, self.likelihood)

    def given(self, index: int) -> _GivenDispersion | None:
        """For the arm with this index, at its planned size. None if it cannot be tabulated."""
        if self.weights is None:
            return None
        arm = next(arm for arm in self.arms if arm.index == index)
        posterior = arm.posteriors(arm.totals, to_natural(self.likelihood.prior.scale, self.weights.points)[:, None])
        prior = fixed_prior(arm.model)
        nodes = masses_under(prior, posterior.log_likelihood) if prior else masses_of(posterior)
        return _GivenDispersion(nodes, self.weights, arm.total_of_trial) if nodes else None


class SharedDispersionTable(ContrastTable):
    """Each answer is worked out for every pair of totals at every node of the dispersion, and then averaged."""

    def __init__(self, treatment: _GivenDispersion, control: _GivenDispersion, comparison: Comparison) -> None:
        self.treatment, self.control, self.comparison = treatment.nodes, control.nodes, comparison
        self.error = treatment.error + control.error
        self._forms = {}
        self._arms = treatment, control

    def _applied(self, form: Array, trials: Trials) -> Array:
        treatment, control = self._arms
        by_pair = np.moveaxis(treatment.masses @ form @ control.masses.swapaxes(1, 2), 0, -1).copy()
        of_trials = by_pair[treatment.total_of_trial[trials], control.total_of_trial[trials]]
        return np.asarray(np.einsum("tk,tk->t", of_trials, treatment.weights.masses[trials]))

    def mean_of(self, function: PointFunction) -> tuple[Array, Array]:
        forward = self.comparison.forward
        values = function(np.subtract.outer(forward(self.treatment.points), forward(self.control.points)))
        # What lies beyond one arm's nodes goes with a usual value of the other arm's.
        rows, columns = (np.argmax(arm.masses.sum((0, 1))) for arm in self._arms)
        largest = max(np.abs(values[rows]).max(), np.abs(values[:, columns]).max())
        return self._applied(values, EVERY_TRIAL), sum(arm.left_out for arm in self._arms) * largest


class DispersionTables(ArmTables):
    """For arms that have patients, and at most one nuisance parameter each. Any others have no table."""

    def __init__(self, trial: Trial, snapshot: Snapshot) -> None:
        super().__init__(trial, snapshot.data, len(snapshot))
        self.snapshot = snapshot
        self._over: dict[tuple[int, ...], _OverDispersion] = {}

    def _given(self, arm: int) -> _GivenDispersion | None:
        tie = self.tie_of(arm)
        if any(len(self.arms[index].reduced.shared) > 1 for index in tie) or not self.data[arm][N]:
            return None
        if tie not in self._over:
            parts = [part for index in tie for part in self.snapshot.parts(index) if part.data[N]]
            self._over[tie] = _OverDispersion([_ArmCounts(self.trial, part) for part in parts])
        return self._over[tie].given(arm)

    @cached_property
    def _given_control(self) -> _GivenDispersion | None:
        return self._given(CONTROL_INDEX)

    def masses(self, arm: int) -> NodeMasses | None:
        """An arm's own dispersion may be known."""
        if self.data[arm][N] and not self.arms[arm].reduced.shared:
            return arm_masses(self.arms[arm], with_tallies(self.data[arm]), self.count)
        given = self._given(arm)
        return given.marginal() if given else None

    def shared_table(self, arm: int) -> PosteriorTable | None:
        treatment, control = self._given(arm), self._given_control
        if treatment is None or control is None or (len(treatment.nodes.atoms) and len(control.nodes.atoms)):
            return None
        return SharedDispersionTable(treatment, control, self.comparison)
