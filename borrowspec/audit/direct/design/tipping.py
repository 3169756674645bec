"""The values of a constant at which a verdict flips, found afresh. What was reported only adds places to look."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np

from borrowspec.audit.direct.design.searches import Stretch, crossings, root_between
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, value_of
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Mirror, Number
from borrowspec.errors import listing
from borrowspec.expressions.symbols import named

_EVEN = 17
_TOWARDS_AN_END = np.array([1e-6, 1e-4, 1e-3, 5e-3, 0.02])


def _keeps_counts_whole(trial: DirectTrial, constant: str, candidates: Array) -> Array:
    """For each candidate value of the constant, whether every count in the spec is then whole."""
    values: dict[object, Array] = {}
    for symbol, expression in trial.analysis.constants.items():
        values[symbol] = candidates if symbol == named(constant) else value_of(expression, values)
    whole = np.ones(len(candidates), bool)
    for requirement in trial.analysis.requirements:
        if requirement.domain.whole and requirement.value.free_symbols <= values.keys():
            count = value_of(requirement.value, values)
            whole &= np.abs(count - np.round(count)) < 1e-9
    return whole


class Tipping:
    """Of one scenario and one constant. `varied` gives the trial at a value of the constant."""

    def __init__(
        self, trial: DirectTrial, varied: Callable[[float], DirectTrial], constant: str, scenario: str, values: Array
    ) -> None:
        self.trial, self.varied, self.constant, self.scenario, self.values = trial, varied, constant, scenario, values
        self.low, self.high = float(values.min()), float(values.max())
        self.current = float(trial.constants[named(constant)])
        self.look = cache(self._look)

    @cached_property
    def allowed(self) -> Array | None:
        """The values that the constant can take if it sets a count, and otherwise None."""
        if _keeps_counts_whole(self.trial, self.constant, np.array([self.current + 2**-0.5]))[0]:
            return None
        candidates = np.arange(np.ceil(self.low), min(np.floor(self.high), self.low + 1e6) + 1)
        return candidates[_keeps_counts_whole(self.trial, self.constant, candidates)]

    def _look(self, value: float) -> tuple[float, Array]:
        """The least margin of the criteria, and the log posterior weights."""
        trial = self.varied(value)
        data = trial.data(trial.analysis.scenarios[self.scenario])
        fits = [arm.posterior(given) for arm, given in zip(trial.arms, data, strict=True)]
        excesses = [(rule, trial.excess(rule, trial.combined(fits))) for rule in trial.analysis.success]
        margin = min(excess if self.allowed is None else trial.untied(rule, excess) for rule, excess in excesses)
        return margin, np.concatenate([fit.log_weights for fit in fits])

    def _margin(self, value: float) -> float:
        return self.look(value)[0]

    def _probes(self, reported: Sequence[float]) -> Array:
        width = self.high - self.low
        between = [(first + second) / 2 for first, second in pairwise(reported)]
        probes: list[Array] = [np.linspace(self.low, self.high, _EVEN), [self.current, *between]]
        probes += [self.low + width * _TOWARDS_AN_END, self.high - width * _TOWARDS_AN_END]
        if 0 < 20 * self.low < self.high:
            probes.append(np.geomspace(self.low, self.high, _EVEN))
        return np.clip(np.concatenate(probes), self.low, self.high)

    def _whole_flips(self, allowed: Array, reported: Sequence[float]) -> list[float]:
        """The first values with the new verdict."""
        beside = np.add.outer(np.searchsorted(allowed, reported), [-1, 0]).ravel()
        probes = np.clip(np.append(np.round(np.linspace(0, len(allowed) - 1, 60)), beside), 0, len(allowed) - 1)
        brackets = crossings(lambda index: self.look(float(allowed[int(index)])), probes, whole=True)
        return [float(allowed[int(after)]) for _, after in brackets]

    def _count(self, reported: Sequence[float]) -> Number:
        brackets: list[Stretch] = crossings(self.look, self._probes(reported), whole=False)
        if len(brackets) == len(reported):
            return Number(len(brackets), 1)
        places = [root_between(self._margin, bracket, bracket[1] - bracket[0]) for bracket in brackets]
        return Number(len(places), 1, note=_found(places))

    def _root_near(self, reported: float) -> Number:
        """It is judged by how far the probability moves, and never more loosely than by the range."""
        width = self.high - self.low
        for reach in (1e-6, 1e-4, 1e-2):
            low, high = np.clip(reported + reach * width * np.array([-1, 1]), self.low, self.high).tolist()
            if (self._margin(low) > 0) != (self._margin(high) > 0):
                unit = np.clip((high - low) / abs(self._margin(high) - self._margin(low)), 1e-3 * width, width)
                return Number(root_between(self._margin, (low, high), unit), float(unit))
        raise Absent

    def mirror(self, reported: Sequence[float] | None) -> Mirror:
        analysis = self.trial.analysis
        if reported is None:
            raise Unchecked("they were withheld because one could lie unseen, which the audit cannot rule out either")
        if not analysis.success or analysis.scenarios[self.scenario].interim or self.low == self.high:
            return {"length": 0}
        if self.allowed is None:
            roots = {i: partial(self._root_near, value) for i, value in enumerate(reported)}
            return {"length": partial(self._count, sorted(reported))} | roots
        flips = self._whole_flips(self.allowed, reported) if len(self.allowed) else []
        return {"length": Number(len(flips), 1, note=_found(flips))} | dict(enumerate(flips))


def _found(places: Sequence[float]) -> str:
    if not places:
        return "The audit finds no change of verdict."
    return f"The audit finds that the verdict changes at {listing((f'{place:.6g}' for place in places), 'and')}."
