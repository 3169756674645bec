"""What it takes to declare a distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from borrowspec.expressions.domains import Domain
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X


@dataclass(frozen=True)
class Argument:
    """A key under the family's name in a spec."""

    domain: Domain
    meaning: str
    limit: sp.Expr | None = None
    """The end of its domain, 0 or infinity, at which the family becomes an improper prior."""


@dataclass(frozen=True)
class ArgumentForm:
    """One way to give a family's arguments, and the family's parameters in terms of them."""

    keys: tuple[str, ...]
    parameters: Callable[..., tuple[sp.Expr, ...]] = lambda *values: values
    condition: Callable[..., tuple[sp.Expr, str]] | None = None
    """Something that must be positive, and what to say when it is not."""


@dataclass(frozen=True, eq=False)
class Family:
    """Formulas are in X and the `parameters`. A moment is NaN where it does not exist, None without a closed form."""

    key: str
    """Its name in a spec."""
    title: str
    """Its name in a sentence."""
    notation: str
    """Its name in a formula."""
    parameters: tuple[sp.Symbol, ...]
    density: sp.Expr
    """Written as a product of factors that are never negative, so that it can be evaluated in logs."""
    support: Scale = IDENTITY
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    forms: tuple[ArgumentForm, ...] = ()
    cdf: sp.Expr | None = None
    sf: sp.Expr | None = None
    mean: sp.Expr | None = None
    variance: sp.Expr | None = None
    log_mgf: sp.Expr | None = None
    """log E[exp(RATE * Z)], where Z is the variable on the scale of the support; infinite where that diverges."""
    centre: sp.Expr | None = None
    width: sp.Expr | None = None
    """Roughly where the mass lies, on the scale of the support. Only the placing of nodes depends on it."""
    log_concave: bool = False
    """On the scale of the support."""
    smooth: bool = True
    """False if the density has a corner or a step."""
    normalised: bool = True
    """False for a `density` formula, which is given up to a constant."""
    flat: tuple[sp.Expr, ...] | None = None
    """For a conjugate family: the limit of its parameters at which it is flat on the scale of its support."""
    proper: sp.Expr | None = None
    """For a conjugate family: a formula that is positive for every proper prior, and zero at an improper limit."""

    @cached_property
    def log_density(self) -> sp.Expr:
        return log_of(self.density, signed=not self.normalised)


def from_formula(formula: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> Family:
    """The family of one `density`: a formula in X, up to a constant. The spec's own symbols are its parameters."""
    symbols = tuple(sorted((formula.free_symbols | lower.free_symbols | upper.free_symbols) - {X}, key=str))
    corners = any(part.has(X) for part in formula.atoms(sp.Abs, sp.Min, sp.Max, Rounding))
    return Family(
        key="density",
        title="own",
        notation="p",
        parameters=symbols,
        density=formula,
        support=Scale(lower, upper),
        smooth=not corners,
        normalised=False,
    )
