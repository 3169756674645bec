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


class TestNullSideWithMoreCountsThanCanBeSummed:
    """The rate ratio's prior has so long a tail that its null side reaches counts in the hundreds of thousands."""

    belief = stats.invgamma(3, scale=0.02)

    def design(self, rule):
        arms = {
            "treatment": {"likelihood": {"poisson": {"exposure": 600}}, "prior": {"gamma": {"shape": 1, "rate": 1}}},
            "control": {"likelihood": {"poisson": {"exposure": 10}}, "prior": {"gamma": {"shape": 5, "rate": 5}}},
        }
        priors = {"sure": {"r": {"inverse_gamma": {"shape": 3, "scale": 0.02}}, "control": {"point": 1}}}
        parameter = {"name": "r", "contrast": "ratio", "benefit": "lower"}
        spec = {"borrowspec": 1, "parameter": parameter, "arms": arms, "success": [rule], "design": {"priors": priors}}
        return borrowspec.load(spec).design()

    def test_a_one_sided_rule_needs_none_of_the_remote_counts(self):
        treated, controls = np.arange(4000), np.arange(50)
        # One gamma variable lies below another with a probability that is a beta's distribution function.
        succeeds = stats.beta.cdf(601 / (601 + 15), 1 + treated[:, None], 5 + controls) > 0.9
        given_treated = succeeds @ stats.poisson.pmf(controls, 10)

        def integrand(ratio):
            return (
                self.belief.pdf(ratio) / self.belief.sf(1) * (stats.poisson.pmf(treated, 600 * ratio) @ given_treated)
            )

        expected = integrate.quad(integrand, 1, 5, epsabs=1e-11, limit=200)[0]
        result = self.design("P(r < 1) > 0.9")["design_priors"]["sure"]
        assert result["average_type_1_error"] == approx(expected, abs=1e-8)

    def test_a_rule_with_two_ends_loses_that_average_alone(self):
        output = self.design("P(0.0001 < r < 1) > 0.9")
        result = output["design_priors"]["sure"]
        assert result["null_probability"] == approx(self.belief.sf(1), rel=1e-6)
        assert result["average_type_1_error"] is None
        assert "remote_tails" in [diagnostic["code"] for diagnostic in output["diagnostics"]]
