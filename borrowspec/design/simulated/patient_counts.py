"""Draws trials of counts patient by patient, as an uncertain dispersion needs."""

import numpy as np

from borrowspec.design.simulated.dispersions import COUNTS, DispersionTables, with_tallies
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.sampler import Sampler, Snapshot, rates_apart
from borrowspec.design.simulated.tables import ArmTables
from borrowspec.design.truths import Truths, nuisance_points, true_settings
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import N, X
from borrowspec.inference.rows.tallies import log_chance
from borrowspec.inference.trial import Trial

MOST_COUNT, _COUNTS_AT_ONCE = 10_000, 25
_FEWEST_EVENTS = 0.01
"""Control rates under which about so few events are expected are all as good as 0."""
_STEPS_OF_SPACING = 200


class PatientCountSampler(Sampler):
    """Every patient has the planned follow-up. A look sees the first so many."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self.patients = [round(float(arm.planned[N])) for arm in self.arms]
        self.numbers_per_snapshot = sum(self.patients) + Sampler.numbers_per_snapshot

    def noise(self, draws: Draws) -> list[Array]:
        """For each arm, a uniform number for each trial and patient."""
        return [draws.uniforms(f"counts of arm {arm}", patients) for arm, patients in enumerate(self.patients)]

    def _counts(self, arm: int, uniforms: Array, truths: Truths) -> Array:
        """The quantiles of the declared distribution of one patient's count, found by adding up its probabilities."""
        sampling = self.arms[arm].sampling
        settings = true_settings(self.trial, arm, truths.nuisance)
        counts = np.zeros(uniforms.shape, np.int16)
        chance_so_far, highest = np.zeros(len(uniforms)), uniforms.max(1, initial=0)
        trials = np.arange(len(uniforms))
        values = np.broadcast_arrays(truths.groups[arm], *settings.values())
        has_one_truth = all((value == value[0]).all() for value in values)
        for first in range(0, MOST_COUNT, _COUNTS_AT_ONCE):
            asked = trials[:1] if has_one_truth else trials
            known = {symbol: value[asked, None] for symbol, value in zip(settings, values[1:], strict=True)}
            logs = log_chance(sampling.likelihood, known, 1, first + np.arange(_COUNTS_AT_ONCE), values[0][asked, None])
            at_most = chance_so_far[trials, None] + np.cumsum(np.exp(logs), 1)
            if len(asked) == 1:
                counts[trials] += np.searchsorted(at_most[0], uniforms[trials]).astype(np.int16)
            else:
                counts[trials] += (uniforms[trials] > at_most.T[..., None]).sum(0, dtype=np.int16)
            chance_so_far[trials] = at_most[:, -1]
            trials = trials[highest[trials] > chance_so_far[trials]]
            if not len(trials):
                return counts
        message = f"a simulated patient has more than the limit of {MOST_COUNT:,} events"
        raise refusal(sampling.at, f"{message}; use lower truths, or a design prior with lighter tails")

    def snapshots(self, noise: list[Array], truths: Truths) -> list[Snapshot]:
        whole = [self._counts(arm, uniforms, truths) for arm, uniforms in enumerate(noise)]
        snapshots = []
        for look in self.looks:
            data = []
            for arm, sizes, counts in zip(self.arms, look.sizes, whole, strict=True):
                seen = counts[:, : round(float(sizes[N]))]
                data.append({**sizes, arm.sampling.likelihood.outcome: seen.sum(1, dtype=float), COUNTS: seen})
            patients = np.full(len(truths), sum(sizes[N] for sizes in look.sizes))
            snapshots.append(Snapshot(tuple(data), patients, np.ones(len(truths), bool)))
        return snapshots

    def _information(self, rates: Array) -> Array:
        """About the log of each rate, if a comparison's arms had it: the most that any of the truths' settings give."""
        total = np.zeros(len(rates))
        for index, (arm, patients) in enumerate(zip(self.trial.arms, self.patients, strict=False)):
            each = []
            for point in nuisance_points(self.trial):
                settings = true_settings(self.trial, index, {name: np.array(x) for name, x in point.items()})
                each.append(evaluate(arm.sampling.likelihood.information, {**settings, X: rates}))
            total += patients * np.max(each, 0)
        return total

    def controls_across(self, low: float, high: float) -> Array:
        first = np.clip(_FEWEST_EVENTS / self._information(np.ones(1))[0], low, high)
        logs = np.linspace(np.log(first), np.log(high), _STEPS_OF_SPACING)
        return rates_apart(low, high, logs, self._information(np.exp(logs[1:])))

    def as_analysed(self, data: Values) -> Values:
        return with_tallies(data)

    def tables(self, snapshot: Snapshot) -> ArmTables:
        return DispersionTables(self.trial, snapshot)
