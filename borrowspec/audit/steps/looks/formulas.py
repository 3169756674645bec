"""The value of a printed formula about looks, in one trial.

Values are arrays with an axis for each group's outcome, for each group's outcome in an inner sum, and for each group's
parameter. A product is kept as its factors until it is summed, so that two groups never need all their axes at once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import log_size_of, value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.looks.course import Course, Outcome, Stage
from borrowspec.expressions.symbols import Formal, V
from borrowspec.graph.derivation import look_terms as names
from borrowspec.graph.derivation.distributions import DensityAt
from borrowspec.graph.derivation.forms import Applied, FunctionName, OrderedProduct, OrderedSum, Over, plain
from borrowspec.graph.derivation.look_terms import BEFORE, EACH, FIRST, LookTerms, at_analysis, subscript_of

_AXES = 6
_FIRST_AXIS = {names.OUTCOME: 0, names.EARLIER: 2, names.FINAL: 2}
_TRUTH_AXIS = 4
_LARGEST_ARRAY = 10**7
_KEPT_DENSITIES = 32

_written_out = lru_cache(_KEPT_DENSITIES)(plain)


def name_of(formula: sp.Basic) -> Formal | FunctionName | None:
    """The symbol that a formula is, or the function that it calls; None for any other formula."""
    if isinstance(formula, Applied):
        return formula.function
    return formula if isinstance(formula, Formal) else None


def _along(values: Array, first_axis: int) -> Array:
    """An array, moved so that its axes start at this one."""
    shape = np.shape(values)
    return np.reshape(values, (1,) * first_axis + shape + (1,) * (_AXES - first_axis - len(shape)))


def _summed(factors: Iterable[Points], axes: Sequence[int]) -> Points:
    """The product of the factors, summed over some axes."""
    operands, lengths = [], [1] * _AXES
    for factor in factors:
        used = [axis for axis, length in enumerate(np.shape(factor.x)) if length > 1]
        operands += [np.squeeze(factor.x), used]
        for axis in set(used) - set(axes):
            lengths[axis] = factor.x.shape[axis]
    kept = [axis for axis, length in enumerate(lengths) if length > 1]
    return Points(np.einsum(*operands, kept, optimize=("greedy", _LARGEST_ARRAY)).reshape(lengths))


@dataclass(frozen=True)
class Place:
    """Where a formula is evaluated."""

    analysis: int | None
    """The index of analysis j."""
    values: Mapping[sp.Symbol, Array] = field(default_factory=dict)
    """Of each group's outcomes and parameter."""
    nodes: Mapping[sp.Symbol, Sequence[Array]] = field(default_factory=dict)
    """For each outcome, which of its analysis's nodes each group runs over."""


class Recursion:
    """Evaluates formulas. `definitions` give the printed formula of each name that the trial does not give."""

    def __init__(
        self, terms: LookTerms, course: Course, definitions: Mapping[sp.Basic, sp.Expr], effort: Effort
    ) -> None:
        self._terms = terms
        self._groups = terms.groups
        self._course = course
        self._definitions = definitions
        self._effort = effort
        self._tables: dict[FunctionName, list[Array]] = {}
        self._names: dict[sp.Basic, tuple[str | None, sp.Basic]] = {}

    def place(self, analysis: int | None) -> Place:
        """At the trial's truth, with no outcome yet."""
        return Place(analysis, dict(zip(self._terms.truths, map(np.float64, self._course.truths), strict=True)))

    def with_outcome(self, place: Place, outcome: sp.Symbol, analysis: int, is_tried: bool = False) -> Place:
        """With an outcome at every node of an analysis, or only at the one that `is_tried`."""
        values, chosen = dict(place.values), []
        for index, (group, nodes) in enumerate(zip(self._groups, self._course.nodes[analysis], strict=True)):
            chosen.append([self._course.tried[analysis][index]] if is_tried else np.arange(len(nodes.values)))
            values[group.part_of(outcome)] = _along(nodes.values[chosen[-1]], _FIRST_AXIS[outcome] + index)
        return replace(place, values=values, nodes={**place.nodes, outcome: chosen})

    def value(self, formula: sp.Basic, place: Place) -> Points:
        factors = self._factors(formula, place)
        return factors[0] if len(factors) == 1 else arithmetic.product(factors)

    def _factors(self, formula: sp.Basic, place: Place) -> list[Points]:
        """Values whose product is that of the formula."""
        if isinstance(formula, OrderedProduct):
            return [factor for part in formula.args for factor in self._factors(part, place)]
        if isinstance(formula, Applied):
            return self._call(formula, place)
        return [self._whole(formula, place)]

    def _whole(self, formula: sp.Basic, place: Place) -> Points:
        if formula.is_Symbol:
            return self._symbol(formula, place)
        if formula.is_Atom:
            return Points(value_of(formula, {}))
        if isinstance(formula, DensityAt):
            return self.value(_written_out(formula), place)
        if isinstance(formula, Over):
            return self._over(formula, place)
        if isinstance(formula, sp.Integral):
            return self._over_posterior(formula, place)
        parts = [self.value(argument, place) for argument in formula.args]
        if isinstance(formula, sp.Add | OrderedSum):
            return arithmetic.total(parts)
        return arithmetic.product(parts) if formula.is_Mul else arithmetic.call(type(formula), parts)

    # Names

    def _located(self, name: Formal | FunctionName, place: Place) -> tuple[sp.Basic, int]:
        """The name with the subscript j, and the index of the analysis that its own subscript means."""
        if name not in self._names:
            self._names[name] = subscript_of(name), at_analysis(name, EACH)
        subscript, general = self._names[name]
        analysis = place.analysis
        if subscript is None:
            analysis = self._course.planned
        elif subscript == FIRST:
            analysis = 0
        elif subscript == BEFORE and analysis is not None:
            analysis = self._course.stages[analysis].before
        if analysis is None:
            raise Unchecked(f"'{name}' belongs to no analysis here")
        return general, analysis

    def _definition(self, name: sp.Basic) -> sp.Expr:
        if name not in self._definitions:
            raise Unchecked(f"no equation defines '{name}'")
        return self._definitions[name]

    def _symbol(self, symbol: sp.Symbol, place: Place) -> Points:
        if symbol in place.values:
            return Points(place.values[symbol])
        general, analysis = self._located(symbol, place)
        stage = self._course.stages[analysis]
        if general == names.TOTAL_SIZE:
            return Points(np.float64(stage.total_size))
        for group, size in zip(self._groups, stage.sizes, strict=True):
            if general in (group.size, group.planned_size):
                return Points(np.float64(size))
        return self.value(self._definition(general), replace(place, analysis=analysis))

    def _call(self, call: Applied, place: Place) -> list[Points]:
        name = call.function
        if name in (self._terms.count_density, self._terms.count_factor):
            return [self._of_count(call, place)]
        if name == self._terms.posterior:
            atoms = enumerate(self._course.posterior)
            return [Points(_along(nodes.weights, _TRUTH_AXIS + index)) for index, nodes in atoms]
        general, analysis = self._located(name, place)
        if name.given:
            if call != name():
                raise Unchecked(f"the audit evaluates '{name}' only at its own variables")
            return self._factors(self._definition(general), replace(place, analysis=analysis))
        (outcome,) = call.arguments
        return [Points(_along(self._table(general, analysis)[np.ix_(*place.nodes[outcome])], _FIRST_AXIS[outcome]))]

    def _of_count(self, call: Applied, place: Place) -> Points:
        """A function of a count and its size, and perhaps of the parameter. It is 0 at an impossible count."""
        name, likelihood = call.function, self._terms.likelihood
        count, size, *truth = (self.value(argument, place).x for argument in (*call.arguments, *call.args[2]))
        count, *truth = np.broadcast_arrays(count, *truth)
        is_possible = (count >= 0) & (count <= value_of(likelihood.count_limit, {likelihood.size: size}))
        logs = np.where(is_possible, 0.0, -np.inf)
        if size:
            values = {**self._course.settings, name.variables[0]: count[is_possible], likelihood.size: size}
            if truth:
                values[V] = truth[0][is_possible]
            logs[is_possible] = log_size_of(self._definition(name).xreplace({self._terms.parameter: V}), values)
        return arithmetic.from_log(logs)

    def _grid(self, analysis: int) -> Outcome:
        return np.ix_(*(nodes.values for nodes in self._course.nodes[analysis]))

    def _table(self, name: FunctionName, analysis: int) -> Array:
        """A function of one outcome, at every node. The analyses are filled in order, as a recursion needs them."""
        tables = self._tables.setdefault(name, [])
        while len(tables) <= analysis:
            tables.append(self._tabulated(name, len(tables)))
        return tables[analysis]

    def _tabulated(self, name: FunctionName, analysis: int) -> Array:
        self._effort.spend()
        grid = self._grid(analysis)
        shape = np.broadcast_shapes(*map(np.shape, grid))
        if name == names.ERROR:
            return self._course.errors[analysis](grid)
        at_first = at_analysis(name, FIRST)
        formula = self._definition(at_first if analysis == 0 and at_first in self._definitions else name)
        value = self.value(formula, self.with_outcome(self.place(analysis), names.OUTCOME, analysis))
        return np.broadcast_to(value.x, _along(np.empty(shape), 0).shape).reshape(shape)

    # Sums and integrals

    def _region(self, region: sp.Symbol, place: Place) -> tuple[int, Array]:
        """The analysis whose outcomes it holds, and whether it holds each node."""
        general, analysis = self._located(region, place)
        leads_to: Stage | None = None
        if general in (names.LEADING, names.LEADING_WITHOUT_FUTILITY):
            leads_to = self._course.stages[analysis]
            going_on = names.CONTINUING if general == names.LEADING else names.UNSUCCESSFUL
            general, analysis = self._located(at_analysis(going_on, BEFORE), place)
        stage, grid = self._course.stages[analysis], self._grid(analysis)
        regions: dict[sp.Basic, Callable[[], Array]] = {
            names.POSSIBLE: lambda: np.True_,
            names.SUCCESS: lambda: stage.success(grid),
            names.PLANNED_SUCCESS: lambda: stage.success(grid),
            names.UNSUCCESSFUL: lambda: ~stage.success(grid),
            names.FUTILITY: lambda: stage.futility(grid) & ~stage.success(grid),
            names.ENDING: lambda: stage.ends(grid),
            names.CONTINUING: lambda: ~stage.ends(grid),
        }
        holds = regions[general]()
        if leads_to:
            holds = holds & leads_to.has_size_after(grid)
        return analysis, holds

    def _over(self, formula: Over, place: Place) -> Points:
        if formula.variable == names.ANALYSIS:
            indices = range(len(self._course.stages))
            return arithmetic.total([self.value(formula.term, replace(place, analysis=index)) for index in indices])
        outcome, first_axis = formula.variable, _FIRST_AXIS[formula.variable]
        analysis, holds = self._region(formula.args[0].rhs, place)
        factors = self._factors(formula.term, self.with_outcome(place, outcome, analysis))
        factors.append(Points(_along(1.0 * holds, first_axis)))
        for index, nodes in enumerate(self._course.nodes[analysis]):
            factors.append(Points(_along(nodes.weights, first_axis + index)))
        return _summed(factors, [first_axis, first_axis + 1])

    def _over_posterior(self, integral: sp.Integral, place: Place) -> Points:
        """An integral over the groups' parameters takes in each atom of the posterior within its limits."""
        values, within, axes = dict(place.values), [], []
        for truth, lower, upper in integral.limits:
            index = self._terms.truths.index(truth)
            axes.append(_TRUTH_AXIS + index)
            values[truth] = _along(self._course.posterior[index].values, axes[-1])
            within.append(Points(1.0 * ((values[truth] >= float(lower)) & (values[truth] <= float(upper)))))
        return _summed([*self._factors(integral.function, replace(place, values=values)), *within], axes)
