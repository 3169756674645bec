"""A derivation and its steps, in the order in which they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.errors import suggestion
from borrowspec.graph.derivation.blocks import Display, Math, Prose, Statement, StepBlock
from borrowspec.graph.derivation.notation import Notation


@dataclass(frozen=True)
class Step:
    """One titled part of a derivation."""

    name: str
    title: Prose
    blocks: tuple[StepBlock, ...]
    general: bool = False
    """Whether it states a rule, which reads the same for every spec that needs it."""
    is_about_looks: bool = False
    """Whether it is about the course of a trial with looks, and not about one posterior."""
    notation: Notation | None = None
    """That in which it is written. A step about another variable's prior has that variable's letter for θ."""

    @property
    def reason(self) -> str:
        """Its prose, with formulas between dollars."""
        return " ".join(str(block) for block in self.blocks if isinstance(block, Prose))

    @property
    def displays(self) -> list[Display]:
        """Each has a number in the report."""
        return [block for block in self.blocks if isinstance(block, Display)]

    @property
    def equations(self) -> tuple[sp.Basic, ...]:
        """Those of its displays: SymPy's `Eq`, or a `Follows` or `Proportional`. Each has an `lhs` and an `rhs`."""
        return tuple(equation for display in self.displays for equation in display.equations)

    @property
    def formulas_in_text(self) -> list[Math]:
        """Those of its sentences and its tables."""
        return [math for block in self.blocks if not isinstance(block, Display) for math in block.formulas()]

    @property
    def statements(self) -> list[Statement]:
        """All that it claims: in its displays, its sentences and its tables."""
        return [statement for block in self.blocks for statement in block.statements()]

    @property
    def identities(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        """Pairs of sides that the step prints as equal, whatever the values of their symbols."""
        algebra = (statement for statement in self.statements if not statement.is_notation)
        return tuple(sides for statement in algebra for sides in statement.identities)

    @property
    def text(self) -> str:
        """Everything below its title, as Markdown."""
        return "\n\n".join(block.markdown() for block in self.blocks)

    def __repr__(self) -> str:
        return f"<step {self.name!r}: {self.title}>"

    def _repr_markdown_(self) -> str:
        return f"**{self.title.markdown()}**\n\n{self.text}"

    def _repr_latex_(self) -> str:
        return "\n".join([f"$${self.title.latex()}$$", *(display.markdown() for display in self.displays)])


class Derivation:
    """The steps in order. `derivation["weights"]` finds one by its name, and `derivation[0]` by its position."""

    def __init__(self, model: Sequence[Step], working: Sequence[Step], notation: Notation) -> None:
        """The steps of `model` state the likelihood and the prior; those of `working` lead to the posterior."""
        self.model = list(model)
        self.working = list(working)
        self.notation = notation
        self._steps = {step.name: step for step in (*model, *working)}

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
