"""What the far tails decide: how fast a function grows, and what an integral holds beyond its last node."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.logs import LARGEST_ERROR, Logs

PointFunction = Callable[[Array], Array]
DivergenceCheck = Callable[[PointFunction, float], bool]
"""Answers `Density.hides_divergence` for a density that does not know the model behind its nodes."""

SIDES = np.array([-1.0, 1.0])
PROBES = np.exp([-2.0, -1.0, 0.0])
"""Where a tail is measured, as shares of the distance at which it is tapered off."""
_STEEPNESS = 8
_LEAST_DECAY = 1e-3
"""A tail that falls no faster than 1 / distance^(1 + this) is taken to diverge."""
_LADDER = 2.0 ** np.arange(-100, 101)


def log_taper(distance: Array, reach: Array | float) -> Array:
    """The log of a smooth factor that is 1 well inside `reach`, and 0 well beyond it."""
    # An integrator would spend its panels on the rounding of a huge logarithm, but spends none on an exact zero.
    return np.where(distance < 3 * reach, -((distance / reach) ** _STEEPNESS), -np.inf)


def tapered_off(probed: Logs) -> Logs:
    """The part of an integral that the taper removes, for a tail that falls as a power of the distance.

    `probed` is the integrand times the distance, at the PROBES along its last axis. Where that does not fall, the
    integral diverges, and the result is infinite.
    """
    near, middle, far = np.moveaxis(probed.value, -1, 0)
    decay = middle - far
    bend = np.abs(near - 2 * middle + far)
    value = far + gammaln(1 - np.minimum(decay, _STEEPNESS - 1) / _STEEPNESS) - np.log(decay)
    inherited = np.broadcast_to(probed.error, probed.value.shape).max(-1)
    error = inherited + bend * (1 + decay) / decay**2
    # A vanishing tail is absent if rounding or error, and not the tail itself, may have made its slope.
    absent = ~(far > np.where(inherited < 1e-3, -1e8, -1e3))
    diverges = ~(decay > _LEAST_DECAY)
    value = np.where(absent, -np.inf, np.where(diverges, np.inf, value))
    return Logs(value, np.where(absent, 0.0, np.fmin(error, LARGEST_ERROR)))


@dataclass(frozen=True)
class Exponential:
    """The function offset + factor * exp(rate * z)."""

    offset: float
    factor: float
    rate: float


@dataclass(frozen=True)
class Growth:
    """How a monotone function of z behaves far out."""

    is_power: tuple[bool, bool]
    """Below and above: whether it grows no faster than some power of z."""
    rates: tuple[float, ...]
    """For each side on which it grows as exp(rate * z), that rate."""
    exponential: Exponential | None
    """The function itself, if it is of that form."""

    @classmethod
    def of(cls, function: PointFunction) -> "Growth":
        """Read from the last three doublings of z at which the function has a finite value."""
        is_power, rates = [], []
        for side in SIDES:
            logs = np.log(np.abs(np.broadcast_to(function(side * _LADDER), _LADDER.shape)))
            finite = np.flatnonzero(logs < np.inf)
            overflows = len(finite) >= 3 and finite[-1] < len(logs) - 1 and logs[finite[-1]] > 20
            is_power.append(not overflows)
            if overflows:
                first, second, third = logs[finite[-3:]]
                if abs((third - second) / (second - first) - 2) < 0.05:
                    rate = side * 2 * (third - second) / _LADDER[finite[-1]]
                    # Whether a moment exists can turn on a rate of exactly 1.
                    rates.append(float(f"{rate:.13g}"))
        return cls((is_power[0], is_power[1]), tuple(rates), _as_exponential(function, rates))


def _as_exponential(function: PointFunction, rates: list[float]) -> Exponential | None:
    """The function as an `Exponential`, if it grows on one side only and matches that form at every point tried."""
    if len(rates) != 1:
        return None
    exponents = np.concatenate([[-700.0, 0.0], np.linspace(-40, 40, 21), [100, 300]])
    values = function(exponents / rates[0])
    offset = values[0] if abs(values[0]) > 1e-200 * abs(values[1]) else 0.0
    factor = values[1] - offset
    if np.allclose(values[1:], offset + factor * np.exp(exponents[1:]), rtol=1e-10, atol=1e-14 * abs(offset)):
        return Exponential(float(offset), float(factor), rates[0])
    return None
