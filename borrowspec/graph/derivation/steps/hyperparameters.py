"""The steps about what the data say of a hyperparameter: its posterior, or its estimate by empirical Bayes."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.graph.cases import closure
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.forms import (
    AmongComponents,
    Between,
    Chance,
    FunctionName,
    IsUsed,
    Meaning,
    SumOver,
    applied,
    at_least,
    at_most,
    equal,
    indexed,
    probability,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.averaging import (
    averaged,
    conditional_predictive,
    is_entangled,
    predictive_given,
    range_of,
)
from borrowspec.graph.derivation.steps.priors import hyperprior_names
from borrowspec.graph.derivation.terms import (
    DATA,
    MOST_WRITTEN_OUT,
    UPDATED_WEIGHT,
    WHOLE_PREDICTIVE,
    NumberedComponent,
    components_of,
    density_name,
    in_arm,
    is_discrete,
    step_name,
    words_for,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import MIXTURE_PREDICTIVE, PREDICTIVE, WEIGHT
from borrowspec.graph.nodes import Placeholder, Weighted
from borrowspec.graph.reduction import ReducedArm


def posterior_of(symbol: sp.Symbol) -> FunctionName:
    return FunctionName("p", [symbol], [DATA], Meaning.HYPERPOSTERIOR)


def _marginal_weight(symbol: sp.Symbol) -> sp.Expr:
    return FunctionName(WEIGHT.name, [symbol], meaning=Meaning.MARGINAL_WEIGHT)()


def _marginal_predictive(symbol: sp.Symbol) -> sp.Expr:
    return FunctionName(PREDICTIVE.name, [symbol], meaning=Meaning.MARGINAL_PREDICTIVE)()


def marginal_meaning(name: FunctionName, numbered: NumberedComponent) -> sp.Expr:
    """The formula of p(κ), w_k(κ) or f_k(κ) as a function of the one hyperparameter κ, with the others averaged out."""
    (symbol,), arm = name.variables, numbered.arm

    def average(formula: sp.Expr, used: Sequence[sp.Symbol]) -> sp.Expr:
        """Of the formula times the prior of κ, over all else that they depend on."""
        others = [other for other in closure({symbol, *used}, arm.hyperpriors) if other != symbol]
        return averaged(density_name(symbol)() * formula, others, arm)

    weight = numbered.component.weight
    if name.meaning is Meaning.MARGINAL_HYPERPRIOR:
        return average(sp.S.One, [])
    if name.meaning is Meaning.MARGINAL_WEIGHT:
        return average(weight, numbered.weighing) / average(sp.S.One, [])
    predictive = predictive_given(numbered) if numbered.shaping else PREDICTIVE
    if not is_entangled(numbered):
        return average(predictive, numbered.shaping) / average(sp.S.One, [])
    return average(weight * predictive, [*numbered.weighing, *numbered.shaping]) / average(weight, numbered.weighing)


def _dependence(numbered: NumberedComponent, symbol: sp.Symbol) -> tuple[bool, bool]:
    """Whether the component's weight, and its prior predictive, vary with a hyperparameter once the others are gone."""
    in_weight, in_distribution = symbol in numbered.weighing, symbol in numbered.shaping
    if is_entangled(numbered) and (in_weight or in_distribution):
        # Through the hyperparameter that they share, what bears on one of the two can bear on the other.
        return in_weight or len(closure({symbol}, numbered.arm.hyperpriors)) > 1, True
    return in_weight, in_distribution


def _evidence(users: Sequence[NumberedComponent], symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The predictive of the data among these components: given the hyperparameter, and averaged over it."""
    weight, predictive = _marginal_weight(symbol), _marginal_predictive(symbol)
    if len(users) > MOST_WRITTEN_OUT:
        return MIXTURE_PREDICTIVE.xreplace({WEIGHT: weight, PREDICTIVE: predictive}), MIXTURE_PREDICTIVE
    given_terms, averaged_terms = [], []
    for numbered in users:
        weight_varies, predictive_varies = _dependence(numbered, symbol)
        label = numbered.label
        if len(users) == 1 and not weight_varies:
            return indexed(predictive, label), indexed(PREDICTIVE, label)
        given_weight = indexed(weight if weight_varies else WEIGHT, label)
        given_terms.append(given_weight * indexed(predictive if predictive_varies else PREDICTIVE, label))
        averaged_terms.append(indexed(WEIGHT, label) * indexed(PREDICTIVE, label))
    return sp.Add(*given_terms), sp.Add(*averaged_terms)


def tail_beyond(threshold: sp.Expr, symbol: sp.Symbol, parts: Sequence[Weighted]) -> sp.Expr:
    """The total of a hyperparameter's posterior from the threshold up. Its prior has these parts."""
    posterior = posterior_of(symbol)
    if is_discrete(parts):
        return SumOver(at_least(symbol, threshold), posterior())
    return Placeholder(posterior, (threshold, range_of(parts)[1])).average(symbol, sp.S.One)


def _threshold(write: Writer, symbol: sp.Symbol, users: Sequence[NumberedComponent]) -> Iterator[StepBlock]:
    """The posterior probability that the hyperparameter reaches its threshold."""
    arm = users[0].arm
    threshold = arm.arm.hyperparameters[symbol].threshold
    event = at_least(symbol, threshold)
    tail = tail_beyond(threshold, symbol, arm.hyperpriors[symbol])
    if len(users) == len(arm.components):
        yield write.say("The posterior probability that it reaches the threshold {} is", threshold)
        yield write.show(equal(probability(event, DATA), tail))
        return

    used: AmongComponents = IsUsed(symbol)
    weight = Total(UPDATED_WEIGHT)
    if len(users) <= MOST_WRITTEN_OUT:
        used = AmongComponents(*(sp.Integer(numbered.label) for numbered in users))
        weight = sp.Add(*(indexed(UPDATED_WEIGHT, numbered.label) for numbered in users))
    conditional = probability(event, DATA, used)
    joint = Chance(sp.Tuple(event, used), sp.Tuple(DATA))
    yield write.say(
        "The probability that it reaches the threshold {} is reported in two ways: given {}, and jointly with that, "
        "which multiplies it by the posterior weight.",
        *(threshold, words_for(users) if len(users) == 1 else f"one of {words_for(users)}"),
    )
    yield write.show(equal(conditional, tail), equal(joint, weight * conditional))
    if any(numbered.is_spike for numbered in components_of(arm)):
        yield write.say("Neither is the probability of exact equality, which is the posterior weight of the spike.")


def _introduction(write: Writer, symbol: sp.Symbol, users: Sequence[NumberedComponent]) -> Prose:
    arm = users[0].arm
    sentences = [
        write.say("Bayes’ rule reweights the prior of {} by how well each of its values predicts the data", symbol)
    ]
    if len(users) < len(arm.components):
        sentences.append(
            write.say("It has a meaning only in {}, so its posterior is conditional on that", words_for(users))
        )
    others = {other for numbered in users for other in arm.uses(numbered.component)} - {symbol}
    if others & arm.hyperpriors.keys():
        sentences.append(write.say("Any other hyperparameter that has a prior is averaged out of the numerator"))
    if others & arm.maximised.keys():
        sentences.append(write.say("An estimated hyperparameter is held at its estimate"))
    if any(_dependence(numbered, symbol)[0] for numbered in users):
        sentences.append(write.say("With {} for the weight at a given value", _marginal_weight(symbol)))
    return write.say("{}:", write.series(sentences, ". ", ". "))


def _posterior_step(write: Writer, symbol: sp.Symbol, users: Sequence[NumberedComponent]) -> Step:
    first, arm = users[0], users[0].arm
    among = tuple(numbered.position for numbered in users)
    write = write.about(first.averaged(among=among, names=hyperprior_names(arm)))
    if not first.label:
        write = write.at("")
    prior = FunctionName("p", [symbol], meaning=Meaning.MARGINAL_HYPERPRIOR)
    given, total = _evidence(users, symbol)
    blocks: list[StepBlock] = [
        _introduction(write, symbol, users),
        write.show(equal(posterior_of(symbol)(), prior() * given / total)),
    ]
    if arm.arm.hyperparameters[symbol].threshold is not None:
        blocks += _threshold(write, symbol, users)
    title = write.say("The posterior of {}{}", symbol, in_arm(arm))
    return write.step(step_name(f"hyperparameter/{symbol.name}", arm), title, *blocks)


def posterior_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """One for each random hyperparameter that a component uses."""
    for symbol in arm.hyperpriors:
        users = [numbered for numbered in components_of(arm) if symbol in arm.uses(numbered.component)]
        if users:
            yield _posterior_step(write, symbol, users)


def maximum_step(write: Writer, arm: ReducedArm) -> Step:
    """Empirical Bayes. Its equation is checked at the estimate, where f(κ) is the prior predictive that is reported."""
    symbols, first = list(arm.maximised), NumberedComponent(arm, 0)
    functions = {value: applied(value.name, *symbols) for value in (WEIGHT, PREDICTIVE, WHOLE_PREDICTIVE)}
    names = hyperprior_names(arm) | {call.function: value for value, call in functions.items()}
    write = write.about(first.averaged(names=names))
    if first.label:
        formula = MIXTURE_PREDICTIVE.xreplace(functions)
    else:
        formula = averaged(conditional_predictive(first), first.shaping, arm)
        write = write.at("")
    ranges = [Between(at_most(low, symbol), at_most(symbol, high)) for symbol, (low, high) in arm.maximised.items()]
    return write.step(
        step_name("empirical_bayes", arm),
        write.say("Estimating {}{} by empirical Bayes", write.series(symbols), in_arm(arm)),
        write.say("As a function of {}, the prior predictive of the current data is", write.series(symbols)),
        write.show(equal(functions[WHOLE_PREDICTIVE], formula)),
        write.say(
            "It is maximised numerically over {}, and the maximiser is then used as if it were known. The data are "
            "thus used twice, and the posterior carries no uncertainty about that choice.",
            write.series(ranges),
        ),
    )
