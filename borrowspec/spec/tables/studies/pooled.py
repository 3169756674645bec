"""Finds the rows whose numbers pool those of other rows: a total, a subtotal, or a meta-analysis's own result.

A pooled row sums up all the others, or the block that it ends or heads. Blocks start at an edge of the table or at
another pooled row. Any other match is far more likely to be chance.

Counts add up exactly. Estimates match only up to their rounding, which a study may do by chance, and often does if
its standard error has one digit. So a match must be the less likely, the more the row's name and place are a study's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from borrowspec.spec.tables.studies.chance import Figure, StudyEstimates, chance_of_match
from borrowspec.spec.tables.text.vocabulary import Naming

_CHANCE_AT_AN_END = {Naming.LIKE_A_STUDY: 0.003, Naming.PLAIN: 0.006, Naming.UNLIKE_THE_STUDIES: 0.3}
"""The largest chance of a match at which the first or the last row is taken to pool others. Inner rows share it."""


@dataclass(frozen=True)
class Figures:
    """The numbers of one row."""

    line: int
    naming: Naming
    amounts: Mapping[str, Figure]
    """Its patients or exposure."""
    counts: Mapping[str, Figure]
    """Its events."""
    means: Mapping[str, Figure] = field(default_factory=dict)
    """Each arm's mean, by the key of that arm's size."""
    estimate: Figure | None = None
    error: Figure | None = None

    @cached_property
    def sums(self) -> Mapping[str, Figure]:
        """The numbers that add up over rows."""
        return {**self.amounts, **self.counts}


def _adds_up(row: Figures, others: Sequence[Figures]) -> bool:
    """Whether the row's sums are those of the others, up to rounding."""
    for key, total in row.sums.items():
        if not all(key in other.sums for other in others):
            return False
        gap = abs(total.value - sum(other.sums[key].value for other in others))
        if gap > total.rounding * (len(others) + 1) + 1e-9 * total.value:
            return False
    return True


def _is_mean_by_size(row: Figures, others: Sequence[Figures]) -> bool:
    """Whether the row's means are those of the others, weighted by their sizes."""
    for key, mean in row.means.items():
        pooled = sum(other.means[key].value * other.sums[key].value for other in others) / row.sums[key].value
        if abs(mean.value - pooled) > 2 * mean.rounding:
            return False
    return True


def _is_likely_by_chance(row: Figures, others: Sequence[Figures]) -> bool:
    """Two studies of round sizes, or without any event, may well add up to a third."""
    if len(others) > 2:
        return False
    sizes = [figure.value for other in others for figure in other.amounts.values()]
    events = [figure.value for figure in row.counts.values()]
    return all(size % 5 == 0 for size in sizes) or (bool(events) and not any(events))


def _chance_of_mean(row: Figures, others: Sequence[Figures], may_be_random: bool) -> float | None:
    """`chance_of_match` for these rows. None if any lacks an estimate or its error."""
    numbers = [
        (other.estimate.value, other.estimate.rounding, other.error.value, other.error.rounding)
        for other in others
        if other.estimate and other.error
    ]
    if row.estimate is None or row.error is None or len(numbers) < len(others):
        return None
    return chance_of_match(row.estimate, row.error, StudyEstimates(*np.array(numbers).T), may_be_random)


def _chance(row: Figures, others: Sequence[Figures], is_adjacent: bool = True) -> float | None:
    """The chance that a study seems to pool the others as this row does. None if it does not seem to."""
    # A subgroup of one study repeats that study's numbers, and only its name tells it from a study.
    if len(others) < (1 if row.naming is Naming.UNLIKE_THE_STUDIES else 2):
        return None
    is_total = bool(row.sums) and _adds_up(row, others)
    if row.sums and not is_total and all(other.sums for other in others):
        return None
    is_telling = is_total and not _is_likely_by_chance(row, others)
    if is_telling and _is_mean_by_size(row, others):
        return 0.0
    # A random-effects mean looks like any study, so it is looked for only beside the rows that it would pool.
    chance = _chance_of_mean(row, others, may_be_random=is_adjacent and len(others) > 1)
    return 0.0 if is_telling and chance is not None else chance


def _is_beyond_chance(row: Figures, chance: float | None, share: float = 1) -> bool:
    return chance is not None and chance <= share * _CHANCE_AT_AN_END[row.naming]


def _block_ends(rows: Sequence[Figures]) -> set[int]:
    """The line of each row that pools all the rows since the last such, or that pools that block once more."""
    found: list[tuple[Figures, float | None]] = []
    block: list[Figures] = []
    pooled: list[Figures] = []
    for row in rows:
        chance = _chance(row, block or pooled)
        if _is_beyond_chance(row, chance):
            found.append((row, chance))
            pooled = block or pooled
            block = []
        else:
            block.append(row)
    # Several blocks bear each other out. A single one is just one of the many runs of rows that might have matched.
    if len(found) == 1 and not _is_beyond_chance(*found[0], share=1 / len(rows) ** 2):
        return set()
    return {row.line for row, _ in found}


def pooled_lines(rows: Sequence[Figures]) -> set[int]:
    """The lines of the rows that pool others."""
    with np.errstate(all="ignore"):
        lines = _block_ends(rows) | _block_ends(rows[::-1])
        rest = [row for row in rows if row.line not in lines]
        for i, row in enumerate(rest):
            is_at_an_end = i in (0, len(rest) - 1)
            chance = _chance(row, rest[:i] + rest[i + 1 :], is_adjacent=is_at_an_end)
            if _is_beyond_chance(row, chance, share=1 if is_at_an_end else 1 / len(rest)):
                lines.add(row.line)
    return lines
