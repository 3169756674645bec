"""A number that comes from a simulation."""

from collections.abc import Mapping
from typing import Self


class Simulated(float):
    """A mean over so many simulated trials. It carries its standard error, which decides how it is printed."""

    standard_error: float
    trials: int

    def __new__(cls, value: float, standard_error: float = 0.0, trials: int = 1) -> Self:
        self = super().__new__(cls, value)
        self.standard_error, self.trials = float(standard_error), trials
        return self


def standard_error_of(value: float | None) -> float | None:
    """None unless the value is simulated."""
    return value.standard_error if isinstance(value, Simulated) else None


def standard_errors(values: Mapping[str, float | None]) -> dict[str, float | None]:
    return {name: standard_error_of(value) for name, value in values.items()}
