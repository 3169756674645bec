"""The distribution of one hyperparameter, with the others integrated out."""

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous
from borrowspec.inference.densities.knots import knotted, narrow_points
from borrowspec.quadrature.adaptive import Integrand
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import EXTREME, SupportTransform


class HyperparameterDensity(Continuous):
    """Interpolates a normalised `density`, which is given per unit of the variable v of `transform`."""

    name = "a hyperparameter's posterior"

    def __init__(self, density: Integrand, transform: SupportTransform, hints: NodeHints, reach: float) -> None:
        self.transform, self.scale, self.size = transform, transform.scale, len(hints)
        self._hints, self.reach = hints, reach
        plain = Interpolant(density, hints.centre, hints.width, cells=3)
        self._density = knotted(plain, np.unique(narrow_points(hints))) if self.size == 1 else plain

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        logs = self._density(self.batch_rows(rows), v)
        beyond = np.abs(v) - EXTREME
        if self.transform.support == IDENTITY or not np.any(beyond > 0):
            return logs
        # Beyond EXTREME the value is held, so the likelihood stops falling and the tail would be the prior's alone.
        # One that falls by then goes on at that rate, which decides whether a moment exists.
        inner, outer = (
            self._density(self.batch_rows(rows), np.where(beyond > 0, np.sign(v) * reach, v)).value
            for reach in (EXTREME - 20, EXTREME - 10)
        )
        slope = (outer - inner) / 10
        continued = np.where((beyond > 0) & (slope < -0.2), outer + slope * (beyond + 10), np.inf)
        return Logs(np.fmin(logs.value, continued), logs.error)

    @property
    def transformed_hints(self) -> NodeHints:
        return self._hints
