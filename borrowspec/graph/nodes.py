"""The nodes of the graph. Each is a function of one variable, usually a density, with one SymPy `definition`.

The primitive kinds are `Point`, `Member`, `Observed`, `Mixture`, `Product`, `Marginal`, `Truncated` and `Transform`.
`Linked` and `MetaAnalytic` name two common arrangements of those, so that an evaluator can recognise them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import sympy as sp

from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.distributions.family import Family
from borrowspec.errors import Location
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import V, X
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.rows import PatientColumns
from borrowspec.spec.tree import UNBOUNDED, Bounds, Link, MetaAnalysis, Setting, Study, hull, intersection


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


class Arrangement(Node):
    """A node that stands for others, and so has their definition."""

    @property
    @abstractmethod
    def expanded(self) -> Node: ...

    def definition(self, x: sp.Expr) -> sp.Expr:
        return self.expanded.definition(x)

    @property
    def support(self) -> Bounds:
        return self.expanded.support

    def average(self, variable: sp.Symbol, formula: sp.Expr, within: Bounds = UNBOUNDED) -> sp.Expr:
        return self.expanded.average(variable, formula, within)


@dataclass(frozen=True)
class Declared(Arrangement):
    """A prior, with where the spec declares it and in what role."""

    distribution: Node
    at: Location = field(compare=False)
    role: str | None = None

    @property
    def expanded(self) -> Node:
        return self.distribution

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.distribution,)


@dataclass(frozen=True)
class Linked(Arrangement):
    """Normal around a historical effect on the working scale, with that effect integrated out."""

    historical: Node
    variance: sp.Expr
    scale: Scale
    typed: Link | None = field(default=None, compare=False)
    """The link as the spec gives it. None once several are merged."""

    def over(self, effect: sp.Symbol) -> Marginal:
        """As a marginal over the historical effect, under that name."""
        centre = self.scale.coordinate.xreplace({X: effect})
        return Marginal(effect, self.historical, normal_around(centre, self.variance, self.scale))

    @cached_property
    def expanded(self) -> Node:
        return self.over(sp.Dummy("h", real=True))

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.historical,)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return (self.variance,)


@dataclass(frozen=True)
class MetaAnalytic(Arrangement):
    """The value in a new study, given earlier studies that are exchangeable with it but for covariates and strata."""

    analysis: MetaAnalysis
    mean: Node | None
    """The prior of the studies' mean on the working scale, where every covariate is 0. None is flat."""
    heterogeneity: Node
    """The prior of their standard deviation there. With strata, that of the new study's."""
    coefficients: tuple[Node | None, ...] = ()
    """The priors of the analysis's `coefficients`, in their order. None is flat."""
    strata: tuple[Node, ...] = ()
    """The priors of the standard deviations of the analysis's `strata`, in their order."""

    @property
    def mean_parts(self) -> tuple[Weighted, ...]:
        return parts_of(self.mean)

    @property
    def heterogeneity_parts(self) -> tuple[Weighted, ...]:
        return parts_of(self.heterogeneity)

    @property
    def coefficient_priors(self) -> dict[str, Node | None]:
        return dict(zip(self.analysis.coefficients, self.coefficients, strict=True))

    @property
    def stratum_priors(self) -> dict[str | None, Node]:
        """By a setting's `stratum`, which is None for all if there are no strata."""
        return dict(zip(self.analysis.strata, self.strata, strict=True)) or {None: self.heterogeneity}

    def with_priors(self, change: Callable[[Node], Node]) -> "MetaAnalytic":
        """The same with each prior changed, unless it is flat."""
        mean, *coefficients = (prior and change(prior) for prior in (self.mean, *self.coefficients))
        sds = {stratum: change(prior) for stratum, prior in self.stratum_priors.items()}
        strata = tuple(sds[name] for name in self.analysis.strata)
        return MetaAnalytic(self.analysis, mean, sds[self.analysis.current.stratum], tuple(coefficients), strata)

    def study_value(self, mean: sp.Expr, heterogeneity: sp.Expr) -> Transform:
        """The distribution of any one study's true value, given its mean and the standard deviation."""
        return normal_around(mean, heterogeneity**2, self.analysis.likelihood.scale)

    def one_study(self, rows: Sequence[Study], means: Sequence[sp.Expr], heterogeneity: sp.Expr) -> Marginal:
        """The likelihood of one study, given each row's mean. Its rows share a random effect, and so an integral."""
        likelihood = self.analysis.likelihood
        effect = sp.Dummy("e", real=True)
        if len(rows) == 1:
            return Marginal(
                effect, self.study_value(means[0], heterogeneity), Observed(likelihood, rows[0].data, effect)
            )
        values = (likelihood.scale.value.xreplace({V: mean + effect}) for mean in means)
        terms = tuple(Observed(likelihood, row.data, value) for row, value in zip(rows, values, strict=True))
        return Marginal(effect, Member(NORMAL, (sp.S.Zero, heterogeneity**2)), Product(terms))

    @cached_property
    def expanded(self) -> Node:
        mean = sp.Dummy("mu", real=True)
        slopes = {name: sp.Dummy("beta", real=True) for name in self.analysis.coefficients}
        sds = {stratum: sp.Dummy("tau", positive=True) for stratum in self.stratum_priors}

        def mean_at(setting: Setting) -> sp.Expr:
            return mean + sp.Add(*(slope * setting.covariates[name] for name, slope in slopes.items()))

        current = self.analysis.current
        studies = [
            self.one_study(rows, [mean_at(row.setting) for row in rows], sds[rows[0].setting.stratum])
            for rows in self.analysis.rows_by_study
        ]
        joint: Node = Marginal(
            mean, self.mean, Product((self.study_value(mean_at(current), sds[current.stratum]), *studies))
        )
        for name, prior in self.coefficient_priors.items():
            joint = Marginal(slopes[name], prior, joint)
        for stratum, prior in self.stratum_priors.items():
            joint = Marginal(sds[stratum], prior, joint)
        return Truncated(joint)

    @property
    def children(self) -> tuple[Node, ...]:
        priors = self.mean, *self.coefficients, *self.stratum_priors.values()
        return tuple(prior for prior in priors if prior is not None)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        rows = self.analysis.included
        settings = self.analysis.current, *(row.setting for row in rows)
        return (
            *(value for row in rows for value in row.data.values()),
            *(value for setting in settings for value in setting.covariates.values()),
        )


def is_normal(node: Node, scale: Scale) -> bool:
    """Whether it is a normal distribution on that working scale, and not truncated."""
    return isinstance(node, Member) and node.family is NORMAL_ON[scale] and node.cut == UNBOUNDED
