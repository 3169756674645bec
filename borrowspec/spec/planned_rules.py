"""The rules of a resolved spec: events, criteria, and the looks that apply them."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from borrowspec.errors import Location
from borrowspec.spec.planned_arms import Values


@dataclass(frozen=True)
class Event:
    """lower < quantity < upper, where the quantity is the parameter or a derived one and either end may be absent."""

    text: str
    at: Location
    quantity: str
    lower: sp.Expr | None
    upper: sp.Expr | None
    closed: tuple[bool, bool]


@dataclass(frozen=True)
class DeclaredCriterion:
    """The posterior probability of an event, compared with a threshold."""

    text: str
    event: Event
    comparison: str
    threshold: sp.Expr


@dataclass(frozen=True)
class DeclaredMean:
    """The posterior mean of the parameter or of a derived quantity, compared with the bound `threshold`."""

    text: str
    event: Event
    """The same comparison, made of the quantity itself. That is what the criterion claims."""
    comparison: str
    threshold: sp.Expr


@dataclass(frozen=True)
class DeclaredForecast:
    """The predictive probability of the final `success` at the planned size, compared with a threshold."""

    text: str
    at: Location
    comparison: str
    threshold: sp.Expr


PosteriorRule = DeclaredCriterion | DeclaredMean
"""A criterion that the posterior alone decides."""

LookRule = PosteriorRule | DeclaredForecast


@dataclass(frozen=True)
class Resize:
    """The final size of one arm, as the last look decides it."""

    arm: int
    text: str
    formula: sp.Expr
    """In the constants, LOOK_FRACTION and the symbols of `sizes`. It gives patients or exposure."""
    sizes: Mapping[sp.Symbol, tuple[int, str]]
    """For each effective sample size that it uses: the index of its arm, and its method."""
    at: Location


@dataclass(frozen=True, eq=False)
class DeclaredLook:
    """One interim analysis. The looks of one entry of the spec share their criteria, which may use LOOK_FRACTION."""

    sizes: tuple[Values, ...]
    """For each arm, the totals so far, by the symbols of its `planned` sizes."""
    success: tuple[LookRule, ...]
    futility: tuple[LookRule, ...]
    resize: tuple[Resize, ...]
    """Empty but at the last look. An arm without an entry keeps its planned size."""
    at: Location
