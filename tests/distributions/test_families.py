"""One contract for every family, whole and truncated, against scipy.stats and quadrature."""

import numpy as np
import pytest
from brute_force import LAWS
from numeric_specs import PRIORS, spec_of
from pytest import approx
from scipy.integrate import quad

import borrowspec
from borrowspec.distributions.families import FAMILIES

OTHER_FORMS = [
    ("beta", {"mean": 0.3, "n": 12}),
    ("beta", {"mean": 0.3, "sd": 0.1}),
    ("gamma", {"shape": 2.5, "scale": 0.2}),
]
CASES = [*((key, PRIORS[key]) for key in FAMILIES), *OTHER_FORMS]


def prior_of(prior):
    return borrowspec.load(spec_of(likelihood={"normal": {"se": 1}}, prior=prior)).prior


def moments(pdf, low, high):
    def expect(function):
        pieces = ((low, 0.3), (0.3, high))
        return sum(quad(lambda x: function(x) * pdf(x), *ends, epsabs=1e-12, epsrel=1e-11)[0] for ends in pieces)

    mean = expect(lambda x: x)
    return mean, expect(lambda x: (x - mean) ** 2)


@pytest.mark.parametrize(("key", "given"), CASES)
def test_a_family_is_the_one_that_scipy_knows(key, given):
    ours, theirs = prior_of({key: given}), LAWS[key](**given)
    q = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 1 - 1e-6])
    x = theirs.ppf(q)
    assert ours.pdf(x) == approx(theirs.pdf(x), rel=1e-8)
    assert ours.cdf(x) == approx(theirs.cdf(x), rel=1e-8)
    assert ours.sf(x) == approx(theirs.sf(x), rel=1e-8)
    assert ours.ppf(q) == approx(x, rel=1e-7)
    if "cauchy" in key:
        assert np.isnan([ours.mean(), ours.var()]).all()
    else:
        assert (ours.mean(), ours.var()) == approx(moments(theirs.pdf, *theirs.support()), rel=1e-7)


@pytest.mark.parametrize("key", FAMILIES)
def test_a_truncated_family_is_rescaled(key):
    low, high = 0.2, 0.7
    ours, whole = prior_of({key: PRIORS[key], "truncate": [low, high]}), LAWS[key](**PRIORS[key])
    kept, x = whole.cdf(high) - whole.cdf(low), np.array([0.21, 0.35, 0.69])
    assert ours.pdf(x) == approx(whole.pdf(x) / kept, rel=1e-8)
    assert ours.cdf(x) == approx((whole.cdf(x) - whole.cdf(low)) / kept, abs=1e-8)
    assert ours.sf(x) == approx((whole.sf(x) - whole.sf(high)) / kept, abs=1e-8)
    assert [*ours.pdf([0.1, 0.9]), *ours.cdf([0.1, 0.9])] == approx([0, 0, 0, 1], abs=1e-12)
    assert (ours.mean(), ours.var()) == approx(moments(lambda x: whole.pdf(x) / kept, low, high), rel=1e-7)


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        ({"student_t": {"df": 2, "location": 1, "scale": 1}}, 1),
        ({"student_t": {"df": 1, "location": 1, "scale": 1}}, np.nan),
        ({"inverse_gamma": {"shape": 1.5, "scale": 1}}, 2),
        ({"half_t": {"df": 2, "scale": 1}}, np.sqrt(2)),
        ({"cauchy": {"location": 0, "scale": 1}, "truncate": [0, "inf"]}, np.nan),
        ({"cauchy": {"location": 0, "scale": 1}, "link": {"sd": 1}}, np.nan),
        ({"density": {"variable": "x", "formula": "(2 + x^2)^(-3/2)", "lower": 0}}, np.sqrt(2)),
    ],
)
def test_a_moment_that_does_not_exist_is_not_given(prior, mean):
    ours = prior_of(prior)
    assert ours.mean() == approx(mean, nan_ok=True)
    assert np.isnan(ours.var())
