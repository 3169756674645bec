"""A derivation and its steps: prose, equations and tables, in the order in which they are read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.errors import suggestion
from borrowspec.graph.derivation.notation import Notation


@dataclass(frozen=True)
class Math:
    latex: str


@dataclass(frozen=True)
class Prose:
    """Plain text, which may hold the user's own and must be escaped as such, and formulas within it."""

    parts: tuple[str | Math, ...]

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else f"${part.latex}$" for part in self.parts)

    def __add__(self, other: "Prose") -> "Prose":
        return Prose((*self.parts, " ", *other.parts))

    def markdown(self) -> str:
        return "".join(_escaped(part) if isinstance(part, str) else f"${part.latex}$" for part in self.parts)

    def latex(self) -> str:
        return "".join(rf"\text{{{_in_text(p)}}}" if isinstance(p, str) else p.latex for p in self.parts)


@dataclass(frozen=True)
class Display:
    """Equations that are set together, under one number."""

    equations: tuple[sp.Basic, ...]
    latex: str

    def markdown(self) -> str:
        return f"$${self.latex}$$"


@dataclass(frozen=True)
class Table:
    caption: Prose
    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]

    def markdown(self) -> str:
        header, *rows = ([cell.markdown() for cell in row] for row in (self.header, *self.rows))
        lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
        return f"{self.caption.markdown()}\n\n" + "\n".join(lines)


Block = Prose | Display | Table


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>#|$&~^!])", r"\\\1", re.sub(r"\s+", " ", text))


def _in_text(text: str) -> str:
    return re.sub(r"[\\{}$%&#_^~]", " ", text)


@dataclass(frozen=True)
class Step:
    name: str
    title: Prose
    blocks: tuple[Block, ...]
    identities: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    """Pairs of sides that the step takes to be equal, whatever the values of their symbols."""
    general: bool = False
    """Whether it states a rule, which reads the same for every spec that needs it."""

    @property
    def reason(self) -> str:
        return " ".join(str(block) for block in self.blocks if isinstance(block, Prose))

    @property
    def equations(self) -> tuple[sp.Basic, ...]:
        """SymPy's `Eq`, or a `Follows` or `Proportional`; each has an `lhs` and an `rhs`."""
        return tuple(equation for block in self.blocks if isinstance(block, Display) for equation in block.equations)

    def __repr__(self) -> str:
        return f"<step {self.name!r}: {self.title}>"

    def _repr_markdown_(self) -> str:
        return "\n\n".join([f"**{self.title.markdown()}**", *(block.markdown() for block in self.blocks)])

    def _repr_latex_(self) -> str:
        displays = [Display((), self.title.latex()), *(block for block in self.blocks if isinstance(block, Display))]
        return "\n".join(display.markdown() for display in displays)


class Derivation:
    """The steps in order. `derivation["weights"]` finds one by its name, and `derivation[0]` by its position."""

    def __init__(self, model: Sequence[Step], working: Sequence[Step], notation: Notation) -> None:
        """The steps of `model` state the likelihood and the prior; those of `working` lead to the posterior."""
        self._steps = {step.name: step for step in (*model, *working)}
        self.model, self.working, self.notation = list(self)[: len(model)], list(self)[len(model) :], notation

    @property
    def names(self) -> list[str]:
        return list(self._steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps.values())

    def __len__(self) -> int:
        return len(self._steps)

    def __contains__(self, name: object) -> bool:
        return name in self._steps

    def __getitem__(self, key: str | int) -> Step:
        if isinstance(key, int):
            return list(self)[key]
        if key not in self._steps:
            raise KeyError(f"this derivation has no step '{key}'; {suggestion(key, self._steps)}")
        return self._steps[key]

    def __repr__(self) -> str:
        return f"<derivation in {len(self)} steps: {', '.join(self._steps)}>"

    def _repr_markdown_(self) -> str:
        return "\n\n".join(f"**{number}.** {step._repr_markdown_()}" for number, step in enumerate(self, 1))

    def _repr_latex_(self) -> str:
        return "\n".join(step._repr_latex_() for step in self)
