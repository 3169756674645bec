"""The data of `posterior()`, which are those of a scenario but that an array may stand for any number.

They go through the reader of data files. It sees each array as a name, as it does a constant in a scenario, and so
gives the data as formulas, and its rules as requirements on them. Both are then evaluated on the arrays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import Location, Problem, SpecError, listing, refusal
from borrowspec.expressions.arrays import Array, Values, flat, flattened
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import N, real
from borrowspec.inference.requirements import fixed_failures
from borrowspec.inference.trial import Trial
from borrowspec.loading.arrays import index_words, numbers_in
from borrowspec.loading.checks import check_rows, data_problems
from borrowspec.loading.origins import Kept
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.resolve import add_data
from borrowspec.spec.schema.data import OccasionKeys

AT = Location("posterior()")

_OCCASION = frozenset(OccasionKeys.known())
"""The keys that hold no number of the data, such as `look` and `patients`."""


def _plain(number: float) -> float:
    """A whole number is quoted in a message without a point."""
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _number_or_array(value: Any, path: str) -> Any:
    """Text is left to the reader, as a formula."""
    if isinstance(value, str):
        return value
    numbers = numbers_in(value, path)
    return numbers if numbers.ndim else _plain(float(numbers))


def _with_arrays(given: Mapping[str, Any], path: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """The same data with a name in place of each array, which is added to `arrays` under its path."""

    def named(value: Any, path: str) -> Any:
        value = _number_or_array(value, path)
        if not isinstance(value, np.ndarray):
            return value
        arrays[path] = value
        return _symbol(len(arrays) - 1).name

    data = {}
    for key, value in given.items():
        inner = f"{path}.{key}"
        if key in _OCCASION:
            data[key] = value
        elif isinstance(value, Mapping):
            data[key] = _with_arrays(value, inner, arrays)
        elif key == "ci":
            ends = value if isinstance(value, list | tuple) else numbers_in(value, inner).tolist()
            if not isinstance(ends, list | tuple) or len(ends) != 2:
                raise refusal(Location(inner), "write [low, high], where each end is a number or an array")
            data[key] = [named(end, f"{inner}.{side}") for side, end in enumerate(ends)]
        else:
            data[key] = named(value, inner)
    return data


def _symbol(position: int) -> sp.Symbol:
    return real(f"array_{position}")


def _filled_in(content: Any, values: Mapping[str, float]) -> Any:
    """With these numbers in place of their names."""
    if isinstance(content, Mapping):
        return {key: _filled_in(value, values) for key, value in content.items()}
    if isinstance(content, list):
        return [_filled_in(value, values) for value in content]
    return _plain(values[content]) if isinstance(content, str) and content in values else content


class GivenData:
    """The keywords of one call, which no later change to an array, a frame or a file reaches."""

    def __init__(self, keywords: Mapping[str, Any], takes_arrays: bool) -> None:
        """Where a list has an entry for each interval, a call `takes_arrays` no more than a file does."""
        content = {key: value for key, value in keywords.items() if not (key == "look" and value is None)}
        self._by_path: dict[str, Array] = {}
        named = _with_arrays(content, AT.file, self._by_path) if takes_arrays else content
        self.source = Kept(named)
        self._named = named if self._by_path else {}
        self.arrays = {_symbol(position): array for position, array in enumerate(self._by_path.values())}
        shapes = [array.shape for array in self.arrays.values()]
        try:
            self.shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise refusal(AT, f"arrays of shapes {listing(map(str, shapes), 'and')} do not broadcast") from None
        if 0 in self.shape:
            raise refusal(AT, "the data are empty arrays")

    def _value(self, array: Array, index: Sequence[int]) -> float:
        return float(np.broadcast_to(array, self.shape)[tuple(index)])

    def at(self, index: Sequence[int]) -> "GivenData":
        """One set of the batch."""
        values = {symbol.name: self._value(array, index) for symbol, array in self.arrays.items()}
        return GivenData(_filled_in(self._named, values), takes_arrays=False)

    def words(self, index: Sequence[int]) -> str:
        """What tells one set of the batch from the others, as in "control.events = 3"."""
        values = {path.removeprefix(f"{AT}."): self._value(array, index) for path, array in self._by_path.items()}
        return ", ".join(f"{key} = {value:.6g}" for key, value in values.items())


def _read(spec: Plan, trials: Mapping[str, Trial], data: GivenData) -> dict[str, Analysis]:
    """Each trial's analysis, with these data as `observed` and with their requirements alone."""
    names = {symbol.name: partial(sp.sympify, symbol) for symbol in data.arrays}
    with data.source.opened(AT.file) as document:
        plan, problems = add_data(replace(spec, alternatives={}), document, plan_is_sound=True, hypothetical=names)
    if problems:
        raise SpecError(problems)
    protocol = plan.main.protocol
    analyses, found = {}, {}
    for name, trial in trials.items():
        analysis = protocol.substudies[name] if protocol else plan.main
        analyses[name] = replace(analysis, requirements=analysis.requirements[len(trial.analysis.requirements) :])
        found[name] = fixed_failures(analyses[name], trial.constants)
    if any(found.values()):
        raise SpecError(protocol.roster.merged(found) if protocol else chain(*found.values()))
    return analyses


def _read_batch(spec: Plan, trials: Mapping[str, Trial], data: GivenData) -> dict[str, Analysis]:
    """The same, but that a set of data which breaks a rule is refused in the words that it would get alone."""
    try:
        analyses = _read(spec, trials, data)
    except SpecError:
        if data.arrays:
            _read(spec, trials, data.at([0] * len(data.shape)))
        raise
    holds = np.ones(data.shape, bool)
    for name, analysis in analyses.items():
        values = {**trials[name].constants, **data.arrays}
        for requirement in analysis.requirements:
            if not requirement.value.free_symbols.isdisjoint(data.arrays):
                holds &= requirement.domain.holds(evaluate(requirement.value, values))
    # One that fails here by rounding alone passes there.
    for index in map(np.ndarray.tolist, np.argwhere(~holds)):
        try:
            _read(spec, trials, data.at(index))
        except SpecError as error:
            where = f"at index {index_words(index)}, "
            raise SpecError(Problem(problem.at, where + problem.message) for problem in error.problems) from None
    return analyses


def _check(trial: Trial, data: Sequence[Values], shape: tuple[int, ...]) -> None:
    """What the data's own rules leave: their rows, and a prior that depends on them."""
    for arm, own in zip(trial.arms, data, strict=True):
        check_rows(arm, own)
        if arm.sampling.group_likelihood.is_normal and N in own and np.any(own[N] == 0) and np.any(own[N] > 0):
            raise refusal(AT, "a normal arm is either empty or not; ask for n = 0 in a call of its own")
    if any(arm.reduced.depends_on_data for arm in trial.arms):
        in_full = [{symbol: flat(value, shape) for symbol, value in own.items()} for own in data] if shape else data
        if problems := data_problems(trial, in_full):
            raise SpecError(problems)


def batch_of(spec: Plan, trials: Mapping[str, Trial], data: GivenData) -> dict[str, list[Values]]:
    """For each of the `trials`, its arms' data, flattened. They are the substudies', or the main model's only one."""
    batch: dict[str, list[Values]] = {}
    for name, analysis in _read_batch(spec, trials, data).items():
        of_arms = trials[name].data(analysis.scenarios["observed"], data.arrays)
        _check(trials[name], of_arms, data.shape)
        batch[name] = [flattened(own, data.shape) for own in of_arms] if data.shape else of_arms
    return batch
