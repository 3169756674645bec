"""All that a likelihood must say for its design to be simulated: how to draw whole trials, and what each look sees."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.tables import PosteriorTable
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Posteriors, Trial


@dataclass(frozen=True)
class Snapshot:
    """What one analysis sees of each of some trials. Every array has the trials on its first axis."""

    data: tuple[Values, ...]
    """Each arm's, by their symbols. A plain number serves every trial."""
    patients: Array
    """How many have entered, all arms together."""
    takes_place: Array
    """False where the trial is over before it reaches this look. The final analysis always takes place."""

    def __len__(self) -> int:
        return len(self.patients)

    def __getitem__(self, trials: Array | slice) -> "Snapshot":
        data = tuple(
            {symbol: value[trials] if np.ndim(value) else value for symbol, value in of_arm.items()}
            for of_arm in self.data
        )
        return Snapshot(data, self.patients[trials], self.takes_place[trials])


def joined(parts: Sequence[Snapshot]) -> Snapshot:
    """The same analysis of several sets of trials, one after another."""
    data = []
    for arm, first in enumerate(parts[0].data):
        varying = [symbol for symbol, value in first.items() if np.ndim(value)]
        data.append({**first, **{key: np.concatenate([part.data[arm][key] for part in parts]) for key in varying}})
    patients = np.concatenate([part.patients for part in parts])
    return Snapshot(tuple(data), patients, np.concatenate([part.takes_place for part in parts]))


def rates_apart(low: float, high: float, logs: Array, information: Array) -> Array:
    """Rates from low to high, a standard error apart. `information` is that about the log in each step of `logs`."""
    distances = np.append(0, np.cumsum(np.diff(logs) * np.sqrt(information)))
    inner = np.linspace(0, distances[-1], int(distances[-1]) + 2)[1:-1]
    return np.concatenate([[low], np.exp(np.interp(inner, distances, logs)), [high]])


class Sampler(ABC):
    """Draws the trials of one analysis. Each is drawn whole, as if no look could stop it."""

    numbers_per_snapshot = 8
    """Roughly how many numbers a snapshot holds of one trial, so that the snapshots can be kept within memory."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.looks = (*interim_looks(trial), final_look(trial))
        """In order, and last the final analysis."""

    @abstractmethod
    def noise(self, draws: Draws) -> Any:
        """All that is random in these trials, as far as it can be worked out without a truth. Every truth shares it."""

    @abstractmethod
    def snapshots(self, noise: Any, truths: Truths) -> list[Snapshot]:
        """One for each of the `looks`. `truths` has an entry for each trial. The noise must be left as it is."""

    @abstractmethod
    def controls_across(self, low: float, high: float) -> Array:
        """Rising true values of the control, with both ends, whose outcomes lie about a standard error apart."""

    def posteriors(self, snapshot: Snapshot) -> Posteriors:
        """After each trial's data, just as `analyze` works them out."""
        return self.trial.posteriors(snapshot.data, len(snapshot))

    def table(self, snapshot: Snapshot) -> PosteriorTable | None:
        """A quick approximation to the same, with its errors. Without one, every trial is worked out in full."""
        return None
