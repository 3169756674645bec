"""Whether a moment exists, and its value where the tails are heavy, against closed forms and one-dimensional sums."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import integrate, special, stats

import borrowspec

NORMAL, RATE = {"normal": {"sd": 4, "n": 16}}, {"poisson": {"exposure": 10}}
T5 = {"student_t": {"df": 5, "location": 0, "scale": 0.4}}
T5_VARIANCE = 0.16 * 5 / 3


def prior_of(likelihood, prior, **more):
    return borrowspec.load(spec_of(likelihood=likelihood, prior=prior, **more)).analyze()["prior"]


def gamma(shape, rate=1):
    return {"gamma": {"shape": shape, "rate": rate}}


DRIFTS = {
    "precision of shape 1": ("precision", gamma(1), None),
    "precision of shape 0.8": ("precision", gamma(0.8), None),
    "precision of shape 1.2": ("precision", gamma(1.2), 5),
    "precision of shape 3": ("precision", gamma(3), 0.5),
    "variance without a mean": ("variance", {"inverse_gamma": {"shape": 1, "scale": 0.1}}, None),
    "sd with 2 degrees of freedom": ("sd", {"half_t": {"df": 2, "scale": 0.5}}, None),
    "sd with 2.5 degrees of freedom": ("sd", {"half_t": {"df": 2.5, "scale": 0.5}}, 1.25),
    "precision that reaches 0": ("precision", {"uniform": {"lower": 0, "upper": 4}}, None),
}


@pytest.mark.parametrize(("spread", "hyperprior", "variance"), DRIFTS.values(), ids=DRIFTS)
def test_a_link_adds_the_mean_of_its_variance(spread, hyperprior, variance):
    """The derived quantity takes another route than the parameter: it is integrated, and not added up."""
    more = {"hyperparameters": {"h": hyperprior}, "derived": {"triple": "3 * theta + 1"}}
    prior = prior_of(NORMAL, T5 | {"link": {spread: "h"}}, **more)
    found = [prior["variance"], prior["derived"]["triple"]["variance"]]
    if variance is None:
        assert [*found, prior["ess"]["moment"]] == [None] * 3
    else:
        assert found == approx(np.array([1, 9]) * (T5_VARIANCE + variance), rel=1e-7)
    assert [prior["mean"], prior["derived"]["triple"]["mean"]] == approx([0, 1], abs=1e-7)


@pytest.mark.parametrize(("df", "finite"), [(2, False), (2.05, True), (2.5, True)])
def test_a_slowly_falling_tail_is_summed_to_its_end(df, finite):
    whole = {"student_t": {"df": df, "location": 0, "scale": 1}, "truncate": [0, "inf"]}
    prior = prior_of(NORMAL, whole)
    mean = 2 * np.sqrt(df / np.pi) * special.poch(df / 2, 0.5) / (df - 1)
    assert prior["mean"] == approx(mean, rel=1e-7)
    assert prior["variance"] == (approx(df / (df - 2) - mean**2, rel=1e-7) if finite else None)


@pytest.mark.parametrize(("shape", "variance"), [(1, None), (2, 0.08)])
def test_a_truncated_power_prior_has_a_variance_only_if_one_over_the_power_has_a_mean(shape, variance):
    whole = {"normal": {"mean": 0, "variance": "0.04 / a0"}, "truncate": [0, "inf"]}
    prior = prior_of(NORMAL, whole, hyperparameters={"a0": {"beta": {"a": shape, "b": 1}}})
    mean = 0.2 * np.sqrt(2 / np.pi) * shape / (shape - 0.5)
    assert prior["mean"] == approx(mean, rel=1e-7)
    assert prior["variance"] == (variance and approx(variance - mean**2, rel=1e-7))


@pytest.mark.parametrize("scale", [0.3, 0.5, 0.7, 0.99, 1, 1.5])
def test_a_rate_behind_a_half_normal_link(scale):
    """E exp(k^2 tau^2 / 2) is 1 / sqrt(1 - (k scale)^2), while that is real."""
    more = {"hyperparameters": {"tau": {"half_normal": {"scale": scale}}}}
    prior = prior_of(RATE, gamma(4, 2) | {"link": {"sd": "tau"}}, **more)
    mean = 2 / np.sqrt(1 - scale**2) if scale < 1 else None
    assert prior["mean"] == (mean and approx(mean, rel=1e-7))
    assert prior["variance"] == (approx(5 / np.sqrt(1 - 4 * scale**2) - mean**2, rel=1e-7) if scale < 0.5 else None)


def test_a_log_normal_sd_leaves_a_ratio_no_mean_however_narrow_it_is():
    more = {"hyperparameters": {"tau": {"log_normal": {"mean": -3, "sd": 0.001}}}, "derived": {"hr": "exp(theta)"}}
    assert prior_of(NORMAL, {"normal": {"mean": 0, "sd": "tau"}}, **more)["derived"]["hr"]["mean"] is None


def test_a_divergence_is_seen_where_two_hyperparameters_have_next_to_no_mass():
    hyperpriors = {"s": {"half_normal": {"scale": 0.05}}, "u": {"half_normal": {"scale": 0.05}}}
    more = {"hyperparameters": hyperpriors, "derived": {"hr": "exp(theta)", "efficacy": "100 * (1 - exp(theta))"}}
    derived = prior_of(NORMAL, {"normal": {"mean": 0, "sd": "s + u^2"}}, **more)["derived"]
    assert [derived["hr"]["mean"], derived["efficacy"]["mean"]] == [None, None]


@pytest.mark.parametrize(("shape", "finite"), [(0.9, False), (1, False), (1.5, True)])
def test_a_variance_diverges_however_small_the_term_that_makes_it(shape, finite):
    hyperpriors = {"k": gamma(shape), "s": {"uniform": {"lower": 1, "upper": 2}}}
    more = {"hyperparameters": hyperpriors, "derived": {"double": "2 * theta"}}
    derived = prior_of(NORMAL, {"normal": {"mean": 0, "variance": "s + 1e-25 / k"}}, **more)["derived"]
    assert derived["double"]["variance"] == (approx(6) if finite else None)


@pytest.mark.parametrize(("shape", "mean"), [(3, 1 + 32 / 15 + 1.5 / 15), (1, None)])
def test_a_power_prior_for_a_denominator(shape, mean):
    """Given the power a0, the mean of 1 / p is (1 + 47 a0) / (15 a0)."""
    inputs = {"power": {"beta": {"a": shape, "b": 1}}, "events": 15, "n": 47}
    prior = {"structure": {"use": "normalized_power_prior", "with": inputs}}
    found = prior_of({"binomial": {"n": 9}}, prior, derived={"inverse": "1 / theta"})["derived"]["inverse"]["mean"]
    assert found == (mean and approx(mean, rel=1e-7))


def test_a_posterior_diverges_at_powers_that_have_next_to_no_mass():
    """With no events, the mean of 1 / rate is infinite for every power below 1 / 200."""
    structure = {
        "use": "normalized_power_prior",
        "with": {"power": {"beta": {"a": 20, "b": 1}}, "events": 100, "exposure": 900},
    }
    spec = spec_of(likelihood=RATE, prior={"structure": structure}, derived={"wait": "1 / theta"})
    assert result_of(spec, {"events": 0})["derived"]["wait"]["mean"] is None
    assert result_of(spec, {"events": 2})["derived"]["wait"]["mean"] == approx(9.2, rel=0.05)


def test_the_odds_have_the_moments_of_a_beta_prime():
    prior = prior_of({"binomial": {"n": 9}}, {"beta": {"a": 3, "b": 2.1}}, derived={"odds": "theta / (1 - theta)"})
    odds = prior["derived"]["odds"]
    assert [odds["mean"], odds["variance"]] == approx(stats.betaprime(3, 2.1).stats(), rel=1e-7)


def test_a_function_that_outgrows_every_exponential():
    more = {"derived": {"grown": "exp(theta)"}}
    assert prior_of(RATE, gamma(3, 5), **more)["derived"]["grown"]["mean"] == approx((5 / 4) ** 3)
    assert prior_of(RATE, {"log_normal": {"mean": -2, "sd": 0.1}}, **more)["derived"]["grown"]["mean"] is None


def test_a_power_tail_loses_to_a_stretched_exponential():
    whole = {"student_t": {"df": 30, "location": 0, "scale": 0.1}, "truncate": [0, "inf"]}
    assert prior_of(NORMAL, whole, derived={"grown": "exp(sqrt(theta))"})["derived"]["grown"]["mean"] is None


def test_a_pole_at_a_bound_diverges_however_little_density_is_there():
    whole, more = {"normal": {"mean": 12, "sd": 1}, "truncate": [0, "inf"]}, {"derived": {"inverse": "1 / theta"}}
    assert prior_of(NORMAL, whole, **more)["derived"]["inverse"]["mean"] is None
    assert prior_of(NORMAL, gamma(3, 2), **more)["derived"]["inverse"]["mean"] == approx(1)
    whole = {"normal": {"mean": 0.7, "sd": 0.01}, "truncate": [0, 1]}
    assert prior_of({"binomial": {"n": 9}}, whole, **more)["derived"]["inverse"]["mean"] is None


def test_an_exponential_of_a_difference_of_rates():
    arm = {"likelihood": RATE, "prior": gamma(20, 20)}
    spec = spec_of(arms={"treatment": arm, "control": arm}, derived={"grown": "exp(-2 * theta)"})
    assert borrowspec.load(spec).analyze()["prior"]["derived"]["grown"]["mean"] == approx((400 / (22 * 18)) ** 20)


def test_a_derived_quantity_of_a_difference_with_a_bounded_arm():
    arms = {
        "treatment": {"likelihood": NORMAL, "prior": {"normal": {"mean": 1, "sd": 0.5}}},
        "control": {"likelihood": NORMAL, "prior": gamma(2, 4)},
    }
    derived = borrowspec.load(spec_of(arms=arms, derived={"loss": "-2 * theta"})).analyze()["prior"]["derived"]["loss"]
    assert [derived["mean"], derived["variance"]] == approx([-1, 4 * (0.25 + 2 / 16)], rel=1e-7)


def test_the_variance_of_a_location_that_the_data_hardly_bound():
    """Given the location, the estimate has a Voigt density."""
    prior = {"cauchy": {"location": "mu", "scale": 0.3}}
    spec = spec_of(likelihood=NORMAL, prior=prior, hyperparameters={"mu": {"cauchy": {"location": 0, "scale": 0.5}}})

    def moment(order):
        return integrate.quad(
            lambda angle: (0.5 * np.tan(angle)) ** order * special.voigt_profile(2 - 0.5 * np.tan(angle), 1, 0.3),
            *(-np.pi / 2, np.pi / 2),
            epsrel=1e-11,
        )[0]

    variance = moment(2) / moment(0) - (moment(1) / moment(0)) ** 2
    assert result_of(spec, {"estimate": 2})["hyperparameters"]["mu"]["variance"] == approx(variance, rel=1e-7)


def test_a_slowly_falling_heterogeneity_has_its_variance():
    """One study under a normal mean: the posterior of tau falls as its -3.5th power."""
    analysis = {
        "studies": [{"study": "A", "estimate": 0, "se": 1}],
        "mean": {"normal": {"mean": 0, "sd": 2}},
        "heterogeneity": {"inverse_gamma": {"shape": 1.5, "scale": 1}},
    }

    def moment(order):
        def integrand(log_tau):
            return np.exp((order - 1.5) * log_tau - np.exp(-log_tau)) / np.hypot(np.sqrt(5), np.exp(log_tau))

        return integrate.quad(integrand, -6, 70, epsrel=1e-11, limit=200)[0]

    found = prior_of(NORMAL, {"meta_analysis": analysis})["heterogeneity"]["variance"]
    assert found == approx(moment(2) / moment(0) - (moment(1) / moment(0)) ** 2, rel=1e-7)


def test_a_narrow_distribution_keeps_the_digits_of_its_variance():
    derived = prior_of(NORMAL, T5 | {"truncate": [0, 1e-4]}, derived={"hr": "exp(theta)"})["derived"]["hr"]
    assert derived["variance"] == approx(stats.loguniform(1, np.exp(1e-4)).var(), rel=1e-3)


ESTIMATES, ERRORS = np.array([0.4, 1.1, 0.2]), np.array([0.3, 0.4, 0.2])


def ratio_moment(order, scale, count):
    """E exp(order * effect) under a N(0, 1) mean, as a sum over tau of the normal formulas."""

    def at(tau, rate):
        precisions = 1 / (ERRORS[:count] ** 2 + tau**2)
        spread = 1 / (1 + precisions.sum())
        centre = spread * (precisions @ ESTIMATES[:count])
        fit = np.log(precisions).sum() + np.log(spread) - precisions @ ESTIMATES[:count] ** 2 + centre**2 / spread
        return np.exp(fit / 2 + rate * centre + rate**2 * spread / 2 + tau**2 * (rate**2 - scale**-2) / 2)

    above, below = (integrate.quad(at, 0, np.inf, args=(rate,), epsrel=1e-11)[0] for rate in (order, 0))
    return above / below


@pytest.mark.parametrize(
    ("scale", "count", "moments"), [(1, 3, 1), (1, 2, 1), (1, 1, 0), (0.5, 3, 2), (0.4, 1, 2), (1.001, 3, 0)]
)
def test_a_half_normal_heterogeneity_leaves_a_ratio_the_moments_that_the_studies_allow(scale, count, moments):
    rows = zip("ABC", ESTIMATES.tolist()[:count], ERRORS.tolist(), strict=False)
    analysis = {
        "studies": [{"study": name, "estimate": estimate, "se": se} for name, estimate, se in rows],
        "mean": {"normal": {"mean": 0, "sd": 1}},
        "heterogeneity": {"half_normal": {"scale": scale}},
    }
    ratio = prior_of(NORMAL, {"meta_analysis": analysis}, derived={"hr": "exp(theta)"})["derived"]["hr"]
    mean = ratio_moment(1, scale, count) if moments > 0 else None
    assert ratio["mean"] == (mean and approx(mean, rel=1e-7))
    assert ratio["variance"] == (approx(ratio_moment(2, scale, count) - mean**2, rel=1e-6) if moments > 1 else None)


def test_a_robust_prior_for_a_rate_is_centred_on_a_finite_mean():
    """The value is from a grid over the mean and the heterogeneity, with each study's integral taken apart."""
    counts = [(40, 100), (66, 120), (31, 90), (52, 110), (75, 150), (28, 80)]
    analysis = {
        "studies": [{"study": str(i), "events": y, "exposure": t} for i, (y, t) in enumerate(counts)],
        "mean": {"normal": {"mean": 0, "sd": 2}},
        "heterogeneity": {"half_normal": {"scale": 1}},
    }
    inputs = {"historical_weight": 0.8, "informative": {"meta_analysis": analysis}}
    spec = spec_of(likelihood=RATE, prior={"structure": {"use": "robust_mixture", "with": inputs}})
    output = borrowspec.load(spec).analyze()
    assert output["prior"]["components"]["protective"]["mean"] == approx(0.453671, abs=2e-5)
    assert output["prior"]["variance"] is None
    assert "mean_in_remote_tail" not in [note["code"] for note in output["diagnostics"]]
    # A vague mean lets the largest heterogeneities multiply the rate by exp(50).
    analysis["mean"] = {"normal": {"mean": 0, "sd": 10}}
    assert "mean_in_remote_tail" in [note["code"] for note in borrowspec.load(spec).analyze()["diagnostics"]]
