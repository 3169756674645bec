"""The families of priors. Validation, the schema, the docs and the evaluators all follow from these declarations.

A new family is one declaration here, and its entry in `FAMILIES`.
"""

from collections.abc import Callable
from functools import partial

import sympy as sp

from borrowspec.distributions.family import Argument, ArgumentForm, Family
from borrowspec.expressions.domains import FRACTION, POSITIVE, REAL
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, LOWER, UPPER, Scale
from borrowspec.expressions.special import (
    Beta,
    BetaCdf,
    Gamma,
    GammaCdf,
    GammaRatio,
    GammaSf,
    LogGammaRatio,
    Logit,
    NormalCdf,
    StudentCdf,
)
from borrowspec.expressions.symbols import X, positive, real

m, v = real("m"), positive("v")
a, b = positive("a"), positive("b")
s, nu = positive(r"\psi"), positive(r"\nu")
RATE = real("t")
"""The argument of a moment generating function."""
_ZERO, _HALF = sp.S.Zero, sp.S.Half


def reciprocal(value: sp.Expr) -> sp.Expr:
    """Of a value that is never negative, so that 1 / 0 is infinity."""
    return sp.oo if value == 0 else 1 / value


SPREADS: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    "sd": lambda sd: sd**2,
    "variance": lambda variance: variance,
    "precision": reciprocal,
}
"""The variance, from each way to give the spread of a normal distribution."""

_LOCATION = Argument(REAL, "The centre")
_SCALE = Argument(POSITIVE, "The scale")
_DF = Argument(POSITIVE, "Degrees of freedom")
_SHAPE = Argument(POSITIVE, "The shape")


def _where(condition: sp.Expr, moment: sp.Expr, otherwise: sp.Expr = sp.nan) -> sp.Expr:
    """A moment that exists only under a condition."""
    return sp.Piecewise((moment, condition), (otherwise, True), evaluate=False)


def _log_gamma_step(shape: sp.Expr, step: sp.Expr) -> sp.Expr:
    """log Gamma(shape + step) - log Gamma(shape), taken from the smaller of the two, which may be next to 0."""
    return _where(step > 0, LogGammaRatio(shape, step), -LogGammaRatio(shape + step, -step))


def _mean_and_variance(spread: str, mean: sp.Expr, value: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return mean, SPREADS[spread](value)


def _normal_on(scale: Scale, key: str, title: str, notation: str, slope: sp.Expr, **more: sp.Expr) -> Family:
    """The family that is normal on a working scale. `slope` is that scale's derivative, as a product."""
    of = "" if scale == IDENTITY else f" of the {scale.name}"
    distance = scale.coordinate - m
    return Family(
        key=key,
        title=title,
        notation=notation,
        parameters=(m, v),
        density=sp.exp(-(distance**2) / (2 * v)) / sp.sqrt(2 * sp.pi * v) * slope,
        support=scale,
        arguments={
            "mean": Argument(REAL, f"The mean{of}"),
            "sd": Argument(POSITIVE, f"The standard deviation{of}", limit=sp.oo),
            "variance": Argument(POSITIVE, f"The variance{of}", limit=sp.oo),
            "precision": Argument(POSITIVE, f"One over the variance{of}", limit=_ZERO),
        },
        forms=tuple(ArgumentForm(("mean", key), partial(_mean_and_variance, key)) for key in SPREADS),
        cdf=NormalCdf(distance / sp.sqrt(v)),
        sf=NormalCdf(-distance / sp.sqrt(v)),
        log_mgf=RATE * m + RATE**2 * v / 2,
        centre=m,
        width=sp.sqrt(v),
        log_concave=True,
        **more,
    )


NORMAL = _normal_on(IDENTITY, "normal", "normal", "N", sp.S.One, mean=m, variance=v, flat=(_ZERO, sp.oo), proper=1 / v)
LOGIT_NORMAL = _normal_on(LOGIT, "logit_normal", "logit-normal", "LogitN", 1 / (X * (1 - X)))
LOG_NORMAL = _normal_on(
    LOG, "log_normal", "log-normal", "LogN", 1 / X, mean=sp.exp(m + v / 2), variance=(sp.exp(v) - 1) * sp.exp(2 * m + v)
)
NORMAL_ON = {IDENTITY: NORMAL, LOGIT: LOGIT_NORMAL, LOG: LOG_NORMAL}


def _beta_by_moments(mean: sp.Expr, sd: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    n = mean * (1 - mean) / sd**2 - 1
    return mean * n, (1 - mean) * n


BETA = Family(
    key="beta",
    title="beta",
    notation="Beta",
    parameters=(a, b),
    density=X ** (a - 1) * (1 - X) ** (b - 1) / Beta(a, b),
    support=LOGIT,
    arguments={
        "a": Argument(POSITIVE, "The first shape, like a count of events", limit=_ZERO),
        "b": Argument(POSITIVE, "The second shape, like a count of patients without the event", limit=_ZERO),
        "mean": Argument(FRACTION, "The mean, a / (a + b)"),
        "n": Argument(POSITIVE, "The sum a + b"),
        "sd": Argument(POSITIVE, "The standard deviation"),
    },
    forms=(
        ArgumentForm(("a", "b")),
        ArgumentForm(("mean", "n"), lambda mean, n: (mean * n, (1 - mean) * n)),
        ArgumentForm(
            ("mean", "sd"),
            _beta_by_moments,
            lambda mean, sd: (mean * (1 - mean) - sd**2, "a beta's sd must be below sqrt(mean * (1 - mean))"),
        ),
    ),
    cdf=BetaCdf(a, b, Logit(X)),
    sf=BetaCdf(b, a, -Logit(X)),
    mean=a / (a + b),
    variance=a * b / ((a + b) ** 2 * (a + b + 1)),
    log_mgf=_where(
        sp.Min(a + RATE, b - RATE, evaluate=False) > 0, _log_gamma_step(a, RATE) + _log_gamma_step(b, -RATE), sp.oo
    ),
    centre=sp.log(a + _HALF) - sp.log(b + _HALF),
    width=sp.sqrt(1 / (a + _HALF) + 1 / (b + _HALF)),
    log_concave=True,
    flat=(_ZERO, _ZERO),
    proper=sp.Min(a, b, evaluate=False),
)

GAMMA = Family(
    key="gamma",
    title="gamma",
    notation="Gamma",
    parameters=(a, b),
    density=b**a * X ** (a - 1) * sp.exp(-b * X) / Gamma(a),
    support=LOG,
    arguments={
        "shape": Argument(POSITIVE, "The shape", limit=_ZERO),
        "rate": Argument(POSITIVE, "The rate: the mean is shape / rate", limit=_ZERO),
        "scale": Argument(POSITIVE, "One over the rate", limit=sp.oo),
    },
    forms=(ArgumentForm(("shape", "rate")), ArgumentForm(("shape", "scale"), lambda shape, scale: (shape, 1 / scale))),
    cdf=GammaCdf(a, sp.log(b) + sp.log(X)),
    sf=GammaSf(a, sp.log(b) + sp.log(X)),
    mean=a / b,
    variance=a / b**2,
    log_mgf=_where(a + RATE > 0, _log_gamma_step(a, RATE) - RATE * sp.log(b), sp.oo),
    centre=sp.log(a + _HALF) - sp.log(b),
    width=1 / sp.sqrt(a + _HALF),
    log_concave=True,
    flat=(_ZERO, _ZERO),
    proper=sp.Min(a, b, evaluate=False),
)

INVERSE_GAMMA = Family(
    key="inverse_gamma",
    title="inverse gamma",
    notation="InvGamma",
    parameters=(a, b),
    density=b**a * X ** (-a - 1) * sp.exp(-b / X) / Gamma(a),
    support=LOG,
    arguments={"shape": _SHAPE, "scale": _SCALE},
    forms=(ArgumentForm(("shape", "scale")),),
    cdf=GammaSf(a, sp.log(b) - sp.log(X)),
    sf=GammaCdf(a, sp.log(b) - sp.log(X)),
    mean=_where(a > 1, b / (a - 1)),
    variance=_where(a > 2, b**2 / ((a - 1) ** 2 * (a - 2))),
    centre=sp.log(b) - sp.log(a + _HALF),
    width=GAMMA.width,
    log_concave=True,
)

EXPONENTIAL = Family(
    key="exponential",
    title="exponential",
    notation="Exp",
    parameters=(b,),
    density=b * sp.exp(-b * X),
    support=LOG,
    arguments={"rate": Argument(POSITIVE, "The rate: the mean is 1 / rate")},
    forms=(ArgumentForm(("rate",)),),
    cdf=GammaCdf(1, sp.log(b) + sp.log(X)),
    sf=sp.exp(-b * X),
    mean=1 / b,
    variance=1 / b**2,
    centre=-sp.log(b),
    width=sp.S.One,
    log_concave=True,
)

_T_CONSTANT = GammaRatio(nu / 2, _HALF) / (sp.sqrt(nu * sp.pi) * s)

STUDENT_T = Family(
    key="student_t",
    title="Student t",
    notation="t",
    parameters=(nu, m, s),
    density=_T_CONSTANT * (1 + (X - m) ** 2 / (nu * s**2)) ** (-(nu + 1) / 2),
    support=IDENTITY,
    arguments={"df": _DF, "location": _LOCATION, "scale": _SCALE},
    forms=(ArgumentForm(("df", "location", "scale")),),
    cdf=StudentCdf(nu, (X - m) / s),
    sf=StudentCdf(nu, (m - X) / s),
    mean=_where(nu > 1, m),
    variance=_where(nu > 2, s**2 * nu / (nu - 2)),
    centre=m,
    width=s,
)

CAUCHY = Family(
    key="cauchy",
    title="Cauchy",
    notation="Cauchy",
    parameters=(m, s),
    density=1 / (sp.pi * s * (1 + (X - m) ** 2 / s**2)),
    support=IDENTITY,
    arguments={"location": _LOCATION, "scale": _SCALE},
    forms=(ArgumentForm(("location", "scale")),),
    cdf=StudentCdf(1, (X - m) / s),
    sf=StudentCdf(1, (m - X) / s),
    mean=sp.nan,
    variance=sp.nan,
    centre=m,
    width=s,
)


def _laplace_cdf(distance: sp.Expr) -> sp.Expr:
    tail = sp.exp(-sp.Abs(X - m, evaluate=False) / s) / 2
    return sp.Piecewise((tail, sp.Lt(distance, 0, evaluate=False)), (1 - tail, True), evaluate=False)


LAPLACE = Family(
    key="laplace",
    title="Laplace",
    notation="Laplace",
    parameters=(m, s),
    density=sp.exp(-sp.Abs(X - m, evaluate=False) / s) / (2 * s),
    support=IDENTITY,
    arguments={"location": _LOCATION, "scale": _SCALE},
    forms=(ArgumentForm(("location", "scale")),),
    cdf=_laplace_cdf(X - m),
    sf=_laplace_cdf(m - X),
    mean=m,
    variance=2 * s**2,
    centre=m,
    width=s,
    smooth=False,
)

HALF_NORMAL = Family(
    key="half_normal",
    title="half-normal",
    notation="HalfN",
    parameters=(s,),
    density=2 * sp.exp(-(X**2) / (2 * s**2)) / (sp.sqrt(2 * sp.pi) * s),
    support=LOG,
    arguments={"scale": Argument(POSITIVE, "The standard deviation of the normal before it is folded")},
    forms=(ArgumentForm(("scale",)),),
    cdf=GammaCdf(_HALF, 2 * (sp.log(X) - sp.log(s)) - sp.log(2)),
    sf=2 * NormalCdf(-X / s),
    mean=s * sp.sqrt(2 / sp.pi),
    variance=s**2 * (1 - 2 / sp.pi),
    centre=sp.log(s),
    width=sp.S.One,
    log_concave=True,
)

_HALF_T_MEAN = 2 * s**2 * nu * _T_CONSTANT / (nu - 1)

HALF_T = Family(
    key="half_t",
    title="half-t",
    notation="HalfT",
    parameters=(nu, s),
    density=2 * _T_CONSTANT * (1 + X**2 / (nu * s**2)) ** (-(nu + 1) / 2),
    support=LOG,
    arguments={"df": _DF, "scale": _SCALE},
    forms=(ArgumentForm(("df", "scale")),),
    cdf=BetaCdf(_HALF, nu / 2, 2 * (sp.log(X) - sp.log(s)) - sp.log(nu)),
    sf=2 * StudentCdf(nu, -X / s),
    mean=_where(nu > 1, _HALF_T_MEAN),
    variance=_where(nu > 2, s**2 * nu / (nu - 2) - _HALF_T_MEAN**2),
    centre=sp.log(s),
    width=sp.S.One,
    log_concave=True,
)

HALF_CAUCHY = Family(
    key="half_cauchy",
    title="half-Cauchy",
    notation="HalfCauchy",
    parameters=(s,),
    density=2 / (sp.pi * s * (1 + X**2 / s**2)),
    support=LOG,
    arguments={"scale": _SCALE},
    forms=(ArgumentForm(("scale",)),),
    cdf=BetaCdf(_HALF, _HALF, 2 * (sp.log(X) - sp.log(s))),
    sf=2 * StudentCdf(1, -X / s),
    mean=sp.nan,
    variance=sp.nan,
    centre=sp.log(s),
    width=sp.S.One,
    log_concave=True,
)

UNIFORM = Family(
    key="uniform",
    title="uniform",
    notation="Uniform",
    parameters=(LOWER, UPPER),
    density=1 / (UPPER - LOWER),
    support=Scale(LOWER, UPPER),
    arguments={"lower": Argument(REAL, "The lower bound"), "upper": Argument(REAL, "The upper bound")},
    forms=(
        ArgumentForm(
            ("lower", "upper"), condition=lambda lower, upper: (upper - lower, "'lower' must be below 'upper'")
        ),
    ),
    cdf=(X - LOWER) / (UPPER - LOWER),
    sf=(UPPER - X) / (UPPER - LOWER),
    mean=(LOWER + UPPER) / 2,
    variance=(UPPER - LOWER) ** 2 / 12,
    centre=sp.S.Zero,
    width=sp.S.One,
    log_concave=True,
)

FAMILIES = {
    family.key: family
    for family in (
        NORMAL,
        LOGIT_NORMAL,
        LOG_NORMAL,
        BETA,
        GAMMA,
        INVERSE_GAMMA,
        EXPONENTIAL,
        STUDENT_T,
        CAUCHY,
        LAPLACE,
        HALF_NORMAL,
        HALF_T,
        HALF_CAUCHY,
        UNIFORM,
    )
}

FLAT_ON = {family.support: family for family in FAMILIES.values() if family.flat}
"""For each working scale, the family that has the flat prior as a limit."""
