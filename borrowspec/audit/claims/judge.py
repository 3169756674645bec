"""Judges each claim of a file against the output of a spec."""

import re
from dataclasses import replace
from functools import cache, partial

import sympy as sp

from borrowspec.audit.claims.formula_claims import FormulaClaim
from borrowspec.audit.claims.points import DesignPoints
from borrowspec.audit.claims.protocols import ReportedOutput, in_comparison
from borrowspec.audit.claims.quantities import ClaimPaths, split_path
from borrowspec.audit.claims.slips import AnalysisOutput, Tries
from borrowspec.audit.claims.tolerance import own_standard_error
from borrowspec.audit.claims.value_claims import ValueClaim, value_claim
from borrowspec.audit.claims.variants import first_variant, has_variants
from borrowspec.audit.findings import ClaimFinding, ClaimVerdict
from borrowspec.audit.paths import Path, dotted, leaves, lookup
from borrowspec.errors import SpecError, refusal, suggestion
from borrowspec.expressions.symbols import datum_name, is_datum
from borrowspec.likelihoods.groups import TREATMENT
from borrowspec.progress import steps
from borrowspec.results.serialise import Json
from borrowspec.spec.document import YamlDocument, shortened
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.schema.claims import Claim, Claims
from borrowspec.spec.scope import Ledger, Meaning, Scope, Workspace


def _renamed(name: str, treatment: str) -> str:
    """A name among the data or the likelihoods, with the treatment's arm called by its own name."""
    return re.sub(rf"^(data|likelihood)\.{TREATMENT}\.", lambda found: f"{found[1]}.{treatment}.", name)


def _formula_names(analysis: Analysis, treatment: str) -> dict[str, Meaning]:
    """The names that a formula may use: the constants, `data.*` and `likelihood.*`."""
    data = [symbol for symbol in first_variant(analysis).point if is_datum(symbol)]
    values: dict[str, sp.Expr] = {symbol.name: symbol for symbol in (*analysis.constants, *data)}
    for arm in analysis.arms:
        prefix = f"likelihood.{arm.name}." if arm.name else "likelihood."
        known = {} if arm.sampling.is_uncertain else arm.sampling.settings
        for symbol, size in {**arm.sampling.planned, **known}.items():
            values[prefix + datum_name(symbol)] = size
        if arm.sampling.sd is not None:
            values[prefix + "sd"] = arm.sampling.sd
    return {_renamed(name, treatment): partial(sp.Add, value) for name, value in values.items()}


def _in_own_names(verdict: ClaimVerdict, treatment: str) -> ClaimVerdict:
    if verdict.counterexample is None:
        return verdict
    return replace(
        verdict, counterexample={_renamed(name, treatment): value for name, value in verdict.counterexample.items()}
    )


class Judge:
    """Judges claims about the JSON of `analyze`, with that of `design` under its own key."""

    def __init__(self, plan: Plan, output: Json) -> None:
        self._plan = plan
        self._output = output
        self._paths = ClaimPaths(plan, output)
        self._output_of = cache(self._analysis_output)
        self._of_comparison = cache(AnalysisOutput)
        self._points = DesignPoints(plan, output, self._output_of)

    def _analysis_output(self, start: Path) -> AnalysisOutput:
        """Of the analysis whose paths start in this way."""
        if not start:
            return AnalysisOutput(self._plan.main)
        if start[0] == "alternatives":
            return AnalysisOutput(self._plan.alternatives[str(start[1])])
        constant, value = str(start[1]), lookup(self._output, (*start, "value"))
        return AnalysisOutput(self._plan.main.with_constants({constant: value}))

    def _reported(self, start: Path, analysis: Analysis) -> ReportedOutput:
        design = lookup(self._output, ("design", *start))
        return ReportedOutput(analysis, lookup(self._output, start) | {"design": design})

    def _with_whole_path(self, claim: Claim) -> Claim:
        """A claim at a truth, with the path of that point in front of its quantity. Raises SpecError."""
        if claim.truth is None:
            return claim
        point, typed = self._points.path_of(claim), claim.quantity.strip()
        inside = [dotted(path) for path, _ in leaves(lookup(self._output, point)) if path[0] != "truth"]
        if typed not in inside:
            message = f"a point of this design has no quantity '{shortened(typed)}'; {suggestion(typed, inside)}"
            raise refusal(claim.typed("quantity").at, message)
        return claim.model_copy(update={"quantity": f"{dotted(point)}.{typed}"})

    def _resolved(self, claim: Claim, scope: Scope) -> tuple[FormulaClaim | ValueClaim, str]:
        """With the name of the arm that it has for the treatment. Raises SpecError if it does not fit the spec."""
        path = self._paths.path_of(claim)
        start, inside = split_path(path)
        output, treatment = self._output_of(start), TREATMENT
        if comparison := in_comparison(output.analysis, inside):
            output, inside, treatment = self._of_comparison(comparison.analysis), comparison.path, comparison.arm
        elif output.analysis.protocol:
            output = self._reported(start, output.analysis)
        if not claim.formula:
            own_error = own_standard_error(self._output, path)
            return value_claim(claim, lookup(self._output, path), output, inside, own_error), treatment
        if inside[0] == "results" and output.analysis.arms[0].sampling.covariates:
            raise refusal(claim.at, "a result that rests on a patient table has no formula; give a 'value'")
        if inside[0] == "results" and not has_variants(output.analysis):
            raise refusal(claim.at, "a result under this likelihood has no formula in a few data; give a 'value'")
        formula = scope.plus(_formula_names(output.analysis, treatment)).formula(claim.formula)
        return FormulaClaim(output, inside, formula), treatment

    def judged(self, claims: Claims, document: YamlDocument) -> list[ClaimFinding]:
        """A finding for each claim. Before any is judged, raises SpecError with all that do not fit the spec."""
        ledger = Ledger()
        scope = Scope(Workspace(ledger, []), {}, document.folder)
        resolved = []
        for stated in claims.claims:
            with scope.collecting():
                claim = self._with_whole_path(stated)
                resolved.append((claim, self._resolved(claim, scope)))
        if ledger.problems:
            raise SpecError(ledger.problems)

        tries = Tries()
        return [
            ClaimFinding(
                quantity=claim.quantity.strip(),
                value=claim.value,
                formula=claim.formula.text if claim.formula else None,
                judged=_in_own_names(to_judge.judged(tries), treatment),
                source=claim.source or claims.source,
            )
            for claim, (to_judge, treatment) in steps("Claims", resolved)
        ]
