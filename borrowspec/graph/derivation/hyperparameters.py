"""The steps about hyperparameters: averaging over them, their posteriors, and empirical Bayes."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.cases import closure
from borrowspec.graph.derivation.forms import applied, equal, given, listed, notated, probability
from borrowspec.graph.derivation.routes import MOST_WRITTEN_OUT
from borrowspec.graph.derivation.steps import Block, Step
from borrowspec.graph.derivation.terms import (
    DATA,
    LIKELIHOOD,
    POSTERIOR,
    UPDATED_WEIGHT,
    K,
    NumberedComponent,
    components_of,
    ends_of,
    indexed,
    integral,
    step_name,
    words_for,
    written_density,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import MIXTURE_PREDICTIVE, PREDICTIVE, WEIGHT
from borrowspec.graph.nodes import Member, Point, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.spec.tree import UNBOUNDED


def _in(arm: ReducedArm) -> str:
    return f" in the {arm.arm.name} arm" if arm.arm.name else ""


def is_discrete(parts: Sequence[Weighted]) -> bool:
    return all(isinstance(part.distribution, Point) for part in parts)


def _sole_kernel(parts: Sequence[Weighted]) -> Member | None:
    return parts[0].distribution if len(parts) == 1 and isinstance(parts[0].distribution, Member) else None


def _is_explicit(distribution: Member) -> bool:
    return distribution.family.normalised and distribution.cut == UNBOUNDED


def averaged(formula: sp.Expr, symbols: Sequence[sp.Symbol], arm: ReducedArm) -> sp.Expr:
    """Over the priors of these hyperparameters, of which each comes after those that its prior uses."""
    for symbol in reversed(symbols):
        parts, weighted = arm.hyperpriors[symbol], applied("p", symbol) * formula
        if is_discrete(parts):
            formula = notated(r"\sum_{#1} #2", symbol, weighted)
        else:
            distribution = _sole_kernel(parts)
            formula = integral(weighted, symbol, distribution.support if distribution else UNBOUNDED)
    return formula


def _times(density: sp.Expr, formula: sp.Expr) -> sp.Expr:
    return formula if density == 1 else notated(r"#1 \, #2", density, formula)


def piece_by_piece(formula: sp.Expr, symbol: sp.Symbol, parts: Sequence[Weighted]) -> sp.Expr | None:
    """The average over one hyperparameter, with its prior written out. None where that would not be clearer."""
    terms = []
    for part in parts:
        if isinstance(distribution := part.distribution, Point):
            terms.append(part.weight * formula.xreplace({symbol: distribution.value}))
        elif isinstance(distribution, Member) and _is_explicit(distribution):
            terms.append(
                part.weight
                * integral(_times(written_density(distribution, symbol), formula), symbol, distribution.support)
            )
    return listed(*terms, between=" + ") if len(terms) == len(parts) <= 2 * MOST_WRITTEN_OUT else None


def average_of(lhs: sp.Expr, formula: sp.Expr, symbols: Sequence[sp.Symbol], arm: ReducedArm) -> list[sp.Basic]:
    written = piece_by_piece(formula, symbols[0], arm.hyperpriors[symbols[0]]) if len(symbols) == 1 else None
    return [equal(lhs, side) for side in (averaged(formula, symbols, arm), written) if side is not None]


def conditional_predictive(component: NumberedComponent) -> sp.Expr:
    if rule := component.rule:
        return component.updated(rule.predictive)
    if isinstance(distribution := component.component.distribution, Point):
        return applied("L", distribution.value)
    prior = applied("p_{k}", given(X, *component.shaping))
    return integral(prior * LIKELIHOOD, X, ends_of(component.arm.arm.sampling.scale))


def _shaped(write: Writer, component: NumberedComponent) -> Iterator[Block]:
    arm, shaping = component.arm, component.shaping
    predictive, names = applied("f_{k}", *shaping), write.series(shaping)
    whose = f" of {words_for([component])}" if component.label else ""
    yield write.say("Given {}, the prior predictive{} is", names, whose)
    yield write.show(equal(predictive, conditional_predictive(component)))
    symbols, weighted = shaping, predictive
    if set(shaping) & set(component.weighing):
        symbols, weighted = (
            closure({*shaping, *component.weighing}, arm.hyperpriors),
            component.component.weight * predictive / WEIGHT,
        )
        yield write.say(
            "Its weight depends on {} as well, and so enters the average:", write.series(component.weighing)
        )
    elif any(not is_discrete(arm.hyperpriors[symbol]) for symbol in shaping):
        yield write.say("Averaging over the prior of {}, by numerical integration, gives", names)
    else:
        yield write.say("Averaging over the values of {}, with their prior probabilities, gives", names)
    yield write.show(*average_of(PREDICTIVE, weighted, symbols, arm))
    yield write.say(
        "The posterior averages the posteriors given {}, each weighted by how well that value predicted the data:",
        names,
    )
    total = averaged(weighted * applied("p_{k}", given(X, DATA, *shaping)), symbols, arm)
    yield write.show(equal(POSTERIOR, notated(r"\frac{1}{#1} #2", PREDICTIVE, total)))


def _weighed(write: Writer, components: Sequence[NumberedComponent]) -> Iterator[Block]:
    names = write.series(dict.fromkeys(symbol for own in components for symbol in own.weighing))
    yield write.say("A weight that depends on {} enters Bayes’ rule as its prior mean:", names)
    yield write.show(
        *(
            equal(indexed(WEIGHT, own.label), averaged(own.component.weight, own.weighing, own.arm))
            for own in components[: 2 * MOST_WRITTEN_OUT]
        )
    )
    if components[2 * MOST_WRITTEN_OUT :]:
        yield write.say("The same holds for the other weights.")


def averaging_step(write: Writer, arm: ReducedArm) -> Step | None:
    components = components_of(arm)
    shaped, weighed = [own for own in components if own.shaping], [own for own in components if own.weighing]
    if not shaped and not weighed:
        return None
    blocks = [*(_weighed(write, weighed) if weighed else ())]
    for component in shaped[:MOST_WRITTEN_OUT]:
        blocks += _shaped(write.at(component.label), component)
    if rest := shaped[MOST_WRITTEN_OUT:]:
        blocks.append(write.say("The same holds for {}.", words_for(rest)))
    if shaped:
        sentence = "The posterior mean, second moment and distribution function are the same average of those given {}."
        blocks.append(write.say(sentence, "the hyperparameters" if len(arm.hyperpriors) > 1 else shaped[0].shaping[0]))
    if any(
        not is_discrete(parts) and any(isinstance(p.distribution, Point) for p in parts)
        for parts in arm.hyperpriors.values()
    ):
        blocks.append(write.say("Where a prior gives a single value a positive probability, the integral includes it."))
    used = dict.fromkeys(symbol for own in components for symbol in (*own.weighing, *own.shaping))
    return write.step(
        step_name("averaging", arm), write.say("Averaging over {}{}", write.series(used), _in(arm)), *blocks
    )


def _evidence(users: Sequence[NumberedComponent], symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The predictive of the data among these components: given the hyperparameter, and averaged over it."""

    def term(own: NumberedComponent, label: str) -> sp.Expr:
        factors = (indexed(WEIGHT, label), own.weighing), (indexed(PREDICTIVE, label), own.shaping)
        return sp.Mul(*(applied(factor.name, *[symbol] * (symbol in uses)) for factor, uses in factors))

    if len(users) == 1 and symbol not in users[0].weighing:
        predictive = indexed(PREDICTIVE, users[0].label or "k")
        return applied(predictive.name, symbol), predictive
    if len(users) > MOST_WRITTEN_OUT:
        conditional = {factor: applied(factor.name, symbol) for factor in (WEIGHT, PREDICTIVE)}
        return MIXTURE_PREDICTIVE.xreplace(conditional), MIXTURE_PREDICTIVE
    totals = (indexed(WEIGHT, own.label) * indexed(PREDICTIVE, own.label) for own in users)
    return sp.Add(*(term(own, own.label) for own in users)), sp.Add(*totals)


def _threshold(
    write: Writer, arm: ReducedArm, symbol: sp.Symbol, users: Sequence[NumberedComponent]
) -> Iterator[Block]:
    threshold, parts = arm.arm.hyperparameters[symbol].threshold, arm.hyperpriors[symbol]
    event, posterior = sp.Ge(symbol, threshold, evaluate=False), applied("p", given(symbol, DATA))
    if is_discrete(parts):
        total = notated(r"\sum_{#1} #2", event, posterior)
    else:
        distribution = _sole_kernel(parts)
        total = integral(posterior, symbol, (threshold, distribution.support[1] if distribution else sp.oo))
    if len(users) == len(arm.components):
        yield write.say("The posterior probability that it reaches the threshold {} is", threshold)
        yield write.show(equal(probability(event, DATA), total))
        return
    labels = [sp.Integer(own.label) for own in users]
    used = equal(K, labels[0]) if len(users) == 1 else notated(r"k \in \left\{#1\right\}", listed(*labels))
    weight = sp.Add(*(indexed(UPDATED_WEIGHT, own.label) for own in users))
    if len(users) > MOST_WRITTEN_OUT:
        used, weight = notated(r"#1 \text{ is used}", symbol), notated(r"\sum_{k} #1", UPDATED_WEIGHT)
    conditional = probability(event, DATA, used)
    yield write.say(
        "The probability that it reaches the threshold {} is reported in two ways: given {}, and jointly with that, "
        "which multiplies it by the posterior weight.",
        *(threshold, words_for(users) if len(users) == 1 else f"one of {words_for(users)}"),
    )
    yield write.show(equal(conditional, total), equal(probability(listed(event, used), DATA), weight * conditional))
    if any(own.is_spike for own in components_of(arm)):
        yield write.say("Neither is the probability of exact equality, which is the posterior weight of the spike.")


def hyperparameter_step(write: Writer, arm: ReducedArm, symbol: sp.Symbol) -> Step | None:
    users = [own for own in components_of(arm) if symbol in arm.uses(own.component)]
    if not users:
        return None
    conditional, total = _evidence(users, symbol)
    words = write.say("Bayes’ rule reweights the prior of {} by how well each of its values predicts the data", symbol)
    if len(users) < len(arm.components):
        words = write.say(
            "{}. It has a meaning only in {}, so its posterior is conditional on that", words, words_for(users)
        )
    others = {other for user in users for other in arm.uses(user.component)} - {symbol}
    if others & arm.hyperpriors.keys():
        words = write.say("{}. Any other hyperparameter that has a prior is averaged out of the numerator", words)
    if others & arm.maximised.keys():
        words = write.say("{}. An estimated hyperparameter is held at its estimate", words)
    if any(symbol in own.weighing for own in users):
        words = write.say("{}. With {} for the weight at a given value", words, applied("w_{k}", symbol))
    own = write if users[0].label else write.at("")
    return own.step(
        step_name(f"hyperparameter/{symbol.name}", arm),
        own.say("The posterior of {}{}", symbol, _in(arm)),
        own.say("{}:", words),
        own.show(equal(applied("p", given(symbol, DATA)), applied("p", symbol) * conditional / total)),
        *(() if arm.arm.hyperparameters[symbol].threshold is None else _threshold(own, arm, symbol, users)),
    )


def maximum_step(write: Writer, arm: ReducedArm) -> Step | None:
    if not arm.maximised:
        return None
    symbols, components = list(arm.maximised), components_of(arm)
    predictive = applied("f", *symbols)
    if len(components) > 1:
        formula = MIXTURE_PREDICTIVE.xreplace({part: applied(part.name, *symbols) for part in (WEIGHT, PREDICTIVE)})
    else:
        formula = averaged(conditional_predictive(components[0]), components[0].shaping, arm)
    ranges = [notated(r"#1 \le #2 \le #3", low, symbol, high) for symbol, (low, high) in arm.maximised.items()]
    own = write if len(components) > 1 else write.at("")
    return own.step(
        step_name("empirical_bayes", arm),
        own.say("Estimating {}{} by empirical Bayes", own.series(symbols), _in(arm)),
        own.say("As a function of {}, the prior predictive of the current data is", own.series(symbols)),
        own.show(equal(predictive, formula)),
        own.say(
            "It is maximised numerically over {}, and the maximiser is then used as if it were known. The data are "
            "thus used twice, and the posterior carries no uncertainty about that choice.",
            own.series(ranges),
        ),
    )
