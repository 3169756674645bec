"""The product rule over the continuous nuisance parameters of one case of their priors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, flat, flattened
from borrowspec.expressions.scales import IDENTITY, LOG
from borrowspec.graph.cases import Block
from borrowspec.graph.nodes import Member
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.hyperparameters.grids import Grid
from borrowspec.inference.hyperparameters.nested import hyperprior_at, value_at
from borrowspec.inference.priors import Evaluator
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import ORDER
from borrowspec.quadrature.transforms import EXTREME

LEAST_LOG_SHARE = -300.0
"""Values less likely than this are given no posterior. Its formulas would overflow there, and it could not matter."""
_LADDER = 2.0 ** np.arange(-3, 6)
"""How far the outposts lie beyond the outermost nodes, as multiples of the distance between those."""
_FARTHEST_OUTPOST = 60.0
"""On a log or a logit scale."""
_LEAST_FALL = 1e-6


@dataclass(frozen=True)
class MovingPeak:
    """A likelihood or a prior, as a function of the parameter, with a row for each value of the nuisance parameters."""

    hints: NodeHints
    log_height: Callable[[Array, Array], Array]
    """From rows and points. It must be smooth in the nuisance parameters, which the hints need not be."""

    @classmethod
    def normal(cls, hints: NodeHints) -> "MovingPeak":
        """In the shape of a normal density, for hints that do move smoothly."""
        return cls(hints, lambda _, z: -(((z - hints.centre) / hints.width) ** 2) / 2)

    @classmethod
    def of_density(cls, density: Density) -> "MovingPeak":
        return cls(density.hints, lambda rows, z: density.log_density(rows, z).value)

    def along_panels(self, shape: tuple[int, ...]) -> Array:
        """Its relative height along each panel, at one point near the peak at the panel's middle."""
        rows = np.arange(np.prod(shape))
        near_peak = flat(self.hints.centre + self.hints.width, rows.shape).reshape(shape)[..., ORDER // 2, None]
        logs = flat(self.log_height(rows, flat(near_peak, shape)), rows.shape).reshape(shape)
        logs = np.where(np.isnan(logs), -np.inf, logs)
        return np.asarray(np.nan_to_num(np.exp(logs - logs.max(-1, keepdims=True))))


@dataclass(frozen=True)
class Given:
    """What the rest of the model comes to, for a flat batch of values of the nuisance parameters."""

    log_factor: Logs
    """What multiplies their prior: the predictive of the data, for a posterior."""
    peaks: Callable[[], Sequence[MovingPeak]] = tuple


GivenAt = Callable[[Values, Array], Given]
"""From flat values of the nuisance parameters, and the row of the data that each belongs to."""
Tilt = Callable[[Values, Array, Array], Logs]
"""A further factor. It also takes the log of the integrand without it, relative to that integrand's total."""


class NuisanceGrid(Grid):
    """Its nodes lie close enough for every conditional probability of the parameter to be summed over them."""

    def __init__(
        self,
        block: Block,
        values: Values,
        size: int,
        given: GivenAt,
        evaluator: Evaluator,
        tilt: Tilt | None = None,
        log_total: Array | None = None,
    ) -> None:
        """With a `tilt`, the tails are searched for divergence, and `log_total` is the integral without it."""
        self.given, self.evaluator = given, evaluator
        self.tilt, self.log_total = tilt, log_total
        super().__init__(block, values, size, remote=tilt is not None)

    def _hyperpriors(self) -> list[Continuous]:
        central = dict(self.values)
        priors = []
        for symbol, distribution in self.block.variables:
            prior = self._hyperprior(distribution, central)
            central[symbol] = value_at(prior, np.zeros(1, np.intp), prior.transformed_hints.centre)[0]
            priors.append(prior)
        return priors

    def _hyperprior(self, distribution: Member, central: Values) -> Continuous:
        if isinstance(distribution, Member):
            return hyperprior_at(distribution, central)[0]
        # Anything else is a meta-analysis of sds.
        prior = self.evaluator.density(distribution, LOG, central, 1)
        assert isinstance(prior, Continuous)
        return prior

    def _evaluated(self, rows: Array, points: dict[int, Array]) -> tuple[Values, Logs, Given]:
        """At these points of each axis: the values of all the symbols, the integrand, and the model there."""
        values, logs = self._log_prior(rows, points)
        shape = np.broadcast_shapes(rows.shape, logs.value.shape, *map(np.shape, points.values()))
        batch = flattened(values, shape), flat(rows, shape)
        given = self.given(*batch)
        logs = self._times(logs, given.log_factor.reshape(shape), values)
        if self.tilt and self.log_total is not None:
            logs += self.tilt(*batch, flat(logs.value - self.log_total[rows], shape)).reshape(shape)
        return values, logs, given

    def _joint(self, rows: Array, points: dict[int, Array]) -> tuple[Values, Logs]:
        return self._evaluated(rows, points)[:2]

    def _adapting_section(self, axis: int, rows: Array, v: Array) -> Logs:
        """Each peak is taken at one point near it: if that is resolved along the panel, so is the rest of the peak."""
        points, log_weights = self._across(axis, rows, v)
        _, logs, given = self._evaluated(rows[..., None], points)
        logs += log_weights
        heights = [peak.along_panels(logs.value.shape) for peak in given.peaks()]
        return Logs(logs.value, logs.error, np.mean(heights, 0) if heights else None)

    def _beside_mode(self, axis: int, v: Array) -> tuple[Values, Logs]:
        """At points (rows, count) of one axis, with the others at the heaviest node. That node itself comes first."""
        rows = np.arange(self.size)[:, None]
        heaviest = np.argmax(self._product[1], 1)[:, None]
        nodes, _ = self._others(None, rows)
        points = {i: np.take_along_axis(part, heaviest, 1) for i, part in nodes.items()}
        points[axis] = np.hstack([points[axis], v])
        return self._joint(rows, points)

    def outposts(self, axis: int) -> tuple[Values, Array]:
        """Values far beyond the nodes of one axis, and their log density relative to the mode's, as (rows, count)."""
        points = self.rules[axis].points
        low, high = points.min(1, keepdims=True), points.max(1, keepdims=True)
        steps = (high - low) * _LADDER
        if self.priors[axis].transform.support != IDENTITY:
            steps = np.minimum(steps, _FARTHEST_OUTPOST)
        values, logs = self._beside_mode(axis, np.hstack([low - steps, high + steps]))
        relative = logs.value - logs.value[:, :1]
        is_kept = relative > LEAST_LOG_SHARE
        kept = {}
        for symbol in self.block.symbols:
            value = np.broadcast_to(values[symbol], relative.shape)
            kept[symbol] = np.where(is_kept, value, value[:, :1])[:, 1:]
        return kept, np.where(is_kept, relative, -np.inf)[:, 1:]

    def runaway(self) -> tuple[sp.Symbol, int] | None:
        """A parameter, and a row, for which the integrand does not fall towards an end of a bounded range."""
        ends = np.tile([-0.9 * EXTREME, -0.8 * EXTREME, 0.8 * EXTREME, 0.9 * EXTREME], (self.size, 1))
        for axis, symbol in enumerate(self.block.symbols):
            reaches_an_end = np.abs(self.rules[axis].points).max(1) > 0.8 * EXTREME
            if self.priors[axis].transform.support == IDENTITY or not reaches_an_end.any():
                continue
            logs = self._beside_mode(axis, ends)[1].value[:, 1:]
            fall = logs[:, [1, 2]] - logs[:, [0, 3]]
            rows = np.flatnonzero(reaches_an_end & (fall < _LEAST_FALL).any(1))
            if len(rows):
                return symbol, int(rows[0])
        return None
