"""What a step is made of: prose, displayed equations and tables, and what each equation is about."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import sympy as sp

from borrowspec.distributions.family import Family
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.forms import plain
from borrowspec.graph.nodes import Node
from borrowspec.graph.reduction import ReducedArm


class ConditionalKind(Enum):
    """The results of an arm that are functions of the nuisance parameters."""

    PREDICTIVE = auto()
    ANCILLARY = auto()
    ALL_DATA = auto()
    """The density of the data of every arm that has those parameters."""
    POSTERIOR = auto()
    CDF = auto()
    CONTRAST_CDF = auto()
    MEAN = auto()
    VARIANCE = auto()
    WEIGHT = auto()
    """The posterior weight of component k."""


@dataclass(frozen=True)
class ConditionalValue:
    """One such result, of one arm."""

    kind: ConditionalKind
    arm: ReducedArm


@dataclass(frozen=True, eq=False)
class EquationSubject:
    """One part of the model that an equation is about. It says what the equation's letters stand for."""

    arm: ReducedArm
    component: int | None = None
    """The position of component k. None if the equation is about the whole arm."""
    held: bool = False
    """Whether the hyperparameters that shape the component are held fixed. Otherwise they are averaged over."""
    prior: Node | None = None
    """What p_k(θ) is the density of, if that is a distribution on the way to the component's own."""
    among: tuple[int, ...] | None = None
    """The components that a total over k, and the whole prior, take in. None for all."""
    studies: MetaAnalytic | None = None
    """The meta-analysis whose studies the index i runs over. Without one, it runs over the patients."""
    is_contrast: bool = False
    """Whether x is a value of the contrast of two arms, and not of this arm's parameter."""
    names: Mapping[sp.Basic, sp.Expr | Node | ConditionalValue] = field(default_factory=dict)
    """Symbols and named functions, each with its formula, or with the node whose density it is."""
    is_marginal: bool = False
    """Whether any nuisance parameters are integrated out. Otherwise they are held fixed."""
    has_rows: bool | None = None
    """Whether it is about data that are a table of patients, or about totals alone. None if it is about both."""
    interval: int | None = None
    """The position of interval r of a baseline hazard."""


@dataclass(frozen=True, eq=False)
class Statement:
    """Equations that are printed together, with what it takes to check them."""

    equations: tuple[sp.Basic, ...]
    subjects: tuple[EquationSubject, ...] = ()
    """The equations hold, in numbers, for each of these."""
    where: Mapping[sp.Basic, sp.Expr] | None = None
    """If given, the equations are pure algebra: with these definitions put in, they hold for all values."""
    is_notation: bool = False
    """Whether they only say what a symbol stands for."""
    is_about_looks: bool = False
    """Whether they are about the course of a trial with looks. They then have no subjects."""
    is_about_protocol: bool = False
    """Whether they are about all the arms or groups of a master protocol together. They have no subjects either."""
    fitted_family: Family | None = None
    """Set if they are about every elicited prior of this family, and about no subject."""

    @property
    def identities(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The two sides of each equation that is pure algebra, with the definitions put in."""
        if self.where is None:
            return []
        where = dict(self.where)
        return [(plain(line.lhs).xreplace(where), plain(line.rhs).xreplace(where)) for line in self.equations]


@dataclass(frozen=True)
class Math:
    """A formula within a line of text."""

    latex: str
    formula: sp.Basic = field(compare=False)
    """What the LaTeX was made from."""
    index: str = field(compare=False)
    """What it prints for component k."""
    statement: Statement | None = field(default=None, compare=False)
    """What it claims. Without one, it may only name things, or quote the graph or a part of an equation."""
    is_mention: bool = field(default=False, compare=False)
    """Whether the sentence only speaks of the formula, as of "the coefficient of θ²", so that it has no value."""


@dataclass(frozen=True)
class Prose:
    """Plain text, which may come from the user and must be escaped, and formulas within it."""

    parts: tuple[str | Math, ...]

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else f"${part.latex}$" for part in self.parts)

    def __add__(self, other: "Prose") -> "Prose":
        return Prose((*self.parts, " ", *other.parts))

    def markdown(self) -> str:
        return "".join(_escaped(part) if isinstance(part, str) else f"${part.latex}$" for part in self.parts)

    def latex(self) -> str:
        return "".join(rf"\text{{{_in_text(part)}}}" if isinstance(part, str) else part.latex for part in self.parts)

    def formulas(self) -> Iterator[Math]:
        return (part for part in self.parts if isinstance(part, Math))

    def statements(self) -> Iterator[Statement]:
        return (math.statement for math in self.formulas() if math.statement)


@dataclass(frozen=True, eq=False)
class Display:
    """Equations that are set together, under one number. Its LaTeX is made from them, and from nothing else."""

    statement: Statement
    typeset: Callable[[Sequence[sp.Basic]], str]
    index: str
    """What it prints for component k."""

    @property
    def equations(self) -> tuple[sp.Basic, ...]:
        return self.statement.equations

    @cached_property
    def latex(self) -> str:
        return self.typeset(self.equations)

    def markdown(self) -> str:
        return f"$${self.latex}$$"

    def statements(self) -> Iterator[Statement]:
        yield self.statement


@dataclass(frozen=True)
class StepTable:
    """A table whose cells are prose."""

    caption: Prose
    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]

    def markdown(self) -> str:
        header, *rows = ([cell.markdown() for cell in row] for row in (self.header, *self.rows))
        lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
        return f"{self.caption.markdown()}\n\n" + "\n".join(lines)

    def formulas(self) -> Iterator[Math]:
        for row in (self.header, *self.rows):
            for cell in row:
                yield from cell.formulas()

    def statements(self) -> Iterator[Statement]:
        return (math.statement for math in self.formulas() if math.statement)


StepBlock = Prose | Display | StepTable


def _escaped(text: str) -> str:
    """For Markdown."""
    return re.sub(r"([\\`*_{}\[\]<>#|$&~^!])", r"\\\1", re.sub(r"\s+", " ", text))


def _in_text(text: str) -> str:
    """Without the characters that LaTeX would read as commands."""
    return re.sub(r"[\\{}$%&#_^~]", " ", text)
