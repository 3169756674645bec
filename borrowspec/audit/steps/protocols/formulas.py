"""The value of a printed formula about several arms or groups, in one instance of the trial.

Each variable of a sum or an integral has fixed nodes, which lie along an axis of their own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import log_sum, value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps import arithmetic
from borrowspec.audit.steps.looks.formulas import name_of
from borrowspec.graph.derivation.forms import OrderedProduct, OrderedSum, Over, ProductOver
from borrowspec.graph.derivation.protocol_terms import EACH

AXES = 3


def along(values: Array, axis: int) -> Array:
    """A flat array, laid along one of the axes."""
    return np.reshape(values, [-1 if other == axis else 1 for other in range(AXES)])


@dataclass(frozen=True)
class Place:
    """What the free letters of an equation stand for."""

    each: str = ""
    """The name of arm or group g."""
    other: str = ""
    components: tuple[int, ...] = ()
    """Those that count as component k."""
    x: float = np.nan


@dataclass(frozen=True)
class Nodes:
    """A rule for one variable."""

    axis: int
    log_weights: Array
    values: Array = np.nan
    """Only an integral with limits needs them."""


@dataclass(frozen=True)
class Claim:
    """The value that a name is known to have somewhere."""

    place: Place
    value: float
    unit: float = 1.0
    """Differences are measured in it. At 0 the value is a logarithm."""
    beside: Place | None = None
    """For a quantile, which may be an atom: the value lies between those at `place` and here."""


@dataclass(frozen=True)
class Instance:
    """A trial in numbers: all that an equation may use, and the `claims` that its result must meet."""

    values: Mapping[sp.Basic, Callable[[Place], Points]]
    nodes: Mapping[sp.Symbol, Callable[[Place], Nodes]]
    members: Mapping[sp.Basic, Callable[[Place], Sequence[str]]]
    """Of each set that a product runs over. The index by itself stands for all."""
    claims: Mapping[sp.Basic, Sequence[Claim]]
    is_made_up: bool = False
    """Whether its claims are no numbers of the main computation."""
    kept: dict[tuple[sp.Basic, Place], Points] = field(default_factory=dict)


class Evaluation:
    """`definitions` give the printed formula of each name that the instance does not give."""

    def __init__(self, instance: Instance, definitions: Mapping[sp.Basic, sp.Expr]) -> None:
        self._instance = instance
        self._definitions = definitions

    def value(self, formula: sp.Basic, place: Place) -> Points:
        if name := formula if formula.is_Symbol else name_of(formula):
            return self._named(name, place)
        if formula.is_Atom:
            return Points(value_of(formula, {}))
        if isinstance(formula, ProductOver):
            return self._product(formula, place)
        if isinstance(formula, Over):
            return self._total(formula.term, self._nodes(formula.variable, place), place)
        if isinstance(formula, sp.Integral):
            return self._integral(formula, place)
        parts = [self.value(argument, place) for argument in formula.args]
        if isinstance(formula, sp.Add | OrderedSum):
            return arithmetic.total(parts)
        if isinstance(formula, sp.Mul | OrderedProduct):
            return arithmetic.product(parts)
        return arithmetic.call(type(formula), parts)

    def _named(self, name: sp.Basic, place: Place) -> Points:
        if name in self._instance.values:
            if (name, place) not in self._instance.kept:
                self._instance.kept[name, place] = self._instance.values[name](place)
            return self._instance.kept[name, place]
        if name not in self._definitions:
            raise Unchecked(f"no equation defines '{name}'")
        return self.value(self._definitions[name], place)

    def _nodes(self, variable: sp.Symbol, place: Place) -> Nodes:
        if variable not in self._instance.nodes:
            raise Unchecked(f"'{variable}' is no variable of this model")
        return self._instance.nodes[variable](place)

    def _product(self, formula: ProductOver, place: Place) -> Points:
        (over, term), factors = formula.args, [Points(np.float64(1))]
        for member in self._instance.members[over if over.is_Symbol else over.rhs](place):
            # A factor is that of its member alone, so it is the same wherever the product is taken.
            inner = Place(each=member) if formula.variable == EACH else replace(place, other=member)
            factors.append(self.value(term, inner))
        return arithmetic.product(factors)

    def _total(self, term: sp.Expr, nodes: Nodes, place: Place) -> Points:
        value = self.value(term, place)
        # Where a node has no weight or the term overflows, the main computation may have no number.
        logs = np.nan_to_num(value.log_size + nodes.log_weights, nan=-np.inf, neginf=-np.inf, posinf=np.inf)
        parts = []
        for is_negative in (False, True):
            chosen = np.where(arithmetic.is_negative(value) == is_negative, logs, -np.inf)
            parts.append(arithmetic.from_log(log_sum(chosen, nodes.axis, keepdims=True), is_negative))
        return arithmetic.total(parts)

    def _integral(self, integral: sp.Integral, place: Place) -> Points:
        *inner, (variable, lower, upper) = integral.limits
        nodes = self._nodes(variable, place)
        low, high = (self.value(end, place).x for end in (lower, upper))
        log_weights = np.where((nodes.values < low) | (nodes.values > high), -np.inf, nodes.log_weights)
        term = sp.Integral(integral.function, *inner) if inner else integral.function
        return self._total(term, replace(nodes, log_weights=log_weights), place)
