"""The outermost integral: the posterior of the nuisance parameters, and the averages over it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import ConditionalKind, ConditionalValue, EquationSubject, Prose, StepBlock
from borrowspec.graph.derivation.forms import (
    FunctionName,
    K,
    Meaning,
    OrderedProduct,
    OrderedSum,
    at_least,
    at_most,
    equal,
    probability,
)
from borrowspec.graph.derivation.look_terms import product_of
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.averaging import over_values
from borrowspec.graph.derivation.steps.hyperparameters import posterior_of, tail_beyond
from borrowspec.graph.derivation.steps.nuisance.statement import (
    ancillary_name,
    nuisance_of,
    prior_names,
    share_nuisance,
)
from borrowspec.graph.derivation.terms import (
    DATA,
    POINT,
    UPDATED_WEIGHT,
    WHOLE_CDF,
    WHOLE_POSTERIOR,
    WHOLE_PREDICTIVE,
    components_of,
    density_name,
    in_arm,
    is_discrete,
    step_name,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import PREDICTIVE, WEIGHT
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE

_ALL_DATA = FunctionName("p", [DATA], meaning=Meaning.JOINT_PREDICTIVE)


@dataclass(frozen=True, eq=False)
class LinkedArms:
    """One arm with nuisance parameters, or two that share some: the arms that one integral is over."""

    arms: Sequence[ReducedArm]

    @cached_property
    def symbols(self) -> list[sp.Symbol]:
        return nuisance_of(self.arms)

    @property
    def where(self) -> str:
        """Such as " in the control arm"; nothing unless they are one arm of two."""
        return in_arm(self.arms[0]) if len(self.arms) == 1 else ""

    def step_name(self, name: str) -> str:
        return step_name(name, self.arms[0]) if len(self.arms) == 1 else name

    @cached_property
    def factors(self) -> dict[FunctionName, ConditionalValue]:
        """Of the density of all their data given the nuisance parameters: for each arm, f(σ) and any A(σ)."""
        factors = {}
        for arm in self.arms:
            mark = rf"_{{\mathrm{{{arm.arm.name[0].upper()}}}}}" if len(self.arms) > 1 else ""
            predictive = FunctionName(WHOLE_PREDICTIVE.name + mark, arm.shared)
            factors[predictive] = ConditionalValue(ConditionalKind.PREDICTIVE, arm)
            if arm.arm.sampling.likelihood.ancillary:
                factors[ancillary_name(arm, mark)] = ConditionalValue(ConditionalKind.ANCILLARY, arm)
        return factors

    @cached_property
    def given(self) -> dict[ConditionalKind, FunctionName]:
        """The names of the first stage's results, with the nuisance parameters written out."""
        symbols = self.symbols
        return {
            ConditionalKind.ALL_DATA: FunctionName("p", [DATA], symbols),
            ConditionalKind.POSTERIOR: FunctionName("p", [X], [DATA, *symbols]),
            ConditionalKind.CDF: FunctionName(WHOLE_CDF.latex, [POINT], symbols),
            ConditionalKind.MEAN: FunctionName(MEAN.name, symbols),
            ConditionalKind.VARIANCE: FunctionName(VARIANCE.name, symbols),
            ConditionalKind.WEIGHT: FunctionName(UPDATED_WEIGHT.name, symbols),
        }

    def subject(self, arm: ReducedArm, **more: Any) -> EquationSubject:
        """One of the arms, with the nuisance parameters integrated out. `more` are further fields."""
        given = {name: ConditionalValue(kind, arm) for kind, name in self.given.items()}
        return EquationSubject(arm, names={**prior_names(arm), **self.factors, **given}, is_marginal=True, **more)

    @property
    def posterior(self) -> sp.Expr:
        """The joint posterior density of the nuisance parameters."""
        if len(self.symbols) == 1:
            return posterior_of(self.symbols[0])()
        return FunctionName("p", self.symbols, [DATA])()

    def total(self, integrand: sp.Expr, symbols: Sequence[sp.Symbol]) -> sp.Expr:
        """The integral over these nuisance parameters, or the sum over the values of a discrete one."""
        for symbol in reversed(symbols):
            integrand = over_values(integrand, symbol, self.arms[0].shared_priors[symbol])
        return integrand

    def average(self, formula: sp.Expr) -> sp.Expr:
        """Over the posterior of the nuisance parameters."""
        return self.total(OrderedProduct(self.posterior, formula), self.symbols)


def _factor_words(write: Writer, linked: LinkedArms) -> Prose:
    """Says what the factors of the density of the data are."""
    names = write.series(linked.symbols)
    predictives = [name() for name, value in linked.factors.items() if value.kind is ConditionalKind.PREDICTIVE]
    if len(linked.arms) == 1:
        words = write.say(
            "Write {} for the prior predictive of the first stage, as a function of {}.", *predictives, names
        )
        return words + write.say("Given {}, all the data{} have the density", names, linked.where)
    return write.say(
        "Write {} and {} for the treatment’s and the control’s prior predictive of the first stage, as functions of "
        "the nuisance parameters. Given {} the arms are independent, so all their data together have the density",
        *(*predictives, names),
    )


def _meaning_of_data(write: Writer, linked: LinkedArms) -> Prose:
    """Elsewhere y may be one arm's data, or only their mean."""
    factors = [name() for name, value in linked.factors.items() if value.kind is ConditionalKind.ANCILLARY]
    words = write.say("From here on, {} stands for all those data.", DATA)
    if factors:
        sentence = "The spread of the observations enters through {}, as stated with the likelihood."
        return write.say(sentence, write.series(factors)) + words
    return words


def _marginals(write: Writer, linked: LinkedArms) -> Iterator[StepBlock]:
    """Each nuisance parameter by itself: its posterior, if there are several, and its threshold probability."""
    arm, symbols = linked.arms[0], linked.symbols
    if len(symbols) > 1:
        marginals = []
        for symbol in symbols:
            others = [other for other in symbols if other != symbol]
            marginals.append(equal(posterior_of(symbol)(), linked.total(linked.posterior, others)))
        yield write.say("Each of them by itself has the posterior")
        yield write.show(*marginals)
    for symbol in symbols:
        threshold = arm.arm.nuisance[symbol].threshold
        if threshold is not None:
            tail = tail_beyond(threshold, symbol, arm.shared_priors[symbol])
            yield write.say("The posterior probability that {} reaches its threshold is", symbol)
            yield write.show(equal(probability(at_least(symbol, threshold), DATA), tail))


def _posterior_step(write: Writer, linked: LinkedArms, improper_arms: Collection[ReducedArm]) -> Step:
    arm, symbols = linked.arms[0], linked.symbols
    write = write.at("").about(linked.subject(arm))
    about_all = write.about(*map(linked.subject, linked.arms))
    given = linked.given[ConditionalKind.ALL_DATA]()
    joint = OrderedProduct(*(density_name(symbol)() for symbol in symbols), given)
    blocks: list[StepBlock] = [
        _factor_words(write, linked),
        write.show(equal(given, product_of([name() for name in linked.factors]))),
        _meaning_of_data(write, linked)
        + write.say("Bayes’ rule weighs the prior of {} by that density:", write.series(symbols)),
        about_all.show(equal(linked.posterior, joint / _ALL_DATA()), equal(_ALL_DATA(), linked.total(joint, symbols))),
    ]
    has_improper_prior = any(part in improper_arms for part in (*linked.arms, *arm.hazards))
    if has_improper_prior or arm.has_improper_nuisance(symbols):
        words = write.say(
            "An improper prior enters these as its density without a constant. The constant cancels in the posterior, "
            "but leaves {} without a meaning, so no prior predictive is reported.",
            _ALL_DATA(),
        )
    else:
        words = write.say(
            "The constant is the prior predictive of all those data, which is reported as {}.",
            write.state(equal(WHOLE_PREDICTIVE, _ALL_DATA())),
        )
    title = write.say("The posterior of {}{}", write.series(symbols), linked.where)
    return write.step(linked.step_name("nuisance_posterior"), title, *blocks, words, *_marginals(write, linked))


def _summaries(write: Writer, linked: LinkedArms) -> Iterator[StepBlock]:
    given = {kind: name() for kind, name in linked.given.items()}
    mean, variance = given[ConditionalKind.MEAN], given[ConditionalKind.VARIANCE]
    write = write.about(*map(linked.subject, linked.arms))
    yield write.say(
        "The results of the first stage are now written with {} as an argument. Without it, they stand from here on "
        "for the averages. The posterior of {}{} and its distribution function are",
        *(write.series(linked.symbols), X, " in either arm" if len(linked.arms) > 1 else ""),
    )
    yield write.show(
        equal(WHOLE_POSTERIOR(), linked.average(given[ConditionalKind.POSTERIOR])),
        equal(WHOLE_CDF(), linked.average(given[ConditionalKind.CDF])),
    )
    yield write.say("Its mean, and by the law of total variance its variance, are, where they exist,")
    yield write.show(
        equal(MEAN, linked.average(mean)),
        equal(VARIANCE, linked.average(OrderedSum(variance, OrderedSum(mean, -MEAN) ** 2))),
    )


def _weights(write: Writer, linked: LinkedArms) -> Iterator[StepBlock]:
    """For the arms whose prior is a mixture, if there are any."""
    components = components_of(*(arm for arm in linked.arms if len(arm.components) > 1))
    if not components:
        return
    write = write.about(*(linked.subject(numbered.arm, component=numbered.position) for numbered in components))
    weight = linked.given[ConditionalKind.WEIGHT]()
    words = write.say(
        "A posterior weight is averaged likewise. It is again the component’s share of the prior predictive, if {} is "
        "now the density of all the data given component {}",
        *(PREDICTIVE, K),
    )
    if any(arm.has_uncertain_weights for arm in linked.arms):
        words = write.say("{}, and {} the prior mean of its weight", words, WEIGHT)
    yield write.say("{}:", words)
    yield write.show(
        equal(UPDATED_WEIGHT, linked.average(weight)), equal(UPDATED_WEIGHT, WEIGHT * PREDICTIVE / _ALL_DATA())
    )
    yield write.say(
        "Whatever is given component {} is averaged with weights in proportion to {}. The formulas for the odds, and "
        "for the mixture’s mean and variance, therefore hold for the averages too.",
        *(K, write.mention(OrderedProduct(linked.posterior, weight))),
    )


def _contrast(write: Writer, linked: LinkedArms) -> Iterator[StepBlock]:
    event = at_most(write.notation.parameter, POINT)
    yield write.say(
        "Through {}, each arm’s data bear on the other’s parameter, and the two posteriors are not independent. The "
        "contrast is therefore taken first, and averaged afterwards:",
        write.series(symbol for symbol in linked.symbols if all(symbol in arm.shared for arm in linked.arms)),
    )
    average = linked.average(probability(event, DATA, *linked.symbols))
    yield write.about(linked.subject(linked.arms[0], is_contrast=True)).show(equal(probability(event, DATA), average))


def _average_step(write: Writer, linked: LinkedArms) -> Step:
    arms = linked.arms
    blocks = [*_summaries(write, linked), *_weights(write, linked)]
    if len(arms) > 1:
        blocks += _contrast(write, linked)
    words = write.say("Any other posterior probability is averaged in the same way.")
    if not all(is_discrete(arms[0].shared_priors[symbol]) for symbol in linked.symbols):
        words += write.say("The integrals are computed by deterministic quadrature, with an estimate of their error.")
    title = write.say("Averaging over {}{}", write.series(linked.symbols), linked.where)
    return write.step(linked.step_name("nuisance_average"), title, *blocks, words)


def integral_steps(write: Writer, arms: Sequence[ReducedArm], improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    """Two steps for each arm that has nuisance parameters, or for both arms together if they share any."""
    groups = [arms] if share_nuisance(arms) else [[arm] for arm in arms if arm.shared]
    for group in groups:
        yield _posterior_step(write, LinkedArms(group), improper_arms)
        yield _average_step(write, LinkedArms(group))
