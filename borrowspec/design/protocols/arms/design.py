"""The design of several arms, as a sum or an integral over the outcomes of their control."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.protocols.arms.layout import Layout
from borrowspec.design.protocols.arms.outcomes import CONTROL, TREATMENT, Outcomes
from borrowspec.design.protocols.arms.paths import ControlPaths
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
from borrowspec.inference.looks import amounts_of
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.progress import steps

_TRUTHS_AT_ONCE = 100
_COLUMNS_AT_ONCE = 512
_ACCURACY = 1e-7


@dataclass(frozen=True)
class _GivenControl:
    """Arrays are (truths, the control's paths)."""

    masses: Array
    successes: Sequence[Array]
    """For each arm, its chance of success given the path."""
    going_on: Array
    """As (the control and then each arm, looks, truths): the probability of taking patients after the look."""


def _averaged(masses: Array, table: Array, wanted: Array) -> Array:
    """`masses @ table`, in the columns that are wanted, without a copy of a large table in floats."""
    rows, columns = np.flatnonzero(masses.any(0)), np.flatnonzero(wanted)
    used = slice(rows[0], rows[-1] + 1)
    result = np.zeros((len(masses), len(wanted)))
    for start in range(columns[0], columns[-1] + 1, _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        result[:, part] = masses[:, used] @ table[used, part].astype(float)
    return result


def _at_one_analysis(outcomes: Outcomes, truths: ProtocolTruths) -> _GivenControl:
    masses = outcomes.first_step(next(iter(truths.substudies)), CONTROL, truths.first.groups[CONTROL])
    known: dict[tuple[int, bytes], Array] = {}
    successes = []
    for name, own in truths.substudies.items():
        rules, values = outcomes.rules(name), own.groups[TREATMENT]
        key = (id(rules), values.tobytes())
        if key not in known:
            known[key] = _averaged(outcomes.first_step(name, TREATMENT, values), rules[0].succeeds, masses.any(0))
        successes.append(known[key])
    return _GivenControl(masses, successes, np.zeros((len(successes) + 1, 0, len(truths))))


def _along_paths(outcomes: Outcomes, truths: ProtocolTruths) -> _GivenControl:
    """Under one truth."""
    paths = ControlPaths(outcomes.walk(next(iter(truths.substudies)), CONTROL, truths.first.groups[CONTROL].item()))
    known: dict[tuple[int, float], tuple[Array, list[Array]]] = {}
    arms = []
    for name, own in truths.substudies.items():
        rules, value = outcomes.rules(name), own.groups[TREATMENT].item()
        if (id(rules), value) not in known:
            known[id(rules), value] = paths.follow(outcomes.walk(name, TREATMENT, value), rules)
        arms.append(known[id(rules), value])
    going_on = []
    for look, masses in enumerate(paths.masses[:-1]):
        is_open = np.array([by_look[look] for _, by_look in arms])
        going_on.append(np.vstack([1 - np.prod(1 - is_open, 0), is_open]) @ masses)
    return _GivenControl(
        paths.masses[-1][None], [success[None] for success, _ in arms], np.array(going_on).T[..., None]
    )


def added_sizes(designs: Mapping[str, TrialDesign], analyses: Sequence[int]) -> Array:
    """As (the control and then each arm, analyses): how much each grows up to the first analysis, and to each later."""
    by_arm = np.array([[amounts_of(kind.trial, kind.looks[i].sizes) for i in analyses] for kind in designs.values()])
    return np.diff(np.vstack([by_arm[:1, :, CONTROL], by_arm[:, :, TREATMENT]]), prepend=0)


class _RepeatedArms:
    """Under truths that share their outcomes. With looks, that is one truth."""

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
        counted = [
            chance * counts[:, None]
            for chance, counts in zip(given.successes, tally.among, strict=True)
            if counts.any()
        ]
        distribution = np.zeros((len(given.successes) + 1, len(self.truths)))
        distribution[: len(counted) + 1] = np.einsum(
            "ktp,tp->kt", count_distribution([*counted, 0 * given.masses])[:-1], given.masses
        )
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
        masses = predictive("control", partial(outcomes.first_step, next(iter(self.alone)), CONTROL))
        failure = masses
        for name in self.alone:
            own = predictive(name, partial(outcomes.first_step, name, TREATMENT))
            failure = failure * (1 - _averaged(own[None], outcomes.rules(name)[0].succeeds, masses > 0)[0])
        return float(np.clip(masses.sum() - failure.sum(), 0, 1))

    def _parts(self, truths: ProtocolTruths) -> Iterator[Array]:
        """The indices of the truths that are worked out together."""
        layout = self.layouts[True]
        size = _TRUTHS_AT_ONCE if len(layout.analyses) == 1 else 1
        _, places = np.unique(layout.places(truths), axis=0, return_inverse=True)
        for place in range(places.max() + 1):
            chosen = np.flatnonzero(places == place)
            yield from np.split(chosen, range(size, len(chosen), size))

    def expectations(self, truths: ProtocolTruths, questions: Sequence[Question]) -> list[Array]:
        parts = list(self._parts(truths))
        by_part = []
        for part in steps("Truths", parts):
            trials = _RepeatedArms(self, truths[part])
            by_part.append([np.moveaxis(question(trials), -1, 0) for question in questions])
        order = np.argsort(np.concatenate(parts))
        return [np.concatenate(answers)[order] for answers in zip(*by_part, strict=True)]
