"""All that a likelihood must say for its design to be simulated: how to draw whole trials, and what each look sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.tables import ArmTables, PosteriorTable
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Posteriors, Trial

TRIALS_AT_ONCE = 12_500
"""So many are tabulated together, unless a table holds little of each."""


def _of_trials(data: Values, trials: Array | slice) -> Values:
    return {symbol: value[trials] if np.ndim(value) else value for symbol, value in data.items()}


@dataclass(frozen=True)
class ArmPart:
    """One arm's data at one of its sizes, in every trial, and the trials in which the arm does have that size."""

    arm: int
    data: Values
    applies: Array | None = None
    """None for all the trials."""

    def where_it_applies(self, terms: Array, trials: Array | slice = slice(None)) -> Array:
        """Terms of a sum, with these trials on their first axis, and 0 where the arm has another size."""
        if self.applies is None:
            return terms
        return np.where(self.applies[trials].reshape(-1, *[1] * (terms.ndim - 1)), terms, 0)


@dataclass(frozen=True)
class Snapshot:
    """What one analysis sees of each of some trials. Every array has the trials on its first axis."""

    data: tuple[Values, ...]
    """Each arm's, by their symbols. A plain number serves every trial."""
    patients: Array
    """How many have entered, all arms together."""
    takes_place: Array
    """False where the trial is over before it reaches this look. The final analysis always takes place."""
    entered: Array | None = None
    """As (trials, groups): the `patients` of each, if the plan does not fix them."""
    stopped: tuple[ArmPart, ...] = ()
    """With several arms: those that stopped at an earlier look. In `data` they go on as if they had not."""

    def __len__(self) -> int:
        return len(self.patients)

    def __getitem__(self, trials: Array | slice) -> "Snapshot":
        data = tuple(_of_trials(of_arm, trials) for of_arm in self.data)
        entered = None if self.entered is None else self.entered[trials]
        stopped = tuple(
            ArmPart(part.arm, _of_trials(part.data, trials), np.asarray(part.applies)[trials]) for part in self.stopped
        )
        return Snapshot(data, self.patients[trials], self.takes_place[trials], entered, stopped)

    def parts(self, arm: int) -> list[ArmPart]:
        """The arm at its planned size, and then at each size at which it has stopped. One applies to each trial."""
        earlier = [part for part in self.stopped if part.arm == arm and np.any(part.applies)]
        goes_on = ~np.any([np.asarray(part.applies) for part in earlier], 0) if earlier else None
        return [ArmPart(arm, self.data[arm], goes_on), *earlier]

    def actual(self, arm: int, as_analysed: Callable[[Values], Values] = dict) -> Values:
        """The arm's data, whose size may differ from trial to trial. A datum that some size lacks is 0 there."""
        parts = [replace(part, data=as_analysed(part.data)) for part in self.parts(arm)]
        if len(parts) == 1:
            return parts[0].data
        data: dict[sp.Symbol, Any] = {}
        for part in parts:
            for symbol, value in part.data.items():
                data[symbol] = np.where(np.asarray(part.applies), value, data.get(symbol, 0.0))
        return data


def joined(parts: Sequence[Snapshot]) -> Snapshot:
    """The same analysis of several sets of trials, one after another."""
    data = []
    for arm, first in enumerate(parts[0].data):
        varying = [symbol for symbol, value in first.items() if np.ndim(value)]
        data.append({**first, **{key: np.concatenate([part.data[arm][key] for part in parts]) for key in varying}})
    patients = np.concatenate([part.patients for part in parts])
    entered = None if parts[0].entered is None else np.concatenate([np.asarray(part.entered) for part in parts])
    return Snapshot(tuple(data), patients, np.concatenate([part.takes_place for part in parts]), entered)


def rates_apart(low: float, high: float, logs: Array, information: Array) -> Array:
    """Rates from low to high, a standard error apart. `information` is that about the log in each step of `logs`."""
    distances = np.append(0, np.cumsum(np.diff(logs) * np.sqrt(information)))
    inner = np.linspace(0, distances[-1], int(distances[-1]) + 2)[1:-1]
    return np.concatenate([[low], np.exp(np.interp(inner, distances, logs)), [high]])


class Sampler(ABC):
    """Draws the trials of one analysis. Each is drawn whole, as if no look could stop it.

    For one of several comparisons it draws `every_arm`, and the groups of a truth are then in that order.
    """

    numbers_per_snapshot = 8
    """Roughly how many numbers a snapshot holds of one trial, so that the snapshots can be kept within memory."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.arms = trial, trial.every_arm
        own, *others = ((*interim_looks(each), final_look(each)) for each in (trial, *trial.others))
        self.looks = tuple(
            replace(look, sizes=(*look.sizes, *(looks[index].sizes[0] for looks in others)))
            for index, look in enumerate(own)
        )
        """In order, and last the final analysis."""

    @property
    def trials_at_once(self) -> int:
        """A table of arms that share one nuisance parameter is costly, and holds little of each trial."""
        first, *others = (tuple(arm.reduced.shared) for arm in self.arms)
        return 5 * TRIALS_AT_ONCE if len(first) == 1 and set(others) == {first} else TRIALS_AT_ONCE

    @abstractmethod
    def noise(self, draws: Draws) -> Any:
        """All that is random in these trials, as far as it can be worked out without a truth. Every truth shares it."""

    @abstractmethod
    def snapshots(self, noise: Any, truths: Truths) -> list[Snapshot]:
        """One for each of the `looks`. `truths` has an entry for each trial. The noise must be left as it is."""

    @abstractmethod
    def controls_across(self, low: float, high: float) -> Array:
        """Rising true values of the control, with both ends, whose outcomes lie about a standard error apart."""

    def as_analysed(self, data: Values) -> Values:
        """An arm's data in a snapshot, in the form that an analysis takes."""
        return data

    def posteriors(self, snapshot: Snapshot) -> Posteriors:
        """After each trial's data, just as `analyze` works them out."""
        return self.trial.posteriors(list(map(self.as_analysed, snapshot.data)), len(snapshot))

    def tables(self, snapshot: Snapshot) -> ArmTables:
        """Those of all the comparisons."""
        return ArmTables(self.trial, snapshot.data, len(snapshot))

    def table(self, snapshot: Snapshot) -> PosteriorTable | None:
        """A quick approximation to the same, with its errors. Without one, every trial is worked out in full."""
        return self.tables(snapshot).table(0)
