"""Priors at the edge of what the methods do, each against a calculation from its definition."""

import contextlib

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit

import borrowspec


def load(**spec):
    return borrowspec.load({"borrowspec": 1, **spec})


def result(data, **spec):
    return load(**spec, scenarios={"one": data}).analyze()["results"]["one"]


def test_a_truncation_to_the_whole_range_still_truncates():
    prior = load(
        likelihood={"binomial": {"n": 30}}, prior={"normal": {"mean": 0.3, "sd": 0.2}, "truncate": [0, 1]}
    ).prior
    exact = stats.truncnorm(-1.5, 3.5, 0.3, 0.2)
    assert [prior.mean(), *prior.ppf([0.025, 0.5])] == pytest.approx([exact.mean(), *exact.ppf([0.025, 0.5])], abs=1e-9)


def test_a_group_without_weight_keeps_its_inner_weights():
    inner = {"a": {"weight": 0.9, "normal": {"mean": 0, "sd": 1}}, "b": {"normal": {"mean": 3, "sd": 1}}}
    prior = {"components": {"group": {"weight": 0, "components": inner}, "rest": {"normal": {"mean": 0, "sd": 5}}}}
    group = result({"estimate": 1}, likelihood={"normal": {"se": 1}}, prior=prior)["components"]["group"]
    assert group["posterior_weight"] == 0
    assert group["predictive"] == pytest.approx(stats.norm.pdf(1, [0, 3], np.sqrt(2)) @ [0.9, 0.1])


def test_a_rest_that_is_rounding_alone_is_zero():
    parts = {name: {"weight": name, "beta": {"a": 2, "b": 3}} for name in "xy"} | {"z": {"beta": {"a": 1, "b": 1}}}
    found = result(
        {"events": 3}, constants={"x": 0.9, "y": 0.1}, likelihood={"binomial": {"n": 9}}, prior={"components": parts}
    )
    assert found["components"]["z"]["posterior_weight"] == 0


def test_empirical_bayes_finds_a_narrow_peak_beside_a_broad_one():
    parts = {
        "narrow": {"weight": 0.2, "normal": {"mean": "m", "sd": 0.1}},
        "broad": {"normal": {"mean": "m + 20", "sd": 3}},
    }
    hyper = {"m": {"maximize": {"lower": -100, "upper": 100}}}
    found = result(
        {"estimate": 7.123}, hyperparameters=hyper, likelihood={"normal": {"se": 0.1}}, prior={"components": parts}
    )
    assert found["hyperparameters"]["m"]["mean"] == pytest.approx(7.123, abs=1e-8)


def test_a_density_with_poles_at_its_bounds():
    density = {"variable": "x", "formula": "1 / sqrt((x - 2) * (3 - x))", "lower": 2, "upper": 3}
    prior = load(likelihood={"normal": {"se": 1}}, prior={"density": density}).prior
    assert prior.cdf([2.001, 2.7]) == pytest.approx(stats.arcsine.cdf([0.001, 0.7]), abs=1e-9)


def test_an_information_ratio_in_a_remote_tail_is_right_or_withheld():
    density = {"variable": "x", "formula": "(x * (1 - x))^(-0.99)"}
    size = result({"events": 0}, likelihood={"binomial": {"n": 10}}, prior={"density": density})["posterior"]["ess"][
        "elir"
    ]
    assert size is None or size == pytest.approx(10.02, rel=1e-4)


def test_far_quantiles_from_above():
    prior = load(likelihood={"normal": {"se": 1}}, prior={"student_t": {"df": 3, "location": 0, "scale": 1}}).prior
    assert prior.isf(1e-20) == pytest.approx(stats.t.isf(1e-20, 3), rel=1e-8)


def test_a_location_and_a_vanishing_scale_as_hyperparameters():
    hyper = {"m": {"uniform": {"lower": -2, "upper": 2}}, "t": {"half_normal": {"scale": 1}}}
    model = load(hyperparameters=hyper, likelihood={"normal": {"se": 1}}, prior={"normal": {"mean": "m", "sd": "t"}})

    def joint(x, t):
        between = stats.norm.cdf((x + 2) / t) - stats.norm.cdf((x - 2) / t)
        return stats.norm.pdf(t) * between * stats.norm.pdf(2.5 - x)

    def mass(low, high):
        x, w = np.polynomial.legendre.leggauss(200)
        u, v = (x + 1) / 2, w / 2
        # Nodes gather at both ends in x, and at 0 in t, where the prior's edge is sharp.
        points = low + (high - low) * np.sin(np.pi * u / 2) ** 2
        return (v * (high - low) * np.pi / 2 * np.sin(np.pi * u)) @ joint(points[:, None], 8 * u**3) @ (v * 24 * u**2)

    below, above = mass(-8, -2) + mass(-2, 2), mass(2, 11)
    assert model.posterior(estimate=2.5).cdf(2) == pytest.approx(below / (below + above), abs=1e-8)


def test_a_meta_analysis_of_sparse_rates_with_a_wide_heterogeneity():
    studies = [{"study": "a", "events": 0, "exposure": 20}, {"study": "b", "events": 3, "exposure": 20}]
    prior = {
        "studies": studies,
        "mean": {"normal": {"mean": 0, "sd": 10}},
        "heterogeneity": {"uniform": {"lower": 0, "upper": 5}},
    }
    found = result({"events": 0}, likelihood={"poisson": {"exposure": 10}}, prior={"meta_analysis": prior})
    x, w = np.polynomial.legendre.leggauss(24)
    mu, tau, z = np.arange(-70, 25, 0.25)[:, None, None], 2.5 * (x[:, None] + 1), np.arange(-8, 8, 0.05)
    rate = np.exp(mu + tau * z)

    def study(events, exposure):
        return stats.poisson.pmf(events, exposure * rate) @ stats.norm.pdf(z) * 0.05

    history = stats.norm.pdf(mu[..., 0], 0, 10) * w * study(0, 20) * study(3, 20)
    assert np.exp(found["log_predictive"]) == pytest.approx((history * study(0, 10)).sum() / history.sum(), abs=1e-7)


def test_each_studys_own_effect():
    y, se = np.array([1.0, 3.0, -0.5]), np.array([0.5, 1.0, 0.8])
    studies = [{"study": f"s{i}", "estimate": y[i], "se": se[i]} for i in range(3)]
    prior = {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": {"half_normal": {"scale": 1}}}}
    found = load(likelihood={"normal": {"se": 1}}, prior=prior).analyze()["prior"]["meta_analyses"][0]["studies"][1]

    def terms(tau):
        w = 1 / (se**2 + tau**2)
        mean = w @ y / w.sum()
        density = stats.norm.pdf(tau) * np.sqrt(w.prod() / w.sum()) * np.exp(-w @ (y - mean) ** 2 / 2)
        return density * np.array([1, mean + (y[1] - mean) * tau**2 * w[1]])

    total, first = integrate.quad_vec(terms, 0, 10)[0]
    assert found["shrunken"]["mean"] == pytest.approx(first / total, abs=1e-4)


def test_a_vague_precision_behind_a_beta_prior():
    hyper = {"k": {"gamma": {"shape": 0.001, "rate": 0.001}}}
    found = result(
        {"events": 0},
        hyperparameters=hyper,
        likelihood={"binomial": {"n": 30}},
        prior={"beta": {"a": 10, "b": 20}, "link": {"precision": "k"}},
    )
    # Given the historical logit, the current one is Student's t; no event means that it lies below a Beta(1, 30) logit.
    h, u = np.arange(-5, 3, 0.02)[:, None], np.arange(-40, 3, 0.004)
    weights = (
        stats.beta.pdf(expit(h), 10, 20) * expit(h) * expit(-h) * stats.beta.pdf(expit(u), 1, 30) * expit(u) * expit(-u)
    )
    gaps = np.arange(-43, 8, 0.004)
    tails = np.interp(u - h, gaps, stats.t.cdf(gaps, 0.002))
    assert np.exp(found["log_predictive"]) == pytest.approx((weights * tails).sum() / weights.sum(), abs=1e-7)


def test_tipping_points_in_a_narrow_window():
    parts = {"near": {"weight": 0.9, "normal": {"mean": "m", "sd": 0.2}}, "wide": {"normal": {"mean": 0, "sd": 10}}}
    spec = {"constants": {"m": 1}, "likelihood": {"normal": {"se": 1}}, "prior": {"components": parts}}
    found = result({"estimate": 1.5}, **spec, success=["P(theta > 0) > 0.975"], sensitivity={"m": [-100, 100]})

    def excess(m):
        variances = np.array([0.04, 100])
        weights = [0.9, 0.1] * stats.norm.pdf(1.5, [m, 0], np.sqrt(variances + 1))
        return weights @ stats.norm.cdf(([m, 0] / variances + 1.5) / np.sqrt(1 / variances + 1)) / weights.sum() - 0.975

    assert found["tipping"]["m"] == pytest.approx(
        [optimize.brentq(excess, -1, 1), optimize.brentq(excess, 2, 9)], abs=1e-7
    )


def test_a_poisson_boundary_beyond_the_truths_and_a_long_tailed_design_prior():
    design = {"truth": {"theta": [0.1]}, "priors": {"wide": {"theta": {"log_normal": {"mean": -1, "sd": 1.5}}}}}
    spec = {
        "likelihood": {"poisson": {"exposure": 100}},
        "prior": {"gamma": {"shape": 1, "rate": 1}},
        "success": ["P(theta < 1) > 0.9"],
    }
    last = np.flatnonzero(stats.gamma.cdf(1, 1 + np.arange(200), scale=1 / 101) > 0.9)[-1]
    assert load(**spec, design={"truth": design["truth"]}).design()["boundary"]["intervals"] == [[0, last]]
    assurance = integrate.quad(
        lambda z: stats.norm.pdf(z, -1, 1.5) * stats.poisson.cdf(last, 100 * np.exp(z)), -14, 2, points=[0]
    )
    assert load(**spec, design=design).design()["assurance"]["wide"] == pytest.approx(assurance[0], abs=1e-8)


def test_an_event_that_excludes_an_atom_at_the_end_of_the_range():
    prior = {"components": {"never": {"weight": 0.5, "point": 0}, "some": {"beta": {"a": 1, "b": 1}}}}
    events = {"some": "theta > 0", "none": "theta <= 0"}
    found = result({"events": 0}, likelihood={"binomial": {"n": 9}}, prior=prior, probabilities=events)
    assert found["probabilities"] == pytest.approx({"some": 1 / 11, "none": 10 / 11})


def test_a_narrow_prior_far_from_zero_is_right_or_refused():
    def above(origin):
        prior = {"laplace": {"location": origin, "scale": 0.001}}
        return result({"estimate": origin + 0.002}, likelihood={"normal": {"se": 0.001}}, prior=prior)["conflict"][
            "above"
        ]

    exact = integrate.quad(lambda x: stats.laplace.pdf(x) * stats.norm.sf(2 - x), -40, 40, points=[0])[0]
    assert above(1000) == pytest.approx(exact, abs=1e-8)
    with contextlib.suppress(borrowspec.AccuracyError):
        assert above(100_000) == pytest.approx(exact, abs=1e-7)


def test_a_heterogeneity_that_is_zero_or_continuous_keeps_both_parts():
    def pooled(heterogeneity):
        studies = [{"study": "a", "events": 4, "n": 15}, {"study": "b", "events": 15, "n": 50}]
        prior = {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": heterogeneity}}
        return load(likelihood={"binomial": {"n": 10}}, prior=prior).prior

    parts = {"none": {"weight": 0.5, "point": 0}, "some": {"half_normal": {"scale": 1}}}
    x, w = np.polynomial.legendre.leggauss(40)
    tau, masses = np.append(4 * (x + 1), 0)[:, None], np.append(8 * w * stats.norm.pdf(4 * (x + 1)), 1)
    z = np.arange(-8, 8, 0.02)
    p = expit(np.arange(-25, 25, 0.1)[:, None, None] + tau * z)
    normal = stats.norm.pdf(z) * 0.02
    joint = masses * ((p**4 * (1 - p) ** 11) @ normal) * ((p**15 * (1 - p) ** 35) @ normal)
    assert pooled({"components": parts}).mean() == pytest.approx((joint * (p @ normal)).sum() / joint.sum(), abs=1e-7)


def test_a_truncated_normal_with_an_uncertain_mean():
    prior = {"normal": {"mean": "m", "sd": 1}, "truncate": [0, "inf"]}
    model = load(
        hyperparameters={"m": {"normal": {"mean": 0, "sd": 1}}}, likelihood={"normal": {"se": 0.5}}, prior=prior
    )
    exact = integrate.quad(lambda m: stats.norm.pdf(m) * stats.truncnorm.mean(-m, np.inf, m), -9, 9)[0]
    assert model.analyze()["prior"]["mean"] == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize(
    ("spread", "law"), [("sd", {"exponential": {"rate": 10}}), ("precision", {"gamma": {"shape": 50, "rate": 1}})]
)
def test_a_mean_that_diverges_only_beyond_a_float_is_not_given(spread, law):
    prior = {"gamma": {"shape": 2, "rate": 2}, "link": {spread: "s"}}
    assert np.isnan(load(hyperparameters={"s": law}, likelihood={"poisson": {"exposure": 5}}, prior=prior).prior.mean())


def test_data_that_the_prior_rules_out_are_bad_input():
    with pytest.raises(borrowspec.SpecError, match="impossible"):
        result({"events": 1}, likelihood={"binomial": {"n": 5}}, prior={"point": 0})


def two_arms(first, second, n, contrast="difference", **more):
    arms = {
        name: {"likelihood": {"binomial": {"n": n}}, "prior": prior}
        for name, prior in (("treatment", first), ("control", second))
    }
    return load(parameter={"contrast": contrast}, arms=arms, **more)


def half_at(value):
    return {"components": {"atom": {"weight": 0.5, "point": value}, "rest": {"beta": {"a": 1, "b": 1}}}}


@pytest.mark.parametrize(
    ("first", "second", "contrast", "value", "above", "tie"),
    [
        (0, 0, "difference", 0, 1.5 / 4, 0.25),
        (0, 0.3, "difference", -0.3, (0.3 + 1 + 1 - 0.7**2 / 2) / 4, 0.25),
        (1, 0, "odds_ratio", 1, 3.5 / 4, 0),
        (0, 0.3, "ratio", 1, (0.7 + 0.5) / 4, 0),
    ],
)
def test_atoms_at_the_ends_of_the_range_in_two_arms(first, second, contrast, value, above, tie):
    prior = two_arms(half_at(first), half_at(second), 5, contrast).prior
    assert [prior.sf(value), prior.cdf(value), prior.pmf(value)] == pytest.approx([above, 1 - above, tie], abs=1e-9)


@pytest.mark.parametrize(("contrast", "none"), [("difference", 0), ("ratio", 1)])
def test_two_nearly_improper_arms_with_every_patient_responding(contrast, none):
    vague, data = {"beta": {"a": 0.001, "b": 0.001}}, {"treatment": {"events": 10}, "control": {"events": 10}}
    model = two_arms(vague, vague, 10, contrast, scenarios={"all": data}, probabilities={"better": f"theta > {none}"})
    found = model.analyze()["results"]["all"]
    assert [found["probabilities"]["better"], found["posterior"]["median"]] == pytest.approx([0.5, none], abs=1e-8)


def test_a_null_value_outside_the_range_is_refused():
    with pytest.raises(borrowspec.SpecError, match=r"null_value: 3.*between 0 and 1"):
        load(parameter={"null_value": 3}, likelihood={"binomial": {"n": 5}}, prior={"beta": {"a": 1, "b": 1}})


def test_a_derived_quantity_with_a_flat_stretch_is_refused():
    with pytest.raises(borrowspec.SpecError, match="strictly monotone"):
        load(likelihood={"normal": {"se": 1}}, prior={"normal": {"mean": 0, "sd": 1}}, derived={"d": "max(theta, 0)"})


def test_the_mean_of_an_empirical_bayes_input_is_asked_for():
    fitted = {"structure": {"use": "empirical_bayes_power_prior", "with": {"events": 20, "exposure": 50}}}
    prior = {"structure": {"use": "robust_mixture", "with": {"historical_weight": 0.5, "informative": fitted}}}
    with pytest.raises(borrowspec.SpecError, match="set by empirical Bayes"):
        load(likelihood={"poisson": {"exposure": 10}}, prior=prior)


def test_sizes_with_a_far_narrow_bump_are_right_or_withheld():
    prior = {"density": {"variable": "x", "formula": "exp(-x^2 / 2) + 20 * exp(-(x - 300)^2 * 800)"}}
    sizes = load(likelihood={"normal": {"sd": 3, "n": 9}}, prior=prior).analyze()["prior"]["ess"]
    assert sizes["elir"] in (None, pytest.approx(9 * (2 + 1600) / 3, rel=1e-4))
    assert sizes["morita"] == pytest.approx(9 * 1600, rel=1e-4)


def test_the_mean_of_a_hyperparameter_far_from_its_prior():
    spec = {"likelihood": {"normal": {"se": 1}}, "prior": {"normal": {"mean": 0, "variance": "1 / a"}}}
    found = result({"estimate": 5e5}, hyperparameters={"a": {"beta": {"a": 1, "b": 1}}}, **spec)
    # So near 0, its posterior is Gamma(3/2, y^2 / 2).
    assert found["hyperparameters"]["a"]["mean"] == pytest.approx(3 / 25e10, rel=1e-7, abs=0)
