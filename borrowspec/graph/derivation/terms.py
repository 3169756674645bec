"""The vocabulary that the steps share: symbols, distributions by name, and the numbered components of a prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.distributions.families import BETA, NORMAL_ON
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import Beta, Gamma, defined
from borrowspec.expressions.symbols import Formal, X, positive, real
from borrowspec.graph.cases import closure
from borrowspec.graph.components import Component
from borrowspec.graph.derivation.forms import Notated, applied, given, listed, notated
from borrowspec.graph.derivation.numbers import short_root
from borrowspec.graph.nodes import Linked, Member, Node, Point, Truncated, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.tree import UNBOUNDED

K, DATA, POINT = real("k"), real("y"), real("x")
HISTORICAL = real(r"\theta_{\mathrm{H}}")
UPDATED_WEIGHT = positive("w_{k}^{*}")
LIKELIHOOD = applied("L", X)
PRIOR = applied("p_{k}", X)
POSTERIOR = applied("p_{k}", given(X, DATA))
WHOLE_POSTERIOR = applied("p", given(X, DATA))
CDF = applied("F_{k}", POINT)
WHOLE_CDF = applied("F", POINT)


def indexed(symbol: sp.Symbol, label: str) -> Formal:
    """A symbol of component k, for one particular component."""
    return Formal(symbol.name.replace("{k}", f"{{{label}}}"), **symbol.assumptions0)


def updated_parameters(rule: ConjugateRule) -> tuple[Formal, ...]:
    return tuple(Formal(f"{symbol.name}_{{k}}^{{*}}", **symbol.assumptions0) for symbol in rule.family.parameters)


def at_parameters(formula: sp.Expr, family: Family, values: Sequence[sp.Expr], variable: sp.Expr = X) -> sp.Expr:
    return formula.xreplace({**dict(zip(family.parameters, values, strict=True)), X: variable})


def density_of(distribution: Member, variable: sp.Expr = X) -> sp.Expr:
    """Before any truncation, and for a formula up to its constant."""
    return at_parameters(distribution.family.density, distribution.family, distribution.parameters, variable)


def shown_at(formula: sp.Expr, distribution: Member) -> sp.Expr:
    """A formula of the law's family at its parameters, in the form that it has in general. `doit` multiplies out."""
    pairs = [
        pair
        for pair in zip(distribution.family.parameters, distribution.parameters, strict=True)
        if formula.has(pair[0])
    ]
    return sp.Subs(formula, *zip(*pairs, strict=True))


def written_density(distribution: Member, variable: sp.Expr = X) -> sp.Expr:
    whole = all(value.is_Integer and value <= 20 for value in distribution.parameters)
    if not (whole and set(distribution.family.parameters) <= set(BETA.parameters)):
        return shown_at(distribution.family.density.xreplace({X: variable}), distribution)

    def is_factorial(part: sp.Basic) -> bool:
        return isinstance(part, Beta | Gamma) and all(own.is_Integer and own <= 6 for own in part.args)

    return density_of(distribution, variable).replace(is_factorial, defined)


def with_sd(variance: sp.Expr) -> sp.Expr:
    """As the square of its root, if that is a short decimal, so that it cannot be taken for a standard deviation."""
    root = short_root(variance)
    return variance if root in (None, 1) else sp.Pow(root, 2, evaluate=False)


def working(value: sp.Expr, scale: Scale) -> sp.Expr:
    return scale.coordinate.xreplace({X: value})


def integral(integrand: sp.Expr, variable: sp.Symbol, ends: tuple[sp.Expr, sp.Expr] = UNBOUNDED) -> sp.Integral:
    """One over the whole line is written without its ends."""
    return sp.Integral(integrand, variable if ends == UNBOUNDED else (variable, *ends))


def ends_of(scale: Scale) -> tuple[sp.Expr, sp.Expr]:
    return scale.lower, scale.upper


def distribution(name: str, *arguments: sp.Basic) -> Notated:
    return applied(rf"\mathrm{{{name}}}", *arguments)


def named_law(conditional_prior: Node, sd: bool = False) -> Notated:
    """Such as N(10, 1). A linked law has no name; this gives that of its historical effect."""
    match conditional_prior:
        case Point():
            return distribution("Point", conditional_prior.value)
        case Linked():
            return named_law(conditional_prior.historical, sd)
        case Truncated():
            whole = named_law(conditional_prior.whole, sd)
        case Member() if sd and conditional_prior.family in NORMAL_ON.values():
            whole = distribution(
                conditional_prior.family.notation,
                conditional_prior.parameters[0],
                with_sd(conditional_prior.parameters[1]),
            )
        case Member() if conditional_prior.family.normalised:
            whole = distribution(conditional_prior.family.notation, *conditional_prior.parameters)
        case Member():
            return distribution("Formula")
        case _:
            return distribution("MAP")
    return (
        whole
        if conditional_prior.cut == UNBOUNDED
        else notated(r"#1 \text{ on } \left(#2\right)", whole, listed(*conditional_prior.cut))
    )


def named_mixture(parts: Sequence[Weighted]) -> Notated:
    return listed(*(part.weight * named_law(part.distribution, sd=True) for part in parts), between=" + ")


def inner_laws(distribution: Node) -> Iterator[Node]:
    """Itself, and the laws that it is built on."""
    yield distribution
    if isinstance(distribution, Linked | Truncated):
        yield from inner_laws(distribution.historical if isinstance(distribution, Linked) else distribution.whole)


@dataclass(frozen=True)
class NumberedComponent:
    """A leaf under its number, which is empty if it is the whole prior."""

    arm: ReducedArm
    component: Component
    label: str

    @property
    def likelihood(self) -> Likelihood:
        return self.arm.arm.sampling.likelihood

    @property
    def rule(self) -> ConjugateRule | None:
        return self.arm.rule_for(self.component.distribution)

    @property
    def shaping(self) -> list[sp.Symbol]:
        """The random hyperparameters that its distribution depends on."""
        return closure(self.component.distribution.symbols, self.arm.hyperpriors)

    @property
    def weighing(self) -> list[sp.Symbol]:
        """Those that its weight depends on."""
        return closure(self.component.weight.free_symbols, self.arm.hyperpriors)

    @property
    def is_spike(self) -> bool:
        path = self.component.path
        slabs = {(*path[:i], "slab", *path[i + 1 :]) for i, name in enumerate(path) if name == "spike"}
        spiked = (
            component for component in self.arm.components if any(link.spike is not None for link in component.links)
        )
        return bool(slabs) and any(component.path in slabs for component in spiked)

    def updated(self, formula: sp.Expr) -> sp.Expr:
        """A formula of its conjugate rule, at its own parameters."""
        assert isinstance(self.component.distribution, Member)
        distribution = self.component.distribution
        return (
            shown_at(formula, distribution)
            if distribution.symbols
            else at_parameters(formula, distribution.family, distribution.parameters)
        )


def components_of(*arms: ReducedArm) -> list[NumberedComponent]:
    """Numbered from 1 in each arm."""
    return [
        NumberedComponent(arm, component, str(number) if len(arm.components) > 1 else "")
        for arm in arms
        for number, component in enumerate(arm.components, 1)
    ]


def words_for(components: Sequence[NumberedComponent]) -> str:
    """Such as "components 1 and 2", or "the prior". They belong to one arm."""
    labels, name = [component.label for component in components], components[0].arm.arm.name
    if labels == [""]:
        return f"the {name} arm’s prior" if name else "the prior"
    numbers = [int(label) for label in labels]
    if len(labels) > 3 and numbers == list(range(numbers[0], numbers[-1] + 1)):
        which = f"components {labels[0]} to {labels[-1]}"
    else:
        which = f"components {', '.join(labels[:-1])} and {labels[-1]}" if labels[1:] else f"component {labels[0]}"
    return which + f" of the {name} arm" * bool(name)


def words_for_all(components: Sequence[NumberedComponent]) -> str:
    arms = dict.fromkeys(component.arm for component in components)
    return ", and ".join(words_for([own for own in components if own.arm is arm]) for arm in arms)


def step_name(name: str, arm: ReducedArm) -> str:
    return f"{arm.arm.name}/{name}" if arm.arm.name else name
