"""Turns expressions into the prose, displays and tables of a step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

import sympy as sp

from borrowspec.graph.derivation.forms import Relation
from borrowspec.graph.derivation.layout import arranged
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.steps import Block, Display, Math, Prose, Step, Table

Fill: TypeAlias = str | sp.Basic | Math | Prose


@dataclass(frozen=True)
class Writer:
    notation: Notation
    index: str = "k"

    def at(self, index: str) -> "Writer":
        return replace(self, index=index)

    def cell(self, fill: Fill) -> Prose:
        if isinstance(fill, Prose):
            return fill
        return Prose((fill if isinstance(fill, str | Math) else Math(self.notation.latex(fill, self.index)),))

    def say(self, sentence: str, *fills: Fill) -> Prose:
        """Each {} in the sentence takes one fill: text, or a formula. The user's own text is always a fill."""
        first, *rest = sentence.split("{}")
        parts = ((*self.cell(fill).parts, text) for fill, text in zip(fills, rest, strict=True))
        return Prose(tuple(filter(None, (first, *chain.from_iterable(parts)))))

    def series(self, fills: Iterable[Fill], last: str = " and ", between: str = ", ") -> Prose:
        items = list(fills)
        return self.say(last.join(filter(None, [between.join(["{}"] * (len(items) - 1)), "{}" * bool(items)])), *items)

    def show(self, *equations: sp.Basic) -> Display:
        """An equation with the same left side as the one before continues it."""
        printer = self.notation.printer(self.index)
        chains: list[list[str]] = []
        for i, equation in enumerate(equations):
            if not i or equation.lhs != equations[i - 1].lhs:
                chains.append([printer._print(equation.lhs)])
            defines = self.notation.abbreviations.get(equation.rhs) == equation.lhs
            rhs = printer.written_out(equation.rhs) if defines else printer._print(equation.rhs)
            chains[-1].append(f"{equation.sign if isinstance(equation, Relation) else '='} {rhs}")
        return Display(equations, arranged(chains))

    def table(self, caption: Fill, header: Sequence[Fill], rows: Iterable[Sequence[Fill]]) -> Table:
        """A column with nothing in it is left out."""
        printer = self.notation.printer(self.index)
        cells = [[self.cell(Math(printer._print(f)) if isinstance(f, sp.Basic) else f) for f in row] for row in rows]
        kept = [i for i in range(len(header)) if any(str(row[i]) for row in cells)]
        return Table(
            self.cell(caption),
            tuple(self.at("k").cell(header[i]) for i in kept),
            tuple(tuple(row[i] for i in kept) for row in cells),
        )

    def step(
        self,
        name: str,
        title: Fill,
        *blocks: Block | None,
        identities: Iterable[tuple[sp.Expr, sp.Expr]] = (),
        general: bool = False,
    ) -> Step:
        return Step(name, self.cell(title), tuple(filter(None, blocks)), tuple(identities), general)
