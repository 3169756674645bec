"""The counts that one group can have at a look, with their probabilities under a truth or an interim posterior."""

import numpy as np

from borrowspec.design.truths import TruthRange
from borrowspec.errors import AccuracyError, Location, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import X
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample, highest_outcome
from borrowspec.likelihoods.groups import Group
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.transforms import to_working

MAX_OUTCOMES = 200_001
_LEFT_OUT = 1e-12
"""The most probability that a sum over some of the counts may leave out, beside what rounding hides."""
_VARIANCE_LEFT_OUT = 1e-9
"""The same for the share of the count's variance, on which a mean squared error rests."""
_ROUNDING_PER_COUNT = 4e-15
"""A log probability is the difference of terms that grow with the count, and loses digits as they do."""
_FIRST_SDS, _FIRST_COUNTS = 8, 20
"""A sum first reaches this many sds, plus this many counts, from the mean. That suffices for light tails."""
_WIDENING = 1.5
"""The factor by which it then reaches further, for as long as it leaves too much out."""
_IN_TABLE, _IN_WINDOW = 2_000_000, 25_000
"""How many probabilities are held at once, of all the counts and of a window of them."""
_FEW_MASSES = 2000
"""So many probabilities take less time to work out than a window takes to find."""
_FORECAST_ACCURACY = 1e-7


class GroupCounts:
    """Every count that a group can have at a look: the count so far, plus that of the patients who are added.

    Where counts have no bound, the list ends once the probabilities of those in it are seen to add up to 1.
    """

    def __init__(self, group: Group, sizes: Values, truths: TruthRange, seen: Values | None, at: Location) -> None:
        """`truths` are the range that will be asked about, and `seen` are the arm's data so far, if any."""
        self.outcome = group.outcome
        """The symbol of the count in the arm's data."""
        self.likelihood = group.likelihood
        self.settings = group.likelihood.settings_in(sizes)
        self.size = sizes[group.size]
        self.seen_count = float(seen[group.outcome]) if seen else 0.0
        self.seen_size = float(seen[group.size]) if seen else 0.0
        self.added_size = np.float64(max(self.size - self.seen_size, 0))
        self.is_endless = not self.likelihood.outcomes.is_bounded and self.added_size > 0
        """Whether the group can have higher counts than those listed."""
        self.added = self._enough_counts(np.array(truths), at) if self.is_endless else self._every_count(at)
        """The likelihood of each count among the patients who are added."""
        self.counts = self.seen_count + np.arange(self.added.size)

    def __len__(self) -> int:
        return self.added.size

    def sample(self, counts: Array, size: float) -> Sample:
        """The group's likelihood after each of some counts, at one size."""
        data = {**self.settings, self.likelihood.outcome: counts, self.likelihood.size: np.float64(size)}
        return Sample(self.likelihood, data, len(counts))

    def _counts_up_to(self, last: float, at: Location) -> Sample:
        if not last < MAX_OUTCOMES:
            message = f"an arm has too many outcomes to sum over: the limit is {MAX_OUTCOMES:,}"
            raise refusal(at, f"{message}; use a normal likelihood, or a design prior with lighter tails")
        return self.sample(np.arange(round(last) + 1.0), self.added_size)

    def _every_count(self, at: Location) -> Sample:
        most = highest_outcome(self.likelihood, {self.likelihood.size: self.added_size}) if self.added_size else 0
        return self._counts_up_to(most, at)

    def _enough_counts(self, truths: Array, at: Location) -> Sample:
        """From 0 to a count beyond which these truths have next to none of their mass and of their variance."""
        mean, variance = self._moments(truths)
        reach = _first_reach(variance)
        last = np.ceil(np.max(mean + reach))
        while True:
            added = self._counts_up_to(last, at)
            counts = np.arange(added.size)
            masses, tolerance = self._masses_of(added, counts, truths)
            summed_variance = (masses * (counts - mean[:, None]) ** 2).sum(1)
            has_mass = masses.sum(1) >= 1 - tolerance
            has_variance = summed_variance >= variance * (1 - _VARIANCE_LEFT_OUT - tolerance) - tolerance
            if np.all(has_mass & has_variance):
                return added
            reach = reach * _WIDENING
            wider = np.ceil(np.max(mean + reach))
            # The longest list that is allowed is tried before the design is refused.
            last = min(wider, MAX_OUTCOMES - 1) if last < MAX_OUTCOMES - 1 else wider

    def _moments(self, truths: Array) -> tuple[Array, Array]:
        """The declared mean and variance of the added count."""
        values = {**self.settings, X: truths, self.likelihood.size: self.added_size}
        return evaluate(self.likelihood.outcomes.mean, values), evaluate(self.likelihood.outcomes.variance, values)

    def _masses_of(self, added: Sample, index: Array, truths: Array) -> tuple[Array, float]:
        """The probabilities (truths, index) of some added counts, and by how much a row may fall short of 1."""
        if not self.added_size:
            return np.ones((len(truths), 1)), 0.0
        logs = added.log(index[None], to_working(self.likelihood.scale, truths[:, None]))
        rounding = _ROUNDING_PER_COUNT * index[-1] + 4 * np.max(logs.error)
        return np.exp(logs.value), float(_LEFT_OUT + rounding)

    def masses(self, truths: Array) -> Array:
        """The probability of each count, as (truths, counts)."""
        distinct, inverse = np.unique(truths, return_inverse=True)
        masses, tolerance = self._masses_of(self.added, np.arange(len(self)), distinct)
        if (masses.sum(1) < 1 - ACCURACY - tolerance).any():
            raise AccuracyError("the counts that were summed over do not hold all the probability under some truth")
        return np.asarray(masses[inverse])

    def _window(self, truths: Array) -> tuple[slice, Array]:
        """A stretch of the counts that holds the mass of all these truths, and its probabilities (truths, counts)."""
        if len(truths) * len(self) <= _FEW_MASSES:
            return slice(None), self.masses(truths)
        mean, variance = self._moments(truths)
        reach = _first_reach(variance)
        while True:
            first = int(max(np.min(mean - reach), 0))
            stop = int(min(np.max(mean + reach) + 1, len(self)))
            if stop <= first or stop - first == len(self):
                return slice(None), self.masses(truths)
            masses, tolerance = self._masses_of(self.added, np.arange(first, stop), truths)
            if (masses.sum(1) >= 1 - tolerance).all():
                return slice(first, stop), masses
            reach = reach * _WIDENING

    def averages(self, table: Array, rows: Array, truths: Array) -> Array:
        """The mean of `table[rows[i]]` over the counts under `truths[i]`, summed only where these have mass."""
        result = np.zeros(len(truths))
        order = np.argsort(truths)
        step = max(1, _IN_WINDOW // len(self))
        for start in range(0, len(order), step):
            neighbours = order[start : start + step]
            window, masses = self._window(truths[neighbours])
            result[neighbours] = (masses * table[:, window][rows[neighbours]]).sum(1)
        return result

    def chunks(self, count: int) -> list[slice]:
        """Divides so many truths into stretches whose `masses` fit in memory."""
        step = max(1, _IN_TABLE // len(self))
        return [slice(start, start + step) for start in range(0, count, step)]

    def moments_around(self, origins: Array, values: Array, truths: Array) -> tuple[Array, Array]:
        """The mean of `values - origins[i]` under `truths[i]`, and of its square. There is a value for each count."""
        mean, square = np.zeros((2, len(truths)))
        for chunk in self.chunks(len(truths)):
            masses = self.masses(truths[chunk])
            deviations = np.where(masses > 0, values - origins[chunk, None], 0)
            mean[chunk] = (masses * deviations).sum(1)
            square[chunk] = (masses * deviations**2).sum(1)
        return mean, square

    def is_likely(self, truths: Array, tail: float) -> Array:
        """Whether each count lies inside both tails of this probability, as (truths, counts)."""
        masses = self.masses(truths)
        at_most = np.cumsum(masses, 1)
        at_least = np.cumsum(masses[:, ::-1], 1)[:, ::-1]
        return np.asarray(np.minimum(at_most, at_least) > tail)

    def forecast(self, interim: Density) -> Array:
        """The predictive probability of each count, from the posterior of the group's parameter so far."""
        if not self.added_size:
            return np.ones(1)
        subject = "the predictive of the remaining data"
        logs = self.added.predictive(interim, np.arange(len(self)))
        logs.checked_sum(subject)
        masses = np.exp(logs.value)
        Logs(np.zeros(1), np.abs(masses.sum() - 1)).checked(subject, _FORECAST_ACCURACY)
        return np.asarray(masses)

    def log_share_of_seen(self) -> Array:
        """For each count, the log probability that the patients seen had the count that they did, given that total.

        It is the same under every truth, if the total holds all that the patients say about the parameter.
        """
        index = np.arange(len(self))[None]
        z = np.array([[0.0], [-1.0]])
        seen = self.sample(np.array([self.seen_count]), self.seen_size).log(index, z).value
        total = self.sample(self.counts, self.size).log(index, z).value
        at_one_truth, at_another = seen + self.added.log(index, z).value - total
        if not np.allclose(at_one_truth, at_another, rtol=0, atol=_FORECAST_ACCURACY):
            raise AccuracyError("the remaining counts cannot be predicted, because their total is not sufficient")
        return np.asarray(at_one_truth)


def _first_reach(variance: Array) -> Array:
    return np.asarray(_FIRST_SDS * np.sqrt(variance) + _FIRST_COUNTS)
