"""The steps that say how elicited priors are fitted: one for each family."""

from collections.abc import Iterable, Iterator

import sympy as sp

from borrowspec.distributions.families import BETA, GAMMA
from borrowspec.distributions.family import Family
from borrowspec.expressions.symbols import X, real
from borrowspec.graph.derivation.blocks import Prose
from borrowspec.graph.derivation.forms import SumOver, applied, equal, ordered_sum
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.writer import Writer
from borrowspec.spec.elicitations import elicited_in
from borrowspec.spec.plan import Analysis

JUDGEMENT, VALUE, SHARE = real("j"), real("x_{j}"), real("q_{j}")
STEP = "elicited/"
"""The start of these steps' names."""

_FUNCTIONS = {
    BETA: ("I", "the beta distribution function, at the value in its subscript"),
    GAMMA: ("G", "the distribution function of a gamma with that shape and rate 1"),
}


def _function_words(write: Writer, family: Family) -> Iterator[Prose]:
    if family in _FUNCTIONS:
        letter, meaning = _FUNCTIONS[family]
        yield write.say("Here {} is {}.", real(rf"\mathrm{{{letter}}}"), meaning)


def _step(write: Writer, family: Family) -> Step:
    assert family.cdf is not None
    residual: sp.Expr = ordered_sum(family.cdf.xreplace({X: VALUE}), -SHARE)
    criterion = equal(applied(r"\mathrm{SS}", *family.parameters), SumOver(JUDGEMENT, residual**2))
    opening = write.say(
        "An elicited {} distribution has the {} that minimise the sum of squares",
        *(family.title, write.series(family.parameters)),
    )
    closing = write.say(
        "over the judgements {}, each of which puts a probability {} strictly between 0 and 1 below a value {}.",
        *(JUDGEMENT, SHARE, VALUE),
    )
    return write.step(
        STEP + family.key,
        f"The fit of an elicited {family.title} distribution",
        opening,
        write.about_fits(family).show(criterion),
        sum(_function_words(write, family), closing),
        general=True,
    )


def elicited_steps(write: Writer, analyses: Iterable[Analysis]) -> list[Step]:
    """`analyses` are the one model, or each of its substudies."""
    families = dict.fromkeys(elicited.body.family for analysis in analyses for elicited in elicited_in(analysis))
    return [_step(write.at(""), family) for family in families]
