"""The fit of an elicited prior, against known members, mpmath and a dense grid."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from borrowspec.audit.direct.integration.refit import refit
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.least_squares import best_fit

FITS = pytest.mark.parametrize("fit", [best_fit, quiet(refit)], ids=["main", "audit"])
CDFS = {
    "normal": stats.norm.cdf,
    "log_normal": lambda x, mean, sd: stats.norm.cdf(np.log(x), mean, sd),
    "logit_normal": lambda x, mean, sd: stats.norm.cdf(special.logit(x), mean, sd),
    "beta": stats.beta.cdf,
    "gamma": lambda x, shape, rate: stats.gamma.cdf(x * rate, shape),
}
TWO_MODES = (0.1, 0.6, 0.62, 0.64, 0.66), (0.3, 0.35, 0.5, 0.7, 0.9)


@FITS
@pytest.mark.parametrize("probabilities", [(0.001, 0.9), (0.25, 0.4), (0.05, 0.5, 0.6, 0.99)])
def test_the_quantiles_of_a_member_give_that_member(fit, probabilities):
    rng = np.random.default_rng(5)
    for _ in range(6):
        a, b = np.exp(rng.uniform((-2.5, -0.5), 9))
        assert fit("beta", tuple(stats.beta.ppf(probabilities, a, b)), probabilities) == approx((a, b), rel=1e-7)
        assert fit("gamma", tuple(stats.gamma.ppf(probabilities, a) / b), probabilities) == approx((a, b), rel=1e-7)


@FITS
def test_the_minimum_has_the_digits_of_mpmath(fit):
    values, shares = (0.3, 0.35, 0.5), (0.25, 0.5, 0.75)

    def squares(a, b):
        return sum((mp.betainc(a, b, 0, x, regularized=True) - p) ** 2 for x, p in zip(values, shares, strict=True))

    with mp.workdps(30):
        exact = mp.findroot(lambda *at: [mp.diff(squares, at, order) for order in ((1, 0), (0, 1))], (3.8, 6))
    assert fit("beta", values, shares) == approx(list(map(float, exact)), rel=2e-8)


@FITS
@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e12, 1e200])
def test_the_unit_does_not_matter(fit, unit):
    values, shares = TWO_MODES
    scaled = tuple(unit * value for value in values)
    assert np.divide(fit("normal", scaled, shares), unit) == approx(fit("normal", values, shares), rel=1e-7)
    assert np.multiply(fit("gamma", scaled, shares), (1, unit)) == approx(fit("gamma", values, shares), rel=1e-6)


def dense_grid(family):
    """Members from nearly flat to far narrower than the gaps between the values below."""
    centre, width = np.meshgrid(np.linspace(0.02, 0.98, 130), np.geomspace(0.004, 4, 50))
    return {
        "normal": (centre, width),
        "log_normal": (np.log(centre), width),
        "logit_normal": (special.logit(centre), 3 * width),
        "beta": (centre / width**2, (1 - centre) / width**2),
        "gamma": (width**-2, width**-2 / centre),
    }[family]


@pytest.mark.parametrize("family", CDFS)
def test_no_member_of_a_dense_grid_fits_several_modes_better(family):
    rng = np.random.default_rng(11)
    cases = [TWO_MODES]
    for _ in range(8):
        chips = rng.exponential(1, 8) ** 3 + 0.01
        cases.append((tuple(np.sort(rng.uniform(0.03, 0.97, 7))), tuple(np.cumsum(chips)[:-1] / chips.sum())))
    for values, shares in cases:

        def squares(first, second, values=values, shares=shares):
            return sum((CDFS[family](x, first, second) - p) ** 2 for x, p in zip(values, shares, strict=True))

        found = best_fit(family, values, shares)
        assert squares(*found) <= squares(*dense_grid(family)).min()
        assert quiet(refit)(family, values, shares) == approx(found, rel=1e-6, abs=1e-7)


@FITS
def test_chips_leave_out_shares_of_0_and_1_and_count_equal_ones(fit):
    from_chips = fit("normal", (1, 2, 3, 4, 5, 6), (0, 1, 0, 2, 1, 0, 0))
    assert from_chips == approx(fit("normal", (2, 3, 4), (0.25, 0.25, 0.75)))
    assert from_chips != approx(fit("normal", (3, 4), (0.25, 0.75)), rel=0.01)


@pytest.mark.parametrize(
    ("values", "weights"),
    [((2, 1), (0.1, 0.9)), ((1, 2), (1, 0, 1)), ((1, 2, 3), (1, -1, 2, 2)), ((1, 2), (0, 0, 0)), ((1, 2), (0.5, 1.5))],
)
def test_judgements_that_allow_no_fit_have_none(values, weights):
    assert np.isnan(best_fit("normal", values, weights)).all()
