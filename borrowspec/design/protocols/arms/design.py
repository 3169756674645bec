"""The design of several arms, as a sum or an integral over the outcomes of their control."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.protocols.arms.layout import Layout
from borrowspec.design.protocols.arms.outcomes import CONTROL, TREATMENT, Outcomes
from borrowspec.design.protocols.arms.paths import ControlPaths, likely_part
from borrowspec.design.protocols.repetitions import (
    JointDesign,
    Predictive,
    Question,
    SubstudyRepetitions,
    Tally,
    count_distribution,
)
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import SE
from borrowspec.inference.looks import amounts_of, plans_information
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.progress import steps

_COLUMNS_AT_ONCE = 512
_FEW_PATHS = 2000
_ACCURACY = 1e-7

Found = TypeVar("Found")


@dataclass(frozen=True)
class _GivenControl:
    """Arrays are (truths, the control's paths)."""

    masses: Array
    successes: Sequence[Array]
    """For each arm, its chance of success given the path."""
    going_on: Array
    """As (the control and then each arm, looks, truths): the probability of taking patients after the look."""


def _averaged(masses: Array, table: Array) -> Array:
    """`masses @ table`, without a copy of a large table in floats."""
    used = likely_part(masses)
    starts = range(0, table.shape[1], _COLUMNS_AT_ONCE)
    return np.hstack([masses[:, used] @ table[used, i : i + _COLUMNS_AT_ONCE].astype(float) for i in starts])


def _of_each_arm(outcomes: Outcomes, truths: ProtocolTruths, work: Callable[[str, Array], Found]) -> list[Found]:
    """From each arm's name and true values. It is worked out once for like arms that have the same."""
    known: dict[tuple[int, bytes], Found] = {}
    found = []
    for name, own in truths.substudies.items():
        key = (id(outcomes.rules(name)), own.groups[TREATMENT].tobytes())
        if key not in known:
            known[key] = work(name, own.groups[TREATMENT])
        found.append(known[key])
    return found


def _at_one_analysis(outcomes: Outcomes, truths: ProtocolTruths) -> _GivenControl:
    masses = outcomes.masses(next(iter(truths.substudies)), CONTROL, truths.first.groups[CONTROL])
    likely = likely_part(masses)

    def success(name: str, values: Array) -> Array:
        return _averaged(outcomes.masses(name, TREATMENT, values), outcomes.rules(name)[0].succeeds[:, likely])

    successes = _of_each_arm(outcomes, truths, success)
    return _GivenControl(masses[:, likely], successes, np.zeros((len(successes) + 1, 0, len(truths))))


def _along_paths(outcomes: Outcomes, truths: ProtocolTruths) -> _GivenControl:
    paths = ControlPaths(outcomes.walk(next(iter(truths.substudies)), CONTROL, truths.first.groups[CONTROL]))

    def follow(name: str, values: Array) -> tuple[Array, list[Array]]:
        return paths.follow(outcomes.walk(name, TREATMENT, values), outcomes.rules(name))

    arms = _of_each_arm(outcomes, truths, follow)
    going_on = []
    for look, masses in enumerate(paths.masses[:-1]):
        is_open = np.array([by_look[look] for _, by_look in arms])
        going_on.append((np.concatenate([[1 - np.prod(1 - is_open, 0)], is_open]) * masses).sum(-1))
    return _GivenControl(paths.masses[-1], [success for success, _ in arms], np.stack(going_on, 1))


def added_sizes(designs: Mapping[str, TrialDesign], analyses: Sequence[int]) -> Array:
    """As (the control and then each arm, analyses): how much each grows up to the first analysis, and to each later."""
    kinds = list(designs.values())
    arms = [(kinds[0], CONTROL), *((kind, TREATMENT) for kind in kinds)]
    if any(plans_information(kind.trial) for kind in kinds):
        # Sizes are then shares of the information that all the arms together are planned to have.
        errors = np.array([[kind.looks[index].sizes[arm][SE] for index in analyses] for kind, arm in arms], float)
        amounts = errors**-2 / (errors[:, -1] ** -2).sum()
    else:
        amounts = np.array([[amounts_of(kind.trial, kind.looks[i].sizes)[arm] for i in analyses] for kind, arm in arms])
    return np.asarray(np.diff(amounts, prepend=0))


class _RepeatedArms:
    """Under truths that share their outcomes."""

    def __init__(self, design: "ArmsDesign", truths: ProtocolTruths) -> None:
        self.design, self.truths = design, truths
        self._known: dict[Layout, _GivenControl] = {}

    @property
    def substudies(self) -> Mapping[str, SubstudyRepetitions]:
        return {name: RepeatedTrials(self.design.alone[name], own) for name, own in self.truths.substudies.items()}

    def _given_control(self, layout: Layout) -> _GivenControl:
        if layout not in self._known:
            follow = _at_one_analysis if len(layout.analyses) == 1 else _along_paths
            self._known[layout] = follow(layout.outcomes(self.truths), self.truths)
            if not np.all(np.abs(self._known[layout].masses.sum(1) - 1) < _ACCURACY):
                raise AccuracyError("the outcomes of the control do not hold all the probability under some truth")
        return self._known[layout]

    def successes(self, tally: Tally) -> Array:
        given = self._given_control(self.design.layouts[tally.obeys_futility])
        distribution = np.zeros((len(given.successes) + 1, len(self.truths)))
        # One truth at a time stays in the processor's cache.
        for rows in range(len(self.truths)) if given.masses.shape[1] > _FEW_PATHS else [slice(None)]:
            counted = zip(given.successes, tally.among[:, rows, None], strict=True)
            counts = count_distribution([chance[rows] * counts for chance, counts in counted], tally.most)
            distribution[: len(counts), rows] = np.einsum("k...p,...p->k...", counts, given.masses[rows])
        return np.asarray(np.clip(distribution, 0, 1))

    @property
    def expected_size(self) -> Array:
        layout = self.design.layouts[True]
        added = added_sizes(self.design.alone, layout.analyses)
        return np.asarray(
            added[:, 0].sum() + np.einsum("al,alt->t", added[:, 1:], self._given_control(layout).going_on)
        )


class ArmsDesign(JointDesign):
    """Given the control's outcomes the arms are independent, and each comparison has its ordinary boundaries."""

    def __init__(self, trial: ProtocolTrial, alone: Mapping[str, TrialDesign], only: Layout | None = None) -> None:
        """With a layout that is the `only` one, every answer is that of its own way with futility."""
        self.trial, self.alone = trial, alone
        obeying = only or Layout(alone, True)
        is_same = only or not obeying.first.has_futility_at_looks
        self.layouts = {True: obeying, False: obeying if is_same else Layout(alone, False)}
        """By whether futility is obeyed."""

    @cached_property
    def is_feasible(self) -> bool:
        return all(layout.is_feasible for layout in self.layouts.values())

    def bounding(self, other: JointDesign, upper: bool) -> "ArmsDesign":
        """For counts: the design with the most type I errors, or the fewest, between this and a near one."""
        # Arms that are alike at one value of a constant need not be so at another.
        alone = {name: copy(design) for name, design in self.alone.items()}
        binds = self.layouts[True].first.binds_futility
        verdicts = {
            design: partial(design.bounding(other.alone[name], upper).verdicts, binds) for name, design in alone.items()
        }
        return ArmsDesign(self.trial, alone, Layout(alone, binds, verdicts))

    def success_if_independent(self, predictive: Predictive) -> float | None:
        if self.layouts[True].first.has_looks or not self.layouts[True].is_narrow:
            return None
        outcomes = self.layouts[True].everywhere()
        masses = predictive("control", partial(outcomes.masses, next(iter(self.alone)), CONTROL))
        failure = masses
        for name in self.alone:
            own = predictive(name, partial(outcomes.masses, name, TREATMENT))
            failure = failure * (1 - _averaged(own[None], outcomes.rules(name)[0].succeeds)[0])
        return float(np.clip(masses.sum() - failure.sum(), 0, 1))

    def expectations(self, truths: ProtocolTruths, questions: Sequence[Question]) -> list[Array]:
        parts = list(self.layouts[True].parts(truths))
        by_part = []
        for part in steps("Truths", parts):
            trials = _RepeatedArms(self, truths[part])
            by_part.append([np.moveaxis(question(trials), -1, 0) for question in questions])
        order = np.argsort(np.concatenate(parts))
        return [np.concatenate(answers)[order] for answers in zip(*by_part, strict=True)]
