"""The verdict on each statement about looks in one model's derivation."""

from collections.abc import Iterator
from functools import cached_property

import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Meter, Unchecked
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.steps.finding import NOT_USED, Verdict
from borrowspec.audit.steps.looks.course import Course
from borrowspec.audit.steps.looks.formulas import Place, Recursion, name_of
from borrowspec.audit.steps.looks.made_up import made_up_course
from borrowspec.audit.steps.looks.published import published_courses
from borrowspec.expressions.symbols import Formal
from borrowspec.graph.derivation import Derivation
from borrowspec.graph.derivation import look_terms as names
from borrowspec.graph.derivation.blocks import Statement
from borrowspec.graph.derivation.forms import FunctionName, plain
from borrowspec.graph.derivation.look_terms import EACH, LookTerms, at_analysis
from borrowspec.inference.trial import Trial
from borrowspec.results.serialise import Json

_BETWEEN_SIDES = 1e-6
"""The relative difference that quadrature may leave between two printed sides."""
_WORST_FIRST = ("failed", "not_checked", "tested", "evaluated")
_NOT_USED = Verdict("not_checked", reason=NOT_USED)

Comparison = tuple[int | None, float, float, float]
"""The index of an analysis, if the equation is about one; its two sides there; and how far they may differ."""


def _worst(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.verdict))


def _names_in(formula: sp.Basic) -> set[sp.Basic]:
    """Each with the subscript j, whichever analysis it is taken at."""
    return {at_analysis(name, EACH) for name in plain(formula).atoms(Formal, FunctionName)}


class LookExaminer:
    """`design` is the model's part of the output of `design`, if it has one. `deadline` is in processor time."""

    def __init__(self, trial: Trial, derivation: Derivation, design: Json | None, deadline: float) -> None:
        self._trial = trial
        self._design = design
        self._effort = Effort(False, Meter(deadline))
        self._definitions: dict[sp.Basic, sp.Eq] = {}
        self._in_numbers: list[sp.Eq] = []
        for step in derivation:
            for statement in step.statements if step.is_about_looks else ():
                self._take_in(statement)
        self._checks: dict[sp.Eq, Verdict] = {}

    def _take_in(self, statement: Statement) -> None:
        """The first equation for a name defines it, and any later one is a claim about it."""
        for equation in statement.equations:
            if name := name_of(equation.lhs):
                self._definitions.setdefault(name, equation)
        if statement.where is None:
            self._in_numbers += statement.equations

    @cached_property
    def made_up(self) -> Course:
        return made_up_course(self._trial)

    def _recursion(self, course: Course) -> Recursion:
        formulas = {name: equation.rhs for name, equation in self._definitions.items()}
        return Recursion(LookTerms(self._trial.analysis), course, formulas, self._effort)

    @cached_property
    def _in_made_up(self) -> Recursion:
        return self._recursion(self.made_up)

    @cached_property
    def _published(self) -> list[tuple[Course, Recursion]]:
        return [(course, self._recursion(course)) for course in published_courses(self._trial, self._design)]

    def _only_defines(self, equation: sp.Eq) -> bool:
        """Whether nothing else gives its left side a value."""
        name = name_of(equation.lhs)
        return self._definitions.get(name) == equation and name not in self.made_up.expected

    def _place(self, course: Course, recursion: Recursion, analysis: int | None) -> Place:
        """At the outcomes that are tried, of an analysis and of the one before."""
        place = recursion.place(analysis)
        if analysis is None or not course.tried:
            return place
        place = recursion.with_outcome(place, names.OUTCOME, analysis, is_tried=True)
        before = course.stages[analysis].before
        return place if before is None else recursion.with_outcome(place, names.EARLIER, before, is_tried=True)

    def _comparisons(self, equation: sp.Eq, course: Course, recursion: Recursion) -> Iterator[Comparison]:
        """A name's first equation is compared with the trial's values for it. Any other is tried after each step."""
        name = name_of(equation.lhs)

        def value(side: sp.Expr, analysis: int | None) -> float:
            self._effort.spend()
            return float(recursion.value(side, self._place(course, recursion, analysis)).x.item())

        if self._definitions.get(name) == equation:
            for analysis, expected in course.expected.get(name, {}).items():
                # A density may be of any size. All else is known only to so many decimals.
                slack = _BETWEEN_SIDES * expected if name == names.SAMPLING else course.tolerance * max(expected, 1)
                yield analysis, expected, value(equation.rhs, analysis), slack
        elif course.tried:
            for analysis in range(1, len(course.stages)):
                left = value(equation.lhs, analysis)
                yield analysis, left, value(equation.rhs, analysis), _BETWEEN_SIDES * abs(left)

    def _failure(self, comparison: Comparison, course: Course) -> IdentityFailure | None:
        analysis, left, right, slack = comparison
        if abs(left - right) <= slack:
            return None
        truths = zip(LookTerms(self._trial.analysis).truths, course.truths, strict=True)
        where = {symbol.name: float(truth) for symbol, truth in truths}
        return IdentityFailure(where if analysis is None else {**where, EACH: analysis + 1}, (left, right))

    def _check(self, equation: sp.Eq) -> Verdict:
        """It is tested if it holds in the made-up trial, and evaluated if it also gives the design's numbers."""
        verdict = Verdict("tested")
        for course, recursion in ((self.made_up, self._in_made_up), *self._published):
            for comparison in self._comparisons(equation, course, recursion):
                if failure := self._failure(comparison, course):
                    return Verdict("failed", failure)
                if course is not self.made_up:
                    verdict = Verdict("evaluated")
        return verdict

    def _checked(self, equation: sp.Eq) -> Verdict:
        if equation not in self._checks:
            try:
                self._checks[equation] = self._check(equation)
            except Unchecked as reason:
                self._checks[equation] = Verdict("not_checked", reason=str(reason))
        return self._checks[equation]

    def _used_by(self, equation: sp.Eq) -> set[sp.Basic]:
        """The names in it, those in their definitions, and so on."""
        used: set[sp.Basic] = set()
        new = _names_in(sp.Tuple(equation.lhs, equation.rhs))
        while new:
            used |= new
            formulas = [line.rhs for name, line in self._definitions.items() if at_analysis(name, EACH) in new]
            new = _names_in(sp.Tuple(*formulas)) - used
        return used

    @cached_property
    def _claims(self) -> dict[sp.Eq, set[sp.Basic]]:
        """The equations that are compared with something, each with the names that it depends on."""
        return {line: self._used_by(line) for line in self._in_numbers if not self._only_defines(line)}

    def _of_equation(self, equation: sp.Eq) -> Verdict:
        """A definition fails with any equation that depends on it, and is otherwise as good as the best of them."""
        name = name_of(equation.lhs)
        if name is None or self._definitions[name] != equation:
            return self._checked(equation)
        users = [self._checked(claim) for claim, used in self._claims.items() if at_analysis(name, EACH) in used]
        worst = _worst(users or [_NOT_USED]) if self._only_defines(equation) else self._checked(equation)
        if worst.verdict == "tested" and Verdict("evaluated") in users:
            return Verdict("evaluated")
        return worst

    def verdict(self, statement: Statement) -> Verdict:
        """That of its worst equation. It must be no pure algebra."""
        return _worst([self._of_equation(equation) for equation in statement.equations])
