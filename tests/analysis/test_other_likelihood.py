"""A likelihood without a pivot or a conjugate rule, against SciPy's negative binomial and plain quadrature."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import integrate, optimize, stats

import borrowspec
from borrowspec.analysis.history import observed_estimates
from borrowspec.expressions.environment import quiet
from borrowspec.inference.likelihoods import Sample

pytestmark = pytest.mark.usefixtures("overdispersed")

SUBJECTS = 12
LIKELIHOOD = {"overdispersed": {"subjects": SUBJECTS}}
HISTORY, VAGUE = stats.gamma(30, scale=1 / 20), stats.gamma(3, scale=1)
ROBUST = {
    "components": {
        "history": {"role": "historical", "weight": 0.7, "gamma": {"shape": 30, "rate": 20}},
        "vague": {"role": "protective", "gamma": {"shape": 3, "rate": 1}},
    }
}


def relapses(mean, subjects=SUBJECTS):
    return stats.nbinom(2 * subjects, 2 / (2 + mean))


def total(function):
    return integrate.quad(function, 0, 80, points=[1, 2, 4, 8], epsabs=1e-12, limit=200)[0]


def robust_density(mean):
    return 0.7 * HISTORY.pdf(mean) + 0.3 * VAGUE.pdf(mean)


def tails(density, count):
    mass = total(density)
    return {
        "below": total(lambda mean: density(mean) * stats.nbinom.cdf(count, 2 * SUBJECTS, 2 / (2 + mean))) / mass,
        "above": total(lambda mean: density(mean) * stats.nbinom.sf(count - 1, 2 * SUBJECTS, 2 / (2 + mean))) / mass,
    }


def messages(owner):
    return {note["code"]: note["message"] for note in owner["diagnostics"]}


@pytest.mark.parametrize("count", [0, 45])
def test_the_predictive_tails_are_sums_over_the_counts(count):
    result = result_of(spec_of(likelihood=LIKELIHOOD, prior=ROBUST), {"relapses": count})

    def posterior(mean):
        return 1e6 * robust_density(mean) * stats.nbinom.pmf(count, 2 * SUBJECTS, 2 / (2 + mean))

    assert result["conflict"] == approx(tails(robust_density, count), abs=1e-8)
    assert result["components"]["history"]["conflict"] == approx(tails(HISTORY.pdf, count), abs=1e-8)
    assert result["posterior_predictive"] == approx(tails(posterior, count), abs=1e-8)


def test_the_tails_under_atoms_are_the_likelihoods():
    prior = {"discrete": {"values": [0, 2], "weights": [0.25, 0.75]}}
    conflict = result_of(spec_of(likelihood=LIKELIHOOD, prior=prior), {"relapses": 20})["conflict"]
    assert conflict == approx({"below": 0.25 + 0.75 * relapses(2).cdf(20), "above": 0.75 * relapses(2).sf(19)})


def test_a_studys_interval_inverts_its_tails(overdispersed):
    data = {overdispersed.outcome: np.array([0.0, 31.0]), overdispersed.size: np.array([5.0, 20.0])}
    none, some = map(vars, quiet(observed_estimates)(Sample(overdispersed, data, 2), 0.95))
    lower = optimize.brentq(lambda mean: relapses(mean, 20).sf(30) - 0.025, 0.1, 10)
    upper = optimize.brentq(lambda mean: relapses(mean, 20).cdf(31) - 0.025, 0.1, 10)
    assert some == approx({"estimate": 1.55, "lower": lower, "upper": upper})
    # No relapse has the probability (2 / (2 + mean))^10.
    assert none == approx({"estimate": 0, "lower": 0, "upper": 2 * 0.025**-0.1 - 2})


def test_only_the_sizes_that_need_no_conjugate_rule_are_given():
    output = borrowspec.load(spec_of(likelihood=LIKELIHOOD, prior={"gamma": {"shape": 30, "rate": 20}})).analyze()
    # On the log scale the curvature is 20 mean, and the information 2 mean / (2 + mean). The prior mean is 1.5.
    expected = {"elir": approx(10 * (2 + 1.5), rel=1e-6), "elir_rbest": None, "moment": None, "morita": None}
    assert output["prior"]["ess"] == expected
    reasons = {
        note["fields"]["reason"]: note["fields"]["methods"]
        for note in output["diagnostics"]
        if note["code"] == "no_ess"
    }
    assert reasons == {"not_canonical": ["elir_rbest"], "no_conjugate_rule": ["moment", "morita"]}


@pytest.mark.parametrize(("shape", "expected"), [(0.5, approx(0.001 * (2 + 500) / 2, rel=1e-4)), (0.001, None)])
def test_a_size_is_withheld_where_much_of_the_prior_lies_below_any_float(shape, expected):
    spec = spec_of(likelihood=LIKELIHOOD, prior={"gamma": {"shape": shape, "rate": 0.001}})
    assert borrowspec.load(spec).analyze()["prior"]["ess"]["elir"] == expected


def test_borrowing_is_counted_in_the_likelihoods_own_units():
    spec = spec_of(likelihood=LIKELIHOOD, prior=ROBUST, scenarios={"only": {"relapses": 40, "subjects": 25}})
    output = borrowspec.load(spec).analyze()
    result, plausible = output["results"]["only"], output["influence"]["plausible"]
    assert result["borrowing"]["patients"] == approx(25 * result["borrowing"]["gain"])
    assert "25 against a planned 12" in messages(result)["larger_than_planned"]
    assert (plausible["outcome"], plausible["agreement"]) == ("relapses", 18)
    # Under history, the count has an sd of 6.5. A Poisson count's would be 5.4, and reach only to 40.
    assert plausible["grid"]["to"] >= 43
    row = plausible["outcomes"][5]
    weights = [
        weight * total(lambda mean, prior=prior: prior.pdf(mean) * stats.nbinom.pmf(row["outcome"], 24, 2 / (2 + mean)))
        for weight, prior in ((0.7, HISTORY), (0.3, VAGUE))
    ]
    assert row["historical_weight"] == approx(weights[0] / np.sum(weights))


def test_a_warning_names_the_likelihoods_own_outcome():
    wide = {"role": "protective", "log_normal": {"mean": 0, "sd": 500}}
    prior = {"components": {**ROBUST["components"], "vague": wide}}
    output = borrowspec.load(spec_of(likelihood=LIKELIHOOD, prior=prior)).analyze()
    assert " relapses, far from what history predicts" in messages(output)["protective_too_wide"]
