"""A likelihood's settings: what its formulas take beside the parameter, the outcome and the size.

A setting is declared once, as a `SettingKey` in `Likelihood.settings`, and typed beside the planned size. The plan has
its formula in `Sampling.settings`. `ArmModel` puts its value, under the key's symbol, into every set of that arm's
sizes and data, so it reaches the declared formulas as a datum does: as one number, or as one for each row of a batch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from borrowspec.expressions.symbols import datum, named
from borrowspec.likelihoods.inputs import Key


@dataclass(frozen=True, kw_only=True)
class SettingKey(Key):
    """The key of one setting, with its notation and its words."""

    latex: str
    words: str
    """With {} for its value, as words that follow "with": "a dispersion of {}"."""
    default: sp.Expr | None = None
    """Its value where the spec leaves it out. Without one it must be given."""
    is_hazard: bool = False
    """Whether it is so much per unit of time. Any other setting of survival times is a time."""
    has_periods: bool = False
    """Whether it is a time that may be typed as a list of periods, each with its duration and its relative rate.

    Its own value is then their total duration, and their values are further settings, under `period_symbols`.
    """

    def period_symbols(self, number: int) -> tuple[sp.Symbol, sp.Symbol]:
        """Of the duration and the relative rate of a period, counted from 1."""
        return datum(f"{self.name}.{number}.duration"), datum(f"{self.name}.{number}.relative_rate")


class NamedSetting(SettingKey):
    """A constant or a hyperparameter of the spec that a declared density uses. It keeps its symbol."""

    @property
    def symbol(self) -> sp.Symbol:
        return named(self.name)


def periods_in(key: SettingKey, settings: Mapping[sp.Symbol, Any]) -> list[tuple[Any, Any]]:
    """The duration and the relative rate of each of a setting's periods; none if it is typed as one value."""
    periods: list[tuple[Any, Any]] = []
    while True:
        duration, rate = key.period_symbols(len(periods) + 1)
        if duration not in settings:
            return periods
        periods.append((settings[duration], settings[rate]))
