"""Two arms, empirical Bayes, and priors at the edge of what has moments, against closed forms and brute force."""

import brute_force
import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import stats

import borrowspec

TEN, DECADE = {"binomial": {"n": 10}}, {"poisson": {"exposure": 10}}
FLAT, JEFFREYS = {"beta": {"a": 1, "b": 1}}, {"beta": {"a": 0.5, "b": 0.5}}


def two_arms(contrast, likelihood, treatment, control, **more):
    arms = {"treatment": treatment, "control": control}
    arms = {name: {"likelihood": likelihood, "prior": prior} for name, prior in arms.items()}
    return spec_of(parameter={"contrast": contrast}, arms=arms, **more)


def events(treatment, control):
    return {"treatment": {"events": treatment}, "control": {"events": control}}


@pytest.mark.parametrize(
    ("contrast", "likelihood", "prior", "data", "mean"),
    [
        ("ratio", TEN, FLAT, events(4, 1), 5 / 12 * 11),
        ("ratio", TEN, FLAT, events(4, 0), None),
        ("ratio", DECADE, {"gamma": {"shape": 1, "rate": 1}}, events(4, 0), None),
        ("odds_ratio", TEN, JEFFREYS, events(9, 1), (9.5 / 0.5) ** 2),
    ],
)
def test_a_ratio_has_only_the_moments_that_its_denominator_allows(contrast, likelihood, prior, data, mean):
    output = borrowspec.load(two_arms(contrast, likelihood, prior, prior, scenarios={"only": data})).analyze()
    posterior = output["results"]["only"]["posterior"]
    assert (posterior["mean"], posterior["sd"]) == (approx(mean), None)
    assert (output["prior"]["mean"], output["prior"]["sd"]) == (None, None)


def test_the_scale_of_a_horseshoe_has_no_posterior_variance():
    spec = spec_of("""
        hyperparameters: {size: {half_cauchy: {scale: 1}}}
        likelihood: {normal: {se: 1}}
        prior: {normal: {mean: 0, sd: size}}
    """)
    assert result_of(spec, {"estimate": 2})["hyperparameters"]["size"]["sd"] is None


def test_one_study_leaves_a_half_cauchy_heterogeneity_its_tails():
    spec = spec_of("""
        likelihood: {normal: {se: 1}}
        prior:
          meta_analysis:
            studies: [{study: a, estimate: 1, se: 0.5}]
            mean: flat
            heterogeneity: {half_cauchy: {scale: 1}}
    """)
    assert np.isnan(borrowspec.load(spec).prior.var())


def test_atoms_in_both_arms_tie():
    treatment = {"components": {"sure": {"weight": 0.5, "point": 0.3}, "unsure": FLAT}}
    control = {"discrete": {"values": [0.1, 0.3], "weights": [0.5, 0.5]}}
    spec = two_arms(
        "difference", TEN, treatment, control, probabilities={"over": "theta > 0.2", "from": "theta >= 0.2"}
    )
    expected, found = brute_force.contrast(spec, events(4, 2), breaks=[0.3, 0.5]), result_of(spec, events(4, 2))
    assert found["probabilities"] == approx({"over": expected.above(0.2 + 1e-12), "from": expected.above(0.2 - 1e-12)})
    assert found["posterior"]["mean"] == approx(expected.mean)


@pytest.mark.parametrize(
    "spec",
    [
        two_arms(
            "ratio", DECADE, {"half_normal": {"scale": 2}}, {"gamma": {"shape": 3, "rate": 2}, "link": {"sd": 0.4}}
        ),
        two_arms(
            "ratio",
            DECADE,
            {"components": {"never": {"weight": 0.5, "point": 0}, "some": {"gamma": {"shape": 2, "rate": 1}}}},
            {"gamma": {"shape": 5, "rate": 1}},
        ),
        two_arms("odds_ratio", TEN, {"uniform": {"lower": 0.2, "upper": 0.7}}, FLAT | {"truncate": [0.2, 0.7]}),
    ],
)
def test_a_contrast_agrees_with_brute_force(spec):
    expected = brute_force.contrast(spec, events(0, 7), breaks=[0.2, 0.7])
    found = result_of(spec, events(0, 7))["posterior"]
    assert (found["mean"], found["sd"]) == approx((expected.mean, expected.sd), rel=1e-7)


def test_a_beta_with_tiny_shapes():
    tiny = {"beta": {"a": 0.001, "b": 0.001}}
    alone = result_of(spec_of(likelihood=TEN, prior=tiny, probabilities={"some": "theta > 0.01"}), {"events": 0})
    assert alone["probabilities"]["some"] == approx(stats.beta.sf(0.01, 0.001, 10.001))
    alike = two_arms("ratio", TEN, tiny, tiny, probabilities={"more": "theta > 1"})
    assert result_of(alike, events(0, 0))["probabilities"]["more"] == approx(0.5, abs=1e-8)


def test_a_vague_precision_on_the_logit_scale_leaves_half_the_mass_near_zero():
    spec = spec_of("""
        hyperparameters: {k: {gamma: {shape: 0.001, rate: 0.001}}}
        likelihood: {binomial: {n: 30}}
        prior: {logit_normal: {mean: -1, sd: 0.2}, link: {precision: k}}
    """)
    assert 0.45 < np.exp(result_of(spec, {"events": 0})["log_predictive"]) < 0.5


def test_empirical_bayes_matches_the_variance_to_the_estimate():
    spec = spec_of("""
        hyperparameters: {v: {maximize: {lower: 0.01, upper: 1000}}}
        likelihood: {normal: {se: 1}}
        prior: {normal: {mean: 0, variance: v}}
    """)
    found = result_of(spec, {"estimate": 3})
    assert (found["hyperparameters"]["v"]["mean"], found["posterior"]["mean"]) == approx((3**2 - 1, 3 * 8 / 9))


def test_studies_without_heterogeneity_pool_their_counts():
    studies = [{"study": "a", "events": 10, "exposure": 20}, {"study": "b", "events": 5, "exposure": 30}]
    prior = {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": {"point": 0}}}
    found, pooled = result_of(spec_of(likelihood=DECADE, prior=prior), {"events": 2}), stats.gamma(17, scale=1 / 60)
    assert (found["posterior"]["mean"], found["posterior"]["upper"]) == approx((pooled.mean(), pooled.ppf(0.975)))
