"""Solved values against a calculation at every value of the constant."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import borrowspec

FLAT = {"beta": {"a": 1, "b": 1}}
ROBUST = {
    "components": {
        "history": {"weight": 0.8, "normal": {"mean": "c", "sd": 0.3}},
        "vague": {"normal": {"mean": 0, "sd": 10}},
    }
}


def solved(planned, within, target, truth, **model):
    solve = {"vary": "c", "within": list(within), **target, "truth": truth}
    spec = {"borrowspec": 1, "constants": {"c": planned}, **model, "design": {"solve": {"c": solve}}}
    return borrowspec.load(spec).design()["solve"]["c"]


def robust(within, target, truth):
    model = {"likelihood": {"normal": {"se": 1}}, "prior": ROBUST, "success": ["P(theta > 0) > 0.975"]}
    return solved(within[0], within, target, {"theta": truth}, **model)


def robust_success(location, truth):
    mean, sd = np.array([location, 0]), np.array([0.3, 10])
    variance = 1 / (1 / sd**2 + 1)

    def excess(estimate):
        shares = special.softmax(np.log([0.8, 0.2]) + stats.norm.logpdf(estimate, mean, np.hypot(sd, 1)))
        return shares @ stats.norm.cdf((mean / sd**2 + estimate) * np.sqrt(variance)) - 0.975

    return stats.norm.sf(optimize.brentq(excess, -30, 30), truth)


def test_a_narrow_rise_of_the_type_1_error_is_not_stepped_over():
    found = robust((-900, 2000), {"type_1_error": 0.1}, 0)
    ends = [optimize.brentq(lambda c: robust_success(c, 0) - 0.1, *bracket) for bracket in ((0, 1), (2, 6))]
    assert found["value"] == pytest.approx(ends[found["larger_also_meet"]], abs=0.011)
    assert robust_success(found["value"], 0) <= 0.1


def test_a_narrow_rise_of_the_power_is_not_stepped_over():
    found = robust((-900, 2000), {"power": 0.8}, 2)
    assert found["value"] == min(c for c in range(-10, 10) if robust_success(c, 2) >= 0.8)
    assert found["stable_from"] is None


def test_a_limit_that_holds_only_inside_the_range_is_not_said_to_hold_nowhere():
    assert robust_success(-1, 0) < 0.01 < robust_success(-50, 0)
    with pytest.raises(borrowspec.SpecError, match="above its limit at both ends"):
        robust((-900, 2000), {"type_1_error": 0.01}, 0)


def test_a_power_that_no_whole_value_gives_is_not_said_to_be_out_of_reach():
    model = {"likelihood": {"normal": {"se": 0.01}}, "prior": "flat", "success": ["P(c < theta < c + 0.1) > 0.9"]}
    with pytest.raises(borrowspec.SpecError, match=r"very near 0\.4"):
        solved(0, (-50, 50), {"power": 0.8}, {"theta": 0.5}, **model)


def binomial_error(n, threshold=0.95):
    events = np.arange(n + 1)
    return stats.binom.pmf(events, n, 0.3) @ (stats.beta.sf(0.3, 1 + events, 1 + n - events) > threshold)


@pytest.mark.parametrize("limit", [0.062, 0.065, 0.07])
def test_the_first_tooth_above_the_limit_among_sizes(limit):
    model = {"likelihood": {"binomial": {"n": "c"}}, "prior": FLAT, "success": ["P(theta > 0.3) > 0.95"]}
    found = solved(50, (4, 200), {"type_1_error": limit}, {"theta": 0.3}, **model)
    assert binomial_error(200) < min(binomial_error(4), limit)
    assert found["value"] == max(n for n in range(4, 201) if binomial_error(n) > limit) + 1


def test_a_threshold_for_a_count():
    model = {"likelihood": {"binomial": {"n": 40}}, "prior": FLAT, "success": ["P(theta > 0.3) > c"]}
    found = solved(0.95, (0.9, 0.999), {"type_1_error": 0.025}, {"theta": 0.3}, **model)
    assert binomial_error(40, found["value"]) <= 0.025 < binomial_error(40, found["value"] - 2e-7)


def test_a_power_from_zero():
    prior = {"structure": {"use": "power_prior", "with": {"power": "c", "estimate": 1, "se": 0.5}}}
    model = {"likelihood": {"normal": {"se": 1}}, "prior": prior, "success": ["P(theta > 0) > 0.975"]}
    found = solved(0, (0, 1), {"type_1_error": 0.05}, {"theta": 0}, **model)
    z = stats.norm.ppf(0.975)
    exact = optimize.brentq(lambda power: stats.norm.sf(z * np.sqrt(1 + 4 * power) - 4 * power) - 0.05, 0, 1)
    assert 0 <= exact - found["value"] < 2e-6
