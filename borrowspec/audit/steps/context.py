"""What the evaluation of a formula carries along: the values of its bound variables, and a record of its work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.spans import Points
from borrowspec.audit.steps.arithmetic import with_new_axis
from borrowspec.audit.steps.definitions import Definition, Definitions
from borrowspec.audit.steps.scope import NameScope
from borrowspec.audit.steps.variables import Variables


@dataclass
class Trace:
    """What one evaluation of an equation drew on."""

    definitions: set[Definition] = field(default_factory=set)
    variables: dict[sp.Symbol, float] = field(default_factory=dict)
    """The values at which its free variables were tried."""
    is_sampled: bool = False
    """Whether an integral had so many dimensions that it was sampled, which is less accurate."""
    lacks_a_value: bool = False
    """Whether it needed a number that the main computation does not give, such as a mean that does not exist."""


@dataclass(frozen=True)
class Bindings:
    """Everything that a formula's value depends on."""

    scope: NameScope
    variables: Variables
    definitions: Definitions
    effort: Effort
    trial: int
    """Which of the values to take for each free variable."""
    record: Trace = field(default_factory=Trace)
    bound: Mapping[sp.Symbol, Points] = field(default_factory=dict)
    """Variables of integration, arguments of functions, and the columns of a table. Their shapes broadcast."""
    atoms: frozenset[sp.Symbol] = frozenset()
    """The bound variables that stand on an atom, where a density means a probability."""

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(np.shape(points.x) for points in self.bound.values()))

    def binding(self, variable: sp.Symbol, points: Points, is_atom: bool = False) -> "Bindings":
        atoms = self.atoms | {variable} if is_atom else self.atoms - {variable}
        return replace(self, bound={**self.bound, variable: points}, atoms=atoms)

    def unbound(self) -> "Bindings":
        """For a constant, such as the integral that normalises a density."""
        return replace(self, bound={}, atoms=frozenset())

    def deeper(self) -> "Bindings":
        """With one more axis, for the nodes of an inner integral."""
        return replace(self, bound={variable: with_new_axis(points) for variable, points in self.bound.items()})

    def for_component(self, position: int) -> "Bindings":
        return replace(self, scope=self.scope.fit.scope(self.scope.subject, position))

    def is_on_atom(self, argument: sp.Expr) -> bool:
        """Whether the argument of a density is a variable that stands on an atom."""
        if argument in self.bound:
            return argument in self.atoms
        if not argument.is_Symbol or self.scope.referent(argument) is not None:
            return False
        return self.variables.value(argument, self.trial).is_atom


Evaluate = Callable[[sp.Basic, Bindings], Points]
"""The evaluator, which is handed to the functions that need it for the formula inside a sum or an integral."""
