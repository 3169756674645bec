"""The step that states the likelihood."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import EquationSubject, Prose, StepBlock
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import FunctionName, Meaning, equal
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import regression, rows
from borrowspec.graph.derivation.steps.nuisance.statement import ancillary_blocks, nuisance_of, share_nuisance
from borrowspec.graph.derivation.steps.survival import statement as survival
from borrowspec.graph.derivation.terms import DATA, LIKELIHOOD
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.model import observed
from borrowspec.graph.reduction import ReducedArm


def statistic_equations(arm: ReducedArm) -> list[sp.Eq]:
    """Each datum of the likelihood that is computed from what was observed, as a sample log odds ratio is."""
    return [equal(symbol, formula) for symbol, formula in arm.graph.statistics.items()]


def _approximation(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """How a regression's counts are reduced to an estimate."""
    declared = arm.arm.sampling.regression
    assert declared is not None
    treatment, control = declared.groups
    yield write.say(
        "The trial counts {} events among {} on treatment and {} among {} on control, and {} is the log {} of "
        "treatment against control. The counts are reduced to the sample log {} {} and its Wald standard error {}:",
        *(treatment.outcome, treatment.size, control.outcome, control.size),
        *(X, declared.ratio, declared.ratio, *arm.graph.statistics),
    )
    yield write.show(*statistic_equations(arm))
    yield write.say(
        "The likelihood is replaced by its normal approximation, which needs every cell of the two-by-two table to "
        "be well away from zero:"
    )


def _apart(write: Writer, arms: Sequence[ReducedArm]) -> Prose:
    opening = write.say("The two arms are independent and are analysed apart")
    if share_nuisance(arms):
        opening = write.say(
            "Given {}, the two arms are independent and are analysed apart", write.series(nuisance_of(arms))
        )
    return write.say(
        "{}, so {} stands for the parameter of either one, and {} for its data; in a statement about {}, {} is the "
        "data of both.",
        *(opening, X, DATA, write.notation.parameter, DATA),
    )


def _one_outcome(write: Writer, arms: Sequence[ReducedArm], opening: Prose | None) -> Iterator[StepBlock]:
    """For arms whose data are totals, under one likelihood. `opening` comes before the first sentence."""
    arm = arms[0]
    (group,) = arm.graph.groups
    about_totals = write.about(*(EquationSubject(one, has_rows=False) for one in arms))
    if arm.graph.statistics:
        yield from _approximation(about_totals, arm)
    else:
        words = write.say(group.likelihood.words.assumptions, *group.likelihood.data_symbols)
        yield opening + words if opening else words
    likelihood = equal(LIKELIHOOD(), observed(group).definition(X))
    if group.likelihood.is_survival:
        # The outcome only counts the events. The density is that of all the times.
        yield about_totals.show(likelihood)
        return
    sampling = FunctionName("p", [group.outcome], [X], Meaning.LIKELIHOOD)
    yield about_totals.show(follows(sampling(), observed(group)), likelihood)
    if group.likelihood.ancillary:
        yield from ancillary_blocks(write, arms)


def _of_arms(write: Writer, arms: Sequence[ReducedArm], has_rows: bool, opening: Prose | None) -> Iterator[StepBlock]:
    """For a likelihood that is no regression. Arms in which it reads differently are stated one after the other."""
    if opening is None and len(arms) > 1:
        opening = _apart(write, arms)
    with_totals = [] if any(arm.arm.sampling.needs_rows for arm in arms) else arms
    if len({frozenset(arm.graph.uncertain.items()) for arm in with_totals}) > 1:
        assert opening is not None
        yield opening
        for arm in arms:
            yield from _one_outcome(write, [arm], write.say("Take the {} arm.", label(arm.arm.name)))
    elif with_totals:
        yield from _one_outcome(write, arms, opening)
    elif opening:
        yield opening
    if has_rows:
        yield from rows.statement(write, arms)


def likelihood_step(write: Writer, arms: Sequence[ReducedArm], has_rows: bool, opening: Prose | None = None) -> Step:
    """`has_rows` says whether any data are, or must be, taken row by row. `opening` says whose data they are."""
    if arms[0].graph.baseline:
        blocks = survival.likelihood(write, arms[0])
    elif arms[0].graph.nuisance:
        blocks = regression.statement(write, arms[0])
    else:
        return write.step("likelihood", "The likelihood", *_of_arms(write, arms, has_rows, opening))
    return write.step("likelihood", "The likelihood", *filter(None, [opening]), *blocks)
