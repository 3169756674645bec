"""What the two ways to fit a meta-regression have in common: a product rule that is refined until it meets its aim."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import probit
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.quadrature.logs import ACCURACY, Logs
from borrowspec.quadrature.roots import solve_increasing
from borrowspec.quadrature.trapezoid import Aim

_MOST_ROUNDS = 30


@dataclass(frozen=True)
class Effort:
    """The aims of each axis. Each `level` reaches deeper into the tails, with shorter steps."""

    accuracy: float
    level: int = 0
    widest_sd_step: float = np.inf
    """For the new trial's own sd."""

    @property
    def is_rough(self) -> bool:
        return self.accuracy > ACCURACY

    def _aim(self, depth: float, widest: float, is_current: bool = False) -> Aim:
        level = self.level if is_current else self.level / 2
        return Aim(max(self.accuracy / 50 / 10**level, 1e-14), depth * 2**level, widest / 1.25**level)

    def of_sd(self, nodes: SdNodes, is_current: bool) -> Aim:
        """The far tail of the new trial's own sd makes that of the predictive. A heavy one gets there less deep."""
        if nodes.tilt:
            return self._aim(24, 0.28) if self.is_rough else self._aim(32, 0.19)
        aim = self._of_untilted_sd(nodes, is_current)
        if len(nodes.stretches) > 1:
            return aim
        # A small sd adds nothing to a far tail. Many studies make the steps short, and the way down to 0 very long.
        return replace(aim, lower_depth=(24 if self.is_rough else 32) * 1.4**self.level)

    def _of_untilted_sd(self, nodes: SdNodes, is_current: bool) -> Aim:
        if is_current and nodes.has_heavy_tail:
            return self._aim(30, 0.2, True) if self.is_rough else self._aim(44, 0.13, True)
        if self.is_rough:
            return self._aim(50 if is_current else 24, 0.28, is_current)
        return self._aim(85 if is_current else 29, 0.17 if is_current else 0.2, is_current)

    @property
    def of_unknowns(self) -> Aim:
        return self._aim(26, 0.22) if self.is_rough else self._aim(39, 0.14)


class TooManyNodesError(AccuracyError):
    """A rule that met its aim would not fit in the time or the memory."""

    def __init__(self) -> None:
        super().__init__(
            "the meta-regression could not be integrated to its accuracy; "
            "look for a very vague prior on a between-study sd or a coefficient about which the rows say little"
        )


class Fit(ABC):
    """The posterior of a meta-regression, as masses at nodes. At each node, the unknowns are normal or are fixed."""

    model: MetaRegression
    sds: tuple[SdNodes, ...]
    log_total: float
    """The evidence, up to a constant that is free of the nodes and of the priors of the sds."""

    @abstractmethod
    def improved(self, effort: Effort) -> Self:
        """Itself if its nodes meet their aims, and otherwise a fit on better ones."""

    @abstractmethod
    def with_sds(self, sds: tuple[SdNodes, ...]) -> Self:
        """The same on other nodes of the sds."""

    def settled(self, effort: Effort) -> Self:
        fit = self
        for _ in range(_MOST_ROUNDS):
            fit, earlier = fit.improved(effort), fit
            if fit is earlier:
                return fit
        raise TooManyNodesError

    @abstractmethod
    def sd_logs(self, stratum: int) -> Array:
        """The log posterior probability of each node of a stratum's sd."""

    def improved_sds(self, effort: Effort) -> tuple[SdNodes, ...]:
        improved = []
        for stratum, nodes in enumerate(self.sds):
            is_current = stratum == self.model.current_stratum
            aim = effort.of_sd(nodes, is_current)
            if is_current:
                aim = replace(aim, widest=min(aim.widest, effort.widest_sd_step))
            improved.append(nodes.improved(self.sd_logs(stratum), aim))
        return tuple(improved)

    def finer(self, level: int) -> Self:
        """The settled fit at the next level of effort."""
        # Many studies make the steps shorter than any level asks, and yet the sd's peak is narrower in a far tail.
        step = max((steps.spacing for steps in self.sds[self.model.current_stratum].steps), default=np.inf)
        return self.settled(Effort(self.model.accuracy, level, step / 1.2))

    @abstractmethod
    def along(self, direction: Array) -> tuple[Array, Any]:
        """At each node, the mean and the variance of this combination of the unknowns."""

    @abstractmethod
    def log_mean(self, logs: Any, stratum: int = 0, sd_logs: Any = 0.0) -> Logs:
        """The posterior mean of exp(logs), given at the nodes, times exp(sd_logs), given at those of a stratum's sd."""

    @abstractmethod
    def mean(self, values: Array) -> float:
        """The same for values of any sign, without an error."""

    @abstractmethod
    def log_predictive(self, z: Array) -> Logs:
        """The density of the new trial's value at some flat points."""

    @abstractmethod
    def quantiles(self, direction: Array, probabilities: Array, accuracy: float) -> Array:
        """Those of a combination of the unknowns, whose distribution function is to have this accuracy."""

    @abstractmethod
    def shrunken(self, probabilities: Array) -> Array:
        """For each row's true value: its quantiles, its mean and its sd; NaN where they miss 1e-3 of the sd."""


def quantiles_of(
    below: Callable[[Array], Array], centre: float, width: float, probabilities: Array, tolerance: float
) -> Array:
    """Of a distribution function that has about this centre and width."""
    targets = ndtri(probabilities)

    def excess(index: Array, z: Array) -> Array:
        return np.asarray(probit(below(z)) - targets[index])

    return solve_increasing(excess, centre + width * targets, np.full(len(targets), width), tolerance)
