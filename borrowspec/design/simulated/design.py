"""A design whose answers are means over a fixed sequence of simulated trials, each with its standard error."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from borrowspec.design.simulated.draws import BLOCK, Draws, blocks_of
from borrowspec.design.simulated.sampler import TRIALS_AT_ONCE, Sampler, Snapshot, joined
from borrowspec.design.simulated.samplers import sampler_of
from borrowspec.design.simulated.trials import SimulatedTrials
from borrowspec.design.truths import Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.resizing import resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.simulated import Simulated
from borrowspec.spec.planned_rules import DeclaredForecast

DEFAULT_TRIALS = 62_500
"""With so many, no probability has a standard error above 0.002."""
_MOST_NUMBERS = 8_000_000
"""In all the snapshots that are held at once."""


class _Batch(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: Array | slice) -> Self: ...


AnyTruths = TypeVar("AnyTruths", bound=_Batch)
AnyTrials = TypeVar("AnyTrials")


class RunningMean:
    """The mean of values that come in batches, on their last axis, with its standard error."""

    def __init__(self) -> None:
        self.count = 0
        self._origin: Array | None = None
        self._sum = self._squares = np.zeros(())

    def add(self, values: Array) -> None:
        if not values.shape[-1]:
            return
        if self._origin is None:
            # Measured from the first value, the squares keep their digits, and a constant has an error of exactly 0.
            self._origin = values[..., 0].copy()
        deviations = values - self._origin[..., None]
        self.count += values.shape[-1]
        self._sum = self._sum + deviations.sum(-1)
        self._squares = self._squares + (deviations**2).sum(-1)

    @property
    def simulated(self) -> Any:
        """The mean, as a `Simulated` or an array of them. There must have been some value."""
        assert self._origin is not None
        mean = (self._origin * self.count + self._sum) / self.count
        variance = self._squares / self.count - (self._sum / self.count) ** 2
        return np.frompyfunc(Simulated, 3, 1)(mean, np.sqrt(np.maximum(variance, 0) / self.count), self.count)


def refuse_unsupported(sampler: Sampler) -> None:
    """Both would need a further design, or an integral, for every simulated trial."""
    for look in sampler.trial.analysis.looks:
        for rule in look.success + look.futility:
            if isinstance(rule, DeclaredForecast):
                message = (
                    "this design is simulated, and 'predictive_success' cannot be worked out for each of its trials"
                )
                raise refusal(rule.at, f"{message}; use a posterior probability")
    for resize in resizes_of(sampler.trial):
        message = "this design is simulated, and an effective sample size cannot be worked out for each of its trials"
        raise refusal(resize.at, f"{message}; remove 'resize'")


def places_in(batch: Sequence[Draws]) -> Iterator[slice]:
    """Where each block's trials are among those of the batch."""
    start = 0
    for draws in batch:
        yield slice(start, start + draws.count)
        start += draws.count


def drawn_snapshots(
    sampler: Sampler, batch: Sequence[Draws], truths: Sequence[Truths], noises: Iterable[Any] = ()
) -> Iterator[list[Snapshot]]:
    """For each entry of `truths`, what every analysis sees of the batch's trials. `noises` are the blocks', if kept."""
    by_block: list[list[list[Snapshot]]] = [[] for _ in truths]
    for noise, place in zip(noises or map(sampler.noise, batch), places_in(batch), strict=True):
        for drawn, of_trials in zip(by_block, truths, strict=True):
            drawn.append(sampler.snapshots(noise, of_trials[place]))
    while by_block:
        yield [joined(parts) for parts in zip(*by_block.pop(0), strict=True)]


class Simulation(ABC, Generic[AnyTruths, AnyTrials]):
    """Goes through the fixed sequence of trials in batches that fit in memory, whatever those trials are."""

    def __init__(self, trial: Trial, numbers_per_trial: int, trials_at_once: int = TRIALS_AT_ONCE) -> None:
        """`numbers_per_trial` says roughly how many numbers are held of one simulated trial, at all its analyses."""
        request = trial.analysis.design
        assert request is not None
        self.trials = DEFAULT_TRIALS if request.trials is None else round(trial.value(request.trials))
        """How many are simulated at each truth."""
        self.numbers_per_trial = numbers_per_trial
        self._most_blocks = trials_at_once // BLOCK
        self._trials_held = _MOST_NUMBERS // numbers_per_trial

    @property
    def batches(self) -> list[list[Draws]]:
        """The blocks of the sequence, in the batches that are analysed together."""
        blocks = blocks_of(self.trials)
        size = int(np.clip(self._trials_held // BLOCK, 1, self._most_blocks))
        return [blocks[start : start + size] for start in range(0, len(blocks), size)]

    @abstractmethod
    def simulate(self, batch: Sequence[Draws], truths: Sequence[AnyTruths]) -> Iterator[AnyTrials]:
        """The batch's trials under each entry of `truths`, which has a possible truth for each of them."""

    def _tasks(self, count: int) -> list[tuple[list[Draws], range]]:
        """Each batch with some of so many truths, as many as fit in memory. They then share the cost of its noise."""
        batches = self.batches
        together = max(self._trials_held // (BLOCK * len(batches[0])), 1)
        tasks = []
        for start in range(0, count, together):
            tasks += [(batch, range(count)[start : start + together]) for batch in batches]
        return tasks

    def expectations(self, truths: AnyTruths, questions: Sequence[Callable[[AnyTrials], Array]]) -> list[Array]:
        """For each question, its means over the trials: an array of `Simulated`, with these possible truths first.

        A question's answer has the trials on its last axis.
        """
        means = [[RunningMean() for _ in range(len(truths))] for _ in questions]
        for batch, indices in steps("Simulated trials", self._tasks(len(truths))):
            count = sum(draws.count for draws in batch)
            simulated = self.simulate(batch, [truths[np.full(count, index)] for index in indices])
            for index, trials in zip(indices, simulated, strict=True):
                for question, by_truth in zip(questions, means, strict=True):
                    by_truth[index].add(question(trials))
        return [np.array([running.simulated for running in by_truth], object) for by_truth in means]


class SimulatedDesign(Simulation[Truths, SimulatedTrials]):
    """A trial's analyses, for any possible truths. It stands where a `TrialDesign` does."""

    def __init__(self, sampler: Sampler) -> None:
        refuse_unsupported(sampler)
        super().__init__(sampler.trial, sampler.numbers_per_snapshot * len(sampler.looks), sampler.trials_at_once)
        request = sampler.trial.analysis.design
        assert request is not None
        self.sampler, self.trial, self.looks = sampler, sampler.trial, sampler.looks
        self.binds_futility = request.binding_futility

    def simulate(self, batch: Sequence[Draws], truths: Sequence[Truths]) -> Iterator[SimulatedTrials]:
        for of_trials, snapshots in zip(truths, drawn_snapshots(self.sampler, batch, truths), strict=True):
            yield SimulatedTrials(self.sampler, snapshots, of_trials, self.binds_futility)


def simulated_design(trial: Trial) -> SimulatedDesign | None:
    """None if the design's outcomes can be summed or integrated."""
    sampler = sampler_of(trial)
    return SimulatedDesign(sampler(trial)) if sampler else None
