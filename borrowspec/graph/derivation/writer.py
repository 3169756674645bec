"""Turns expressions into the prose, displays and tables of a step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import sympy as sp

from borrowspec.distributions.family import Family
from borrowspec.graph.derivation.blocks import Display, EquationSubject, Math, Prose, Statement, StepBlock, StepTable
from borrowspec.graph.derivation.forms import Relation
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.step import Step

Fill: TypeAlias = str | sp.Basic | Math | Prose
"""What can stand in a sentence or in a cell."""
Meanings: TypeAlias = Mapping[sp.Basic, sp.Expr]


@dataclass(frozen=True)
class Writer:
    """Writes in one notation. Every equation that it writes is a claim about each of its `subjects`."""

    notation: Notation
    index: str = "k"
    """What is printed for component k: the letter, a component's number, or nothing if there is only one."""
    subjects: tuple[EquationSubject, ...] = ()
    is_about_looks: bool = False
    is_about_protocol: bool = False
    fitted_family: Family | None = None

    def at(self, index: str) -> "Writer":
        return replace(self, index=index)

    def of_variable(self, latex: str) -> "Writer":
        """For the steps of a prior that is not the parameter's. They print this in place of θ."""
        return replace(self, notation=self.notation.of_variable(latex))

    def about(self, *subjects: EquationSubject) -> "Writer":
        return replace(self, subjects=subjects)

    def about_looks(self) -> "Writer":
        return replace(self, subjects=(), is_about_looks=True)

    def about_protocol(self) -> "Writer":
        return replace(self, subjects=(), is_about_protocol=True)

    def about_fits(self, family: Family) -> "Writer":
        return replace(self, subjects=(), fitted_family=family)

    def _statement(self, equations: Sequence[sp.Basic], where: Meanings | None, is_notation: bool) -> Statement:
        return Statement(
            tuple(equations),
            self.subjects,
            where,
            is_notation,
            self.is_about_looks,
            self.is_about_protocol,
            self.fitted_family,
        )

    def cell(self, fill: Fill) -> Prose:
        if isinstance(fill, Prose):
            return fill
        if isinstance(fill, str | Math):
            return Prose((fill,))
        return Prose((Math(self.notation.latex(fill, self.index), fill, self.index),))

    def say(self, sentence: str, *fills: Fill) -> Prose:
        """Each {} in the sentence takes one fill: text, or a formula. The user's text is always a fill."""
        first, *rest = sentence.split("{}")
        parts: list[str | Math] = [first]
        for fill, text in zip(fills, rest, strict=True):
            parts += [*self.cell(fill).parts, text]
        return Prose(tuple(part for part in parts if part))

    def series(self, fills: Iterable[Fill], last: str = " and ", between: str = ", ") -> Prose:
        """Such as "a, b and c"."""
        items = list(fills)
        slots = ["{}"] * len(items)
        if len(items) < 2:
            return self.say("".join(slots), *items)
        return self.say(between.join(slots[:-1]) + last + slots[-1], *items)

    def state(self, equation: sp.Basic, where: Meanings | None = None, is_notation: bool = False) -> Math:
        """An equation within a sentence. The other arguments are those of a `Statement`."""
        statement = self._statement([equation], where, is_notation)
        return Math(self.notation.latex(equation, self.index), equation, self.index, statement)

    def right_side(self, equation: sp.Basic, built_up: bool = False, where: Meanings | None = None) -> Math:
        """An equation whose left side is said in words, or heads a column. A cell has room for `built_up` fractions."""
        printer = self.notation.printer(self.index, strokes="" if built_up else "all")
        statement = self._statement([equation], where, is_notation=where is not None)
        return Math(printer.latex(equation.rhs), equation.rhs, self.index, statement)

    def mention(self, formula: sp.Basic) -> Math:
        """A formula that a sentence speaks of, without saying that anything has its value."""
        return Math(self.notation.latex(formula, self.index), formula, self.index, is_mention=True)

    def show(self, *equations: sp.Basic, where: Meanings | None = None, is_notation: bool = False) -> Display:
        """Equations under one number. The other arguments are those of a `Statement`."""
        return Display(self._statement(equations, where, is_notation), self._typeset, self.index)

    def _typeset(self, equations: Sequence[sp.Basic]) -> str:
        """An equation with the same left side as the one before continues it."""
        printer = self.notation.printer(self.index)
        chains: list[list[str]] = []
        for equation in equations:
            is_relation = isinstance(equation, Relation)
            left = equation.left_latex(printer) if is_relation else printer.latex(equation.lhs)
            if not chains or chains[-1][0] != left:
                chains.append([left])
            is_abbreviation = self.notation.abbreviations.get(equation.rhs) == equation.lhs
            right = printer.written_out(equation.rhs) if is_abbreviation else printer.latex(equation.rhs)
            chains[-1].append(f"{equation.sign if is_relation else '='} {right}")
        return arranged(chains)

    def table(self, caption: Fill, header: Sequence[Fill], rows: Iterable[Sequence[Fill]]) -> StepTable:
        """A column with nothing in it is left out."""
        printer = self.notation.printer(self.index)

        def cell(fill: Fill) -> Prose:
            return self.cell(Math(printer.latex(fill), fill, self.index) if isinstance(fill, sp.Basic) else fill)

        cells = [[cell(fill) for fill in row] for row in rows]
        kept = [column for column in range(len(header)) if any(str(row[column]) for row in cells)]
        return StepTable(
            self.cell(caption),
            tuple(self.at("k").cell(header[column]) for column in kept),
            tuple(tuple(row[column] for column in kept) for row in cells),
        )

    def step(self, name: str, title: Fill, *blocks: StepBlock, general: bool = False) -> Step:
        return Step(name, self.cell(title), blocks, general, self.is_about_looks, self.notation)
