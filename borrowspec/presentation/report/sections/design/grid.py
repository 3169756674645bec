"""The truths at which designs are compared, and what success means at each."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.sections.design.designs import ComparedDesign
from borrowspec.presentation.tables.rows import thinned
from borrowspec.results.design import DesignPoint
from borrowspec.search.hypotheses import claims_true, is_null_truth, tested_null

ERROR = "Type I error"
POWER = "Power"
FALSE_CLAIM = "False claim"
PLAIN_SUCCESS = "Probability of success"

_MOST_ROWS = 15
_ROWS_OF_ONE_AXIS = 9
_VALUES_OF_THE_SHORTER_AXIS = 3


def is_every_combination(truths: Sequence[Mapping[str, float]]) -> bool:
    """Whether each value of the parameter in these truths occurs with each of their control values."""
    distinct = {tuple(truth.values()) for truth in truths}
    return len(distinct) == math.prod(len(set(axis)) for axis in zip(*distinct, strict=True))


@dataclass(frozen=True, eq=False)
class TruthGrid:
    """Some designs, by title, that share their truths, the meaning of each, and the level of their intervals."""

    designs: dict[str, ComparedDesign]

    @property
    def trial(self) -> Trial:
        return next(iter(self.designs.values())).trial

    @property
    def points(self) -> tuple[DesignPoint, ...]:
        """The first design's. Every design has its points in this order."""
        return next(iter(self.designs.values())).result.points

    @property
    def name(self) -> str:
        """Of the parameter."""
        return self.trial.analysis.parameter.name

    @cached_property
    def axes(self) -> dict[str, list[float]]:
        """The distinct true values of the parameter, and of any `control`."""
        keys = self.points[0].truth if self.points else {}
        return {key: list(dict.fromkeys(point.truth[key] for point in self.points)) for key in keys}

    @cached_property
    def null(self) -> float | None:
        return tested_null(self.trial)

    def is_at_null(self, value: float) -> bool:
        return self.null is not None and math.isclose(value, self.null, abs_tol=1e-300)

    def _meaning(self, value: float) -> str:
        if self.null is None:
            return PLAIN_SUCCESS
        if is_null_truth(self.trial, value):
            return ERROR
        return POWER if any(claims_true(self.trial, value)) else FALSE_CLAIM

    @cached_property
    def meanings(self) -> dict[float, str]:
        """What the probability of success is called at each true value of the parameter."""
        return {value: self._meaning(value) for value in self.axes.get(self.name, [])}

    def counts(self, key: str) -> Counter[float]:
        """How many distinct truths have each value of an axis."""
        distinct = {tuple(point.truth.values()): point.truth[key] for point in self.points}
        return Counter(distinct.values())

    def some_values(self, key: str, most: int, least: int = 1) -> list[float]:
        """About `most` of the values of an axis that `least` truths have, with the null value if it is among them."""
        values = [value for value, count in self.counts(key).items() if count >= least]
        nulls = [index for index, value in enumerate(values) if key == self.name and self.is_at_null(value)]
        return thinned(values, most, keep=nulls)

    def _shown_values(self) -> dict[str, list[float]]:
        if len(self.points) <= _MOST_ROWS:
            return self.axes
        if len(self.axes) == 1:
            return {key: self.some_values(key, _ROWS_OF_ONE_AXIS) for key in self.axes}
        shorter, longer = sorted(self.axes, key=lambda key: len(self.axes[key]))
        few = self.some_values(shorter, _VALUES_OF_THE_SHORTER_AXIS)
        return {shorter: few, longer: self.some_values(longer, _MOST_ROWS // len(few))}

    def _thinned_list(self, rows: list[int]) -> list[int]:
        """Some of the positions of points that form no grid, with some of any that are at the null value."""
        if len(rows) <= _MOST_ROWS:
            return rows
        kept = set(thinned(rows, _ROWS_OF_ONE_AXIS))
        if at_null := [index for index in rows if self.is_at_null(self.points[index].truth[self.name])]:
            kept.update(thinned(at_null, _MOST_ROWS - _ROWS_OF_ONE_AXIS))
        return [index for index in rows if index in kept]

    @cached_property
    def shown(self) -> list[int]:
        """The positions of the points that the tables hold, by the parameter and then by the control."""
        if not self.points:
            return []
        ranks = {value: rank for rank, value in enumerate(self.axes[self.name])}
        rows = sorted(range(len(self.points)), key=lambda index: ranks[self.points[index].truth[self.name]])
        if not is_every_combination([point.truth for point in self.points]):
            return self._thinned_list(rows)
        chosen = self._shown_values()
        return [index for index in rows if all(self.points[index].truth[key] in chosen[key] for key in chosen)]


def grids_of(designs: dict[str, ComparedDesign]) -> list[TruthGrid]:
    """The main design's grid, then one for each set of alternatives whose constants change what a row would mean."""
    groups: dict[str, dict[str, ComparedDesign]] = {}
    for title, design in designs.items():
        alone = TruthGrid({title: design})
        rows = repr(([point.truth for point in alone.points], alone.null, alone.meanings, design.trial.level))
        groups.setdefault(rows, {})[title] = design
    return [TruthGrid(group) for group in groups.values()]
