"""The step that states the likelihood."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import EquationSubject, Prose, StepBlock
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import FunctionName, Meaning, equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import regression, rows, survival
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


def _assumptions(write: Writer, arm: ReducedArm) -> Prose:
    likelihood = arm.arm.sampling.likelihood
    words = write.say(likelihood.words.assumptions, *likelihood.data_symbols)
    return _apart(write) + words if arm.arm.name else words


def _apart(write: Writer) -> Prose:
    return write.say(
        "The two arms are independent and are analysed apart, so {} stands for the parameter of either one, and "
        "{} for its data; in a statement about {}, {} is the data of both.",
        *(X, DATA, write.notation.parameter, DATA),
    )


def _one_outcome(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[StepBlock]:
    """For a likelihood without nuisance variables. All arms have the same."""
    arm = arms[0]
    write = write.about(*map(EquationSubject, arms))
    if arm.graph.statistics:
        yield from _approximation(write, arm)
    else:
        yield _assumptions(write, arm)
    (group,) = arm.graph.groups
    likelihood = equal(LIKELIHOOD(), arm.graph.likelihood().definition(X))
    if group.likelihood.is_survival:
        # The outcome only counts the events. The density is that of all the times.
        yield write.show(likelihood)
        return
    sampling = FunctionName("p", [group.outcome], [X], Meaning.LIKELIHOOD)
    yield write.show(follows(sampling(), observed(group)), likelihood)


def _of_rows(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[StepBlock]:
    """For a likelihood whose data may be totals, or must be rows."""
    if not any(arm.arm.sampling.needs_rows for arm in arms):
        yield from _one_outcome(write, arms)
    elif arms[0].arm.name:
        yield _apart(write)
    yield from rows.statement(write, arms)


def likelihood_step(write: Writer, arms: Sequence[ReducedArm], has_rows: bool) -> Step:
    """`has_rows` says whether any data are, or must be, taken row by row."""
    if arms[0].graph.baseline:
        blocks = survival.statement(write, arms[0])
    elif arms[0].graph.nuisance:
        blocks = regression.statement(write, arms[0])
    elif has_rows:
        blocks = _of_rows(write, arms)
    else:
        blocks = _one_outcome(write, arms)
    return write.step("likelihood", "The likelihood", *blocks)
