"""Which combinations of counts meet a criterion. Two fast paths spare a posterior for each combination."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from borrowspec.design.counts.pair_table import BLOCK, ControlBlock, PairTable
from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.space import OutcomePosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, PosteriorCriterion
from borrowspec.search.intervals import first_whole
from borrowspec.search.ordering import is_ordered

_DOUBT = 1e-5
"""A pair whose tabulated probability is this near a threshold is integrated on its own, as `analyze` would."""
_SAFETY = 30
"""How many times the table's error the doubt must be."""
_FEW_PAIRS = 2000
_STRIDE = 8
_CHECKED_CONTROLS = 5
"""For so many control counts, the pair nearest to the threshold is always integrated, to measure the table's error."""


def verdicts(posteriors: CountPosteriors, criterion: PosteriorCriterion) -> Array:
    """The table of whether each outcome meets the criterion. One without a posterior does not."""
    if isinstance(criterion, Criterion) and posteriors.rough_pairs:
        met = _by_matrix_product(posteriors, posteriors.rough_pairs, criterion)
        if met is not None:
            return met
    elif _has_many_costly_posteriors(posteriors) and criterion.direction and is_ordered(posteriors.trial.arms[0]):
        return _by_bisection(posteriors, criterion)
    return posteriors.table(partial(_holds, criterion), posteriors.analysable, bool)


def _has_many_costly_posteriors(posteriors: CountPosteriors) -> bool:
    """Whether bisection pays for its several rounds. A small group's posteriors are one batch, for the metrics too."""
    if posteriors.trial.arms[0].sampling.regression:
        return True
    return prod(posteriors.shape) > _FEW_PAIRS


def _holds(criterion: PosteriorCriterion, posterior: OutcomePosteriors) -> Array:
    return criterion.holds(posterior.density)


def _probability_and_verdict(criterion: Criterion, posterior: OutcomePosteriors) -> Array:
    probability, met = criterion.judged(posterior.density)
    return np.stack([probability.value, met])


def _first_counts(is_past: Callable[[Array, Array], Array], columns: Array, size: int) -> Array:
    """In each column, the first of `size` counts from which `is_past(columns, counts)` holds; `size` if there is none.

    Some of the columns are solved first. They give a guess for those between, which spares most of a bisection.
    """
    low, high = np.full(len(columns), -1), np.full(len(columns), size)
    if len(columns) > _STRIDE:
        solved = np.union1d(np.arange(0, len(columns), _STRIDE), len(columns) - 1)
        high[solved] = _first_counts(is_past, columns[solved], size)
        low[solved] = high[solved] - 1
        guesses = np.round(np.interp(columns, columns[solved], high[solved])).astype(int)
        for distance in (0, 1, 2, 4):
            unsolved = np.flatnonzero(high - low > 1)
            counts = (guesses + np.where(high <= guesses, -distance, distance))[unsolved]
            counts = np.clip(counts, low[unsolved] + 1, high[unsolved] - 1)
            past = is_past(columns[unsolved], counts)
            high[unsolved[past]], low[unsolved[~past]] = counts[past], counts[~past]
    return first_whole(lambda unsolved, counts: is_past(columns[unsolved], counts), low, high)


def _by_bisection(posteriors: CountPosteriors, criterion: PosteriorCriterion) -> Array:
    """For a verdict that changes at most once along the first group's counts, whatever those of the others."""
    first_size, *other_sizes = posteriors.shape
    others = np.indices(other_sizes).reshape(len(other_sizes), prod(other_sizes))
    highest_meet = criterion.direction > 0

    def has_last_verdict(columns: Array, index: Array) -> Array:
        met = posteriors.answers(partial(_holds, criterion), (index, *others[:, columns]))
        return np.asarray(met == highest_meet)

    changes = _first_counts(has_last_verdict, np.arange(others.shape[1]), first_size)
    is_past_change = np.arange(first_size)[:, None] >= changes
    return np.asarray(is_past_change == highest_meet).reshape(posteriors.shape)


def _by_matrix_product(posteriors: CountPosteriors, table: PairTable, criterion: Criterion) -> Array | None:
    """For two arms. Pairs that the table leaves in doubt get a posterior of their own; None if that is all of them."""
    direction = criterion.direction if is_ordered(posteriors.trial.arms[0]) else 0
    doubt = _DOUBT
    while doubt < 1:
        met, doubtful, tabulated, table_error = _tabulated(table, criterion, direction, doubt)
        integrated, met[doubtful] = posteriors.answers(partial(_probability_and_verdict, criterion), doubtful)
        error = float(np.nan_to_num(np.abs(integrated - tabulated).max(initial=table_error), nan=np.inf))
        if _SAFETY * error <= doubt:
            return met
        doubt = 2 * _SAFETY * error
    return None


class _Excess:
    """For a block of control outcomes: by how much the region's tabulated probability meets the threshold."""

    def __init__(self, table: PairTable, criterion: Criterion, controls: Array) -> None:
        self.criterion = criterion
        self.size = table.treatment.size
        ends = criterion.region.lower, criterion.region.upper
        self.lower, self.upper = (None if end is None else ControlBlock(table, end, controls) for end in ends)
        self.error = 0.0
        """Of all that it has given."""

    def _above(self, block: ControlBlock, start: int) -> Array:
        tails = block.above(start)
        self.error = max(self.error, tails.error)
        return tails.probabilities

    def _of_block(self, start: int) -> Array:
        above_lower = self._above(self.lower, start) if self.lower else 1.0
        above_upper = self._above(self.upper, start) if self.upper else 0.0
        return np.asarray(self.criterion.sign * (above_lower - above_upper - self.criterion.threshold))

    def around(self, outcome: int, direction: int, doubt: float) -> tuple[int, Array]:
        """The first of a stretch of the treatment's outcomes, and the excess (controls, treatments) in it.

        With a `direction`, the excess is known to rise (1) or fall (-1) along the treatment's outcomes. The stretch
        then grows from `outcome` until its ends are beyond doubt on either side. Without one, it holds them all.
        """
        first = last = outcome - outcome % BLOCK
        parts = [self._of_block(first)]
        while first > 0 and not np.all(direction * parts[0][:, 0] < -doubt):
            first -= BLOCK
            parts.insert(0, self._of_block(first))
        while last + BLOCK < self.size and not np.all(direction * parts[-1][:, -1] > doubt):
            last += BLOCK
            parts.append(self._of_block(last))
        return first, np.hstack(parts)


def _tabulated(
    table: PairTable, criterion: Criterion, direction: int, doubt: float
) -> tuple[Array, tuple[Array, Array], Array, float]:
    """The table's verdicts; the pairs within `doubt` of the threshold; their probabilities; and the table's error."""
    treatment_size, control_size = table.treatment.size, table.control.size
    met = np.empty((control_size, treatment_size), bool)
    checked = np.unique(np.linspace(0, control_size - 1, _CHECKED_CONTROLS).astype(int))
    doubtful, probabilities = [], []
    error = 0.0
    change = 0
    for controls in table.control_blocks():
        start, stop = controls[0], controls[-1] + 1
        block = _Excess(table, criterion, controls)
        first, excess = block.around(change, direction, doubt)
        after = first + excess.shape[1]
        met[start:stop, :first] = direction < 0
        met[start:stop, first:after] = excess > 0
        met[start:stop, after:] = direction > 0
        # The next block's verdicts change about where the last of these do.
        change = min(first + int(np.count_nonzero(direction * excess[-1] < 0)), treatment_size - 1)

        distance = np.abs(excess)
        rows = checked[(checked >= start) & (checked < stop)] - start
        distance[rows, distance[rows].argmin(1)] = 0
        # A probability that is no number is in doubt too.
        control, treatment = np.divmod(np.flatnonzero(~(distance >= doubt)), excess.shape[1])
        doubtful.append([first + treatment, start + control])
        probabilities.append(criterion.threshold + criterion.sign * excess[control, treatment])
        error = max(error, block.error)
    treatment, control = np.hstack(doubtful)
    return met.T, (treatment, control), np.concatenate(probabilities), error
