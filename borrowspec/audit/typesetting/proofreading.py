"""The verdicts on a step's LaTeX: it reads back as its expressions, and its sentences bring no formula of their own."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import sympy as sp

from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.typesetting.intended import Intended
from borrowspec.audit.typesetting.reading import UnclearLatex, chains_in, read
from borrowspec.audit.typesetting.stand_ins import PRECISE, StandIns, Value
from borrowspec.graph.components import Mass
from borrowspec.graph.derivation import Derivation, Notation, Step, forms
from borrowspec.graph.derivation.blocks import Display, Math
from borrowspec.graph.derivation.distributions import NamedDistribution
from borrowspec.graph.nodes import Node
from borrowspec.graph.reduction import ReducedArm

_TOLERANCE = 1e-4
"""It allows for a factor that is rounded after the printer has moved it."""
_DRAWS = 2
"""A formula is misprinted if it differs in all of them. In one, terms that nearly cancel may magnify that rounding."""
_MISMATCH = IdentityFailure({}, None)
_ARRANGEMENTS = (sp.Tuple, sp.Rel, forms.Relation, forms.Between, forms.Applied, forms.Chance)
"""These put names and formulas side by side, and calculate nothing."""

Readings = Callable[[Intended], tuple[list[Value], list[Value]]]
"""Gives the values that are meant, and those that are read."""


def _agree(meant: list[Value], found: list[Value]) -> bool:
    if len(meant) != len(found):
        return False
    return all(PRECISE.almosteq(first, second, _TOLERANCE, 0) for first, second in zip(meant, found, strict=True))


def _equations_read(display: Display, intended: Intended) -> list[Value]:
    """With the left side of a chain repeated before each of its signs."""
    signs = [intended.stand_ins.name(sign) for sign in ("=", r"\sim", r"\propto")]
    values: list[Value] = []
    for chain in chains_in(display.latex):
        phrases = read(chain, intended.stand_ins)
        start = next((place for place, value in enumerate(phrases) if value in signs), 0)
        for place in range(start, len(phrases), 2):
            values += phrases[:start] + phrases[place : place + 2]
    return values


def _formulas_in(node: Node) -> Iterator[sp.Basic]:
    for part in node.walk():
        yield from part.formulas


def _formulas_of(arm: ReducedArm) -> Iterator[sp.Basic]:
    """The weights, arguments and bounds of an arm's model."""
    graph = arm.graph
    for node in (graph.prior, *graph.hyperpriors.values(), *(moment.prior for moment in graph.moments.values())):
        yield from _formulas_in(node)
    for component in arm.components:
        yield from _formulas_in(component.distribution)
    for definition in arm.definitions.values():
        if isinstance(definition, Mass):
            yield from _formulas_in(definition.distribution)
    for bounds in graph.maximised.values():
        yield from bounds
    yield from (unknown.threshold for unknown in arm.arm.hyperparameters.values() if unknown.threshold is not None)


class Proofreader:
    """For the steps of one derivation, which is that of these arms."""

    def __init__(self, derivation: Derivation, arms: Sequence[ReducedArm]) -> None:
        self._derivation = derivation
        self._arms = [*arms, *arms[0].hazards]

    @cached_property
    def _draws(self) -> list[StandIns]:
        notation, draws = self._derivation.notation, [StandIns(seed) for seed in range(_DRAWS)]
        for stand_ins in draws:
            intended = Intended(stand_ins, notation, "k")
            for formula, symbol in notation.abbreviations.items():
                stand_ins.names[intended.spelt(symbol)] = intended.value(formula)
        return draws

    def _reads_back(self, readings: Readings, index: str, notation: Notation | None) -> bool:
        for stand_ins in self._draws:
            try:
                if _agree(*readings(Intended(stand_ins, notation or self._derivation.notation, index))):
                    return True
            except (UnclearLatex, ZeroDivisionError):
                continue
        return False

    def failure_of(self, display: Display, notation: Notation | None = None) -> IdentityFailure | None:
        """None if the LaTeX of a display says what its equations do. `notation` is that of its step."""

        def readings(intended: Intended) -> tuple[list[Value], list[Value]]:
            meant = [value for equation in display.equations for value in intended.phrases(equation)]
            return meant, _equations_read(display, intended)

        return None if self._reads_back(readings, display.index, notation) else _MISMATCH

    @cached_property
    def _quotable(self) -> set[sp.Basic]:
        """Every formula of the model, and every part of an equation that is checked."""
        known = {formula for arm in self._arms for formula in _formulas_of(arm)}
        for step in self._derivation:
            for statement in step.statements:
                known.update(sp.preorder_traversal(sp.Tuple(*statement.equations)))
        return known

    def _is_quoted(self, formula: sp.Basic) -> bool:
        if formula.is_Symbol or isinstance(formula, forms.FunctionName):
            return True
        if isinstance(formula, NamedDistribution):
            return all(part.is_infinite or self._is_quoted(part) for part in _formulas_in(formula.node))
        if isinstance(formula, _ARRANGEMENTS):
            return all(map(self._is_quoted, formula.args))
        return formula in self._quotable

    def _is_right(self, math: Math, notation: Notation | None) -> bool:
        if not (math.statement or math.is_mention or self._is_quoted(math.formula)):
            return False
        return self._reads_back(
            lambda intended: (intended.phrases(math.formula), read(math.latex, intended.stand_ins)),
            math.index,
            notation,
        )

    def failure_in_text(self, step: Step) -> IdentityFailure | None:
        """None if each formula in the sentences and tables reads back, and is an equation, a name or a quotation."""
        return None if all(self._is_right(math, step.notation) for math in step.formulas_in_text) else _MISMATCH
