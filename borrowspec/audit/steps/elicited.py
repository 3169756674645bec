"""The verdict on a printed sum of squares: it gives the reported one, and the reported fit is its minimum."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import sympy as sp

from borrowspec.analysis.elicited import elicited_result
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.steps.finding import Verdict
from borrowspec.audit.steps.substitution import value_with
from borrowspec.graph.derivation.blocks import Statement
from borrowspec.graph.derivation.forms import SumOver
from borrowspec.graph.derivation.steps.elicited import SHARE, VALUE
from borrowspec.inference.trial import Trial
from borrowspec.results.elicited import ElicitedResult
from borrowspec.spec.elicitations import elicited_in

_RELATIVE, _ABSOLUTE = 1e-6, 1e-13


def _printed(formula: sp.Expr, result: ElicitedResult, parameters: dict[sp.Symbol, float]) -> float:
    """The formula's value at these parameters, with each sum taken over the judgements that are used."""
    used = [parameters | {VALUE: each.value, SHARE: each.probability} for each in result.judgements if each.used]
    totals = {over: sum(float(value_with(over.term, each).x) for each in used) for over in formula.atoms(SumOver)}
    return float(value_with(formula, parameters | totals).x)


def criterion_verdict(statement: Statement, trials: Iterable[Trial]) -> Verdict:
    """For every elicited prior of the statement's family, in these trials."""
    (equation,) = statement.equations
    for trial in trials:
        for elicited in elicited_in(trial.analysis):
            body = elicited.body
            if body.family is not statement.fitted_family:
                continue
            result = elicited_result(elicited, trial)
            fitted, refitted = (
                dict(zip(body.family.parameters, map(evaluate, body.parameters), strict=True))
                for evaluate in (trial.value, partial(value_of, values=trial.constants))
            )
            if np.isnan(list(refitted.values())).any():
                return Verdict("not_checked", reason="the audit's own fit did not converge")
            try:
                sums = [_printed(equation.rhs, result, parameters) for parameters in (fitted, refitted)]
            except Unchecked as reason:
                return Verdict("not_checked", reason=str(reason))
            for found in sums:
                if not abs(found - result.sum_of_squares) <= _RELATIVE * result.sum_of_squares + _ABSOLUTE:
                    where = {symbol.name: value for symbol, value in fitted.items()}
                    return Verdict("failed", IdentityFailure(where, (result.sum_of_squares, found)))
    return Verdict("evaluated")
