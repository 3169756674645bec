"""The power prior with a discount function, and the functions of the language that it needs."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import borrowspec
from borrowspec.errors import SpecError
from borrowspec.expressions.beta_order import beta_less

FUNCTIONS = {
    "identity": lambda agreement: agreement,
    "weibull": stats.weibull_min(1.5, scale=0.5).cdf,
    "scaled_weibull": lambda agreement: np.divide(*stats.weibull_min(1.5, scale=0.5).cdf([agreement, 1])),
}


def finite_sum(a, b, c, d):
    """P(X < Y) for a whole c, by repeated integration by parts."""
    with mpmath.workdps(40):
        a, b, d = map(mpmath.mpf, (a, b, d))
        terms = (mpmath.beta(a + i, b + d) / ((d + i) * mpmath.beta(1 + i, d)) for i in range(c))
        return float(mpmath.fsum(terms) / mpmath.beta(a, b))


def test_beta_less_keeps_its_digits():
    rng = np.random.default_rng(1)
    for _ in range(150):
        a, b, d = 10 ** rng.uniform(-3, 4, 3)
        c = int(10 ** rng.uniform(0, 2))
        assert beta_less(a, b, c, d) == pytest.approx(finite_sum(a, b, c, d), rel=1e-9, abs=1e-100)


def test_beta_less_with_millions_of_patients():
    assert beta_less(3e6, 7e6, 3e6, 7e6) == pytest.approx(0.5, abs=1e-10)
    assert beta_less(3e6, 7e6, 31, 71) == pytest.approx(finite_sum(3e6, 7e6, 31, 71), abs=1e-10)


def spec(likelihood, inputs, function="identity", **rest):
    if function != "identity":
        inputs = {**inputs, "weibull_shape": 1.5, "weibull_scale": 0.5}
    prior = {"structure": {"use": "discount_function", "with": {**inputs, "function": function}}}
    return {"borrowspec": 1, "likelihood": likelihood, "prior": prior, **rest}


def power_for(current, historical, function):
    below = integrate.quad(lambda u: current.cdf(historical.ppf(u)), 0, 1, epsabs=1e-12)[0]
    return FUNCTIONS[function](2 * min(below, 1 - below))


def posterior(model, **data):
    return borrowspec.load(model).posterior(**data)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_likelihood_follows_the_definition(function):
    power = 0.8 * power_for(stats.beta(20, 132), stats.beta(25, 237), function)
    model = spec({"binomial": {"n": 150}}, {"events": 24, "n": 260, "largest_power": 0.8}, function)
    expected = stats.beta(20 + 24 * power, 132 + 236 * power)
    assert posterior(model, events=19).cdf(0.15) == pytest.approx(expected.cdf(0.15), abs=1e-8)

    power = power_for(stats.gamma(12.5, scale=1 / 30), stats.gamma(50.5, scale=1 / 90), function)
    model = spec({"poisson": {"exposure": 30}}, {"events": 50, "exposure": 90}, function)
    assert posterior(model, events=12).mean() == pytest.approx((12.5 + 50 * power) / (30 + 90 * power), abs=1e-8)

    power = power_for(stats.norm(3, 2), stats.norm(5, 1), function)
    model = spec({"normal": {"se": 2}}, {"estimate": 5, "se": 1}, function)
    assert posterior(model, estimate=3).mean() == pytest.approx((3 / 4 + 5 * power) / (1 / 4 + power), abs=1e-8)


@pytest.mark.parametrize(
    ("function", "mean", "probability"),
    [("identity", 0.11934, 0.9142), ("weibull", 0.11768, 0.9310), ("scaled_weibull", 0.11716, 0.9361)],
)
def test_it_agrees_with_bayesdp(function, mean, probability):
    """From 4,000,000 draws by bayesDP 1.3.8, with `method = "fixed"`."""
    found = posterior(spec({"binomial": {"n": 150}}, {"events": 24, "n": 260}, function), events=19)
    assert found.mean() == pytest.approx(mean, abs=1e-4)
    assert found.cdf(0.15) == pytest.approx(probability, abs=1e-3)


def test_any_conflict_leaves_the_current_estimate():
    estimates = np.linspace(30, 200, 2000)
    found = posterior(spec({"normal": {"se": 2}}, {"estimate": 5, "se": 1}, "weibull"), estimate=estimates)
    assert found.mean() == pytest.approx(estimates, abs=1e-9)


def test_a_design_sums_over_every_count():
    history = stats.beta(13, 29)
    rule = {"success": "P(theta > 0.2) > 0.95", "design": {"truth": {"theta": 0.2}}}
    model = borrowspec.load(spec({"binomial": {"n": 20}}, {"events": 12, "n": 40}, **rule))
    expected = 0
    for events in range(21):
        power = power_for(stats.beta(1 + events, 21 - events), history, "identity")
        if stats.beta.sf(0.2, 1 + events + 12 * power, 21 - events + 28 * power) > 0.95:
            expected += stats.binom.pmf(events, 20, 0.2)
    assert model.design()["points"][0]["success"] == pytest.approx(expected, abs=1e-10)


def test_both_tipping_points_around_full_agreement_are_found():
    rule = {"success": "P(theta < 0.15) > 0.98", "scenarios": {"trial": {"events": 16}}}
    varied = {"constants": {"past": 24}, "sensitivity": {"past": [0, 45]}}
    model = spec({"binomial": {"n": 150}}, {"events": "past", "n": 260}, **rule, **varied)
    points = borrowspec.load(model).analyze()["results"]["trial"]["tipping"]["past"]
    assert len(points) == 2
    for past in points:
        power = power_for(stats.beta(17, 135), stats.beta(1 + past, 261 - past), "identity")
        assert stats.beta.cdf(0.15, 17 + power * past, 135 + power * (260 - past)) == pytest.approx(0.98, abs=1e-7)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"function": "linear"}, "'function' cannot be 'linear'; write identity, weibull or scaled_weibull"),
        ({"weibull_shape": 2}, "the input 'weibull_shape' has no effect here"),
    ],
)
def test_mistakes(inputs, message):
    model = spec({"binomial": {"n": 20}}, {"events": 12, "n": 40})
    model["prior"]["structure"]["with"] |= inputs
    with pytest.raises(SpecError, match=message):
        borrowspec.load(model)
