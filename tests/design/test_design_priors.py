"""Design priors of every kind and under every key, against sums over the outcomes' predictive distribution."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import borrowspec

N = 10
COUNTS = np.arange(N + 1)
BINOMIAL = {"binomial": {"n": N}}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(60)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2


def beta(a, b, **more):
    return {"beta": {"a": a, "b": b}, **more}


def normal(mean, sd, **more):
    return {"normal": {"mean": mean, "sd": sd}, **more}


def design(spec, **priors):
    return borrowspec.load({"borrowspec": 1, **spec, "design": {"priors": priors}}).design()


def under(spec, **by_key):
    return design(spec, belief=by_key)["design_priors"]["belief"]


def two_arms(contrast="difference", prior=None, **more):
    arm = {"likelihood": BINOMIAL, "prior": prior or beta(1, 1)}
    null = 0 if contrast == "difference" else 1
    parameter = {"name": "delta", "contrast": contrast}
    arms = {"treatment": arm, "control": arm}
    return {"parameter": parameter, "arms": arms, "success": [f"P(delta > {null}) > 0.9"], **more}


def higher(a, b, c, d):
    """P(X > Y) for X ~ Beta(a, b) and Y ~ Beta(c, d) with whole shapes, whose integrand is a polynomial."""
    return (
        stats.beta.pdf(NODES, a[..., None], b[..., None]) * stats.beta.cdf(NODES, c[..., None], d[..., None])
    ) @ WEIGHTS


TREATED, CONTROLS = np.meshgrid(COUNTS, COUNTS, indexing="ij")
SUCCEEDS = higher(1 + TREATED, 1 + N - TREATED, 1 + CONTROLS, 1 + N - CONTROLS) > 0.9
"""Of `two_arms` with uniform priors."""


def success_at(treatment, control):
    return stats.binom.pmf(COUNTS, N, treatment) @ SUCCEEDS @ stats.binom.pmf(COUNTS, N, control)


@pytest.mark.parametrize("contrast", ["difference", "ratio", "odds_ratio"])
def test_independent_arms(contrast):
    found = under(two_arms(contrast), treatment=beta(6, 4), control=beta(3, 7))
    predictive = np.outer(stats.betabinom.pmf(COUNTS, N, 6, 4), stats.betabinom.pmf(COUNTS, N, 3, 7))
    benefit = higher(6 + TREATED, 4 + N - TREATED, 3 + CONTROLS, 7 + N - CONTROLS)
    assert found["assurance"] == approx(predictive[SUCCEEDS].sum(), abs=1e-8)
    assert found["null_probability"] == approx((predictive * (1 - benefit)).sum(), abs=1e-8)
    assert found["false_positive"] == approx((predictive * (1 - benefit))[SUCCEEDS].sum(), abs=1e-8)
    assert found["correct_decision"] == approx((predictive * np.where(SUCCEEDS, benefit, 1 - benefit)).sum(), abs=1e-8)
    assert found["cut_mass"] == 0


def test_arms_with_much_mass_that_rounds_to_the_ends():
    found = under(two_arms("odds_ratio"), treatment=beta(0.2, 0.2), control=beta(0.2, 0.2))
    predictive = stats.betabinom.pmf(COUNTS, N, 0.2, 0.2)
    assert found["assurance"] == approx(predictive @ SUCCEEDS @ predictive, abs=1e-7)
    assert (found["null_probability"], found["cut_mass"]) == (approx(0.5, abs=1e-7), 0)


def test_atoms_at_a_margin_are_null_whatever_the_rounding():
    spec = two_arms()
    spec["parameter"] |= {"null_value": -0.1, "benefit": "higher"}
    atoms = {"discrete": {"values": [0, 0.3, 0.7], "weights": [0.2, 0.3, 0.5]}}
    found = under(spec, treatment=atoms, control={"discrete": {"values": [0.05, 0.4], "weights": [0.5, 0.5]}})
    assert found["null_probability"] == approx(0.25, abs=1e-12)
    assert found["false_positive"] == approx(0.1 * success_at(0, 0.4) + 0.15 * success_at(0.3, 0.4), abs=1e-10)


def test_null_truths_that_lie_between_two_distant_arms():
    found = under(two_arms(), treatment=beta(45, 5), control=beta(5, 45))
    predictive = np.outer(stats.betabinom.pmf(COUNTS, N, 45, 5), stats.betabinom.pmf(COUNTS, N, 5, 45))
    null = predictive * higher(5 + CONTROLS, 45 + N - CONTROLS, 45 + TREATED, 5 + N - TREATED)
    assert found["average_type_1_error"] == approx(null[SUCCEEDS].sum() / null.sum(), abs=1e-7)


def test_a_decreasing_derived_quantity_of_two_arms():
    spec = two_arms(derived={"loss": "-100 * delta"})
    found = under(spec, loss={"uniform": {"lower": -80, "upper": 20}}, control={"point": 0.4})
    null, benefit = (integrate.quad(success_at, *ends, args=(0.4,))[0] for ends in ((0.2, 0.4), (0.4, 1)))
    assert found["cut_mass"] == approx(0.2, abs=1e-9)
    assert found["assurance"] == approx((null + benefit) / 0.8, abs=1e-8)
    assert found["average_type_1_error"] == approx(null / 0.2, abs=1e-8)


ESTIMATE = {"likelihood": {"normal": {"se": 0.5}}, "prior": {"flat": True}, "success": ["P(theta > 0) > 0.975"]}
FLAT_ARM = {"likelihood": {"normal": {"se": "sqrt(1/8)"}}, "prior": {"flat": True}}
FLAT_ARMS = {"arms": {"treatment": FLAT_ARM, "control": FLAT_ARM}}
"""Their difference is estimated as the parameter of `ESTIMATE` is."""
CRITICAL = 0.5 * stats.norm.isf(0.025)
"""The estimate above which `ESTIMATE` succeeds."""


def assurance_under_normal(mean, variance):
    return stats.norm.sf(CRITICAL, mean, np.sqrt(0.25 + variance))


def test_values_that_a_derived_quantity_never_takes_are_cut_off():
    found = under(ESTIMATE | {"derived": {"ratio": "exp(theta)"}}, ratio=normal(2, 1))
    kept = stats.norm.sf(0, 2, 1)
    total = integrate.quad(lambda ratio: stats.norm.pdf(ratio, 2, 1) * assurance_under_normal(np.log(ratio), 0), 0, 12)
    assert (found["cut_mass"], found["assurance"]) == approx((1 - kept, total[0] / kept), abs=1e-8)


@pytest.mark.parametrize("scale", [0.05, 0.001])
def test_a_null_side_that_lies_far_out_in_a_heavy_tail(scale):
    found = under(ESTIMATE, theta={"student_t": {"df": 3, "location": 1, "scale": scale}})
    belief = stats.t(3, 1, scale)
    errors = integrate.quad(lambda x: belief.pdf(x) / belief.cdf(0) * assurance_under_normal(x, 0), -5, 0)[0]
    assert (found["cut_mass"], found["null_probability"]) == (0, approx(belief.cdf(0), rel=1e-7))
    assert found["average_type_1_error"] == approx(errors, abs=1e-7)


def test_null_truths_that_need_a_control_far_out_in_its_tail():
    control = {"student_t": {"df": 3, "location": 0.2, "scale": 0.01}, "truncate": [0, 1]}
    belief = stats.t(3, 0.2, 0.01)
    found = under(two_arms(), treatment={"point": 0.9}, control=control)
    expected = (belief.cdf(1) - belief.cdf(0.9)) / (belief.cdf(1) - belief.cdf(0))
    assert (found["cut_mass"], found["null_probability"]) == (0, approx(expected, rel=1e-7))


def test_a_link_a_hyperparameter_and_a_meta_analysis():
    studies = [{"study": "A", "estimate": 1, "se": 0.3}, {"study": "B", "estimate": 0.6, "se": 0.3}]
    found = design(
        ESTIMATE | {"hyperparameters": {"centre": normal(0.7, 0.4)}},
        linked={"theta": normal(1, 0.3, link={"sd": 0.4})},
        uncertain={"theta": normal("centre", 0.2)},
        pooled={"theta": {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": {"point": 0.4}}}},
    )["assurance"]
    assert found["linked"] == approx(assurance_under_normal(1, 0.25), abs=1e-8)
    assert found["uncertain"] == approx(assurance_under_normal(0.7, 0.2), abs=1e-8)
    assert found["pooled"] == approx(assurance_under_normal(0.8, 0.25 / 2 + 0.16), abs=1e-8)


def test_a_meta_analysis_of_the_difference_between_two_arms():
    spec = FLAT_ARMS | {"success": ESTIMATE["success"]}
    pooled = {"studies": [{"study": "A", "estimate": 1, "se": 0.3}], "mean": "flat", "heterogeneity": {"point": 0.4}}
    found = under(spec, theta={"meta_analysis": pooled}, control={"point": 3})
    assert found["assurance"] == approx(assurance_under_normal(1, 0.09 + 2 * 0.16), abs=1e-7)


def assurance_of_one_arm(spec, word, masses):
    """The assurance that is found, and the one from each count's predictive probability."""
    found = design({"likelihood": BINOMIAL, "success": ["P(theta > 0.3) > 0.8"], **spec}, belief={"theta": word})
    ((least, most),) = found["boundary"]["intervals"]
    return found["assurance"]["belief"], approx(masses[least : most + 1].sum(), abs=1e-8)


def averaged(density, low=0, high=1):
    """Each count's probability under a density that need not be normalised."""
    masses = integrate.quad_vec(lambda p: density(p) * stats.binom.pmf(COUNTS, N, p), low, high, epsabs=1e-12)[0]
    return masses / masses.sum()


NESTED = {"components": {"old": {"weight": 0.6, "components": {"a": beta(4, 6, weight=0.25), "b": beta(8, 4)}}}}
NESTED["components"]["vague"] = beta(1, 1)
SPIKED = {"logit_normal": {"mean": 0, "sd": 0.3}, "link": {"sd": 0.4, "spike": 0.5}}


def logit_normal(sd):
    return lambda p: stats.norm.pdf(special.logit(p), 0, sd) / (p * (1 - p))


@pytest.mark.parametrize(
    ("prior", "word", "density", "ends"),
    [
        (NESTED, "prior/old/b", stats.beta(8, 4).pdf, (0, 1)),
        (NESTED, "prior/old", lambda p: stats.beta.pdf(p, 4, 6) + 3 * stats.beta.pdf(p, 8, 4), (0, 1)),
        (NESTED | {"truncate": [0.2, 0.7]}, "prior/old/a", stats.beta(4, 6).pdf, (0.2, 0.7)),
        ({"components": {"a": beta(4, 6, weight=0), "b": beta(1, 1)}}, "prior/a", stats.beta(4, 6).pdf, (0, 1)),
        (SPIKED, "prior/spike", logit_normal(0.3), (0, 1)),
        (SPIKED, "prior/slab", logit_normal(0.5), (0, 1)),
    ],
)
def test_a_component_of_the_analysis_prior(prior, word, density, ends):
    found, expected = assurance_of_one_arm({"prior": prior}, word, averaged(density, *ends))
    assert found == expected


def test_a_component_is_evidence_about_the_hyperparameter_in_its_weight():
    spec = {
        "hyperparameters": {"h": {"discrete": {"values": [0.2, 0.8], "weights": [0.5, 0.5]}}},
        "prior": {"components": {"a": beta("10 * h", 5, weight="h"), "b": beta(1, 1)}},
    }
    masses = 0.2 * stats.betabinom.pmf(COUNTS, N, 2, 5) + 0.8 * stats.betabinom.pmf(COUNTS, N, 8, 5)
    found, expected = assurance_of_one_arm(spec, "prior/a", masses)
    assert found == expected


def test_a_fixed_component_of_a_prior_whose_weights_depend_on_the_data():
    prior = {"components": {"a": beta(4, 6, weight="1 / (2 + data.events)"), "b": beta(1, 1)}}
    found, expected = assurance_of_one_arm({"prior": prior}, "prior/a", stats.betabinom.pmf(COUNTS, N, 4, 6))
    assert found == expected


def test_a_structure_takes_the_form_of_its_arm():
    power = {"structure": {"use": "power_prior", "with": {"power": 0.5, "events": 4, "n": 16}}}
    found = under(two_arms(), delta={"point": 0}, control=power)
    expected = integrate.quad(lambda p: stats.beta.pdf(p, 3, 7) * success_at(p, p), 0, 1)[0]
    assert found["average_type_1_error"] == approx(expected, abs=1e-8)


def test_every_analysis_faces_the_prior_of_the_main_model():
    mixture = {"components": {"old": beta(4, 6, weight="w"), "vague": beta(1, 1)}}
    alternatives = {"no_borrowing": {"constants": {"w": 0}}, "plain": {"prior": beta(1, 1)}}
    spec = {"likelihood": BINOMIAL, "prior": mixture, "constants": {"w": 0.7}, "alternatives": alternatives}
    found = design(spec | {"success": ["P(theta > 0.3) > 0.8"]}, whole={"theta": "prior"}, part={"theta": "prior/old"})
    succeeds = stats.beta.sf(0.3, 1 + COUNTS, 1 + N - COUNTS) > 0.8
    part = stats.betabinom.pmf(COUNTS, N, 4, 6) @ succeeds
    for other in (found["comparator"], *found["alternatives"].values()):
        assert other["assurance"] == approx({"whole": 0.7 * part + 0.3 * succeeds.mean(), "part": part}, abs=1e-8)


def test_the_arms_and_the_prior_of_a_logistic_regression():
    sizes = {"treatment": {"n": N}, "control": {"n": N}, "approximation": "normal"}
    spec = {"likelihood": {"logistic": sizes}, "prior": normal(0.5, 1), "success": ["P(theta > 0) > 0.9"]}
    found = design(
        spec, arms={"treatment": beta(6, 4), "control": beta(3, 7)}, mine={"theta": "prior", "control": {"point": 0.5}}
    )["assurance"]
    inner = COUNTS[1:-1]
    log_odds, variances = np.log(inner / (N - inner)), 1 / inner + 1 / (N - inner)
    precision = 1 / np.add.outer(variances, variances)
    succeeds = stats.norm.cdf((0.5 + np.subtract.outer(log_odds, log_odds) * precision) / np.sqrt(1 + precision)) > 0.9
    by_arms = stats.betabinom.pmf(inner, N, 6, 4) @ succeeds @ stats.betabinom.pmf(inner, N, 3, 7)
    treated = averaged(lambda p: stats.norm.pdf(special.logit(p), 0.5) / (p * (1 - p)))[1:-1]
    assert found == approx({"arms": by_arms, "mine": treated @ succeeds @ stats.binom.pmf(inner, N, 0.5)}, abs=1e-8)


def test_structures_that_need_a_moment_or_a_hyperparameter():
    robust = {"use": "robust_mixture", "with": {"informative": normal(1, 0.3), "historical_weight": 0.6, "unit_sd": 2}}
    learned = {"use": "normalized_power_prior", "with": {"estimate": 1, "se": 0.3, "power": beta(3, 1)}}
    found = design(ESTIMATE, robust={"theta": {"structure": robust}}, learned={"theta": {"structure": learned}})
    by_power = integrate.quad(lambda power: 3 * power**2 * assurance_under_normal(1, 0.09 / power), 0, 1)[0]
    by_weight = 0.6 * assurance_under_normal(1, 0.09) + 0.4 * assurance_under_normal(1, 4)
    assert found["assurance"] == approx({"robust": by_weight, "learned": by_power}, abs=1e-8)


def stopping_early(binding):
    """With a look after half of the patients, at which too few events stop the trial."""
    look = {"size": 5, "futility": ["P(theta > 0.3) < 0.5"], "success": ["P(theta > 0.3) > 0.99"]}
    spec = {"parameter": {"null_value": 0.3}, "likelihood": BINOMIAL, "prior": beta(1, 1), "looks": [look]}
    request = {"priors": {"belief": {"theta": beta(3, 4)}}, "binding_futility": binding}
    return borrowspec.load({"borrowspec": 1, **spec, "success": ["P(theta > 0.3) > 0.8"], "design": request}).design()


@pytest.mark.parametrize("binding", [False, True])
def test_only_type_1_errors_ignore_a_futility_that_does_not_bind(binding):
    first, second = np.meshgrid(np.arange(6), np.arange(6), indexing="ij")
    total = first + second
    paths = special.comb(5, first) * special.comb(5, second) * special.beta(3 + total, 14 - total) / special.beta(3, 4)
    null = paths * stats.beta.cdf(0.3, 3 + total, 14 - total)
    at_look, at_end = stats.beta.sf(0.3, 1 + first, 6 - first), stats.beta.sf(0.3, 1 + total, 11 - total)
    ignoring = (at_look > 0.99) | (at_end > 0.8)
    obeying = ignoring & (at_look >= 0.5)
    errors = null[obeying if binding else ignoring].sum()
    expected = {
        "assurance": paths[obeying].sum(),
        "cut_mass": 0,
        "null_probability": null.sum(),
        "average_type_1_error": errors / null.sum(),
        "false_positive": errors,
        "correct_decision": np.where(obeying, paths - null, null).sum(),
    }
    assert stopping_early(binding)["design_priors"]["belief"] == approx(expected, abs=1e-8)


def test_a_vague_prior_of_an_estimate_with_a_look():
    """Beside a design prior this wide, the two boundaries and the null value lie at next to the same place."""
    looks = [{"fraction": 0.5, "success": ["P(theta > 0) > 0.995"]}]
    spec = FLAT_ARMS | {"success": ESTIMATE["success"], "looks": looks}
    found = under(spec, treatment=normal(0, 1000), control={"point": 0})
    at_look = np.sqrt(0.5) * stats.norm.isf(0.005)

    def only_at_look(final):
        return stats.norm.pdf(final, 0, np.hypot(1000, 0.5)) * stats.norm.sf(at_look, final, 0.5)

    expected = assurance_under_normal(0, 1000**2) + integrate.quad(only_at_look, -10, CRITICAL, epsabs=1e-13)[0]
    assert found["assurance"] == approx(expected, abs=1e-8)


def test_a_control_rate_whose_tail_is_too_long_to_sum_over():
    arm = {"likelihood": {"poisson": {"exposure": 2}}, "prior": {"gamma": {"shape": 1, "rate": 1}}}
    spec = {"arms": {"treatment": arm, "control": arm}, "success": ["P(theta < 0) > 0.9"]}
    found = under(spec, treatment={"point": 1}, control={"log_normal": {"mean": 0, "sd": 1.5}})
    # With equal exposures and priors, the treatment's share of the two rates has a beta posterior.
    treated, controls = np.arange(40), np.arange(100)
    fails = stats.beta.cdf(0.5, 1 + treated[:, None], 1 + controls) <= 0.9
    predictive = integrate.quad_vec(
        lambda z: stats.norm.pdf(z, 0, 1.5) * stats.poisson.pmf(controls, 2 * np.exp(z)), -12, 6
    )
    assert found["assurance"] == approx(1 - stats.poisson.pmf(treated, 2) @ fails @ predictive[0], abs=1e-7)


def test_a_long_tailed_rate_under_a_look_that_stops_the_highest_counts():
    """The look stops for futility at the highest rates, where the final analysis alone would always succeed."""
    looks = [{"fraction": 0.5, "futility": ["P(theta > 30) > 0.5"]}]
    spec = {"likelihood": {"poisson": {"exposure": 2}}, "prior": {"gamma": {"shape": 1, "rate": 1}}, "looks": looks}
    found = under(spec | {"success": ["P(theta > 1) > 0.9"]}, theta={"log_normal": {"mean": 1, "sd": 2}})
    first, second = np.arange(100), np.arange(100)
    fails = stats.gamma.sf(1, 1 + first[:, None] + second, scale=1 / 3) <= 0.9
    goes_on = stats.gamma.sf(30, 1 + first, scale=1 / 2) <= 0.5

    def weighted_success(z):
        masses = stats.poisson.pmf(first, np.exp(z))
        return stats.norm.pdf(z, 1, 2) * ((masses * goes_on) @ (1 - fails @ masses))

    assert found["assurance"] == approx(integrate.quad(weighted_success, -15, 6, epsabs=1e-11, limit=200)[0], abs=1e-7)


@pytest.mark.parametrize(
    ("model", "belief"),
    [
        (ESTIMATE, {"theta": normal(300, 1000)}),
        (FLAT_ARMS, {"treatment": normal(300, 1000), "control": {"point": 0}}),
        (FLAT_ARMS, {"treatment": {"point": 0}, "control": normal(-300, 1000)}),
    ],
)
def test_a_rule_of_equivalence_under_a_vague_prior(model, belief):
    found = under(model | {"success": ["P(theta > -2) > 0.975", "P(theta < 2) > 0.975"]}, **belief)
    expected = np.diff(stats.norm.cdf([CRITICAL - 2, 2 - CRITICAL], 300, np.hypot(1000, 0.5)))[0]
    assert found["assurance"] == approx(expected, abs=1e-8)


def test_the_type_1_errors_of_a_vague_control_lie_next_to_the_treatment():
    found = under(FLAT_ARMS | {"success": ESTIMATE["success"]}, treatment=normal(0, 0.1), control=normal(-300, 1000))
    expected = integrate.quad(
        lambda x: stats.norm.pdf(x, 300, np.hypot(1000, 0.1)) * assurance_under_normal(x, 0), -5, 0
    )
    assert found["false_positive"] == approx(expected[0], abs=1e-9)


def test_a_prior_on_values_that_a_derived_quantity_never_takes_is_refused():
    with pytest.raises(borrowspec.SpecError, match="next to no mass on possible truths"):
        under(ESTIMATE | {"derived": {"ratio": "exp(theta)"}}, ratio=normal(-5, 0.1))
