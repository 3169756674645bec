"""The verdict on each statement of one model's derivation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import BREAKDOWN, Effort, Meter, Unchecked
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.proofs import decide, worst
from borrowspec.audit.steps.comparison import Sides, agree, agree_on_fine_grids, sides_of
from borrowspec.audit.steps.context import Bindings
from borrowspec.audit.steps.data import made_up_posteriors, posteriors_to_check
from borrowspec.audit.steps.definitions import Definition, Definitions
from borrowspec.audit.steps.elicited import criterion_verdict
from borrowspec.audit.steps.finding import NOT_USED, Verdict
from borrowspec.audit.steps.looks.verdicts import LookExaminer
from borrowspec.audit.steps.scope import Fit
from borrowspec.audit.steps.variables import TRIALS, Variables
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.graph.derivation import Derivation
from borrowspec.graph.derivation.blocks import EquationSubject, Statement
from borrowspec.graph.derivation.forms import Proportional
from borrowspec.inference.trial import Trial
from borrowspec.results.serialise import Json

Item = TypeVar("Item")

MOST_SUBJECTS = 8
"""An equation that is about more components than this is evaluated for so many, evenly spread."""
_SOFT_WORK, _HARD_WORK = 1.5e6, 4e8
"""In evaluations of a density, for one equation. Beyond the first, it gets no further values and no further data."""
_NO_DATA = "the audit found no data for which the steps hold as they stand"
_NO_NUMBER = "the main computation gives no number for it"


def evenly_spread(items: Sequence[Item], most: int = MOST_SUBJECTS) -> list[Item]:
    """All the items, or else so many of them, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, most)]


@dataclass
class _Findings:
    """What the evaluations of one equation have shown so far."""

    agreed: set[EquationSubject] = field(default_factory=set)
    doubts: dict[EquationSubject, str] = field(default_factory=dict)
    failure: IdentityFailure | None = None
    defines: set[Definition] = field(default_factory=set)
    """What it is a definition for. It is then as good as the equations that depend on it."""


def _by_algebra(statement: Statement) -> Verdict:
    decision = worst(decide(left, right) for left, right in statement.identities)
    if decision.verdict == "failed":
        return Verdict("failed", IdentityFailure(decision.counterexample, decision.sides))
    return Verdict("definition" if statement.is_notation else decision.verdict)


class Examiner:
    """Examines the statements of one derivation. Ask for verdicts only once all have been examined."""

    def __init__(
        self, trial: Trial, derivation: Derivation, deadline: float = np.inf, design: Json | None = None
    ) -> None:
        """`deadline` is in processor time, and `design` is the model's part of the output of `design`."""
        self.trial = trial
        self.substudies = [trial]
        self.looks = LookExaminer(trial, derivation, design, deadline)
        self._notation = derivation.notation
        self._definitions = Definitions(statement for step in derivation for statement in step.statements)
        self._meter = Meter(deadline)
        self._variables: dict[tuple[Fit, EquationSubject], Variables] = {}
        self._findings: dict[Statement, list[_Findings]] = {}
        self._confirmed: set[Definition] = set()
        self._refuted: dict[Definition, IdentityFailure] = {}

    @cached_property
    def trials(self) -> list[Trial]:
        """Between them they have every arm that an equation is about."""
        return [self.trial]

    @cached_property
    def fits(self) -> list[Fit]:
        return [Fit(trial, found, self._notation) for trial in self.trials for found in posteriors_to_check(trial)]

    @cached_property
    def _spare_fits(self) -> list[Fit]:
        """For an equation that has no value after those data, as a mean may have none after an empty cell."""
        return [Fit(trial, found, self._notation) for trial in self.trials for found in made_up_posteriors(trial)]

    @property
    def _is_costly(self) -> bool:
        """Whether the equation in hand has had its share of work."""
        return _HARD_WORK - self._meter.work_left > _SOFT_WORK

    def _context(self, fit: Fit, subject: EquationSubject) -> Bindings:
        scope = fit.scope(subject)
        variables = self._variables.setdefault((fit, subject), Variables(scope))
        return Bindings(scope, variables, self._definitions, Effort(False, self._meter), trial=0)

    def _comparable_sides(self, equation: sp.Basic, context: Bindings) -> Iterator[tuple[Bindings, Sides]]:
        """At each value of the equation's variables, as far as the work allows."""
        needed = 2 if isinstance(equation, Proportional) else 1
        for trial in range(TRIALS):
            at_value = replace(context, trial=trial)
            sides = sides_of(equation, at_value)
            if sides.is_comparable:
                needed -= np.isfinite(sides.left.log_size)
                yield at_value, sides
            if not sides.record.variables or (needed <= 0 and self._is_costly):
                return

    def _judged_sides(self, equation: sp.Basic, context: Bindings) -> Iterator[tuple[Bindings, Sides, Sides | None]]:
        """The same, and for a proportionality the sides that have set its constant."""
        if not isinstance(equation, Proportional):
            yield from ((at_value, sides, None) for at_value, sides in self._comparable_sides(equation, context))
            return
        # Outside the support, a kernel says nothing.
        inside = [pair for pair in self._comparable_sides(equation, context) if np.isfinite(pair[1].left.log_size)]
        is_constant = len(inside) == 1 and not inside[0][1].record.variables
        for at_value, sides in inside if is_constant else inside[1:]:
            reference = inside[0][1]
            yield at_value, sides.scaled_like(reference), reference

    def _compare(self, equation: sp.Basic, context: Bindings, findings: _Findings) -> None:
        """For one subject and one set of data. A doubt at one value does not stop the search for a failure."""
        used: set[Definition] = set()
        verdicts: list[bool | None] = []
        for at_value, sides, reference in self._judged_sides(equation, context):
            used |= sides.record.definitions
            if agree(sides, at_value):
                verdicts.append(True)
                continue
            fine = sides_of(equation, replace(at_value, effort=Effort(True, self._meter)))
            fine = fine.scaled_like(reference) if reference else fine
            verdicts.append(agree_on_fine_grids(sides, fine, at_value))
            if verdicts[-1] is False:
                findings.failure = fine.failure
                self._refuted |= dict.fromkeys(used, fine.failure)
                return
        if None in verdicts:
            raise Unchecked("the audit's integrals are not accurate enough to judge it")
        if verdicts:
            self._confirmed |= used
            findings.agreed.add(context.scope.subject)

    def _try(
        self, statement: Statement, equation: sp.Basic, fit: Fit, subject: EquationSubject, findings: _Findings
    ) -> None:
        try:
            context = self._context(fit, subject)
            context.effort.spend()
            if definition := self._definitions.made_by(statement, equation, context.scope):
                findings.defines.add(definition)
            elif not context.scope.has_no_shares:
                self._compare(equation, context, findings)
        except Unchecked as reason:
            findings.doubts[subject] = str(reason)
        except (AccuracyError, SpecError):
            findings.doubts[subject] = "the main computation gives no value for one of its terms"
        except (ArithmeticError, ValueError):
            findings.doubts[subject] = BREAKDOWN

    def _examine_equation(self, statement: Statement, equation: sp.Basic) -> _Findings:
        findings = _Findings()
        self._meter.work_left = _HARD_WORK

        def try_after(fits: Sequence[Fit]) -> None:
            for fit, subject in product(fits, evenly_spread(statement.subjects)):
                is_settled = findings.failure or (subject in findings.agreed and self._is_costly)
                if fit.suits(subject) and not is_settled:
                    self._try(statement, equation, fit, subject, findings)

        try_after(self.fits)
        if not (findings.failure or findings.defines) and self._reason_unchecked(findings):
            try_after(self._spare_fits)
        return findings

    def examine(self, statement: Statement) -> None:
        """Evaluates the equations of a statement, unless they are pure algebra, or about looks or fits."""
        is_judged_apart = statement.is_about_looks or statement.fitted_family
        if statement.where is None and not is_judged_apart and statement not in self._findings:
            self._findings[statement] = [self._examine_equation(statement, line) for line in statement.equations]

    def _reason_unchecked(self, findings: _Findings) -> str | None:
        doubts = [reason for subject, reason in findings.doubts.items() if subject not in findings.agreed]
        if doubts:
            return doubts[0]
        if not self.fits:
            return _NO_DATA
        if findings.defines:
            return None if findings.defines <= self._confirmed else NOT_USED
        return None if findings.agreed else _NO_NUMBER

    def verdict(self, statement: Statement) -> Verdict:
        """That of its worst equation. A definition fails with any equation that depends on it."""
        if statement.where is not None:
            return _by_algebra(statement)
        if statement.is_about_looks:
            return self.looks.verdict(statement)
        if statement.fitted_family:
            return criterion_verdict(statement, self.substudies)
        each = self._findings[statement]
        failures = [findings.failure for findings in each]
        failures += [self._refuted.get(definition) for findings in each for definition in findings.defines]
        if failure := next(filter(None, failures), None):
            return Verdict("failed", failure)
        # A definition is unchecked only because the equations that use it are, so their reason is the better one.
        each = sorted(each, key=lambda findings: bool(findings.defines))
        reason = next(filter(None, map(self._reason_unchecked, each)), None)
        return Verdict("not_checked", reason=reason) if reason else Verdict("evaluated")
