"""Each family's density and each likelihood, from the arguments as the spec gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from borrowspec.audit.direct.integration.formulas import Array
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, UNIT, Bump, Points, Range
from borrowspec.likelihoods.likelihood import Likelihood

Given = Mapping[str, Array]


@dataclass(frozen=True)
class Shape:
    span: Range
    bump: Bump
    log_density: Callable[[Points], Array]
    others: tuple[Bump, ...] = ()
    """The lower peaks of a formula."""
    remote: Callable[[Points], Array] | None = None
    """The log density up to a bounded error, if `log_density` does not hold at remote points."""
    raw_moment: Callable[[int], float] | None = None
    """The expectation of a power, if that needs a route of its own."""
    is_proper: bool = True

    def remote_log_density(self, points: Points) -> Array:
        return (self.remote or self.log_density)(points)

    def bumps_in(self, span: Range) -> list[Bump]:
        return [span.carried(bump, self.span) for bump in (self.bump, *self.others)]


def log_normal(distance: Array, sd: Array) -> Array:
    return -0.5 * (distance / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def sd_of(given: Given) -> Array:
    if "sd" in given:
        return given["sd"]
    return np.sqrt(given["variance"]) if "variance" in given else 1 / np.sqrt(given["precision"])


def from_working_scale(log_density: Callable[[Array], Array], bump: Bump, span: Range) -> Shape:
    def on_own_scale(points: Points) -> Array:
        z = span.coordinate(points)
        return log_density(z) - span.log_slope(z)

    return Shape(span, bump, on_own_scale)


def normal_on(span: Range, mean: Array, sd: Array) -> Shape:
    if np.ndim(sd) == 0 and sd == np.inf:
        return replace(from_working_scale(np.zeros_like, (mean, 1.0), span), is_proper=False)
    return from_working_scale(lambda z: log_normal(z - mean, sd), (mean, sd), span)


def _beta(given: Given) -> Shape:
    if "a" in given:
        a, b = given["a"], given["b"]
    else:
        mean = given["mean"]
        n = given["n"] if "n" in given else mean * (1 - mean) / given["sd"] ** 2 - 1
        a, b = n * mean, n * (1 - mean)
    bump, constant = (np.log((a + 0.3) / (b + 0.3)), np.sqrt(1 / (a + 1) + 1 / (b + 1))), special.betaln(a, b)
    if np.ndim(constant) == 0 and min(a, b) == 0:
        return Shape(UNIT, bump, lambda p: (a - 1) * p.log + (b - 1) * p.log_rest, is_proper=False)
    return Shape(UNIT, bump, lambda p: (a - 1) * p.log + (b - 1) * p.log_rest - constant)


def _gamma(shape: Array, rate: Array, power: int = 1) -> Shape:
    """Of x^power."""
    if np.ndim(shape * rate) == 0 and shape * rate == 0:
        return Shape(POSITIVE, (0.0, 1.0), lambda p: (shape - 1) * p.log - rate * p.x, is_proper=False)

    def log_density(points: Points) -> Array:
        log_y = power * points.log + np.log(rate)
        return shape * log_y - np.exp(log_y) - points.log - special.gammaln(shape)

    return Shape(POSITIVE, (power * np.log((shape + 0.3) / rate), 1 / np.sqrt(shape + 1)), log_density)


def _student(df: Array, location: Array, scale: Array) -> Shape:
    constant = special.betaln(0.5, df / 2) + np.log(scale * np.sqrt(df))
    return Shape(
        LINE, (location, scale), lambda p: -(df + 1) / 2 * np.log1p(((p.x - location) / scale) ** 2 / df) - constant
    )


def _laplace(location: Array, scale: Array) -> Shape:
    return Shape(LINE, (location, scale), lambda p: -np.abs(p.x - location) / scale - np.log(2 * scale))


def _folded(whole: Shape) -> Shape:
    return Shape(POSITIVE, (np.log(whole.bump[1]), 0.7), lambda p: np.log(2) + whole.log_density(p))


NORMAL_SPANS = {"normal": LINE, "log_normal": POSITIVE, "logit_normal": UNIT}
SHAPES: dict[str, Callable[[Given], Shape]] = {
    "normal": lambda g: normal_on(LINE, g["mean"], sd_of(g)),
    "log_normal": lambda g: normal_on(POSITIVE, g["mean"], sd_of(g)),
    "logit_normal": lambda g: normal_on(UNIT, g["mean"], sd_of(g)),
    "beta": _beta,
    "gamma": lambda g: _gamma(g["shape"], g["rate"] if "rate" in g else 1 / g["scale"]),
    "inverse_gamma": lambda g: _gamma(g["shape"], g["scale"], -1),
    "exponential": lambda g: _gamma(1.0, g["rate"]),
    "student_t": lambda g: _student(g["df"], g["location"], g["scale"]),
    "cauchy": lambda g: _student(1.0, g["location"], g["scale"]),
    "laplace": lambda g: _laplace(g["location"], g["scale"]),
    "half_normal": lambda g: _folded(normal_on(LINE, 0.0, g["scale"])),
    "half_t": lambda g: _folded(_student(g["df"], 0.0, g["scale"])),
    "half_cauchy": lambda g: _folded(_student(1.0, 0.0, g["scale"])),
    "uniform": lambda g: Shape(Range(g["lower"], g["upper"]), (0.0, 1.0), lambda _: -np.log(g["upper"] - g["lower"])),
}

SCALES = {"normal": LINE, "binomial": UNIT, "poisson": POSITIVE, "logistic": LINE}
"""The parameter's range under each likelihood. Its coordinate is the working scale."""


@dataclass(frozen=True)
class Observation:
    """An outcome with its size. Both may be arrays, which broadcast against the parameter's values."""

    likelihood: Likelihood
    outcome: Array
    size: Array

    @property
    def key(self) -> str:
        return self.likelihood.key

    @property
    def is_empty(self) -> bool:
        return bool(np.all(self.size == self.likelihood.empty_size))

    @property
    def bumps(self) -> list[Bump]:
        y, size = self.outcome, self.size
        if self.is_empty:
            return []
        if self.key == "normal":
            return [(y, size)]
        if self.key == "poisson":
            return [(np.log((y + 0.4) / size), 1 / np.sqrt(y + 0.6))]
        return [(np.log((y + 0.4) / (size - y + 0.4)), np.sqrt(1 / (y + 0.6) + 1 / (size - y + 0.6)))]

    def log_likelihood(self, points: Points) -> Array:
        y, size = self.outcome, self.size
        if self.is_empty:
            return np.zeros(np.shape(points.x))
        if self.key == "normal":
            return log_normal(points.x - y, size)
        events = np.where(y > 0, y * points.log, 0)
        if self.key == "poisson":
            return events + y * np.log(size) - size * points.x - special.gammaln(y + 1)
        others = np.where(size > y, (size - y) * points.log_rest, 0)
        return events + others - np.log(size + 1) - special.betaln(y + 1, size - y + 1)

    def on_working_scale(self, z: Array) -> Array:
        """The log likelihood. It is the innermost integrand of a meta-analysis or a logistic model, so it is lean."""
        if self.key != "binomial":
            return self.log_likelihood(SCALES[self.key].at(z))
        y, n = self.outcome, self.size
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return y * z - n * softplus - (np.log(n + 1) + special.betaln(y + 1, n - y + 1))

    def tail(self, x: Array, above: bool) -> Array:
        """P(Y <= y), or P(Y >= y), given the parameter."""
        y, size = self.outcome, self.size
        if self.is_empty or (self.key != "normal" and above and y == 0):
            return np.ones(np.shape(x))
        if self.key == "normal":
            return special.ndtr((x - y if above else y - x) / size)
        if self.key == "poisson":
            rate = np.minimum(size * x, 1e300)
            return special.gammainc(y, rate) if above else special.gammaincc(y + 1, rate)
        if above:
            return special.betainc(y, size - y + 1, x)
        return special.betaincc(y + 1, size - y, x) if y < size else np.ones(np.shape(x))

    def interval(self, level: float) -> tuple[float, float, float]:
        """The estimate from these data alone, and its exact interval."""
        y, size, tail = self.outcome, self.size, (1 - level) / 2
        if self.key == "normal":
            return y, y + size * special.ndtri(tail), y - size * special.ndtri(tail)
        if self.key == "poisson":
            return y / size, special.gammaincinv(y, tail) / size if y else 0.0, special.gammainccinv(y + 1, tail) / size
        lower = special.betaincinv(y, size - y + 1, tail) if y else 0.0
        return y / size, lower, special.betainccinv(y + 1, size - y, tail) if y < size else 1.0
