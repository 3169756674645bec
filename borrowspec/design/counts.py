"""Designs whose outcome is one count: sums over every count."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from borrowspec.design.space import Extents, Seen, Space
from borrowspec.design.stretches import followed, runs
from borrowspec.design.truths import Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import EVENTS
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.progress import steps
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.design import CountBoundary
from borrowspec.search.sweeps import Sweep

MAX_OUTCOMES = 200_001
_CELLS = 2_000_000
"""How many probabilities are held at once."""


def _spread(mean: float) -> float:
    """A count lies further than this from its mean with a chance below 1e-14."""
    return float(8 * np.sqrt(mean) + 20)


class Counts:
    """Every count that one arm can have; for a rate, all but 1e-14 of them."""

    def __init__(self, trial: Trial, likelihood: Likelihood, size: float, highest: float, seen: Values | None) -> None:
        """`seen` are the data of an interim look, if the counts are those that it may lead to."""
        mean = size * highest
        last = size if likelihood is BINOMIAL else np.ceil(mean + _spread(mean)) * (size > 0)
        if not last < MAX_OUTCOMES:
            message = f"an arm has too many outcomes to sum over: the limit is {MAX_OUTCOMES:,}"
            raise refusal(
                trial.analysis.at, f"{message}; use a normal likelihood, or a design prior with lighter tails"
            )
        self.likelihood, self.size, self.events = likelihood, size, np.arange(round(last) + 1.0)
        self.sample = Sample(likelihood, {EVENTS: self.events, likelihood.size: np.float64(size)}, len(self.events))
        self.data = dict(self.sample.data)
        """What is analysed for each count."""
        if seen:
            # A count that can no longer occur may have no posterior, so the nearest that can stands in for it.
            most = seen[EVENTS] + size - seen[likelihood.size] if likelihood is BINOMIAL else np.inf
            self.data[EVENTS] = np.clip(self.events, seen[EVENTS], most)

    @classmethod
    def of(cls, trial: Trial, arm: ArmModel, highest: float, seen: Values | None) -> "Counts":
        return cls(trial, arm.sampling.likelihood, arm.planned[arm.sampling.likelihood.size], highest, seen)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def is_endless(self) -> bool:
        """Whether the arm can have higher counts than these."""
        return self.likelihood is not BINOMIAL and self.size > 0

    def masses(self, truths: Array) -> Array:
        """(truths, counts)."""
        distinct, inverse = np.unique(truths, return_inverse=True)
        z = to_working(self.likelihood.scale, distinct)[:, None]
        return np.asarray(np.exp(self.sample.log(np.arange(len(self))[None], z).value)[inverse])

    def averages(self, table: Array, rows: Array, truths: Array) -> Array:
        """The mean of `table[rows[i]]` over the counts under `truths[i]`, summed only where these have mass."""
        result, order = np.zeros(len(truths)), np.argsort(truths)
        for own in np.array_split(order, 1 + len(order) * len(self) // 200_000):
            if len(own):
                low, high = self.size * truths[own[[0, -1]]]
                near = np.arange(int(max(low - _spread(low), 0)), int(min(high + _spread(high) + 1, len(self))))
                logs = self.sample.log(near[None], to_working(self.likelihood.scale, truths[own, None])).value
                result[own] = (np.exp(logs) * table[:, near[0] : near[-1] + 1][rows[own]]).sum(1)
        return result

    def mean_of(self, values: Array, truths: Array, origins: Array | None = None) -> tuple[Array, Array]:
        """The mean of values - origins over the counts, and of its square."""

        def part(index: slice) -> Array:
            masses = self.masses(truths[index])
            errors = np.where(masses > 0, values - (0 if origins is None else origins[index, None]), 0)
            return np.stack([(masses * errors).sum(1), (masses * errors**2).sum(1)], 1)

        mean, square = in_slices(part, len(truths), len(self)).T
        return mean, square

    def forecast(self, interim: ArmPosterior) -> Array:
        """The predictive mass of each final count."""
        seen, used = (float(interim.data[symbol]) for symbol in self.data)
        masses, first = np.zeros(len(self)), round(seen)
        if self.size <= used:
            masses[first] = 1
            return masses
        more = self.events[: round(self.size - used) + 1 if self.likelihood is BINOMIAL else len(self) - first]
        rest = Sample(self.likelihood, {EVENTS: more, self.likelihood.size: np.float64(self.size - used)}, len(more))
        logs = rest.predictive(interim.density, np.arange(len(more)))
        logs.checked_sum("the predictive of the remaining data")
        masses[first : first + len(more)] = np.exp(logs.value)
        Logs(np.zeros(1), np.abs(masses.sum() - 1)).checked("the predictive of the remaining data", 1e-7)
        return masses


def in_slices(compute: Callable[[slice], Array], count: int, width: int) -> Array:
    step = max(1, _CELLS // width)
    return np.concatenate([compute(slice(start, start + step)) for start in range(0, max(count, 1), step)])


def over_posteriors(
    arm: ArmModel, counts: Counts, question: Callable[[Density], Array], kept: dict[int, Density]
) -> Array:
    """The answer for every count. `kept` remembers the posteriors for the next question."""
    step = 2000 if all(len(case.reduced[0].variables) < 2 for own in arm.derived.cases for case in own) else 2
    answers = []
    for start in steps("Posteriors", range(0, len(counts), step)):
        events = counts.data[EVENTS][start : start + step]
        density = kept.get(start) or arm.posterior(counts.data | {EVENTS: events}, len(events), keep=step > 2).density
        if step > 2:
            kept[start] = density
        answer = question(density)
        answers.append(np.broadcast_to(answer, (*answer.shape[:-1], len(events))))
    return np.concatenate(answers, -1)


def bounds_of(trial: Trial) -> list[float]:
    """The values of the parameter that the criteria name."""
    ends = (end for test in (*trial.success, *trial.futility) for end in (test.region.lower, test.region.upper))
    return [float(to_natural(trial.scale, end)) for end in ends if end is not None]


def settled_rate(trial: Trial) -> float:
    """A true rate from which on every likely count has the verdict of the highest counts; inf if none is known."""
    arm, sweep = trial.arms[0], Sweep(trial)
    if len(trial.arms) > 1 or arm.sampling.key != "poisson" or not sweep.is_ordered:
        return np.inf
    if not (exposure := float(arm.planned[arm.sampling.likelihood.size])):
        return np.inf
    mean = max(5 * max(bounds_of(trial), default=0) * exposure, 20_000)
    least = np.array([np.floor(mean - _spread(mean))])
    settled = all(sweep.is_settled(test, np.zeros(1, np.intp), least, 1)[0] for test in trial.success)
    return mean / exposure if settled else np.inf


class OneCount(Space):
    def __init__(self, trial: Trial, extents: Extents, seen: Seen) -> None:
        super().__init__(trial, extents)
        highest = max([extents[0][1], *(1.5 * bound for bound in bounds_of(trial))])
        self.counts = Counts.of(trial, trial.arms[0], highest, seen[0])
        self._posteriors, self._met = dict[int, Density](), dict[Criterion, Array]()

    def _each(self, question: Callable[[Density], Array]) -> Array:
        return over_posteriors(self.trial.arms[0], self.counts, question, self._posteriors)

    def met(self, tests: Sequence[Criterion]) -> Array:
        for test in (test for test in tests if test not in self._met):
            self._met[test] = self._each(test.holds)
        return np.asarray(np.logical_and.reduce([self._met[test] for test in tests]))

    def chance(self, tests: Sequence[Criterion], truths: Truths) -> Array:
        return self.average(self.met(tests), truths)

    def average(self, values: Array, truths: Truths) -> Array:
        """Of a value for each count."""
        return self.counts.averages(values[None], np.zeros(len(truths), np.intp), truths.arms[0])

    def boundary(self, tests: Sequence[Criterion]) -> CountBoundary:
        intervals, last = runs(self.met(tests)), len(self.counts) - 1
        complete = True
        if self.counts.is_endless:
            last, complete = followed(
                Sweep(self.trial), tests, [intervals], last, [self.met([test])[-1:] for test in tests]
            )
        return CountBoundary(
            outcome="events", intervals=tuple((a, b) for a, b in intervals), examined_up_to=last, complete=complete
        )

    def errors(self, truths: Truths) -> tuple[Array, Array]:
        return self.counts.mean_of(self._each(self.estimate), truths.value, truths.value)

    @cached_property
    def _intervals(self) -> Array:
        return self._each(lambda density: np.stack(self.interval(density)))

    def coverage(self, truths: Truths) -> Array:
        def part(index: slice) -> Array:
            value, (lower, upper) = truths.value[index, None], self._intervals
            covered = (lower <= value * (1 + 1e-13)) & (value * (1 - 1e-13) <= upper)
            known = np.where(np.isnan(lower) | np.isnan(upper), np.nan, covered)
            masses = self.counts.masses(truths.value[index])
            return np.asarray(np.where(masses > 0, masses * known, 0).sum(1))

        # An interval's end that rounds to 0 or 1 has not reached it, so those truths are judged by their tails.
        inner = np.isfinite(to_working(self.trial.scale, truths.value))
        coverage = in_slices(part, len(truths), len(self.counts))
        coverage[~inner] = super().coverage(truths[~inner])
        return coverage

    def width(self, truths: Truths) -> Array:
        return self.counts.mean_of(self._intervals[1] - self._intervals[0], truths.value)[0]

    def lumpiness(self, truths: Truths) -> float:
        return float(self.counts.masses(truths.value).max())

    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        return float(self.counts.forecast(interim[0]) @ self.met(tests))
