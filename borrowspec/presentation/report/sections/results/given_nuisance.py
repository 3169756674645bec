"""One arm's formulas with its numbers in, as functions of the nuisance parameters. They have no result to come to."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.graph.derivation.forms import FunctionName
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.steps.nuisance.statement import ancillary_name
from borrowspec.graph.derivation.terms import MOST_WRITTEN_OUT, components_of
from borrowspec.graph.mixture import PREDICTIVE
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import listing, math
from borrowspec.presentation.report.sections.worked import Sides, Worked


def _line(worked: Worked, left: sp.Basic, formula: sp.Expr, label: str = "") -> Sides:
    return [worked.notation.printer(label).latex(left), f"= {worked.filled(formula, {}, None, label)}"]


def _of_likelihood(worked: Worked) -> Iterator[Sides]:
    """What the nuisance parameters imply, such as a standard error, and the factor that bears on them alone."""
    arm = worked.arm
    likelihood, uncertain = arm.arm.sampling.likelihood, arm.graph.uncertain
    for symbol in likelihood.implied:
        yield _line(worked, symbol, uncertain[symbol])
    if likelihood.ancillary and likelihood.ancillary.statistic in worked.values:
        yield _line(worked, ancillary_name(arm)(), likelihood.ancillary.density.xreplace(uncertain))


def _predictives(worked: Worked) -> Iterator[Sides]:
    """Of the first few components that have a closed form given the nuisance parameters."""
    if worked.is_improper:
        return
    predictive = FunctionName(PREDICTIVE.name, worked.arm.shared)()
    for numbered in components_of(worked.arm)[:MOST_WRITTEN_OUT]:
        if numbered.rule and not numbered.shaping:
            yield _line(worked, predictive, numbered.updated(numbered.rule.predictive), numbered.label)


def given_nuisance(worked: Worked) -> Variables | None:
    """None if the arm has no nuisance parameter, or nothing that is a closed form in it."""
    if not worked.arm.shared or worked.is_empty:
        return None
    displays = [arranged(lines) for lines in (list(_of_likelihood(worked)), list(_predictives(worked))) if lines]
    if not displays:
        return None
    return {"names": listing(math(worked.notation.latex(symbol)) for symbol in worked.arm.shared), "lines": displays}
