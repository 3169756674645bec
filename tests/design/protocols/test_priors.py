"""Assurance with several arms, against sums over the prior predictive and the multivariate normal."""

import numpy as np
import pytest
from design.protocols.several_arms import any_succeeds, binomial_arms, normal_arms, trial
from design.two_arms import benefit
from scipy import integrate, stats

import borrowspec

NEVER = [{"fraction": 0.5, "success": ["P(delta > 0.999) > 0.999"]}]
"""A look that changes nothing, but has the design prior simulated."""


def under(prior, arms, **others):
    spec = trial(arms, {"priors": {"belief": prior}, "worst_case": False}, **others)
    return borrowspec.load(spec).design()["design_priors"]["belief"]


def close_to(expected, result, name="assurance"):
    return result[name] == pytest.approx(expected, abs=4 * result.get("standard_error", {}).get(name, 5e-8))


@pytest.mark.parametrize("looks", [{}, {"looks": NEVER}])
def test_each_arm_may_have_its_own_prior(looks):
    prior = {"control": {"beta": {"a": 6, "b": 14}}, "a": {"beta": {"a": 0.5, "b": 1}}, "b": {"point": 0.5}}
    result = under(prior, binomial_arms(8, a=10, b=12), **looks)
    first = stats.betabinom.pmf(np.arange(11), 10, 0.5, 1) @ (benefit(10, 8) > 0.9)
    second = stats.binom.pmf(np.arange(13), 12, 0.5) @ (benefit(12, 8) > 0.9)
    assert close_to(1 - stats.betabinom.pmf(np.arange(9), 8, 6, 14) @ ((1 - first) * (1 - second)), result)
    assert ("standard_error" in result) == bool(looks)


@pytest.mark.parametrize("looks", [{}, {"looks": NEVER}])
def test_a_prior_of_the_parameter_gives_every_arm_one_value(looks):
    prior = {"control": {"point": 0.3}, "delta": {"normal": {"mean": 0.1, "sd": 0.2}}}
    result = under(prior, binomial_arms(8, a=10, b=12), **looks)
    belief = stats.norm(0.1, 0.2)

    def part(low, high):
        chance = integrate.quad(lambda d: belief.pdf(d) * any_succeeds([10, 12], 8, 0.9, [0.3 + d] * 2, 0.3), low, high)
        return chance[0] / (belief.cdf(0.7) - belief.cdf(-0.3))

    assert close_to(part(-0.3, 0.7), result) and close_to(part(-0.3, 0), result, "false_positive")
    assert result["cut_mass"] == pytest.approx(belief.cdf(-0.3) + belief.sf(0.7), abs=1e-7)


@pytest.mark.parametrize("is_common", [False, True])
def test_normal_priors_add_to_the_variances(is_common):
    effect = {"normal": {"mean": 0.3, "sd": 0.5}}
    control = {"control": {"normal": {"mean": 0, "sd": 0.2}}}
    result = under(
        control | ({"delta": effect} if is_common else {"a": effect, "b": effect}), normal_arms(25, a=25, b=25)
    )
    shared, own = (0.04 + 0.25, 0.04) if is_common else (0.04 + 0.04, 0.04 + 0.25)
    bound = stats.norm.ppf(0.9) * 0.08**0.5 - 0.3
    none = integrate.quad(
        lambda z: stats.norm.pdf(z) * stats.norm.cdf((bound - z * shared**0.5) / own**0.5) ** 2, -9, 9
    )
    assert close_to(1 - none[0], result)
