"""The truths at which designs are compared, and what success means at each."""

import math
from dataclasses import dataclass
from functools import cached_property

from borrowspec.design.truths import TrueValue
from borrowspec.inference.trial import Trial
from borrowspec.metrics import IGNORING_FUTILITY, SUCCESS
from borrowspec.presentation.report.sections.design.designs import ComparedDesign
from borrowspec.presentation.tables.looks import futility_binds, stops_for
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.words.telling import Telling, telling
from borrowspec.results.design import DesignPoint
from borrowspec.search.hypotheses import claims_true, is_null_truth, tested_null

ERROR = "Type I error"
POWER = "Power"
FALSE_CLAIM = "False claim"
PLAIN_SUCCESS = "Probability of success"

_MOST_ROWS = 15
_ROWS_OF_ONE_AXIS = 9
_VALUES_OF_THE_SHORTER_AXIS, _VALUES_OF_SEVERAL_AXES = 3, 2
_DIGITS = 12
"""Truths that agree to so many are the same, as the differences 0.5 - 0.2 and 0.6 - 0.3 are."""


def _rounded(value: TrueValue) -> str:
    return " ".join(f"{part:.{_DIGITS}g}" for part in (value if isinstance(value, tuple) else (value,)))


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
    def told(self) -> Telling:
        """How the parameter is told. The grid itself holds it as the results do."""
        return telling(self.trial.analysis)

    @cached_property
    def truths(self) -> list[dict[str, float]]:
        """That of each point: the parameter first. Values that differ only by rounding are made equal."""
        first_seen: dict[str, float] = {}
        truths = []
        for point in self.points:
            keys = sorted(point.truth, key=lambda key: (key != self.name, key != "control"))
            truths.append({key: first_seen.setdefault(_rounded(point.truth[key]), point.truth[key]) for key in keys})
        return truths

    @cached_property
    def axes(self) -> dict[str, list[float]]:
        """The distinct true values of the parameter, of any `control` and of each nuisance parameter."""
        keys = self.points[0].truth if self.points else {}
        return {key: list(dict.fromkeys(truth[key] for truth in self.truths)) for key in keys}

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

    def meaning_at(self, index: int) -> str:
        return self.meanings[self.truths[index][self.name]]

    @cached_property
    def ignores_futility(self) -> bool:
        """Whether some look stops for futility, and the type I error does not count on that."""
        return stops_for(self.trial, "futility") and not futility_binds(self.trial)

    def success_metric(self, index: int) -> str:
        """The name of the metric that is the probability of success at a point, in the meaning that it has there."""
        is_ignored = self.ignores_futility and self.meaning_at(index) == ERROR
        return IGNORING_FUTILITY.name if is_ignored else SUCCESS.name

    def some_of(self, key: str, values: list[float], most: int) -> list[float]:
        """About that many of these values of an axis, with the null value if it is among them."""
        nulls = [index for index, value in enumerate(values) if key == self.name and self.is_at_null(value)]
        return thinned(values, most, keep=nulls)

    def _shown_values(self) -> dict[str, list[float]]:
        if len(self.axes) == 1:
            return {key: self.some_of(key, values, _ROWS_OF_ONE_AXIS) for key, values in self.axes.items()}
        *shorter, longest = sorted(self.axes, key=lambda key: len(self.axes[key]))
        most = _VALUES_OF_THE_SHORTER_AXIS if len(shorter) == 1 else _VALUES_OF_SEVERAL_AXES
        few = {key: self.some_of(key, self.axes[key], most) for key in shorter}
        room = max(_MOST_ROWS // math.prod(map(len, few.values())), _VALUES_OF_SEVERAL_AXES)
        return {**few, longest: self.some_of(longest, self.axes[longest], room)}

    @cached_property
    def shown(self) -> list[int]:
        """The positions of the points that the tables hold, with those at one value of the parameter together."""
        order = {value: place for place, value in enumerate(self.axes.get(self.name, []))}
        rows = sorted(range(len(self.truths)), key=lambda index: order[self.truths[index][self.name]])
        if len(rows) <= _MOST_ROWS:
            return rows
        if len(rows) != math.prod(map(len, self.axes.values())):
            # A list of truths need not hold every combination of their values. In order, its rows are thinned evenly.
            rows.sort(key=lambda index: self.truths[index][self.name])
            nulls = [place for place, index in enumerate(rows) if self.is_at_null(self.truths[index][self.name])]
            return thinned(rows, _MOST_ROWS - 1, keep=nulls[:1])
        chosen = self._shown_values()
        return [index for index in rows if all(self.truths[index][key] in values for key, values in chosen.items())]


def grids_of(designs: dict[str, ComparedDesign]) -> list[TruthGrid]:
    """The main design's grid, then one for each set of alternatives whose constants change what a row would mean."""
    groups: dict[str, dict[str, ComparedDesign]] = {}
    for title, design in designs.items():
        alone = TruthGrid({title: design})
        rows = repr(([point.truth for point in alone.points], alone.null, alone.meanings, design.trial.level))
        groups.setdefault(rows, {})[title] = design
    return [TruthGrid(group) for group in groups.values()]
