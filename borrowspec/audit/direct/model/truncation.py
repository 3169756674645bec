"""A normal distribution cut to bounds, in a form that keeps its digits however far outside them its mean lies."""

import numpy as np
from scipy.special import erf, erfcx

from borrowspec.audit.direct.integration.formulas import Array
from borrowspec.audit.direct.integration.ranges import Bump, Points, Range


class CutNormal:
    """It is normal on `scale`, and kept within `span`."""

    def __init__(self, scale: Range, mean_and_sd: Bump, span: Range) -> None:
        self.scale, (self.mean, self.sd) = scale, mean_and_sd
        self.low, self.high = (scale.coordinate(Points(np.asarray(end, float))) for end in (span.lower, span.upper))
        self.nearest = np.clip(self.mean, self.low, self.high)

    def _exponent(self, z: Array) -> Array:
        """The normal's exponent at z, less that at the nearest point within the bounds."""
        return -(z - self.nearest) / self.sd * ((z + self.nearest - 2 * self.mean) / self.sd) / 2

    @property
    def _log_scaled_mass(self) -> Array:
        """The log of the mass within the bounds, less the exponent at the nearest point."""
        a, b = ((end - self.mean) / (self.sd * np.sqrt(2)) for end in (self.low, self.high))
        near, far = np.abs(self.nearest - self.mean) / (self.sd * np.sqrt(2)), np.maximum(np.abs(a), np.abs(b))
        beyond = np.nan_to_num(erfcx(far) * np.exp(self._exponent(np.where(a > 0, self.high, self.low))))
        return np.where(near < 1, np.log((erf(b) - erf(a)) / 2) + near**2, np.log((erfcx(near) - beyond) / 2))

    @property
    def log_mass(self) -> Array:
        logs = self._log_scaled_mass - ((self.nearest - self.mean) / self.sd) ** 2 / 2
        return np.where(self.low < self.high, logs, -np.inf)[()]

    def log_density(self, points: Points) -> Array:
        z = self.scale.coordinate(points)
        logs = self._exponent(z) - np.log(self.sd * np.sqrt(2 * np.pi)) - self._log_scaled_mass
        # A point that has rounded onto a bound stands for a whole stretch, in which an enormous density is not level.
        is_level = logs + np.log(np.spacing(np.abs(z))) < -15
        inside = np.where(is_level, (self.low <= z) & (z <= self.high), (self.low < z) & (z < self.high))
        return np.where(inside, logs - self.scale.log_slope(z), -np.inf)
