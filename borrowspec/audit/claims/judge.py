"""The third layer of the audit: someone's numbers and formulas, against the spec."""

import math
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any

import sympy as sp

from borrowspec.audit.claims.formula_claims import FormulaClaim, any_result, data_names
from borrowspec.audit.claims.printed import Printed, read_printed
from borrowspec.audit.claims.slips import NoMoreTries, Outputs, Tries
from borrowspec.audit.claims.variants import variants
from borrowspec.audit.findings import ClaimFinding
from borrowspec.audit.paths import Path, dotted, leaves, lookup
from borrowspec.errors import Problem, SpecError, listing, refusal
from borrowspec.progress import steps
from borrowspec.results.serialise import Json
from borrowspec.spec.document import Document
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.schema.base import shortened, validate
from borrowspec.spec.schema.claims import Claim, Claims
from borrowspec.spec.scope import Ledger, Meaning, Scope, Workspace

_SUGGESTED, _MAX_SUGGESTIONS = 3, 20
_TELLING_DIGITS, _NEIGHBOURS, _CROWD = 3, 10, 4
_STANDARD_ERRORS = 3
_CHANCES = (
    *("success", "go", "stop", "consider", "coverage", "predictive_success", "probability", "achieved", "assurance"),
    *("null_probability", "average_type_1_error", "false_positive", "correct_decision", "cut_mass"),
    *("weight", "prior_weight", "posterior_weight", "historical_weight", "spike_weight"),
    *("below", "above", "conditional", "joint"),
)
"""The keys that hold a probability, beside the names under `probabilities` and `assurance`."""
_TOO_FEW = "It has too few digits to tell a slip from chance, so no cause is named."

Index = dict[str, list[Path]]


def _allowance(text: str) -> float:
    """The value of `within` or `trials`; NaN if it is no plain number."""
    try:
        printed = read_printed(text)
    except ValueError:
        return math.nan
    return math.nan if printed.bound or printed.is_verdict else printed.value


def _allowance_problems(claim: Claim) -> Iterator[Problem]:
    """With `within` or `trials`, of a claim whose value can be read."""
    if not (keys := claim.given("within", "trials")):
        return
    at, printed = claim.line_of(keys[-1]), claim.value and read_printed(claim.value)
    if len(keys) > 1:
        yield Problem(at, "'within' and 'trials' each set the tolerance; keep one")
    elif not printed or printed.bound or printed.is_verdict:
        yield Problem(at, f"'{keys[0]}' applies only to a 'value' that is one number; remove it")
    elif claim.within is not None and not _allowance(claim.within) > 0:
        yield Problem(at, "'within' must be a positive number, such as 0.005")
    elif claim.trials is not None and not (_allowance(claim.trials) >= 1 and _allowance(claim.trials).is_integer()):
        yield Problem(at, "'trials' must be a whole number, 1 or more, such as 10000")


def _tolerance(claim: Claim, printed: Printed, computed: float) -> float | None:
    """How far the value may be off, if the claim says so. A simulated one was also rounded."""
    if claim.trials is not None:
        variance = max(computed * (1 - computed), 0) / _allowance(claim.trials)
        return _STANDARD_ERRORS * math.sqrt(variance) + printed.last_place / 2
    return None if claim.within is None else _allowance(claim.within)


def read_claims(document: Document) -> Claims:
    """Refuses whatever is wrong whatever the spec, so that no long computation comes first."""
    problems: list[Problem] = []
    claims = validate(Claims, document, problems)
    for claim in (claim for claim in claims.claims if not claim.broken):
        if len(claim.given("value", "formula")) != 1:
            problems.append(Problem(claim.at, "a claim has either a 'value' or a 'formula'; write exactly one"))
            continue
        try:
            if claim.value is not None:
                read_printed(claim.value)
        except ValueError as error:
            problems.append(Problem(claim.line_of("value"), f"cannot read '{shortened(claim.value or '')}': {error}"))
        else:
            problems += _allowance_problems(claim)
    if problems:
        raise SpecError(problems)
    return claims


def _indexed(pairs: list[tuple[Path, Path]]) -> Index:
    """By the path as typed. Names may hold dots, so two paths can be typed alike."""
    index: Index = {}
    for typed, path in dict.fromkeys(pairs):
        index.setdefault(dotted(typed), []).append(path)
    return index


def _split(path: Path) -> tuple[Path, Path]:
    """Which analysis a path belongs to, and the path inside that."""
    if path[:2] == ("design", "alternatives"):
        return path[1:3], ("design", *path[3:])
    cut = 2 if path[0] == "alternatives" else 3 if path[0] == "sensitivity" else 0
    return path[:cut], path[cut:]


def _names(analysis: Analysis) -> dict[str, Meaning]:
    values: dict[str, sp.Expr] = {symbol.name: symbol for symbol in (*analysis.constants, *data_names(analysis))}
    for arm in analysis.arms:
        prefix = f"likelihood.{arm.name}." if arm.name else "likelihood."
        sizes = {symbol.name.removeprefix("data."): value for symbol, value in arm.sampling.planned.items()}
        values |= {
            prefix + name: value for name, value in (sizes | {"sd": arm.sampling.sd}).items() if value is not None
        }
    return {name: partial(sp.Add, value) for name, value in values.items()}


def _is_crowded(printed: Printed, values: Sequence[float]) -> bool:
    """Whether the slips would as well have explained many of the numbers on either side."""
    offsets = ((value - printed.value) / printed.last_place for value in values)
    return len({round(offset) for offset in offsets if 0.5 < abs(offset) < _NEIGHBOURS + 0.5}) >= _CROWD


class Judge:
    def __init__(self, plan: Plan, output: Json) -> None:
        self.plan, self.output, self.analyses = plan, output, dict[Path, Outputs]()
        self.ledger = Ledger()

    def _outputs(self, owner: Path) -> Outputs:
        if owner not in self.analyses:
            analysis = self.plan.alternatives[str(owner[1])] if owner[:1] == ("alternatives",) else self.plan.main
            if owner[:1] == ("sensitivity",):
                analysis = analysis.with_constants({str(owner[1]): lookup(self.output, (*owner, "value"))})
            self.analyses[owner] = Outputs(analysis)
        return self.analyses[owner]

    @cached_property
    def _numbers(self) -> Index:
        """The paths of `design` may be typed as that command gives them, or after `design.`."""
        paths = [path for path, _ in leaves(self.output)]
        bare = _indexed([(path[1:], path) for path in paths if path[0] == "design"])
        return bare | _indexed([(path, path) for path in paths])

    @cached_property
    def _general(self) -> Index:
        """What a formula may be about: the prior, or a path inside any one result."""
        pairs: list[tuple[Path, Path]] = []
        for owner in [(), *(("alternatives", name) for name in self.plan.alternatives)]:
            own, analysis = lookup(self.output, owner), self._outputs(owner).analysis
            priors = leaves({key: own.get(key) for key in ("prior", "arms") if own.get(key)})
            pairs += [((*owner, *path), (*owner, *path)) for path, _ in priors]
            results = own["results"].values() or [Outputs(next(variants(analysis, 1)).analysis).at(any_result(()))]
            for path, value in (leaf for result in results for leaf in leaves(result or {})):
                if not isinstance(value, bool) and not {"tipping", "borrowing", "exact", "success"} & {
                    path[0],
                    *path[2:3],
                }:
                    typed = [path, *(("results", name, *path) for name in own["results"])]
                    pairs += [((*owner, *text), (*owner, *any_result(path))) for text in typed]
        return _indexed(pairs)

    def _path(self, claim: Claim) -> Path:
        index, typed, at = (
            self._general if claim.formula else self._numbers,
            claim.quantity.strip(),
            claim.line_of("quantity"),
        )
        if len(index.get(typed, ())) == 1:
            return index[typed][0]
        if typed in index:
            raise refusal(at, f"'{shortened(typed)}' names two quantities, as names hold dots; rename one in the spec")
        if claim.formula and typed in self._numbers:
            raise refusal(at, f"'{shortened(typed)}' has no formula for all data; give a 'value'")
        near = [path for path in index if path.endswith(f".{typed}") or path.startswith(f"{typed}.")]
        if not near and len(self.ledger.problems) < _MAX_SUGGESTIONS:
            near = get_close_matches(
                typed[:200], sorted(index, key=lambda path: abs(len(path) - len(typed)))[:5000], _SUGGESTED, 0
            )
        advice = f"; the nearest are {listing(map(repr, near[:_SUGGESTED]), 'and')}" if near else ""
        raise refusal(at, f"unknown quantity '{shortened(typed)}'{advice}")

    def _resolved(self, claim: Claim, scope: Scope) -> FormulaClaim | tuple[Path, Printed]:
        path = self._path(claim)
        if claim.formula:
            owner, inner = _split(path)
            outputs = self._outputs(owner)
            if inner[0] == "results" and outputs.analysis.arms[0].sampling.covariates:
                raise refusal(claim.at, "a result that rests on a patient table has no formula; give a 'value'")
            return FormulaClaim(outputs, inner, scope.plus(_names(outputs.analysis)).formula(claim.formula))
        printed, computed = read_printed(claim.value or ""), lookup(self.output, path)
        if computed is not None and printed.is_verdict != isinstance(computed, bool):
            wanted = "a number" if printed.is_verdict else "true or false"
            raise refusal(claim.line_of("value"), f"'{shortened(claim.quantity)}' is {wanted}; write that")
        if (
            claim.trials is not None
            and path[-1] not in _CHANCES
            and path[-2:-1] not in (("probabilities",), ("assurance",))
        ):
            message = f"'trials' applies to a probability, which '{shortened(claim.quantity)}' is not; write 'within'"
            raise refusal(claim.line_of("trials"), message)
        return path, printed

    def _causes(self, path: Path, printed: Printed, computed: float, tries: Tries) -> str:
        # Any slip that sends a probability to an extreme gives 1.000, as it gives 0.000.
        telling = printed.digits >= _TELLING_DIGITS and not (printed.value == 1 and 0 <= computed < 1)
        if printed.matches(computed, 1.5) and printed.digits > 1:
            usual = ", as happens when intermediate results are rounded or cut short"
            return f"It is off by one in the last digit{usual * (printed.digits >= _TELLING_DIGITS)}."
        if not telling:
            return _TOO_FEW
        owner, inner = _split(path)
        outputs, tried, complete = self._outputs(owner), list[tuple[str, float]](), True
        if inner[0] not in ("prior", "arms", "results", "design") or outputs.at(inner) is None:
            return "The usual slips are not tried for this quantity."
        try:
            for words, value in outputs.after_slips(inner, computed, tries):
                if value is not None:
                    tried.append((words, value))
        except NoMoreTries:
            complete = False
        found = {words: printed.like(value) for words, value in tried if printed.matches(value)}
        if found and _is_crowded(printed, [value for _, value in tried]):
            return _TOO_FEW
        single = [words for words in found if "every prior" not in words and "both arms" not in words]
        causes = [f"{words} (which gives {found[words]})" for words in single[:2] or list(found)[:1]]
        if causes:
            return f"It is reproduced by {', and also by '.join(causes)}."
        return f"None of the usual slips {'' if complete else 'that were tried '}reproduces it."

    def _value(self, claim: Claim, path: Path, printed: Printed, tries: Tries) -> Json:
        computed: Any = lookup(self.output, path)
        if computed is None:
            explanation = (
                "No value is given for it: it does not exist here, or cannot be computed. See the diagnostics."
            )
        elif (tolerance := _tolerance(claim, printed, computed)) is not None:
            if abs(computed - printed.value) <= tolerance * (1 + 1e-9):
                return {"verdict": "agrees", "computed": computed, "explanation": None}
            explanation = f"It is {printed.like(computed)}, which is further off than the {tolerance:.2g} allowed."
        elif printed.matches(computed):
            return {"verdict": "agrees", "computed": computed, "explanation": None}
        elif printed.is_verdict:
            explanation = f"It is {str(computed).lower()}."
        else:
            explanation = f"It is {printed.like(computed)}."
            explanation += "" if printed.bound else f" {self._causes(path, printed, computed, tries)}"
        return {"verdict": "differs", "computed": computed, "explanation": explanation}

    def judged(self, claims: Claims, document: Document) -> list[ClaimFinding]:
        scope, resolved = Scope(Workspace(self.ledger, []), {}, document.folder), []
        for claim in claims.claims:
            with scope.collecting():
                resolved.append((claim, self._resolved(claim, scope)))
        if self.ledger.problems:
            raise SpecError(self.ledger.problems)
        tries, results = Tries(), []
        for claim, own in steps("Claims", resolved):
            stated: Mapping[str, str | None] = (
                {"formula": claim.formula.text} if claim.formula else {"value": claim.value}
            )
            finding = own.judged(tries) if isinstance(own, FormulaClaim) else self._value(claim, *own, tries)
            source = claim.source or claims.source
            results.append(ClaimFinding(quantity=claim.quantity.strip(), source=source, **{**stated, **finding}))
        return results
