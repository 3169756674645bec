"""Several arms whose trials are simulated patient by patient: an unknown sd, an uncertain dispersion, or survival."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import softmax

from borrowspec.audit.direct.design.simulation.cells import CellPosteriors
from borrowspec.audit.direct.design.simulation.counts import (
    ArmCounts,
    GivenDispersion,
    dispersion_cells,
    drawn_counts,
    require_plain,
)
from borrowspec.audit.direct.design.simulation.course import SEED, meets
from borrowspec.audit.direct.design.simulation.patients import group_plans, whole_trials
from borrowspec.audit.direct.design.simulation.posteriors import DirectAnalysis
from borrowspec.audit.direct.design.truths import TruthScales
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import POSITIVE, Array
from borrowspec.audit.direct.model.looks import DirectLook, final_analysis, planned_looks, planned_sizes
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.courses import (
    Courses,
    RepeatedCourses,
    Verdicts,
    chance_allowed,
    run_trials,
)
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign, Repeats
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.samples.grids import SdNodes, nuisance_of, sd_formula, sd_nodes
from borrowspec.audit.direct.samples.trials import standard_samples
from borrowspec.audit.direct.samples.verdicts import ArmSamples, LatticeArm, pair_verdicts, posterior_rules
from borrowspec.expressions.symbols import N, named
from borrowspec.likelihoods.negative_binomial import DISPERSION
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.likelihoods.survival import ALL_EVENTS

TRIALS = 10_000
_MOST_PATIENTS = 3000
_WORK_OF_TRIAL = 100


class _Simulation(RepeatedCourses, ABC):
    """Under one truth. Arms are counted as the columns of `Courses` are, so the control is 0."""

    def __init__(self, design: "PatientDesign", truth: ProtocolTruth) -> None:
        super().__init__(design.trial, self._followed, chance_allowed(design.trial, design.reported_trials))
        self.comparisons = list(design.trial.substudies.values())
        self.arms, self.values = list(design.trial.arms.values()), list(truth.values.values())
        self.looks = [[*planned_looks(own), final_analysis(own, planned_sizes(own))] for own in self.comparisons]
        self.known = {named(key): np.float64(value) for own in truth.own.values() for key, value in own.items()}
        self.random = np.random.default_rng(SEED)

    def _in_comparison(self, arm: int) -> tuple[DirectTrial, int]:
        """A comparison that has the arm, and its position there."""
        return (self.comparisons[arm - 1], 0) if arm else (self.comparisons[0], 1)

    def _patients(self, arm: int) -> list[int]:
        """At each analysis."""
        return [round(float(at[N])) for at in list(self._trial.planned_sizes.values())[arm]]

    def _tied_to(self, arm: int) -> tuple[int, ...]:
        """The arms that have its nuisance parameter."""
        own = self.arms[arm].nuisance
        return tuple(other for other, each in enumerate(self.arms) if other == arm or (own and each.nuisance == own))

    @abstractmethod
    def _met(self, look: int, courses: Courses) -> Sequence[Sequence[Array]]:
        """For each comparison, whether each trial meets the list for success, and whether that for futility."""

    def _verdicts(self, look: int, courses: Courses) -> Verdicts:
        self._trial.first.effort.spend(_WORK_OF_TRIAL * courses.endings.size)
        success, futility = np.transpose(self._met(look, courses), (1, 2, 0))
        return success, futility, np.zeros(success.shape, bool)

    def _followed(self, obeys_futility: bool) -> Courses:
        return run_trials(self._trial, TRIALS, lambda courses, *_: courses, self._verdicts, obeys_futility)


def _both_lists(trial: DirectTrial, look: DirectLook, posteriors: CellPosteriors) -> list[Array]:
    return [meets(trial, rules, posteriors, TRIALS) for rules in (look.success, look.futility)]


def _where_stopped(by_look: Sequence[Array], looks: Array) -> Array:
    """From an array (trials, nodes) for each analysis, each trial's row at the analysis that it has in `looks`."""
    return np.array(by_look)[looks, np.arange(len(looks))]


class _UnknownSd(_Simulation):
    def __init__(self, design: "PatientDesign", truth: ProtocolTruth) -> None:
        super().__init__(design, truth)
        self._samples: list[list[ArmSamples]] = []
        for arm, value in enumerate(self.values):
            trial, position = self._in_comparison(arm)
            sd = float(value_of(sd_formula(trial, position), {**self.known, **trial.constants}))
            patients = self._patients(arm)
            standard = standard_samples(patients, self.random.uniform(1e-12, 1, (len(patients), 2, TRIALS)))
            self._samples.append([ArmSamples(at.n, value + sd * at.means, sd * at.sds) for at in standard])
        self._nodes, self._lattice = cache(self._nodes_of), cache(self._lattice_of)

    def _nodes_of(self, tie: tuple[int, ...]) -> SdNodes:
        largest = max(tie, key=lambda arm: self._samples[arm][0].n)
        trial, position = self._in_comparison(largest)
        freedom = sum(self._samples[arm][-1].n - 1 for arm in tie)
        truth = float(self.known[nuisance_of(trial, position)])
        return sd_nodes(trial, position, truth, self._samples[largest][0].sds, freedom)

    def _lattice_of(self, arm: int, look: int) -> LatticeArm:
        return LatticeArm(*self._in_comparison(arm), self._samples[arm][look], self._nodes(self._tied_to(arm)))

    def _met(self, look: int, courses: Courses) -> list[list[Array]]:
        @cache
        def weights(tie: tuple[int, ...]) -> Array:
            logs = self._nodes(tie).log_masses
            for arm in tie:
                by_look = [self._lattice(arm, earlier).log_likelihood for earlier in range(look + 1)]
                logs = logs + _where_stopped(by_look, courses.looks[:, arm])
            return self._nodes(tie).weights(logs)

        met = []
        for arm, (trial, looks) in enumerate(zip(self.comparisons, self.looks, strict=True), 1):
            lists = looks[look].success, looks[look].futility
            of_arms = [weights(tie) for tie in dict.fromkeys(map(self._tied_to, (arm, 0)))]
            rules = posterior_rules(trial, lists[0] + lists[1])
            verdicts = pair_verdicts(trial, rules, self._lattice(arm, look), self._lattice(0, look), of_arms)
            by_list = np.split(np.reshape(verdicts, (-1, TRIALS)).astype(bool), [len(lists[0])])
            met.append([each.all(0) & bool(len(each)) for each in by_list])
        return met


class _UncertainDispersion(_Simulation):
    def __init__(self, design: "PatientDesign", truth: ProtocolTruth) -> None:
        super().__init__(design, truth)
        self._counts: list[list[ArmCounts]] = []
        for index, (arm, rate) in enumerate(zip(self.arms, self.values, strict=True)):
            counts = drawn_counts(self.random, arm, np.float64(rate), self.known, TRIALS)
            self._counts.append([ArmCounts(arm, counts[:, :size]) for size in self._patients(index)])
            require_plain(self._counts[-1][0])

    def _met(self, look: int, courses: Courses) -> list[list[Array]]:
        given = {}
        for tie in dict.fromkeys(map(self._tied_to, range(len(self.arms)))):
            dispersions, logs = dispersion_cells([self._counts[arm][look] for arm in tie])
            latest = {}
            for arm, of_arm in zip(tie, dispersions, strict=True):
                by_look = [counts.updated(of_arm) for counts in self._counts[arm][: look + 1]]
                logs = logs + _where_stopped([log_evidence for _, log_evidence in by_look], courses.looks[:, arm])
                latest[arm] = by_look[-1][0]
            given[tie] = latest, softmax(logs, 1)

        met = []
        scales = TruthScales(self.comparisons[0].analysis)
        for arm, (trial, looks) in enumerate(zip(self.comparisons, self.looks, strict=True), 1):
            parts = []
            for tie in dict.fromkeys(map(self._tied_to, (arm, 0))):
                latest, weights = given[tie]
                parts.append(GivenDispersion([latest[each] for each in (arm, 0) if each in tie], weights))
            rates = [rate for part in parts for rate in part.rates]
            joint_mean = parts[0].mean if len(parts) == 1 else None
            posteriors = CellPosteriors(rates, POSITIVE, scales.common, scales.effect, joint_mean)
            met.append(_both_lists(trial, looks[look], posteriors))
        return met


class _SurvivalTimes(_Simulation):
    """An arm that has stopped enrols nobody after that day. Its patients are still followed, and their events count."""

    def __init__(self, design: "PatientDesign", truth: ProtocolTruth) -> None:
        super().__init__(design, truth)
        plans = [group_plans(trial)[position] for trial, position in map(self._in_comparison, range(len(self.arms)))]
        hazards = [np.full((TRIALS, 1), value) for value in self.values]
        self._whole = whole_trials(self.random, plans, hazards, np.zeros(0))
        self._days = np.full((len(self.looks[0]), TRIALS), np.inf)
        """Of each analysis, in the trials that are being followed."""
        self._entered = np.zeros((*self._days.shape, len(self.arms)))

    def _followed(self, obeys_futility: bool) -> Courses:
        courses = super()._followed(obeys_futility)
        if obeys_futility:
            self._obeying = self._entered.copy()
        return courses

    def amounts_at(self, looks: Array, arm: int) -> Array:
        return self._obeying[looks, np.arange(TRIALS), arm]

    def _met(self, look: int, courses: Courses) -> list[list[Array]]:
        last_days = np.where(courses.looks < look, np.take_along_axis(self._days.T, courses.looks, 1), np.inf)
        whole = self._whole
        is_enrolled = whole.entry <= last_days[:, whole.group]
        entry = np.where(is_enrolled, whole.entry, np.inf)
        seen = replace(
            whole,
            entry=entry,
            times=whole.times * is_enrolled,
            events=whole.events & is_enrolled,
            has_entered=is_enrolled,
        )
        takes_place = np.ones(TRIALS, bool)
        if ALL_EVENTS in (sizes := self.looks[0][look].sizes[0]):
            rank = round(float(sizes[ALL_EVENTS]))
            takes_place = (seen.events.sum(1) >= rank) | (look == len(self._days) - 1)
            seen = seen.at_event(rank)
            self._days[look] = np.where(seen.events, seen.entry + seen.times, -np.inf).max(1)
        self._entered[look] = np.transpose(
            [seen.has_entered[:, whole.group == arm].sum(1) for arm in range(len(self.arms))]
        )
        met = []
        for arm, (trial, looks) in enumerate(zip(self.comparisons, self.looks, strict=True), 1):
            pair = replace(seen, group=np.select([whole.group == arm, whole.group == 0], [0, 1], -1))
            met.append(
                [takes_place & each for each in _both_lists(trial, looks[look], DirectAnalysis(trial).posteriors(pair))]
            )
        return met


class PatientDesign(DirectJointDesign):
    def __init__(self, trial: DirectProtocol, reported_trials: float | None) -> None:
        super().__init__(trial)
        self.reported_trials = reported_trials

    @property
    def is_sampled(self) -> bool:
        return True

    def under(self, truth: ProtocolTruth) -> Repeats:
        by_arm = [arm.arm.sampling.settings for arm in self.trial.arms.values()]
        settings = {symbol for of_arm in by_arm for symbol in of_arm}
        if TRUE_SD.symbol in settings:
            if not all(TRUE_SD.symbol in of_arm for of_arm in by_arm):
                raise Unchecked("the audit has no second simulation of a known sd beside an unknown one")
            return _UnknownSd(self, truth)
        if sum(arm.planned[N] for arm in self.trial.arms.values()) > _MOST_PATIENTS:
            raise Unchecked(f"the audit's second simulation of several arms has at most {_MOST_PATIENTS:,} patients")
        return (_UncertainDispersion if DISPERSION.symbol in settings else _SurvivalTimes)(self, truth)
