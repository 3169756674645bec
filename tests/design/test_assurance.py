"""The average type I error is conditional on a null truth, so it must be right even where those are very unlikely."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import borrowspec


def average_type_1_error(belief, **spec):
    output = borrowspec.load({"borrowspec": 1, **spec, "design": {"priors": {"sure": belief}}}).design()
    return output["design_priors"]["sure"]["average_type_1_error"]


def conditional_mean(function, belief, low, high):
    """Over the truths from `low` to `high`, which hold all that counts of the null side."""
    top = max(belief.logpdf([low, high]))
    weighted = integrate.quad(lambda x: np.exp(belief.logpdf(x) - top) * function(x), low, high, epsabs=1e-13)[0]
    return weighted / integrate.quad(lambda x: np.exp(belief.logpdf(x) - top), low, high, epsabs=1e-13)[0]


@pytest.mark.parametrize("size", [10, 30])
def test_a_probability_whose_design_prior_is_far_from_the_null(size):
    found = average_type_1_error(
        {"theta": {"beta": {"a": 2 * size, "b": size}}},
        parameter={"null_value": 0.3},
        likelihood={"binomial": {"n": 40}},
        prior={"beta": {"a": 1, "b": 1}},
        success=["P(theta > 0.3) > 0.95"],
    )
    counts = np.arange(41)
    least = counts[stats.beta.sf(0.3, 1 + counts, 41 - counts) > 0.95][0]
    expected = conditional_mean(lambda p: stats.binom.sf(least - 1, 40, p), stats.beta(2 * size, size), 0.01, 0.3)
    assert found == approx(expected, abs=1e-7)


def test_a_rate_for_which_lower_is_better():
    found = average_type_1_error(
        {"theta": {"gamma": {"shape": 100, "rate": 250}}},
        parameter={"null_value": 1},
        likelihood={"poisson": {"exposure": 30}},
        prior={"gamma": {"shape": 1, "rate": 1}},
        success=["P(theta < 1) > 0.95"],
    )
    counts = np.arange(60)
    most = counts[stats.gamma.cdf(1, 1 + counts, scale=1 / 31) > 0.95][-1]
    expected = conditional_mean(
        lambda rate: stats.poisson.cdf(most, 30 * rate), stats.gamma(100, scale=1 / 250), 1, 1.3
    )
    assert found == approx(expected, abs=1e-7)


def test_two_estimates():
    arms = {
        name: {"likelihood": {"normal": {"se": se}}, "prior": "flat"} for name, se in (("treatment", 3), ("control", 4))
    }
    belief = {"theta": {"normal": {"mean": 8, "sd": 1}}, "control": {"normal": {"mean": 20, "sd": 0.5}}}
    found = average_type_1_error(belief, arms=arms, success=["P(theta > 0) > 0.975"])
    expected = conditional_mean(lambda effect: stats.norm.cdf(effect / 5 - stats.norm.ppf(0.975)), stats.norm(8), -4, 0)
    assert found == approx(expected, abs=1e-7)
