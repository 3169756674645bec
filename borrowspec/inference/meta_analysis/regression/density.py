"""The predictive distribution of a meta-regression, and the posteriors of its parts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.moments import MOMENT_ACCURACY
from borrowspec.inference.meta_analysis.regression.exact import ExactFit
from borrowspec.inference.meta_analysis.regression.fit import Effort, Fit, TooManyNodesError
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.normal import NormalFit, NormalRows, moments_along
from borrowspec.inference.meta_analysis.regression.propriety import why_improper
from borrowspec.quadrature.adaptive import Panels, integrate
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Extrapolant
from borrowspec.quadrature.logs import ACCURACY, TOLERANCE, Logs
from borrowspec.quadrature.transforms import SupportTransform

_ROW = np.zeros(1, np.intp)
_NORMAL_LEVELS, _EXACT_LEVELS = 12, 4
_REACH = 10.0
"""On a log or logit scale: how far from the centre any data of a trial could carry the posterior."""
_NEGLIGIBLE = -29.0
_PLAUSIBLE = -25.0
"""A log density above which a prior-data conflict may well carry the posterior."""


class MetaRegressionDensity(Continuous):
    """The value in a new study, at its own covariates and in its own stratum.

    Each question goes to the first of a series of ever finer and wider fits that answers it accurately, so no answer
    depends on what was asked before. Errors are handed on in proportion to the model's `accuracy`: one that just
    meets it counts as `ACCURACY`.
    """

    name = "the meta-analytic-predictive prior"

    def __init__(self, model: MetaRegression, start: Callable[[], Fit] | None = None) -> None:
        """`start` gives a first fit that is cheaper than a new one."""
        self.model, self.studies, self._start = model, model.rows, start
        self.scale, self.size = model.rows.likelihood.scale, 1
        self.transform = SupportTransform.whole(self.scale)
        self.prior_heterogeneity = model.sd_priors[model.current_stratum]
        self.prior_strata = dict(zip(model.stratum_names, model.sd_priors, strict=False))
        self._error_scale = ACCURACY / model.accuracy
        self._sds: dict[int, Density] = {}
        self._finer: list[Fit | None] = []

    @cached_property
    def _guide(self) -> NormalFit:
        return NormalRows(self.model).survey().settled(Effort(self.model.accuracy))

    @cached_property
    def fit(self) -> Fit:
        effort = Effort(self.model.accuracy)
        if self.studies.likelihood.is_normal:
            fit: Fit = self._guide
        else:
            fit = self._start() if self._start else ExactFit.near(self.model, effort)
        if not fit.log_mean(0.0).error < self.model.accuracy / 2:
            raise TooManyNodesError
        return fit

    def _fits(self) -> Iterator[Fit]:
        """From the first to the finest that is affordable."""
        fit = self.fit
        yield fit
        for level in range(1, _NORMAL_LEVELS if self.studies.likelihood.is_normal else _EXACT_LEVELS):
            if len(self._finer) < level:
                try:
                    self._finer.append(fit.finer(level))
                except TooManyNodesError:
                    self._finer.append(None)
            finer = self._finer[level - 1]
            if finer is None:
                return
            yield (fit := finer)

    def _moment(self, of: Callable[[Fit], Logs]) -> float:
        """A mean over the nodes, by the first fit that gives it accurately; NaN if none does, as when it diverges."""
        earlier = np.inf
        for fit in self._fits():
            logs = of(fit)
            error = float(logs.error[0]) * self._error_scale
            if error < MOMENT_ACCURACY / 10 or error > earlier / 2:
                break
            earlier = error
        return float(np.exp(logs.value[0])) if error <= MOMENT_ACCURACY else np.nan

    def moments_along(self, direction: Array) -> tuple[float, float]:
        """The posterior mean and variance of a combination of the unknowns; NaN where one does not exist."""
        mean = self.fit.mean(self.fit.along(direction)[0])

        def distance(fit: Fit, power: int) -> Logs:
            means, variances = fit.along(direction)
            # A smooth bound on the distance has a mean if the distance itself has.
            squares = (means - mean) ** 2 + variances + (self._width_along(direction) ** 2 * 25 if power == 1 else 0)
            return fit.log_mean(np.log(np.maximum(squares, 1e-300)) * power / 2)

        variance = self._moment(lambda fit: distance(fit, 2))
        if np.isnan(variance) and np.isnan(self._moment(lambda fit: distance(fit, 1))):
            return np.nan, np.nan
        return mean, variance

    def _width_along(self, direction: Array) -> float:
        return float(np.exp(self._guide.mean(np.log(self._guide.along(direction)[1])) / 2))

    def quantiles_along(self, direction: Array, probabilities: Array, accuracy: float | None = None) -> Array:
        """Its quantiles; NaN if their probabilities miss `accuracy`, which is otherwise about the model's."""
        with suppress(TooManyNodesError):
            return self.fit.quantiles(direction, probabilities, accuracy or min(3 * self.model.accuracy, 1e-5))
        return np.full(len(probabilities), np.nan)

    def line(self, settings: Sequence[Mapping[str, float]], probabilities: Array) -> Array:
        """As (settings, probabilities): quantiles of the studies' mean at these covariates, to a figure's accuracy."""
        return np.array(
            [self.quantiles_along(each, probabilities, 1e-4) for each in self.model.directions_of(settings)]
        )

    def sd_moments(self, stratum: int) -> tuple[float, float]:
        """The posterior mean and variance of a stratum's sd; NaN where one does not exist."""

        def mean_of(function: Callable[[Array], Array]) -> float:
            return self._moment(
                lambda fit: fit.log_mean(0.0, stratum, np.log(np.maximum(function(fit.sds[stratum].values), 1e-300)))
            )

        mean = mean_of(lambda tau: tau)
        return mean, mean if np.isnan(mean) else mean_of(lambda tau: (tau - mean) ** 2)

    def sd(self, stratum: int) -> Density:
        """The posterior of a stratum's sd. It ends with the nodes, so its moments come from `sd_moments`."""
        if stratum not in self._sds:
            self._sds[stratum] = self._sd(self.fit, stratum, halvings=2)
        return self._sds[stratum]

    def _sd(self, fit: Fit, stratum: int, halvings: int) -> Density:
        """To interpolate between the nodes may take more of them than to sum over them."""
        density = fit.sds[stratum].posterior(fit.sd_logs(stratum), self._error_scale)
        with suppress(AccuracyError):
            if not halvings or density.error <= ACCURACY:
                return density
        sds = tuple(nodes.halved() if other == stratum else nodes for other, nodes in enumerate(fit.sds))
        return self._sd(fit.with_sds(sds), stratum, halvings - 1) if halvings else density

    @property
    def strata(self) -> dict[str, Density]:
        return {name: self.sd(stratum) for stratum, name in enumerate(self.model.stratum_names)}

    @property
    def heterogeneity(self) -> Density:
        return self.sd(self.model.current_stratum)

    def without(self, name: str) -> "MetaRegressionDensity | None":
        """With one study left out; None if the posterior is then improper."""
        model = self.model.without(name)
        if why_improper(model):
            return None
        fit = self.fit
        if isinstance(fit, ExactFit):
            return MetaRegressionDensity(fit.model_without(name), lambda: fit.without(name))
        return MetaRegressionDensity(model)

    @cached_property
    def transformed_hints(self) -> NodeHints:
        fit, stratum = self.fit, self.model.current_stratum
        means, variances = fit.along(self.model.current_direction)
        centre = fit.mean(means)
        # Geometric means, which a long tail does not move. That of a squared normal variable is 0.28 of its mean.
        squares = (means - centre) ** 2 + variances
        spread = np.exp(fit.mean(np.log(squares + np.exp(fit.mean(np.log(squares + 1e-300))))))
        logs = np.log(spread + fit.sds[stratum].taus ** 2)
        return NodeHints.one(centre, np.exp(np.exp(fit.sd_logs(stratum)) @ logs / 2), 1)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        logs = self._unnormalised(rows, v)
        # A rough fit misses a total of 1 by more than the integrals over it may.
        return logs + -self.panels.total.value[0] if self._error_scale < 1 else logs

    def _unnormalised(self, rows: Array, v: Array) -> Logs:
        logs = self._interpolated(self.batch_rows(rows), v)
        return Logs(logs.value, np.where(logs.error < 0.1, logs.error * self._error_scale, logs.error))

    @cached_property
    def panels(self) -> Panels:
        panels = integrate(self._unnormalised, self.transformed_hints, interpolating=True)
        # Any total but 1 means lost mass.
        Logs(np.zeros(1), panels.total.error + np.abs(panels.total.value) * self._error_scale).checked(self.name)
        return panels

    @cached_property
    def _interpolated(self) -> Extrapolant:
        hints = self.transformed_hints
        return Extrapolant(self._density, hints.centre, hints.width, cells=16, cell=1.0, halvings=3, keeps_inexact=True)

    def _log_predictive(self, fit: Fit, z: Array) -> Logs:
        return fit.log_predictive(z)

    def _is_inexact(self, value: Array, error: Array) -> Array:
        """Which log densities call for a finer fit."""
        # Finer fits of counts are costly, and only a huge trial in utter conflict lands so deep.
        deepest = -1e5 if self.studies.likelihood.is_normal else -120
        return (error > self.model.accuracy / 2.5) & (value > deepest)

    def _is_missed(self, value: Array) -> Array:
        """Which log densities that the finest fit leaves inexact are worth the last resort."""
        return (value > _PLAUSIBLE) & (None in self._finer and not self.studies.likelihood.is_normal)

    def _last_resort(self, fit: Fit, z: Array) -> Logs:
        """For when no fit that is finer along every axis is affordable."""
        assert isinstance(fit, ExactFit)
        return fit.log_predictive(z.ravel(), fit.current_mean_halved)

    def _density(self, _: Array, z: Array) -> Logs:
        shape, z = z.shape, z.ravel()
        distance = np.abs(z - self.transformed_hints.centre)
        reach = 1e3 * self.transformed_hints.width if self.scale == IDENTITY else _REACH
        value, error = np.zeros((2, len(z)))
        inexact = np.arange(len(z))
        for fit in self._fits():
            logs = self._log_predictive(fit, z[inexact])
            value[inexact], error[inexact] = logs.value, logs.error
            matters = (distance < reach) | (value + np.log(distance * error * self._error_scale) > _NEGLIGIBLE)
            inexact = np.flatnonzero(matters & self._is_inexact(value, error))
            if not len(inexact):
                break
        is_missed = np.zeros(shape, bool)
        is_missed.flat[inexact] = self._is_missed(value[inexact])
        if is_missed.any():
            # A piece of the interpolant has its worst error.
            pieces = np.broadcast_to(is_missed.any(-1, keepdims=True), shape).ravel()
            logs = self._last_resort(fit, z[pieces].reshape(-1, shape[-1])).reshape((-1,))
            value[pieces], error[pieces] = logs.value, logs.error
        # The interpolant halves a piece whose errors differ much, which is wasted on one that does not matter.
        value, error = value.reshape(shape), np.maximum(error, TOLERANCE / self._error_scale**0.5).reshape(shape)
        worst = error.max(-1, keepdims=True)
        worst += np.where(worst > 1e-3, 1e-3 * np.ptp(value, axis=-1, keepdims=True), 0)
        is_idle = (distance > 2 * reach).reshape(shape) & (
            value + np.log(distance.reshape(shape) * worst) < _NEGLIGIBLE
        )
        return Logs(value, np.where(is_idle.all(-1, keepdims=True), worst, error))

    @property
    def error(self) -> float:
        return super().error / self._error_scale

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        if self.scale != IDENTITY:
            return super().moments
        mean, variance = self.moments_along(self.model.current_direction)
        sd_mean, sd_variance = self.sd_moments(self.model.current_stratum)
        return np.array([mean + 0 * sd_mean]), np.array([variance + sd_variance + sd_mean**2])

    def log_mgf(self, rate: float) -> Logs:
        """Given the nodes, the new trial's random effect adds a factor exp((rate * tau)^2 / 2)."""
        fit, stratum = self.fit, self.model.current_stratum
        if not self._grows_again(rate):
            means, variances = fit.along(self.model.current_direction)
            growth = (rate * fit.sds[stratum].taus) ** 2 / 2
            logs = fit.log_mean(rate * means + rate**2 * variances / 2, stratum, growth)
            if logs.error * self._error_scale < MOMENT_ACCURACY / 100:
                return Logs(logs.value, logs.error * self._error_scale)
        # The mass has moved beyond the nodes, so it gets a fit of its own.
        tilted = MetaRegressionDensity(replace(self.model, tilt=rate))
        with suppress(AccuracyError):
            if tilted._guide.log_mean(0.0).error < 1e-4 and not tilted._grows_again(rate):
                error = (tilted.fit.log_mean(0.0).error + fit.log_mean(0.0).error) * self._error_scale
                return Logs(np.full(1, tilted.fit.log_total - fit.log_total), error)
        return Logs(np.full(1, np.inf))

    def _grows_again(self, rate: float) -> bool:
        """Whether, by the guide, the integrand of `log_mgf` rises again where some sds lie beyond the nodes."""
        guide, model = self._guide, self.model
        factors = 2.0 ** np.arange(0, 40, 0.5)
        likeliest = [nodes.taus[np.argmax(guide.sd_logs(s))] for s, nodes in enumerate(guide.sds)]
        for moving in product([False, True], repeat=len(guide.sds)):
            taus, logs = [], np.zeros(len(factors))
            for prior, nodes, tau, moves in zip(model.sd_priors, guide.sds, likeliest, moving, strict=True):
                taus.append(nodes.taus.max() * factors if moves else np.full(len(factors), tau))
                if moves:
                    logs += prior.log_density(_ROW, np.log(taus[-1])).value
            pooled = guide.rows.given(taus)
            mean, variance = moments_along(pooled.triangle, model.current_direction)
            growth = rate * mean + rate**2 * (variance + taus[model.current_stratum] ** 2) / 2
            # Where the prior and the growth cancel, their sum is no more than rounding.
            logs += pooled.log_evidence - guide.log_total + growth - 1e-12 * np.abs(growth)
            floor = -25 if model.tilt else rate * guide.mean(guide.along(model.current_direction)[0]) - 25
            if any(moving) and np.any((logs[1:] > logs[:-1]) & (logs[1:] > floor)):
                return True
        return False
