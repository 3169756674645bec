"""Which combinations of counts meet a criterion. Two fast paths spare a posterior for each combination."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np

from borrowspec.design.counts.pair_table import PairTable, TailBlock
from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.space import OutcomePosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, PosteriorCriterion
from borrowspec.inference.quantities import Region
from borrowspec.search.intervals import first_whole
from borrowspec.search.ordering import is_ordered

_DOUBT = 1e-5
"""A pair whose tabulated probability is this near a threshold is integrated on its own, as `analyze` would."""
_SAFETY = 30
"""How many times the table's error the doubt must be."""
_FEW_PAIRS = 2000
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
    """Whether bisection pays for its several rounds. One group's posteriors are all needed for the metrics anyway."""
    if posteriors.trial.arms[0].sampling.regression:
        return True
    return len(posteriors.groups) > 1 and prod(posteriors.shape) > _FEW_PAIRS


def _holds(criterion: PosteriorCriterion, posterior: OutcomePosteriors) -> Array:
    return criterion.holds(posterior.density)


def _probability_and_verdict(criterion: Criterion, posterior: OutcomePosteriors) -> Array:
    probability, met = criterion.judged(posterior.density)
    return np.stack([probability.value, met])


def _by_bisection(posteriors: CountPosteriors, criterion: PosteriorCriterion) -> Array:
    """For a verdict that changes at most once along the first group's counts, whatever those of the others."""
    first_size, *other_sizes = posteriors.shape
    others = np.indices(other_sizes).reshape(len(other_sizes), -1)
    highest_meet = criterion.direction > 0

    def has_last_verdict(columns: Array, index: Array) -> Array:
        met = posteriors.answers(partial(_holds, criterion), (index, *others[:, columns]))
        return np.asarray(met == highest_meet)

    columns = others.shape[1]
    changes = first_whole(has_last_verdict, np.full(columns, -1), np.full(columns, first_size))
    is_past_change = np.arange(first_size)[:, None] >= changes
    return np.asarray(is_past_change == highest_meet).reshape(posteriors.shape)


def _by_matrix_product(posteriors: CountPosteriors, table: PairTable, criterion: Criterion) -> Array | None:
    """For two arms. Pairs that the table leaves in doubt get a posterior of their own; None if that is all of them."""
    doubt = _DOUBT
    while doubt < 1:
        met, doubtful, tabulated, table_error = _tabulated(table, criterion, doubt)
        integrated, met[doubtful] = posteriors.answers(partial(_probability_and_verdict, criterion), doubtful)
        error = float(np.nan_to_num(np.abs(integrated - tabulated).max(initial=table_error), nan=np.inf))
        if _SAFETY * error <= doubt:
            return met
        doubt = 2 * _SAFETY * error
    return None


def _region_blocks(table: PairTable, region: Region) -> Iterator[TailBlock]:
    """The probability of the region, block by block."""
    if region.lower is None:
        assert region.upper is not None
        for above in table.blocks(region.upper):
            yield TailBlock(1 - above.probabilities, above.error)
    elif region.upper is None:
        yield from table.blocks(region.lower)
    else:
        for lower, upper in zip(table.blocks(region.lower), table.blocks(region.upper), strict=True):
            yield TailBlock(lower.probabilities - upper.probabilities, max(lower.error, upper.error))


def _tabulated(table: PairTable, criterion: Criterion, doubt: float) -> tuple[Array, tuple[Array, Array], Array, float]:
    """The table's verdicts; the pairs within `doubt` of the threshold; their probabilities; and the table's error."""
    treatment_size, control_size = table.treatment.size, table.control.size
    met = np.empty((control_size, treatment_size), bool)
    checked = np.unique(np.linspace(0, control_size - 1, _CHECKED_CONTROLS).astype(int))
    doubtful, probabilities = [], []
    error = 0.0
    start = 0
    for block in _region_blocks(table, criterion.region):
        stop = start + len(block.probabilities)
        excess = block.probabilities - criterion.threshold
        met[start:stop] = excess > 0 if criterion.sign > 0 else excess < 0
        distance = np.abs(excess, out=excess)
        rows = checked[(checked >= start) & (checked < stop)] - start
        distance[rows, distance[rows].argmin(1)] = 0
        # A probability that is no number is in doubt too.
        control, treatment = np.divmod(np.flatnonzero(~(distance >= doubt)), treatment_size)
        doubtful.append([treatment, start + control])
        probabilities.append(block.probabilities[control, treatment])
        error = max(error, block.error)
        start = stop
    treatment, control = np.hstack(doubtful)
    return met.T, (treatment, control), np.concatenate(probabilities), error
