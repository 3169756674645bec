"""The fast paths over pairs of counts must give the verdicts of a posterior for each pair."""

import numpy as np
import pytest
from scipy import special, stats

import borrowspec


def successes(spec):
    """The boundary, as a set of (treatment count, control count)."""
    design = {"truth": {"control": 0.3, "theta": 0}, "metrics": ["success"]}
    pairs = set()
    for row in borrowspec.load({"borrowspec": 1, **spec, "design": design}).design()["boundary"]["by_control"]:
        for first, last in row["intervals"]:
            pairs.update((count, row["control"]) for count in range(first, last + 1))
    return pairs


def test_a_regression_under_empirical_bayes_is_not_bisected():
    """Counts that agree leave the prior narrow, which meets the rule. A few more events widen it, and many meet it."""
    groups = {"treatment": {"n": 12}, "control": {"n": 1}, "intercept": {"normal": {"mean": 0, "sd": 0.1}}}
    spec = {
        "likelihood": {"logistic": groups},
        "hyperparameters": {"spread": {"maximize": {"lower": 0.1, "upper": 2}}},
        "prior": {"normal": {"mean": 0, "sd": "spread"}},
        "success": ["P(theta > -0.3) > 0.99"],
    }
    intercepts = np.arange(-0.6, 0.6, 0.02)[:, None]
    effects = np.arange(-12, 12, 0.01) + 0.005
    priors = stats.norm.pdf(effects, 0, np.linspace(0.1, 2, 191)[:, None])
    expected = set()
    for treated, controls in np.ndindex(13, 2):
        weights = stats.norm.pdf(intercepts, 0, 0.1) * stats.binom.pmf(controls, 1, special.expit(intercepts))
        joints = priors * (weights * stats.binom.pmf(treated, 12, special.expit(intercepts + effects))).sum(0)
        likeliest = joints[joints.sum(1).argmax()]
        if likeliest[effects > -0.3].sum() > 0.99 * likeliest.sum():
            expected.add((treated, controls))
    assert ((6, 0) in expected, (8, 0) in expected, (12, 0) in expected) == (True, False, True)
    assert successes(spec) == expected


def test_bisection_against_a_control_that_is_known():
    arms = {
        "treatment": {"likelihood": {"binomial": {"n": 120}}, "prior": {"beta": {"a": 1, "b": 1}}},
        "control": {"likelihood": {"binomial": {"n": 20}}, "prior": {"point": 0.3}},
    }
    counts = np.arange(121)
    low_enough = counts[stats.beta.cdf(0.3, 1 + counts, 121 - counts) > 0.9].tolist()
    found = successes({"arms": arms, "success": ["P(theta < 0) > 0.9"]})
    assert found == {(treated, controls) for treated in low_enough for controls in range(21)}


@pytest.mark.parametrize(
    ("rule", "is_met"),
    [
        ("P(theta > -0.06) > 0.9", lambda above: above(-0.06) > 0.9),
        ("P(theta < 0.3) > 0.8", lambda above: 1 - above(0.3) > 0.8),
        ("P(theta > -0.4) < 0.2", lambda above: above(-0.4) < 0.2),
        ("P(-0.1 < theta < 0.15) > 0.9", lambda above: above(-0.1) - above(0.15) > 0.9),
    ],
)
def test_arms_of_several_blocks(rule, is_met):
    """A one-sided rule is tabulated only near its boundary, and the order gives the other verdicts."""
    arms = {
        "treatment": {"likelihood": {"binomial": {"n": 400}}, "prior": {"beta": {"a": 5, "b": 5}}},
        "control": {"likelihood": {"binomial": {"n": 280}}, "prior": {"beta": {"a": 6, "b": 8}}},
    }
    points, weights = special.roots_sh_legendre(600)
    treated, controls = np.arange(401)[:, None], np.arange(281)[:, None]
    masses = weights * stats.beta.pdf(points, 6 + controls, 288 - controls)
    met = is_met(lambda shift: stats.beta.sf(points + shift, 5 + treated, 405 - treated) @ masses.T)
    assert 0.1 < met.mean() < 0.9
    assert successes({"arms": arms, "success": [rule]}) == set(map(tuple, np.argwhere(met).tolist()))
