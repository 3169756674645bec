"""Whole trials, one to a row, taken through the analyses: every likely one with its probability, or a sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from borrowspec.audit.direct.design.outcomes import CountAxis, TrueValues
from borrowspec.audit.direct.design.simulation.characteristics import SimulatedCharacteristics
from borrowspec.audit.direct.design.simulation.course import SEED
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.protocols.design.repeats import Repeats
from borrowspec.audit.direct.protocols.design.truths import ProtocolTruth
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart

OPEN, SUCCESS, FUTILITY, NEITHER = range(4)
_NEGLIGIBLE = 1e-14


def row_keys(rows: Array) -> Array:
    """A number for each row of whole numbers. Two rows that differ share it about once in 1e19 pairs."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * np.uint64(2) + np.uint64(
        1
    )
    return rows.astype(np.int64).view(np.uint64) @ factors


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The first position of each distinct row, and for every row which of those it is."""
    _, firsts, inverse = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return firsts, inverse


@dataclass(frozen=True)
class Courses:
    """Arrays have a row for each trial. Their columns are the arms or groups, with any control first."""

    masses: Array
    outcomes: Array
    looks: Array
    """The last analysis up to which each arm or group took patients."""
    endings: Array
    """With a column for each substudy: OPEN, or how it has ended."""
    is_in_doubt: Array
    """Whether some criterion was too near its threshold to call."""

    def __getitem__(self, rows: Array) -> "Courses":
        return Courses(*(part[rows] for part in vars(self).values()))


Verdicts = tuple[Array, Array, Array]
"""As (trials, substudies): whether the list for success is met, whether that for futility is, and whether in doubt."""
Judge = Callable[[int, Courses], Verdicts]
"""Of the trials that arrive at an analysis, which is given by its position."""
Step = Callable[[Courses, int, int, Array], Courses]
"""Adds the data up to an analysis to one arm or group, in the trials that are marked."""


def count_increments(trial: DirectProtocol, name: str, value: float) -> list[tuple[Array, Array]]:
    """For each analysis, the likely counts among an arm's new data, and their probabilities."""
    group = trial.arms[name].groups[0]
    sizes = [0.0, *(float(sizes[group.size]) for sizes in trial.planned_sizes[name])]
    axes = [CountAxis(group.likelihood, max(gain, 0)) for gain in np.diff(sizes)]
    return [(likely.values, likely.masses) for likely in (axis.under(TrueValues.known(value)) for axis in axes)]


def every_count(trial: DirectProtocol, truth: ProtocolTruth) -> Step:
    increments = [count_increments(trial, name, value) for name, value in truth.values.items()]

    def step(courses: Courses, look: int, column: int, grows: Array) -> Courses:
        counts, chances = increments[column][look]
        masses = courses.masses[:, None] * np.where(grows[:, None], chances, np.arange(len(counts)) == 0)
        rows, added = np.nonzero(masses > _NEGLIGIBLE)
        trial.first.effort.spend(5 * masses.size)
        grown = replace(courses[rows], masses=masses[rows, added])
        grown.outcomes[:, column] += grows[rows] * counts[added]
        if not look:
            return grown
        firsts, inverse = distinct_rows(
            np.column_stack([grown.outcomes, grown.looks, grown.endings, grown.is_in_doubt])
        )
        return replace(grown[firsts], masses=np.bincount(inverse, grown.masses))

    return step


def drawn_outcomes(trial: DirectProtocol, truth: ProtocolTruth, count: int) -> Step:
    """Counts or normal estimates. Each arm's whole path is drawn once, whenever it stops."""
    random, paths = np.random.default_rng(SEED), []
    for name, value in truth.values.items():
        group = trial.arms[name].groups[0]
        if group.likelihood.is_normal:
            information = np.array([sizes[group.size] ** -2.0 for sizes in trial.planned_sizes[name]])[:, None]
            gains = np.maximum(np.diff(information, axis=0, prepend=0), 0)
            scores = np.cumsum(np.sqrt(gains) * random.standard_normal((len(gains), count)), 0)
            paths.append(np.where(information > 0, value + scores / information, 0))
        else:
            increments = count_increments(trial, name, value)
            paths.append(np.cumsum([random.choice(counts, count, p=p / p.sum()) for counts, p in increments], 0))

    def step(courses: Courses, look: int, column: int, grows: Array) -> Courses:
        courses.outcomes[grows, column] = paths[column][look, grows]
        return courses

    return step


def _growing(courses: Courses, column: int) -> Array:
    """A control takes patients while any comparison is open."""
    substudy = column - (courses.looks.shape[1] - courses.endings.shape[1])
    return (courses.endings == OPEN).any(1) if substudy < 0 else courses.endings[:, substudy] == OPEN


def run_trials(trial: DirectProtocol, count: int, step: Step, judge: Judge, obeys_futility: bool) -> Courses:
    """From so many rows before any data, to the end."""
    shape, last = (count, len(trial.arms)), len(trial.analysis.looks)
    endings = np.full((count, len(trial.substudies)), OPEN, np.int8)
    courses = Courses(
        np.full(count, 1 / count), np.zeros(shape), np.zeros(shape, np.int16), endings, np.zeros(count, bool)
    )
    for look in range(last + 1):
        for column in range(len(trial.arms)):
            grows = _growing(courses, column)
            courses.looks[grows, column] = look
            courses = step(courses, look, column, grows)
        success, futility, doubt = judge(look, courses)
        futility = futility & (obeys_futility or look == last)
        is_open = courses.endings == OPEN
        ending = np.select([success, futility], [SUCCESS, FUTILITY], NEITHER if look == last else OPEN)
        courses.endings[is_open] = ending[is_open]
        courses.is_in_doubt[:] |= (doubt & is_open).any(1)
    return courses


class RepeatedCourses(Repeats):
    """`chance_allowed` compares with the reported numbers if the trials are a sample, and is None if they are all."""

    def __init__(
        self, trial: DirectProtocol, run: Callable[[bool], Courses], chance_allowed: SimulatedCharacteristics | None
    ) -> None:
        """`run` gives the trials, which obey futility or ignore it."""
        self._trial, self._chance_allowed, self._run = trial, chance_allowed, cache(run)
        self._can_stop = any(look.futility for look in trial.analysis.looks)

    def courses(self, obeys_futility: bool = True) -> Courses:
        return self._run(obeys_futility or not self._can_stop)

    def mean(self, by_trial: Callable[[Courses], Array], obeys_futility: bool = True) -> RecomputedNumber:
        courses = self.courses(obeys_futility)
        values = np.asarray(by_trial(courses), float)
        if self._chance_allowed:
            return self._chance_allowed.mean(lambda: values)
        unit = max(float(np.sqrt(courses.masses @ values**2)), 1.0)
        play = np.ptp(values) * courses.masses[courses.is_in_doubt].sum()
        return RecomputedNumber(float(courses.masses @ values), unit, unit * abs(1 - courses.masses.sum()), float(play))

    def chance(self, among: Array, counts: range, obeys_futility: bool = True) -> RecomputedNumber:
        return self.mean(lambda courses: np.isin((courses.endings == SUCCESS)[:, among].sum(1), counts), obeys_futility)

    def amounts_at(self, looks: Array, arm: int) -> Array:
        """The size of the arm or group in this column, at the analysis that each trial has in `looks`."""
        name = list(self._trial.arms)[arm]
        return np.take([self._trial.amount(name, at) for at in self._trial.planned_sizes[name]], looks)

    def expected_size(self) -> RecomputedNumber:
        return self.mean(lambda courses: sum(self.amounts_at(looks, arm) for arm, looks in enumerate(courses.looks.T)))

    def substudy(self, name: str) -> RecomputedPart:
        index, column = list(self._trial.substudies).index(name), list(self._trial.arms).index(name)
        analyses = range(len(self._trial.analysis.looks) + 1)

        def size(looks: Array) -> Array:
            return self.amounts_at(looks, column) + (self.amounts_at(looks, 0) if self._trial.has_control else 0)

        def expected_size(courses: Courses) -> Array:
            """Planned by `se`, it is a share of the substudy's own information."""
            by_information = self._trial.first.analysis.arms[0].sampling.plans_information
            return size(courses.looks[:, column]) / (size(np.array(analyses[-1])) if by_information else 1)

        def ends(ending: int, looks: Sequence[int] = analyses, obeys_futility: bool = True) -> object:
            def by_trial(courses: Courses) -> Array:
                return (courses.endings[:, index] == ending) & np.isin(courses.looks[:, column], looks)

            return partial(self.mean, by_trial, obeys_futility)

        looks = []
        for look in analyses:
            reasons = {"success": SUCCESS, "futility": FUTILITY}.items()
            looks.append({reason: ends(ending, [look]) for reason, ending in reasons})
            looks[-1] |= {f"{reason}_so_far": ends(ending, analyses[: look + 1]) for reason, ending in reasons}
        return {
            "success": ends(SUCCESS),
            "go": ends(SUCCESS),
            "stop": ends(FUTILITY),
            "consider": ends(NEITHER),
            "success_ignoring_futility": ends(SUCCESS, obeys_futility=False),
            "expected_size": partial(self.mean, expected_size),
            "looks": looks,
        }


def chance_allowed(trial: DirectProtocol, reported_trials: float | None) -> SimulatedCharacteristics:
    """Compares the audit's sample with numbers that rest on so many trials, or on none if they are exact."""
    comparison = SimulatedCharacteristics(trial.first)
    comparison.reported_trials = reported_trials or np.inf
    return comparison
