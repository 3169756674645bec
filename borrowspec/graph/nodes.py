"""The nodes of the graph. Each is a function of one variable, usually a density, with one SymPy `definition`.

The primitive kinds are `Point`, `Member`, `Observed`, `Mixture`, `Product`, `Marginal`, `Truncated` and `Transform`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

import sympy as sp

from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.rows import PatientColumns
from borrowspec.spec.tree import UNBOUNDED, Bounds, hull, intersection


class Node(ABC):
    @abstractmethod
    def definition(self, x: sp.Expr) -> sp.Expr:
        """Its value at x, on the variable's own scale, for any x within `support`."""

    @property
    @abstractmethod
    def support(self) -> Bounds:
        """Outside these bounds it is 0."""

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        """The weights, arguments and bounds that it holds itself, not through its children."""
        return ()

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        """The constants, hyperparameters and data that it depends on."""
        direct = frozenset(sp.Tuple(*self.formulas).free_symbols)
        return direct.union(*(child.symbols for child in self.children))

    def walk(self) -> Iterator["Node"]:
        """Itself, and every node below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        """The integral of a formula in `variable` against this node, over the part of its support `within` bounds."""
        lower, upper = intersection(self.support, within)
        return sp.Integral(self.definition(variable) * formula, (variable, lower, upper))


def restricted(formula: sp.Expr, x: sp.Expr, bounds: Bounds) -> sp.Expr:
    """The formula where x lies within the bounds, and 0 elsewhere."""
    lower, upper = bounds
    conditions = []
    if lower != -sp.oo:
        conditions.append(sp.Ge(x, lower, evaluate=False))
    if upper != sp.oo:
        conditions.append(sp.Le(x, upper, evaluate=False))
    if not conditions:
        return formula
    return sp.Piecewise((formula, sp.And(*conditions)), (0, True), evaluate=False)


@dataclass(frozen=True)
class Placeholder(Node):
    """A node that is known only by a name, such as p(θ). A derivation builds on it to print a definition in general."""

    density: Callable[[sp.Expr], sp.Expr]
    bounds: Bounds = UNBOUNDED

    def definition(self, x: sp.Expr) -> sp.Expr:
        return self.density(x)

    @property
    def support(self) -> Bounds:
        return self.bounds


@dataclass(frozen=True)
class Point(Node):
    """All the probability on one value."""

    value: sp.Expr

    def definition(self, x: sp.Expr) -> sp.Expr:
        return sp.DiracDelta(x - self.value)

    @property
    def support(self) -> Bounds:
        return self.value, self.value

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return (self.value,)

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        return restricted(sp.sympify(formula).xreplace({variable: self.value}), self.value, within)


@dataclass(frozen=True)
class Member(Node):
    """A member of a family."""

    family: Family
    parameters: tuple[sp.Expr, ...]
    cut: Bounds = UNBOUNDED
    """Set by the rewrite that merges a `Truncated` member into one node. The graph as it is built has none."""

    def at_parameters(self, formula: sp.Expr, x: sp.Expr = X) -> sp.Expr:
        """One of the family's formulas, for this member and at x."""
        return formula.xreplace({**dict(zip(self.family.parameters, self.parameters, strict=True)), X: x})

    def definition(self, x: sp.Expr) -> sp.Expr:
        density = self.at_parameters(self.family.density, x)
        if self.family.normalised and self.cut == UNBOUNDED:
            return density
        t = sp.Dummy("t", real=True)
        return density / sp.Integral(self.at_parameters(self.family.density, t), (t, *self.support))

    @property
    def support(self) -> Bounds:
        whole = self.family.support
        return intersection((self.at_parameters(whole.lower), self.at_parameters(whole.upper)), self.cut)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return (*self.parameters, *self.cut)


@dataclass(frozen=True, eq=False)
class Observed(Node):
    """The likelihood of one outcome, as a function of the variable."""

    likelihood: Likelihood
    data: Mapping[sp.Symbol, sp.Expr]
    """What stands for the likelihood's symbols of the outcome and the size."""
    parameter: sp.Expr = X
    """The likelihood's parameter, in terms of the variable X."""

    def definition(self, x: sp.Expr) -> sp.Expr:
        return self.likelihood.density.xreplace({**self.data, X: self.parameter.xreplace({X: x})})

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        """Those of the outcome's distribution, as in Binomial(n, θ)."""
        return tuple(argument.xreplace({**self.data, X: self.parameter}) for argument in self.likelihood.arguments)

    @property
    def support(self) -> Bounds:
        scale = self.likelihood.scale
        return (scale.lower, scale.upper) if self.parameter == X else UNBOUNDED

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(sp.Tuple(self.parameter, *self.data.values()).free_symbols - {X})


@dataclass(frozen=True)
class Factor(Node):
    """A factor of a likelihood that is free of the variable. It bears only on the variables that arms share."""

    formula: sp.Expr

    def definition(self, x: sp.Expr) -> sp.Expr:
        return self.formula

    @property
    def support(self) -> Bounds:
        return UNBOUNDED

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return (self.formula,)


@dataclass(frozen=True)
class Weighted:
    """One part of a mixture."""

    weight: sp.Expr
    distribution: Node
    name: str = field(default="", compare=False)
    """Empty for a value of a `discrete` prior, and once the mixture is flattened."""


@dataclass(frozen=True)
class Mixture(Node):
    parts: tuple[Weighted, ...]

    def definition(self, x: sp.Expr) -> sp.Expr:
        terms = []
        for part in self.parts:
            density = part.distribution.definition(x)
            if part.distribution.support != self.support:
                density = restricted(density, x, part.distribution.support)
            terms.append(part.weight * density)
        return sp.Add(*terms)

    @cached_property
    def support(self) -> Bounds:
        return reduce(hull, (child.support for child in self.children))

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(part.distribution for part in self.parts)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return tuple(part.weight for part in self.parts)

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        return sp.Add(*(part.weight * part.distribution.average(variable, formula, within) for part in self.parts))


def parts_of(node: Node | None) -> tuple[Weighted, ...]:
    """The parts of a mixture. Any other node is one part of weight 1, and None has none."""
    if node is None:
        return ()
    if isinstance(node, Mixture):
        return node.parts
    return (Weighted(sp.S.One, node),)


@dataclass(frozen=True, eq=False)
class ObservedRows(Node):
    """The likelihood of a table of patients, whose rows are independent."""

    likelihood: Likelihood
    table: PatientColumns
    settings: Mapping[sp.Symbol, sp.Expr]
    """What stands for those of the likelihood's settings that are uncertain."""

    def definition(self, x: sp.Expr) -> sp.Expr:
        assert self.likelihood.rows is not None
        factors = []
        for cells in zip(*self.table.columns.values(), strict=True):
            values = dict(zip(self.table.columns, map(sp.S, cells), strict=True))
            factors.append(self.likelihood.rows.density.xreplace({**values, **self.settings, X: x}))
        return sp.Mul(*factors)

    @property
    def support(self) -> Bounds:
        return self.likelihood.scale.lower, self.likelihood.scale.upper


@dataclass(frozen=True)
class Product(Node):
    """Independent terms: groups of data, or a prior and a likelihood."""

    terms: tuple[Node, ...]

    def definition(self, x: sp.Expr) -> sp.Expr:
        return sp.Mul(*(term.definition(x) for term in self.terms))

    @property
    def support(self) -> Bounds:
        return reduce(intersection, (term.support for term in self.terms))

    @property
    def children(self) -> tuple[Node, ...]:
        return self.terms


@dataclass(frozen=True)
class Marginal(Node):
    """A `body` that depends on another `variable`, averaged over that variable's `prior`."""

    variable: sp.Symbol
    prior: Node | None
    """None is flat, on the whole line."""
    body: Node

    def _averaged(self, formula: sp.Expr) -> sp.Expr:
        if self.prior is None:
            return sp.Integral(formula, (self.variable, *UNBOUNDED))
        return self.prior.average(self.variable, formula)

    def definition(self, x: sp.Expr) -> sp.Expr:
        density = self.body.definition(x)
        if self.body.support != self.support:
            density = restricted(density, x, self.body.support)
        return self._averaged(density)

    @property
    def support(self) -> Bounds:
        # An end that moves with the variable bounds nothing.
        lower, upper = self.body.support
        return (-sp.oo if lower.has(self.variable) else lower, sp.oo if upper.has(self.variable) else upper)

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.body,) if self.prior is None else (self.prior, self.body)

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(child.symbols for child in self.children)) - {self.variable}

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        return self._averaged(self.body.average(variable, formula, within))


@dataclass(frozen=True)
class Truncated(Node):
    """A node within bounds, divided by its integral there. Without bounds, it only normalises."""

    whole: Node
    cut: Bounds = UNBOUNDED

    @property
    def mass(self) -> sp.Expr:
        return self.whole.average(sp.Dummy("t", real=True), sp.S.One, self.cut)

    def definition(self, x: sp.Expr) -> sp.Expr:
        return self.whole.definition(x) / self.mass

    @property
    def support(self) -> Bounds:
        return intersection(self.whole.support, self.cut)

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.whole,)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return self.cut

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        return self.whole.average(variable, formula, intersection(self.cut, within)) / self.mass


@dataclass(frozen=True)
class Transform(Node):
    """A distribution on the working scale, carried over to the variable's own."""

    working: Node
    scale: Scale

    def definition(self, x: sp.Expr) -> sp.Expr:
        coordinate, slope = (formula.xreplace({X: x}) for formula in (self.scale.coordinate, self.scale.slope))
        return self.working.definition(coordinate) * slope

    @property
    def support(self) -> Bounds:
        return self.scale.lower, self.scale.upper

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.working,)


def normal_around(mean: sp.Expr, variance: sp.Expr, scale: Scale) -> Transform:
    """Normal on the working scale, with this mean and variance there."""
    return Transform(Member(NORMAL, (mean, variance)), scale)


def is_normal(node: Node, scale: Scale) -> bool:
    """Whether it is a normal distribution on that working scale, and not truncated."""
    return isinstance(node, Member) and node.family is NORMAL_ON[scale] and node.cut == UNBOUNDED
