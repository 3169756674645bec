"""A group's posterior within one component that continuous hyperparameters shape, as an ordinary density."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import LOGIT
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.protocols.groups.lines import Lines
from borrowspec.quadrature.adaptive import Panels, integrate
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.tails import PointFunction


class GroupDensity(Normalised):
    """A batch of one. The lines' masses add up to 1, so its total is a test of everything behind it."""

    name = "a group's posterior"

    def __init__(self, lines: Lines, inherited: float, alone: Callable[[], Density]) -> None:
        """`alone` gives the same posterior without the other groups' data."""
        super().__init__(lines, lines.transform, lines.hints)
        self._inherited, self._alone = inherited + lines.error, alone
        likelihood = lines.group.likelihood
        self.light = self.scale == LOGIT or (likelihood.light and not likelihood.is_empty)

    @cached_property
    def panels(self) -> Panels:
        panels = integrate(self.integrand, self._start, tolerance=2e-9, interpolating=True, max_panels=150)
        Logs(np.zeros(1), panels.total.error + np.abs(panels.total.value) + self._inherited).checked(self.name)
        return panels

    @property
    def error(self) -> float:
        return float(self.panels.total.error[0] + abs(self.panels.total.value[0]) + self._inherited)

    def moments_of(
        self,
        function: PointFunction,
        bounded: bool = False,
        variance: bool = True,
        log_size: PointFunction | None = None,
    ) -> tuple[Array, Array]:
        """The nodes end where a moment may yet diverge. It cannot if it exists without the other groups' data."""
        found = super().moments_of(function, bounded, variance, log_size)
        if bounded:
            return found
        mean, spread = self._alone().moments_of(function, bounded, variance, log_size)
        return np.where(np.isnan(mean), np.nan, found[0]), np.where(np.isnan(spread), np.nan, found[1])
