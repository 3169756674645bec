"""The two kinds of symbol: those that a spec names, and those that the formulas are written in."""

from functools import lru_cache

import sympy as sp


class Formal(sp.Symbol):
    """A symbol of the built-in formulas. Its name is its LaTeX, and it never equals a user's symbol."""

    __slots__ = ()


def positive(latex: str) -> Formal:
    return Formal(latex, positive=True)


def real(latex: str) -> Formal:
    return Formal(latex, real=True)


@lru_cache(maxsize=4096)
def named(name: str) -> sp.Symbol:
    """A constant, a hyperparameter or a field of the data (`data.events`), by its name in the spec."""
    return sp.Symbol(name)


def datum(field: str) -> sp.Symbol:
    return named(f"data.{field}")


def datum_name(symbol: sp.Symbol) -> str:
    """A datum's key in the data and in the JSON, such as "events" or "control.n"."""
    return str(symbol.name).removeprefix("data.")


def key_of(symbol: sp.Symbol) -> str:
    """Its name as a key of the results. The derivation's M_{1} has the key M_1."""
    return str(symbol.name).replace("{", "").replace("}", "")


def is_datum(symbol: sp.Symbol) -> bool:
    return str(symbol.name).startswith("data.")


X = real(r"\theta")
"""The variable of every density."""

V = real("u")
"""The same variable on a scale without bounds."""

LOOK_FRACTION = named("look.fraction")
"""In a look's formulas: its actual size over the planned one, all arms together."""

ESTIMATE, SE, EVENTS, N, EXPOSURE = map(datum, ("estimate", "se", "events", "n", "exposure"))
