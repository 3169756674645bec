"""The predictive distribution of a normal estimate."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform


class NormalForecast(Continuous):
    """The density of offset + slope * parameter + normal noise, for a parameter that is a batch of one."""

    name = "the predictive of the final estimate"

    def __init__(self, offset: float, slope: float, parameter: Density, variance: float) -> None:
        self.offset, self.slope, self.parameter = offset, slope, parameter
        self.sd = np.sqrt(variance)
        self.noise = FamilyDensity.member(NORMAL, IDENTITY, 1, np.float64(0), np.float64(variance))
        self.scale, self.size, self.transform = IDENTITY, 1, SupportTransform.whole(IDENTITY)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        hints = self.parameter.hints
        return NodeHints(self.offset + self.slope * hints.centres, np.hypot(self.slope * hints.widths, self.sd))

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        shape = np.broadcast_shapes(rows.shape, v.shape)
        rest = flat(v, shape) - self.offset
        focus = NodeHints.one(rest / self.slope, self.sd / self.slope, len(rest))
        total = self.parameter.expect(
            lambda index, z: self.noise.transformed_log_density(index, rest[index] - self.slope * z), len(rest), focus
        )
        return total.reshape(shape)

    def within(self, lower: Array, upper: Array) -> float:
        """The probability of some disjoint intervals, by one integral over the parameter and without a table."""
        ends = np.append(lower, upper)
        steps = (ends[np.isfinite(ends)][None] - self.offset) / self.slope
        focus = NodeHints(steps, np.full_like(steps, self.sd / self.slope)).beside()

        def given(_: Array, z: Array) -> Logs:
            mean = self.offset + self.slope * z[..., None]
            chance = (ndtr((upper - mean) / self.sd) - ndtr((lower - mean) / self.sd)).sum(-1)
            return Logs(np.zeros(chance.shape), 0.0, chance)

        total = self.parameter.expect(given, 1, focus if steps.size else None)
        # The parameter's density must add up to 1 on the same nodes.
        Logs(np.zeros(1), total.error + np.abs(total.value)).checked(self.name, 3e-8)
        return float(np.clip(np.ravel(np.asarray(total.factor))[0], 0, 1))
