"""The audit's own fit of an elicited prior.

It passes a member through each judgement at every step of a ladder of spreads, from far steeper than any two
judgements to far flatter than all of them. SciPy then descends from the best rungs.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
from scipy import optimize, special

from borrowspec.audit.direct.integration.spans import Array

_RUNGS_PER_LOG, _DESCENTS, _HALVINGS = 6, 10, 45
_ROOT = {"xtol": 1e-11, "eps": 1e-8, "maxfev": 30}
_WORKING: dict[str, Callable[[Array], Array]] = {
    "normal": np.asarray,
    "logit_normal": special.logit,
    "beta": special.logit,
    "log_normal": np.log,
    "gamma": np.log,
}


def shares_below(chips: Sequence[float]) -> list[float]:
    """At every edge of a histogram. A count that is 0 but for rounding is 0."""
    counts = [count if abs(count) > 1e-13 * sum(chips) else 0.0 for count in chips]
    totals = list(accumulate(counts, initial=0.0))
    return [total / totals[-1] for total in totals]


def cdf_of(family: str, x: Array, first: Array, second: Array) -> Array:
    """Of the member with these two arguments."""
    if family == "beta":
        return np.asarray(special.betainc(first, second, x))
    if family == "gamma":
        return np.asarray(special.gammainc(first, second * x))
    return np.asarray(special.ndtr((_WORKING[family](x) - first) / second))


def _arguments(family: str, place: Array, spread: Array) -> tuple[Array, Array]:
    """`place` is the mean, put on the working scale. A beta's spread is 1 / sqrt(a b / (a + b))."""
    if family == "beta":
        return spread**-2 / special.expit(-place), spread**-2 / special.expit(place)
    if family == "gamma":
        return spread**-2, spread**-2 * np.exp(-place)
    return place, spread


def _places(family: str, x: Array, shares: Array, spreads: Array) -> Array:
    """For each judgement and spread, the place of the member that meets the judgement."""
    z = _WORKING[family](x)[:, None]
    if family == "gamma":
        return np.asarray(z - np.log(special.gammaincinv(spreads**-2, shares[:, None]) * spreads**2))
    if family != "beta":
        return np.asarray(z - spreads * special.ndtri(shares[:, None]))
    reach = np.minimum(10 * spreads * (1 + spreads), 300) + np.abs(z) * (spreads > 0.3)
    low, high = z - reach, z + reach
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_low = cdf_of(family, x[:, None], *_arguments(family, middle, spreads)) > shares[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return np.asarray(low)


def _descended(family: str, x: Array, shares: Array, place: float, spread: float) -> tuple[float, float, float]:
    """The sum of squares and the two arguments at the minimum near this member."""

    def arguments(move: Array) -> tuple[Array, Array]:
        return _arguments(family, place + spread * move[0], spread * np.exp(move[1]))

    def residuals(move: Array) -> Array:
        cdf = cdf_of(family, x, *arguments(move))
        # Two judgements are met exactly, on any scale. This one keeps a remote tail in view.
        gaps = special.ndtri(cdf) - special.ndtri(shares) if len(x) == 2 else cdf - shares
        return np.asarray(np.nan_to_num(gaps, nan=50, posinf=50, neginf=-50))

    def slopes(move: Array) -> Array:
        return np.column_stack([(residuals(move + step) - residuals(move - step)) / 2e-5 for step in 1e-5 * np.eye(2)])

    move = optimize.least_squares(residuals, np.zeros(2), slopes, method="lm", xtol=1e-13, ftol=1e-13, x_scale=1.0).x
    # A sum of squares is too flat to place its minimum to more than eight digits, and its gradient is not.
    root = optimize.root(lambda step: residuals(move + step - 1) @ slopes(move + step - 1), np.ones(2), options=_ROOT).x
    move = move + root - 1 if np.abs(root - 1).max() < 1e-3 else move
    first, second = arguments(move)
    return float(np.sum(residuals(move) ** 2)), float(first), float(second)


@lru_cache(maxsize=4096)
def refit(family: str, values: tuple[float, ...], weights: tuple[float, ...]) -> tuple[float, float]:
    """Both arguments, or NaN for judgements that allow no fit. The inputs are those of `Fitted`."""
    stated = shares_below(weights)[1:-1] if len(weights) > len(values) and sum(weights) > 0 else weights
    used = sorted((value, share) for value, share in zip(values, stated, strict=False) if 0 < share < 1)
    x, shares = np.reshape(used, (-1, 2)).T
    z = _WORKING[family](x)
    if len(set(shares)) < 2 or not (np.isfinite(z).all() and np.all(np.diff(z) > 0) and np.all(np.diff(shares) >= 0)):
        return np.nan, np.nan
    rises = np.diff(special.ndtri(shares))
    ends = np.min(np.diff(z)[rises > 0] / rises[rises > 0]) / 5, 5 * np.ptp(z) / rises[rises > 0].min()
    if family in ("beta", "gamma"):
        # Wide members of these spread as the square of this measure.
        ends = min(ends[0], 0.3), min(max(ends[1], 3), 1e3)
    spreads = np.geomspace(*ends, int(_RUNGS_PER_LOG * np.log(ends[1] / ends[0])))
    places = _places(family, x, shares, spreads)
    cdf = cdf_of(family, x, *_arguments(family, places[..., None], spreads[:, None]))
    gaps = special.ndtri(cdf) - special.ndtri(shares) if len(x) == 2 else cdf - shares
    sums = np.nan_to_num((gaps**2).sum(-1), nan=np.inf)
    beside = np.pad(sums, ((0, 0), (1, 1)), constant_values=np.inf)
    rungs = np.argwhere((sums < beside[:, :-2]) & (sums <= beside[:, 2:])).tolist()
    best = sorted(rungs, key=lambda rung: sums[*rung])[:_DESCENTS]
    found = [_descended(family, x, shares, places[row, rung], spreads[rung]) for row, rung in best]
    return min(found)[1:] if found else (np.nan, np.nan)
