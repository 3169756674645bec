"""How the trials of a design with an unknown sd end, from a Sobol' sequence of whole trials."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from borrowspec.audit.direct.design.simulation.characteristics import (
    CONTROLS_TRIED,
    ByTrial,
    SimulatedCharacteristics,
    Truth,
)
from borrowspec.audit.direct.design.simulation.course import AtEnd, Endings, endings_of
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.audit.direct.samples.grids import FEWEST, sd_formula, sobol_columns
from borrowspec.audit.direct.samples.verdicts import ArmSamples, one_arm_verdicts, posterior_rules, two_arm_verdicts
from borrowspec.expressions.symbols import N, named
from borrowspec.spec.plan import TruthPrior

_TRIALS_OF_ONE_ARM, _TRIALS_OF_TWO = 2**18, 2**14
_ONE_ANALYSIS, _WITH_LOOKS = 2e-4, 1.5e-3
"""For one arm: how far a probability may lie from the audit's, whose trials and grids leave about a tenth of that."""


def standard_samples(patients: Sequence[int], uniforms: Array) -> list[ArmSamples]:
    """One arm's at each analysis, under a true mean of 0 and a true sd of 1. `uniforms` are (analyses, 2, trials)."""
    so_far, total, squares = 0, 0.0, 0.0
    samples = []
    for n, (of_total, of_spread) in zip(patients, uniforms, strict=True):
        if n < FEWEST:
            raise Unchecked(f"with an unknown sd, the audit's design needs {FEWEST} patients in each arm")
        added, scores = n - so_far, special.ndtri(of_total)
        total = total + np.sqrt(added) * scores
        squares = squares + (scores**2 if added else 0) + (special.chdtri(added - 1, of_spread) if added > 1 else 0)
        so_far = n
        samples.append(ArmSamples(n, total / n, np.sqrt((squares - total**2 / n) / (n - 1))))
    return samples


class SampleCharacteristics(SimulatedCharacteristics):
    """Of one analysis. The reported numbers are simulated for two arms, and integrated for one."""

    def __init__(self, trial: DirectTrial) -> None:
        super().__init__(trial)
        self.arms = range(len(trial.analysis.arms))
        self.count = _TRIALS_OF_ONE_ARM if len(self.arms) == 1 else _TRIALS_OF_TWO

    @cached_property
    def _standard_samples(self) -> list[list[ArmSamples]]:
        """For each analysis and arm, under a true mean of 0 and a true sd of 1. Each patient is drawn once."""
        uniforms = sobol_columns(2 * len(self.arms) * len(self.looks), self.count)
        uniforms = uniforms.reshape(len(self.looks), len(self.arms), 2, self.count)
        patients = [[round(float(look.sizes[arm][N])) for look in self.looks] for arm in self.arms]
        return list(map(list, zip(*map(standard_samples, patients, uniforms.swapaxes(0, 1)), strict=True)))

    def _samples(self, analysis: int, truth: Mapping[str, float]) -> list[ArmSamples]:
        value = truth[self.trial.analysis.parameter.name]
        means = [value] if len(self.arms) == 1 else [truth["control"] + value, truth["control"]]
        known = {**self.trial.constants, **{named(key): np.float64(given) for key, given in truth.items()}}
        samples = []
        for arm, standard in enumerate(self._standard_samples[analysis]):
            sd = float(value_of(sd_formula(self.trial, arm), known))
            samples.append(ArmSamples(standard.n, means[arm] + sd * standard.means, sd * standard.sds))
        return samples

    def _verdicts(self, analysis: int, truth: Mapping[str, float]) -> tuple[Array, Array]:
        """Whether each trial meets the list for success at an analysis, and that for futility."""
        look, samples = self.looks[analysis], self._samples(analysis, truth)
        rules = posterior_rules(self.trial, look.success + look.futility)
        if not rules:
            return np.zeros(self.count, bool), np.zeros(self.count, bool)
        if len(samples) == 1:
            met = np.array(one_arm_verdicts(self.trial, rules, samples[0], truth))
        else:
            met = np.array(two_arm_verdicts(self.trial, rules, samples, truth))
        success, futility = np.split(met, [len(look.success)])
        return success.all(0) & bool(look.success), futility.all(0) & bool(look.futility)

    def is_possible(self, truth: Truth) -> bool:
        return True

    def endings(self, truth: Truth, statistic: AtEnd | None = None) -> Endings:
        if statistic:
            raise Unchecked("with an unknown sd, the audit recomputes only how the trials end")
        analysed = []
        for analysis, look in enumerate(self.looks):
            success, futility = self._verdicts(analysis, truth)
            patients = np.full(self.count, sum(sizes[N] for sizes in look.sizes))
            analysed.append([success, futility & ~success, patients, np.zeros(self.count)])
        return endings_of(np.swapaxes(analysed, 0, 1))

    def mean(self, by_trial: ByTrial) -> RecomputedNumber:
        if len(self.arms) > 1:
            return super().mean(by_trial)
        values = by_trial()
        unit = max(float(np.max(values)), 1.0)
        play = unit * (_ONE_ANALYSIS if len(self.looks) == 1 else _WITH_LOOKS)
        return RecomputedNumber(float(np.mean(values)), unit, play=play, is_simulated=True)

    def _assurance(self, priors: Mapping[str, TruthPrior]) -> RecomputedPart:
        raise Unchecked("with an unknown sd, the audit does not average over a design prior")

    def _controls_across(self, low: float, high: float) -> Array:
        return np.linspace(low, high, CONTROLS_TRIED)

    def recomputed(self, reported: RecomputedPart) -> RecomputedPart:
        found = super().recomputed(reported)
        if len(self.arms) == 1:
            # Its boundaries are reported, and are not recomputed.
            del found["boundary"], found["looks"]
        return found
