"""Nodes that name a common arrangement of the primitive ones, so that an evaluator can recognise it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.errors import Location
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import V, X
from borrowspec.graph.nodes import (
    Marginal,
    Member,
    Node,
    Observed,
    Product,
    Transform,
    Truncated,
    Weighted,
    normal_around,
    parts_of,
)
from borrowspec.spec.tree import UNBOUNDED, Bounds, Link, MetaAnalysis, Setting, Study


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
