"""Scans the criteria as a constant varies."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import named
from borrowspec.inference.criteria import PosteriorCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import look_of
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.quadrature.transforms import to_natural
from borrowspec.search.cells import GAPS
from borrowspec.search.decisions import deciding_criteria
from borrowspec.search.formulas import formulas_of_criteria, turns_in_constant
from borrowspec.search.intervals import Samples
from borrowspec.search.parts import (
    ABOVE_LOWER,
    ComponentTerm,
    Question,
    components_of,
    joint_components,
    parts_of,
    value_of,
)
from borrowspec.search.scan import Scan, accuracy_of, whole_cells
from borrowspec.spec.planned_arms import Scenario, Values

_LOG_RATIO = 20
"""A positive range is scanned in logs if its ends differ by more than this factor."""
_SHORTEST_GAP = 1e-13
_STEP_TO_ZERO, _STEPS_TO_ZERO = 1e-6, 20
"""The factor by which a constant is brought nearer to 0 until the posterior settles, and how often at most."""


class RealAxis:
    """Positions are the values themselves, or their logarithms if the range spans orders of magnitude."""

    def __init__(self, edges: Array) -> None:
        self.low, self.high = edges[0], edges[-1]
        self.is_log = 0 < _LOG_RATIO * self.low < self.high
        positions = np.log(edges) if self.is_log else edges
        self.cells = (positions[:-1], positions[1:])
        self.shortest = _SHORTEST_GAP * min(np.ptp(positions), 1)

    def value(self, position: float) -> float:
        return float(np.clip(np.exp(position) if self.is_log else position, self.low, self.high))


class WholeAxis:
    """Positions count through the whole values that a constant can take. Any beyond the last stand for that one."""

    shortest = 1

    def __init__(self, values: Sequence[int], edges: Array) -> None:
        self.values = values
        last = max(len(values) - 1, GAPS)
        places = np.minimum([bisect_left(values, edge) for edge in edges], last)
        self.cells = whole_cells(np.union1d(places, [0, last]))

    def value(self, position: float) -> float:
        return self.values[min(round(position), len(self.values) - 1)]


Axis = RealAxis | WholeAxis


def _terms(trial: Trial, posteriors: Posteriors) -> list[list[ComponentTerm]]:
    """Those of each arm; or, where nuisance parameters may tie the arms together, one list for the whole trial."""
    if posteriors.joints:
        return [joint_components(trial, posteriors)]
    return [components_of(posterior) for posterior in posteriors.arms]


class Variation:
    """The parts of some criteria, at any value of the constant `name`.

    `posteriors_in` gives the posteriors after a batch of data, in the trial at one value of the constant. The criteria
    are those of the final success; or, for a `scenario` at a look, those of that look's success and then its futility.
    """

    def __init__(
        self, trial: Trial, name: str, posteriors_in: Callable[[Trial], Posteriors], scenario: Scenario | None = None
    ) -> None:
        self.trial = trial
        self.name = name
        self.posteriors_in = posteriors_in
        self.scenario = scenario
        self.planned = posteriors_in(trial)
        self.size = self.planned.arms[0].size
        self._planned_components: set[Density] = set()
        for terms in _terms(trial, self.planned):
            self._planned_components.update(term.posterior for term in terms)
        self._values: dict[tuple[Question, tuple[Density, ...]], Array] = {}
        self._parts: dict[float, list[Array]] = {}

    def _criteria(self, trial: Trial) -> Sequence[PosteriorCriterion]:
        if self.scenario is None:
            return trial.success
        return deciding_criteria(self.scenario, look_of(trial, self.scenario))

    def _value(self, question: Question, posteriors: tuple[Density, ...]) -> Array:
        """Under one component of each arm. It is worked out once if the constant touches neither."""
        if (question, posteriors) in self._values:
            return self._values[question, posteriors]
        value = value_of(question, self.trial.combined(posteriors) if len(posteriors) > 1 else posteriors[0])
        if self._planned_components.issuperset(posteriors):
            self._values[question, posteriors] = value
        return value

    def parts(self, value: float) -> list[Array]:
        """For each criterion, as (data, 5, components)."""
        if value not in self._parts:
            trial = self.trial.with_constants({self.name: value})
            arms = _terms(trial, self.posteriors_in(trial))
            self._parts[value] = [
                parts_of(criterion, arms, self._value, self.size) for criterion in self._criteria(trial)
            ]
        return self._parts[value]

    def edges(self, low: float, high: float, data: Sequence[Values]) -> Array:
        """The ends of the range, the planned value, and every value at which a formula turns.

        `data` are each arm's, as formulas.
        """
        planned = np.clip(self.trial.constants[named(self.name)], low, high)
        rules = formulas_of_criteria(self.trial, self.scenario)
        edges = [np.array([low, high, planned])]
        arms = list(zip(self.trial.arms, self.planned.arms, data, strict=True))
        for other, scenario in self.trial.counterparts(self.scenario) if self.scenario else ():
            tied = (posterior for posterior in self.planned.others if posterior.reduced is other.reduced[0])
            arms += [(other.arms[0], posterior, scenario.data[0]) for posterior in tied]
        for arm, posterior, formulas in arms:
            given = posterior
            if isinstance(posterior, MixedArmPosterior):
                given = posterior.joint.integral.nodes.model[posterior.place]
            estimate = to_natural(arm.scale, np.median(given.log_likelihood.focus.centre))
            edges.append(turns_in_constant(self.trial, self.name, (low, high), arm, formulas, estimate, rules))
        return np.unique(np.concatenate(edges))

    def _improper_arms(self, value: float) -> int:
        return sum(arm.is_improper for arm in self.trial.with_constants({self.name: value}).arms)

    def _tails(self, value: float) -> Array:
        return np.array(self.parts(value))[:, :, ABOVE_LOWER:]

    def _as_good_as_zero(self, value: float) -> float:
        """Where a scan starts if a prior is improper at 0: the predictive has no limit there, but the posterior has."""
        at_zero = self._tails(0.0)
        for _ in range(_STEPS_TO_ZERO):
            value *= _STEP_TO_ZERO
            if np.abs(self._tails(value) - at_zero).max() < ACCURACY / 10:
                return value
        raise AccuracyError(f"the posterior does not settle as '{self.name}' falls to 0")

    def axis(self, edges: Array, whole: bool) -> Axis:
        """From the first of the edges to the last, over `whole` values or all."""
        if whole:
            return WholeAxis(self.trial.whole_values(self.name, edges[0], edges[-1]), edges)
        if edges[0] == 0 and self._improper_arms(0.0) > self._improper_arms(edges[-1]):
            edges = np.unique(np.maximum(edges, self._as_good_as_zero(edges[-1])))
        return RealAxis(edges)

    def scanned(self, axis: Axis) -> Iterator[tuple[Scan, Samples]]:
        """Each criterion's scan along the axis, with its samples. The rows are the data."""

        def parts(index: int, rows: Array, positions: Array) -> Array:
            pairs = zip(rows.tolist(), positions.tolist(), strict=True)
            return np.array([self.parts(axis.value(position))[index][row] for row, position in pairs])

        for index, criterion in enumerate(self._criteria(self.trial)):
            scan = Scan(criterion, partial(parts, index), axis.shortest, accuracy_of(self.trial))
            yield scan, scan.samples(self.size, *axis.cells)
