"""Draws the trials of two or more normal arms of which some have an unknown sd."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, ndtri

from borrowspec.design.samples.sds import true_sds
from borrowspec.design.samples.tables import SampleTables
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.sampler import Sampler, Snapshot
from borrowspec.design.simulated.tables import ArmTables
from borrowspec.design.truths import Truths, nuisance_points
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import ESTIMATE, N
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.sample_sd import SAMPLE_SD


@dataclass(frozen=True)
class _StandardSample:
    """Of `n` standard normal observations, in each of some trials."""

    n: int
    mean: Array
    squares: Array
    """The sum of the squared deviations from that mean."""

    def with_more(self, added: int, uniforms: Array) -> "_StandardSample":
        """After so many further observations, whose own mean and spread come from a pair of uniform numbers."""
        if not added:
            return self
        n = self.n + added
        gap = ndtri(uniforms[:, 0]) / np.sqrt(added) - self.mean
        within = 2 * gammaincinv((added - 1) / 2, uniforms[:, 1]) if added > 1 else 0
        return _StandardSample(n, self.mean + gap * added / n, self.squares + within + gap**2 * self.n * added / n)

    def data(self, means: Array, sds: Array) -> Values:
        """What the same observations give under these true values."""
        data = {ESTIMATE: means + sds * self.mean if self.n else np.float64(0)}
        if self.n > 1:
            data[SAMPLE_SD] = sds * np.sqrt(self.squares / (self.n - 1))
        return data


class SampleSampler(Sampler):
    """The patients between two looks are drawn once, as their mean and their sum of squares."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        for arm in self.arms:
            if N not in arm.planned:
                message = "beside an arm whose sd is unknown, a design draws every arm's patients"
                raise refusal(arm.sampling.at, f"{message}; plan 'n' and 'sd' in place of 'se'")

    def noise(self, draws: Draws) -> list[list[_StandardSample]]:
        """For each arm, its sample at each analysis."""
        arms = []
        for arm in range(len(self.arms)):
            uniforms = draws.uniforms(f"samples of arm {arm}", 2 * len(self.looks))
            samples = [_StandardSample(0, np.zeros(draws.count), np.zeros(draws.count))]
            for look, pair in zip(self.looks, np.hsplit(uniforms, len(self.looks)), strict=True):
                samples.append(samples[-1].with_more(int(look.sizes[arm][N]) - samples[-1].n, pair))
            arms.append(samples[1:])
        return arms

    def snapshots(self, noise: list[list[_StandardSample]], truths: Truths) -> list[Snapshot]:
        sds = [true_sds(self.trial, arm, truths.nuisance) for arm in range(len(noise))]
        snapshots = []
        for look, samples in zip(self.looks, zip(*noise, strict=True), strict=True):
            arms = zip(look.sizes, samples, truths.groups, sds, strict=True)
            data = tuple({**sizes, **sample.data(means, sd)} for sizes, sample, means, sd in arms)
            patients = np.full(len(truths), sum(sample.n for sample in samples))
            snapshots.append(Snapshot(data, patients, np.ones(len(truths), bool)))
        return snapshots

    def controls_across(self, low: float, high: float) -> Array:
        """Both arms move with the control, under the least sds that the truths give."""
        information = 0.0
        for index, arm in enumerate(self.trial.arms):
            least = min(float(true_sds(self.trial, index, point)) for point in nuisance_points(self.trial))
            information += arm.planned[N] / least**2
        return np.linspace(low, high, int((high - low) * np.sqrt(information)) + 2)

    def tables(self, snapshot: Snapshot) -> ArmTables:
        return SampleTables(self.trial, snapshot)
