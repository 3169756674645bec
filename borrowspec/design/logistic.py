"""Two binomial arms under the logistic likelihood, whose posterior depends on both counts together."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from borrowspec.design.counts import Counts
from borrowspec.design.pairs import PairOfCounts
from borrowspec.design.space import Extents, Seen
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import EVENTS, N
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.progress import steps


def _log_evidence(posterior: ArmPosterior) -> Array:
    """The log predictive. A flat prior has none, but the integral of the likelihood serves in a ratio of two."""
    if not posterior.prior.is_improper:
        return posterior.log_predictive()
    assert isinstance(posterior.density, Normalised)
    return posterior.density.panels.total.value


class LogisticArms(PairOfCounts):
    """Under the normal approximation, a pair with an empty cell meets no test and is left out of every average."""

    def __init__(self, trial: Trial, extents: Extents, seen: Seen) -> None:
        self.arm, counts = trial.arms[0], []
        for cells in CELLS.values():
            so_far = {symbol: seen[0][cell] for symbol, cell in cells.items()} if seen[0] else None
            counts.append(Counts(trial, BINOMIAL, self.arm.planned[cells[N]], 1, so_far))
        super().__init__(trial, extents, *counts)
        self.exact = bool(self.arm.derived.intercept)

    @cached_property
    def analysable(self) -> Array:
        inner = np.zeros(self.shape, bool)
        inner[1:-1, 1:-1] = True
        return inner | self.exact

    def _updated(self, first: Array, second: Array) -> ArmPosterior:
        events = {
            CELLS["treatment"][EVENTS]: self.treatment.data[EVENTS][first],
            CELLS["control"][EVENTS]: self.control.data[EVENTS][second],
        }
        return self.arm.posterior(self.arm.planned | events, len(first))

    def posterior(self, first: Array, second: Array) -> Density:
        return self._updated(first, second).density

    def decide(self, test: Criterion) -> Array:
        met = np.zeros(self.shape, bool)
        if not (self.exact and test.direction and getattr(self.arm.intercept, "log_concave", False)):
            met[self.analysable] = self.each(np.nonzero(self.analysable), test.holds)
            return met
        # With a log-concave intercept prior, one more treated event always moves the posterior up, so bisection serves.
        low, high = np.full(self.shape[1], -1), np.full(self.shape[1], self.shape[0])
        while len(left := np.flatnonzero(high - low > 1)):
            middle = (low[left] + high[left]) // 2
            above = self.each((middle, left), test.holds) == (test.direction > 0)
            high[left[above]], low[left[~above]] = middle[above], middle[~above]
        return np.asarray((np.arange(self.shape[0])[:, None] >= high) == (test.direction > 0))

    def _over_likely(self, truths: Truths, compute: Callable[[tuple[Array, ...]], Array]) -> Array:
        values, pairs = np.zeros(self.shape), np.nonzero(self.likely(truths) & self.analysable)
        values[pairs] = compute(pairs)
        return values

    def _given_analysable(self, values: Array, truths: Truths) -> Array:
        return np.asarray(self.average(values, truths) / self.average(self.analysable, truths))

    def errors(self, truths: Truths) -> tuple[Array, Array]:
        means = self._over_likely(truths, lambda pairs: self.each(pairs, self.estimate))
        mean, square = self._given_analysable(means, truths), self._given_analysable(means**2, truths)
        return mean - truths.value, square - 2 * mean * truths.value + truths.value**2

    def coverage(self, truths: Truths) -> Array:
        return np.asarray(super().coverage(truths) / self.average(self.analysable, truths))

    def width(self, truths: Truths) -> Array:
        return self._given_analysable(self._over_likely(truths, self.widths), truths)

    def forecast(self, tests: Sequence[Criterion], interim: Sequence[ArmPosterior]) -> float:
        """The predictive of the final counts over that of the interim ones, times the ways in which the two connect."""
        log_ways, data = [], interim[0].data
        for counts, cells in zip((self.treatment, self.control), CELLS.values(), strict=True):
            seen, used, rows, even = data[cells[EVENTS]], data[cells[N]], np.arange(len(counts)), np.zeros(1)
            more = np.clip(counts.events - seen, 0, counts.size - used)
            parts = (
                Sample(BINOMIAL, {EVENTS: more, N: counts.size - used}, len(more)),
                Sample(BINOMIAL, {EVENTS: seen, N: used}, 1),
            )
            logs = parts[0].log(rows, even).value + parts[1].log(rows, even).value - counts.sample.log(rows, even).value
            log_ways.append(np.where(more == counts.events - seen, logs, -np.inf))
        ways = log_ways[0][:, None] + log_ways[1] - _log_evidence(interim[0])
        first, second = np.nonzero(np.isfinite(ways) & self.met(tests))
        chunks = [(first[i : i + 1000], second[i : i + 1000]) for i in range(0, len(first), 1000)]
        return float(
            sum(np.exp(_log_evidence(self._updated(*own)) + ways[own]).sum() for own in steps("Final outcomes", chunks))
        )
