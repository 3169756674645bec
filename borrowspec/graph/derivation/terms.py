"""The vocabulary that the steps share: symbols, named functions, and the numbered components of a prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from borrowspec.distributions.families import BETA
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.special import Beta, Gamma, defined
from borrowspec.expressions.symbols import Formal, X, positive, real
from borrowspec.graph.arrangements import Linked, MetaAnalytic
from borrowspec.graph.cases import closure
from borrowspec.graph.components import Component
from borrowspec.graph.derivation.blocks import EquationSubject
from borrowspec.graph.derivation.forms import Applied, FunctionName, Meaning, OrderedProduct
from borrowspec.graph.derivation.names import label
from borrowspec.graph.nodes import Member, Node, Point, Truncated, Weighted, is_normal, parts_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.tree import UNBOUNDED

MOST_WRITTEN_OUT = 4
"""Components beyond this many are tabulated, and no longer given a formula each."""
_LARGEST_WHOLE_SHAPE, _LARGEST_FACTORIAL = 20, 6
"""Up to these, a beta or gamma density is written with its numbers multiplied out."""

DATA, REPLICATE = real("y"), real(r"\tilde{y}")
POINT = real("x")
"""The argument of a distribution function."""
ROW, COLUMN = real("i"), real("j")
"""The index of a study or a patient, and that of a covariate."""
STUDY_EFFECT = real(r"\theta_{i}")
PATIENT_OUTCOME, TREATED, COVARIATE = real("y_{i}"), real("z_{i}"), real("x_{i,j}")
COEFFICIENT, COEFFICIENTS = real(r"\gamma_{j}"), real(r"\gamma")
"""That of covariate j, and those of all the covariates."""

HISTORICAL = real(r"\theta_{\mathrm{H}}")
HISTORICAL_MEAN, HISTORICAL_VARIANCE = real(r"m_{\mathrm{H}}"), positive(r"v_{\mathrm{H}}")
LINK_VARIANCE = positive("d")

UPDATED_WEIGHT = positive("w_{k}^{*}")
WHOLE_PREDICTIVE = positive("f")

LIKELIHOOD = FunctionName("L", [X], meaning=Meaning.LIKELIHOOD)
PRIOR = FunctionName("p_{k}", [X], meaning=Meaning.PRIOR)
POSTERIOR = FunctionName("p_{k}", [X], [DATA], Meaning.POSTERIOR)
CDF = FunctionName("F_{k}", [POINT], meaning=Meaning.CDF)
WHOLE_PRIOR = FunctionName("p", [X], meaning=Meaning.WHOLE_PRIOR)
WHOLE_POSTERIOR = FunctionName("p", [X], [DATA], Meaning.WHOLE_POSTERIOR)
WHOLE_CDF = FunctionName("F", [POINT], meaning=Meaning.WHOLE_CDF)


def density_name(variable: sp.Symbol, *given: sp.Symbol) -> FunctionName:
    """p(variable | given), for a variable other than the parameter."""
    return FunctionName("p", [variable], given)


HISTORICAL_PRIOR = density_name(HISTORICAL)
AROUND_HISTORICAL = FunctionName("p", [X], [HISTORICAL])

HISTORY = real("D")
STUDY_LIKELIHOOD = FunctionName("L_{i}", [STUDY_EFFECT])
NEW_STUDY = FunctionName("p", [X], [HISTORY], Meaning.PRIOR)


def covariate(column: int) -> sp.Symbol:
    """Stands for one column of the table of patients or of studies, counted from 0."""
    return real(f"x_{{i,{column + 1}}}")


def on_scale(scale: Scale) -> str:
    """Such as " on the log scale"; nothing for the parameter's own."""
    return "" if scale == IDENTITY else f" on the {scale.name} scale"


def updated_parameters(rule: ConjugateRule) -> tuple[Formal, ...]:
    """The symbols of the posterior's parameters: those of the prior, with a star."""
    return tuple(Formal(f"{symbol.name}_{{k}}^{{*}}", **symbol.assumptions0) for symbol in rule.family.parameters)


def at_parameters(formula: sp.Expr, family: Family, values: Sequence[sp.Expr], variable: sp.Expr = X) -> sp.Expr:
    """One of a family's formulas, with these values for its parameters."""
    return Member(family, tuple(values)).at_parameters(formula, variable)


def in_general(family: Family) -> Member:
    """The family, as a node whose parameters are still symbols."""
    return Member(family, family.parameters)


def kernel_of(density: sp.Expr) -> sp.Expr:
    """The density without its factors that do not involve the parameter."""
    return density.as_independent(X, as_Add=False)[1]


def shown_at(formula: sp.Expr, member: Member) -> sp.Expr:
    """A formula of the member's family at its parameters, in the form that it has in general. `doit` multiplies out."""
    values = dict(zip(member.family.parameters, member.parameters, strict=True))
    used = [symbol for symbol in values if formula.has(symbol)]
    return sp.Subs(formula, used, [values[symbol] for symbol in used])


def is_explicit(node: Node) -> bool:
    """Whether its density is a formula with no integral in it."""
    return isinstance(node, Member) and node.family.normalised and node.cut == UNBOUNDED


def _written_density(member: Member, variable: sp.Symbol) -> sp.Expr:
    """The member's definition. Its numbers are multiplied out only where that leaves a simple polynomial factor."""
    are_whole = all(value.is_Integer and value <= _LARGEST_WHOLE_SHAPE for value in member.parameters)
    if not (are_whole and set(member.family.parameters) <= set(BETA.parameters)):
        return shown_at(in_general(member.family).definition(variable), member)

    def is_small_factorial(part: sp.Basic) -> bool:
        return isinstance(part, Beta | Gamma) and all(x.is_Integer and x <= _LARGEST_FACTORIAL for x in part.args)

    return member.definition(variable).replace(is_small_factorial, defined)


def written_average(node: Node, variable: sp.Symbol, formula: sp.Expr) -> sp.Expr:
    """The average of a formula over a single value or an explicit density, with that density written out first."""
    if not isinstance(node, Member):
        return node.average(variable, formula)
    density = _written_density(node, variable)
    return sp.Integral(formula if density == 1 else OrderedProduct(density, formula), (variable, *node.support))


def over_range(integrand: sp.Expr, scale: Scale, variable: sp.Symbol = X) -> sp.Integral:
    """The integral over all the values that a parameter on this scale can take."""
    return sp.Integral(integrand, (variable, scale.lower, scale.upper))


def inner_nodes(node: Node) -> Iterator[Node]:
    """A component's distribution, then the one that it links or truncates, and so on."""
    yield node
    if isinstance(node, Linked | Truncated):
        yield from inner_nodes(node.children[0])


def is_discrete(parts: Sequence[Weighted]) -> bool:
    return all(isinstance(part.distribution, Point) for part in parts)


def has_conjugate_mean(node: MetaAnalytic) -> bool:
    """Whether, given the heterogeneity, the mean of the studies and any coefficients have a normal posterior."""
    priors = [parts_of(prior) for prior in (node.mean, *node.coefficients) if prior]
    is_flat_or_normal = all(len(parts) == 1 and is_normal(parts[0].distribution, IDENTITY) for parts in priors)
    return node.analysis.likelihood.is_normal and is_flat_or_normal


@dataclass(frozen=True)
class NumberedComponent:
    """A component of an arm's prior, with its position there."""

    arm: ReducedArm
    position: int

    @property
    def component(self) -> Component:
        return self.arm.components[self.position]

    @property
    def distribution(self) -> Node:
        return self.component.distribution

    @property
    def label(self) -> str:
        """Its number in the report, from 1. It is empty if the component is the whole prior."""
        return str(self.position + 1) if len(self.arm.components) > 1 else ""

    @property
    def likelihood(self) -> Likelihood:
        return self.arm.arm.sampling.likelihood

    @property
    def rule(self) -> ConjugateRule | None:
        return self.arm.rule_for(self.distribution)

    @property
    def has_closed_form(self) -> bool:
        """Whether its posterior and its prior predictive have one, given its hyperparameters."""
        return self.rule is not None or isinstance(self.distribution, Point)

    @property
    def shaping(self) -> list[sp.Symbol]:
        """The random hyperparameters that its distribution depends on."""
        return closure(self.distribution.symbols, self.arm.hyperpriors)

    @property
    def weighing(self) -> list[sp.Symbol]:
        """Those that its weight depends on."""
        return closure(self.component.weight.free_symbols, self.arm.hyperpriors)

    @property
    def link_variance(self) -> sp.Expr:
        """Of all its links together."""
        return sp.Add(*(link.variance for link in self.component.links))

    @property
    def slab(self) -> "NumberedComponent | None":
        """If it is a spike, the slab that goes with it."""
        path = self.component.path
        slab_paths = {(*path[:depth], "slab", *path[depth + 1 :]) for depth, name in enumerate(path) if name == "spike"}
        if not slab_paths:
            return None
        for position, other in enumerate(self.arm.components):
            if other.path in slab_paths and any(link.spike is not None for link in other.links):
                return NumberedComponent(self.arm, position)
        return None

    @property
    def is_spike(self) -> bool:
        return self.slab is not None

    def updated(self, formula: sp.Expr) -> sp.Expr:
        """A formula of its conjugate rule, at its parameters."""
        member = self.distribution
        assert isinstance(member, Member)
        return shown_at(formula, member) if member.symbols else member.at_parameters(formula)

    def given_held(self, density: FunctionName) -> Applied:
        """Its prior or its posterior, with the hyperparameters that are held fixed written behind the bar."""
        return FunctionName(density.latex, density.variables, [*density.given, *self.shaping], density.meaning)()

    def averaged(self, **more: Any) -> EquationSubject:
        """As the subject of an equation, with its hyperparameters averaged over. `more` are further fields."""
        return EquationSubject(self.arm, self.position, **more)

    def held(self, **more: Any) -> EquationSubject:
        """The same, with its hyperparameters held fixed."""
        return EquationSubject(self.arm, self.position, held=True, **more)


def components_of(*arms: ReducedArm) -> list[NumberedComponent]:
    return [NumberedComponent(arm, position) for arm in arms for position in range(len(arm.components))]


def meta_analyses(arm: ReducedArm) -> list[tuple[NumberedComponent, MetaAnalytic]]:
    """Each meta-analysis, with the first component that holds it."""
    found: dict[object, tuple[NumberedComponent, MetaAnalytic]] = {}
    for numbered in components_of(arm):
        if pooled := numbered.component.meta_analysis:
            found.setdefault(pooled.analysis, (numbered, pooled))
    return list(found.values())


def words_for(components: Sequence[NumberedComponent]) -> str:
    """Such as "components 1 and 2", or "the prior". They belong to one arm."""
    labels = [numbered.label for numbered in components]
    arm = label(components[0].arm.arm.name)
    if labels == [""]:
        return f"the {arm} arm’s prior" if arm else "the prior"
    are_consecutive = components[-1].position - components[0].position == len(components) - 1
    if len(labels) == 1:
        which = f"component {labels[0]}"
    elif len(labels) > 3 and are_consecutive:
        which = f"components {labels[0]} to {labels[-1]}"
    else:
        which = f"components {', '.join(labels[:-1])} and {labels[-1]}"
    return f"{which} of the {arm} arm" if arm else which


def words_for_all(components: Sequence[NumberedComponent]) -> str:
    """The same for components of several arms."""
    arms = dict.fromkeys(numbered.arm for numbered in components)
    return ", and ".join(words_for([numbered for numbered in components if numbered.arm is arm]) for arm in arms)


def in_arm(arm: ReducedArm) -> str:
    """Such as " in the control arm"; nothing if there is only one."""
    return f" in the {label(arm.arm.name)} arm" if arm.arm.name else ""


def step_name(name: str, arm: ReducedArm) -> str:
    return f"{arm.arm.name}/{name}" if arm.arm.name else name
