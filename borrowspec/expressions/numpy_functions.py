"""Evaluates the functions of `special` and `rounding`, each under the name of its class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from borrowspec.expressions.arrays import folded, log_total
from borrowspec.expressions.beta_order import beta_less
from borrowspec.expressions.fitted import fitted_value
from borrowspec.expressions.rounding import SLACK

_UNDERFLOW = -600.0
"""Below this logarithm the incomplete beta and gamma functions equal their first term."""
_LARGE_SHAPE = 1e5
"""Above this shape, SciPy's incomplete gamma function loses digits in the tails."""
_STIRLING_FROM = 1e3
"""From here on, Stirling's series is more accurate than the difference of two log gammas."""
_NEAR_ONE = 8
"""The logit above which a beta tail is taken from the value's distance to 1."""


def _times(exponent: Any, log: Any) -> Any:
    """The product, with 0 times infinity as 0."""
    return exponent * log if np.isfinite(log).all() else np.where(exponent == 0, 0.0, exponent * log)


def _log_expit(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _log_expits(a: Any, b: Any, x: Any) -> Any:
    if not np.isfinite(x).all():
        return _times(a, _log_expit(x)) + _times(b, _log_expit(-x))
    below = np.minimum(x, 0)
    above = x - below
    shared = np.log1p(np.exp(below - above))
    return a * (below - shared) - b * (above + shared)


def _log_gamma_ratio(a: Any, k: Any) -> Any:
    direct = special.gammaln(a + k) - special.gammaln(a)
    if np.all(a < _STIRLING_FROM):
        return direct
    stirling = (a - 0.5) * np.log1p(k / a) + k * (np.log(a + k) - 1) + _stirling_rest(a + k) - _stirling_rest(a)
    return np.where(a < _STIRLING_FROM, direct, stirling)


def _stirling_rest(x: Any) -> Any:
    return (1 / 12 - 1 / (360 * x * x)) / x


def _extreme_beta_cdf(a: Any, b: Any, logit: Any) -> Any:
    """Next to 1 the value has no digits left, and next to 0 it underflows. So this works from the nearer end."""
    is_high = logit > 0
    outward = -np.abs(logit)
    near_shape = np.where(is_high, b, a)
    far_shape = np.where(is_high, a, b)
    first_term = np.exp(near_shape * outward - np.log(near_shape) - special.betaln(near_shape, far_shape))
    tail = np.where(outward < _UNDERFLOW, first_term, special.betainc(near_shape, far_shape, special.expit(outward)))
    return np.where(is_high, 1 - tail, tail)


def _beta_cdf(a: Any, b: Any, logit: Any) -> Any:
    cdf = special.betainc(a, b, special.expit(logit))
    extreme = (logit > _NEAR_ONE) | (logit < _UNDERFLOW)
    if np.any(extreme):
        a, b, logit, extreme, cdf = (np.array(part) for part in np.broadcast_arrays(a, b, logit, extreme, cdf))
        cdf[extreme] = _extreme_beta_cdf(a[extreme], b[extreme], logit[extreme])
    return cdf


def _large_gamma_tail(a: Any, log: Any, upper: bool) -> Any:
    """By the first two terms of Temme's uniform expansion (DLMF 8.12), for a large shape and away from the mean."""
    log_ratio = np.clip(log - np.log(a), -50, 50)
    excess = np.expm1(log_ratio)
    eta = np.sign(excess) * np.sqrt(2 * (excess - log_ratio))
    series = 1 / excess - 1 / eta + (1 / eta**3 - 1 / excess**3 - 1 / excess**2 - 1 / (12 * excess)) / a
    correction = np.exp(-a * eta**2 / 2) / np.sqrt(2 * np.pi * a) * series
    sign = 1 if upper else -1
    return np.maximum(special.ndtr(-sign * eta * np.sqrt(a)) + sign * correction, 0)


def _gamma_tail(a: Any, log: Any, upper: bool) -> Any:
    """The lower or the upper tail of a gamma distribution with shape `a` and rate 1, at exp(log)."""
    tail = (special.gammaincc if upper else special.gammainc)(a, np.exp(log))
    if np.any(a > _LARGE_SHAPE):
        # From 4.5 sds out SciPy sums a series, which it cuts off too soon at such a shape.
        outer = (a > _LARGE_SHAPE) & (np.abs(log - np.log(a)) * np.sqrt(a) > 4)
        tail = np.where(outer, _large_gamma_tail(a, log, upper), tail)
    far = log < _UNDERFLOW
    if np.any(far):
        first_term = np.exp(a * log - special.gammaln(a + 1))
        return np.where(far, 1 - first_term if upper else first_term, tail)
    return tail


def _floor(x: Any) -> Any:
    """The floor, with a number within `SLACK` of a whole one taken as that one."""
    nearest = np.rint(x)
    return np.where(np.abs(x - nearest) <= SLACK * np.maximum(1, np.abs(x)), nearest, np.floor(x))[()]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Floor": _floor,
    # Subtracting from 0 gives 0 where a minus sign would give -0.
    "Ceil": lambda x: 0 - _floor(-x),
    "Round": lambda x: _floor(x + 0.5),
    "Expit": special.expit,
    "Logit": special.logit,
    "LogExpit": _log_expit,
    "LogExpits": _log_expits,
    "LogAdd": np.logaddexp,
    "Times": _times,
    "NanIfNegative": lambda x: np.where(x < 0, np.nan, 0.0),
    "Gamma": special.gamma,
    "Factorial": lambda n: special.gamma(n + 1),
    "Choose": special.binom,
    "Beta": special.beta,
    "BetaRatio": lambda a, b, j, k: np.exp(special.betaln(a + j, b + k) - special.betaln(a, b)),
    "Share": lambda a, b: a / (a + b),
    "LogGamma": special.gammaln,
    "Digamma": special.digamma,
    "LogBeta": special.betaln,
    "GammaRatio": special.poch,
    "LogGammaRatio": _log_gamma_ratio,
    "NormalCdf": special.ndtr,
    "LogNormalCdf": special.log_ndtr,
    "NormalQuantile": special.ndtri,
    "StudentCdf": special.stdtr,
    "BetaCdf": _beta_cdf,
    "GammaCdf": lambda a, log: _gamma_tail(a, log, upper=False),
    "GammaSf": lambda a, log: _gamma_tail(a, log, upper=True),
    "WeibullCdf": lambda x, shape, scale: -np.expm1(-np.power(x / scale, shape)),
    "BetaLess": beta_less,
    "GammaLess": lambda a, b, c, d: _beta_cdf(a, c, np.log(b) - np.log(d)),
    "Fitted": fitted_value,
    "Total": lambda terms: folded(np.add, terms),
    "LogTotal": lambda logs: log_total(logs, keepdims=True),
}
