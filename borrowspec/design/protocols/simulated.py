"""The design of several arms whose outcomes cannot be summed, from simulated trials of all the arms together.

An arm that stops can bear on the others: through a nuisance parameter, or through the events that time the looks. So
a trial in which futility is ignored is followed by itself, on the same patients.
"""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from borrowspec.design.protocols.repetitions import SimulatedJointDesign, Tally, count_distribution
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.simulated.design import drawn_snapshots, places_in, refuse_unsupported
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.posteriors import FEW, SimulatedPosteriors
from borrowspec.design.simulated.sampler import ArmPart, Sampler, Snapshot, joined
from borrowspec.design.simulated.samplers import sampler_of
from borrowspec.design.simulated.survival import Cohort, SurvivalSampler
from borrowspec.design.simulated.tables import CONTROL_INDEX, ArmTables, PosteriorTable, SomeTrials
from borrowspec.design.simulated.trials import Course, SimulatedTrials
from borrowspec.design.truths import Truths, trial_groups
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.arms import ArmsPosterior
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors
from borrowspec.likelihoods.groups import CONTROL


class _Analysis:
    """One analysis of those trials in which some comparison reaches it."""

    def __init__(self, design: "SimulatedArms", snapshot: Snapshot, trials: Array) -> None:
        self.design, self.trials = design, trials
        self.snapshot = snapshot if len(trials) == len(snapshot) else snapshot[trials]

    @cached_property
    def tables(self) -> ArmTables:
        return self.design.sampler.tables(self.snapshot)


class _ComparisonPosteriors(SimulatedPosteriors):
    """One comparison's, in some of the trials of an analysis. What the comparisons share is tabulated once."""

    def __init__(self, analysis: _Analysis, name: str, trials: Array) -> None:
        self.design, self.analysis, self.name = analysis.design, analysis, name
        self.rows = np.searchsorted(analysis.trials, trials)
        self.is_whole = len(trials) == len(analysis.trials)
        super().__init__(
            self.design.samplers[name], analysis.snapshot if self.is_whole else analysis.snapshot[self.rows]
        )

    @cached_property
    def _table(self) -> PosteriorTable | None:
        table = self.analysis.tables.table(self.design.places[self.name]) if len(self.rows) > FEW else None
        return SomeTrials(table, self.rows) if table and not self.is_whole else table

    def _posteriors(self, snapshot: Snapshot) -> Posteriors:
        arms, as_analysed = self.design.trial.arms, self.sampler.as_analysed
        data = {name: snapshot.actual(place, as_analysed) for name, place in self.design.places.items()}
        return arms.comparisons[self.name].part_of(ArmsPosterior(arms, data, len(snapshot)))


class _Run:
    """Some trials followed from look to look, with futility obeyed or ignored. Arrays are (arms, trials)."""

    def __init__(self, trials: "SimulatedArmTrials", obeys_futility: bool, obeyed: "_Run | None" = None) -> None:
        """Up to a trial's first stop for futility, its verdicts are taken from any `obeyed` run."""
        design = trials.design
        final = len(trials.snapshots) - 1
        self.ends_at = np.full((len(design.places), len(trials.truths)), final)
        """The index of the last analysis for which each arm takes patients."""
        self.succeeds, self.is_futile = np.zeros((2, *self.ends_at.shape), bool)
        self.patients = np.zeros(self.ends_at.shape)
        self.analyses: list[_Analysis] = []
        """Kept for the estimates, which are those of trials that obey futility."""
        for index in range(final + 1):
            snapshot = trials.snapshot_after(self.ends_at, index)
            reaches = (self.ends_at >= index) & snapshot.takes_place
            self.patients = np.where(reaches, design.patients(snapshot, index), self.patients)
            if obeyed:
                is_known = ~(obeyed.is_futile & (obeyed.ends_at < index)).any(0)
                succeeds = is_known & obeyed.succeeds & (obeyed.ends_at == index)
                self.succeeds[succeeds], self.ends_at[succeeds] = True, index
                reaches &= ~is_known
            analysis = _Analysis(design, snapshot, np.flatnonzero(reaches.any(0)))
            if obeys_futility:
                self.analyses.append(analysis)
            for name, sampler in design.samplers.items():
                arm, look = design.places[name], sampler.looks[index]
                chosen = np.flatnonzero(reaches[arm])
                posteriors = _ComparisonPosteriors(analysis, name, chosen)
                success = posteriors.meets(look.success)
                futility = posteriors.meets(look.futility if obeys_futility else ()) & ~success
                self.succeeds[arm, chosen], self.is_futile[arm, chosen] = success, futility
                self.ends_at[arm, chosen[success | futility]] = index
            self.ends_at[CONTROL_INDEX] = np.delete(self.ends_at, CONTROL_INDEX, 0).max(0)


class _ComparisonTrials(SimulatedTrials):
    """How one comparison ends, by the course of the whole trial."""

    def __init__(self, whole: "SimulatedArmTrials", name: str) -> None:
        design = whole.design
        super().__init__(design.samplers[name], whole.snapshots, whole.truths.substudies[name], design.binds_futility)
        self.whole, self.name, self.place = whole, name, design.places[name]

    @property
    def _course(self) -> Course:
        run = self.whole.run(obeys_futility=True)
        return Course(run.ends_at[self.place], run.succeeds[self.place], run.is_futile[self.place])

    def _posteriors(self, analysis: int, trials: Array) -> SimulatedPosteriors:
        return _ComparisonPosteriors(self.whole.run(obeys_futility=True).analyses[analysis], self.name, trials)

    @property
    def success_ignoring_futility(self) -> Array:
        return np.asarray(self.whole.run(obeys_futility=False).succeeds[self.place], float)

    @property
    def expected_size(self) -> Array:
        sizes = np.zeros(len(self.truth))
        for index, analysis in enumerate(self.whole.run(obeys_futility=True).analyses):
            of_arms = self.whole.design.patients(analysis.snapshot, index)[[self.place, CONTROL_INDEX]].sum(0)
            sizes[analysis.trials] += self._ends_by_look[index, analysis.trials] * of_arms
        return sizes


class _Comparisons(Mapping[str, _ComparisonTrials]):
    """Each by its name. Only the one that was last asked for is kept, since each holds large tables."""

    def __init__(self, whole: "SimulatedArmTrials") -> None:
        # A cycle of references would keep every batch's tables until the next collection of garbage.
        self.whole: SimulatedArmTrials = weakref.proxy(whole)
        self._latest: _ComparisonTrials | None = None

    def __getitem__(self, name: str) -> _ComparisonTrials:
        if self._latest is None or self._latest.name != name:
            self._latest = _ComparisonTrials(self.whole, name)
        return self._latest

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole.design.samplers)

    def __len__(self) -> int:
        return len(self.whole.design.samplers)


class SimulatedArmTrials:
    """A batch of whole trials. It is a `JointRepetitions`, with an entry for each trial."""

    def __init__(
        self,
        design: "SimulatedArms",
        truths: ProtocolTruths,
        snapshots: list[Snapshot],
        kept: Sequence[tuple[Any, slice]],
    ) -> None:
        """`snapshots` are those of each analysis, if no arm ever stops.

        For survival with looks, `kept` has each block's noise with the place of its trials.
        """
        self.design, self.truths, self.snapshots, self.kept = design, truths, snapshots, kept
        self.substudies = _Comparisons(self)
        self._runs: dict[bool, _Run] = {}

    def snapshot_after(self, ends_at: Array, index: int) -> Snapshot:
        """What the analysis with this index sees, when each arm takes patients up to the analysis in `ends_at`."""
        sampler, has_stopped = self.design.sampler, ends_at < index
        if not has_stopped.any():
            return self.snapshots[index]
        if isinstance(sampler, SurvivalSampler):
            truths = self.design.of_every_arm(self.truths)
            return joined([sampler.after_stops(noise, truths[at], ends_at[:, at], index) for noise, at in self.kept])
        stopped = [
            ArmPart(arm, self.snapshots[look].data[arm], ends_at[arm] == look)
            for arm in self.design.tied
            for look in range(index)
        ]
        return replace(self.snapshots[index], stopped=tuple(stopped))

    def run(self, obeys_futility: bool) -> _Run:
        obeys_futility |= not any(look.futility for look in self.design.sampler.looks[:-1])
        if obeys_futility not in self._runs:
            self._runs[obeys_futility] = _Run(self, obeys_futility, self._runs.get(True))
        return self._runs[obeys_futility]

    def successes(self, tally: Tally) -> Array:
        succeeds = np.delete(self.run(tally.obeys_futility).succeeds, CONTROL_INDEX, 0)
        return count_distribution(succeeds & tally.among)

    @property
    def expected_size(self) -> Array:
        return np.asarray(self.run(obeys_futility=True).patients.sum(0))


class SimulatedArms(SimulatedJointDesign):
    """For arms that would be simulated if there were only two."""

    def __init__(self, trial: ProtocolTrial) -> None:
        kind, request = sampler_of(trial.first), trial.first.analysis.design
        assert kind is not None and request is not None
        self.binds_futility = request.binding_futility
        self.samplers: dict[str, Sampler] = {name: kind(comparison) for name, comparison in trial.substudies.items()}
        """For each comparison's own criteria."""
        first, *others = self.samplers
        self.sampler = self.samplers[first]
        """It draws all the arms."""
        refuse_unsupported(self.sampler)
        self.places = {name: place for place, name in enumerate((first, CONTROL, *others))}
        tied = {name for comparison in trial.arms.comparisons.values() for name in comparison.tied}
        self.tied = [place for name, place in self.places.items() if name in tied]
        """The arms that bear on another comparison than their own."""
        self._noise_kept = 0
        """How many numbers of a trial's noise are needed again after an arm has stopped."""
        if isinstance(self.sampler, SurvivalSampler) and len(self.sampler.looks) > 1:
            self._noise_kept = len(fields(Cohort)) * sum(self.sampler.patients)
        of_snapshot = self.sampler.numbers_per_snapshot + Sampler.numbers_per_snapshot * len(others)
        super().__init__(trial, of_snapshot * len(self.sampler.looks) + self._noise_kept)

    def of_every_arm(self, truths: ProtocolTruths) -> Truths:
        """With a group for each arm, in the order of their `places`."""
        first, *others = truths.substudies.values()
        return Truths(first.value, (*first.groups, *(own.groups[0] for own in others)), first.nuisance)

    def patients(self, snapshot: Snapshot, index: int) -> Array:
        """As (arms, trials): how many each arm has at the analysis with this index, if it goes on until then."""
        if snapshot.entered is not None:
            return snapshot.entered.T
        amount = trial_groups(self.trial.first)[0][1].planned_amount
        return np.outer([sizes[amount] for sizes in self.sampler.looks[index].sizes], np.ones(len(snapshot)))

    def simulate(self, batch: Sequence[Draws], truths: Sequence[ProtocolTruths]) -> Iterator[SimulatedArmTrials]:
        noises = list(map(self.sampler.noise, batch)) if self._noise_kept else []
        kept = list(zip(noises, places_in(batch), strict=False))
        drawn = drawn_snapshots(self.sampler, batch, list(map(self.of_every_arm, truths)), noises)
        for of_trials, snapshots in zip(truths, drawn, strict=True):
            yield SimulatedArmTrials(self, of_trials, snapshots, kept)
