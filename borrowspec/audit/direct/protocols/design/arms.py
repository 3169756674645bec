"""The design of several arms. Given the control's outcomes, each comparison goes its own way."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.design.characteristics import DirectMetrics
from borrowspec.audit.direct.design.outcomes import CountAxis, LikelyEstimates, TrueValues, lattice_error
from borrowspec.audit.direct.design.searches import common
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.analyses import EDGE_REACH, DirectStage
from borrowspec.audit.direct.model.looks import final_analysis, planned_sizes
from borrowspec.audit.direct.protocols.design.courses import (
    Courses,
    RepeatedCourses,
    Verdicts,
    chance_allowed,
    count_increments,
    drawn_outcomes,
    run_trials,
)
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign, Repeats, count_distribution
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth
from borrowspec.audit.direct.protocols.groups.models import prior_key
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.spec.planned_rules import LookRule

TRIALS = 200_000
_MOST_PATHS = 30_000
"""Of the control's counts through the looks."""
_NEGLIGIBLE_PATH = 1e-13
_HALVINGS = 7
_SPLINE_DEGREE, _SPLINE_POINTS = 7, 8001
_CONTROL_STEP = 0.1
"""Where a verdict may change several times, a control's estimate is rounded to this share of its standard error."""


def _meeting(design: DirectDesign, rules: Sequence[LookRule], controls: Array, outcomes: Array, probes: Array) -> Array:
    """Whether the outcomes meet a list, with a row for each of the control's."""
    met = np.zeros((len(controls), len(outcomes)), bool)
    for row, control in zip(met, controls.tolist() if rules else (), strict=False):
        design.trial.effort.spend()
        for low, high in common(design.along_treatment.stretches(rule, (control,), probes) for rule in rules):
            row |= (low <= outcomes) & (outcomes <= high)
    return met


def _pairs_meeting(stage: DirectStage, rules: Sequence[LookRule], outcomes: Array, controls: Array) -> Array:
    """Whether each pair of outcomes meets a list."""
    design = stage.design
    treatment, control = design.axes
    if not (rules and len(outcomes)):
        return np.zeros(len(outcomes), bool)
    if isinstance(treatment, CountAxis) and isinstance(control, CountAxis):
        (rows, row_of), (columns, column_of) = (np.unique(each, return_inverse=True) for each in (controls, outcomes))
        return _meeting(design, rules, rows, columns, columns)[row_of, column_of]
    met = np.ones(len(outcomes), bool)
    for rule in rules:
        direction = design.along_treatment.direction(rule)
        if direction and not isinstance(control, CountAxis):
            span = EDGE_REACH * treatment.unit
            edges = stage.edge_curve(rule, span * round(np.median(outcomes - controls) / span))(controls)
            met &= direction * (outcomes - edges) > 0
            continue
        step = _CONTROL_STEP * control.unit
        rounded = step * np.round(controls / step)
        probes = treatment.under(TrueValues.known(float(np.mean(outcomes)))).values
        for value in np.unique(rounded):
            chosen = rounded == value
            met[chosen] &= _meeting(design, [rule], np.array([value]), outcomes[chosen], probes)[0]
    return met


@dataclass(frozen=True)
class _GivenControl:
    """The control's paths through the analyses, and what each comparison does on each."""

    masses: Array
    success: Array
    """As (comparisons, paths)."""
    arriving: Array
    """The probability of being open at an analysis, as (comparisons, analyses, paths)."""
    error: float = 0.0


class _SummedRepeats(Repeats):
    def __init__(self, design: "ArmsDesign", truth: ProtocolTruth, given: Callable[[bool], _GivenControl]) -> None:
        self._design, self._truth, self._given = design, truth, cache(given)

    def chance(self, among: Array, counts: range, obeys_futility: bool = True) -> RecomputedNumber:
        given = self._given(obeys_futility or not self._design.can_stop_for_futility)
        distribution = count_distribution(given.success * among[:, None]) @ given.masses
        return RecomputedNumber(float(distribution[counts].sum()), 1, given.error + abs(1 - given.masses.sum()))

    def expected_size(self) -> RecomputedNumber:
        trial, given = self._design.trial, self._given(True)
        amounts = [[trial.amount(name, at) for at in trial.planned_sizes[name]] for name in trial.arms]
        arriving = np.concatenate([[1 - (1 - given.arriving).prod(0)], given.arriving]) @ given.masses
        return relative((np.diff(amounts, prepend=0) * arriving).sum())

    def substudy(self, name: str) -> RecomputedPart:
        return self._design.own_point(name, self._truth)


class _SampledRepeats(RepeatedCourses):
    """Only the whole trial is simulated. A comparison by itself is an ordinary design of two arms."""

    def __init__(self, design: "ArmsDesign", truth: ProtocolTruth) -> None:
        trial = design.trial

        def run(obeys_futility: bool) -> Courses:
            return run_trials(trial, TRIALS, drawn_outcomes(trial, truth, TRIALS), design.verdicts, obeys_futility)

        super().__init__(trial, run, chance_allowed(trial, design.reported_trials))
        self._design, self._truth = design, truth

    def substudy(self, name: str) -> RecomputedPart:
        return self._design.own_point(name, self._truth)


class ArmsDesign(DirectJointDesign):
    """Of counts or normal estimates without nuisance parameters. `lean` decides near ties."""

    def __init__(self, trial: DirectProtocol, reported_trials: float | None, lean: int = 0) -> None:
        super().__init__(trial)
        self.reported_trials = reported_trials
        alike: dict[Hashable, DirectSequence] = {}
        self.sequences: dict[str, DirectSequence] = {}
        """Comparisons whose arms have the same prior and sizes share one."""
        for name, own in trial.substudies.items():
            arm = trial.arms[name]
            sizes = tuple(frozenset(at.items()) for at in trial.planned_sizes[name])
            key = prior_key(arm, arm.constants), *arm.graph.hyperpriors.items(), *arm.settings.items(), sizes
            if arm.graph.moments or arm.graph.maximised:
                key = (name,)
            if key not in alike:
                alike[key] = DirectSequence(own, lean)
            self.sequences[name] = alike[key]
        self._metrics = cache(DirectMetrics)

    def own_point(self, name: str, truth: ProtocolTruth) -> RecomputedPart:
        return self._metrics(self.sequences[name]).point(truth.own[name])

    @cached_property
    def _stages(self) -> dict[str, list[DirectStage]]:
        stages = {}
        for name, sequence in self.sequences.items():
            if sequence.looks:
                stages[name] = [*sequence.looks.interim, sequence.looks.final]
            else:
                stages[name] = [
                    DirectStage(final_analysis(sequence.trial, planned_sizes(sequence.trial)), sequence.final)
                ]
        return stages

    def verdicts(self, look: int, courses: Courses) -> Verdicts:
        success, futility, doubt = np.zeros((3, *courses.endings.shape), bool)
        self.trial.first.effort.spend(10 * success.size)
        for index, stages in enumerate(self._stages.values()):
            stage, arrives = stages[look], courses.looks[:, index + 1] == look
            outcomes = courses.outcomes[arrives, index + 1], courses.outcomes[arrives, 0]
            success[arrives, index] = _pairs_meeting(stage, stage.look.success, *outcomes)
            futility[arrives, index] = _pairs_meeting(stage, stage.look.futility, *outcomes)
        return success, futility, doubt

    # Counts

    def _control_paths(self, truth: ProtocolTruth) -> tuple[Array, Array] | None:
        """The totals as (analyses, paths), and each path's probability. None if they are too many."""
        totals, masses = np.zeros((1, 1)), np.ones(1)
        for counts, chances in count_increments(self.trial, CONTROL, truth.values[CONTROL]):
            paths, added = np.nonzero(np.outer(masses, chances) > _NEGLIGIBLE_PATH)
            if len(paths) > _MOST_PATHS:
                return None
            totals = np.vstack([totals[:, paths], totals[-1, paths] + counts[added]])
            masses = masses[paths] * chances[added]
        return totals[1:], masses

    def _along_paths(self, name: str, value: float, totals: Array, obeys_futility: bool) -> tuple[Array, Array]:
        """One comparison's chance of success on each path of the control, and that of arriving at each analysis."""
        running, outcomes = np.ones((totals.shape[1], 1)), np.zeros(1)
        success, arriving = np.zeros(totals.shape[1]), []
        stages = zip(self._stages[name], totals, count_increments(self.trial, name, value), strict=True)
        for stage, controls, (counts, chances) in stages:
            arriving.append(running.sum(1))
            later, places = np.unique(np.add.outer(outcomes, counts), return_inverse=True)
            onward = np.zeros((len(outcomes), len(later)))
            np.put_along_axis(onward, places.reshape(len(outcomes), -1), chances, 1)
            running, outcomes = running @ onward, later
            self.trial.first.effort.spend(running.size)
            rows, row_of = np.unique(controls, return_inverse=True)
            succeeds = _meeting(stage.design, stage.look.success, rows, outcomes, outcomes)[row_of]
            success += (running * succeeds).sum(1)
            running *= ~succeeds
            if obeys_futility and len(arriving) < len(totals):
                running *= ~_meeting(stage.design, stage.look.futility, rows, outcomes, outcomes)[row_of]
        return success, np.array(arriving)

    def _of_counts(self, truth: ProtocolTruth, totals: Array, masses: Array, obeys_futility: bool) -> _GivenControl:
        found = [self._along_paths(name, truth.values[name], totals, obeys_futility) for name in self.sequences]
        success, arriving = map(np.array, zip(*found, strict=True))
        return _GivenControl(masses, success, arriving)

    # Estimates at one analysis

    def _chances_given(self, name: str, value: float, controls: Array) -> Array:
        """A row for each of the control's estimates: the chance of success, and then that of each criterion."""
        design, rules = self.sequences[name].final, self.trial.analysis.success
        likely = design.axes[0].under(TrueValues.known(value))
        rows = []
        for control in controls.tolist():
            design.trial.effort.spend()
            each = [design.along_treatment.stretches(rule, (control,), likely.values) for rule in rules]
            rows.append([likely.chance(stretches) for stretches in (common(each), *each)])
        return np.array(rows)

    def _of_estimates(self, truth: ProtocolTruth, _: bool) -> _GivenControl:
        axis = next(iter(self.sequences.values())).final.axes[1]
        for halvings in range(_HALVINGS):
            controls = axis.under(TrueValues.known(truth.values[CONTROL]), halvings)
            chances = np.array(
                [self._chances_given(name, truth.values[name], controls.values) for name in self.sequences]
            )
            success, alone, masses = chances[..., 0], chances[..., 1:], controls.masses
            if not isinstance(controls, LikelyEstimates):
                return _GivenControl(masses, success, np.ones((len(success), 1, 1)))
            has_corners = alone.shape[2] > 1 and np.allclose(success, alone.min(2), rtol=0, atol=1e-9)
            smooth = np.moveaxis(alone, 2, 0) if has_corners else [success]
            error = max(
                lattice_error(row * masses, controls.values) for part in smooth for row in count_distribution(part)
            )
            if error < self.trial.first.effort(1e-6, 1e-7):
                break
        if has_corners and isinstance(controls, LikelyEstimates):
            # Where one criterion takes over from another there is a corner, so each is interpolated by itself.
            finer = np.linspace(controls.values[0], controls.values[-1], _SPLINE_POINTS)
            success = make_interp_spline(controls.values, alone, _SPLINE_DEGREE, axis=1)(finer).min(2)
            masses = controls.masses_at(finer)
        return _GivenControl(masses, success, np.ones((len(success), 1, len(masses))), error)

    @property
    def is_sampled(self) -> bool:
        if self.trial.arms[CONTROL].groups[0].likelihood.is_normal:
            return bool(self.trial.analysis.looks)
        return any(self._control_paths(truth) is None for truth in self.truths)

    def under(self, truth: ProtocolTruth) -> Repeats:
        is_normal = self.trial.arms[CONTROL].groups[0].likelihood.is_normal
        if self.reported_trials or (is_normal and self.trial.analysis.looks):
            return _SampledRepeats(self, truth)
        if is_normal:
            return _SummedRepeats(self, truth, partial(self._of_estimates, truth))
        paths = self._control_paths(truth)
        return (
            _SummedRepeats(self, truth, partial(self._of_counts, truth, *paths))
            if paths
            else _SampledRepeats(self, truth)
        )
