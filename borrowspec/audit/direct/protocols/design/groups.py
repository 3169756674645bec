"""The design of groups that borrow from one another, and that of the same groups each analysed alone."""

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.design.characteristics import DirectMetrics
from borrowspec.audit.direct.design.outcomes import TrueValues, planned_axis
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.solvers import sign_changes
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.looks import DirectLook, final_analysis, planned_looks, planned_sizes
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.design.courses import (
    Courses,
    RepeatedCourses,
    Verdicts,
    chance_allowed,
    drawn_outcomes,
    every_count,
    run_trials,
)
from borrowspec.audit.direct.protocols.design.repeats import DirectJointDesign, Repeats, count_distribution
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth
from borrowspec.audit.direct.protocols.groups.outcomes import GroupOutcomes, GroupScores, JointOutcomes
from borrowspec.audit.direct.protocols.groups.terms import Score
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredMean, Event, LookRule

_MOST_SUMMED = 1.5e6
"""Joint outcomes, with each size at which a group may stop."""
_TRIALS, _FEWEST_TRIALS, _GROUPS_IN_ALL = 10_000, 1000, 80_000
_NEAR_TIE = 1e-6
_ESTIMATE_STEP = 0.025
"""A simulated estimate is rounded to this share of its standard error."""
_WORKING_SCALE = np.sinh(np.linspace(-6.5, 6.5, 1301))
_KEPT_TABLES = 12
_COMPARISONS = {True: operator.le, False: operator.lt}

Tables = dict[Hashable, "_KeptOutcomes"]
"""Kept from one value of a constant to the next, since a threshold changes no posterior."""


def _scores(trial: DirectTrial, wanted: Sequence[tuple[Event, bool]]) -> GroupScores:
    """For each event, its indicator; or, if it is marked, the quantity that it is about."""
    keys: list[Hashable] = []
    functions: list[Score] = []
    cuts = []
    for event, is_mean in wanted:
        derived = trial.analysis.derived.get(event.quantity)
        quantity: Score = trial.derived(event.quantity) if derived else np.asarray
        ends = [None if end is None or is_mean else trial.value(end) for end in (event.lower, event.upper)]
        keys.append((derived and derived.formula.xreplace(trial.constants), *ends, event.closed))
        functions.append(quantity if is_mean else partial(_is_inside, quantity, ends, event.closed))
        cuts += [_inverse(trial, quantity, end) if derived else end for end in ends if end is not None]
    return GroupScores(tuple(keys), functions, np.array(cuts, float))


def _is_inside(quantity: Score, ends: Sequence[float | None], closed: tuple[bool, bool], x: Array) -> Array:
    values, (lower, upper) = quantity(x), ends
    is_above = lower is None or _COMPARISONS[closed[0]](lower, values)
    return 1.0 * (is_above & (upper is None or _COMPARISONS[closed[1]](values, upper)))


def _inverse(trial: DirectTrial, function: Score, value: float) -> float:
    """Where a monotone function of the parameter passes a value. If it never does, any place serves."""
    x = trial.arms[0].scale.at(_WORKING_SCALE).x
    x = x[np.isfinite(function(x))]
    before = np.argmax(np.diff(function(x) > value))
    return float(sign_changes(lambda points: function(points) - value, x[before], x[before + 1], 60))


class _KeptOutcomes:
    """`JointOutcomes`, which remembers its answers for the latest sets of trials."""

    def __init__(self, joint: JointOutcomes) -> None:
        self.joint = joint
        self._answers: dict[int, Array] = {}

    def means(self, rows: Array) -> Array:
        key = hash(rows.tobytes())
        if key not in self._answers:
            if sum(answer.size for answer in self._answers.values()) > 5e6:
                self._answers.clear()
            self._answers[key] = self.joint.means(rows)
        return self._answers[key]


class GroupsDesign(DirectJointDesign):
    """`lean` decides near ties: with 1 they meet their criteria, and with -1 they do not."""

    def __init__(
        self, trial: DirectProtocol, reported_trials: float | None, lean: int = 0, kept: Tables | None = None
    ) -> None:
        super().__init__(trial)
        self._reported_trials, self._lean, self._kept = reported_trials, lean, {} if kept is None else kept
        self._groups = list(trial.substudies.values())
        self._looks: list[list[DirectLook]] = [
            [*planned_looks(own), final_analysis(own, planned_sizes(own))] for own in self._groups
        ]
        self._is_normal = trial.first.arms[0].groups[0].likelihood.is_normal

    @cached_property
    def _outcomes(self) -> list[GroupOutcomes]:
        """For each group and analysis, all those that any truth of the design makes likely."""
        values = np.array([list(truth.values.values()) for truth in self.truths])
        found = []
        for (name, arm), own in zip(self.trial.arms.items(), values.T, strict=True):
            # Groups then have the same outcomes, if they have the same sizes and truths of like size.
            ends = np.array(
                [values.min(), values.max()] if np.ptp(values) < 3 * np.ptp(own) else [own.min(), own.max()]
            )
            group, lattices = arm.groups[0], []
            sizes = tuple(float(at[group.size]) for at in self.trial.planned_sizes[name])
            for size in sizes:
                axis = planned_axis(group.likelihood, size, arm.effort)
                step = _ESTIMATE_STEP * size if self._is_normal and np.isfinite(size) else 1
                likely = np.concatenate([axis.under(TrueValues.known(end)).values for end in ends]) / step
                lattices.append(tuple((step * np.arange(np.floor(likely.min()), np.ceil(likely.max()) + 1)).tolist()))
            found.append(GroupOutcomes(sizes, tuple(lattices)))
        return found

    @cached_property
    def is_sampled(self) -> bool:
        if self._reported_trials or self._is_normal:
            return True
        return bool(np.prod([float(sum(map(len, own.outcomes))) for own in self._outcomes]) > _MOST_SUMMED)

    def means(self, look: int, scores: Sequence[GroupScores], courses: Courses, rows: Array) -> Array:
        """Of each group's scores in some trials at an analysis, as (trials, groups, scores)."""
        arms = list(self.trial.arms.values())
        outcomes = [GroupOutcomes(own.sizes[: look + 1], own.outcomes[: look + 1]) for own in self._outcomes]
        priors = (frozenset(arm.constants_in_use.items()) for arm in arms)
        key = self.trial.first.effort.fine, self.is_sampled, *priors, *outcomes, *(own.key for own in scores)
        if key not in self._kept:
            if len(self._kept) >= _KEPT_TABLES:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = _KeptOutcomes(JointOutcomes(arms, outcomes, scores, self.is_sampled))
        places = np.zeros((len(rows), len(arms)), int)
        for group, own in enumerate(outcomes):
            before = 0
            for size, lattice in enumerate(own.outcomes):
                is_there = np.minimum(courses.looks[rows, group], look) == size
                nearest = np.interp(courses.outcomes[rows[is_there], group], lattice, np.arange(len(lattice)))
                places[is_there, group] = before + np.round(nearest)
                before += len(lattice)
        return self._kept[key].means(places)

    def _verdicts(self, look: int, courses: Courses) -> Verdicts:
        success, futility, doubt = np.zeros((3, *courses.endings.shape), bool)
        rules: list[Sequence[LookRule]] = [own[look].success + own[look].futility for own in self._looks]
        rows = np.flatnonzero((courses.looks == look).any(1))
        if not (rules[0] and len(rows)):
            return success, futility, doubt
        scores = []
        for trial, listed in zip(self._groups, rules, strict=True):
            wanted = [
                (rule.event, isinstance(rule, DeclaredMean))
                for rule in listed
                if not isinstance(rule, DeclaredForecast)
            ]
            if len(wanted) < len(listed):
                raise Unchecked("the audit's design of groups takes no criterion on the predictive success")
            scores.append(_scores(trial, wanted))
        means = self.means(look, scores, courses, rows)
        if not np.isfinite(means).all():
            raise Unchecked("the audit's grid has no posterior after some outcomes of the groups")
        for group, (trial, listed) in enumerate(zip(self._groups, rules, strict=True)):
            thresholds = np.array([trial.value(rule.threshold) for rule in listed])
            excesses = (means[:, group] - thresholds) * [1 if ">" in rule.comparison else -1 for rule in listed]
            ties = np.array([trial.tie(rule, _NEAR_TIE) for rule in listed])
            count = len(self._looks[group][look].success)
            met = excesses + self._lean * ties * np.where(np.arange(len(listed)) < count, 1, -1) > 0
            success[rows, group] = met[:, :count].all(1) & bool(count)
            futility[rows, group] = met[:, count:].all(1) & (count < len(listed))
            doubt[rows, group] = (np.abs(excesses) < ties).any(1) & (not self._lean)
        return success, futility, doubt

    def under(self, truth: ProtocolTruth) -> Repeats:
        trial = self.trial
        count = int(np.clip(_GROUPS_IN_ALL // len(self._groups), _FEWEST_TRIALS, _TRIALS)) if self.is_sampled else 1

        def run(obeys_futility: bool) -> Courses:
            step = drawn_outcomes(trial, truth, count) if self.is_sampled else every_count(trial, truth)
            return run_trials(trial, count, step, self._verdicts, obeys_futility)

        return _GroupRepeats(self, truth, run, self._reported_trials)


class _GroupRepeats(RepeatedCourses):
    """With the metrics of estimation, where no group can stop early."""

    def __init__(
        self, design: GroupsDesign, truth: ProtocolTruth, run: Callable[[bool], Courses], reported_trials: float | None
    ) -> None:
        super().__init__(
            design.trial, run, chance_allowed(design.trial, reported_trials) if design.is_sampled else None
        )
        self._design, self._truth = design, truth

    def _at_end(self, scores: Sequence[GroupScores]) -> Array:
        courses = self.courses()
        return self._design.means(0, scores, courses, np.arange(len(courses.masses)))

    @cached_property
    def _estimates(self) -> Array:
        return self._at_end([GroupScores("mean", [np.asarray], np.zeros(0))] * len(self._truth.values))[..., 0]

    @cached_property
    def _tails(self) -> Array:
        """The posterior probabilities of a value up to the truth, and of one below it."""
        values = self._truth.values.values()
        functions = {value: [partial(operator.ge, value), partial(operator.gt, value)] for value in values}
        return self._at_end([GroupScores(("tails", value), functions[value], np.array([value])) for value in values])

    def substudy(self, name: str) -> RecomputedPart:
        found = super().substudy(name)
        if self._design.trial.analysis.looks:
            return found
        index, value = list(self._truth.values).index(name), self._truth.values[name]
        tail = (1 - self._design.trial.first.level) / 2
        return found | {
            "bias": partial(self.mean, lambda _: self._estimates[:, index] - value),
            "mse": partial(self.mean, lambda _: (self._estimates[:, index] - value) ** 2),
            "coverage": partial(
                self.mean, lambda _: (self._tails[:, index, 0] >= tail) & (self._tails[:, index, 1] <= 1 - tail)
            ),
        }


class _IndependentRepeats(Repeats):
    def __init__(self, design: "GroupsAlone", truth: ProtocolTruth) -> None:
        self._trial = design.trial
        self._points = {name: metrics.point(truth.own[name]) for name, metrics in design.metrics.items()}

    def _of_groups(self, metric: str) -> list[RecomputedNumber]:
        return [point[metric]() if callable(point[metric]) else point[metric] for point in self._points.values()]

    def chance(self, among: Array, counts: range, obeys_futility: bool = True) -> RecomputedNumber:
        own = self._of_groups("success" if obeys_futility else "success_ignoring_futility")
        distribution = count_distribution(among * [chance.value for chance in own])
        return RecomputedNumber(float(distribution[counts].sum()), 1, sum(chance.error for chance in own))

    def expected_size(self) -> RecomputedNumber:
        trial, sizes = self._trial, [size.value for size in self._of_groups("expected_size")]
        if trial.first.analysis.arms[0].sampling.plans_information:
            # Each is then a share of the group's own information.
            sizes = np.multiply(sizes, [trial.amount(name, arm.planned) for name, arm in trial.arms.items()]).tolist()
        return relative(sum(sizes))

    def substudy(self, name: str) -> RecomputedPart:
        return self._points[name]


class GroupsAlone(DirectJointDesign):
    """Each group is an ordinary design of one parameter."""

    def __init__(self, trial: DirectProtocol, lean: int = 0) -> None:
        super().__init__(trial)
        alike: dict[Hashable, DirectSequence] = {}
        self.sequences: dict[str, DirectSequence] = {}
        for name, own in trial.substudies.items():
            key = frozenset(own.constants.items()), *(frozenset(at.items()) for at in trial.planned_sizes[name])
            self.sequences[name] = alike.setdefault(key, DirectSequence(own, lean))
        metrics = cache(DirectMetrics)
        self.metrics = {name: metrics(sequence) for name, sequence in self.sequences.items()}

    def under(self, truth: ProtocolTruth) -> Repeats:
        return _IndependentRepeats(self, truth)
