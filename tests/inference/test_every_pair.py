"""Every kind of prior with every likelihood, with and without a link: a right result, or a plain refusal."""

import brute_force
import pytest
from numeric_specs import PRIORS, spec_of
from pytest import approx

import borrowspec
from borrowspec.distributions.families import FAMILIES

LOGISTIC = {"treatment": {"n": 20}, "control": {"n": 15}, "intercept": {"normal": {"mean": -0.5, "sd": 1.5}}}
LIKELIHOODS = {
    "normal": ({"se": 0.3}, {"estimate": 0.6}),
    "binomial": ({"n": 12}, {"events": 7}),
    "poisson": ({"exposure": 9}, {"events": 5}),
    "logistic": (LOGISTIC, {"treatment": {"events": 11}, "control": {"events": 5}}),
}
SIGNED = {"normal", "student_t", "cauchy", "laplace"}
POSITIVE = {"log_normal", "gamma", "inverse_gamma", "exponential", "half_normal", "half_t", "half_cauchy"}
TOO_WIDE = {"binomial": SIGNED | POSITIVE, "poisson": SIGNED}


@pytest.mark.parametrize("link", [{}, {"link": {"sd": 0.5}}], ids=["plain", "linked"])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("family", [*FAMILIES, "point", "discrete", "density"])
def test_a_pair_agrees_with_brute_force_or_is_refused(family, likelihood, link):
    planned, data = LIKELIHOODS[likelihood]
    spec = spec_of(likelihood={likelihood: planned}, prior={family: PRIORS[family], **link})
    if family in TOO_WIDE.get(likelihood, ()):
        with pytest.raises(borrowspec.SpecError, match="truncate"):
            borrowspec.load(spec)
        return
    ours = borrowspec.load(spec).posterior(**data)
    expected = brute_force.posterior(spec, data, breaks=[0, 0.1, 0.3, 0.45, 0.8, 1], panels=50)
    assert ours.sf(0.45) == approx(expected.above(0.45), abs=1e-8)
    assert (ours.mean(), ours.std()) == approx((expected.mean, expected.sd), abs=1e-7 * expected.sd + 1e-14)
