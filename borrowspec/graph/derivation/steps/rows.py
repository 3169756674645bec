"""The likelihood of a table of patients, as a product over its rows."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.forms import ProductOver, SumOver, equal
from borrowspec.graph.derivation.terms import DATA, LIKELIHOOD, ROW
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.rows import RowDensity


def _rows_of(arm: ReducedArm) -> RowDensity:
    rows = arm.arm.sampling.likelihood.rows
    assert rows is not None
    return rows


def _equation(arm: ReducedArm) -> sp.Eq:
    """The likelihood as a product over the patients. Where a row's density is given by its log, so is the whole."""
    density, uncertain = _rows_of(arm).density, arm.graph.uncertain
    if isinstance(density, sp.exp):
        return equal(sp.log(LIKELIHOOD()), SumOver(ROW, density.args[0].xreplace(uncertain)))
    return equal(LIKELIHOOD(), ProductOver(ROW, density.xreplace(uncertain)))


def statement(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[StepBlock]:
    """What a row holds, and the likelihood of a table. Arms have the same columns, and may differ in their density."""
    rows = _rows_of(arms[0])
    if rows.assumptions:
        yield write.say("In a table of patients, there is a row for each patient {}.", ROW) + write.say(
            rows.assumptions, *rows.symbols
        )
    else:
        yield write.say(
            "The data {} have a row for each patient {}, with {}. The rows are taken to be independent, each with the "
            "log density that the spec declares. Nothing shows that this density has a total of 1.",
            *(DATA, ROW, write.series(write.say("{}", symbol) for symbol in rows.symbols)),
        )
    by_density: dict[sp.Eq, list[ReducedArm]] = {}
    for arm in arms:
        by_density.setdefault(_equation(arm), []).append(arm)
    for equation, sharing in by_density.items():
        if len(by_density) > 1:
            yield write.say("In the {} arm:", sharing[0].arm.name)
        yield write.about(*(EquationSubject(arm, has_rows=True) for arm in sharing)).show(equation)
