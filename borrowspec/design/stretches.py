"""The counts that succeed, as stretches. Those of a rate are followed beyond the counts that a design sums over."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Criterion
from borrowspec.search.formulas import turns_in_outcome
from borrowspec.search.scan import Intervals, intersect, positive_intervals, sampled, whole_cells
from borrowspec.search.sweeps import Sweep

_FURTHER = (4, 64, 4096, 2**20)
"""How many times further than the sums a search goes, one after another while it must."""

Stretches = list[list[int | None]]


def runs(met: Array) -> Stretches:
    """The stretches of True, with both ends included."""
    padded = np.concatenate([[False], met, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return [[int(first), int(after) - 1] for first, after in edges.reshape(-1, 2)]


def _met_between(sweep: Sweep, test: Criterion, rows: Array, first: int, last: int) -> Intervals:
    """For each of `rows`, the counts from `first` to `last` that meet the test."""

    def margin(index: Array, events: Array) -> Array:
        return sweep.margin(test, rows[index], events)

    if sweep.is_monotone(test):
        samples = sampled(margin, np.tile([float(first), last], (len(rows), 1)))
    else:
        turns = np.zeros(0) if sweep.is_ordered else turns_in_outcome(sweep.arm, (first, last))
        edges = np.unique([first, last, *np.floor(turns), *np.ceil(turns)]).astype(int)
        whole = sweep.scan(test, 1)
        scan = replace(whole, parts=lambda index, events: whole.parts(rows[index], events))
        samples = scan.samples(len(rows), *whole_cells(edges))
    return positive_intervals(margin, samples, whole=True)


def _are_settled(sweep: Sweep, tests: Sequence[Criterion], rows: Array, events: int, met: Sequence[Array]) -> Array:
    """Whether each row has the verdict that the highest counts will have. `met` is each test's at `events`."""
    settled = np.array(
        [
            holds == (test.direction > 0)
            if test.direction
            else sweep.is_settled(test, rows, np.full(len(rows), float(events)), 1)
            for test, holds in zip(tests, met, strict=True)
        ]
    )
    # One criterion that has failed for good is enough.
    return np.asarray(settled.all(0) | (settled & ~np.array(met)).any(0))


def _extend(stretches: Stretches, ends: Array, first: int, last: int) -> None:
    """Adds intervals (lower, upper) that were found among the counts from `first` to `last`."""
    for lower, upper in sorted(np.clip(ends, first, last + 1).astype(int).tolist()):
        if lower >= upper:
            continue
        if stretches and stretches[-1][1] == lower - 1:
            stretches[-1][1] = upper - 1
        else:
            stretches.append([lower, upper - 1])


def followed(
    sweep: Sweep, tests: Sequence[Criterion], table: list[Stretches], last: int, met: list[Array]
) -> tuple[int, bool]:
    """Carries on the stretches of each row of `table`, which end at the count `last`, and says how far they are known.

    `met` holds each test's verdict at `last`, for each row.
    """
    rows, ends = np.arange(len(table)), np.full(len(table), last)
    if sweep.is_ordered or sweep.control is not None:
        rows = rows[~_are_settled(sweep, tests, rows, last, met)]
    for further in [factor * last for factor in _FURTHER]:
        if not len(rows):
            break
        try:
            found = reduce(intersect, map(partial(_met_between, sweep, rows=rows, first=last + 1, last=further), tests))
            met = [sweep.margin(test, rows, np.full(len(rows), float(further))) > 0 for test in tests]
            settled = _are_settled(sweep, tests, rows, further, met)
        except AccuracyError:
            # Far enough out, an integral can lose its accuracy. What was found until then still holds.
            break
        for row, intervals in zip(rows, np.stack(found, -1), strict=True):
            _extend(table[row], intervals, last + 1, further)
        ends[rows], rows, last = further, rows[~settled], further
    for stretches, end in zip(table, ends, strict=True):
        if stretches and stretches[-1][1] == end:
            stretches[-1][1] = None
    # Where the prior moves with the data, no row is known beyond the counts that were examined.
    examined = last if sweep.is_ordered else ends.min()
    return int(examined), sweep.is_ordered and not len(rows)
