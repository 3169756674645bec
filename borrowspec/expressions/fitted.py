"""An argument of an elicited prior, as a function of the judgements. It follows any constants that they use."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.symbols import real

ELICITED = {
    "normal": ("mean", "sd"),
    "logit_normal": ("mean", "sd"),
    "log_normal": ("mean", "sd"),
    "beta": ("a", "b"),
    "gamma": ("shape", "rate"),
}
"""The families that can be elicited, each with the arguments that are fitted."""

FitFunction = Callable[[str, tuple[float, ...], tuple[float, ...]], tuple[float, float]]
"""From a family's key, the values and their weights to both arguments."""


def _halves(judgements: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    count = len(judgements) // 2
    return tuple(judgements[:count]), tuple(judgements[count:])


def fitted_by(fit: FitFunction, family: Any, position: Any, *judgements: Any) -> Any:
    """The value of `Fitted` at these arguments, which broadcast."""
    key, index = list(ELICITED)[int(np.ravel(family)[0])], int(np.ravel(position)[0])
    rows = np.stack(np.broadcast_arrays(*judgements), -1)
    found = [fit(key, *_halves(row))[index] for row in rows.reshape(-1, len(judgements)).tolist()]
    return np.reshape(found, rows.shape[:-1])[()]


def fitted_value(*arguments: Any) -> Any:
    """The same by the main computation's fit, which only a spec with an elicited prior loads."""
    from borrowspec.expressions.least_squares import best_fit

    return fitted_by(best_fit, *arguments)


class Fitted(sp.Function):
    """Arguments: the places in ELICITED of the family and of its argument, then the values, then their weights.

    The weights are the probabilities below the values; or, if there is one more, the chips around those edges.
    """

    is_real = True

    @classmethod
    def both(cls, family: str, values: Sequence[sp.Expr], weights: Sequence[sp.Expr]) -> tuple[sp.Expr, ...]:
        return tuple(cls(list(ELICITED).index(family), position, *values, *weights) for position in range(2))

    @property
    def family(self) -> str:
        return list(ELICITED)[int(self.args[0])]

    @property
    def key(self) -> str:
        return ELICITED[self.family][int(self.args[1])]

    @property
    def judgements(self) -> tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]:
        return _halves(self.args[2:])

    @property
    def notation(self) -> tuple[sp.Symbol, list[sp.Symbol]]:
        """The name under which a derivation prints it, and the constants that it is printed as a function of."""
        return real(rf"\mathrm{{fit}}_{{\mathrm{{{self.key}}}}}"), sorted(self.free_symbols, key=str)

    def _eval_is_positive(self) -> bool | None:
        return True if self.args[0].is_Integer and self.key != "mean" else None

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return sp.Float(fitted_value(*map(float, self.args)), precision=max(prec, 53)) if self.is_number else None
