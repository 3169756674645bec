"""Values far in a tail, where large logarithms cancel, against mpmath and SciPy's own truncated distributions."""

import mpmath
import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import integrate, stats

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.numpy_functions import FUNCTIONS
from borrowspec.quadrature.logs import Logs

NODES, WEIGHTS = np.polynomial.legendre.leggauss(80)
SHARES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2


def cut_normal(mean, low, high):
    return lambda sd: stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)


OFF_CENTRE = {
    "normal, from below": ({"normal": {"mean": -0.5, "sd": "tau"}}, [0, "inf"], cut_normal(-0.5, 0, np.inf)),
    "normal, from above": ({"normal": {"mean": 3, "sd": "tau"}}, ["-inf", 1], cut_normal(3, -np.inf, 1)),
    "normal, both ends": ({"normal": {"mean": 1.2, "sd": "tau"}}, [0.1, 0.9], cut_normal(1.2, 0.1, 0.9)),
    "Laplace": ({"laplace": {"location": -2, "scale": "tau"}}, [0.1, "inf"], lambda tau: stats.expon(0.1, tau)),
    "half-normal": ({"half_normal": {"scale": "tau"}}, [0.2, "inf"], cut_normal(0, 0.2, np.inf)),
    "gamma": ({"gamma": {"shape": 1, "scale": "tau"}}, [0.25, "inf"], lambda tau: stats.expon(0.25, tau)),
}


@pytest.mark.parametrize(("family", "bounds", "given"), OFF_CENTRE.values(), ids=OFF_CENTRE)
def test_a_centre_outside_the_bounds_with_an_uncertain_spread(family, bounds, given):
    def joint(tau):
        """The predictive given tau, and the parts of it with the parameter above 0.3 and times the parameter."""
        law = given(tau)
        ends = np.clip([*law.ppf([0, 0.5, 0.99]), 0.3, *law.isf([1e-6, 1e-14, 0])], -12, 14)
        edges = np.unique([*ends, *np.clip(law.ppf([1e-14, 1e-6, 0.01]), -12, 14)])
        x = edges[:-1, None] + np.diff(edges)[:, None] * SHARES
        masses = np.diff(edges)[:, None] * WEIGHTS * law.pdf(x)
        masses *= stats.norm.pdf(2, x, 1) / masses.sum() * (law.cdf(14) - law.cdf(-12))
        return stats.halfnorm.pdf(tau) * np.array([masses.sum(), masses[x > 0.3].sum(), (masses * x).sum()])

    edges = np.array([0, 0.03, 0.3, 2, 8])
    nodes, weights = np.polynomial.legendre.leggauss(20)
    halves = np.diff(edges)[:, None] / 2
    taus, weights = (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()
    predictive, above, first = weights @ np.array([joint(tau) for tau in taus])
    spec = spec_of(
        hyperparameters={"tau": {"half_normal": {"scale": 1}}},
        likelihood={"normal": {"se": 1}},
        prior=family | {"truncate": bounds},
        probabilities={"above": "theta > 0.3"},
    )
    result = result_of(spec, {"estimate": 2})
    found = [result["log_predictive"], result["probabilities"]["above"], result["posterior"]["mean"]]
    assert found == approx([np.log(predictive), above / predictive, first / predictive], abs=1e-7)


@pytest.mark.parametrize(("df", "centre", "bound"), [(30, -2700, 1300), (1, -2700, 1300), (4, 100_000, 101_000)])
def test_a_heavy_tail_that_is_cut_off_from_its_centre_stays_wide_at_a_small_scale(df, centre, bound):
    thetas, estimate = bound + 300 * SHARES, bound - 4000
    likelihood = np.exp(stats.norm.logpdf(estimate, thetas, 140) - stats.norm.logpdf(estimate, bound, 140))

    def moments(tau):
        law = stats.t(df, centre, tau)
        predictive = WEIGHTS @ (likelihood * np.exp(law.logpdf(thetas) - law.logsf(bound)))
        return predictive * stats.halfnorm.pdf(tau, scale=1300) * np.array([1, tau])

    mass, first = integrate.quad_vec(moments, 0, 13_000, epsrel=1e-10)[0]
    spec = spec_of(
        hyperparameters={"tau": {"half_normal": {"scale": 1300}}},
        likelihood={"normal": {"se": 140}},
        prior={"student_t": {"df": df, "location": centre, "scale": "tau"}, "truncate": [bound, "inf"]},
    )
    result = result_of(spec, {"estimate": estimate})
    assert result["hyperparameters"]["tau"]["mean"] == approx(first / mass, rel=1e-7)


def test_a_probability_stays_inside_its_bounds():
    spec = spec_of(
        hyperparameters={"tau": {"half_normal": {"scale": 0.5}}},
        likelihood={"binomial": {"n": 20}},
        prior={"logit_normal": {"mean": -3, "sd": "tau"}, "truncate": [0.2, 0.6]},
    )
    low, high = np.log(0.2 / 0.8), np.log(0.6 / 0.4)

    def moments(tau):
        logits = cut_normal(-3, low, high)(tau).ppf(1 - (1 - SHARES) ** 4)
        p, masses = 1 / (1 + np.exp(-logits)), WEIGHTS * 4 * (1 - SHARES) ** 3
        masses = masses * stats.binom.pmf(7, 20, p) * stats.halfnorm.pdf(tau, scale=0.5)
        return np.array([masses.sum(), masses @ p])

    total, first = integrate.quad_vec(moments, 1e-9, 4, epsrel=1e-8)[0]
    assert result_of(spec, {"events": 7})["posterior"]["mean"] == approx(first / total, abs=1e-6)


@pytest.mark.parametrize("value", [1e200, 1e7, -1e20, -np.inf, np.inf, np.nan])
def test_no_value_excuses_its_own_error(value):
    with pytest.raises(borrowspec.AccuracyError):
        Logs(np.array([value]), 1e-3).checked("it")


@pytest.mark.parametrize("shape", [2e5, 1e7])
@pytest.mark.parametrize("sds", [-9, -4.6, -4.01, 0, 3.9, 4.6, 7])
@quiet
def test_the_incomplete_gamma_function_at_a_large_shape(shape, sds):
    x = shape + sds * np.sqrt(shape)
    with mpmath.workdps(30):
        log_constant, step = mpmath.loggamma(shape), np.sqrt(shape) * (1 if sds > 0 else -1)
        outer = mpmath.quad(
            lambda t: mpmath.exp((shape - 1) * mpmath.log(t) - t - log_constant), [x + k * step for k in (0, 1, 4, 12)]
        )
    outer = abs(float(outer))
    tails = [FUNCTIONS[name](np.float64(shape), np.log(x)) for name in ("GammaCdf", "GammaSf")]
    assert tails[sds > 0] == approx(outer, rel=1e-9, abs=0)
    assert sum(tails) == approx(1, abs=1e-14)


def test_a_quantile_is_found_in_a_density_that_spans_fifty_orders_of_magnitude_on_the_log_scale():
    # No events leave at most the prior's lower half of the log rate. So much of that lies below -745, where the rate
    # underflows, that even the upper end of the interval is 0.
    precisions = stats.gamma.ppf((np.arange(100_000) + 0.5) / 100_000, 0.001, scale=1000)
    assert stats.norm.cdf(-745 * np.sqrt(precisions)).mean() / 0.5 > 0.975
    spec = {
        "borrowspec": 1,
        "likelihood": {"poisson": {"exposure": 12}},
        "hyperparameters": {"k": {"gamma": {"shape": 0.001, "rate": 0.001}}},
        "prior": {"gamma": {"shape": 10, "rate": 10}, "link": {"precision": "k"}},
    }
    assert borrowspec.load(spec).posterior(events=0).ppf(0.975) == 0


@pytest.mark.parametrize(
    ("prior", "history"),
    [
        ({"log_normal": {"mean": -4.4, "sd": 0.7}}, stats.lognorm(0.7, scale=np.exp(-4.4))),
        ({"inverse_gamma": {"shape": 3, "scale": 0.01}}, stats.invgamma(3, scale=0.01)),
        ({"half_cauchy": {"scale": 0.001}}, stats.halfcauchy(scale=0.001)),
    ],
)
def test_a_link_around_a_prior_that_is_cut_far_out_in_its_tail(prior, history):
    linked = {**prior, "truncate": [25, 68], "link": {"sd": 1}}
    found = borrowspec.load(spec_of(likelihood={"poisson": {"exposure": 10}}, prior=linked)).prior
    rates = 25 + 43 * SHARES
    masses = WEIGHTS * history.pdf(rates)
    for rate in (0.2, 27, 150):
        assert found.pdf(rate) == approx(np.average(stats.lognorm.pdf(rate, 1, scale=rates), weights=masses), rel=1e-7)
