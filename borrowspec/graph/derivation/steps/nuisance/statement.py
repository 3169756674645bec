"""What nuisance parameters add to the model: their priors, and the factor of a likelihood that is theirs alone."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.blocks import ConditionalKind, ConditionalValue, EquationSubject, StepBlock
from borrowspec.graph.derivation.forms import FunctionName, OrderedProduct, Proportional, equal
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import studies
from borrowspec.graph.derivation.steps.priors import hyperprior_statements
from borrowspec.graph.derivation.terms import LIKELIHOOD, NumberedComponent, density_name, in_arm
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Mixture, Node
from borrowspec.graph.reduction import ReducedArm

_MOST_REPEATED = 2
"""A list of more symbols than this is written only once in a paragraph."""


def nuisance_of(arms: Sequence[ReducedArm]) -> list[sp.Symbol]:
    """The nuisance parameters of these arms, each after those that its prior uses."""
    return [symbol for symbol in arms[0].shared_priors if any(symbol in arm.shared for arm in arms)]


def share_nuisance(arms: Sequence[ReducedArm]) -> bool:
    """Whether these are two arms with a nuisance parameter in common."""
    return len(arms) > 1 and not set(arms[0].shared).isdisjoint(arms[1].shared)


def prior_names(arm: ReducedArm) -> dict[sp.Basic, Node]:
    """Says that p(σ) is the prior of the nuisance parameter σ, given any others that this prior uses."""
    return {density_name(symbol): Mixture(parts) for symbol, parts in arm.shared_priors.items()}


def ancillary_name(arm: ReducedArm, mark: str = "") -> FunctionName:
    """A(σ), of the nuisance parameters in the arm's likelihood. `mark` is any subscript."""
    used = sp.Tuple(*arm.graph.uncertain.values()).free_symbols
    return FunctionName("A" + mark, [symbol for symbol in arm.shared if symbol in used])


def ancillary_blocks(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[StepBlock]:
    """The rest of the likelihood, for arms that have the same uncertain settings."""
    arm = arms[0]
    likelihood, uncertain = arm.arm.sampling.likelihood, arm.graph.uncertain
    ancillary, name = likelihood.ancillary, ancillary_name(arm)
    assert ancillary is not None
    subjects = (EquationSubject(one, names={name: ConditionalValue(ConditionalKind.ANCILLARY, one)}) for one in arms)
    write = write.about(*subjects)
    implied = (write.state(equal(symbol, uncertain[symbol])) for symbol in likelihood.implied)
    yield write.say("where {}.", write.series(implied)) + write.say(
        ancillary.words, likelihood.inputs.amount.symbol, ancillary.statistic, name(), X
    )
    yield write.show(
        equal(OrderedProduct(LIKELIHOOD(), name()), ancillary.whole.xreplace(uncertain)),
        equal(name(), ancillary.density.xreplace(uncertain)),
    )


def _user_of(symbol: sp.Symbol, arms: Sequence[ReducedArm]) -> ReducedArm:
    return next(arm for arm in arms if symbol in arm.shared)


def _prior_of(write: Writer, symbol: sp.Symbol, arms: Sequence[ReducedArm]) -> Iterator[StepBlock]:
    arm = _user_of(symbol, arms)
    parts = arm.shared_priors[symbol]
    write = write.about(EquationSubject(arm, names=prior_names(arm), is_marginal=True))
    where = in_arm(arm)
    users = [label(other.arm.name) for other in arms if symbol in other.shared]
    if len(users) > 1:
        where = ", which the arms share," if len(users) == len(arms) else f" in the arms {', '.join(users)}"
    if arm.has_improper_nuisance([symbol]):
        sentence = "The nuisance parameter {}{} has the reference prior. It is flat on the log scale, and so improper:"
        yield write.say(sentence, symbol, where)
        yield write.show(Proportional(density_name(symbol)(), parts[0].distribution.definition(symbol)))
    else:
        yield write.say("The nuisance parameter {}{} has the prior", symbol, where)
        yield write.show(*hyperprior_statements(symbol, parts))


def _meta_analyses(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[studies.NuisanceStudies]:
    """Each meta-analysis in the prior of a nuisance parameter."""
    for symbol in nuisance_of(arms):
        arm = _user_of(symbol, arms)
        nodes = (node for node in Mixture(arm.shared_priors[symbol]).walk() if isinstance(node, MetaAnalytic))
        for number, node in enumerate(dict.fromkeys(nodes), 1):
            of_symbol = write.at("").of_variable(write.notation.spell(symbol, ""))
            yield studies.NuisanceStudies(of_symbol, NumberedComponent(arm, 0), node, f"nuisance/{symbol.name}", number)


def prior_steps(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[Step]:
    """The priors of the nuisance parameters, if there are any, and the studies behind those."""
    symbols = nuisance_of(arms)
    if not symbols:
        return
    blocks: list[StepBlock] = []
    for symbol in symbols:
        blocks += _prior_of(write, symbol, arms)
    for arm in arms:
        if arm.shared_in_prior:
            sentence = "The prior of {}{} is conditional on {}."
            blocks.append(write.say(sentence, X, in_arm(arm), write.series(arm.shared_in_prior)))
    if not any(arm.shared_in_prior for arm in arms):
        blocks.append(write.say("Before the data, {} is independent of {}.", X, write.series(symbols)))
    yield write.step("nuisance", "The nuisance parameters" if len(symbols) > 1 else "The nuisance parameter", *blocks)
    yield from (history.studies_step() for history in _meta_analyses(write, arms))


def opening_steps(write: Writer, arms: Sequence[ReducedArm], symbols: Sequence[sp.Symbol]) -> Iterator[Step]:
    """Completes the priors of any nuisance parameters, and says that the steps after these are given the `symbols`."""
    if not symbols:
        return
    yield from (history.pooling_step() for history in _meta_analyses(write, arms))
    names = write.series(symbols)
    again = names if len(symbols) <= _MOST_REPEATED else "them"
    words = write.say(
        "The posterior is found in two stages. The first takes {} as known, and leaves that out of the notation: each "
        "likelihood, prior predictive, weight and posterior in it is conditional on {}. The second finds the posterior "
        "of {}, and averages the results of the first over it. Those averages are what is reported.",
        *(names, again, again),
    )
    yield write.step("given_nuisance", write.say("Holding {} fixed", names), words)
