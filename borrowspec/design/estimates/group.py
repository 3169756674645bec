"""The estimates that one arm can give at a look, and functions of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from borrowspec.design.truths import TruthRange
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, Values, flat
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.contrasts import normal_components
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.forecasts import BridgedForecast, NormalForecast
from borrowspec.inference.densities.knots import as_corners
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.search.formulas import turns_in_outcome

OfEstimates = Callable[[Array], Array]
"""A function with one value for each of some estimates."""

LIKELY = 9.0
"""In standard errors from the truth: estimates further out have no probability that counts."""
_CURVE_ERROR = 3e-10
"""Of an interpolated function, in its unit."""
_MISSED_TURN = 1e-4
"""An interpolated function that is further than this from its value at a turn has stepped over that turn."""
_CELL, _MARGIN, _WIDEST = 4, 12, 2000
"""In standard errors: an interpolant's cells, and how far they reach beyond the truths and at most between them."""
_HALVINGS = 16
"""Of a cell, at most. Each doubles a curve's memory, and where they do not suffice the function itself is called."""
_QUICK_CELL, _QUICK_HALVINGS = 1, 10
"""The same for a function in closed form, whose cost is that of each call and hardly that of its points."""
_MEAN_ERROR, _MEAN_ACCURACY = 1e-9, 1e-7
"""Of the integrand of a mean, and of a mean that is given."""
_LEAST_TO_COME = 1e-11
"""If less than this share of the final information is missing, none is."""
_LEAST_BRIDGED = 1e-6
"""The least share of it, seen or to come, for which a forecast is made by Bayes' rule."""


def _on_any_shape(function: OfEstimates, estimates: Array) -> Array:
    return flat(function(estimates.ravel()), (estimates.size,)).reshape(estimates.shape)


@dataclass(frozen=True)
class PosteriorLine:
    """A posterior that is one normal after every estimate. Its mean is `mean_there` at `estimate`, and linear."""

    estimate: float
    mean_there: float
    slope: float
    variance: float

    def mean(self, estimates: Array) -> Array:
        return np.asarray(self.mean_there + self.slope * (estimates - self.estimate))


class GroupEstimates:
    """An arm's estimate, for truths from `low` to `high`.

    An arm without patients gives an estimate that its posterior ignores, with a nominal standard error.
    """

    def __init__(self, arm: ArmModel, sizes: Values, truths: TruthRange, analyses: int = 1) -> None:
        """`analyses` says how many such the design holds for this arm, counting every comparison of several arms."""
        self.arm = arm
        self.analyses = analyses
        self.sizes = sizes
        self.likelihood = arm.sampling.likelihood
        self.low, self.high = truths
        self.is_empty = bool(sizes[self.likelihood.size] == self.likelihood.empty_size)
        self.se = 1.0 if self.is_empty else float(sizes[self.likelihood.size])
        self._quantile_curves: dict[float, OfEstimates] = {}

    def updated(self, estimates: Array) -> ArmPosterior:
        """The arm after each estimate."""
        return self.arm.posterior({**self.sizes, self.likelihood.outcome: estimates}, len(estimates))

    def posterior(self, estimates: Array) -> Density:
        return self.updated(estimates).density

    @cached_property
    def line(self) -> PosteriorLine | None:
        """None unless the prior is one fixed normal, or is flat."""
        if self.arm.reduced.depends_on_data or len(self.arm.reduced.components) > 1:
            return None
        estimate = float(np.clip(0, self.low, self.high))
        found = normal_components(self.posterior(np.array([estimate])), np.zeros(1, np.intp))
        if found is None or found[0].size > 1:
            return None
        mean, variance = found[1].item(), found[2].item()
        return PosteriorLine(estimate, mean, 0.0 if self.is_empty else variance / self.se**2, variance)

    def under(self, truths: Array) -> FamilyDensity:
        """The distribution of the estimate under each truth."""
        return FamilyDensity.member(NORMAL, IDENTITY, len(truths), truths, np.float64(self.se**2))

    @cached_property
    def _log_predictive_curve(self) -> OfEstimates:
        """The log prior predictive of the estimate."""
        return self.curve(lambda estimates: self.updated(estimates).log_predictive(), 1)

    def forecast(self, interim: ArmPosterior, component: Density | None = None) -> Density:
        """The estimate's distribution after each of a batch of interim data: a weighted mean of theirs and the rest's.

        With `component`, that stands in place of the whole interim posterior.
        """
        if self.is_empty:
            return self.under(np.zeros(interim.size))
        estimates = np.broadcast_to(interim.data[self.likelihood.outcome], interim.size)
        se = float(interim.data[self.likelihood.size])
        share = (self.se / se) ** 2
        if share > 1 - _LEAST_TO_COME:
            return Atom(IDENTITY, estimates, interim.size)
        forecast = NormalForecast(share * estimates, 1 - share, component or interim.density, (1 - share) * self.se**2)
        mixture = forecast.in_closed_form()
        if mixture:
            return mixture
        # The curve of the prior predictive pays only for many rows.
        if component or self.arm.prior is None or interim.size == 1 or not _LEAST_BRIDGED < share < 1 - _LEAST_BRIDGED:
            return forecast
        given_final = FamilyDensity.member(NORMAL, IDENTITY, interim.size, estimates, np.float64(se**2 - self.se**2))
        return BridgedForecast(forecast, given_final, interim.log_predictive(), self._log_predictive_curve)

    @cached_property
    def turns(self) -> Array:
        """The likely estimates at which a formula of a prior that depends on them turns, however sharply."""
        if self.is_empty or not self.arm.reduced.depends_on_data:
            return np.zeros(0)
        return turns_in_outcome(self.arm, self.sizes, (self.low - LIKELY * self.se, self.high + LIKELY * self.se))

    @property
    def corners(self) -> NodeHints:
        """The turns, for an integral over the estimate to look at."""
        return as_corners(self.turns)

    @cached_property
    def has_closed_form(self) -> bool:
        """Whether its prior is fixed, and its posterior needs no integral."""
        reduced = self.arm.reduced
        return not reduced.depends_on_data and all(reduced.route(part) == "conjugate" for part in reduced.components)

    def _interpolated(self, function: OfEstimates, unit: float, is_quick: bool = False) -> OfEstimates:
        half_range = min((self.high - self.low) / 2, _WIDEST * self.se) + _MARGIN * self.se
        cell = (_QUICK_CELL if is_quick else _CELL) * self.se / half_range
        cells = int(2 / cell) + 1

        def scaled(_: Array, estimates: Array) -> Logs:
            return Logs(_on_any_shape(function, estimates) / unit, _CURVE_ERROR)

        def slack(_: Array, estimates: Array) -> Logs:
            """A prior that depends on the data gives the curve corners; the shorter a piece, the less it counts."""
            return Logs(np.log(_CURVE_ERROR * self.se / np.ptp(estimates, axis=1, keepdims=True)))

        middle = np.array([(self.high + self.low) / 2])
        # The interpolant lists every piece that its halvings could make, so many cells or looks get fewer.
        halvings = min(_QUICK_HALVINGS if is_quick else _HALVINGS, 21 - (cells * self.analyses).bit_length())
        interpolant = Interpolant(scaled, middle, np.array([half_range]), cells, cell, slack, halvings=halvings)
        return lambda estimates: interpolant(np.zeros((1,) * estimates.ndim, np.intp), estimates).value * unit

    def _misses_a_turn(self, interpolated: OfEstimates, function: OfEstimates, unit: float) -> bool:
        if not len(self.turns):
            return False
        return not np.all(np.abs(interpolated(self.turns) - function(self.turns)) < _MISSED_TURN * unit)

    def curve(self, function: OfEstimates, unit: float, is_quick: bool = False) -> OfEstimates:
        """A costly function of the estimate, interpolated to 1e-9 of `unit` unless that steps over one of its turns."""
        interpolated = self._interpolated(function, unit, is_quick)
        if self._misses_a_turn(interpolated, function, unit):
            return partial(_on_any_shape, function)
        return interpolated

    def _quantiles(self, probability: float, estimates: Array) -> Array:
        posterior = self.posterior(estimates)
        return posterior.quantile(posterior.rows, np.full(posterior.size, probability))

    def quantile_curve(self, probability: float) -> OfEstimates:
        """A quantile of the arm's posterior."""
        if probability not in self._quantile_curves:
            self._quantile_curves[probability] = self.curve(partial(self._quantiles, probability), self.se)
        return self._quantile_curves[probability]

    @cached_property
    def mean_curve(self) -> OfEstimates:
        """The arm's posterior mean."""
        if self.line:
            return self.line.mean
        return self.curve(lambda estimates: self.posterior(estimates).moments[0], self.se)

    @cached_property
    def sd_curve(self) -> OfEstimates:
        """The arm's posterior sd."""
        return self.curve(lambda estimates: np.sqrt(self.posterior(estimates).moments[1]), self.se)

    def turns_sharply(self) -> bool:
        """Whether the posterior changes in a window that is too narrow for evenly spaced estimates to show."""
        median = partial(self._quantiles, 0.5)
        return self._misses_a_turn(self._interpolated(median, self.se), median, self.se)

    def moment_around(self, origins: Array, function: OfEstimates, truths: Array, power: int = 1) -> Array:
        """The mean of `(function - origins[i]) ** power` under `truths[i]`; NaN where it misses its accuracy."""
        unit = self.se + np.abs(function(truths) - origins)

        def integrand(rows: Array, estimates: Array) -> Logs:
            is_likely = np.abs(estimates - truths[rows]) < LIKELY * self.se
            values = function(np.where(is_likely, estimates, truths[rows]))
            deviations = np.where(is_likely, (values - origins[rows]) / unit[rows], 0)
            return Logs(np.where(np.isnan(deviations), np.nan, 0), _MEAN_ERROR, deviations**power)

        corners = self.corners.beside() if len(self.turns) else None
        total = self.under(truths).expect(integrand, len(truths), corners)
        # The log of the total mass is 0 unless the integral has lost some.
        is_accurate = total.error + np.abs(total.value) < _MEAN_ACCURACY
        return np.where(is_accurate, np.asarray(total.factor) * unit**power, np.nan)


class PosteriorCurves:
    """One arm's posteriors after some estimates, as a metric sees them. Each summary is read off its curve."""

    def __init__(self, group: GroupEstimates, estimates: Array) -> None:
        self.group = group
        self.estimates = estimates

    def mean(self) -> Array:
        return self.group.mean_curve(self.estimates)

    def std(self) -> Array:
        return self.group.sd_curve(self.estimates)

    def ppf(self, q: float) -> Array:
        return self.group.quantile_curve(q)(self.estimates)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        tail = (1 - confidence) / 2
        return self.ppf(tail), self.ppf(1 - tail)
