"""The step that averages the components' weights, prior predictives and posteriors over their hyperparameters."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.cases import closure
from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.forms import (
    Applied,
    FunctionName,
    Meaning,
    OrderedProduct,
    SumOver,
    equal,
    indexed,
    ordered_sum,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.priors import hyperprior_names
from borrowspec.graph.derivation.terms import (
    DATA,
    LIKELIHOOD,
    MOST_WRITTEN_OUT,
    POSTERIOR,
    NumberedComponent,
    components_of,
    density_name,
    in_arm,
    is_discrete,
    is_explicit,
    step_name,
    words_for,
    written_average,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import PREDICTIVE, WEIGHT
from borrowspec.graph.nodes import Mixture, Placeholder, Point, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.spec.tree import Bounds

_MOST_TERMS = 2 * MOST_WRITTEN_OUT
"""How many weights, or parts of a hyperprior, are written out."""


def range_of(parts: Sequence[Weighted]) -> Bounds:
    """Bounds of a hyperprior. An end that would be the least or the greatest of several formulas is left open."""
    lower, upper = Mixture(tuple(parts)).support
    if len(parts) == 1:
        return lower, upper
    return -sp.oo if lower.has(sp.Min) else lower, sp.oo if upper.has(sp.Max) else upper


def over_values(integrand: sp.Expr, symbol: sp.Symbol, parts: Sequence[Weighted]) -> sp.Expr:
    """The integral over a hyperparameter whose prior has these parts; if that is discrete, the sum."""
    return SumOver(symbol, integrand) if is_discrete(parts) else sp.Integral(integrand, (symbol, *range_of(parts)))


def averaged(formula: sp.Expr, symbols: Sequence[sp.Symbol], arm: ReducedArm) -> sp.Expr:
    """A formula averaged over these hyperparameters, of which each comes after those that its prior uses."""
    for symbol in reversed(symbols):
        formula = over_values(density_name(symbol)() * formula, symbol, arm.hyperpriors[symbol])
    return formula


def _part_by_part(formula: sp.Expr, symbol: sp.Symbol, parts: Sequence[Weighted]) -> sp.Expr | None:
    """The average over one hyperparameter, with its prior written out. None where that would not be clearer."""
    can_be_written = all(isinstance(part.distribution, Point) or is_explicit(part.distribution) for part in parts)
    if not can_be_written or len(parts) > _MOST_TERMS:
        return None
    return ordered_sum(*(part.weight * written_average(part.distribution, symbol, formula) for part in parts))


def predictive_given(numbered: NumberedComponent) -> Applied:
    """f_k(κ): the component's prior predictive, given the hyperparameters that shape it."""
    return FunctionName(PREDICTIVE.name, numbered.shaping, meaning=Meaning.CONDITIONAL_PREDICTIVE)()


def conditional_predictive(numbered: NumberedComponent) -> sp.Expr:
    """The formula of that prior predictive."""
    if numbered.rule:
        return numbered.updated(numbered.rule.predictive)
    if isinstance(numbered.distribution, Point):
        return numbered.distribution.average(X, LIKELIHOOD())
    scale = numbered.likelihood.scale
    prior = FunctionName("p_{k}", [X], numbered.shaping, Meaning.CONDITIONAL_PRIOR)
    return Placeholder(prior, (scale.lower, scale.upper)).average(X, LIKELIHOOD())


def conditional_equation(numbered: NumberedComponent) -> sp.Eq:
    return equal(predictive_given(numbered), conditional_predictive(numbered))


def is_entangled(numbered: NumberedComponent) -> bool:
    """Whether one hyperparameter bears on both its weight and its distribution."""
    return bool(set(numbered.shaping) & set(numbered.weighing))


def _to_average(numbered: NumberedComponent) -> tuple[sp.Expr, list[sp.Symbol]]:
    """The formula whose average is the component's prior predictive, and the hyperparameters to average over."""
    if not is_entangled(numbered):
        return predictive_given(numbered), numbered.shaping
    symbols = closure({*numbered.shaping, *numbered.weighing}, numbered.arm.hyperpriors)
    return numbered.component.weight * predictive_given(numbered) / WEIGHT, symbols


def average_equations(numbered: NumberedComponent) -> list[sp.Eq]:
    """The prior predictive as an average; then, where it helps, the same with the hyperprior written out."""
    formula, symbols = _to_average(numbered)
    equations = [equal(PREDICTIVE, averaged(formula, symbols, numbered.arm))]
    if len(symbols) == 1:
        written = _part_by_part(formula, symbols[0], numbered.arm.hyperpriors[symbols[0]])
        if written is not None:
            equations.append(equal(PREDICTIVE, written))
    return equations


def _shaped(write: Writer, numbered: NumberedComponent) -> Iterator[StepBlock]:
    """For a component whose distribution depends on hyperparameters."""
    arm, shaping = numbered.arm, numbered.shaping
    write = write.at(numbered.label).about(numbered.averaged(names=hyperprior_names(arm)))
    names = write.series(shaping)
    whose = f" of {words_for([numbered])}" if numbered.label else ""
    yield write.say("Given {}, the prior predictive{} is", names, whose)
    yield write.show(conditional_equation(numbered))
    if is_entangled(numbered):
        yield write.say("Its weight depends on {} as well, and so enters the average:", write.series(numbered.weighing))
    elif all(is_discrete(arm.hyperpriors[symbol]) for symbol in shaping):
        yield write.say("Averaging over the values of {}, with their prior probabilities, gives", names)
    else:
        yield write.say("Averaging over the prior of {}, by numerical integration, gives", names)
    yield write.show(*average_equations(numbered))
    yield write.say(
        "The posterior averages the posteriors given {}, each weighted by how well that value predicted the data:",
        names,
    )
    formula, symbols = _to_average(numbered)
    posterior_given = FunctionName("p_{k}", [X], [DATA, *shaping], Meaning.CONDITIONAL_POSTERIOR)
    total = averaged(formula * posterior_given(), symbols, arm)
    yield write.show(equal(POSTERIOR(), OrderedProduct(1 / PREDICTIVE, total)))


def _weighed(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[StepBlock]:
    """For the components whose weights depend on hyperparameters."""
    arm = components[0].arm
    symbols = dict.fromkeys(symbol for numbered in components for symbol in numbered.weighing)
    yield write.say("A weight that depends on {} enters Bayes’ rule as its prior mean:", write.series(symbols))
    equations = (
        equal(indexed(WEIGHT, numbered.label), averaged(numbered.component.weight, numbered.weighing, arm))
        for numbered in components[:_MOST_TERMS]
    )
    yield write.about(EquationSubject(arm, 0, names=hyperprior_names(arm))).show(*equations)
    if len(components) > _MOST_TERMS:
        yield write.say("The same holds for the other weights.")


def _has_atom_beside_density(parts: Sequence[Weighted]) -> bool:
    return not is_discrete(parts) and any(isinstance(part.distribution, Point) for part in parts)


def averaging_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """One step, if any component has a random hyperparameter."""
    components = components_of(arm)
    used = dict.fromkeys(symbol for numbered in components for symbol in (*numbered.weighing, *numbered.shaping))
    if not used:
        return
    shaped = [numbered for numbered in components if numbered.shaping]
    weighed = [numbered for numbered in components if numbered.weighing]
    blocks = list(_weighed(write, weighed)) if weighed else []
    for numbered in shaped[:MOST_WRITTEN_OUT]:
        blocks += _shaped(write, numbered)
    if len(shaped) > MOST_WRITTEN_OUT:
        blocks.append(write.say("The same holds for {}.", words_for(shaped[MOST_WRITTEN_OUT:])))
    if shaped:
        sentence = "The posterior mean, second moment and distribution function are the same average of those given {}."
        blocks.append(write.say(sentence, "the hyperparameters" if len(arm.hyperpriors) > 1 else shaped[0].shaping[0]))
    if any(map(_has_atom_beside_density, arm.hyperpriors.values())):
        blocks.append(write.say("Where a prior gives a single value a positive probability, the integral includes it."))
    title = write.say("Averaging over {}{}", write.series(used), in_arm(arm))
    yield write.step(step_name("averaging", arm), title, *blocks)
